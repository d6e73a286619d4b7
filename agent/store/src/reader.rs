//! Reads queries and their figures without any lock, so it works while agents run. It reads a page at a time.

use std::io;

use crate::tallies::{self, Rated};
use handraise_core::history::{HistoryStep, Reason, StepKind};
use handraise_core::view::measures::{MeasuresBuilder, QueryHistory, Replay, Scope};
use handraise_core::view::reviews::ConversationRecord;
use handraise_protocol::quality::{ConversationRow, Quality};
use handraise_protocol::{BareJid, Code};
use jiff::{SignedDuration, Timestamp};

use super::driver::params;
use crate::driver::{Driver, Result, Row};
use crate::reports::{Filter, QueryReport, Summary};
use crate::transaction::{self, time};
use crate::{Location, OpenMode, Store, StoreError, damaged};

pub(crate) const PAGE: usize = 500;

pub struct StoreReader(Box<dyn Driver>);

/// How much of an agent's work is waiting.
pub struct Backlog {
    /// Open queries, by team.
    pub open: Vec<(String, i64)>,
    /// Stanzas in the outbox.
    pub unsent: i64,
    /// The number of undelivered events, by webhook.
    pub unposted: Vec<(String, i64)>,
    /// What is in the quarantine, by kind.
    pub set_aside: Vec<(String, i64)>,
}

impl StoreReader {
    pub fn open(location: &Location) -> Result<Self> {
        Ok(Self(Store::open_existing(location)?.driver))
    }

    /// Fails rather than upgrade a store that has an older format.
    pub fn open_unchanged(location: &Location) -> Result<Self> {
        Ok(Self(Store::open(location, OpenMode::Read)?.driver))
    }

    pub(crate) fn driver(&self) -> &dyn Driver {
        &*self.0
    }

    /// Visits the queries in the order that they were opened. One that cannot be read is left out.
    pub fn each<E: From<StoreError> + From<io::Error>>(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(QueryReport) -> io::Result<()>,
    ) -> std::result::Result<(), E> {
        let (low, high) = filter.codes.map_or((0, u32::MAX), |(low, high)| (low.0, high.0));
        let conditions = [
            filter.only_open.then_some("wake_at IS NOT NULL"),
            Some(if filter.team.is_some() { "team = $1" } else { "$1 IS NULL" }),
            Some(if filter.codes.is_some() { "code BETWEEN $2 AND $3" } else { "$2 < $3" }),
        ];
        let fitting = conditions.into_iter().flatten().collect::<Vec<_>>().join(" AND ");
        let mut after = match filter.limit {
            None => 0,
            Some(limit) => {
                let sql = format!(
                    "SELECT id FROM queries WHERE {fitting} ORDER BY id DESC LIMIT 1 OFFSET $4"
                );
                self.0
                    .select(&sql, params![filter.team, low, high, limit], |row| row.get::<i64>(0))?
                    .pop()
                    .unwrap_or(0)
            }
        };
        let sql = format!(
            "SELECT record, content, jid, queries.id FROM queries JOIN agents ON agents.id = agent WHERE {fitting} AND queries.id > $4 ORDER BY queries.id LIMIT {PAGE}"
        );
        loop {
            let page = self.0.select(&sql, params![filter.team, low, high, after], |row| {
                Ok((transaction::query(row).ok(), row.get(2)?, row.get(3)?))
            })?;
            let Some((.., last)) = page.last() else { return Ok(()) };
            after = *last;
            for (query, agent, _) in page {
                let Some(query) = query else { continue };
                let history = steps(&*self.0, query.code())?;
                visit(QueryReport::new(agent, query, history))?;
            }
        }
    }

    pub fn summary(&self, scope: &Scope, now: Timestamp) -> Result<Summary> {
        let (mut summary, mut builder) = (Summary::default(), MeasuresBuilder::new(scope, now));
        histories(&*self.0, before(scope.since), |history| {
            if !scope.takes(history) {
                return;
            }
            let mut kinds = history.steps.iter().map(|step| step.kind);
            let outcome =
                kinds.clone().find(|kind| kind.is_outcome()).map_or("open", StepKind::as_str);
            *summary
                .kinds
                .entry(history.kind.clone())
                .or_default()
                .entry(outcome.to_owned())
                .or_default() += 1;
            summary.total += 1;
            summary.followed_the_ai +=
                u32::from(kinds.clone().any(|kind| kind == StepKind::FollowedTheAi));
            summary.overruled_the_ai +=
                u32::from(kinds.any(|kind| kind == StepKind::OverruledTheAi));
            builder.add(Replay::of(history));
        })?;
        let Quality { conversations, tokens } =
            tallies::quality(&*self.0, None, scope.since.unwrap_or_default())?;
        Ok(Summary { measures: builder.finish(), conversations, tokens, ..summary })
    }

