//! One agent's transaction: how statements are run in it, and the SQL that applies changes and
//! tells the engine what is next.

use std::cell::RefCell;

use handraise_xmpp::{Code, card::Outcome, xml::Xml};
use jiff::Timestamp;
use rusqlite::{Connection, Params, Row, params, types::Type};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    conversation::{Conversation, Key},
    query::Query,
    saved::{Meaning, Revision},
    store::{Changes, Place, Received, StoreError, Timer, Transaction},
    transcript::{self, Entry},
    webhook::Post,
};

pub(super) struct SqliteTransaction<'a> {
    pub(super) connection: &'a Connection,
    pub(super) agent: i64,
    failed_read: RefCell<Option<rusqlite::Error>>,
}

impl<'a> SqliteTransaction<'a> {
    pub fn begin(connection: &'a Connection, agent: i64) -> rusqlite::Result<Self> {
        let transaction = Self { connection, agent, failed_read: RefCell::new(None) };
        transaction.execute("BEGIN IMMEDIATE", [])?;
        Ok(transaction)
    }

    pub(super) fn execute(&self, sql: &str, parameters: impl Params) -> rusqlite::Result<()> {
        self.connection.prepare_cached(sql)?.execute(parameters).map(drop)
    }

    /// Reads rows for as long as `read` returns some.
    fn select_while<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<Option<T>>,
    ) -> Vec<T> {
        let rows = self.connection.prepare_cached(sql).and_then(|mut statement| {
            statement.query_map(parameters, read)?.map_while(Result::transpose).collect()
        });
        self.or_doomed(rows)
    }

    pub(super) fn or_doomed<T: Default>(&self, read: rusqlite::Result<T>) -> T {
        read.unwrap_or_else(|error| {
            self.failed_read.borrow_mut().get_or_insert(error);
            T::default()
        })
    }

    pub(super) fn select<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: fn(&Row) -> rusqlite::Result<T>,
    ) -> Vec<T> {
        self.select_while(sql, parameters, |row| read(row).map(Some))
    }

    pub(super) fn select_up_to<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        limit: usize,
        read: impl Fn(&Row) -> rusqlite::Result<T>,
    ) -> Vec<T> {
        let mut left = 0..limit;
        self.select_while(sql, parameters, |row| left.next().map(|_| read(row)).transpose())
    }

    pub(super) fn codes(&self, sql: &str, parameters: impl Params, limit: usize) -> Vec<Code> {
        self.select_up_to(sql, parameters, limit, code)
    }

    pub(super) fn exists(&self, sql: &str, parameters: impl Params) -> bool {
        !self.select(sql, parameters, |_| Ok(())).is_empty()
    }

    fn check_reads(&self) -> rusqlite::Result<()> {
        self.failed_read.take().map_or(Ok(()), Err)
    }

    fn save_query(&self, query: &Query) -> rusqlite::Result<()> {
        let Place { ended, opened, code: Code(code) } = Place::of(query);
        self.execute(
            "INSERT INTO queries (code, agent, kind, team, tool, user, opened, target, wake_at, record)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT (code) DO UPDATE
             SET wake_at = excluded.wake_at, record = excluded.record",
            params![
                code,
                self.agent,
                query.question.kind.as_str(),
                query.team,
                query.tool(),
                query.user.as_str(),
                opened,
                query.route.target.map(|target| target.as_micros() as i64),
                query.wake_at().map(micros),
                json(query)?
            ],
        )?;
        if query.is_erased {
            self.execute("UPDATE queries SET user = NULL WHERE code = ?", [code])?;
        }
        let timed_out = query.outcome() == Some(&Outcome::TimedOut);
        for asked in &query.asked {
            let person = asked.person.as_str();
            if !query.is_open() {
                self.execute(
                    "DELETE FROM asked
                     WHERE agent = ? AND person = ? AND ended = ? AND opened = ? AND code = ?",
                    params![self.agent, person, Place::TOP.ended, opened, code],
                )?;
            }
            self.execute(
                "INSERT OR REPLACE INTO asked VALUES (?, ?, ?, ?, ?, ?, ?)",
                params![self.agent, person, ended, opened, code, timed_out, query.weighs_on(asked)],
            )?;
        }
        if let Some(lines) = &query.route.lines {
            self.execute("DELETE FROM lines WHERE code = ?", [code])?;
            let rank = -(query.question.urgency as i64);
            for team in lines.iter().filter(|_| query.is_open()) {
                self.execute(
                    "INSERT INTO lines VALUES (?, ?, ?, ?, ?)",
                    params![self.agent, team, rank, opened, code],
                )?;
            }
        }
        Ok(())
    }
}

