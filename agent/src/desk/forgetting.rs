//! What people wrote is erased when they or the operator ask, or when it has been kept long enough.
//! History is never erased.

use handraise_xmpp::{BareJid, Code};
use jiff::Timestamp;

use super::{Desk, Sequel};
use crate::{
    conversation::{Conversation, Key},
    person::Person,
    quarantine::Subject,
    route::signed,
};

/// How many records one event erases for their age.
pub(crate) const PRUNED_AT_ONCE: usize = 200;

impl Desk<'_> {
    /// Erases all of a user's conversations with this agent. Returns false, and changes nothing,
    /// while a tool runs for them, since people must still be told how that ends.
    pub(super) fn forget(&mut self, user: &mut Person) -> bool {
        let keys = self.records.conversations_of(&user.jid);
        if keys.iter().any(|key| !self.conversation(key).jobs.is_empty()) {
            return false;
        }
        for key in keys {
            self.with_conversation(&key, |desk, conversation| {
                conversation.errand.iter_mut().for_each(|errand| errand.is_withdrawn = true);
                desk.start_afresh(conversation);
                desk.erase_conversation(conversation);
            });
        }
        self.records.queries_of(&user.jid).into_iter().for_each(|code| self.erase_query(code));
        self.changes.forgotten = Some(user.jid.clone());
        user.held.clear();
        // The config names members and leads, so what routing knows of them stays.
        if !self.access().is_staff(&user.jid) {
            let Person { jid, allowance, consoles, .. } = user.clone();
            *user = Person { allowance, consoles, is_forgotten: true, ..Person::new(jid) };
        }
        true
    }

    /// Takes out the records of people who have just been forgotten. That must not be a way round
    /// the limit on messages, so a count that is close to it stays for another hour or two.
    pub(super) fn remove_forgotten(&mut self) {
        let (now, limit) = (self.now, self.rules.limits.messages_per_minute);
        let gone = self.changes.people.extract_if(.., |_, person| {
            person.is_forgotten && !person.allowance.is_half_used(now, limit)
        });
        self.changes.removed_people.extend(gone.map(|(jid, _)| jid));
    }

    pub(super) fn erase_conversation(&mut self, conversation: &mut Conversation) {
        let key = conversation.key.clone();
        *conversation = Conversation::new(key.clone(), self.now);
        self.changes.erased.push((key.clone(), i64::MAX.unsigned_abs()));
        self.changes.discarded.push(Subject::Conversation(key));
    }

    pub(super) fn erase_query(&mut self, code: Code) {
        match self.query(code) {
            Some(mut query) if !query.is_open() => {
                query.erase();
                self.save_query(query);
            }
            // Its conversation could not be read, or it cannot be read itself.
            _ => self.discard_query(code),
        }
    }

    /// Erases some of what is older than the operator keeps.
    pub(super) fn prune(&mut self) {
        let Some(before) = self.rules.keep_for.map(|time| self.now - signed(time)) else { return };
        let (keys, codes) = self.records.older_than(before, PRUNED_AT_ONCE);
        let people = self.records.people_older_than(before, PRUNED_AT_ONCE);
        self.changes.has_more_to_prune =
            [keys.len(), codes.len(), people.len()].contains(&PRUNED_AT_ONCE);
        self.then(codes, Sequel::PruneQuery);
        self.then(keys, |key| Sequel::PruneConversation(key, before));
        self.then(people, |jid| Sequel::PrunePerson(jid, before));
    }

    pub(super) fn prune_conversation(&mut self, key: &Key, before: Timestamp) {
        let is_readable = self.records.conversation(key).is_some();
        self.with_conversation(key, |desk, conversation| {
            let first_kept = desk.records.first_entry_since(key, before).filter(|_| is_readable);
            if first_kept.is_none() && !conversation.is_at_work() && conversation.takeover.is_none()
            {
                return desk.erase_conversation(conversation);
            }
            // What waits for a person is looked at again a period later.
            let (position, began) = first_kept.unwrap_or((conversation.length, desk.now));
            (conversation.start, conversation.began) =
                (conversation.start.max(position), Some(began));
            (conversation.summary, conversation.summarising) = (None, None);
            conversation.attachments.retain(|(_, sent)| *sent >= before);
            desk.changes.erased.push((key.clone(), position));
        });
    }

    pub(super) fn prune_person(&mut self, jid: &BareJid, before: Timestamp) {
        let mut person = self.person(jid);
        person.held.retain(|held| held.at >= before);
        let is_active = person.last_wrote.max(person.console_seen) >= Some(before)
            || person.errands.iter().any(|errand| self.conversation(errand).is_at_work());
        match is_active || self.access().is_staff(jid) {
            true => self.save_person(person),
            false => self.changes.removed_people.push(person.jid),
        }
    }

    /// The operator's command.
    pub(super) fn forget_for_operator(&mut self, user: &BareJid) {
        let mut person = self.person(user);
        if self.forget(&mut person) {
            self.save_person(person);
        }
    }
}
