//! One agent's dealings with one user. The transcript is stored apart, so loading this costs the
//! same however long they have talked.

use handraise_xmpp::{
    BareJid, Code, Jid, MAX_TEXT,
    card::{PastStep, Witness},
    outgoing::Pending,
};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{guard::Cleared, query::Question, route, toolbox::Resume, workflow::Run};

/// How long after its last turn a chat still counts as going on.
const STILL_GOING: SignedDuration = SignedDuration::from_mins(15);
const ATTACHMENTS: usize = 5;
const LONGEST_ADDRESS: usize = 2048;
const ATTACHMENTS_LAST: SignedDuration = SignedDuration::from_hours(24);
const PRIVATE_ANSWERS: usize = 50;

/// Names a conversation: its peer, and for another agent the code of that agent's query.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Key(pub Jid);

impl Key {
    pub fn of(user: &BareJid) -> Self {
        Self(user.clone().into())
    }

    pub fn errand(agent: &BareJid, query: Code) -> Self {
        let scoped = agent.with_resource_str(&query.to_string());
        scoped.map_or_else(|_| Self::of(agent), |scoped| Self(scoped.into()))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Conversation {
    pub key: Key,
    /// In an errand, the first user.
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
    /// The model's calls that have no result yet, each with its turn.
    pub calls: Vec<(String, u64)>,
    /// The turn of the latest result that the model has not been shown.
    pub news: Option<u64>,
    /// What tools have returned since the user last wrote.
    pub steps: Vec<PastStep>,
    pub open: Vec<OpenQuery>,
    pub jobs: Vec<Job>,
    pub runs: Vec<Run>,
    /// What people did that the user has yet to be told.
    pub reports: Vec<Report>,
    /// What approved tools did, for the user to be told if the model cannot.
    pub ran: Vec<String>,
    pub active_at: Option<Timestamp>,
    /// Whether the words that wait for a team to be picked came with `/human`.
    pub wants_person: bool,
    /// Who last answered, and so is asked first next time.
    pub expert: Option<BareJid>,
    pub takeover: Option<Takeover>,
    pub errand: Option<Box<Errand>>,
    /// The saved answers that the model has been shown since the user last wrote.
    pub offers: Vec<Offer>,
    /// What the user is yet to be told of those, and the last one that they got.
    pub saved_notes: Vec<SavedNote>,
    pub reused: Option<Reused>,
    /// What stands for the entries before that position, and about how large the rest are.
    pub summary: Option<(u64, String)>,
    pub bytes: usize,
    pub summarising: Option<Summarising>,
    /// When its oldest entry that has not been erased was written.
    pub began: Option<Timestamp>,
    /// The user's latest messages that set something going, in case they correct one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recent: Vec<Recent>,
    /// The addresses of the files that the user has sent lately, each with its time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<(String, Timestamp)>,
    /// The queries whose private answers the model has been shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub private_answers: Vec<Code>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recent {
    pub id: String,
    /// Where its text is in the transcript, if it had any.
    pub entry: Option<u64>,
    /// Whether it was `/human` or `/run`.
    pub is_command: bool,
    /// Whether the model has called a tool since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_acted: bool,
}

impl Recent {
    pub const KEPT: usize = 5;
    /// A sender chooses the id, and the whole conversation is stored with each change.
    pub const LONGEST_ID: usize = 256;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Offer {
    pub team: String,
    pub ids: Vec<Code>,
    /// The call that they are the result of, and its turn.
    pub call: String,
    pub turn: u64,
    /// Whether the model has yet to use one, or to ask anyway.
    pub is_open: bool,
}

/// What the user is told of a saved answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedNote {
    pub head: String,
    pub answer: Option<String>,
    /// Whether they get the answer itself only if the model cannot reword it.
    pub is_summarised: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Reused {
    pub team: String,
    pub id: Code,
    pub at: Timestamp,
}

/// The model is summarising the entries up to this position, which take so many bytes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Summarising {
    pub since: Timestamp,
    pub until: u64,
    pub bytes: usize,
}

/// An expert is talking to the user, and the model is silent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Takeover {
    pub by: BareJid,
    pub query: Code,
    /// Where in the transcript it began.
    pub from: u64,
    pub until: Timestamp,
    pub spoke: bool,
}

/// Another agent's query, which this conversation is there to answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Errand {
    pub query: Code,
    /// The agents that it came through, the asker last.
    pub via: Vec<BareJid>,
    pub deadline: Timestamp,
    pub question: Question,
    /// Whether the asker has yet to hear anything.
    pub is_owed: bool,
    pub is_withdrawn: bool,
    /// Whether the asker comes back for the outcome, and so is sent none.
    pub is_collected: bool,
    /// What there is to send: the model's last reply, the last person's words, and who did what.
    pub said: Option<String>,
    pub words: Option<String>,
    pub witnesses: Vec<Witness>,
    /// Why nobody answered, in case there is nothing else to send.
    pub why_not: Option<String>,
}

