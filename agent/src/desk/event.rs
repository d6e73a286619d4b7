//! All that can happen to an agent.

use handraise_xmpp::{BareJid, Code, Element};
use jiff::{SignedDuration, Timestamp};

use crate::{
    conversation::Key, model::Usage, quarantine::Subject, saved::Meanings, store::Timer,
    toolbox::Ended, transcript::Turn,
};

#[derive(Debug)]
pub(crate) enum Event {
    /// The process has started, perhaps with another config than before.
    Started,
    /// It has taken another config while it ran.
    Reloaded,
    /// The link has a new session, and later: it has been told all that happened before.
    Bound,
    Settled,
    Stanza {
        stanza: Element,
        /// When it first arrived, if it has been in the quarantine since.
        kept_since: Option<Timestamp>,
    },
    /// A model call has ended. With no turn, it failed for good.
    Thought {
        key: Key,
        generation: u64,
        turn: Option<Turn>,
    },
    /// The model has written what a workflow's step needs, or has failed for now.
    Written {
        key: Key,
        run: String,
        text: Option<String>,
    },
    ToolEnded {
        key: Key,
        job: String,
        ended: Ended,
    },
    /// The model has written the summary that was asked for then, or has failed to.
    Summarised {
        key: Key,
        since: Timestamp,
        text: Option<String>,
    },
    /// The embeddings model has given these saved answers their meanings, or has failed to.
    Embedded(Vec<Code>, Option<Meanings>),
    Due(Timer),
    /// The system's clock has been set forward by this much, or back.
    ClockSet(SignedDuration),
    /// It is time to erase what has been kept long enough.
    Prune,
    /// The operator has a user's conversations erased.
    Forget(BareJid),
    /// The operator drops something that was set aside.
    Discard(Subject),
    /// The server has taken over the outbox up to this ticket.
    Delivered(u64),
    /// Calls to models have used these tokens.
    Spent(Vec<(String, Usage)>),
    /// A webhook is done with the event that has this id.
    Posted(String),
    Then(Sequel),
}

/// A part of another event's work that concerns one record. It is an event of its own, so that a
/// record which cannot be handled is set aside alone.
#[derive(Debug)]
pub(crate) enum Sequel {
    Resume(Key),
    /// Its team, tool or workflow has left the config.
    Withdraw(Code),
    /// Whoever has it may have left their team.
    CheckAsked(Code),
    CheckTakeover(Key),
    /// Routing looks again at a query, or at those that wait for this team.
    Route(Code),
    ServeLine(String),
    ShiftQuery(Code, SignedDuration),
    ShiftConversation(Key, SignedDuration),
    /// The time is that of the oldest words that may be kept.
    PruneQuery(Code),
    PruneConversation(Key, Timestamp),
    PrunePerson(BareJid, Timestamp),
    /// It has been set aside, and the people whom that concerns are told.
    ReportQuery(Code),
    ReportConversation(Key),
    ReportStanza {
        stanza: Element,
        is_kept: bool,
    },
}

impl Event {
    pub fn stanza(stanza: Element) -> Self {
        Self::Stanza { stanza, kept_since: None }
    }

    pub fn delivered(&self) -> Option<u64> {
        match self {
            Self::Delivered(ticket) => Some(*ticket),
            _ => None,
        }
    }

    /// For the result of a model or a tool: its conversation, and the same event had it failed.
    /// That is handled in its place if it cannot be, so that the conversation goes on.
    pub fn as_failure(&self) -> Option<(&Key, Self)> {
        Some(match self {
            Self::Thought { key, generation, turn: Some(_) } => {
                (key, Self::Thought { key: key.clone(), generation: *generation, turn: None })
            }
            Self::Written { key, run, text: Some(_) } => {
                (key, Self::Written { key: key.clone(), run: run.clone(), text: None })
            }
            Self::Summarised { key, since, text: Some(_) } => {
                (key, Self::Summarised { key: key.clone(), since: *since, text: None })
            }
            Self::ToolEnded { key, job, ended } if !matches!(ended, Ended::Unknown(_)) => {
                let ended = Ended::Unknown("its result could not be handled".to_owned());
                (key, Self::ToolEnded { key: key.clone(), job: job.clone(), ended })
            }
            _ => return None,
        })
    }

    /// The stored record that it is about, which is set aside if it cannot be handled.
    pub fn record(&self) -> Option<Subject> {
        use Sequel::*;
        Some(match self {
            Self::Due(Timer::Query(code))
            | Self::Then(
                Withdraw(code)
                | CheckAsked(code)
                | Route(code)
                | ShiftQuery(code, _)
                | PruneQuery(code),
            ) => Subject::Query(*code),
            Self::Due(Timer::Conversation(key))
            | Self::Then(
                Resume(key)
                | CheckTakeover(key)
                | ShiftConversation(key, _)
                | PruneConversation(key, _),
            )
            | Self::Thought { key, .. }
            | Self::Written { key, .. }
            | Self::Summarised { key, .. }
            | Self::ToolEnded { key, .. } => Subject::Conversation(key.clone()),
            _ => return None,
        })
    }
}
