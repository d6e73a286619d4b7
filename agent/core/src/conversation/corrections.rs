//! A user corrects a message (XEP-0308). That amends what they wrote, and never does the work again:
//! no second query is opened, and no tool or workflow runs twice.

use super::conversations::Conversations;
use super::user_turn::RecentMessage;
use super::{Activity, Conversation, forwarding, model_turn, talking};
use crate::model::prompt;
use crate::model::transcript::Entry;
use crate::notice;
use crate::query::answers;
use crate::rules::screen::{self, Side};
use crate::rules::team::Team;

/// A new text for one of the user's recent messages.
pub(crate) struct Correction<'c> {
    /// The id of the message that is corrected, and that of the correction itself.
    pub of: &'c str,
    pub id: Option<&'c String>,
    pub text: &'c str,
    /// The team that a corrected `!human` names.
    pub team: Option<&'c Team>,
}

/// The message with this id, if it is one of the user's latest and has been acted on.
pub(crate) fn recent_message<'c>(
    conversation: &'c Conversation,
    id: &str,
) -> Option<&'c RecentMessage> {
    conversation.turn.recent.iter().rfind(|message| message.id == id)
}

pub(crate) fn correct(cx: &Conversations, conversation: &mut Conversation, correction: Correction) {
    let Correction { of, id, text, team } = correction;
    let redacted = screen::redacted(&cx.rules.screens, Side::User, text);
    let text = redacted.as_deref().unwrap_or(text);
    if let Some(takeover) = cx.takeovers.of(&conversation.id) {
        return talking::user_wrote(cx, conversation, &takeover, text.into());
    }
    let Some(at) = conversation.turn.recent.iter().rposition(|message| message.id == of) else {
        return;
    };
    let (original, is_latest) =
        (conversation.turn.recent[at].clone(), at + 1 == conversation.turn.recent.len());
    let (old, entry) =
        (current_text(cx, conversation, &original), Some(conversation.transcript.end));
    conversation.turn.recent[at].entry = entry;
    // Some clients name the last correction, and others the first message.
    if let Some(id) = id.cloned() {
        conversation.turn.remember(at, RecentMessage { id, entry, ..original.clone() });
    }
    let shown = format!("{}{text}", prompt::CORRECTION);
    // `!human` with no text stood for their earlier words, so what it now says is added to those.
    let (old, text) = match &conversation.turn.words {
        _ if !(old.is_empty() && original.is_command && is_latest) => (old, text.to_owned()),
        words if *words == cx.rules.render(&notice::wants_a_person()) => {
            (words.clone(), text.to_owned())
        }
        words => (words.clone(), format!("{words}\n{text}").trim().to_owned()),
    };
    let text = text.as_str();
    conversation.active_at = Some(cx.now);
    conversation.turn.words = answers::replace_message(&conversation.turn.words, &old, text);
    cx.append(conversation, Entry::User(shown.as_str().into()));

    let mut amended = cx.open_queries(conversation);
    amended.retain(|query| {
        !text.is_empty() && answers::correct_users_words(cx.queries, query.clone(), &old, text)
    });
    let is_picking = conversation.model.activity == Activity::PickingTeam;
    // A model that has only talked so far can as well reply to what was meant.
    let has_done_nothing = !original.has_acted && !original.is_command && is_latest;
    match (amended.first(), team) {
        (Some(query), Some(team)) if query.team() != team.name => {
            cx.tell_user(conversation, notice::correction_keeps_team(query.team()))
        }
        (Some(_), _) => cx.tell_user(conversation, notice::correction_passed_on()),
        (None, Some(team)) if is_picking => forwarding::forward(cx, conversation, team),
        _ if has_done_nothing && cx.rules.has_model() && !is_picking => {
            model_turn::think(cx, conversation)
        }
        _ => cx.tell_user(conversation, notice::correction_noted()),
    }
}

/// What a recent message says, as it was last corrected.
fn current_text(
    cx: &Conversations,
    conversation: &Conversation,
    message: &RecentMessage,
) -> String {
    match message.entry.and_then(|at| cx.records.entries(&conversation.id, at..at + 1).pop()) {
        Some(Entry::User(content)) => {
            content.text().trim_start_matches(prompt::CORRECTION).to_owned()
        }
        _ => String::new(),
    }
}
