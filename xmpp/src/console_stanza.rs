//! The stanzas between a console or a gateway and an agent. Requests are IQs. Pushes are headlines, which a server
//! drops rather than stores when the console has gone. Each is JSON in one element.

use handraise_protocol::{
    Jid,
    console::{Push, Request},
    gateway::News,
};
use serde::{Serialize, de::DeserializeOwned};
use xmpp_parsers::minidom::Element;

use crate::{
    NS, iq,
    xml::{Tag, Xml},
};

fn json(name: &str, value: &impl Serialize) -> Tag {
    Tag::new(name, NS).text(&serde_json::to_string(value).unwrap_or_default())
}

fn read<T: DeserializeOwned>(name: &str, element: &Element) -> Option<T> {
    element.is(name, NS).then(|| serde_json::from_str(&element.text()).ok())?
}

pub fn result(value: &impl Serialize) -> Tag {
    json("result", value)
}

pub fn read_result<T: DeserializeOwned>(payload: &Element) -> Option<T> {
    read("result", payload)
}

/// Presence sent straight to an agent, so that the server tells it when this console has gone.
pub fn announce(agent: &Jid) -> Xml {
    Tag::client("presence").attr("to", agent).child(Tag::client("priority").text("-1")).into()
}

pub fn request(request: &Request, agent: &Jid, id: &str) -> Xml {
    iq::iq("set", Some(agent), id).child(json("request", request)).into()
}

pub fn read_request(payload: &Element) -> Option<Request> {
    read("request", payload)
}

pub fn push(push: &Push, console: &Jid, id: &str) -> Xml {
    headline(json("push", push), console, id)
}

pub fn news(news: &News, gateway: &Jid, id: &str) -> Xml {
    headline(json("news", news), gateway, id)
}

fn headline(payload: Tag, to: &Jid, id: &str) -> Xml {
    Tag::client("message")
        .attr("type", "headline")
        .attr("to", to)
        .attr("id", id)
        .child(payload)
        .child(Tag::new("agent", NS))
        .into()
}

pub fn read_push(stanza: &Element) -> Option<Push> {
    read_headline("push", stanza)
}

pub fn read_news(stanza: &Element) -> Option<News> {
    read_headline("news", stanza)
}

fn read_headline<T: DeserializeOwned>(name: &str, stanza: &Element) -> Option<T> {
    let is_headline = stanza.name() == "message" && stanza.attr("type") == Some("headline");
    stanza.children().filter(|_| is_headline).find_map(|child| read(name, child))
}
