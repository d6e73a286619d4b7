//! The SQL behind conversations' figures, ratings and reviews. With no agent, a read covers them all.

use handraise_core::conversation::tally::TallyChange;
use handraise_core::model::transcript::Entry;
use handraise_core::view::reviews::ConversationRecord;
use handraise_protocol::Address;
use handraise_protocol::quality::{
    ConversationFigures, ConversationRow, Quality, Rating, Reading, Tokens,
};
use jiff::Timestamp;

use crate::driver::{Driver, Result, Row, Value, params};
use crate::transaction::{hour, micros, record, time};
use crate::{Transaction, damaged};

const READINGS_SHOWN: usize = 50;
/// How many entries before a conversation are searched for private answers. It is bounded because the
/// agent serves nobody else during that search.
const EARLIER_ENTRIES: i64 = 1_000;
const ROWS: &str = "SELECT tallies.id, jid, owner, began, has_person, rating,
        (SELECT count(*) FROM readings WHERE tally = tallies.id), first_entry, agent
    FROM tallies JOIN agents ON agents.id = agent WHERE owner IS NOT NULL";

pub(crate) fn apply(store: &Transaction, change: TallyChange, now: Timestamp) -> Result<()> {
    let set = |what: &str, id: String| {
        store.execute(&format!("UPDATE tallies SET {what} WHERE id = $1"), params![id])
    };
    match change {
        TallyChange::Begin { id, user, first_entry } => store.execute(
            "INSERT INTO tallies (id, agent, owner, began, first_entry) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT DO NOTHING",
            params![id, store.agent, user.as_str(), micros(now), first_entry as i64],
        ),
        TallyChange::AskedTeam(id) => set("has_person = 1", id),
        TallyChange::AskedAfterReply(id) => set("asked_after_reply = 1", id),
        TallyChange::Cited(id) => set("citing_replies = citing_replies + 1", id),
        TallyChange::Rated { user, entry, rating } => rate(store, &user, entry as i64, rating, now),
        TallyChange::Read { id, by } => store.execute(
            "INSERT INTO readings VALUES ($1, $2, $3)",
            params![id, by.as_str(), micros(now)],
        ),
    }
}

fn rate(
    store: &Transaction,
    user: &Address,
    entry: i64,
    rating: Option<Rating>,
    now: Timestamp,
) -> Result<()> {
    let sql = "SELECT id FROM tallies WHERE agent = $1 AND owner = $2 AND first_entry <= $3
               ORDER BY first_entry DESC LIMIT 1";
    let found =
        store.select(sql, params![store.agent, user.as_str(), entry], |row| row.get::<String>(0));
    let Some(id) = found.first() else { return Ok(()) };
    match rating {
        // A reaction that repeats a verdict keeps its comment.
        Some(Rating { is_helpful, comment }) => store.execute(
            "INSERT INTO ratings VALUES ($1, $2, $3, $4, $5) ON CONFLICT (tally, entry) DO UPDATE
             SET is_helpful = excluded.is_helpful, at = excluded.at, comment = CASE
                 WHEN excluded.comment = '' AND excluded.is_helpful = ratings.is_helpful THEN ratings.comment
                 ELSE excluded.comment END",
            params![id, entry, is_helpful, comment, micros(now)],
        ),
        None => store.execute("DELETE FROM ratings WHERE tally = $1 AND entry = $2", params![id, entry]),
    }?;
    store.execute(
        "UPDATE tallies SET rating = (SELECT is_helpful FROM ratings WHERE tally = tallies.id ORDER BY at DESC LIMIT 1)
         WHERE id = $1",
        params![id],
    )
}

pub(crate) fn erase(store: &Transaction, user: &Address) -> Result<()> {
    erase_where(store, "owner = $2", params![store.agent, user.as_str()])
}

pub fn prune(store: &Transaction, before: Timestamp) -> Result<()> {
    erase_where(store, "owner IS NOT NULL AND began < $2", params![store.agent, micros(before)])
}

fn erase_where(store: &Transaction, condition: &str, values: &[Value]) -> Result<()> {
    let own = format!("agent = $1 AND {condition}");
    store.execute(
        &format!("DELETE FROM ratings WHERE tally IN (SELECT id FROM tallies WHERE {own})"),
        values,
    )?;
    store.execute(&format!("UPDATE tallies SET owner = NULL WHERE {own}"), values)
}

fn of_agent(agent: Option<i64>) -> String {
    agent.map(|agent| format!("AND agent = {agent}")).unwrap_or_default()
}

/// Tokens are counted by the whole hour.
pub(crate) fn quality(
    driver: &dyn Driver,
    agent: Option<i64>,
    since: Timestamp,
) -> Result<Quality> {
    let own = of_agent(agent);
    let sql = format!(
        "SELECT count(*), count(CASE WHEN has_person = 0 THEN 1 END), count(CASE WHEN rating = 1 THEN 1 END),
                count(CASE WHEN rating = 0 THEN 1 END), count(CASE WHEN asked_after_reply = 1 THEN 1 END),
                CAST(coalesce(sum(citing_replies), 0) AS BIGINT)
         FROM tallies WHERE began >= $1 {own}"
    );
    let mut figures = driver.select(&sql, params![micros(since)], |row| {
        Ok(ConversationFigures {
            total: row.get(0)?,
            without_a_person: row.get(1)?,
            helpful: row.get(2)?,
            unhelpful: row.get(3)?,
            asked_for_a_person_after_a_reply: row.get(4)?,
            replies_with_a_citation: row.get(5)?,
        })
    })?;
    let sql = format!(
        "SELECT model, CAST(sum(calls) AS BIGINT), CAST(sum(input) AS BIGINT), CAST(sum(output) AS BIGINT)
         FROM tokens WHERE hour >= $1 {own} GROUP BY model ORDER BY model"
    );
    let tokens = driver.select(&sql, params![hour(since)], |row| {
        let (model, calls, input, output) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
        Ok(Tokens { model, calls, input, output, cost: None })
    })?;
    Ok(Quality { conversations: figures.pop().unwrap_or_default(), tokens })
}

