//! People approve, reject or edit. Only a person's own message ever gets here, so nothing that a
//! model or a tool writes is a vote. A tool runs only on [`Cleared`] arguments, and only this module
//! makes those: either no approval is needed, or people approved exactly them.

use handraise_protocol::card::{Decision, Edit, Outcome, PastStep, Run, RunEnding, Taken};
use handraise_protocol::text::{clean, clip};
use handraise_protocol::{Address, Code};

use super::kind::QueryKind;
use super::queries::Queries;
use super::response::{Response, ResponseKind};
use super::{Query, answers, dispatch, editing, lifecycle};
use crate::history::StepKind;
use crate::notice::{self, Text};
use crate::rules::Rules;
use crate::rules::guard::{Editable, Guard};
use crate::rules::tool::{self, Arguments, Tool};

/// Longer arguments than this are not shown in a chat, and so cannot be approved in one.
const CHAT_ARGUMENTS: usize = 4 * 1024;
/// How much of a result its approvers are shown.
const RUN_TEXT: usize = 1024;
/// How many earlier steps an approver is shown.
pub(crate) const STEPS_SHOWN: usize = 12;

#[derive(Clone, Debug)]
pub struct Approval {
    pub subject: ApprovalSubject,
    pub quorum: usize,
    pub votes: Vec<Address>,
    pub editable: Editable,
    /// Whose edit of an earlier query this one puts to the others.
    pub editor: Option<Address>,
    /// The latest edit, of this query or of that earlier one.
    pub edit: Option<Edit>,
}

#[derive(Clone, Debug)]
pub enum ApprovalSubject {
    /// The question, with its draft if it has one.
    Draft,
    Call(GuardedCall),
}

#[derive(Clone, Debug, Default)]
pub struct GuardedCall {
    pub id: String,
    pub tool: String,
    pub arguments: Arguments,
    /// What an approver put in their place.
    pub edited: Option<Arguments>,
    /// Why the model wants it, and what ran before it or beside it.
    pub reason: Option<String>,
    pub steps: Vec<PastStep>,
}

impl GuardedCall {
    pub fn current_arguments(&self) -> &Arguments {
        self.edited.as_ref().unwrap_or(&self.arguments)
    }

    /// The arguments as a chat shows them, if it can show them whole.
    pub fn in_chat(&self) -> Option<String> {
        Some(tool::show(self.current_arguments())).filter(|shown| shown.len() <= CHAT_ARGUMENTS)
    }
}

impl Approval {
    pub fn call(&self) -> Option<&GuardedCall> {
        match &self.subject {
            ApprovalSubject::Call(call) => Some(call),
            ApprovalSubject::Draft => None,
        }
    }

    pub(super) fn how_to_decide(&self, code: Code) -> Text {
        match self.call() {
            Some(call) if call.in_chat().is_none() => notice::console_only(code),
            _ if self.editable.is_nothing() => notice::how_to_decide(),
            Some(_) => notice::how_to_approve(notice::edit_arguments()),
            None => notice::how_to_approve(notice::edit_text()),
        }
    }
}

impl Query {
    pub fn approval(&self) -> Option<&Approval> {
        match &self.content.question.kind {
            QueryKind::Approval(approval) => Some(approval),
            _ => None,
        }
    }

    pub(super) fn approval_mut(&mut self) -> Option<&mut Approval> {
        match &mut self.content.question.kind {
            QueryKind::Approval(approval) => Some(approval),
            _ => None,
        }
    }

    pub fn guarded_call(&self) -> Option<&GuardedCall> {
        self.approval()?.call()
    }

    pub fn edit(&self) -> Option<&Edit> {
        self.approval()?.edit.as_ref()
    }

    /// Whether it is an approval of arguments that are too long for a chat.
    pub fn needs_console(&self) -> bool {
        self.guarded_call().is_some_and(|call| call.in_chat().is_none())
    }

    /// How many people it takes to end it.
    pub fn quorum(&self) -> usize {
        self.approval().map_or(1, |approval| approval.quorum)
    }

    pub fn has_voted(&self, person: &Address) -> bool {
        self.approval().is_some_and(|approval| approval.votes.contains(person))
    }

    pub(super) fn drop_vote(&mut self, person: &Address) {
        self.approval_mut()
            .into_iter()
            .for_each(|approval| approval.votes.retain(|voter| voter != person));
    }

    /// Who changed what was then approved.
    pub fn editor(&self) -> Option<&Address> {
        match self.outcome()? {
            Outcome::Modified { by, .. } => Some(by),
            _ => self.approval()?.editor.as_ref(),
        }
    }

