//! A query finds its people. This does what `routing` decides, follows each delivery, and tells the
//! user where the query stands.

use handraise_protocol::ticket::{TeamState, Whereabouts};
use handraise_protocol::{Address, Code, card::Outcome};
use jiff::{SignedDuration, Timestamp};

use super::picking::{self, Pick};
use super::queries::Queries;
use super::route::{Asked, Delivery, PauseReason, Progress};
use super::routing::{self, Member, Move, Roster};
use super::waiter::Waiter;
use super::{Query, actions, alerts, lifecycle, request, user_contact};
use crate::history::{HistoryStep, Reason, StepKind};
use crate::notice::{self, Text};
use crate::output::{About, Outbound};
use crate::person::membership;
use crate::person::{Person, presence::Availability};
use crate::rules::team::Team;

/// How long a query may sit unseen in a console before it goes to the person's chat too.
const CONSOLE_FIRST: SignedDuration = SignedDuration::from_secs(30);
/// How many shifts of a rota are gone through to find a member's next.
const SHIFTS_AHEAD: usize = 16;
/// How many queries one event looks at again. Any others have timers of their own.
pub(crate) const AT_ONCE: usize = 256;

impl<'a> Roster<'a> for Queries<'a> {
    fn team(&self, name: &str) -> Option<&'a Team> {
        self.rules.team(name)
    }

    fn member(&self, team: &Team, jid: &Address) -> Member {
        let (back_at, turn) =
            self.people.read(jid, |person| (person.back_at(self.now), person.turn()));
        let at_work = |from| team.hours.get(jid).map_or(Some(from), |hours| hours.opening(from));
        let most = match team.strategy.counts_load() {
            true => Some(AT_ONCE.max(team.max_open.unwrap_or(0))),
            false => team.max_open,
        };
        let on_call = |mut from| {
            for _ in 0..SHIFTS_AHEAD {
                let start = at_work(from)?;
                match membership::on_call(self.people, team, start) {
                    Some((who, until)) if who != *jid => from = until,
                    _ => return Some(start),
                }
            }
            None
        };
        let load = |most| self.load(jid, most).len() + self.records.load_elsewhere(jid, most);
        Member {
            availability: match self.people.availability(jid) {
                Availability::Offline if alerts::can_reach(self, team, jid) => Availability::Away,
                availability => availability,
            },
            on_duty: back_at.and_then(on_call),
            load: most.map_or(0, load),
            turn,
        }
    }
}

/// Asks whoever is next and saves the query, or ends it if there is nobody left to ask.
pub(super) fn route_and_save(cx: &Queries, mut query: Query) {
    match !query.is_open() || advance(cx, &mut query) {
        true => cx.save(query),
        false => lifecycle::conclude(cx, query, Outcome::Undeliverable),
    }
}

/// Looks again at who should have the query. It saves nothing if nothing comes of that.
pub(crate) fn route_again(cx: &Queries, code: Code) {
    let Some(before) = cx.get_open(code).filter(|query| !query.is_overdue(cx.now)) else { return };
    let mut query = before.clone();
    if !advance(cx, &mut query) {
        lifecycle::conclude(cx, query, Outcome::Undeliverable);
    } else if (&query.route, &query.asked) != (&before.route, &before.asked) {
        cx.save(query);
    }
}

/// Gives out the queries that wait for a team: the most urgent first, and then the oldest.
pub(crate) fn serve_line(cx: &Queries, team: &str) {
    let Some(team) = cx.rules.team(team).filter(|_| !cx.records.in_line(team, 1).is_empty()) else {
        return;
    };
    let has_room =
        || team.members.iter().any(|member| cx.member(team, member).can_take(team, cx.now));
    if !has_room() {
        return;
    }
    for code in cx.records.in_line(&team.name, AT_ONCE) {
        route_again(cx, code);
        if !has_room() {
            break;
        }
    }
}

/// Routes the query, and alerts those who have it. Returns false if there is nobody left to ask.
fn advance(cx: &Queries, query: &mut Query) -> bool {
    make_moves(cx, query).then(|| alerts::send_due(cx, query)).is_some()
}

