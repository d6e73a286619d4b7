//! What an agent keeps about a person across conversations and queries.

use handraise_xmpp::{BareJid, Code, Jid, card::Decision};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::allowance::Allowance;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Person {
    pub jid: BareJid,
    pub last_wrote: Option<Timestamp>,
    pub allowance: Allowance,
    /// Texts that might be answers, kept until the person says what they were for. Newest last.
    pub held: Vec<Held>,
    /// When they were asked about the newest, unless they have written since.
    pub asked_which: Option<Timestamp>,
    /// The approval that the last message sent to them was about, if it was about one.
    pub last_about: Option<Code>,
    pub consoles: Vec<Subscription>,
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
    /// Given by a button or a command, so that the text is only its reason or its edit.
    pub decision: Option<Decision>,
    /// Whether it was a button, beside which all of a request was on show.
    pub by_button: bool,
    /// The id of the message that this one corrects.
    pub corrects: Option<String>,
    /// When they sent it, if the server had to keep it for a while.
    pub delayed: Option<Timestamp>,
}

impl Words {
    pub fn corrects(&self, earlier: &Self) -> bool {
        self.corrects.is_some() && self.corrects == earlier.id
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Subscription {
    pub console: Jid,
    pub until: Timestamp,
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
        }
    }

    pub fn subscribed(&self, now: Timestamp) -> impl Iterator<Item = &Jid> {
        self.consoles.iter().filter(move |s| s.until > now).map(|s| &s.console)
    }
}
