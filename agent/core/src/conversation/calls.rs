//! The model calls a tool. Each call gets its place in the transcript, becomes a search, a query,
//! a tool's run or a workflow, and is given its result when that has ended.

use handraise_protocol::{Address, card::Withdrawal, document::Search};
use serde_json::Value;

use super::conversations::Conversations;
use super::reuse::Lookup;
use super::tool_runs::{self, Remarks};
use super::{Conversation, asking, reading, replying, reuse, workflows};
use crate::model::transcript::{Call, Entry, ResultSource, Turn};
use crate::model::{prompt, tools};
use crate::notice;
use crate::person::notes::{self, LONGEST_NOTE};
use crate::query::kind::Question;
use crate::query::lifecycle::NewQuery;
use crate::query::waiter::{Caller, ModelCall, Waiter};
use crate::rules::screen::{self, Side};
use crate::rules::team::Team;
use crate::rules::tool::Arguments;
use crate::rules::workflow::INPUT;
use crate::text::{excerpt, is_name, unmarked};

/// How much of a call's arguments is kept to remind the model of it.
const REMINDER: usize = 512;
/// The turn of a call that the model did not make.
const NO_TURN: u64 = u64::MAX;

/// Acts on one of the model's calls, or says what is wrong with it. `preface` is the text that the
/// model wrote beside it, and `searches` is what the runtime has found for its turn.
pub(super) fn make(
    cx: &Conversations,
    conversation: &mut Conversation,
    call: &ModelCall,
    arguments: &str,
    preface: &str,
    searches: &[Search],
) -> Result<(), String> {
    let (rules, user) = (cx.rules, Team::user());
    let arguments = || tools::parse(arguments).map_err(|why| prompt::bad_arguments(&why));
    let mut teams = rules.teams.iter().chain(rules.asks_user().then_some(&user));
    if let Some(team) = teams.find(|team| team.tool_name == call.tool) {
        let question = tools::question(&arguments()?).map_err(|why| prompt::bad_arguments(&why))?;
        ask_team(cx, conversation, call, team, question)?;
    } else if let Some(library) = rules.libraries.iter().find(|own| own.tool_name == call.tool) {
        let text = tools::search_text(&arguments()?).map_err(|why| prompt::bad_arguments(&why))?;
        let Search { library, text, .. } = Search::new(&library.name, &text);
        let found = searches.iter().find(|own| own.library == library && own.text == text);
        reading::show(cx, conversation, call, found.ok_or_else(prompt::too_many_searches)?.clone());
    } else if let Some(tool) = rules.tools.iter().find(|tool| tool.name == call.tool) {
        let mut arguments = arguments()?;
        let remarks = Remarks::take_from(&mut arguments, tool, preface);
        tool_runs::call(cx, conversation, tool, arguments, Caller::Model(call.clone()), remarks)?;
    } else if let Some(workflow) =
        rules.workflows.iter().find(|workflow| workflow.name == call.tool)
    {
        let input = arguments()?.get(INPUT).and_then(Value::as_str).map(unmarked);
        workflows::start(cx, conversation, workflow, input.unwrap_or_default(), call.clone());
    } else if call.tool == tools::USE_SAVED {
        reuse::use_saved(cx, conversation, call, &arguments()?)?;
    } else if call.tool == tools::REMEMBER && rules.remembers {
        remember(cx, conversation, call, &arguments()?)?;
    } else if call.tool == tools::WITHDRAW {
        let count = withdraw(cx, conversation, arguments()?.get("tool").and_then(Value::as_str));
        deliver(cx, conversation, call, prompt::withdrew(count));
    } else {
        return Err(prompt::unknown_tool(&call.tool, rules));
    }
    Ok(())
}

fn remember(
    cx: &Conversations,
    conversation: &mut Conversation,
    call: &ModelCall,
    arguments: &Arguments,
) -> Result<(), String> {
    if !conversation.is_with_one_user(cx.rules) {
        return Err(prompt::NO_NOTES_HERE.to_owned());
    }
    let note = arguments.get(tools::NOTE).and_then(Value::as_str).map(unmarked);
    let note = note.filter(|note| (1..=LONGEST_NOTE).contains(&note.chars().count())).ok_or_else(
        || {
            prompt::bad_arguments(&format!(
                "{:?} must be a text of up to {LONGEST_NOTE} characters",
                tools::NOTE
            ))
        },
    )?;
    // The user can read it, so it is treated as a reply is.
    let note = replying::private_words(cx, conversation).withhold(&note);
    let note = screen::redacted(&cx.rules.screens, Side::Reply, &note).unwrap_or(note);
    notes::add(cx.people, &conversation.user, &note);
    deliver(cx, conversation, call, prompt::NOTED.to_owned());
    Ok(())
}

