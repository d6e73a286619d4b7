//! What an agent keeps about a person across conversations and queries.

use std::collections::{BTreeMap, BTreeSet};

use handraise_xmpp::{
    BareJid, Code, Jid,
    card::{Decision, Source, Verb},
    incoming::Message,
    presence::{Presence, Show},
};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{allowance::Allowance, conversation::Key};

/// More clients than anyone has online at once.
const MAX_CLIENTS: usize = 32;
const MAX_AWAY_TEXT: usize = 512;
/// Long enough for a weekend.
const CONSOLE_EXPECTED: SignedDuration = SignedDuration::from_hours(72);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Person {
    pub jid: BareJid,
    pub last_wrote: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Allowance::is_unused")]
    pub allowance: Allowance,
    /// Texts that might be answers, kept until the person says what they were for. Newest last.
    pub held: Vec<Held>,
    /// When they were asked about the newest, unless they have written since.
    pub asked_which: Option<Timestamp>,
    /// The approval that the last message sent to them was about, if it was about one.
    pub last_about: Option<Code>,
    pub consoles: Vec<Subscription>,
    #[serde(default, skip_serializing_if = "Allowance::is_unused")]
    pub console_allowance: Allowance,
    pub presence: Whereabouts,
    /// The greatest time there is, if they did not say.
    pub away_until: Option<Timestamp>,
    /// Rises each time that they are picked from a team.
    pub turn: u64,
    pub talk: Option<Talk>,
    /// The query of a talk that was broken off since they last wrote, perhaps as they typed.
    pub lost_talk: Option<Code>,
    /// What `/save` alone is about.
    pub last_replied: Option<Code>,
    /// What other agents have asked on their behalf.
    pub errands: Vec<Key>,
    #[serde(default, skip_serializing_if = "Allowance::is_unused")]
    pub errand_allowance: Allowance,
    /// Their last yes or no, and when they wrote it. It may be on its way twice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_decision: Option<(Decision, Timestamp)>,
    /// When a console of theirs was last open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub console_seen: Option<Timestamp>,
    /// Whether the server has sent back a message because it keeps no more for them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub offline_store_full: bool,
    /// Whether the server has said that this member's account does not exist.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_no_account: bool,
    /// They have asked to be forgotten, and the record is kept only until their limit has passed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_forgotten: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Whereabouts {
    /// When they were last sent a contact request, and whether they have refused or accepted one.
    pub requested: Option<Timestamp>,
    pub refused: bool,
    pub shared: bool,
    /// Their clients that are online, by resource, if that is known.
    pub clients: Option<BTreeMap<String, Show>>,
    /// The status text of each of those that says that they are away.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub away_texts: BTreeMap<String, String>,
}

/// From the first to be asked to the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Availability {
    Available,
    Unknown,
    Away,
    Offline,
    DoNotDisturb,
}

impl Availability {
    pub fn is_at_hand(self) -> bool {
        self <= Self::Unknown
    }

    pub fn is_reachable(self) -> bool {
        self <= Self::Away
    }
}

/// A conversation that they have taken over.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Talk {
    pub query: Code,
    /// Whether they last wrote in it from a chat client, and so look for the reply there.
    pub in_chat: bool,
    /// The other queries that they have been sent something about since.
    pub crossed: BTreeSet<Code>,
}

