//! Finds out what a server really does, by trying it. A probe logs in as a console does, so it takes
//! none of the account's messages, and all that it sends is marked so that an agent would ignore it.

use std::time::Duration;

use jid::{BareJid, Jid};
use tokio::time::{Instant, sleep, timeout};
use xmpp_parsers::{minidom::Element, ns};

use crate::{
    AGENT_RESOURCE, Account, LoginError, NS, Server,
    iq::{self, Response},
    link::{Event, Link, Role, backlog},
    login::{self, Failure},
    xml::{self, Tag},
};

const PATIENCE: Duration = Duration::from_secs(10);
/// How long a server gets to finish what it does beside a session's own stanzas.
const SETTLING: Duration = Duration::from_secs(1);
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

/// The address that it connects to.
pub async fn dial(server: &Server, domain: &str) -> Result<String, String> {
    let stream = timeout(PATIENCE, server.dial(domain)).await.map_err(|_| "it does not answer")?;
    stream
        .and_then(|stream| stream.peer_addr())
        .map(|peer| peer.to_string())
        .map_err(|error| error.to_string())
}

/// Goes as far as a login would before it sends a password.
pub async fn secure(server: &Server, domain: &str) -> Result<(), Obstacle> {
    let secured = timeout(PATIENCE, login::secure(server, domain)).await;
    Ok(secured.map_err(|_| Obstacle::Unreachable("it does not answer".to_owned()))?.map(drop)?)
}

pub struct Probe {
    server: Server,
    account: Account,
    link: Link,
    /// What has come since it was last emptied, besides the responses that were waited for.
    heard: Vec<Element>,
    acknowledges: bool,
    own: Jid,
    /// As the server gives them.
    pub software: String,
    features: Vec<String>,
}

impl Probe {
    pub async fn log_in(server: &Server, account: &Account) -> Result<Self, Obstacle> {
        let (mut link, mut heard) =
            (Link::open(server.clone(), account.clone(), Role::Probe), Vec::new());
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
        timeout(PATIENCE, wait).await.ok().flatten()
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

    /// Returns its id. With no text, no client shows it.
    async fn send(&self, to: &Jid, text: Option<&str>) -> String {
        let id = format!("{OWN_IDS}{:x}", fastrand::u32(..));
        let content =
            text.map_or(Tag::new("store", "urn:xmpp:hints"), |text| Tag::client("body").text(text));
        let message = Tag::client("message").attr("type", "chat").attr("to", to).attr("id", &id);
        self.link.send(message.child(content).child(Tag::new("agent", NS)).into(), None).await;
        id
    }

    fn bounces(&mut self) -> Vec<String> {
        let is_bounce =
            |stanza: &Element| stanza.name() == "message" && stanza.attr("type") == Some("error");
        let bounces = std::mem::take(&mut self.heard).into_iter().filter(is_bounce);
        bounces.filter_map(|stanza| Some(stanza.attr("id")?.to_owned())).collect()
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

    /// The resources of the account's other sessions that take its messages. Ask this first.
    pub async fn others_online(&mut self) -> Vec<String> {
        let agent =
            self.account.jid.with_resource_str(AGENT_RESOURCE).map_or(self.own.clone(), Jid::from);
        let is_running = self.refusal(&agent, Tag::new("ping", ns::PING)).await.is_none();
        self.flush().await;
        let resource = |stanza: &Element| {
            let from: Jid = stanza.attr("from")?.parse().ok()?;
            let is_online = stanza.name() == "presence"
                && matches!(
                    crate::presence::Presence::read(stanza)?,
                    crate::presence::Presence::Online(_)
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

    /// For each, whether the account exists. None where this server does not let that be told.
    pub async fn accounts(&mut self, people: &[BareJid]) -> Vec<Option<bool>> {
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
        let (bounces, mut found) = (self.bounces(), Vec::new());
        for ([person, nobody], [own_id, nobodys_id]) in pairs.iter().zip(ids) {
            found.push(match (bounces.contains(&own_id), bounces.contains(&nobodys_id)) {
                (true, _) => Some(false),
                (_, true) => Some(true),
                // Openfire drops a message to nobody in silence, but refuses this in another way.
                _ => {
                    let last_seen = || Tag::new("query", "jabber:iq:last");
                    let (own, nobodys) = (
                        self.refusal(person, last_seen()).await,
                        self.refusal(nobody, last_seen()).await,
                    );
                    let can_tell = nobodys.as_deref() == Some("service-unavailable")
                        && self.features.iter().any(|feature| feature == "jabber:iq:last");
                    can_tell.then(|| own != nobodys)
                }
            });
        }
        found
    }

    /// Why the agent could not join it, if it could not.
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

    /// Drops the connection with a message unacknowledged, and sees whether the server kept it.
    /// The account must have no other session, and the server must hand over safely.
    pub async fn redelivers(mut self) -> Result<(Self, bool), Obstacle> {
        self.acknowledges = false;
        let id = self.send(&self.own, Some("?")).await;
        self.until(|stanza| stanza.attr("id") == Some(&id)).await;
        let (server, account) = (self.server.clone(), self.account.clone());
        drop(self);
        sleep(SETTLING).await;
        let mut probe = Self::log_in(&server, &account).await?;
        let is_kept = probe.clean_up().await.contains(&id);
        Ok((probe, is_kept))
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
