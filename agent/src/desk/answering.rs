//! Someone who was asked replies to a query. The first reply ends it; later ones are late answers,
//! additions or corrections, or go unused. The writer is always told which.

use handraise_xmpp::{
    BareJid, Jid,
    card::{Outcome, Reply, Taken, Verb},
    console::Push,
};

use super::{Desk, acting::Acted};
use crate::{
    history::What,
    intent::{Response, ResponseKind, SaveRequest},
    notice,
    person::Person,
    query::{About, Query, Waiter},
};

/// Limits never block a reply, so this is what stops a bot that answers each acknowledgement.
const MAX_REPLIES_EACH: usize = 10;

impl Desk<'_> {
    /// A console learns what became of its reply from the card, so it needs no acknowledgement.
    pub(super) fn respond(&mut self, person: &mut Person, query: Query, response: Response) {
        let (code, by) = (query.code, person.jid.clone());
        if query.is_erased {
            return self.decline(person, &response, notice::was_erased(code));
        }
        match &response.kind {
            ResponseKind::Act(verb) => return self.act_by_message(person, query, *verb, &response),
            ResponseKind::Save(request) => {
                return self.save_by_message(person, query, request, &response);
            }
            _ if query.is_own() => {}
            _ => person.last_replied = Some(code),
        }
        if response.kind == ResponseKind::Talk {
            return match query.taken_over_by.as_ref() == Some(&by) {
                true => self.talk(person, query, &response),
                false => self.decline(person, &response, notice::talk_has_ended()),
            };
        }
        let earlier = || query.replies.iter().filter(|reply| reply.by == by);
        // A console may send an answer again long after the inbox has forgotten it.
        if response.console.is_some() && earlier().any(|reply| reply.id == response.id) {
            self.accept(&response);
        } else if earlier().count() >= MAX_REPLIES_EACH {
            self.decline(person, &response, notice::too_many_replies(code));
        } else if query.approval.is_some() {
            self.decide(person, query, response);
        } else if let ResponseKind::Unusable(reason) = &response.kind {
            self.decline(person, &response, reason.clone());
        } else {
            self.answer(person, query, response);
        }
    }

    fn answer(&mut self, person: &mut Person, mut query: Query, mut response: Response) {
        let (code, by) = (query.code, person.jid.clone());
        let corrected = response.corrects.as_ref().and_then(|id| query.reply_named(&by, id));
        let corrects = corrected.is_some();
        response.private |= corrected.is_some_and(|reply| reply.private);
        if response.private && !query.takes_private(self.has_model()) {
            return self.decline(person, &response, notice::private_needs_model(code));
        }
        if query.is_open() && response.delayed.is_some_and(|sent| sent > query.deadline) {
            query = self.end_unanswered(query, Outcome::TimedOut);
        }
        let taken = query.would_take(&by, corrects);
        // Nobody needs to be told that they have answered a follow-up twice over.
        let is_follow_up =
            matches!(query.waiter, Waiter::FollowUp { .. }) && taken != Taken::Unused;
        if response.console.is_none() && response.agent.is_none() && !is_follow_up {
            let acknowledgement = acknowledge(&query, &response.text, taken, response.private);
            self.say_about(&query, About::Notice, &by, acknowledgement);
        }
        self.add_reply(&mut query, &by, response, taken);
        match taken {
            Taken::Answer => self.end(&mut query, Outcome::Answered { by }),
            Taken::Late => self.record(code, What::LateAnswer, Some(&by)),
            Taken::Addition => self.record(code, What::Addition, Some(&by)),
            Taken::Correction => self.record(code, What::Correction, Some(&by)),
            _ => self.record(code, What::UnusedAnswer, Some(&by)),
        }
        self.save_query(query.clone());
        if taken != Taken::Unused {
            self.with_conversation(&query.conversation, |desk, conversation| {
                desk.pass_on(conversation, &query, Some(query.replies.len() - 1));
            });
        }
    }

    fn act_by_message(
        &mut self,
        person: &mut Person,
        query: Query,
        verb: Verb,
        response: &Response,
    ) {
        let by = person.jid.clone();
        let corrects_act = response.corrects.as_ref().is_some_and(|id| {
            self.records.replied_to(&by, id) == Some(query.code)
                && query.reply_named(&by, id).is_none()
        });
        let acted = match verb {
            Verb::FollowUp if response.private => Err(notice::follow_up_is_not_private()),
            Verb::FollowUp if corrects_act => {
                self.correct_follow_up(query.clone(), &by, &response.text)
            }
            _ if corrects_act => Err(notice::already_acted(query.code)),
            _ if query.is_open() && response.delayed.is_some_and(|sent| query.is_overdue(sent)) => {
                let ended = self.end_unanswered(query.clone(), Outcome::TimedOut);
                self.act(person, ended, verb, &response.text)
            }
            _ => self.act(person, query.clone(), verb, &response.text),
        };
        if acted.is_ok() {
            self.note_message(&by, response, &query);
        }
        if let Some(talk) = person.talk.as_mut().filter(|_| verb == Verb::TakeOver) {
            talk.in_chat = true;
        }
        self.report_act(person, &query, response, acted);
    }

    fn save_by_message(
        &mut self,
        person: &mut Person,
        mut query: Query,
        request: &SaveRequest,
        response: &Response,
    ) {
        if response.private {
            return self.decline(person, response, notice::private_is_not_saved());
        }
        if let Some(text) = answer_in_save(&query, &person.jid, request, response) {
            let answer = Response { kind: ResponseKind::Answer, text, ..response.clone() };
            self.respond(person, query.clone(), answer);
            query = self.query(query.code).unwrap_or(query);
        }
        let acted = self.save_typed(&person.jid, query.clone(), request);
        self.report_act(person, &query, response, acted);
    }

    fn report_act(
        &mut self,
        person: &mut Person,
        query: &Query,
        response: &Response,
        acted: Acted,
    ) {
        match acted {
            Ok(told) if self.is_within_limits(person) => {
                self.say_about(query, About::Notice, &person.jid, told);
            }
            Ok(_) => {}
            Err(reason) => self.decline(person, response, reason),
        }
    }

    /// Remembers which query a message was about, for when it is corrected or taken back.
    pub(super) fn note_message(&mut self, by: &BareJid, response: &Response, query: &Query) {
        // Clients name the first of a chain of corrections, which may have been no reply itself.
        let names = response.id.iter().chain(&response.corrects);
        self.changes.replies.extend(names.map(|id| (by.clone(), id.clone(), query.code)));
    }

    pub(super) fn add_reply(
        &mut self,
        query: &mut Query,
        by: &BareJid,
        response: Response,
        taken: Taken,
    ) {
        self.note_message(by, &response, query);
        let Response { id, text, private, delayed, agent, corrects, .. } = response;
        let (by, at) = (by.clone(), delayed.unwrap_or(self.now));
        query.replies.push(Reply { id, by, at, text, private, taken, corrects, agent });
    }

    /// Tells a console that its message has been acted on.
    pub(super) fn accept(&mut self, response: &Response) {
        if let Some((console, id)) = response.console.as_ref().zip(response.id.clone()) {
            self.push(&Push::Accepted { id }, console);
        }
    }

    pub(super) fn decline(&mut self, person: &mut Person, response: &Response, reason: String) {
        match response.console.as_ref().zip(response.id.clone()) {
            Some((console, id)) => self.decline_on_console(console, id, reason),
            None => self.nudge(person, reason),
        }
    }

    pub(super) fn decline_on_console(&mut self, console: &Jid, id: String, reason: String) {
        // If the refusal is missed and the answer sent again, it is refused again.
        self.changes.received = None;
        self.push(&Push::Declined { id, reason }, console);
    }
}

