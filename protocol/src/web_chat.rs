//! What a visitor does in web chat, and what they see. The agent keeps every line, so a page shows
//! only what it has read from there.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Code;
use crate::card::Decision;
use crate::console::Field;
use crate::quality::RateableReply;
use crate::ticket::Whereabouts;

/// The longest message, in bytes. Anyone can write, so it is shorter than over XMPP.
pub const MAX_MESSAGE: usize = 8 * 1024;
/// The largest image, in bytes. As base64 it fits one stanza, so it is committed whole or not at
/// all. The page scales a larger one down.
pub const MAX_IMAGE: usize = 160 * 1024;
/// The longest id of something that a visitor sends.
pub const MAX_ID: usize = 64;

shared! {
    /// What has an `id` acts once, however often it is sent.
    #[serde(tag = "type", rename_all = "snake_case")]
    pub enum Visit {
        /// Returns a [`ChatUpdate`] with the lines after this position.
        Read {
            #[cfg_attr(feature = "typescript", ts(type = "number"))]
            after: u64,
        },
        /// Returns an image that the visitor has sent, as base64.
        Image {
            #[cfg_attr(feature = "typescript", ts(type = "number"))]
            image: u64,
        },
        /// A message. A button names the query that it answers, and may carry a decision.
        Say { id: String, text: String, answers: Option<Code>, decision: Option<Decision> },
        SendImage { id: String, base64: String },
        AskForPerson { id: String },
        Rate {
            id: String,
            #[cfg_attr(feature = "typescript", ts(type = "number"))]
            reply: u64,
            is_helpful: bool,
        },
        Erase { id: String },
        /// Has a code mailed to this address. Once that is confirmed, answers are mailed there.
        LeaveAddress { id: String, address: String },
        ConfirmAddress { id: String, code: String },
    }

    /// New lines of a visitor's chat, and how things stand after them.
    pub struct ChatUpdate {
        /// The position of the line before these. A page that lacks it has missed something.
        #[cfg_attr(feature = "typescript", ts(type = "number"))]
        pub after: u64,
        /// The position of the oldest line that is kept. Those before it have been erased.
        #[cfg_attr(feature = "typescript", ts(type = "number | null"))]
        pub first: Option<u64>,
        pub lines: Vec<ChatLine>,
        /// Whether there are later lines, which did not fit.
        pub has_more: bool,
        pub status: ChatStatus,
    }

    pub struct ChatLine {
        /// When it was written, in microseconds since 1970. It rises with each line.
        #[cfg_attr(feature = "typescript", ts(type = "number"))]
        pub position: u64,
        pub said: Said,
    }

    /// The runtime decides the voice, so a model cannot speak as a person.
    #[serde(tag = "voice", rename_all = "snake_case")]
    pub enum Said {
        Visitor {
            id: String,
            text: String,
            #[cfg_attr(feature = "typescript", ts(type = "number | null"))]
            image: Option<u64>,
        },
        Ai { text: String },
        /// An expert's own words. `about` says what they did, unless they are simply talking.
        Person { name: String, about: Option<String>, text: String },
        /// The documents or the saved answer behind the reply above it.
        Sources { text: String },
        Notice { text: String },
        Prompt { prompt: Prompt },
    }

    /// A query that is put to the visitor.
    pub struct Prompt {
        pub code: Code,
        /// The name of the expert who asks, if it is not the AI.
        pub from: Option<String>,
        pub question: String,
        pub draft: Option<String>,
        /// The exact arguments of the tool that would run, as JSON.
        pub arguments: Option<String>,
        pub options: Vec<String>,
        pub form: Vec<Field>,
        pub is_approval: bool,
    }

    #[derive(Default)]
    pub struct ChatStatus {
        /// Whether a reply is being prepared.
        pub is_working: bool,
        /// The queries that are with people.
        pub waits: Vec<Wait>,
        /// The prompts that are still open.
        pub prompts: Vec<Code>,
        /// The teams to choose from, while the agent waits for that choice.
        pub teams: Vec<String>,
        /// The name of the expert who has taken the chat over.
        pub talking_to: Option<String>,
        /// It is null where the agent sends no mail.
        pub mail: Option<MailState>,
        pub rateable: Option<RateableReply>,
    }

    #[derive(Copy)]
    #[serde(rename_all = "snake_case")]
    pub enum MailState {
        NoAddress,
        Unconfirmed,
        Confirmed,
    }

    pub struct Wait {
        pub whereabouts: Whereabouts,
        /// It is null while the query's clock is stopped.
        #[cfg_attr(feature = "typescript", ts(type = "string | null"))]
        pub deadline: Option<Timestamp>,
    }
}

impl Visit {
    pub fn id(&self) -> Option<&str> {
        match self {
            Self::Read { .. } | Self::Image { .. } => None,
            Self::Say { id, .. }
            | Self::SendImage { id, .. }
            | Self::AskForPerson { id }
            | Self::Rate { id, .. }
            | Self::LeaveAddress { id, .. }
            | Self::ConfirmAddress { id, .. }
            | Self::Erase { id } => Some(id),
        }
    }
}