/// Which conversations to list.
#[derive(Clone, Copy)]
pub enum Rated {
    Any,
    Unhelpful,
    NotUnhelpful,
}

/// The newest first.
pub(crate) fn list(
    driver: &dyn Driver,
    agent: Option<i64>,
    (rated, since): (Rated, Timestamp),
    most: usize,
) -> Result<Vec<ConversationRow>> {
    let rated = match rated {
        Rated::Any => "",
        Rated::Unhelpful => "AND rating = 0",
        Rated::NotUnhelpful => "AND coalesce(rating, 1) = 1",
    };
    let sql =
        format!("{ROWS} {} {rated} AND began >= $1 ORDER BY began DESC LIMIT $2", of_agent(agent));
    let most = i64::try_from(most).unwrap_or(i64::MAX);
    let rows = driver.select(&sql, params![micros(since), most], |own| Ok(row(own).ok()))?;
    Ok(rows.into_iter().flatten().collect())
}

fn address(row: &Row, at: usize) -> Result<Address> {
    row.get::<&str>(at)?.parse().map_err(damaged)
}

fn row(row: &Row) -> Result<ConversationRow> {
    Ok(ConversationRow {
        id: row.get(0)?,
        agent: address(row, 1)?,
        user: address(row, 2)?,
        began: time(row, 3)?,
        has_person: row.get::<i64>(4)? == 1,
        is_helpful: row.get::<Option<i64>>(5)?.map(|rating| rating == 1),
        is_read: row.get::<i64>(6)? > 0,
    })
}

/// An entry that cannot be read is left out.
pub(crate) fn read(
    driver: &dyn Driver,
    agent: Option<i64>,
    id: &str,
    most_entries: usize,
) -> Result<Option<ConversationRecord>> {
    let sql = format!("{ROWS} {} AND tallies.id = $1", of_agent(agent));
    let found = driver.select(&sql, params![id], |own| {
        Ok((row(own).ok(), own.get::<i64>(7)?, own.get::<i64>(8)?))
    })?;
    let Some((Some(row), first, agent)) = found.into_iter().next() else { return Ok(None) };
    let sql =
        "SELECT min(first_entry) FROM tallies WHERE agent = $1 AND owner = $2 AND first_entry > $3";
    let next = driver
        .select(sql, params![agent, row.user.as_str(), first], |own| own.get::<Option<i64>>(0))?;
    let until = next.into_iter().flatten().next().unwrap_or(i64::MAX);
    let limit = i64::try_from(most_entries.saturating_add(1)).unwrap_or(i64::MAX);
    let mut entries = driver.select(
        "SELECT record, position FROM entries WHERE agent = $1 AND peer = $2 AND position >= $3 AND position < $4
         ORDER BY position DESC LIMIT $5",
        params![agent, row.user.as_str(), first, until, limit],
        |own| Ok(Some(own.get::<u64>(1)?).zip(record(own).ok())),
    )?;
    let is_cut = entries.len() > most_entries;
    entries.truncate(most_entries);
    let entries: Vec<_> = entries.into_iter().rev().flatten().collect();
    let earlier_private = match entries.first() {
        Some((first, _)) => private_results_before(driver, agent, &row.user, *first as i64)?,
        None => Vec::new(),
    };
    let sql = "SELECT entry, is_helpful, comment FROM ratings WHERE tally = $1";
    let ratings = driver.select(sql, params![id], |own| {
        Ok((own.get(0)?, Rating { is_helpful: own.get::<i64>(1)? == 1, comment: own.get(2)? }))
    })?;
    let sql = format!(
        "SELECT reviewer, at FROM readings WHERE tally = $1 ORDER BY at DESC LIMIT {READINGS_SHOWN}"
    );
    let readings = driver
        .select(&sql, params![id], |own| Ok(Reading { by: address(own, 0)?, at: time(own, 1)? }))?;
    let ratings = ratings.into_iter().collect();
    Ok(Some(ConversationRecord { row, entries, is_cut, earlier_private, ratings, readings }))
}

fn private_results_before(
    driver: &dyn Driver,
    agent: i64,
    user: &Address,
    position: i64,
) -> Result<Vec<Entry>> {
    // A quotation mark inside a text is stored escaped, so only the key itself matches.
    let sql = r#"SELECT record FROM entries WHERE agent = $1 AND peer = $2 AND position >= $3 AND position < $4
        AND record LIKE '%"source":"private"%'"#;
    let from = position - EARLIER_ENTRIES;
    let found = driver
        .select(sql, params![agent, user.as_str(), from, position], |own| Ok(record(own).ok()))?;
    Ok(found.into_iter().flatten().collect())
}
