//! Someone who was asked approves, rejects or edits. Only a person's own message ever gets here:
//! nothing that a model or a tool writes is a vote.

use handraise_xmpp::{
    BareJid,
    card::{Kind, Outcome, Taken},
};

use super::Desk;
use crate::{
    conversation::Conversation,
    guard::Guard,
    history::What,
    intent::{Response, ResponseKind},
    notice,
    person::Person,
    query::{About, Approval, Draft, GuardedCall, Query, Question, Waiter},
    tool::{self, Arguments},
};

impl Desk<'_> {
    /// A request that the guard's people approve the call, or else the question's draft.
    pub(super) fn approval(
        &self,
        conversation: &Conversation,
        guard: &Guard,
        question: Question,
        call: Option<GuardedCall>,
        waiter: Waiter,
    ) -> Draft {
        let mut draft = self.draft(
            conversation,
            &guard.by,
            Question { kind: Kind::Approval, ..question },
            waiter,
        );
        if !guard.requester_counts && !guard.by.members.is_empty() {
            draft.barred.push(conversation.user.clone());
        }
        draft.barred.extend(self.rules.trusted.iter().cloned());
        // Whoever asked in a room may be any of them, so it takes one more.
        let is_unnamed = !guard.requester_counts && self.rules.is_room(&conversation.user);
        let approval = Some(Approval {
            quorum: guard.quorum + usize::from(is_unnamed),
            votes: Vec::new(),
            call,
            editor: None,
            editable: guard.editable.clone(),
            edit: None,
        });
        Draft { approval, deadline: self.after(guard.timeout), ..draft }
    }

    pub(super) fn decide(&mut self, person: &mut Person, mut query: Query, response: Response) {
        let (code, by) = (query.code, person.jid.clone());
        // With no stamp it may have waited unread while the agent stood still, so it is in time.
        if query.is_open() && response.delayed.is_some_and(|sent| sent > query.deadline) {
            query = self.end_unanswered(query, Outcome::TimedOut);
        }
        let corrected = response.corrects.as_ref().and_then(|id| query.reply_named(&by, id));
        let still_approves = response.kind == ResponseKind::Approve;
        let in_chat = response.console.is_none();
        if query.is_open()
            && query.has_voted(&by)
            && !still_approves
            && corrected.is_some_and(|reply| reply.taken == Taken::Approval)
        {
            query = self.take_vote_back(&by, query);
        }
        let (taken, text) = match self.weigh(&mut query, &by, &response) {
            Ok(weighed) => weighed,
            // Said about the query, so that a bare decision may follow it.
            Err(reason) if in_chat => {
                if self.is_within_limits(person) {
                    self.say_about(&query, About::Notice, &by, reason);
                }
                return;
            }
            Err(reason) => return self.decline(person, &response, reason),
        };
        self.add_reply(&mut query, &by, Response { text, ..response }, taken);
        let (acknowledgement, outcome) = self.count(&mut query, &by, taken);
        if in_chat {
            self.say_about(&query, About::Notice, &by, acknowledgement);
        }
        let Some(outcome) = outcome else { return self.save_query(query) };
        self.with_conversation(&query.conversation.clone(), |desk, conversation| match outcome {
            Outcome::Modified { successor: Some(successor), .. } => {
                desk.end(&mut query, outcome);
                conversation.open.retain(|open| open.code != code);
                desk.save_query(query.clone());
                desk.withdraw_follow_up(conversation, &mut query);
                desk.ask_as(conversation, successor, desk.successor(&query, by));
            }
            _ => desk.conclude(conversation, query, outcome),
        });
    }

    /// What the response counts as, and the text to keep of it. Or why it changes nothing.
    fn weigh(
        &self,
        query: &mut Query,
        by: &BareJid,
        response: &Response,
    ) -> Result<(Taken, String), String> {
        let (code, text) = (query.code, response.text.clone());
        let bad_edit = |why| notice::bad_edit(code, why);
        match &response.kind {
            _ if !query.is_open() => Ok((Taken::Unused, text)),
            ResponseKind::Reject => Ok((Taken::Rejection, text)),
            ResponseKind::Unusable(reason) => Err(reason.clone()),
            _ if query.needs_console() && !response.by_button => Err(notice::console_only(code)),
            ResponseKind::Approve => Ok((Taken::Approval, text)),
            ResponseKind::EditDraft => self.edit_draft(query, by, &text).map_err(bad_edit),
            ResponseKind::EditArguments(edited) => {
                self.edit_arguments(query, by, edited).map_err(bad_edit)
            }
            _ => Err(notice::undecided(code, query.how_to_reply().unwrap_or_default())),
        }
    }

    /// Counts a vote. Returns what to tell the voter, and the outcome if that settles it.
    fn count(
        &mut self,
        query: &mut Query,
        by: &BareJid,
        taken: Taken,
    ) -> (String, Option<Outcome>) {
        let (code, ended) = (query.code, query.outcome().cloned());
        match (taken, query.approval.as_mut()) {
            (Taken::Rejection, _) => {
                (notice::took_rejection(code), Some(Outcome::Rejected { by: by.clone() }))
            }
            (Taken::Edit, Some(approval)) => {
                // Votes on the old arguments are void.
                approval.votes = vec![by.clone()];
                let successor = (approval.quorum > 1).then(|| self.new_code());
                let told = successor.map_or_else(
                    || notice::took_edit(code),
                    |next| notice::took_edit_for_others(code, next),
                );
                let shown =
                    approval.call.as_ref().and_then(GuardedCall::in_chat).map(notice::as_edited);
                let told = [told].into_iter().chain(shown).collect::<Vec<_>>().join("\n");
                (told, Some(Outcome::Modified { by: by.clone(), successor }))
            }
            (Taken::Approval, Some(Approval { quorum, votes, .. })) => {
                if !votes.contains(by) {
                    votes.push(by.clone());
                    self.record(code, What::Vote, Some(by));
                }
                match votes.len() >= *quorum {
                    true => {
                        (notice::took_approval(code), Some(Outcome::Approved { by: votes.clone() }))
                    }
                    false => (notice::took_vote(code, votes.len(), quorum), None),
                }
            }
            _ => {
                self.record(code, What::UnusedAnswer, Some(by));
                let told = match ended {
                    Some(Outcome::Modified { by, successor: Some(next) }) => {
                        notice::superseded(code, by, next)
                    }
                    ended => notice::too_late_to_decide(
                        code,
                        ended.as_ref().map_or("", Outcome::as_str).replace('_', " "),
                    ),
                };
                (told, None)
            }
        }
    }

    /// The plain sentence that a request to run a tool opens with.
    pub(super) fn sentence(&self, tool: &str, arguments: &Arguments) -> String {
        let template =
            self.rules.tool(tool).and_then(|tool| tool.guard.as_ref()?.sentence.as_ref());
        let value = |name: &str| {
            let value = arguments
                .get(name)
                .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            handraise_xmpp::text::clip(&tool::reveal(value.as_deref().unwrap_or("(none)")), 120)
        };
        template.map_or_else(|| notice::run_tool(tool), |template| template.fill(value))
    }
}
