//! Someone who was asked replies to a query. The first answer ends it. Later ones are late answers,
//! additions or corrections, or go unused, and the writer is always told which.

use handraise_protocol::card::{Outcome, Reply, Taken};
use handraise_protocol::{Address, MAX_TEXT};

use super::queries::{NewsKind, Queries};
use super::response::{Response, ResponseKind};
use super::{Query, alerts, approval, lifecycle, saving};
use crate::history::StepKind;
use crate::notice::{self, Text};
use crate::text::{excerpt, quote, unmarked};

/// Limits never block a reply, so this is what stops a bot that answers each acknowledgement.
const MAX_REPLIES_EACH: usize = 10;
/// More reactions, and longer ones, than any client sends.
const MAX_REACTIONS: usize = 32;
const LONGEST_REACTION: usize = 64;

/// Takes an answer or a decision. A console learns from the card what became of it.
pub(crate) fn take_reply(cx: &Queries, query: Query, response: Response) {
    let earlier = || query.replies().iter().filter(|reply| reply.by == response.by);
    // A console may send an answer again long after the inbox has forgotten it.
    if !response.is_from_chat() && earlier().any(|reply| reply.id == response.id) {
        response.accept(cx);
    } else if earlier().count() >= MAX_REPLIES_EACH {
        response.decline(cx, notice::too_many_replies(query.code));
    } else if query.approval().is_some() {
        approval::decide(cx, query, response);
    } else if let ResponseKind::Unusable(reason) = &response.kind {
        response.decline(cx, reason.clone());
    } else {
        answer(cx, query, response);
    }
}

fn answer(cx: &Queries, query: Query, mut response: Response) {
    let (code, by) = (query.code, response.by.clone());
    let corrected = response.corrected(&query);
    let corrects = corrected.is_some();
    response.private |= corrected.is_some_and(|reply| reply.private);
    if response.private && !query.takes_private(cx.rules.has_model()) {
        return response.decline(cx, notice::private_needs_model(code));
    }
    let is_retraction = corrects && response.text.is_empty();
    if let Some(form) = query.question().form().filter(|_| !is_retraction) {
        match form.check(&response.text) {
            Ok(answer) => response.text = answer,
            Err(why) => return response.decline(cx, notice::bad_form(code, why)),
        }
    }
    let mut query = lifecycle::time_out_if_late(cx, query, response.delayed);
    let taken = query.would_take(&by, corrects);
    // A user who answers a follow-up is thanked once, when it is passed on.
    let is_follow_up = query.waiter().follow_up_by().is_some() && taken != Taken::Unused;
    // Web chat shows by itself that a question has been answered.
    let is_shown = by.is_in_web_chat() && taken == Taken::Answer;
    if response.is_from_chat() && response.agent.is_none() && !is_follow_up && !is_shown {
        cx.say_about(&query, &by, acknowledgement(cx, &query, &response, taken));
    }
    add_reply(cx, &mut query, response, taken);
    match taken {
        Taken::Answer => lifecycle::end(cx, &mut query, Outcome::Answered { by }),
        Taken::Late => cx.record(code, StepKind::LateAnswer, Some(&by)),
        Taken::Addition => cx.record(code, StepKind::Addition, Some(&by)),
        Taken::Correction => cx.record(code, StepKind::Correction, Some(&by)),
        _ => cx.record(code, StepKind::UnusedAnswer, Some(&by)),
    }
    if taken != Taken::Unused {
        cx.announce(&query, NewsKind::Replied(query.replies().len() - 1));
    }
    cx.save(query);
}

pub(super) fn add_reply(cx: &Queries, query: &mut Query, response: Response, taken: Taken) {
    cx.note_message(&response, query.code);
    alerts::seen(query, &response.by);
    credit_current_team(cx, query, &response.by);
    if response.is_from_chat() && !query.is_for_user() {
        cx.people
            .update(&response.by, |person| person.replied_in_chat(query.question().kind.name()));
    }
    let Response { by, id, text, private, delayed, agent, corrects, .. } = response;
    let at = delayed.unwrap_or(cx.now);
    query.content.replies.push(Reply { id, by, at, text, private, taken, corrects, agent });
}

/// Someone who was asked for one team may answer after the query has moved to another of theirs.
fn credit_current_team(cx: &Queries, query: &mut Query, by: &Address) {
    let mut teams = query.route.stages.iter().map(|stage| &stage.team);
    let has_moved = teams.clone().all(|team| team != query.team_of(by));
    let current = teams.find(|team| has_moved && cx.access.is_member_of(by, team)).cloned();
    if let Some((team, asked)) = current.filter(|_| query.is_open()).zip(query.asked_mut(by)) {
        asked.team = team;
    }
}

fn acknowledgement(cx: &Queries, query: &Query, response: &Response, taken: Taken) -> Text {
    let (code, text) = (query.code, excerpt(&response.text));
    let took = match (taken, query.answered_by()) {
        (Taken::Answer, _) => notice::took_answer(code, text),
        (Taken::Late, _) => notice::took_late(code, text),
        (Taken::Addition, _) => notice::took_addition(code, text),
        (Taken::Correction, _) if text.is_empty() => notice::took_retraction(code),
        (Taken::Correction, _) => notice::took_correction(code, text),
        (_, Some(first)) => return notice::beaten(code, first),
        (_, None) => return notice::was_withdrawn(code),
    };
    let notes = [
        response.private.then(notice::kept_private),
        query.saved_as.map(|_| notice::saved_copy_is_old(code)),
        (matches!(taken, Taken::Answer | Taken::Late)
            && saving::is_new_phrasing(cx, query, response))
        .then(|| notice::add_phrasing(code)),
    ];
    Text::sentences([took].into_iter().chain(notes.into_iter().flatten()))
}

/// Keeps a person's whole set of reactions, to tell next time what they have added to it.
pub(crate) fn keep_reactions(
    cx: &Queries,
    mut query: Query,
    by: &Address,
    reactions: &[String],
) -> Query {
    if let Some(asked) = query.asked_mut(by) {
        let kept = reactions.iter().filter(|reaction| reaction.len() <= LONGEST_REACTION);
        asked.reactions = kept.take(MAX_REACTIONS).cloned().collect();
    }
    cx.save(query.clone());
    cx.get(query.code).unwrap_or(query)
}

/// The user has corrected their message. If the query quotes it, it is corrected too, those who
/// have it are told, and this returns true.
pub(crate) fn correct_users_words(cx: &Queries, mut query: Query, old: &str, new: &str) -> bool {
    if query.is_for_user() || old.is_empty() || !query.content.words.contains(old) {
        return false;
    }
    query.content.words = replace_message(&query.content.words, old, new);
    if query.is_forwarded() {
        query.content.question.text = unmarked(&query.content.words);
    }
    cx.tell_others(&query, None, &notice::user_corrected(query.user(), query.code, quote(new)));
    cx.save(query);
    true
}

/// The words of a turn, which may be several messages, with one of those replaced.
pub(crate) fn replace_message(words: &str, old: &str, new: &str) -> String {
    match words.rsplit_once(old).filter(|_| !old.is_empty()) {
        Some((before, after)) if words.len() - old.len() + new.len() <= MAX_TEXT => {
            [before, new, after].concat()
        }
        Some(_) => new.to_owned(),
        None => words.to_owned(),
    }
}