/// Makes routing's moves until it rests.
fn make_moves(cx: &Queries, query: &mut Query) -> bool {
    if query.is_for_user() {
        return query.was_on_screen || query.holders().next().is_some();
    }
    query.route.recheck_at = None;
    query.route.stand_in(Vec::new());
    while !query.route.is_in_hand() {
        match routing::next_move(query, cx, cx.now) {
            Move::Ask(team, people) => {
                start_clock(cx, query);
                people.into_iter().for_each(|person| put(cx, query, team, person, None));
                give_time(cx, query, team, SignedDuration::ZERO);
            }
            Move::AskOne(team, people) => {
                start_clock(cx, query);
                let Pick { member, reason, time } = picking::pick(cx, query, team, &people);
                put(cx, query, team, member, reason);
                give_time(cx, query, team, time);
            }
            Move::Escalate(backup) => {
                query.add_stage(backup, cx.now);
                cx.record_for_team(query.code, StepKind::Escalated, None, &backup.name);
            }
            Move::Wait { progress, recheck_at, lines } => {
                match progress {
                    Progress::Closed { until, .. } => {
                        stop_clock(cx, query, PauseReason::Closed, until)
                    }
                    // Its timers have moved, so the move is no longer the right one.
                    _ if start_clock(cx, query) => continue,
                    _ => {}
                }
                query.route.recheck_at = recheck_at;
                query.route.stand_in(lines);
                let opens_too_late =
                    matches!(progress, Progress::Closed { until, .. } if until >= query.deadline);
                match opens_too_late {
                    true => query.route.progress = Some(progress),
                    false => report_progress(cx, query, progress),
                }
                return !opens_too_late;
            }
            Move::GiveUp => return false,
        }
    }
    true
}

/// Whether nobody would be left to ask if this person passed.
pub(crate) fn would_end_without(cx: &Queries, mut query: Query, person: &Address) -> bool {
    query.route.claim = None;
    query.asked_mut(person).into_iter().for_each(|asked| asked.left = Some(cx.now));
    loop {
        match routing::next_move(&query, cx, cx.now) {
            Move::Escalate(backup) => query.add_stage(backup, cx.now),
            next => return matches!(next, Move::GiveUp),
        }
    }
}

/// Has more of the team asked once those who have the query have had this much time.
pub(super) fn give_time(cx: &Queries, query: &mut Query, team: &Team, time: SignedDuration) {
    for stage in query.route.stages.iter_mut().filter(|stage| stage.team == team.name) {
        stage.next_at = cx.now + time;
    }
}

pub(super) fn stop_clock(cx: &Queries, query: &mut Query, reason: PauseReason, until: Timestamp) {
    if query.route.pause.is_none() {
        cx.record(query.code, StepKind::ClockStopped, None);
    }
    query.stop_clock(reason, cx.now, until);
}

/// Returns whether it had been stopped.
pub(super) fn start_clock(cx: &Queries, query: &mut Query) -> bool {
    let was_stopped = query.start_clock(cx.now);
    if was_stopped {
        cx.record(query.code, StepKind::ClockStarted, None);
    }
    was_stopped
}

/// Puts the query to one person: in their console if they have one open, or else in their chat.
pub(super) fn put(
    cx: &Queries,
    query: &mut Query,
    team: &Team,
    jid: &Address,
    reason: Option<Reason>,
) {
    // A program reads what it is asked on its ticket.
    let knows_of_it = query.has_voted(jid) || query.is_for_user() && query.origin.is_a_programs();
    let has_console =
        !query.is_for_user() && cx.people.read(jid, |person| person.has_console(cx.now));
    let until = cx.now + CONSOLE_FIRST.min(query.time_left(cx.now) / 2);
    let load = if team.strategy.counts_load() { cx.member(team, jid).load } else { 0 };
    query.asked.retain(|asked| asked.person != *jid);
    query.asked.push(Asked {
        person: jid.clone(),
        team: team.name.clone(),
        transfers: query.route.transfers,
        at: cx.now,
        delivery: if knows_of_it { Delivery::Seen } else { Delivery::Console { until } },
        seen: None,
        load,
        mail_at: alerts::mail_at(cx, team, jid),
        left: None,
        reactions: Vec::new(),
    });
    alerts::repeat_later(cx, query, team);
    let step = cx.step(query.code, StepKind::Asked, Some(jid));
    cx.add_step(HistoryStep { team: Some(team.name.clone()), reason, ..step });
    if !team.strategy.asks_all() {
        let latest = team.members.iter().map(|member| cx.people.read(member, Person::turn)).max();
        cx.people.update(jid, |person| person.take_turn(latest.unwrap_or(0)));
    }
    if !knows_of_it && !has_console {
        put_in_chat(cx, query, jid);
    }
}

