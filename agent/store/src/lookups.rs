//! The SQL behind what the core looks up. What a consultation needs costs the same however much
//! history is stored; a search, a lead's figures and erasure go through it.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use handraise_core::conversation::Conversation;
use handraise_core::conversation::conversations::ConversationRecords;
use handraise_core::desk::quarantine::Subject;
use handraise_core::desk::records::{Outline, ReceivedMessage, Records};
use handraise_core::gaps::{GapRecords, Standing};
use handraise_core::history::HistoryStep;
use handraise_core::model::transcript::{self, Entry};
use handraise_core::output::About;
use handraise_core::person::Person;
use handraise_core::person::people::PersonRecords;
use handraise_core::query::experience::Precedent;
use handraise_core::query::queries::{Listing, Place, QueryRecords};
use handraise_core::query::{Content, Query};
use handraise_core::rules::team::Team;
use handraise_core::saved::{SavedRecords, UseKind};
use handraise_core::takeover::{Takeover, TakeoverRecords};
use handraise_core::text::unicode::unaccented;
use handraise_core::view::ReportRecords;
use handraise_core::view::measures::Scope;
use handraise_core::view::reviews::{ConversationRecord, ReviewRecords};
use handraise_core::view::web_chat::ChatRecords;
use handraise_protocol::quality::{ConversationRow, Quality};
use handraise_protocol::web_chat::ChatLine;
use handraise_protocol::{Address, Code, ConversationId, measures::Measures, saved::Saved};
use jiff::Timestamp;

use super::driver::params;
use crate::driver::Row;
use crate::reader::steps;
use crate::tallies::{self, Rated};
use crate::transaction::{self, code, conversation_id, micros, record, short};
use crate::{Transaction, answers, gaps, measured, records, web_chat};

