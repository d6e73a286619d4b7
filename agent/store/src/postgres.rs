//! The PostgreSQL driver. It connects when needed, and drops a connection that may be broken.
//! A commit whose reply is lost is looked up.

mod hosts;
mod session;

use std::cell::{Cell, RefCell};
use std::error::Error as _;
use std::io;
use std::time::{Duration, Instant};

use handraise_core::text::root_cause;
use tokio_postgres::Error;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use self::hosts::Failure;
use self::session::{Request, Session, wait};
use super::driver::params;
use crate::driver::{Changed, Driver, Lock, Result, Row, Value, Visitor};
use crate::migrations::MIGRATIONS;
use crate::{Database, OpenMode, StoreError, check_format, leases};

/// How long the database may take to reply before the connection counts as broken.
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long connecting to each host may take, unless the URL has a `connect_timeout`.
const CONNECTING_TIME: Duration = Duration::from_secs(5);
const NEEDS_RIGHTS: &str =
    "Give it a database or a schema of its own, in which its user may make tables";
/// Keys of advisory locks.
const MIGRATING: i64 = 0x68_6e64_7273_0001;
const ANSWERS: i64 = MIGRATING + 1;

pub(crate) struct Postgres {
    database: Database,
    reply_timeout: Duration,
    is_named: bool,
    session: RefCell<Option<Session>>,
    in_transaction: Cell<bool>,
    /// The agent whose lease this transaction is under, and its count of commits with this one.
    counted: Cell<Option<(i64, i64)>>,
    is_locked: Cell<bool>,
    /// The agent that was locked last, and how often anyone had committed under its lock, as far as this
    /// connection knows.
    known_version: Cell<Option<(i64, i64)>>,
    /// The reads that are being collected for a prefetch.
    collected: RefCell<Option<Vec<Request>>>,
}

impl Postgres {
    /// Makes a driver that connects at its first statement, and then ends any earlier connection with
    /// that name, which may still hold locks if it was cut off.
    pub fn named(database: &Database, name: &str, reply_timeout: Duration) -> Self {
        let mut own = Self { reply_timeout, is_named: true, ..Self::new(database) };
        own.database.config.application_name(name);
        own
    }

    fn new(database: &Database) -> Self {
        Self {
            database: database.clone(),
            reply_timeout: REPLY_TIMEOUT,
            is_named: false,
            session: RefCell::default(),
            in_transaction: Cell::default(),
            counted: Cell::default(),
            is_locked: Cell::default(),
            known_version: Cell::default(),
            collected: RefCell::default(),
        }
    }

    pub fn open(database: &Database, access: OpenMode) -> Result<Self> {
        let (own, name) = (Self::new(database), database.to_string());
        let format = || {
            let driver: &dyn Driver = &own;
            let is_there = !driver
                .select("SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'format'", &[], |_| Ok(()))?
                .is_empty();
            let found = if is_there {
                driver.select("SELECT number FROM format", &[], |row| row.get(0))?
            } else {
                Vec::new()
            };
            check_format(found.first().copied().unwrap_or(0), &name, access)
        };
        if format()? < MIGRATIONS.len() {
            own.begin()?;
            own.execute("SELECT pg_advisory_xact_lock($1)", params![MIGRATING])?;
            let found = format()?;
            // A replica of an older version would go on writing its own format.
            if (1..MIGRATIONS.len()).contains(&found) && leases::is_any_replica_alive(&own)? {
                return Err(StoreError::Unavailable(StoreError::Outdated(name).to_string()));
            }
            for migration in &MIGRATIONS[found..] {
                own.run_script(migration.postgres)?;
                (migration.move_data)(&own)?;
            }
            own.run_script(
                "CREATE TABLE IF NOT EXISTS format (number BIGINT); DELETE FROM format",
            )?;
            own.execute("INSERT INTO format VALUES ($1)", params![MIGRATIONS.len() as i64])?;
            own.commit()?;
        }
        Ok(own)
    }

    fn run_script(&self, script: &'static str) -> Result<()> {
        let client = self.with_session(|session| {
            session.flush_with("SELECT 1").map(|()| session.client.clone())
        })?;
        let done = wait(Duration::MAX, async move { client.batch_execute(script).await })?;
        done.map_err(|error| match error.code().is_none_or(passes) {
            true => error.into(),
            false => self.refusal(&cause(&error), NEEDS_RIGHTS),
        })
    }

