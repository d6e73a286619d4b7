//! Where a store is. Its name, as it is shown, never holds a password.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use handraise_xmpp::ClientConfig;
use secrecy::{ExposeSecret, SecretString};
use tokio_postgres::config::{Config, Host, SslMode};

#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Box<Database>),
}

#[derive(Clone)]
pub struct Database {
    pub(super) config: Config,
    pub(super) tls: Arc<ClientConfig>,
}

impl Database {
    /// TLS is always verified. It is needed off this machine, unless the URL has `sslmode=disable`.
    pub fn new(
        url: &str,
        password: Option<SecretString>,
        ca_file: Option<&Path>,
    ) -> Result<Self, String> {
        let url = url
            .replace("sslmode=verify-full", "sslmode=require")
            .replace("sslmode=verify-ca", "sslmode=require");
        let mut config: Config = url.parse().map_err(|error| {
            format!("this is not a PostgreSQL URL ({}). Write it like \"postgres://user@host/database\", and name a CA in `ca_file`.", crate::model::root_cause(&error))
        })?;
        let is_near = |host: &Host| match host {
            Host::Tcp(name) => {
                name == "localhost"
                    || name.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback())
            }
            Host::Unix(_) => true,
        };
        if config.get_ssl_mode() == SslMode::Prefer {
            let is_plain = ca_file.is_none() && config.get_hosts().iter().all(is_near);
            config.ssl_mode(if is_plain { SslMode::Disable } else { SslMode::Require });
        }
        password.map(|password| config.password(password.expose_secret()));
        let tls = handraise_xmpp::server_tls(ca_file, None)
            .map_err(|why| format!("`ca_file` cannot be used: {why}."))?;
        Ok(Self { config, tls: Arc::new(tls) })
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => {
                format!("{name}:{}", self.config.get_ports().first().unwrap_or(&5432))
            }
            _ => String::new(),
        };
        write!(f, "postgres://{host}/{}", self.config.get_dbname().unwrap_or_default())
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
