//! Tests an agent's tools with no XMPP server, model or password. The test plays the users, the
//! experts and the model. Tools, approvals and deadlines work as they do in a running agent.
//!
//! ```
//! use handraise::{Agent, Approval, Tool, testing::Desk};
//! use serde_json::json;
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Refund {
//!     order: u32,
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), handraise::Error> {
//! let refund = Tool::new("refund", "Refund an order", |refund: Refund, _| async move {
//!     Ok(format!("Refunded order {}.", refund.order))
//! });
//! let agent = Agent::new("agent@example.org", "AGENT_PASSWORD")
//!     .team("finance", ["finance@example.org"])
//!     .tool(refund.approval(Approval::by("finance")));
//! let mut desk = Desk::new(agent).await?;
//!
//! desk.model_will_call("refund", json!({ "order": 7 }));
//! desk.say("user@example.org", "Please refund order 7").await?;
//! assert!(desk.tool_results().is_empty());
//!
//! desk.say("finance@example.org", "yes").await?;
//! assert!(desk.tool_results()[0].contains("Refunded order 7."));
//! # Ok(())
//! # }
//! ```

use std::time::Duration;

use handraise_core::model::transcript::{Call, Turn};
use handraise_core::rules::signed;
use handraise_protocol::parse_account;
use handraise_runtime::rehearsal::{Rehearsal, Scripted};

use super::{Agent, Error, MAIN, error};

/// An agent with an empty store in memory, and a clock of its own.
pub struct Desk(Rehearsal<Scripted>);

impl Desk {
    /// The error is a mistake in the agent's teams or tools.
    pub async fn new(agent: Agent) -> Result<Self, Error> {
        let (rules, runners, servers) =
            agent.config().and_then(|config| config.for_a_rehearsal(MAIN)).map_err(error)?;
        Scripted::start(rules, runners, servers).await.map(Self).map_err(error)
    }

    /// Adds a turn to the model's script, in which it calls this tool. When the script has run out,
    /// the model repeats the last thing that it was told.
    pub fn model_will_call(&mut self, tool: &str, arguments: serde_json::Value) {
        let call =
            Call { name: tool.to_owned(), arguments: arguments.to_string(), ..Call::default() };
        self.0.cast.script.push_back(Turn { calls: vec![call], ..Turn::default() });
    }

    /// Adds a turn to the model's script, in which it replies with this text.
    pub fn model_will_say(&mut self, text: &str) {
        self.0.cast.script.push_back(Turn { text: text.to_owned(), ..Turn::default() });
    }

    /// A user or an expert writes to the agent, as they would in a chat client. That takes them ten
    /// seconds on the desk's clock. It returns once all that follows from the message has happened.
    pub async fn say(&mut self, from: &str, text: &str) -> Result<(), Error> {
        let from = parse_account(from).map_err(|why| error(anyhow::Error::msg(why)))?;
        self.0.say(from, text).await.map_err(error)
    }

    /// Moves the desk's clock on, at once, through any reminders and deadlines.
    pub async fn wait(&mut self, time: Duration) -> Result<(), Error> {
        self.0.wait(signed(time)).await.map_err(error)
    }

    /// Has the agent go on from its store, as after a crash.
    pub async fn restart(&mut self) -> Result<(), Error> {
        self.0.restart().await.map_err(error)
    }

    /// The messages that this person has been sent since the last call, the oldest first.
    pub fn messages(&mut self, to: &str) -> Vec<String> {
        parse_account(to).ok().and_then(|to| self.0.inboxes.remove(&to)).unwrap_or_default()
    }

    /// The results of the model's calls in the conversation that it last took a turn in.
    pub fn tool_results(&self) -> &[String] {
        &self.0.cast.results
    }
}
