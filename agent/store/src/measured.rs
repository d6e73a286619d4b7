//! Leads' figures over many queries. Going through a history takes far longer than counting what came
//! of it, so that is done once: each run of queries that is old enough is packed into one row.
//!
//! These rows hold nothing that the history lacks. To change their form, empty the table in a migration.

use handraise_core::history::StepKind;
use handraise_core::view::measures::{Assignment, MeasuresBuilder, QueryHistory, Replay, Scope};
use handraise_protocol::{Code, measures::Measures};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::driver::{Driver, Result, params};
use crate::reader::{self, Opening, PAGE};
use crate::transaction::micros;
use crate::{Transaction, damaged};

/// By then, every agent has committed all that opened before a query.
const OLD_ENOUGH: SignedDuration = SignedDuration::from_hours(1);
/// A query that is open when its run is packed is read from its history each time, so a run waits
/// until it has no more than this many.
const MOST_OPEN: usize = PAGE / 20;
const RUNS_AT_ONCE: usize = 32;

/// A run of queries, ready to be stored.
#[derive(Debug)]
pub struct Run {
    last: Opening,
    packed: Vec<u8>,
}

/// Times are in microseconds.
#[derive(Serialize, Deserialize)]
struct Packed<'t> {
    opened: i64,
    team: &'t str,
    target: Option<i64>,
    #[serde(borrow)]
    state: State<'t>,
}

#[derive(Serialize, Deserialize)]
enum State<'t> {
    Open { code: u32 },
    Ended { outcome: &'t str, took: Option<i64>, assignments: Vec<PackedAssignment<'t>> },
}

/// The team, the expert, the time that they took, and whether they left and whether it escalated.
type PackedAssignment<'t> = (&'t str, Option<&'t str>, Option<i64>, bool, bool);

fn pack(history: &QueryHistory) -> Packed<'_> {
    let Replay { opened, team, target, outcome, took, assignments } = Replay::of(history);
    let assignments = assignments
        .into_iter()
        .map(|own| (own.team, own.expert, own.took, own.has_left, own.escalated));
    let state = outcome.map_or(State::Open { code: history.code.0 }, |outcome| State::Ended {
        outcome: outcome.as_str(),
        took,
        assignments: assignments.collect(),
    });
    Packed { opened, team, target, state }
}

fn add(builder: &mut MeasuresBuilder, driver: &dyn Driver, query: Packed) -> Result<()> {
    let Packed { opened, team, target, state } = query;
    match state {
        State::Ended { outcome, took, assignments } => {
            let unpack = |(team, expert, took, has_left, escalated)| Assignment {
                team,
                expert,
                since: 0,
                has_left,
                took,
                escalated,
            };
            let (outcome, assignments) =
                (StepKind::named(outcome), assignments.into_iter().map(unpack).collect());
            builder.add(Replay { opened, team, target, outcome, took, assignments });
        }
        State::Open { code } => builder.add(Replay::of(&QueryHistory {
            code: Code(code),
            opened: Timestamp::from_microsecond(opened).map_err(damaged)?,
            kind: String::new(),
            team: team.to_owned(),
            target: target.map(SignedDuration::from_micros),
            steps: reader::steps(driver, Code(code))?,
        })),
    }
    Ok(())
}

pub(crate) fn measure(driver: &dyn Driver, scope: &Scope, now: Timestamp) -> Result<Measures> {
    let (mut builder, start) = (MeasuresBuilder::new(scope, now), reader::before(scope.since));
    let sql = "SELECT opened, code, packed FROM measured WHERE (opened, code) > ($1, $2) ORDER BY opened, code";
    let mut after = start;
    loop {
        let from = after;
        driver.visit(sql, params![from.0, from.1], RUNS_AT_ONCE, &mut |row| {
            after = (row.get(0)?, row.get(1)?);
            let run: Vec<Packed> = postcard::from_bytes(row.get(2)?).map_err(damaged)?;
            let mut in_scope = run.into_iter().filter(|query| query.opened >= start.0);
            in_scope.try_for_each(|query| add(&mut builder, driver, query)).map(|()| true)
        })?;
        if after == from {
            break;
        }
    }
    reader::histories(driver, after, |history| builder.add(Replay::of(history)))?;
    Ok(builder.finish())
}

/// Packs the next run, if there is one that is ready.
pub fn pack_next(store: &Transaction, now: Timestamp) -> Result<Option<Run>> {
    let sql = "SELECT opened, code FROM measured ORDER BY opened DESC, code DESC LIMIT 1";
    let after = store.driver.select(sql, &[], |row| Ok((row.get(0)?, row.get(1)?)))?.pop();
    let (histories, last) =
        reader::histories_after(store.driver, after.unwrap_or(reader::before(None)))?;
    let run: Vec<_> = histories.iter().map(pack).collect();
    let open = run.iter().filter(|query| matches!(query.state, State::Open { .. })).count();
    if run.len() < PAGE || open > MOST_OPEN || last.0 > micros(now - OLD_ENOUGH) {
        return Ok(None);
    }
    Ok(Some(Run { last, packed: postcard::to_stdvec(&run).map_err(damaged)? }))
}

/// Another agent may have stored the same run.
pub fn keep(store: &Transaction, Run { last, packed }: &Run) -> Result<()> {
    let sql = "INSERT INTO measured VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    store.execute(sql, params![last.0, last.1, packed])
}

/// After the clock has been set back, new queries may belong in runs that are packed already.
pub fn drop_too_new(store: &Transaction, now: Timestamp) -> Result<()> {
    store.execute("DELETE FROM measured WHERE opened > $1", params![micros(now - OLD_ENOUGH / 2)])
}
