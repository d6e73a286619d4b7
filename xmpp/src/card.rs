//! A query as someone who was asked may see it. Agents send cards as JSON, and the console's page
//! renders them.

use jid::BareJid;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Code;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Card {
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub code: Code,
    /// Rises with every change, so that of two cards for one query the newer can be kept.
    pub revision: u32,
    pub kind: String,
    pub team: String,
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub user: BareJid,
    pub question: String,
    pub context: Option<String>,
    /// What the user really wrote.
    pub words: String,
    pub urgency: Urgency,
    pub relay: Relay,
    /// False when the agent has no model that could use a private answer.
    pub takes_private: bool,
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub opened: Timestamp,
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub deadline: Timestamp,
    pub end: Option<End>,
    pub replies: Vec<Reply>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Urgency {
    Low,
    #[default]
    Normal,
    High,
}

impl Urgency {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Normal => "normal",
            Self::High => "high",
        }
    }
}

/// How an expert's words reach the user.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Relay {
    /// The model's reply, with the expert's words under it.
    #[default]
    Quote,
    /// The model's reply, with the expert's name under it.
    Summary,
    /// The expert's words alone.
    Verbatim,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct End {
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub at: Timestamp,
    #[serde(flatten)]
    pub outcome: Outcome,
}

/// How a query ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Outcome {
    Answered {
        #[cfg_attr(feature = "typescript", ts(type = "string"))]
        by: BareJid,
    },
    TimedOut,
    Undeliverable,
    Withdrawn {
        cause: Withdrawal,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Withdrawal {
    /// The user no longer needs it.
    Cancelled,
    /// The operator took its team out of the config.
    TeamRemoved,
}

/// What someone who was asked wrote back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Reply {
    /// The id of their message. Seeing it here is how a console knows that the agent has it.
    pub id: Option<String>,
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub by: BareJid,
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub at: Timestamp,
    pub text: String,
    /// For the agent's eyes only.
    pub private: bool,
    pub taken: Taken,
}

/// What a reply was taken as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Taken {
    Answer,
    Late,
    Addition,
    Correction,
    /// Someone else was first, or the query was withdrawn. The user does not get it.
    Unused,
}
