//! What arrives from people and from other agents, once it has been read.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    BareJid, Code, Jid,
    card::{Decision, Kind, Urgency, Witness},
    console::Request,
};

#[derive(Clone, Debug)]
pub enum Incoming {
    Message(Box<Message>),
    /// A message of ours came back.
    Bounce {
        from: BareJid,
        id: String,
        condition: String,
    },
    /// A message of ours was received (XEP-0184).
    Receipt {
        from: BareJid,
        id: String,
        pending: Option<Pending>,
    },
    /// A message of ours has been read (XEP-0333).
    Displayed {
        from: BareJid,
        id: String,
    },
    Presence {
        from: Jid,
        presence: Presence,
        /// The status that their client shows, if it says that they are away.
        away_text: Option<String>,
    },
    /// From a console or a program. With no request, what it sent could not be read as one.
    Request {
        from: Option<Jid>,
        id: String,
        request: Option<Box<Request>>,
    },
    AccountChecked(AccountChecked),
}

/// A message with something in it.
#[derive(Clone, Debug)]
pub struct Message {
    pub from: Jid,
    pub id: Option<String>,
    /// For a reaction, its emoji.
    pub body: String,
    pub refers: Option<Reference>,
    /// For a reaction, the sender's whole set of them.
    pub reactions: Vec<String>,
    /// The code in an `<answer>` or a `<thread>`.
    pub names: Option<Code>,
    pub private: bool,
    /// The button that was pressed in a console.
    pub decision: Option<Decision>,
    /// A console meant it as a line of a take-over.
    pub talk: bool,
    /// A console sent it, so nothing in its body is shorthand or a command.
    pub literal: bool,
    pub encrypted: bool,
    /// The address of a file that came with it.
    pub attachment: Option<String>,
    pub in_room: bool,
    /// Whose message it replies to, if it says.
    pub replies_to: Option<Jid>,
    pub wants_receipt: bool,
    pub wants_marker: bool,
    /// When the recipient's server first saw it, if it was delivered later.
    pub delayed: Option<Timestamp>,
    /// Present on all that an agent sends.
    pub agent: Option<FromAgent>,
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

/// The runtime's word that a person answered. A model cannot write one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Human {
    pub query: Code,
    pub by: BareJid,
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
    /// The first user, and what they really wrote.
    pub user: BareJid,
    pub words: String,
    /// The agents that it came through before its sender, the user's own first.
    pub via: Vec<BareJid>,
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

/// What one of a person's clients says of them.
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
    /// They ask to be told ours.
    Requested,
    /// Whether they agree to tell us theirs.
    Shared(bool),
    /// Ours came back, as from a room that we cannot join.
    Refused,
}

/// What the server has said of whether an account exists.
#[derive(Clone, Debug)]
pub struct AccountChecked {
    pub account: BareJid,
    pub is_missing: bool,
    /// What the request was given to remember.
    pub tag: String,
}
