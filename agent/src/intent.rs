//! What a person means. Chat text is read here, once, and the rest of the core acts on the result.
//! A console says outright what it means, so nothing in its text is ever read as shorthand.

pub(crate) mod away_reply;
pub(crate) mod command;
mod decision;
mod edit;
pub(crate) mod mention;
mod response;
mod save;
pub(crate) mod unicode;

use handraise_xmpp::{
    Code, Jid,
    card::{Source, Verb},
};
use jiff::Timestamp;

use self::command::Command;
pub use self::decision::DecisionWords;
pub(crate) use self::{response::decision_in, save::SaveRequest};
use crate::{person::Words, query::Query, tool::Arguments};

/// What one message is meant to do.
pub(crate) enum Intent<'t> {
    Respond(Box<Query>, Box<Response>),
    /// It reads like a decision, but its writer may not have had this request before them.
    ShowAgain(Box<Query>),
    /// Their set of reactions to this query has changed, and these are the new ones in it.
    React(Box<Query>, Vec<String>),
    /// It may be for one of these queries.
    Unclear(Words, Vec<Code>),
    /// It says what the text being held was for.
    Choose {
        choice: Choice,
        private: bool,
    },
    /// Nothing can be done with it, for this reason.
    Refused(String),
    Command(Command<'t>),
    /// The person's own message to the agent.
    OwnMessage,
    /// A reaction to something other than a query.
    Nothing,
}

/// What a held text was for.
pub(crate) enum Choice {
    Query(Code),
    OwnMessage,
    /// A number that is not on the list, or that may be about something newer than the list.
    Doubtful,
}

/// What a person does with one query, and how that arrived.
#[derive(Clone)]
pub(crate) struct Response {
    pub kind: ResponseKind,
    /// Their own words: an answer, a reason, a note or a line of a take-over.
    pub text: String,
    pub private: bool,
    /// The id of their message, and of the message that it corrects.
    pub id: Option<String>,
    pub corrects: Option<String>,
    /// When they sent it, if the server had to keep it for a while.
    pub delayed: Option<Timestamp>,
    /// Set if another agent sent it.
    pub agent: Option<Source>,
    /// The console that sent it, which is told the result by a push and not in the chat.
    pub console: Option<Jid>,
    /// Whether it came from a button, beside which the whole request was on show.
    pub by_button: bool,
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
    Act(Verb),
    Save(SaveRequest),
    /// It does not fit this query, for this reason.
    Unusable(String),
}
