//! A text that may or may not be an answer is kept, until its writer says what it was for.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use handraise_protocol::Code;
use handraise_protocol::card::{Decision, Verb};
use handraise_protocol::message::Message;
use jiff::{SignedDuration, Timestamp};

use super::Person;

/// Past this many texts the writer is probably a bot, and is no longer asked.
const MAX_HELD: usize = 5;
const HELD_FOR: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Debug)]
pub struct HeldText {
    pub typed: ChatText,
    pub at: Timestamp,
    /// The queries that it may be for, in the order that they were numbered.
    pub options: Vec<Code>,
}

/// What someone typed in a chat, with its quotes, its code and its command taken out.
#[derive(Clone, Debug, Default)]
pub struct ChatText {
    /// The id of their message.
    pub id: Option<String>,
    pub text: String,
    pub private: bool,
    /// The decision that a command gave. The text is then its reason or its edit.
    pub decision: Option<Decision>,
    /// The action that a command gave. The text is then what that command takes.
    pub verb: Option<Verb>,
    /// The id of the message that this one corrects.
    pub corrects: Option<String>,
    /// When they sent it, if the server had to keep it for a while.
    pub delayed: Option<Timestamp>,
}

impl HeldText {
    /// Tells its numbered list from that of any other text.
    pub(crate) fn fingerprint(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one((
            self.at.as_second(),
            &self.typed.id,
            &self.options,
        ))
    }
}

impl ChatText {
    pub fn new(message: &Message, text: &str) -> Self {
        Self {
            id: message.id.clone(),
            text: text.to_owned(),
            delayed: message.delayed,
            ..Self::default()
        }
    }

    /// Whether a command says that it is for a query, whatever else it looks like.
    pub fn is_explicit(&self) -> bool {
        self.private || self.decision.is_some() || self.verb.is_some()
    }

    pub fn corrects(&self, earlier: &Self) -> bool {
        self.corrects.is_some() && self.corrects == earlier.id
    }
}

impl Person {
    pub fn held(&self) -> &[HeldText] {
        &self.held
    }

    pub fn asked_which(&self) -> Option<Timestamp> {
        self.asked_which
    }

    /// Keeps the text, or amends the one that it corrects. Returns false if too many are kept.
    pub(crate) fn hold(&mut self, typed: ChatText, options: Vec<Code>, now: Timestamp) -> bool {
        if let Some(at) = self.held.iter().position(|held| typed.corrects(&held.typed)) {
            let mut held = self.held.remove(at);
            (held.typed.text, held.typed.decision, held.typed.verb) =
                (typed.text, typed.decision, typed.verb);
            held.typed.private |= typed.private;
            self.held.push(held);
        } else if self.held.len() < MAX_HELD {
            self.held.push(HeldText { at: typed.delayed.unwrap_or(now), typed, options });
        } else {
            return false;
        }
        true
    }

    pub(crate) fn was_asked_which(&mut self, now: Timestamp) {
        self.asked_which = Some(now);
    }

    pub(crate) fn take_newest_text(&mut self) -> Option<ChatText> {
        self.held.pop().map(|held| held.typed)
    }

    /// Returns whether there were any.
    pub(crate) fn drop_texts(&mut self, fits: impl Fn(&HeldText) -> bool) -> bool {
        self.held.extract_if(.., |held| fits(held)).count() > 0
    }

    pub(super) fn drop_expired_texts(&mut self, now: Timestamp) {
        self.drop_texts(|held| now.duration_since(held.at) >= HELD_FOR);
    }
}
