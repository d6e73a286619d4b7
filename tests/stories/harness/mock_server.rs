//! An XMPP server that says exactly what a test tells it to, for stanzas that a real one would
//! not survive.

use std::{path::Path, sync::Arc};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
    server::TlsStream,
};

use crate::harness::soon;

const HEADER: &str = "<stream:stream xmlns='jabber:client' xmlns:stream='http://etherx.jabber.org/streams' version='1.0'>";

pub type Secured = TlsStream<TcpStream>;

pub struct Peer<Io>(Io);

impl<Io: AsyncRead + Unpin> Peer<Io> {
    /// Returns all up to the end of that text.
    pub async fn expect(&mut self, end: &str) -> String {
        self.read_to(end).await.expect(end)
    }

    async fn read_to(&mut self, end: &str) -> Option<String> {
        let mut read = Vec::new();
        while !read.ends_with(end.as_bytes()) {
            read.push(soon(end, self.0.read_u8()).await.ok()?);
        }
        String::from_utf8(read).ok()
    }

    /// The next child of the stream, unless that has ended.
    pub async fn element(&mut self) -> Option<String> {
        let (mut text, mut depth) = (String::new(), 0);
        while text.is_empty() || depth > 0 {
            let tag = self.read_to(">").await?;
            depth += if tag.contains("</") { -1 } else { i32::from(!tag.ends_with("/>")) };
            text += &tag;
        }
        (depth == 0).then_some(text)
    }
}

impl<Io: AsyncWrite + Unpin> Peer<Io> {
    pub async fn send(&mut self, text: &str) {
        self.try_send(text).await.unwrap();
    }

    pub async fn try_send(&mut self, text: &str) -> Option<()> {
        self.0.write_all(text.as_bytes()).await.ok()?;
        self.0.flush().await.ok()
    }
}

impl<Io: AsyncRead + AsyncWrite + Unpin> Peer<Io> {
    pub fn split(self) -> (Peer<ReadHalf<Io>>, Peer<WriteHalf<Io>>) {
        let (reader, writer) = tokio::io::split(self.0);
        (Peer(reader), Peer(writer))
    }

    pub async fn offer(&mut self, features: &str) -> Option<()> {
        self.read_to("<stream:stream").await?;
        self.read_to(">").await?;
        self.try_send(&format!("{HEADER}<stream:features>{features}</stream:features>")).await
    }

    async fn answer_iq(&mut self, payload: &str) {
        let request = self.expect("</iq>").await;
        let id = request.rsplit_once(" id=").unwrap().1.split(['\'', '"']).nth(1).unwrap();
        self.send(&format!("<iq type='result' id='{id}'>{payload}</iq>")).await;
    }
}

pub async fn accept(listener: &TcpListener) -> Peer<TcpStream> {
    Peer(soon("a connection", listener.accept()).await.unwrap().0)
}

/// Up to the bind, if the client goes so far. The first features are Openfire's, with `<limits>` twice.
pub async fn authenticate(
    socket: TcpStream,
    certificate: &Path,
    is_direct_tls: bool,
    more_features: &str,
) -> Option<Peer<Secured>> {
    let mut plain = Peer(socket);
    let limits = "<limits xmlns='urn:xmpp:stream-limits:0'><max-bytes>1048576</max-bytes></limits>";
    let mut first_limits = limits.repeat(2);
    if !is_direct_tls {
        let limits = std::mem::take(&mut first_limits);
        plain
            .offer(&format!("<starttls xmlns='urn:ietf:params:xml:ns:xmpp-tls'/>{limits}"))
            .await?;
        plain.expect("</starttls>").await;
        plain.send("<proceed xmlns='urn:ietf:params:xml:ns:xmpp-tls'/>").await;
    }

    let chain = CertificateDer::pem_file_iter(certificate).unwrap().map(Result::unwrap).collect();
    let config =
        ServerConfig::builder_with_provider(handraise_xmpp::client_tls().crypto_provider().clone())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::from_pem_file(certificate).unwrap())
            .unwrap();
    let mut peer = Peer(TlsAcceptor::from(Arc::new(config)).accept(plain.0).await.ok()?);
    let mechanisms = "<mechanism>ANONYMOUS</mechanism><mechanism>PLAIN</mechanism>";
    peer.offer(&format!(
        "<mechanisms xmlns='urn:ietf:params:xml:ns:xmpp-sasl'>{mechanisms}</mechanisms>{first_limits}"
    ))
    .await?;
    assert!(peer.read_to("</auth>").await?.contains("PLAIN"));
    peer.send("<success xmlns='urn:ietf:params:xml:ns:xmpp-sasl'/>").await;
    peer.offer(&format!(
        "<bind xmlns='urn:ietf:params:xml:ns:xmpp-bind'/><sm xmlns='urn:xmpp:sm:3'/>{more_features}"
    ))
    .await?;
    Some(peer)
}

/// Logs the agent in.
pub async fn log_in(listener: &TcpListener, certificate: &Path) -> Peer<Secured> {
    let mut peer = authenticate(accept(listener).await.0, certificate, false, "").await.unwrap();
    peer.answer_iq("<bind xmlns='urn:ietf:params:xml:ns:xmpp-bind'><jid>desk@example.org/handraise</jid></bind>").await;
    peer.answer_iq("").await;
    peer.expect("<enable").await;
    peer.send("<enabled xmlns='urn:xmpp:sm:3'/>").await;
    peer.answer_iq("").await;
    peer
}
