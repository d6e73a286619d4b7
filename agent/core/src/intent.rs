//! What a person means. Chat text is read here, once, and the rest of the core acts on the result.
//! A console says outright what it means, so nothing in its text is ever read as shorthand.
//! Nothing is changed in this part.

pub mod action;
pub mod away_reply;
pub mod command;
pub mod edit;
pub mod form;
pub mod matching;
pub mod mention;
pub mod reader;
pub mod rooms;
pub mod shorthand;

use handraise_protocol::Code;

use self::command::Command;
use crate::notice::Text;
use crate::person::held_text::ChatText;
use crate::query::Query;
use crate::query::response::Response;

/// What one message is meant to do.
pub(crate) enum Intent<'t> {
    Respond(Box<Query>, Box<Response>),
    /// It reads like a decision, but its writer may not have had this request before them.
    ShowAgain(Box<Query>),
    /// Their set of reactions to this query has changed, and this is what that does.
    React(Box<Query>, Reaction),
    /// They have reacted to the model's reply with this position. With no verdict, their rating is gone.
    Rate {
        entry: u64,
        is_helpful: Option<bool>,
    },
    /// It may be for one of these queries.
    Unclear(ChatText, Vec<Code>),
    /// It says what the text being held was for.
    Choose {
        choice: Choice,
        private: bool,
    },
    /// Nothing can be done with it, for this reason.
    Refused(Text),
    Command(Command<'t>),
    /// The person's own message to the agent.
    OwnMessage,
    /// A reaction to something other than a query or a reply.
    Nothing,
}

/// What a change to someone's reactions does.
pub(crate) enum Reaction {
    Respond(Box<Response>),
    /// The reaction that approved it is gone.
    TakeVoteBack,
    /// What they added means nothing to a query.
    Unclear,
    Nothing,
}

/// What a held text was for.
pub(crate) enum Choice {
    Query(Code),
    OwnMessage,
    /// A number that is not on the list, or that may be about something newer than the list.
    Doubtful,
}
