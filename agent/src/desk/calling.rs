//! The model, or a workflow, calls a tool: it becomes a query, a request for approval, or a job.

use handraise_xmpp::{
    card::{Outcome, Withdrawal},
    text,
};
use serde_json::Value;

use super::{
    Desk,
    jobs::{STEP_TEXT, STEPS, past_step},
};
use crate::{
    conversation::{Caller, Conversation, Job, ModelCall},
    guard::Cleared,
    notice, prompt,
    query::{GuardedCall, Query, Question, Waiter},
    team::Team,
    tool::{Arguments, Tool},
    workflow::INPUT,
};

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
            let shown =
                self.private_words(conversation).withhold(&question.text, &notice::withheld());
            if self
                .open_queries(conversation)
                .any(|open| open.team == team.name && open.question.text == shown)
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
