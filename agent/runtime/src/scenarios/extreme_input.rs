//! Feeds the core extreme times, sizes and numbers, in every field that comes from outside. A story
//! fails as soon as anything is set aside. The property test and a fuzz target both play this.

use handraise_core::{conversation::tool_runs::ToolResult, model::transcript::Turn};
use handraise_xmpp::xml::{Tag, Xml};
use serde_json::{Value, json};

use super::story::*;

const TIMES: [&str; 8] = [
    "-009999-01-02T02:00:00Z",
    "0001-01-01T00:00:00Z",
    "1970-01-01T00:00:00Z",
    "2020-01-01T00:00:01Z",
    "2027-01-04T10:00:30Z",
    "2262-04-12T00:00:00Z",
    "9999-12-30T21:59:59.999999999Z",
    "9999-12-31T23:59:59Z",
];
const NUMBERS: [&str; 9] = [
    "0",
    "-1",
    "2",
    "255",
    "4294967295",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "99999999999999999999999999",
];
const COMMANDS: [&str; 14] = [
    "",
    "/more ",
    "/away ",
    "/save for ",
    "/edit replicas=",
    "/ask ",
    "/transfer ",
    "/human ",
    "/cancel ",
    "/private ",
    "/pass ",
    "/takeover ",
    "/handback ",
    "#",
];
const UNITS: [&str; 5] = ["", "ns", "m", "d", " years"];
const PEOPLE: [&str; 5] = [UMA, ANA, BO, SAM, "eve@elsewhere.example"];

/// Gives a number below the one that it is given.
type Choose<'c> = &'c mut dyn FnMut(usize) -> usize;

struct Player<'c> {
    desk: Story,
    codes: Vec<Code>,
    choose: Choose<'c>,
}

pub fn play(steps: usize, choose: Choose) {
    let mut desk = Story::guarded(ops(), |_| ());
    desk.rules.teams[0].leads.push(jid(ANA));
    desk.restart();
    let codes = vec![desk.asks(UMA, "tech", "Is it down?"), desk.deploys(VIC, "prod")];
    let mut player = Player { desk, codes, choose };
    for _ in 0..steps {
        match (player.choose)(8) {
            0..=2 => player.person_writes(),
            3 => player.agent_asks(),
            4 => player.console_requests(),
            5 => player.model_replies(),
            6 => player.tool_ends(),
            _ => player.time_passes(),
        }
    }
}

