//! Where the XMPP server is, and whose word is taken for its identity.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
    time::Duration,
};

use tokio::net::TcpStream;
use tokio_rustls::{
    TlsConnector,
    rustls::{
        ClientConfig, RootCertStore, crypto,
        pki_types::{CertificateDer, pem::PemObject},
    },
};
use tokio_xmpp::connect::DnsConfig;

const CLIENT_PORT: u16 = 5222;

static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("{0:?} is not a server's address. Write it as host:port, such as 127.0.0.1:5222.")]
    Address(String),
    #[error("cannot use {path} as a CA file: {why}. Name a PEM file with the CA's certificate.")]
    CaFile { path: PathBuf, why: String },
}

/// How to reach the XMPP server.
#[derive(Clone)]
pub struct Server {
    /// Without one, DNS is asked about the account's domain.
    address: Option<(String, u16)>,
    pub(crate) tls: TlsConnector,
    /// How long a silent connection goes unquestioned. It then has half as long again to answer.
    pub keepalive: Duration,
}

impl Server {
    pub fn new(address: Option<&str>, ca_file: Option<&Path>) -> Result<Self, ServerError> {
        let mut roots = SYSTEM_ROOTS.clone();
        if let Some(path) = ca_file {
            add_roots(&mut roots, path)
                .map_err(|why| ServerError::CaFile { path: path.to_owned(), why })?;
        }
        let address = address
            .map(|text| host_and_port(text.trim()).ok_or(ServerError::Address(text.to_owned())))
            .transpose()?;
        Ok(Self {
            address,
            tls: Arc::new(trusting(roots)).into(),
            keepalive: Duration::from_secs(30),
        })
    }

    pub(crate) async fn dial(&self, domain: &str) -> io::Result<TcpStream> {
        let stream = match &self.address {
            Some((host, port)) => TcpStream::connect((host.as_str(), *port)).await?,
            None => DnsConfig::srv_default_client(domain).resolve().await.map_err(|_| {
                io::Error::other(format!("DNS names no server for {domain} that answers"))
            })?,
        };
        // Stanzas are small, and Nagle's delay would be most of a consultation's latency.
        stream.set_nodelay(true)?;
        Ok(stream)
    }
}

/// TLS settings that trust the system's roots, for clients of other protocols.
pub fn client_tls() -> ClientConfig {
    trusting(SYSTEM_ROOTS.clone())
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds without cmake")]
#[expect(clippy::expect_used, reason = "it depends on nothing but the features compiled in")]
fn trusting(roots: RootCertStore) -> ClientConfig {
    ClientConfig::builder_with_provider(crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .expect("ring supports TLS 1.2 and 1.3")
        .with_root_certificates(roots)
        .with_no_client_auth()
}

fn add_roots(roots: &mut RootCertStore, path: &Path) -> Result<(), String> {
    let certificates = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .map_err(|error| error.to_string())?;
    match roots.add_parsable_certificates(certificates) {
        (0, _) => Err("it holds no certificate".to_owned()),
        _ => Ok(()),
    }
}

fn host_and_port(address: &str) -> Option<(String, u16)> {
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => (host, port.parse().ok()?),
        _ => (address, CLIENT_PORT),
    };
    let host = host.trim_matches(['[', ']']);
    let plain = host.chars().all(|c| c.is_alphanumeric() || ".-_:".contains(c));
    (plain && !host.is_empty()).then(|| (host.to_owned(), port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_host_with_or_without_a_port() {
        assert_eq!(host_and_port("chat.example.org"), Some(("chat.example.org".into(), 5222)));
        assert_eq!(host_and_port("[::1]:5999"), Some(("::1".into(), 5999)));
        assert_eq!(host_and_port("[::1]"), Some(("::1".into(), 5222)));
        for bad in ["", "host:port", "host:70000", "https://host:5222", "a b"] {
            assert_eq!(host_and_port(bad), None, "{bad}");
        }
    }
}
