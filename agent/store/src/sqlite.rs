//! SQLite: opening it, its lock and its migrations. A commit is on disk when it returns.

mod files;

use std::cell::{Cell, OnceCell, RefCell};
use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, params_from_iter};

use self::files::Files;
use crate::driver::{Changed, Driver, Lock, Result, Row, Value, Visitor};
use crate::migrations::MIGRATIONS;
use crate::{OpenMode, StoreError, check_format};

/// The most columns that any statement returns.
const MAX_COLUMNS: usize = 16;

/// A connection asks for the write lock this often, for about five seconds. SQLite's own pauses grow
/// so long that they would miss the gaps between an import's transactions.
const LOCK_PAUSE: Duration = Duration::from_millis(1);
const LOCK_TRIES: i32 = 5000;

pub(crate) struct Sqlite {
    connection: Connection,
    access: OpenMode,
    /// Detects replaced files. It is set only for a store that agents run on.
    files: Option<RefCell<Files>>,
    /// Set once a commit went to missing files. If they came back, it would be applied twice.
    lost: OnceCell<String>,
    /// The lock file, which the system releases however the process ends.
    lock: Option<File>,
    /// The agent whose transaction came last, and SQLite's data version at that time.
    last_locked: Cell<Option<(i64, i64)>>,
}

impl Sqlite {
    pub fn open(path: &Path, access: OpenMode) -> Result<Self> {
        let name = path.display().to_string();
        let cannot = |why: String| StoreError::Open {
            name: name.clone(),
            why: format!(
                "{why}. Check `url` under [store], and that its folder is there and writable"
            ),
        };
        let lock = match access {
            OpenMode::Read if !path.exists() => return Err(StoreError::Missing(name)),
            OpenMode::Read => None,
            _ => Some(lock_file(path).map_err(|error| cannot(error.to_string()))?),
        };
        lock.iter().filter(|_| access == OpenMode::Run).try_for_each(File::try_lock).map_err(
            |error| match error {
                TryLockError::WouldBlock => StoreError::InUse(name.clone()),
                TryLockError::Error(error) => cannot(error.to_string()),
            },
        )?;
        let flags = if access == OpenMode::Read {
            OpenFlags::SQLITE_OPEN_READ_ONLY
        } else {
            OpenFlags::default()
        };
        let connection =
            Connection::open_with_flags(path, flags).map_err(|error| cannot(error.to_string()))?;
        let opened = Self::prepare(connection, &name, access, lock).and_then(|own| {
            let files = (access == OpenMode::Run).then(|| Files::watch(path, &own.connection));
            Ok(Self { files: files.transpose()?.map(RefCell::new), ..own })
        });
        match opened {
            Err(StoreError::Unavailable(why)) => Err(cannot(why)),
            other => other,
        }
    }

    fn note_own_write(&self) {
        if let Some(files) = &self.files {
            files.borrow_mut().note_own_write(&self.connection);
        }
    }

    pub fn in_memory() -> Result<Self> {
        Self::prepare(Connection::open_in_memory()?, "", OpenMode::Run, None)
    }

    fn prepare(
        mut connection: Connection,
        name: &str,
        access: OpenMode,
        lock: Option<File>,
    ) -> Result<Self> {
        connection.busy_handler(Some(|tries| {
            std::thread::sleep(LOCK_PAUSE);
            tries < LOCK_TRIES
        }))?;
        let format = |connection: &Connection| {
            connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))
        };
        let is_current = check_format(format(&connection)?, name, access)? == MIGRATIONS.len();
        let has_tables = || {
            connection
                .prepare("SELECT 1 FROM sqlite_schema, pragma_user_version WHERE user_version = 0")?
                .exists([])
        };
        if !is_current && has_tables()? {
            let why =
                "it is another program's database. Give `url` under [store] a file of its own";
            return Err(StoreError::Open { name: name.to_owned(), why: why.to_owned() });
        }
        connection.set_prepared_statement_cache_capacity(128);
        // Otherwise some statements are compiled again for each new parameter.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        if access != OpenMode::Read {
            connection.execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;",
            )?;
        }
        // An older version that is running would go on writing its own format.
        let is_upgrade = !is_current && format(&connection)? > 0 && access == OpenMode::Change;
        if is_upgrade && lock.as_ref().is_some_and(|lock| lock.try_lock().is_err()) {
            return Err(StoreError::Outdated(name.to_owned()));
        }
        let mut own = Self {
            connection,
            access,
            files: None,
            lost: OnceCell::new(),
            lock,
            last_locked: Cell::default(),
        };
        if !is_current {
            // Dropping the connection at a failure rolls this back.
            own.begin()?;
            // Another process may have done it meanwhile.
            for migration in &MIGRATIONS[check_format(format(&own.connection)?, name, access)?..] {
                own.connection.execute_batch(migration.sqlite)?;
                (migration.move_data)(&own)?;
            }
            own.connection.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
            own.commit()?;
        }
        own.lock.take_if(|_| access != OpenMode::Run);
        Ok(own)
    }
}