    /// Fails as the first start would, if its user may not make the tables.
    pub fn check_rights(database: &Database) -> Result<()> {
        let (own, sql) = (
            Self::new(database),
            "SELECT 1 WHERE has_schema_privilege(current_schema(), 'CREATE')",
        );
        let may = <dyn Driver>::select(&own, sql, &[], |_| Ok(()))?.pop();
        may.ok_or_else(|| own.refusal("its user may not make tables", NEEDS_RIGHTS))
    }

    fn connect(&self) -> Result<Session> {
        let (database, limit) = (self.database.clone(), CONNECTING_TIME.min(self.reply_timeout));
        let connected = wait(Duration::MAX, async move { hosts::connect(&database, limit).await })?;
        let (client, connection) = connected.map_err(|failure| match failure {
            Failure::Outage(why) => StoreError::Unavailable(format!(
                "cannot reach the store {}: {why}. Is PostgreSQL running there?",
                self.database
            )),
            // The store was open before, so its password may be changing. A reload brings the new one.
            Failure::Refusal(error) if self.is_named => {
                StoreError::Unavailable(self.refusal(&cause(&error), advice(&error)).to_string())
            }
            Failure::Refusal(error) => self.refusal(&cause(&error), advice(&error)),
        })?;
        let session = Session::new(client, connection, self.reply_timeout);
        if self.is_named {
            let end_earlier = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                               WHERE application_name = current_setting('application_name') AND pid <> pg_backend_pid()";
            let client = session.client.clone();
            wait(limit, async move { client.batch_execute(end_earlier).await })??;
        }
        Ok(session)
    }

    fn refusal(&self, cause: &str, advice: &str) -> StoreError {
        StoreError::Open { name: self.database.to_string(), why: format!("{cause}. {advice}") }
    }

    /// Runs the work on the connection. If the connection is lost, so is its transaction.
    fn with_session<T>(&self, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        let mut slot = self.session.borrow_mut();
        let mut session = match slot.take().filter(|session| !session.client.is_closed()) {
            Some(session) => session,
            None if self.in_transaction.get() => {
                return Err(StoreError::Unavailable("its connection broke".to_owned()));
            }
            None => self.connect()?,
        };
        work(&mut session).inspect(|_| *slot = Some(session))
    }

    /// Locks an agent's row. Each commit under that lock is counted there, and the agent's own apart.
    fn lock_agent(&self, id: i64, epoch: Option<i64>) -> Result<Changed> {
        let sql = "UPDATE agents SET commits = commits + $1, edits = edits + 1 - $1
                   WHERE id = $2 AND epoch = coalesce($3, epoch)
                   RETURNING commits, commits + edits - 1, (SELECT count(*) FROM agents)";
        let read = |row: &Row| Ok((row.get(0)?, row.get(1)?, row.get::<i64>(2)?));
        let locked =
            <dyn Driver>::select(self, sql, params![epoch.is_some(), id, epoch], read)?.pop();
        let (commits, version, agents) = locked.ok_or(StoreError::LeaseLost)?;
        self.counted.set(epoch.map(|_| (id, commits)));
        self.is_locked.set(true);
        Ok(match self.known_version.replace(Some((id, version))) == Some((id, version)) {
            false => Changed::Anything,
            true if agents > 1 => Changed::People,
            true => Changed::Nothing,
        })
    }

    /// Whether the commit with this count went through. It waits for one that is still under way.
    fn has_committed(&self, agent: i64, count: i64) -> Result<bool> {
        let (driver, began): (&dyn Driver, _) = (self, Instant::now());
        loop {
            match driver.select(
                "SELECT commits FROM agents WHERE id = $1 FOR UPDATE",
                params![agent],
                |row| row.get::<i64>(0),
            ) {
                Ok(found) => return Ok(found.first() >= Some(&count)),
                Err(_) if began.elapsed() < CONNECTING_TIME => {
                    std::thread::sleep(Duration::from_millis(200))
                }
                Err(_) => return Err(StoreError::LeaseLost),
            }
        }
    }
}

impl Driver for Postgres {
    fn execute(&self, sql: &str, values: &[Value]) -> Result<()> {
        let request = Request::new(sql, values, usize::MAX);
        self.with_session(|session| match self.in_transaction.get() {
            true => session.write(request),
            false => session.read(request).map(drop),
        })
    }

    fn append(&self, table: &'static str, sql: &'static str, values: &[Value]) -> Result<()> {
        self.with_session(|session| session.append(table, sql, values))
    }

    fn prefetch(&self, reads: &dyn Fn()) -> Result<bool> {
        self.collected.replace(Some(Vec::new()));
        reads();
        let reads = self.collected.take().unwrap_or_default();
        self.with_session(|session| session.prefetch(reads)).map(|()| true)
    }

