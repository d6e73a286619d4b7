//! One agent's transaction: how statements are run in it, its next timer, and its housekeeping.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::HashMap;

use handraise_core::desk::event::Timer;
use handraise_core::desk::quarantine::Subject;
use handraise_core::desk::records::ReceivedMessage;
use handraise_core::model::transcript::Entry;
use handraise_core::query::Query;
use handraise_core::takeover::TakeoverRecords;
use handraise_protocol::{Address, Code, ConversationId};
use jiff::Timestamp;
use ring::rand;

use super::driver::params;
use crate::cache::Cache;
use crate::driver::{Driver, Result, Row, Value};
use crate::format::{self, Format};
use crate::quarantine::Fault;
use crate::{StoreError, damaged, records};

/// A transaction, whose reads see its own writes. Dropping it rolls it back.
pub struct Transaction<'a> {
    pub(crate) driver: &'a dyn Driver,
    pub(crate) agent: i64,
    failed_read: RefCell<Option<StoreError>>,
    pub(crate) unreadable: RefCell<Vec<Fault>>,
    /// Whether each message that it has looked for was received before.
    pub(crate) received: RefCell<HashMap<ReceivedMessage, bool>>,
    /// Codes that it has found to be free, and has not given out.
    pub(crate) free_codes: RefCell<Vec<Code>>,
    cache: &'a RefCell<Cache>,
    /// Whether the cache may hold what is not committed.
    has_written: Cell<bool>,
    /// Whether reads are only being collected, and so get no rows.
    is_collecting: Cell<bool>,
}

impl<'a> Transaction<'a> {
    /// Takes over a transaction that the driver has begun.
    pub(crate) fn new(driver: &'a dyn Driver, agent: i64, cache: &'a RefCell<Cache>) -> Self {
        let (failed_read, unreadable, received, free_codes, has_written, is_collecting) =
            Default::default();
        Self {
            driver,
            agent,
            failed_read,
            unreadable,
            received,
            free_codes,
            cache,
            has_written,
            is_collecting,
        }
    }

    pub(crate) fn execute(&self, sql: &str, values: &[Value]) -> Result<()> {
        self.has_written.set(true);
        self.driver.execute(sql, values)
    }

