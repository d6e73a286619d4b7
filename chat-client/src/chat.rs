//! A chat with one agent: what to show, each thing once, and whether anything is still pending.

use std::{collections::HashSet, io};

use handraise_xmpp::{
    BareJid, LoginError,
    incoming::{Incoming, Message},
    outgoing::Pending,
};

use crate::{Client, Heard};

/// Far over what an agent takes, and under what makes a server close the connection.
const MAX_LINE: usize = 128 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Login(#[from] LoginError),
    #[error("the server could not deliver to {to} ({condition}). Check the agent's address.")]
    Undelivered { to: BareJid, condition: String },
    #[error("that line is over 64 KiB, so it was not sent. Send a shorter one.")]
    TooLong,
    #[error("cannot read or write the terminal: {0}")]
    Io(#[from] io::Error),
}

pub enum Update {
    /// From the agent, or from anyone else whose message the server gave to this client.
    Said {
        from: BareJid,
        text: String,
    },
    Offline(String),
    /// Something that only shows in what is pending.
    Progress,
}

pub struct Chat {
    client: Client,
    agent: BareJid,
    online: Option<bool>,
    /// Messages that the agent has not yet responded to.
    unreceipted: HashSet<String>,
    pending: Pending,
    /// An agent that was restarted may send a message again, with the same id.
    shown: HashSet<String>,
}

impl Chat {
    pub fn new(client: Client, agent: BareJid) -> Self {
        Self {
            client,
            agent,
            online: None,
            unreceipted: HashSet::new(),
            pending: Pending::default(),
            shown: HashSet::new(),
        }
    }

    pub fn agent(&self) -> &BareJid {
        &self.agent
    }

    pub fn is_online(&self) -> bool {
        self.online == Some(true)
    }

    /// Whether the agent has yet to finish its response to the last message.
    pub fn awaits_agent(&self) -> bool {
        !self.unreceipted.is_empty() || self.pending.working
    }

    pub fn awaits_people(&self) -> bool {
        self.pending.queries > 0
    }

    pub async fn say(&mut self, text: &str) -> Result<(), Error> {
        if handraise_xmpp::text::size(text) > MAX_LINE {
            return Err(Error::TooLong);
        }
        self.unreceipted.insert(self.client.say(&self.agent, text).await);
        Ok(())
    }

    /// Safe to cancel.
    pub async fn update(&mut self) -> Result<Update, Error> {
        match self.client.hear().await? {
            Heard::Online => self.online = Some(true),
            Heard::Offline(why) if self.online.replace(false) != Some(false) => {
                return Ok(Update::Offline(why));
            }
            Heard::Stanza(_, Some(Incoming::Message(message))) => return Ok(self.show(*message)),
            Heard::Stanza(_, Some(Incoming::Receipt { from, id, pending }))
                if from == self.agent =>
            {
                self.unreceipted.remove(&id);
                self.pending = pending.unwrap_or(self.pending);
            }
            Heard::Stanza(_, Some(Incoming::Bounce { from, id, condition }))
                if self.unreceipted.remove(&id) =>
            {
                return Err(Error::Undelivered { to: from, condition });
            }
            _ => {}
        }
        Ok(Update::Progress)
    }

    fn show(&mut self, message: Message) -> Update {
        let from = message.from.into_bare();
        if let Some(agent) = message.agent.filter(|_| from == self.agent) {
            if message.id.is_some_and(|id| !self.shown.insert(id)) {
                return Update::Progress;
            }
            self.pending = agent.pending.unwrap_or(self.pending);
        }
        let text = handraise_xmpp::text::harmless(&message.body);
        Update::Said { from, text }
    }

    pub async fn close(self) {
        self.client.close().await;
    }
}
