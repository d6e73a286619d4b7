//! Web chat: the page, the script that puts it on a site, and the socket behind both.

mod files;
mod identity;
mod limits;
mod socket;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{ConnectInfo, Path, State, WebSocketUpgrade};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use handraise_languages::Language;
use handraise_protocol::BareJid;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use ring::hmac;
use secrecy::{ExposeSecret, SecretString};

pub use self::limits::AddressLimits;
#[cfg(test)]
pub(crate) use self::socket::{Hello, ToVisitor};
use crate::keys::Key;
use crate::public::Public;
use crate::routes::{client_address, cookie, text};
use crate::texts;

const COOKIE: &str = "handraise-visitor";
const COOKIE_SECONDS: u32 = 365 * 24 * 60 * 60;
/// Room for the largest image as base64.
const MAX_FRAME: usize = 224 * 1024;
/// Most frames are a line of text, and thousands of sockets may be open.
const READ_BUFFER: usize = 512;

/// One agent's web chat.
#[derive(Clone)]
pub struct WebChat {
    /// The agent's name in the config, and in the chat's URL.
    pub name: String,
    pub agent: BareJid,
    pub title: String,
    /// The language for a browser that names none of ours.
    pub language: Language,
    pub welcome: Option<String>,
    pub suggestions: Vec<String>,
    /// The origins that may embed it.
    pub sites: Vec<String>,
    /// The key of the tokens with which a site vouches for its users.
    pub secret: Option<SecretString>,
    pub limits: AddressLimits,
}

impl WebChat {
    /// Whether it lets in the same visitors as the other.
    fn admits_as(&self, other: &Self) -> bool {
        let [own, others] =
            [self, other].map(|chat| chat.secret.as_ref().map(ExposeSecret::expose_secret));
        (&self.agent, &self.sites, own) == (&other.agent, &other.sites, others)
    }
}

/// What all of a gateway's chats share.
pub(crate) struct Visitors {
    /// It signs the passes of the chat's own page.
    key: hmac::Key,
    counts: Arc<limits::Counts>,
}

impl Visitors {
    pub fn new(key: Key) -> Self {
        Self { key: hmac::Key::new(hmac::HMAC_SHA256, &key), counts: Arc::default() }
    }
}

pub(crate) fn router() -> Router<Arc<Public>> {
    Router::new()
        .route(
            "/chat.js",
            get(async |headers: HeaderMap| files::serve("loader.js", Language::ENGLISH, &headers)),
        )
        .route("/chat/{agent}", get(page))
        .route("/chat/{agent}/socket", get(connect))
        .route("/chat/{agent}/{file}", get(file))
}

async fn file(
    State(public): State<Arc<Public>>,
    Path((name, file)): Path<(String, String)>,
    headers: HeaderMap,
) -> Response {
    let usual = chat_named(&public, &name).map(|chat| chat.language).unwrap_or_default();
    files::serve(&file, usual, &headers)
}

type Refusal = (StatusCode, &'static str);

fn chat_named(public: &Public, name: &str) -> Result<WebChat, Refusal> {
    let chat = public.settings().chats().find(|chat| chat.name == name).cloned();
    chat.ok_or((
        StatusCode::NOT_FOUND,
        "No agent of that name has a web chat. The name is the one in [agents.NAME.web_chat].",
    ))
}

/// The page is sandboxed, so a browser gives it an origin of its own, with no way to a console's
/// cookie, storage or windows. It then has no storage either, so its visitor is kept in a cookie.
async fn page(
    State(public): State<Arc<Public>>,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let (chat, settings) = (chat_named(&public, &name)?, public.settings());
    let visitor = cookie(&headers, COOKIE)
        .filter(|own| identity::is_secret(own))
        .unwrap_or_else(handraise_xmpp::unique_id);
    let html = include_str!("../chat/page.html")
        .replace("{visitor}", &visitor)
        .replace("{pass}", &identity::pass(&public.visitors.key, &visitor))
        .replace("{agent}", &utf8_percent_encode(&name, NON_ALPHANUMERIC).to_string());
    let is_https = settings.tls.is_some() || settings.is_behind_proxy;
    let reach = if is_https { "SameSite=None; Secure; Partitioned" } else { "SameSite=Lax" };
    let sites = if chat.sites.is_empty() { "'none'".to_owned() } else { chat.sites.join(" ") };
    let policy = format!(
        "sandbox allow-scripts allow-forms allow-popups allow-popups-to-escape-sandbox; default-src 'none'; \
         script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; base-uri 'none'; \
         form-action 'none'; require-trusted-types-for 'script'; frame-ancestors {sites}"
    );
    let headers = [
        (
            header::SET_COOKIE,
            format!("{COOKIE}={visitor}; Max-Age={COOKIE_SECONDS}; HttpOnly; {reach}"),
        ),
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::CACHE_CONTROL, "no-store".to_owned()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
    ];
    Ok((headers, Html(html)).into_response())
}

async fn connect(
    State(public): State<Arc<Public>>,
    Path(name): Path<String>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Refusal> {
    let mut chat = chat_named(&public, &name)?;
    chat.language = texts::language_of(&headers).unwrap_or(chat.language);
    // Any site can have the origin "null", so the chat's own page must also show its pass.
    let needs_pass = match text(&headers, header::ORIGIN) {
        Some("null") => true,
        Some(origin) if chat.sites.iter().any(|site| site == origin) => false,
        _ => {
            return Err((
                StatusCode::FORBIDDEN,
                "This site may not embed the chat. The operator can add it to `sites`.",
            ));
        }
    };
    let address = client_address(&public.settings(), &headers, peer);
    let seat = public.visitors.counts.connect(address, chat.limits);
    let seat = seat.ok_or((
        StatusCode::TOO_MANY_REQUESTS,
        "Too many chats are open. Close one, or try again in a minute.",
    ))?;
    let upgrade = upgrade
        .max_message_size(MAX_FRAME)
        .max_frame_size(MAX_FRAME)
        .read_buffer_size(READ_BUFFER)
        .write_buffer_size(0);
    Ok(upgrade.on_upgrade(move |socket| socket::serve(public, chat, needs_pass, seat, socket)))
}
