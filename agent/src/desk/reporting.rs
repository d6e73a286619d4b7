//! What became of a query goes back to its conversation, and to whatever waited on it. The model
//! gets it as a tool result; the user gets it from the runtime, whatever the model makes of it.

use handraise_xmpp::{
    BareJid,
    card::{NoteKind, Outcome, Relay, Reply, Taken, Withdrawal, Witness},
    outgoing::Human,
};

use super::Desk;
use crate::{
    conversation::{Conversation, ModelCall, Report},
    notice, prompt,
    query::{Query, Waiter},
    route::{Pause, Reach, Situation},
    transcript::Source,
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
        if matches!(query.route.pause(), Some(Pause::FollowUp(_))) {
            self.withdraw_follow_up(conversation, &mut query.clone());
        }
        if let Some(by) = query.answered_by().filter(|_| !query.is_own()) {
            conversation.expert = Some(by.clone());
        }
        let report = Report { query: query.code, reply };
        if let Waiter::Call(call) = &query.waiter {
            return self.answer_call(conversation, query, call, report);
        }
        let signed_off = query.approved_draft().filter(|_| matches!(query.waiter, Waiter::Reply));
        let model = if self.has_model() { Model::Busy } else { Model::Down };
        self.tell(conversation, Vec::from_iter(signed_off.map(notice::unmarked)), &[report], model);
        match query.waiter.clone() {
            Waiter::FollowUp { query: code, by } => {
                self.follow_up_ended(conversation, query, reply, (code, &by))
            }
            // A late answer is news for the user, but what waited for it has gone on.
            _ if !has_just_ended => {}
            Waiter::Guarded(caller) => self.approval_ended(conversation, query, caller),
            Waiter::Paused { job, state } => self.pause_ended(conversation, query, *job, state),
            Waiter::Gate { run, .. } => self.gate_ended(conversation, query, &run),
            Waiter::Reply => self.review_ended(conversation, query),
            Waiter::Call(_) | Waiter::Ticket => {}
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
        let text = match said {
            Some(said) => prompt::reply(query, said),
            None => self
                .closed_report(query)
                .into_iter()
                .chain([prompt::unanswered(query)])
                .collect::<Vec<_>>()
                .join("\n"),
        };
        let is_private = said.is_some_and(|said| said.private);
        if is_private {
            conversation.add_private_answer(query.code);
        }
        let source = if is_private { Source::Private } else { Source::Tool };
        self.add_result_from(conversation, call, text, source);
        let needs_model = match said {
            Some(said) => said.private || query.relay != Relay::Verbatim,
            None => call.by_model && !matches!(query.outcome(), Some(Outcome::Withdrawn { .. })),
        };
        if needs_model && self.has_model() {
            conversation.news = Some(call.turn);
            match conversation.takeover {
                Some(_) => self.tell(conversation, Vec::new(), &[report], Model::Busy),
                None => conversation.reports.push(report),
            }
        } else {
            self.tell(conversation, Vec::new(), &[report], Model::Down);
        }
    }

    /// Why a query ended at once: its team opens only after the deadline that it inherited.
    fn closed_report(&self, query: &Query) -> Option<String> {
        match (&query.route.told, query.outcome()) {
            (Some(Situation::Closed { team, until }), Some(Outcome::Undeliverable)) => {
                let question = notice::excerpt(&query.question.text);
                Some(notice::closed_until(team, self.moment(team, *until), question))
            }
            _ => None,
        }
    }

    /// Sends the user these paragraphs, and under them all that they have yet to be told.
    pub(super) fn tell_all(
        &mut self,
        conversation: &mut Conversation,
        mut paragraphs: Vec<String>,
        model: Model,
    ) {
        paragraphs.extend(conversation.saved_notes.drain(..).map(|note| {
            let answer = note.answer.filter(|_| !note.is_summarised || model == Model::Down);
            let lines =
                [Some(note.head), answer.as_deref().map(notice::quote), Some(notice::saved_foot())];
            lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
        }));
        let reports = std::mem::take(&mut conversation.reports);
        self.tell(conversation, paragraphs, &reports, model);
    }

    fn tell(
        &mut self,
        conversation: &mut Conversation,
        mut paragraphs: Vec<String>,
        reports: &[Report],
        model: Model,
    ) {
        let mut humans = Vec::new();
        if let Some(errand) = &mut conversation.errand
            && !(paragraphs.is_empty() && reports.is_empty())
        {
            errand.said = Some(paragraphs.join("\n\n")).filter(|said| !said.is_empty());
        }
        for report in reports {
            let Some(query) = self.query(report.query) else { continue };
            let reply = report.reply.and_then(|index| query.replies.get(index));
            let (mut told, witnesses) = match reply {
                // Nobody needs to be told what they said themselves.
                Some(_) if query.is_own() => continue,
                Some(reply) => reply_report(&query, reply, model),
                None => {
                    let told = Vec::from_iter(
                        self.closed_report(&query).or_else(|| outcome_report(&query, model)),
                    );
                    let people =
                        query.outcome().filter(|_| !query.is_own()).map_or(&[][..], Outcome::by);
                    let witness = |by: &BareJid| Witness { by: by.clone(), report: told.concat() };
                    let witnesses = people.iter().map(witness).collect();
                    (told, witnesses)
                }
            };
            let late =
                reply.is_some() && !matches!(query.outcome(), Some(Outcome::Answered { .. }));
            let human =
                |witness: &Witness| Human { query: query.code, by: witness.by.clone(), late };
            humans.extend(witnesses.iter().map(human));
            if let Some(errand) = &mut conversation.errand {
                errand.why_not =
                    Some(told.concat()).filter(|told| witnesses.is_empty() && !told.is_empty());
                let is_shown = |reply: &&Reply| !is_kept_back(&query, reply, model);
                let shown = reply.filter(is_shown).map(|reply| reply.text.clone());
                match reply.and_then(|reply| reply.agent.as_ref()) {
                    Some(source) if !source.relayed => errand.said = errand.said.take().or(shown),
                    _ => errand.words = shown,
                }
                errand.witnesses.extend(witnesses);
            }
            paragraphs.append(&mut told);
        }
        if !paragraphs.is_empty() && conversation.errand.is_none() {
            self.say_vouching(&conversation.user, paragraphs.join("\n\n"), humans);
        }
    }
}

