//! One agent's dealings with one user. The transcript is stored apart, so loading this costs the
//! same however long they have talked.

use handraise_xmpp::{BareJid, Code, MAX_TEXT, outgoing::Pending};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// How long after its last turn a chat still counts as going on.
const STILL_GOING: SignedDuration = SignedDuration::from_mins(15);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Conversation {
    pub user: BareJid,
    /// The model is shown the transcript's entries from `start` up to `length`.
    pub start: u64,
    pub length: u64,
    pub activity: Activity,
    /// Rises with each model call, so that the reply to an earlier one is dropped.
    pub generation: u64,
    /// How often the model has called tools since the user last wrote.
    pub rounds: u32,
    /// What the user wrote in their latest turn, and whether it still awaits a response.
    pub words: String,
    pub unanswered: bool,
    pub open: Vec<OpenQuery>,
    /// What people did that the user has yet to be told.
    pub reports: Vec<Report>,
    pub active_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Activity {
    Idle,
    /// One query of a turn has ended, and its siblings get a moment to end too.
    Gathering {
        until: Timestamp,
    },
    Thinking,
    /// There is no model, and the user was asked which team should get their words.
    PickingTeam,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct OpenQuery {
    pub code: Code,
    /// Queries that one model call opened share a turn.
    pub turn: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Report {
    pub query: Code,
    /// Which of its replies. With none, the news is that it ended unanswered.
    pub reply: Option<usize>,
}

impl Conversation {
    pub fn new(user: BareJid) -> Self {
        Self {
            user,
            start: 0,
            length: 0,
            activity: Activity::Idle,
            generation: 0,
            rounds: 0,
            words: String::new(),
            unanswered: false,
            open: Vec::new(),
            reports: Vec::new(),
            active_at: None,
        }
    }

    /// Messages sent before any response make one turn.
    pub fn add_words(&mut self, text: &str) {
        if self.unanswered && self.words.len() + text.len() < MAX_TEXT {
            self.words.push('\n');
        } else {
            self.words.clear();
        }
        self.words.push_str(text);
        self.unanswered = true;
        self.rounds = 0;
    }

    pub fn is_going(&self, now: Timestamp) -> bool {
        !self.open.is_empty()
            || self.active_at.is_some_and(|at| now.duration_since(at) < STILL_GOING)
    }

    pub fn pending(&self) -> Pending {
        let working = matches!(self.activity, Activity::Thinking | Activity::Gathering { .. });
        Pending { working, queries: self.open.len() }
    }

    pub fn wake_at(&self) -> Option<Timestamp> {
        match self.activity {
            Activity::Gathering { until } => Some(until),
            _ => None,
        }
    }
}
