//! Reaches members who have not seen a query: by push, by mail, and again and again if it is urgent.

use handraise_protocol::{Address, card::Urgency};
use jiff::Timestamp;

use super::{Query, queries::Queries};
use crate::history::StepKind;
use crate::notice;
use crate::output::Channel;
use crate::person::channels;
use crate::rules::{signed, team::Team};

fn is_mailed(cx: &Queries, team: &Team, member: &Address) -> bool {
    team.email_after.is_some() && cx.rules.email_of(member).is_some()
}

/// Whether a query gets to this member even if no client of theirs is open.
pub(super) fn can_reach(cx: &Queries, team: &Team, member: &Address) -> bool {
    is_mailed(cx, team, member) || !channels::devices(cx.people, member).is_empty()
}

/// When a member who is asked now is to be mailed.
pub(super) fn mail_at(cx: &Queries, team: &Team, member: &Address) -> Option<Timestamp> {
    Some(cx.now + signed(team.email_after.filter(|_| is_mailed(cx, team, member))?))
}

pub(super) fn push(cx: &Queries, query: &Query, member: &Address) {
    if !query.is_for_user() && !channels::devices(cx.people, member).is_empty() {
        cx.out.alert(Channel::Push, member, Some(query.code));
    }
}

/// Sets when an urgent query that nobody has seen is next repeated.
pub(super) fn repeat_later(cx: &Queries, query: &mut Query, team: &Team) {
    let is_pressing = query.question().urgency == Urgency::High && !query.is_for_user();
    let repeats = is_pressing && !query.route.is_seen && !team.repeat_every.is_zero();
    query.route.repeat_at = repeats.then(|| cx.now + signed(team.repeat_every));
}

/// Returns whether that changes anything.
pub(super) fn seen(query: &mut Query, by: &Address) -> bool {
    let was_waiting = query.asked_mut(by).and_then(|asked| asked.mail_at.take()).is_some();
    if !query.is_holder(by) {
        return was_waiting;
    }
    query.route.is_seen = true;
    query.route.repeat_at.take().is_some() || was_waiting
}

/// Sends whatever is due by now.
pub(super) fn send_due(cx: &Queries, query: &mut Query) {
    let repeats = query.next_repeat().is_some_and(|at| at <= cx.now);
    if repeats {
        query.route.repeat_at = None;
    } else if query.asked.iter().all(|asked| asked.mail_at.is_none()) {
        return;
    }
    for asked in query.asked.clone() {
        let member = &asked.person;
        let team = cx.rules.team(&asked.team).filter(|_| query.counts_toward_load(&asked));
        let is_due = |at| at <= cx.now || cx.people.read(member, |own| own.seems_offline(cx.now));
        let mails = repeats || asked.mail_at.is_some_and(is_due);
        if mails && query.counts_toward_load(&asked) {
            query.asked_mut(member).into_iter().for_each(|asked| asked.mail_at = None);
        }
        let Some(team) = team else { continue };
        if mails && is_mailed(cx, team, member) {
            cx.record(query.code, StepKind::Mailed, Some(member));
            cx.out.alert(Channel::Mail, member, Some(query.code));
        }
        if repeats {
            cx.record(query.code, StepKind::Reminded, Some(member));
            let text = notice::still_unseen(query.code, cx.time_left(query), query.headline());
            cx.say_about(query, member, text);
            push(cx, query, member);
            repeat_later(cx, query, team);
        }
    }
}