impl Driver for Sqlite {
    fn execute(&self, sql: &str, values: &[Value]) -> Result<()> {
        Ok(self.connection.prepare_cached(sql)?.execute(params_from_iter(values)).map(drop)?)
    }

    fn visit(&self, sql: &str, values: &[Value], limit: usize, visit: Visitor) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let (count, mut left) = (statement.column_count().min(MAX_COLUMNS), 0..limit);
        let mut rows = statement.query(params_from_iter(values))?;
        while left.next().is_some()
            && let Some(row) = rows.next()?
        {
            let mut cells = [Value::Integer(None); MAX_COLUMNS];
            for (at, cell) in cells[..count].iter_mut().enumerate() {
                *cell = match row.get_ref(at)? {
                    ValueRef::Integer(number) => Value::Integer(Some(number)),
                    // A reader then finds the wrong type, and can tell which row is damaged.
                    ValueRef::Text(text) => str::from_utf8(text)
                        .map_or(Value::Blob(Some(text)), |text| Value::Text(Some(text))),
                    ValueRef::Blob(bytes) => Value::Blob(Some(bytes)),
                    ValueRef::Null | ValueRef::Real(_) => continue,
                };
            }
            if !visit(&Row(&cells[..count]))? {
                break;
            }
        }
        Ok(())
    }

    fn index_hint(&self, index: &str) -> String {
        format!("INDEXED BY {index}")
    }

    fn begin(&self) -> Result<()> {
        self.check()?;
        self.execute(if self.access == OpenMode::Read { "BEGIN" } else { "BEGIN IMMEDIATE" }, &[])
    }

    /// No lock is needed, since a transaction has the whole file to itself.
    fn lock(&self, what: Lock) -> Result<Changed> {
        let Lock::Agent { id, .. } = what else { return Ok(Changed::Anything) };
        let version = files::data_version(&self.connection)?;
        Ok(match self.last_locked.replace(Some((id, version))) {
            Some(last) if last == (id, version) => Changed::Nothing,
            Some((_, last)) if last == version => Changed::People,
            _ => Changed::Anything,
        })
    }

    fn commit(&self) -> Result<()> {
        self.execute("COMMIT", &[])?;
        self.note_own_write();
        let checked = self.files.as_ref().map_or(Ok(()), |files| files.borrow().check_paths());
        checked.inspect_err(|error| drop(self.lost.set(error.to_string())))
    }

    fn roll_back(&self) {
        if !self.connection.is_autocommit() {
            // If this fails too, the next `BEGIN` does, and that is reported.
            let _ = self.execute("ROLLBACK", &[]);
        }
    }

    fn scrub(&self, may_wait: bool) -> Result<bool> {
        let checkpoint = |mode: &str| {
            let is_whole = |row: &rusqlite::Row| {
                Ok(!row.get::<_, bool>(0)? && row.get::<_, i64>(1)? == row.get::<_, i64>(2)?)
            };
            let done =
                self.connection.query_row(&format!("PRAGMA wal_checkpoint({mode})"), [], is_whole);
            self.note_own_write();
            done
        };
        // A passive one waits for nobody, and shows whether a reader is still at an older state.
        Ok((may_wait || checkpoint("PASSIVE")?) && checkpoint("TRUNCATE")?)
    }

    fn check(&self) -> Result<()> {
        if let Some(why) = self.lost.get() {
            return Err(StoreError::Unavailable(why.clone()));
        }
        self.files.as_ref().map_or(Ok(()), |files| files.borrow_mut().check(&self.connection))
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Integer(number) => number.to_sql(to),
            Self::Text(text) => text.to_sql(to),
            Self::Blob(bytes) => bytes.to_sql(to),
        }
    }
}

/// Makes the store's file, readable by its owner alone, and opens the lock beside it.
/// The lock follows links, so that two names for one store share it.
pub(crate) fn lock_file(store: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.create(true).append(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    if !store.exists() {
        options.open(store)?;
    }
    options.open(store.canonicalize()?.with_added_extension("lock"))
}

/// Whether agents run on this store.
pub(crate) fn is_in_use(store: &Path) -> bool {
    lock_file(store).is_ok_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock)))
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
        assert!(matches!(
            Sqlite::open(&path, OpenMode::Run),
            Err(StoreError::Newer { found: 999, .. })
        ));
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }

    #[test]
    fn a_file_that_is_no_store_is_refused_by_name() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("notes.txt");
        std::fs::write(&path, "not a database, but long enough to be read as one").unwrap();
        let error = Sqlite::open(&path, OpenMode::Run).err().unwrap().to_string();
        assert!(error.contains("notes.txt: file is not a database"), "{error}");

        let path = folder.path().join("other.db");
        Connection::open(&path).unwrap().execute_batch("CREATE TABLE t (x)").unwrap();
        let before = std::fs::read(&path).unwrap();
        let error = Sqlite::open(&path, OpenMode::Run).err().unwrap().to_string();
        assert!(error.contains("another program's database"), "{error}");
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
}
