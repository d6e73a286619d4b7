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
mod correcting;
mod delegating;
mod dispatching;
mod editing;
mod event;
mod following;
mod forgetting;
mod forwarding;
mod holding;
mod intake;
mod jobs;
mod leading;
mod matching;
mod reacting;
mod reconfiguring;
mod reporting;
mod requests;
mod retracting;
mod reusing;
mod reviewing;
mod rooms;
mod saving;
mod setting_aside;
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
    BareJid, Code, Element,
    account_check::Checked,
    console,
    incoming::Incoming,
    iq,
    outgoing::{Human, Say},
    presence,
    xml::Xml,
};
use jiff::Timestamp;

pub(crate) use self::event::{Event, Sequel};
use crate::{
    access::{Access, Refusal},
    conversation::{Activity, Conversation, Job, Key},
    history::{Step, What},
    notice,
    person::Person,
    query::{About, Query},
    saved::{Meanings, Shelves},
    settings::Rules,
    store::{Changes, Records, Timer},
    transcript::Entry,
    webhook::{self, Post},
};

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

/// What comes of one event.
pub(crate) struct Handled {
    pub changes: Changes,
    pub effects: Vec<Effect>,
    /// Events to handle straight after it, each on its own so that one cannot spoil the others.
    pub next: Vec<Event>,
}

pub(crate) fn handle(
    setup: &Setup,
    records: &dyn Records,
    random: &mut fastrand::Rng,
    event: &Event,
    now: Timestamp,
) -> Handled {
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
        next: Vec::new(),
        said: Vec::new(),
        freed: BTreeSet::new(),
        unreachable: BTreeSet::new(),
    };
    setup.rules.notices.apply(|| desk.take(event));
    Handled { changes: desk.changes, effects: desk.effects, next: desk.next }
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
    next: Vec<Event>,
    /// Messages that wait for the event's end, when it is known what is still pending.
    /// Each has the approval that it is about, if any.
    said: Vec<(Say, Option<Code>)>,
    /// People who may now take a query that waits, and people who can no longer be reached.
    /// Both are seen to after the event, when no conversation is taken out.
    freed: BTreeSet<BareJid>,
    unreachable: BTreeSet<BareJid>,
}

impl<'a> Desk<'a> {
    fn access(&self) -> Access<'a> {
        Access(self.rules)
    }

    fn has_model(&self) -> bool {
        self.window_bytes.is_some()
    }

    fn take(&mut self, event: &Event) {
        match event {
            Event::Started => {
                self.then(self.records.busy(), Sequel::Resume);
                self.fit_config();
            }
            Event::Reloaded => {
                self.fit_config();
                self.greet_new_members();
                self.check_accounts();
            }
            Event::Delivered(ticket) => self.changes.delivered = Some(*ticket),
            Event::Stanza { stanza, kept_since } => self.take_stanza(stanza, *kept_since),
            Event::Bound => self.forget_presence(),
            Event::Settled => {
                self.trust_presence();
                self.check_accounts();
            }
            Event::Spent(spent) => self.changes.spent.clone_from(spent),
            Event::Posted(id) => self.changes.posted = Some(id.clone()),
            Event::ClockSet(by) => self.clock_set(*by),
            Event::Discard(subject) => self.discard(subject),
            Event::Then(sequel) => self.take_sequel(sequel),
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

    fn take_sequel(&mut self, sequel: &Sequel) {
        match sequel {
            Sequel::Resume(key) => self.resume(key),
            Sequel::Withdraw(code) => self.reconfigured(*code),
            Sequel::CheckAsked(code) => self.revoke_former_members(*code),
            Sequel::CheckTakeover(key) => self.end_former_members_takeover(key),
            Sequel::Route(code) => self.dispatch_again(*code),
            Sequel::ServeLine(team) => {
                self.rules.team(team).into_iter().for_each(|team| self.serve_line(team))
            }
            Sequel::ShiftQuery(code, by) => self.shift_query(*code, *by),
            Sequel::ShiftConversation(key, by) => {
                self.with_conversation(key, |_, own| own.shift(*by))
            }
            Sequel::PruneQuery(code) => self.erase_query(*code),
            Sequel::PruneConversation(key, before) => self.prune_conversation(key, *before),
            Sequel::PrunePerson(jid, before) => self.prune_person(jid, *before),
            Sequel::ReportQuery(code) => self.report_query_set_aside(*code),
            Sequel::ReportStanza { stanza, is_kept } => {
                self.report_stanza_set_aside(stanza, *is_kept)
            }
            Sequel::ReportConversation(key) => self.report_conversation_set_aside(key),
        }
    }

    fn then<T>(&mut self, subjects: impl IntoIterator<Item = T>, sequel: impl Fn(T) -> Sequel) {
        self.next.extend(subjects.into_iter().map(|subject| Event::Then(sequel(subject))));
    }

    fn take_stanza(&mut self, stanza: &Element, kept_since: Option<Timestamp>) {
        if let Some((request, payload)) = iq::Request::read(stanza) {
            return self.serve_console(&request, console::Request::read(payload).as_ref());
        } else if let Some(checked) = Checked::read(stanza, &self.rules.jid) {
            return self.account_checked(&checked);
        }
        match Incoming::read(stanza, &self.rules.jid) {
            Some(Incoming::Message(mut message)) => {
                // Nothing was sent later than now, whatever its stamp says.
                message.delayed = message.delayed.or(kept_since).map(|sent| sent.min(self.now));
                self.receive(&message);
            }
            Some(Incoming::Bounce { from, id, condition }) => self.bounced(&from, &id, &condition),
            Some(Incoming::Displayed { from, id }) => self.displayed(&from, &id),
            Some(Incoming::Presence(from, presence)) => {
                self.presence(&from, presence, presence::away_text(stanza).as_deref());
            }
            Some(Incoming::Receipt { .. }) | None => {}
        }
    }

    /// Goes on with what was under way when the process ended.
    fn resume(&mut self, key: &Key) {
        self.with_conversation(key, |desk, conversation| {
            if conversation.activity == Activity::Thinking {
                desk.think(conversation);
            }
            desk.resume_writing(conversation);
            desk.recover_jobs(conversation);
        });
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
            .unwrap_or_else(|| Conversation::new(key.clone(), self.now))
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
        if !conversation.is_blank() {
            conversation.began.get_or_insert(self.now);
        }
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

    /// The query, if this person may see it and respond to it.
    fn query_for(&self, person: &BareJid, code: Code) -> Option<Query> {
        self.query(code).filter(|query| self.access().to_query(person, query).is_ok())
    }

    /// Fails with what to tell a person who may not respond to this query.
    fn permit(&self, person: &BareJid, query: &Query) -> Result<(), String> {
        self.access().to_query(person, query).map_err(|refusal| match refusal {
            Refusal::NeverAsked => notice::nothing_asked(),
            Refusal::NotAllowed => notice::not_allowed(),
            Refusal::NoLongerMember => notice::no_longer_member(query.code, query.team_of(person)),
        })
    }

    /// The query, if it was ever put to this person. It tells what their message is about, and not
    /// whether they may still respond to it.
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
        self.remove_forgotten();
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
                    query: Some(step.query),
                    at: self.now,
                    body: webhook::body(&self.rules.jid, step, query),
                });
            }
        }
    }
}
