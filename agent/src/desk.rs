//! The core: an event, the time and what is stored go in; changes and effects come out.
//! There is no I/O, clock or async here, so every rule of the product can be tested at once.
//!
//! Each submodule is one kind of thing that happens.

mod acting;
mod answering;
mod approving;
mod asking;
mod attending;
mod calling;
mod commands;
mod consoles;
mod delegating;
mod dispatching;
mod editing;
mod following;
mod forgetting;
mod forwarding;
mod holding;
mod intake;
mod jobs;
mod leading;
mod matching;
mod reporting;
mod requests;
mod retracting;
mod reusing;
mod reviewing;
mod rooms;
mod saving;
mod showing;
mod summarising;
mod talking;
#[cfg(test)]
mod tests;
mod thinking;
mod ticketing;
mod workflows;

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use handraise_xmpp::{
    BareJid, Code, console,
    incoming::Incoming,
    iq,
    outgoing::{Human, Say},
    xml::Xml,
};
use jiff::Timestamp;

use crate::{
    conversation::{Activity, Conversation, Job, Key},
    history::{Step, What},
    model::Usage,
    notice,
    person::Person,
    query::{About, Query},
    saved::{Meanings, Shelves},
    settings::Rules,
    store::{Changes, Records, Timer},
    team::Team,
    toolbox::Ended,
    transcript::{Entry, Turn},
    webhook::{self, Post},
};

#[derive(Debug)]
pub(crate) enum Event {
    /// The process has started, perhaps with another config than before.
    Started,
    /// It has taken another config while it ran.
    Reloaded,
    /// The link has a new session, and later: it has been told all that happened before.
    Bound,
    Settled,
    Incoming(Incoming),
    Console(iq::Request, Option<console::Request>),
    /// A model call has ended. With no turn, it failed for good.
    Thought {
        key: Key,
        generation: u64,
        turn: Option<Turn>,
    },
    /// The model has written what a workflow's step needs, or has failed for now.
    Written {
        key: Key,
        run: String,
        text: Option<String>,
    },
    ToolEnded {
        key: Key,
        job: String,
        ended: Ended,
    },
    /// The model has written the summary that was asked for then, or has failed to.
    Summarised {
        key: Key,
        since: Timestamp,
        text: Option<String>,
    },
    /// The embeddings model has given these saved answers their meanings, or has failed to.
    Embedded(Vec<Code>, Option<Meanings>),
    Due(Timer),
    /// It is time to erase what has been kept long enough.
    Prune,
    /// The operator has a user's conversations erased.
    Forget(BareJid),
    /// The server has taken over the outbox up to this ticket.
    Delivered(u64),
    /// Calls to models have used these tokens.
    Spent(Vec<(String, Usage)>),
    /// A webhook is done with the event that has this id.
    Posted(String),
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
    Rethink(Key),
    Send(Xml),
    Start(Key, Task),
}

/// Work in a conversation that ends in an event.
#[derive(Debug)]
pub(crate) enum Task {
    Run(Box<Job>),
    Write { run: String, prompt: String },
    Summarise { since: Timestamp, prompt: String },
}

/// What an agent is, apart from what is stored.
pub(crate) struct Setup {
    pub rules: Rules,
    /// How much of a conversation its model is shown. With none, it has no model.
    pub window_bytes: Option<usize>,
    pub shelves: Shelves,
}

impl Setup {
    pub fn new(rules: Rules, window_bytes: Option<usize>) -> Self {
        let shelves =
            Shelves::new(rules.all_teams().map(|team| team.name.as_str()), rules.min_similarity);
        Self { rules, window_bytes, shelves }
    }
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
        window_bytes: setup.window_bytes,
        shelves: &setup.shelves,
        meanings: match event {
            Event::Thought { turn, .. } => turn.as_ref().and_then(|turn| turn.meanings.as_ref()),
            _ => None,
        },
        records,
        random,
        now,
        read: RefCell::default(),
        changes: Changes::default(),
        effects: Vec::new(),
        said: Vec::new(),
        freed: BTreeSet::new(),
        unreachable: BTreeSet::new(),
    };
    setup.rules.notices.apply(|| desk.take(event));
    (desk.changes, desk.effects)
}

