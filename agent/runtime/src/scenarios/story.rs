//! The vocabulary that the stories are told in.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use handraise_core::conversation::Conversation;
use handraise_core::conversation::conversations::Task;
use handraise_core::conversation::model_turn::ModelRequest;
use handraise_core::conversation::tool_runs::ToolResult;
use handraise_core::desk::event::Event;
use handraise_core::desk::quarantine::Subject;
use handraise_core::model::transcript::{Call, Turn};
use handraise_core::output::{DraftRequest, SearchRequest};
use handraise_core::query::Query;
use handraise_core::query::waiter::ToolRun;
use handraise_core::rules::Rules;
use handraise_core::rules::guard::Guard;
use handraise_core::rules::hours::{self, Hours};
use handraise_core::rules::tool::{Schema, Tool};
use handraise_core::text::is_name;
use handraise_core::text::template::Template;
use handraise_protocol::message::{Incoming, Message};
use handraise_protocol::{ConversationId, card};
use handraise_store::{Store, StoreError, outbox::Post};
use handraise_xmpp::xml::{self, Tag, Xml};
use handraise_xmpp::{ClientConfig, Element, incoming};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::engine::{Batch, Engine, Shipment};

pub use handraise_core::{
    conversation::conversations::ConversationRecords,
    query::queries::QueryRecords,
    rules::{
        strategy::Strategy,
        team::{Backup, Team},
    },
};
pub use handraise_protocol::{
    Address, Code,
    card::{Outcome, Relay, Urgency, Withdrawal},
};

pub(crate) use crate::engine::Input;

pub const AGENT: &str = "desk@example.org";
pub const UMA: &str = "uma@example.org";
pub const VIC: &str = "vic@example.org";
/// The tech team.
pub const ANA: &str = "ana@example.org";
pub const BO: &str = "bo@example.org";
pub const CY: &str = "cy@example.org";
/// On call.
pub const OZ: &str = "oz@example.org";
/// The sales team, and outside `allow`.
pub const SAM: &str = "sam@partner.example";

pub fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

pub fn minutes(count: i64) -> SignedDuration {
    SignedDuration::from_mins(count)
}

pub fn jid(text: &str) -> Address {
    text.parse().unwrap()
}

pub fn account(text: &str) -> handraise_protocol::BareJid {
    text.parse().unwrap()
}

pub fn key(text: &str) -> ConversationId {
    text.parse().unwrap()
}

fn database_tls() -> ClientConfig {
    static TLS: std::sync::LazyLock<ClientConfig> =
        std::sync::LazyLock::new(|| handraise_xmpp::server_tls(None, None).unwrap());
    TLS.clone()
}

pub fn answered_by(who: &str) -> Option<Outcome> {
    Some(Outcome::Answered { by: jid(who) })
}

#[track_caller]
pub fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in {text:?}");
}

/// Has the team escalate to the backup that [`Story::routed`] gives it.
pub fn escalate(team: &mut Team, after: SignedDuration) {
    let backup = Backup { team: Arc::new(Team::user()), after: Some(after.unsigned_abs()) };
    team.backups = Urgency::ALL.map(|urgency| (urgency, backup.clone())).into();
}

/// Gives every member these hours, in Berlin. Stories start on a Monday, at 11:00 there.
pub fn work(team: &mut Team, hours: &str) {
    let zone = jiff::tz::TimeZone::get("Europe/Berlin").unwrap();
    let hours = Hours { zone, shifts: hours::shifts(hours).unwrap(), holidays: Vec::new() };
    team.hours = team.members.iter().map(|member| (member.clone(), hours.clone())).collect();
}

pub fn ops() -> Team {
    Team::new("ops", vec![jid(ANA), jid(BO), jid(SAM)])
}

pub fn deploy(guard: Option<Guard>) -> Tool {
    let schema = Schema::new(json!({
        "type": "object",
        "properties": { "release": { "type": "string" }, "environment": { "enum": ["staging", "prod"] }, "replicas": { "type": "integer" } },
        "required": ["release", "environment"],
        "additionalProperties": false,
    }));
    Tool {
        name: "deploy".to_owned(),
        description: String::new(),
        schema: schema.unwrap(),
        guard,
        idempotent: false,
    }
}

