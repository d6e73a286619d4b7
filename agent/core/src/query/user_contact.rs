//! What happens to a query while its expert is in touch with the user, by a follow-up question or
//! by a take-over. The expert has it in hand, and its clock stands still.

use handraise_protocol::card::{Note, NoteKind, Outcome, Reply, Withdrawal};
use handraise_protocol::ticket::FollowUp;
use handraise_protocol::{Address, Code};
use jiff::{SignedDuration, Timestamp};

use super::actions::{self, Acted};
use super::queries::Queries;
use super::route::{Delivery, PauseReason};
use super::waiter::Waiter;
use super::{Query, alerts, dispatch, lifecycle};
use crate::history::StepKind;
use crate::notice;
use crate::text::{quote, unmarked};

/// How long after a reply to a follow-up the user's next message counts as more of it.
const SAME_REPLY: SignedDuration = SignedDuration::from_mins(2);

/// The expert asks the user this, in the query with the code `follow_up`, which lasts until then.
pub(crate) fn follow_up_asked(
    cx: &Queries,
    mut query: Query,
    by: &Address,
    text: &str,
    follow_up: Code,
    until: Timestamp,
) {
    actions::take_in_hand(cx, &mut query, by);
    query.add_note(by, NoteKind::FollowUp, text, cx.now);
    cx.record(query.code, StepKind::FollowedUp, Some(by));
    dispatch::stop_clock(cx, &mut query, PauseReason::FollowUp(follow_up), until);
    dispatch::route_and_save(cx, query);
}

/// The question that an expert is waiting to have answered before they go on with this query.
pub(crate) fn open_follow_up(query: &Query) -> Option<FollowUp> {
    let Some(PauseReason::FollowUp(id)) = query.route.pause_reason().filter(|_| query.is_open())
    else {
        return None;
    };
    let note = query.content.notes.iter().rfind(|note| note.kind == NoteKind::FollowUp)?;
    Some(FollowUp { id, by: note.by.clone(), question: note.text.clone() })
}

/// The question that the user is being asked about this query, if this expert asked it.
fn follow_up_by(cx: &Queries, query: &Query, expert: &Address) -> Option<Query> {
    let Some(PauseReason::FollowUp(code)) = query.route.pause_reason() else { return None };
    cx.get(code).filter(|follow_up| follow_up.waiter().follow_up_by() == Some(expert))
}

/// The expert has corrected the question that the user is being asked.
pub(crate) fn correct_follow_up(cx: &Queries, mut query: Query, by: &Address, text: &str) -> Acted {
    let code = query.code;
    let follow_up = follow_up_by(cx, &query, by).filter(|_| !text.is_empty());
    let mut follow_up = follow_up.ok_or_else(|| notice::already_acted(code))?;
    follow_up.content.question.text = unmarked(text);
    if let Some(at) = query.content.notes.iter().rposition(|note| note.kind == NoteKind::FollowUp) {
        query.content.notes.remove(at);
    }
    query.add_note(by, NoteKind::FollowUp, text, cx.now);
    cx.say_about(&follow_up, follow_up.user(), notice::question_corrected(by, quote(text)));
    [follow_up, query].into_iter().for_each(|query| cx.save(query));
    Ok(notice::you_followed_up(code))
}

/// Passes the user's reply to a follow-up to its expert, or else the news that there is none.
pub(crate) fn follow_up_ended(cx: &Queries, follow_up: &Query, reply: Option<&Reply>) {
    let Waiter::FollowUp { query: code, by: expert } = follow_up.waiter() else { return };
    let Some(mut query) = cx.get(*code) else { return };
    let was_withdrawn =
        follow_up.outcome() == Some(&Outcome::Withdrawn { cause: Withdrawal::Retracted });
    let news = match reply {
        Some(reply) => {
            query.add_note(&reply.by, NoteKind::Reply, &reply.text, cx.now);
            if !query.origin.is_a_programs() {
                cx.out.say(&reply.by, notice::passed_to(expert));
            }
            notice::user_replied(*code, &reply.by, quote(&reply.text))
        }
        None if query.is_open() && !was_withdrawn => {
            notice::user_is_silent(*code, follow_up.headline())
        }
        None => return,
    };
    if cx.permit(expert, &query).is_ok() {
        // They may well have left their console since they asked.
        cx.say_about(&query, expert, news);
        query.set_delivery(expert, Delivery::Chat { at: cx.now });
    }
    if query.is_open() && query.route.pause_reason() == Some(PauseReason::FollowUp(follow_up.code))
    {
        dispatch::start_clock(cx, &mut query);
        return dispatch::route_and_save(cx, query);
    }
    cx.save(query);
}