    pub(crate) fn cache(&self) -> RefMut<'a, Cache> {
        self.cache.borrow_mut()
    }

    /// Whether what a read has just found is true, and so may be kept.
    pub(crate) fn has_read_truly(&self) -> bool {
        !self.is_collecting.get() && self.failed_read.borrow().is_none()
    }

    /// On a database across a network, makes all these look-ups in one round trip. Until the next
    /// write, making them again takes none. Returns false, and does nothing, on any other database.
    pub fn prefetch(&self, look_ups: impl Fn()) -> bool {
        self.is_collecting.set(true);
        let prefetched = self.driver.prefetch(&look_ups);
        self.is_collecting.set(false);
        self.or_doomed(prefetched)
    }

    /// Looks up what reading a message from this person begins with.
    pub fn look_up_sender(&self, sender: &Address) {
        records::person(self, sender);
        records::may_be_asked_after(self, sender, Timestamp::MAX);
    }

    /// Reads up to a limit of rows, and stops when `read` returns `None`.
    pub(crate) fn select_while<T>(
        &self,
        sql: &str,
        values: &[Value],
        limit: usize,
        mut read: impl FnMut(&Row) -> Result<Option<T>>,
    ) -> Vec<T> {
        let mut rows = Vec::new();
        let visited = self.driver.visit(sql, values, limit, &mut |row| {
            Ok(read(row)?.map(|row| rows.push(row)).is_some())
        });
        self.or_doomed(visited.map(|()| rows))
    }

    pub(crate) fn or_doomed<T: Default>(&self, read: Result<T>) -> T {
        read.unwrap_or_else(|error| {
            self.failed_read.borrow_mut().get_or_insert(error);
            T::default()
        })
    }

    pub(crate) fn select<T>(
        &self,
        sql: &str,
        values: &[Value],
        read: fn(&Row) -> Result<T>,
    ) -> Vec<T> {
        self.select_up_to(sql, values, usize::MAX, read)
    }

    pub(crate) fn select_up_to<T>(
        &self,
        sql: &str,
        values: &[Value],
        limit: usize,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Vec<T> {
        self.select_while(sql, values, limit, |row| read(row).map(Some))
    }

    /// Reads a row that holds an entry's record and its position.
    pub(crate) fn entry(&self, conversation: &ConversationId, row: &Row) -> Result<Option<Entry>> {
        let position = row.get(1)?;
        Ok(self.record_or_note(row, record, || Subject::Entry(conversation.clone(), position)))
    }

    pub(crate) fn codes(&self, sql: &str, values: &[Value], limit: usize) -> Vec<Code> {
        self.select_up_to(sql, values, limit, code)
    }

    pub(crate) fn exists(&self, sql: &str, values: &[Value]) -> bool {
        !self.select(sql, values, |_| Ok(())).is_empty()
    }

    pub(crate) fn check_reads(&self) -> Result<()> {
        self.failed_read.take().map_or(Ok(()), Err)
    }

    pub fn next_timer(&self) -> Option<(Timestamp, Timer)> {
        let query = self.select(
            "SELECT code, wake_at FROM queries WHERE agent = $1 AND wake_at IS NOT NULL
             ORDER BY wake_at LIMIT 1",
            params![self.agent],
            |row| Ok((row.get(1)?, Timer::Query(code(row)?))),
        );
        let conversation = self.select(
            "SELECT peer, wake_at FROM conversations WHERE agent = $1 AND wake_at IS NOT NULL
             ORDER BY wake_at LIMIT 1",
            params![self.agent],
            |row| Ok((row.get::<i64>(1)?, Timer::Conversation(conversation_id(row)?))),
        );
        let takeovers = self
            .takeovers()
            .into_iter()
            .map(|own| (micros(own.until()), Timer::Takeover(own.conversation().clone())));
        let (at, timer) =
            query.into_iter().chain(conversation).chain(takeovers).min_by_key(|(at, _)| *at)?;
        Some((Timestamp::from_microsecond(at).ok()?, timer))
    }

    /// The store's secret, which the first agent to ask makes.
    pub fn secret(&self) -> Result<Vec<u8>> {
        let fresh: [u8; 32] = rand::generate(&rand::SystemRandom::new()).map_err(damaged)?.expose();
        self.execute(
            "INSERT INTO secret VALUES (1, $1) ON CONFLICT DO NOTHING",
            params![&fresh[..]],
        )?;
        let read = |row: &Row| Ok(row.get::<&[u8]>(0)?.to_vec());
        self.driver
            .select("SELECT bytes FROM secret", &[], read)?
            .pop()
            .ok_or_else(|| damaged("it has no secret"))
    }

    /// The teams that have a line, if the store has other agents, at which a member may have become free.
    pub fn lines_shared_with_others(&self) -> Vec<String> {
        let sql = "SELECT DISTINCT team FROM lines WHERE agent = $1 AND EXISTS (SELECT 1 FROM agents WHERE id <> $2)";
        self.select(sql, params![self.agent, self.agent], |row| row.get(0))
    }

    pub fn set_archive_position(&self, id: Option<&str>) -> Result<()> {
        let sql = "UPDATE agents SET archive_position = $1 WHERE id = $2";
        self.execute(sql, params![id.unwrap_or_default(), self.agent])
    }

    /// Whether this is the agent's first start from a backup. It says so only once.
    pub fn take_restored(&self) -> bool {
        let sql =
            "UPDATE agents SET is_restored = 0 WHERE id = $1 AND is_restored = 1 RETURNING id";
        self.exists(sql, params![self.agent])
    }

    /// Counts one call of a model.
    pub fn count_tokens(&self, model: &str, input: u32, output: u32, now: Timestamp) -> Result<()> {
        self.execute(
            "INSERT INTO tokens VALUES ($1, $2, $3, 1, $4, $5) ON CONFLICT (hour, agent, model) DO UPDATE
             SET calls = tokens.calls + 1, input = tokens.input + excluded.input, output = tokens.output + excluded.output",
            params![hour(now), self.agent, model, input, output],
        )
    }

    /// Forgets which messages have been handled. A vote is known for as long as it can be taken back.
    pub fn forget_received(&self, before: Timestamp) -> Result<()> {
        self.execute(
            "DELETE FROM inbox WHERE agent = $1 AND at < $2 AND (query IS NULL OR NOT EXISTS
                 (SELECT 1 FROM queries WHERE code = inbox.query AND wake_at IS NOT NULL))",
            params![self.agent, micros(before)],
        )
    }

    /// Removes what was kept of forgotten people only so that their limit on messages still held.
    pub fn remove_forgotten(&self, before: Timestamp) -> Result<()> {
        let sql = "DELETE FROM people WHERE agent = $1 AND is_forgotten = 1 AND saved_at < $2";
        self.cache().people = Default::default();
        self.execute(sql, params![self.agent, micros(before)])
    }

    /// Erases the copies of people's words that were set aside before then.
    pub fn prune_quarantine(&self, before: Timestamp) -> Result<()> {
        let sql = "DELETE FROM quarantine WHERE agent = $1 AND at < $2 AND content IS NOT NULL";
        self.execute(sql, params![self.agent, micros(before)])
    }

    pub fn commit(self) -> Result<()> {
        self.check_reads()?;
        self.driver.commit().map(|()| self.has_written.set(false))
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        self.driver.roll_back();
        if self.has_written.get() {
            self.cache.take();
        }
    }
}

pub(crate) fn micros(time: Timestamp) -> i64 {
    time.as_microsecond()
}

pub(crate) fn hour(time: Timestamp) -> i64 {
    time.as_second() / 3600
}

pub(crate) fn time(row: &Row, at: usize) -> Result<Timestamp> {
    Timestamp::from_microsecond(row.get(at)?).map_err(damaged)
}

/// Shortens a message's id, since the sender chooses it and an index key has a size limit.
pub(crate) fn short(id: &str) -> &str {
    &id[..id.floor_char_boundary(256)]
}

/// Enough of a message's body to tell it from another with the same id.
pub(crate) fn digest(body: &str) -> Vec<u8> {
    ring::digest::digest(&ring::digest::SHA256, body.as_bytes()).as_ref()[..8].to_vec()
}

/// Reads a row that starts with a record.
pub(crate) fn record<T: Format>(row: &Row) -> Result<T> {
    format::from_json(row.get(0)?)
}

/// Reads a row that starts with a query's record and its content.
pub(crate) fn query(row: &Row) -> Result<Query> {
    format::query::from_columns(row.get(0)?, row.get(1)?)
}

pub(crate) fn code(row: &Row) -> Result<Code> {
    row.get(0).map(Code)
}

pub(crate) fn conversation_id(row: &Row) -> Result<ConversationId> {
    row.get::<&str>(0)?.parse().map_err(damaged)
}
