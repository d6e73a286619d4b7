//! A chat with one agent. It drops duplicate messages, and tracks whether a reply is still expected.

use std::{collections::HashSet, io};

use handraise_protocol::{
    Address, BareJid,
    message::{AccountChecked, Incoming, Message, Pending},
};
use handraise_xmpp::{LoginError, account_check, outgoing};

use crate::{Client, ClientEvent, Unconfirmed};

/// This is well above an agent's limit, and below the size at which a server closes the connection.
const MAX_LINE: usize = 128 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Login(#[from] LoginError),
    #[error("the server could not deliver to {to} ({condition}). Check the agent's address.")]
    Undelivered { to: Address, condition: String },
    #[error("that line is over 64 KiB, so it was not sent. Send a shorter one.")]
    TooLong,
    #[error("cannot read or write the terminal: {0}")]
    Io(#[from] io::Error),
}

pub enum Update {
    /// A message from the agent, or from anyone else who wrote to this account.
    Said {
        from: BareJid,
        text: String,
    },
    Offline(String),
    /// There is nothing to display, but what the chat is waiting for may have changed.
    Progress,
}

pub struct Chat {
    client: Client,
    agent: BareJid,
    online: Option<bool>,
    unconfirmed: Unconfirmed,
    pending: Pending,
    /// The ids of displayed messages. After a restart, an agent may send one again with the same id.
    shown: HashSet<String>,
    /// Openfire does not bounce a message to a mistyped address, so we ask whether the agent's account
    /// exists. A "no" is trusted only if the server said "yes" about this person's own account.
    server_knows_accounts: bool,
}

impl Chat {
    pub fn new(client: Client, agent: BareJid) -> Self {
        Self {
            client,
            agent,
            online: None,
            unconfirmed: Unconfirmed::default(),
            pending: Pending::default(),
            shown: HashSet::new(),
            server_knows_accounts: false,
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
        !self.unconfirmed.is_empty() || self.pending.working
    }

    pub fn awaits_people(&self) -> bool {
        self.pending.queries > 0
    }

    pub async fn say(&mut self, text: &str) -> Result<(), Error> {
        if handraise_protocol::text::escaped_size(text) > MAX_LINE {
            return Err(Error::TooLong);
        }
        let id = self.client.say(&self.agent, text).await;
        let has_never_replied = self.shown.is_empty();
        if has_never_replied && self.agent.domain() == self.client.jid().domain() {
            for account in [self.client.jid(), &self.agent] {
                self.client.send(account_check::request(account, &id)).await;
            }
        }
        self.unconfirmed.add(id.clone(), outgoing::from_person(&self.agent, &id, text));
        Ok(())
    }

    /// Waits for the next update. It is safe to cancel.
    pub async fn update(&mut self) -> Result<Update, Error> {
        let event = tokio::select! {
            biased;
            event = self.client.next_event() => event?,
            copy = self.unconfirmed.due(), if self.online == Some(true) => {
                self.client.offer(copy);
                return Ok(Update::Progress);
            }
        };
        match event {
            ClientEvent::Online => self.online = Some(true),
            ClientEvent::Offline(why) if self.online.replace(false) != Some(false) => {
                return Ok(Update::Offline(why));
            }
            ClientEvent::Stanza(_, Some(Incoming::Message(message))) => {
                return Ok(self.show(*message));
            }
            ClientEvent::Stanza(_, Some(Incoming::Receipt { from, id, pending }))
                if from == self.agent =>
            {
                self.unconfirmed.remove(&id);
                self.pending = pending.unwrap_or(self.pending);
            }
            ClientEvent::Stanza(_, Some(Incoming::Bounce { from, id, condition }))
                if self.unconfirmed.remove(&id) =>
            {
                return Err(Error::Undelivered { to: from, condition });
            }
            ClientEvent::Stanza(stanza, None)
                if let Some(checked) = account_check::read(&stanza, self.client.jid()) =>
            {
                self.take_account_check(checked)?;
            }
            _ => {}
        }
        Ok(Update::Progress)
    }

    fn take_account_check(&mut self, checked: AccountChecked) -> Result<(), Error> {
        let AccountChecked { account, is_missing, tag: message_id } = checked;
        if account == *self.client.jid() {
            self.server_knows_accounts = !is_missing;
        } else if is_missing && self.server_knows_accounts && self.unconfirmed.remove(&message_id) {
            return Err(Error::Undelivered {
                to: account,
                condition: "no such account".to_owned(),
            });
        }
        Ok(())
    }

    fn show(&mut self, message: Message) -> Update {
        let from = message.from.to_bare();
        if from == self.agent {
            self.client.confirm(&message);
        }
        if let Some(agent) = message.agent.filter(|_| from == self.agent) {
            if message.id.is_some_and(|id| !self.shown.insert(id)) {
                return Update::Progress;
            }
            self.pending = agent.pending.unwrap_or(self.pending);
        }
        let text = handraise_protocol::text::harmless(&message.body);
        Update::Said { from, text }
    }

    pub async fn close(self) {
        self.client.close().await;
    }
}
