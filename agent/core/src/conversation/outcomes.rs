//! What became of a query comes back to its conversation, and whatever waited for it goes on.

use handraise_protocol::Code;
use handraise_protocol::card::{Outcome, Relay};

use super::conversations::Conversations;
use super::reports::{self, ModelPart, Report};
use super::{
    Conversation, OpenQuery, calls, push_latest, replying, screening, tool_runs, workflows,
};
use crate::model::prompt;
use crate::model::transcript::{Entry, ResultSource};
use crate::query::queries::{News, NewsKind};
use crate::query::waiter::{ModelCall, Waiter};
use crate::query::{Query, dispatch, lifecycle, user_contact};
use crate::text::unmarked;

/// How many queries' private answers are looked for in what the model writes.
const PRIVATE_ANSWERS: usize = 50;

/// Acts on all that has happened to this conversation's queries.
pub(super) fn take_news(cx: &Conversations, conversation: &mut Conversation) {
    while let Some(News { query: code, kind, .. }) = cx.queries.take_news(&conversation.id) {
        let ended = close(cx, conversation, code);
        let reply = match kind {
            NewsKind::Ended => None,
            NewsKind::Replied(at) => Some(at),
            NewsKind::ReplacedBy(code) => {
                conversation.open.extend(ended.map(|open| OpenQuery { code, ..open }));
                continue;
            }
        };
        if let Some(query) = cx.queries.get(code) {
            pass_on(cx, conversation, &query, reply, ended.is_some());
        }
    }
}

/// Takes a query that has ended off the conversation's open ones. Gives it if it was among them.
pub(super) fn close(
    cx: &Conversations,
    conversation: &mut Conversation,
    code: Code,
) -> Option<OpenQuery> {
    let open = conversation.open.extract_if(.., |open| open.code == code).next()?;
    lifecycle::share_transcript(cx.queries, code, conversation.transcript.end);
    Some(open)
}

/// Passes on the query's reply with this number, or else its outcome.
pub(super) fn pass_on(
    cx: &Conversations,
    conversation: &mut Conversation,
    query: &Query,
    reply: Option<usize>,
    has_just_ended: bool,
) {
    conversation.active_at = Some(cx.now);
    if query.is_for_user() && query.deciding_reply().is_some() {
        conversation.turn.rounds = 0;
    }
    if let Some(expert) = query.answered_by().filter(|_| !query.is_for_user()) {
        conversation.last_expert = Some(expert.clone());
    }
    let report = Report { query: query.code(), reply };
    if let Waiter::Call(call) = query.waiter() {
        return answer_call(cx, conversation, query, call, report);
    }
    let approved = query.approved_draft().filter(|_| matches!(query.waiter(), Waiter::Reply));
    if let Some(draft) = approved {
        // The review was opened straight after the model's turn.
        let entry = query.origin().opened_at_entry.saturating_sub(1);
        let reply = replying::counted(cx, conversation, &unmarked(draft), Some(entry), true);
        reports::tell(cx, conversation, reply, &[report], ModelPart::later_if_any(cx.rules));
        cx.out.mark_reply(conversation.id.peer(), entry);
    } else {
        reports::tell(cx, conversation, Vec::new(), &[report], ModelPart::later_if_any(cx.rules));
    }
    match query.waiter().clone() {
        Waiter::FollowUp { .. } => {
            let reply = reply.and_then(|at| query.replies().get(at));
            reply
                .into_iter()
                .for_each(|reply| cx.append(conversation, Entry::User(reply.text.as_str().into())));
            user_contact::follow_up_ended(cx.queries, query, reply);
        }
        // A late answer is news for the user, but what waited for it has gone on.
        _ if !has_just_ended => {}
        Waiter::Guarded(caller) => tool_runs::approval_ended(cx, conversation, query, caller),
        Waiter::Paused { run, state } => {
            tool_runs::question_ended(cx, conversation, query, *run, state)
        }
        Waiter::Gate { run, .. } => workflows::gate_ended(cx, conversation, query, &run),
        Waiter::Reply => replying::review_ended(cx, conversation, query),
        Waiter::Message => screening::review_ended(cx, conversation, query),
        Waiter::Call(_) | Waiter::Ticket => {}
    }
}

/// The model gets the reply or the outcome as the result of its call.
fn answer_call(
    cx: &Conversations,
    conversation: &mut Conversation,
    query: &Query,
    call: &ModelCall,
    report: Report,
) {
    let reply = report.reply.and_then(|at| query.replies().get(at));
    let text = match (reply, dispatch::closed_until(cx.queries, query)) {
        (Some(reply), _) => cx.rules.without_hidden_names(prompt::reply(query, reply)),
        (None, Some(closed)) => {
            format!("{}\n{}", cx.rules.render(&closed), prompt::unanswered(query))
        }
        (None, None) => prompt::unanswered(query),
    };
    let is_private = reply.is_some_and(|reply| reply.private);
    if is_private && !conversation.private_answers.contains(&query.code()) {
        push_latest(&mut conversation.private_answers, query.code(), PRIVATE_ANSWERS);
    }
    let source = if is_private { ResultSource::Private } else { ResultSource::Tool };
    calls::add_result_from(cx, conversation, call, text, source);
    let needs_model = match reply {
        Some(_) => is_private || query.relay() != Relay::Verbatim,
        None => call.by_model && !matches!(query.outcome(), Some(Outcome::Withdrawn { .. })),
    };
    if !(needs_model && cx.rules.has_model()) {
        return reports::tell(cx, conversation, Vec::new(), &[report], ModelPart::None);
    }
    conversation.model.unseen_result = Some(call.turn);
    match cx.is_taken_over(conversation) {
        true => reports::tell(cx, conversation, Vec::new(), &[report], ModelPart::Later),
        false => conversation.untold.reports.push(report),
    }
}
