//! Finds out what a server really does, by trying it. A probe logs in as a console does, so it takes
//! none of the account's messages, and all that it sends is marked so that an agent would ignore it.

use std::time::Duration;

use jid::{BareJid, Jid};
use tokio::time::{Instant, sleep, timeout};
use xmpp_parsers::{minidom::Element, ns};

use crate::{
    AGENT_RESOURCE, Account, LoginError, NS, Server,
    incoming::HINTS,
    iq::{self, Response},
    link::{Event, Link, Role, archive, backlog},
    login::{self, Failure},
    xml::{self, Tag},
};

const REPLY_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a server gets to finish what it does beside a session's own stanzas.
const SETTLING: Duration = Duration::from_secs(1);
/// A query with a few lines of its conversation is about this long.
const QUERY_BYTES: usize = 2048;
const OWN_IDS: &str = "handraise-probe-";

/// Why there is no connection.
pub enum Obstacle {
    Refused(LoginError),
    Unreachable(String),
}

impl From<Failure> for Obstacle {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::GiveUp(error) => Self::Refused(error),
            Failure::Retry(why) => Self::Unreachable(why),
        }
    }
}

/// Connects to the server, and returns the address that was reached.
pub async fn dial(server: &Server, domain: &str) -> Result<String, String> {
    let stream =
        timeout(REPLY_TIMEOUT, server.dial(domain)).await.map_err(|_| "it does not answer")?;
    stream
        .and_then(|stream| stream.peer_addr())
        .map(|peer| peer.to_string())
        .map_err(|error| error.to_string())
}

/// Goes as far as a login would before it sends a password.
pub async fn secure(server: &Server, domain: &str) -> Result<(), Obstacle> {
    let secured = timeout(REPLY_TIMEOUT, login::secure(server, domain)).await;
    Ok(secured.map_err(|_| Obstacle::Unreachable("it does not answer".to_owned()))?.map(drop)?)
}

/// What a probe can tell of somebody else's account.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mailbox {
    Open,
    /// The person is offline, and the server has no room for another message to them.
    Full,
    Missing,
    /// The server does not reveal it.
    Unknown,
}

pub struct Probe {
    server: Server,
    account: Account,
    link: Link,
    /// The stanzas received since this was last emptied, apart from awaited responses.
    heard: Vec<Element>,
    acknowledges: bool,
    own: Jid,
    /// The server's name and version, as it gives them.
    pub software: String,
    features: Vec<String>,
}

impl Probe {
    pub async fn log_in(server: &Server, account: &Account) -> Result<Self, Obstacle> {
        Self::over(Link::open(server.clone(), account.clone(), Role::Probe), server, account).await
    }

    async fn over(mut link: Link, server: &Server, account: &Account) -> Result<Self, Obstacle> {
        let mut heard = Vec::new();
        loop {
            match link.next().await.map_err(Obstacle::Refused)? {
                Event::Online => break,
                Event::Stanza(stanza, _) => heard.push(stanza),
                Event::Offline(why) => return Err(Obstacle::Unreachable(why)),
                _ => {}
            }
        }
        let (server, own) = (server.clone(), account.jid.clone().into());
        let mut probe = Self {
            server,
            account: account.clone(),
            link,
            heard,
            acknowledges: true,
            own,
            software: String::new(),
            features: Vec::new(),
        };
        let domain = probe.domain();
        let info = probe.request("get", Some(&domain), Tag::new("query", ns::DISCO_INFO)).await;
        probe.own = info.iter().find_map(|info| info.attr("to")?.parse().ok()).unwrap_or(probe.own);
        let about: Vec<_> =
            info.iter().flat_map(Element::children).flat_map(Element::children).collect();
        probe.features =
            about.iter().filter_map(|child| child.attr("var")).map(str::to_owned).collect();
        probe.software = about
            .iter()
            .filter(|child| child.attr("category") == Some("server"))
            .filter_map(|child| child.attr("name"))
            .collect();
        Ok(probe)
    }

    fn domain(&self) -> Jid {
        self.account.jid.domain().to_owned().into()
    }

    async fn until(&mut self, fits: impl Fn(&Element) -> bool) -> Option<Element> {
        let wait = async {
            loop {
                let Event::Stanza(stanza, receipt) = self.link.next().await.ok()? else { continue };
                if self.acknowledges {
                    self.link.handled(receipt);
                }
                if fits(&stanza) {
                    return Some(stanza);
                }
                self.heard.push(stanza);
            }
        };
        timeout(REPLY_TIMEOUT, wait).await.ok().flatten()
    }

    async fn request(&mut self, kind: &str, to: Option<&Jid>, payload: Tag) -> Option<Element> {
        let id = crate::unique_id();
        self.link.send(iq::iq(kind, to, &id).child(payload).into(), None).await;
        self.until(|stanza| stanza.attr("id") == Some(&id)).await
    }

    /// The condition of the error that a request gets, if it gets one.
    async fn refusal(&mut self, to: &Jid, payload: Tag) -> Option<String> {
        let response = self.request("get", Some(to), payload).await;
        response
            .as_ref()
            .and_then(Response::read)
            .map_or(Some("no answer".to_owned()), |response| response.result.err())
    }

