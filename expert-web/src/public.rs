//! The part of the gateway that serves people with no XMPP account: the HTTP API, remote MCP and web
//! chat. It speaks for them over one XMPP account of its own.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::http::request::Parts;
use futures_util::future::join_all;
use handraise_protocol::BareJid;
use handraise_xmpp::Account;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::api::{self, Client};
use crate::chat::{self, WebChat};
use crate::http::Allowance;
use crate::keys::Key;
use crate::line::Line;
use crate::{Settings, link, mcp};

pub struct PublicSettings {
    pub account: Account,
    /// With none, it is served at the console's address.
    pub listen: Option<SocketAddr>,
    pub clients: Vec<Client>,
    pub chats: Vec<WebChat>,
}

pub(crate) struct Public {
    pub settings: watch::Receiver<Arc<Settings>>,
    pub line: Arc<Line>,
    pub visitors: chat::Visitors,
    pub calls: mcp::remote::Calls,
    pub closing: CancellationToken,
}

impl Settings {
    pub(crate) fn clients(&self) -> impl Iterator<Item = &Client> {
        self.public.iter().flat_map(|public| &public.clients)
    }

    pub(crate) fn chats(&self) -> impl Iterator<Item = &WebChat> {
        self.public.iter().flat_map(|public| &public.chats)
    }
}

impl Public {
    pub fn new(
        settings: watch::Receiver<Arc<Settings>>,
        line: Arc<Line>,
        key: Key,
        closing: CancellationToken,
    ) -> Self {
        Self {
            settings,
            line,
            visitors: chat::Visitors::new(key),
            calls: Default::default(),
            closing,
        }
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.borrow().clone()
    }

    pub fn router(self: &Arc<Self>) -> Router {
        api::router().merge(mcp::remote::router()).merge(chat::router()).with_state(self.clone())
    }

    pub fn announce(&self, url: &str) {
        let settings = self.settings();
        if settings.clients().next().is_some() {
            tracing::info!("the HTTP API is at {url}api/v1/, and MCP at {url}mcp");
        }
        settings.chats().for_each(|chat| tracing::info!("web chat is at {url}chat/{}", chat.name));
    }

    /// Only a client with a good token may send much, or wait long.
    pub fn allowance(&self, request: &Parts) -> Allowance {
        match api::client_of(&self.settings(), &request.headers) {
            Some(_) => api::ALLOWANCE,
            None => allowance_without_token(request),
        }
    }

    /// Keeps the news of the config's agents coming. It never returns.
    pub async fn subscribe(&self) {
        let mut settings = self.settings.clone();
        loop {
            let agents = agents_in(&settings.borrow_and_update());
            let subscribed =
                join_all(agents.iter().map(|agent| self.line.subscribe(agent.clone())));
            let changed =
                async { settings.wait_for(|newer| agents_in(newer) != agents).await.map(drop) };
            tokio::select! {
                _ = subscribed, if !agents.is_empty() => {}
                changed = changed => if changed.is_err() {
                    return std::future::pending().await;
                }
            }
        }
    }
}

pub(crate) fn allowance_without_token(request: &Parts) -> Allowance {
    if request.uri.path().starts_with(link::PREFIX) { link::ALLOWANCE } else { Allowance::USUAL }
}

fn agents_in(settings: &Settings) -> BTreeSet<BareJid> {
    let of_clients = settings.clients().map(|client| &client.agent);
    of_clients.chain(settings.chats().map(|chat| &chat.agent)).cloned().collect()
}
