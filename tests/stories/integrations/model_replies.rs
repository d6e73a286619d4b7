//! Replies that cannot be passed on as they are: what the user is told, what the log says, and
//! that only their own turn is affected.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::*;

const DECLINED: &str = "My AI model declined";
const FAILED: &str = "My AI model isn't answering";

/// An agent with a fallback and the tool `look`, which leaves the file `looked`, and its user.
struct Helpdesk {
    world: World,
    fallback: Model,
    agent: Process,
    uma: Person,
}

impl Helpdesk {
    async fn start() -> Self {
        let (mut world, fallback) = (World::new().await, Model::start().await);
        world.set("model", "max_tokens = 50\napi_key_env = 'OPENAI_API_KEY'");
        world.set("model.fallback", &format!("name = 'spare'\nbase_url = '{}'", fallback.url));
        world.set("model.fallback", "api_key_env = 'OPENAI_API_KEY'");
        world.set("tools.look", "description = 'd'\ncommand = ['touch', 'looked']");
        world.set("agents.desk", "tools = ['look']");
        let (agent, uma) = (world.run().await, world.person("uma").await);
        Self { world, fallback, agent, uma }
    }

    /// Starts a new conversation, and returns the first reply in it.
    async fn reply_to(&mut self, text: &str) -> String {
        self.uma.say("/new").await;
        self.uma.hears("").await;
        self.uma.say(text).await;
        self.uma.hears("").await.body
    }

    /// Both models go wrong in this way for one turn. The first model then has the next turn.
    async fn goes_on_after(&mut self, fault: Fault, told: &str, logged: &str) {
        for model in [&self.world.model, &self.fallback] {
            model.script().faults = vec![fault.clone(); 2].into();
        }
        let reply = self.reply_to("My PIN is 4711").await;
        assert!(reply.starts_with(told), "{reply:.300}");
        self.agent.says(logged).await;
        self.assert_that_the_first_model_answers().await;
    }

    async fn assert_that_the_first_model_answers(&mut self) {
        let calls = self.fallback.script().calls;
        for model in [&self.world.model, &self.fallback] {
            model.script().faults.clear();
        }
        self.uma.say("Hello").await;
        self.uma.hears("You said: Hello").await;
        assert_eq!(self.fallback.script().calls, calls, "everyone was moved to the fallback");
    }

    async fn assert_that_the_log_holds_no_secret(self) {
        let (_, log) = self.agent.signal(Signal::TERM).await;
        assert!(!log.contains("PIN") && !log.contains("sk-for"), "{log}");
    }
}

fn says(text: &str) -> Fault {
    Fault::Message(json!({ "content": text }))
}

fn ends(reason: &str, message: Value) -> Fault {
    Fault::Choice(json!({ "finish_reason": reason, "message": message }))
}

fn refuses(reason: &str) -> Fault {
    Fault::Error(400, json!({ "error": { "message": reason } }))
}

fn calls_look() -> Value {
    json!({ "tool_calls": [{ "function": { "name": "look", "arguments": "{}" } }] })
}

#[tokio::test]
async fn reasoning_in_a_replys_text_never_reaches_the_user() {
    let mut desk = Helpdesk::start().await;
    desk.world.model.will_say("<think>our floor is 20%</think>I can offer 10%.");
    assert_eq!(desk.reply_to("Any discount?").await, "I can offer 10%.");
}

#[tokio::test]
async fn a_reply_that_is_cut_short_says_so_and_a_call_in_it_never_runs() {
    let mut desk = Helpdesk::start().await;
    let cut = ends("length", json!({ "content": "First, hold" }));
    desk.goes_on_after(cut, "First, hold\n\n(This reply was cut", "Raise `max_tokens`").await;

    desk.world.model.script().faults.push_back(ends("length", calls_look()));
    let reply = desk.reply_to("Look it up").await;
    assert!(!desk.world.path("looked").exists(), "it ran, and the user was told: {reply}");
}

#[tokio::test]
async fn a_call_that_is_written_as_text_is_neither_shown_nor_run_unless_it_is_an_example() {
    let (mut desk, call) = (Helpdesk::start().await, r#"{"name": "look", "arguments": {}}"#);
    let written = says(&format!("<tool_call>{call}</tool_call>"));
    desk.goes_on_after(written, FAILED, "lacks a tool parser").await;
    desk.goes_on_after(says(&format!("{call} is an example.")), call, "").await;
    assert!(!desk.world.path("looked").exists());
}

#[tokio::test]
async fn a_content_filter_moves_nobody_to_the_fallback_and_the_user_is_told_of_it() {
    let mut desk = Helpdesk::start().await;
    let filtered = ends("content_filter", json!({ "content": null }));
    desk.world.model.script().faults.push_back(filtered);
    desk.reply_to("Something rude").await;
    desk.assert_that_the_first_model_answers().await;

    for fault in [
        ends("content_filter", json!({ "content": "Well," })),
        refuses("This broke our content management policy."),
    ] {
        desk.goes_on_after(fault, DECLINED, "content filter").await;
    }
    desk.assert_that_the_log_holds_no_secret().await;
}

#[tokio::test]
async fn a_reply_that_is_too_large_or_never_ends_is_refused() {
    let mut desk = Helpdesk::start().await;
    for (fault, logged) in [
        (says(&"word ".repeat(1 << 20)), "over the limit of 4096 KiB"),
        (Fault::Endless(200), "over the limit of 4096 KiB"),
        (Fault::Endless(422), "422"),
    ] {
        desk.goes_on_after(fault, FAILED, logged).await;
    }
}

#[tokio::test]
async fn the_log_gives_a_servers_reason_without_secrets_and_calls_a_loop_a_loop() {
    let mut desk = Helpdesk::start().await;
    let refusal = refuses("No quota for 'My PIN is 4711' with sk-for-openai-only.");
    desk.goes_on_after(refusal, FAILED, "No quota for '[…]' with [the key].").await;

    desk.world.model.script().faults = vec![Fault::Message(calls_look()); 9].into();
    desk.uma.say("Look it up").await;
    desk.uma.hears("I tried several steps").await;
    desk.agent.says("is in a loop").await;
    assert!(desk.world.path("looked").exists());
    desk.assert_that_the_log_holds_no_secret().await;
}