    /// Returns once the server has handled all that was sent.
    async fn flush(&mut self) {
        self.request("get", Some(&self.domain()), Tag::new("ping", ns::PING)).await;
    }

    /// Sends a message and returns its id. If it has no text, no client shows it.
    async fn send(&self, to: &Jid, text: Option<&str>) -> String {
        let content = text.map_or(Tag::new("store", HINTS), |text| Tag::client("body").text(text));
        self.send_message(to, [content]).await
    }

    async fn send_message(&self, to: &Jid, content: impl IntoIterator<Item = Tag>) -> String {
        let id = format!("{OWN_IDS}{:x}", fastrand::u32(..));
        let message = Tag::client("message").attr("type", "chat").attr("to", to).attr("id", &id);
        self.link.send(message.children(content).child(Tag::new("agent", NS)).into(), None).await;
        id
    }

    /// The condition with which that message came back, if it has.
    fn bounce(&self, id: &str) -> Option<String> {
        let is_bounce = |stanza: &&Element| {
            stanza.attr("id") == Some(id) && stanza.attr("type") == Some("error")
        };
        self.heard.iter().find(is_bounce).map(xml::stanza_condition)
    }

    pub fn has_stream_management(&self) -> bool {
        self.link.is_managed()
    }

    pub fn has_offline_store(&self) -> bool {
        self.features.iter().any(|feature| feature == "msgoffline")
    }

    /// Whether an agent can fetch what is stored, and remove it afterwards (XEP-0013).
    pub fn hands_over_safely(&self) -> bool {
        self.features.iter().any(|feature| feature == backlog::OFFLINE)
    }

    pub async fn round_trip(&mut self) -> Option<Duration> {
        let (began, id) = (Instant::now(), self.send(&self.own, None).await);
        let back = self.until(|stanza| stanza.attr("id") == Some(&id)).await?;
        (back.attr("type") != Some("error")).then(|| began.elapsed())
    }

    /// Whether the server lets the account read its archive (XEP-0313), and puts messages in it.
    pub async fn has_archive(&mut self) -> bool {
        // Some servers begin to archive only at an account's first request.
        let response = self.request("set", None, archive::last_message("probe")).await;
        if response.is_none_or(|response| response.attr("type") != Some("result")) {
            return false;
        }
        let id = self.send(&self.own, None).await;
        let back = self.until(|stanza| stanza.attr("id") == Some(&id)).await;
        back.is_some_and(|back| archive::id_in_archive(&back, &self.account.jid).is_some())
    }

    /// The resources of the account's other sessions that take its messages. Call this first.
    pub async fn others_online(&mut self) -> Vec<String> {
        let agent =
            self.account.jid.with_resource_str(AGENT_RESOURCE).map_or(self.own.clone(), Jid::from);
        let is_running = self.refusal(&agent, Tag::new("ping", ns::PING)).await.is_none();
        self.flush().await;
        let resource = |stanza: &Element| {
            let from: Jid = stanza.attr("from")?.parse().ok()?;
            let is_online = stanza.name() == "presence"
                && matches!(
                    crate::presence::read(stanza)?,
                    handraise_protocol::message::Presence::Online(_)
                );
            from.resource()
                .filter(|_| is_online && from.to_bare() == self.account.jid)
                .map(ToString::to_string)
        };
        let mut others: Vec<_> = self
            .heard
            .iter()
            .filter_map(resource)
            .chain(is_running.then(|| AGENT_RESOURCE.to_owned()))
            .collect();
        others.sort();
        others.dedup();
        others
    }

    /// Checks whether each account exists and can take a query. Each is compared with an address that
    /// surely does not exist, since servers differ in what they say about one.
    pub async fn mailboxes(&mut self, people: &[BareJid]) -> Vec<Mailbox> {
        let nobody = |person: &BareJid| {
            Jid::new(&format!("nobody-{}@{}", crate::unique_id(), person.domain()))
                .unwrap_or(self.own.clone())
        };
        let pairs: Vec<_> =
            people.iter().map(|person| [person.clone().into(), nobody(person)]).collect();
        let mut ids = Vec::new();
        for [person, nobody] in &pairs {
            ids.push([self.send(person, None).await, self.send(nobody, None).await]);
        }
        self.flush().await;
        let mut found = Vec::new();
        for ([person, nobody], [own_id, nobodys_id]) in pairs.iter().zip(ids) {
            found.push(match (self.bounce(&own_id).as_deref(), self.bounce(&nobodys_id)) {
                (Some("resource-constraint"), _) => Mailbox::Full,
                (Some(_), Some(_)) => Mailbox::Missing,
                (None, Some(_)) => Mailbox::Open,
                (bounce, None) => match self.mailbox_on_silent_server(person, nobody).await {
                    Mailbox::Unknown if bounce.is_some() => Mailbox::Missing,
                    mailbox => mailbox,
                },
            });
        }
        found
    }

