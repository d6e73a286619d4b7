//! A workflow runs, one step at a time. Each step's result is stored before the next begins, so a
//! restart goes on at the same step.

use std::collections::BTreeMap;

use handraise_protocol::ConversationId;
use handraise_protocol::card::{Decision, Kind, Outcome, Recommendation, Withdrawal};
use handraise_protocol::text::clip;
use jiff::{SignedDuration, Timestamp};

use super::conversations::{Conversations, Task};
use super::tool_runs::{self, Remarks};
use super::{Conversation, asking, calls, replying, user_turn};
use crate::model::{prompt, tools};
use crate::notice::{self, Text};
use crate::query::Query;
use crate::query::approval::ApprovalSubject;
use crate::query::kind::{QueryKind, Question};
use crate::query::lifecycle::NewQuery;
use crate::query::waiter::{Caller, ModelCall, Waiter};
use crate::rules::Rules;
use crate::rules::tool::Arguments;
use crate::rules::workflow::{Argument, Gate, INPUT, Work, Workflow};
use crate::text::template::Template;
use crate::text::{excerpt, numbers, unmarked};

/// Work that people have reviewed for days is not thrown away for one outage of the model.
const RETRY_EVERY: SignedDuration = SignedDuration::from_mins(5);
const MAX_FAILURES: u32 = 24 * 12;

#[derive(Clone, Debug)]
pub struct WorkflowRun {
    pub id: String,
    pub workflow: String,
    /// The names of its steps when it began. If they have changed, it cannot go on.
    pub steps: Vec<String>,
    pub call: ModelCall,
    pub position: usize,
    /// Each step's result by its name, and under "input" what the run was started with.
    pub results: BTreeMap<String, String>,
    /// Why the current step is being done again.
    pub feedback: Option<String>,
    /// How often each gate has sent work back.
    pub revisions: BTreeMap<String, u32>,
    pub writing: Option<Writing>,
}

/// The current step needs the model.
#[derive(Clone, Copy, Debug)]
pub struct Writing {
    pub failures: u32,
    /// With none, a call is under way.
    pub retry_at: Option<Timestamp>,
}

impl WorkflowRun {
    pub(super) fn step_name(&self) -> &str {
        self.steps.get(self.position).map_or("", String::as_str)
    }

    /// The name and the result of each step before the current one.
    pub(super) fn done_steps(&self) -> impl Iterator<Item = (&String, &String)> {
        self.steps.iter().take(self.position).filter_map(|name| self.results.get_key_value(name))
    }

    fn fill(&self, template: &Template) -> String {
        template.fill(|name| self.results.get(name).cloned().unwrap_or_default())
    }

    fn arguments(&self, arguments: &BTreeMap<String, Argument>) -> Arguments {
        let value = |argument: &Argument| match argument {
            Argument::Text(template) => self.fill(template).into(),
            Argument::Fixed(value) => value.clone(),
        };
        arguments.iter().map(|(name, argument)| (name.clone(), value(argument))).collect()
    }

    /// Its workflow, unless the steps of that are no longer the ones that it began with.
    fn workflow<'r>(&self, rules: &'r Rules) -> Option<&'r Workflow> {
        let is_same = |workflow: &&Workflow| {
            workflow.name == self.workflow
                && workflow.steps.iter().map(|step| &step.name).eq(&self.steps)
        };
        rules.workflows.iter().find(is_same)
    }

    fn work<'r>(&self, rules: &'r Rules) -> Option<&'r Work> {
        Some(&self.workflow(rules)?.steps.get(self.position)?.work)
    }

    fn question_at(&self, gate: &Gate) -> Question {
        let reviewed =
            gate.reviews.and_then(|position| self.results.get(self.steps.get(position)?));
        Question {
            kind: QueryKind::named(gate.kind, gate.options.clone()).unwrap_or_default(),
            draft: reviewed.cloned(),
            ..Question::new(unmarked(&self.fill(&gate.question)))
        }
    }
}