pub struct Story {
    pub rules: Rules,
    pub window: Option<usize>,
    pub now: Timestamp,
    /// While false, the server acknowledges nothing and no deadline passes.
    pub connected: bool,
    pub store: Store,
    /// Every time that a tool was started.
    pub ran: Vec<ToolRun>,
    pub tasks: Vec<(ConversationId, Task)>,
    pub posts: Vec<Post>,
    pub(crate) shipments: Vec<Shipment>,
    pub drafts: Vec<DraftRequest>,
    /// The requests for vCards, which the server answers and no person sees.
    pub name_requests: Vec<Element>,
    /// The searches that consoles have asked for.
    pub searches: Vec<SearchRequest>,
    pub expects_faults: bool,
    /// All that could not be handled.
    pub set_aside: Vec<Subject>,
    engine: Engine,
    starts: u64,
    pub wake_at: Option<Timestamp>,
    thoughts: BTreeMap<ConversationId, ModelRequest>,
    unread: BTreeMap<Address, Vec<Element>>,
    messages_sent: u32,
}

impl Story {
    pub fn new() -> Self {
        Self::with(|_| ())
    }

    pub fn with(change: impl FnOnce(&mut Self)) -> Self {
        let rules = Rules {
            prompt: "You are a help desk.".to_owned(),
            teams: vec![
                Team::new("tech", vec![jid(ANA), jid(BO)]),
                Team::new("sales", vec![jid(SAM)]),
            ],
            ..Rules::new(account(AGENT))
        };
        let mut story = Self {
            engine: Engine::new(rules.clone(), fastrand::Rng::with_seed(0)),
            rules,
            window: Some(48_000),
            now: "2027-01-04T10:00:00Z".parse().unwrap(),
            connected: true,
            store: Store::for_a_story(database_tls()),
            ran: Vec::new(),
            tasks: Vec::new(),
            posts: Vec::new(),
            shipments: Vec::new(),
            drafts: Vec::new(),
            name_requests: Vec::new(),
            searches: Vec::new(),
            expects_faults: false,
            set_aside: Vec::new(),
            starts: 0,
            wake_at: None,
            thoughts: BTreeMap::new(),
            unread: BTreeMap::new(),
            messages_sent: 0,
        };
        change(&mut story);
        story.restart();
        story
    }

    fn rules_with_window(&self) -> Rules {
        Rules { window_bytes: self.window, ..self.rules.clone() }
    }

    /// Forgets all that is not stored, and starts with `rules` and `window` as they are now.
    pub fn restart(&mut self) {
        self.starts += 1;
        self.engine = Engine::new(self.rules_with_window(), fastrand::Rng::with_seed(self.starts));
        self.store.drop_caches();
        self.thoughts.clear();
        self.tasks.clear();
        self.step(vec![Event::Started.into()]);
    }

    /// Goes on with `rules` as they are now, as after SIGHUP.
    pub fn reload(&mut self) {
        self.engine.reconfigure(self.rules_with_window());
        self.step(vec![Event::Reloaded.into()]);
    }

    pub fn try_step(&mut self, batch: &Batch) -> Result<(), StoreError> {
        let acts = self.engine.step(&mut self.store, batch, self.now)?;
        self.wake_at = Some(if acts.has_more {
            self.now
        } else {
            acts.look_at.map_or(acts.wake_at, |at| at.min(acts.wake_at))
        });
        self.shipments.extend(acts.shipments.into_iter().map(|(shipment, _)| shipment));
        self.drafts.extend(acts.drafts);
        self.set_aside.extend(acts.set_aside);
        self.posts.extend(acts.posts);
        self.searches.extend(acts.searches);
        for (user, task) in acts.tasks {
            if let Task::RunTool(run) = &task {
                self.ran.push(*run.clone());
            }
            self.tasks.push((user, task));
        }
        for (user, thought) in acts.model_calls {
            self.thoughts.remove(&user);
            self.thoughts.extend(thought.map(|thought| (user.clone(), thought)));
            self.transcript(&user.to_string()).inspect(|messages| assert_valid(messages));
        }
        let delivered = acts.stanzas.iter().filter_map(|(_, ticket)| *ticket).max();
        for (stanza, _) in acts.stanzas {
            assert!(stanza.as_str().len() < 256 * 1024, "a server would refuse this stanza");
            let from_agent =
                stanza.as_str().replacen(' ', &format!(" from='{}/handraise' ", self.rules.jid), 1);
            let stanza = xml::parse(from_agent.as_bytes()).unwrap();
            let to = stanza.attr("to").unwrap().split('/').next().unwrap();
            if stanza.has_child("vCard", "vcard-temp") {
                self.name_requests.push(stanza);
            } else {
                self.unread.entry(jid(to)).or_default().push(stanza);
            }
        }
        if let Some(ticket) = delivered.filter(|_| self.connected) {
            self.try_step(&Batch { inputs: vec![Input::Delivered(ticket)], caught_up_to: None })?;
        }
        Ok(())
    }

