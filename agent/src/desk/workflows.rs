//! A workflow runs, one step at a time. Each step's result is stored before the next begins,
//! so a restart resumes at the same step.

use std::collections::BTreeMap;

use handraise_xmpp::card::{Decision, Kind, Outcome, Recommendation, Withdrawal};
use jiff::SignedDuration;

use super::{Desk, Effect, Task, calling::Remarks};
use crate::{
    conversation::{Caller, Conversation, Key, ModelCall},
    intent::mention,
    notice, prompt,
    query::{Draft, Query, Question, Waiter},
    workflow::{Gate, INPUT, Run, Work, Workflow, Writing},
};

/// Work that people have reviewed for days is not thrown away for one outage of the model.
const RETRY_EVERY: SignedDuration = SignedDuration::from_mins(5);
const MAX_FAILURES: u32 = 24 * 12;

impl<'a> Desk<'a> {
    /// Returns what to tell the user if it starts nothing.
    pub(super) fn run_command(
        &mut self,
        conversation: &mut Conversation,
        typed: &str,
    ) -> Option<String> {
        let (name, input) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
        let workflows = &self.rules.workflows;
        let Some(workflow) =
            workflows.iter().find(|workflow| workflow.name.eq_ignore_ascii_case(name))
        else {
            let lines: Vec<_> = workflows
                .iter()
                .map(|each| format!("{}: {}", each.name, each.description))
                .collect();
            return Some(if lines.is_empty() {
                notice::no_workflows()
            } else {
                notice::workflows(lines.join("\n"))
            });
        };
        conversation.add_words(&format!("/run {typed}"));
        let call = self.call_for_user(
            conversation,
            &workflow.name,
            prompt::arguments(INPUT, input.trim()),
        );
        if self.has_room(conversation, &call) {
            self.start_run(conversation, workflow, notice::unmarked(input), call);
        }
        None
    }

    pub(super) fn start_run(
        &mut self,
        conversation: &mut Conversation,
        workflow: &Workflow,
        input: String,
        call: ModelCall,
    ) {
        self.tell_user(conversation, notice::run_started(&workflow.name));
        let run = Run {
            id: self.new_id(),
            workflow: workflow.name.clone(),
            steps: workflow.steps.iter().map(|step| step.name.clone()).collect(),
            call,
            position: 0,
            results: BTreeMap::from([(INPUT.to_owned(), input)]),
            feedback: None,
            revisions: BTreeMap::new(),
            writing: None,
        };
        self.begin_step(conversation, run);
    }

