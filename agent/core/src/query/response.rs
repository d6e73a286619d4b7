//! What a person does with one query. By now their text has been read, so nothing here is shorthand.

use handraise_protocol::card::{self, Decision, Reply};
use handraise_protocol::console::Push;
use handraise_protocol::{Address, Jid};
use jiff::{SignedDuration, Timestamp};

use super::{Query, queries::Queries};
use crate::{
    notice::Text,
    person::{addressing::Medium, held_text::ChatText},
    rules::tool::Arguments,
};

#[derive(Clone)]
pub(crate) struct Response {
    pub by: Address,
    pub kind: ResponseKind,
    /// Their own words: an answer, a reason or a line of a take-over.
    pub text: String,
    pub private: bool,
    /// The id of their message, and of the message that it corrects.
    pub id: Option<String>,
    pub corrects: Option<String>,
    /// When they sent it, if the server had to keep it for a while.
    pub delayed: Option<Timestamp>,
    /// Set if another agent sent it.
    pub agent: Option<card::Source>,
    /// The console that sent it, which is told the result by a push and not in the chat.
    pub console: Option<Jid>,
    /// Whether it came from a button, beside which the whole request was on show.
    pub by_button: bool,
    /// Whether it came with a request to save it.
    pub is_saved: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) enum ResponseKind {
    Answer,
    Approve,
    Reject,
    /// Approves with the text in place of the draft.
    EditDraft,
    /// Approves with these in place of all the arguments.
    EditArguments(Arguments),
    /// A line of a take-over.
    Talk,
    Act(Action),
    /// It does not fit this query, for this reason.
    Unusable(Text),
    /// It is a command whose text cannot be read, for this reason.
    UnusableCommand(Text),
}

/// What someone can do with a query, short of answering it.
#[derive(Clone, PartialEq)]
pub(crate) enum Action {
    Claim,
    Release,
    Pass {
        note: String,
    },
    /// `to` is the name of a team or of a person, as they typed it.
    Transfer {
        to: String,
        note: String,
    },
    /// With no time, it gets as much again as it was given at first.
    MoreTime(Option<SignedDuration>),
    FollowUp(String),
    TakeOver,
    HandBack,
    Save(SaveRequest),
}

/// What is not reworded is saved as it was asked and answered.
#[derive(Clone, PartialEq)]
pub(crate) struct SaveRequest {
    pub expires_after: Option<SignedDuration>,
    pub question: Option<String>,
    pub answer: Option<String>,
    /// Whether it has `Q:` or `A:`, as a rewording does.
    pub is_labelled: bool,
}

impl Response {
    /// The text as an answer, exactly as it is.
    pub fn answer(by: &Address, typed: ChatText) -> Self {
        let ChatText { id, text, private, corrects, delayed, .. } = typed;
        let (by, kind) = (by.clone(), ResponseKind::Answer);
        Self {
            by,
            kind,
            text,
            private,
            id,
            corrects,
            delayed,
            agent: None,
            console: None,
            by_button: false,
            is_saved: false,
        }
    }

    pub fn decision(&self) -> Option<Decision> {
        match self.kind {
            ResponseKind::Approve => Some(Decision::Approve),
            ResponseKind::Reject => Some(Decision::Reject),
            ResponseKind::EditDraft | ResponseKind::EditArguments(_) => Some(Decision::Edit),
            _ => None,
        }
    }

    pub fn is_from_chat(&self) -> bool {
        self.console.is_none()
    }

    /// The reply of theirs that this one corrects.
    pub fn corrected<'q>(&self, query: &'q Query) -> Option<&'q Reply> {
        query.reply_named(&self.by, self.corrects.as_ref()?)
    }

    /// Tells a console that its message has been acted on.
    pub fn accept(&self, cx: &Queries) {
        if let Some((console, id)) = self.console.as_ref().zip(self.id.clone()) {
            cx.out.push(console, Push::Accepted { id });
        }
    }

    /// Tells its sender why nothing came of it.
    pub fn decline(&self, cx: &Queries, reason: Text) {
        match self.console.as_ref().zip(self.id.clone()) {
            Some((console, id)) => cx.out.push(
                console,
                Push::Declined { id, reason: cx.people.render(&self.by, Medium::Page, reason) },
            ),
            None => cx.people.hint(&self.by, reason),
        }
    }
}