impl Transaction for SqliteTransaction<'_> {
    fn apply(&mut self, changes: &Changes, now: Timestamp) -> Result<(), StoreError> {
        self.check_reads()?;
        let agent = self.agent;
        if let Some(Received { sender, id, digest }) = &changes.received {
            self.execute(
                "INSERT INTO inbox VALUES (?, ?, ?, ?, ?, NULL)",
                params![agent, sender.as_str(), id, digest, micros(now)],
            )?;
        }
        for (sender, id, code) in &changes.replies {
            self.execute(
                "UPDATE inbox SET query = ? WHERE agent = ? AND sender = ? AND id = ?",
                params![code.0, agent, sender.as_str(), id],
            )?;
        }
        for (user, conversation) in &changes.conversations {
            self.execute(
                "INSERT OR REPLACE INTO conversations VALUES (?, ?, ?, ?, ?, ?, ?)",
                params![
                    agent,
                    user.as_str(),
                    conversation.user.as_str(),
                    conversation.began.map(micros),
                    conversation.is_busy(),
                    conversation.wake_at().map(micros),
                    json(conversation)?
                ],
            )?;
        }
        for (user, position, entry) in &changes.entries {
            self.execute(
                "INSERT INTO entries VALUES (?, ?, ?, ?, ?)",
                params![agent, user.as_str(), *position as i64, micros(now), json(entry)?],
            )?;
        }
        for (key, position) in &changes.erased {
            self.execute(
                "DELETE FROM entries WHERE agent = ? AND peer = ? AND position < ?",
                params![agent, key.as_str(), *position as i64],
            )?;
        }
        self.apply_to_answers(changes, now)?;
        for (jid, person) in &changes.people {
            self.execute(
                "INSERT OR REPLACE INTO people VALUES (?, ?, ?, ?)",
                params![
                    agent,
                    jid.as_str(),
                    person.held.iter().map(|held| micros(held.at)).min(),
                    json(person)?
                ],
            )?;
        }
        for query in changes.queries.values() {
            self.save_query(query)?;
        }
        for step in &changes.history {
            self.execute(
                "INSERT INTO history VALUES ((SELECT id FROM queries WHERE code = ?), ?, ?, ?, ?)",
                params![
                    step.query.0,
                    micros(step.at),
                    step.what.as_str(),
                    step.who.as_ref().map(|who| who.as_str()),
                    step.team
                ],
            )?;
        }
        for Post { webhook, id, at, body } in &changes.posts {
            self.execute(
                "INSERT INTO posts VALUES (NULL, ?, ?, ?, ?, ?)",
                params![agent, webhook, id, micros(*at), body],
            )?;
        }
        for (model, usage) in &changes.spent {
            self.execute(
                "INSERT INTO tokens VALUES (?, ?, 1, ?, ?) ON CONFLICT (hour, model) DO UPDATE
                 SET calls = tokens.calls + 1, input = tokens.input + excluded.input, output = tokens.output + excluded.output",
                params![hour(now), model, usage.prompt_tokens, usage.completion_tokens],
            )?;
        }
        if let Some(id) = &changes.posted {
            self.execute("DELETE FROM posts WHERE id = ?", [id])?;
        }
        if let Some(ticket) = changes.delivered {
            self.execute(
                "DELETE FROM outbox WHERE agent = ? AND ticket <= ?",
                [agent, ticket as i64],
            )?;
        }
        for (id, stanza) in &changes.outbox {
            self.execute(
                "INSERT INTO outbox (agent, id, stanza) VALUES (?, ?, ?)",
                params![agent, id, stanza.as_str()],
            )?;
        }
        Ok(())
    }

    fn window(&self, conversation: &Conversation, bytes: usize) -> Vec<Entry> {
        let mut used = 0;
        let mut entries = self.select_while(
            "SELECT record FROM entries WHERE agent = ? AND peer = ? AND position >= ?
             ORDER BY position DESC",
            params![self.agent, conversation.key.as_str(), conversation.shown_from() as i64],
            |row| {
                used += row.get_ref(0)?.as_bytes()?.len().min(transcript::entry_limit(bytes));
                (used <= bytes).then(|| record(row)).transpose()
            },
        );
        entries.reverse();
        entries
    }

    fn next_timer(&self) -> Option<(Timestamp, Timer)> {
        let query = self.select(
            "SELECT code, wake_at FROM queries WHERE agent = ? AND wake_at IS NOT NULL
             ORDER BY wake_at LIMIT 1",
            [self.agent],
            |row| Ok((row.get(1)?, Timer::Query(code(row)?))),
        );
        let conversation = self.select(
            "SELECT peer, wake_at FROM conversations WHERE agent = ? AND wake_at IS NOT NULL
             ORDER BY wake_at LIMIT 1",
            [self.agent],
            |row| Ok((row.get::<_, i64>(1)?, Timer::Conversation(key(row)?))),
        );
        let (at, timer) = query.into_iter().chain(conversation).min_by_key(|(at, _)| *at)?;
        Some((Timestamp::from_microsecond(at).ok()?, timer))
    }

    fn outbox(&self, after: u64, limit: usize) -> Vec<(u64, Xml)> {
        let mut left = 0..limit;
        self.select_while(
            "SELECT ticket, stanza FROM outbox WHERE agent = ? AND ticket > ? ORDER BY ticket",
            params![self.agent, after as i64],
            |row| {
                left.next()
                    .map(|_| Ok((row.get::<_, i64>(0)? as u64, Xml::from_stored(row.get(1)?))))
                    .transpose()
            },
        )
    }

    fn backlog(&self) -> (Vec<(String, i64)>, i64) {
        let open = "SELECT team, count(*) FROM queries INDEXED BY queries_waking WHERE agent = ? AND wake_at IS NOT NULL GROUP BY team";
        let unsent =
            self.select("SELECT count(*) FROM outbox WHERE agent = ?", [self.agent], |row| {
                row.get(0)
            });
        (
            self.select(open, [self.agent], |row| Ok((row.get(0)?, row.get(1)?))),
            unsent.into_iter().next().unwrap_or(0),
        )
    }

    fn next_post(&self, webhook: &str) -> Option<Post> {
        let sql = "SELECT webhook, id, at, body FROM posts WHERE agent = ? AND webhook = ?
                   ORDER BY ticket LIMIT 1";
        let read = |row: &Row| {
            let at = Timestamp::from_microsecond(row.get(2)?).map_err(unreadable)?;
            Ok(Post { webhook: row.get(0)?, id: row.get(1)?, at, body: row.get(3)? })
        };
        self.select(sql, params![self.agent, webhook], read).pop()
    }

    fn forget_posts(&mut self, webhooks: &[&str]) -> Result<(), StoreError> {
        Ok(self.execute(
            "DELETE FROM posts WHERE agent = ? AND webhook NOT IN (SELECT value FROM json_each(?))",
            params![self.agent, serde_json::json!(webhooks).to_string()],
        )?)
    }

    fn saved_since(&self, change: u64) -> Vec<Revision> {
        self.revisions(change)
    }

    fn probe(&self) -> Option<Meaning> {
        self.stored_probe()
    }

    fn origins(&self, team: &str) -> Vec<Vec<u8>> {
        self.select(
            "SELECT origin FROM answers WHERE team = ? AND origin IS NOT NULL",
            [team],
            |row| row.get(0),
        )
    }

    fn forget_received(&mut self, before: Timestamp) -> Result<(), StoreError> {
        Ok(self.execute(
            "DELETE FROM inbox WHERE agent = ? AND at < ?",
            [self.agent, micros(before)],
        )?)
    }

    fn commit(self: Box<Self>) -> Result<(), StoreError> {
        self.check_reads()?;
        Ok(self.execute("COMMIT", [])?)
    }
}

impl Drop for SqliteTransaction<'_> {
    fn drop(&mut self) {
        if !self.connection.is_autocommit() {
            // If this fails too, the next `BEGIN` does, and that is reported.
            let _ = self.execute("ROLLBACK", []);
        }
    }
}

pub(super) fn micros(time: Timestamp) -> i64 {
    time.as_microsecond()
}

pub(super) fn hour(time: Timestamp) -> i64 {
    time.as_second() / 3600
}

pub(super) fn json(value: &impl Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value)
        .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

pub(super) fn unreadable(error: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into())
}

pub(super) fn record<T: DeserializeOwned>(row: &Row) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(0)?.as_str()?).map_err(unreadable)
}

pub(super) fn code(row: &Row) -> rusqlite::Result<Code> {
    row.get(0).map(Code)
}

pub(super) fn key(row: &Row) -> rusqlite::Result<Key> {
    row.get_ref(0)?.as_str()?.parse().map(Key).map_err(unreadable)
}
