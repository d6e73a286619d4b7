//! The XMPP connection of a person's account.

use handraise_protocol::{
    BareJid,
    message::{Incoming, Message},
};
use handraise_xmpp::{
    Account, Element, LoginError, Server, incoming,
    link::{Event, Link, Role},
    outgoing,
    xml::Xml,
};

pub struct Client {
    link: Link,
    jid: BareJid,
}

pub enum ClientEvent {
    /// Logged in, and all offline messages have been received.
    Online,
    Offline(String),
    /// A stanza, and its parsed form if it is of a kind that a chat handles.
    Stanza(Element, Option<Incoming>),
}

impl Client {
    pub fn open(server: Server, account: Account) -> Self {
        Self { jid: account.jid.clone(), link: Link::open(server, account, Role::Chat) }
    }

    pub fn jid(&self) -> &BareJid {
        &self.jid
    }

    /// Returns the message's id.
    pub async fn say(&self, to: &BareJid, text: &str) -> String {
        let id = handraise_xmpp::unique_id();
        self.send(outgoing::from_person(to, &id, text)).await;
        id
    }

    pub async fn send(&self, stanza: Xml) {
        self.link.send(stanza, None).await;
    }

    /// Sends a stanza unless the link is too busy.
    pub fn offer(&self, stanza: Xml) {
        self.link.offer(stanza);
    }

    /// Gives the receipt that a message asks for, so that its sender need not send it again.
    pub fn confirm(&self, message: &Message) {
        if let Some(id) = message.id.as_ref().filter(|_| message.wants_receipt) {
            self.offer(outgoing::receipt(&message.from, &handraise_xmpp::unique_id(), id, None));
        }
    }

    /// Waits for the next event. It is safe to cancel.
    pub async fn next_event(&mut self) -> Result<ClientEvent, LoginError> {
        loop {
            return Ok(match self.link.next().await? {
                Event::Online => ClientEvent::Online,
                Event::Offline(why) => ClientEvent::Offline(why),
                Event::Stanza(stanza, receipt) => {
                    self.link.handled(receipt);
                    let incoming = incoming::read(&stanza, &self.jid);
                    ClientEvent::Stanza(stanza, incoming)
                }
                _ => continue,
            });
        }
    }

    pub async fn close(self) {
        self.link.close().await;
    }
}
