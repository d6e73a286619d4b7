//! The SQL behind one agent's transaction. No statement's cost grows with the history stored.

use std::{cell::RefCell, ops::Range};

use handraise_xmpp::{BareJid, Code, card::Outcome, measures::Measures, saved::Saved, xml::Xml};
use jiff::Timestamp;
use rusqlite::{Connection, Params, Row, params, types::Type};
use serde::{Serialize, de::DeserializeOwned};

use super::record::{steps, trails};
use crate::{
    conversation::{Conversation, Key},
    history::Step,
    measuring::{Meter, Scope},
    person::Person,
    query::{About, Query},
    saved::{Meaning, Revision, UseKind},
    store::{Changes, Listing, Place, Received, Records, StoreError, Timer, Transaction},
    transcript::{self, Entry},
    webhook::Post,
};

pub(super) struct SqliteTransaction<'a> {
    connection: &'a Connection,
    agent: i64,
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

    fn or_doomed<T: Default>(&self, read: rusqlite::Result<T>) -> T {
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

    fn codes(&self, sql: &str, parameters: impl Params, limit: usize) -> Vec<Code> {
        let mut left = 0..limit;
        self.select_while(sql, parameters, |row| left.next().map(|_| code(row)).transpose())
    }

    fn exists(&self, sql: &str, parameters: impl Params) -> bool {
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

impl Records for SqliteTransaction<'_> {
    fn conversation(&self, key: &Key) -> Option<Conversation> {
        let sql = "SELECT record FROM conversations WHERE agent = ? AND peer = ?";
        self.select(sql, params![self.agent, key.as_str()], record).pop()
    }

    fn person(&self, jid: &BareJid) -> Option<Person> {
        let sql = "SELECT record FROM people WHERE agent = ? AND jid = ?";
        self.select(sql, params![self.agent, jid.as_str()], record).pop()
    }

    fn query(&self, code: Code) -> Option<Query> {
        let sql = "SELECT record FROM queries WHERE code = ? AND agent = ?";
        self.select(sql, params![code.0, self.agent], record).pop()
    }

    fn has_code(&self, code: Code) -> bool {
        self.exists("SELECT 1 FROM queries WHERE code = ?", [code.0])
    }

    fn put_to(&self, person: &BareJid, listing: Listing, limit: usize) -> Vec<Code> {
        let (agent, person) = (self.agent, person.as_str());
        match listing {
            Listing::Open { after } => {
                let Place { opened, code, .. } = after.unwrap_or(Place::TOP);
                self.codes(
                    "SELECT code FROM asked
                     WHERE agent = ? AND person = ? AND ended = ? AND (opened, code) < (?, ?)
                     ORDER BY opened DESC, code DESC",
                    params![agent, person, Place::TOP.ended, opened, code.0],
                    limit,
                )
            }
            Listing::OpenAt(time) => self.codes(
                "SELECT code FROM asked WHERE agent = ? AND person = ? AND ended > ?
                 ORDER BY ended DESC, opened DESC",
                params![agent, person, micros(time)],
                limit,
            ),
            Listing::TimedOutAfter(time) => self.codes(
                "SELECT code FROM asked INDEXED BY asked_timed_out
                 WHERE agent = ? AND person = ? AND ended > ? AND timed_out ORDER BY ended DESC",
                params![agent, person, micros(time)],
                limit,
            ),
            Listing::Between { low, high, ended_after } => {
                let sql = "SELECT record FROM queries WHERE code BETWEEN ? AND ? AND +agent = ?";
                let queries: Vec<Query> = self.select(sql, params![low.0, high.0, agent], record);
                let fitting = queries.iter().filter(|query| {
                    query.asked.iter().any(|asked| asked.person.as_str() == person)
                        && query.end().is_none_or(|end| end.at > ended_after)
                });
                fitting.map(|query| query.code).take(limit).collect()
            }
        }
    }

    fn load(&self, person: &BareJid, limit: usize) -> Vec<Code> {
        self.codes(
            "SELECT code FROM asked WHERE agent = ? AND person = ? AND ended = ? AND weighs",
            params![self.agent, person.as_str(), Place::TOP.ended],
            limit,
        )
    }

    fn in_line(&self, team: &str, limit: usize) -> Vec<Code> {
        let sql = "SELECT code FROM lines WHERE agent = ? AND team = ? ORDER BY rank, opened";
        self.codes(sql, params![self.agent, team], limit)
    }

    fn measure(&self, scope: &Scope, now: Timestamp) -> Measures {
        let mut meter = Meter::new(scope, now);
        self.or_doomed(trails(self.connection, scope, |trail| meter.add(trail)));
        meter.finish()
    }

    fn sift(
        &self,
        person: &BareJid,
        after: Option<Place>,
        words: &[&str],
        most: usize,
    ) -> (Vec<Code>, Option<Place>) {
        let Place { ended, opened, code } =
            after.unwrap_or(Place { ended: i64::MAX - 1, ..Place::TOP });
        let words: Vec<_> = words.iter().map(|word| word.to_lowercase()).collect();
        let mut left = 0..most;
        let rows = self.select_while(
            "SELECT ended, asked.opened, code, iif(?, record, '') FROM asked CROSS JOIN queries USING (code)
             WHERE asked.agent = ? AND person = ? AND (ended, asked.opened, code) < (?, ?, ?)
             ORDER BY ended DESC, asked.opened DESC, code DESC",
            params![!words.is_empty(), self.agent, person.as_str(), ended, opened, code.0],
            |row| {
                let place = Place { ended: row.get(0)?, opened: row.get(1)?, code: Code(row.get(2)?) };
                let record = row.get_ref(3)?.as_str()?.to_lowercase();
                Ok(left.next().map(|_| (place, words.iter().all(|word| record.contains(word)))))
            },
        );
        let rest = rows.last().filter(|_| rows.len() == most).map(|(place, _)| *place);
        (rows.iter().filter(|(_, fits)| *fits).map(|(place, _)| place.code).collect(), rest)
    }

    fn open_with(&self, team: &str, limit: usize) -> Vec<Code> {
        self.codes(
            "SELECT code FROM queries WHERE agent = ? AND wake_at IS NOT NULL AND instr(record, ?)
             ORDER BY wake_at",
            params![self.agent, format!(r#""team":"{team}""#)],
            limit,
        )
    }

    fn entries(&self, conversation: &Key, positions: Range<u64>) -> Vec<Entry> {
        self.select(
            "SELECT record FROM entries WHERE agent = ? AND peer = ? AND position >= ? AND position < ?
             ORDER BY position",
            params![self.agent, conversation.as_str(), positions.start as i64, positions.end as i64],
            record,
        )
    }

    fn history(&self, query: Code) -> Vec<Step> {
        let id =
            self.select("SELECT id FROM queries WHERE code = ?", [query.0], |row| row.get(0)).pop();
        id.map(|id| self.or_doomed(steps(self.connection, id, query))).unwrap_or_default()
    }

    fn has_received(&self, message: &Received) -> bool {
        self.exists(
            "SELECT 1 FROM inbox WHERE agent = ? AND sender = ? AND id = ? AND digest = ?",
            params![self.agent, message.sender.as_str(), message.id, message.digest],
        )
    }

    fn replied_to(&self, person: &BareJid, message_id: &str) -> Option<Code> {
        let sql = "SELECT query FROM inbox WHERE agent = ? AND sender = ? AND id = ?
                   ORDER BY at DESC LIMIT 1";
        let parameters = params![self.agent, person.as_str(), message_id];
        self.select(sql, parameters, |row| row.get::<_, Option<u32>>(0)).pop()?.map(Code)
    }

    fn is_unsent(&self, code: Code) -> bool {
        let (first, last) = (About::Request(code).id(0), About::Request(code).id(u64::MAX));
        self.exists(
            "SELECT 1 FROM outbox WHERE agent = ? AND id BETWEEN ? AND ? LIMIT 1",
            params![self.agent, first, last],
        )
    }

    fn open_outside(&self, teams: &[&str], tools: &[&str]) -> Vec<Code> {
        self.select(
            "SELECT code FROM queries WHERE agent = ? AND wake_at IS NOT NULL
             AND (team NOT IN (SELECT value FROM json_each(?))
                  OR tool IS NOT NULL AND tool NOT IN (SELECT value FROM json_each(?)))",
            params![
                self.agent,
                serde_json::json!(teams).to_string(),
                serde_json::json!(tools).to_string()
            ],
            code,
        )
    }

    fn busy(&self) -> Vec<Key> {
        let sql = "SELECT peer FROM conversations INDEXED BY conversations_busy
                   WHERE agent = ? AND busy";
        self.select(sql, [self.agent], key)
    }

    fn conversations_of(&self, user: &BareJid) -> Vec<Key> {
        let sql = "SELECT peer FROM conversations INDEXED BY conversations_by_age
                   WHERE agent = ? AND began IS NOT NULL AND user = ?";
        self.select(sql, params![self.agent, user.as_str()], key)
    }

    fn queries_of(&self, user: &BareJid) -> Vec<Code> {
        let sql =
            "SELECT code FROM queries INDEXED BY queries_with_words WHERE agent = ? AND user = ?";
        self.select(sql, params![self.agent, user.as_str()], code)
    }

    fn older_than(&self, time: Timestamp, limit: usize) -> (Vec<Key>, Vec<Code>) {
        let (parameters, mut left) = ([self.agent, micros(time)], 0..limit);
        let conversations = "SELECT peer FROM conversations INDEXED BY conversations_by_age WHERE agent = ? AND began < ?";
        let queries = "SELECT code FROM queries INDEXED BY queries_with_words
                       WHERE agent = ? AND opened < ? AND user IS NOT NULL AND wake_at IS NULL";
        let keys = self.select_while(conversations, parameters, |row| {
            left.next().map(|_| key(row)).transpose()
        });
        (keys, self.codes(queries, parameters, limit))
    }

    fn first_entry_since(&self, conversation: &Key, time: Timestamp) -> Option<(u64, Timestamp)> {
        let sql = "SELECT position, at FROM entries WHERE agent = ? AND peer = ? AND at >= ? ORDER BY position LIMIT 1";
        let read = |row: &Row| {
            Ok((
                row.get::<_, i64>(0)? as u64,
                Timestamp::from_microsecond(row.get(1)?).map_err(unreadable)?,
            ))
        };
        self.select(sql, params![self.agent, conversation.as_str(), micros(time)], read).pop()
    }

    fn saved(&self, id: Code) -> Option<Saved> {
        self.select(
            "SELECT record FROM answers WHERE id = ? AND record IS NOT NULL",
            [id.0],
            record,
        )
        .pop()
    }

    fn has_saved(&self, id: Code) -> bool {
        self.exists("SELECT 1 FROM answers WHERE id = ?", [id.0])
    }

    fn uses(&self, team: &str, kind: UseKind, since: Timestamp) -> (u32, u32) {
        let sql = "SELECT count(*), coalesce(sum(people), 0) FROM uses WHERE team = ? AND kind = ? AND at >= ?";
        self.select(sql, params![team, kind.as_str(), micros(since)], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })
        .pop()
        .unwrap_or_default()
    }

    fn questions(&self, team: &str, since: Timestamp, limit: usize) -> Vec<String> {
        let mut left = 0..limit;
        self.select_while(
            "SELECT record ->> '$.question.text' FROM queries INDEXED BY queries_by_age
             WHERE opened >= ? AND team = ? AND kind = 'question' AND user IS NOT NULL ORDER BY opened DESC",
            params![micros(since), team],
            |row| left.next().map(|_| row.get(0)).transpose(),
        )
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
                "INSERT OR REPLACE INTO people VALUES (?, ?, ?)",
                params![agent, jid.as_str(), json(person)?],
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

fn code(row: &Row) -> rusqlite::Result<Code> {
    row.get(0).map(Code)
}

fn key(row: &Row) -> rusqlite::Result<Key> {
    row.get_ref(0)?.as_str()?.parse().map(Key).map_err(unreadable)
}
