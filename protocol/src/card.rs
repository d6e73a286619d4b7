//! A query as someone who was asked may see it. Agents send cards as JSON, and the console's page
//! renders them.

use crate::Address;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Code;
use crate::console::Field;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Card {
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub code: Code,
    /// A number that rises with every change, so that the newer of two cards can be kept.
    pub revision: u32,
    /// A [`Kind`], or one that only a later version knows.
    pub kind: String,
    pub team: String,
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub user: Address,
    pub question: String,
    pub context: Option<String>,
    #[serde(default)]
    pub options: Vec<String>,
    /// The fields to fill in, if it is a form.
    #[serde(default)]
    pub form: Vec<Field>,
    /// The text to correct, comment on or approve.
    pub draft: Option<String>,
    pub recommendation: Option<Recommendation>,
    pub approval: Option<Approval>,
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
    /// The user has asked for a person.
    #[serde(default)]
    pub for_person: bool,
    /// The agents that the query came through, starting with the user's own.
    #[serde(default)]
    #[cfg_attr(feature = "typescript", ts(type = "string[]"))]
    pub via: Vec<Address>,
    /// The people from whom an answer is expected. For a large team, only some are listed.
    #[serde(default)]
    #[cfg_attr(feature = "typescript", ts(type = "string[]"))]
    pub holders: Vec<Address>,
    /// The holders who have had the query on screen.
    #[serde(default)]
    #[cfg_attr(feature = "typescript", ts(type = "string[]"))]
    pub seen_by: Vec<Address>,
    pub claim: Option<Claim>,
    /// Whether the query's clock is paused. If so, `deadline` is only the latest that it can become.
    #[serde(default)]
    pub paused: bool,
    #[cfg_attr(feature = "typescript", ts(type = "string | null"))]
    pub taken_over_by: Option<Address>,
    #[serde(default)]
    pub notes: Vec<Note>,
    /// Whether an answer has been saved from it.
    #[serde(default)]
    pub is_saved: bool,
    /// Whether people's words have been erased from it. A console must then drop its own copies.
    #[serde(default)]
    pub is_erased: bool,
    /// What the user is called, if they have a name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub user_name: Option<String>,
    /// How often the user has written to the experts since it opened.
    #[serde(default)]
    pub user_messages: u32,
    /// What came of the tool that was approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub run: Option<Run>,
}

shared! {
    pub struct Run {
        pub ending: RunEnding,
        /// The start of its result, or why there is none.
        pub text: String,
    }

    #[derive(Copy)]
    #[serde(rename_all = "snake_case")]
    pub enum RunEnding {
        Done,
        Failed,
        Unknown,
    }
}

/// Someone's claim on a query. Nobody else is asked until it ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Claim {
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub by: Address,
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub until: Timestamp,
}

/// Something written on a query that is not its answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Note {
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub by: Address,
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub at: Timestamp,
    pub kind: NoteKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum NoteKind {
    Pass,
    /// Why an agent has no answer. Unlike a person's note, the user may be shown it.
    Unable,
    Transfer,
    /// An expert's question to the user, and the user's reply.
    FollowUp,
    Reply,
}

/// What someone can do with a query, short of answering it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Claim,
    Release,
    Pass,
    Transfer,
    MoreTime,
    FollowUp,
    TakeOver,
    HandBack,
    /// Saves the query's answer for reuse, and also answers the query if it has no answer yet.
    Save,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Question,
    Selection,
    Correction,
    Feedback,
    Form,
    Approval,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Question => "question",
            Self::Selection => "selection",
            Self::Correction => "correction",
            Self::Feedback => "feedback",
            Self::Form => "form",
            Self::Approval => "approval",
        }
    }
}

/// What the AI would decide. It is only ever shown, and never stands in for a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Recommendation {
    pub text: String,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Approval {
    pub quorum: usize,
    #[cfg_attr(feature = "typescript", ts(type = "string[]"))]
    pub votes: Vec<Address>,
    /// The tool call to approve. If there is none, the draft is to be approved.
    pub call: Option<Call>,
    /// The arguments that an approver may change. With null they may change anything, and with an
    /// empty list nothing, not even a draft.
    #[serde(default)]
    pub editable: Option<Vec<String>>,
    /// Set once an approver has changed the request. The rest of the card has the new values.
    #[serde(default)]
    pub edit: Option<Edit>,
}

/// Who changed a request for approval, and what they changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Edit {
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub by: Address,
    pub changes: Vec<Change>,
}

