//! The model's words go to the user, at once or after a team has approved them. Whatever they
//! repeat of a private answer is held back.

use handraise_protocol::card::{Outcome, Relay};
use handraise_protocol::text::clip;
use handraise_protocol::{MAX_TEXT, styling};

use super::conversations::Conversations;
use super::reports::{self, ModelPart};
use super::{Conversation, asking, calls, model_turn, reading, screening, tally};
use crate::model::prompt;
use crate::notice::{self, Text};
use crate::query::Query;
use crate::query::approval::ApprovalSubject;
use crate::query::kind::Question;
use crate::query::lifecycle::NewQuery;
use crate::query::waiter::{ModelCall, Waiter};
use crate::rules::{Rules, screen::Catch, tool::Arguments};
use crate::text::private_words::PrivateWords;
use crate::text::unmarked;

/// The made-up call by which the model learns what a reviewer did with its reply.
pub(crate) const REVIEW: &str = "review_reply";

/// The parts of a conversation's private answers that the model must not repeat, and what the user
/// reads in their place.
pub(crate) struct Confidences {
    words: PrivateWords,
    mark: String,
}

impl Confidences {
    pub fn new(rules: &Rules) -> Self {
        Self { words: PrivateWords::default(), mark: rules.render(&notice::withheld()) }
    }

    pub fn add(&mut self, rules: &Rules, answer: &str) {
        // A bare yes or no is no secret, and the model could hardly reply without it.
        if !rules.words.read(answer).is_some_and(|(_, rest)| rest.is_empty() || rest == answer) {
            self.words.add(answer);
        }
    }

    pub fn withhold(&self, text: &str) -> String {
        self.words.withhold(text, &self.mark)
    }
}

pub(crate) fn private_words(cx: &Conversations, conversation: &Conversation) -> Confidences {
    let mut private = Confidences::new(cx.rules);
    for query in conversation.private_answers.iter().filter_map(|code| cx.queries.get(*code)) {
        let replies = query.replies().iter().filter(|reply| reply.private);
        replies.for_each(|reply| private.add(cx.rules, &reply.text));
    }
    private
}

/// The model's text with its sources under it. A final one is counted, and can be rated.
pub(super) fn counted(
    cx: &Conversations,
    conversation: &mut Conversation,
    text: &str,
    entry: Option<u64>,
    is_final: bool,
) -> Vec<Text> {
    let reply = reading::with_sources(cx.rules, &mut conversation.reading, text, is_final);
    if let Some(entry) = entry.filter(|_| is_final) {
        tally::replied(cx, conversation, entry, reply.len() > 1);
    }
    reply
}

/// Passes on a workflow's result, or the text of the turn with this position. If it is only a preface to calls, it is
/// not worth a review.
pub(super) fn reply(
    cx: &Conversations,
    conversation: &mut Conversation,
    text: &str,
    is_final: bool,
    entry: Option<u64>,
    catch: Option<&Catch>,
) {
    conversation.turn.is_unanswered &= !is_final;
    // An agent that asked is sent only the last word.
    let text = if is_final || conversation.delegation.is_none() { text } else { "" };
    // Markdown has ways to spell a mark without writing it.
    let text = private_words(cx, conversation).withhold(&unmarked(&styling::from_markdown(text)));
    let guard = cx.rules.review.as_ref().filter(|guard| {
        let arguments = Arguments::from_iter([("text".to_owned(), text.as_str().into())]);
        guard.applies(&arguments, &cx.principal(conversation), None)
    });
    let guard = match catch.map(|catch| screening::verdict(cx.rules, catch)) {
        Some(Ok(guard)) => Some(guard),
        Some(Err(told)) => {
            return reports::tell_without_model(cx, conversation, is_final.then_some(told));
        }
        None => guard,
    };
    if guard.is_none() && !text.is_empty() {
        let reply = counted(cx, conversation, &text, entry, is_final);
        reports::tell_all(cx, conversation, reply, ModelPart::Replied);
        return entry
            .into_iter()
            .for_each(|entry| cx.out.mark_reply(conversation.id.peer(), entry));
    }
    reports::tell_all(cx, conversation, Vec::new(), ModelPart::Later);
    let Some(guard) = guard.filter(|_| is_final && asking::has_room(cx, conversation)) else {
        return;
    };
    let headline = cx.rules.render(&notice::send_reply(&conversation.user));
    let question = Question {
        draft: Some(clip(&text, MAX_TEXT - 1024)),
        context: catch.map(|catch| screening::reason(cx.rules, catch)),
        ..Question::new(headline)
    };
    let review =
        asking::approval(cx, conversation, guard, question, ApprovalSubject::Draft, Waiter::Reply);
    // A reviewer's reason is for the model, and may well quote what the user must not see.
    asking::ask(cx, conversation, NewQuery { relay: Relay::Summary, ..review });
}

pub(super) fn review_ended(cx: &Conversations, conversation: &mut Conversation, query: &Query) {
    let (id, tool, reminder) = (cx.out.new_call_id(), REVIEW.to_owned(), "{}".to_owned());
    let by_model = matches!(query.outcome(), Some(Outcome::Rejected { .. }))
        && model_turn::has_rounds_left(conversation);
    let call = ModelCall { id, tool, reminder, turn: conversation.model.generation, by_model };
    match query.approved_draft() {
        Some(_) if query.editor().is_none() => {}
        Some(text) => calls::add_result(cx, conversation, &call, prompt::reply_edited(text)),
        None => {
            conversation.turn.rounds += 1;
            calls::deliver(
                cx,
                conversation,
                &call,
                cx.rules.without_hidden_names(prompt::not_approved(query)),
            );
        }
    }
}
