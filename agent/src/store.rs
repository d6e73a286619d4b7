//! What an agent keeps. An event's changes are committed together or not at all,
//! and nothing is acknowledged or sent before they are.

mod sqlite;

use std::{collections::BTreeMap, fmt, ops::Range, path::PathBuf, str::FromStr};

use handraise_xmpp::{
    BareJid, Code, incoming::Message, measures::Measures, saved::Saved, xml::Xml,
};
use jiff::Timestamp;
use ring::digest;
pub(crate) use sqlite::Sqlite;
pub use sqlite::record::Record;

use crate::{
    conversation::{Conversation, Key},
    history::Step,
    measuring::Scope,
    model::Usage,
    person::Person,
    query::Query,
    saved::{Meaning, Meanings, Revision, Use, UseKind},
    transcript::Entry,
    webhook::Post,
};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// It may pass: the disk is full, say.
    #[error("{0}")]
    Unavailable(String),
    #[error("the store is damaged: {0}. Restore it from a backup.")]
    Damaged(String),
    #[error(
        "cannot open the store {path}: {why}. Check `url` under [store], and that its folder is there and writable."
    )]
    Open { path: PathBuf, why: String },
    #[error(
        "another `handraise run` is using the store {0}. Stop it, or give this one a store of its own."
    )]
    InUse(PathBuf),
    #[error("there is no store of this version at {0} yet. `handraise run` makes it.")]
    Missing(PathBuf),
    #[error(
        "the store {path} has format {found}, and this version knows up to {known}. Upgrade Handraise."
    )]
    Newer { path: PathBuf, found: usize, known: usize },
}

pub(crate) trait Store: Send {
    fn begin(&mut self, agent: &BareJid) -> Result<Box<dyn Transaction + '_>, StoreError>;
}

/// What the core may look up about one agent. A read that fails yields nothing and dooms its
/// transaction, so that no decision made on it is ever committed.
pub(crate) trait Records {
    fn conversation(&self, key: &Key) -> Option<Conversation>;
    fn person(&self, jid: &BareJid) -> Option<Person>;
    fn query(&self, code: Code) -> Option<Query>;
    /// Whether any agent's query has this code.
    fn has_code(&self, code: Code) -> bool;
    /// Queries put to a person: open ones first, then by their end, newest first.
    fn put_to(&self, person: &BareJid, listing: Listing, limit: usize) -> Vec<Code>;
    /// The open queries that weigh on a person.
    fn load(&self, person: &BareJid, limit: usize) -> Vec<Code>;
    /// The queries that wait for a team: the most urgent first, and then the oldest.
    fn in_line(&self, team: &str, limit: usize) -> Vec<Code>;
    /// Of every agent in the store, since they share their teams.
    fn measure(&self, scope: &Scope, now: Timestamp) -> Measures;
    /// Goes through so many of a person's ended queries, the latest first. Gives those that may hold
    /// all these words in lower case, and where it stopped if that was not the end.
    fn sift(
        &self,
        person: &BareJid,
        after: Option<Place>,
        words: &[&str],
        most: usize,
    ) -> (Vec<Code>, Option<Place>);
    /// Open queries, among which are those that this team has.
    fn open_with(&self, team: &str, limit: usize) -> Vec<Code>;
    fn entries(&self, conversation: &Key, positions: Range<u64>) -> Vec<Entry>;
    fn history(&self, query: Code) -> Vec<Step>;
    fn has_received(&self, message: &Received) -> bool;
    /// The query that a person's message was taken as a reply to.
    fn replied_to(&self, person: &BareJid, message_id: &str) -> Option<Code>;
    /// Whether a message that puts this query to someone is still in the outbox.
    fn is_unsent(&self, code: Code) -> bool;
    /// The open queries that need any team, tool or workflow but these.
    fn open_outside(&self, teams: &[&str], tools: &[&str]) -> Vec<Code>;
    /// The conversations that have a model call or a tool under way.
    fn busy(&self) -> Vec<Key>;

    /// Those that have anything left to erase.
    fn conversations_of(&self, user: &BareJid) -> Vec<Key>;
    fn queries_of(&self, user: &BareJid) -> Vec<Code>;
    /// Up to so many conversations with entries, and ended queries with words, from before then.
    fn older_than(&self, time: Timestamp, limit: usize) -> (Vec<Key>, Vec<Code>);
    /// People for whom a text has been kept since before then.
    fn holding_since(&self, time: Timestamp) -> Vec<Person>;
    fn first_entry_since(&self, conversation: &Key, time: Timestamp) -> Option<(u64, Timestamp)>;

