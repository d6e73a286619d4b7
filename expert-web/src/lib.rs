//! The experts' console: a page, and a gateway that logs in to XMPP as the expert. It stores
//! nothing, and the XMPP server is the only authority on who someone is.
//!
//! Internal to Handraise: this API changes without notice.

mod assets;
#[cfg(fuzzing)]
pub mod fuzzing;
mod routes;
mod sessions;
mod tab;
mod throttle;
mod tls;
mod wire;

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use axum_server::tls_rustls::RustlsConfig;
use handraise_xmpp::{Account, BareJid, Server};
use tokio::{net::TcpListener, sync::watch, time::timeout};
use tokio_rustls::rustls::ServerConfig;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use crate::tls::certificate;
use crate::{sessions::Sessions, throttle::Throttle};

const CLOSING_TIME: Duration = Duration::from_secs(3);

pub struct Settings {
    pub listen: SocketAddr,
    pub server: Server,
    pub agents: Vec<BareJid>,
    /// Accounts of these people's domains may sign in too, beside those of the agents' domains.
    pub experts: Vec<BareJid>,
    /// The page's origin behind a proxy, which then need not pass the Host header on.
    pub public_origin: Option<String>,
    pub tls: Option<Arc<ServerConfig>>,
    /// If so, the client is whom the proxy names.
    pub is_behind_proxy: bool,
}

impl Settings {
    pub fn new(server: Server) -> Self {
        Self {
            listen: ([127, 0, 0, 1], 8080).into(),
            server,
            agents: Vec::new(),
            experts: Vec::new(),
            public_origin: None,
            tls: None,
            is_behind_proxy: false,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the console cannot listen on {address}: {error}. Stop what is using it, or choose another address with `listen` under [web]."
)]
pub struct ListenError {
    address: SocketAddr,
    error: io::Error,
}

pub struct Console {
    listener: TcpListener,
    gateway: Arc<Gateway>,
}

/// Lets a running console be given new settings.
pub struct Handle(Arc<Gateway>);

impl Handle {
    /// It takes the people, the agents and a renewed certificate. Where and how it listens stay.
    pub fn reload(&self, settings: Settings) {
        let old = self.0.settings();
        if let Some((current, renewed)) = self.0.tls.as_ref().zip(settings.tls.clone()) {
            current.reload_from_config(renewed);
        }
        self.0.settings.send_replace(Arc::new(Settings {
            listen: old.listen,
            server: old.server.clone(),
            ..settings
        }));
    }
}

impl Gateway {
    fn settings(&self) -> Arc<Settings> {
        self.settings.borrow().clone()
    }

    fn url(&self) -> String {
        format!(
            "{}://{}/",
            if self.tls.is_some() { "https" } else { "http" },
            self.settings().listen
        )
    }
}

struct Gateway {
    settings: watch::Sender<Arc<Settings>>,
    tls: Option<RustlsConfig>,
    sessions: Sessions,
    throttle: Throttle,
    tabs: TaskTracker,
    /// Cancelled when the gateway stops. Pages then try to reconnect.
    closing: CancellationToken,
}

impl Console {
    pub async fn bind(mut settings: Settings) -> Result<Self, ListenError> {
        let address = settings.listen;
        let listener =
            TcpListener::bind(address).await.map_err(|error| ListenError { address, error })?;
        settings.listen = listener.local_addr().unwrap_or(address);
        let gateway = Gateway {
            tls: settings.tls.clone().map(RustlsConfig::from_config),
            settings: watch::Sender::new(Arc::new(settings)),
            sessions: Sessions::default(),
            throttle: Throttle::default(),
            tabs: TaskTracker::new(),
            closing: CancellationToken::new(),
        };
        Ok(Self { listener, gateway: Arc::new(gateway) })
    }

    /// A link that signs its holder in as this account for as long as the console runs.
    pub fn invite(&self, account: Account) -> String {
        format!("{}#invite={}", self.gateway.url(), self.gateway.sessions.invite(account))
    }

    pub fn handle(&self) -> Handle {
        Handle(self.gateway.clone())
    }

    pub async fn serve(self, stop: &CancellationToken) {
        let Self { listener, gateway } = self;
        tracing::info!("the console is at {}", gateway.url());
        let service =
            routes::router(gateway.clone()).into_make_service_with_connect_info::<SocketAddr>();
        let serve = async {
            match gateway.tls.clone() {
                Some(tls) => {
                    axum_server::from_tcp_rustls(listener.into_std()?, tls)?.serve(service).await
                }
                None => axum::serve(listener, service).await,
            }
        };
        // Errors in accepting are waited out, so this is one in starting.
        if let Some(Err(error)) = stop.run_until_cancelled(serve).await {
            tracing::error!("the console has stopped: {error}");
        }
        gateway.closing.cancel();
        gateway.tabs.close();
        let _ = timeout(CLOSING_TIME, gateway.tabs.wait()).await;
    }
}
