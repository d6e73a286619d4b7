//! Someone who was asked replies to a query. The first reply ends it; later ones are late answers,
//! additions or corrections, or go unused. The writer is always told which.

use handraise_xmpp::{
    BareJid, Jid,
    card::{Decision, Kind, Outcome, Reply, Taken, Verb},
    console::Push,
};

use super::{Desk, saving::Typed};
use crate::{
    action,
    history::What,
    mention, notice,
    person::{Person, Words},
    prompt,
    query::{About, Query, Question, Waiter},
};

/// Limits never block a reply, so this is what stops a bot that answers each acknowledgement.
const MAX_REPLIES_EACH: usize = 10;

impl Desk<'_> {
    /// A console learns what became of its reply from the card, so it needs no acknowledgement.
    pub(super) fn take_reply(
        &mut self,
        person: &mut Person,
        mut query: Query,
        mut words: Words,
        console: Option<&Jid>,
    ) {
        let (code, by) = (query.code, person.jid.clone());
        if query.is_erased {
            return self.decline(person, words, console, notice::was_erased(code));
        }
        if let Some(verb) = words.verb {
            if words.private && verb == Verb::Save {
                return self.decline(person, words, console, notice::private_is_not_saved());
            }
            if let Some(text) = answer_in_save(&query, &by, &words) {
                self.take_reply(
                    person,
                    query.clone(),
                    Words { verb: None, text, ..words.clone() },
                    console,
                );
                query = self.query(code).unwrap_or(query);
            }
            if words.private && verb == Verb::FollowUp {
                return self.decline(person, words, console, notice::follow_up_is_not_private());
            }
            let acted = self.act(person, query.clone(), verb, &words.text);
            if let Some(talk) = person.talk.as_mut().filter(|_| verb == Verb::TakeOver) {
                talk.in_chat = console.is_none();
            }
            return match (acted, console) {
                (Ok(_), Some(console)) => self.accept(&words, console),
                (Ok(told), None) => {
                    if self.admit(person, |_, _| true) {
                        self.say_about(&query, About::Notice, &by, told);
                    }
                }
                (Err(reason), _) => self.decline(person, words, console, reason),
            };
        }
        if !query.is_own() {
            person.last_replied = Some(code);
        }
        let corrected = words.corrects.as_ref().and_then(|id| query.reply_named(&by, id));
        let (corrects, private) =
            (corrected.is_some(), words.private || corrected.is_some_and(|reply| reply.private));
        if query.taken_over_by.as_ref() == Some(&by) && words.decision.is_none() && !corrects {
            return self.talk(person, query, words, console);
        } else if words.is_talk {
            return self.decline(person, words, console, notice::talk_has_ended());
        }
        if action::is_claim(&words.text)
            && console.is_none()
            && !words.is_explicit()
            && words.agent.is_none()
            && !query.is_own()
            && prompt::option(&query.question.options, &words.text).is_none()
        {
            let claim = Words { verb: Some(Verb::Claim), ..words };
            return self.take_reply(person, query, claim, console);
        }
        let earlier = || query.replies.iter().filter(|reply| reply.by == by);
        // A console may send an answer again long after the inbox has forgotten it.
        if let Some(console) = console
            && earlier().any(|reply| reply.id == words.id && reply.text == words.text)
        {
            return self.accept(&words, console);
        }
        if earlier().count() >= MAX_REPLIES_EACH {
            return self.decline(person, words, console, notice::too_many_replies(code));
        }
        if query.approval.is_some() {
            return self.decide(person, query, words, console);
        }
        if private && !query.takes_private(self.has_model()) {
            return self.decline(person, words, console, notice::private_needs_model(code));
        }
        match self.resolve(&query, &words) {
            Ok(text) => words.text = text,
            Err(reason) => return self.decline(person, words, console, reason),
        }
        if query.is_open() && words.delayed.is_some_and(|sent| sent > query.deadline) {
            query = self.end_unanswered(query, Outcome::TimedOut);
        }

        let taken = query.would_take(&by, corrects);
        // Nobody needs to be told that they have answered a follow-up twice over.
        let is_follow_up =
            matches!(query.waiter, Waiter::FollowUp { .. }) && taken != Taken::Unused;
        if console.is_none() && words.agent.is_none() && !is_follow_up {
            let acknowledgement = acknowledge(&query, &words.text, taken, private);
            self.say_about(&query, About::Notice, &by, acknowledgement);
        }
        self.add_reply(&mut query, &by, Words { private, ..words }, taken);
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

    /// The answer that the words stand for: a number picks an option, and "ok" keeps a draft.
    fn resolve(&self, query: &Query, words: &Words) -> Result<String, String> {
        let Question { kind, options, draft, .. } = &query.question;
        match (draft.as_ref().filter(|_| *kind == Kind::Correction), self.decision(words)) {
            (Some(draft), Some((Decision::Approve, _))) => return Ok(draft.clone()),
            // A model knows a refusal when it reads one. A workflow would go on with that word.
            (Some(_), Some((Decision::Reject, ""))) if query.run().is_some() => {
                return Err(notice::undecided(query.code, notice::how_to_correct()));
            }
            _ => {}
        }
        if words.decision.is_some() {
            return Err(notice::takes_no_decision(query.code));
        }
        match prompt::option(options, &words.text) {
            Some(option) => Ok(option.clone()),
            None if !options.is_empty() && mention::number(&words.text).is_some() => {
                Err(notice::no_such_option(query.code, options.len()))
            }
            None => Ok(words.text.clone()),
        }
    }

    pub(super) fn add_reply(
        &mut self,
        query: &mut Query,
        by: &BareJid,
        words: Words,
        taken: Taken,
    ) {
        let Words { id, text, private, delayed, agent, corrects, .. } = words;
        // Clients name the first of a chain of corrections, which may have been no reply itself.
        let names = id.iter().chain(&corrects);
        self.changes.replies.extend(names.map(|id| (by.clone(), id.clone(), query.code)));
        query.replies.push(Reply {
            id,
            by: by.clone(),
            at: delayed.unwrap_or(self.now),
            text,
            private,
            taken,
            corrects,
            agent,
        });
    }

    /// Tells a console that its message has been acted on.
    pub(super) fn accept(&mut self, words: &Words, console: &Jid) {
        if let Some(id) = words.id.clone() {
            self.push(&Push::Accepted { id }, console);
        }
    }

    pub(super) fn decline(
        &mut self,
        person: &mut Person,
        words: Words,
        console: Option<&Jid>,
        reason: String,
    ) {
        match console.zip(words.id) {
            Some((console, id)) => {
                // If the refusal is missed and the answer sent again, it is refused again.
                self.changes.received = None;
                self.push(&Push::Declined { id, reason }, console)
            }
            None => self.nudge(person, reason),
        }
    }
}

/// The answer in a `/save`, if the user is to get it too: as the first, or as a correction.
fn answer_in_save(query: &Query, by: &BareJid, words: &Words) -> Option<String> {
    let typed = Typed::read(&words.text).ok().filter(|_| words.verb == Some(Verb::Save))?;
    let answer = typed.answer.filter(|_| query.approval.is_none())?;
    let corrected = words.corrects.as_ref().and_then(|id| query.reply_named(by, id));
    let taken = query.would_take(by, corrected.is_some_and(|reply| reply.text != answer));
    matches!(taken, Taken::Answer | Taken::Late | Taken::Correction).then(|| answer.to_owned())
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
