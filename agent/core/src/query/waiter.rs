//! What waits for a query, and goes on when it ends. The query only carries this. Its conversation
//! acts on it.

use handraise_protocol::{Address, Code};
use serde::Serialize;

use super::approval::Cleared;

#[derive(Clone, Debug, Default)]
pub enum Waiter {
    /// The outcome is this call's result.
    Call(ModelCall),
    /// A tool, which runs if it is approved.
    Guarded(Caller),
    /// A tool that asked in the middle of its work, and the state that it is to go on from.
    Paused { run: Box<ToolRun>, state: serde_json::Value },
    /// A step of a workflow.
    Gate { workflow: String, run: String },
    /// The model's reply, which the user gets if it is approved.
    #[default]
    Reply,
    /// A user's message that a screen has held, which the model gets if it is approved.
    Message,
    /// A program, which comes back for the outcome.
    Ticket,
    /// The expert who asked the user this, about that query.
    FollowUp { query: Code, by: Address },
}

impl Waiter {
    pub(super) fn tool(&self) -> Option<&str> {
        match self {
            Self::Paused { run, .. } => Some(run.cleared.tool()),
            Self::Gate { workflow, .. } => Some(workflow),
            _ => None,
        }
    }

    /// The id of the workflow's run that waits.
    pub fn workflow_run(&self) -> Option<&String> {
        match self {
            Self::Gate { run, .. } | Self::Guarded(Caller::Workflow(run)) => Some(run),
            Self::Paused { run, .. } if let Caller::Workflow(id) = &run.caller => Some(id),
            _ => None,
        }
    }

    /// The expert whose question to the user this is.
    pub fn follow_up_by(&self) -> Option<&Address> {
        match self {
            Self::FollowUp { by, .. } => Some(by),
            _ => None,
        }
    }
}

/// A call in the transcript, which is owed a result.
#[derive(Clone, Debug)]
pub struct ModelCall {
    pub id: String,
    pub tool: String,
    /// Enough of its arguments to remind the model, if the result comes much later.
    pub reminder: String,
    /// The calls of one reply share a turn.
    pub turn: u64,
    /// False if the runtime wrote it for the user, who then gets the result as it is.
    pub by_model: bool,
}

/// Who gets a tool's result.
#[derive(Clone, Debug)]
pub enum Caller {
    Model(ModelCall),
    /// The run of a workflow, by its id.
    Workflow(String),
}

impl Caller {
    pub fn turn(&self) -> Option<u64> {
        match self {
            Self::Model(call) => Some(call.turn),
            Self::Workflow(_) => None,
        }
    }
}

/// A call of a tool that has been started. It is stored before the tool runs.
#[derive(Clone, Debug)]
pub struct ToolRun {
    pub id: String,
    pub caller: Caller,
    /// Whom the tool is told that it works for.
    pub user: Address,
    pub cleared: Cleared,
    pub approvers: Vec<Address>,
    /// The query in which they approved it.
    pub approval: Option<Code>,
    pub was_edited: bool,
    pub resume: Option<Resume>,
}

/// What a tool that asked in the middle of its work is called again with. Tools get it as JSON.
#[derive(Clone, Debug, Serialize)]
pub struct Resume {
    pub state: serde_json::Value,
    pub answer: String,
    pub by: Address,
}
