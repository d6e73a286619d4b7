//! Where a store is. Its name, as it is shown, never holds a password.

use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use handraise_core::text::root_cause;
use secrecy::{ExposeSecret, SecretSlice, SecretString};
use tokio_postgres::config::{Config, Host, SslMode};
use tokio_rustls::rustls::ClientConfig;

use crate::{StoreError, postgres::Postgres};

#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Box<Database>),
}

#[derive(Clone)]
pub struct Database {
    pub(crate) config: Config,
    pub(crate) tls: Arc<ClientConfig>,
    pub(crate) shared: Arc<Shared>,
}

/// The changing state that all of a process's connections to one database share.
pub(crate) struct Shared {
    password: Mutex<Option<SecretSlice<u8>>>,
    /// The position in the URL of the host that answered last, or `usize::MAX` if none has.
    pub last_good_host: AtomicUsize,
}

const DEFAULT_PORT: u16 = 5432;

impl Database {
    /// TLS is always verified. It is needed off this machine, unless the URL has `sslmode=disable`.
    pub fn new(
        url: &str,
        password: Option<SecretString>,
        tls: ClientConfig,
        has_own_ca: bool,
    ) -> Result<Self, String> {
        let url = url
            .replace("sslmode=verify-full", "sslmode=require")
            .replace("sslmode=verify-ca", "sslmode=require");
        let mut config: Config = url.parse().map_err(|error| {
            format!("this is not a PostgreSQL URL ({}). Write it like \"postgres://user@host/database\", and name a CA in `ca_file`.", root_cause(&error))
        })?;
        let is_near = |host: &Host| match host {
            Host::Tcp(name) => {
                name == "localhost"
                    || name.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback())
            }
            Host::Unix(_) => true,
        };
        if config.get_ssl_mode() == SslMode::Prefer {
            let is_plain = !has_own_ca && config.get_hosts().iter().all(is_near);
            config.ssl_mode(if is_plain { SslMode::Disable } else { SslMode::Require });
        }
        let (names, addresses) = (config.get_hosts().len(), config.get_hostaddrs().len());
        let (hosts, ports) = (names.max(addresses), config.get_ports().len());
        if hosts == 0
            || names.min(addresses) > 0 && names != addresses
            || ports > 1 && ports != hosts
        {
            return Err("this URL has no host, or its lists of hosts, addresses and ports differ in length. Write it like \"postgres://user@one:5432,two:5432/database\".".to_owned());
        }
        let password =
            password.as_ref().map(|own| own.expose_secret().as_bytes()).or(config.get_password());
        let shared = Shared {
            password: Mutex::new(password.map(|bytes| bytes.to_vec().into())),
            last_good_host: AtomicUsize::new(usize::MAX),
        };
        Ok(Self { config, tls: Arc::new(tls), shared: Arc::new(shared) })
    }

    /// Returns the hosts with their ports, in the URL's order.
    pub(crate) fn hosts(&self) -> Vec<(Host, u16)> {
        let (names, ports) = (self.config.get_hosts(), self.config.get_ports());
        let addresses = self.config.get_hostaddrs().iter().map(|ip| Host::Tcp(ip.to_string()));
        let hosts = names.iter().cloned().chain(addresses.skip(names.len()));
        let port = |at| ports.get(at).or(ports.first()).copied().unwrap_or(DEFAULT_PORT);
        hosts.enumerate().map(|(at, host)| (host, port(at))).collect()
    }

    /// Fails as the first start would, if its user may not make the tables.
    pub fn check_rights(&self) -> Result<(), StoreError> {
        Postgres::check_rights(self)
    }

    /// Uses the newer password for new connections, unless it is for another server or user.
    pub fn take_password_from(&self, newer: &Self) {
        if self.hosts() == newer.hosts() && self.config.get_user() == newer.config.get_user() {
            let password = newer.password().clone();
            *self.password() = password;
        }
    }

    pub(crate) fn give_password(&self, to: &mut Config) {
        if let Some(password) = &*self.password() {
            to.password(password.expose_secret());
        }
    }

    fn password(&self) -> MutexGuard<'_, Option<SecretSlice<u8>>> {
        self.shared.password.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |(host, port)| match host {
            Host::Tcp(name) => format!("{name}:{port}"),
            Host::Unix(_) => String::new(),
        };
        let hosts: Vec<_> = self.hosts().into_iter().map(shown).collect();
        write!(f, "postgres://{}/{}", hosts.join(","), self.config.get_dbname().unwrap_or_default())
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(database) => database.fmt(f),
        }
    }
}
