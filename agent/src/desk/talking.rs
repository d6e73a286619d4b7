//! An expert takes over a conversation, talks to the user under their own name, and hands back.
//! Meanwhile the model is silent; afterwards it knows what was said.

use handraise_xmpp::{
    BareJid,
    card::{NoteKind, Outcome},
    outgoing::Human,
};
use jiff::SignedDuration;

use super::{Desk, Effect, acting::Acted, reporting::Model};
use crate::{
    conversation::{Activity, Conversation, Takeover},
    history::What,
    intent::Response,
    notice,
    person::{Person, Talk},
    prompt,
    query::{About, Query, Waiter},
    route::{Pause, signed},
    transcript::{Entry, Source},
};

/// How long after a query's end its conversation can still be taken over.
const AFTERWARDS: SignedDuration = SignedDuration::from_hours(1);

impl Desk<'_> {
    pub(super) fn take_over(
        &mut self,
        conversation: &mut Conversation,
        query: &mut Query,
        person: &mut Person,
    ) -> Acted {
        let (code, by) = (query.code, person.jid.clone());
        let is_stale = query.end().is_some_and(|end| {
            self.now.duration_since(end.at) > AFTERWARDS
                || matches!(end.outcome, Outcome::Withdrawn { .. })
        });
        match &conversation.takeover {
            _ if is_stale => return Err(notice::has_ended(code)),
            _ if conversation.errand.is_some() => return Err(notice::not_their_chat(code)),
            _ if conversation.user == by => return Err(notice::user_out_of_reach(code)),
            Some(other) => return Err(notice::already_taken_over(&other.by)),
            None if person.talk.is_some() => return Err(notice::hand_back_first()),
            None => {}
        }
        let until = self.now + signed(self.rules.takeover_idle);
        conversation.takeover = Some(Takeover {
            by: by.clone(),
            query: code,
            from: conversation.length,
            until,
            spoke: false,
        });
        person.talk = Some(Talk::new(code, false));
        query.taken_over_by = Some(by.clone());
        if query.is_open() {
            self.withdraw_follow_up(conversation, query);
            self.take_in_hand(query, &by);
            self.stop_clock(query, Pause::TakenOver, until);
        }
        self.record(code, What::TakenOver, Some(&by));
        conversation.activity = Activity::Idle;
        self.effects.push(Effect::Rethink(conversation.key.clone()));
        let model = if self.has_model() { Model::Busy } else { Model::Down };
        self.tell_all(conversation, Vec::new(), model);
        self.say(&conversation.user, notice::joined(&by, query.team_of(&by)));
        let idle = notice::span(signed(self.rules.takeover_idle));
        Ok(notice::you_took_over(&conversation.user, code, idle))
    }

    /// The expert writes to the user.
    pub(super) fn talk(&mut self, person: &mut Person, mut query: Query, line: &Response) {
        if line.private {
            return self.decline(person, line, notice::talk_is_not_private());
        }
        let (by, until) = (person.jid.clone(), self.now + signed(self.rules.takeover_idle));
        // Two bots could otherwise talk through the agent for ever.
        if line.console.is_none() && !self.is_within_limits(person) {
            return;
        }
        person.talk = Some(Talk::new(query.code, line.console.is_none()));
        self.with_conversation(&query.conversation.clone(), |desk, conversation| {
            if let Some(takeover) = &mut conversation.takeover {
                (takeover.until, takeover.spoke) = (until, true);
            }
            (conversation.unanswered, conversation.active_at) = (false, Some(desk.now));
            desk.add_aside(conversation, prompt::said(&by, &line.text), Source::Person(by.clone()));
            let human = Human { query: query.code, by: by.clone(), late: false };
            let said = notice::expert_says(&by, notice::quote(&line.text));
            desk.say_vouching(&conversation.user, said, vec![human]);
        });
        if query.is_open() {
            self.stop_clock(&mut query, Pause::TakenOver, until);
        }
        match line.console {
            Some(_) => self.accept(line),
            None => self.say_about(&query, About::Notice, &by, notice::sent_to(&query.user)),
        }
        self.save_query(query);
    }

    /// The user writes to the expert.
    pub(super) fn talk_back(
        &mut self,
        conversation: &mut Conversation,
        takeover: &Takeover,
        text: &str,
    ) {
        conversation.active_at = Some(self.now);
        conversation.add_words(text);
        self.append(conversation, Entry::User(text.to_owned()));
        let Some(query) = self.query(takeover.query) else { return };
        let expert = self.person(&takeover.by);
        if expert.talk.as_ref().is_some_and(|talk| talk.in_chat) || !expert.has_console(self.now) {
            let line = notice::user_says(&conversation.user, query.code, notice::quote(text));
            self.say_about(&query, About::Notice, &takeover.by, line);
        }
        // Its card tells a console that there is more to read.
        self.save_query(query);
    }

    pub(super) fn hand_back(&mut self, person: &mut Person) -> Acted {
        let query = person.talk.take().and_then(|talk| self.query(talk.query));
        let query = query.ok_or_else(notice::nothing_taken_over)?;
        self.with_conversation(&query.conversation, |desk, conversation| {
            desk.end_takeover(conversation, true)
        });
        Ok(notice::you_handed_back(&query.user))
    }

    /// Ends a take-over that its expert did not end, and tells them why.
    pub(super) fn break_off(
        &mut self,
        conversation: &mut Conversation,
        why: impl FnOnce(&BareJid) -> String,
    ) {
        let Some(Takeover { by, query, .. }) = conversation.takeover.clone() else { return };
        self.save_person(Person { talk: None, lost_talk: Some(query), ..self.person(&by) });
        self.say(&by, why(&conversation.user));
        self.end_takeover(conversation, false);
    }

    /// Only an expert who hands back has finished. After any other end the query goes on.
    fn end_takeover(&mut self, conversation: &mut Conversation, is_finished: bool) {
        let Some(Takeover { by, query, spoke, .. }) = conversation.takeover.take() else { return };
        let Some(mut query) = self.query(query) else { return };
        (query.taken_over_by, query.entries.end) = (None, conversation.length);
        self.record(query.code, What::HandedBack, Some(&by));
        self.say(&conversation.user, notice::left(&by));
        self.freed.insert(by.clone());
        match query.waiter.clone() {
            _ if !query.is_open() => self.save_query(query),
            // What they said was their answer.
            Waiter::Call(call) if spoke && is_finished => {
                self.end(&mut query, Outcome::Answered { by: by.clone() });
                conversation.open.retain(|open| open.code != query.code);
                conversation.expert = Some(by.clone());
                self.add_result(conversation, &call, prompt::talked(&by));
                self.save_query(query);
            }
            _ => {
                // With no model, what the user wrote meanwhile would become a second query.
                if !self.has_model() && std::mem::take(&mut conversation.unanswered) {
                    self.add_note(
                        &mut query,
                        &conversation.user,
                        NoteKind::Reply,
                        &conversation.words,
                    );
                }
                self.start_clock(&mut query);
                self.drop_claim(&mut query, &by, What::Released);
                self.dispatch(conversation, query);
            }
        }
        if conversation.unanswered {
            self.think(conversation);
        }
    }
}