    /// The draft as people approved it, if they did.
    pub fn approved_draft(&self) -> Option<&str> {
        match self.outcome()? {
            Outcome::Approved { .. } => Some(self.question().draft.as_deref().unwrap_or_default()),
            Outcome::Modified { successor: None, .. } => {
                self.deciding_reply().map(|reply| reply.text.as_str())
            }
            _ => None,
        }
    }

    /// Whether people decided as the AI recommended, where the two can be compared.
    pub(super) fn followed_recommendation(&self) -> Option<bool> {
        let advice = &self.question().recommendation.as_ref()?.text;
        match self.outcome()? {
            Outcome::Answered { .. } if !self.question().options().is_empty() => {
                Some(self.deciding_reply()?.text == *advice)
            }
            Outcome::Approved { .. } => Some(advice == Decision::Approve.as_str()),
            Outcome::Rejected { .. } => Some(advice == Decision::Reject.as_str()),
            Outcome::Modified { .. } => Some(false),
            _ => None,
        }
    }

    /// What to tell someone whose reply was neither a yes nor a no.
    pub(crate) fn undecided(&self) -> Text {
        let how = self.question().kind.how_to_reply(self.code);
        notice::undecided(self.code, how.unwrap_or_else(|| "".into()))
    }
}

restorable! {
    /// A tool's name, and arguments that it may be run with.
    pub struct Cleared from ClearedParts {
        tool: String,
        arguments: Arguments,
    }
}

impl Cleared {
    /// Clears a call that needs no approval, or gives the guard that it must pass.
    pub(crate) fn unguarded<'t>(
        tool: &'t Tool,
        arguments: &Arguments,
        user: &Address,
        confidence: Option<f64>,
    ) -> Result<Self, &'t Guard> {
        match &tool.guard {
            Some(guard) if guard.applies(arguments, user, confidence) => Err(guard),
            _ => Ok(Self { tool: tool.name.clone(), arguments: arguments.clone() }),
        }
    }

    /// Clears the call that this query showed, if it ended with enough people's approval.
    pub(crate) fn approved(query: &Query) -> Option<Self> {
        let call =
            query.approval().filter(|approval| approval.votes.len() >= approval.quorum)?.call()?;
        let is_approved = matches!(
            query.outcome()?,
            Outcome::Approved { .. } | Outcome::Modified { successor: None, .. }
        );
        is_approved
            .then(|| Self { tool: call.tool.clone(), arguments: call.current_arguments().clone() })
    }

    pub fn tool(&self) -> &str {
        &self.tool
    }

    pub fn arguments(&self) -> &Arguments {
        &self.arguments
    }
}

pub(super) fn decide(cx: &Queries, query: Query, response: Response) {
    let (by, is_from_chat) = (response.by.clone(), response.is_from_chat());
    let mut query = lifecycle::time_out_if_late(cx, query, response.delayed);
    let corrects_vote =
        response.corrected(&query).is_some_and(|reply| reply.taken == Taken::Approval);
    if query.is_open()
        && query.has_voted(&by)
        && corrects_vote
        && response.kind != ResponseKind::Approve
    {
        query = take_vote_back(cx, query, &by);
    }
    let (taken, text) = match weigh(cx, &mut query, &response) {
        Ok(weighed) => weighed,
        // It is said about the query, so that a plain yes or no may follow it.
        Err(reason) if is_from_chat => {
            if cx.people.is_within_limits(&by) {
                cx.say_about(&query, &by, reason);
            }
            return;
        }
        Err(reason) => return response.decline(cx, reason),
    };
    answers::add_reply(cx, &mut query, Response { text, ..response }, taken);
    let (acknowledgement, outcome) = count(cx, &mut query, &by, taken);
    if is_from_chat {
        cx.say_about(&query, &by, acknowledgement);
    }
    match outcome {
        None => cx.save(query),
        Some(Outcome::Modified { by, successor: Some(code) }) => {
            editing::replace(cx, query, by, code)
        }
        Some(outcome) => lifecycle::conclude(cx, query, outcome),
    }
}