    /// Saved answers, and what follows, belong to teams and so to no one agent.
    fn saved(&self, id: Code) -> Option<Saved>;
    /// Whether the id is taken, also by one that is retired.
    fn has_saved(&self, id: Code) -> bool;
    /// How often, and for how many people in all.
    fn uses(&self, team: &str, kind: UseKind, since: Timestamp) -> (u32, u32);
    /// The latest plain questions that were put to a team.
    fn questions(&self, team: &str, since: Timestamp, limit: usize) -> Vec<String>;
}

/// Reads see the transaction's own writes. Dropping it rolls it back.
pub(crate) trait Transaction: Records {
    fn apply(&mut self, changes: &Changes, now: Timestamp) -> Result<(), StoreError>;
    /// The newest entries of a conversation that fit in that many bytes, oldest first.
    fn window(&self, conversation: &Conversation, bytes: usize) -> Vec<Entry>;
    fn next_timer(&self) -> Option<(Timestamp, Timer)>;
    /// The stanzas of the outbox after this ticket, in order.
    fn outbox(&self, after: u64, limit: usize) -> Vec<(u64, Xml)>;
    /// How many queries are open for each team, and how many stanzas are in the outbox.
    fn backlog(&self) -> (Vec<(String, i64)>, i64);
    /// The oldest event that a webhook has yet to be told.
    fn next_post(&self, webhook: &str) -> Option<Post>;
    /// Drops the events of all webhooks but these.
    fn forget_posts(&mut self, webhooks: &[&str]) -> Result<(), StoreError>;
    fn saved_since(&self, change: u64) -> Vec<Revision>;
    /// Names the model that the stored meanings are by.
    fn probe(&self) -> Option<Meaning>;
    /// Of every row that was ever imported for a team.
    fn origins(&self, team: &str) -> Vec<Vec<u8>>;
    fn forget_received(&mut self, before: Timestamp) -> Result<(), StoreError>;
    fn commit(self: Box<Self>) -> Result<(), StoreError>;
}

/// All that one event changes.
#[derive(Default)]
pub(crate) struct Changes {
    pub received: Option<Received>,
    /// Messages, by sender and id, that were taken as replies to a query.
    pub replies: Vec<(BareJid, String, Code)>,
    pub conversations: BTreeMap<Key, Conversation>,
    /// Each with its conversation and its place in it.
    pub entries: Vec<(Key, u64, Entry)>,
    pub people: BTreeMap<BareJid, Person>,
    pub queries: BTreeMap<Code, Query>,
    pub history: Vec<Step>,
    /// Each with its id.
    pub outbox: Vec<(String, Xml)>,
    /// The outbox is done with up to this ticket.
    pub delivered: Option<u64>,
    pub posts: Vec<Post>,
    /// The id of an event that a webhook is done with.
    pub posted: Option<String>,
    /// Conversations whose entries before that position are to go.
    pub erased: Vec<(Key, u64)>,
    pub has_more_to_prune: bool,
    /// Whether an operator's command could not be carried out.
    pub is_refused: bool,
    /// Each with its origin, if it is imported.
    pub saved: Vec<(Saved, Option<Vec<u8>>)>,
    pub retired: Option<Code>,
    pub uses: Vec<Use>,
    /// By the model's name.
    pub spent: Vec<(String, Usage)>,
    /// With the saved answers that they are of. If their model is a new one, all others are void.
    pub meanings: Option<(Meanings, Vec<Code>)>,
}

/// What makes two messages the same one. The id alone does not: some clients reuse theirs.
pub(crate) struct Received {
    pub sender: BareJid,
    pub id: String,
    pub digest: Vec<u8>,
}

impl Received {
    /// A message with no id is never a duplicate.
    pub fn of(message: &Message) -> Option<Self> {
        let digest =
            digest::digest(&digest::SHA256, message.body.as_bytes()).as_ref()[..8].to_vec();
        Some(Self { sender: message.from.to_bare(), id: message.id.clone()?, digest })
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Timer {
    Query(Code),
    Conversation(Key),
}

pub(crate) enum Listing {
    Open {
        after: Option<Place>,
    },
    /// Open, or ended after this.
    OpenAt(Timestamp),
    TimedOutAfter(Timestamp),
    Between {
        low: Code,
        high: Code,
        ended_after: Timestamp,
    },
}

/// A query's place in a listing, in microseconds. One that is open ends at the greatest number.
#[derive(Clone, Copy)]
pub(crate) struct Place {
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
