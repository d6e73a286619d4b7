//! A person's message arrives. It acts once, and always gets a response or a reason.
//! `allow` and the limits are checked only after it is known not to be a reply to a query.

use handraise_xmpp::{
    MAX_TEXT,
    card::Decision,
    console::Push,
    incoming::{Message, Reference},
    outgoing,
    presence::Presence,
};

use super::{Desk, Effect, rooms};
use crate::{
    allowance::Verdict,
    conversation::Key,
    intent::{Intent, Response, ResponseKind, mention},
    notice,
    person::{Availability, Person, Words},
    prompt,
    query::{About, Query},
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
            (person.is_forgotten, person.has_no_account) = (false, false);
            match &message.agent {
                Some(said) => self.hear_agent(&mut person, message, said),
                None => self.hear_person(&mut person, message),
            }
            person.lost_talk = None;
            // Their reply may have opened a query that was put to them.
            person.turn = self.person(&sender).turn;
            person.last_wrote = Some(message.delayed.unwrap_or(self.now));
            self.save_person(person);
        } else if let Some(id) = message.id.clone().filter(|_| message.names.is_some())
            && self.is_from_console(&self.person(&sender), message)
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
            && self.access().is_known(&sender)
        {
            self.effects.push(Effect::Send(outgoing::displayed(&message.from, id)));
        }
    }

    fn hear_person(&mut self, person: &mut Person, message: &Message) {
        if message.body.len() > MAX_TEXT {
            return self.nudge(person, notice::too_long());
        }
        if message.encrypted {
            return self.nudge(person, notice::encrypted());
        }
        if message.delayed.is_none() && !self.is_from_console(person, message) {
            self.report_full_store(person);
            // Whoever writes while they look offline does not share their presence after all.
            if person.availability(self.now) == Availability::Offline {
                person.take_presence(&message.from, Presence::Shared(false));
            }
        }
        self.request_presence_again(person);
        self.forget_old_held(person);
        if let Some(Reference::Retracts(id)) = &message.refers {
            return self.take_back(person, id, Words::of(message));
        }
        let is_reply = matches!(message.refers, Some(Reference::RepliesTo(_)));
        let unquoted = mention::unquote(&message.body, is_reply);
        let intent = self.interpret(person, message, &unquoted);
        // It may be the answer to the very query that could not be read.
        if self.records.has_met_unreadable_query() {
            self.changes.is_blocked = true;
            return;
        }
        if !matches!(intent, Intent::Nothing) {
            person.asked_which = None;
            if let Some(decision) = self.yes_or_no(&intent, &unquoted.text) {
                person.last_decision = Some((decision, message.delayed.unwrap_or(self.now)));
            }
        }
        if let Some(Reference::Corrects(id)) = &message.refers
            && let Some(text) = self.correction_in(message, id, &intent)
        {
            return self.correct(person, id, message, &text);
        }
        self.carry_out(person, message, intent);
    }

    /// Whether a message says yes or no, whatever it is for. An edit is a yes.
    fn yes_or_no(&self, intent: &Intent, text: &str) -> Option<Decision> {
        let words = &self.rules.words;
        match intent {
            Intent::Respond(_, response) if response.kind == ResponseKind::Reject => {
                Some(Decision::Reject)
            }
            Intent::Respond(_, response) if response.is_decision() => Some(Decision::Approve),
            _ if words.opens_with_yes(text) => Some(Decision::Approve),
            _ => words.read(text).map(|(decision, _)| decision),
        }
    }

    fn carry_out(&mut self, person: &mut Person, message: &Message, intent: Intent) {
        match intent {
            Intent::Respond(query, response) => {
                // They have sent again, this time with its code, what was being held.
                person.held.retain(|held| {
                    let same =
                        || Response::from_chat(held.words.clone(), &person.jid, &query, self.rules);
                    !held.options.contains(&query.code) || !same().is_same_as(&response)
                });
                self.respond(person, *query, *response);
            }
            Intent::React(query, added) => self.react(person, *query, message, &added),
            Intent::ShowAgain(query) => self.show_again(person, &query),
            Intent::Unclear(words, options) => self.hold(person, words, options),
            Intent::Choose { choice, private } => self.settle(person, choice, private),
            Intent::Refused(reason) => match message.id.clone() {
                Some(id) if message.names.is_some() && self.is_from_console(person, message) => {
                    self.decline_on_console(&message.from, id, reason);
                }
                _ => self.nudge(person, reason),
            },
            Intent::Command(command) if message.in_room && !rooms::allows(&command) => {
                self.nudge(person, notice::not_in_a_room())
            }
            Intent::Command(command) => self.command(person, command, message.id.as_ref()),
            Intent::OwnMessage if message.in_room => {
                self.own_message(person, &rooms::signed(message), None)
            }
            Intent::OwnMessage if let Some(address) = &message.attachment => {
                let caption = message.body.replace(address, "");
                self.own_message(
                    person,
                    &format!("{}\n{}", caption.trim(), prompt::attachment(address)),
                    Some(message),
                );
                self.nudge(person, notice::attachment());
            }
            Intent::OwnMessage => self.own_message(person, &message.body, Some(message)),
            Intent::Nothing => {}
        }
    }

    fn show_again(&mut self, person: &mut Person, query: &Query) {
        if self.admit_known(person) {
            self.say(&person.jid, notice::shown_again(query.code));
            self.say_about(
                query,
                About::Request,
                &person.jid,
                self.request_text(query, &person.jid),
            );
        }
    }

    pub(super) fn own_message(
        &mut self,
        person: &mut Person,
        text: &str,
        message: Option<&Message>,
    ) {
        if !self.admit(person) {
            return;
        }
        person.last_about = None;
        self.with_conversation(&Key::of(&person.jid), |desk, conversation| {
            let from = conversation.length;
            if let Some(address) = message.and_then(|message| message.attachment.as_ref()) {
                conversation.add_attachment(address, desk.now);
            }
            desk.user_wrote(conversation, text.trim());
            conversation.add_recent(message.and_then(|message| message.id.as_ref()), from, false);
        });
    }

    /// Lets a message through if its writer may chat and is within the limits. Else it says why not.
    pub(super) fn admit(&mut self, person: &mut Person) -> bool {
        self.admit_if(self.access().may_chat(&person.jid), person)
    }

    /// The same for what experts and leads may do too.
    pub(super) fn admit_known(&mut self, person: &mut Person) -> bool {
        self.admit_if(self.access().is_known(&person.jid), person)
    }

    fn admit_if(&mut self, is_allowed: bool, person: &mut Person) -> bool {
        if !is_allowed {
            self.turn_away(person, notice::not_allowed());
        }
        is_allowed && self.is_within_limits(person)
    }

    /// Counts a message against the limits, and says so when it is the first past them.
    pub(super) fn is_within_limits(&mut self, person: &mut Person) -> bool {
        let verdict = person.allowance.count(self.now, self.rules.limits.messages_per_minute);
        if verdict == Verdict::Refuse {
            self.say(&person.jid, notice::too_fast());
        }
        verdict == Verdict::Admit
    }

    /// Says what was wrong with a message, as often as the limits allow.
    pub(super) fn nudge(&mut self, person: &mut Person, hint: String) {
        if self.admit_known(person) {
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
