//! The SQL behind gaps and reviews: a list of the plain questions that people have answered, each
//! with where it stands. The list holds no words, and an erased query leaves it.

use handraise_core::gaps::{GapRecords, Standing, first_standing};
use handraise_core::query::Query;
use handraise_protocol::Code;
use jiff::Timestamp;

use crate::Transaction;
use crate::driver::{Result, params};
use crate::transaction::{self, micros};

/// How much of the queries' content one look-up reads, so that long questions hold nobody up.
const MOST_BYTES: usize = 4 * 1024 * 1024;

fn name_of(standing: Standing) -> &'static str {
    match standing {
        Standing::Gap => "gap",
        Standing::Review => "review",
        Standing::Settled => "settled",
    }
}

/// Lists a query once it is answered, and takes it off the list once it is erased.
pub(crate) fn follow(store: &Transaction, query: &Query) -> Result<()> {
    let Code(code) = query.code();
    if query.is_erased() {
        return store.execute("DELETE FROM answered_questions WHERE code = $1", params![code]);
    }
    let Some((team, standing)) = first_standing(query) else { return Ok(()) };
    store.execute(
        "INSERT INTO answered_questions VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        params![code, team, name_of(standing), micros(query.opened())],
    )
}

pub(crate) fn set_standing(store: &Transaction, Code(code): Code, to: Standing) -> Result<()> {
    let sql = "UPDATE answered_questions SET standing = $1 WHERE code = $2";
    store.execute(sql, params![name_of(to), code])
}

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
        let queries =
            self.select_while(&sql, params![team, name_of(standing), micros(since)], most, |row| {
                bytes += row.get::<&str>(1).map_or(0, str::len);
                Ok((bytes < MOST_BYTES).then(|| transaction::query(row).ok()))
            });
        queries.into_iter().flatten().collect()
    }

    fn is_unsettled(&self, team: &str, Code(code): Code) -> bool {
        let sql =
            "SELECT 1 FROM answered_questions WHERE code = $1 AND team = $2 AND standing <> $3";
        self.exists(sql, params![code, team, name_of(Standing::Settled)])
    }

    fn has_passage(&self, library: &str, text: &str) -> bool {
        let sql = "SELECT 1 FROM passages
                   WHERE library = $1 AND substr(text, 1, 32) = substr($2, 1, 32) AND text = $3 LIMIT 1";
        self.exists(sql, params![library, text, text])
    }
}
