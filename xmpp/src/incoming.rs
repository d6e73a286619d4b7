//! Parses incoming stanzas, leniently and once. Anything that is not a direct message from a person
//! or an agent (headlines, carbons, a room's history, typing notices) is ignored.

use handraise_protocol::{
    Code,
    card::Decision,
    message::{FromAgent, Human, Incoming, Message, Pending, Reference},
};
use jid::{BareJid, Jid};
use jiff::Timestamp;
use xmpp_parsers::{minidom::Element, ns};

use crate::{
    NS, account_check, console_stanza, delegation, iq,
    link::{archive, backlog},
    names, presence, xml,
};

pub(crate) const REPLY: &str = "urn:xmpp:reply:0";
const XML: &str = "http://www.w3.org/XML/1998/namespace";
const FASTEN: &str = "urn:xmpp:fasten:0";
const OLD_RETRACT: &str = "urn:xmpp:message-retract:0";
pub(crate) const HINTS: &str = "urn:xmpp:hints";
pub(crate) const MARKERS: &str = "urn:xmpp:chat-markers:0";
pub(crate) const RETRACT: &str = "urn:xmpp:message-retract:1";
/// The start of 2020. No server has kept a message since before then, so such a stamp is false.
const EARLIEST_STAMP: Timestamp = Timestamp::constant(1_577_836_800, 0);
const ENCRYPTED: [&str; 3] = [ns::EME, ns::LEGACY_OMEMO, "urn:xmpp:omemo:2"];

/// The same as [`read`], and also the requests and the results that only an agent gets.
pub fn read_for_agent(stanza: &Element, agent: &BareJid) -> Option<Incoming> {
    if let Some((iq::Request { from, id }, payload)) = iq::Request::read(stanza) {
        return Some(Incoming::Request {
            from,
            id,
            request: console_stanza::read_request(payload).map(Box::new),
        });
    }
    if let Some((account, name)) = names::read(stanza) {
        return Some(Incoming::Named { account: account.into(), name });
    }
    account_check::read(stanza, agent).map(Incoming::AccountChecked).or_else(|| read(stanza, agent))
}

/// Reads a message or a presence. `account` is the recipient, and only the delay stamp of its own
/// server is believed.
pub fn read(stanza: &Element, account: &BareJid) -> Option<Incoming> {
    let from: Jid = stanza.attr("from")?.parse().ok()?;
    match (stanza.name(), stanza.attr("type").unwrap_or("normal")) {
        ("presence", _) => Some(Incoming::Presence {
            from,
            presence: presence::read(stanza)?,
            away_text: presence::away_text(stanza),
        }),
        // ejabberd bounces the copy that an agent fetched just before it died, and keeps the
        // message itself.
        ("message", "error") if backlog::node(stanza).is_some() => None,
        // A copy of an unconfirmed message comes back if its recipient is offline.
        ("message", "error") if stanza.has_child("no-store", HINTS) => None,
        ("message", "error") => Some(Incoming::Bounce {
            from: from.into_bare().into(),
            id: stanza.attr("id")?.to_owned(),
            condition: xml::stanza_condition(stanza),
        }),
        ("message", "groupchat") if is_room_history(stanza, account) => None,
        ("message", "chat" | "normal")
            if let Some(marker) = stanza.get_child("displayed", MARKERS)
                && !stanza.has_child("body", ns::JABBER_CLIENT) =>
        {
            Some(Incoming::Displayed {
                from: from.into_bare().into(),
                id: marker.attr("id")?.to_owned(),
            })
        }
        ("message", "chat" | "normal" | "groupchat") => {
            match stanza.get_child("received", ns::RECEIPTS) {
                Some(received) if !stanza.has_child("body", ns::JABBER_CLIENT) => {
                    Some(Incoming::Receipt {
                        from: from.into_bare().into(),
                        id: received.attr("id")?.to_owned(),
                        pending: stanza.get_child("agent", NS).and_then(pending),
                    })
                }
                _ => message(stanza, from, account).map(Box::new).map(Incoming::Message),
            }
        }
        _ => None,
    }
}

