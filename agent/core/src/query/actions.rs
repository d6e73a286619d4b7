//! What someone who was asked can do with a query, short of answering it. It is the same from a
//! chat and from a console, and each action either happens whole or is refused with a reason.

use handraise_protocol::card::{Claim, NoteKind, Outcome};
use handraise_protocol::{Address, parse_account};
use jiff::SignedDuration;

use super::queries::Queries;
use super::response::Action;
use super::route::{Delivery, PauseReason, Route};
use super::routing::Roster;
use super::{Query, alerts, dispatch, user_contact};
use crate::history::StepKind;
use crate::notice::{self, Text};
use crate::rules::signed;
use crate::rules::team::Team;

/// Past this many notes, people or bots are passing a query round in circles.
pub(super) const MAX_NOTES: usize = 50;
pub(super) const MAX_NOTE: usize = 8 * 1024;
const MAX_MORE_TIME: SignedDuration = SignedDuration::from_hours(7 * 24);
const GRACE: SignedDuration = SignedDuration::from_secs(30);
const SHORTEST_CLAIM: SignedDuration = SignedDuration::from_secs(1);

/// What to tell the person: that it is done, or why not.
pub(crate) type Acted = Result<Text, Text>;

/// Gives the query to act on, or says why this action is not possible on it.
pub(crate) fn check(
    cx: &Queries,
    mut query: Query,
    by: &Address,
    action: &Action,
) -> Result<Query, Text> {
    // The action waited unread while the agent stood still, so its effect must not end at once.
    if query.is_open() && query.route.pause.is_none() && query.is_overdue(cx.now) {
        query.set_deadline(cx.now + GRACE);
    }
    let (code, talking) = (query.code, cx.takeovers.expert_for(query.code));
    let is_transfer = matches!(action, Action::Transfer { .. });
    let is_more_time = matches!(action, Action::MoreTime(_));
    let overrules = is_transfer && talking.is_none() && cx.may_reassign(by, &query);
    let was_taken_away =
        query.asked_of(by).is_some_and(|own| own.transfers < query.route.transfers);
    let note = match action {
        Action::Pass { note } | Action::Transfer { note, .. } | Action::FollowUp(note) => note,
        _ => "",
    };
    Err(match query.route.claim.as_ref().filter(|claim| claim.by != *by && !overrules) {
        _ if query.is_for_user() => notice::only_answer(code),
        _ if !query.is_open() && *action != Action::TakeOver => {
            let takes_late_answer =
                query.approval().is_none() && query.outcome() == Some(&Outcome::TimedOut);
            if takes_late_answer { notice::has_timed_out(code) } else { notice::has_ended(code) }
        }
        _ if query.is_open()
            && was_taken_away
            && !overrules
            && !matches!(action, Action::Pass { .. }) =>
        {
            notice::was_handed_on(code)
        }
        _ if matches!(action, Action::Pass { .. }) && query.has_voted(by) => {
            notice::has_voted(code)
        }
        _ if note.len() > MAX_NOTE => notice::note_too_long(),
        _ if query.content.notes.len() >= MAX_NOTES => notice::too_many_replies(code),
        Some(claim) if query.is_open() && !matches!(action, Action::Pass { .. }) => {
            notice::claimed_by(code, &claim.by)
        }
        _ if query.quorum() > 1 && (is_transfer || *action == Action::Claim) => {
            notice::needs_several(code, query.quorum())
        }
        _ if talking.as_ref() == Some(by) => notice::hand_back_first(),
        _ if matches!(action, Action::FollowUp(_)) && query.route.is_with_user() => {
            notice::already_with_user(code)
        }
        _ if is_more_time && query.route.pause.is_some() => notice::clock_is_stopped(code),
        _ if is_more_time
            && query.route.latest_deadline.is_some_and(|own| own <= query.deadline) =>
        {
            notice::deadline_is_inherited(code)
        }
        _ => return Ok(query),
    })
}

pub(crate) fn claim(cx: &Queries, mut query: Query, by: &Address) -> Acted {
    take_in_hand(cx, &mut query, by);
    let until = query.route.claim.as_ref().map_or(cx.now, |claim| claim.until);
    let told = notice::you_claimed(query.code, notice::span(until.duration_since(cx.now)));
    dispatch::route_and_save(cx, query);
    Ok(told)
}

