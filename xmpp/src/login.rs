//! From a TCP connection to an authenticated stream. The password leaves this machine only inside
//! verified TLS, unless the operator says otherwise, and each failure says whether trying again can help.

use std::{error::Error, io};

use futures_util::{SinkExt, StreamExt};
use jid::BareJid;
use sasl::{
    client::{
        Mechanism,
        mechanisms::{Plain, Scram},
    },
    common::{
        ChannelBinding, Credentials,
        scram::{Sha1, Sha256},
    },
};
use secrecy::{ExposeSecret, SecretString};
use tokio::{
    io::{AsyncBufRead, AsyncWrite, BufReader},
    net::TcpStream,
};
use tokio_rustls::{
    client::TlsStream,
    rustls::{self, pki_types::ServerName},
};
use tokio_tungstenite::tungstenite;
use tokio_xmpp::xmlstream::{StreamHeader, Timeouts, XmlStream, initiate_stream};
use xmpp_parsers::{
    minidom::Element,
    ns,
    sasl::{Auth, Challenge, Response},
    starttls,
};

use crate::{
    Fingerprint, Server,
    server::{Io, Way},
    trust::Distrust,
    websocket, xml,
};

pub(crate) type Transport = BufReader<Box<dyn Io>>;

#[derive(Clone)]
pub struct Account {
    pub jid: BareJid,
    pub password: SecretString,
}

/// A failure that trying again would only repeat, and might get this host banned for.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LoginError {
    #[error(
        "the server refused the password of {0}. Check the password, and that the account exists."
    )]
    Password(BareJid),
    #[error(
        "the certificate that the server shows for {domain} is not trusted: {why}. It must be \
         issued for {domain}; if a private CA signed it, name that CA in `ca_file` under [xmpp], \
         or with --ca-file. Or check on the server that this is its certificate, and pin it there \
         or with --fingerprint: fingerprint = \"{shown}\""
    )]
    Certificate { domain: String, why: String, shown: Fingerprint },
    #[error(
        "{0} is plain text and not on this machine, so no password was sent. Use wss://, or on a \
         network that you trust set `allow_plain_text = true` under [xmpp]."
    )]
    PlainText(String),
    #[error(
        "{url} is no XMPP WebSocket: the server answered {status}. Check its path, which is \
         usually /ws for ejabberd and /ws/ for Openfire."
    )]
    NoWebSocket { url: String, status: String },
    #[error(
        "the server for {0} does not offer STARTTLS, so no password was sent. Turn it on for client connections."
    )]
    NoTls(String),
    #[error(
        "the server does not serve the domain {0}. Check the address of the account and of the server."
    )]
    Domain(String),
    #[error(
        "the server for {0} offers none of SCRAM-SHA-256, SCRAM-SHA-1 and PLAIN. Turn one of them on."
    )]
    Mechanism(String),
    #[error(
        "another process is logged in as {0}, so this one stops rather than fight over it. \
         Run one process for each agent's account."
    )]
    Conflict(String),
    #[error("the connection stopped unexpectedly. Please report this as a bug.")]
    Stopped,
}

/// Why a connection ended or never began.
#[derive(Debug)]
pub(crate) enum Failure {
    Retry(String),
    GiveUp(LoginError),
}

impl<E: Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Retry(error.to_string())
    }
}

/// Returns the stream just before resource binding, and the features offered there.
pub(crate) async fn log_in(
    server: &Server,
    account: &Account,
) -> Result<(Transport, Element), Failure> {
    let domain = account.jid.domain().as_str();
    let secured = BufReader::new(secure(server, domain).await?);
    let mut stream = open(secured, domain).await?;
    let mechanism = choose_mechanism(&next(&mut stream, domain).await?, account)?;
    authenticate(&mut stream, mechanism, &account.jid).await?;
    let restarted = stream.initiate_reset();
    let mut stream = restarted.send_header(header(domain)).await?.skip_features();
    let features = next(&mut stream, domain).await?;
    Ok((stream.into_inner(), features))
}

/// Chooses a SASL mechanism. PLAIN is allowed, since a server backed by LDAP may offer nothing else.
/// ANONYMOUS is not.
fn choose_mechanism(
    features: &Element,
    account: &Account,
) -> Result<Box<dyn Mechanism + Send>, Failure> {
    let offered = features.get_child("mechanisms", ns::SASL);
    let offers =
        |name| offered.is_some_and(|all| all.children().any(|one| one.text().trim() == name));
    // With channel binding on TLS 1.3, ejabberd and Openfire both answer "not authorized".
    let credentials = Credentials::default()
        .with_username(account.jid.node().map_or("", |node| node.as_str()))
        .with_password(account.password.expose_secret())
        .with_channel_binding(ChannelBinding::None);
    if offers("SCRAM-SHA-256") {
        Ok(Box::new(Scram::<Sha256>::from_credentials(credentials)?))
    } else if offers("SCRAM-SHA-1") {
        Ok(Box::new(Scram::<Sha1>::from_credentials(credentials)?))
    } else if offers("PLAIN") {
        Ok(Box::new(Plain::from_credentials(credentials)?))
    } else {
        Err(Failure::GiveUp(LoginError::Mechanism(account.jid.domain().to_string())))
    }
}

