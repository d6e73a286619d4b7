//! Someone who was asked replies to a query. The first reply ends it; later ones are late answers,
//! additions or corrections, or go unused. The writer is always told which.

use handraise_xmpp::{
    Jid,
    card::{Outcome, Reply, Taken},
    console::Declined,
};

use super::Desk;
use crate::{
    notice,
    person::{Person, Words},
    query::{About, Query},
};

/// Limits never block a reply, so this is what stops a bot that answers each acknowledgement.
const MAX_REPLIES_EACH: usize = 10;

impl Desk<'_> {
    /// A console learns what became of its reply from the card, so it needs no acknowledgement.
    pub(super) fn take_reply(
        &mut self,
        person: &mut Person,
        mut query: Query,
        words: Words,
        console: Option<&Jid>,
    ) {
        let (code, by) = (query.code, person.jid.clone());
        let earlier = || query.replies.iter().filter(|reply| reply.by == by);
        // A console may send an answer again long after the inbox has forgotten it.
        if console.is_some()
            && earlier().any(|reply| reply.id == words.id && reply.text == words.text)
        {
            return;
        }
        if earlier().count() >= MAX_REPLIES_EACH {
            return self.decline(person, words, console, notice::too_many_replies(code));
        }
        let corrected = earlier().find(|reply| reply.id.is_some() && reply.id == words.corrects);
        let private = words.private || corrected.is_some_and(|reply| reply.private);
        let corrects = corrected.is_some();
        if private && !self.has_model {
            return self.decline(person, words, console, notice::private_needs_model(code));
        }
        if query.is_open() && words.delayed.is_some_and(|sent| sent > query.deadline) {
            query = self.end_unanswered(query, Outcome::TimedOut);
        }

        let taken = query.would_take(&by, corrects);
        if console.is_none() {
            let acknowledgement = acknowledge(&query, &words.text, taken, private);
            self.say_about(&query, About::Notice, &by, acknowledgement);
        }
        self.changes.replies.extend(words.id.clone().map(|id| (by.clone(), id, code)));
        let at = words.delayed.unwrap_or(self.now);
        query.replies.push(Reply {
            id: words.id,
            by: by.clone(),
            at,
            text: words.text,
            private,
            taken,
        });
        match taken {
            Taken::Answer => self.end(&mut query, Outcome::Answered { by }),
            Taken::Late => self.record(code, "late_answer", Some(&by)),
            Taken::Addition => self.record(code, "addition", Some(&by)),
            Taken::Correction => self.record(code, "correction", Some(&by)),
            Taken::Unused => self.record(code, "unused_answer", Some(&by)),
        }
        self.save_query(query.clone());
        if taken != Taken::Unused {
            self.with_conversation(&query.user, |desk, conversation| {
                desk.pass_on(conversation, &query, Some(query.replies.len() - 1));
            });
        }
    }

    fn decline(
        &mut self,
        person: &mut Person,
        words: Words,
        console: Option<&Jid>,
        reason: String,
    ) {
        // If the refusal is missed and the answer sent again, it is refused again.
        self.changes.received = None;
        match console.zip(words.id) {
            Some((console, id)) => self.push(&Declined { id, reason }, console),
            None => self.nudge(person, reason),
        }
    }
}

fn acknowledge(query: &Query, text: &str, taken: Taken, private: bool) -> String {
    let (code, text) = (query.code, notice::excerpt(text));
    let took = match (taken, query.answered_by()) {
        (Taken::Answer, _) => notice::took_answer(code, text),
        (Taken::Late, _) => notice::took_late(code, text),
        (Taken::Addition, _) => notice::took_addition(code, text),
        (Taken::Correction, _) => notice::took_correction(code, text),
        (Taken::Unused, Some(first)) => return notice::beaten(code, first),
        (Taken::Unused, None) => return notice::was_withdrawn(code),
    };
    if private { format!("{took} {}", notice::kept_private()) } else { took }
}
