//! What cannot be handled is set aside, so that it stops nobody else: an event whose handling
//! panics, or a stored row that cannot be read. An operator can list it, have it tried again, or
//! drop it.

use handraise_xmpp::{BareJid, Code};
use jiff::Timestamp;
use serde::Serialize;

use crate::conversation::Key;

/// What has been set aside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Subject {
    /// A stanza, by its digest. It is kept whole, and can be handled later.
    Stanza(String),
    /// These two stay in their tables, with their timers stopped.
    Query(Code),
    Conversation(Key),
    /// One entry of a conversation, which the model is then not shown.
    Entry(Key, u64),
    /// What was known of a person. The agent goes on as if they were new to it.
    Person(BareJid),
    /// Anything else, such as a model's reply, under a name of its own. It is never tried again.
    Event(String),
}

impl Subject {
    /// As it is stored and shown.
    pub fn kind_and_name(&self) -> (&'static str, String) {
        match self {
            Self::Stanza(digest) => ("stanza", digest.clone()),
            Self::Query(code) => ("query", code.to_string()),
            Self::Conversation(key) => ("conversation", key.as_str().to_owned()),
            Self::Entry(key, position) => ("entry", format!("{position} {}", key.as_str())),
            Self::Person(jid) => ("person", jid.to_string()),
            Self::Event(name) => ("event", name.clone()),
        }
    }

    pub fn read(kind: &str, name: &str) -> Option<Self> {
        Some(match kind {
            "stanza" => Self::Stanza(name.to_owned()),
            "query" => Self::Query(name.parse().ok()?),
            "conversation" => Self::Conversation(Key(name.parse().ok()?)),
            "entry" => {
                let (position, key) = name.split_once(' ')?;
                Self::Entry(Key(key.parse().ok()?), position.parse().ok()?)
            }
            "person" => Self::Person(name.parse().ok()?),
            _ => Self::Event(name.to_owned()),
        })
    }
}

/// Something that has just been found impossible to handle.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub subject: Subject,
    /// It may quote people's words, so it is stored and never logged.
    pub cause: String,
    pub content: Option<String>,
    /// Whose words it may hold. Erasing them erases this too.
    pub person: Option<BareJid>,
}

/// One thing in the quarantine, as the operator sees it.
#[derive(Clone, Debug, Serialize)]
pub struct Item {
    pub id: i64,
    pub agent: BareJid,
    pub kind: String,
    pub subject: String,
    pub person: Option<String>,
    pub set_aside_at: Timestamp,
    pub cause: String,
    pub content: Option<String>,
    /// Whether the agent has yet to try it again, as the operator has asked.
    pub awaits_retry: bool,
}

impl Item {
    pub(crate) fn subject(&self) -> Option<Subject> {
        Subject::read(&self.kind, &self.subject)
    }

    /// The agent has gone on without the others, so there is nothing to try again.
    pub fn can_be_retried(&self) -> bool {
        !matches!(self.subject(), None | Some(Subject::Person(_) | Subject::Event(_)))
    }
}
