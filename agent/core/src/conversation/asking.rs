//! A conversation opens a query, or withdraws one.

use std::time::Duration;

use handraise_protocol::{Code, card::Withdrawal};
use jiff::Timestamp;

use super::conversations::Conversations;
use super::{Conversation, OpenQuery, Transcript, outcomes, replying, tally};
use crate::notice;
use crate::query::Origin;
use crate::query::approval::{Approval, ApprovalSubject};
use crate::query::kind::{QueryKind, Question};
use crate::query::lifecycle::{self, Asker, NewQuery};
use crate::query::waiter::{ModelCall, Waiter};
use crate::rules::guard::Guard;
use crate::rules::team::Team;

pub(super) fn deadline_after(cx: &Conversations, timeout: Duration) -> Timestamp {
    cx.now.saturating_add(timeout).unwrap_or(Timestamp::MAX)
}

/// A question for a team, on the team's own terms.
pub(super) fn question(
    cx: &Conversations,
    conversation: &Conversation,
    team: &Team,
    question: Question,
    waiter: Waiter,
) -> NewQuery {
    NewQuery {
        team: team.name.clone(),
        backups: Vec::new(),
        excluded: conversation.via().iter().cloned().chain([cx.rules.address()]).collect(),
        deadline: deadline_after(cx, team.timeout),
        question,
        relay: team.relay,
        waiter,
        offered: Vec::new(),
    }
}

/// A request that the guard's people approve a call or a draft.
pub(super) fn approval(
    cx: &Conversations,
    conversation: &Conversation,
    guard: &Guard,
    asked: Question,
    subject: ApprovalSubject,
    waiter: Waiter,
) -> NewQuery {
    // Whoever asked in a room may be any of the members, so it takes one vote more.
    let is_unnamed = !guard.requester_counts && cx.rules.is_room(&conversation.user);
    let (quorum, editable) = (guard.quorum + usize::from(is_unnamed), guard.editable.clone());
    let approval =
        Approval { subject, quorum, votes: Vec::new(), editable, editor: None, edit: None };
    let mut new = question(
        cx,
        conversation,
        &guard.by,
        Question { kind: QueryKind::Approval(approval.into()), ..asked },
        waiter,
    );
    if !guard.requester_counts && !guard.by.members.is_empty() {
        new.excluded.push(conversation.user.clone());
    }
    new.excluded.extend(cx.rules.trusted.iter().cloned());
    NewQuery { deadline: deadline_after(cx, guard.timeout), ..new }
}

/// Returns false, and tells the user, if they have as many open queries as they may.
pub(super) fn has_room(cx: &Conversations, conversation: &Conversation) -> bool {
    let limit = cx.rules.limits.open_queries;
    if conversation.open.len() >= limit {
        cx.tell_user(conversation, notice::too_many_open(limit));
    }
    conversation.open.len() < limit
}

pub(super) fn ask(cx: &Conversations, conversation: &mut Conversation, new: NewQuery) {
    ask_with_code(cx, conversation, cx.queries.new_code(), new);
}

pub(super) fn ask_with_code(
    cx: &Conversations,
    conversation: &mut Conversation,
    code: Code,
    mut new: NewQuery,
) {
    // The user is shown the start of every question, so it could give away a private answer too.
    let is_a_persons = matches!(
        &new.waiter,
        Waiter::FollowUp { .. } | Waiter::Call(ModelCall { by_model: false, .. })
    );
    let private = replying::private_words(cx, conversation);
    if !is_a_persons {
        new.question.model_texts().into_iter().for_each(|text| *text = private.withhold(text));
    }
    let is_recent = new.team != Team::USER && conversation.is_going(cx.now);
    let mut searches = if is_recent { conversation.reading.searches.clone() } else { Vec::new() };
    searches.iter_mut().for_each(|search| search.text = private.withhold(&search.text));
    let Transcript { start, end, .. } = conversation.transcript;
    let asker = Asker {
        origin: Origin {
            conversation: conversation.id.clone(),
            user: conversation.user.clone(),
            via: conversation.via().to_vec(),
            entries: start..end,
            opened_at_entry: end,
        },
        words: conversation.turn.words_with_attachments(cx.now),
        searches,
        last_expert: conversation.last_expert.clone(),
        latest_deadline: conversation
            .delegation
            .as_ref()
            .filter(|own| !own.is_ticket)
            .map(|own| own.deadline),
    };
    if new.team != Team::USER {
        tally::asked_team(cx, conversation);
    }
    conversation.open.push(OpenQuery { code, is_for_user: new.team == Team::USER });
    lifecycle::open(cx.queries, code, asker, new);
    outcomes::take_news(cx, conversation);
}

pub(super) fn withdraw(
    cx: &Conversations,
    conversation: &mut Conversation,
    code: Code,
    cause: Withdrawal,
) {
    lifecycle::withdraw(cx.queries, code, cause);
    outcomes::take_news(cx, conversation);
}
