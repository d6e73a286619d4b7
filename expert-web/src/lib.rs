//! The gateway. For the experts' console it logs in to XMPP as the expert, and the XMPP server checks
//! every password. For web chat, emailed links, the HTTP API and remote MCP it has an account of its own. It stores
//! nothing but keys.
//!
//! Internal to Handraise: this API changes without notice.

#[macro_use]
mod embedded;

mod api;
mod assets;
mod chat;
#[cfg(fuzzing)]
pub mod fuzzing;
pub mod http;
mod keys;
pub mod line;
mod link;
pub mod mcp;
pub mod program;
mod public;
mod routes;
mod sessions;
mod tab;
mod texts;
mod throttle;
mod tls;
mod wire;

use std::{io, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use axum::Router;
use handraise_protocol::BareJid;
use handraise_xmpp::{Account, LoginError, Server};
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

use crate::{
    keys::{Key, Keys},
    line::Line,
    public::Public,
    sessions::Sessions,
    throttle::Throttle,
};

pub use crate::{
    api::Client,
    chat::{AddressLimits, WebChat},
    keys::KeyFolder,
    public::PublicSettings,
    tls::certificate,
};

const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);
/// How often to close the tabs whose session has expired or was ended at another gateway.
const SWEEP_EVERY: Duration = Duration::from_secs(2);
/// Checking a password takes a connection to the XMPP server. Further sign-ins wait their turn.
const MAX_PASSWORD_CHECKS: usize = 32;
/// The limit for all people together. Each tab uses a WebSocket and an XMPP connection.
const MAX_TABS: usize = 2_000;
const MAX_CONNECTIONS: usize = 1_024;
/// The same where clients are served, since each long poll is a connection.
const MAX_PUBLIC_CONNECTIONS: usize = 20_000;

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
    /// The one origin that may show the console in a frame. Only the demo has one.
    pub framed_by: Option<String>,
    pub public: Option<PublicSettings>,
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
            framed_by: None,
            public: None,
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
    #[error(
        "the gateway cannot listen on {address}: {error}. Stop what is using it, or choose another address with `public_listen` under [web]."
    )]
    PublicListen { address: SocketAddr, error: io::Error },
    #[error("the gateway cannot read its key: {0}. Let it read the folder of sign-ins.")]
    Key(io::Error),
}

#[derive(Debug, thiserror::Error)]
#[error("the gateway's account, `jid` under [web]: {0}")]
pub struct GatewayLoginError(LoginError);

pub struct Console {
    listener: TcpListener,
    /// Where people with no account are served, if that is apart from the console.
    public_listener: Option<TcpListener>,
    /// The gateway's own account and key, if it serves such people.
    identity: Option<(Account, Key)>,
    gateway: Arc<Gateway>,
}

/// Reloads the settings of a running console.
pub struct Handle(Arc<Gateway>);

impl Handle {
    /// Applies new experts, agents, clients, chats and certificates. Changing a listening address, the XMPP
    /// server or the gateway's account, or turning TLS on or off, needs a restart.
    pub fn reload(&self, settings: Settings) {
        let old = self.0.settings();
        self.0.settings.send_replace(Arc::new(Settings {
            listen: old.listen,
            server: old.server.clone(),
            framed_by: old.framed_by.clone(),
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
        self.url_at(self.settings().listen)
    }

    fn url_at(&self, address: SocketAddr) -> String {
        format!("{}://{address}/", if self.settings().tls.is_some() { "https" } else { "http" })
    }

    /// Serves these routes until the returned value is dropped.
    fn spawn_server(
        &self,
        listener: TcpListener,
        routes: Router,
        limits: http::Limits,
    ) -> AbortOnDropHandle<()> {
        let settings = self.settings.subscribe();
        let tls = move || settings.borrow().tls.clone();
        AbortOnDropHandle::new(tokio::spawn(http::serve(listener, routes, limits, tls)))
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
        let (keys, public) = (Keys::open(&settings.key_folder)?, settings.public.as_ref());
        let listen = |address| {
            http::listen(address).map_err(|error| StartError::PublicListen { address, error })
        };
        let public_listener = public.and_then(|public| public.listen).map(listen).transpose()?;
        let identity =
            public.map(|public| Ok((public.account.clone(), keys.lasting(&public.account.jid)?)));
        let identity = identity.transpose().map_err(StartError::Key)?;
        let gateway = Gateway {
            sessions: Arc::new(Sessions::new(keys)),
            settings: watch::Sender::new(Arc::new(settings)),
            password_checks: Semaphore::new(MAX_PASSWORD_CHECKS),
            free_tabs: Arc::new(Semaphore::new(http::share_of_files(8).min(MAX_TABS))),
            throttle: Throttle::default(),
            tabs: TaskTracker::new(),
            closing: CancellationToken::new(),
        };
        Ok(Self { listener, public_listener, identity, gateway: Arc::new(gateway) })
    }

    /// Returns a link that signs anyone in as this account. It is valid until the console stops.
    pub fn invite(&self, account: Account) -> String {
        format!("{}#invite={}", self.gateway.url(), self.gateway.sessions.invite(account))
    }

    pub fn handle(&self) -> Handle {
        Handle(self.gateway.clone())
    }

    /// Serves until `stop`, or until the gateway's own account cannot log in.
    pub async fn serve(self, stop: &CancellationToken) -> Result<(), GatewayLoginError> {
        let Self { listener, public_listener, identity, gateway } = self;
        tracing::info!("the console is at {}", gateway.url());
        let (console, limits) = (
            routes::router(gateway.clone()),
            http::Limits::new(http::share_of_files(8).min(MAX_CONNECTIONS)),
        );
        let serving = async {
            let Some((account, key)) = identity else {
                let _server = gateway.spawn_server(listener, console, limits);
                return std::future::pending().await;
            };
            let (line, carried) = Line::open(gateway.settings().server.clone(), account);
            let public = Arc::new(Public::new(
                gateway.settings.subscribe(),
                line,
                key,
                gateway.closing.clone(),
            ));
            let (routes, own) = (public.router(), public.clone());
            // A link starts with the console's address.
            let console = console.merge(link::router().with_state(public.clone()));
            let public_limits =
                http::Limits::new(http::share_of_files(3).min(MAX_PUBLIC_CONNECTIONS))
                    .allowing(move |request| own.allowance(request));
            let address = public_listener.as_ref().unwrap_or(&listener).local_addr();
            let url = gateway.url_at(address.unwrap_or(gateway.settings().listen));
            public.announce(&url);
            let _servers = match public_listener {
                Some(apart) => vec![
                    gateway.spawn_server(
                        listener,
                        console,
                        limits.allowing(public::allowance_without_token),
                    ),
                    gateway.spawn_server(apart, routes, public_limits),
                ],
                None => vec![gateway.spawn_server(listener, console.merge(routes), public_limits)],
            };
            tokio::select! {
                error = carried => Err(GatewayLoginError(error)),
                () = public.subscribe() => Ok(()),
            }
        };
        let served = tokio::select! {
            served = serving => served,
            _ = stop.run_until_cancelled(gateway.sweep_sessions()) => Ok(()),
        };
        gateway.closing.cancel();
        gateway.tabs.close();
        let _ = timeout(SHUTDOWN_TIMEOUT, gateway.tabs.wait()).await;
        served
    }
}
