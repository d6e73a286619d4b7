//! What an agent keeps, in SQLite or PostgreSQL. An event's changes are committed together or not
//! at all, and nothing is acknowledged or sent before they are.
//!
//! Internal to Handraise: this API changes without notice.

mod answers;
mod backup;
mod cache;
pub mod changes;
mod copy;
pub mod documents;
mod driver;
mod format;
mod gaps;
pub mod import;
mod leases;
mod location;
mod lookup_rows;
mod lookups;
pub mod measured;
mod migrations;
pub mod outbox;
mod postgres;
mod precedents;
pub mod quarantine;
mod reader;
mod records;
pub mod reports;
mod sqlite;
pub mod tallies;
mod transaction;
pub mod unconfirmed;
pub mod web_chat;

use std::{cell::RefCell, collections::HashMap, fmt};

use handraise_protocol::BareJid;

use self::driver::params;
use crate::cache::Cache;
use crate::driver::{Changed, Driver, Lock};
use crate::migrations::MIGRATIONS;
use crate::postgres::Postgres;
use crate::sqlite::Sqlite;

pub use self::{
    backup::{back_up, mark_as_restored, restore},
    copy::copy,
    leases::{Holder, LEASE, Leases},
    location::{Database, Location},
    reader::StoreReader,
    transaction::Transaction,
};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The failure may be temporary, such as a full disk.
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
    #[error(
        "the store {0} has an older format. Stop every older `handraise run` on it, so that this version can upgrade it."
    )]
    Outdated(String),
    #[error("there is no store at {0} yet. `handraise run` makes it.")]
    Missing(String),
    #[error(
        "the store {name} has format {found}, and this version knows up to {known}. Upgrade Handraise."
    )]
    Newer { name: String, found: usize, known: usize },
    #[error("{0} is already there. Give the backup another name, or remove that file first.")]
    BackupExists(String),
    #[error(
        "cannot write the backup {name}: {why}. Check that you can read the store, and that the backup's folder is writable and has room."
    )]
    Backup { name: String, why: String },
    #[error("cannot restore {name}: {why}. The store is as it was.")]
    Restore { name: String, why: String },
    #[error("`handraise run` is using the store {0}. Stop it first.")]
    Live(String),
    /// The agent's lease is lost, or may be, so nothing in memory can be trusted any more.
    #[error("its lease has ended, or may have")]
    LeaseLost,
}

fn damaged(why: impl fmt::Display) -> StoreError {
    StoreError::Damaged(why.to_string())
}

#[derive(Clone, Copy, PartialEq)]
pub enum OpenMode {
    /// Opens the store to run agents. Only one process can open a SQLite file this way.
    Run,
    /// Opens the store for a command that changes it while agents may be running.
    Change,
    /// Opens the store for reading. It is neither created nor migrated.
    Read,
}

/// Returns the format, or fails if a store of that format cannot be opened in this mode.
fn check_format(found: u32, name: &str, access: OpenMode) -> Result<usize, StoreError> {
    match (found as usize, MIGRATIONS.len()) {
        (found, known) if found > known => {
            Err(StoreError::Newer { name: name.to_owned(), found, known })
        }
        (0, _) if access == OpenMode::Read => Err(StoreError::Missing(name.to_owned())),
        (found, known) if found < known && access == OpenMode::Read => {
            Err(StoreError::Outdated(name.to_owned()))
        }
        (found, _) => Ok(found),
    }
}

/// One connection to a store.
pub struct Store {
    driver: Box<dyn Driver>,
    /// The epoch of the lease under which this connection's transactions run.
    epoch: Option<i64>,
    agents: HashMap<BareJid, i64>,
    caches: HashMap<i64, RefCell<Cache>>,
}

impl Store {
    pub fn open(location: &Location, access: OpenMode) -> Result<Self, StoreError> {
        Ok(match location {
            Location::Sqlite(path) => Self::new(Sqlite::open(path, access)?, None),
            Location::Postgres(database) => Self::new(Postgres::open(database, access)?, None),
        })
    }

    /// Opens it for reading, after an upgrade if it has an older format. It is never made.
    pub fn open_existing(location: &Location) -> Result<Self, StoreError> {
        match Self::open(location, OpenMode::Read) {
            Err(StoreError::Outdated(_)) => Self::open(location, OpenMode::Change)
                .and_then(|_| Self::open(location, OpenMode::Read)),
            opened => opened,
        }
    }

    fn new(driver: impl Driver + 'static, epoch: Option<i64>) -> Self {
        Self { driver: Box::new(driver), epoch, agents: HashMap::new(), caches: HashMap::new() }
    }

