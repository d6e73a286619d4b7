//! The SQL behind what the core looks up. What a consultation needs costs the same however much
//! history is stored; a search, a lead's figures and erasure go through it.

use std::ops::Range;

use handraise_xmpp::{BareJid, Code, measures::Measures, saved::Saved};
use jiff::Timestamp;
use rusqlite::{Row, params};

use super::{
    record::{steps, trails},
    transaction::{SqliteTransaction, code, key, micros, record, unreadable},
};
use crate::{
    conversation::{Conversation, Key},
    history::Step,
    measuring::{Meter, Scope},
    person::Person,
    query::{About, Query},
    saved::UseKind,
    store::{Listing, Place, Received, Records},
    transcript::Entry,
};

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
        let rows = self.select_up_to(
            "SELECT ended, asked.opened, code, iif(?, record, '') FROM asked CROSS JOIN queries USING (code)
             WHERE asked.agent = ? AND person = ? AND (ended, asked.opened, code) < (?, ?, ?)
             ORDER BY ended DESC, asked.opened DESC, code DESC",
            params![!words.is_empty(), self.agent, person.as_str(), ended, opened, code.0],
            most,
            |row| {
                let place = Place { ended: row.get(0)?, opened: row.get(1)?, code: Code(row.get(2)?) };
                let record = row.get_ref(3)?.as_str()?.to_lowercase();
                Ok((place, words.iter().all(|word| record.contains(word))))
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
        let parameters = [self.agent, micros(time)];
        let conversations = "SELECT peer FROM conversations INDEXED BY conversations_by_age WHERE agent = ? AND began < ?";
        let queries = "SELECT code FROM queries INDEXED BY queries_with_words
                       WHERE agent = ? AND opened < ? AND user IS NOT NULL AND wake_at IS NULL";
        (
            self.select_up_to(conversations, parameters, limit, key),
            self.codes(queries, parameters, limit),
        )
    }

    fn holding_since(&self, time: Timestamp) -> Vec<Person> {
        let sql = "SELECT record FROM people INDEXED BY people_holding WHERE agent = ? AND held_since < ?";
        self.select(sql, [self.agent, micros(time)], record)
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
        self.select_up_to(
            "SELECT record ->> '$.question.text' FROM queries INDEXED BY queries_by_age
             WHERE opened >= ? AND team = ? AND kind = 'question' AND user IS NOT NULL ORDER BY opened DESC",
            params![micros(since), team],
            limit,
            |row| row.get(0),
        )
    }
}
