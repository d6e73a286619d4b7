//! A tool is called, approved if it must be, and run. It is stored as started before it runs, and
//! is never started twice unless it is idempotent.

use handraise_protocol::ConversationId;
use handraise_protocol::card::PastStep;
use handraise_protocol::card::RunEnding;
use handraise_protocol::text::{clean, clip};
use serde::Deserialize;
use serde_json::Value;

use super::conversations::{Conversations, Task};
use super::workflows::{self, WorkflowRun};
use super::{Conversation, asking, calls, push_latest};
use crate::model::{prompt, tools};
use crate::notice;
use crate::query::Query;
use crate::query::approval::{self, ApprovalSubject, Cleared, GuardedCall, STEPS_SHOWN};
use crate::query::kind::Question;
use crate::query::waiter::{Caller, Resume, ToolRun, Waiter};
use crate::rules::team::Team;
use crate::rules::tool::{self, Arguments, Tool};
use crate::text::{excerpt, unmarked};

/// How much of an earlier step's result, or of the model's reason, an approver is shown.
const STEP_TEXT: usize = 1024;

/// How a tool's run ended. A tool that asks writes this as JSON.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum ToolResult {
    /// `ask` has the arguments of `ask_<team>_expert`, and `team`.
    Asks {
        ask: Arguments,
        #[serde(default)]
        state: Value,
    },
    #[serde(skip)]
    Done(String),
    #[serde(skip)]
    Failed(String),
    /// It was stopped or cut off, so it may or may not have done its work.
    #[serde(skip)]
    Unknown(String),
}

/// What the model says about a call, which only an approver or a guard hears.
#[derive(Default)]
pub(super) struct Remarks {
    reason: Option<String>,
    confidence: Option<f64>,
}

impl Remarks {
    /// Takes out of the arguments what was added to the tool's schema for its guard.
    pub fn take_from(arguments: &mut Arguments, tool: &Tool, preface: &str) -> Self {
        if tool.guard.is_none() {
            return Self::default();
        }
        let (reason, confidence) =
            (arguments.remove(tools::REASON), arguments.remove(tools::CONFIDENCE));
        let reason = unmarked(reason.as_ref().and_then(Value::as_str).unwrap_or(preface));
        Self {
            reason: (!reason.is_empty()).then(|| clip(&reason, STEP_TEXT)),
            confidence: confidence.as_ref().and_then(Value::as_f64),
        }
    }
}

/// Starts the tool, or asks for its approval. Fails with what to tell the caller.
pub(super) fn call(
    cx: &Conversations,
    conversation: &mut Conversation,
    tool: &Tool,
    arguments: Arguments,
    caller: Caller,
    remarks: Remarks,
) -> Result<(), String> {
    tool.schema.check(&arguments).map_err(|why| prompt::bad_arguments(&why))?;
    let (id, user) = (cx.out.new_id(), cx.principal(conversation));
    let guard = match Cleared::unguarded(tool, &arguments, &user, remarks.confidence) {
        Ok(cleared) => {
            start(
                cx,
                conversation,
                ToolRun {
                    id,
                    caller,
                    user,
                    cleared,
                    approvers: Vec::new(),
                    approval: None,
                    was_edited: false,
                    resume: None,
                },
            );
            return Ok(());
        }
        Err(guard) => guard,
    };
    let steps = match &caller {
        Caller::Model(call) => {
            let is_same =
                |other: &GuardedCall| other.tool == tool.name && other.arguments == arguments;
            if cx
                .open_queries(conversation)
                .iter()
                .any(|open| open.guarded_call().is_some_and(is_same))
            {
                return Err(prompt::ALREADY_ASKED.to_owned());
            } else if !calls::has_room(cx, conversation, call) {
                return Ok(());
            }
            conversation.turn.steps.clone()
        }
        Caller::Workflow(id) => {
            let done = conversation
                .workflow_runs
                .iter()
                .filter(|run| run.id == *id)
                .flat_map(WorkflowRun::done_steps);
            done.map(|(name, result)| past_step(name, result)).take(STEPS_SHOWN).collect()
        }
    };
    let question = Question::new(approval::headline(cx.rules, &tool.name, &arguments));
    let call = GuardedCall {
        id,
        tool: tool.name.clone(),
        arguments,
        edited: None,
        reason: remarks.reason,
        steps,
    };
    let request = asking::approval(
        cx,
        conversation,
        guard,
        question,
        ApprovalSubject::Call(call),
        Waiter::Guarded(caller),
    );
    asking::ask(cx, conversation, request);
    Ok(())
}

