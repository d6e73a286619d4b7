//! The gateway's HTTP: signing in and out, the WebSocket, and the headers on every response.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::{
    Json, Router,
    extract::{ConnectInfo, DefaultBodyLimit, Request, State, WebSocketUpgrade},
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use handraise_xmpp::{
    Account, LoginError,
    link::{Event, Link, Role},
    parse_account,
};
use tokio::time::Instant;

use crate::{
    Gateway, assets,
    sessions::{LIFETIME, Session},
    tab,
    wire::SignIn,
};

const MAX_BODY: usize = 8 * 1024;
/// Room for the longest answer, however JSON escapes it.
const MAX_FRAME: usize = 512 * 1024;

/// For all people together. Each is two sockets.
const MAX_TABS: usize = 2_000;

const SECURITY_HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

/// A status, and a sentence that the page shows as it is.
type Refusal = (StatusCode, String);

pub(crate) fn router(gateway: Arc<Gateway>) -> Router {
    Router::new()
        .route("/session", get(check).post(sign_in).delete(sign_out))
        .route("/socket", get(socket))
        .fallback(get(assets::serve))
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(middleware::from_fn_with_state(gateway.clone(), guard))
        .with_state(gateway)
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// Lets only this site's own page do anything but read.
async fn guard(State(gateway): State<Arc<Gateway>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let only_reads = matches!(*request.method(), Method::GET | Method::HEAD)
        && !headers.contains_key(header::UPGRADE);
    let is_own = text(headers, header::ORIGIN).is_some_and(|origin| {
        let host = origin.split_once("://").map(|(_, host)| host);
        host.is_some() && host == text(headers, header::HOST)
            || gateway.settings().public_origin.as_deref() == Some(origin)
    });
    let mut response = if only_reads || is_own {
        next.run(request).await
    } else {
        let why = "This request did not come from the console's own page. Behind a proxy, set `public_url` under [web], or pass the Host header on.";
        (StatusCode::FORBIDDEN, why).into_response()
    };
    response
        .headers_mut()
        .extend(SECURITY_HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

impl Gateway {
    /// Cookies ignore ports, so two consoles on one host need two names.
    fn cookie_name(&self) -> String {
        format!("handraise-{}", self.settings().listen.port())
    }

    fn token<'h>(&self, headers: &'h HeaderMap) -> Option<&'h str> {
        let cookies = text(headers, header::COOKIE)?
            .split(';')
            .filter_map(|pair| pair.trim().split_once('='));
        cookies.into_iter().find_map(|(name, token)| (name == self.cookie_name()).then_some(token))
    }

    fn session(&self, headers: &HeaderMap) -> Result<Session, StatusCode> {
        self.token(headers)
            .and_then(|token| self.sessions.get(token))
            .ok_or(StatusCode::UNAUTHORIZED)
    }

    fn set_cookie(&self, headers: &HeaderMap, token: &str, age: Duration) -> Response {
        let is_https =
            text(headers, header::ORIGIN).is_some_and(|origin| origin.starts_with("https:"));
        let (name, age, secure) =
            (self.cookie_name(), age.as_secs(), if is_https { "; Secure" } else { "" });
        let cookie = format!("{name}={token}; Max-Age={age}; HttpOnly; SameSite=Strict{secure}");
        (StatusCode::NO_CONTENT, [(header::SET_COOKIE, cookie)]).into_response()
    }

    /// Has the XMPP server check the password, once.
    async fn verify(&self, account: &Account, client: IpAddr) -> Result<(), Refusal> {
        // With no server configured, the domain decides where the gateway connects to.
        let settings = self.settings();
        let mut known = settings.agents.iter().chain(&settings.experts);
        if !known.any(|jid| jid.domain() == account.jid.domain()) {
            let why = format!(
                "This console does not serve accounts at {}. Check the address.",
                account.jid.domain()
            );
            return Err((StatusCode::BAD_REQUEST, why));
        }
        self.throttle.attempt(&account.jid, client, Instant::now()).map_err(|wait| {
            let why = format!(
                "Too many failed attempts. Try again in {} min.",
                wait.as_secs().div_ceil(60)
            );
            (StatusCode::TOO_MANY_REQUESTS, why)
        })?;
        let mut link = Link::open(self.settings().server.clone(), account.clone(), Role::Console);
        let verdict = loop {
            match link.next().await {
                Ok(Event::Online) => break Ok(()),
                Ok(Event::Offline(why)) => {
                    break Err(format!(
                        "The chat server cannot be reached: {why}. Try again soon."
                    ));
                }
                Ok(_) => {}
                Err(LoginError::Password(jid)) => {
                    tracing::warn!("a sign-in as {jid} from {} was refused", client);
                    return Err((
                        StatusCode::UNAUTHORIZED,
                        "The address or the password is wrong.".to_owned(),
                    ));
                }
                Err(error) => break Err(format!("Please tell your operator: {error}")),
            }
        };
        self.throttle.forgive(&account.jid, client);
        if verdict.is_ok() {
            link.close().await;
        }
        verdict.map_err(|why| (StatusCode::BAD_GATEWAY, why))
    }
}

async fn check(State(gateway): State<Arc<Gateway>>, headers: HeaderMap) -> Json<Option<String>> {
    Json(gateway.session(&headers).ok().map(|session| session.account.jid.to_string()))
}

async fn sign_in(
    State(gateway): State<Arc<Gateway>>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    Json(request): Json<SignIn>,
) -> Result<Response, Refusal> {
    let account = match request {
        SignIn::Password { jid, password } => {
            let jid = parse_account(&jid).map_err(|why| (StatusCode::BAD_REQUEST, why))?;
            let account = Account { jid, password };
            let forwarded = headers
                .get_all("x-forwarded-for")
                .iter()
                .next_back()
                .filter(|_| gateway.settings().is_behind_proxy);
            let named = forwarded
                .and_then(|list| list.to_str().ok()?.rsplit(',').next()?.trim().parse().ok());
            gateway.verify(&account, named.unwrap_or(client.ip())).await?;
            account
        }
        SignIn::Invite { invite } => gateway.sessions.invited(&invite).ok_or_else(|| {
            (
                StatusCode::UNAUTHORIZED,
                "That link has expired. Use the newest one, or sign in.".to_owned(),
            )
        })?,
    };
    Ok(gateway.set_cookie(&headers, &gateway.sessions.start(account), LIFETIME))
}

async fn sign_out(State(gateway): State<Arc<Gateway>>, headers: HeaderMap) -> Response {
    if let Some(token) = gateway.token(&headers) {
        gateway.sessions.end(token);
    }
    gateway.set_cookie(&headers, "", Duration::ZERO)
}

async fn socket(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Result<Response, StatusCode> {
    let session = gateway.session(&headers)?;
    if gateway.tabs.len() >= MAX_TABS {
        return Err(StatusCode::SERVICE_UNAVAILABLE);
    }
    let upgrade = upgrade.max_message_size(MAX_FRAME).max_frame_size(MAX_FRAME);
    Ok(upgrade.on_upgrade(move |socket| {
        gateway.tabs.track_future(tab::run(gateway.clone(), session, socket))
    }))
}