/// `!run`, with a workflow's name and its input. It lists the workflows if none has that name.
pub(crate) fn run_command(
    cx: &Conversations,
    conversation: &mut Conversation,
    typed: &str,
    id: Option<&String>,
) {
    let (name, input) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
    let all = &cx.rules.workflows;
    let Some(workflow) = all.iter().find(|workflow| workflow.name.eq_ignore_ascii_case(name))
    else {
        let lines = all.iter().map(|each| format!("{}: {}", each.name, each.description));
        let list = if all.is_empty() {
            notice::no_workflows()
        } else {
            notice::workflows(Text::lines(lines))
        };
        return cx.out.say(&conversation.user, list);
    };
    user_turn::remembering(cx, conversation, id, true, |conversation| {
        user_turn::add_words(conversation, &format!("/run {typed}"));
        let call = calls::call_for_user(
            cx,
            conversation,
            &workflow.name,
            tools::one_argument(INPUT, input.trim()),
        );
        start(cx, conversation, workflow, unmarked(input), call);
    });
}

pub(super) fn start(
    cx: &Conversations,
    conversation: &mut Conversation,
    workflow: &Workflow,
    input: String,
    call: ModelCall,
) {
    if !calls::has_room(cx, conversation, &call) {
        return;
    }
    cx.tell_user(conversation, notice::run_started(&workflow.name));
    let run = WorkflowRun {
        id: cx.out.new_id(),
        workflow: workflow.name.clone(),
        steps: workflow.steps.iter().map(|step| step.name.clone()).collect(),
        call,
        position: 0,
        results: BTreeMap::from([(INPUT.to_owned(), input)]),
        feedback: None,
        revisions: BTreeMap::new(),
        writing: None,
    };
    begin_step(cx, conversation, run);
}

/// It is false if the caller is a run that has been stopped, or whose workflow has changed.
pub(super) fn can_go_on(cx: &Conversations, conversation: &Conversation, caller: &Caller) -> bool {
    let Caller::Workflow(id) = caller else { return true };
    conversation.workflow_runs.iter().any(|run| run.id == *id && run.workflow(cx.rules).is_some())
}

/// Stops the runs that the model started of that workflow, or of any. Returns how many.
pub(super) fn withdraw_runs(
    cx: &Conversations,
    conversation: &mut Conversation,
    workflow: Option<&str>,
) -> usize {
    let is_meant = |run: &mut WorkflowRun| {
        run.call.by_model && workflow.is_none_or(|name| name == run.workflow)
    };
    let runs: Vec<_> = conversation.workflow_runs.extract_if(.., is_meant).collect();
    for query in cx.open_queries(conversation) {
        if runs.iter().any(|run| query.waiter().workflow_run() == Some(&run.id)) {
            asking::withdraw(cx, conversation, query.code(), Withdrawal::Retracted);
        }
    }
    runs.iter().for_each(|run| fail(cx, conversation, run, notice::because_retracted()));
    runs.len()
}

fn begin_step(cx: &Conversations, conversation: &mut Conversation, run: WorkflowRun) {
    match run.work(cx.rules) {
        None if run.position == run.steps.len() => finish(cx, conversation, &run),
        None => fail(cx, conversation, &run, notice::because_changed()),
        Some(Work::Model(template)) => {
            let text = match run.results.get(run.step_name()).zip(run.feedback.as_ref()) {
                Some((draft, feedback)) => prompt::revision(&run.fill(template), draft, feedback),
                None => run.fill(template),
            };
            write(cx, conversation, run, text);
        }
        Some(Work::Gate(gate)) if gate.recommend && cx.rules.has_model() => {
            let text = prompt::recommend(gate.kind, &run.question_at(gate));
            write(cx, conversation, run, text);
        }
        Some(Work::Gate(gate)) => open_gate(cx, conversation, run, gate, None),
        Some(Work::Tool { tool, arguments }) => {
            let (id, arguments) = (run.id.clone(), run.arguments(arguments));
            conversation.workflow_runs.push(run);
            let called = tool_runs::call(
                cx,
                conversation,
                tool,
                arguments,
                Caller::Workflow(id.clone()),
                Remarks::default(),
            );
            called.unwrap_or_else(|why| tool_step_ended(cx, conversation, &id, Err(why)));
        }
    }
}

fn end_step(
    cx: &Conversations,
    conversation: &mut Conversation,
    mut run: WorkflowRun,
    result: String,
) {
    run.results.insert(run.step_name().to_owned(), result);
    begin_step(
        cx,
        conversation,
        WorkflowRun { position: run.position + 1, feedback: None, writing: None, ..run },
    );
}

