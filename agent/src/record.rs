//! The record of what was asked and decided, as `handraise queries` and `stats` show it.

use std::collections::BTreeMap;

use handraise_xmpp::{
    BareJid, Code,
    card::{Happening, Kind, Note, Recommendation, Reply},
    measures::Measures,
    saved::Reuse,
};
use jiff::Timestamp;
use serde::Serialize;

use crate::{history::Step, query::Query, tool::Arguments};
pub use crate::{
    measuring::Scope,
    store::{Record, StoreError},
};

/// Which queries to read.
#[derive(Default)]
pub struct Filter {
    pub only_open: bool,
    pub team: Option<String>,
    /// The lowest and the highest code.
    pub codes: Option<(Code, Code)>,
    /// Only so many of the newest.
    pub limit: Option<u32>,
}

#[derive(Serialize)]
pub struct Entry {
    pub code: Code,
    pub agent: String,
    pub kind: Kind,
    pub team: String,
    pub user: BareJid,
    pub question: String,
    pub context: Option<String>,
    pub words: String,
    pub options: Vec<String>,
    pub draft: Option<String>,
    pub recommendation: Option<Recommendation>,
    pub tool: Option<String>,
    pub arguments: Option<Arguments>,
    pub edited_arguments: Option<Arguments>,
    /// Why the model wanted to call the tool, in its own words.
    pub ai_reason: Option<String>,
    pub opened: Timestamp,
    pub deadline: Timestamp,
    pub ended: Option<Timestamp>,
    /// "open" until it has one.
    pub outcome: &'static str,
    pub by: Vec<BareJid>,
    /// The text of the reply that ended it.
    pub answer: Option<String>,
    pub replies: Vec<Reply>,
    pub notes: Vec<Note>,
    /// The agents that it came through.
    pub via: Vec<BareJid>,
    pub history: Vec<Happening>,
}

impl Entry {
    pub(crate) fn new(agent: String, query: Query, history: Vec<Step>) -> Self {
        let call = query.guarded_call().cloned();
        Self {
            tool: query.tool().map(str::to_owned),
            ended: query.end().map(|end| end.at),
            outcome: query.outcome().map_or("open", |outcome| outcome.as_str()),
            by: query.outcome().map(|outcome| outcome.by().to_vec()).unwrap_or_default(),
            answer: query.deciding_reply().map(|reply| reply.text.clone()),
            edited_arguments: call.as_ref().and_then(|call| call.edited.clone()),
            ai_reason: call.as_ref().and_then(|call| call.reason.clone()),
            arguments: call.map(|call| call.arguments),
            code: query.code,
            agent,
            kind: query.question.kind,
            team: query.team,
            user: query.user,
            question: query.question.text,
            context: query.question.context,
            words: query.words,
            options: query.question.options,
            draft: query.question.draft,
            recommendation: query.question.recommendation,
            opened: query.opened,
            deadline: query.deadline,
            replies: query.replies,
            notes: query.notes,
            via: query.via,
            history: history.into_iter().map(Happening::from).collect(),
        }
    }
}

/// The decision summary and the response times. They are counted from the history alone.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    pub total: u32,
    /// By kind, and then by outcome.
    pub kinds: BTreeMap<String, BTreeMap<String, u32>>,
    /// Of the approvals and selections that had the AI's recommendation and were decided.
    pub followed_the_ai: u32,
    pub overruled_the_ai: u32,
    #[serde(flatten)]
    pub measures: Measures,
    pub reuse: Vec<Reuse>,
    /// For all teams together, by the whole hour.
    pub tokens: Vec<Tokens>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Tokens {
    pub model: String,
    pub calls: i64,
    pub input: i64,
    pub output: i64,
}
