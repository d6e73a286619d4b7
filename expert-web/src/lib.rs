//! The experts' console: a page, and a gateway that logs in to XMPP as the expert. It stores
//! only the keys that encrypt its session cookies. The XMPP server checks every password.
//!
//! Internal to Handraise: this API changes without notice.

mod assets;
#[cfg(fuzzing)]
pub mod fuzzing;
pub mod http;
mod keys;
mod routes;
mod sessions;
mod tab;
mod throttle;
mod tls;
mod wire;

use std::{io, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use handraise_protocol::BareJid;
use handraise_xmpp::{Account, Server};
use tokio::{
    net::TcpListener,
    sync::{Semaphore, watch},
    time::{sleep, timeout},
};
use tokio_rustls::rustls::ServerConfig;
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};

use crate::{keys::Keys, sessions::Sessions, throttle::Throttle};

pub use crate::{keys::KeyFolder, tls::certificate};

const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);
/// How often to close the tabs whose session has expired or was ended at another gateway.
const SWEEP_EVERY: Duration = Duration::from_secs(2);
/// Checking a password takes a connection to the XMPP server. Further sign-ins wait their turn.
const MAX_PASSWORD_CHECKS: usize = 32;
/// The limit for all people together. Each tab uses a WebSocket and an XMPP connection.
const MAX_TABS: usize = 2_000;
const MAX_CONNECTIONS: usize = 1_024;

pub struct Settings {
    pub listen: SocketAddr,
    pub server: Server,
    pub agents: Vec<BareJid>,
    /// An account may sign in if it has the same domain as one of these people or one of the agents.
    pub experts: Vec<BareJid>,
    /// The origin that browsers use. If it is set, a proxy does not have to forward the Host header.
    pub public_origin: Option<String>,
    pub tls: Option<Arc<ServerConfig>>,
    /// Whether to take the client's address from the X-Forwarded-For header.
    pub is_behind_proxy: bool,
    pub key_folder: KeyFolder,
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
            key_folder: KeyFolder::usual(None),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(
        "the console cannot listen on {address}: {error}. Stop what is using it, or choose another address with `listen` under [web]."
    )]
    Listen { address: SocketAddr, error: io::Error },
    #[error(
        "the console cannot keep sign-ins in {folder}: {error}. Let it write there, or name another folder in `sign_ins_dir` under [web]."
    )]
    KeyFolder { folder: PathBuf, error: io::Error },
}

pub struct Console {
    listener: TcpListener,
    gateway: Arc<Gateway>,
}

/// Reloads the settings of a running console.
pub struct Handle(Arc<Gateway>);

impl Handle {
    /// Applies new experts, agents and certificates. Changing the listening address or the XMPP
    /// server, or turning TLS on or off, needs a restart.
    pub fn reload(&self, settings: Settings) {
        let old = self.0.settings();
        self.0.settings.send_replace(Arc::new(Settings {
            listen: old.listen,
            server: old.server.clone(),
            tls: old.tls.clone().map(|current| settings.tls.unwrap_or(current)),
            ..settings
        }));
    }
}

impl Gateway {
    fn settings(&self) -> Arc<Settings> {
        self.settings.borrow().clone()
    }

    fn url(&self) -> String {
        let settings = self.settings();
        format!("{}://{}/", if settings.tls.is_some() { "https" } else { "http" }, settings.listen)
    }

    /// Runs `work` on a blocking thread, because session keys are read from disk.
    async fn with_sessions<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Sessions) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let sessions = self.sessions.clone();
        tokio::task::spawn_blocking(move || work(&sessions)).await?
    }

    /// Removes expired sessions at intervals. It never returns.
    async fn sweep_sessions(&self) {
        let mut was_failing = false;
        loop {
            let swept = self.with_sessions(|sessions| sessions.sweep(sessions::now())).await;
            if let (Err(error), false) = (&swept, was_failing) {
                tracing::warn!("the console cannot tidy its folder of sign-ins: {error}");
            }
            was_failing = swept.is_err();
            sleep(SWEEP_EVERY).await;
        }
    }
}

struct Gateway {
    settings: watch::Sender<Arc<Settings>>,
    sessions: Arc<Sessions>,
    password_checks: Semaphore,
    /// A permit for each tab that may still be opened.
    free_tabs: Arc<Semaphore>,
    throttle: Throttle,
    tabs: TaskTracker,
    /// Cancelled when the gateway stops. Pages then try to reconnect.
    closing: CancellationToken,
}

impl Console {
    pub async fn bind(mut settings: Settings) -> Result<Self, StartError> {
        let address = settings.listen;
        let listener =
            http::listen(address).map_err(|error| StartError::Listen { address, error })?;
        settings.listen = listener.local_addr().unwrap_or(address);
        let gateway = Gateway {
            sessions: Arc::new(Sessions::new(Keys::open(&settings.key_folder)?)),
            settings: watch::Sender::new(Arc::new(settings)),
            password_checks: Semaphore::new(MAX_PASSWORD_CHECKS),
            free_tabs: Arc::new(Semaphore::new(http::share_of_files(8).min(MAX_TABS))),
            throttle: Throttle::default(),
            tabs: TaskTracker::new(),
            closing: CancellationToken::new(),
        };
        Ok(Self { listener, gateway: Arc::new(gateway) })
    }

    /// Returns a link that signs anyone in as this account. It is valid until the console stops.
    pub fn invite(&self, account: Account) -> String {
        format!("{}#invite={}", self.gateway.url(), self.gateway.sessions.invite(account))
    }

    pub fn handle(&self) -> Handle {
        Handle(self.gateway.clone())
    }

    pub async fn serve(self, stop: &CancellationToken) {
        let Self { listener, gateway } = self;
        tracing::info!("the console is at {}", gateway.url());
        let limits = http::Limits::new(http::share_of_files(8).min(MAX_CONNECTIONS));
        let settings = gateway.settings.subscribe();
        let tls = move || settings.borrow().tls.clone();
        let server = http::serve(listener, routes::router(gateway.clone()), limits, tls);
        let server = AbortOnDropHandle::new(tokio::spawn(server));
        stop.run_until_cancelled(gateway.sweep_sessions()).await;
        drop(server);
        gateway.closing.cancel();
        gateway.tabs.close();
        let _ = timeout(SHUTDOWN_TIMEOUT, gateway.tabs.wait()).await;
    }
}
