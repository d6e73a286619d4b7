//! The config or the system's clock has changed, and what is under way is brought into line.

use handraise_protocol::ConversationId;
use jiff::SignedDuration;

use super::{Desk, event::Subtask};
use crate::{conversation::talking, rules::team::Team, takeover::Takeover};

/// Takes from former members what they held, ends what needs a team or a tool that has gone, and
/// gives new members what waits in line.
pub(super) fn fit_config(desk: &Desk) {
    let Desk { rules, access, records, .. } = desk;
    let teams: Vec<_> =
        rules.all_teams().map(|team| team.name.as_str()).chain([Team::USER]).collect();
    let workflows = rules.workflows.iter().map(|workflow| workflow.name.as_str());
    let tools: Vec<_> = rules.all_tools().map(|tool| tool.name.as_str()).chain(workflows).collect();
    desk.then(records.open_outside(&teams, &tools), Subtask::Withdraw);
    desk.then(desk.takeovers.all(), |takeover| {
        Subtask::CheckTakeover(takeover.conversation().clone())
    });
    desk.then(
        records.asked_of_others(&|person, team| access.may_answer_for(person, team)),
        Subtask::CheckAsked,
    );
    desk.then(rules.all_teams().map(|team| team.name.clone()), Subtask::ServeLine);
}

/// Ends a take-over whose expert is no longer on the team.
pub(super) fn check_takeover(desk: &Desk, id: &ConversationId) {
    let refusal = |takeover: Takeover| {
        desk.queries.permit(takeover.expert(), &desk.queries.get(takeover.query())?).err()
    };
    if let Some(reason) = desk.takeovers.of(id).and_then(refusal) {
        desk.conversations.update(id, |conversation| {
            talking::break_off(desk.conversations, conversation, reason)
        });
    }
}

/// Every wait goes by the time that passes, so each timer moves with the clock.
pub(super) fn clock_set(desk: &Desk, by: SignedDuration) {
    desk.people.shift(by);
    desk.takeovers.shift(by);
    desk.then(desk.records.waiting_conversations(), |id| Subtask::ShiftConversation(id, by));
    desk.then(desk.records.open_queries(), |code| Subtask::ShiftQuery(code, by));
}