/// What the response counts as, and the text to keep of it. Or else why it changes nothing.
fn weigh(cx: &Queries, query: &mut Query, response: &Response) -> Result<(Taken, String), Text> {
    let (code, by, text) = (query.code, &response.by, response.text.clone());
    let bad_edit = |why| notice::bad_edit(code, why);
    match &response.kind {
        _ if !query.is_open() => Ok((Taken::Unused, text)),
        ResponseKind::Reject => Ok((Taken::Rejection, text)),
        ResponseKind::Unusable(reason) => Err(reason.clone()),
        _ if query.needs_console() && !response.by_button => Err(notice::console_only(code)),
        ResponseKind::Approve => Ok((Taken::Approval, text)),
        ResponseKind::EditDraft => editing::edit_draft(query, by, &text).map_err(bad_edit),
        ResponseKind::EditArguments(edited) => {
            editing::edit_arguments(cx, query, by, edited).map_err(bad_edit)
        }
        _ => Err(query.undecided()),
    }
}

/// Counts a vote. Returns what to tell the voter, and the outcome if that settles it.
fn count(cx: &Queries, query: &mut Query, by: &Address, taken: Taken) -> (Text, Option<Outcome>) {
    let (code, ended) = (query.code, query.outcome().cloned());
    match (taken, query.approval_mut()) {
        (Taken::Rejection, _) => {
            (notice::took_rejection(code), Some(Outcome::Rejected { by: by.clone() }))
        }
        (Taken::Edit, Some(approval)) => {
            // Votes on the old arguments no longer count.
            approval.votes = vec![by.clone()];
            let successor = (approval.quorum > 1).then(|| cx.new_code());
            let told = successor.map_or_else(
                || notice::took_edit(code),
                |next| notice::took_edit_for_others(code, next),
            );
            let shown = approval.call().and_then(GuardedCall::in_chat).map(notice::as_edited);
            (
                Text::lines([told].into_iter().chain(shown)),
                Some(Outcome::Modified { by: by.clone(), successor }),
            )
        }
        (Taken::Approval, Some(Approval { quorum, votes, .. })) => {
            if !votes.contains(by) {
                votes.push(by.clone());
                cx.record(code, StepKind::Vote, Some(by));
            }
            match votes.len() >= *quorum {
                true => {
                    (notice::took_approval(code), Some(Outcome::Approved { by: votes.clone() }))
                }
                false => (notice::took_vote(code, votes.len(), *quorum), None),
            }
        }
        _ => {
            cx.record(code, StepKind::UnusedAnswer, Some(by));
            let told = match &ended {
                Some(Outcome::Modified { by, successor: Some(next) }) => {
                    notice::superseded(code, by, *next)
                }
                _ => notice::too_late_to_decide(
                    code,
                    ended.as_ref().map_or("".into(), notice::outcome),
                ),
            };
            (told, None)
        }
    }
}

/// Gives the query as it is afterwards.
pub(crate) fn take_vote_back(cx: &Queries, mut query: Query, by: &Address) -> Query {
    query.drop_vote(by);
    cx.record(query.code, StepKind::VoteWithdrawn, Some(by));
    cx.say_about(&query, by, notice::took_vote_back(query.code));
    dispatch::route_and_save(cx, query.clone());
    cx.get(query.code).unwrap_or(query)
}

/// Shows the approvers of a call the result of another call that was made beside it.
pub(crate) fn show_sibling(cx: &Queries, mut query: Query, step: &PastStep) {
    if let Some(Approval { subject: ApprovalSubject::Call(call), .. }) = query.approval_mut() {
        crate::push_latest(
            &mut call.steps,
            PastStep { sibling: true, ..step.clone() },
            STEPS_SHOWN,
        );
        cx.save(query);
    }
}

/// Shows the approvers of a call what came of it. Those who work in a chat hear only of a failure.
pub(crate) fn show_run(cx: &Queries, code: Code, ending: RunEnding, text: &str) {
    let Some(mut query) = cx.get(code).filter(|query| !query.is_for_user()) else { return };
    query.content.run = Some(Run { ending, text: clip(&clean(text), RUN_TEXT) });
    let in_chat =
        query.asked.iter().filter(|asked| asked.is_in_chat() && query.has_voted(&asked.person));
    for asked in
        in_chat.filter(|own| ending == RunEnding::Failed && cx.permit(&own.person, &query).is_ok())
    {
        cx.say_about(&query, &asked.person, notice::approved_tool_failed(code, query.headline()));
    }
    cx.save(query);
}

/// The plain sentence that a request to run a tool opens with.
pub(crate) fn headline(rules: &Rules, tool: &str, arguments: &Arguments) -> String {
    let template = rules.tool(tool).and_then(|tool| tool.guard.as_ref()?.sentence.as_ref());
    let value = |name: &str| {
        let value = arguments
            .get(name)
            .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        clip(&tool::reveal(value.as_deref().unwrap_or("(none)")), 120)
    };
    template.map_or_else(|| rules.render(&notice::run_tool(tool)), |template| template.fill(value))
}