fn write(cx: &Conversations, conversation: &mut Conversation, run: WorkflowRun, prompt: String) {
    cx.start(conversation, Task::Write { run: run.id.clone(), prompt });
    let failures = run.writing.map_or(0, |writing| writing.failures);
    conversation
        .workflow_runs
        .push(WorkflowRun { writing: Some(Writing { failures, retry_at: None }), ..run });
}

/// Asks the model again for what it was writing when the process ended.
pub(super) fn resume_writing(cx: &Conversations, conversation: &mut Conversation) {
    begin_again(cx, conversation, |writing| writing.retry_at.is_none());
}

pub(super) fn retry_writing(cx: &Conversations, conversation: &mut Conversation) {
    begin_again(cx, conversation, |writing| writing.retry_at.is_some_and(|at| at <= cx.now));
}

fn begin_again(
    cx: &Conversations,
    conversation: &mut Conversation,
    is_due: impl Fn(Writing) -> bool,
) {
    let due: Vec<_> =
        conversation.workflow_runs.extract_if(.., |run| run.writing.is_some_and(&is_due)).collect();
    due.into_iter().for_each(|run| begin_step(cx, conversation, run));
}

/// The model has written what a step needs. With no text, it has failed for now.
pub(crate) fn written(cx: &Conversations, id: &ConversationId, run: &str, text: Option<&str>) {
    cx.update(id, |conversation| {
        let is_meant = |own: &mut WorkflowRun| own.id == run && own.writing.is_some();
        let Some(run) = conversation.workflow_runs.extract_if(.., is_meant).next() else { return };
        let failures = 1 + run.writing.map_or(0, |writing| writing.failures);
        match (run.work(cx.rules), text.map(unmarked).filter(|text| !text.is_empty())) {
            // People need not wait for the AI's opinion.
            (Some(Work::Gate(gate)), advice) => open_gate(cx, conversation, run, gate, advice),
            (_, Some(text)) => end_step(cx, conversation, run, text),
            _ if failures > MAX_FAILURES => {
                fail(cx, conversation, &run, notice::because_no_model())
            }
            _ => {
                if failures == 1 {
                    cx.tell_user(conversation, notice::run_paused(&run.workflow));
                }
                let writing = Some(Writing { failures, retry_at: Some(cx.now + RETRY_EVERY) });
                conversation.workflow_runs.push(WorkflowRun { writing, ..run });
            }
        }
    });
}

pub(super) fn tool_step_ended(
    cx: &Conversations,
    conversation: &mut Conversation,
    id: &str,
    result: Result<String, String>,
) {
    let Some(run) = take_run(conversation, id) else { return };
    match result {
        Ok(output) => end_step(cx, conversation, run, output),
        Err(why) => {
            // What follows the first sentence is the tool's own output, which is not for the user.
            let cause = notice::because_tool(excerpt(why.split(". ").next().unwrap_or_default()));
            cx.tell_user(conversation, notice::run_stopped(&run.workflow, run.step_name(), cause));
            calls::deliver(cx, conversation, &run.call, why);
        }
    }
}

fn open_gate(
    cx: &Conversations,
    conversation: &mut Conversation,
    run: WorkflowRun,
    gate: &Gate,
    advice: Option<String>,
) {
    let recommendation = advice.and_then(|advice| recommendation(gate, &advice));
    let question = Question { recommendation, ..run.question_at(gate) };
    if !question.fits() {
        return fail(cx, conversation, &run, notice::because_too_long());
    }
    let (guard, waiter) =
        (&gate.guard, Waiter::Gate { workflow: run.workflow.clone(), run: run.id.clone() });
    let new = match gate.kind {
        Kind::Approval => {
            asking::approval(cx, conversation, guard, question, ApprovalSubject::Draft, waiter)
        }
        _ => NewQuery {
            deadline: asking::deadline_after(cx, guard.timeout),
            ..asking::question(cx, conversation, &guard.by, question, waiter)
        },
    };
    conversation.workflow_runs.push(WorkflowRun { writing: None, ..run });
    asking::ask(cx, conversation, new);
}