/// One changed argument, or a changed draft under the name "text". Long values are cut.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Change {
    pub name: String,
    /// The old value, or null if the edit added the argument.
    pub from: Option<String>,
    /// The new value, or null if the edit removed the argument.
    pub to: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Call {
    pub id: String,
    pub tool: String,
    /// The complete arguments as JSON, with every invisible character escaped.
    pub arguments: String,
    /// Why the model wants to make the call.
    pub reason: Option<String>,
    pub steps: Vec<PastStep>,
}

/// Something that ran before a call, or beside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct PastStep {
    pub name: String,
    pub result: String,
    pub sibling: bool,
}

/// What someone does with an approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Approve,
    Reject,
    Edit,
}

impl Decision {
    pub const ALL: [Self; 3] = [Self::Approve, Self::Reject, Self::Edit];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Approve => "approve",
            Self::Reject => "reject",
            Self::Edit => "edit",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Urgency {
    Low,
    #[default]
    Normal,
    High,
}

impl Urgency {
    pub const ALL: [Self; 3] = [Self::Low, Self::Normal, Self::High];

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
        by: Address,
    },
    Approved {
        #[cfg_attr(feature = "typescript", ts(type = "string[]"))]
        by: Vec<Address>,
    },
    /// The request was approved with edits. If others must approve those too, a new query asks them.
    Modified {
        #[cfg_attr(feature = "typescript", ts(type = "string"))]
        by: Address,
        #[cfg_attr(feature = "typescript", ts(type = "string | null"))]
        successor: Option<Code>,
    },
    Rejected {
        #[cfg_attr(feature = "typescript", ts(type = "string"))]
        by: Address,
    },
    TimedOut,
    Undeliverable,
    Withdrawn {
        cause: Withdrawal,
    },
}

impl Outcome {
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Answered { .. } => "answered",
            Self::Approved { .. } => "approved",
            Self::Modified { .. } => "modified",
            Self::Rejected { .. } => "rejected",
            Self::TimedOut => "timed_out",
            Self::Undeliverable => "undeliverable",
            Self::Withdrawn { .. } => "withdrawn",
        }
    }

    /// The people whose responses led to this outcome, in order.
    pub fn by(&self) -> &[Address] {
        match self {
            Self::Answered { by } | Self::Modified { by, .. } | Self::Rejected { by } => {
                std::slice::from_ref(by)
            }
            Self::Approved { by } => by,
            Self::TimedOut | Self::Undeliverable | Self::Withdrawn { .. } => &[],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Withdrawal {
    /// The user no longer needs it.
    Cancelled,
    /// The model took it back.
    Retracted,
    /// The operator took its team, tool or workflow out of the config.
    Reconfigured,
    /// It was open in a backup that has been restored, and another query has taken its place.
    Restored,
}

/// What someone who was asked wrote back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Reply {
    /// The id of their message. Seeing it here is how a console knows that the agent has it.
    pub id: Option<String>,
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub by: Address,
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub at: Timestamp,
    pub text: String,
    /// Whether the reply is only for the agent, and not to be shown to the user.
    pub private: bool,
    pub taken: Taken,
    /// For a correction, the id of the reply that it replaces. An empty correction retracts that
    /// reply.
    pub corrects: Option<String>,
    /// Set if an agent wrote the reply, which must then never be shown as a person's.
    pub agent: Option<Source>,
}

impl Reply {
    /// Whether it is the message with this id, or a correction of that message.
    pub fn is_or_corrects(&self, id: &str) -> bool {
        [&self.id, &self.corrects].into_iter().flatten().any(|own| own == id)
    }
}

/// Where an agent's reply came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Source {
    /// Whether the text is a person's own, with nothing added by a model.
    pub relayed: bool,
    pub witnesses: Vec<Witness>,
}

/// A person whom the answering agent asked, with its runtime's report of what they did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Witness {
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub by: Address,
    pub report: String,
}

/// How a reply was interpreted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Taken {
    Answer,
    Late,
    Addition,
    Correction,
    Approval,
    Rejection,
    Edit,
    /// Someone else was first, or it came too late to count. The user does not get it.
    Unused,
}

/// A line of a query's history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct HistoryItem {
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub at: Timestamp,
    pub what: String,
    #[cfg_attr(feature = "typescript", ts(type = "string | null"))]
    pub who: Option<Address>,
    pub team: Option<String>,
    /// Why routing chose the person who was asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub reason: Option<String>,
}