/// One event being handled. A record is taken out, changed, and saved back.
struct Desk<'a> {
    rules: &'a Rules,
    window_bytes: Option<usize>,
    shelves: &'a Shelves,
    /// Of the questions that the event brings.
    meanings: Option<&'a Meanings>,
    records: &'a dyn Records,
    random: &'a mut fastrand::Rng,
    now: Timestamp,
    /// People as the store has them. Routing looks at each many times.
    read: RefCell<BTreeMap<BareJid, Person>>,
    changes: Changes,
    effects: Vec<Effect>,
    /// Messages that wait for the event's end, when it is known what is still pending.
    /// Each has the approval that it is about, if any.
    said: Vec<(Say, Option<Code>)>,
    /// People who may now take a query that waits, and people who can no longer be reached.
    /// Both are seen to at the event's end, when no conversation is taken out.
    freed: BTreeSet<BareJid>,
    unreachable: BTreeSet<BareJid>,
}

impl Desk<'_> {
    fn has_model(&self) -> bool {
        self.window_bytes.is_some()
    }

    fn take(&mut self, event: &Event) {
        match event {
            Event::Started => self.started(),
            Event::Reloaded => {
                self.fit_config();
                self.greet_new_members();
            }
            Event::Delivered(ticket) => self.changes.delivered = Some(*ticket),
            Event::Incoming(Incoming::Message(message)) => self.receive(message),
            Event::Incoming(Incoming::Bounce { from, id, .. }) => self.bounced(from, id),
            Event::Incoming(Incoming::Displayed { from, id }) => self.displayed(from, id),
            Event::Incoming(Incoming::Presence(from, presence)) => self.presence(from, *presence),
            Event::Bound => self.forget_presence(),
            Event::Settled => self.trust_presence(),
            Event::Spent(spent) => self.changes.spent.clone_from(spent),
            Event::Posted(id) => self.changes.posted = Some(id.clone()),
            Event::Incoming(Incoming::Receipt { .. }) => {}
            Event::Console(request, what) => self.serve_console(request, what.as_ref()),
            Event::Thought { key, generation, turn } => {
                self.thought(key, *generation, turn.clone())
            }
            Event::Summarised { key, since, text } => {
                text.iter().for_each(|text| self.summarised(key, *since, text))
            }
            Event::Embedded(ids, meanings) => {
                self.changes.meanings = meanings.clone().zip(Some(ids.clone()))
            }
            Event::Prune => self.prune(),
            Event::Forget(user) => self.forget_for_operator(user),
            Event::Due(Timer::Query(code)) => self.query_due(*code),
            Event::Due(Timer::Conversation(key)) => self.conversation_due(key),
            Event::Written { key, run, text } => self.written(key, run, text.as_deref()),
            Event::ToolEnded { key, job, ended } => self.tool_ended(key, job, ended.clone()),
        }
        self.see_to_changed_people();
        self.post();
    }

    fn started(&mut self) {
        for key in self.records.busy() {
            self.with_conversation(&key, |desk, conversation| {
                if conversation.activity == Activity::Thinking {
                    desk.think(conversation);
                }
                desk.resume_writing(conversation);
                desk.recover_jobs(conversation);
            });
        }
        self.fit_config();
    }

    /// Ends what needs a team or a tool that has gone, and gives new members what waits in line.
    fn fit_config(&mut self) {
        let rules = self.rules;
        let teams: Vec<_> =
            rules.all_teams().map(|team| team.name.as_str()).chain([Team::USER]).collect();
        let workflows = rules.workflows.iter().map(|workflow| workflow.name.as_str());
        let tools: Vec<_> =
            rules.all_tools().map(|tool| tool.name.as_str()).chain(workflows).collect();
        for code in self.records.open_outside(&teams, &tools) {
            self.reconfigured(code);
        }
        rules.all_teams().for_each(|team| self.serve_line(team));
    }

    fn conversation_due(&mut self, key: &Key) {
        self.with_conversation(key, |desk, conversation| {
            if matches!(conversation.activity, Activity::Gathering { until } if until <= desk.now) {
                desk.think(conversation);
            }
            if conversation.takeover.as_ref().is_some_and(|takeover| takeover.until <= desk.now) {
                desk.break_off(conversation, |user| notice::takeover_lapsed(user));
            }
            desk.retry_writing(conversation);
        });
    }

    fn conversation(&self, key: &Key) -> Conversation {
        (self.changes.conversations.get(key).cloned())
            .or_else(|| self.records.conversation(key))
            .unwrap_or_else(|| Conversation::new(key.clone()))
    }

    fn with_conversation<T>(
        &mut self,
        key: &Key,
        change: impl FnOnce(&mut Self, &mut Conversation) -> T,
    ) -> T {
        let mut conversation = self.conversation(key);
        let result = change(self, &mut conversation);
        self.carry_on(&mut conversation);
        self.finish_errand(&mut conversation);
        self.changes.conversations.insert(key.clone(), conversation);
        result
    }

    fn append(&mut self, conversation: &mut Conversation, entry: Entry) {
        conversation.bytes += entry.size(self.window_bytes.unwrap_or(0));
        conversation.began.get_or_insert(self.now);
        self.changes.entries.push((conversation.key.clone(), conversation.length, entry));
        conversation.length += 1;
    }

    fn person(&self, jid: &BareJid) -> Person {
        let stored = || self.records.person(jid).unwrap_or_else(|| Person::new(jid.clone()));
        let read = || self.read.borrow_mut().entry(jid.clone()).or_insert_with(stored).clone();
        self.changes.people.get(jid).cloned().unwrap_or_else(read)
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

    fn record(&mut self, query: Code, what: What, who: Option<&BareJid>) {
        self.changes.history.push(Step {
            query,
            at: self.now,
            what,
            who: who.cloned(),
            team: None,
        });
    }

    fn record_for(&mut self, query: Code, what: What, who: Option<&BareJid>, team: &str) {
        let (who, team) = (who.cloned(), Some(team.to_owned()));
        self.changes.history.push(Step { query, at: self.now, what, who, team });
    }

    fn new_id(&mut self) -> String {
        format!("{:032x}", self.random.u128(..))
    }

    fn say(&mut self, to: &BareJid, body: String) {
        self.say_vouching(to, body, Vec::new());
    }

    /// Says how things are going. An agent that asked is told nothing but the answer.
    fn tell_user(&mut self, conversation: &Conversation, body: String) {
        if conversation.errand.is_none() {
            self.say(&conversation.user, body);
        }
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
        self.said.push((
            Say {
                id,
                to: to.clone(),
                to_room: self.rules.is_room(to),
                body,
                query: None,
                withdraws: None,
                humans,
                pending: None,
            },
            None,
        ));
    }

    /// Says something that a reply to will count as a reply to the query.
    fn say_about(&mut self, query: &Query, about: fn(Code) -> About, to: &BareJid, body: String) {
        let about = about(query.code);
        let say = Say {
            id: about.id(self.random.u64(..)),
            to: to.clone(),
            to_room: self.rules.is_room(to),
            body,
            query: matches!(about, About::Request(_)).then(|| query.card(to, self.has_model())),
            withdraws: query.is_of_no_use_from(to).then_some(query.code),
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
            let mut person = self.person(&say.to);
            let crosses =
                person.talk.as_mut().zip(About::read(&say.id)).is_some_and(|(talk, about)| {
                    about.code() != talk.query
                        && talk.crossed.len() < matching::MAX_OPTIONS
                        && talk.crossed.insert(about.code())
                });
            if person.last_about != about || crosses {
                self.save_person(Person { last_about: about, ..person });
            }
            say.pending =
                self.changes.conversations.get(&Key::of(&say.to)).map(Conversation::pending);
            self.changes.outbox.extend(say.stanzas());
        }
    }

    fn post(&mut self) {
        self.post_said();
        self.push_cards();
        self.post_events();
    }

    fn post_events(&mut self) {
        for webhook in &self.rules.webhooks {
            for step in &self.changes.history {
                let query = self.changes.queries.get(&step.query);
                let Some(query) = query.filter(|query| webhook.wants(step, query)) else {
                    continue;
                };
                self.changes.posts.push(Post {
                    webhook: webhook.name.clone(),
                    id: format!("msg_{:032x}", self.random.u128(..)),
                    at: self.now,
                    body: webhook::body(&self.rules.jid, step, query),
                });
            }
        }
    }
}
