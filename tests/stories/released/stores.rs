//! Everything that was under way in a released store is finished by today's binary.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use handraise_xmpp::Element;
use rustix::process::Signal;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    deployment::Deployment,
    inbox::{Inbox, NS, body},
    read,
};
use crate::harness::*;

const PEOPLE: [&str; 18] = [
    "ana", "sam", "tess", "hal", "uma", "gus", "pia", "wes", "wyn", "rex", "tim", "fay", "tom",
    "hana", "sol", "ida", "una", "mia",
];

#[tokio::test]
async fn all_that_was_under_way_in_a_released_store_is_finished_on_sqlite_and_on_postgresql() {
    let mut world = World::new().await;
    // This comes first, because no replica takes over until PostgreSQL has been up for a while.
    let postgres = Postgres::new(&world.path("ejabberd/server.pem")).await;
    for name in PEOPLE {
        world.register(name).await;
    }
    let inboxes = join_all(PEOPLE.map(|name| Inbox::open(&world, name))).await;
    let mut people: BTreeMap<_, _> = PEOPLE.into_iter().zip(inboxes).collect();

    for (store, deployment) in [
        ("sqlite", Deployment::on_sqlite(&world, "").await),
        ("postgres", Deployment::on_postgres(&world, &postgres).await),
    ] {
        println!("Opening the {store} store");
        let stored = serde_json::from_str(&read(&format!("store/{store}.json"))).unwrap();
        let agent = deployment.run().await;
        let mut story = Story { stored, deployment, people: &mut people };
        story.the_record_is_unchanged().await;
        story.unsent_stanzas_and_webhook_events_are_sent().await;
        story.interrupted_work_is_taken_up().await;
        story.questions_are_answered().await;
        story.approvals_and_workflows_go_on().await;
        story.a_paused_tool_resumes().await;
        story.a_ticket_is_collected().await;
        story.a_follow_up_is_answered().await;
        story.a_take_over_goes_on().await;
        story.a_held_text_becomes_an_answer().await;
        story.saved_answers_and_transcripts_are_used(&world.model).await;
        story.nothing_is_left_open_and_no_tool_ran_twice().await;
        assert_eq!(agent.signal(Signal::TERM).await.0, Some(0));
        join_all(people.values_mut().map(Inbox::clear)).await;
    }
}

/// What the store held when the release was killed.
#[derive(Deserialize)]
struct Stored {
    queries: Vec<Value>,
    answers: Value,
    unsent_stanzas: Vec<String>,
    webhook_events: Vec<Value>,
    tool_runs: Vec<String>,
}

struct Story<'a> {
    stored: Stored,
    deployment: Deployment,
    people: &'a mut BTreeMap<&'static str, Inbox>,
}

