//! The messages with which a program, rather than an agent, puts a question to a team. The program
//! keeps only the query's code, and uses it to collect the outcome.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{BareJid, Code};

/// A team's tool, as it is offered to the agent's own model.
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
    /// Who answered or decided, and their words. For an approval, the words are the approved action.
    pub by: Vec<BareJid>,
    pub text: Option<String>,
    /// A description of the ticket, written for a model.
    pub report: String,
}

impl Ticket {
    pub const WAITING: &str = "waiting";
}
