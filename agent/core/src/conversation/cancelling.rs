//! The user looks at what is under way, cancels it, or starts afresh.

use handraise_protocol::{Code, card::Withdrawal};

use super::conversations::Conversations;
use super::reading::Reading;
use super::reports::{self, ModelPart};
use super::user_turn::UserTurn;
use super::workflows::{self, WorkflowRun};
use super::{Activity, Conversation, Transcript, asking, outcomes, talking};
use crate::notice::{self, Text};
use crate::query::dispatch;

/// A line for each thing that the user is waiting for.
pub(crate) fn status(cx: &Conversations, conversation: &Conversation) -> Vec<Text> {
    let mut lines = match conversation.model.activity {
        Activity::Idle => Vec::new(),
        Activity::Thinking | Activity::CollectingResults { .. } => vec![notice::status_working()],
        Activity::PickingTeam => vec![notice::status_picking()],
    };
    let step = |run: &WorkflowRun| {
        notice::status_run(&run.workflow, run.position + 1, run.steps.len(), run.step_name())
    };
    lines.extend(conversation.workflow_runs.iter().map(step));
    lines.extend(conversation.tool_runs.iter().map(|run| notice::status_job(run.cleared.tool())));
    lines.extend(
        cx.takeovers.of(&conversation.id).map(|takeover| notice::already_here(takeover.expert())),
    );
    let open = cx.open_queries(conversation).into_iter().filter(|query| !query.is_for_user());
    lines.extend(open.map(|query| dispatch::status(cx.queries, &query)));
    lines
}

/// Stops all that can be stopped, and gives a line to tell the user for each.
pub(crate) fn cancel_all(cx: &Conversations, conversation: &mut Conversation) -> Vec<Text> {
    let mut lines = Vec::new();
    if cx.is_taken_over(conversation) {
        conversation.turn.is_unanswered = false;
        talking::break_off(cx, conversation, notice::takeover_cancelled(&conversation.user));
        lines.push(notice::ended_takeover());
    }
    conversation.turn.wants_person = false;
    // An answer that has come already is theirs, so the reply that carries it is not stopped.
    if conversation.model.activity != Activity::Idle && conversation.untold.reports.is_empty() {
        conversation.turn.is_unanswered = false;
        cx.set_activity(conversation, Activity::Idle);
        lines.push(notice::stopped());
    }
    for run in std::mem::take(&mut conversation.workflow_runs) {
        lines.push(workflows::stop(cx, conversation, &run, notice::because_cancelled()));
    }
    conversation.model.unseen_result = None;
    lines.extend(conversation.tool_runs.iter().map(|run| notice::cannot_stop(run.cleared.tool())));
    for code in Vec::from_iter(conversation.open_queries()) {
        lines.extend(cancel(cx, conversation, code));
    }
    lines
}

/// Gives what to tell the user, if the query was open.
pub(crate) fn cancel(
    cx: &Conversations,
    conversation: &mut Conversation,
    code: Code,
) -> Option<Text> {
    let (query, unseen) = (cx.queries.get_open(code)?, conversation.model.unseen_result);
    asking::withdraw(cx, conversation, code, Withdrawal::Cancelled);
    // The model has nothing to add to what the user did themselves.
    conversation.model.unseen_result = unseen;
    Some(notice::cancelled(query.headline()))
}

/// Cancels everything, and has the model see nothing from before.
pub(crate) fn start_afresh(cx: &Conversations, conversation: &mut Conversation) -> Vec<Text> {
    let mut lines = cancel_all(cx, conversation);
    let Transcript { end, began, .. } = conversation.transcript;
    conversation.transcript = Transcript { start: end, end, began, ..Transcript::default() };
    conversation.turn = UserTurn::default();
    conversation.reuse.offers.clear();
    conversation.reading = Reading::default();
    conversation.untold.saved_answers.clear();
    conversation.private_answers.clear();
    (conversation.active_at, conversation.last_expert, conversation.tally) = (None, None, None);
    // An answer that the user has yet to be told is the first thing in the new conversation.
    for report in std::mem::take(&mut conversation.untold.reports) {
        match cx.queries.get(report.query).filter(|_| report.reply.is_some()) {
            Some(query) => outcomes::pass_on(cx, conversation, &query, report.reply, false),
            None => reports::tell(cx, conversation, Vec::new(), &[report], ModelPart::None),
        }
    }
    if conversation.model.unseen_result.is_none() {
        cx.set_activity(conversation, Activity::Idle);
    }
    lines.push(notice::fresh_start());
    lines
}

/// Ends all that is under way, and erases the conversation. An agent that asked is told nothing.
pub(crate) fn forget(cx: &Conversations, conversation: &mut Conversation) {
    conversation.delegation.iter_mut().for_each(|delegation| delegation.is_withdrawn = true);
    start_afresh(cx, conversation);
    cx.erase(conversation);
}

/// The conversation no longer waits for this query, which has been dropped from the quarantine.
pub(crate) fn give_up_on(conversation: &mut Conversation, code: Code) {
    conversation.open.retain(|open| open.code != code);
}
