//! The `record` of a row in `conversations`, and of one in `entries`.

use std::collections::BTreeMap;

use handraise_core::conversation::delegation::Delegation;
use handraise_core::conversation::images::{ImageState, Images, SentImage};
use handraise_core::conversation::reading::{Reading, Source};
use handraise_core::conversation::reports::{Report, SavedNote, Untold};
use handraise_core::conversation::reuse::{Offer, ReuseState, UsedAnswer};
use handraise_core::conversation::summary::Summarising;
use handraise_core::conversation::tally::{LastReply, Tally};
use handraise_core::conversation::trace::{OpenSpan, Trace, Work};
use handraise_core::conversation::user_turn::{RecentMessage, UserTurn};
use handraise_core::conversation::workflows::{WorkflowRun, Writing};
use handraise_core::conversation::{
    Activity, Conversation, ConversationParts, ModelState, OpenQuery, Transcript,
};
use handraise_core::model::transcript::{
    Call, ContentPart, Entry, MessageContent, ResultSource, Turn,
};
use handraise_core::query::kind::Question;
use handraise_core::query::waiter::{ModelCall, ToolRun};
use handraise_core::rules::tool::Arguments;
use handraise_protocol::card::{PastStep, Witness};
use handraise_protocol::document::Search;
use handraise_protocol::image::MediaType;
use handraise_protocol::{Address, Code, ConversationId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Format;

stored_struct! { StoredConversation for Conversation via ConversationParts {
    "key" => id: ConversationId,
    "user" => user: Address,
    "open" => open: Vec<OpenQuery>,
    "jobs" => tool_runs: Vec<ToolRun>,
    "runs" => workflow_runs: Vec<WorkflowRun>,
    "private_answers" => private_answers: Vec<Code> = default,
    "expert" => last_expert: Option<Address>,
    "errand" => delegation: Option<Box<Delegation>>,
    "active_at" => active_at: Option<Timestamp>,
    "screened_until" => screened_until: u64 = default,
    "tally" => tally: Option<Tally> = default,
    "trace" => trace: Option<Trace> = default,
    with transcript: Transcript {
        "start" => start: u64,
        "length" => end: u64,
        "began" => began: Option<Timestamp>,
        "summary" => summary: Option<(u64, String)>,
        "bytes" => bytes: usize,
        "summarising" => summarising: Option<Summarising>,
    }
    with turn: UserTurn {
        "words" => words: String,
        "unanswered" => is_unanswered: bool,
        "wants_person" => wants_person: bool,
        "is_urgent" => is_urgent: bool = default,
        "rounds" => rounds: u32,
        "steps" => steps: Vec<PastStep>,
        "recent" => recent: Vec<RecentMessage> = default,
        "attachments" => attachments: Vec<(String, Timestamp)> = default,
    }
    with model: ModelState {
        "activity" => activity: Activity,
        "generation" => generation: u64,
        "calls" => pending_calls: Vec<(String, u64)>,
        "news" => unseen_result: Option<u64>,
    }
    with untold: Untold {
        "reports" => reports: Vec<Report>,
        "ran" => tool_results: Vec<String>,
        "saved_notes" => saved_answers: Vec<SavedNote>,
    }
    with images: Images {
        "images" => sent: Vec<SentImage> = default,
        "waits_for_images" => model_waits_until: Option<Timestamp> = default,
    }
    with reuse: ReuseState {
        "offers" => offers: Vec<Offer>,
        "reused" => last_used: Option<UsedAnswer>,
    }
    with reading: Reading {
        "searches" => searches: Vec<Search> = default,
        "sources" => sources: Vec<Source> = default,
    }
}}

stored_struct! { StoredTally for Tally {
    "id" => id: String,
    "has_person" => has_person: bool = default,
    "last_reply" => last_reply: Option<LastReply> = default,
}}

stored_struct! { StoredLastReply for LastReply {
    "entry" => entry: u64,
    "is_helpful" => is_helpful: Option<bool> = default,
    "is_last_word" => is_last_word: bool = default,
}}

stored_struct! { StoredTrace for Trace {
    "id" => id: String,
    "began" => began: Timestamp,
    "open" => open: Vec<OpenSpan>,
}}

stored_struct! { StoredOpenSpan for OpenSpan {
    "work" => work: Work,
    "began" => began: Timestamp,
}}

stored_enum! { StoredWork for Work {
    "model" => Model(generation: u64),
    "tool" => Tool { "run" => run: String, "name" => name: String, "call" => call: Option<String>, "arguments" => arguments: Option<String> },
    "query" => Query(code: Code),
}}

stored_enum! { StoredActivity for Activity {
    "idle" => Idle,
    "gathering" => CollectingResults { "until" => until: Timestamp },
    "thinking" => Thinking,
    "picking_team" => PickingTeam,
}}

stored_struct! { StoredOpenQuery for OpenQuery {
    "code" => code: Code,
    "own" => is_for_user: bool,
}}

stored_struct! { StoredSummarising for Summarising {
    "since" => since: Timestamp,
    "until" => until: u64,
    "bytes" => bytes: usize,
}}

stored_struct! { StoredRecentMessage for RecentMessage {
    "id" => id: String,
    "entry" => entry: Option<u64>,
    "is_command" => is_command: bool,
    "has_acted" => has_acted: bool = default,
}}

stored_struct! { StoredSentImage for SentImage {
    "id" => id: u64,
    "state" => state: ImageState,
}}

stored_enum! { StoredImageState for ImageState {
    "awaited" => Awaited { "link" => link: String, "is_being_fetched" => is_being_fetched: bool },
    "kept" => Kept { "media_type" => media_type: MediaType, "size" => size: usize },
    "refused" => Refused(reason: String),
}}

stored_struct! { StoredReport for Report {
    "query" => query: Code,
    "reply" => reply: Option<usize>,
}}

stored_struct! { StoredSavedNote for SavedNote {
    "head" => head: String,
    "answer" => answer: Option<String>,
    "is_summarised" => is_summarised: bool,
}}

stored_struct! { StoredOffer for Offer {
    "team" => team: String,
    "ids" => ids: Vec<Code>,
    "call" => call: String,
    "turn" => turn: u64,
    "is_open" => is_open: bool,
}}

stored_struct! { StoredUsedAnswer for UsedAnswer {
    "team" => team: String,
    "id" => id: Code,
    "at" => at: Timestamp,
}}

stored_struct! { StoredSource for Source {
    "number" => number: u32,
    "name" => name: String,
    "is_fresh" => is_fresh: bool = default,
}}

stored_struct! { StoredDelegation for Delegation {
    "query" => query: Code,
    "via" => via: Vec<Address>,
    "deadline" => deadline: Timestamp,
    "question" => question: Question,
    "is_owed" => is_owed: bool,
    "is_withdrawn" => is_withdrawn: bool,
    "is_collected" => is_ticket: bool,
    "said" => models_reply: Option<String>,
    "words" => persons_words: Option<String>,
    "witnesses" => witnesses: Vec<Witness>,
    "why_not" => why_unanswered: Option<String>,
}}

stored_struct! { StoredWorkflowRun for WorkflowRun {
    "id" => id: String,
    "workflow" => workflow: String,
    "steps" => steps: Vec<String>,
    "call" => call: ModelCall,
    "position" => position: usize,
    "results" => results: BTreeMap<String, String>,
    "feedback" => feedback: Option<String>,
    "revisions" => revisions: BTreeMap<String, u32>,
    "writing" => writing: Option<Writing>,
}}

stored_struct! { StoredWriting for Writing {
    "failures" => failures: u32,
    "retry_at" => retry_at: Option<Timestamp>,
}}

stored_enum! { StoredEntry for Entry {
    "user" => User(content: MessageContent),
    "model" => Model(turn: Turn),
    "result" => Result { "of" => of: String, "text" => text: String, "repeat" => repeat: Call, "source" => source: ResultSource },
}}

stored_enum! { StoredResultSource for ResultSource {
    "tool" => Tool,
    "private" => Private,
    "offer" => Offer,
    "person" => Person(by: Address),
}}

stored_struct! { StoredTurn for Turn {
    "text" => text: String,
    "calls" => calls: Vec<Call> = default,
    "extra" => extra: Arguments = default,
    "author" => author: Option<String> = default,
} else Turn::default() }

stored_struct! { StoredCall for Call {
    "id" => id: String,
    "name" => name: String,
    "arguments" => arguments: String,
    "extra" => extra: Arguments = default,
}}

stored_enum! { StoredPart for ContentPart {
    "text" => Text(text: String),
    "withheld" => Withheld(text: String),
    "file" => File(address: String),
    "image" => Image { "id" => id: u64, "link" => link: Option<String> },
}}

/// A message that is only text is stored as that text.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum StoredMessage {
    Text(String),
    Parts(Vec<StoredPart>),
}

impl Format for MessageContent {
    type Stored = StoredMessage;

    fn store(self) -> StoredMessage {
        match <[_; 1]>::try_from(self.0) {
            Ok([ContentPart::Text(text)]) => StoredMessage::Text(text),
            Ok([part]) => StoredMessage::Parts(vec![part.store()]),
            Err(parts) => StoredMessage::Parts(parts.store()),
        }
    }

    fn load(stored: StoredMessage) -> Self {
        Self(match stored {
            StoredMessage::Text(text) => vec![ContentPart::Text(text)],
            StoredMessage::Parts(parts) => Format::load(parts),
        })
    }
}
