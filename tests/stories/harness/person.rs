//! A person with an XMPP client, who hides no duplicate.

use handraise_chat_client::{Client, ClientEvent};
use handraise_protocol::{
    Code,
    message::{Incoming, Message},
};
use handraise_xmpp::{Account, Element, Server, xml::Xml};

use super::{jid, soon};

pub struct Person {
    pub client: Client,
    /// Every message so far, and how many of them have been looked at.
    pub messages: Vec<Message>,
    read: usize,
}

impl Person {
    pub async fn log_in(server: Server, account: Account) -> Self {
        let mut person =
            Self { client: Client::open(server, account), messages: Vec::new(), read: 0 };
        soon("the login", async { while !matches!(person.hear().await, ClientEvent::Online) {} })
            .await;
        person
    }

    async fn hear(&mut self) -> ClientEvent {
        let heard = self.client.next_event().await.unwrap();
        if let ClientEvent::Stanza(_, Some(Incoming::Message(message))) = &heard {
            self.messages.push(*message.clone());
        }
        heard
    }

    /// Writes to the agent.
    pub async fn say(&self, text: &str) {
        self.client.say(&jid("desk"), text).await;
    }

    /// Answers the last query that they have heard, by its code.
    pub async fn answer(&self, text: &str) {
        let last =
            self.messages.iter().rev().find(|message| message.body.starts_with("[Query ")).unwrap();
        self.client.say(&last.from.to_bare(), &format!("{} {text}", &last.body[7..15])).await;
    }

    pub async fn send(&self, stanza: &str) {
        self.client.send(Xml::from_stored(stanza.to_owned())).await;
    }

    /// The next message with that text in it.
    pub async fn hears(&mut self, part: &str) -> Message {
        soon(part, async {
            loop {
                while let Some(message) = self.messages.get(self.read) {
                    self.read += 1;
                    if message.body.contains(part) {
                        return message.clone();
                    }
                }
                self.hear().await;
            }
        })
        .await
    }

    /// Drops the messages that have been looked at.
    #[allow(dead_code, reason = "the benchmarks use it")]
    pub fn forget(&mut self) {
        self.messages.drain(..std::mem::take(&mut self.read));
    }

    pub async fn is_asked(&mut self) -> Code {
        self.hears("[Query ").await.agent.unwrap().query.unwrap().code
    }

    pub async fn stanza(&mut self, what: &str, fits: impl Fn(&Element) -> bool) -> Element {
        soon(what, async {
            loop {
                if let ClientEvent::Stanza(stanza, _) = self.hear().await
                    && fits(&stanza)
                {
                    return stanza;
                }
            }
        })
        .await
    }

    pub async fn request(&mut self, to: &str, payload: &str) -> Element {
        let id = handraise_xmpp::unique_id();
        self.send(&format!("<iq type='get' to='{to}' id='{id}'>{payload}</iq>")).await;
        self.stanza(payload, |stanza| stanza.attr("id") == Some(&id)).await
    }

    /// Returns once the server has handled all that this person sent.
    pub async fn flush(&mut self) {
        self.request("example.org", "<ping xmlns='urn:xmpp:ping'/>").await;
    }

    /// How many messages hold that text, once all that the agent has sent so far has arrived.
    pub async fn count(&mut self, part: &str) -> usize {
        self.say("/help").await;
        self.hears("status shows").await;
        self.messages.iter().filter(|message| message.body.contains(part)).count()
    }
}