impl Player<'_> {
    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[(self.choose)(items.len())]
    }

    fn code(&mut self) -> Code {
        self.codes[(self.choose)(self.codes.len())]
    }

    fn text(&mut self) -> String {
        match (self.choose)(12) {
            0 => String::new(),
            1 => "é&".repeat(self.pick(&[100, 9_000, 21_845, 30_000])),
            2 => "\u{202e}\u{fe0f}👍\n> ".repeat(500),
            3 => "yes".to_owned(),
            _ => format!("{}{}", self.pick(&NUMBERS), self.pick(&UNITS)),
        }
    }

    /// A number, a text, or an array that is nested as deep as JSON's reader allows.
    fn value(&mut self) -> Value {
        match (self.choose)(4) {
            0 => self.text().into(),
            1 => (0..self.pick(&[1, 30, 122, 126])).fold(json!(1), |inner, _| json!([inner])),
            2 => serde_json::from_str("1e999").unwrap_or_default(),
            _ => self.pick(&NUMBERS).parse().unwrap(),
        }
    }

    fn person_writes(&mut self) {
        let (who, code, time) = (self.pick(&PEOPLE), self.code(), self.pick(&TIMES));
        let start = if (self.choose)(2) == 0 { format!("{code} ") } else { String::new() };
        let body = format!("{start}{}{}", self.pick(&COMMANDS), self.text());
        let id = "i".repeat(self.pick(&[0, 1, 5_000]));
        let child = match (self.choose)(7) {
            0 | 1 => format!("<delay xmlns='urn:xmpp:delay' from='example.org' stamp='{time}'/>"),
            2 => format!(
                "<replace xmlns='urn:xmpp:message-correct:0' id='m{}{id}'/>",
                (self.choose)(20)
            ),
            3 => format!("<x xmlns='jabber:x:oob'><url>https://example.org/{id}</url></x>"),
            4 => format!(
                "<answer xmlns='urn:handraise:0' id='{code}' literal='true' decision='edit'/>"
            ),
            5 => format!(
                "<reactions xmlns='urn:xmpp:reactions:0' id='query-{code}-0'>{}</reactions>",
                "<reaction>👍</reaction>".repeat(self.pick(&[0, 1, 5_000]))
            ),
            _ => String::new(),
        };
        self.desk.writes_with(who, &body, &child);
    }

    fn agent_asks(&mut self) {
        let field = |name, text: &str| Tag::new(name, handraise_xmpp::NS).text(text);
        let via =
            (0..self.pick(&[0, 1, 1_000])).map(|_| field("via", "").attr("jid", "far@example.org"));
        let query = Tag::new("query", handraise_xmpp::NS)
            .attr("id", Code((self.choose)(4) as u32))
            .attr("kind", "question")
            .attr("deadline", self.pick(&TIMES))
            .attr("person", true)
            .child(field("question", &self.text()))
            .child(field("words", &self.text()).attr("by", UMA))
            .children(via);
        let (working, count) = (self.pick(&["true", "7"]), self.pick(&NUMBERS));
        let agent =
            format!("<agent xmlns='urn:handraise:0' working='{working}' queries='{count}'/>");
        self.desk.writes_with("front@example.org", "[Query]", &(agent + Xml::from(query).as_str()));
    }

    fn console_requests(&mut self) {
        let (code, time, number, text) =
            (self.code(), self.pick(&TIMES), self.pick(&NUMBERS), self.text());
        let (after, skip) = (format!("{number}.{number}.{code}"), number.parse::<Value>().unwrap());
        let wording = json!({ "question": text, "answer": "Yes.", "expires": time });
        let arguments =
            json!({ "question": text, "options": self.value(), "draft": text }).to_string();
        let requests = [
            json!({ "type": "list", "after": after }),
            json!({ "type": "search", "text": text, "after": after }),
            json!({ "type": "detail", "code": code }),
            json!({ "type": "measure", "team": "tech", "since": time }),
            json!({ "type": "reuse", "team": "tech", "since": time }),
            json!({ "type": "shelf", "team": "tech", "text": text, "skip": skip }),
            json!({ "type": "save", "team": "tech", "wording": wording }),
            json!({ "type": "act", "code": code, "verb": "more_time", "text": text }),
            json!({ "type": "ask", "code": Code(9), "team": "tech", "arguments": arguments, "is_approval": false }),
            json!({ "type": "subscribe" }),
        ];
        let request = &requests[(self.choose)(requests.len())];
        let payload = Xml::from(Tag::new("request", handraise_xmpp::NS).text(&request.to_string()));
        self.desk.receives(&format!(
            "<iq type='set' id='i' from='{ANA}/console'>{}</iq>",
            payload.as_str()
        ));
    }

    fn model_replies(&mut self) {
        self.desk.writes(UMA, "Go on");
        if !self.desk.is_thinking(UMA) {
            return;
        }
        let (value, text) = (self.value(), self.text());
        let (tool, arguments) = match (self.choose)(5) {
            0 => return self.desk.model_ends(UMA, Some(Turn { text, ..Turn::default() })),
            1 => (
                "deploy",
                json!({ "release": text, "environment": "prod", "replicas": value, "_confidence": value }),
            ),
            2 => ("look_up", json!({ "what": value })),
            3 => ("ask_user", json!({ "question": "Which?", "options": [text, value] })),
            _ => (
                "ask_tech_expert",
                json!({ "question": text, "context": value, "urgency": "high" }),
            ),
        };
        self.desk.model_calls(UMA, &[(tool, &arguments.to_string())]);
        self.codes.extend(self.desk.open(UMA).pop());
    }

    fn tool_ends(&mut self) {
        let ask = json!({ "question": self.text(), "team": "tech" }).as_object().unwrap().clone();
        let ended = match (self.choose)(2) {
            0 => ToolResult::Done(self.text()),
            _ => ToolResult::Asks { ask, state: self.value() },
        };
        if !self.desk.tasks.is_empty() {
            self.desk.task_ends(ended);
        }
    }

    fn time_passes(&mut self) {
        let time = minutes(self.pick(&[1, 10, 26 * 60]));
        self.desk.wait(time);
    }
}
