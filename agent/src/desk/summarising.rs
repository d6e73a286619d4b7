//! A conversation that outgrows the model's context is summarised.

use handraise_xmpp::text;
use jiff::SignedDuration;

use super::{Desk, Effect, Task};
use crate::{
    conversation::{Conversation, Key, Summarising},
    notice, prompt,
    transcript::Entry,
};

/// A summary that has not come after this long was lost in a restart, or has failed.
const SUMMARY_TIME: SignedDuration = SignedDuration::from_mins(5);
const SUMMARISED_AT_ONCE: u64 = 2_000;

impl Desk<'_> {
    /// Starts before the window is full, so that nothing drops out of it meanwhile.
    /// `real_window` is what the model's server has been found to take, if less than the config says.
    pub(super) fn summarise_if_long(
        &mut self,
        conversation: &mut Conversation,
        real_window: Option<usize>,
    ) {
        let is_under_way = conversation
            .summarising
            .is_some_and(|own| self.now.duration_since(own.since) < SUMMARY_TIME);
        let Some(configured) = self.window_bytes else { return };
        let window = real_window.map_or(configured, |real| real.min(configured));
        if is_under_way || conversation.bytes <= window * 3 / 4 {
            return;
        }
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
        // If that is more than one request can hold, the oldest part goes first, and the rest next time.
        let mut taken = 0;
        let fitting = entries[..split].iter().take_while(|entry| {
            taken += entry.size(window);
            taken <= window * 2 / 3
        });
        let fitting = fitting.count();
        let is_user = |at: &usize| matches!(entries[*at], Entry::User(_));
        let split = (1..=fitting).rfind(is_user).or((1..split).find(is_user)).unwrap_or(split);
        let left: usize = entries[split..].iter().map(|entry| entry.size(configured)).sum();
        let bytes = conversation.bytes.saturating_sub(left);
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
}
