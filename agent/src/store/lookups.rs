//! The SQL behind what the core looks up. What a consultation needs costs the same however much
//! history is stored; a search, a lead's figures and erasure go through it.

use std::{collections::BTreeSet, ops::Range};

use handraise_xmpp::{BareJid, Code, measures::Measures, saved::Saved};
use jiff::Timestamp;

use super::{
    driver::{Row, params},
    record::{steps, trails},
    transaction::{Transaction, code, key, micros, record, short, time},
};
use crate::{
    conversation::{Conversation, Key},
    history::Step,
    measuring::{Meter, Scope},
    person::Person,
    quarantine::Subject,
    query::{About, Query},
    saved::UseKind,
    store::{Listing, Outline, Place, Received, Records},
    transcript::Entry,
};

impl Records for Transaction<'_> {
    fn conversation(&self, key: &Key) -> Option<Conversation> {
        let sql = "SELECT record FROM conversations WHERE agent = ? AND peer = ?";
        self.one(sql, params![self.agent, key.as_str()], || Subject::Conversation(key.clone()))
    }

    fn person(&self, jid: &BareJid) -> Option<Person> {
        let sql = "SELECT record FROM people WHERE agent = ? AND jid = ?";
        self.one(sql, params![self.agent, jid.as_str()], || Subject::Person(jid.clone()))
    }

    fn query(&self, code: Code) -> Option<Query> {
        let sql = "SELECT record FROM queries WHERE code = ? AND agent = ?";
        self.one(sql, params![code.0, self.agent], || Subject::Query(code))
    }

    fn outline(&self, code: Code) -> Option<Outline> {
        self.outline_of(code)
    }

    fn has_met_unreadable_query(&self) -> bool {
        self.unreadable.borrow().iter().any(|fault| matches!(fault.subject, Subject::Query(_)))
    }

    fn has_code(&self, code: Code) -> bool {
        self.exists("SELECT 1 FROM queries WHERE code = ?", params![code.0])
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
            Listing::MostPressing => self.codes(
                "SELECT asked.code FROM asked CROSS JOIN queries
                 WHERE queries.code = asked.code AND asked.agent = ? AND person = ? AND ended = ?
                 ORDER BY weighs DESC, rank, asked.opened",
                params![agent, person, Place::TOP.ended],
                limit,
            ),
            Listing::OpenAt(time) => self.codes(
                "SELECT code FROM asked WHERE agent = ? AND person = ? AND ended > ?
                 ORDER BY ended DESC, opened DESC",
                params![agent, person, micros(time)],
                limit,
            ),
            Listing::TimedOutAfter(time) => self.codes(
                "SELECT code FROM asked INDEXED BY asked_timed_out
                 WHERE agent = ? AND person = ? AND ended > ? AND timed_out = 1 ORDER BY ended DESC",
                params![agent, person, micros(time)],
                limit,
            ),
            Listing::Between { low, high, ended_after } => {
                let sql = "SELECT code FROM queries WHERE code BETWEEN ? AND ? AND +agent = ?";
                let codes = self.select(sql, params![low.0, high.0, agent], code);
                let fitting = codes.into_iter().filter_map(|code| self.query(code)).filter(|query| {
                    query.asked.iter().any(|asked| asked.person.as_str() == person)
                        && query.end().is_none_or(|end| end.at > ended_after)
                });
                fitting.map(|query| query.code).take(limit).collect()
            }
        }
    }

    fn load(&self, person: &BareJid, limit: usize) -> Vec<Code> {
        self.codes(
            "SELECT code FROM asked WHERE agent = ? AND person = ? AND ended = ? AND weighs = 1",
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
        self.or_doomed(trails(self.driver, scope, |trail| meter.add(trail)));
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
            "SELECT ended, asked.opened, asked.code, CASE WHEN ? = 1 THEN record ELSE '' END FROM asked CROSS JOIN queries
             WHERE queries.code = asked.code AND asked.agent = ? AND person = ? AND (ended, asked.opened, asked.code) < (?, ?, ?)
             ORDER BY ended DESC, asked.opened DESC, asked.code DESC",
            params![!words.is_empty(), self.agent, person.as_str(), ended, opened, code.0],
            most,
            |row| {
                let place = Place { ended: row.get(0)?, opened: row.get(1)?, code: Code(row.get(2)?) };
                let record = row.get::<&str>(3).unwrap_or_default().to_lowercase();
                Ok((place, words.iter().all(|word| record.contains(word))))
            },
        );
        let rest = rows.last().filter(|_| rows.len() == most).map(|(place, _)| *place);
        (rows.iter().filter(|(_, fits)| *fits).map(|(place, _)| place.code).collect(), rest)
    }

    fn open_with(&self, team: &str, limit: usize) -> Vec<Code> {
        self.codes(
            "SELECT code FROM queries WHERE agent = ? AND wake_at IS NOT NULL AND record LIKE ?
             ORDER BY rank, wake_at",
            params![self.agent, format!(r#"%"team":"{team}"%"#)],
            limit,
        )
    }

    fn entries(&self, conversation: &Key, positions: Range<u64>) -> Vec<Entry> {
        let entries = self.select_up_to(
            "SELECT record, position FROM entries WHERE agent = ? AND peer = ? AND position >= ? AND position < ?
             ORDER BY position",
            params![self.agent, conversation.as_str(), positions.start as i64, positions.end as i64],
            usize::MAX,
            |row| self.entry(conversation, row),
        );
        entries.into_iter().flatten().collect()
    }

    fn history(&self, query: Code) -> Vec<Step> {
        self.or_doomed(steps(self.driver, query))
    }

    fn has_received(&self, message: &Received) -> bool {
        self.exists(
            "SELECT 1 FROM inbox WHERE agent = ? AND sender = ? AND id = ? AND digest = ?",
            params![self.agent, message.sender.as_str(), short(&message.id), message.digest],
        )
    }

    fn replied_to(&self, person: &BareJid, message_id: &str) -> Option<Code> {
        let sql = "SELECT query FROM inbox WHERE agent = ? AND sender = ? AND id = ?
                   ORDER BY at DESC LIMIT 1";
        self.select(sql, params![self.agent, person.as_str(), short(message_id)], |row| {
            row.get::<Option<u32>>(0)
        })
        .pop()?
        .map(Code)
    }

    fn is_unsent(&self, code: Code) -> bool {
        let (first, last) = (About::Request(code).id(0), About::Request(code).id(u64::MAX));
        self.exists(
            "SELECT 1 FROM outbox WHERE agent = ? AND id BETWEEN ? AND ? LIMIT 1",
            params![self.agent, first, last],
        )
    }

    fn open_outside(&self, teams: &[&str], tools: &[&str]) -> Vec<Code> {
        let sql = "SELECT code, team, tool FROM queries INDEXED BY queries_waking WHERE agent = ? AND wake_at IS NOT NULL";
        let open = self.select_up_to(sql, params![self.agent], usize::MAX, |row| {
            let is_inside = teams.contains(&row.get(1)?)
                && row.get::<Option<&str>>(2)?.is_none_or(|tool| tools.contains(&tool));
            Ok(Some(Code(row.get(0)?)).filter(|_| !is_inside))
        });
        open.into_iter().flatten().collect()
    }

    fn asked_of_others(&self, is_member: &dyn Fn(&BareJid, &str) -> bool) -> Vec<Code> {
        let open = Place::TOP.ended;
        let sql = "SELECT DISTINCT person, team FROM asked WHERE agent = ? AND ended = ?";
        let pairs: Vec<(String, String)> =
            self.select(sql, params![self.agent, open], |row| Ok((row.get(0)?, row.get(1)?)));
        let sql =
            "SELECT code FROM asked WHERE agent = ? AND person = ? AND ended = ? AND team = ?";
        let codes: BTreeSet<_> = pairs
            .iter()
            .filter(|(person, team)| !person.parse().is_ok_and(|person| is_member(&person, team)))
            .flat_map(|(person, team)| {
                self.select(sql, params![self.agent, person, open, team], code)
            })
            .collect();
        codes.into_iter().collect()
    }

    fn waiting_conversations(&self) -> Vec<Key> {
        let sql = "SELECT peer FROM conversations INDEXED BY conversations_waking WHERE agent = ? AND wake_at IS NOT NULL";
        self.select(sql, params![self.agent], key)
    }

    fn open_queries(&self) -> Vec<Code> {
        let sql = "SELECT code FROM queries INDEXED BY queries_waking WHERE agent = ? AND wake_at IS NOT NULL";
        self.select(sql, params![self.agent], code)
    }

    fn busy(&self) -> Vec<Key> {
        let sql = "SELECT peer FROM conversations INDEXED BY conversations_busy
                   WHERE agent = ? AND busy = 1";
        self.select(sql, params![self.agent], key)
    }

    fn conversations_of(&self, user: &BareJid) -> Vec<Key> {
        let sql = "SELECT peer FROM conversations INDEXED BY conversations_by_age
                   WHERE agent = ? AND began IS NOT NULL AND owner = ?";
        self.select(sql, params![self.agent, user.as_str()], key)
    }

    fn queries_of(&self, user: &BareJid) -> Vec<Code> {
        let sql =
            "SELECT code FROM queries INDEXED BY queries_with_words WHERE agent = ? AND owner = ?";
        self.select(sql, params![self.agent, user.as_str()], code)
    }

    fn older_than(&self, time: Timestamp, limit: usize) -> (Vec<Key>, Vec<Code>) {
        let before = micros(time);
        let parameters = params![self.agent, before];
        let conversations = "SELECT peer FROM conversations INDEXED BY conversations_by_age WHERE agent = ? AND began < ?";
        let queries = "SELECT code FROM queries INDEXED BY queries_with_words
                       WHERE agent = ? AND opened < ? AND owner IS NOT NULL AND wake_at IS NULL";
        (
            self.select_up_to(conversations, parameters, limit, key),
            self.codes(queries, parameters, limit),
        )
    }

    fn people_older_than(&self, time: Timestamp, limit: usize) -> Vec<BareJid> {
        let sql = "SELECT jid FROM people WHERE agent = ? AND (saved_at < ? OR held_since < ?)";
        let read = |row: &Row| Ok(row.get::<&str>(0)?.parse().ok());
        let people =
            self.select_up_to(sql, params![self.agent, micros(time), micros(time)], limit, read);
        people.into_iter().flatten().collect()
    }

    fn first_entry_since(&self, conversation: &Key, time: Timestamp) -> Option<(u64, Timestamp)> {
        let sql = "SELECT position, at FROM entries WHERE agent = ? AND peer = ? AND at >= ? ORDER BY position LIMIT 1";
        let read = |row: &Row| Ok((row.get(0)?, self::time(row, 1)?));
        self.select(sql, params![self.agent, conversation.as_str(), micros(time)], read).pop()
    }

    fn saved(&self, id: Code) -> Option<Saved> {
        self.select(
            "SELECT record FROM answers WHERE id = ? AND record IS NOT NULL",
            params![id.0],
            |row| Ok(record(row).ok()),
        )
        .pop()?
    }

    fn has_saved(&self, id: Code) -> bool {
        self.exists("SELECT 1 FROM answers WHERE id = ?", params![id.0])
    }

    fn uses(&self, team: &str, kind: UseKind, since: Timestamp) -> (u32, u32) {
        let sql = "SELECT count(*), CAST(coalesce(sum(people), 0) AS BIGINT) FROM uses WHERE team = ? AND kind = ? AND at >= ?";
        self.select(sql, params![team, kind.as_str(), micros(since)], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })
        .pop()
        .unwrap_or_default()
    }

    fn questions(&self, team: &str, since: Timestamp, limit: usize) -> Vec<String> {
        let questions = self.select_up_to(
            "SELECT record FROM queries INDEXED BY queries_by_age
             WHERE opened >= ? AND team = ? AND kind = 'question' AND owner IS NOT NULL ORDER BY opened DESC",
            params![micros(since), team],
            limit,
            |row| Ok(record::<Query>(row).ok().map(|query| query.question.text)),
        );
        questions.into_iter().flatten().collect()
    }
}
