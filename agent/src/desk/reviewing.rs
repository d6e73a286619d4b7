//! The model's words go to the user, at once or after a team has signed them off.

use handraise_xmpp::{
    MAX_TEXT,
    card::{Outcome, Relay},
    styling, text,
};

use super::{Desk, reporting::Model};
use crate::{
    conversation::{Conversation, ModelCall},
    notice, prompt,
    query::{Draft, Query, Question, Waiter},
    tool::Arguments,
};

impl Desk<'_> {
    /// Passes on a turn's text. If it is only a preface to calls, it is not worth a review.
    pub(super) fn reply(&mut self, conversation: &mut Conversation, text: &str, is_final: bool) {
        conversation.unanswered &= !is_final;
        // An agent that asked is sent only the last word.
        let text = if is_final || conversation.errand.is_none() { text } else { "" };
        // Markdown has ways to spell a mark without writing it.
        let text = &notice::unmarked(&styling::from_markdown(text));
        let guard = self.rules.review.as_ref().filter(|guard| {
            guard.applies(
                &Arguments::from_iter([("text".to_owned(), text.as_str().into())]),
                self.principal(conversation),
                None,
            )
        });
        if guard.is_none() && !text.is_empty() {
            return self.tell_all(conversation, vec![text.to_owned()], Model::Replied);
        }
        self.tell_all(conversation, Vec::new(), Model::Busy);
        let Some(guard) = guard.filter(|_| is_final) else { return };
        if self.is_at_limit(conversation) {
            return self
                .tell_user(conversation, notice::too_many_open(self.rules.limits.open_queries));
        }
        let draft = Some(text::clip(text, MAX_TEXT - 1024));
        let question =
            Question { text: notice::send_reply(&conversation.user), draft, ..Question::default() };
        // A reviewer's reason is for the model, and may well quote what the user must not see.
        let draft = Draft {
            relay: Relay::Summary,
            ..self.approval(conversation, guard, question, None, Waiter::Reply)
        };
        self.ask(conversation, draft);
    }

    pub(super) fn review_ended(&mut self, conversation: &mut Conversation, query: &Query) {
        let (id, tool, reminder) = (self.new_call_id(), "review_reply".to_owned(), "{}".to_owned());
        let by_model = matches!(query.outcome(), Some(Outcome::Rejected { .. }))
            && self.has_rounds_left(conversation);
        let call = ModelCall { id, tool, reminder, turn: conversation.generation, by_model };
        match query.approved_draft() {
            Some(_) if query.editor().is_none() => {}
            Some(text) => self.add_result(conversation, &call, prompt::reply_edited(text)),
            None => {
                conversation.rounds += 1;
                self.deliver(conversation, &call, prompt::not_approved(query));
            }
        }
    }
}
