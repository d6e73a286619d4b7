//! Collects what the server kept for an agent while it was away (XEP-0013), so that none of it is
//! lost.
//!
//! The usual way, where a server empties its store as soon as an account is available, is not safe.
//! ejabberd reads and then deletes: a message that it stores at that instant is gone, or waits for
//! the next login. It stores them just then after every crash, as it ends the session before.
//! So the agent reads the store without emptying it, reads it again when it has been available for
//! a while and nothing can be on its way in, and empties it once all of that is handled.

use std::{collections::HashSet, time::Duration};

use xmpp_parsers::{minidom::Element, ns};

use crate::{iq, xml::Tag};

const OFFLINE: &str = "http://jabber.org/protocol/offline";
/// How long after a login the server may still be storing messages, or moving them over.
pub(super) const SETTLING: Duration = Duration::from_secs(1);

/// Asks whether the server can do it. One that can keeps its store from then on.
pub(super) fn probe(id: &str) -> Tag {
    iq::iq("get", None, id).child(Tag::new("query", ns::DISCO_INFO).attr("node", OFFLINE))
}

pub(super) fn is_offered(reply: &Element) -> bool {
    let query = reply.get_child("query", ns::DISCO_INFO);
    query.is_some_and(|query| query.children().any(|child| child.attr("var") == Some(OFFLINE)))
}

pub(super) fn fetch(id: &str) -> Tag {
    iq::iq("get", None, id).child(Tag::new("offline", OFFLINE).child(Tag::new("fetch", OFFLINE)))
}

pub(super) fn purge(id: &str) -> Tag {
    iq::iq("set", None, id).child(Tag::new("offline", OFFLINE).child(Tag::new("purge", OFFLINE)))
}

/// The stored messages that one connection has read.
#[derive(Default)]
pub(super) struct Fetched(HashSet<String>);

impl Fetched {
    /// Notes a stanza. True if it is a stored message that has been read before.
    pub fn repeats(&mut self, stanza: &Element) -> bool {
        stanza.has_child("offline", OFFLINE) && !self.0.insert(fingerprint(stanza))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The server's own name for a message is a time, which two can share.
fn fingerprint(stanza: &Element) -> String {
    let item = stanza.get_child("offline", OFFLINE).and_then(|offline| offline.children().next());
    let parts = [item.and_then(|item| item.attr("node")), stanza.attr("from"), stanza.attr("id")];
    parts.map(Option::unwrap_or_default).join(" ")
}
