//! The model's words go to the user, at once or after a team has signed them off.

use handraise_xmpp::{
    MAX_TEXT,
    card::{Outcome, Relay},
    styling, text,
};

use super::{Desk, reporting::Model};
use crate::{
    conversation::{Conversation, ModelCall},
    notice,
    private_words::PrivateWords,
    prompt,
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
        let text = notice::unmarked(&styling::from_markdown(text));
        let text = &self.private_words(conversation).withhold(&text, &notice::withheld());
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

    /// What experts have told this conversation's model in private.
    pub(super) fn private_words(&self, conversation: &Conversation) -> PrivateWords {
        let mut private = PrivateWords::default();
        for query in conversation.private_answers.iter().filter_map(|code| self.query(*code)) {
            // A bare yes or no is no secret, and the model could hardly reply without it.
            let is_telling = |text: &str| {
                !self
                    .rules
                    .words
                    .read(text)
                    .is_some_and(|(_, rest)| rest.is_empty() || rest == text)
            };
            let replies =
                query.replies.iter().filter(|reply| reply.private && is_telling(&reply.text));
            replies.for_each(|reply| private.add(&reply.text));
        }
        private
    }

    /// A question that the model puts to anyone could repeat them as well as a reply could.
    pub(super) fn withhold_private_words(&self, conversation: &Conversation, query: &mut Query) {
        let private = self.private_words(conversation);
        let Question { text, context, options, draft, recommendation, .. } = &mut query.question;
        let advice =
            recommendation.iter_mut().flat_map(|own| own.reason.iter_mut().chain([&mut own.text]));
        let call = query.approval.as_mut().and_then(|approval| approval.call.as_mut());
        // What is to be approved must be shown as it will run.
        let headline = call.is_none().then_some(text);
        let texts = headline.into_iter().chain(context).chain(options).chain(draft).chain(advice);
        for text in texts.chain(call.and_then(|call| call.reason.as_mut())) {
            *text = private.withhold(text, &notice::withheld());
        }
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
