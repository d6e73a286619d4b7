//! Who is online, and asking to be told.

use jid::{BareJid, Jid};
use serde::{Deserialize, Serialize};
use xmpp_parsers::{minidom::Element, ns};

use crate::xml::{Tag, Xml};

/// What one of a person's clients says of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Show {
    Available,
    Away,
    DoNotDisturb,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Online(Show),
    Offline,
    /// They ask to be told ours.
    Requested,
    /// Whether they agree to tell us theirs.
    Shared(bool),
    /// Ours came back, as from a room that we cannot join.
    Refused,
}

impl Presence {
    pub(crate) fn read(stanza: &Element) -> Option<Self> {
        let child = |name| stanza.get_child(name, ns::JABBER_CLIENT).map(Element::text);
        Some(match stanza.attr("type") {
            // Such a client takes no chats.
            None if child("priority").is_some_and(|text| text.trim().starts_with('-')) => {
                return None;
            }
            None => Self::Online(match child("show").as_deref().map(str::trim) {
                Some("away" | "xa") => Show::Away,
                Some("dnd") => Show::DoNotDisturb,
                _ => Show::Available,
            }),
            Some("unavailable") => Self::Offline,
            Some("subscribe") => Self::Requested,
            Some("subscribed") => Self::Shared(true),
            Some("unsubscribed") => Self::Shared(false),
            Some("error") => Self::Refused,
            Some(_) => return None,
        })
    }
}

/// The text that a client shows while its owner is away. Some also send it as a reply.
pub fn away_text(stanza: &Element) -> Option<String> {
    let is_away =
        matches!(Presence::read(stanza)?, Presence::Online(show) if show != Show::Available);
    stanza.get_child("status", ns::JABBER_CLIENT).filter(|_| is_away).map(Element::text)
}

/// A contact request.
pub fn request(to: &BareJid, id: &str) -> Xml {
    Tag::client("presence").attr("to", to).attr("id", id).attr("type", "subscribe").into()
}

/// Accepts or declines a contact request.
pub fn decision(to: &Jid, accepted: bool) -> Xml {
    let kind = if accepted { "subscribed" } else { "unsubscribed" };
    Tag::client("presence").attr("to", to.to_bare()).attr("type", kind).into()
}
