//! One connection to PostgreSQL, which takes as few round trips as it can. Writes wait for the next
//! read or the commit, rows for one table are inserted together, and reads can be made ahead of time.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::runtime::Runtime;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, Row, Statement};
use tokio_util::task::AbortOnDropHandle;

use crate::StoreError;
use crate::driver::{Result, Value};

/// The most statements, and the most rows of one table, that wait to be sent.
const WAITING: usize = 256;

/// The runtime that drives connections. They need their own, since the store's callers block.
static IO_RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()
});

type Parameter = (Type, Box<dyn ToSql + Send + Sync>);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Owned {
    Integer(Option<i64>),
    Text(Option<String>),
    Blob(Option<Vec<u8>>),
}

/// A statement with its values.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Request {
    sql: String,
    values: Vec<Owned>,
}

/// The rows that wait to be inserted into one table.
struct Appended {
    table: &'static str,
    sql: &'static str,
    rows: Vec<Vec<Owned>>,
}

pub(super) struct Session {
    pub client: Arc<Client>,
    reply_timeout: Duration,
    prepared: HashMap<String, Statement>,
    queued: Vec<(Statement, Vec<Parameter>)>,
    appended: Vec<Appended>,
    prefetched: HashMap<Request, Arc<Vec<Row>>>,
    _connection: AbortOnDropHandle<std::result::Result<(), Error>>,
}

impl Request {
    /// `usize::MAX` means no limit.
    pub fn new(sql: &str, values: &[Value], limit: usize) -> Self {
        let limit = i64::try_from(limit).ok();
        let values: Vec<_> = values
            .iter()
            .map(owned)
            .chain(limit.map(|limit| Owned::Integer(Some(limit))))
            .collect();
        let sql =
            limit.map_or_else(|| sql.to_owned(), |_| format!("{sql} LIMIT ${}", values.len()));
        Self { sql, values }
    }
}

impl Session {
    pub fn new(
        client: Client,
        connection: AbortOnDropHandle<std::result::Result<(), Error>>,
        reply_timeout: Duration,
    ) -> Self {
        let (prepared, queued, appended, prefetched) = Default::default();
        let client = Arc::new(client);
        Self {
            client,
            reply_timeout,
            prepared,
            queued,
            appended,
            prefetched,
            _connection: connection,
        }
    }

    /// Has a write go out with the next read.
    pub fn write(&mut self, request: Request) -> Result<()> {
        self.prefetched.clear();
        self.queue(request)?;
        if self.queued.len() >= WAITING { self.send().map(drop) } else { Ok(()) }
    }

    pub fn append(
        &mut self,
        table: &'static str,
        sql: &'static str,
        values: &[Value],
    ) -> Result<()> {
        self.prefetched.clear();
        self.queue_appended(|own| {
            own.table == table && (own.sql != sql || own.rows.len() >= WAITING)
        })?;
        let row = values.iter().map(owned).collect();
        match self.appended.iter_mut().find(|own| own.table == table) {
            Some(waiting) => waiting.rows.push(row),
            None => self.appended.push(Appended { table, sql, rows: vec![row] }),
        }
        Ok(())
    }

    pub fn read(&mut self, request: Request) -> Result<Arc<Vec<Row>>> {
        if let Some(rows) = self.prefetched.get(&request) {
            return Ok(rows.clone());
        }
        self.queue(request)?;
        Ok(self.send()?.pop().unwrap_or_default().into())
    }

    pub fn prefetch(&mut self, reads: Vec<Request>) -> Result<()> {
        self.queue_appended(|own| reads.iter().any(|read| read.sql.contains(own.table)))?;
        reads.iter().try_for_each(|read| self.queue(read.clone()))?;
        let results = self.send()?.into_iter().rev().map(Arc::new);
        self.prefetched.extend(reads.into_iter().rev().zip(results));
        Ok(())
    }

    /// Sends all that waits, and then this statement, which may end the transaction.
    pub fn flush_with(&mut self, sql: &str) -> Result<()> {
        self.prefetched.clear();
        self.queue_appended(|_| true)?;
        self.read(Request::new(sql, &[], usize::MAX)).map(drop)
    }

