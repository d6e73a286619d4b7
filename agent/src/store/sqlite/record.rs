//! Reads the record without the store's lock, so it works while agents run.

use std::{io, path::Path};

use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags, params};

use super::{MIGRATIONS, format_of, transaction::record};
use crate::{
    record::{Entry, Filter, Happening, Summary},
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
            Ok(Entry::new(row.get(1)?, record(row)?, self.history(row.get(2)?)?))
        });
        for entry in entries.map_err(StoreError::from)? {
            visit(entry.map_err(StoreError::from)?)?;
        }
        Ok(())
    }

    fn history(&self, query: i64) -> rusqlite::Result<Vec<Happening>> {
        let mut statement = self
            .0
            .prepare_cached("SELECT at, what, who FROM history WHERE query = ? ORDER BY rowid")?;
        let happenings = statement.query_map([query], |row| {
            let at = Timestamp::from_microsecond(row.get(0)?).unwrap_or_default();
            Ok(Happening { at, what: row.get(1)?, who: row.get(2)? })
        });
        happenings?.collect()
    }

    pub fn summary(&self) -> Result<Summary, StoreError> {
        let mut statement = self.0.prepare(
            "SELECT kind, coalesce(what, 'open'), count(*) FROM queries LEFT JOIN history ON query = id
             AND what IN ('answered', 'approved', 'modified', 'rejected', 'timed_out', 'undeliverable',
                          'withdrawn', 'followed_the_ai', 'overruled_the_ai')
             GROUP BY 1, 2",
        )?;
        let mut summary = Summary::default();
        for row in statement.query_map([], |row| {
            Ok((row.get(0)?, row.get::<_, String>(1)?, row.get::<_, u32>(2)?))
        })? {
            let (kind, what, count) = row?;
            match what.as_str() {
                "followed_the_ai" => summary.followed_the_ai += count,
                "overruled_the_ai" => summary.overruled_the_ai += count,
                _ => {
                    summary.total += count;
                    summary.kinds.entry(kind).or_default().insert(what, count);
                }
            }
        }
        Ok(summary)
    }
}
