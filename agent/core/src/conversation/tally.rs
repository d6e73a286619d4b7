//! Counts conversations, and takes users' ratings. For figures and reviews, a conversation begins with a
//! user's message, and ends with `!new` or after half an hour with nothing said and no query open.
//! The store is written only when something is counted, and not for each message.

use handraise_protocol::quality::{RateableReply, Rating};
use handraise_protocol::text::{clean, clip, hex};
use handraise_protocol::{Address, ConversationId};
use jiff::SignedDuration;
use ring::digest;

use super::{Conversation, conversations::Conversations};
use crate::model::transcript::Entry;
use crate::notice::{self, Text};

const ENDS_AFTER: SignedDuration = SignedDuration::from_mins(30);
const LONGEST_COMMENT: usize = 1024;

/// The conversation that is being counted.
#[derive(Clone, Debug)]
pub struct Tally {
    pub id: String,
    pub has_person: bool,
    pub last_reply: Option<LastReply>,
}

#[derive(Clone, Copy, Debug)]
pub struct LastReply {
    pub entry: u64,
    pub is_helpful: Option<bool>,
    /// Whether the user has said nothing since.
    pub is_last_word: bool,
}

#[derive(Debug)]
pub enum TallyChange {
    Begin {
        id: String,
        user: Address,
        first_entry: u64,
    },
    AskedTeam(String),
    AskedAfterReply(String),
    Cited(String),
    /// With no rating, an earlier one is taken back.
    Rated {
        user: Address,
        entry: u64,
        rating: Option<Rating>,
    },
    Read {
        id: String,
        by: Address,
    },
}

impl Tally {
    pub fn rateable(&self) -> Option<RateableReply> {
        let LastReply { entry, is_helpful, .. } = self.last_reply.filter(|own| own.is_last_word)?;
        Some(RateableReply { reply: entry, is_helpful })
    }
}

/// The user has sent a message, or a command that sets something going.
pub(super) fn user_acted(cx: &Conversations, conversation: &mut Conversation) {
    let is_over = conversation.open.is_empty()
        && conversation.workflow_runs.is_empty()
        && !cx.is_taken_over(conversation)
        && conversation.active_at.is_none_or(|at| cx.now.duration_since(at) >= ENDS_AFTER);
    match conversation.tally.as_mut().filter(|_| !is_over) {
        Some(tally) => tally.last_reply.iter_mut().for_each(|reply| reply.is_last_word = false),
        None => {
            let (user, first_entry) = (conversation.user.clone(), conversation.transcript.end);
            // The id outlasts erasing, so nobody must be able to test a guess of the user against it.
            let name = format!("{} {user} {first_entry} {}", cx.rules.jid, cx.out.salt());
            let digest = digest::digest(&digest::SHA256, name.as_bytes());
            let id = hex(&digest.as_ref()[..6]);
            conversation.tally =
                Some(Tally { id: id.clone(), has_person: false, last_reply: None });
            cx.count(TallyChange::Begin { id, user, first_entry });
        }
    }
}

pub(super) fn asked_for_person(cx: &Conversations, conversation: &Conversation) {
    let is_recent = conversation.active_at.is_some_and(|at| cx.now.duration_since(at) < ENDS_AFTER);
    if let Some(tally) =
        conversation.tally.as_ref().filter(|own| own.rateable().is_some() && is_recent)
    {
        cx.count(TallyChange::AskedAfterReply(tally.id.clone()));
    }
}

pub(super) fn asked_team(cx: &Conversations, conversation: &mut Conversation) {
    if let Some(tally) = conversation.tally.as_mut().filter(|tally| !tally.has_person) {
        tally.has_person = true;
        cx.count(TallyChange::AskedTeam(tally.id.clone()));
    }
}

/// The user is being sent the model's reply, which is this entry.
pub(super) fn replied(
    cx: &Conversations,
    conversation: &mut Conversation,
    entry: u64,
    cites: bool,
) {
    let Some(tally) = &mut conversation.tally else { return };
    tally.last_reply = Some(LastReply { entry, is_helpful: None, is_last_word: true });
    if cites {
        cx.count(TallyChange::Cited(tally.id.clone()));
    }
}

/// Rates the reply that is this entry, or else the latest. With no verdict, a rating is taken back.
/// Gives what there is to tell the user.
pub(crate) fn rate(
    cx: &Conversations,
    user: &Address,
    entry: Option<u64>,
    is_helpful: Option<bool>,
    comment: &str,
) -> Result<Text, Text> {
    let id = ConversationId::Chat(user.clone());
    let latest = cx.get(&id).tally.and_then(|tally| tally.last_reply).map(|reply| reply.entry);
    let is_reply = |entry: &u64| {
        let stored = cx.records.entries(&id, *entry..entry.saturating_add(1));
        i64::try_from(*entry).is_ok()
            && matches!(&stored[..], [Entry::Model(turn)] if !turn.text.is_empty())
    };
    let entry = entry.or(latest).filter(is_reply).ok_or_else(notice::nothing_to_rate)?;
    cx.update(&id, |conversation| {
        let last = conversation.tally.as_mut().and_then(|tally| tally.last_reply.as_mut());
        last.filter(|reply| reply.entry == entry)
            .into_iter()
            .for_each(|reply| reply.is_helpful = is_helpful);
    });
    let comment = clip(&clean(comment), LONGEST_COMMENT);
    let rating = is_helpful.map(|is_helpful| Rating { is_helpful, comment });
    cx.count(TallyChange::Rated { user: user.clone(), entry, rating });
    Ok(match is_helpful {
        Some(false) if cx.rules.teams.is_empty() => notice::rated(),
        Some(false) if user.is_in_web_chat() => notice::rated_unhelpful_by_button(),
        Some(false) => notice::rated_unhelpful(),
        _ => notice::rated(),
    })
}