    /// The run's workflow, unless its steps are no longer the ones that it began with.
    fn workflow_of(&self, run: &Run) -> Option<&'a Workflow> {
        let same = |workflow: &&Workflow| {
            workflow.name == run.workflow
                && workflow.steps.iter().map(|step| &step.name).eq(&run.steps)
        };
        self.rules.workflows.iter().find(same)
    }

    fn work_of(&self, run: &Run) -> Option<&'a Work> {
        Some(&self.workflow_of(run)?.steps.get(run.position)?.work)
    }

    /// False if the caller is a run that has been stopped, or whose workflow has changed.
    pub(super) fn can_go_on(&self, conversation: &Conversation, caller: &Caller) -> bool {
        let Caller::Run(id) = caller else { return true };
        conversation.runs.iter().any(|run| run.id == *id && self.workflow_of(run).is_some())
    }

    /// Stops the runs that the model started of that workflow, or of any. Returns how many.
    pub(super) fn retract_runs(
        &mut self,
        conversation: &mut Conversation,
        workflow: Option<&str>,
    ) -> usize {
        let is_meant =
            |run: &mut Run| run.call.by_model && workflow.is_none_or(|name| name == run.workflow);
        let runs: Vec<_> = conversation.runs.extract_if(.., is_meant).collect();
        for query in self.open_queries(conversation).collect::<Vec<_>>() {
            if runs.iter().any(|run| query.run() == Some(&run.id)) {
                self.conclude(
                    conversation,
                    query,
                    Outcome::Withdrawn { cause: Withdrawal::Retracted },
                );
            }
        }
        let count = runs.len();
        for run in runs {
            self.fail_run(conversation, run, &notice::because_retracted());
        }
        count
    }

    fn begin_step(&mut self, conversation: &mut Conversation, run: Run) {
        match self.work_of(&run) {
            None if run.position == run.steps.len() => self.finish_run(conversation, run),
            None => self.fail_run(conversation, run, &notice::because_changed()),
            Some(Work::Model(template)) => {
                let mut text = run.fill(template);
                if let Some((draft, feedback)) =
                    run.results.get(run.step_name()).zip(run.feedback.as_ref())
                {
                    text = prompt::revision(&text, draft, feedback);
                }
                self.write(conversation, run, text);
            }
            Some(Work::Gate(gate)) if gate.recommend && self.has_model() => {
                let text = prompt::recommend(&gate_question(&run, gate));
                self.write(conversation, run, text);
            }
            Some(Work::Gate(gate)) => self.open_gate(conversation, run, gate, None),
            Some(Work::Tool { tool, arguments }) => {
                let (id, arguments) = (run.id.clone(), run.arguments(arguments));
                conversation.runs.push(run);
                if let Err(why) = self.call_tool(
                    conversation,
                    tool,
                    arguments,
                    Caller::Run(id.clone()),
                    Remarks::default(),
                ) {
                    self.tool_step_ended(conversation, &id, Err(why));
                }
            }
        }
    }

    fn end_step(&mut self, conversation: &mut Conversation, mut run: Run, result: String) {
        run.results.insert(run.step_name().to_owned(), result);
        self.begin_step(
            conversation,
            Run { position: run.position + 1, feedback: None, writing: None, ..run },
        );
    }

    fn write(&mut self, conversation: &mut Conversation, run: Run, prompt: String) {
        self.effects.push(Effect::Start(
            conversation.key.clone(),
            Task::Write { run: run.id.clone(), prompt },
        ));
        let failures = run.writing.map_or(0, |writing| writing.failures);
        conversation.runs.push(Run { writing: Some(Writing { failures, retry_at: None }), ..run });
    }

    /// Asks the model again for what it was writing when the process died.
    pub(super) fn resume_writing(&mut self, conversation: &mut Conversation) {
        self.begin_again(conversation, |writing| writing.retry_at.is_none());
    }

    pub(super) fn retry_writing(&mut self, conversation: &mut Conversation) {
        let now = self.now;
        self.begin_again(conversation, |writing| writing.retry_at.is_some_and(|at| at <= now));
    }

    fn begin_again(&mut self, conversation: &mut Conversation, is_due: impl Fn(Writing) -> bool) {
        let due: Vec<_> =
            conversation.runs.extract_if(.., |run| run.writing.is_some_and(&is_due)).collect();
        for run in due {
            self.begin_step(conversation, run);
        }
    }

    pub(super) fn written(&mut self, key: &Key, id: &str, text: Option<&str>) {
        self.with_conversation(key, |desk, conversation| {
            let Some(run) = conversation
                .runs
                .extract_if(.., |run| run.id == id && run.writing.is_some())
                .next()
            else {
                return;
            };
            let failures = 1 + run.writing.map_or(0, |writing| writing.failures);
            match (desk.work_of(&run), text.map(notice::unmarked).filter(|text| !text.is_empty())) {
                // People need not wait for the AI's opinion.
                (Some(Work::Gate(gate)), advice) => desk.open_gate(conversation, run, gate, advice),
                (_, Some(text)) => desk.end_step(conversation, run, text),
                _ if failures > MAX_FAILURES => {
                    desk.fail_run(conversation, run, &notice::because_no_model())
                }
                _ => {
                    if failures == 1 {
                        desk.tell_user(conversation, notice::run_paused(&run.workflow));
                    }
                    let writing =
                        Some(Writing { failures, retry_at: Some(desk.now + RETRY_EVERY) });
                    conversation.runs.push(Run { writing, ..run });
                }
            }
        });
    }

    pub(super) fn tool_step_ended(
        &mut self,
        conversation: &mut Conversation,
        id: &str,
        result: Result<String, String>,
    ) {
        let Some(run) = take_run(conversation, id) else { return };
        match result {
            Ok(output) => self.end_step(conversation, run, output),
            Err(why) => {
                // What follows the first sentence is the tool's own output, which is not for the user.
                let cause = notice::excerpt(why.split(". ").next().unwrap_or_default());
                self.tell_user(
                    conversation,
                    notice::run_stopped(
                        &run.workflow,
                        run.step_name(),
                        notice::because_tool(cause),
                    ),
                );
                self.deliver(conversation, &run.call, why);
            }
        }
    }

    fn open_gate(
        &mut self,
        conversation: &mut Conversation,
        run: Run,
        gate: &Gate,
        advice: Option<String>,
    ) {
        let recommendation = advice.and_then(|advice| self.recommendation(gate, &advice));
        let question = Question { recommendation, ..gate_question(&run, gate) };
        if !question.fits() {
            return self.fail_run(conversation, run, &notice::because_too_long());
        }
        let waiter = Waiter::Gate { workflow: run.workflow.clone(), run: run.id.clone() };
        let draft = match gate.kind {
            Kind::Approval => self.approval(conversation, &gate.guard, question, None, waiter),
            Kind::Question | Kind::Selection | Kind::Correction | Kind::Feedback => Draft {
                deadline: self.after(gate.guard.timeout),
                ..self.draft(conversation, &gate.guard.by, question, waiter)
            },
        };
        conversation.runs.push(Run { writing: None, ..run });
        self.ask(conversation, draft);
    }

    /// The model's advice, unless it is none of the things that people can decide.
    fn recommendation(&self, gate: &Gate, advice: &str) -> Option<Recommendation> {
        let (first, rest) = advice.split_once('\n').unwrap_or((advice, ""));
        let first = first.trim_matches(|c: char| !c.is_alphanumeric());
        let text = match gate.kind {
            Kind::Approval => [Decision::Approve, Decision::Reject]
                .map(Decision::as_str)
                .into_iter()
                .find(|word| word.eq_ignore_ascii_case(first))?
                .to_owned(),
            Kind::Selection => mention::option(&gate.options, first)?.clone(),
            Kind::Question | Kind::Correction | Kind::Feedback => notice::excerpt(first),
        };
        Some(Recommendation {
            text,
            reason: Some(handraise_xmpp::text::clip(rest.trim(), 500))
                .filter(|reason| !reason.is_empty()),
        })
    }

    pub(super) fn gate_ended(&mut self, conversation: &mut Conversation, query: &Query, id: &str) {
        let Some(mut run) = take_run(conversation, id) else { return };
        let Some(Work::Gate(gate)) = self.work_of(&run) else {
            return self.fail_run(conversation, run, &notice::because_changed());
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
            return self.end_step(conversation, run, result);
        }
        let count = run.revisions.entry(run.step_name().to_owned()).or_default();
        match gate.reviews.filter(|_| !said.is_empty() && *count < gate.revisions) {
            Some(position) => {
                *count += 1;
                let told = notice::run_revising(
                    &run.workflow,
                    &run.steps[position],
                    count,
                    gate.revisions,
                );
                self.tell_user(conversation, told);
                self.begin_step(conversation, Run { position, feedback: Some(said), ..run });
            }
            None => {
                let outcome = query.outcome().map_or("", Outcome::as_str).replace('_', " ");
                self.fail_run(conversation, run, &notice::because_outcome(outcome));
            }
        }
    }

    fn finish_run(&mut self, conversation: &mut Conversation, run: Run) {
        let result =
            run.steps.last().and_then(|name| run.results.get(name)).cloned().unwrap_or_default();
        let finished = notice::run_finished(&run.workflow);
        self.tell_user(conversation, finished.clone());
        if !run.call.by_model && !result.is_empty() {
            self.reply(conversation, &notice::unmarked(&result), true);
        }
        self.deliver(conversation, &run.call, format!("{finished}\n{result}"));
    }

    fn fail_run(&mut self, conversation: &mut Conversation, run: Run, why: &str) {
        let told = self.stop_run(conversation, run, why);
        self.tell_user(conversation, told);
    }

    /// Returns what to tell the user.
    pub(super) fn stop_run(
        &mut self,
        conversation: &mut Conversation,
        run: Run,
        why: &str,
    ) -> String {
        let told = notice::run_stopped(&run.workflow, run.step_name(), why);
        self.deliver(conversation, &run.call, told.clone());
        told
    }
}

fn take_run(conversation: &mut Conversation, id: &str) -> Option<Run> {
    conversation.runs.extract_if(.., |run| run.id == id).next()
}

fn gate_question(run: &Run, gate: &Gate) -> Question {
    let reviewed = gate.reviews.and_then(|position| run.results.get(run.steps.get(position)?));
    Question {
        kind: gate.kind,
        text: notice::unmarked(&run.fill(&gate.question)),
        options: gate.options.clone(),
        draft: reviewed.cloned(),
        ..Question::default()
    }
}
