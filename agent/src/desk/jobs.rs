//! A tool's run. It is stored as started before it runs, and is never started twice unless it is
//! idempotent.

use handraise_xmpp::{card::PastStep, text};
use serde_json::Value;

use super::{Desk, Effect, Task};
use crate::{
    conversation::{Caller, Conversation, Job, Key},
    guard::Cleared,
    notice, prompt,
    query::{Query, Waiter},
    team::Team,
    tool::{self, Arguments},
    toolbox::{Ended, Resume},
};

/// How many earlier steps an approver is shown, and how much of each.
pub(super) const STEPS: usize = 12;
pub(super) const STEP_TEXT: usize = 1024;

impl Desk<'_> {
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

    pub(super) fn start(&mut self, conversation: &mut Conversation, job: Job) {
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
                    let may_hear = match *person == conversation.user {
                        true => self.access().may_write_to_user(conversation),
                        false => self.access().is_expert(person),
                    };
                    if may_hear {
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
        } else if tool::is_too_deep(&state) {
            return Err("its `state` is nested too deeply".to_owned());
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

pub(super) fn past_step(name: &str, result: &str) -> PastStep {
    PastStep { name: notice::excerpt(name), result: text::clip(result, STEP_TEXT), sibling: false }
}

fn push_step(steps: &mut Vec<PastStep>, step: PastStep) {
    steps.push(step);
    steps.drain(..steps.len().saturating_sub(STEPS));
}