impl Records for Transaction<'_> {
    fn outline(&self, code: Code) -> Option<Outline> {
        self.outline_of(code)
    }

    fn has_met_unreadable_query(&self) -> bool {
        self.unreadable.borrow().iter().any(|fault| matches!(fault.subject, Subject::Query(_)))
    }

    fn has_received(&self, message: &ReceivedMessage) -> bool {
        records::has_received(self, message)
    }

    fn open_outside(&self, teams: &[&str], tools: &[&str]) -> Vec<Code> {
        let sql = &format!(
            "SELECT code, team, tool FROM queries {} WHERE agent = $1 AND wake_at IS NOT NULL",
            self.driver.index_hint("queries_waking")
        );
        let open = self.select_up_to(sql, params![self.agent], usize::MAX, |row| {
            let is_inside = teams.contains(&row.get(1)?)
                && row.get::<Option<&str>>(2)?.is_none_or(|tool| tools.contains(&tool));
            Ok(Some(Code(row.get(0)?)).filter(|_| !is_inside))
        });
        open.into_iter().flatten().collect()
    }

    fn asked_of_others(&self, is_member: &dyn Fn(&Address, &str) -> bool) -> Vec<Code> {
        let open = Place::TOP.ended;
        let sql = "SELECT DISTINCT person, team FROM asked WHERE agent = $1 AND ended = $2";
        let pairs: Vec<(String, String)> =
            self.select(sql, params![self.agent, open], |row| Ok((row.get(0)?, row.get(1)?)));
        let sql =
            "SELECT code FROM asked WHERE agent = $1 AND person = $2 AND ended = $3 AND team = $4";
        let codes: BTreeSet<_> = pairs
            .iter()
            .filter(|(person, team)| !person.parse().is_ok_and(|person| is_member(&person, team)))
            .flat_map(|(person, team)| {
                self.select(sql, params![self.agent, person, open, team], code)
            })
            .collect();
        codes.into_iter().collect()
    }

    fn waiting_conversations(&self) -> Vec<ConversationId> {
        let sql = &format!(
            "SELECT peer FROM conversations {} WHERE agent = $1 AND wake_at IS NOT NULL",
            self.driver.index_hint("conversations_waking")
        );
        self.select(sql, params![self.agent], conversation_id)
    }

    fn open_queries(&self) -> Vec<Code> {
        let sql = &format!(
            "SELECT code FROM queries {} WHERE agent = $1 AND wake_at IS NOT NULL",
            self.driver.index_hint("queries_waking")
        );
        self.select(sql, params![self.agent], code)
    }

    fn busy_conversations(&self) -> Vec<ConversationId> {
        let sql = &format!(
            "SELECT peer FROM conversations {}
                   WHERE agent = $1 AND busy = 1",
            self.driver.index_hint("conversations_busy")
        );
        self.select(sql, params![self.agent], conversation_id)
    }

    fn conversations_of(&self, user: &Address) -> Vec<ConversationId> {
        let sql = &format!(
            "SELECT peer FROM conversations {}
                   WHERE agent = $1 AND began IS NOT NULL AND owner = $2",
            self.driver.index_hint("conversations_by_age")
        );
        self.select(sql, params![self.agent, user.as_str()], conversation_id)
    }

    fn queries_of(&self, user: &Address) -> Vec<Code> {
        let sql = &format!(
            "SELECT code FROM queries {} WHERE agent = $1 AND owner = $2",
            self.driver.index_hint("queries_with_words")
        );
        self.select(sql, params![self.agent, user.as_str()], code)
    }

    fn older_than(&self, time: Timestamp, limit: usize) -> (Vec<ConversationId>, Vec<Code>) {
        let before = micros(time);
        let parameters = params![self.agent, before];
        let conversations = &format!(
            "SELECT peer FROM conversations {} WHERE agent = $1 AND began < $2",
            self.driver.index_hint("conversations_by_age")
        );
        let queries = &format!(
            "SELECT code FROM queries {}
                       WHERE agent = $1 AND opened < $2 AND owner IS NOT NULL AND wake_at IS NULL",
            self.driver.index_hint("queries_with_words")
        );
        (
            self.select_up_to(conversations, parameters, limit, conversation_id),
            self.codes(queries, parameters, limit),
        )
    }

    fn people_older_than(&self, time: Timestamp, limit: usize) -> Vec<Address> {
        let sql = "SELECT jid FROM people WHERE agent = $1 AND (saved_at < $2 OR held_since < $3)";
        let read = |row: &Row| Ok(row.get::<&str>(0)?.parse().ok());
        let people =
            self.select_up_to(sql, params![self.agent, micros(time), micros(time)], limit, read);
        people.into_iter().flatten().collect()
    }
}

impl PersonRecords for Transaction<'_> {
    fn person(&self, jid: &Address) -> Option<Person> {
        records::person(self, jid)
    }
}