    pub fn quality(&self, agent: &BareJid, since: Timestamp) -> Result<Quality> {
        let sql = "SELECT id FROM agents WHERE jid = $1";
        let id = self.0.select(sql, params![agent.as_str()], |row| row.get(0))?.pop();
        tallies::quality(&*self.0, id.or(Some(0)), since)
    }

    /// The newest conversations that are not erased, of all agents.
    pub fn conversations(
        &self,
        rated: Rated,
        since: Timestamp,
        most: usize,
    ) -> Result<Vec<ConversationRow>> {
        tallies::list(&*self.0, None, (rated, since), most)
    }

    pub fn conversation(&self, id: &str) -> Result<Option<ConversationRecord>> {
        tallies::read(&*self.0, None, id, usize::MAX)
    }

    pub fn backlog(&self, agent: &BareJid) -> Result<Backlog> {
        let own = "agent = (SELECT id FROM agents WHERE jid = $1)";
        let count = |name: &str, from: &str, condition: &str| {
            let sql = format!(
                "SELECT {name}, count(*) FROM {from} WHERE {own} {condition} GROUP BY {name}"
            );
            self.0.select(&sql, params![agent.as_str()], |row| Ok((row.get(0)?, row.get(1)?)))
        };
        let unsent = format!("SELECT count(*) FROM outbox WHERE {own}");
        Ok(Backlog {
            open: count(
                "team",
                &format!("queries {}", self.0.index_hint("queries_waking")),
                "AND wake_at IS NOT NULL",
            )?,
            unsent: self
                .0
                .select(&unsent, params![agent.as_str()], |row| row.get(0))?
                .pop()
                .unwrap_or(0),
            unposted: count("webhook", "posts", "")?,
            set_aside: count("kind", "quarantine", "")?,
        })
    }

    /// The first fault that SQLite finds in its file.
    pub fn fault(&self) -> Result<Option<String>> {
        Ok(self
            .0
            .select("PRAGMA quick_check(1)", &[], |row| row.get::<String>(0))?
            .pop()
            .filter(|verdict| verdict != "ok"))
    }
}

/// A query's place in the order of opening: when that was, in microseconds, and its code.
pub(crate) type Opening = (i64, i64);

pub(crate) fn before(time: Option<Timestamp>) -> Opening {
    (time.map_or(0, Timestamp::as_microsecond), -1)
}

/// Visits the history of each query that opened after that place.
pub(crate) fn histories(
    driver: &dyn Driver,
    mut after: Opening,
    mut visit: impl FnMut(&QueryHistory),
) -> Result<()> {
    loop {
        let page;
        (page, after) = histories_after(driver, after)?;
        if page.is_empty() {
            return Ok(());
        }
        page.iter().for_each(&mut visit);
    }
}

/// The next page of histories, and the place of the last of them.
pub(crate) fn histories_after(
    driver: &dyn Driver,
    after: Opening,
) -> Result<(Vec<QueryHistory>, Opening)> {
    let hint = driver.index_hint("queries_by_age");
    let sql = format!(
        "SELECT at, what, who, history.team, reason, code, opened, kind, page.team, target
         FROM (SELECT id, code, opened, kind, team, target FROM queries {hint}
               WHERE (opened, code) > ($1, $2) ORDER BY opened, code LIMIT {PAGE}) AS page
         JOIN history ON query = page.id ORDER BY opened, code, history.id"
    );
    let (mut page, mut last) = (Vec::<QueryHistory>::new(), after);
    driver.select(&sql, params![after.0, after.1], |row| {
        let (place, code) = ((row.get(6)?, row.get(5)?), Code(row.get(5)?));
        if std::mem::replace(&mut last, place) != place {
            let (opened, target) =
                (time(row, 6)?, row.get::<Option<i64>>(9)?.map(SignedDuration::from_micros));
            page.push(QueryHistory {
                code,
                opened,
                kind: row.get(7)?,
                team: row.get(8)?,
                target,
                steps: Vec::new(),
            });
        }
        if let Some(history) = page.last_mut() {
            history.steps.extend(step(row, code).ok());
        }
        Ok(())
    })?;
    Ok((page, last))
}

/// A step that cannot be read is left out.
pub(crate) fn steps(driver: &dyn Driver, query: Code) -> Result<Vec<HistoryStep>> {
    let sql = "SELECT at, what, who, team, reason FROM history WHERE query = (SELECT id FROM queries WHERE code = $1) ORDER BY id";
    let steps = driver.select(sql, params![query.0], |row| Ok(step(row, query).ok()))?;
    Ok(steps.into_iter().flatten().collect())
}

fn step(row: &Row, query: Code) -> Result<HistoryStep> {
    Ok(HistoryStep {
        query,
        at: time(row, 0)?,
        kind: StepKind::named(row.get(1)?).ok_or_else(|| damaged("a step of an unknown kind"))?,
        who: row.get::<Option<&str>>(2)?.map(str::parse).transpose().map_err(damaged)?,
        team: row.get(3)?,
        reason: row.get::<Option<&str>>(4)?.and_then(Reason::named),
    })
}