    pub fn begin(&mut self, agent: &BareJid) -> Result<Transaction<'_>, StoreError> {
        let id = self.register_agent(agent)?;
        self.driver.begin()?;
        match self.driver.lock(Lock::Agent { id, epoch: self.epoch }) {
            Ok(Changed::Nothing) => {}
            Ok(Changed::People) => {
                self.caches.entry(id).or_default().get_mut().people = Default::default()
            }
            Ok(Changed::Anything) => self.forget_records(),
            Err(error) => {
                self.driver.roll_back();
                return Err(error);
            }
        }
        Ok(Transaction::new(&*self.driver, id, self.caches.entry(id).or_default()))
    }

    /// A transaction that only reads. It takes no lock, and so delays no agent.
    pub fn begin_reading(&mut self, agent: &BareJid) -> Result<Transaction<'_>, StoreError> {
        let id = self.register_agent(agent)?;
        self.begin_unlocked(id)
    }

    /// A transaction for what belongs to no one agent.
    pub fn begin_for_teams(&mut self) -> Result<Transaction<'_>, StoreError> {
        let transaction = self.begin_unlocked(0)?;
        transaction.driver.lock(Lock::Answers)?;
        Ok(transaction)
    }

    fn forget_records(&mut self) {
        self.caches.values_mut().for_each(|cache| cache.get_mut().forget_records());
    }

    /// Without an agent's lock, nothing that was read earlier can be trusted.
    fn begin_unlocked(&mut self, agent: i64) -> Result<Transaction<'_>, StoreError> {
        self.forget_records();
        self.driver.begin()?;
        Ok(Transaction::new(&*self.driver, agent, self.caches.entry(0).or_default()))
    }

    /// Returns the agent's number in this store, and assigns one if it has none.
    pub fn register_agent(&mut self, agent: &BareJid) -> Result<i64, StoreError> {
        while !self.agents.contains_key(agent) {
            match self
                .driver
                .select("SELECT id FROM agents WHERE jid = $1", params![agent.as_str()], |row| {
                    row.get(0)
                })?
                .pop()
            {
                Some(id) => drop(self.agents.insert(agent.clone(), id)),
                None => self.driver.execute(
                    "INSERT INTO agents (jid) VALUES ($1) ON CONFLICT DO NOTHING",
                    params![agent.as_str()],
                )?,
            }
        }
        Ok(self.agents[agent])
    }

    /// How far the agent has read its archive on the XMPP server, if it ever has. With no id, it is
    /// at the start.
    pub fn archive_position(&self, agent: &BareJid) -> Result<Option<Option<String>>, StoreError> {
        let sql =
            "SELECT archive_position FROM agents WHERE jid = $1 AND archive_position IS NOT NULL";
        let mut ids =
            self.driver.select(sql, params![agent.as_str()], |row| row.get::<String>(0))?;
        Ok(ids.pop().map(|id| Some(id).filter(|id| !id.is_empty())))
    }

    pub fn agents(&self) -> Result<Vec<BareJid>, StoreError> {
        self.driver.select("SELECT jid FROM agents", &[], |row| {
            row.get::<&str>(0)?.parse().map_err(damaged)
        })
    }

    /// An empty store in memory.
    pub fn temporary() -> Result<Self, StoreError> {
        Ok(Self::new(Sqlite::in_memory()?, None))
    }

    /// Fails if writes would be lost at the next start. Call it between transactions.
    pub fn check(&self) -> Result<(), StoreError> {
        self.driver.check()
    }

    /// Removes old copies of erased data from the store's files, as far as possible.
    pub fn scrub(&self) -> Result<(), StoreError> {
        self.driver.scrub(true).map(drop)
    }

    /// The same, unless a reader would keep it waiting. Returns whether it is done.
    pub fn try_to_scrub(&self) -> bool {
        self.driver.scrub(false).unwrap_or(false)
    }

    /// Copies all saved answers, with their embeddings, into this empty SQLite store.
    pub fn copy_answers_from(&self, other: &Self) -> Result<(), StoreError> {
        copy::tables(&*other.driver, &*self.driver, ["answers", "embedder"])
    }

    pub fn copy_documents_from(&self, other: &Self) -> Result<(), StoreError> {
        copy::tables(&*other.driver, &*self.driver, ["documents", "passages"])
    }
}

#[cfg(any(test, fuzzing, feature = "testing"))]
#[allow(clippy::unwrap_used, reason = "only tests and fuzzing use it")]
impl Store {
    pub fn in_memory() -> Self {
        Self::temporary().unwrap()
    }

    /// Opens a store for a test. If `STORIES_IN` is a PostgreSQL URL, it is a temporary schema there.
    pub fn for_a_story(tls: tokio_rustls::rustls::ClientConfig) -> Self {
        let Ok(url) = std::env::var("STORIES_IN") else { return Self::in_memory() };
        let mut database = Database::new(&url, None, tls, false).unwrap();
        database.config.options("-c search_path=pg_temp");
        Self::new(Postgres::open(&database, OpenMode::Run).unwrap(), None)
    }

    pub fn drop_caches(&self) {
        self.caches.values().for_each(|cache| drop(cache.take()));
    }

    /// Runs a statement, and gives the first column of its rows.
    pub fn texts(&self, sql: &str) -> Vec<String> {
        self.drop_caches();
        self.driver.select(sql, &[], |row| Ok(row.get(0).unwrap_or_default())).unwrap()
    }
}
