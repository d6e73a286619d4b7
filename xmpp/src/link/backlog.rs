//! Collects what the server kept for an agent while it was away (XEP-0013), so that none of it is
//! lost.
//!
//! The usual way, where a server empties its store as soon as an account is available, is not safe.
//! ejabberd reads and then deletes: a message that it stores at that instant is gone, or waits for
//! the next login. It stores them just then after every crash, as it ends the session before.
//! So the agent reads the store without emptying it, reads it again when it has been available for
//! a while and nothing can be on its way in, and removes each message once it is handled.

use std::{
    collections::{HashSet, VecDeque},
    time::Duration,
};

use xmpp_parsers::{minidom::Element, ns};

use crate::{iq, xml::Tag};

pub(crate) const OFFLINE: &str = "http://jabber.org/protocol/offline";
/// How long after a login the server may still be storing messages, or moving them over.
pub(super) const SETTLING: Duration = Duration::from_secs(1);

/// ejabberd goes through its whole store for each removal, and meanwhile passes nothing on.
pub(super) const REMOVED_AT_ONCE: usize = 4;
pub(super) const REMOVED_AT_CLOSING: usize = 256;

/// Asks whether the server supports XEP-0013. If so, it keeps stored messages until told to remove
/// them.
pub(super) fn probe(id: &str) -> Tag {
    iq::iq("get", None, id).child(Tag::new("query", ns::DISCO_INFO).attr("node", OFFLINE))
}

pub(super) fn is_offered(reply: &Element) -> bool {
    let query = reply.get_child("query", ns::DISCO_INFO);
    query.is_some_and(|query| query.children().any(|child| child.attr("var") == Some(OFFLINE)))
}

pub(crate) fn fetching() -> Tag {
    Tag::new("offline", OFFLINE).child(Tag::new("fetch", OFFLINE))
}

pub(crate) fn removing(nodes: impl Iterator<Item = String>) -> Tag {
    let item = |node| Tag::new("item", OFFLINE).attr("action", "remove").attr("node", node);
    Tag::new("offline", OFFLINE).children(nodes.map(item))
}

/// The server's own name for a message that it had stored.
pub(crate) fn node(stanza: &Element) -> Option<&str> {
    stanza.get_child("offline", OFFLINE)?.children().next()?.attr("node")
}

/// The stored messages that one connection has read.
#[derive(Default)]
pub(super) struct Fetched {
    known: HashSet<String>,
    /// The messages that are still on the server, each with its position in the session.
    kept: VecDeque<(u64, String)>,
    /// The id of the removal under way.
    pub removing: Option<String>,
    /// Openfire removes all that it stored in one millisecond together. So there the newest message
    /// stays until the second reading, in case another was stored just after the first reading.
    pub keeps_newest: bool,
}

impl Fetched {
    pub fn new(keeps_newest: bool) -> Self {
        Self { keeps_newest, ..Self::default() }
    }

    /// Notes a stanza. True if it is a stored message that has been read before.
    pub fn repeats(&mut self, stanza: &Element, position: u64) -> bool {
        let Some(node) = node(stanza) else { return false };
        // That name is a time, which two messages can share.
        let names = [Some(node), stanza.attr("from"), stanza.attr("id")];
        let is_new = self.known.insert(names.map(Option::unwrap_or_default).join(" "));
        self.kept.extend(is_new.then(|| (position, node.to_owned())));
        !is_new
    }

    /// A request to remove up to so many of the messages that have been handled, if there are any.
    pub fn removal(&mut self, handled: u64, most: usize) -> Option<Tag> {
        let newest = self.kept.back().filter(|_| self.keeps_newest).map(|(_, node)| node);
        let can_go =
            |(position, node): &&(u64, String)| *position <= handled && Some(node) != newest;
        let count = self.kept.iter().take(most).take_while(can_go).count();
        if count == 0 {
            return None;
        }
        let id = self.removing.insert(crate::unique_id());
        let nodes = self.kept.drain(..count).map(|(_, node)| node);
        Some(iq::iq("set", None, id).child(removing(nodes)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::xml::{self, Xml};

    #[test]
    fn the_newest_stored_message_is_removed_only_after_the_second_reading() {
        let mut fetched = Fetched::new(true);
        for (position, node) in [(1, "older"), (2, "newest")] {
            let offline = format!("<offline xmlns='{OFFLINE}'><item node='{node}'/></offline>");
            let message = xml::parse(format!("<message>{offline}</message>").as_bytes()).unwrap();
            fetched.repeats(&message, position);
        }
        let first = Xml::from(fetched.removal(2, 4).unwrap());
        assert!(first.as_str().contains("older") && !first.as_str().contains("newest"));
        assert!(fetched.removal(2, 4).is_none());
        fetched.keeps_newest = false;
        assert!(Xml::from(fetched.removal(2, 4).unwrap()).as_str().contains("newest"));
    }
}
