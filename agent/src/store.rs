//! What an agent keeps. An event's changes are committed together or not at all,
//! and nothing is acknowledged or sent before they are.

mod copy;
mod driver;
mod leases;
mod location;
mod lookups;
mod postgres;
mod quarantine;
mod record;
mod saved;
mod sqlite;
mod transaction;

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    ops::Range,
    str::FromStr,
};

use handraise_xmpp::{
    BareJid, Code, incoming::Message, measures::Measures, saved::Saved, xml::Xml,
};
use jiff::Timestamp;
use ring::digest;

pub use self::{
    copy::copy,
    location::{Database, Location},
    record::Record,
};
use self::{
    driver::{Driver, Lock, params},
    postgres::Postgres,
    sqlite::Sqlite,
};
pub(crate) use self::{
    leases::{Holder, LEASE, Leases},
    quarantine::Outline,
    transaction::Transaction,
};
use crate::{
    conversation::{Conversation, Key},
    history::Step,
    measuring::Scope,
    model::Usage,
    person::Person,
    quarantine::Subject,
    query::Query,
    saved::{Meanings, Use, UseKind},
    transcript::Entry,
    webhook::Post,
};

/// A store's format is the number of these that it has had. Released ones never change.
const MIGRATIONS: [&str; 2] = [
    include_str!("store/migrations/001_conversations_and_queries.sql"),
    include_str!("store/migrations/002_quarantine_and_order.sql"),
];

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// It may pass: the disk is full, say.
    #[error("{0}")]
    Unavailable(String),
    #[error("the store is damaged: {0}. Restore it from a backup.")]
    Damaged(String),
    #[error("cannot open the store {name}: {why}.")]
    Open { name: String, why: String },
    #[error(
        "another `handraise run` is using the store {0}. Stop it, or give this one a store of its own."
    )]
    InUse(String),
    #[error("there is no store of this version at {0} yet. `handraise run` makes it.")]
    Missing(String),
    #[error(
        "the store {name} has format {found}, and this version knows up to {known}. Upgrade Handraise."
    )]
    Newer { name: String, found: usize, known: usize },
    /// Nothing in memory can be trusted any more.
    #[error("its lease has ended, or may have")]
    Deposed,
}

fn damaged(why: impl fmt::Display) -> StoreError {
    StoreError::Damaged(why.to_string())
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// For its agents. Only one process has a SQLite file so.
    Run,
    /// For a command that works beside them.
    Change,
    /// It is neither made nor migrated.
    Read,
}

/// Gives the format back, if a store of that format can be opened so.
fn check_format(found: u32, name: &str, access: Access) -> Result<usize, StoreError> {
    match (found as usize, MIGRATIONS.len()) {
        (found, known) if found > known => {
            Err(StoreError::Newer { name: name.to_owned(), found, known })
        }
        (found, known) if found < known && access == Access::Read => {
            Err(StoreError::Missing(name.to_owned()))
        }
        (found, _) => Ok(found),
    }
}

impl Database {
    pub(crate) fn check_rights(&self) -> Result<(), StoreError> {
        Postgres::check_rights(self)
    }
}

/// One connection to a store.
pub(crate) struct Store {
    driver: Box<dyn Driver>,
    /// Of the lease that its transactions are under.
    epoch: Option<i64>,
    agents: HashMap<BareJid, i64>,
}

impl Store {
    pub fn open(location: &Location, access: Access) -> Result<Self, StoreError> {
        Ok(match location {
            Location::Sqlite(path) => Self::new(Sqlite::open(path, access)?, None),
            Location::Postgres(database) => Self::new(Postgres::open(database, access)?, None),
        })
    }

    fn new(driver: impl Driver + 'static, epoch: Option<i64>) -> Self {
        Self { driver: Box::new(driver), epoch, agents: HashMap::new() }
    }

