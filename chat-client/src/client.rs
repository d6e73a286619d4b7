//! A person's connection.

use handraise_protocol::{BareJid, message::Incoming};
use handraise_xmpp::{
    Account, Element, LoginError, Server,
    link::{Event, Link, Role},
    outgoing,
    xml::Xml,
};

pub struct Client {
    link: Link,
    jid: BareJid,
}

pub enum Heard {
    /// Logged in, and all that was waiting on the server has been heard.
    Online,
    Offline(String),
    /// A stanza, and what it says if it says anything to a person.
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

    /// Safe to cancel.
    pub async fn hear(&mut self) -> Result<Heard, LoginError> {
        loop {
            return Ok(match self.link.next().await? {
                Event::Online => Heard::Online,
                Event::Offline(why) => Heard::Offline(why),
                Event::Stanza(stanza, receipt) => {
                    self.link.handled(receipt);
                    let incoming = handraise_xmpp::incoming::read(&stanza, &self.jid);
                    Heard::Stanza(stanza, incoming)
                }
                Event::Bound | Event::Settled | Event::CaughtUp | Event::Delivered(_) => continue,
            });
        }
    }

    pub async fn close(self) {
        self.link.close().await;
    }
}
