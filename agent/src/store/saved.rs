//! The SQL behind saved answers. Every change to one takes the next number, by which indexes follow.

use handraise_xmpp::Code;

use super::{
    Changes, Store, damaged,
    driver::{Lock, Result, Row, params},
    transaction::{Transaction, json, micros},
};
use crate::saved::{Meaning, Meanings, PAGE, Revision};

const NEXT: &str = "(SELECT coalesce(max(change), 0) + 1 FROM answers)";

impl Store {
    /// On a store that was opened for reading, this takes no lock and so holds up no agent.
    pub fn read_answers<T>(&mut self, read: impl FnOnce(&Transaction) -> T) -> Result<T> {
        let transaction = Transaction::begin(&*self.driver, 0)?;
        let result = read(&transaction);
        transaction.commit().map(|()| result)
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
        meaning: row.get::<&[u8]>(4).ok().map(Meaning::from_bytes),
        origin: row.get::<&[u8]>(5).ok().map(<[u8]>::to_vec),
    })
}

impl Transaction<'_> {
    /// The next page of changes. It is longer only where several rows share its last number.
    pub fn saved_since(&self, change: u64) -> Vec<Revision> {
        let sql = format!(
            "SELECT change, id, team, record, meaning, origin FROM answers WHERE change > ? AND change <=
                 (SELECT max(change) FROM (SELECT change FROM answers WHERE change > ? ORDER BY change LIMIT {PAGE}) AS page)
             ORDER BY change"
        );
        self.select(&sql, params![change as i64, change as i64], revision)
    }

    /// An answer that changes while this is read can come twice, the newer revision last.
    pub fn all_saved_since(&self, change: u64) -> impl Iterator<Item = Revision> {
        let next = |page: &Vec<Revision>| {
            Some(self.saved_since(page.last().filter(|_| page.len() >= PAGE)?.change))
        };
        std::iter::successors(Some(self.saved_since(change)), next).flatten()
    }

    /// Whether a team has this answer and has not retired it.
    pub fn has_answer(&self, team: &str, Code(id): Code) -> bool {
        let sql = "SELECT 1 FROM answers WHERE id = ? AND team = ? AND record IS NOT NULL";
        self.exists(sql, params![id, team])
    }

    /// Names the model that the stored meanings are by.
    pub fn probe(&self) -> Option<Meaning> {
        self.select("SELECT probe FROM embedder", &[], |row| row.get(0).map(Meaning::from_bytes))
            .pop()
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
