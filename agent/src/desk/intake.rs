//! A person's message arrives. It acts once, and always gets a response or a reason.
//! `allow` and the limits are checked only after it is known not to be a reply to a query.

use handraise_xmpp::{
    BareJid, MAX_TEXT,
    console::Push,
    incoming::{Message, Reference},
    outgoing,
    presence::Presence,
};

use super::{Desk, Effect, matching::Meaning, rooms};
use crate::{
    allowance::Verdict,
    conversation::Key,
    notice,
    person::{Availability, Person, Words},
    prompt,
    query::About,
    settings::Rules,
    store::Received,
};

impl Desk<'_> {
    pub(super) fn receive(&mut self, message: &Message) {
        match (self.rules.is_room(&message.from.to_bare()), message.in_room) {
            (false, false) => self.take_message(message),
            (true, true) => self.addressed(message).iter().for_each(|own| self.take_message(own)),
            // A reply to a whisper would go to the whole room.
            _ => {}
        }
    }

    fn take_message(&mut self, message: &Message) {
        let sender = message.from.to_bare();
        let received = Received::of(message);
        if !received.as_ref().is_some_and(|received| self.records.has_received(received)) {
            self.changes.received = received;
            let mut person = self.person(&sender);
            match &message.agent {
                Some(said) => self.hear_agent(&mut person, message, said),
                None => self.respond(&mut person, message),
            }
            person.lost_talk = None;
            // Their reply may have opened a query that was put to them.
            person.turn = self.person(&sender).turn;
            person.last_wrote = Some(message.delayed.unwrap_or(self.now));
            self.save_person(person);
        } else if let Some(id) = message.id.clone().filter(|_| message.names.is_some())
            && self.person(&sender).is_console(&message.from, self.now)
        {
            self.push(&Push::Accepted { id }, &message.from);
        }
        if let Some(received) =
            message.id.as_ref().filter(|_| message.wants_receipt && message.agent.is_none())
        {
            self.post_said();
            let (id, pending) = (self.new_id(), self.conversation(&Key::of(&sender)).pending());
            let receipt = outgoing::receipt(&message.from, &id, received, pending);
            self.changes.outbox.push((id, receipt));
        }
        if let Some(id) = message
            .id
            .as_ref()
            .filter(|_| message.wants_marker && message.agent.is_none() && !message.encrypted)
            && self.rules.knows(&sender)
        {
            self.effects.push(Effect::Send(outgoing::displayed(&message.from, id)));
        }
    }

    fn respond(&mut self, person: &mut Person, message: &Message) {
        if message.body.len() > MAX_TEXT {
            return self.nudge(person, notice::too_long());
        }
        if message.encrypted {
            return self.nudge(person, notice::encrypted());
        }
        // Whoever writes while they look offline does not share their presence after all.
        if message.delayed.is_none() && person.availability(self.now) == Availability::Offline {
            person.take_presence(&message.from, Presence::Shared(false));
        }
        self.request_presence_again(person);
        self.forget_old_held(person);
        if let Some(Reference::Retracts(id)) = &message.refers {
            return self.take_back(person, id, Words::of(message));
        }
        let meaning = self.interpret(person, message);
        if !matches!(meaning, Meaning::Nothing) {
            person.asked_which = None;
        }
        match meaning {
            Meaning::Reply(query, words) => {
                let said = |words: &Words| (words.text.clone(), words.decision, words.verb);
                person.held.retain(|held| {
                    said(&held.words) != said(&words) || !held.options.contains(&query.code)
                });
                let on_console = person.is_console(&message.from, self.now);
                self.take_reply(person, *query, words, on_console.then_some(&message.from));
            }
            Meaning::VoteBack(query) => drop(self.take_vote_back(&person.jid, *query)),
            Meaning::Repeat(query) => {
                if self.admit(person, Rules::knows) {
                    self.say_about(
                        &query,
                        About::Request,
                        &person.jid,
                        self.request_text(&query, &person.jid),
                    );
                }
            }
            Meaning::Unclear(words, options) => self.hold(person, words, options),
            Meaning::Choice { choice, private } => self.settle(person, choice, private),
            Meaning::Incomplete(hint) => self.nudge(person, hint),
            Meaning::Command(text) if message.in_room && !rooms::allows(&text) => {
                self.nudge(person, notice::not_in_a_room())
            }
            Meaning::Own if message.in_room => self.own_message(person, &rooms::signed(message)),
            Meaning::Command(text) => self.command(person, &text),
            Meaning::Own if message.is_attachment => {
                self.own_message(person, &prompt::attachment(&message.body));
                self.nudge(person, notice::attachment());
            }
            Meaning::Own => self.own_message(person, &message.body),
            Meaning::Nothing => {}
        }
    }

    pub(super) fn own_message(&mut self, person: &mut Person, text: &str) {
        if self.admit(person, Rules::allows) {
            person.last_about = None;
            self.with_conversation(&Key::of(&person.jid), |desk, conversation| {
                desk.user_wrote(conversation, text.trim());
            });
        }
    }

    /// Counts a message against `allow` and the limits, and gives the reason if it is refused.
    pub(super) fn admit(
        &mut self,
        person: &mut Person,
        may: impl Fn(&Rules, &BareJid) -> bool,
    ) -> bool {
        if !may(self.rules, &person.jid) {
            self.turn_away(person, notice::not_allowed());
            return false;
        }
        let verdict = person.allowance.count(self.now, self.rules.limits.messages_per_minute);
        if verdict == Verdict::Refuse {
            self.say(&person.jid, notice::too_fast());
        }
        verdict == Verdict::Admit
    }

    /// Says what was wrong with a message, as often as the limits allow.
    pub(super) fn nudge(&mut self, person: &mut Person, hint: String) {
        if self.admit(person, Rules::knows) {
            self.say(&person.jid, hint);
        }
    }

    /// Gives a reason once for each burst.
    pub(super) fn turn_away(&mut self, person: &mut Person, reason: String) -> bool {
        let opens_burst = person.allowance.turn_away(self.now);
        if opens_burst {
            self.say(&person.jid, reason);
        }
        opens_burst
    }
}
