//! The model, or a workflow, calls a tool. It waits for approval if it needs one, is stored as
//! started before it runs, and is never started twice unless it is idempotent.

use handraise_xmpp::{
    card::{Outcome, PastStep, Withdrawal},
    text,
};
use serde_json::Value;

use super::{Desk, Effect, Task};
use crate::{
    conversation::{Caller, Conversation, Job, Key, ModelCall},
    guard::Cleared,
    notice, prompt,
    query::{GuardedCall, Query, Question, Waiter},
    team::Team,
    tool::{Arguments, Tool},
    toolbox::{Ended, Resume},
    workflow::INPUT,
};

/// How many earlier steps an approver is shown, and how much of each.
const STEPS: usize = 12;
const STEP_TEXT: usize = 1024;

/// What the model says of a call, which only an approver or a guard hears.
#[derive(Default)]
pub(super) struct Remarks {
    pub reason: Option<String>,
    pub confidence: Option<f64>,
}

impl Desk<'_> {
    /// Acts on one of the model's calls, or says what is wrong with it.
    pub(super) fn place(
        &mut self,
        conversation: &mut Conversation,
        call: &ModelCall,
        arguments: &str,
        preface: &str,
    ) -> Result<(), String> {
        let (rules, user) = (self.rules, Team::user());
        let arguments = || prompt::parse(arguments).map_err(|why| prompt::bad_arguments(&why));
        let mut teams = rules.teams.iter().chain(rules.asks_user().then_some(&user));
        if let Some(team) = teams.find(|team| team.tool_name == call.tool) {
            let question =
                prompt::question(&arguments()?).map_err(|why| prompt::bad_arguments(&why))?;
            if self
                .open_queries(conversation)
                .any(|open| open.team == team.name && open.question.text == question.text)
            {
                return Err(prompt::ALREADY_ASKED.to_owned());
            }
            if !self.offer_saved(conversation, call, team, &question)
                && self.has_room(conversation, call)
            {
                self.note_asking(conversation, team, &question);
                self.ask(
                    conversation,
                    self.draft(conversation, team, question, Waiter::Call(call.clone())),
                );
            }
        } else if let Some(tool) = rules.tools.iter().find(|tool| tool.name == call.tool) {
            let mut arguments = arguments()?;
            let remarks = take_remarks(tool, &mut arguments, preface);
            self.call_tool(conversation, tool, arguments, Caller::Model(call.clone()), remarks)?;
        } else if let Some(workflow) =
            rules.workflows.iter().find(|workflow| workflow.name == call.tool)
        {
            let input = arguments()?.get(INPUT).and_then(Value::as_str).map(notice::unmarked);
            if self.has_room(conversation, call) {
                self.start_run(conversation, workflow, input.unwrap_or_default(), call.clone());
            }
        } else if call.tool == prompt::USE_SAVED {
            self.use_saved(conversation, call, &arguments()?)?;
        } else if call.tool == prompt::WITHDRAW {
            let count =
                self.retract(conversation, arguments()?.get("tool").and_then(Value::as_str));
            self.deliver(conversation, call, prompt::withdrew(count));
        } else {
            return Err(prompt::unknown_tool(&call.tool, rules));
        }
        Ok(())
    }

    pub(super) fn open_queries(&self, conversation: &Conversation) -> impl Iterator<Item = Query> {
        conversation.open.iter().filter_map(|open| self.query(open.code))
    }

    /// Either way the user is about to hear something, so their message has had its response.
    pub(super) fn has_room(&mut self, conversation: &mut Conversation, call: &ModelCall) -> bool {
        conversation.unanswered = false;
        let limit = self.rules.limits.open_queries;
        let has_room = !self.is_at_limit(conversation) && conversation.runs.len() < limit;
        if !has_room {
            self.tell_user(conversation, notice::too_many_open(limit));
            self.add_result(conversation, call, prompt::TOO_MANY_OPEN.to_owned());
        }
        has_room
    }

    /// Withdraws what waits because of the model's calls to that tool, or to any. Returns how many.
    fn retract(&mut self, conversation: &mut Conversation, tool: Option<&str>) -> usize {
        let is_meant = |query: &Query| match &query.waiter {
            Waiter::Call(call) | Waiter::Guarded(Caller::Model(call)) => {
                call.by_model && tool.is_none_or(|tool| tool == call.tool)
            }
            _ => false,
        };
        let meant: Vec<_> = self.open_queries(conversation).filter(is_meant).collect();
        let count = meant.len() + self.retract_runs(conversation, tool);
        for query in meant {
            self.conclude(conversation, query, Outcome::Withdrawn { cause: Withdrawal::Retracted });
        }
        count
    }

    pub(super) fn call_tool(
        &mut self,
        conversation: &mut Conversation,
        tool: &Tool,
        arguments: Arguments,
        caller: Caller,
        remarks: Remarks,
    ) -> Result<(), String> {
        tool.schema.check(&arguments).map_err(|why| prompt::bad_arguments(&why))?;
        let (id, user) = (self.new_id(), self.principal(conversation).clone());
        let guard = match Cleared::unguarded(tool, &arguments, &user, remarks.confidence) {
            Ok(cleared) => {
                self.start(
                    conversation,
                    Job {
                        id,
                        caller,
                        user,
                        cleared,
                        approvers: Vec::new(),
                        edited: false,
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
                if self
                    .open_queries(conversation)
                    .any(|open| open.guarded_call().is_some_and(is_same))
                {
                    return Err(prompt::ALREADY_ASKED.to_owned());
                }
                if !self.has_room(conversation, call) {
                    return Ok(());
                }
                conversation.steps.clone()
            }
            Caller::Run(run) => {
                let runs = conversation.runs.iter().filter(|own| own.id == *run);
                let done = runs.flat_map(|run| {
                    run.steps
                        .iter()
                        .take(run.position)
                        .filter_map(|name| run.results.get_key_value(name))
                });
                done.map(|(name, result)| past_step(name, result)).take(STEPS).collect()
            }
        };
        let question =
            Question { text: self.sentence(&tool.name, &arguments), ..Question::default() };
        let call = GuardedCall {
            id,
            tool: tool.name.clone(),
            arguments,
            edited: None,
            reason: remarks.reason,
            steps,
        };
        self.ask(
            conversation,
            self.approval(conversation, guard, question, Some(call), Waiter::Guarded(caller)),
        );
        Ok(())
    }

    pub(super) fn approval_ended(
        &mut self,
        conversation: &mut Conversation,
        query: &Query,
        caller: Caller,
    ) {
        let (Some(cleared), Some(approval), Some(call)) =
            (Cleared::approved(query), &query.approval, query.guarded_call())
        else {
            return self.finish(conversation, &caller, Err(prompt::not_approved(query)));
        };
        // The config may have changed while people made up their minds.
        let still_fits = self
            .rules
            .tool(cleared.tool())
            .is_some_and(|tool| tool.schema.check(cleared.arguments()).is_ok());
        if !still_fits || !self.can_go_on(conversation, &caller) {
            self.tell_user(conversation, notice::did_not_run());
            return self.finish(
                conversation,
                &caller,
                Err(prompt::failed(&notice::because_changed())),
            );
        }
        let (approvers, edited) = (approval.votes.clone(), query.editor().is_some());
        self.start(
            conversation,
            Job {
                id: call.id.clone(),
                caller,
                user: self.principal(conversation).clone(),
                cleared,
                approvers,
                edited,
                resume: None,
            },
        );
    }

    pub(super) fn pause_ended(
        &mut self,
        conversation: &mut Conversation,
        query: &Query,
        job: Job,
        state: Value,
    ) {
        match query.deciding_reply().filter(|_| self.can_go_on(conversation, &job.caller)) {
            Some(reply) => {
                let resume =
                    Some(Resume { state, answer: reply.text.clone(), by: reply.by.clone() });
                self.start(conversation, Job { resume, ..job });
            }
            None => self.finish(conversation, &job.caller, Err(prompt::unanswered(query))),
        }
    }

    fn start(&mut self, conversation: &mut Conversation, job: Job) {
        conversation.jobs.push(job.clone());
        self.effects.push(Effect::Start(conversation.key.clone(), Task::Run(job.into())));
    }

    /// Sees to the tools that were running when the process died.
    pub(super) fn recover_jobs(&mut self, conversation: &mut Conversation) {
        for job in std::mem::take(&mut conversation.jobs) {
            match self.rules.tool(job.cleared.tool()) {
                Some(tool) if tool.idempotent => self.start(conversation, job),
                _ => self.job_ended(
                    conversation,
                    job,
                    Ended::Unknown("I was restarted while it ran".to_owned()),
                ),
            }
        }
    }

    pub(super) fn tool_ended(&mut self, key: &Key, id: &str, ended: Ended) {
        self.with_conversation(key, |desk, conversation| {
            if let Some(at) = conversation.jobs.iter().position(|job| job.id == id) {
                let job = conversation.jobs.remove(at);
                desk.job_ended(conversation, job, ended);
            }
        });
    }

    fn job_ended(&mut self, conversation: &mut Conversation, job: Job, ended: Ended) {
        let (tool, is_unknown) = (job.cleared.tool(), matches!(ended, Ended::Unknown(_)));
        let result = match ended {
            Ended::Done(output) => Ok(text::clean(&output).into_owned()),
            Ended::Failed(why) => Err(prompt::failed(&why)),
            Ended::Unknown(why) if self.rules.tool(tool).is_some_and(|tool| tool.idempotent) => {
                Err(prompt::failed(&why))
            }
            Ended::Unknown(why) => {
                let approvers = job.approvers.iter().filter(|person| **person != conversation.user);
                for person in approvers.chain([&conversation.user]) {
                    if *person != conversation.user || self.may_write_to_user(conversation) {
                        self.say(person, notice::outcome_unknown(tool, &why));
                    }
                }
                Err(prompt::unknown_outcome(&why))
            }
            Ended::Asks { ask, state } => match self.pause(conversation, &job, &ask, state) {
                Ok(()) => return,
                Err(why) => Err(prompt::failed(&format!("it tried to ask a person, but {why}"))),
            },
        };
        let did = if result.is_ok() { notice::tool_ran(tool) } else { notice::tool_failed(tool) };
        match &job.caller {
            _ if is_unknown => {}
            Caller::Model(_) if !job.approvers.is_empty() => conversation.ran.push(did),
            caller if !self.can_go_on(conversation, caller) => self.tell_user(conversation, did),
            _ => {}
        }
        let (Ok(told) | Err(told)) = &result;
        if let Some(turn) = job.caller.turn() {
            self.note_step(
                conversation,
                past_step(
                    &format!("{tool} {}", Value::from(job.cleared.arguments().clone())),
                    told,
                ),
                turn,
            );
        }
        let explain = |text: String| match job.caller {
            Caller::Model(_) if job.edited => prompt::edited(job.cleared.arguments(), &text),
            _ => text,
        };
        self.finish(conversation, &job.caller, result.map(explain).map_err(explain));
    }

    fn pause(
        &mut self,
        conversation: &mut Conversation,
        job: &Job,
        ask: &Arguments,
        state: Value,
    ) -> Result<(), String> {
        let (user, name) =
            (Team::user(), ask.get("team").and_then(Value::as_str).unwrap_or(Team::USER));
        let team = [&user].into_iter().chain(self.rules.all_teams()).find(|team| team.name == name);
        let team = team.ok_or_else(|| format!("this agent has no team {name:?}"))?;
        if !self.can_go_on(conversation, &job.caller) {
            return Err("its workflow has stopped".to_owned());
        }
        let waiter = Waiter::Paused { job: job.clone().into(), state };
        conversation.unanswered = false;
        self.ask(conversation, self.draft(conversation, team, prompt::question(ask)?, waiter));
        Ok(())
    }

    /// Keeps a result for later approvers, and shows it to those of the calls made beside it.
    fn note_step(&mut self, conversation: &mut Conversation, step: PastStep, turn: u64) {
        for mut query in self.open_queries(conversation).collect::<Vec<_>>() {
            if matches!(&query.waiter, Waiter::Guarded(caller) if caller.turn() == Some(turn))
                && let Some(call) =
                    query.approval.as_mut().and_then(|approval| approval.call.as_mut())
            {
                push_step(&mut call.steps, PastStep { sibling: true, ..step.clone() });
                self.save_query(query);
            }
        }
        push_step(&mut conversation.steps, step);
    }

    fn finish(
        &mut self,
        conversation: &mut Conversation,
        caller: &Caller,
        result: Result<String, String>,
    ) {
        match (caller, result) {
            (Caller::Model(call), Ok(text) | Err(text)) => self.deliver(conversation, call, text),
            (Caller::Run(run), result) => self.tool_step_ended(conversation, run, result),
        }
    }
}

fn past_step(name: &str, result: &str) -> PastStep {
    PastStep { name: notice::excerpt(name), result: text::clip(result, STEP_TEXT), sibling: false }
}

fn push_step(steps: &mut Vec<PastStep>, step: PastStep) {
    steps.push(step);
    steps.drain(..steps.len().saturating_sub(STEPS));
}

/// Takes out of the arguments what was added to the tool's schema for the guard.
fn take_remarks(tool: &Tool, arguments: &mut Arguments, preface: &str) -> Remarks {
    if tool.guard.is_none() {
        return Remarks::default();
    }
    let (reason, confidence) =
        (arguments.remove(prompt::REASON), arguments.remove(prompt::CONFIDENCE));
    let reason = notice::unmarked(reason.as_ref().and_then(Value::as_str).unwrap_or(preface));
    Remarks {
        reason: (!reason.is_empty()).then(|| text::clip(&reason, STEP_TEXT)),
        confidence: confidence.as_ref().and_then(Value::as_f64),
    }
}
