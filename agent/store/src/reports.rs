//! What was asked and decided, as `handraise queries` and `stats` show it.

use std::collections::BTreeMap;

use handraise_core::history::HistoryStep;
use handraise_core::query::{Content, Query};
use handraise_core::rules::tool::Arguments;
use handraise_protocol::card::{HistoryItem, Kind, Note, Recommendation, Reply};
use handraise_protocol::gaps::Gaps;
use handraise_protocol::measures::Measures;
use handraise_protocol::quality::{ConversationFigures, Tokens};
use handraise_protocol::saved::Reuse;
use handraise_protocol::{Address, Code};
use jiff::Timestamp;
use serde::Serialize;

/// Which queries to read.
#[derive(Default)]
pub struct Filter {
    pub only_open: bool,
    pub team: Option<String>,
    /// The lowest and the highest code.
    pub codes: Option<(Code, Code)>,
    /// If set, only this many of the newest queries are read.
    pub limit: Option<u32>,
}

#[derive(Serialize)]
pub struct QueryReport {
    pub code: Code,
    pub agent: String,
    pub kind: Kind,
    pub team: String,
    pub user: Address,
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
    /// The query's outcome, or "open" until it has one.
    pub outcome: &'static str,
    pub by: Vec<Address>,
    /// The text of the reply that ended it.
    pub answer: Option<String>,
    pub replies: Vec<Reply>,
    pub notes: Vec<Note>,
    /// The agents that it came through.
    pub via: Vec<Address>,
    pub history: Vec<HistoryItem>,
}

impl QueryReport {
    pub fn new(agent: String, query: Query, history: Vec<HistoryStep>) -> Self {
        let Content { question, words, replies, notes, .. } = query.content().clone();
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
            code: query.code(),
            agent,
            kind: question.kind.name(),
            team: query.team().to_owned(),
            user: query.user().clone(),
            options: question.options().to_vec(),
            question: question.text,
            context: question.context,
            words,
            draft: question.draft,
            recommendation: question.recommendation,
            opened: query.opened(),
            deadline: query.deadline(),
            replies,
            notes,
            via: query.origin().via.clone(),
            history: history.into_iter().map(HistoryItem::from).collect(),
        }
    }
}

/// The decision summary and the response times. They are counted from the history alone.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    pub total: u32,
    /// The number of queries, by kind and then by outcome.
    pub kinds: BTreeMap<String, BTreeMap<String, u32>>,
    /// How many decided approvals and selections followed the AI's recommendation.
    pub followed_the_ai: u32,
    pub overruled_the_ai: u32,
    #[serde(flatten)]
    pub measures: Measures,
    pub reuse: Vec<Reuse>,
    /// What each team's saved answers and documents lack or get wrong.
    pub knowledge: Vec<Gaps>,
    /// Those of all agents, whichever team is asked for.
    pub conversations: ConversationFigures,
    /// The tokens used by all teams together, counted by the whole hour.
    pub tokens: Vec<Tokens>,
}