/// The answer in a `/save`, if the user is to get it too: as the first, or as a correction.
fn answer_in_save(
    query: &Query,
    by: &BareJid,
    request: &SaveRequest,
    response: &Response,
) -> Option<String> {
    let answer = request.answer.as_ref().filter(|_| query.approval.is_none())?;
    let corrected = response.corrects.as_ref().and_then(|id| query.reply_named(by, id));
    let taken = query.would_take(by, corrected.is_some_and(|reply| reply.text != *answer));
    matches!(taken, Taken::Answer | Taken::Late | Taken::Correction).then(|| answer.clone())
}

fn acknowledge(query: &Query, text: &str, taken: Taken, private: bool) -> String {
    let (code, text) = (query.code, notice::excerpt(text));
    let took = match (taken, query.answered_by()) {
        (Taken::Answer, _) => notice::took_answer(code, text),
        (Taken::Late, _) => notice::took_late(code, text),
        (Taken::Addition, _) => notice::took_addition(code, text),
        (Taken::Correction, _) if text.is_empty() => notice::took_retraction(code),
        (Taken::Correction, _) => notice::took_correction(code, text),
        (_, Some(first)) => return notice::beaten(code, first),
        (_, None) => return notice::was_withdrawn(code),
    };
    let notes = [
        private.then(notice::kept_private),
        query.saved_as.map(|_| notice::saved_copy_is_old(code)),
    ];
    [took].into_iter().chain(notes.into_iter().flatten()).collect::<Vec<_>>().join(" ")
}
