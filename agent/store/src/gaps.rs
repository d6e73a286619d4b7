//! The SQL behind gaps and reviews: a list of the plain questions that people have answered, each
//! with where it stands. The list holds no words, and an erased query leaves it.

use handraise_core::gaps::{Standing, first_standing};
use handraise_core::query::Query;
use handraise_protocol::Code;

use crate::Transaction;
use crate::driver::{Result, params};
use crate::transaction::micros;

pub(crate) fn name_of(standing: Standing) -> &'static str {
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
