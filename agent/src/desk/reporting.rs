//! What became of a query goes back to its conversation, and to whatever waited on it. The model
//! gets it as a tool result; the user gets it from the runtime, whatever the model makes of it.

use handraise_xmpp::{
    card::{Outcome, Relay, Reply, Taken, Withdrawal},
    outgoing::Human,
};

use super::Desk;
use crate::{
    conversation::{Conversation, ModelCall, Report},
    notice, prompt,
    query::{Query, Waiter},
};

/// What the model has made of the news being reported.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Model {
    Replied,
    /// It has gone on to something else, and may use the news later.
    Busy,
    Down,
}

impl Desk<'_> {
    /// Passes on one of the query's replies, or else its outcome.
    pub(super) fn pass_on(
        &mut self,
        conversation: &mut Conversation,
        query: &Query,
        reply: Option<usize>,
    ) {
        let has_just_ended =
            conversation.open.extract_if(.., |open| open.code == query.code).count() > 0;
        conversation.active_at = Some(self.now);
        if query.is_own() && query.deciding_reply().is_some() {
            conversation.rounds = 0;
        }
        let report = Report { query: query.code, reply };
        if let Waiter::Call(call) = &query.waiter {
            return self.answer_call(conversation, query, call, report);
        }
        let signed_off = query.approved_draft().filter(|_| matches!(query.waiter, Waiter::Reply));
        let model = if self.has_model { Model::Busy } else { Model::Down };
        self.tell(conversation, Vec::from_iter(signed_off.map(notice::unmarked)), &[report], model);
        match query.waiter.clone() {
            // A late answer is news for the user, but what waited for it has gone on.
            _ if !has_just_ended => {}
            Waiter::Guarded(caller) => self.approval_ended(conversation, query, caller),
            Waiter::Paused { job, state } => self.pause_ended(conversation, query, *job, state),
            Waiter::Gate { run, .. } => self.gate_ended(conversation, query, &run),
            Waiter::Reply => self.review_ended(conversation, query),
            Waiter::Call(_) => {}
        }
    }

    fn answer_call(
        &mut self,
        conversation: &mut Conversation,
        query: &Query,
        call: &ModelCall,
        report: Report,
    ) {
        let said = report.reply.and_then(|index| query.replies.get(index));
        self.add_result(
            conversation,
            call,
            said.map_or_else(|| prompt::unanswered(query), |said| prompt::reply(query, said)),
        );
        let needs_model = match said {
            Some(said) => said.private || query.relay != Relay::Verbatim,
            None => call.by_model && !matches!(query.outcome(), Some(Outcome::Withdrawn { .. })),
        };
        if needs_model && self.has_model {
            conversation.reports.push(report);
            conversation.news = Some(call.turn);
        } else {
            self.tell(conversation, Vec::new(), &[report], Model::Down);
        }
    }

    /// Sends the user these paragraphs, and under them all that they have yet to be told.
    pub(super) fn tell_all(
        &mut self,
        conversation: &mut Conversation,
        paragraphs: Vec<String>,
        model: Model,
    ) {
        let reports = std::mem::take(&mut conversation.reports);
        self.tell(conversation, paragraphs, &reports, model);
    }

    fn tell(
        &mut self,
        conversation: &Conversation,
        mut paragraphs: Vec<String>,
        reports: &[Report],
        model: Model,
    ) {
        let mut humans = Vec::new();
        for report in reports {
            let Some(query) = self.query(report.query) else { continue };
            let (people, late) = match report.reply.and_then(|index| query.replies.get(index)) {
                // Nobody needs to be told what they said themselves.
                Some(_) if query.is_own() => continue,
                Some(reply) => {
                    paragraphs.push(reply_report(&query, reply, model));
                    (
                        std::slice::from_ref(&reply.by),
                        !matches!(query.outcome(), Some(Outcome::Answered { .. })),
                    )
                }
                None => {
                    paragraphs.extend(outcome_report(&query, model));
                    (
                        query.outcome().filter(|_| !query.is_own()).map_or(&[][..], Outcome::by),
                        false,
                    )
                }
            };
            humans.extend(people.iter().map(|by| Human {
                query: query.code,
                by: by.clone(),
                late,
            }));
        }
        if !paragraphs.is_empty() {
            self.say_vouching(&conversation.user, paragraphs.join("\n\n"), humans);
        }
    }
}

fn reply_report(query: &Query, reply: &Reply, model: Model) -> String {
    let did = match reply.taken {
        Taken::Late => notice::answered_late,
        Taken::Addition => notice::added,
        Taken::Correction => notice::corrected,
        _ => notice::answered,
    };
    let head = did(&reply.by, &query.team, notice::excerpt(&query.question.text));
    match model {
        Model::Down if reply.private => format!("{head}\n{}", notice::private_answer_waits()),
        _ => with_words(head, query, reply, model),
    }
}

/// The line that says what a person did, and under it their words if the user may see them.
fn with_words(head: String, query: &Query, reply: &Reply, model: Model) -> String {
    let is_kept_back = reply.private || query.relay == Relay::Summary && model != Model::Down;
    if is_kept_back || reply.text.is_empty() {
        head
    } else {
        format!("{head}\n{}", notice::quote(&reply.text))
    }
}

fn outcome_report(query: &Query, model: Model) -> Option<String> {
    let (team, question) = (&query.team, notice::excerpt(&query.question.text));
    let time = notice::span(query.deadline.duration_since(query.opened));
    let (is_approval, call) = (query.approval.is_some(), query.guarded_call());
    let told = match query.outcome()? {
        Outcome::Answered { .. } | Outcome::Withdrawn { cause: Withdrawal::Cancelled } => {
            return None;
        }
        outcome @ (Outcome::Approved { .. } | Outcome::Modified { .. }) => {
            let who = notice::names(outcome.by());
            let Some(editor) = query.editor() else {
                return (!query.is_own()).then(|| notice::approved(who, question));
            };
            let arguments = call.and_then(|call| call.in_chat()).map(notice::ran_with);
            let lines =
                [notice::approved_edited(who, editor, question)].into_iter().chain(arguments);
            return Some(lines.collect::<Vec<_>>().join("\n"));
        }
        Outcome::Rejected { .. } if query.is_own() => return call.map(|_| notice::did_not_run()),
        Outcome::Rejected { by } => {
            with_words(notice::rejected(by, question), query, query.deciding_reply()?, model)
        }
        Outcome::TimedOut if is_approval => notice::approval_timed_out(question, time),
        Outcome::TimedOut if query.is_own() => notice::stopped_waiting(question),
        Outcome::TimedOut => notice::timed_out(team, time, question),
        Outcome::Undeliverable if is_approval => notice::approval_undeliverable(question),
        Outcome::Undeliverable => notice::undeliverable(team, question),
        Outcome::Withdrawn { cause: Withdrawal::Retracted } => notice::retracted(question),
        Outcome::Withdrawn { cause: Withdrawal::Reconfigured } => notice::reconfigured(question),
    };
    Some(if call.is_some() { format!("{told}\n{}", notice::did_not_run()) } else { told })
}
