//! One agent's dealings with one user: the model's turns, the tools and workflows that they start,
//! and what the user is told of the queries that they lead to. The transcript is stored apart, so
//! loading a conversation costs the same however long it is.

pub mod asking;
pub mod calls;
pub mod cancelling;
pub mod conversations;
pub mod corrections;
pub mod delegation;
pub mod forwarding;
pub mod image_links;
pub mod images;
pub mod model_turn;
pub mod outcomes;
pub mod reading;
pub mod replying;
pub mod reports;
pub mod reuse;
pub mod screening;
pub mod summary;
pub mod talking;
pub mod tally;
pub mod tool_runs;
pub mod trace;
pub mod user_turn;
pub mod workflows;

use handraise_protocol::{Address, Code, ConversationId, message::Pending};
use jiff::{SignedDuration, Timestamp};

use self::delegation::Delegation;
use self::images::Images;
use self::reading::Reading;
use self::reports::Untold;
use self::reuse::ReuseState;
use self::summary::Summarising;
use self::tally::Tally;
use self::trace::Trace;
use self::user_turn::UserTurn;
use self::workflows::WorkflowRun;
use crate::push_latest;
use crate::rules::Rules;
use crate::{query::waiter::ToolRun, rules::shift};

/// How long after its last turn a chat still counts as going on.
const STILL_GOING: SignedDuration = SignedDuration::from_mins(15);

restorable! {
    pub struct Conversation from ConversationParts {
        id: ConversationId,
        /// In a delegation, this is the first user.
        user: Address,
        transcript: Transcript,
        turn: UserTurn,
        model: ModelState,
        open: Vec<OpenQuery>,
        tool_runs: Vec<ToolRun>,
        workflow_runs: Vec<WorkflowRun>,
        untold: Untold,
        reuse: ReuseState,
        reading: Reading,
        images: Images,
        /// The queries whose private answers the model has been shown.
        private_answers: Vec<Code>,
        /// Who last answered, and so is asked first next time.
        last_expert: Option<Address>,
        delegation: Option<Box<Delegation>>,
        active_at: Option<Timestamp>,
        /// The position in the transcript up to which the screens have passed the user's words.
        screened_until: u64,
        tally: Option<Tally>,
        trace: Option<Trace>,
    }
}

/// Which of the stored entries the model is shown.
#[derive(Clone, Debug, Default)]
pub struct Transcript {
    /// The position of the first entry since the last `!new`, and the position after the last entry.
    pub start: u64,
    pub end: u64,
    /// When the oldest entry that has not been erased was written.
    pub began: Option<Timestamp>,
    /// What stands for the entries before that position.
    pub summary: Option<(u64, String)>,
    /// About how large the entries after the summary are.
    pub bytes: usize,
    pub summarising: Option<Summarising>,
}

impl Transcript {
    /// The first entry that the model is shown word for word.
    pub fn shown_from(&self) -> u64 {
        self.summary.as_ref().map_or(self.start, |(until, _)| *until)
    }
}

#[derive(Clone, Debug, Default)]
pub struct ModelState {
    pub activity: Activity,
    /// It rises with each call of the model, so that the reply to an earlier call is dropped.
    pub generation: u64,
    /// The model's tool calls that have no result yet, each with its turn.
    pub pending_calls: Vec<(String, u64)>,
    /// The turn of the latest result that the model has not been shown.
    pub unseen_result: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activity {
    #[default]
    Idle,
    /// One call of a turn has its result, and the others get a moment to have theirs too.
    CollectingResults { until: Timestamp },
    /// The model is being called.
    Thinking,
    /// The user has been asked which team should get their words.
    PickingTeam,
}

#[derive(Clone, Copy, Debug)]
pub struct OpenQuery {
    pub code: Code,
    /// Whether it was put to the conversation's own user.
    pub is_for_user: bool,
}

impl Conversation {
    /// Its entries and its model calls are numbered from the time. Nothing that is still under way
    /// for an erased conversation with the same id can then be taken for part of this one.
    fn new(id: ConversationId, now: Timestamp) -> Self {
        let first = now.as_microsecond().unsigned_abs();
        Self {
            user: id.peer().clone(),
            id,
            transcript: Transcript { start: first, end: first, ..Transcript::default() },
            turn: UserTurn::default(),
            model: ModelState { generation: first, ..ModelState::default() },
            open: Vec::new(),
            tool_runs: Vec::new(),
            workflow_runs: Vec::new(),
            untold: Untold::default(),
            reuse: ReuseState::default(),
            reading: Reading::default(),
            images: Images::default(),
            private_answers: Vec::new(),
            last_expert: None,
            delegation: None,
            active_at: None,
            screened_until: 0,
            tally: None,
            trace: None,
        }
    }

