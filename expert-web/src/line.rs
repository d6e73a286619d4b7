//! Requests to agents over one XMPP connection, several at a time. It logs in as a console does, so
//! an account can be shared with its owner's own clients and with other such processes.

mod watchers;

use std::{collections::HashMap, sync::Arc, time::Duration};

use handraise_protocol::console::{self, Request, Subscribed};
use handraise_protocol::{BareJid, Jid};
use handraise_xmpp::link::{Event, Link, Offers, Role};
use handraise_xmpp::{Account, Element, LoginError, Server, console_stanza, iq::Response};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};

use self::watchers::Watchers;
pub(crate) use self::watchers::{Topic, Watch};

const REPLY_TIMEOUT: Duration = Duration::from_secs(10);
/// More requests than this wait their turn, so that no queue on their way has to drop one.
const IN_FLIGHT: usize = 128;
/// With its envelope, a request of this size is within the smallest stanza that servers take.
const MAX_REQUEST: usize = 240 * 1024;
const RENEW_EVERY: Duration = Duration::from_secs(15);
const RETRY_EVERY: Duration = Duration::from_secs(1);

type Reply = Result<Value, String>;

pub struct Line {
    requests: mpsc::Sender<(Jid, Request, oneshot::Sender<Reply>)>,
    turns: Semaphore,
    offers: Offers,
    /// It changes at each login.
    logins: watch::Receiver<()>,
    watchers: Arc<Watchers>,
}

#[derive(Debug, thiserror::Error)]
pub enum LineError {
    #[error("That is too long to send. Keep it under 64 KiB.")]
    TooLarge,
    #[error(
        "The agent {0} does not serve this account. Its operator can allow it in the agent's config."
    )]
    Forbidden(BareJid),
    #[error("The agent {0} is not online ({1}). Tickets stay good; try again later.")]
    Away(BareJid, String),
    /// The request may or may not have been carried out.
    #[error("The agent {0} or the XMPP server does not answer.")]
    NoReply(BareJid),
    #[error("{0} is not a Handraise agent of this version.")]
    NotUnderstood(BareJid),
}

fn resource_of(agent: &BareJid) -> Jid {
    let resource = agent.with_resource_str(handraise_xmpp::AGENT_RESOURCE);
    resource.map_or_else(|_| Jid::from(agent.clone()), Jid::from)
}

impl Line {
    /// The future carries the requests. It ends only if the login fails for good.
    pub fn open(
        server: Server,
        account: Account,
    ) -> (Arc<Self>, impl Future<Output = LoginError> + use<>) {
        let (requests, mut queue) = mpsc::channel(IN_FLIGHT);
        let ((logged_in, logins), watchers) = (watch::channel(()), Arc::<Watchers>::default());
        let mut link = Link::open(server, account, Role::Console);
        let (turns, offers) = (Semaphore::new(IN_FLIGHT), link.offers());
        let line = Self { requests, turns, offers, logins, watchers: watchers.clone() };
        let carried = async move {
            let (mut waiting, mut is_offline) = (Waiting::new(), false);
            loop {
                tokio::select! {
                    event = link.next() => match event {
                        Ok(Event::Stanza(stanza, receipt)) => {
                            link.handled(receipt);
                            pass_on(&stanza, &mut waiting, &watchers);
                        }
                        Ok(Event::Online) => {
                            is_offline = false;
                            logged_in.send_replace(());
                        }
                        Ok(Event::Offline(why)) if !std::mem::replace(&mut is_offline, true) => {
                            tracing::warn!("waiting for the XMPP server: {why}");
                        }
                        Ok(_) => {}
                        Err(error) => return error,
                    },
                    Some((to, request, waiter)) = queue.recv() => {
                        let id = handraise_xmpp::unique_id();
                        link.offer(console_stanza::request(&request, &to, &id));
                        waiting.retain(|_, (_, waiter)| !waiter.is_closed());
                        waiting.insert(id, (to, waiter));
                    }
                }
            }
        };
        (Arc::new(line), carried)
    }

    pub async fn request<T: DeserializeOwned>(
        &self,
        agent: &BareJid,
        request: Request,
    ) -> Result<T, LineError> {
        if console::size(&request) > MAX_REQUEST {
            return Err(LineError::TooLarge);
        }
        let exchange = Box::pin(timeout(REPLY_TIMEOUT, async {
            let (_turn, (waiter, reply)) = (self.turns.acquire().await, oneshot::channel());
            self.requests.send((resource_of(agent), request, waiter)).await.ok()?;
            reply.await.ok()
        }));
        let agent = agent.clone();
        match exchange.await.ok().flatten() {
            None => Err(LineError::NoReply(agent)),
            Some(Ok(result)) => {
                serde_json::from_value(result).map_err(|_| LineError::NotUnderstood(agent))
            }
            Some(Err(condition)) => Err(match condition.as_str() {
                "forbidden" => LineError::Forbidden(agent),
                "bad-request" => LineError::NotUnderstood(agent),
                _ => LineError::Away(agent, condition),
            }),
        }
    }

    pub(crate) fn watch(&self, agent: &BareJid, topic: Topic) -> Watch {
        self.watchers.watch(agent, topic)
    }

    /// Keeps an agent's news coming, for ever. Whenever some may have been missed, those who watch
    /// are told so.
    pub(crate) async fn subscribe(&self, agent: BareJid) {
        let (mut logins, mut is_unbroken, mut was_refused) = (self.logins.clone(), false, false);
        loop {
            let subscribed = self.request::<Subscribed>(&agent, Request::Subscribe).await;
            let is_refused = matches!(subscribed, Err(LineError::Forbidden(_)));
            if is_refused && !was_refused {
                tracing::error!(
                    "{agent} does not know the gateway. Give its config the same `jid` under [web]."
                );
            }
            if subscribed.as_ref().is_ok_and(|subscribed| !(subscribed.renewed && is_unbroken)) {
                self.offers.offer(console_stanza::announce(&resource_of(&agent)));
                self.watchers.doubt(&agent);
            }
            (is_unbroken, was_refused) = (subscribed.is_ok(), is_refused);
            tokio::select! {
                () = sleep(if is_unbroken { RENEW_EVERY } else { RETRY_EVERY }) => {}
                Ok(()) = logins.changed() => is_unbroken = false,
            }
        }
    }
}

/// The requests that have no response yet, by id, each with whom it was sent to.
type Waiting = HashMap<String, (Jid, oneshot::Sender<Reply>)>;

fn pass_on(stanza: &Element, waiting: &mut Waiting, watchers: &Watchers) {
    if let Some(Response { from, id, result }) = Response::read(stanza) {
        if waiting.get(id).is_some_and(|(asked, _)| from.as_ref() == Some(asked))
            && let Some((_, waiter)) = waiting.remove(id)
        {
            let _ = waiter.send(
                result.map(|own| own.and_then(console_stanza::read_result).unwrap_or_default()),
            );
        }
    } else if let Some(from) = stanza.attr("from").and_then(|from| Jid::new(from).ok())
        && let Some(news) = console_stanza::read_news(stanza)
    {
        watchers.tell(from.into_bare(), news);
    }
}