/// Claims it, or renews the claim. A query that needs several people stays everyone's.
pub(super) fn take_in_hand(cx: &Queries, query: &mut Query, by: &Address) {
    alerts::seen(query, by);
    if query.quorum() > 1 {
        return;
    }
    if query.route.pause_reason() == Some(PauseReason::Closed) {
        dispatch::start_clock(cx, query);
    }
    let (left, transfers) = (query.time_left(cx.now), query.route.transfers);
    let claim_for = cx.rules.team(query.team_of(by)).and_then(|team| team.claim_for);
    let lasts = claim_for.map_or(left / 2, signed).max(SHORTEST_CLAIM).min(left);
    if let Some(asked) = query.asked_mut(by) {
        (asked.transfers, asked.left) = (transfers, None);
        if !asked.is_in_chat() {
            asked.delivery = Delivery::Seen;
        }
    }
    let until = query.route.clock(cx.now) + lasts;
    if query.route.claim.replace(Claim { by: by.clone(), until }).is_none() {
        cx.record(query.code, StepKind::Claimed, Some(by));
        cx.tell_others(query, Some(by), &notice::others_claimed(query.code, by));
        query.holders().for_each(|asked| cx.people.free(&asked.person));
    }
}

pub(crate) fn release(cx: &Queries, mut query: Query, by: &Address) -> Acted {
    let code = query.code;
    query.route.claim.as_ref().ok_or_else(|| notice::not_claimed(code))?;
    drop_claim(cx, &mut query, by, StepKind::Released);
    user_contact::withdraw_follow_up_by(cx, &mut query, by);
    dispatch::route_and_save(cx, query);
    Ok(notice::you_released(code))
}

pub(super) fn drop_claim(cx: &Queries, query: &mut Query, by: &Address, why: StepKind) {
    if query.route.claim.take_if(|claim| claim.by == *by).is_some() {
        cx.record(query.code, why, Some(by));
        cx.tell_others(query, Some(by), &notice::others_free(query.code, query.headline()));
    }
}

pub(crate) fn pass(
    cx: &Queries,
    mut query: Query,
    by: &Address,
    kind: NoteKind,
    note: &str,
) -> Acted {
    let code = query.code;
    if query.is_holder(by) {
        drop_claim(cx, &mut query, by, StepKind::Released);
        leave(cx, &mut query, by, kind, note);
        cx.record(code, StepKind::Passed, Some(by));
        if let Some(team) = cx.rules.team(query.team_of(by)) {
            query.route.is_seen = false;
            alerts::repeat_later(cx, &mut query, team);
        }
    }
    user_contact::withdraw_follow_up_by(cx, &mut query, by);
    dispatch::route_and_save(cx, query);
    Ok(notice::you_passed(code))
}

fn leave(cx: &Queries, query: &mut Query, by: &Address, kind: NoteKind, note: &str) {
    let transfers = query.route.transfers;
    if let Some(asked) = query.asked_mut(by) {
        (asked.transfers, asked.left) = (transfers, Some(cx.now));
    }
    if !note.is_empty() || kind == NoteKind::Transfer {
        query.add_note(by, kind, note, cx.now);
    }
    cx.people.free(by);
}

pub(crate) fn transfer(
    cx: &Queries,
    mut query: Query,
    by: &Address,
    to: &str,
    note: &str,
) -> Acted {
    let (team, person) = recipient(cx, &query, by, to)?;
    let (code, whom) =
        (query.code, person.map_or_else(|| notice::the_team(&team.name), Text::from));
    let holders: Vec<_> = query.holders().cloned().collect();
    user_contact::withdraw_follow_up(cx, &mut query);
    dispatch::start_clock(cx, &mut query);
    query.route.start_afresh();
    query.add_stage(team, cx.now);
    leave(cx, &mut query, by, NoteKind::Transfer, note);
    cx.record_for_team(code, StepKind::Transferred, Some(by), &team.name);
    if let Some(person) = person {
        dispatch::put(cx, &mut query, team, person, None);
        let time = query.route.time_for_each(team);
        dispatch::give_time(cx, &mut query, team, time);
    }
    for asked in holders {
        let is_asked_again = team.members.contains(&asked.person)
            && person.is_none_or(|person| *person == asked.person);
        if asked.is_in_chat() && asked.person != *by && !is_asked_again {
            cx.say_about(&query, &asked.person, notice::others_transferred(code, by, whom.clone()));
        }
        cx.people.free(&asked.person);
    }
    dispatch::route_and_save(cx, query);
    Ok(notice::you_transferred(code, whom))
}

