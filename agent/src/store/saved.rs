//! The SQL behind saved answers. Every change to one takes the next number, by which indexes follow.

use handraise_xmpp::Code;

use super::{
    Changes, damaged,
    driver::{Lock, Result, Row, params},
    transaction::{Transaction, json, micros},
};
use crate::saved::{Meaning, Meanings, Revision};

const NEXT: &str = "(SELECT coalesce(max(change), 0) + 1 FROM answers)";

impl Transaction<'_> {
    pub fn saved_since(&self, change: u64) -> Vec<Revision> {
        let sql = "SELECT change, id, team, record, meaning FROM answers WHERE change > ? ORDER BY change";
        let read = |row: &Row| {
            Ok(Revision {
                change: row.get(0)?,
                id: Code(row.get(1)?),
                team: row.get(2)?,
                saved: row
                    .get::<Option<&str>>(3)?
                    .map(serde_json::from_str)
                    .transpose()
                    .map_err(damaged)?,
                meaning: row.get::<Option<&[u8]>>(4)?.map(Meaning::from_bytes),
            })
        };
        self.select(sql, params![change as i64], read)
    }

    /// Names the model that the stored meanings are by.
    pub fn probe(&self) -> Option<Meaning> {
        self.select("SELECT probe FROM embedder", &[], |row| row.get(0).map(Meaning::from_bytes))
            .pop()
    }

    /// Of every row that was ever imported for a team.
    pub fn origins(&self, team: &str) -> Vec<Vec<u8>> {
        let sql = "SELECT origin FROM answers WHERE team = ? AND origin IS NOT NULL";
        self.select(sql, params![team], |row| row.get(0).map(<[u8]>::to_vec))
    }

    /// Under the lock, so that changes are committed in the order of their numbers.
    fn change_answers(&self, sql: &str, values: &[super::driver::Value]) -> Result<()> {
        self.driver.lock(Lock::Answers)?;
        self.execute(sql, values)
    }

    pub(super) fn apply_to_answers(&self, changes: &Changes, now: jiff::Timestamp) -> Result<()> {
        for (saved, origin) in &changes.saved {
            let sql = format!(
                "INSERT INTO answers VALUES (?, ?, {NEXT}, ?, ?, ?, NULL) ON CONFLICT (id) DO UPDATE
                 SET change = excluded.change, question = excluded.question, record = excluded.record,
                     origin = coalesce(excluded.origin, answers.origin),
                     meaning = CASE WHEN answers.question = excluded.question THEN answers.meaning END"
            );
            self.change_answers(
                &sql,
                params![saved.id.0, saved.team, origin, saved.question, json(saved)?],
            )?;
        }
        if let Some(Code(id)) = changes.retired {
            let sql = format!(
                "UPDATE answers SET change = {NEXT}, question = NULL, record = NULL, meaning = NULL WHERE id = ?"
            );
            self.change_answers(&sql, params![id])?;
        }
        for used in &changes.uses {
            self.execute(
                "INSERT INTO uses VALUES (?, ?, ?, ?)",
                params![used.team, used.kind.as_str(), micros(now), used.people],
            )?;
        }
        changes
            .meanings
            .as_ref()
            .map_or(Ok(()), |(meanings, ids)| self.keep_meanings(meanings, ids))
    }

    fn keep_meanings(&self, meanings: &Meanings, ids: &[Code]) -> Result<()> {
        if !self.probe().is_some_and(|probe| meanings.is_by(&probe)) {
            let sql = "INSERT INTO embedder VALUES (0, ?) ON CONFLICT (id) DO UPDATE SET probe = excluded.probe";
            self.change_answers(sql, params![meanings.probe.bytes()])?;
            self.change_answers(
                &format!(
                    "UPDATE answers SET change = {NEXT}, meaning = NULL WHERE meaning IS NOT NULL"
                ),
                &[],
            )?;
        }
        // It may have been reworded while the model worked.
        let sql = format!(
            "UPDATE answers SET change = {NEXT}, meaning = ? WHERE id = ? AND question = ?"
        );
        let mut pairs = ids.iter().zip(&meanings.texts);
        pairs.try_for_each(|(id, (question, meaning))| {
            self.change_answers(&sql, params![meaning.bytes(), id.0, question])
        })
    }
}