pub(super) fn approval_ended(
    cx: &Conversations,
    conversation: &mut Conversation,
    query: &Query,
    caller: Caller,
) {
    let (Some(cleared), Some(approval), Some(call)) =
        (Cleared::approved(query), query.approval(), query.guarded_call())
    else {
        return finish(
            cx,
            conversation,
            &caller,
            Err(cx.rules.without_hidden_names(prompt::not_approved(query))),
        );
    };
    // The config may have changed while people made up their minds.
    let still_fits = cx
        .rules
        .tool(cleared.tool())
        .is_some_and(|tool| tool.schema.check(cleared.arguments()).is_ok());
    if !still_fits || !workflows::can_go_on(cx, conversation, &caller) {
        cx.tell_user(conversation, notice::did_not_run());
        let why = cx.rules.render(&notice::because_changed());
        approval::show_run(cx.queries, query.code(), RunEnding::Failed, &why);
        return finish(cx, conversation, &caller, Err(prompt::failed(&why)));
    }
    let (id, user, approvers) =
        (call.id.clone(), cx.principal(conversation), approval.votes.clone());
    start(
        cx,
        conversation,
        ToolRun {
            id,
            caller,
            user,
            cleared,
            approvers,
            approval: Some(query.code()),
            was_edited: query.editor().is_some(),
            resume: None,
        },
    );
}

/// The query that a tool asked in the middle of its work has ended.
pub(super) fn question_ended(
    cx: &Conversations,
    conversation: &mut Conversation,
    query: &Query,
    run: ToolRun,
    state: Value,
) {
    match query.deciding_reply().filter(|_| workflows::can_go_on(cx, conversation, &run.caller)) {
        Some(reply) => {
            let resume = Some(Resume { state, answer: reply.text.clone(), by: reply.by.clone() });
            start(cx, conversation, ToolRun { resume, ..run });
        }
        None => finish(cx, conversation, &run.caller, Err(prompt::unanswered(query))),
    }
}

fn start(cx: &Conversations, conversation: &mut Conversation, run: ToolRun) {
    conversation.tool_runs.push(run.clone());
    cx.start(conversation, Task::RunTool(run.into()));
}

fn is_idempotent(cx: &Conversations, run: &ToolRun) -> bool {
    cx.rules.tool(run.cleared.tool()).is_some_and(|tool| tool.idempotent)
}

/// Sees to the tools that were running when the process ended.
pub(super) fn recover(cx: &Conversations, conversation: &mut Conversation) {
    for run in std::mem::take(&mut conversation.tool_runs) {
        match is_idempotent(cx, &run) {
            true => start(cx, conversation, run),
            false => take_result(
                cx,
                conversation,
                run,
                ToolResult::Unknown("I was restarted while it ran".to_owned()),
            ),
        }
    }
}

pub(crate) fn tool_ended(cx: &Conversations, id: &ConversationId, run: &str, result: ToolResult) {
    cx.update(id, |conversation| {
        let ended = conversation.tool_runs.extract_if(.., |own| own.id == run).next();
        ended.into_iter().for_each(|run| take_result(cx, conversation, run, result.clone()));
    });
}

