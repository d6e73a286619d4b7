//! Loads and saves queries while one event is handled, and collects their history and their news.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use handraise_protocol::{Address, Code, ConversationId, card::Card};
use jiff::Timestamp;

use super::{Query, cards, experience::Precedent, response::Response, route::Delivery};
use crate::access::Access;
use crate::history::{HistoryStep, StepKind};
use crate::notice::{self, Text};
use crate::output::{About, Chat, Output};
use crate::person::{addressing::Medium, people::People};
use crate::rules::Rules;
use crate::rules::team::Team;
use crate::saved::SavedAnswers;
use crate::takeover::Takeovers;

pub trait QueryRecords {
    fn query(&self, code: Code) -> Option<Query>;
    /// Whether any agent's query has this code.
    fn has_code(&self, code: Code) -> bool;
    /// A random code that no agent's stored query has.
    fn free_code(&self, seed: u64) -> Code;
    /// The queries that were put to a person.
    fn put_to(&self, person: &Address, listing: Listing, limit: usize) -> Vec<Code>;
    /// The open queries that count toward a person's load.
    fn load(&self, person: &Address, limit: usize) -> Vec<Code>;
    /// How many such queries the store's other agents have, up to the limit.
    fn load_elsewhere(&self, person: &Address, limit: usize) -> usize;
    /// The queries that wait for someone on a team to be free: the most urgent, and then the oldest.
    fn in_line(&self, team: &str, limit: usize) -> Vec<Code>;
    /// The latest queries that were put to this team's members and have ended.
    fn precedents(&self, team: &Team, now: Timestamp) -> Arc<Vec<Precedent>>;
    fn history(&self, query: Code) -> Vec<HistoryStep>;
    /// The query that a person's message was about.
    fn replied_to(&self, person: &Address, message_id: &str) -> Option<Code>;
    /// Whether a message that puts this query to someone is still in the outbox.
    fn is_unsent(&self, code: Code) -> bool;
}

pub enum Listing {
    /// Open ones, the newest first.
    Open {
        after: Option<Place>,
    },
    /// Open ones, the most urgent first and then the oldest.
    MostPressing,
    /// Those that are open, and then those that ended after this time.
    OpenAt(Timestamp),
    TimedOutAfter(Timestamp),
    /// Those with a code in this range, unless they ended before that time.
    Between {
        low: Code,
        high: Code,
        ended_after: Timestamp,
    },
}

/// A query's place in a listing, in microseconds. One that is open ends at the greatest number.
#[derive(Clone, Copy)]
pub struct Place {
    pub ended: i64,
    pub opened: i64,
    pub code: Code,
}

impl Place {
    pub const TOP: Self = Self { ended: i64::MAX, opened: i64::MAX, code: Code(u32::MAX) };

    pub fn of(query: &Query) -> Self {
        let ended = query.end().map_or(i64::MAX, |end| end.at.as_microsecond());
        Self { ended, opened: query.opened.as_microsecond(), code: query.code }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.ended, self.opened, self.code)
    }
}

impl FromStr for Place {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let parts: Vec<_> = text.splitn(3, '.').collect();
        let [ended, opened, code] = parts[..] else { return Err(()) };
        Ok(Self {
            ended: ended.parse().map_err(drop)?,
            opened: opened.parse().map_err(drop)?,
            code: code.parse().map_err(drop)?,
        })
    }
}

/// Something that has happened to a query, and that its conversation must act on.
pub(crate) struct News {
    pub conversation: ConversationId,
    pub query: Code,
    pub kind: NewsKind,
}

pub(crate) enum NewsKind {
    /// It has ended, and no answer came with that.
    Ended,
    /// It has an answer, a late answer, an addition or a correction, at this place among its replies.
    Replied(usize),
    /// This other query takes its place, as after an edit.
    ReplacedBy(Code),
}

#[derive(Default)]
pub struct QueryChanges {
    pub queries: BTreeMap<Code, Query>,
    pub history: Vec<HistoryStep>,
    /// The messages, by sender and id, that were about a query.
    pub messages: Vec<(Address, String, Code)>,
}

/// An agent's queries while it handles one event, and the other parts that they need.
pub(crate) struct Queries<'a> {
    pub(super) rules: &'a Rules,
    pub(super) access: Access<'a>,
    pub(super) now: Timestamp,
    pub(super) out: &'a Output,
    pub(super) people: &'a People<'a>,
    pub(super) takeovers: &'a Takeovers<'a>,
    pub(super) answers: &'a SavedAnswers<'a>,
    pub records: &'a dyn QueryRecords,
    changes: RefCell<QueryChanges>,
    news: RefCell<VecDeque<News>>,
}

impl<'a> Queries<'a> {
    pub fn new(
        rules: &'a Rules,
        now: Timestamp,
        out: &'a Output,
        people: &'a People,
        takeovers: &'a Takeovers,
        answers: &'a SavedAnswers,
        records: &'a dyn QueryRecords,
    ) -> Self {
        let (access, changes, news) = (Access(rules), RefCell::default(), RefCell::default());
        Self { rules, access, now, out, people, takeovers, answers, records, changes, news }
    }

    pub fn get(&self, code: Code) -> Option<Query> {
        let changed = self.changes.borrow().queries.get(&code).cloned();
        changed.or_else(|| self.records.query(code))
    }

    pub fn get_open(&self, code: Code) -> Option<Query> {
        self.get(code).filter(Query::is_open)
    }

    /// The query, if this person may see it and respond to it.
    pub fn get_for(&self, person: &Address, code: Code) -> Option<Query> {
        self.get(code).filter(|query| self.permit(person, query).is_ok())
    }