fn message(stanza: &Element, from: Jid, account: &BareJid) -> Option<Message> {
    let has = |namespace: &str| stanza.children().any(|child| child.has_ns(namespace));
    let in_room = stanza.attr("type") == Some("groupchat");
    // Servers are not people, and nor is a room that invites or passes on a whisper.
    if from.node().is_none() || has(ns::CARBONS) || has(ns::MUC_USER) && !in_room {
        return None;
    }
    let id_in = |name, namespace| Some(stanza.get_child(name, namespace)?.attr("id")?.to_owned());
    let fastened =
        stanza.get_child("apply-to", FASTEN).filter(|to| to.has_child("retract", OLD_RETRACT));
    let retracts = id_in("retract", RETRACT).or_else(|| fastened?.attr("id").map(str::to_owned));
    let file =
        stanza.get_child("x", ns::OOB).and_then(|x| x.get_child("url", ns::OOB)).map(Element::text);
    let reactions: Option<Vec<_>> = stanza
        .get_child("reactions", ns::REACTIONS)
        .map(|reactions| reactions.children().map(Element::text).collect());
    let body = match &reactions {
        // The body of a retraction is only its fallback.
        _ if retracts.is_some() => String::new(),
        Some(reactions) => reactions.concat(),
        None => stanza
            .get_child("body", ns::JABBER_CLIENT)
            .map(Element::text)
            .or_else(|| file.clone())
            .unwrap_or_default(),
    };
    // With neither a body nor a payload, OMEMO is only exchanging keys.
    let has_payload =
        stanza.children().any(|child| ENCRYPTED.iter().any(|own| child.has_child("payload", *own)));
    // An empty set of reactions takes back the last one.
    let is_about_another = retracts.is_some() || has(ns::REACTIONS);
    if body.trim().is_empty() && !is_about_another && !has_payload || in_room && is_about_another {
        return None;
    }
    let answer = stanza.get_child("answer", NS);
    let thread = || stanza.get_child("thread", ns::JABBER_CLIENT)?.text().trim().parse().ok();
    Some(Message {
        // A stored message may be fetched twice, so it needs an id if its sender gave it none.
        id: (stanza.attr("id"))
            .or_else(|| archive::id_in_archive(stanza, account))
            .or_else(|| backlog::node(stanza))
            .map(str::to_owned),
        refers: (retracts.map(Reference::Retracts))
            .or_else(|| id_in("reactions", ns::REACTIONS).map(Reference::ReactsTo))
            .or_else(|| id_in("replace", ns::MESSAGE_CORRECT).map(Reference::Corrects))
            .or_else(|| id_in("reply", REPLY).map(Reference::RepliesTo)),
        reactions: reactions.unwrap_or_default(),
        names: answer.and_then(code).or_else(thread),
        private: answer.is_some_and(|answer| flag(answer, "private")),
        decision: Decision::ALL.into_iter().find(|decision| {
            answer.and_then(|answer| answer.attr("decision")) == Some(decision.as_str())
        }),
        talk: answer.is_some_and(|answer| flag(answer, "talk")),
        literal: answer.is_some_and(|answer| flag(answer, "literal")),
        encrypted: ENCRYPTED.into_iter().any(has) || body.starts_with("?OTR"),
        attachment: file.map(|url| url.trim().to_owned()).filter(|url| !url.is_empty()),
        language: language(stanza),
        nickname: names::nickname(stanza),
        in_room,
        replies_to: stanza
            .get_child("reply", REPLY)
            .and_then(|reply| reply.attr("to")?.parse().ok()),
        wants_marker: stanza.has_child("markable", MARKERS),
        wants_receipt: stanza.has_child("request", ns::RECEIPTS),
        delayed: delay(stanza, account),
        agent: stanza.get_child("agent", NS).map(|agent| FromAgent {
            pending: pending(agent),
            query: stanza.get_child("query", NS).and_then(delegation::read_query),
            withdraws: stanza.get_child("withdraw", NS).and_then(code),
            verdict: answer.map(delegation::read_verdict),
            witnesses: answer.map(delegation::witnesses).unwrap_or_default(),
            humans: stanza.children().filter(|c| c.is("human", NS)).filter_map(human).collect(),
        }),
        from,
        body,
    })
}

/// Servers put `en` on a stanza that names no language, and many clients send it whatever their user
/// speaks. So there it says nothing.
fn language(stanza: &Element) -> Option<String> {
    let of = |element: &Element| element.attr_ns(XML, "lang").map(str::to_owned);
    let of_body = stanza.get_child("body", ns::JABBER_CLIENT).and_then(of);
    of_body.or_else(|| of(stanza).filter(|tag| tag != "en"))
}

fn delays(stanza: &Element) -> impl Iterator<Item = &Element> {
    stanza.children().filter(|child| child.is("delay", ns::DELAY))
}

fn is_from_server(delay: &Element, account: &BareJid) -> bool {
    delay.attr("from") == Some(account.domain().as_str())
}

/// A room stamps the history that it replays. The account's own server stamps a message that it
/// only had to keep for a while, as when a stream is resumed.
fn is_room_history(stanza: &Element, account: &BareJid) -> bool {
    delays(stanza).any(|delay| !is_from_server(delay, account))
}

fn delay(stanza: &Element, account: &BareJid) -> Option<Timestamp> {
    delays(stanza)
        .filter(|delay| is_from_server(delay, account))
        .filter_map(|delay| delay.attr("stamp")?.parse().ok())
        .filter(|stamp| *stamp >= EARLIEST_STAMP)
        .min()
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