fn ask_team(
    cx: &Conversations,
    conversation: &mut Conversation,
    call: &ModelCall,
    team: &Team,
    question: Question,
) -> Result<(), String> {
    conversation.reading.set_aside_fresh();
    let shown = replying::private_words(cx, conversation).withhold(&question.text);
    if cx
        .open_queries(conversation)
        .iter()
        .any(|open| open.team() == team.name && open.question().text == shown)
    {
        return Err(prompt::ALREADY_ASKED.to_owned());
    }
    if let Lookup::Ask { shown } = reuse::offer_saved(cx, conversation, call, team, &question)
        && has_room(cx, conversation, call)
    {
        let offered = reuse::note_asking(cx, conversation, team, &question, shown);
        let new = asking::question(cx, conversation, team, question, Waiter::Call(call.clone()));
        asking::ask(cx, conversation, NewQuery { offered, ..new });
    }
    Ok(())
}

/// Whether the user may have one more thing waiting. If not, they and the model are told. Either
/// way the user is about to hear something, so their message has had its response.
pub(super) fn has_room(
    cx: &Conversations,
    conversation: &mut Conversation,
    call: &ModelCall,
) -> bool {
    conversation.turn.is_unanswered = false;
    let limit = cx.rules.limits.open_queries;
    let has_room = conversation.open.len() < limit && conversation.workflow_runs.len() < limit;
    if !has_room {
        cx.tell_user(conversation, notice::too_many_open(limit));
        add_result(cx, conversation, call, prompt::TOO_MANY_OPEN.to_owned());
    }
    has_room
}

/// Withdraws what waits because of the model's calls to that tool, or to any. Returns how many.
fn withdraw(cx: &Conversations, conversation: &mut Conversation, tool: Option<&str>) -> usize {
    let mut meant = cx.open_queries(conversation);
    meant.retain(|query| match query.waiter() {
        Waiter::Call(call) | Waiter::Guarded(Caller::Model(call)) => {
            call.by_model && tool.is_none_or(|tool| tool == call.tool)
        }
        _ => false,
    });
    let count = meant.len() + workflows::withdraw_runs(cx, conversation, tool);
    meant
        .iter()
        .for_each(|query| asking::withdraw(cx, conversation, query.code(), Withdrawal::Retracted));
    count
}

/// Gives a call its id, since the model's own may be empty or repeated, and awaits its result.
pub(super) fn register(
    cx: &Conversations,
    conversation: &mut Conversation,
    call: &mut Call,
    by_model: bool,
) -> ModelCall {
    call.id = cx.out.new_call_id();
    let tool = call.name.clone();
    make_replayable(call);
    let reminder = match call.arguments.len() {
        ..=REMINDER => call.arguments.clone(),
        _ => tools::one_argument("summary", &excerpt(&call.arguments)),
    };
    let turn = if by_model { conversation.model.generation } else { NO_TURN };
    conversation.model.pending_calls.push((call.id.clone(), turn));
    ModelCall { id: call.id.clone(), tool, reminder, turn, by_model }
}

/// Writes into the transcript a call that the user made by a command, so that the model knows of it.
pub(super) fn call_for_user(
    cx: &Conversations,
    conversation: &mut Conversation,
    tool: &str,
    arguments: String,
) -> ModelCall {
    let mut call = Call { name: tool.to_owned(), arguments, ..Call::default() };
    let registered = register(cx, conversation, &mut call, false);
    cx.append(conversation, Entry::Model(Turn { calls: vec![call], ..Turn::default() }));
    registered
}

/// Stores a call's result, without waking the model.
pub(super) fn add_result(
    cx: &Conversations,
    conversation: &mut Conversation,
    call: &ModelCall,
    text: String,
) {
    add_result_from(cx, conversation, call, text, ResultSource::Tool);
}

pub(super) fn add_result_from(
    cx: &Conversations,
    conversation: &mut Conversation,
    call: &ModelCall,
    text: String,
    source: ResultSource,
) {
    conversation.model.pending_calls.retain(|(id, _)| *id != call.id);
    let (name, arguments) = (call.tool.clone(), call.reminder.clone());
    let mut repeat = Call { id: cx.out.new_call_id(), name, arguments, ..Call::default() };
    make_replayable(&mut repeat);
    cx.append(conversation, Entry::Result { of: call.id.clone(), text, repeat, source });
}

/// Stores a call's result, for the model to go on from if the call was its own.
pub(super) fn deliver(
    cx: &Conversations,
    conversation: &mut Conversation,
    call: &ModelCall,
    text: String,
) {
    add_result(cx, conversation, call, text);
    if call.by_model && cx.rules.has_model() {
        conversation.model.unseen_result = Some(call.turn);
    }
}

/// Stores what an expert said to the user, as the result of a call that the model never made.
pub(super) fn add_experts_words(
    cx: &Conversations,
    conversation: &mut Conversation,
    by: &Address,
    text: &str,
) {
    let (tool, reminder) = (prompt::EXPERT_SAID.to_owned(), "{}".to_owned());
    let call = ModelCall { id: String::new(), tool, reminder, turn: NO_TURN, by_model: false };
    add_result_from(
        cx,
        conversation,
        &call,
        cx.rules.without_hidden_names(prompt::said(by, text)),
        ResultSource::Person(by.clone()),
    );
}

/// Servers refuse a whole transcript for one malformed call in it, on every later turn too.
fn make_replayable(call: &mut Call) {
    if serde_json::from_str::<Arguments>(&call.arguments).is_err() {
        call.arguments = "{}".to_owned();
    }
    if !is_name(&call.name) {
        call.name = "unknown".to_owned();
    }
}
