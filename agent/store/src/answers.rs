//! The SQL behind saved answers. Changes are numbered in order, so that indexes can catch up.

use handraise_core::saved::{SavedChanges, UseKind};
use handraise_protocol::{Code, saved::Saved};
use handraise_search::{AnswerSource, Embedding, Embeddings, PAGE, Revision};
use jiff::Timestamp;

use super::driver::params;
use crate::driver::{Lock, Result, Row};
use crate::transaction::micros;
use crate::{Store, Transaction, damaged, format};

const NEXT: &str = "(SELECT coalesce(max(change), 0) + 1 FROM answers)";

impl Store {
    /// Reads saved answers. On a read-only store this takes no lock, so it delays no agent.
    pub fn read_answers<T>(&mut self, read: impl FnOnce(&Transaction) -> T) -> Result<T> {
        let transaction = self.begin_unlocked(0)?;
        let result = read(&transaction);
        transaction.commit().map(|()| result)
    }
}

pub(crate) fn name_of(kind: UseKind) -> &'static str {
    match kind {
        UseKind::Offered => "offered",
        UseKind::Used => "used",
        UseKind::AskedAfter => "asked_after",
    }
}

/// An answer whose row does not parse counts as retired, so that it stops nothing else.
fn revision(row: &Row) -> Result<Revision> {
    let id = Code(row.get(1).unwrap_or_default());
    let contents = || -> Result<_> {
        let (_, team) = (row.get::<u32>(1)?, row.get::<String>(2)?);
        let record = row.get::<Option<&str>>(3)?;
        // Serde's message could repeat the answer's words, which the log must not hold.
        let saved =
            record.map(serde_json::from_str).transpose().map_err(|_| damaged("its record"))?;
        Ok((team, saved))
    };
    let (team, saved) = contents().unwrap_or_else(|_| {
        tracing::error!(
            "the saved answer {id} is skipped, since its row in the store is damaged. Remove it with `handraise answers retire {id}`, and save it again."
        );
        (row.get(2).unwrap_or_default(), None)
    });
    Ok(Revision {
        change: row.get(0)?,
        id,
        team,
        saved,
        embedding: row.get::<&[u8]>(4).ok().map(Embedding::from_bytes),
        origin: row.get::<&[u8]>(5).ok().map(<[u8]>::to_vec),
        source: row.get(6).ok(),
    })
}

impl Transaction<'_> {
    /// An answer that changes while this is read can come twice, the newer revision last.
    pub fn all_saved_since(&self, change: u64) -> impl Iterator<Item = Revision> {
        let next = |page: &Vec<Revision>| {
            Some(self.saved_since(page.last().filter(|_| page.len() >= PAGE)?.change))
        };
        std::iter::successors(Some(self.saved_since(change)), next).flatten()
    }

    /// Whether a team has this answer and has not retired it.
    pub fn has_answer(&self, team: &str, Code(id): Code) -> bool {
        let sql = "SELECT 1 FROM answers WHERE id = $1 AND team = $2 AND record IS NOT NULL";
        self.exists(sql, params![id, team])
    }

    /// Changes answers under the lock, so that changes commit in the order of their numbers.
    fn change_answers(&self, sql: &str, values: &[super::driver::Value]) -> Result<()> {
        self.driver.lock(Lock::Answers)?;
        self.execute(sql, values)
    }

    /// Stores an answer. `origin` identifies the row that it is imported from.
    pub(crate) fn save_answer(&self, saved: &Saved, origin: Option<Vec<u8>>) -> Result<()> {
        let sql = format!(
                "INSERT INTO answers (id, team, change, origin, question, record)
                 VALUES ($1, $2, {NEXT}, $3, $4, $5) ON CONFLICT (id) DO UPDATE
                 SET change = excluded.change, question = excluded.question, record = excluded.record,
                     origin = coalesce(excluded.origin, answers.origin),
                     meaning = CASE WHEN answers.question = excluded.question THEN answers.meaning END"
            );
        self.change_answers(
            &sql,
            params![
                saved.id.0,
                saved.team,
                origin,
                saved.question,
                format::to_json(saved.clone())?
            ],
        )
    }

    pub fn retire_answer(&self, Code(id): Code) -> Result<()> {
        let sql = format!(
            "UPDATE answers SET change = {NEXT}, question = NULL, record = NULL, meaning = NULL WHERE id = $1"
        );
        self.change_answers(&sql, params![id])
    }

    /// Notes which file an answer comes from. No index needs to hear of that.
    pub(crate) fn set_source(&self, Code(id): Code, source: &str) -> Result<()> {
        self.change_answers("UPDATE answers SET source = $1 WHERE id = $2", params![source, id])
    }

    /// Retires an answer whose row has left its file. If the row returns, it is imported again.
    pub(crate) fn retire_imported(&self, id: Code) -> Result<()> {
        self.retire_answer(id)?;
        self.execute("UPDATE answers SET origin = NULL, source = NULL WHERE id = $1", params![id.0])
    }

    pub(crate) fn apply_to_answers(&self, changes: SavedChanges, now: Timestamp) -> Result<()> {
        changes.saved.iter().try_for_each(|saved| self.save_answer(saved, None))?;
        changes.retired.into_iter().try_for_each(|id| self.retire_answer(id))?;
        for used in &changes.uses {
            self.execute(
                "INSERT INTO uses VALUES ($1, $2, $3, $4)",
                params![used.team, name_of(used.kind), micros(now), used.people],
            )?;
        }
        Ok(())
    }

    /// Stores the embeddings of these answers. If their model is a new one, all others are dropped.
    pub fn keep_embeddings(&self, embeddings: &Embeddings, ids: &[Code]) -> Result<()> {
        if !self.probe().is_some_and(|probe| embeddings.is_by(&probe)) {
            let sql = "INSERT INTO embedder VALUES (0, $1) ON CONFLICT (id) DO UPDATE SET probe = excluded.probe";
            self.change_answers(sql, params![embeddings.probe.bytes()])?;
            self.change_answers(
                &format!(
                    "UPDATE answers SET change = {NEXT}, meaning = NULL WHERE meaning IS NOT NULL"
                ),
                &[],
            )?;
        }
        // It may have been reworded while the model worked.
        let sql = format!(
            "UPDATE answers SET change = {NEXT}, meaning = $1 WHERE id = $2 AND question = $3"
        );
        let mut pairs = ids.iter().zip(&embeddings.texts);
        pairs.try_for_each(|(id, (question, embedding))| {
            self.change_answers(&sql, params![embedding.bytes(), id.0, question])
        })
    }
}

impl AnswerSource for Transaction<'_> {
    fn saved_since(&self, change: u64) -> Vec<Revision> {
        let sql = format!(
            "SELECT change, id, team, record, meaning, origin, source FROM answers WHERE change > $1 AND change <=
                 (SELECT max(change) FROM (SELECT change FROM answers WHERE change > $2 ORDER BY change LIMIT {PAGE}) AS page)
             ORDER BY change"
        );
        self.select(&sql, params![change as i64, change as i64], revision)
    }

    fn probe(&self) -> Option<Embedding> {
        self.select("SELECT probe FROM embedder", &[], |row| row.get(0).map(Embedding::from_bytes))
            .pop()
    }
}
