//! All that can happen to an agent.

use handraise_protocol::{Address, Code, ConversationId, message::Incoming};
use handraise_search::Embeddings;
use jiff::{SignedDuration, Timestamp};

use super::quarantine::Subject;
use crate::{
    conversation::tool_runs::ToolResult,
    image::Image,
    model::transcript::Turn,
    output::{Channel, DraftRequest, SearchRequest},
};

#[derive(Debug)]
pub enum Event {
    /// The process has started, perhaps with another config than before.
    Started,
    /// The store is a backup, so more may have happened than it knows. `Started` comes next.
    Restored,
    /// It has taken another config while it ran.
    Reloaded,
    /// The link has a new session, in which the server will say afresh who is online.
    NewSession,
    /// The link has been told all that happened before its session.
    Settled,
    Received(Incoming),
    /// A call of the model has ended. With no turn, it has failed for good.
    ModelReplied {
        conversation: ConversationId,
        generation: u64,
        turn: Option<Turn>,
    },
    /// The model has written what a workflow's step needs, or has failed for now.
    Written {
        conversation: ConversationId,
        run: String,
        text: Option<String>,
    },
    /// The model has written the summary that was asked for at that time, or has failed to.
    Summarised {
        conversation: ConversationId,
        since: Timestamp,
        text: Option<String>,
    },
    ToolEnded {
        conversation: ConversationId,
        run: String,
        result: ToolResult,
    },
    /// The searches that a console asked for have their passages.
    Searched(SearchRequest),
    /// The model has written the draft that a console asked for, or has failed to.
    Drafted(DraftRequest, Option<String>),
    /// These alerts for one person are to be sent now.
    AlertsLeave {
        channel: Channel,
        to: Address,
        queries: Vec<Code>,
    },
    /// No receipt has come for the message with this id.
    Unconfirmed {
        to: Address,
        id: String,
    },
    /// A push service no longer knows this browser.
    DeviceGone {
        owner: Address,
        endpoint: String,
    },
    /// The fetch of the image with this id has ended, or has failed for this reason.
    ImageFetched {
        conversation: ConversationId,
        image: u64,
        result: Result<Image, String>,
    },
    Due(Timer),
    /// The system's clock has been set forward by this much, or back.
    ClockSet(SignedDuration),
    /// It is time to erase what has been kept long enough.
    Prune,
    /// The operator has a user's conversations erased.
    Forget(Address),
    /// The operator drops something that was set aside.
    Discard(Subject),
    Subtask(Subtask),
}

#[derive(Clone, Debug)]
pub enum Timer {
    Query(Code),
    Conversation(ConversationId),
    Takeover(ConversationId),
}

/// A piece of another event's work that concerns one record. It is an event of its own, so that a
/// record which cannot be handled is set aside alone.
#[derive(Debug)]
pub enum Subtask {
    Resume(ConversationId),
    /// Its team, tool or workflow has left the config.
    Withdraw(Code),
    /// It was open in a backup, and its tool may have run since.
    AskAfresh(Code),
    /// Whoever has it may have left their team.
    CheckAsked(Code),
    CheckTakeover(ConversationId),
    /// Routing looks again at a query, or at those that wait for this team.
    Route(Code),
    ServeLine(String),
    ShiftQuery(Code, SignedDuration),
    ShiftConversation(ConversationId, SignedDuration),
    PruneQuery(Code),
    /// The time is that of the oldest words that may be kept.
    PruneConversation(ConversationId, Timestamp),
    PrunePerson(Address, Timestamp),
    /// A record has been set aside, and the people whom that concerns are told.
    ReportSetAside(Subject),
    /// A message or a request could not be handled, and its sender is told.
    ReportUnhandled {
        incoming: Incoming,
        is_kept: bool,
    },
}

impl Event {
    /// Embeddings of the questions in a model's reply, computed by the runtime.
    pub fn embeddings(&self) -> Option<&Embeddings> {
        match self {
            Self::ModelReplied { turn, .. } => turn.as_ref()?.embeddings.as_ref(),
            _ => None,
        }
    }

    /// For the result of a model or a tool, the same event as if that had failed. It is handled
    /// instead if the result cannot be, so that the conversation goes on.
    pub fn as_failure(&self) -> Option<Self> {
        Some(match self {
            Self::ModelReplied { conversation, generation, turn: Some(_) } => Self::ModelReplied {
                conversation: conversation.clone(),
                generation: *generation,
                turn: None,
            },
            Self::Written { conversation, run, text: Some(_) } => {
                Self::Written { conversation: conversation.clone(), run: run.clone(), text: None }
            }
            Self::Summarised { conversation, since, text: Some(_) } => {
                Self::Summarised { conversation: conversation.clone(), since: *since, text: None }
            }
            Self::ToolEnded { conversation, run, result }
                if !matches!(result, ToolResult::Unknown(_)) =>
            {
                let result = ToolResult::Unknown("its result could not be handled".to_owned());
                Self::ToolEnded { conversation: conversation.clone(), run: run.clone(), result }
            }
            Self::ImageFetched { conversation, image, result: Ok(_) } => {
                let result = Err("it could not be handled".to_owned());
                Self::ImageFetched { conversation: conversation.clone(), image: *image, result }
            }
            _ => return None,
        })
    }

    /// The stored record that it is about, which is set aside if the event cannot be handled.
    pub fn record(&self) -> Option<Subject> {
        use Subtask::*;
        Some(match self {
            Self::Due(Timer::Query(code))
            | Self::Subtask(
                Withdraw(code)
                | AskAfresh(code)
                | CheckAsked(code)
                | Route(code)
                | ShiftQuery(code, _)
                | PruneQuery(code),
            ) => Subject::Query(*code),
            Self::Due(Timer::Conversation(id) | Timer::Takeover(id))
            | Self::Subtask(
                Resume(id)
                | CheckTakeover(id)
                | ShiftConversation(id, _)
                | PruneConversation(id, _),
            )
            | Self::ModelReplied { conversation: id, .. }
            | Self::Written { conversation: id, .. }
            | Self::Summarised { conversation: id, .. }
            | Self::ImageFetched { conversation: id, .. }
            | Self::ToolEnded { conversation: id, .. } => Subject::Conversation(id.clone()),
            _ => return None,
        })
    }
}
