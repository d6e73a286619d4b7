//! A trace runs from a message until nothing is left under way. Its open spans are stored with the
//! conversation, so a trace outlasts a restart. After each event, a span is opened for whatever has
//! begun, and closed for whatever has ended, so no other part needs to know of tracing.

use handraise_protocol::{Code, card::Outcome};
use jiff::Timestamp;

use super::{Activity, Conversation, conversations::Conversations};
use crate::model::{prompt, transcript::Entry};
use crate::output::{Operation, Outbound, Span};
use crate::query::waiter::Caller;

#[derive(Clone, Debug)]
pub struct Trace {
    /// It has 32 hexadecimal digits, of which the first 16 are the id of its root span.
    pub id: String,
    pub began: Timestamp,
    pub open: Vec<OpenSpan>,
}

#[derive(Clone, Debug)]
pub struct OpenSpan {
    pub work: Work,
    pub began: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Work {
    /// A call of the model, by its generation.
    Model(u64),
    /// `call` is the id of the model's call, if the model made one.
    Tool {
        run: String,
        name: String,
        call: Option<String>,
        arguments: Option<String>,
    },
    Query(Code),
}

pub(super) fn follow(cx: &Conversations, conversation: &mut Conversation) {
    let Some(with_text) = cx.rules.traces.map(|traces| traces.with_text) else {
        return conversation.trace = None;
    };
    let under_way = under_way(conversation, with_text);
    let mut trace = match conversation.trace.take() {
        Some(trace) => trace,
        None if under_way.is_empty() => return,
        None => Trace { id: cx.out.new_id(), began: cx.now, open: Vec::new() },
    };
    let span = |id: &str, began, operation| Span {
        trace: trace.id.clone(),
        id: id[..16].to_owned(),
        conversation: conversation.tally.as_ref().map(|tally| tally.id.clone()),
        time: began..cx.now,
        operation,
    };
    let (open, ended): (Vec<_>, Vec<_>) =
        trace.open.iter().cloned().partition(|span| under_way.contains(&span.work));
    let mut spans: Vec<_> = (ended.into_iter())
        .map(|own| {
            span(&cx.out.new_id(), own.began, operation(cx, conversation, own.work, with_text))
        })
        .collect();
    let is_going_on = conversation.is_at_work() && !conversation.is_picking_a_team();
    spans.extend((!is_going_on).then(|| span(&trace.id, trace.began, Operation::Agent)));
    if !spans.is_empty() {
        cx.out.send(Outbound::Spans(spans));
    }
    let begun = under_way.into_iter().filter(|work| open.iter().all(|span| span.work != *work));
    let begun: Vec<_> = begun.map(|work| OpenSpan { work, began: cx.now }).collect();
    trace.open = [open, begun].concat();
    conversation.trace = is_going_on.then_some(trace);
}

fn under_way(conversation: &Conversation, with_text: bool) -> Vec<Work> {
    let is_thinking = conversation.model.activity == Activity::Thinking;
    let tools = conversation.tool_runs.iter().map(|run| Work::Tool {
        run: run.id.clone(),
        name: run.cleared.tool().to_owned(),
        call: match &run.caller {
            Caller::Model(call) => Some(call.id.clone()),
            Caller::Workflow(_) => None,
        },
        arguments: with_text
            .then(|| serde_json::Value::from(run.cleared.arguments().clone()).to_string()),
    });
    let model = is_thinking.then_some(Work::Model(conversation.model.generation));
    model.into_iter().chain(tools).chain(conversation.open_queries().map(Work::Query)).collect()
}

/// What came of the work is among the entries that this event has added.
fn operation(
    cx: &Conversations,
    conversation: &Conversation,
    work: Work,
    with_text: bool,
) -> Operation {
    let mut added = cx.added_to(&conversation.id).into_iter();
    let private = with_text.then(|| super::replying::private_words(cx, conversation));
    let words = |text: &str| private.as_ref().map(|private| private.withhold(text));
    match work {
        Work::Model(_) => {
            let turn = added.find_map(|entry| match entry {
                Entry::Model(turn) => Some(turn),
                _ => None,
            });
            Operation::Model {
                input: words(&conversation.turn.words),
                output: turn.as_ref().and_then(|turn| words(&turn.text)),
                usage: turn.and_then(|turn| turn.usage),
            }
        }
        Work::Tool { name, call, arguments, .. } => {
            let result = added.find_map(|entry| match entry {
                Entry::Result { of, text, .. } if Some(&of) == call.as_ref() => Some(text),
                _ => None,
            });
            let has_failed = result.as_deref().is_some_and(prompt::is_failure);
            let (arguments, result) =
                (arguments.as_deref().and_then(words), result.as_deref().and_then(words));
            Operation::Tool { name, call, has_failed, arguments, result }
        }
        Work::Query(code) => {
            let query = cx.queries.get(code);
            Operation::Wait {
                code,
                team: query.as_ref().map(|query| query.team().to_owned()).unwrap_or_default(),
                outcome: query.as_ref().and_then(|query| query.outcome()).map(Outcome::as_str),
            }
        }
    }
}