    fn visit(&self, sql: &str, values: &[Value], limit: usize, visit: Visitor) -> Result<()> {
        let request = Request::new(sql, values, limit);
        if let Some(collected) = &mut *self.collected.borrow_mut() {
            collected.push(request);
            return Ok(());
        }
        for row in self.with_session(|session| session.read(request))?.iter() {
            let cell = |(at, column): (usize, &tokio_postgres::Column)| match *column.type_() {
                Type::INT4 => row
                    .try_get::<_, Option<i32>>(at)
                    .map(|number| Value::Integer(number.map(i64::from))),
                Type::INT8 => row.try_get(at).map(Value::Integer),
                Type::BYTEA => row.try_get(at).map(Value::Blob),
                _ => row.try_get(at).map(Value::Text),
            };
            let cells: std::result::Result<Vec<_>, _> =
                row.columns().iter().enumerate().map(cell).collect();
            if !visit(&Row(&cells.map_err(super::damaged)?))? {
                break;
            }
        }
        Ok(())
    }

    /// PostgreSQL's planner needs no hint.
    fn index_hint(&self, _: &str) -> String {
        String::new()
    }

    fn begin(&self) -> Result<()> {
        self.counted.set(None);
        self.is_locked.set(false);
        let begin = Request::new("BEGIN ISOLATION LEVEL READ COMMITTED", &[], usize::MAX);
        self.with_session(|session| session.write(begin)).map(|()| self.in_transaction.set(true))
    }

    fn lock(&self, what: Lock) -> Result<Changed> {
        match what {
            Lock::Answers => self
                .execute("SELECT pg_advisory_xact_lock($1)", params![ANSWERS])
                .map(|()| Changed::Anything),
            Lock::Agent { id, epoch } => self.lock_agent(id, epoch),
        }
    }

    fn commit(&self) -> Result<()> {
        let committed = self.with_session(|session| session.flush_with("COMMIT"));
        let own = i64::from(self.is_locked.get());
        let known = self.known_version.get().filter(|_| committed.is_ok());
        self.known_version.set(known.map(|(id, version)| (id, version + own)));
        self.in_transaction.set(false);
        match (committed, self.counted.take()) {
            (Err(StoreError::Unavailable(_)), Some((agent, count)))
                if self.has_committed(agent, count)? =>
            {
                Ok(())
            }
            (committed, _) => committed,
        }
    }

    fn roll_back(&self) {
        if self.in_transaction.get() {
            // If this fails, the connection is dropped, which rolls back too.
            let _ = self.with_session(|session| session.flush_with("ROLLBACK"));
            self.in_transaction.set(false);
        }
    }

    /// PostgreSQL leaves this to its own vacuuming.
    fn scrub(&self, _: bool) -> Result<bool> {
        Ok(true)
    }
}

fn cause(error: &Error) -> String {
    error.as_db_error().map_or_else(|| root_cause(error), |error| error.message().to_owned())
}

/// Returns advice for the operator when the server refuses a connection.
fn advice(error: &Error) -> &'static str {
    match error.code() {
        Some(&SqlState::INVALID_CATALOG_NAME) => "Make it with `createdb -O USER NAME`",
        Some(_) => "Check `url` and the password under [store]",
        None => {
            "Check the password and `ca_file` under [store], and that the server has `ssl` on. `sslmode=disable` in the URL goes without TLS"
        }
    }
}

/// Whether the error may be temporary. Two replicas may draw the same code at once, but will not
/// again. PostgreSQL reports a failed write that has no code as an internal error, whereas corruption
/// has its own codes.
fn passes(state: &SqlState) -> bool {
    [SqlState::UNIQUE_VIOLATION, SqlState::INTERNAL_ERROR].contains(state)
        || ["08", "25", "40", "53", "55", "57", "58"]
            .iter()
            .any(|class| state.code().starts_with(class))
}

/// Whether a failure to connect is an outage. rustls reports a refused certificate as invalid data.
fn is_outage(error: &Error) -> bool {
    let broken = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    error.code().is_some_and(passes)
        || error.is_closed()
        || broken.is_some_and(|broken| broken.kind() != io::ErrorKind::InvalidData)
}

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        match error.code().is_none_or(passes) {
            true => Self::Unavailable(cause(&error)),
            false => Self::Damaged(cause(&error)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_failed_on_the_server_is_waited_for_and_damage_is_not() {
        assert!([SqlState::DISK_FULL, SqlState::INTERNAL_ERROR].iter().all(passes));
        assert!(![SqlState::DATA_CORRUPTED, SqlState::INDEX_CORRUPTED].iter().any(passes));
    }
}