    /// Openfire drops a message to nobody in silence, but will not say when nobody was last seen.
    async fn mailbox_on_silent_server(&mut self, person: &Jid, nobody: &Jid) -> Mailbox {
        let last_seen = || Tag::new("query", "jabber:iq:last");
        let own = self.refusal(person, last_seen()).await;
        let nobodys = self.refusal(nobody, last_seen()).await;
        if nobodys.as_deref() != Some("service-unavailable")
            || !self.features.iter().any(|feature| feature == "jabber:iq:last")
        {
            return Mailbox::Unknown;
        }
        if own == nobodys {
            return Mailbox::Missing;
        }
        // Its quota is in bytes, and it checks that before it heeds the hint. So this takes no room.
        let padding = Tag::new("padding", NS).text(&"?".repeat(QUERY_BYTES));
        let id = self.send_message(person, [Tag::new("no-store", HINTS), padding]).await;
        self.flush().await;
        self.bounce(&id).map_or(Mailbox::Open, |_| Mailbox::Full)
    }

    /// Checks that the agent could join the room, and says why if it could not.
    pub async fn room(&mut self, room: &BareJid) -> Result<(), String> {
        let info = self
            .request("get", Some(&room.clone().into()), Tag::new("query", ns::DISCO_INFO))
            .await
            .ok_or("it does not answer")?;
        let mut about = info.children().flat_map(Element::children);
        match info.attr("type") {
            Some("error") => {
                Err(format!("there is no such room ({})", xml::stanza_condition(&info)))
            }
            _ if about.any(|child| child.attr("var") == Some("muc_passwordprotected")) => {
                Err("it has a password".to_owned())
            }
            _ => Ok(()),
        }
    }

    /// Takes the probes' own messages out of the offline store, and returns their ids.
    async fn clean_up(&mut self) -> Vec<String> {
        self.heard.clear();
        self.request("get", None, backlog::fetching()).await;
        let is_own =
            |stanza: &&Element| stanza.attr("id").is_some_and(|id| id.starts_with(OWN_IDS));
        let stored = std::mem::take(&mut self.heard);
        // Openfire removes all that it stored in the same millisecond.
        let others: Vec<_> =
            stored.iter().filter(|stanza| !is_own(stanza)).filter_map(backlog::node).collect();
        let nodes = stored
            .iter()
            .filter(is_own)
            .filter_map(backlog::node)
            .filter(|node| !others.contains(node));
        self.request("set", None, backlog::removing(nodes.map(str::to_owned))).await;
        stored
            .iter()
            .filter(is_own)
            .filter_map(|stanza| Some(stanza.attr("id")?.to_owned()))
            .collect()
    }

    /// Sets a session up as an agent does, drops its connection with a message unacknowledged, logs
    /// in again and sees whether the server kept the message. The account must have no other session,
    /// and the server must hand over safely.
    pub async fn redelivers(self) -> Result<(Self, bool), Obstacle> {
        let (server, account) = (self.server.clone(), self.account.clone());
        self.close().await;
        let link = Link::open_probe_like_agent(server.clone(), account.clone());
        let mut victim = Self::over(link, &server, &account).await?;
        victim.acknowledges = false;

        // Openfire drops what a session has sent to itself, so the message comes from another.
        let link = Link::open(server.clone(), account.clone(), Role::Console);
        let sender = Self::over(link, &server, &account).await?;
        let id = sender.send(&victim.own, Some("?")).await;
        let is_it = |stanza: &Element| stanza.attr("id") == Some(&id);
        victim.until(is_it).await;
        sender.close().await;
        sleep(SETTLING / 2).await;
        drop(victim);
        sleep(SETTLING).await;

        // It is handed to the new session, or stored, perhaps only as this login ends the old one.
        let mut probe = Self::log_in(&server, &account).await?;
        sleep(SETTLING / 2).await;
        probe.flush().await;
        let was_handed_over = probe.heard.iter().any(is_it);
        let was_stored = probe.clean_up().await.contains(&id);
        Ok((probe, was_handed_over || was_stored))
    }

    /// How many of so many messages of that size the offline store takes. The same holds for it.
    pub async fn offline_room(&mut self, count: usize, size: usize) -> usize {
        self.heard.clear();
        for _ in 0..count {
            self.send(&self.account.jid.clone().into(), Some(&"?".repeat(size))).await;
        }
        self.flush().await;
        sleep(SETTLING / 2).await;
        self.clean_up().await.len()
    }

    /// Whether the server reads so many bytes in that time. If not, the probe is of no more use.
    pub async fn reads_within(&mut self, bytes: usize, time: Duration) -> bool {
        let domain = self.domain();
        let padded = || Tag::new("padding", NS).text(&"?".repeat(bytes / 8));
        let exchange = async {
            for _ in 0..8 {
                self.request("get", Some(&domain), padded()).await?;
            }
            Some(())
        };
        timeout(time, exchange).await.is_ok_and(|done| done.is_some())
    }

    pub async fn close(self) {
        self.link.close().await;
    }
}