impl Talk {
    pub fn new(query: Code, in_chat: bool) -> Self {
        Self { query, in_chat, crossed: BTreeSet::new() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Held {
    pub words: Words,
    pub at: Timestamp,
    /// The queries offered, in the order that they were numbered.
    pub options: Vec<Code>,
}

/// What someone wrote, with quotes and codes cut.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Words {
    /// The id of their message.
    pub id: Option<String>,
    pub text: String,
    pub private: bool,
    /// Given by a command, so that the text is only its reason or its edit.
    pub decision: Option<Decision>,
    /// Given by a command, so that the text is only what the command takes.
    pub verb: Option<Verb>,
    pub agent: Option<Source>,
    /// The id of the message that this one corrects.
    pub corrects: Option<String>,
    /// When they sent it, if the server had to keep it for a while.
    pub delayed: Option<Timestamp>,
}

impl Words {
    /// With no text yet.
    pub fn of(message: &Message) -> Self {
        Self {
            id: message.id.clone(),
            text: String::new(),
            private: false,
            decision: None,
            verb: None,
            agent: None,
            corrects: None,
            delayed: message.delayed,
        }
    }

    /// Whether a command says that they are for a query, whatever else they look like.
    pub fn is_explicit(&self) -> bool {
        self.private || self.decision.is_some() || self.verb.is_some()
    }

    pub fn corrects(&self, earlier: &Self) -> bool {
        self.corrects.is_some() && self.corrects == earlier.id
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Subscription {
    pub console: Jid,
    pub until: Timestamp,
    /// The agent has been away since it was renewed, and so may have missed that it closed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_doubt: bool,
    /// The teams that its owner was on when it was renewed, and those that they led.
    #[serde(default)]
    pub teams: Vec<String>,
}

impl Person {
    pub fn new(jid: BareJid) -> Self {
        Self {
            jid,
            last_wrote: None,
            allowance: Allowance::default(),
            held: Vec::new(),
            asked_which: None,
            last_about: None,
            consoles: Vec::new(),
            console_allowance: Allowance::default(),
            presence: Whereabouts::default(),
            away_until: None,
            turn: 0,
            talk: None,
            lost_talk: None,
            last_replied: None,
            errands: Vec::new(),
            errand_allowance: Allowance::default(),
            last_decision: None,
            console_seen: None,
            offline_store_full: false,
            has_no_account: false,
            is_forgotten: false,
        }
    }

    /// Now unless they are away, and then the time that they gave, if they gave one.
    pub fn back_at(&self, now: Timestamp) -> Option<Timestamp> {
        Some(self.away_until.map_or(now, |until| until.max(now))).filter(|at| *at < Timestamp::MAX)
    }

    pub fn is_away(&self, now: Timestamp) -> bool {
        self.back_at(now) != Some(now)
    }

    pub fn is_console(&self, address: &Jid, now: Timestamp) -> bool {
        self.subscribed(now).any(|at| at == address)
    }

    pub fn has_console(&self, now: Timestamp) -> bool {
        self.consoles.iter().any(|console| console.until > now && !console.is_in_doubt)
    }

    /// Whether a console of theirs is open, or has been so lately that it is expected back.
    pub fn uses_console(&self, now: Timestamp) -> bool {
        self.console_seen.is_some_and(|seen| now.duration_since(seen) < CONSOLE_EXPECTED)
    }

    /// What they set on purpose counts for more than a phone that is always online.
    pub fn availability(&self, now: Timestamp) -> Availability {
        let shows = |show| self.presence.clients.iter().flatten().any(|(_, own)| *own == show);
        match () {
            _ if shows(Show::DoNotDisturb) || self.is_away(now) => Availability::DoNotDisturb,
            _ if self.talk.is_some() => Availability::Away,
            _ if shows(Show::Available) || self.has_console(now) => Availability::Available,
            _ if shows(Show::Away) => Availability::Away,
            _ if self.presence.clients.is_some() || self.has_no_account => Availability::Offline,
            _ => Availability::Unknown,
        }
    }

    pub fn take_presence(&mut self, from: &Jid, presence: Presence) {
        let resource = from.resource().map(ToString::to_string);
        let Whereabouts { shared, clients, .. } = &mut self.presence;
        match (presence, resource) {
            (Presence::Online(show), Some(resource)) => {
                *shared = true;
                let clients = clients.get_or_insert_default();
                if clients.len() < MAX_CLIENTS || clients.contains_key(&resource) {
                    clients.insert(resource, show);
                }
            }
            (Presence::Offline, resource) => {
                self.consoles.retain(|known| known.console != *from);
                if let Some(clients) = clients {
                    clients.retain(|own, _| resource.as_ref().is_some_and(|gone| gone != own));
                }
            }
            (Presence::Shared(true), _) => *shared = true,
            (Presence::Shared(false), _) => (*shared, *clients) = (false, None),
            _ => {}
        }
    }

    /// Notes the status text of a client that is online, if it says that they are away.
    pub fn take_away_text(&mut self, from: &Jid, text: Option<&str>) {
        let Whereabouts { clients, away_texts, .. } = &mut self.presence;
        let resource = from.resource().map(ToString::to_string).unwrap_or_default();
        away_texts.remove(&resource);
        let start = text.map(|text| &text[..text.floor_char_boundary(MAX_AWAY_TEXT)]);
        away_texts.extend(start.map(|text| (resource, text.to_owned())));
        away_texts.retain(|own, _| clients.as_ref().is_some_and(|online| online.contains_key(own)));
    }

    pub fn subscribed(&self, now: Timestamp) -> impl Iterator<Item = &Jid> {
        self.consoles.iter().filter(move |s| s.until > now).map(|s| &s.console)
    }
}
