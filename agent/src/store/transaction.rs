//! One agent's transaction: how statements are run in it, and the SQL that applies changes and
//! tells the engine what is next.

use std::cell::RefCell;

use handraise_xmpp::{BareJid, Code, card::Outcome, xml::Xml};
use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    Changes, Place, Received, StoreError, Timer, damaged,
    driver::{Driver, Result, Row, Value, params},
};
use crate::{
    conversation::{Conversation, Key},
    quarantine::{Fault, Subject},
    query::Query,
    transcript::{self, Entry},
    webhook::Post,
};

/// No entry's record is shorter.
const SHORTEST_ENTRY: usize = 12;

/// Reads see its own writes. Dropping it rolls it back.
pub(crate) struct Transaction<'a> {
    pub(super) driver: &'a dyn Driver,
    pub(super) agent: i64,
    failed_read: RefCell<Option<StoreError>>,
    pub(super) unreadable: RefCell<Vec<Fault>>,
}

impl<'a> Transaction<'a> {
    pub(super) fn begin(driver: &'a dyn Driver, agent: i64) -> Result<Self> {
        driver.begin().map(|()| Self {
            driver,
            agent,
            failed_read: RefCell::default(),
            unreadable: RefCell::default(),
        })
    }

    pub(super) fn execute(&self, sql: &str, values: &[Value]) -> Result<()> {
        self.driver.execute(sql, values)
    }

    /// Reads up to so many rows, for as long as `read` returns some.
    fn select_while<T>(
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

    pub(super) fn or_doomed<T: Default>(&self, read: Result<T>) -> T {
        read.unwrap_or_else(|error| {
            self.failed_read.borrow_mut().get_or_insert(error);
            T::default()
        })
    }

    pub(super) fn select<T>(
        &self,
        sql: &str,
        values: &[Value],
        read: fn(&Row) -> Result<T>,
    ) -> Vec<T> {
        self.select_up_to(sql, values, usize::MAX, read)
    }

    pub(super) fn select_up_to<T>(
        &self,
        sql: &str,
        values: &[Value],
        limit: usize,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Vec<T> {
        self.select_while(sql, values, limit, |row| read(row).map(Some))
    }

    /// The record of the one row that fits, if it can be read.
    pub(super) fn one<T: DeserializeOwned>(
        &self,
        sql: &str,
        values: &[Value],
        subject: impl Fn() -> Subject,
    ) -> Option<T> {
        self.select_up_to(sql, values, usize::MAX, |row| Ok(self.record_or_note(row, &subject)))
            .pop()?
    }

    /// Of a row with an entry's record and its position.
    pub(super) fn entry(&self, conversation: &Key, row: &Row) -> Result<Option<Entry>> {
        let position = row.get(1)?;
        Ok(self.record_or_note(row, || Subject::Entry(conversation.clone(), position)))
    }

    pub(super) fn codes(&self, sql: &str, values: &[Value], limit: usize) -> Vec<Code> {
        self.select_up_to(sql, values, limit, code)
    }

    pub(super) fn exists(&self, sql: &str, values: &[Value]) -> bool {
        !self.select(sql, values, |_| Ok(())).is_empty()
    }

    fn check_reads(&self) -> Result<()> {
        self.failed_read.take().map_or(Ok(()), Err)
    }

    fn save_query(&self, query: &Query) -> Result<()> {
        let Place { ended, opened, code: Code(code) } = Place::of(query);
        let rank = -(query.question.urgency as i64);
        self.execute(
            "INSERT INTO queries (code, agent, kind, team, tool, owner, opened, target, rank, wake_at, record)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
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
                rank,
                query.wake_at().map(micros),
                json(query)?
            ],
        )?;
        if query.is_erased {
            self.execute("UPDATE queries SET owner = NULL WHERE code = ?", params![code])?;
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
                "INSERT INTO asked VALUES (?, ?, ?, ?, ?, ?, ?, ?)
                 ON CONFLICT (agent, person, ended, opened, code) DO UPDATE SET weighs = excluded.weighs, team = excluded.team",
                params![self.agent, person, ended, opened, code, timed_out, query.weighs_on(asked), asked.team],
            )?;
        }
        if let Some(lines) = &query.route.lines {
            self.execute("DELETE FROM lines WHERE code = ?", params![code])?;
            for team in lines.iter().filter(|_| query.is_open()) {
                self.execute(
                    "INSERT INTO lines VALUES (?, ?, ?, ?, ?)",
                    params![self.agent, team, rank, opened, code],
                )?;
            }
        }
        Ok(())
    }

