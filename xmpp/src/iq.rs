//! Requests and their responses, and the ones that every link answers by itself.

use jid::Jid;
use xmpp_parsers::{minidom::Element, ns};

use crate::{
    NS,
    link::Role,
    xml::{self, Tag, Xml},
};

/// A request, with what it takes to respond to it.
#[derive(Clone, Debug)]
pub struct Request {
    /// The sender, which is absent when the account's own server asks.
    pub from: Option<Jid>,
    pub id: String,
}

impl Request {
    /// The request in a stanza, and its payload.
    pub fn read(stanza: &Element) -> Option<(Self, &Element)> {
        if stanza.name() != "iq" || !matches!(stanza.attr("type"), Some("get" | "set")) {
            return None;
        }
        let from = stanza.attr("from").map(Jid::new).transpose().ok()?;
        Some((Self { from, id: stanza.attr("id")?.to_owned() }, stanza.children().next()?))
    }

    pub fn result(&self, payload: Option<Tag>) -> Xml {
        iq("result", self.from.as_ref(), &self.id).children(payload).into()
    }

    pub fn error(&self, condition: &str) -> Xml {
        let error = Tag::client("error")
            .attr("type", "cancel")
            .child(Tag::new(condition, ns::XMPP_STANZAS));
        iq("error", self.from.as_ref(), &self.id).child(error).into()
    }
}

/// The response to a request of ours.
pub struct Response<'a> {
    pub from: Option<Jid>,
    pub id: &'a str,
    /// The payload, or the error's condition.
    pub result: Result<Option<&'a Element>, String>,
}

impl<'a> Response<'a> {
    pub fn read(stanza: &'a Element) -> Option<Self> {
        let result = match (stanza.name(), stanza.attr("type")?) {
            ("iq", "result") => Ok(stanza.children().next()),
            ("iq", "error") => Err(xml::stanza_condition(stanza)),
            _ => return None,
        };
        let from = stanza.attr("from").map(Jid::new).transpose().ok()?;
        Some(Self { from, id: stanza.attr("id")?, result })
    }
}

pub(crate) fn iq(kind: &str, to: Option<&Jid>, id: &str) -> Tag {
    Tag::client("iq").attr("type", kind).attr_if("to", to).attr("id", id)
}

/// Answers ping, version and disco, and refuses all else that the link's owner does not serve.
pub(crate) fn answer(stanza: &Element, role: Role) -> Option<Xml> {
    let (request, payload) = Request::read(stanza)?;
    Some(match payload.ns().as_str() {
        NS if role == Role::Agent => return None,
        ns::PING => request.result(None),
        ns::VERSION => request.result(Some(
            Tag::new("query", ns::VERSION)
                .child(Tag::new("name", ns::VERSION).text("Handraise"))
                .child(Tag::new("version", ns::VERSION).text(env!("CARGO_PKG_VERSION"))),
        )),
        ns::DISCO_INFO => request.result(Some(disco_info(role))),
        ns::DISCO_ITEMS => request.result(Some(Tag::new("query", ns::DISCO_ITEMS))),
        _ => request.error("service-unavailable"),
    })
}

fn disco_info(role: Role) -> Tag {
    let identity = match role {
        Role::Agent => "bot",
        Role::Chat | Role::Probe => "console",
        Role::Console => "web",
    };
    let tag = |name| Tag::new(name, ns::DISCO_INFO);
    let of_links = [ns::DISCO_INFO, ns::PING, ns::VERSION];
    let of_agents = [
        NS,
        ns::CHATSTATES,
        ns::MESSAGE_CORRECT,
        ns::REACTIONS,
        ns::RECEIPTS,
        crate::incoming::MARKERS,
        crate::incoming::REPLY,
        crate::incoming::RETRACT,
    ];
    let features =
        of_links.into_iter().chain(of_agents.into_iter().filter(|_| role == Role::Agent));
    tag("query")
        .child(
            tag("identity")
                .attr("category", "client")
                .attr("type", identity)
                .attr("name", "Handraise"),
        )
        .children(features.map(|feature| tag("feature").attr("var", feature)))
}
