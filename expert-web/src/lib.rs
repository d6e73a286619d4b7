//! The experts' console: a page, and a gateway that logs in to XMPP as the expert. It stores
//! nothing, and the XMPP server is the only authority on who someone is.
//!
//! Internal to Handraise: this API changes without notice.

mod assets;
mod routes;
mod sessions;
mod tab;
mod throttle;
mod wire;

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use handraise_xmpp::{Account, BareJid, Server};
use tokio::{net::TcpListener, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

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
}

impl Settings {
    pub fn new(server: Server) -> Self {
        Self {
            listen: ([127, 0, 0, 1], 8080).into(),
            server,
            agents: Vec::new(),
            experts: Vec::new(),
            public_origin: None,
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

struct Gateway {
    settings: Settings,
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
            settings,
            sessions: Sessions::default(),
            throttle: Throttle::default(),
            tabs: TaskTracker::new(),
            closing: CancellationToken::new(),
        };
        Ok(Self { listener, gateway: Arc::new(gateway) })
    }

    /// A link that signs its holder in as this account for as long as the console runs.
    pub fn invite(&self, account: Account) -> String {
        format!(
            "http://{}/#invite={}",
            self.gateway.settings.listen,
            self.gateway.sessions.invite(account)
        )
    }

    pub async fn serve(self, stop: CancellationToken) {
        let Self { listener, gateway } = self;
        let address = gateway.settings.listen;
        tracing::info!("the console is at http://{address}/");
        if !address.ip().is_loopback() {
            tracing::warn!(
                "the console speaks plain HTTP and takes passwords. Keep it behind a TLS proxy."
            );
        }
        let service =
            routes::router(gateway.clone()).into_make_service_with_connect_info::<SocketAddr>();
        // Serving never ends by itself: axum waits out errors in accepting.
        stop.run_until_cancelled(axum::serve(listener, service).into_future()).await;
        gateway.closing.cancel();
        gateway.tabs.close();
        let _ = timeout(CLOSING_TIME, gateway.tabs.wait()).await;
    }
}
