//! A program's side of asking people. The HTTP API, both MCP servers and the Rust library ask
//! through this. It keeps nothing: a ticket is a query's code, and the agent's store has the rest.

use std::{sync::Arc, time::Duration};

use futures_util::FutureExt;
use handraise_protocol::console::Request;
use handraise_protocol::gateway::News;
use handraise_protocol::ticket::{Cause, Refusal, SavedAnswer, TeamTool, Ticket};
use handraise_protocol::{BareJid, Code};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use tokio::time::{Instant, sleep, timeout_at};

use crate::line::{Line, LineError, Topic};

/// How often a ticket is collected when no news of it will come.
const POLL: Duration = Duration::from_millis(500);
pub const MAX_KEY: usize = 200;

#[derive(Clone)]
pub struct Program {
    line: Arc<Line>,
    agent: BareJid,
    /// The client that the gateway speaks for. With none, the line's own account asks.
    client: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{}", .0.reason)]
    Refused(Refusal),
    #[error(transparent)]
    Line(#[from] LineError),
}

impl Failure {
    pub(crate) fn invalid(reason: impl Into<String>) -> Self {
        Self::Refused(Refusal { cause: Cause::Invalid, reason: reason.into() })
    }

    /// Whether the same request may succeed later.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Line(LineError::Away(..) | LineError::NoReply(_)))
    }
}

/// A question or a request for approval.
#[derive(Clone)]
pub struct Asking {
    /// The ticket that it gets, unless another query has that code.
    pub code: Code,
    /// The same key asks once.
    key: String,
    team: String,
    arguments: String,
    is_approval: bool,
}

impl Asking {
    /// `arguments` are those of a team's tool. With `action`, they are those of `request_approval`.
    pub fn new(
        team: &str,
        mut arguments: Map<String, Value>,
        key: Option<&str>,
    ) -> Result<Self, Failure> {
        if key.is_some_and(|key| key.is_empty() || key.len() > MAX_KEY) {
            return Err(Failure::invalid(format!(
                "An idempotency key needs from 1 to {MAX_KEY} bytes."
            )));
        }
        arguments.retain(|_, value| !value.is_null());
        let action = arguments.remove("action");
        let is_approval = action.is_some();
        if let Some(action) = action {
            let misplaced = ["options", "draft", "wants", "form"]
                .into_iter()
                .find(|name| arguments.contains_key(*name));
            if let Some(name) = misplaced {
                return Err(Failure::invalid(format!(
                    "An approval takes no \"{name}\". Leave out that or \"action\"."
                )));
            } else if action.as_str().is_none_or(|action| action.trim().is_empty()) {
                return Err(Failure::invalid(
                    "\"action\" must be a text that says exactly what you would do.",
                ));
            }
            let reason = arguments.remove("reason");
            arguments.extend(
                reason
                    .map(|reason| match arguments.get("context").and_then(Value::as_str) {
                        Some(context) => {
                            format!("{}\n{context}", reason.as_str().unwrap_or_default()).into()
                        }
                        None => reason,
                    })
                    .map(|context| ("context".to_owned(), context)),
            );
            arguments.insert("draft".to_owned(), action);
        }
        Ok(Self {
            code: Code(fastrand::u32(..)),
            key: key.map_or_else(handraise_xmpp::unique_id, str::to_owned),
            team: team.to_owned(),
            arguments: Value::from(arguments).to_string(),
            is_approval,
        })
    }
}

/// An agent gives an account only the reason.
#[derive(Deserialize)]
#[serde(untagged)]
enum Why {
    ForClient(Refusal),
    ForAccount(String),
}

impl Program {
    /// A program that asks as the account of the line.
    pub fn new(line: Arc<Line>, agent: BareJid) -> Self {
        Self { line, agent, client: None }
    }

    pub(crate) fn for_client(line: Arc<Line>, agent: BareJid, client: String) -> Self {
        Self { line, agent, client: Some(client) }
    }

    async fn request<T: DeserializeOwned>(&self, request: Request) -> Result<T, Failure> {
        let request = match self.client.clone() {
            Some(client) => Request::ForClient { client, request: request.into() },
            None => request,
        };
        let result: Result<T, Why> = Box::pin(self.line.request(&self.agent, request)).await?;
        result.map_err(|why| match why {
            Why::ForClient(refusal) => Failure::Refused(refusal),
            Why::ForAccount(reason) => Failure::invalid(reason),
        })
    }

    pub async fn teams(&self) -> Result<Vec<TeamTool>, Failure> {
        self.request(Request::Teams).await
    }

    pub async fn saved_answers(
        &self,
        team: &str,
        question: &str,
    ) -> Result<Vec<SavedAnswer>, Failure> {
        self.request(Request::FindSaved { team: team.to_owned(), question: question.to_owned() })
            .await
    }

    pub async fn ask(&self, asking: Asking) -> Result<Ticket, Failure> {
        let Asking { code, key, team, arguments, is_approval } = asking;
        self.request(Request::Ask { code, key: Some(key), team, arguments, is_approval }).await
    }

    pub async fn collect(&self, code: Code) -> Result<Ticket, Failure> {
        self.request(Request::Collect { code }).await
    }

    pub async fn withdraw(&self, code: Code) -> Result<Ticket, Failure> {
        self.request(Request::Withdraw { code }).await
    }

    pub async fn reply(&self, code: Code, follow_up: Code, text: &str) -> Result<Ticket, Failure> {
        self.request(Request::Reply { code, follow_up, text: text.to_owned() }).await
    }

    /// Gives the ticket once it has ended or has a follow-up, or else as it is at that time. If the
    /// agent goes away meanwhile, the wait goes on, since the ticket stays good.
    pub async fn wait(&self, code: Code, until: Instant) -> Result<Box<Ticket>, Failure> {
        let mut watch =
            self.client.is_some().then(|| self.line.watch(&self.agent, Topic::Ticket(code)));
        let (mut ticket, mut is_current) = (Box::new(self.collect(code).await?), true);
        while ticket.is_pending() && Instant::now() < until {
            let next = async {
                match watch.as_mut().filter(|_| is_current) {
                    Some(watch) => watch.next().await,
                    None => sleep(POLL).map(|()| None).await,
                }
            };
            if let Ok(Some(news)) = timeout_at(until, next).await
                && let News::Ticket(newer) = &*news
            {
                return Ok(newer.clone());
            }
            match self.collect(code).await {
                Ok(newer) => (*ticket, is_current) = (newer, true),
                Err(failure) if failure.is_passing() => is_current = false,
                Err(failure) => return Err(failure),
            }
        }
        Ok(ticket)
    }
}