impl Story<'_> {
    fn person(&mut self, name: &str) -> &mut Inbox {
        self.people.get_mut(name).unwrap()
    }

    /// The code of the stored query that is open and asks this.
    fn code(&self, question: &str) -> String {
        let asks = |query: &&Value| query["outcome"] == "open" && query["question"] == question;
        self.stored.queries.iter().find(asks).unwrap()["code"].as_str().unwrap().to_owned()
    }

    async fn answer(&mut self, expert: &str, question: &str, text: &str) -> String {
        let code = self.code(question);
        self.person(expert).answer(&code, text).await;
        code
    }

    async fn the_record_is_unchanged(&self) {
        let queries = self.deployment.json("queries --json").await;
        assert_keeps(&json!(self.stored.queries), &queries[0], "queries");
        let answers = self.deployment.json("answers list --team tech --json").await;
        assert_keeps(&self.stored.answers, &answers[0], "answers");
    }

    async fn unsent_stanzas_and_webhook_events_are_sent(&mut self) {
        for unsent in self.stored.unsent_stanzas.clone() {
            let unsent: Element = unsent.parse().unwrap();
            let (name, _) = unsent.attr("to").unwrap().split_once('@').unwrap();
            let id = unsent.attr("id").unwrap();
            let sent = self.person(name).finds(id, |stanza| stanza.attr("id") == Some(id)).await;
            assert_eq!(body(&sent), body(&unsent));
            assert_eq!(sent.get_child("query", NS), unsent.get_child("query", NS));
        }
        let expected = &self.stored.webhook_events;
        let received = until("the stored webhook events", async || {
            self.deployment.webhook_events().get(..expected.len()).map(<[_]>::to_vec)
        });
        assert_eq!(&received.await, expected);
    }

    async fn interrupted_work_is_taken_up(&mut self) {
        self.person("mia").gets("You said: Are you still there?").await;
        self.person("ida").gets("Result of sync_files").await;
        // This tool is not idempotent, so its user and its approver are told that it was cut off.
        self.person("sol").gets("charge_card").await;
        self.person("ana").gets("charge_card").await;
    }

    async fn questions_are_answered(&mut self) {
        let code = self.answer("ana", "Is the printer down?", "It is out of toner.").await;
        self.person("uma").gets_answer(&code, "ana", "It is out of toner.").await;
        self.person("uma").gets("I hear:").await;
        let code = self.answer("sam", "Do we ship to Norway?", "Within a week.").await;
        self.person("una").gets_answer(&code, "sam", "Within a week.").await;
    }

    async fn approvals_and_workflows_go_on(&mut self) {
        // Ana's vote is in the store, so Sam's completes the quorum.
        self.answer("sam", "Deploy v1?", "yes").await;
        self.person("gus").gets("Result of deploy").await;

        self.answer("sam", "Send this reply to rex@example.org?", "yes").await;
        self.person("rex").gets("You will get a full refund.").await;

        self.answer("sam", "Publish this post about otters?", "yes").await;
        self.person("wes").gets("Result of publish").await;

        self.answer("sam", "Deploy v2?", "yes").await;
        self.answer("ana", "Deploy v2?", "yes").await;
        self.person("wyn").gets("Result of publish").await;
    }

    async fn a_paused_tool_resumes(&mut self) {
        self.answer("ana", "Which disk?", "2").await;
        self.person("pia").gets("Result of wipe_disk").await;
    }

    async fn a_ticket_is_collected(&mut self) {
        let code = self.answer("ana", "Which branch is frozen?", "Only main.").await;
        self.person("ana").gets(&code).await;
        let collect = json!({ "type": "collect", "code": code });
        let request = format!("<request xmlns='{NS}'>{collect}</request>");
        let iq = format!("<iq type='set' id='c' to='desk@example.org/handraise'>{request}</iq>");
        let tim = self.person("tim");
        tim.person.send(&iq).await;
        let reply = tim.finds("the ticket", |stanza| stanza.attr("id") == Some("c")).await;
        let ticket = serde_json::from_str(&reply.get_child("result", NS).unwrap().text()).unwrap();
        let answered = json!({ "status": "answered", "by": [jid("ana")], "text": "Only main." });
        assert_keeps(&json!({ "Ok": answered }), &ticket, "ticket");
    }

    async fn a_follow_up_is_answered(&mut self) {
        self.answer("fay", "How many seats?", "Forty seats.").await;
        self.person("sam").gets("Forty seats.").await;
        let code = self.answer("sam", "Is there a discount?", "Ten percent.").await;
        self.person("fay").gets_answer(&code, "sam", "Ten percent.").await;
    }

    async fn a_take_over_goes_on(&mut self) {
        let code = self.code("Why is my account locked?");
        self.person("tess").say("I have unlocked it.").await;
        self.person("tom").gets_answer(&code, "tess", "I have unlocked it.").await;
        self.person("tom").say("It works again.").await;
        self.person("tess").gets("It works again.").await;
        self.person("tess").say("/handback").await;
        self.person("tess").person.flush().await;
        self.person("tom").say("Goodbye.").await;
        self.person("tom").gets("Goodbye.").await;
    }

    async fn a_held_text_becomes_an_answer(&mut self) {
        let code = self.code("Where is my invoice?");
        self.person("hal").say("1").await;
        self.person("hana").gets_answer(&code, "hal", "Have you looked under Orders?").await;
        // The next step reads the model's last request, so this call must be over by then.
        self.person("hana").gets("I hear:").await;
    }

    async fn saved_answers_and_transcripts_are_used(&mut self, model: &Model) {
        self.person("uma").say("tech: At what time does the canteen open?").await;
        self.person("uma").gets("At half past eleven.").await;
        let request = model.script().last_request.to_string();
        for earlier in ["How do I reset my VPN password?", "Use the portal.", "Ana knows how."] {
            assert!(request.contains(earlier), "the model is not shown {earlier:?}: {request}");
        }
        self.person("gus").say("tech: How is my VPN password reset?").await;
        self.person("gus").gets("Use the portal.").await;
    }

    async fn nothing_is_left_open_and_no_tool_ran_twice(&self) {
        let ended = self.stored.queries.iter().map(|query| {
            let outcome = match query["outcome"].as_str().unwrap() {
                "open" if query["kind"] == "approval" => "approved",
                "open" => "answered",
                outcome => outcome,
            };
            json!({ "code": query["code"], "outcome": outcome })
        });
        assert_keeps(&ended.collect(), &self.deployment.json("queries --json").await[0], "queries");

        let runs = self.deployment.tool_runs();
        let runs: Vec<_> = runs.iter().map(|line| ToolRun::read(line)).collect();
        let answer = json!({ "answer": "sdb", "by": jid("ana"), "state": { "rack": 7 } });
        let expected = [
            ("sync_files", "ida", json!([{}])),
            ("deploy", "gus", json!([{ "release": "v1" }])),
            ("publish", "wes", json!([{ "text": "Otters hold hands — 水獺 🦦" }])),
            ("deploy", "wyn", json!([{ "release": "v2" }])),
            ("publish", "wyn", json!([{ "text": "Version two is faster." }])),
            ("wipe_disk", "pia", json!([{}, answer])),
        ];
        assert_eq!(runs.len(), expected.len(), "{runs:#?}");
        for (run, (tool, user, input)) in runs.iter().zip(expected) {
            assert_eq!((run.tool, run.user), (tool, jid(user).as_str()));
            assert_keeps(&input, &run.input, tool);
            let mut earlier = self.stored.tool_runs.iter().map(|line| ToolRun::read(line));
            if let Some(earlier) = earlier.find(|earlier| earlier.tool == tool) {
                assert_eq!(run.call_id, earlier.call_id, "{tool} was called under another id");
            }
        }
    }
}