/// The teams that a query may be transferred to. An approval stays with those who may give it.
pub(crate) fn recipients<'a>(cx: &Queries<'a>, query: &Query) -> Vec<&'a Team> {
    match cx.rules.team(&query.team).filter(|_| query.approval().is_some()) {
        Some(team) => team.chain(query.question().urgency).collect(),
        None => cx.rules.all_teams().collect(),
    }
}

/// Whether this person could hand the query to that member, if they are at work.
pub(crate) fn may_hand_to(cx: &Queries, query: &Query, by: &Address, member: &Address) -> bool {
    (member != by || cx.may_reassign(by, query)) && !query.route.excluded.contains(member)
}

pub(crate) fn is_at_work(cx: &Queries, team: &Team, member: &Address) -> bool {
    Roster::member(cx, team, member).on_duty == Some(cx.now)
}

/// The team, or the person with their team, that a name stands for. `PERSON/TEAM` says for which of
/// their teams they get it.
fn recipient<'a>(
    cx: &Queries<'a>,
    query: &Query,
    by: &Address,
    name: &str,
) -> Result<(&'a Team, Option<&'a Address>), Text> {
    let mut teams = recipients(cx, query);
    teams.sort_by_key(|team| team.name != query.team_of(by));
    let (name, of_team) =
        name.split_once('/').map_or((name, None), |(name, team)| (name, Some(team)));
    teams.retain(|team| of_team.is_none_or(|wanted| team.name.eq_ignore_ascii_case(wanted)));
    let may_have = |person: &&Address| may_hand_to(cx, query, by, person);
    if let Some(team) = teams.iter().find(|team| team.name.eq_ignore_ascii_case(name)) {
        let has_others = team.members.iter().any(|member| may_have(&member));
        return has_others.then_some((*team, None)).ok_or_else(|| notice::nobody_else(&team.name));
    }
    let address = parse_account(name).ok();
    let is_meant = |person: &&Address| match &address {
        Some(address) => *person == address,
        None => person
            .account()
            .and_then(|own| own.node())
            .is_some_and(|node| node.as_str() == name.to_lowercase()),
    };
    let people = teams.iter().flat_map(|team| {
        team.members.iter().filter(may_have).filter(is_meant).map(move |person| (*team, person))
    });
    match people.collect::<Vec<_>>().as_slice() {
        [(team, person), rest @ ..] if rest.iter().all(|(_, other)| other == person) => {
            is_at_work(cx, team, person)
                .then_some((*team, Some(*person)))
                .ok_or_else(|| notice::not_at_work(*person))
        }
        _ => Err(notice::transfer_to_whom(
            query.code,
            Text::join(", ", teams.iter().map(|team| &team.name)),
        )),
    }
}

pub(crate) fn give_more_time(
    cx: &Queries,
    mut query: Query,
    by: &Address,
    more: Option<SignedDuration>,
) -> Acted {
    let (code, more) = (query.code, more.unwrap_or(query.route.span));
    if query.time_left(cx.now) + more > MAX_MORE_TIME.max(query.route.span * 2) {
        return Err(notice::too_much_time(code));
    }
    query.set_deadline(query.deadline + more);
    if let Some(team) = cx.rules.team(query.team_of(by)) {
        query.route.remind_before = Route::new(team, query.time_left(cx.now)).remind_before;
    }
    take_in_hand(cx, &mut query, by);
    cx.record(code, StepKind::Extended, Some(by));
    let time = cx.time_left(&query);
    cx.tell_user(&query, notice::needs_more_time(query.team_of(by), code, time.clone()));
    dispatch::route_and_save(cx, query);
    Ok(notice::you_extended(code, time))
}
