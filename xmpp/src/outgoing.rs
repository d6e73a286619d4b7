//! The stanzas that agents and people send. A long text becomes several messages, each small
//! enough for any server.

use handraise_protocol::{
    Code,
    card::{Card, Decision},
    message::{Human, Pending},
    text,
};
use jid::{BareJid, Jid};
use serde::Deserialize;
use xmpp_parsers::ns;

use crate::{
    NS, delegation,
    incoming::{HINTS, MARKERS},
    xml::{Tag, Xml},
};

/// The largest body of one stanza. With the largest `<query>`, it stays well under 256 KiB.
const PART: usize = 48 * 1024;

/// A chat message from an agent.
#[derive(Clone, Debug)]
pub struct ChatMessage {
    pub id: String,
    pub to: BareJid,
    pub to_room: bool,
    pub body: String,
    /// Set only when the message puts this query to someone.
    pub query: Option<Card>,
    /// Set when the message says that this query needs no answer any more.
    pub withdraws: Option<Code>,
    pub humans: Vec<Human>,
    pub pending: Option<Pending>,
}

impl ChatMessage {
    /// The id and the text of each stanza.
    pub fn stanzas(&self) -> Vec<(String, Xml)> {
        let parts = text::split(&self.body, PART);
        let stanza = |(index, part): (usize, &&str)| {
            let (id, body) = match index {
                0 => (self.id.clone(), (*part).to_owned()),
                _ => (format!("{}.{index}", self.id), format!("…\n{part}")),
            };
            // More is coming until the last part, whatever the conversation's state.
            let is_last = index + 1 == parts.len();
            let pending = self.pending.map(|p| Pending { working: p.working || !is_last, ..p });
            let message = chat(&self.to, &id, &body)
                .attr("type", if self.to_room { "groupchat" } else { "chat" })
                .child(Tag::new("active", ns::CHATSTATES))
                .children((!self.to_room).then(|| Tag::new("request", ns::RECEIPTS)))
                .children(self.query.as_ref().map(|_| Tag::new("markable", MARKERS)))
                .child(agent(pending))
                .children(self.query.iter().filter(|_| index == 0).map(delegation::query))
                .children(self.withdraws.map(|code| Tag::new("withdraw", NS).attr("id", code)))
                .children(self.humans.iter().filter(|_| is_last).map(human));
            (id, message.into())
        };
        parts.iter().enumerate().map(stanza).collect()
    }
}

/// A message once more, for a recipient who has not confirmed it. The server is asked not to store
/// this copy, so that copies do not pile up for someone who is offline.
pub fn copy_of(message: &Xml) -> Option<Xml> {
    let (content, hint) =
        (message.as_str().strip_suffix("</message>")?, Tag::new("no-store", HINTS));
    Some(Xml::from_stored(format!("{content}{}</message>", Xml::from(hint).as_str())))
}

pub(crate) fn chat(to: &BareJid, id: &str, body: &str) -> Tag {
    Tag::client("message")
        .attr("type", "chat")
        .attr("to", to)
        .attr("id", id)
        .child(Tag::client("body").text(body))
        .child(Tag::new("origin-id", ns::SID).attr("id", id))
}

fn agent(pending: Option<Pending>) -> Tag {
    Tag::new("agent", NS)
        .attr_if("working", pending.map(|pending| pending.working))
        .attr_if("queries", pending.map(|pending| pending.queries))
}

fn human(human: &Human) -> Tag {
    Tag::new("human", NS)
        .attr("query", human.query)
        .attr("by", &human.by)
        .attr_if("late", human.late.then_some(true))
}

/// A typing notice (XEP-0085).
pub fn typing(to: &BareJid) -> Xml {
    Tag::client("message")
        .attr("type", "chat")
        .attr("to", to)
        .child(Tag::new("composing", ns::CHATSTATES))
        .child(Tag::new("agent", NS))
        .into()
}

/// A delivery receipt (XEP-0184). An agent's follows its first response to that message, and says
/// what is still to come.
pub fn receipt(to: &Jid, id: &str, received: &str, pending: Option<Pending>) -> Xml {
    Tag::client("message")
        .attr("type", "chat")
        .attr("to", to)
        .attr("id", id)
        .child(Tag::new("received", ns::RECEIPTS).attr("id", received))
        .children(pending.map(|pending| agent(Some(pending))))
        .into()
}

/// Says that a message has been read (XEP-0333).
pub fn displayed(to: &Jid, id: &str) -> Xml {
    let marker = Tag::new("displayed", MARKERS).attr("id", id);
    Tag::client("message")
        .attr("type", "chat")
        .attr("to", to)
        .child(marker)
        .child(agent(None))
        .into()
}

/// A person's message, which asks for a receipt.
pub fn from_person(to: &BareJid, id: &str, body: &str) -> Xml {
    chat(to, id, body).child(Tag::new("request", ns::RECEIPTS)).into()
}

/// A console's message about one query.
#[derive(Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Answer {
    /// The message's id. The page makes it, and reuses it when it sends the answer again.
    pub id: String,
    pub code: Code,
    pub text: String,
    pub private: bool,
    pub decision: Option<Decision>,
    /// Whether this is a line of a take-over, which must not become the answer if that has ended.
    pub talk: bool,
}

impl Answer {
    pub fn to(&self, agent: &BareJid) -> Xml {
        let answer = Tag::new("answer", NS)
            .attr("id", self.code)
            .attr("literal", true)
            .attr_if("private", self.private.then_some(true))
            .attr_if("decision", self.decision.map(Decision::as_str))
            .attr_if("talk", self.talk.then_some(true));
        chat(agent, &self.id, &self.text).child(answer).into()
    }
}
