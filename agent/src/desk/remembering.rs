//! A conversation that outgrows the model's context is summarised, and what people wrote is erased
//! when they or the operator ask, or when it has been kept long enough. History is never erased.

use handraise_xmpp::{BareJid, text};
use jiff::SignedDuration;

use super::{Desk, Effect, Task};
use crate::{
    conversation::{Conversation, Key, Summarising},
    notice,
    person::Person,
    prompt,
    route::signed,
    transcript::Entry,
};

/// A summary that has not come after this long was lost in a restart, or has failed.
const SUMMARY_TIME: SignedDuration = SignedDuration::from_mins(5);
/// How many records one event erases for their age.
pub(crate) const PRUNED_AT_ONCE: usize = 200;
const SUMMARISED_AT_ONCE: u64 = 2_000;

impl Desk<'_> {
    /// Starts before the window is full, so that nothing drops out of it meanwhile.
    pub(super) fn summarise_if_long(&mut self, conversation: &mut Conversation) {
        let is_under_way = conversation
            .summarising
            .is_some_and(|own| self.now.duration_since(own.since) < SUMMARY_TIME);
        let Some(window) =
            self.window_bytes.filter(|window| conversation.bytes > window * 3 / 4 && !is_under_way)
        else {
            return;
        };
        let from =
            conversation.shown_from().max(conversation.length.saturating_sub(SUMMARISED_AT_ONCE));
        let entries = self.records.entries(&conversation.key, from..conversation.length);
        // The newest third stays word for word, and starts with something that the user wrote.
        let mut kept = 0;
        let split = entries.iter().rposition(|entry| {
            kept += entry.size(window);
            kept > window / 3 && matches!(entry, Entry::User(_))
        });
        let Some(split) = split.filter(|split| *split > 0) else { return };
        let bytes = conversation
            .bytes
            .saturating_sub(entries[split..].iter().map(|entry| entry.size(window)).sum());
        conversation.summarising =
            Some(Summarising { since: self.now, until: from + split as u64, bytes });
        let prompt = prompt::summarise(
            conversation.summary.as_ref().map(|(_, text)| text.as_str()),
            &entries[..split],
            window,
        );
        self.effects.push(Effect::Start(
            conversation.key.clone(),
            Task::Summarise { since: self.now, prompt },
        ));
    }

    pub(super) fn summarised(&mut self, key: &Key, since: jiff::Timestamp, summary: &str) {
        self.with_conversation(key, |desk, conversation| {
            if let Some(done) = conversation.summarising.take_if(|own| own.since == since) {
                let most = desk.window_bytes.unwrap_or(0) / 8;
                conversation.summary =
                    Some((done.until, text::clip(&notice::unmarked(summary), most)));
                conversation.bytes = conversation.bytes.saturating_sub(done.bytes);
            }
        });
    }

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