impl ConversationRecords for Transaction<'_> {
    fn conversation(&self, id: &ConversationId) -> Option<Conversation> {
        records::conversation(self, id)
    }

    fn entries(&self, conversation: &ConversationId, positions: Range<u64>) -> Vec<Entry> {
        let entries = self.select_up_to(
            "SELECT record, position FROM entries WHERE agent = $1 AND peer = $2 AND position >= $3 AND position < $4
             ORDER BY position",
            params![self.agent, conversation.to_string(), positions.start as i64, positions.end as i64],
            usize::MAX,
            |row| self.entry(conversation, row),
        );
        entries.into_iter().flatten().collect()
    }

    fn first_entry_since(
        &self,
        conversation: &ConversationId,
        time: Timestamp,
    ) -> Option<(u64, Timestamp)> {
        let sql = "SELECT position, at FROM entries WHERE agent = $1 AND peer = $2 AND at >= $3 ORDER BY position LIMIT 1";
        let read = |row: &Row| Ok((row.get(0)?, transaction::time(row, 1)?));
        self.select(sql, params![self.agent, conversation.to_string(), micros(time)], read).pop()
    }

    fn image_bytes(
        &self,
        conversation: &ConversationId,
        image: u64,
        range: Range<usize>,
    ) -> Option<Vec<u8>> {
        let (first, length) = (range.start as i64 + 1, range.len() as i64);
        self.select(
            "SELECT substr(bytes, CAST($1 AS INTEGER), CAST($2 AS INTEGER)) FROM images
             WHERE agent = $3 AND peer = $4 AND position = $5",
            params![first, length, self.agent, conversation.to_string(), image as i64],
            |row| Ok(row.get::<Option<&[u8]>>(0)?.unwrap_or_default().to_vec()),
        )
        .pop()
    }

    fn tokens_since(&self, time: Timestamp) -> u64 {
        let sql = "SELECT CAST(coalesce(sum(input + output), 0) AS BIGINT) FROM tokens WHERE hour >= $1 AND agent = $2";
        self.select(sql, params![transaction::hour(time), self.agent], |row| row.get(0))
            .pop()
            .unwrap_or(0)
    }

    fn newest_entries(&self, conversation: &ConversationId, from: u64, bytes: usize) -> Vec<Entry> {
        /// The minimum length of an entry's record.
        const SHORTEST: usize = 12;
        let mut used = 0;
        let entries = self.select_while(
            "SELECT record, position FROM entries WHERE agent = $1 AND peer = $2 AND position >= $3 ORDER BY position DESC",
            params![self.agent, conversation.to_string(), from as i64],
            bytes / SHORTEST,
            |row| {
                used += row.get::<&str>(0).unwrap_or_default().len().min(transcript::entry_limit(bytes));
                (used <= bytes).then(|| self.entry(conversation, row)).transpose()
            },
        );
        entries.into_iter().rev().flatten().collect()
    }
}

impl QueryRecords for Transaction<'_> {
    fn query(&self, code: Code) -> Option<Query> {
        records::query(self, code)
    }

    fn has_code(&self, code: Code) -> bool {
        self.exists("SELECT 1 FROM queries WHERE code = $1", params![code.0])
    }

    fn free_code(&self, seed: u64) -> Code {
        records::free_code(self, seed)
    }

    fn put_to(&self, person: &Address, listing: Listing, limit: usize) -> Vec<Code> {
        if let Listing::OpenAt(time) | Listing::TimedOutAfter(time) = listing
            && !records::may_be_asked_after(self, person, time)
        {
            return Vec::new();
        }
        let (agent, person) = (self.agent, person.as_str());
        match listing {
            Listing::Open { after } => {
                let Place { opened, code, .. } = after.unwrap_or(Place::TOP);
                self.codes(
                    "SELECT code FROM asked
                     WHERE agent = $1 AND person = $2 AND ended = $3 AND (opened, code) < ($4, $5)
                     ORDER BY opened DESC, code DESC",
                    params![agent, person, Place::TOP.ended, opened, code.0],
                    limit,
                )
            }
            Listing::MostPressing => self.codes(
                "SELECT asked.code FROM asked CROSS JOIN queries
                 WHERE queries.code = asked.code AND asked.agent = $1 AND person = $2 AND ended = $3
                 ORDER BY weighs DESC, rank, asked.opened",
                params![agent, person, Place::TOP.ended],
                limit,
            ),
            Listing::OpenAt(time) => self.codes(
                "SELECT code FROM asked WHERE agent = $1 AND person = $2 AND ended > $3
                 ORDER BY ended DESC, opened DESC",
                params![agent, person, micros(time)],
                limit,
            ),
            Listing::TimedOutAfter(time) => self.codes(
                &format!("SELECT code FROM asked {}
                 WHERE agent = $1 AND person = $2 AND ended > $3 AND timed_out = 1 ORDER BY ended DESC", self.driver.index_hint("asked_timed_out")),
                params![agent, person, micros(time)],
                limit,
            ),
            Listing::Between { low, high, ended_after } => {
                let sql = "SELECT code FROM queries WHERE code BETWEEN $1 AND $2 AND +agent = $3";
                let codes = self.select(sql, params![low.0, high.0, agent], code);
                let fitting = codes.into_iter().filter_map(|code| self.query(code)).filter(|query| {
                    query.asked().iter().any(|asked| asked.person.as_str() == person)
                        && query.end().is_none_or(|end| end.at > ended_after)
                });
                fitting.map(|query| query.code()).take(limit).collect()
            }
        }
    }

    fn load(&self, person: &Address, limit: usize) -> Vec<Code> {
        self.codes(
            "SELECT code FROM asked WHERE agent = $1 AND person = $2 AND ended = $3 AND weighs = 1",
            params![self.agent, person.as_str(), Place::TOP.ended],
            limit,
        )
    }

    fn load_elsewhere(&self, person: &Address, limit: usize) -> usize {
        let sql = "SELECT code FROM agents CROSS JOIN asked
                   WHERE agents.id <> $1 AND agent = agents.id AND person = $2 AND ended = $3 AND weighs = 1";
        self.codes(sql, params![self.agent, person.as_str(), Place::TOP.ended], limit).len()
    }

    fn in_line(&self, team: &str, limit: usize) -> Vec<Code> {
        records::in_line(self, team, limit)
    }

    fn precedents(&self, team: &Team, now: Timestamp) -> Arc<Vec<Precedent>> {
        crate::precedents::of(self, team, now)
    }

    fn history(&self, query: Code) -> Vec<HistoryStep> {
        self.or_doomed(steps(self.driver, query))
    }

    fn replied_to(&self, person: &Address, message_id: &str) -> Option<Code> {
        let sql = "SELECT query FROM inbox WHERE agent = $1 AND sender = $2 AND id = $3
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
            "SELECT 1 FROM outbox WHERE agent = $1 AND id BETWEEN $2 AND $3 LIMIT 1",
            params![self.agent, first, last],
        )
    }
}

