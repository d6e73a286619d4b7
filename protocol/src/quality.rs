//! How the AI has done: figures on conversations, the conversations themselves for reviewers, and cases.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Address, console::Line};

shared! {
    /// Each counts conversations, except for `replies_with_a_citation`.
    #[derive(Default)]
    pub struct ConversationFigures {
        pub total: u32,
        /// No team was asked anything. That does not say that the user was helped.
        pub without_a_person: u32,
        /// By the last rating in each.
        pub helpful: u32,
        pub unhelpful: u32,
        /// The user asked for a person, with nothing said since the AI's reply.
        pub asked_for_a_person_after_a_reply: u32,
        pub replies_with_a_citation: u32,
    }

    pub struct Tokens {
        pub model: String,
        #[cfg_attr(feature = "typescript", ts(type = "number"))]
        pub calls: i64,
        #[cfg_attr(feature = "typescript", ts(type = "number"))]
        pub input: i64,
        #[cfg_attr(feature = "typescript", ts(type = "number"))]
        pub output: i64,
        /// At today's prices, if the config has them.
        pub cost: Option<f64>,
    }

    #[derive(Default)]
    pub struct Quality {
        pub conversations: ConversationFigures,
        pub tokens: Vec<Tokens>,
    }

    /// It holds nobody's words.
    pub struct ConversationRow {
        pub id: String,
        pub agent: Address,
        pub user: Address,
        #[cfg_attr(feature = "typescript", ts(type = "string"))]
        pub began: Timestamp,
        pub has_person: bool,
        pub is_helpful: Option<bool>,
        /// Whether any reviewer has opened it.
        pub is_read: bool,
    }

    pub struct ConversationPage {
        pub rows: Vec<ConversationRow>,
        pub has_more: bool,
    }

    pub struct ReviewedConversation {
        #[serde(flatten)]
        pub row: ConversationRow,
        pub lines: Vec<RatedLine>,
        /// Whether earlier lines are left out.
        pub is_cut: bool,
        pub readings: Vec<Reading>,
        /// The conversation as a line for `handraise eval`, unless it is too long or the user said nothing.
        pub case: Option<String>,
    }

    pub struct RatedLine {
        #[serde(flatten)]
        pub line: Line,
        pub rating: Option<Rating>,
    }

    pub struct Rating {
        pub is_helpful: bool,
        pub comment: String,
    }

    pub struct Reading {
        pub by: Address,
        #[cfg_attr(feature = "typescript", ts(type = "string"))]
        pub at: Timestamp,
    }

    /// The AI's latest reply, which a visitor can rate.
    pub struct RateableReply {
        #[cfg_attr(feature = "typescript", ts(type = "number"))]
        pub reply: u64,
        pub is_helpful: Option<bool>,
    }
}

/// A conversation with an expected result, for `handraise eval`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    /// The user's messages, in order.
    pub say: Vec<String>,
    /// What each tool returns, by its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: BTreeMap<String, serde_json::Value>,
    /// What each team answers, by its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub experts: BTreeMap<String, String>,
    pub expect: Expectation,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asks: Option<Asks>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cites: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub contains: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lacks: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "`asks` takes a team's name, or false")]
pub enum Asks {
    Team(String),
    Anyone(bool),
}
