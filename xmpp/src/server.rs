//! Where the XMPP server is, and by which way it is reached.

mod srv;

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::TlsConnector;
use tokio_tungstenite::tungstenite::http::Uri;

use crate::{Fingerprint, trust};

pub(crate) trait Io: AsyncRead + AsyncWrite + Unpin + Send + Sync {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Io for T {}

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error(
        "{0:?} is not a server's address. Write host:port, tls://host:port for direct TLS, or a wss:// or ws:// URL."
    )]
    Address(String),
    #[error("cannot use {path} as a CA file: {why}. Name a PEM file with the CA's certificate.")]
    CaFile { path: PathBuf, why: String },
}

/// How to reach the XMPP server.
#[derive(Clone)]
pub struct Server {
    /// The host and port. Without them, DNS is asked about the account's domain.
    address: Option<(String, u16)>,
    pub(crate) way: Way,
    pub(crate) tls: TlsConnector,
    /// Whether a password may go over `ws://` to another machine.
    pub allows_plain_text: bool,
    /// How long a connection may be silent before it is pinged. It then has half as long again to
    /// answer.
    pub keepalive: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Way {
    StartTls,
    DirectTls,
    /// A WebSocket, with the host that its certificate must be for, unless it is unencrypted.
    WebSocket {
        url: Uri,
        tls_host: Option<String>,
    },
}

impl Server {
    pub fn new(
        address: Option<&str>,
        ca_file: Option<&Path>,
        pinned: Option<Fingerprint>,
    ) -> Result<Self, ServerError> {
        let tls = trust::server_tls(ca_file, pinned).map_err(|why| ServerError::CaFile {
            path: ca_file.map(Path::to_owned).unwrap_or_default(),
            why,
        })?;
        let read = |text: &str| {
            read_address(text.trim()).ok_or_else(|| ServerError::Address(text.to_owned()))
        };
        let (way, address) = address.map(read).transpose()?.unzip();
        Ok(Self {
            address,
            way: way.unwrap_or(Way::StartTls),
            tls: Arc::new(tls).into(),
            allows_plain_text: false,
            keepalive: Duration::from_secs(30),
        })
    }

    pub fn is_by_dns(&self) -> bool {
        self.address.is_none()
    }

    pub fn is_plain(&self) -> bool {
        matches!(self.way, Way::WebSocket { tls_host: None, .. })
    }

    pub(crate) async fn dial(&self, domain: &str) -> io::Result<TcpStream> {
        let stream = match &self.address {
            Some((host, port)) => TcpStream::connect((host.as_str(), *port)).await?,
            None => srv::connect(domain).await?,
        };
        // Stanzas are small, and Nagle's delay would be most of a consultation's latency.
        stream.set_nodelay(true)?;
        Ok(stream)
    }
}

fn read_address(text: &str) -> Option<(Way, (String, u16))> {
    let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
    let scheme = scheme.to_lowercase();
    match scheme.as_str() {
        "" => Some((Way::StartTls, host_and_port(rest, 5222)?)),
        "tls" => Some((Way::DirectTls, host_and_port(rest.trim_end_matches('/'), 5223)?)),
        "ws" | "wss" => {
            let (url, is_secure): (Uri, _) =
                (format!("{scheme}://{rest}").parse().ok()?, scheme == "wss");
            let address =
                host_and_port(url.authority()?.as_str(), if is_secure { 443 } else { 80 })?;
            Some((Way::WebSocket { url, tls_host: is_secure.then(|| address.0.clone()) }, address))
        }
        _ => None,
    }
}

fn host_and_port(address: &str, usual_port: u16) -> Option<(String, u16)> {
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => (host, port.parse().ok()?),
        _ => (address, usual_port),
    };
    let host = host.trim_matches(['[', ']']);
    let plain = host.chars().all(|c| c.is_alphanumeric() || ".-_:".contains(c));
    (plain && !host.is_empty()).then(|| (host.to_owned(), port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_host_or_a_url_with_or_without_a_port() {
        for (text, host, port) in [
            ("chat.example.org", "chat.example.org", 5222),
            ("[::1]:5999", "::1", 5999),
            ("[::1]", "::1", 5222),
            ("tls://example.org/", "example.org", 5223),
            ("WSS://example.org/ws", "example.org", 443),
            ("ws://[::1]:7070/ws/", "::1", 7070),
        ] {
            assert_eq!(read_address(text).unwrap().1, (host.to_owned(), port), "{text}");
        }
        for bad in [
            "",
            "host:port",
            "host:70000",
            "https://host:5222",
            "a b",
            "wss://me:secret@host/ws",
            "wss:///ws",
        ] {
            assert_eq!(read_address(bad), None, "{bad}");
        }
    }
}
