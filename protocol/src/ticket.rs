//! What a program that is no agent says to one, to have a question put to a team. It keeps nothing
//! but the query's code, and comes back with that for the outcome.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{BareJid, Code};

/// A team's tool, as the agent's own model is offered it.
#[derive(Debug, Serialize, Deserialize)]
pub struct TeamTool {
    pub team: String,
    pub tool: String,
    pub description: String,
    pub parameters: serde_json::Value,
}

/// Where a query stands.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ticket {
    pub ticket: Code,
    /// [`Self::WAITING`], or its outcome.
    pub status: String,
    pub deadline: Timestamp,
    /// Who answered or decided, and their words. An approval's are the action as it was approved.
    pub by: Vec<BareJid>,
    pub text: Option<String>,
    /// All of that in words for a model.
    pub report: String,
}

impl Ticket {
    pub const WAITING: &str = "waiting";
}
