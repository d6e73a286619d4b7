//! The messages with which a program, rather than an agent, puts a question to a team. The program
//! keeps only the query's code, and uses it to collect the outcome. The comments on these types are
//! the descriptions in the HTTP API's OpenAPI document.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Address, Code};

/// A team, and the tool with which a model asks it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TeamTool {
    /// The team's name.
    pub team: String,
    pub tool: String,
    pub description: String,
    /// The JSON Schema of the tool's arguments.
    pub parameters: Value,
}

/// Where a query stands.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Ticket {
    pub ticket: Code,
    /// `waiting`, or the outcome: `answered`, `approved`, `modified`, `rejected`, `timed_out`,
    /// `undeliverable` or `withdrawn`.
    pub status: String,
    #[serde(default)]
    #[schemars(with = "String", extend("format" = "date-time", "default" = "1970-01-01T00:00:00Z"))]
    pub opened: Timestamp,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub deadline: Timestamp,
    /// Who answered or decided.
    #[schemars(with = "Vec<String>")]
    pub by: Vec<Address>,
    /// The answer with any corrections, the reason for a rejection, or the action as it was approved.
    pub text: Option<String>,
    /// The answer to a form. It has been checked against the form's schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Map<String, Value>>,
    /// Who has the query, while it is waiting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<Whereabouts>,
    /// An expert's question, which they need answered before they go on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follow_up: Option<FollowUp>,
    /// A description of the ticket, written for a model.
    pub report: String,
}

impl Ticket {
    pub const WAITING: &str = "waiting";

    /// Whether there is nothing for the program to act on yet.
    pub fn is_pending(&self) -> bool {
        self.status == Self::WAITING && self.follow_up.is_none()
    }
}

shared! {
    /// Which team has an open query, and whether anyone there can answer.
    #[derive(JsonSchema)]
    pub struct Whereabouts {
        pub team: String,
        pub state: TeamState,
        /// When a closed team is at work again.
        #[cfg_attr(feature = "typescript", ts(type = "string | null"))]
        #[schemars(with = "Option<String>", extend("format" = "date-time"))]
        pub opens_at: Option<Timestamp>,
    }

    #[derive(Copy, Eq, JsonSchema)]
    #[serde(rename_all = "snake_case")]
    pub enum TeamState {
        /// Someone who seems to be at their desk has been asked.
        Asked,
        /// Members have been asked, and none of them seemed to be available.
        NobodyOnline,
        /// Every member is busy or away, so the query waits in line.
        InLine,
        /// It is outside the team's hours. The query's clock starts when they are back.
        Closed,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FollowUp {
    /// The reply names it, so that it cannot be taken for the reply to a later question.
    pub id: Code,
    #[schemars(with = "String")]
    pub by: Address,
    pub question: String,
}

/// An answer that a team has saved. Nobody has checked that it fits the new question.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SavedAnswer {
    pub id: Code,
    /// The question that it was saved for.
    pub question: String,
    pub answer: String,
    /// Who saved it, and when.
    pub source: String,
}

/// Why an agent has not carried out a program's request.
#[derive(Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub cause: Cause,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    NotAllowed,
    NotFound,
    Invalid,
    /// It does not fit what has happened since, or what was sent before under the same key.
    Conflict,
    TooLarge,
    PastALimit,
}