    pub fn id(&self) -> &ConversationId {
        &self.id
    }

    pub fn user(&self) -> &Address {
        &self.user
    }

    pub fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    /// A room is many people, and another agent only claims to know its user.
    fn is_with_one_user(&self, rules: &Rules) -> bool {
        self.delegation.is_none() && !rules.is_room(&self.user)
    }

    pub fn tally(&self) -> Option<&Tally> {
        self.tally.as_ref()
    }

    pub fn images(&self) -> &Images {
        &self.images
    }

    pub fn open_queries(&self) -> impl Iterator<Item = Code> {
        self.open.iter().map(|open| open.code)
    }

    /// The agents that its question came through, the one that asked this agent last.
    pub fn via(&self) -> &[Address] {
        self.delegation.as_ref().map_or(&[], |delegation| &delegation.via)
    }

    pub fn is_picking_a_team(&self) -> bool {
        self.model.activity == Activity::PickingTeam
    }

    pub fn is_running_a_tool(&self) -> bool {
        !self.tool_runs.is_empty()
    }

    /// Whether anything at all is under way, or waits for a person.
    pub fn is_at_work(&self) -> bool {
        self.model.activity != Activity::Idle
            || !(self.open.is_empty() && self.tool_runs.is_empty() && self.workflow_runs.is_empty())
    }

    /// Whether there is nothing in it to keep.
    pub fn is_blank(&self) -> bool {
        self.transcript.began.is_none() && !self.is_at_work()
    }

    pub fn is_going(&self, now: Timestamp) -> bool {
        !self.open.is_empty()
            || self.active_at.is_some_and(|at| now.duration_since(at) < STILL_GOING)
    }

    /// Whether a call or a fetch is under way, which a restart must see to.
    pub fn is_busy(&self) -> bool {
        self.is_calling() || self.images.awaits_any()
    }

    /// Whether a call of the model or of a tool is under way.
    fn is_calling(&self) -> bool {
        let is_writing =
            |run: &WorkflowRun| run.writing.is_some_and(|writing| writing.retry_at.is_none());
        self.model.activity == Activity::Thinking
            || self.is_running_a_tool()
            || self.workflow_runs.iter().any(is_writing)
    }

    pub fn pending(&self) -> Pending {
        let working =
            self.is_calling() || matches!(self.model.activity, Activity::CollectingResults { .. });
        Pending { working, queries: self.open.iter().filter(|open| !open.is_for_user).count() }
    }

    pub fn wake_at(&self) -> Option<Timestamp> {
        let collected = match self.model.activity {
            Activity::CollectingResults { until } => Some(until),
            _ => None,
        };
        let retries = self.workflow_runs.iter().filter_map(|run| run.writing?.retry_at);
        retries.chain(collected).chain(self.images.model_waits_until).min()
    }

    /// Moves its timers, after the system's clock has been set by this much.
    pub(crate) fn shift(&mut self, by: SignedDuration) {
        let mut times = Vec::from_iter(&mut self.active_at);
        times.extend(&mut self.images.model_waits_until);
        times.extend(self.delegation.iter_mut().map(|delegation| &mut delegation.deadline));
        times.extend(
            self.workflow_runs.iter_mut().filter_map(|run| run.writing.as_mut()?.retry_at.as_mut()),
        );
        if let Activity::CollectingResults { until } = &mut self.model.activity {
            times.push(until);
        }
        times.into_iter().for_each(|time| shift(time, by));
    }
}
