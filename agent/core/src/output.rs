//! What an event gives the outside world. The core says what is to be sent, and to whom. Words,
//! XML and JSON are made from that outside the core.

use std::{cell::RefCell, ops::Range};

use handraise_languages::Language;
use handraise_protocol::card::{Card, Kind, Urgency, Witness};
use handraise_protocol::console::{self, Push, PushSubscription};
use handraise_protocol::document::Search;
use handraise_protocol::gateway::News;
use handraise_protocol::message::{Human, Pending, Verdict};
use handraise_protocol::ticket::Ticket;
use handraise_protocol::web_chat::{ChatStatus, Said};
use handraise_protocol::{Address, BareJid, Code, Jid};
use jiff::Timestamp;

use crate::{history::HistoryStep, notice::Text};

/// Something to send.
#[derive(Debug)]
pub enum Outbound {
    Chat(Box<Chat>),
    /// The unconfirmed message that this event is about is to be sent again.
    Copy,
    /// Says that the message with this id has had its first response.
    Receipt {
        to: Jid,
        id: String,
        pending: Pending,
    },
    /// Says that the message with this id has been read.
    ReadMarker {
        to: Jid,
        id: String,
    },
    Push {
        to: Jid,
        push: Push,
    },
    /// The response to the request with this id: its result, or the condition of an error.
    Response {
        to: Option<Jid>,
        id: String,
        result: Result<Box<console::Response>, &'static str>,
    },
    /// The runtime makes these searches, and brings them back as an event.
    Searches(SearchRequest),
    ContactRequest {
        to: Address,
    },
    ContactDecision {
        to: Jid,
        is_accepted: bool,
    },
    /// Asks the server whether an account exists. The tag comes back with the result.
    AccountCheck {
        account: Address,
        tag: String,
    },
    /// Asks for the name on an account's vCard.
    NameRequest {
        account: BareJid,
    },
    /// The answer to a query that another agent has delegated to this one.
    DelegationAnswer {
        to: Address,
        code: Code,
        text: Text,
        verdict: Verdict,
        witnesses: Vec<Witness>,
    },
    Webhook {
        name: String,
        event: Box<WebhookEvent>,
    },
    /// A client's ticket is posted to its URL, because of this step.
    Callback {
        client: Address,
        step: HistoryStep,
        ticket: Box<Ticket>,
    },
    /// Someone is to be told of this query. What they are sent is put together when it leaves the
    /// outbox, so it is up to date then, and the outbox holds nobody's words.
    Alert {
        channel: Channel,
        to: Address,
        query: Option<Code>,
    },
    /// What has come of alerts that leave the outbox.
    Parcel(Parcel),
    /// The runtime has the model write this, and brings it back as an event.
    Draft(DraftRequest),
    /// Spans of one trace that have ended.
    Spans(Vec<Span>),
    News {
        to: Jid,
        news: News,
    },
    /// What a visitor has sent becomes a line of their chat.
    Echo {
        visitor: Address,
        said: Said,
    },
    /// These gateways are told how a visitor's chat stands, with the lines that this event has added.
    ChatStatus {
        visitor: Address,
        status: ChatStatus,
        gateways: Vec<Jid>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Channel {
    Mail,
    Push,
}

#[derive(Clone, Debug)]
pub enum Parcel {
    /// The subject holds nothing that a user or a model wrote.
    Mail {
        to: String,
        subject: String,
        body: String,
    },
    Push {
        to: PushSubscription,
        title: String,
        body: String,
        query: Code,
        is_urgent: bool,
    },
}

#[derive(Debug)]
pub struct Span {
    pub trace: String,
    pub id: String,
    pub conversation: Option<String>,
    pub time: Range<Timestamp>,
    pub operation: Operation,
}

/// Its texts are there only if the operator has asked for them.
#[derive(Debug)]
pub enum Operation {
    /// All that came of a message. The other spans are its children.
    Agent,
    /// It has no usage if it failed, or if the user wrote again before it ended.
    Model { usage: Option<ModelUsage>, input: Option<String>, output: Option<String> },
    Tool {
        name: String,
        call: Option<String>,
        has_failed: bool,
        arguments: Option<String>,
        result: Option<String>,
    },
    /// The wait for a person.
    Wait { code: Code, team: String, outcome: Option<&'static str> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct ModelUsage {
    pub model: String,
    pub input_tokens: u32,
    pub output_tokens: u32,
}

/// The draft of an answer that a console has asked for, in the request with this id.
#[derive(Clone, Debug)]
pub struct DraftRequest {
    pub from: Jid,
    pub id: String,
    pub prompt: String,
}

#[derive(Debug)]
pub struct Chat {
    pub to: Address,
    pub text: Text,
    /// It is set when the message is sent.
    pub language: Language,
    /// The query that a reply to this message will count for.
    pub about: Option<About>,
    pub is_about_approval: bool,
    /// The entry of the model's reply in it, which a reaction to this message rates.
    pub reply: Option<u64>,
    /// The fingerprint of the numbered list in it, which a number in reply picks from.
    pub list: Option<u64>,
    /// Set only when the message puts this query to someone.
    pub card: Option<Card>,
    /// Set when the message says that this query needs no answer any more.
    pub withdraws: Option<Code>,
    /// The people whose words the runtime vouches for.
    pub humans: Vec<Human>,
    pub pending: Option<Pending>,
    /// Whether it is kept until its recipient confirms it. It is set when the message is sent.
    pub awaits_receipt: bool,
}

impl Chat {
    pub fn new(to: &Address, text: Text) -> Self {
        Self {
            to: to.clone(),
            text,
            language: Language::default(),
            about: None,
            is_about_approval: false,
            reply: None,
            list: None,
            card: None,
            withdraws: None,
            humans: Vec::new(),
            pending: None,
            awaits_receipt: false,
        }
    }
}

/// The searches that a console has asked for, in the request with this id.
#[derive(Clone, Debug)]
pub struct SearchRequest {
    pub from: Option<Jid>,
    pub id: String,
    pub searches: Vec<Search>,
}

/// One step of a query's history, as a webhook is told it.
#[derive(Debug)]
pub struct WebhookEvent {
    pub step: HistoryStep,
    pub kind: Kind,
    pub urgency: Urgency,
    pub team: String,
    pub user: Address,
    pub question: String,
    pub deadline: Timestamp,
}

/// The id of a message about a query carries its code, so a reply or a bounce needs no look-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum About {
    /// The message that put the query to someone.
    Request(Code),
    Notice(Code),
}

impl About {
    pub fn id(self, nonce: u64) -> String {
        match self {
            Self::Request(code) => format!("query-{code}-{nonce:016x}"),
            Self::Notice(code) => format!("notice-{code}-{nonce:016x}"),
        }
    }

    pub fn read(id: &str) -> Option<Self> {
        let mut parts = id.split('-');
        match (parts.next()?, parts.next()?.parse().ok()?) {
            ("query", code) => Some(Self::Request(code)),
            ("notice", code) => Some(Self::Notice(code)),
            _ => None,
        }
    }

    pub fn code(self) -> Code {
        let (Self::Request(code) | Self::Notice(code)) = self;
        code
    }
}

/// The id of a message with the model's reply carries that entry's position. It is never also about a
/// query, so no reaction can be both a rating and a vote.
pub fn reply_id(entry: u64, nonce: u64) -> String {
    format!("reply-{entry}-{nonce:016x}")
}

pub fn reply_in(id: &str) -> Option<u64> {
    number_after("reply-", id)
}

/// The id of a message with a numbered list carries that list's fingerprint.
pub fn list_id(list: u64, nonce: u64) -> String {
    format!("list-{list}-{nonce:016x}")
}

pub(crate) fn list_in(id: &str) -> Option<u64> {
    number_after("list-", id)
}

fn number_after(prefix: &str, id: &str) -> Option<u64> {
    id.strip_prefix(prefix)?.split('-').next()?.parse().ok()
}

/// Collects what the parts send while they handle one event, and gives them new ids.
pub struct Output {
    random: RefCell<fastrand::Rng>,
    outbound: RefCell<Vec<Outbound>>,
    /// Chat messages wait for the event's end, when it is known what is still pending.
    chats: RefCell<Vec<Chat>>,
}

impl Output {
    pub(crate) fn new(random: fastrand::Rng) -> Self {
        Self { random: random.into(), outbound: RefCell::default(), chats: RefCell::default() }
    }

    pub(crate) fn send(&self, outbound: Outbound) {
        self.outbound.borrow_mut().push(outbound);
    }

    pub(crate) fn push(&self, console: &Jid, push: Push) {
        self.send(Outbound::Push { to: console.clone(), push });
    }

    /// Takes back the pushes to this console, and gives the reason of a refusal among them.
    pub(crate) fn take_refusal(&self, console: &Jid) -> Option<String> {
        let mut outbound = self.outbound.borrow_mut();
        let pushes = outbound
            .extract_if(.., |own| matches!(own, Outbound::Push { to, .. } if to == console));
        pushes.fold(None, |refusal, push| match push {
            Outbound::Push { push: Push::Declined { reason, .. }, .. } => Some(reason),
            _ => refusal,
        })
    }

    pub(crate) fn alert(&self, channel: Channel, to: &Address, query: Option<Code>) {
        self.send(Outbound::Alert { channel, to: to.clone(), query });
    }

    pub(crate) fn say(&self, to: &Address, text: Text) {
        self.chat(Chat::new(to, text));
    }

    /// All that one event has to tell a person reads best as one message, unless it is about a query.
    pub(crate) fn chat(&self, chat: Chat) {
        let mut chats = self.chats.borrow_mut();
        let joins = |earlier: &&mut Chat| {
            chat.about.is_none() && earlier.about.is_none() && earlier.to == chat.to
        };
        match chats.iter_mut().rfind(joins) {
            Some(earlier) => {
                let before = std::mem::replace(&mut earlier.text, Text::Plain(String::new()));
                earlier.text = Text::paragraphs([before, chat.text]);
                earlier.humans.extend(chat.humans);
                earlier.list = chat.list.or(earlier.list);
            }
            None => chats.push(chat),
        }
    }

    /// What this event is going to tell a user holds the model's reply with this position.
    pub(crate) fn mark_reply(&self, user: &Address, entry: u64) {
        let mut chats = self.chats.borrow_mut();
        let own = chats.iter_mut().rfind(|chat| chat.to == *user && chat.about.is_none());
        own.into_iter().for_each(|chat| chat.reply = Some(entry));
    }

    /// Takes back what this event was going to tell a person.
    pub(crate) fn unsay(&self, to: &Address) {
        self.chats.borrow_mut().retain(|chat| chat.to != *to);
    }

    /// A request comes last, so that it is what a reply with no code follows.
    pub(crate) fn take_chats(&self) -> Vec<Chat> {
        let mut chats = self.chats.take();
        chats.sort_by_key(|chat| chat.card.is_some());
        chats
    }

    /// The visitors whose chat gets a new line.
    pub(crate) fn visitors(&self) -> Vec<Address> {
        let outbound = self.outbound.borrow();
        let readers = outbound.iter().filter_map(|outbound| match outbound {
            Outbound::Chat(chat) => Some(&chat.to),
            Outbound::Echo { visitor, .. } => Some(visitor),
            _ => None,
        });
        readers.filter(|reader| reader.is_in_web_chat()).cloned().collect()
    }

    pub(crate) fn take_outbound(&self) -> Vec<Outbound> {
        self.outbound.take()
    }

    pub(crate) fn new_id(&self) -> String {
        format!("{:032x}", self.random.borrow_mut().u128(..))
    }

    /// Nine letters and digits, which is all that the strictest provider takes.
    pub(crate) fn new_call_id(&self) -> String {
        let mut random = self.random.borrow_mut();
        std::iter::repeat_with(|| random.alphanumeric()).take(9).collect()
    }

    /// A random number that is the same until an id is next made. It must only be used hashed.
    pub(crate) fn salt(&self) -> u64 {
        self.random.borrow().get_seed()
    }

    pub(crate) fn new_seed(&self) -> u64 {
        self.random.borrow_mut().u64(..)
    }

    pub(crate) fn new_code(&self, is_taken: impl Fn(Code) -> bool) -> Code {
        loop {
            let code = Code(self.random.borrow_mut().u32(..));
            if !is_taken(code) {
                return code;
            }
        }
    }
}