impl Errand {
    pub fn new(query: Code, via: Vec<BareJid>, deadline: Timestamp, question: Question) -> Self {
        Self {
            query,
            via,
            deadline,
            question,
            is_owed: true,
            is_withdrawn: false,
            is_collected: false,
            said: None,
            words: None,
            witnesses: Vec::new(),
            why_not: None,
        }
    }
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
    /// Whether it was put to the conversation's own user.
    pub own: bool,
}

/// A call in the transcript, which a result is owed to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ModelCall {
    pub id: String,
    pub tool: String,
    /// Enough of its arguments to remind the model, if the result comes much later.
    pub reminder: String,
    /// Calls of one reply share a turn.
    pub turn: u64,
    /// False if the runtime wrote it for the user, who then gets the result as it is.
    pub by_model: bool,
}

/// Who gets a tool's result.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Caller {
    Model(ModelCall),
    Run(String),
}

impl Caller {
    pub fn turn(&self) -> Option<u64> {
        match self {
            Self::Model(call) => Some(call.turn),
            Self::Run(_) => None,
        }
    }
}

/// A tool's call that has been started. It is stored before the tool runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Job {
    pub id: String,
    pub caller: Caller,
    /// Whom the tool is told that it works for.
    pub user: BareJid,
    pub cleared: Cleared,
    pub approvers: Vec<BareJid>,
    pub edited: bool,
    pub resume: Option<Resume>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Report {
    pub query: Code,
    /// Which of its replies. With none, the news is its outcome.
    pub reply: Option<usize>,
}

impl Conversation {
    /// Its entries and its model calls are numbered from the time. Nothing that is still under way
    /// for an erased conversation with the same key can then be taken for part of this one.
    pub fn new(key: Key, now: Timestamp) -> Self {
        let first = now.as_microsecond().unsigned_abs();
        Self {
            user: key.0.to_bare(),
            key,
            start: first,
            length: first,
            activity: Activity::Idle,
            generation: first,
            rounds: 0,
            words: String::new(),
            unanswered: false,
            calls: Vec::new(),
            news: None,
            steps: Vec::new(),
            open: Vec::new(),
            jobs: Vec::new(),
            runs: Vec::new(),
            reports: Vec::new(),
            ran: Vec::new(),
            active_at: None,
            wants_person: false,
            expert: None,
            takeover: None,
            errand: None,
            offers: Vec::new(),
            saved_notes: Vec::new(),
            reused: None,
            summary: None,
            bytes: 0,
            summarising: None,
            began: None,
            recent: Vec::new(),
            attachments: Vec::new(),
            private_answers: Vec::new(),
        }
    }

    /// Whether there is nothing in it to keep.
    pub fn is_blank(&self) -> bool {
        self.began.is_none() && !self.is_at_work() && self.takeover.is_none()
    }

    /// Notes a message that has just been acted on. `from` was the transcript's length before.
    pub fn add_recent(&mut self, id: Option<&String>, from: u64, is_command: bool) {
        if let Some(id) = id.filter(|id| id.len() <= Recent::LONGEST_ID).cloned() {
            let entry = (from < self.length).then_some(from);
            push_latest(
                &mut self.recent,
                Recent { id, entry, is_command, has_acted: false },
                Recent::KEPT,
            );
        }
    }