    /// Checks that the query was put to this person, and that they are still on that team.
    pub fn permit(&self, person: &Address, query: &Query) -> Result<(), Text> {
        match query.asked_of(person) {
            None => Err(notice::nothing_asked()),
            Some(_)
                if query.is_for_user()
                    && !self.access.may_answer_as_user(person, &query.origin.via) =>
            {
                Err(notice::not_allowed())
            }
            Some(asked) if !self.access.may_answer_for(person, &asked.team) => {
                Err(notice::no_longer_member(query.code, &asked.team))
            }
            // Someone who was taken off the team and put back has to be asked again.
            Some(asked) if asked.delivery == Delivery::Revoked => Err(notice::nothing_asked()),
            Some(_) => Ok(()),
        }
    }

    /// Whether they lead a team that has the query.
    pub fn may_reassign(&self, person: &Address, query: &Query) -> bool {
        query
            .route
            .stages
            .iter()
            .any(|stage| self.access.team_led_by(person, &stage.team).is_some())
    }

    /// The open queries that count toward a person's load: all of them, or at least so many.
    pub fn load(&self, person: &Address, most: usize) -> Vec<Code> {
        let changed = &self.changes.borrow().queries;
        let mut codes = self.records.load(person, most.saturating_add(changed.len()));
        codes.retain(|code| !changed.contains_key(code));
        let counts = |query: &&Query| {
            query.asked_of(person).is_some_and(|asked| query.counts_toward_load(asked))
        };
        codes.extend(changed.values().filter(counts).map(|query| query.code));
        codes
    }

    pub fn new_code(&self) -> Code {
        loop {
            let code = self.records.free_code(self.out.new_seed());
            if !self.changes.borrow().queries.contains_key(&code) {
                return code;
            }
        }
    }

    pub fn time_left(&self, query: &Query) -> Text {
        notice::span(query.time_left(self.now))
    }

    pub fn card(&self, query: &Query, viewer: &Address) -> Card {
        let talking = self.takeovers.expert_for(query.code);
        let mut card = cards::card_of(query, viewer, self.access, talking);
        if let Some(question) = query.stock_question() {
            card.question = self.people.render(viewer, Medium::Page, question);
        }
        Card { user_name: self.people.name_for_staff(query.user()), ..card }
    }

    /// Says something about the query, so that a reply to the message counts as a reply to it.
    pub fn say_about(&self, query: &Query, to: &Address, text: Text) {
        self.out.chat(self.chat_about(query, to, text));
    }

    pub(super) fn chat_about(&self, query: &Query, to: &Address, text: Text) -> Chat {
        Chat {
            about: Some(About::Notice(query.code)),
            is_about_approval: query.approval().is_some(),
            withdraws: query.needs_nothing_from(to).then_some(query.code),
            ..Chat::new(to, text)
        }
    }

    /// Tells those who have it in their chat, but for this one. Consoles get its card instead.
    pub(super) fn tell_others(&self, query: &Query, except: Option<&Address>, text: &Text) {
        for asked in
            query.holders().filter(|asked| asked.is_in_chat() && Some(&asked.person) != except)
        {
            self.say_about(query, &asked.person, text.clone());
        }
    }

    /// Says how things are going. An agent or a program that asked is told nothing but the answer.
    pub(super) fn tell_user(&self, query: &Query, text: Text) {
        if query.origin.via.is_empty() {
            self.out.say(query.user(), text);
        }
    }

    pub(super) fn save(&self, mut query: Query) {
        query.revision += 1;
        self.changes.borrow_mut().queries.insert(query.code, query);
    }

    pub(super) fn record(&self, query: Code, kind: StepKind, who: Option<&Address>) {
        self.add_step(self.step(query, kind, who));
    }

    pub(super) fn record_for_team(
        &self,
        query: Code,
        kind: StepKind,
        who: Option<&Address>,
        team: &str,
    ) {
        self.add_step(HistoryStep { team: Some(team.to_owned()), ..self.step(query, kind, who) });
    }

    pub(super) fn step(&self, query: Code, kind: StepKind, who: Option<&Address>) -> HistoryStep {
        HistoryStep { query, at: self.now, kind, who: who.cloned(), team: None, reason: None }
    }

    pub(super) fn add_step(&self, step: HistoryStep) {
        self.changes.borrow_mut().history.push(step);
    }

    /// Remembers which query a message was about, for when it is corrected or taken back.
    pub fn note_message(&self, response: &Response, query: Code) {
        // Clients name the first of a chain of corrections, which may have been no reply itself.
        let ids = response.id.iter().chain(&response.corrects);
        self.changes
            .borrow_mut()
            .messages
            .extend(ids.map(|id| (response.by.clone(), id.clone(), query)));
    }

    /// Remembers which query a program opened under this key, for when it sends the key again.
    pub fn note_key(&self, program: &Address, key: String, query: Code) {
        self.changes.borrow_mut().messages.push((program.clone(), key, query));
    }

    /// The conversations of the queries that this event has changed.
    pub fn changed_conversations(&self) -> Vec<ConversationId> {
        self.changes.borrow().queries.values().map(|query| query.conversation().clone()).collect()
    }

    pub(super) fn announce(&self, query: &Query, kind: NewsKind) {
        let news = News { conversation: query.conversation().clone(), query: query.code, kind };
        self.news.borrow_mut().push_back(news);
    }

    /// A conversation that has news to take up.
    pub fn conversation_with_news(&self) -> Option<ConversationId> {
        self.news.borrow().front().map(|news| news.conversation.clone())
    }

    /// The oldest news for this conversation.
    pub fn take_news(&self, conversation: &ConversationId) -> Option<News> {
        let mut news = self.news.borrow_mut();
        let at = news.iter().position(|news| news.conversation == *conversation)?;
        news.remove(at)
    }

    pub fn take_changes(&self) -> QueryChanges {
        self.changes.take()
    }
}