pub(super) fn put_in_chat(cx: &Queries, query: &mut Query, person: &Address) {
    query.set_delivery(person, Delivery::Chat { at: cx.now });
    cx.record(query.code, StepKind::SentToChat, Some(person));
    request::send(cx, query, person);
    alerts::push(cx, query, person);
    // This server sends nothing back, so a second check of the account stands in for the bounce.
    if cx.people.read(person, Person::has_no_account) {
        cx.out.send(Outbound::AccountCheck {
            account: person.clone(),
            tag: About::Request(query.code).id(0),
        });
    }
}

/// The message with this id has come back from them.
pub(crate) fn bounced(cx: &Queries, from: &Address, id: &str, condition: &str) {
    let Some(About::Request(code)) = About::read(id) else { return };
    let was_sent = |query: &Query| query.asked_of(from).is_some_and(Asked::is_in_chat);
    let Some(mut query) = cx.get_open(code).filter(was_sent) else { return };
    cx.people.bounced(from, condition);
    let has_other_way = cx.rules.team(query.team_of(from)).is_some_and(|team| {
        cx.people.read(from, |person| person.uses_console(cx.now))
            || alerts::can_reach(cx, team, from)
    });
    query.set_delivery(from, if has_other_way { Delivery::ConsoleOnly } else { Delivery::Bounced });
    cx.record(code, StepKind::Bounced, Some(from));
    route_and_save(cx, query);
}

/// Their chat client says that they have read the message with this id.
pub(crate) fn read_in_chat(cx: &Queries, by: &Address, id: &str) {
    let Some(About::Request(code)) = About::read(id) else { return };
    let has_seen =
        |step: &HistoryStep| step.kind == StepKind::Seen && step.who.as_ref() == Some(by);
    let Some(mut query) = cx.get_for(by, code).filter(Query::is_open) else { return };
    if alerts::seen(&mut query, by) || !cx.records.history(code).iter().any(has_seen) {
        picking::seen(cx, &mut query, by);
        cx.record(code, StepKind::Seen, Some(by));
        cx.save(query);
    }
}

pub(crate) fn seen_in_console(cx: &Queries, by: &Address, mut query: Query) {
    let was_unseen =
        matches!(query.delivery_to(by), Some(Delivery::Console { .. } | Delivery::ConsoleOnly));
    if query.is_open() && (alerts::seen(&mut query, by) || was_unseen || !query.was_on_screen) {
        query.was_on_screen = true;
        if was_unseen {
            query.set_delivery(by, Delivery::Seen);
        }
        picking::seen(cx, &mut query, by);
        cx.record(query.code, StepKind::Seen, Some(by));
        cx.save(query);
    }
}

/// Takes the query from everyone who has left the team that they were asked for, and routes it again.
pub(crate) fn revoke_former_members(cx: &Queries, code: Code) {
    let Some(mut query) = cx.get_open(code) else { return };
    let mut former = query.asked.clone();
    former.retain(|asked| {
        asked.delivery != Delivery::Revoked && !cx.access.may_answer_for(&asked.person, &asked.team)
    });
    for asked in &former {
        let (person, had_it_in_chat) =
            (&asked.person, query.is_held_by(asked) && asked.is_in_chat());
        if let Some(asked) = query.asked_mut(person) {
            (asked.delivery, asked.left) = (Delivery::Revoked, Some(cx.now));
        }
        query.drop_vote(person);
        user_contact::withdraw_follow_up_by(cx, &mut query, person);
        cx.record(code, StepKind::Revoked, Some(person));
        if had_it_in_chat {
            cx.say_about(&query, person, notice::no_longer_member(code, &asked.team));
        }
    }
    for asked in &former {
        actions::drop_claim(cx, &mut query, &asked.person, StepKind::Released);
    }
    match former.is_empty() {
        // Someone who lost it earlier may be back on the team.
        true => route_again(cx, code),
        false => route_and_save(cx, query),
    }
}