/// A line that tools.sh has logged.
#[derive(Debug)]
struct ToolRun<'a> {
    tool: &'a str,
    user: &'a str,
    call_id: &'a str,
    /// The lines of its standard input.
    input: Value,
}

impl<'a> ToolRun<'a> {
    fn read(line: &'a str) -> Self {
        let [tool, user, call_id, input] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
            panic!("tools.sh logged {line:?}");
        };
        let input = serde_json::Deserializer::from_str(input).into_iter::<Value>();
        Self { tool, user, call_id, input: input.map(Result::unwrap).collect() }
    }
}

/// Asserts that `now` has all that `before` has. It may have more fields, and more items at the end
/// of a list.
pub fn assert_keeps(before: &Value, now: &Value, path: &str) {
    match (before, now) {
        (Value::Object(before), Value::Object(now)) => {
            for (name, value) in before {
                let now = now.get(name).unwrap_or_else(|| panic!("{path}.{name} is missing"));
                assert_keeps(value, now, &format!("{path}.{name}"));
            }
        }
        (Value::Array(before), Value::Array(now)) if now.len() >= before.len() => {
            for (index, (before, now)) in before.iter().zip(now).enumerate() {
                assert_keeps(before, now, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(now, before, "{path} is not what it should be"),
    }
}