/// Whether the user has only just replied to a follow-up, so that their next message may be more of that.
pub(crate) fn was_just_replied_to(query: &Query, now: Timestamp) -> bool {
    let mut notes =
        query.content.notes.iter().rev().skip_while(|note| note.kind == NoteKind::Reply);
    let is_recent =
        |last: &Note| last.kind == NoteKind::Reply && now.duration_since(last.at) < SAME_REPLY;
    query.content.notes.last().is_some_and(is_recent)
        && notes.next().is_some_and(|note| note.kind == NoteKind::FollowUp)
}

/// Shows what more the user has written to those who have the query. Returns false if it has no
/// room for that.
pub(crate) fn user_added(cx: &Queries, mut query: Query, words: &str) -> bool {
    if query.content.notes.len() >= actions::MAX_NOTES || words.len() > 2 * actions::MAX_NOTE {
        return false;
    }
    let user = query.user().clone();
    query.add_note(&user, NoteKind::Reply, words, cx.now);
    cx.tell_others(&query, None, &notice::user_replied(query.code, &user, quote(words)));
    cx.save(query);
    true
}

/// The user need not answer a follow-up once the query has ended, or has gone to someone else.
pub(super) fn withdraw_follow_up(cx: &Queries, query: &mut Query) {
    if let Some(PauseReason::FollowUp(code)) = query.route.pause_reason() {
        lifecycle::withdraw(cx, code, Withdrawal::Retracted);
        if query.is_open() {
            dispatch::start_clock(cx, query);
        }
    }
}

pub(super) fn withdraw_follow_up_by(cx: &Queries, query: &mut Query, expert: &Address) {
    if follow_up_by(cx, query, expert).is_some() {
        withdraw_follow_up(cx, query);
    }
}

pub(crate) fn taken_over(cx: &Queries, mut query: Query, by: &Address, until: Timestamp) {
    if query.is_open() {
        withdraw_follow_up(cx, &mut query);
        actions::take_in_hand(cx, &mut query, by);
        dispatch::stop_clock(cx, &mut query, PauseReason::TakenOver, until);
    }
    cx.record(query.code, StepKind::TakenOver, Some(by));
    dispatch::route_and_save(cx, query);
}

/// The user has written in the take-over, which the expert's console signals.
pub(crate) fn user_talked(cx: &Queries, mut query: Query, expert: &Address, until: Timestamp) {
    query.content.user_messages += 1;
    if !cx.people.read(expert, |expert| expert.has_console(cx.now)) {
        alerts::push(cx, &query, expert);
    }
    takeover_went_on(cx, query, until);
}

/// Someone has written in the take-over, which now lasts until then. The new card tells a console
/// that there is more to read.
pub(crate) fn takeover_went_on(cx: &Queries, mut query: Query, until: Timestamp) {
    if query.is_open() {
        dispatch::stop_clock(cx, &mut query, PauseReason::TakenOver, until);
    }
    cx.save(query);
}

/// The take-over has ended, and what the expert said in it was their answer.
pub(crate) fn answered_in_takeover(cx: &Queries, mut query: Query, by: &Address) {
    cx.record(query.code, StepKind::HandedBack, Some(by));
    lifecycle::end(cx, &mut query, Outcome::Answered { by: by.clone() });
    cx.save(query);
}

/// The take-over has ended, and the query goes on if it is open. `words` are what the user wrote
/// meanwhile, if the next expert should see that.
pub(crate) fn handed_back(cx: &Queries, mut query: Query, by: &Address, words: Option<&str>) {
    cx.record(query.code, StepKind::HandedBack, Some(by));
    if query.is_open() {
        if let Some(words) = words {
            query.add_note(&query.user().clone(), NoteKind::Reply, words, cx.now);
        }
        dispatch::start_clock(cx, &mut query);
        actions::drop_claim(cx, &mut query, by, StepKind::Released);
    }
    dispatch::route_and_save(cx, query);
}
