//! A workflow as the config describes it, and a run of one as it is stored.

use std::collections::BTreeMap;

use handraise_xmpp::card::Kind;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{conversation::ModelCall, guard::Guard, template::Template, tool::Arguments};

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
    Tool { tool: crate::Tool, arguments: BTreeMap<String, Argument> },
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    pub id: String,
    pub workflow: String,
    /// The names of its steps when it began. If they have changed, it cannot go on.
    pub steps: Vec<String>,
    pub call: ModelCall,
    pub position: usize,
    /// By the step's name, and under "input" what it was started with.
    pub results: BTreeMap<String, String>,
    /// What the current step is being done again for.
    pub feedback: Option<String>,
    /// How often each gate has sent work back.
    pub revisions: BTreeMap<String, u32>,
    pub writing: Option<Writing>,
}

/// The current step needs the model.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Writing {
    pub failures: u32,
    /// With none, a call is under way.
    pub retry_at: Option<Timestamp>,
}

impl Run {
    pub fn step_name(&self) -> &str {
        self.steps.get(self.position).map_or("", String::as_str)
    }

    pub fn fill(&self, template: &Template) -> String {
        template.fill(|name| self.results.get(name).cloned().unwrap_or_default())
    }

    pub fn arguments(&self, arguments: &BTreeMap<String, Argument>) -> Arguments {
        let value = |argument: &Argument| match argument {
            Argument::Text(template) => self.fill(template).into(),
            Argument::Fixed(value) => value.clone(),
        };
        arguments.iter().map(|(name, argument)| (name.clone(), value(argument))).collect()
    }
}
