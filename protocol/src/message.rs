//! What arrives from people and from other agents, once it has been read.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::card::{Decision, Kind, Urgency, Witness};
use crate::console::Request;
use crate::{Address, Code, Jid};

#[derive(Clone, Debug)]
pub enum Incoming {
    Message(Box<Message>),
    /// A message of ours came back.
    Bounce {
        from: Address,
        id: String,
        condition: String,
    },
    /// A message of ours was received (XEP-0184).
    Receipt {
        from: Address,
        id: String,
        pending: Option<Pending>,
    },
    /// A message of ours has been read (XEP-0333).
    Displayed {
        from: Address,
        id: String,
    },
    Presence {
        from: Jid,
        presence: Presence,
        /// The sender's status text, if their client says that they are away.
        away_text: Option<String>,
    },
    /// A request from a console or a program. It is `None` if it could not be parsed.
    Request {
        from: Option<Jid>,
        id: String,
        request: Option<Box<Request>>,
    },
    AccountChecked(AccountChecked),
    /// The name on an account's vCard.
    Named {
        account: Address,
        name: String,
    },
}

/// A message that has content, unlike a receipt or a typing notice.
#[derive(Clone, Debug)]
pub struct Message {
    pub from: Jid,
    pub id: Option<String>,
    /// The message's text. For a reaction, this is its emoji.
    pub body: String,
    pub refers: Option<Reference>,
    /// For a reaction, all of the sender's current reactions to that message.
    pub reactions: Vec<String>,
    /// The code in an `<answer>` or a `<thread>`.
    pub names: Option<Code>,
    pub private: bool,
    /// The button that was pressed in a console.
    pub decision: Option<Decision>,
    /// Whether a console sent it as a line of a take-over.
    pub talk: bool,
    /// Whether a console sent it, in which case the body holds no shorthand or command.
    pub literal: bool,
    pub encrypted: bool,
    /// The address of a file that came with it.
    pub attachment: Option<String>,
    /// The tag of the language that its sender's client names, and what they call themselves.
    pub language: Option<String>,
    pub nickname: Option<String>,
    pub in_room: bool,
    /// The author of the message that it replies to, if it names one.
    pub replies_to: Option<Jid>,
    pub wants_receipt: bool,
    pub wants_marker: bool,
    /// When the recipient's server first saw it, if it was delivered later.
    pub delayed: Option<Timestamp>,
    /// Set on every message that an agent sends.
    pub agent: Option<FromAgent>,
}

impl Message {
    /// A message that is only text.
    pub fn new(from: Jid, id: String, body: String) -> Self {
        Self {
            from,
            id: Some(id),
            body,
            refers: None,
            reactions: Vec::new(),
            names: None,
            private: false,
            decision: None,
            talk: false,
            literal: false,
            encrypted: false,
            attachment: None,
            language: None,
            nickname: None,
            in_room: false,
            replies_to: None,
            wants_receipt: false,
            wants_marker: false,
            delayed: None,
            agent: None,
        }
    }
}

/// The earlier message that a message is about, by id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reference {
    RepliesTo(String),
    ReactsTo(String),
    Corrects(String),
    Retracts(String),
}

#[derive(Clone, Debug)]
pub struct FromAgent {
    pub pending: Option<Pending>,
    /// The query that the message puts to its recipient.
    pub query: Option<DelegatedQuery>,
    /// A query of the sender's that needs no answer any more.
    pub withdraws: Option<Code>,
    /// If the message answers a query: how, and what people had to do with it.
    pub verdict: Option<Verdict>,
    pub witnesses: Vec<Witness>,
    pub humans: Vec<Human>,
}

/// What an agent still owes the person that it writes to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pending {
    /// A reply is being prepared.
    pub working: bool,
    /// How many queries to others are open on their behalf.
    pub queries: usize,
}

/// The runtime's confirmation that a person answered. A model cannot forge one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Human {
    pub query: Code,
    pub by: Address,
    pub late: bool,
}

/// A query that another agent puts to this one, with all that is needed to answer it.
#[derive(Clone, Debug)]
pub struct DelegatedQuery {
    pub code: Code,
    pub kind: Kind,
    pub urgency: Urgency,
    pub deadline: Timestamp,
    /// The user has asked for a person, so no model is to answer.
    pub for_person: bool,
    pub question: String,
    pub context: Option<String>,
    pub options: Vec<String>,
    pub draft: Option<String>,
    /// The user at the start of the chain of agents, and what they really wrote.
    pub user: Address,
    pub words: String,
    /// The agents that the query came through before its sender, starting with the user's own.
    pub via: Vec<Address>,
}

/// Whose words an agent's answer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Its model's words.
    Own,
    /// A person's words, passed on as they were.
    Relayed,
    /// It has no answer, and the body says why.
    Unable,
}

/// A person's availability, as one of their clients reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Show {
    Available,
    Away,
    DoNotDisturb,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Online(Show),
    Offline,
    /// They ask to subscribe to our presence.
    Requested,
    /// Whether they let us subscribe to their presence.
    Shared(bool),
    /// Our presence bounced, for example from a room that we cannot join.
    Refused,
}

/// What the server has said of whether an account exists.
#[derive(Clone, Debug)]
pub struct AccountChecked {
    pub account: Address,
    pub is_missing: bool,
    /// The tag that was given with the request, to match this result to it.
    pub tag: String,
}