    /// The quarantine would hide a panic, so a story fails at one unless it expects faults.
    pub fn step(&mut self, events: Vec<Input>) {
        self.try_step(&Batch { inputs: events, caught_up_to: self.connected.then_some(self.now) })
            .unwrap();
        if !self.expects_faults && !self.set_aside.is_empty() {
            panic!("set aside: {:?}", self.store.texts("SELECT cause FROM quarantine"));
        }
    }

    pub fn wait(&mut self, time: SignedDuration) {
        let until = self.now + time;
        for turns in 0.. {
            let Some(at) = self.wake_at.filter(|&at| at <= until && self.connected) else { break };
            assert!(turns < 10_000, "a timer keeps firing at {at}");
            self.now = self.now.max(at);
            self.step(Vec::new());
        }
        self.now = until;
    }

    pub fn events(&self, stanza: &str) -> Vec<Input> {
        vec![Input::Stanza(xml::parse(stanza.as_bytes()).unwrap())]
    }

    pub fn receives(&mut self, stanza: &str) {
        self.now += SignedDuration::from_millis(1);
        self.step(self.events(stanza));
    }

    /// A chat message with more children after its body, and its id.
    pub fn message(&mut self, from: &str, text: &str, children: &str) -> (String, String) {
        self.messages_sent += 1;
        let (id, body) =
            (format!("m{}", self.messages_sent), Xml::from(Tag::client("body").text(text)));
        let from = if from.contains('/') { from.to_owned() } else { format!("{from}/phone") };
        (
            format!(
                "<message type='chat' from='{from}' id='{id}'>{}{children}</message>",
                body.as_str()
            ),
            id,
        )
    }

    pub fn writes_with(&mut self, from: &str, text: &str, children: &str) -> String {
        let (stanza, id) = self.message(from, text, children);
        self.receives(&stanza);
        id
    }

    pub fn writes(&mut self, from: &str, text: &str) -> String {
        self.writes_with(from, text, "")
    }

    /// A message that the server kept since that time.
    pub fn wrote_at(&mut self, sent: Timestamp, from: &str, text: &str) {
        self.writes_with(
            from,
            text,
            &format!("<delay xmlns='urn:xmpp:delay' from='example.org' stamp='{sent}'/>"),
        );
    }

    pub fn corrects(&mut self, who: &str, id: &str, text: &str) -> String {
        self.writes_with(
            who,
            text,
            &format!("<replace xmlns='urn:xmpp:message-correct:0' id='{id}'/>"),
        )
    }

    pub fn answers(&mut self, from: &str, code: Code, text: &str) -> String {
        self.writes(from, &format!("{code} {text}"))
    }

    /// The server returns the last message that was sent to them.
    pub fn bounces(&mut self, who: &str) {
        let id = self.last(who).id.unwrap();
        self.receives(&format!("<message type='error' from='{who}' id='{id}'/>"));
    }

    pub fn is_thinking(&self, user: &str) -> bool {
        self.thoughts.contains_key(&key(user))
    }

    pub fn generation(&self, user: &str) -> u64 {
        self.thoughts.get(&key(user)).expect("the model was not called").generation
    }

    /// The turn that is made for the model, in place of the call that is under way.
    pub fn opening_turn(&self, user: &str) -> Option<Turn> {
        self.thoughts.get(&key(user))?.opening_turn.clone()
    }

    /// What the model call under way was sent.
    pub fn transcript(&self, user: &str) -> Option<Vec<Value>> {
        let messages = self.thoughts.get(&key(user))?.context.render("system");
        Some(messages.iter().map(|message| json!(message)).collect())
    }

    /// The contents of that call's messages of one role.
    pub fn model_sees(&self, user: &str, role: &str) -> Vec<String> {
        let messages = self.transcript(user).expect("the model was not called");
        let own = messages.iter().filter(|message| message["role"] == role);
        own.filter_map(|message| Some(message["content"].as_str()?.to_owned())).collect()
    }

