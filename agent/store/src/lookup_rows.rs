//! Writes the rows by which a query is found: whom it was put to, and which teams have it.

use handraise_core::query::Query;
use handraise_core::query::queries::Place;
use handraise_core::query::route::{Asked, Delivery};
use handraise_protocol::{Code, card::Outcome};

use crate::driver::{Driver, Result, params};

/// The most urgent queries have the lowest rank.
pub(crate) fn rank(query: &Query) -> i64 {
    -(query.question().urgency as i64)
}

/// What can change in a row of `asked`.
#[derive(PartialEq)]
struct AskedRow<'q> {
    ended: i64,
    weighs: bool,
    team: &'q str,
}

impl<'q> AskedRow<'q> {
    fn of(query: &Query, asked: &'q Asked) -> Self {
        let team = if asked.delivery == Delivery::Revoked { "" } else { &asked.team };
        Self { ended: Place::of(query).ended, weighs: query.counts_toward_load(asked), team }
    }
}

/// Given the query as it was when its rows were last written, it writes only those that differ.
pub(crate) fn save(
    driver: &dyn Driver,
    agent: i64,
    query: &Query,
    before: Option<&Query>,
) -> Result<()> {
    let (Place { opened, code: Code(code), .. }, route) = (Place::of(query), query.route());
    let timed_out = query.outcome() == Some(&Outcome::TimedOut);
    for (position, asked) in query.asked().iter().enumerate() {
        let (person, row) = (asked.person.as_str(), AskedRow::of(query, asked));
        let stored = before.and_then(|before| {
            let same = before.asked().get(position).filter(|own| own.person == asked.person);
            Some(AskedRow::of(before, same?))
        });
        let AskedRow { ended, weighs, team } = row;
        match stored {
            Some(stored) if stored == row => {}
            Some(stored) => driver.execute(
                "UPDATE asked SET ended = $1, timed_out = $2, weighs = $3, team = $4
                 WHERE agent = $5 AND person = $6 AND ended = $7 AND opened = $8 AND code = $9",
                params![ended, timed_out, weighs, team, agent, person, stored.ended, opened, code],
            )?,
            None => {
                if !query.is_open() {
                    let sql = "DELETE FROM asked WHERE agent = $1 AND person = $2 AND ended = $3 AND opened = $4 AND code = $5";
                    driver.execute(sql, params![agent, person, Place::TOP.ended, opened, code])?;
                }
                driver.execute(
                    "INSERT INTO asked VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
                     ON CONFLICT (agent, person, ended, opened, code) DO UPDATE SET weighs = excluded.weighs, team = excluded.team",
                    params![agent, person, ended, opened, code, timed_out, weighs, team],
                )?;
            }
        }
    }
    if let Some(lines) = &route.lines {
        driver.execute("DELETE FROM lines WHERE code = $1", params![code])?;
        for team in lines.iter().filter(|_| query.is_open()) {
            driver.execute(
                "INSERT INTO lines VALUES ($1, $2, $3, $4, $5)",
                params![agent, team, rank(query), opened, code],
            )?;
        }
    }
    if route.transfers > 0 || route.stages.len() > 1 {
        driver.execute("DELETE FROM later_teams WHERE code = $1", params![code])?;
        for stage in route.stages.iter().filter(|_| query.is_open()) {
            driver.execute(
                "INSERT INTO later_teams VALUES ($1, $2) ON CONFLICT DO NOTHING",
                params![code, stage.team],
            )?;
        }
    }
    Ok(())
}