fn take_result(
    cx: &Conversations,
    conversation: &mut Conversation,
    run: ToolRun,
    result: ToolResult,
) {
    let (tool, is_unknown) = (run.cleared.tool(), matches!(result, ToolResult::Unknown(_)));
    let ended = match &result {
        ToolResult::Done(text) => Some((RunEnding::Done, text)),
        ToolResult::Failed(why) => Some((RunEnding::Failed, why)),
        ToolResult::Unknown(why) => Some((RunEnding::Unknown, why)),
        ToolResult::Asks { .. } => None,
    };
    if let Some((code, (ending, text))) = run.approval.zip(ended) {
        approval::show_run(cx.queries, code, ending, text);
    }
    let result = match result {
        ToolResult::Done(output) => Ok(clean(&output).into_owned()),
        ToolResult::Failed(why) => Err(prompt::failed(&why)),
        ToolResult::Unknown(why) if is_idempotent(cx, &run) => Err(prompt::failed(&why)),
        ToolResult::Unknown(why) => {
            report_unknown_outcome(cx, conversation, &run, &why);
            Err(prompt::unknown_outcome(&why))
        }
        ToolResult::Asks { ask, state } => {
            match ask_for_tool(cx, conversation, &run, &ask, state) {
                Ok(()) => return,
                Err(why) => Err(prompt::failed(&format!("it tried to ask a person, but {why}"))),
            }
        }
    };
    let did = if result.is_ok() { notice::tool_ran(tool) } else { notice::tool_failed(tool) };
    match &run.caller {
        _ if is_unknown => {}
        Caller::Model(_) if !run.approvers.is_empty() => {
            let did = cx.render_for_user(conversation, did);
            conversation.untold.tool_results.push(did)
        }
        caller if !workflows::can_go_on(cx, conversation, caller) => {
            cx.tell_user(conversation, did)
        }
        _ => {}
    }
    if let (Some(turn), Ok(text) | Err(text)) = (run.caller.turn(), &result) {
        let name = format!("{tool} {}", Value::from(run.cleared.arguments().clone()));
        note_step(cx, conversation, past_step(&name, text), turn);
    }
    let explain = |text: String| match run.caller {
        Caller::Model(_) if run.was_edited => prompt::edited(run.cleared.arguments(), &text),
        _ => text,
    };
    finish(cx, conversation, &run.caller, result.map(explain).map_err(explain));
}

fn report_unknown_outcome(
    cx: &Conversations,
    conversation: &Conversation,
    run: &ToolRun,
    why: &str,
) {
    let user = &conversation.user;
    let approvers =
        run.approvers.iter().filter(|person| *person != user && cx.access.is_expert(person));
    for person in approvers.chain(cx.access.may_write_to(user, conversation.via()).then_some(user))
    {
        cx.out.say(person, notice::outcome_unknown(run.cleared.tool(), why));
    }
}

fn ask_for_tool(
    cx: &Conversations,
    conversation: &mut Conversation,
    run: &ToolRun,
    ask: &Arguments,
    state: Value,
) -> Result<(), String> {
    let (user, name) =
        (Team::user(), ask.get("team").and_then(Value::as_str).unwrap_or(Team::USER));
    let team = [&user].into_iter().chain(cx.rules.all_teams()).find(|team| team.name == name);
    let team = team.ok_or_else(|| format!("this agent has no team {name:?}"))?;
    if !workflows::can_go_on(cx, conversation, &run.caller) {
        return Err("its workflow has stopped".to_owned());
    } else if tool::is_too_deep(&state) {
        return Err("its `state` is nested too deeply".to_owned());
    }
    let waiter = Waiter::Paused { run: run.clone().into(), state };
    conversation.turn.is_unanswered = false;
    let new = asking::question(cx, conversation, team, tools::question(ask)?, waiter);
    asking::ask(cx, conversation, new);
    Ok(())
}

/// Keeps a result for later approvers, and shows it to those of the calls that were made beside it.
fn note_step(cx: &Conversations, conversation: &mut Conversation, step: PastStep, turn: u64) {
    for query in cx.open_queries(conversation) {
        if matches!(query.waiter(), Waiter::Guarded(caller) if caller.turn() == Some(turn)) {
            approval::show_sibling(cx.queries, query, &step);
        }
    }
    push_latest(&mut conversation.turn.steps, step, STEPS_SHOWN);
}

fn finish(
    cx: &Conversations,
    conversation: &mut Conversation,
    caller: &Caller,
    result: Result<String, String>,
) {
    match (caller, result) {
        (Caller::Model(call), Ok(text) | Err(text)) => calls::deliver(cx, conversation, call, text),
        (Caller::Workflow(run), result) => {
            workflows::tool_step_ended(cx, conversation, run, result)
        }
    }
}

fn past_step(name: &str, result: &str) -> PastStep {
    PastStep { name: excerpt(name), result: clip(result, STEP_TEXT), sibling: false }
}
