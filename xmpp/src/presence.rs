//! Presence stanzas: who is online, and subscription requests.

use handraise_protocol::message::{Presence, Show};
use jid::{BareJid, Jid};
use xmpp_parsers::{minidom::Element, ns};

use crate::xml::{Tag, Xml};

/// The text that a client shows while its owner is away. Some also send it as a reply.
pub fn away_text(stanza: &Element) -> Option<String> {
    let is_away = matches!(read(stanza)?, Presence::Online(show) if show != Show::Available);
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

pub(crate) fn read(stanza: &Element) -> Option<Presence> {
    let child = |name| stanza.get_child(name, ns::JABBER_CLIENT).map(Element::text);
    Some(match stanza.attr("type") {
        // A client with negative priority takes no chats.
        None if child("priority").is_some_and(|text| text.trim().starts_with('-')) => {
            return None;
        }
        None => Presence::Online(match child("show").as_deref().map(str::trim) {
            Some("away" | "xa") => Show::Away,
            Some("dnd") => Show::DoNotDisturb,
            _ => Show::Available,
        }),
        Some("unavailable") => Presence::Offline,
        Some("subscribe") => Presence::Requested,
        Some("subscribed") => Presence::Shared(true),
        Some("unsubscribed") => Presence::Shared(false),
        Some("error") => Presence::Refused,
        Some(_) => return None,
    })
}
