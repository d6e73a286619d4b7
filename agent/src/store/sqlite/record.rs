//! Reads the record without the store's lock, so it works while agents run.

use std::{io, path::Path};

use handraise_xmpp::Code;
use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, OpenFlags, params};

use super::{
    MIGRATIONS, format_of,
    transaction::{hour, record, unreadable},
};
use crate::{
    history::{Step, What},
    measuring::{Meter, Scope, Trail},
    query::Query,
    record::{Entry, Filter, Summary, Tokens},
    store::StoreError,
};

pub struct Record(Connection);

impl Record {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        if !path.exists() {
            return Err(StoreError::Missing(path.to_owned()));
        }
        let cannot = |error: rusqlite::Error| StoreError::Open {
            path: path.to_owned(),
            why: error.to_string(),
        };
        let connection =
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(cannot)?;
        match format_of(&connection, path)? {
            format if format == MIGRATIONS.len() => Ok(Self(connection)),
            _ => Err(StoreError::Missing(path.to_owned())),
        }
    }

    /// Visits the queries in the order that they were opened, one in memory at a time.
    pub fn each<E: From<StoreError> + From<io::Error>>(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(Entry) -> io::Result<()>,
    ) -> Result<(), E> {
        let mut statement = self.0.prepare(
            "SELECT record, jid, queries.id FROM queries JOIN agents ON agents.id = agent
             WHERE queries.id IN (
                 SELECT id FROM queries
                 WHERE (NOT ?1 OR wake_at IS NOT NULL) AND (?2 IS NULL OR team = ?2) AND code BETWEEN ?3 AND ?4
                 ORDER BY id DESC LIMIT ?5
             ) ORDER BY queries.id",
        ).map_err(StoreError::from)?;
        let (low, high) = filter.codes.map_or((0, u32::MAX), |(low, high)| (low.0, high.0));
        let parameters =
            params![filter.only_open, filter.team, low, high, filter.limit.map_or(-1, i64::from)];
        let entries = statement.query_map(parameters, |row| {
            let query: Query = record(row)?;
            let history = steps(&self.0, row.get(2)?, query.code)?;
            Ok(Entry::new(row.get(1)?, query, history))
        });
        for entry in entries.map_err(StoreError::from)? {
            visit(entry.map_err(StoreError::from)?)?;
        }
        Ok(())
    }

    pub fn summary(&self, scope: &Scope, now: Timestamp) -> Result<Summary, StoreError> {
        let (mut summary, mut meter) = (Summary::default(), Meter::new(scope, now));
        trails(&self.0, scope, |trail| {
            let mut whats = trail.steps.iter().map(|step| step.what);
            let outcome = whats.clone().find(|what| what.is_outcome()).map_or("open", What::as_str);
            *summary
                .kinds
                .entry(trail.kind.clone())
                .or_default()
                .entry(outcome.to_owned())
                .or_default() += 1;
            summary.total += 1;
            summary.followed_the_ai +=
                u32::from(whats.clone().any(|what| what == What::FollowedTheAi));
            summary.overruled_the_ai += u32::from(whats.any(|what| what == What::OverruledTheAi));
            meter.add(trail);
        })?;
        let mut tokens = self.0.prepare("SELECT model, sum(calls), sum(input), sum(output) FROM tokens WHERE hour >= ? GROUP BY model ORDER BY model")?;
        let tokens = tokens.query_map([scope.since.map_or(0, hour)], |row| {
            Ok(Tokens {
                model: row.get(0)?,
                calls: row.get(1)?,
                input: row.get(2)?,
                output: row.get(3)?,
            })
        })?;
        Ok(Summary {
            measures: meter.finish(),
            tokens: tokens.collect::<Result<_, _>>()?,
            ..summary
        })
    }
}

/// Visits the history of each query in the scope.
pub(super) fn trails(
    connection: &Connection,
    scope: &Scope,
    mut visit: impl FnMut(&Trail),
) -> rusqlite::Result<()> {
    let mut queries = connection.prepare_cached(
        "SELECT id, code, kind, team, target FROM queries INDEXED BY queries_by_age
         WHERE opened >= ?",
    )?;
    let mut rows = queries.query(params![scope.since.map_or(0, Timestamp::as_microsecond)])?;
    while let Some(row) = rows.next()? {
        let trail = Trail {
            kind: row.get(2)?,
            team: row.get(3)?,
            target: row.get::<_, Option<i64>>(4)?.map(SignedDuration::from_micros),
            steps: steps(connection, row.get(0)?, Code(row.get(1)?))?,
        };
        if scope.takes(&trail) {
            visit(&trail);
        }
    }
    Ok(())
}

pub(super) fn steps(connection: &Connection, id: i64, query: Code) -> rusqlite::Result<Vec<Step>> {
    let sql = "SELECT at, what, who, team FROM history WHERE query = ? ORDER BY rowid";
    let read = |row: &rusqlite::Row| {
        let unknown = || unreadable(io::Error::other("a step of an unknown kind"));
        Ok(Step {
            query,
            at: Timestamp::from_microsecond(row.get(0)?).map_err(unreadable)?,
            what: What::named(row.get_ref(1)?.as_str()?).ok_or_else(unknown)?,
            who: row
                .get_ref(2)?
                .as_str_or_null()?
                .map(str::parse)
                .transpose()
                .map_err(unreadable)?,
            team: row.get(3)?,
        })
    };
    connection.prepare_cached(sql)?.query_map([id], read)?.collect()
}
