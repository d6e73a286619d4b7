//! Keeps an agent in its rooms. A room can drop it without a word: when it restarts, or when it hears
//! of an old session's end after the new one has joined.

use std::collections::VecDeque;

use handraise_protocol::Address;
use handraise_protocol::message::{Incoming, Presence};
use handraise_xmpp::Profile;
use handraise_xmpp::link::Link;
use handraise_xmpp::xml::{self, Xml};

use super::resources::Resources;

const REMEMBERED: usize = 64;

#[derive(Default)]
pub(super) struct Rooms {
    /// The latest messages to rooms, by id. One that is refused is sent once more.
    sent: VecDeque<(String, Xml)>,
}

impl Rooms {
    pub fn join_again(profile: &Profile, link: &Link) {
        profile.rooms.iter().for_each(|room| link.offer(profile.join(room)));
    }

    pub fn note(&mut self, stanza: &Xml, profile: &Profile) {
        if !profile.rooms.is_empty()
            && let Ok(element) = xml::parse(stanza.as_str().as_bytes())
            && let (Some("groupchat"), Some(id)) = (element.attr("type"), element.attr("id"))
        {
            self.sent.push_front((id.to_owned(), stanza.clone()));
            self.sent.truncate(REMEMBERED);
        }
    }

    pub fn hear(
        &mut self,
        incoming: &Incoming,
        Resources { rules, profile, .. }: &Resources,
        link: &Link,
    ) {
        match incoming {
            Incoming::Bounce { from: address @ Address::Account(from), id, .. }
                if rules.is_room(address) =>
            {
                let at = self.sent.iter().position(|(own, _)| own == id);
                if let Some((_, stanza)) = at.and_then(|at| self.sent.remove(at)) {
                    link.offer(profile.join(from));
                    link.offer(stanza);
                }
            }
            Incoming::Presence { from, presence: Presence::Refused, .. }
                if rules.is_room(&Address::of(from)) =>
            {
                tracing::warn!(
                    "{} cannot join the room as {from}. Is it let in, and is that nickname free?",
                    rules.jid
                );
            }
            _ => {}
        }
    }
}