async fn authenticate(
    stream: &mut XmlStream<Transport, Element>,
    mut mechanism: Box<dyn Mechanism + Send>,
    jid: &BareJid,
) -> Result<(), Failure> {
    let refused = || Failure::GiveUp(LoginError::Password(jid.clone()));
    let auth = Auth { mechanism: mechanism.name().parse()?, data: mechanism.initial() };
    stream.send(&auth).await?;
    loop {
        let reply = next(stream, jid.domain().as_str()).await?;
        match (reply.name(), xml::condition(&reply)) {
            ("success", _) => return Ok(()),
            ("failure", "temporary-auth-failure") => {
                return Err(Failure::Retry("the server cannot check passwords now".to_owned()));
            }
            ("failure", _) => return Err(refused()),
            _ => {
                let challenge = Challenge::try_from(reply)?;
                let data = mechanism.response(&challenge.data).map_err(|_| refused())?;
                stream.send(&Response { data }).await?;
            }
        }
    }
}

pub(crate) async fn secure(server: &Server, domain: &str) -> Result<Box<dyn Io>, Failure> {
    let plain = server.dial(domain).await?;
    let (url, io): (_, Box<dyn Io>) = match &server.way {
        Way::StartTls => {
            return Ok(Box::new(encrypt(server, start_tls(plain, domain).await?, domain).await?));
        }
        Way::DirectTls => return Ok(Box::new(encrypt(server, plain, domain).await?)),
        Way::WebSocket { url, tls_host: Some(host) } => {
            (url, Box::new(encrypt(server, plain, host).await?))
        }
        Way::WebSocket { url, .. }
            if server.allows_plain_text || plain.peer_addr()?.ip().is_loopback() =>
        {
            (url, Box::new(plain))
        }
        Way::WebSocket { url, .. } => {
            return Err(Failure::GiveUp(LoginError::PlainText(url.to_string())));
        }
    };
    match websocket::open(io, url, domain).await {
        Ok(stream) => Ok(Box::new(stream)),
        // Any other status may come from a proxy whose server is down for now.
        Err(tungstenite::Error::Http(response))
            if matches!(response.status().as_u16(), 200..=299 | 400 | 404) =>
        {
            Err(Failure::GiveUp(LoginError::NoWebSocket {
                url: url.to_string(),
                status: response.status().to_string(),
            }))
        }
        Err(error) => Err(error.into()),
    }
}

async fn start_tls(plain: TcpStream, domain: &str) -> Result<TcpStream, Failure> {
    let plain = BufReader::new(plain);
    let mut stream = open(plain, domain).await?;
    if !next(&mut stream, domain).await?.has_child("starttls", ns::TLS) {
        return Err(Failure::GiveUp(LoginError::NoTls(domain.to_owned())));
    }
    stream.send(&starttls::Request).await?;
    if !next(&mut stream, domain).await?.is("proceed", ns::TLS) {
        return Err(Failure::Retry(format!(
            "the server cannot start TLS. Has it a certificate for {domain}?"
        )));
    }
    Ok(stream.into_inner().into_inner())
}

async fn encrypt(
    server: &Server,
    plain: TcpStream,
    domain: &str,
) -> Result<TlsStream<TcpStream>, Failure> {
    let name = ServerName::try_from(domain.to_owned())
        .map_err(|_| Failure::GiveUp(LoginError::Domain(domain.to_owned())))?;
    let handshake = server.tls.connect(name, plain).await;
    handshake.map_err(|error| distrust(error, domain))
}

fn header(domain: &str) -> StreamHeader<'_> {
    StreamHeader { to: Some(domain.into()), from: None, id: None }
}

/// Leaves the features to be read as a plain element. Openfire's hold `<limits>` twice, which the
/// library's strict parser refuses, and its own login cannot do without that parser.
async fn open<T: AsyncBufRead + AsyncWrite + Unpin>(
    io: T,
    domain: &str,
) -> io::Result<XmlStream<T, Element>> {
    let opened =
        initiate_stream(io, ns::JABBER_CLIENT, header(domain), Timeouts::default()).await?;
    Ok(opened.skip_features())
}

async fn next<T: AsyncBufRead + Unpin>(
    stream: &mut XmlStream<T, Element>,
    domain: &str,
) -> Result<Element, Failure> {
    let element = stream.next().await.ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))??;
    if !element.is("error", ns::STREAM) {
        return Ok(element);
    }
    Err(match xml::condition(&element) {
        "host-unknown" => Failure::GiveUp(LoginError::Domain(domain.to_owned())),
        condition => Failure::Retry(format!("the server ended the stream: {condition}")),
    })
}

fn distrust(error: io::Error, domain: &str) -> Failure {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(rustls::CertificateError::Other(other)))
            if let Some(Distrust { why, shown }) = other.0.downcast_ref().cloned() =>
        {
            Failure::GiveUp(LoginError::Certificate { domain: domain.to_owned(), why, shown })
        }
        Some(rustls::Error::AlertReceived(rustls::AlertDescription::HandshakeFailure)) => {
            Failure::Retry(format!(
                "the server refused the TLS handshake. Has it a certificate for {domain}?"
            ))
        }
        _ => error.into(),
    }
}
