//! The PostgreSQL driver. It connects when needed, and drops a connection that may be broken.
//! Writes are sent with the next read or the commit, and a commit whose reply is lost is looked up.

mod hosts;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::error::Error as _;
use std::io;
use std::sync::{Arc, LazyLock, mpsc};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use handraise_core::text::root_cause;
use tokio::runtime::Runtime;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, Statement};
use tokio_util::task::AbortOnDropHandle;

use self::hosts::Failure;
use super::driver::params;
use crate::driver::{Driver, Lock, Result, Row, Value, Visitor};
use crate::migrations::MIGRATIONS;
use crate::{Database, OpenMode, StoreError, check_format, leases};

/// How long the database may take to reply before the connection counts as broken.
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long connecting to each host may take, unless the URL has a `connect_timeout`.
const CONNECTING_TIME: Duration = Duration::from_secs(5);
/// The most writes that are buffered to be sent together.
const PIPELINE: usize = 256;
const NEEDS_RIGHTS: &str =
    "Give it a database or a schema of its own, in which its user may make tables";
/// Keys of advisory locks.
const MIGRATING: i64 = 0x68_6e64_7273_0001;
const ANSWERS: i64 = MIGRATING + 1;

/// The runtime that drives connections. They need their own, since the store's callers block.
static IO_RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()
});

type Owned = Vec<Box<dyn ToSql + Send + Sync>>;

pub(crate) struct Postgres {
    database: Database,
    reply_timeout: Duration,
    is_named: bool,
    session: RefCell<Option<Session>>,
    in_transaction: Cell<bool>,
    /// The agent whose lease this transaction is under, and its count of commits with this one.
    counted: Cell<Option<(i64, i64)>>,
}

struct Session {
    client: Arc<Client>,
    statements: HashMap<(String, bool), Statement>,
    writes: Vec<(Statement, Owned)>,
    _connection: AbortOnDropHandle<std::result::Result<(), Error>>,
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
        // This sends the writes that are still waiting.
        self.run("SELECT 1", &[], None, false)?;
        let client = self.with_session(|session| Ok(session.client.clone()))?;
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
        let client = Arc::new(client);
        if self.is_named {
            let end_earlier = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                               WHERE application_name = current_setting('application_name') AND pid <> pg_backend_pid()";
            let client = client.clone();
            wait(limit, async move { client.batch_execute(end_earlier).await })??;
        }
        Ok(Session {
            client,
            statements: HashMap::new(),
            writes: Vec::new(),
            _connection: connection,
        })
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

    /// Sends a statement after the buffered writes and returns its rows, or adds it to the buffer.
    fn run(
        &self,
        sql: &str,
        values: &[Value],
        limit: Option<usize>,
        may_wait: bool,
    ) -> Result<Vec<tokio_postgres::Row>> {
        let limit = limit.map(|limit| Value::Integer(i64::try_from(limit).ok()));
        let (types, values): (Vec<_>, Owned) =
            values.iter().copied().chain(limit).map(owned).unzip();
        self.with_session(|session| {
            let key = (sql.to_owned(), limit.is_some());
            if !session.statements.contains_key(&key) {
                let sql = limit
                    .map_or_else(|| sql.to_owned(), |_| format!("{sql} LIMIT ${}", values.len()));
                let client = session.client.clone();
                let statement =
                    wait(
                        self.reply_timeout,
                        async move { client.prepare_typed(&sql, &types).await },
                    )??;
                session.statements.insert(key.clone(), statement);
            }
            session.writes.push((session.statements[&key].clone(), values));
            if may_wait && session.writes.len() < PIPELINE {
                return Ok(Vec::new());
            }
            let (client, all) = (session.client.clone(), std::mem::take(&mut session.writes));
            let rows = wait(self.reply_timeout, async move {
                // Each is sent when it is first polled, so in this order.
                let results = try_join_all(all.iter().map(async |(statement, values)| {
                    client
                        .query(
                            statement,
                            &values.iter().map(|value| &**value as _).collect::<Vec<_>>(),
                        )
                        .await
                }));
                results.await
            });
            Ok(rows??.pop().unwrap_or_default())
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
        self.run(sql, values, None, self.in_transaction.get()).map(drop)
    }

    fn visit(&self, sql: &str, values: &[Value], limit: usize, visit: Visitor) -> Result<()> {
        for row in self.run(sql, values, (limit < usize::MAX).then_some(limit), false)? {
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
        self.run("BEGIN ISOLATION LEVEL READ COMMITTED", &[], None, true)
            .map(|_| self.in_transaction.set(true))
    }

    fn lock(&self, what: Lock) -> Result<()> {
        match what {
            Lock::Answers => self.execute("SELECT pg_advisory_xact_lock($1)", params![ANSWERS]),
            Lock::Agent { id, epoch: None } => {
                self.execute("SELECT 1 FROM agents WHERE id = $1 FOR UPDATE", params![id])
            }
            Lock::Agent { id, epoch: Some(epoch) } => {
                let fence = "UPDATE agents SET commits = commits + 1 WHERE id = $1 AND epoch = $2 RETURNING commits";
                let count =
                    <dyn Driver>::select(self, fence, params![id, epoch], |row| row.get(0))?.pop();
                self.counted.set(Some((id, count.ok_or(StoreError::LeaseLost)?)));
                Ok(())
            }
        }
    }

    fn commit(&self) -> Result<()> {
        let committed = self.run("COMMIT", &[], None, false);
        self.in_transaction.set(false);
        match (committed, self.counted.take()) {
            (Err(StoreError::Unavailable(_)), Some((agent, count)))
                if self.has_committed(agent, count)? =>
            {
                Ok(())
            }
            (committed, _) => committed.map(drop),
        }
    }

    fn roll_back(&self) {
        if self.in_transaction.get() {
            // If this fails, the connection is dropped, which rolls back too.
            let _ = self.run("ROLLBACK", &[], None, false);
            self.in_transaction.set(false);
        }
    }

    /// PostgreSQL leaves this to its own vacuuming.
    fn scrub(&self, _: bool) -> Result<bool> {
        Ok(true)
    }
}

fn wait<T: Send + 'static>(
    reply_timeout: Duration,
    work: impl Future<Output = T> + Send + 'static,
) -> Result<T> {
    let (carrier, (done, result)) = (
        IO_RUNTIME.as_ref().map_err(|error| StoreError::Unavailable(error.to_string()))?,
        mpsc::channel(),
    );
    let _task = AbortOnDropHandle::new(carrier.spawn(async move { done.send(work.await).ok() }));
    result
        .recv_timeout(reply_timeout)
        .map_err(|_| StoreError::Unavailable("it does not answer".to_owned()))
}

fn owned(value: Value) -> (Type, Box<dyn ToSql + Send + Sync>) {
    match value {
        Value::Integer(number) => (Type::INT8, Box::new(number)),
        Value::Text(text) => (Type::TEXT, Box::new(text.map(|text| text.replace('\0', "")))),
        Value::Blob(bytes) => (Type::BYTEA, Box::new(bytes.map(<[u8]>::to_vec))),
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
