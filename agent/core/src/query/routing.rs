//! Who is asked, and when: a pure function of the config, presence, load and time.

use std::collections::BTreeSet;

use handraise_protocol::Address;
use jiff::Timestamp;

use super::Query;
use super::route::{Asked, Delivery, Progress, Stage};
use crate::person::presence::Availability;
use crate::rules::strategy::{Candidate, Strategy};
use crate::rules::team::Team;

/// What routing knows of one member of a team.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub availability: Availability,
    /// When the member is next at work, if that is known. It is now if they are at work.
    pub on_duty: Option<Timestamp>,
    /// How many open queries the member has, if the team's strategy counts them.
    pub load: usize,
    /// The member's place in the rotation. It is lowest for whoever was asked longest ago.
    pub turn: u64,
}

impl Member {
    pub fn can_take(&self, team: &Team, now: Timestamp) -> bool {
        self.on_duty == Some(now) && team.max_open.is_none_or(|most| self.load < most)
    }
}

pub(crate) trait Roster<'a> {
    fn team(&self, name: &str) -> Option<&'a Team>;
    fn member(&self, team: &Team, person: &Address) -> Member;
}

pub(crate) enum Move<'a> {
    Ask(&'a Team, Vec<&'a Address>),
    /// One of these members is to be asked. They are equally available, and in the strategy's order.
    AskOne(&'a Team, Vec<&'a Address>),
    Escalate(&'a Team),
    /// Nothing more is to be done until then, or until someone on those teams becomes free.
    Wait {
        progress: Progress,
        recheck_at: Option<Timestamp>,
        lines: Vec<String>,
    },
    GiveUp,
}

/// The availability of one team's members for one query.
struct TeamStatus<'a> {
    team: &'a Team,
    /// The members to ask now, or to pick one from.
    picked: Vec<&'a Address>,
    is_held: bool,
    /// Whether enough of the members who already have the query can be reached.
    is_reached: bool,
    /// Whether a member is at work and reachable, but has too many open queries.
    is_full: bool,
    /// Whether someone yet to be asked is at work, or away with no time set.
    may_free_up: bool,
    /// Whether the strategy would ask one more member now, if one were available.
    wants_more: bool,
    opening: Option<Timestamp>,
    recheck_at: Option<Timestamp>,
}

/// Decides the next step in routing a query. Call it again after taking that step.
pub(crate) fn next_move<'a>(query: &Query, roster: &impl Roster<'a>, now: Timestamp) -> Move<'a> {
    let stages = query.route.stages.iter();
    let statuses: Vec<_> = stages
        .filter_map(|stage| Some(team_status(query, stage, roster.team(&stage.team)?, roster, now)))
        .collect();
    let Some(last) = statuses.last().filter(|_| has_enough_people(query, &statuses)) else {
        return Move::GiveUp;
    };
    if let Some(status) = statuses.iter().find(|status| !status.picked.is_empty()) {
        let ask = if asks_all(query, status.team) { Move::Ask } else { Move::AskOne };
        return ask(status.team, status.picked.clone());
    }
    let backup = last.team.backups.get(&query.question().urgency).map(|backup| &*backup.team);
    let backup = backup.filter(|backup| statuses.iter().all(|own| own.team.name != backup.name));
    let escalate_at = backup.map(|_| query.route.escalate_at);
    if let Some(backup) = backup
        && (!last.is_reached && !last.is_full || escalate_at <= Some(now))
    {
        return Move::Escalate(backup);
    }

    let name = |status: &TeamStatus| status.team.name.clone();
    let first_opening =
        statuses.iter().filter_map(|own| Some((own.opening?, own))).min_by_key(|(at, _)| *at);
    let has_seen_it =
        query.was_on_screen && query.asked.iter().any(|asked| asked.delivery == Delivery::Bounced);
    let progress = if let Some(status) = statuses.iter().rfind(|status| status.is_held) {
        Progress::Asked {
            team: name(status),
            is_anyone_online: statuses.iter().any(|own| own.is_reached),
        }
    } else if has_seen_it || query.holders().next().is_some() {
        Progress::Asked { team: name(last), is_anyone_online: true }
    } else if let Some(status) = statuses.iter().find(|status| status.is_full) {
        Progress::InLine { team: name(status) }
    } else if let Some((until, status)) = first_opening {
        Progress::Closed { team: name(status), until }
    } else if let Some(status) = statuses.iter().find(|status| status.may_free_up) {
        Progress::InLine { team: name(status) }
    } else {
        return Move::GiveUp;
    };
    Move::Wait {
        progress,
        recheck_at: statuses.iter().filter_map(|status| status.recheck_at).chain(escalate_at).min(),
        lines: statuses.iter().filter(|status| status.wants_more).map(name).collect(),
    }
}

