//! The operator's mail server, reached by SMTP.

use std::{net::IpAddr, time::Duration};

use handraise_core::text::root_cause;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::message::{Mailbox, Message};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, Tls, TlsParameters};
use lettre::transport::smtp::{self, extension::ClientId};
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};
use tokio::time::timeout;

use super::Failure;

/// For a whole exchange with the server.
const SENDING_TIME: Duration = Duration::from_secs(30);
/// Without it, a mail program may answer with an out-of-office reply.
const AUTO_SUBMITTED: HeaderName = HeaderName::new_from_ascii_str("Auto-Submitted");

pub struct Sender(Mailbox);

impl Sender {
    pub fn parse(text: &str) -> Result<Self, String> {
        let why = |_| {
            format!("{text:?} is not a sender. Write it like \"Help desk <desk@example.org>\".")
        };
        text.trim().parse().map(Self).map_err(why)
    }
}

#[derive(Clone)]
pub struct MailServer {
    /// Its host and port.
    pub name: String,
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
}

impl MailServer {
    /// `ca` is PEM, trusted beside the system's certificates. The error says what is wrong with `url`.
    pub fn new(
        url: &str,
        Sender(from): &Sender,
        login: Option<(String, SecretString)>,
        ca: Option<&[u8]>,
    ) -> Result<Self, String> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "smtp" | "smtps")
                && url.username().is_empty()
                && url.password().is_none()
        };
        let url = Url::parse(url.trim()).ok().filter(is_plain);
        let (url, host) = url.as_ref().and_then(|url| Some((url, url.host_str()?.trim_matches(['[', ']'])))).ok_or(
            "this is not a mail server. Write it like \"smtp://mail.example.org:587\" or \"smtps://mail.example.org\", with no password in it.",
        )?;
        let is_local =
            host == "localhost" || host.parse().is_ok_and(|own: IpAddr| own.is_loopback());
        let parameters = || {
            let mut parameters = TlsParameters::builder(host.to_owned());
            if let Some(pem) = ca {
                parameters = parameters.add_root_certificate(Certificate::from_pem(pem)?);
            }
            parameters.build_rustls()
        };
        let parameters = || {
            parameters().map_err(|error: smtp::Error| {
                format!("TLS cannot be set up: {error}. Check `ca_file`.")
            })
        };
        let (tls, usual_port) = match url.scheme() {
            "smtps" => (Tls::Wrapper(parameters()?), smtp::SUBMISSIONS_PORT),
            _ if is_local && ca.is_none() => (Tls::None, smtp::SMTP_PORT),
            _ => (Tls::Required(parameters()?), smtp::SUBMISSION_PORT),
        };
        let port = url.port().unwrap_or(usual_port);
        let hello = ClientId::Domain(from.email.domain().to_owned());
        let mut builder = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(host)
            .port(port)
            .tls(tls)
            .hello_name(hello);
        if let Some((user, password)) = login {
            builder =
                builder.credentials(Credentials::new(user, password.expose_secret().to_owned()));
        }
        Ok(Self { name: format!("{host}:{port}"), transport: builder.build(), from: from.clone() })
    }

    /// Connects and logs in, and sends nothing.
    pub async fn check(&self) -> Result<(), String> {
        let connected = timeout(SENDING_TIME, self.transport.test_connection()).await;
        connected.map_err(|_| "it does not answer")?.map(drop).map_err(|error| root_cause(&error))
    }

    /// A mail that is sent again after a crash has the same id, so mail programs show it once.
    pub(super) async fn send(
        &self,
        id: &str,
        to: &str,
        subject: &str,
        body: &str,
    ) -> Result<(), Failure> {
        let to = to
            .parse()
            .map_err(|_| Failure::Lasting("their address is not a mail address".to_owned()))?;
        let message = Message::builder()
            .from(self.from.clone())
            .to(Mailbox::new(None, to))
            .subject(subject)
            .message_id(Some(format!("<{id}@{}>", self.from.email.domain())))
            .raw_header(HeaderValue::new(AUTO_SUBMITTED, "auto-generated".to_owned()))
            .header(ContentType::TEXT_PLAIN)
            .body(body.to_owned())
            .map_err(|error| Failure::Lasting(error.to_string()))?;
        let sent = timeout(SENDING_TIME, self.transport.send(message)).await;
        let sent = sent.map_err(|_| Failure::Passing(format!("{} does not answer", self.name)))?;
        sent.map(drop).map_err(|error| match error.status().map(u16::from) {
            // These are about this mail or its recipient. A server's reason may quote their address.
            Some(code @ 550..=554) => {
                Failure::Lasting(format!("{} refuses it with {code}", self.name))
            }
            Some(code) => Failure::Passing(format!("{} says {code}", self.name)),
            None => Failure::Passing(format!("{}: {}", self.name, root_cause(&error))),
        })
    }
}