    fn queue(&mut self, Request { sql, values }: Request) -> Result<()> {
        self.queue_appended(|own| sql.contains(own.table))?;
        self.push(sql, values.into_iter().map(parameter).collect())
    }

    /// Turns `INSERT INTO … VALUES ($1, $2)` into one statement that takes an array for each value.
    fn queue_appended(&mut self, is_needed: impl Fn(&Appended) -> bool) -> Result<()> {
        let needed: Vec<_> = self.appended.extract_if(.., |own| is_needed(own)).collect();
        for Appended { sql, mut rows, .. } in needed {
            let width = rows.first().map_or(0, Vec::len);
            let (insert, values) = sql.split_once("VALUES (").unwrap_or_default();
            let values = values.strip_suffix(')').unwrap_or_default().replace('$', "c");
            let list =
                |sign| Vec::from_iter((1..=width).map(|at| format!("{sign}{at}"))).join(", ");
            let sql = format!(
                "{insert} SELECT {values} FROM unnest({}) WITH ORDINALITY AS appended ({}, place) ORDER BY place",
                list('$'),
                list('c')
            );
            let mut columns: Vec<_> =
                (0..width).map(|_| array(rows.iter_mut().filter_map(Vec::pop))).collect();
            columns.reverse();
            self.push(sql, columns)?;
        }
        Ok(())
    }

    fn push(&mut self, sql: String, parameters: Vec<Parameter>) -> Result<()> {
        let statement = match self.prepared.get(&sql) {
            Some(statement) => statement.clone(),
            None => {
                let types: Vec<_> = parameters.iter().map(|(own, _)| own.clone()).collect();
                let (client, text) = (self.client.clone(), sql.clone());
                let prepare = async move { client.prepare_typed(&text, &types).await };
                self.prepared.entry(sql).or_insert(wait(self.reply_timeout, prepare)??).clone()
            }
        };
        self.queued.push((statement, parameters));
        Ok(())
    }

    /// Sends the queued statements in one go, and gives the rows of each.
    fn send(&mut self) -> Result<Vec<Vec<Row>>> {
        let (client, queued) = (self.client.clone(), std::mem::take(&mut self.queued));
        let results = wait(self.reply_timeout, async move {
            // Each is sent when it is first polled, so in this order.
            let results = queued.iter().map(async |(statement, parameters)| {
                let values: Vec<_> = parameters.iter().map(|(_, value)| &**value as _).collect();
                client.query(statement, &values).await
            });
            try_join_all(results).await
        });
        Ok(results??)
    }
}

pub(super) fn wait<T: Send + 'static>(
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

fn owned(value: &Value) -> Owned {
    match *value {
        Value::Integer(number) => Owned::Integer(number),
        Value::Text(text) => Owned::Text(text.map(|text| text.replace('\0', ""))),
        Value::Blob(bytes) => Owned::Blob(bytes.map(<[u8]>::to_vec)),
    }
}

fn parameter(value: Owned) -> Parameter {
    match value {
        Owned::Integer(number) => (Type::INT8, Box::new(number)),
        Owned::Text(text) => (Type::TEXT, Box::new(text)),
        Owned::Blob(bytes) => (Type::BYTEA, Box::new(bytes)),
    }
}

/// The values of one column, which all have one type.
fn array(values: impl Iterator<Item = Owned>) -> Parameter {
    let (mut numbers, mut texts, mut blobs) = (Vec::new(), Vec::new(), Vec::new());
    values.for_each(|value| match value {
        Owned::Integer(number) => numbers.push(number),
        Owned::Text(text) => texts.push(text),
        Owned::Blob(bytes) => blobs.push(bytes),
    });
    match (texts.is_empty(), blobs.is_empty()) {
        (false, _) => (Type::TEXT_ARRAY, Box::new(texts)),
        (_, false) => (Type::BYTEA_ARRAY, Box::new(blobs)),
        _ => (Type::INT8_ARRAY, Box::new(numbers)),
    }
}