/// Whether enough people could give an approval. If not, nobody is asked for it.
fn has_enough_people(query: &Query, statuses: &[TeamStatus]) -> bool {
    let teams = statuses.iter().flat_map(|status| status.team.chain(query.question().urgency));
    let may_answer = |person: &&Address| {
        !query.route.excluded.contains(person)
            && query
                .asked_of(person)
                .is_none_or(|asked| asked.left.is_none() || asked.delivery == Delivery::Revoked)
    };
    let people = || teams.flat_map(|team| &team.members).filter(may_answer);
    query.quorum() == 1 || people().collect::<BTreeSet<_>>().len() >= query.quorum()
}

fn team_status<'a>(
    query: &Query,
    stage: &Stage,
    team: &'a Team,
    roster: &impl Roster<'a>,
    now: Timestamp,
) -> TeamStatus<'a> {
    let (mut holders, mut ready, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for (position, person) in
        team.members.iter().enumerate().filter(|(_, person)| !query.route.excluded.contains(person))
    {
        let is_current = |asked: &&Asked| {
            asked.transfers == query.route.transfers && asked.delivery != Delivery::Revoked
        };
        match query.asked_of(person).filter(is_current) {
            Some(asked) if query.is_held_by(asked) => {
                holders.push(
                    query.has_voted(person)
                        || roster.member(team, person).availability.is_reachable(),
                );
            }
            Some(_) => {}
            None => match roster.member(team, person) {
                member if member.can_take(team, now) => ready.push((person, member, position)),
                member => others.push(member),
            },
        }
    }
    let is_preferred = |person: &Address, member: &Member| {
        query.route.preferred.as_ref() == Some(person) && member.availability.may_be_at_their_desk()
    };
    ready.sort_by_key(|(person, member, position)| {
        let candidate = Candidate { load: member.load, position: *position, turn: member.turn };
        (!is_preferred(person, member), member.availability, team.strategy.rank(candidate))
    });
    let is_reached = holders.iter().filter(|is_reached| **is_reached).count() >= query.quorum();
    let is_due = holders.is_empty() || stage.next_at <= now;
    let asks_all = asks_all(query, team);
    // Someone who is away seldom answers. So they are spared if others have it, and a backup will.
    let spares_the_away = team.strategy == Strategy::Learning
        && is_reached
        && !asks_all
        && team.backups.contains_key(&query.question().urgency);
    let count = match ready.first() {
        Some((_, best, _)) if spares_the_away && !best.availability.may_be_at_their_desk() => 0,
        Some((first, best, _)) if is_due || !is_reached && best.availability.is_reachable() => {
            match () {
                _ if asks_all => ready.len(),
                _ if is_preferred(first, best) => 1,
                _ => ready
                    .iter()
                    .take_while(|(_, own, _)| own.availability == best.availability)
                    .count(),
            }
        }
        _ => 0,
    };
    let openings = others.iter().filter_map(|member| member.on_duty.filter(|at| *at > now));
    let (opening, is_anyone_left) = (openings.min(), !ready.is_empty() || !others.is_empty());
    let at_work = || others.iter().filter(|member| member.on_duty == Some(now));
    TeamStatus {
        team,
        picked: ready.iter().take(count).map(|(person, ..)| *person).collect(),
        is_held: !holders.is_empty(),
        is_reached,
        is_full: at_work().any(|member| member.availability.is_reachable()),
        may_free_up: others.iter().any(|member| member.on_duty <= Some(now)),
        wants_more: is_anyone_left && (!is_reached || is_due && !asks_all),
        opening,
        recheck_at: if is_due { opening } else { Some(stage.next_at).filter(|_| is_anyone_left) },
    }
}

pub(crate) fn asks_all(query: &Query, team: &Team) -> bool {
    team.strategy.asks_all() || query.quorum() > 1
}