    pub fn begin(&mut self, agent: &BareJid) -> Result<Transaction<'_>, StoreError> {
        let id = self.enrol(agent)?;
        let transaction = Transaction::begin(&*self.driver, id)?;
        self.driver.lock(Lock::Agent { id, epoch: self.epoch })?;
        Ok(transaction)
    }

    /// A transaction for what belongs to no one agent.
    pub fn begin_for_teams(&mut self) -> Result<Transaction<'_>, StoreError> {
        let transaction = Transaction::begin(&*self.driver, 0)?;
        self.driver.lock(Lock::Answers)?;
        Ok(transaction)
    }

    /// Gives the agent's number in this store, which it gets if it has none.
    pub fn enrol(&mut self, agent: &BareJid) -> Result<i64, StoreError> {
        while !self.agents.contains_key(agent) {
            match self
                .driver
                .select("SELECT id FROM agents WHERE jid = ?", params![agent.as_str()], |row| {
                    row.get(0)
                })?
                .pop()
            {
                Some(id) => drop(self.agents.insert(agent.clone(), id)),
                None => self.driver.execute(
                    "INSERT INTO agents (jid) VALUES (?) ON CONFLICT DO NOTHING",
                    params![agent.as_str()],
                )?,
            }
        }
        Ok(self.agents[agent])
    }

    pub fn agents(&self) -> Result<Vec<BareJid>, StoreError> {
        self.driver.select("SELECT jid FROM agents", &[], |row| {
            row.get::<&str>(0)?.parse().map_err(damaged)
        })
    }

    pub fn scrub(&self) -> Result<(), StoreError> {
        self.driver.scrub()
    }
}

#[cfg(any(test, fuzzing))]
#[allow(clippy::unwrap_used, reason = "only tests and fuzzing use it")]
impl Store {
    pub fn in_memory() -> Self {
        Self::new(Sqlite::in_memory(), None)
    }

    /// With `STORIES_IN` set to a PostgreSQL URL, it is in a schema there that lasts as long as it does.
    pub fn for_a_story() -> Self {
        let Ok(url) = std::env::var("STORIES_IN") else { return Self::in_memory() };
        let mut database = Database::new(&url, None, None).unwrap();
        database.config.options("-c search_path=pg_temp");
        Self::new(Postgres::open(&database, Access::Run).unwrap(), None)
    }

    /// Runs a statement, and gives the first column of its rows.
    pub fn texts(&self, sql: &str) -> Vec<String> {
        self.driver.select(sql, &[], |row| Ok(row.get(0).unwrap_or_default())).unwrap()
    }
}

/// What the core may look up about one agent. A read that fails yields nothing and dooms its
/// transaction, so that no decision made on it is ever committed. A single record that cannot be
/// read counts as missing, and the engine sets it aside.
pub(crate) trait Records {
    fn conversation(&self, key: &Key) -> Option<Conversation>;
    fn person(&self, jid: &BareJid) -> Option<Person>;
    fn query(&self, code: Code) -> Option<Query>;
    /// What is known of a query even if its record cannot be read.
    fn outline(&self, code: Code) -> Option<Outline>;
    /// Whether this event has come upon a query that could not be read.
    fn has_met_unreadable_query(&self) -> bool;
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
    /// Open queries, the most urgent first, among which are those that this team has.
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
    /// The open queries that may have been put to someone whom this refuses for their team.
    fn asked_of_others(&self, is_member: &dyn Fn(&BareJid, &str) -> bool) -> Vec<Code>;
    /// The conversations that have a model call or a tool under way.
    fn busy(&self) -> Vec<Key>;
    /// The conversations that have a timer, among them all that have been taken over.
    fn waiting_conversations(&self) -> Vec<Key>;
    fn open_queries(&self) -> Vec<Code>;

    /// Those that have anything left to erase.
    fn conversations_of(&self, user: &BareJid) -> Vec<Key>;
    fn queries_of(&self, user: &BareJid) -> Vec<Code>;
    /// Up to so many conversations with entries, and ended queries with words, from before then.
    fn older_than(&self, time: Timestamp, limit: usize) -> (Vec<Key>, Vec<Code>);
    /// Up to so many people who were last saved before then, or have had a text held since.
    fn people_older_than(&self, time: Timestamp, limit: usize) -> Vec<BareJid>;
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
    pub removed_people: Vec<BareJid>,
    /// What is replaced or erased for good, and so leaves the quarantine if it is there.
    pub discarded: Vec<Subject>,
    /// Open queries that end without their records having been read, and so without knowing who was asked.
    pub ended_unread: Vec<Code>,
    /// All that the quarantine holds of this person is erased.
    pub forgotten: Option<BareJid>,
    /// The event cannot be handled without a record that cannot be read, so nothing of it counts.
    pub is_blocked: bool,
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
    /// Open ones, the most urgent first and then the oldest.
    MostPressing,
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