impl ReportRecords for Transaction<'_> {
    fn search_ended(
        &self,
        person: &Address,
        after: Option<Place>,
        words: &[&str],
        most: usize,
    ) -> (Vec<Code>, Option<Place>) {
        let Place { ended, opened, code } =
            after.unwrap_or(Place { ended: i64::MAX - 1, ..Place::TOP });
        let rows = self.select_up_to(
            "SELECT ended, asked.opened, asked.code, CASE WHEN $1 = 1 THEN search ELSE '' END FROM asked CROSS JOIN queries
             WHERE queries.code = asked.code AND asked.agent = $2 AND person = $3 AND (ended, asked.opened, asked.code) < ($4, $5, $6)
             ORDER BY ended DESC, asked.opened DESC, asked.code DESC",
            params![!words.is_empty(), self.agent, person.as_str(), ended, opened, code.0],
            most,
            |row| {
                let place = Place { ended: row.get(0)?, opened: row.get(1)?, code: Code(row.get(2)?) };
                let text = unaccented(row.get(3).unwrap_or_default());
                Ok((place, words.iter().all(|word| text.contains(word))))
            },
        );
        let rest = rows.last().filter(|_| rows.len() == most).map(|(place, _)| *place);
        (rows.iter().filter(|(_, fits)| *fits).map(|(place, _)| place.code).collect(), rest)
    }

    fn open_with(&self, team: &str, limit: usize) -> Vec<Code> {
        self.codes(
            "SELECT code FROM queries WHERE agent = $1 AND wake_at IS NOT NULL 
             AND (team = $2 OR code IN (SELECT code FROM later_teams WHERE team = $3))
             ORDER BY rank, wake_at",
            params![self.agent, team, team],
            limit,
        )
    }

    fn measure(&self, scope: &Scope, now: Timestamp) -> Measures {
        self.or_doomed(measured::measure(self.driver, scope, now))
    }
}

