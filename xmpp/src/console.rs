//! What a console and an agent say to each other: requests by IQ, and cards pushed as headlines,
//! which a server drops rather than stores when the console has gone.

use std::time::Duration;

use jid::Jid;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use xmpp_parsers::minidom::Element;

use crate::{
    Code, NS,
    card::{Card, Verb},
    iq,
    xml::{Tag, Xml},
};

/// How long a subscription lasts unless it is renewed.
pub const LEASE: Duration = Duration::from_secs(90);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// Starts or renews the pushing of cards to the sender's resource.
    Subscribe,
    /// Asks for a page of the sender's cards: open ones first, then ended ones, newest first.
    List { after: Option<String> },
    /// Says that a person has had this query before their eyes.
    Seen(Code),
    /// Does something with a query. `text` is what follows the command in a chat.
    Act { code: Code, verb: Verb, text: String },
    /// Goes away, or comes back.
    Away(bool),
}

impl Request {
    pub fn read(payload: &Element) -> Option<Self> {
        match payload.name() {
            _ if !payload.has_ns(NS) => None,
            "subscribe" => Some(Self::Subscribe),
            "list" => Some(Self::List { after: payload.attr("after").map(str::to_owned) }),
            "seen" => payload.attr("id")?.parse().ok().map(Self::Seen),
            "act" => Some(Self::Act {
                code: payload.attr("id")?.parse().ok()?,
                verb: serde_json::from_value(payload.attr("verb")?.into()).ok()?,
                text: payload.text(),
            }),
            "away" => Some(Self::Away(true)),
            "back" => Some(Self::Away(false)),
            _ => None,
        }
    }

    pub fn to(&self, agent: &Jid, id: &str) -> Xml {
        let (kind, payload) = match self {
            Self::Subscribe => ("set", Tag::new("subscribe", NS)),
            Self::List { after } => ("get", Tag::new("list", NS).attr_if("after", after.as_ref())),
            Self::Seen(code) => ("set", Tag::new("seen", NS).attr("id", code)),
            Self::Act { code, verb, text } => {
                let verb = serde_json::json!(verb);
                let act = Tag::new("act", NS).attr("id", code).attr_if("verb", verb.as_str());
                ("set", act.text(text))
            }
            Self::Away(away) => ("set", Tag::new(if *away { "away" } else { "back" }, NS)),
        };
        iq::iq(kind, Some(agent), id).child(payload).into()
    }
}

/// The result of [`Request::Subscribe`].
#[derive(Serialize, Deserialize)]
pub struct Subscribed {
    /// False if pushes may have been missed, so that the cards must be listed again.
    pub renewed: bool,
    /// Whether the person has said that they are away.
    pub away: bool,
}

/// The result of [`Request::List`].
#[derive(Serialize, Deserialize)]
pub struct Page {
    pub cards: Vec<Card>,
    /// What to pass as `after` for the next page, if there may be one.
    pub next: Option<String>,
}

/// Pushed when an answer was not taken, and so will never be on its query's card.
#[derive(Serialize, Deserialize)]
pub struct Declined {
    /// The id of the answer's message.
    pub id: String,
    pub reason: String,
}

/// Pushed when a message was taken as something other than a reply, and so will not be among them.
#[derive(Serialize, Deserialize)]
pub struct Accepted {
    pub id: String,
}

/// The result of [`Request::Act`] and [`Request::Away`].
#[derive(Serialize, Deserialize)]
pub struct Acted {
    pub done: bool,
    /// What happened, or why not, in words for the person.
    pub told: String,
}

/// An element whose text is JSON.
pub trait Payload: Serialize + DeserializeOwned {
    const NAME: &str;

    fn tag(&self) -> Tag {
        Tag::new(Self::NAME, NS).text(&serde_json::to_string(self).unwrap_or_default())
    }

    /// At most the bytes that it takes in a stanza.
    fn size(&self) -> usize {
        crate::text::size(&serde_json::to_string(self).unwrap_or_default())
    }

    fn read(element: &Element) -> Option<Self> {
        element.is(Self::NAME, NS).then(|| serde_json::from_str(&element.text()).ok())?
    }
}

macro_rules! payloads {
    ($($type:ty = $name:literal),* $(,)?) => {$(
        impl Payload for $type {
            const NAME: &str = $name;
        }
    )*};
}

payloads! {
    Subscribed = "subscribed",
    Page = "page",
    Card = "card",
    Declined = "declined",
    Accepted = "accepted",
    Acted = "acted",
}

pub fn push(payload: &impl Payload, console: &Jid, id: &str) -> Xml {
    Tag::client("message")
        .attr("type", "headline")
        .attr("to", console)
        .attr("id", id)
        .child(payload.tag())
        .child(Tag::new("agent", NS))
        .into()
}

pub fn pushed<P: Payload>(stanza: &Element) -> Option<P> {
    let is_push = stanza.name() == "message" && stanza.attr("type") == Some("headline");
    stanza.children().filter(|_| is_push).find_map(P::read)
}

/// Presence sent straight to an agent, so that the server tells it when this console has gone.
pub fn announce(agent: &Jid) -> Xml {
    Tag::client("presence").attr("to", agent).child(Tag::client("priority").text("-1")).into()
}