    pub fn apply(&mut self, changes: &Changes, now: Timestamp) -> Result<()> {
        self.check_reads()?;
        let agent = self.agent;
        if let Some(Received { sender, id, digest }) = &changes.received {
            self.execute(
                "INSERT INTO inbox VALUES (?, ?, ?, ?, ?, NULL)",
                params![agent, sender.as_str(), short(id), digest, micros(now)],
            )?;
        }
        for (sender, id, code) in &changes.replies {
            self.execute(
                "UPDATE inbox SET query = ? WHERE agent = ? AND sender = ? AND id = ?",
                params![code.0, agent, sender.as_str(), short(id)],
            )?;
        }
        for (user, conversation) in &changes.conversations {
            if conversation.is_blank() {
                let sql = "DELETE FROM conversations WHERE agent = ? AND peer = ?";
                self.execute(sql, params![agent, user.as_str()])?;
                continue;
            }
            self.execute(
                "INSERT INTO conversations VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (agent, peer) DO UPDATE
                 SET owner = excluded.owner, began = excluded.began, busy = excluded.busy,
                     wake_at = excluded.wake_at, record = excluded.record",
                params![
                    agent,
                    user.as_str(),
                    conversation.user.as_str(),
                    micros(conversation.began.unwrap_or(now)),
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
                "INSERT INTO people VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (agent, jid) DO UPDATE
                 SET held_since = excluded.held_since, record = excluded.record,
                     saved_at = excluded.saved_at, is_forgotten = excluded.is_forgotten",
                params![
                    agent,
                    jid.as_str(),
                    person.held.iter().map(|held| micros(held.at)).min(),
                    json(person)?,
                    micros(now),
                    person.is_forgotten
                ],
            )?;
        }
        changes.removed_people.iter().try_for_each(|jid| self.remove_person(jid))?;
        for subject in &changes.discarded {
            if let Subject::Entry(key, position) = subject {
                let sql = "DELETE FROM entries WHERE agent = ? AND peer = ? AND position = ?";
                self.execute(sql, params![agent, key.as_str(), *position as i64])?;
            }
            self.strike_off(subject)?;
        }
        for code in &changes.ended_unread {
            self.park(&Subject::Query(*code), true, now)?;
        }
        if let Some(person) = &changes.forgotten {
            let sql = "DELETE FROM quarantine WHERE agent = ? AND person = ?";
            self.execute(sql, params![agent, person.as_str()])?;
        }
        for query in changes.queries.values() {
            self.save_query(query)?;
        }
        for step in &changes.history {
            self.execute(
                "INSERT INTO history (query, at, what, who, team)
                 VALUES ((SELECT id FROM queries WHERE code = ?), ?, ?, ?, ?)",
                params![
                    step.query.0,
                    micros(step.at),
                    step.what.as_str(),
                    step.who.as_ref().map(|who| who.as_str()),
                    step.team
                ],
            )?;
        }
        for Post { webhook, id, query, at, body } in &changes.posts {
            self.execute(
                "INSERT INTO posts (agent, webhook, id, query, at, body) VALUES (?, ?, ?, ?, ?, ?)",
                params![agent, webhook, id, query.map(|code| code.0), micros(*at), body],
            )?;
        }
        for (model, usage) in &changes.spent {
            self.execute(
                "INSERT INTO tokens VALUES (?, ?, ?, 1, ?, ?) ON CONFLICT (hour, agent, model) DO UPDATE
                 SET calls = tokens.calls + 1, input = tokens.input + excluded.input, output = tokens.output + excluded.output",
                params![hour(now), agent, model, usage.prompt_tokens, usage.completion_tokens],
            )?;
        }
        if let Some(id) = &changes.posted {
            self.execute("DELETE FROM posts WHERE id = ?", params![id])?;
        }
        if let Some(ticket) = changes.delivered {
            self.execute(
                "DELETE FROM outbox WHERE agent = ? AND ticket <= ?",
                params![agent, ticket as i64],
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

    pub(super) fn remove_person(&self, jid: &BareJid) -> Result<()> {
        self.execute(
            "DELETE FROM people WHERE agent = ? AND jid = ?",
            params![self.agent, jid.as_str()],
        )
    }

    /// The newest entries of a conversation that fit in that many bytes, oldest first.
    pub fn window(&self, conversation: &Conversation, bytes: usize) -> Vec<Entry> {
        let mut used = 0;
        let entries = self.select_while(
            "SELECT record, position FROM entries WHERE agent = ? AND peer = ? AND position >= ?
             ORDER BY position DESC",
            params![self.agent, conversation.key.as_str(), conversation.shown_from() as i64],
            bytes / SHORTEST_ENTRY,
            |row| {
                used += row
                    .get::<&str>(0)
                    .unwrap_or_default()
                    .len()
                    .min(transcript::entry_limit(bytes));
                (used <= bytes).then(|| self.entry(&conversation.key, row)).transpose()
            },
        );
        entries.into_iter().rev().flatten().collect()
    }

    pub fn next_timer(&self) -> Option<(Timestamp, Timer)> {
        let query = self.select(
            "SELECT code, wake_at FROM queries WHERE agent = ? AND wake_at IS NOT NULL
             ORDER BY wake_at LIMIT 1",
            params![self.agent],
            |row| Ok((row.get(1)?, Timer::Query(code(row)?))),
        );
        let conversation = self.select(
            "SELECT peer, wake_at FROM conversations WHERE agent = ? AND wake_at IS NOT NULL
             ORDER BY wake_at LIMIT 1",
            params![self.agent],
            |row| Ok((row.get::<i64>(1)?, Timer::Conversation(key(row)?))),
        );
        let (at, timer) = query.into_iter().chain(conversation).min_by_key(|(at, _)| *at)?;
        Some((Timestamp::from_microsecond(at).ok()?, timer))
    }

    /// The stanzas of the outbox after this ticket, in order.
    pub fn outbox(&self, after: u64, limit: usize) -> Vec<(u64, Xml)> {
        let sql =
            "SELECT ticket, stanza FROM outbox WHERE agent = ? AND ticket > ? ORDER BY ticket";
        self.select_up_to(sql, params![self.agent, after as i64], limit, |row| {
            Ok((row.get(0)?, Xml::from_stored(row.get(1)?)))
        })
    }

    /// The ids of the oldest events that a webhook has yet to be told, each with its query.
    pub fn waiting_posts(&self, webhook: &str, limit: usize) -> Vec<(String, Option<Code>)> {
        let sql = "SELECT id, query FROM posts WHERE agent = ? AND webhook = ? ORDER BY ticket";
        self.select_up_to(sql, params![self.agent, webhook], limit, |row| {
            Ok((row.get(0)?, row.get::<Option<u32>>(1)?.map(Code)))
        })
    }

    pub fn post(&self, id: &str) -> Option<Post> {
        let read = |row: &Row| {
            let (query, at) = (row.get::<Option<u32>>(2)?.map(Code), time(row, 3)?);
            Ok(Post { webhook: row.get(0)?, id: row.get(1)?, query, at, body: row.get(4)? })
        };
        self.select(
            "SELECT webhook, id, query, at, body FROM posts WHERE id = ?",
            params![id],
            read,
        )
        .pop()
    }

    /// Drops the events of all webhooks but these.
    pub fn forget_posts(&mut self, webhooks: &[&str]) -> Result<()> {
        let known = self.select(
            "SELECT DISTINCT webhook FROM posts WHERE agent = ?",
            params![self.agent],
            |row| row.get::<String>(0),
        );
        let mut gone = known.iter().filter(|name| !webhooks.contains(&name.as_str()));
        gone.try_for_each(|name| {
            self.execute(
                "DELETE FROM posts WHERE agent = ? AND webhook = ?",
                params![self.agent, name],
            )
        })
    }

    /// A vote is known for as long as it can be taken back.
    pub fn forget_received(&mut self, before: Timestamp) -> Result<()> {
        self.execute(
            "DELETE FROM inbox WHERE agent = ? AND at < ? AND (query IS NULL OR NOT EXISTS
                 (SELECT 1 FROM queries WHERE code = inbox.query AND wake_at IS NOT NULL))",
            params![self.agent, micros(before)],
        )
    }

    /// Removes what was kept of forgotten people only so that their limit on messages still held.
    pub fn remove_forgotten(&mut self, before: Timestamp) -> Result<()> {
        let sql = "DELETE FROM people WHERE agent = ? AND is_forgotten = 1 AND saved_at < ?";
        self.execute(sql, params![self.agent, micros(before)])
    }

    /// Erases the copies of people's words that were set aside before then.
    pub fn prune_quarantine(&mut self, before: Timestamp) -> Result<()> {
        let sql = "DELETE FROM quarantine WHERE agent = ? AND at < ? AND content IS NOT NULL";
        self.execute(sql, params![self.agent, micros(before)])
    }

    pub fn commit(self) -> Result<()> {
        self.check_reads()?;
        self.driver.commit()
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        self.driver.roll_back();
    }
}

pub(super) fn micros(time: Timestamp) -> i64 {
    time.as_microsecond()
}

pub(super) fn hour(time: Timestamp) -> i64 {
    time.as_second() / 3600
}

pub(super) fn time(row: &Row, at: usize) -> Result<Timestamp> {
    Timestamp::from_microsecond(row.get(at)?).map_err(damaged)
}

/// A sender chooses a message's id, and an index takes only so much.
pub(super) fn short(id: &str) -> &str {
    &id[..id.floor_char_boundary(256)]
}

pub(super) fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(damaged)
}

pub(super) fn record<T: DeserializeOwned>(row: &Row) -> Result<T> {
    serde_json::from_str(row.get(0)?).map_err(damaged)
}

pub(super) fn code(row: &Row) -> Result<Code> {
    row.get(0).map(Code)
}

pub(super) fn key(row: &Row) -> Result<Key> {
    row.get::<&str>(0)?.parse().map(Key).map_err(damaged)
}
