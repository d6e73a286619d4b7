//! The SQL behind saved answers. Every change to one takes the next number, by which indexes follow.

use handraise_xmpp::Code;
use rusqlite::{Row, params};

use super::transaction::{SqliteTransaction, json, micros, unreadable};
use crate::{
    saved::{Meaning, Meanings, Revision},
    store::Changes,
};

const NEXT: &str = "(SELECT coalesce(max(change), 0) + 1 FROM answers)";

impl SqliteTransaction<'_> {
    pub(super) fn revisions(&self, after: u64) -> Vec<Revision> {
        let sql = "SELECT change, id, team, record, meaning FROM answers WHERE change > ? ORDER BY change, rowid";
        let read = |row: &Row| {
            let record = row.get_ref(3)?.as_str_or_null()?;
            Ok(Revision {
                change: row.get::<_, i64>(0)? as u64,
                id: Code(row.get(1)?),
                team: row.get(2)?,
                saved: record.map(serde_json::from_str).transpose().map_err(unreadable)?,
                meaning: row.get_ref(4)?.as_blob_or_null()?.map(Meaning::from_bytes),
            })
        };
        self.select(sql, [after as i64], read)
    }

    pub(super) fn stored_probe(&self) -> Option<Meaning> {
        self.select("SELECT probe FROM embedder", [], |row| {
            Ok(Meaning::from_bytes(row.get_ref(0)?.as_blob()?))
        })
        .pop()
    }

    pub(super) fn apply_to_answers(
        &self,
        changes: &Changes,
        now: jiff::Timestamp,
    ) -> rusqlite::Result<()> {
        for (saved, origin) in &changes.saved {
            let sql = format!(
                "INSERT INTO answers VALUES (?, ?, {NEXT}, ?, ?, NULL) ON CONFLICT (id) DO UPDATE
                 SET change = excluded.change, record = excluded.record, origin = coalesce(excluded.origin, origin),
                     meaning = iif(record ->> 'question' = excluded.record ->> 'question', meaning, NULL)"
            );
            self.execute(&sql, params![saved.id.0, saved.team, origin, json(saved)?])?;
        }
        if let Some(Code(id)) = changes.retired {
            self.execute(
                &format!(
                    "UPDATE answers SET change = {NEXT}, record = NULL, meaning = NULL WHERE id = ?"
                ),
                [id],
            )?;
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

    fn keep_meanings(&self, meanings: &Meanings, ids: &[Code]) -> rusqlite::Result<()> {
        if !self.stored_probe().is_some_and(|probe| meanings.is_by(&probe)) {
            self.execute(
                "INSERT OR REPLACE INTO embedder VALUES (0, ?)",
                [meanings.probe.bytes()],
            )?;
            self.execute(
                &format!(
                    "UPDATE answers SET change = {NEXT}, meaning = NULL WHERE meaning IS NOT NULL"
                ),
                [],
            )?;
        }
        // It may have been reworded while the model worked.
        let sql = format!(
            "UPDATE answers SET change = {NEXT}, meaning = ? WHERE id = ? AND record ->> 'question' = ?"
        );
        let mut pairs = ids.iter().zip(&meanings.texts);
        pairs.try_for_each(|(id, (question, meaning))| {
            self.execute(&sql, params![meaning.bytes(), id.0, question])
        })
    }
}
