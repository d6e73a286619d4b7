//! A workflow as the config describes it.

use std::collections::BTreeMap;

use handraise_protocol::card::Kind;
use serde_json::Value;

use super::{guard::Guard, tool::Tool};
use crate::text::template::Template;

pub const INPUT: &str = "input";

#[derive(Clone, Debug)]
pub struct Workflow {
    pub name: String,
    pub description: String,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub name: String,
    pub work: Work,
}

#[derive(Clone, Debug)]
pub enum Work {
    Model(Template),
    Tool { tool: Tool, arguments: BTreeMap<String, Argument> },
    Gate(Gate),
}

#[derive(Clone, Debug)]
pub enum Argument {
    Text(Template),
    Fixed(Value),
}

/// A step that waits for people.
#[derive(Clone, Debug)]
pub struct Gate {
    pub question: Template,
    pub kind: Kind,
    pub options: Vec<String>,
    /// Who is asked and for how long, and for an approval its quorum.
    pub guard: Guard,
    /// The earlier step whose result is shown. An edit replaces that result, and a rejection
    /// with feedback goes back to it.
    pub reviews: Option<usize>,
    pub revisions: u32,
    /// Whether the model is asked for its recommendation first.
    pub recommend: bool,
}
