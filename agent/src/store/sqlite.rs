//! The SQLite store: opening it, its lock and its migrations. A commit is on disk when it returns.

mod lookups;
pub(super) mod record;
mod saved;
mod transaction;

use std::{
    collections::HashMap,
    fs::{File, OpenOptions, TryLockError},
    io,
    path::Path,
};

use handraise_xmpp::BareJid;
use rusqlite::{Connection, ErrorCode, TransactionBehavior, config::DbConfig};

use self::transaction::SqliteTransaction;
use super::{Store, StoreError, Transaction};

/// A store's format is the number of these that it has had. Released ones never change.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/001_conversations_and_queries.sql")];

pub(crate) struct Sqlite {
    connection: Connection,
    agents: HashMap<BareJid, i64>,
    /// The system releases it however the process ends.
    _lock: Option<File>,
}

impl Sqlite {
    /// Opens the store for the one process that may run its agents.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let cannot = |why: String| StoreError::Open { path: path.to_owned(), why };
        let lock = lock_file(path).map_err(|error| cannot(error.to_string()))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StoreError::InUse(path.to_owned()),
            TryLockError::Error(error) => cannot(error.to_string()),
        })?;
        Ok(Self { _lock: Some(lock), ..Self::open_beside(path)? })
    }

    /// Opens it for a command that may work beside running agents.
    pub fn open_beside(path: &Path) -> Result<Self, StoreError> {
        let cannot = |why: String| StoreError::Open { path: path.to_owned(), why };
        lock_file(path).map_err(|error| cannot(error.to_string()))?;
        let connection = Connection::open(path).map_err(|error| cannot(error.to_string()))?;
        Self::prepare(connection, path).map_err(|error| match error {
            StoreError::Unavailable(why) => cannot(why),
            other => other,
        })
    }

    /// Whether it can be read whole, and written to. Nothing in it is changed.
    pub fn check(path: &Path) -> Result<(), StoreError> {
        let cannot = |why: String| StoreError::Open { path: path.to_owned(), why };
        OpenOptions::new().append(true).open(path).map_err(|error| cannot(error.to_string()))?;
        let connection = Connection::open(path).map_err(|error| cannot(error.to_string()))?;
        format_of(&connection, path).map_err(|error| match error {
            StoreError::Unavailable(why) => cannot(why),
            other => other,
        })?;
        match connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? {
            verdict if verdict == "ok" => Ok(()),
            fault => Err(StoreError::Damaged(fault)),
        }
    }

    /// A transaction for what belongs to no one agent.
    pub fn begin_for_teams(&mut self) -> Result<Box<dyn Transaction + '_>, StoreError> {
        Ok(Box::new(SqliteTransaction::begin(&self.connection, 0)?))
    }

    pub fn agents(&self) -> Result<Vec<BareJid>, StoreError> {
        let mut statement = self.connection.prepare("SELECT jid FROM agents")?;
        let jids = statement.query_map([], |row| {
            row.get_ref(0)?.as_str()?.parse().map_err(transaction::unreadable)
        })?;
        Ok(jids.collect::<Result<_, _>>()?)
    }

    /// The write-ahead log holds older copies of pages, and in them what has since been erased.
    pub fn empty_log(&self) -> Result<(), StoreError> {
        Ok(self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    #[cfg(test)]
    pub fn in_memory() -> Self {
        Self::prepare(Connection::open_in_memory().unwrap(), Path::new("")).unwrap()
    }

    #[cfg(test)]
    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    fn prepare(mut connection: Connection, path: &Path) -> Result<Self, StoreError> {
        let found = format_of(&connection, path)?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;",
        )?;
        connection.set_prepared_statement_cache_capacity(96);
        // Otherwise some statements are compiled again for each new parameter.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        for (migration, version) in MIGRATIONS[found..].iter().zip(found as u32 + 1..) {
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "user_version", version)?;
            transaction.commit()?;
        }
        Ok(Self { connection, agents: HashMap::new(), _lock: None })
    }

    fn agent_id(&mut self, agent: &BareJid) -> rusqlite::Result<i64> {
        if let Some(&id) = self.agents.get(agent) {
            return Ok(id);
        }
        let jid = [agent.as_str()];
        self.connection.execute("INSERT OR IGNORE INTO agents (jid) VALUES (?)", jid)?;
        let id = self
            .connection
            .query_row("SELECT id FROM agents WHERE jid = ?", jid, |row| row.get(0))?;
        self.agents.insert(agent.clone(), id);
        Ok(id)
    }
}

impl Store for Sqlite {
    fn begin(&mut self, agent: &BareJid) -> Result<Box<dyn Transaction + '_>, StoreError> {
        let agent = self.agent_id(agent)?;
        Ok(Box::new(SqliteTransaction::begin(&self.connection, agent)?))
    }
}

/// The store's format, unless it is one that only a later version knows.
fn format_of(connection: &Connection, path: &Path) -> Result<usize, StoreError> {
    let found =
        connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
    let known = MIGRATIONS.len();
    if found > known {
        Err(StoreError::Newer { path: path.to_owned(), found, known })
    } else {
        Ok(found)
    }
}

/// Makes the store's file, readable by its owner alone, and opens the lock beside it.
/// The lock follows links, so that two names for one store share it.
fn lock_file(store: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.create(true).append(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    if !store.exists() {
        options.open(store)?;
    }
    options.open(store.canonicalize()?.with_added_extension("lock"))
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            // `Unknown` is SQL that does not fit the tables. No amount of waiting mends these.
            None
            | Some(
                ErrorCode::DatabaseCorrupt | ErrorCode::ConstraintViolation | ErrorCode::Unknown,
            ) => Self::Damaged(error.to_string()),
            Some(_) => Self::Unavailable(error.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_from_a_newer_version_is_refused_untouched() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.db");
        Connection::open(&path).unwrap().pragma_update(None, "user_version", 999).unwrap();
        let before = std::fs::read(&path).unwrap();
        assert!(matches!(Sqlite::open(&path), Err(StoreError::Newer { found: 999, .. })));
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }

    #[test]
    fn a_file_that_is_no_store_is_refused_by_name() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("notes.txt");
        std::fs::write(&path, "not a database, but long enough to be read as one").unwrap();
        let error = Sqlite::open(&path).err().unwrap().to_string();
        assert!(error.contains("notes.txt: file is not a database"), "{error}");
    }
}