    pub fn model_ends(&mut self, user: &str, turn: Option<Turn>) {
        let generation = self.generation(user);
        self.thoughts.remove(&key(user));
        self.now += SignedDuration::from_millis(1);
        self.step(vec![Event::ModelReplied { conversation: key(user), generation, turn }.into()]);
    }

    pub fn model_says(&mut self, user: &str, text: &str) {
        self.model_ends(user, Some(Turn { text: text.to_owned(), ..Turn::default() }));
    }

    pub fn model_calls(&mut self, user: &str, calls: &[(&str, &str)]) {
        let call = |&(name, arguments): &(&str, &str)| Call {
            name: name.into(),
            arguments: arguments.into(),
            ..Call::default()
        };
        self.model_ends(
            user,
            Some(Turn { calls: calls.iter().map(call).collect(), ..Turn::default() }),
        );
    }

    /// The user writes the question, and the model puts it to the team.
    pub fn asks(&mut self, user: &str, team: &str, question: &str) -> Code {
        self.writes(user, question);
        self.model_calls(
            user,
            &[(&format!("ask_{team}_expert"), &json!({ "question": question }).to_string())],
        );
        *self.open(user).last().unwrap()
    }

    /// The user asks for a deployment, and the model calls the guarded tool.
    pub fn deploys(&mut self, user: &str, environment: &str) -> Code {
        self.writes(user, "Deploy it");
        let arguments =
            json!({ "release": "v2", "environment": environment, "_reason": "The user asked." });
        self.model_calls(user, &[("deploy", &arguments.to_string())]);
        self.open(user).last().copied().unwrap_or(Code(0))
    }

    /// The oldest task under way ends. A model's gives the text, and so does a tool's unless it is to end otherwise.
    pub fn task_ends(&mut self, ended: ToolResult) -> Task {
        let (key, task) = self.tasks.remove(0);
        self.now += SignedDuration::from_millis(1);
        self.step(vec![
            match (&task, ended) {
                (Task::RunTool(run), ended) => {
                    Event::ToolEnded { conversation: key, run: run.id.clone(), result: ended }
                }
                (Task::Write { run, .. }, ToolResult::Done(text)) => {
                    Event::Written { conversation: key, run: run.clone(), text: Some(text) }
                }
                (Task::Summarise { since, .. }, ToolResult::Done(text)) => {
                    Event::Summarised { conversation: key, since: *since, text: Some(text) }
                }
                (Task::Summarise { since, .. }, _) => {
                    Event::Summarised { conversation: key, since: *since, text: None }
                }
                (Task::Write { run, .. }, _) => {
                    Event::Written { conversation: key, run: run.clone(), text: None }
                }
                (Task::FetchImage { .. }, _) => panic!("an image is being fetched"),
            }
            .into(),
        ]);
        task
    }

    pub fn tool_returns(&mut self, result: &str) {
        assert!(matches!(self.task_ends(ToolResult::Done(result.to_owned())), Task::RunTool(_)));
    }

    /// Returns the prompt that it was written for.
    pub fn model_writes(&mut self, text: &str) -> String {
        let (Task::Write { prompt, .. } | Task::Summarise { prompt, .. }) =
            self.task_ends(ToolResult::Done(text.to_owned()))
        else {
            panic!("a tool is running")
        };
        prompt
    }

    /// The arguments of each run of a tool so far.
    pub fn runs_of(&self, tool: &str) -> Vec<Value> {
        let own = self.ran.iter().filter(|run| run.cleared.tool() == tool);
        own.map(|run| run.cleared.arguments().clone().into()).collect()
    }

    pub fn presses(&mut self, who: &str, code: Code, decision: &str, text: &str) {
        self.writes_with(
            who,
            text,
            &format!("<answer xmlns='urn:handraise:0' id='{code}' decision='{decision}'/>"),
        );
    }

    /// An agent with the guarded tool `deploy`, and `look_up`, which is not guarded.
    pub fn guarded(by: Team, change: impl FnOnce(&mut Guard)) -> Self {
        let sentence =
            Template::new("Deploy {release} to {environment}?", &["release", "environment"]).ok();
        let mut guard = Guard { sentence, ..Guard::by(by) };
        change(&mut guard);
        Self::with(|desk| {
            desk.rules.tools = vec![
                deploy(Some(guard)),
                Tool {
                    name: "look_up".to_owned(),
                    schema: Schema::new(json!({ "type": "object" })).unwrap(),
                    ..deploy(None)
                },
            ]
        })
    }