    pub fn add_attachment(&mut self, address: &str, now: Timestamp) {
        if address.len() <= LONGEST_ADDRESS {
            push_latest(&mut self.attachments, (address.to_owned(), now), ATTACHMENTS);
        }
    }

    pub fn add_private_answer(&mut self, query: Code) {
        self.private_answers.retain(|own| *own != query);
        push_latest(&mut self.private_answers, query, PRIVATE_ANSWERS);
    }

    /// The user's latest words, and under them the files that they sent before. Only people can
    /// open those.
    pub fn words_with_attachments(&self, now: Timestamp) -> String {
        let files = self.attachments.iter().filter(|(address, sent)| {
            now.duration_since(*sent) < ATTACHMENTS_LAST && !self.words.contains(address)
        });
        let lines = files.map(|(address, _)| address.as_str());
        [self.words.as_str()].into_iter().chain(lines).collect::<Vec<_>>().join("\n")
    }

    /// Moves its timers, after the system's clock has been set by this much.
    pub fn shift(&mut self, by: SignedDuration) {
        let mut times = Vec::from_iter(&mut self.active_at);
        times.extend(self.takeover.iter_mut().map(|takeover| &mut takeover.until));
        times.extend(self.errand.iter_mut().map(|errand| &mut errand.deadline));
        times
            .extend(self.runs.iter_mut().filter_map(|run| run.writing.as_mut()?.retry_at.as_mut()));
        if let Activity::Gathering { until } = &mut self.activity {
            times.push(until);
        }
        times.into_iter().for_each(|time| route::shift(time, by));
    }

    /// The first entry that the model is shown word for word.
    pub fn shown_from(&self) -> u64 {
        self.summary.as_ref().map_or(self.start, |(until, _)| *until)
    }

    pub fn open_offers(&self) -> impl Iterator<Item = &Offer> {
        self.offers.iter().filter(|offer| offer.is_open)
    }

    pub fn via(&self) -> &[BareJid] {
        self.errand.as_ref().map_or(&[], |errand| &errand.via)
    }

    /// Whether anything at all is under way, or waits for a person.
    pub fn is_at_work(&self) -> bool {
        self.activity != Activity::Idle
            || !(self.open.is_empty() && self.jobs.is_empty() && self.runs.is_empty())
    }

    /// Messages sent before any response make one turn.
    pub fn add_words(&mut self, text: &str) {
        if self.unanswered && self.words.len() + text.len() < MAX_TEXT {
            self.words.push('\n');
        } else {
            self.words.clear();
            self.steps.clear();
            self.offers.clear();
        }
        self.words.push_str(text);
        self.unanswered = true;
        self.rounds = 0;
    }

    pub fn is_going(&self, now: Timestamp) -> bool {
        !self.open.is_empty()
            || self.active_at.is_some_and(|at| now.duration_since(at) < STILL_GOING)
    }

    /// Whether something is under way that a restart must see to.
    pub fn is_busy(&self) -> bool {
        let is_writing = |run: &Run| run.writing.is_some_and(|writing| writing.retry_at.is_none());
        self.activity == Activity::Thinking
            || !self.jobs.is_empty()
            || self.runs.iter().any(is_writing)
    }

    pub fn pending(&self) -> Pending {
        let working = self.is_busy() || matches!(self.activity, Activity::Gathering { .. });
        Pending { working, queries: self.open.iter().filter(|open| !open.own).count() }
    }

    pub fn wake_at(&self) -> Option<Timestamp> {
        let gathered = match self.activity {
            Activity::Gathering { until } => Some(until),
            _ => None,
        };
        self.runs
            .iter()
            .filter_map(|run| run.writing?.retry_at)
            .chain(gathered)
            .chain(self.takeover.as_ref().map(|takeover| takeover.until))
            .min()
    }
}

fn push_latest<T>(items: &mut Vec<T>, item: T, most: usize) {
    items.push(item);
    items.drain(..items.len().saturating_sub(most));
}
