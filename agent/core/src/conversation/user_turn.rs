//! The user writes. Messages that they send before any response make one turn.

use handraise_protocol::{MAX_TEXT, card::PastStep};
use jiff::{SignedDuration, Timestamp};

use super::conversations::Conversations;
use super::{
    Activity, Conversation, forwarding, image_links, model_turn, push_latest, talking, tally,
};
use crate::model::transcript::{ContentPart, Entry, MessageContent};
use crate::notice;
use crate::rules::screen::{self, Side};

const RECENT_MESSAGES: usize = 5;
/// A sender chooses a message's id and a file's address, and the conversation is stored with them.
const LONGEST_ID: usize = 256;
pub(super) const LONGEST_ADDRESS: usize = 2048;
const ATTACHMENTS: usize = 5;
const ATTACHMENTS_LAST: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Debug, Default)]
pub struct UserTurn {
    /// What the user wrote in their latest turn, and whether that still awaits a response.
    pub words: String,
    pub is_unanswered: bool,
    /// Whether those words came with `!human`, and have yet to go to a team.
    pub wants_person: bool,
    /// Whether that was `!human urgent`.
    pub is_urgent: bool,
    /// How often the model has called tools since then, and what those returned.
    pub rounds: u32,
    pub steps: Vec<PastStep>,
    /// Their latest messages that set something going, in case they correct one.
    pub recent: Vec<RecentMessage>,
    /// The addresses of the files that they have sent lately, each with its time.
    pub attachments: Vec<(String, Timestamp)>,
}

#[derive(Clone, Debug)]
pub struct RecentMessage {
    pub id: String,
    /// Where its text is in the transcript, if it had any.
    pub entry: Option<u64>,
    /// Whether it was `!human` or `!run`.
    pub is_command: bool,
    /// Whether the model has called a tool since.
    pub has_acted: bool,
}

impl UserTurn {
    /// The latest words, and under them the files that were sent before. Only people can open those.
    pub(super) fn words_with_attachments(&self, now: Timestamp) -> String {
        let files = self.attachments.iter().filter(|(address, sent)| {
            now.duration_since(*sent) < ATTACHMENTS_LAST && !self.words.contains(address)
        });
        let lines = files.map(|(address, _)| address.as_str());
        [self.words.as_str()].into_iter().chain(lines).collect::<Vec<_>>().join("\n")
    }

    pub(super) fn remember(&mut self, at: usize, message: RecentMessage) {
        if message.id.len() <= LONGEST_ID {
            self.recent.insert(at, message);
            self.recent.drain(..self.recent.len().saturating_sub(RECENT_MESSAGES));
        }
    }
}

/// A message of the user's own, which is for the model unless a person or a menu is waiting for it.
pub(crate) fn user_wrote(
    cx: &Conversations,
    conversation: &mut Conversation,
    content: MessageContent,
    id: Option<&String>,
) {
    remembering(cx, conversation, id, false, |conversation| {
        for address in content.files().filter(|address| address.len() <= LONGEST_ADDRESS) {
            push_latest(&mut conversation.turn.attachments, (address.clone(), cx.now), ATTACHMENTS);
        }
        if let Some(takeover) = cx.takeovers.of(&conversation.id) {
            return talking::user_wrote(cx, conversation, &takeover, content);
        }
        if conversation.model.activity == Activity::PickingTeam
            && forwarding::pick_team(cx, conversation, &content)
        {
            return;
        }
        let is_passed_on = talking::add_to_reply(cx, conversation, &content.text());
        add(cx, conversation, content);
        if is_passed_on && !cx.rules.has_model() {
            conversation.turn.is_unanswered = false;
            return cx.tell_user(conversation, notice::added_to_reply());
        }
        model_turn::think(cx, conversation);
    });
}

/// Does what a message asks, and remembers the message in case it is corrected.
pub(super) fn remembering<T>(
    cx: &Conversations,
    conversation: &mut Conversation,
    id: Option<&String>,
    is_command: bool,
    work: impl FnOnce(&mut Conversation) -> T,
) -> T {
    tally::user_acted(cx, conversation);
    let from = conversation.transcript.end;
    let result = work(conversation);
    if let Some(id) = id.filter(|_| !is_command || conversation.is_at_work()).cloned() {
        let (entry, at) =
            ((from < conversation.transcript.end).then_some(from), conversation.turn.recent.len());
        conversation.turn.remember(at, RecentMessage { id, entry, is_command, has_acted: false });
    }
    result
}

/// Adds a message to the user's turn and to the transcript.
pub(super) fn add(
    cx: &Conversations,
    conversation: &mut Conversation,
    mut content: MessageContent,
) {
    conversation.active_at = Some(cx.now);
    // Most messages are redacted as they arrive. An expert's is known to be a user's only here.
    for part in &mut content.0 {
        if let ContentPart::Text(text) = part
            && let Some(redacted) = screen::redacted(&cx.rules.screens, Side::User, text)
        {
            *text = redacted;
        }
    }
    image_links::take_from(cx, conversation, &mut content);
    add_words(conversation, &content.text());
    cx.append(conversation, Entry::User(content));
}

pub(super) fn add_words(conversation: &mut Conversation, text: &str) {
    let turn = &mut conversation.turn;
    if turn.is_unanswered && turn.words.len() + text.len() < MAX_TEXT {
        turn.words.push('\n');
    } else {
        turn.words.clear();
        turn.steps.clear();
        conversation.reuse.offers.clear();
    }
    turn.words.push_str(text);
    (turn.is_unanswered, turn.rounds) = (true, 0);
}
