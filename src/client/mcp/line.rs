//! Requests to one agent, several at a time. It logs in as a console does, so an account can be
//! shared with its owner's own clients and with other such processes.

use std::{collections::HashMap, time::Duration};

use handraise_protocol::{
    BareJid, Jid,
    console::{self, Request},
};
use handraise_xmpp::{
    Account, LoginError, MAX_STANZA_TEXT, Server, console_stanza,
    iq::Response,
    link::{Event, Link, Role},
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};

const REPLY_TIMEOUT: Duration = Duration::from_secs(10);

type Waiter = oneshot::Sender<Result<Value, String>>;

pub struct Line {
    agent: BareJid,
    requests: mpsc::Sender<(Request, Waiter)>,
}

pub enum RequestError {
    /// The request was not carried out.
    Refused(String),
    /// No reply came, so the request may or may not have been carried out.
    NoReply(String),
}

impl Line {
    /// The future carries the requests, and ends if the login fails for good.
    pub fn open(
        server: Server,
        account: Account,
        agent: &BareJid,
    ) -> (Self, impl Future<Output = Result<(), LoginError>> + use<>) {
        let (requests, mut queue) = mpsc::channel::<(Request, Waiter)>(64);
        let resource = agent.with_resource_str(handraise_xmpp::AGENT_RESOURCE);
        let to = resource.map_or_else(|_| Jid::from(agent.clone()), Jid::from);
        let (mut link, mut waiting) =
            (Link::open(server, account, Role::Console), HashMap::<_, Waiter>::new());
        let carried = async move {
            loop {
                tokio::select! {
                    event = link.next() => match event? {
                        Event::Stanza(stanza, receipt) => {
                            link.handled(receipt);
                            let response = Response::read(&stanza).filter(|response| response.from.as_ref() == Some(&to));
                            if let Some((response, waiter)) = response.and_then(|response| waiting.remove(response.id).map(|waiter| (response, waiter))) {
                                let _ = waiter.send(response.result.map(|payload| payload.and_then(console_stanza::read_result).unwrap_or_default()));
                            }
                        }
                        Event::Offline(why) => tracing::warn!("waiting for the XMPP server: {why}"),
                        _ => {}
                    },
                    Some((request, waiter)) = queue.recv() => {
                        let id = handraise_xmpp::unique_id();
                        link.offer(console_stanza::request(&request, &to, &id));
                        waiting.retain(|_, waiter| !waiter.is_closed());
                        waiting.insert(id, waiter);
                    }
                }
            }
        };
        (Self { agent: agent.clone(), requests }, carried)
    }

    pub async fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<T, RequestError> {
        if console::size(&request) > MAX_STANZA_TEXT {
            return Err(RequestError::Refused("That is over 64 KiB. Shorten it.".to_owned()));
        }
        let (agent, (waiter, response)) = (&self.agent, oneshot::channel());
        let exchange = async {
            self.requests.send((request, waiter)).await.ok()?;
            response.await.ok()
        };
        match timeout(REPLY_TIMEOUT, exchange).await.ok().flatten() {
            None => Err(RequestError::NoReply(format!(
                "The agent {agent} or the XMPP server does not answer."
            ))),
            Some(Ok(result)) => {
                let unread = |_| Err(format!("{agent} is not a Handraise agent of this version."));
                serde_json::from_value(result).unwrap_or_else(unread).map_err(RequestError::Refused)
            }
            Some(Err(condition)) if condition == "forbidden" => {
                Err(RequestError::Refused(format!(
                    "The agent {agent} does not allow this account. Its operator can add it to `allow`."
                )))
            }
            Some(Err(condition)) => Err(RequestError::Refused(format!(
                "The agent {agent} is not online ({condition}). Tickets stay good; try again later."
            ))),
        }
    }
}
