//! The core: an event, the time and what is stored go in; changes and effects come out.
//! There is no I/O, clock or async here, so every rule of the product can be tested at once.
//!
//! Each submodule is one kind of thing that happens.

mod answering;
mod approving;
mod asking;
mod calling;
mod commands;
mod consoles;
mod holding;
mod intake;
mod matching;
mod reporting;
mod requests;
mod reviewing;
mod running;
#[cfg(test)]
mod tests;
mod thinking;

use handraise_xmpp::{
    BareJid, Code, console,
    incoming::Incoming,
    iq,
    outgoing::{self, Human, Say},
    xml::Xml,
};
use jiff::Timestamp;

use crate::{
    conversation::{Activity, Conversation, Job},
    person::Person,
    query::{About, Query, Step},
    settings::{Rules, Team},
    store::{Changes, Records, Timer},
    toolbox::Ended,
    transcript::{Entry, Turn},
};

#[derive(Debug)]
pub(crate) enum Event {
    /// The process has started, perhaps with another config than before.
    Started,
    Incoming(Incoming),
    Console(iq::Request, Option<console::Request>),
    /// A model call has ended. With no turn, it failed for good.
    Thought {
        user: BareJid,
        generation: u64,
        turn: Option<Turn>,
    },
    /// The model has written what a workflow's step needs, or has failed for now.
    Written {
        user: BareJid,
        run: String,
        text: Option<String>,
    },
    ToolEnded {
        user: BareJid,
        job: String,
        ended: Ended,
    },
    Due(Timer),
    /// The server has taken over the outbox up to this ticket.
    Delivered(u64),
}

impl Event {
    pub fn delivered(&self) -> Option<u64> {
        match self {
            Self::Delivered(ticket) => Some(*ticket),
            _ => None,
        }
    }
}

/// What to do once the changes are committed. Each can be lost in a crash without harm:
/// it is either seen to again from the store, or of no use by then.
#[derive(Debug)]
pub(crate) enum Effect {
    /// Calls the model if the conversation is thinking, in place of any call under way.
    Rethink(BareJid),
    Send(Xml),
    Start(BareJid, Task),
}

/// Work in a user's conversation that ends in an event.
#[derive(Debug)]
pub(crate) enum Task {
    Run(Box<Job>),
    Write { run: String, prompt: String },
}

/// What an agent is, apart from what is stored.
pub(crate) struct Setup {
    pub rules: Rules,
    pub has_model: bool,
}

pub(crate) fn handle(
    setup: &Setup,
    records: &dyn Records,
    random: &mut fastrand::Rng,
    event: &Event,
    now: Timestamp,
) -> (Changes, Vec<Effect>) {
    let mut desk = Desk {
        rules: &setup.rules,
        has_model: setup.has_model,
        records,
        random,
        now,
        changes: Changes::default(),
        effects: Vec::new(),
        said: Vec::new(),
    };
    match event {
        Event::Started => desk.started(),
        Event::Delivered(ticket) => desk.changes.delivered = Some(*ticket),
        Event::Incoming(Incoming::Message(message)) => desk.receive(message),
        Event::Incoming(Incoming::Bounce { from, id, .. }) => desk.bounced(from, id),
        Event::Incoming(Incoming::ContactRequest(from)) => {
            let decision = outgoing::contact_decision(from, desk.rules.knows(from));
            desk.effects.push(Effect::Send(decision));
        }
        Event::Incoming(Incoming::Gone(resource)) => desk.console_gone(resource),
        Event::Incoming(Incoming::Receipt { .. }) => {}
        Event::Console(request, what) => desk.serve_console(request, what.as_ref()),
        Event::Thought { user, generation, turn } => desk.thought(user, *generation, turn.clone()),
        Event::Due(Timer::Query(code)) => desk.query_due(*code),
        Event::Due(Timer::Conversation(user)) => desk.conversation_due(user),
        Event::Written { user, run, text } => desk.written(user, run, text.as_deref()),
        Event::ToolEnded { user, job, ended } => desk.tool_ended(user, job, ended.clone()),
    }
    desk.post();
    (desk.changes, desk.effects)
}

/// One event being handled. A record is taken out, changed, and saved back.
struct Desk<'a> {
    rules: &'a Rules,
    has_model: bool,
    records: &'a dyn Records,
    random: &'a mut fastrand::Rng,
    now: Timestamp,
    changes: Changes,
    effects: Vec<Effect>,
    /// Messages that wait for the event's end, when it is known what is still pending.
    /// Each has the approval that it is about, if any.
    said: Vec<(Say, Option<Code>)>,
}