/// The model's advice, unless it is none of the things that people can decide at this gate.
fn recommendation(gate: &Gate, advice: &str) -> Option<Recommendation> {
    let (first, rest) = advice.split_once('\n').unwrap_or((advice, ""));
    let first = first.trim_matches(|c: char| !c.is_alphanumeric());
    let decisions = [Decision::Approve, Decision::Reject].map(Decision::as_str);
    let text = match gate.kind {
        Kind::Approval => {
            decisions.into_iter().find(|word| word.eq_ignore_ascii_case(first))?.to_owned()
        }
        Kind::Selection => numbers::option(&gate.options, first)?.clone(),
        _ => excerpt(first),
    };
    Some(Recommendation {
        text,
        reason: Some(clip(rest.trim(), 500)).filter(|reason| !reason.is_empty()),
    })
}

pub(super) fn gate_ended(
    cx: &Conversations,
    conversation: &mut Conversation,
    query: &Query,
    id: &str,
) {
    let Some(mut run) = take_run(conversation, id) else { return };
    let Some(Work::Gate(gate)) = run.work(cx.rules) else {
        return fail(cx, conversation, &run, notice::because_changed());
    };
    let said = query.deciding_reply().map(|reply| reply.text.clone()).unwrap_or_default();
    let result = match query.outcome() {
        Some(Outcome::Answered { .. }) => Some(said.clone()),
        _ => query.approved_draft().map(str::to_owned),
    };
    if let Some(result) = result {
        if let Some(reviewed) =
            gate.reviews.filter(|_| matches!(gate.kind, Kind::Approval | Kind::Correction))
        {
            run.results.insert(run.steps[reviewed].clone(), result.clone());
        }
        return end_step(cx, conversation, run, result);
    }
    let Some(position) = step_to_revise(&run, gate).filter(|_| !said.is_empty()) else {
        let outcome = query.outcome().map_or("".into(), notice::outcome);
        return fail(cx, conversation, &run, notice::because_outcome(outcome));
    };
    let count = run.revisions.entry(run.step_name().to_owned()).or_default();
    *count += 1;
    cx.tell_user(
        conversation,
        notice::run_revising(&run.workflow, &run.steps[position], *count, gate.revisions),
    );
    begin_step(cx, conversation, WorkflowRun { position, feedback: Some(said), ..run });
}

/// At a workflow's gate, whether a rejection with a reason would send the work back.
pub(crate) fn would_revise(cx: &Conversations, query: &Query) -> Option<bool> {
    let Waiter::Gate { run: id, .. } = query.waiter() else { return None };
    let run = cx.get(query.conversation()).workflow_runs.into_iter().find(|run| run.id == *id)?;
    let Some(Work::Gate(gate)) = run.work(cx.rules) else { return None };
    Some(step_to_revise(&run, gate).is_some())
}

/// The position of the step that a gate reviews, while it may still be sent back.
fn step_to_revise(run: &WorkflowRun, gate: &Gate) -> Option<usize> {
    let count = run.revisions.get(run.step_name()).copied().unwrap_or_default();
    gate.reviews.filter(|_| count < gate.revisions)
}

fn finish(cx: &Conversations, conversation: &mut Conversation, run: &WorkflowRun) {
    let result =
        run.steps.last().and_then(|name| run.results.get(name)).cloned().unwrap_or_default();
    let finished = notice::run_finished(&run.workflow);
    cx.tell_user(conversation, finished.clone());
    if !run.call.by_model && !result.is_empty() {
        replying::reply(cx, conversation, &unmarked(&result), true, None, None);
    }
    calls::deliver(
        cx,
        conversation,
        &run.call,
        format!("{}\n{result}", cx.rules.render(&finished)),
    );
}

fn fail(cx: &Conversations, conversation: &mut Conversation, run: &WorkflowRun, why: Text) {
    let told = stop(cx, conversation, run, why);
    cx.tell_user(conversation, told);
}

/// Returns what to tell the user.
pub(super) fn stop(
    cx: &Conversations,
    conversation: &mut Conversation,
    run: &WorkflowRun,
    why: Text,
) -> Text {
    let told = notice::run_stopped(&run.workflow, run.step_name(), why);
    calls::deliver(cx, conversation, &run.call, cx.rules.render(&told));
    told
}

fn take_run(conversation: &mut Conversation, id: &str) -> Option<WorkflowRun> {
    conversation.workflow_runs.extract_if(.., |run| run.id == id).next()
}
