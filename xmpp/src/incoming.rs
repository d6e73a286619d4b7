//! Reads what arrives, leniently and once. Whatever is not a person's or an agent's own direct
//! word (headlines, carbons, room traffic, typing notices) reads as nothing.

use jid::{BareJid, Jid};
use jiff::Timestamp;
use xmpp_parsers::{minidom::Element, ns};

use crate::{
    Code, NS,
    card::{Decision, Witness},
    chain::{self, Asking, Verdict},
    link::backlog,
    outgoing::{Human, Pending},
    presence::Presence,
    xml,
};

pub(crate) const REPLY: &str = "urn:xmpp:reply:0";
const RETRACT: &str = "urn:xmpp:message-retract:1";
const ENCRYPTED: [&str; 3] = [ns::EME, ns::LEGACY_OMEMO, "urn:xmpp:omemo:2"];

#[derive(Clone, Debug)]
pub enum Incoming {
    Message(Box<Message>),
    /// A message of ours came back.
    Bounce {
        from: BareJid,
        id: String,
        condition: String,
    },
    /// A message of ours was received (XEP-0184).
    Receipt {
        from: BareJid,
        id: String,
        pending: Option<Pending>,
    },
    Presence(Jid, Presence),
}

/// A one-to-one message with something in it.
#[derive(Clone, Debug)]
pub struct Message {
    pub from: Jid,
    pub id: Option<String>,
    /// For a reaction, its emoji.
    pub body: String,
    pub refers: Option<Reference>,
    /// The code in an `<answer>` or a `<thread>`.
    pub names: Option<Code>,
    pub private: bool,
    /// The button that was pressed in a console.
    pub decision: Option<Decision>,
    /// A console meant it as a line of a take-over.
    pub talk: bool,
    pub encrypted: bool,
    pub wants_receipt: bool,
    /// When the recipient's server first saw it, if it was delivered later.
    pub delayed: Option<Timestamp>,
    /// Present on all that an agent sends.
    pub agent: Option<FromAgent>,
}

/// The earlier message that a message is about, by id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reference {
    RepliesTo(String),
    ReactsTo(String),
    Corrects(String),
}

#[derive(Clone, Debug)]
pub struct FromAgent {
    pub pending: Option<Pending>,
    /// The query that the message puts to its recipient.
    pub query: Option<Asking>,
    /// A query of the sender's that needs no answer any more.
    pub withdraws: Option<Code>,
    /// If the message answers a query: how, and what people had to do with it.
    pub verdict: Option<Verdict>,
    pub witnesses: Vec<Witness>,
    pub humans: Vec<Human>,
}

impl Incoming {
    /// `account` is the recipient: only its own server's delay stamp is believed.
    pub fn read(stanza: &Element, account: &BareJid) -> Option<Self> {
        let from: Jid = stanza.attr("from")?.parse().ok()?;
        match (stanza.name(), stanza.attr("type").unwrap_or("normal")) {
            ("presence", _) => Some(Self::Presence(from, Presence::read(stanza)?)),
            // ejabberd bounces the copy that an agent fetched just before it died, and keeps the
            // message itself.
            ("message", "error") if backlog::node(stanza).is_some() => None,
            ("message", "error") => Some(Self::Bounce {
                from: from.into_bare(),
                id: stanza.attr("id")?.to_owned(),
                condition: xml::stanza_condition(stanza),
            }),
            ("message", "chat" | "normal") => match stanza.get_child("received", ns::RECEIPTS) {
                Some(received) if !stanza.has_child("body", ns::JABBER_CLIENT) => {
                    Some(Self::Receipt {
                        from: from.into_bare(),
                        id: received.attr("id")?.to_owned(),
                        pending: stanza.get_child("agent", NS).and_then(pending),
                    })
                }
                _ => message(stanza, from, account).map(Box::new).map(Self::Message),
            },
            _ => None,
        }
    }
}

fn message(stanza: &Element, from: Jid, account: &BareJid) -> Option<Message> {
    let has = |namespace: &str| stanza.children().any(|child| child.has_ns(namespace));
    // Servers and rooms are not people, and the body of a retraction is only its fallback.
    if from.node().is_none() || has(ns::CARBONS) || has(ns::MUC_USER) || has(RETRACT) {
        return None;
    }
    let id_in = |name, namespace| Some(stanza.get_child(name, namespace)?.attr("id")?.to_owned());
    let body = match stanza.get_child("reactions", ns::REACTIONS) {
        Some(reactions) => reactions.children().map(Element::text).collect(),
        None => stanza.get_child("body", ns::JABBER_CLIENT)?.text(),
    };
    if body.trim().is_empty() {
        return None;
    }
    let answer = stanza.get_child("answer", NS);
    let thread = || stanza.get_child("thread", ns::JABBER_CLIENT)?.text().trim().parse().ok();
    Some(Message {
        // A stored message may be fetched twice, so it needs an id if its sender gave it none.
        id: stanza.attr("id").or_else(|| backlog::node(stanza)).map(str::to_owned),
        body,
        refers: (id_in("reactions", ns::REACTIONS).map(Reference::ReactsTo))
            .or_else(|| id_in("replace", ns::MESSAGE_CORRECT).map(Reference::Corrects))
            .or_else(|| id_in("reply", REPLY).map(Reference::RepliesTo)),
        names: answer.and_then(code).or_else(thread),
        private: answer.is_some_and(|answer| flag(answer, "private")),
        decision: Decision::ALL.into_iter().find(|decision| {
            answer.and_then(|answer| answer.attr("decision")) == Some(decision.as_str())
        }),
        talk: answer.is_some_and(|answer| flag(answer, "talk")),
        encrypted: ENCRYPTED.into_iter().any(has),
        wants_receipt: stanza.has_child("request", ns::RECEIPTS),
        delayed: delay(stanza, account),
        agent: stanza.get_child("agent", NS).map(|agent| FromAgent {
            pending: pending(agent),
            query: stanza.get_child("query", NS).and_then(Asking::read),
            withdraws: stanza.get_child("withdraw", NS).and_then(code),
            verdict: answer.map(Verdict::read),
            witnesses: answer.map(chain::witnesses).unwrap_or_default(),
            humans: stanza.children().filter(|c| c.is("human", NS)).filter_map(human).collect(),
        }),
        from,
    })
}

fn delay(stanza: &Element, account: &BareJid) -> Option<Timestamp> {
    let stamps = stanza.children().filter(|child| {
        child.is("delay", ns::DELAY) && child.attr("from") == Some(account.domain().as_str())
    });
    stamps.filter_map(|delay| delay.attr("stamp")?.parse().ok()).min()
}

pub(crate) fn code(element: &Element) -> Option<Code> {
    element.attr("id")?.parse().ok()
}

pub(crate) fn flag(element: &Element, name: &str) -> bool {
    matches!(element.attr(name), Some("true" | "1"))
}

fn pending(agent: &Element) -> Option<Pending> {
    Some(Pending { working: flag(agent, "working"), queries: agent.attr("queries")?.parse().ok()? })
}

fn human(element: &Element) -> Option<Human> {
    Some(Human {
        query: element.attr("query")?.parse().ok()?,
        by: element.attr("by")?.parse().ok()?,
        late: flag(element, "late"),
    })
}
