//! The `record` and the `content` of a row in `queries`. Only the content holds anyone's words.

use std::ops::Range;

use handraise_core::query::approval::{
    Approval, ApprovalSubject, Cleared, ClearedParts, GuardedCall,
};
use handraise_core::query::form::Form;
use handraise_core::query::kind::{QueryKind, Question};
use handraise_core::query::route::{Asked, Delivery, Pause, PauseReason, Progress, Route, Stage};
use handraise_core::query::waiter::{Caller, ModelCall, Resume, ToolRun, Waiter};
use handraise_core::query::{Content, Origin, Query, QueryParts};
use handraise_core::rules::guard::Editable;
use handraise_core::rules::tool::Arguments;
use handraise_core::saved::OfferedAnswer;
use handraise_protocol::card::{
    Claim, Edit, End, Kind, Note, PastStep, Recommendation, Relay, Reply, Run, Urgency,
};
use handraise_protocol::console::Comment;
use handraise_protocol::document::Search;
use handraise_protocol::{Address, Code, ConversationId};
use handraise_search::Embedding;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Format;
use crate::StoreError;

/// Gives the JSON of the record, and of the content.
pub(crate) fn to_columns(query: Query) -> Result<(String, String), StoreError> {
    let mut parts = QueryParts::from(query);
    let content = std::mem::take(&mut parts.content);
    Ok((super::to_json(Query::from(parts))?, super::to_json(content)?))
}

pub(crate) fn from_columns(record: &str, content: &str) -> Result<Query, StoreError> {
    Ok(QueryParts {
        content: super::from_json(content)?,
        ..super::from_json::<Query>(record)?.into()
    }
    .into())
}

stored_struct! { StoredQuery for Query via QueryParts {
    "code" => code: Code,
    "revision" => revision: u32,
    "team" => team: String,
    "relay" => relay: Relay,
    "opened" => opened: Timestamp,
    "deadline" => deadline: Timestamp,
    "route" => route: Route,
    "asked" => asked: Vec<Asked>,
    "shown" => was_on_screen: bool,
    "saved_as" => saved_as: Option<Code>,
    "end" => end: Option<End>,
    "is_erased" => is_erased: bool,
    with origin: Origin {
        "conversation" => conversation: ConversationId,
        "user" => user: Address,
        "via" => via: Vec<Address>,
        "entries" => entries: Range<u64>,
        "opened_at_entry" => opened_at_entry: u64,
    }
    but content
}}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredContent {
    question: StoredQuestion,
    /// The data of an approval stands beside the question.
    approval: Option<StoredApproval>,
    words: String,
    waiter: StoredWaiter,
    notes: Vec<Note>,
    replies: Vec<Reply>,
    #[serde(rename = "meaning")]
    embedding: Option<Embedding>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    searches: Vec<Search>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    offered: Vec<StoredOfferedAnswer>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    comments: Vec<Comment>,
    #[serde(default, skip_serializing_if = "super::is_default")]
    user_messages: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    run: Option<Run>,
}

impl Format for Content {
    type Stored = StoredContent;

    fn store(self) -> StoredContent {
        let Self {
            question,
            words,
            waiter,
            notes,
            replies,
            embedding,
            searches,
            offered,
            comments,
            user_messages,
            run,
        } = self;
        let approval = match &question.kind {
            QueryKind::Approval(approval) => Some(Approval::clone(approval).store()),
            _ => None,
        };
        StoredContent {
            question: question.store(),
            approval,
            words,
            waiter: waiter.store(),
            notes,
            replies,
            embedding,
            searches,
            offered: offered.store(),
            comments,
            user_messages,
            run,
        }
    }

    fn load(stored: StoredContent) -> Self {
        let StoredContent {
            question,
            approval,
            words,
            waiter,
            notes,
            replies,
            embedding,
            searches,
            offered,
            comments,
            user_messages,
            run,
        } = stored;
        let mut question = Question::load(question);
        if let Some(approval) = approval {
            question.kind = QueryKind::Approval(Approval::load(approval).into());
        }
        let (waiter, offered) = (Waiter::load(waiter), Vec::load(offered));
        Self {
            question,
            words,
            waiter,
            notes,
            replies,
            embedding,
            searches,
            offered,
            comments,
            user_messages,
            run,
        }
    }
}

stored_struct! { StoredOfferedAnswer for OfferedAnswer {
    "id" => id: Code,
    "checksum" => checksum: u32,
    "given" => was_given: bool,
}}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredQuestion {
    kind: Kind,
    options: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    form: Option<Value>,
    text: String,
    context: Option<String>,
    urgency: Urgency,
    draft: Option<String>,
    recommendation: Option<Recommendation>,
    for_person: bool,
}

impl Format for Question {
    type Stored = StoredQuestion;

    fn store(self) -> StoredQuestion {
        let (kind, options) = (self.kind.name(), self.options().to_vec());
        let form = self.form().map(|Form(schema)| schema.clone());
        let Self { text, context, urgency, draft, recommendation, for_person, .. } = self;
        StoredQuestion {
            kind,
            options,
            form,
            text,
            context,
            urgency,
            draft,
            recommendation,
            for_person,
        }
    }

    fn load(stored: StoredQuestion) -> Self {
        let StoredQuestion {
            kind,
            options,
            form,
            text,
            context,
            urgency,
            draft,
            recommendation,
            for_person,
        } = stored;
        Self {
            kind: (form.map(|schema| QueryKind::Form(Form(schema))))
                .or_else(|| QueryKind::named(kind, options))
                .unwrap_or_default(),
            text,
            context,
            urgency,
            draft,
            recommendation,
            for_person,
        }
    }
}

