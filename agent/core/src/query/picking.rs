//! Picks the one member who is asked next, and says how long they have before another is.

use handraise_protocol::Address;
use jiff::SignedDuration;

use super::Query;
use super::experience::{self, Forecast};
use super::queries::Queries;
use super::routing::Roster;
use crate::history::Reason;
use crate::rules::{signed, strategy::Strategy, team::Team};

/// However quick someone is, they have this long.
const LEAST_TIME: SignedDuration = SignedDuration::from_secs(15);

pub(super) struct Pick<'a> {
    pub member: &'a Address,
    pub reason: Option<Reason>,
    pub time: SignedDuration,
}

/// The members are equally available, and in the order of the team's strategy.
pub(super) fn pick<'a>(
    cx: &Queries,
    query: &Query,
    team: &Team,
    members: &[&'a Address],
) -> Pick<'a> {
    if team.strategy != Strategy::Learning {
        return Pick { member: members[0], reason: None, time: query.route.time_for_each(team) };
    }
    let loads: Vec<_> = members.iter().map(|own| (*own, cx.member(team, own).load)).collect();
    let forecasts = forecasts(cx, query, team, &loads);
    let (at, reason) = experience::choose(&forecasts);
    let is_preferred = members.len() == 1 && query.route.preferred.as_ref() == Some(members[at]);
    let reason = Some(if is_preferred { Reason::AnsweredLast } else { reason });
    // If even the best would use up half of the query's time, a second is asked with them.
    let is_too_slow = forecasts[at].seconds() > query.route.span.as_secs_f64() / 2.0;
    let time = match is_too_slow && query.holders().next().is_none() {
        true => SignedDuration::ZERO,
        false => bounded(query, team, forecasts[at].patience(false)),
    };
    Pick { member: members[at], reason, time }
}

/// A member has seen the query. Where routing learns, they get their usual time to answer from now.
pub(super) fn seen(cx: &Queries, query: &mut Query, by: &Address) {
    let Some(asked) = query.asked_mut(by).filter(|asked| asked.seen.is_none()) else { return };
    asked.seen = Some(cx.now);
    let (load, team) = (asked.load, cx.rules.team(&asked.team));
    let team = team.filter(|team| team.strategy == Strategy::Learning && query.is_holder(by));
    let Some(team) = team else { return };
    let time = bounded(query, team, forecasts(cx, query, team, &[(by, load)])[0].patience(true));
    let until = query.route.clock(cx.now) + time;
    for stage in query.route.stages.iter_mut().filter(|stage| stage.team == team.name) {
        stage.next_at = stage.next_at.max(until);
    }
}

fn forecasts(
    cx: &Queries,
    query: &Query,
    team: &Team,
    members: &[(&Address, usize)],
) -> Vec<Forecast> {
    experience::forecasts(&cx.records.precedents(team, cx.now), query, members, cx.now)
}

fn bounded(query: &Query, team: &Team, time: SignedDuration) -> SignedDuration {
    time.max(LEAST_TIME).min(team.next_after.map_or(query.route.span / 2, signed))
}