    /// The tech team is Ana, Bo and Cy, and its backup the on-call team of Oz.
    pub fn routed(change: impl FnOnce(&mut Team, &mut Team)) -> Self {
        let mut tech = Team::new("tech", vec![jid(ANA), jid(BO), jid(CY)]);
        let mut oncall = Team::new("oncall", vec![jid(OZ)]);
        change(&mut tech, &mut oncall);
        for backup in tech.backups.values_mut() {
            backup.team = Arc::new(oncall.clone());
        }
        Self::with(|desk| desk.rules.teams[0] = tech)
    }

    /// Their phone says so: "available", "away", "dnd", or "offline" once it has been online.
    pub fn shows(&mut self, who: &str, show: &str) {
        self.receives(&format!("<presence from='{who}/phone'><show>{show}</show></presence>"));
        if show == "offline" {
            self.receives(&format!("<presence from='{who}/phone' type='unavailable'/>"));
        }
    }

    /// Whom it has been put to, in order.
    pub fn asked(&mut self, code: Code) -> Vec<String> {
        self.query(code).asked().iter().map(|asked| asked.person.to_string()).collect()
    }

    pub fn open(&mut self, user: &str) -> Vec<Code> {
        let conversation = self.store.begin(&self.rules.jid).unwrap().conversation(&key(user));
        conversation.iter().flat_map(Conversation::open_queries).collect()
    }

    pub fn query(&mut self, code: Code) -> Query {
        self.store.begin(&self.rules.jid).unwrap().query(code).unwrap()
    }

    pub fn card(&mut self, code: Code, viewer: &str) -> card::Card {
        let (query, rules) = (self.query(code), self.rules_with_window());
        handraise_core::query::cards::card_of(
            &query,
            &jid(viewer),
            handraise_core::access::Access(&rules),
            None,
        )
    }

    pub fn outcome(&mut self, code: Code) -> Option<Outcome> {
        self.query(code).outcome().cloned()
    }

    /// All that was sent to them since they last looked.
    pub fn stanzas(&mut self, who: &str) -> Vec<Element> {
        self.unread.remove(&jid(who)).unwrap_or_default()
    }

    pub fn take_last_stanza(&mut self, who: &str) -> Element {
        self.unread.get_mut(&jid(who)).and_then(Vec::pop).expect("they were sent nothing")
    }

    pub fn messages(&mut self, who: &str) -> Vec<Message> {
        let read = |stanza| match incoming::read(&stanza, &account(who))? {
            Incoming::Message(message) => Some(*message),
            _ => None,
        };
        self.stanzas(who).into_iter().filter_map(read).collect()
    }

    pub fn reads(&mut self, who: &str) -> Vec<String> {
        self.messages(who).into_iter().map(|message| message.body).collect()
    }

    #[track_caller]
    pub fn last(&mut self, who: &str) -> Message {
        self.messages(who).pop().expect("they were sent nothing")
    }

    #[track_caller]
    pub fn assert_told(&mut self, who: &str, part: &str) {
        assert_says(&self.last(who).body, part);
    }

    #[track_caller]
    pub fn assert_not_told(&mut self, who: &str, part: &str) {
        let told = self.reads(who).concat();
        assert!(!told.contains(part), "did not expect {part:?} in {told:?}");
    }

    /// All that these people have yet to read, as a page for a snapshot.
    pub fn page(&mut self, people: &[&str]) -> String {
        let told = people.iter().flat_map(|who| {
            self.reads(who).into_iter().map(move |body| format!("--- to {who}\n{body}\n"))
        });
        told.collect()
    }
}

/// What strict servers demand: each call is well formed, and followed by its own result.
fn assert_valid(messages: &[Value]) {
    assert_eq!(messages[1]["role"], "user");
    assert_ne!(messages.last().unwrap()["role"], "assistant");
    let (mut ids, mut rest) = (HashSet::new(), messages.iter());
    while let Some(message) = rest.next() {
        assert_ne!(message["role"], "tool", "a result without its call in {messages:#?}");
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            assert!(ids.insert(call["id"].as_str().unwrap()));
            assert!(is_name(call["function"]["name"].as_str().unwrap()));
            assert!(
                serde_json::from_str::<Value>(call["function"]["arguments"].as_str().unwrap())
                    .unwrap()
                    .is_object()
            );
            assert_eq!(rest.next().unwrap()["tool_call_id"], call["id"]);
        }
    }
}
