//! Something could not be handled and is in the quarantine. Those whom it concerns are told, and
//! told again if the operator drops it.

use handraise_xmpp::{
    BareJid, Code, Element,
    card::{Outcome, Withdrawal},
    incoming::Incoming,
    iq,
};

use super::{Desk, Effect};
use crate::{
    conversation::{Conversation, Key},
    history::What,
    notice,
    quarantine::Subject,
    query::{Draft, Query, Question, Waiter},
    route::Route,
    store::Outline,
};

const DROPPED: Outcome = Outcome::Withdrawn { cause: Withdrawal::Retracted };

impl Desk<'_> {
    /// Only what has just been kept is answered in a chat. That bounds an exchange with a bot.
    pub(super) fn report_stanza_set_aside(&mut self, stanza: &Element, is_kept: bool) {
        if let Some((request, _)) = iq::Request::read(stanza) {
            return self.effects.push(Effect::Send(request.error("internal-server-error")));
        }
        let Some(Incoming::Message(message)) = Incoming::read(stanza, &self.rules.jid) else {
            return;
        };
        let sender = message.from.to_bare();
        match message.id.clone().filter(|_| message.literal) {
            Some(id) => self.decline_on_console(&message.from, id, notice::message_set_aside()),
            None if is_kept && message.agent.is_none() && self.access().is_known(&sender) => {
                self.say(&sender, notice::message_set_aside());
            }
            None => {}
        }
    }

    pub(super) fn report_query_set_aside(&mut self, code: Code) {
        if let Some(outline) = self.records.outline(code).filter(|outline| outline.is_open) {
            self.tell_people_of(&outline, &notice::query_set_aside(code));
        }
    }

    pub(super) fn report_conversation_set_aside(&mut self, key: &Key) {
        if key.0.is_bare() {
            self.say(&key.0.to_bare(), notice::conversation_set_aside());
        }
    }

    fn tell_people_of(&mut self, query: &Outline, news: &str) {
        let is_expert = |person: &&BareJid| {
            self.access().is_expert(person) && query.user.as_ref() != Some(person)
        };
        let user = query.user.iter().filter(|user| self.access().may_chat(user));
        let people: Vec<_> = query.asked.iter().filter(is_expert).chain(user).collect();
        people.into_iter().for_each(|person| self.say(person, news.to_owned()));
    }

    pub(super) fn discard(&mut self, subject: &Subject) {
        match subject {
            Subject::Query(code) => self.discard_query(*code),
            Subject::Conversation(key) => self.discard_conversation(key),
            _ => self.changes.discarded.push(subject.clone()),
        }
    }

    /// Puts an erased query that has ended in its place, so that its code and its history stay.
    pub(super) fn discard_query(&mut self, code: Code) {
        self.changes.discarded.push(Subject::Query(code));
        let Some(outline) = self.records.outline(code) else { return };
        let user = outline.user.as_ref().unwrap_or(&self.rules.jid);
        let draft = Draft {
            team: outline.team.clone(),
            backups: Vec::new(),
            barred: Vec::new(),
            deadline: self.now,
            question: Question::default(),
            approval: None,
            relay: Default::default(),
            waiter: Waiter::Reply,
        };
        let blank = Conversation::new(Key::of(user), self.now);
        let mut stand_in = Query::open(code, &blank, draft, Route::default(), outline.opened);
        if stand_in.close(DROPPED, self.now) && outline.is_open {
            self.record(code, What::Withdrawn, None);
            self.tell_people_of(&outline, &notice::query_dropped(code));
            self.changes.ended_unread.push(code);
        }
        stand_in.erase();
        self.save_query(stand_in);
        for key in self.records.conversations_of(user) {
            if self.conversation(&key).open.iter().any(|open| open.code == code) {
                self.with_conversation(&key, |_, conversation| {
                    conversation.open.retain(|open| open.code != code)
                });
            }
        }
    }

    /// Its open queries are withdrawn, since nothing is left to go on from their outcomes.
    fn discard_conversation(&mut self, key: &Key) {
        let open = self.records.open_queries().into_iter().filter_map(|code| self.query(code));
        let own: Vec<_> = open.filter(|query| query.conversation == *key).collect();
        let mut conversation = Conversation::new(key.clone(), self.now);
        for mut query in own {
            self.end(&mut query, DROPPED);
            self.say(&query.user, notice::query_dropped(query.code));
            self.save_query(query);
        }
        self.erase_conversation(&mut conversation);
        self.changes.conversations.insert(key.clone(), conversation);
    }
}
