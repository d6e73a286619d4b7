//! A conversation that outgrows the model's context is summarised.

use handraise_protocol::{ConversationId, text::clip};
use jiff::{SignedDuration, Timestamp};

use super::conversations::{Conversations, Task};
use super::{Conversation, images};
use crate::model::prompt;
use crate::model::transcript::Entry;
use crate::text::unmarked;

/// A summary that has not come after this long was lost in a restart, or has failed.
const SUMMARY_TIME: SignedDuration = SignedDuration::from_mins(5);
const SUMMARISED_AT_ONCE: u64 = 2_000;

/// The model is summarising the entries before `until`, which take so many bytes.
#[derive(Clone, Copy, Debug)]
pub struct Summarising {
    pub since: Timestamp,
    pub until: u64,
    pub bytes: usize,
}

/// Starts before the context is full, so that nothing drops out of it meanwhile. `real_size` is
/// what the model's server has been found to take, if that is less than the config says.
pub(super) fn summarise_if_long(
    cx: &Conversations,
    conversation: &mut Conversation,
    real_size: Option<usize>,
) {
    let Some(configured) = cx.rules.window_bytes else { return };
    let context_size = real_size.map_or(configured, |real| real.min(configured));
    let images = images::context_size(cx.rules, conversation, context_size);
    let transcript = &mut conversation.transcript;
    let is_under_way =
        transcript.summarising.is_some_and(|own| cx.now.duration_since(own.since) < SUMMARY_TIME);
    if is_under_way || transcript.bytes + images <= context_size * 3 / 4 {
        return;
    }
    let from = transcript.shown_from().max(transcript.end.saturating_sub(SUMMARISED_AT_ONCE));
    let entries = cx.records.entries(&conversation.id, from..transcript.end);
    let Some(split) = how_many_to_summarise(&entries, context_size) else { return };
    let left: usize = entries[split..].iter().map(|entry| entry.size(configured)).sum();
    transcript.summarising = Some(Summarising {
        since: cx.now,
        until: from + split as u64,
        bytes: transcript.bytes.saturating_sub(left),
    });
    let prompt = prompt::summarise(
        transcript.summary.as_ref().map(|(_, text)| text.as_str()),
        &entries[..split],
        context_size,
    );
    cx.start(conversation, Task::Summarise { since: cx.now, prompt });
}

/// The newest third of the context stays word for word, and starts with something that the user
/// wrote. If the rest is more than one request can hold, its oldest part goes first.
fn how_many_to_summarise(entries: &[Entry], context_size: usize) -> Option<usize> {
    let is_user = |at: &usize| matches!(entries[*at], Entry::User(_));
    let (mut kept, mut taken) = (0, 0);
    let split = (1..entries.len()).rfind(|at| {
        kept += entries[*at].size(context_size);
        kept > context_size / 3 && is_user(at)
    })?;
    let fitting = entries[..split].iter().take_while(|entry| {
        taken += entry.size(context_size);
        taken <= context_size * 2 / 3
    });
    Some((1..=fitting.count()).rfind(is_user).or((1..split).find(is_user)).unwrap_or(split))
}

/// The model has written the summary that was asked for at that time.
pub(crate) fn summarised(cx: &Conversations, id: &ConversationId, since: Timestamp, summary: &str) {
    cx.update(id, |Conversation { transcript, .. }| {
        if let Some(done) = transcript.summarising.take_if(|own| own.since == since) {
            let most = cx.rules.window_bytes.unwrap_or(0) / 8;
            transcript.summary = Some((done.until, clip(&unmarked(summary), most)));
            transcript.bytes = transcript.bytes.saturating_sub(done.bytes);
        }
    });
}