stored_struct! { StoredApproval for Approval {
    "call" => subject: ApprovalSubject,
    "quorum" => quorum: usize,
    "votes" => votes: Vec<Address>,
    "editable" => editable: Editable = default,
    "editor" => editor: Option<Address>,
    "edit" => edit: Option<Edit> = default,
}}

impl Format for ApprovalSubject {
    type Stored = Option<StoredGuardedCall>;

    fn store(self) -> Self::Stored {
        match self {
            Self::Call(call) => Some(call.store()),
            Self::Draft => None,
        }
    }

    fn load(stored: Self::Stored) -> Self {
        stored.map_or(Self::Draft, |call| Self::Call(GuardedCall::load(call)))
    }
}

impl Format for Editable {
    type Stored = Option<Vec<String>>;

    fn store(self) -> Self::Stored {
        match self {
            Self::Only(names) => Some(names),
            Self::Everything => None,
        }
    }

    fn load(stored: Self::Stored) -> Self {
        stored.map_or(Self::Everything, Self::Only)
    }
}

stored_struct! { StoredGuardedCall for GuardedCall {
    "id" => id: String,
    "tool" => tool: String,
    "arguments" => arguments: Arguments,
    "edited" => edited: Option<Arguments>,
    "reason" => reason: Option<String>,
    "steps" => steps: Vec<PastStep>,
}}

stored_enum! { StoredWaiter for Waiter {
    "call" => Call(call: ModelCall),
    "guarded" => Guarded(caller: Caller),
    "paused" => Paused { "job" => run: Box<ToolRun>, "state" => state: Value },
    "gate" => Gate { "workflow" => workflow: String, "run" => run: String },
    "reply" => Reply,
    "message" => Message,
    "ticket" => Ticket,
    "follow_up" => FollowUp { "query" => query: Code, "by" => by: Address },
}}

stored_enum! { StoredCaller for Caller {
    "model" => Model(call: ModelCall),
    "run" => Workflow(run: String),
}}

stored_struct! { StoredModelCall for ModelCall {
    "id" => id: String,
    "tool" => tool: String,
    "reminder" => reminder: String,
    "turn" => turn: u64,
    "by_model" => by_model: bool,
}}

stored_struct! { StoredToolRun for ToolRun {
    "id" => id: String,
    "caller" => caller: Caller,
    "user" => user: Address,
    "cleared" => cleared: Cleared,
    "approvers" => approvers: Vec<Address>,
    "approval" => approval: Option<Code> = default,
    "edited" => was_edited: bool,
    "resume" => resume: Option<Resume>,
}}

stored_struct! { StoredCleared for Cleared via ClearedParts {
    "tool" => tool: String,
    "arguments" => arguments: Arguments,
}}

stored_struct! { StoredResume for Resume {
    "state" => state: Value,
    "answer" => answer: String,
    "by" => by: Address,
}}

stored_struct! { StoredRoute for Route {
    "leg" => transfers: u32,
    "stages" => stages: Vec<Stage>,
    "escalate_at" => escalate_at: Timestamp,
    "span" => span: SignedDuration,
    "limit" => latest_deadline: Option<Timestamp>,
    "target" => target: Option<SignedDuration>,
    "barred" => excluded: Vec<Address>,
    "prefers" => preferred: Option<Address>,
    "claim" => claim: Option<Claim>,
    "stop" => pause: Option<Pause>,
    "remind_before" => remind_before: Option<SignedDuration>,
    "is_seen" => is_seen: bool = default,
    "repeat_at" => repeat_at: Option<Timestamp> = default,
    "look_at" => recheck_at: Option<Timestamp>,
    "lines" => lines: Option<Vec<String>>,
    "told" => progress: Option<Progress>,
}}

stored_struct! { StoredStage for Stage {
    "team" => team: String,
    "next_at" => next_at: Timestamp,
}}

stored_struct! { StoredPause for Pause {
    "cause" => reason: PauseReason,
    "since" => since: Timestamp,
    "left" => left: SignedDuration,
}}

stored_enum! { StoredPauseReason for PauseReason {
    "closed" => Closed,
    "follow_up" => FollowUp(query: Code),
    "taken_over" => TakenOver,
}}

stored_enum! { StoredProgress for Progress {
    "asked" => Asked { "team" => team: String, "online" => is_anyone_online: bool },
    "closed" => Closed { "team" => team: String, "until" => until: Timestamp },
    "in_line" => InLine { "team" => team: String },
}}

stored_struct! { StoredAsked for Asked {
    "person" => person: Address,
    "team" => team: String,
    "leg" => transfers: u32,
    "at" => at: Timestamp,
    "reach" => delivery: Delivery,
    "seen" => seen: Option<Timestamp> = default,
    "load" => load: usize = default,
    "mail_at" => mail_at: Option<Timestamp> = default,
    "left" => left: Option<Timestamp>,
    "reactions" => reactions: Vec<String> = default,
}}

stored_enum! { StoredDelivery for Delivery {
    "console" => Console { "until" => until: Timestamp },
    "seen" => Seen,
    "chat" => Chat { "at" => at: Timestamp },
    "bounced" => Bounced,
    "console_only" => ConsoleOnly,
    "revoked" => Revoked,
}}