/// The paragraphs that say who replied, and the people among them.
fn reply_report(query: &Query, reply: &Reply, model: Model) -> (Vec<String>, Vec<Witness>) {
    let (team, question) = (query.team_of(&reply.by), notice::excerpt(&query.question.text));
    let Some(source) = &reply.agent else {
        let did = match reply.taken {
            Taken::Late => notice::answered_late,
            Taken::Addition => notice::added,
            Taken::Correction if reply.text.is_empty() => notice::withdrew,
            Taken::Correction => notice::corrected,
            _ => notice::answered,
        };
        let head = did(&reply.by, team, question);
        let report = match model {
            Model::Down if reply.private => format!("{head}\n{}", notice::private_answer_waits()),
            _ => with_words(head, query, query.taken_back_by(reply).unwrap_or(reply), model),
        };
        return (vec![report.clone()], vec![Witness { by: reply.by.clone(), report }]);
    };
    let mut witnesses = source.witnesses.clone();
    for Witness { report, .. } in witnesses.iter_mut().filter(|_| is_kept_back(query, reply, model))
    {
        *report = report.lines().next().unwrap_or_default().to_owned();
    }
    let mut head = match source.relayed {
        true => notice::agent_relayed(&reply.by, question),
        false => notice::agent_answered(&reply.by, team, question),
    };
    if reply.taken == Taken::Late {
        head = format!("{} {head}", notice::came_late());
    }
    let mut told = vec![if source.relayed { head } else { with_words(head, query, reply, model) }];
    told.extend(witnesses.iter().map(|witness| witness.report.clone()));
    told.dedup();
    (told, witnesses)
}

fn is_kept_back(query: &Query, reply: &Reply, model: Model) -> bool {
    reply.private || query.relay == Relay::Summary && model != Model::Down
}

/// The line that says what a person did, and under it their words if the user may see them.
fn with_words(head: String, query: &Query, reply: &Reply, model: Model) -> String {
    if is_kept_back(query, reply, model) || reply.text.is_empty() {
        head
    } else {
        format!("{head}\n{}", notice::quote(&reply.text))
    }
}

fn outcome_report(query: &Query, model: Model) -> Option<String> {
    let (team, question) = (&query.team, notice::excerpt(&query.question.text));
    let time = notice::span(query.route.span);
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
            // Of a draft, the user gets only the new text.
            let edit =
                query.approval.as_ref().and_then(|own| own.call.as_ref().and(own.edit.as_ref()));
            let lines = [notice::approved_edited(who, editor, question)].into_iter();
            let lines = lines.chain(edit.map(notice::changes)).chain(arguments);
            return Some(lines.collect::<Vec<_>>().join("\n"));
        }
        Outcome::Rejected { .. } if query.is_own() => return call.map(|_| notice::did_not_run()),
        Outcome::Rejected { by } => {
            with_words(notice::rejected(by, question), query, query.deciding_reply()?, model)
        }
        Outcome::TimedOut if is_approval => notice::approval_timed_out(question, time),
        Outcome::TimedOut if query.is_own() => notice::stopped_waiting(question),
        Outcome::TimedOut => notice::timed_out(team, time, question),
        Outcome::Undeliverable
            if query
                .asked
                .iter()
                .any(|asked| asked.left.is_some() && asked.reach != Reach::Revoked) =>
        {
            let notes = query.notes.iter().filter(|note| note.kind == NoteKind::Unable);
            let reasons =
                notes.map(|note| notice::agent_unable(&note.by, notice::quote(&note.text)));
            [notice::all_passed(question)].into_iter().chain(reasons).collect::<Vec<_>>().join("\n")
        }
        Outcome::Undeliverable if is_approval => notice::approval_undeliverable(question),
        Outcome::Undeliverable => notice::undeliverable(team, question),
        Outcome::Withdrawn { cause: Withdrawal::Retracted } => notice::retracted(question),
        Outcome::Withdrawn { cause: Withdrawal::Reconfigured } => notice::reconfigured(question),
    };
    Some(if call.is_some() { format!("{told}\n{}", notice::did_not_run()) } else { told })
}
