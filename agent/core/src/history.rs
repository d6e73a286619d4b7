//! A query's history, which is the audit trail and the source of all statistics and webhooks. It
//! holds nobody's words, so that those can be erased.

use handraise_protocol::card::{HistoryItem, Outcome};
use handraise_protocol::{Address, Code};
use jiff::Timestamp;

#[derive(Clone, Debug)]
pub struct HistoryStep {
    pub query: Code,
    pub at: Timestamp,
    pub kind: StepKind,
    pub who: Option<Address>,
    /// The team that this step is about, if that is not the team that was asked first.
    pub team: Option<String>,
    /// Why routing chose the person whom this step asks, if its strategy says.
    pub reason: Option<Reason>,
}

impl From<HistoryStep> for HistoryItem {
    fn from(HistoryStep { at, kind, who, team, reason, .. }: HistoryStep) -> Self {
        let reason = reason.map(|reason| reason.as_str().to_owned());
        Self { at, what: kind.as_str().to_owned(), who, team, reason }
    }
}

/// Declares an enum whose variants have names, under which they are stored and shown.
macro_rules! named {
    ($type:ident { $($variant:ident = $name:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $type { $($variant),* }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

named! { Reason {
    AnsweredLast = "answered_last",
    OnlyOne = "only_one",
    New = "new",
    Turn = "turn",
    SimilarQuestions = "similar_questions",
    LessBusy = "less_busy",
    QuickAtThisHour = "quick_at_this_hour",
    Quickest = "quickest",
}}

named! { StepKind {
    Opened = "opened",
    Asked = "asked",
    SentToChat = "sent_to_chat",
    Mailed = "mailed",
    Seen = "seen",
    Bounced = "bounced",
    Waiting = "waiting",
    ClockStopped = "clock_stopped",
    ClockStarted = "clock_started",
    Reminded = "reminded",
    Escalated = "escalated",
    Claimed = "claimed",
    Released = "released",
    ClaimLapsed = "claim_lapsed",
    Passed = "passed",
    Revoked = "revoked",
    Transferred = "transferred",
    Extended = "extended",
    FollowedUp = "followed_up",
    TakenOver = "taken_over",
    HandedBack = "handed_back",
    Vote = "vote",
    VoteWithdrawn = "vote_withdrawn",
    Answered = "answered",
    Approved = "approved",
    Modified = "modified",
    Rejected = "rejected",
    TimedOut = "timed_out",
    Undeliverable = "undeliverable",
    Withdrawn = "withdrawn",
    LateAnswer = "late_answer",
    Addition = "addition",
    Correction = "correction",
    UnusedAnswer = "unused_answer",
    FollowedTheAi = "followed_the_ai",
    OverruledTheAi = "overruled_the_ai",
}}

impl StepKind {
    pub fn ending(outcome: &Outcome) -> Self {
        match outcome {
            Outcome::Answered { .. } => Self::Answered,
            Outcome::Approved { .. } => Self::Approved,
            Outcome::Modified { .. } => Self::Modified,
            Outcome::Rejected { .. } => Self::Rejected,
            Outcome::TimedOut => Self::TimedOut,
            Outcome::Undeliverable => Self::Undeliverable,
            Outcome::Withdrawn { .. } => Self::Withdrawn,
        }
    }

    /// Whether it is an outcome that someone's response brought about.
    pub fn is_response(self) -> bool {
        matches!(self, Self::Answered | Self::Approved | Self::Modified | Self::Rejected)
    }

    pub fn is_outcome(self) -> bool {
        self.is_response() || matches!(self, Self::TimedOut | Self::Undeliverable | Self::Withdrawn)
    }
}