impl SavedRecords for Transaction<'_> {
    fn saved(&self, id: Code) -> Option<Saved> {
        self.select(
            "SELECT record FROM answers WHERE id = $1 AND record IS NOT NULL",
            params![id.0],
            |row| Ok(record(row).ok()),
        )
        .pop()?
    }

    fn has_saved(&self, id: Code) -> bool {
        self.exists("SELECT 1 FROM answers WHERE id = $1", params![id.0])
    }

    fn uses(&self, team: &str, kind: UseKind, since: Timestamp) -> (u32, u32) {
        let sql = "SELECT count(*), CAST(coalesce(sum(people), 0) AS BIGINT) FROM uses WHERE team = $1 AND kind = $2 AND at >= $3";
        self.select(sql, params![team, answers::name_of(kind), micros(since)], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })
        .pop()
        .unwrap_or_default()
    }

    fn questions(&self, team: &str, since: Timestamp, limit: usize) -> Vec<String> {
        let questions = self.select_up_to(
            &format!("SELECT content FROM queries {}
             WHERE opened >= $1 AND team = $2 AND kind = 'question' AND owner IS NOT NULL ORDER BY opened DESC", self.driver.index_hint("queries_by_age")),
            params![micros(since), team],
            limit,
            |row| Ok(record::<Content>(row).ok().map(|content| content.question.text)),
        );
        questions.into_iter().flatten().collect()
    }
}

/// How much of the queries' content one look-up reads, so that long questions hold nobody up.
const GAPS_BYTES: usize = 4 * 1024 * 1024;

impl GapRecords for Transaction<'_> {
    fn answered(
        &self,
        team: &str,
        standing: Standing,
        since: Timestamp,
        most: usize,
    ) -> Vec<Query> {
        let sql = format!(
            "SELECT record, content FROM queries JOIN
                 (SELECT code, opened FROM answered_questions WHERE team = $1 AND standing = $2 AND opened >= $3
                  ORDER BY opened DESC LIMIT {most}) AS latest ON latest.code = queries.code
             ORDER BY latest.opened DESC"
        );
        let mut bytes = 0;
        let queries = self.select_while(
            &sql,
            params![team, gaps::name_of(standing), micros(since)],
            most,
            |row| {
                bytes += row.get::<&str>(1).map_or(0, str::len);
                Ok((bytes < GAPS_BYTES).then(|| transaction::query(row).ok()))
            },
        );
        queries.into_iter().flatten().collect()
    }

    fn is_unsettled(&self, team: &str, Code(code): Code) -> bool {
        let sql =
            "SELECT 1 FROM answered_questions WHERE code = $1 AND team = $2 AND standing <> $3";
        self.exists(sql, params![code, team, gaps::name_of(Standing::Settled)])
    }

    fn has_passage(&self, library: &str, text: &str) -> bool {
        let sql = "SELECT 1 FROM passages
                   WHERE library = $1 AND substr(text, 1, 32) = substr($2, 1, 32) AND text = $3 LIMIT 1";
        self.exists(sql, params![library, text, text])
    }
}

impl ReviewRecords for Transaction<'_> {
    fn quality(&self, since: Timestamp) -> Quality {
        self.or_doomed(tallies::quality(self.driver, Some(self.agent), since))
    }

    fn conversations_to_review(&self, most: usize) -> Vec<ConversationRow> {
        let list = |rated, most| {
            self.or_doomed(tallies::list(
                self.driver,
                Some(self.agent),
                (rated, Timestamp::UNIX_EPOCH),
                most,
            ))
        };
        let mut rows = list(Rated::Unhelpful, most);
        rows.extend(list(Rated::NotUnhelpful, most - rows.len()));
        rows
    }

    fn conversation_record(&self, id: &str, most_entries: usize) -> Option<ConversationRecord> {
        // No id has other characters, and PostgreSQL would refuse some.
        id.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(())?;
        self.or_doomed(tallies::read(self.driver, Some(self.agent), id, most_entries))
    }
}

impl ChatRecords for Transaction<'_> {
    fn chat_lines(&self, visitor: &Address, after: u64) -> (Vec<ChatLine>, bool) {
        web_chat::page(self, visitor, after)
    }

    fn first_chat_line(&self, visitor: &Address) -> Option<u64> {
        web_chat::first_position(self, visitor)
    }
}

impl TakeoverRecords for Transaction<'_> {
    fn takeovers(&self) -> Vec<Takeover> {
        records::takeovers(self)
    }
}