impl Desk<'_> {
    fn started(&mut self) {
        for user in self.records.busy() {
            self.with_conversation(&user, |desk, conversation| {
                if conversation.activity == Activity::Thinking {
                    desk.think(conversation);
                }
                desk.resume_writing(conversation);
                desk.recover_jobs(conversation);
            });
        }
        let rules = self.rules;
        let teams: Vec<_> =
            rules.all_teams().map(|team| team.name.as_str()).chain([Team::USER]).collect();
        let workflows = rules.workflows.iter().map(|workflow| workflow.name.as_str());
        let tools: Vec<_> =
            rules.all_tools().map(|tool| tool.name.as_str()).chain(workflows).collect();
        for code in self.records.open_outside(&teams, &tools) {
            self.reconfigured(code);
        }
    }

    fn conversation_due(&mut self, user: &BareJid) {
        self.with_conversation(user, |desk, conversation| {
            if matches!(conversation.activity, Activity::Gathering { until } if until <= desk.now) {
                desk.think(conversation);
            }
            desk.retry_writing(conversation);
        });
    }

    fn conversation(&self, user: &BareJid) -> Conversation {
        (self.changes.conversations.get(user).cloned())
            .or_else(|| self.records.conversation(user))
            .unwrap_or_else(|| Conversation::new(user.clone()))
    }

    fn with_conversation(
        &mut self,
        user: &BareJid,
        change: impl FnOnce(&mut Self, &mut Conversation),
    ) {
        let mut conversation = self.conversation(user);
        change(self, &mut conversation);
        self.carry_on(&mut conversation);
        self.changes.conversations.insert(user.clone(), conversation);
    }

    fn append(&mut self, conversation: &mut Conversation, entry: Entry) {
        self.changes.entries.push((conversation.user.clone(), conversation.length, entry));
        conversation.length += 1;
    }

    fn person(&self, jid: &BareJid) -> Person {
        (self.changes.people.get(jid).cloned())
            .or_else(|| self.records.person(jid))
            .unwrap_or_else(|| Person::new(jid.clone()))
    }

    fn save_person(&mut self, person: Person) {
        self.changes.people.insert(person.jid.clone(), person);
    }

    fn query(&self, code: Code) -> Option<Query> {
        self.changes.queries.get(&code).cloned().or_else(|| self.records.query(code))
    }

    /// The query, only if it was put to this person. To anyone else it does not exist.
    fn query_put_to(&self, person: &BareJid, code: Code) -> Option<Query> {
        self.query(code).filter(|query| query.reach(person).is_some())
    }

    fn save_query(&mut self, mut query: Query) {
        query.revision += 1;
        self.changes.queries.insert(query.code, query);
    }

    fn record(&mut self, query: Code, what: &'static str, who: Option<&BareJid>) {
        self.changes.history.push(Step { query, at: self.now, what, who: who.cloned() });
    }

    fn new_id(&mut self) -> String {
        format!("{:032x}", self.random.u128(..))
    }

    fn say(&mut self, to: &BareJid, body: String) {
        self.say_vouching(to, body, Vec::new());
    }

    fn say_vouching(&mut self, to: &BareJid, body: String, humans: Vec<Human>) {
        // What one event has to tell a person reads best as one message.
        if let Some((last, _)) =
            self.said.iter_mut().rfind(|(say, _)| say.to == *to && About::read(&say.id).is_none())
        {
            last.body.extend(["\n\n", &body]);
            return last.humans.extend(humans);
        }
        let id = self.new_id();
        self.said
            .push((Say { id, to: to.clone(), body, query: None, humans, pending: None }, None));
    }

    /// Says something that a reply to will count as a reply to the query.
    fn say_about(&mut self, query: &Query, about: fn(Code) -> About, to: &BareJid, body: String) {
        let about = about(query.code);
        let say = Say {
            id: about.id(self.random.u64(..)),
            to: to.clone(),
            body,
            query: matches!(about, About::Request(_)).then(|| query.card(to, self.has_model)),
            humans: Vec::new(),
            pending: None,
        };
        self.said.push((say, query.approval.is_some().then_some(query.code)));
    }

    /// Moves what was said to the outbox.
    fn post_said(&mut self) {
        let mut said = std::mem::take(&mut self.said);
        // A request goes last, so that it is what a bare reply follows.
        said.sort_by_key(|(say, _)| say.query.is_some());
        for (mut say, about) in said {
            let person = self.person(&say.to);
            if person.last_about != about {
                self.save_person(Person { last_about: about, ..person });
            }
            say.pending = self.changes.conversations.get(&say.to).map(Conversation::pending);
            self.changes.outbox.extend(say.stanzas());
        }
    }

    fn post(&mut self) {
        self.post_said();
        self.push_cards();
    }
}
