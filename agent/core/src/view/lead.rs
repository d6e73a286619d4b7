//! What a team's lead may see: who holds its open queries, and how it has done.

use std::collections::{BTreeMap, BTreeSet};

use handraise_protocol::Address;
use handraise_protocol::console::{self, Board};
use handraise_protocol::gaps::Gaps;
use handraise_protocol::measures::Measures;
use handraise_protocol::quality::Quality;
use handraise_protocol::saved::Reuse;
use jiff::{SignedDuration, Timestamp};

use super::{Served, Viewer, measures::Scope, rosters};
use crate::{gaps::TeamKnowledge, query::Query, rules::team::Team};

/// How many open queries are shown, and how many are looked at to pick those.
const ROWS: usize = 200;
const LOOKED_AT: usize = 1_000;
const HOLDERS: usize = 5;
const EXPERTS: usize = 500;
const LONGEST_PERIOD: SignedDuration = SignedDuration::from_hours(400 * 24);

fn led_team<'a>(cx: &Viewer<'a>, name: &str) -> Served<&'a Team> {
    cx.access.team_led_by(cx.person, name).ok_or("forbidden")
}

pub(crate) fn board(cx: &Viewer, name: &str) -> Served<Board> {
    let (team, codes) = (led_team(cx, name)?, cx.records.open_with(name, LOOKED_AT));
    let mut queries: Vec<_> = codes.iter().filter_map(|code| cx.queries.get(*code)).collect();
    queries.retain(|query| query.route().stages.iter().any(|stage| stage.team == name));
    queries.sort_by_key(Query::precedence);
    let row = |query: &Query| {
        let holders = query.asked().iter().filter(|asked| query.counts_toward_load(asked));
        console::Row {
            code: query.code(),
            question: cx.render(query.headline()),
            urgency: query.question().urgency,
            deadline: query.deadline(),
            paused: query.route().pause.is_some(),
            holders: holders.take(HOLDERS).map(|asked| asked.person.clone()).collect(),
            is_claimed: query.route().claim.is_some(),
        }
    };
    let mut teams: Vec<_> = cx.rules.all_teams().collect();
    teams.sort_by_key(|other| other.name != name);
    Ok(Board {
        rows: queries.iter().take(ROWS).map(row).collect(),
        is_cut: queries.len() > ROWS || codes.len() == LOOKED_AT,
        target_seconds: team.target.map(|target| target.as_secs_f64()),
        recipients: rosters(cx, teams, |_| true),
    })
}

/// The names of colleagues, for anyone who is on a team or leads one.
pub(crate) fn names(cx: &Viewer) -> BTreeMap<Address, String> {
    let teams = cx.rules.all_teams().filter(|_| cx.access.is_staff(cx.person));
    let staff: BTreeSet<_> =
        teams.flat_map(|team| team.members.iter().chain(&team.leads)).collect();
    let named = |person: &Address| Some((person.clone(), cx.people.name_for_staff(person)?));
    staff.into_iter().take(EXPERTS).filter_map(named).collect()
}

pub(crate) fn reuse(cx: &Viewer, name: &str, since: Timestamp) -> Served<Reuse> {
    led_team(cx, name).map(|_| cx.answers.reuse(name, since))
}

pub(crate) fn quality(cx: &Viewer, team: &str, since: Timestamp) -> Served<Quality> {
    led_team(cx, team)?;
    let mut quality = cx.records.quality(since.max(cx.now - LONGEST_PERIOD));
    cx.rules.prices.add_costs(&mut quality.tokens);
    Ok(quality)
}

pub(crate) fn gaps(cx: &Viewer, team: &str, since: Timestamp) -> Served<Gaps> {
    led_team(cx, team)?;
    Ok(TeamKnowledge { team, records: cx.records, index: cx.answers.index, now: cx.now }
        .report(since))
}

pub(crate) fn measures(cx: &Viewer, name: &str, since: Timestamp) -> Served<Measures> {
    led_team(cx, name)?;
    let scope =
        Scope { since: Some(since.max(cx.now - LONGEST_PERIOD)), team: Some(name.to_owned()) };
    let mut measures = cx.records.measure(&scope, cx.now);
    measures.experts.truncate(EXPERTS);
    Ok(measures)
}