/// Tells the user where their query stands, unless they know.
fn report_progress(cx: &Queries, query: &mut Query, progress: Progress) {
    let before = query.route.progress.replace(progress.clone());
    let is_known = match (&progress, &before) {
        (Progress::Asked { team, .. }, Some(Progress::Asked { team: earlier, .. })) => {
            team == earlier
        }
        _ => before.as_ref() == Some(&progress),
    };
    if is_known {
        return;
    }
    let (code, question, time) = (query.code, query.headline(), cx.time_left(query));
    let told = match &progress {
        Progress::Asked { team, is_anyone_online } => {
            let asking = match query.waiter() {
                _ if before.is_some() => notice::now_asking(team, question, time, code),
                _ if query.is_forwarded() => notice::passing_on(team, time, code),
                Waiter::Message => notice::asking_about_message(team, time, code),
                Waiter::Reply => notice::asking_review(team, time, code),
                _ if query.approval().is_some() => {
                    notice::asking_approval(team, question, time, code)
                }
                _ => notice::asking(team, question, time, code),
            };
            Text::sentences(
                [asking].into_iter().chain((!is_anyone_online).then(notice::nobody_online)),
            )
        }
        Progress::Closed { team, until } => {
            cx.record_for_team(code, StepKind::Waiting, None, team);
            notice::team_closed(team, opening_time(cx, team, *until), question, code)
        }
        Progress::InLine { team } => {
            cx.record_for_team(code, StepKind::Waiting, None, team);
            notice::in_line(team, question, time, code)
        }
    };
    cx.tell_user(query, told);
}

/// Where a query stands, for its user.
pub(crate) fn status(cx: &Queries, query: &Query) -> Text {
    let waiting = |team: &String| {
        notice::status_waiting(team, cx.time_left(query), query.code, query.headline())
    };
    match &query.route.progress {
        Some(Progress::Closed { team, until }) => {
            notice::team_closed(team, opening_time(cx, team, *until), query.headline(), query.code)
        }
        Some(Progress::Asked { team, .. } | Progress::InLine { team }) => waiting(team),
        None => waiting(&query.team),
    }
}

/// Which team has an open query, and whether anyone there can answer.
pub(crate) fn whereabouts(query: &Query) -> Option<Whereabouts> {
    let (team, state, opens_at) = match query.route.progress.clone().filter(|_| query.is_open())? {
        Progress::Asked { team, is_anyone_online: true } => (team, TeamState::Asked, None),
        Progress::Asked { team, .. } => (team, TeamState::NobodyOnline, None),
        Progress::InLine { team } => (team, TeamState::InLine, None),
        Progress::Closed { team, until } => (team, TeamState::Closed, Some(until)),
    };
    Some(Whereabouts { team, state, opens_at })
}

/// Why a query ended at once, if its team comes to work only after the deadline that it inherited.
pub(crate) fn closed_until(cx: &Queries, query: &Query) -> Option<Text> {
    let (Some(Progress::Closed { team, until }), Some(Outcome::Undeliverable)) =
        (&query.route.progress, query.outcome())
    else {
        return None;
    };
    Some(notice::closed_until(team, opening_time(cx, team, *until), query.headline()))
}

/// A time to come, on the team's own clock.
fn opening_time(cx: &Queries, team: &str, at: Timestamp) -> Text {
    let hours = cx.rules.team(team).and_then(|team| team.hours.values().next());
    notice::moment(at, hours.map(|hours| &hours.zone), cx.now)
}
