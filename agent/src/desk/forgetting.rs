//! What people wrote is erased when they or the operator ask, or when it has been kept long enough.
//! History is never erased.

use handraise_xmpp::BareJid;

use super::Desk;
use crate::{conversation::Conversation, person::Person, route::signed};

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
        user.held.clear();
        true
    }

    /// Its count of entries and of model calls goes on, so that nothing under way is taken for new.
    fn erase_conversation(&mut self, conversation: &mut Conversation) {
        let Conversation { length, generation, .. } = *conversation;
        *conversation = Conversation {
            start: length,
            length,
            generation,
            ..Conversation::new(conversation.key.clone())
        };
        self.changes.erased.push((conversation.key.clone(), length));
    }

    fn erase_query(&mut self, code: handraise_xmpp::Code) {
        if let Some(mut query) = self.query(code).filter(|query| !query.is_open()) {
            query.erase();
            self.save_query(query);
        }
    }

    /// Erases some of what is older than the operator keeps.
    pub(super) fn prune(&mut self) {
        let Some(before) = self.rules.keep_for.map(|time| self.now - signed(time)) else { return };
        for mut person in self.records.holding_since(before) {
            person.held.retain(|held| held.at >= before);
            self.save_person(person);
        }
        let (keys, codes) = self.records.older_than(before, PRUNED_AT_ONCE);
        self.changes.has_more_to_prune = keys.len().max(codes.len()) == PRUNED_AT_ONCE;
        codes.into_iter().for_each(|code| self.erase_query(code));
        for key in keys {
            self.with_conversation(&key, |desk, conversation| {
                let first_kept = desk.records.first_entry_since(&key, before);
                if first_kept.is_none()
                    && !conversation.is_at_work()
                    && conversation.takeover.is_none()
                {
                    return desk.erase_conversation(conversation);
                }
                // What waits for a person is looked at again a period later.
                let (position, began) = first_kept.unwrap_or((conversation.length, desk.now));
                (conversation.start, conversation.began) =
                    (conversation.start.max(position), Some(began));
                (conversation.summary, conversation.summarising) = (None, None);
                desk.changes.erased.push((key.clone(), position));
            });
        }
    }

    /// The operator's command.
    pub(super) fn forget_for_operator(&mut self, user: &BareJid) {
        let mut person = self.person(user);
        self.changes.is_refused = !self.forget(&mut person);
        if self.records.person(user).is_some() {
            self.save_person(person);
        }
    }
}
