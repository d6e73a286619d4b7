//! The console's HTTP: signing in and out, the WebSocket, and the headers on every response.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::{
    Json, Router,
    extract::{ConnectInfo, Request, State, WebSocketUpgrade},
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use handraise_protocol::parse_account;
use handraise_xmpp::{
    Account, LoginError,
    link::{Event, Link, Role},
};
use tokio::time::Instant;

use crate::{
    Gateway, Settings, assets,
    sessions::{self, EndReason, LIFETIME, Session},
    tab,
    texts::Translator,
    wire::SignIn,
};

/// Large enough for the longest answer, even if JSON escapes every character.
const MAX_FRAME: usize = 512 * 1024;

/// The cookie lives longer than its key, so that the form can say that the session has expired.
const COOKIE_AGE: Duration = LIFETIME.saturating_mul(7);
/// The response header that says why a session ended. The sign-in form shows its text.
const ENDED: HeaderName = HeaderName::from_static("sign-in-ended");

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; \
    connect-src 'self'; manifest-src 'self'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'";
pub(crate) const SECURITY_HEADERS: [(HeaderName, &str); 3] = [
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

/// A status, and a sentence that the page shows as it is.
type Refusal = (StatusCode, String);

pub(crate) fn router(gateway: Arc<Gateway>) -> Router {
    Router::new()
        .route("/session", get(current_session).post(sign_in).delete(sign_out))
        .route("/socket", get(socket))
        .fallback(get(assets::serve))
        .layer(middleware::from_fn_with_state(gateway.clone(), check_origin))
        .with_state(gateway)
}

pub(crate) fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// Refuses writes and WebSocket upgrades from other origins, and adds the security headers.
async fn check_origin(
    State(gateway): State<Arc<Gateway>>,
    request: Request,
    next: Next,
) -> Response {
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
    // Policies belong to the page. On each of its scripts, they would be a tenth of a first visit.
    let kind = text(response.headers(), header::CONTENT_TYPE);
    if kind.is_some_and(|kind| kind.contains("javascript")) {
        response.headers_mut().remove(header::REFERRER_POLICY);
        return response;
    }
    let policy = format!(
        "{POLICY}; frame-ancestors {}",
        gateway.settings().framed_by.as_deref().unwrap_or("'none'")
    );
    ([(header::CONTENT_SECURITY_POLICY, policy)], response).into_response()
}

/// A browser sends the cookie with the longest path first, and that one is this gateway's.
pub(crate) fn cookie(headers: &HeaderMap, wanted: &str) -> Option<String> {
    // Other sites' cookies on the same host may hold any bytes.
    headers.get_all(header::COOKIE).iter().find_map(|line| {
        let line = String::from_utf8_lossy(line.as_bytes());
        let mut pairs = line.split(';').filter_map(|pair| pair.trim().split_once('='));
        pairs.find_map(|(name, value)| (name == wanted).then(|| value.to_owned()))
    })
}

/// The address that a request comes from, or the one that a proxy in front names.
pub(crate) fn client_address(settings: &Settings, headers: &HeaderMap, peer: SocketAddr) -> IpAddr {
    let forwarded =
        headers.get_all("x-forwarded-for").iter().next_back().filter(|_| settings.is_behind_proxy);
    let named =
        forwarded.and_then(|list| list.to_str().ok()?.rsplit(',').next()?.trim().parse().ok());
    named.unwrap_or(peer.ip())
}

fn unavailable(error: io::Error) -> Refusal {
    tracing::error!("the console cannot use its folder of sign-ins: {error}");
    let why = "The console cannot read its sign-ins. Please tell your operator.";
    (StatusCode::SERVICE_UNAVAILABLE, why.to_owned())
}

impl Gateway {
    /// Cookies ignore ports, so two consoles on one host need two names. The port is the one that
    /// the browser uses, which all gateways behind one proxy have in common.
    fn cookie_name(&self, headers: &HeaderMap) -> String {
        let settings = self.settings();
        let site = settings.public_origin.as_deref().or_else(|| text(headers, header::HOST));
        let port = site.and_then(|site| site.rsplit_once(':')?.1.parse::<u16>().ok());
        format!("handraise-{}", port.unwrap_or(0))
    }

    fn cookie(&self, headers: &HeaderMap) -> Option<String> {
        cookie(headers, &self.cookie_name(headers))
    }

    /// The request's sign-in, or why it has ended. None if the request has no cookie.
    async fn session(
        &self,
        headers: &HeaderMap,
    ) -> Result<Option<Result<Session, EndReason>>, Refusal> {
        let Some(cookie) = self.cookie(headers) else { return Ok(None) };
        let opened = self.with_sessions(move |sessions| sessions.open(&cookie, sessions::now()));
        Ok(Some(opened.await.map_err(unavailable)?.and_then(|session| {
            if self.serves(&session.account) { Ok(session) } else { Err(EndReason::NotServed) }
        })))
    }

    /// Whether accounts of this domain may sign in. Without this check, a visitor could make the
    /// gateway connect to any host, since the domain picks the server when none is configured.
    fn serves(&self, account: &Account) -> bool {
        let settings = self.settings();
        let mut known = settings.agents.iter().chain(&settings.experts);
        known.any(|jid| jid.domain() == account.jid.domain())
    }

    fn set_cookie(&self, headers: &HeaderMap, token: &str, age: Duration) -> Response {
        let is_https =
            text(headers, header::ORIGIN).is_some_and(|origin| origin.starts_with("https:"));
        let (name, age, secure) =
            (self.cookie_name(headers), age.as_secs(), if is_https { "; Secure" } else { "" });
        let cookie = format!("{name}={token}; Max-Age={age}; HttpOnly; SameSite=Strict{secure}");
        (StatusCode::NO_CONTENT, [(header::SET_COOKIE, cookie)]).into_response()
    }

    /// Checks the password with one attempt to log in to the XMPP server.
    async fn verify(
        &self,
        account: &Account,
        client: IpAddr,
        words: Translator,
    ) -> Result<(), Refusal> {
        if !self.serves(account) {
            let why = words
                .translate("This console does not serve accounts at {domain}. Check the address.");
            return Err((
                StatusCode::BAD_REQUEST,
                why.replace("{domain}", account.jid.domain().as_str()),
            ));
        }
        self.throttle.attempt(&account.jid, client, Instant::now()).map_err(|wait| {
            let why = words.translate("Too many failed attempts. Try again in {minutes} min.");
            (
                StatusCode::TOO_MANY_REQUESTS,
                why.replace("{minutes}", &wait.as_secs().div_ceil(60).to_string()),
            )
        })?;
        let verdict = match self.log_in_once(account).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(why)) => Err(words
                .translate("The chat server cannot be reached: {why}. Try again soon.")
                .replace("{why}", &why)),
            Err(LoginError::Password(jid)) => {
                tracing::warn!("a sign-in as {jid} from {} was refused", client);
                return Err((
                    StatusCode::UNAUTHORIZED,
                    words.translate("The address or the password is wrong."),
                ));
            }
            Err(error) => Err(words
                .translate("Please tell your operator: {why}")
                .replace("{why}", &error.to_string())),
        };
        self.throttle.refund(&account.jid, client);
        verdict.map_err(|why| (StatusCode::BAD_GATEWAY, why))
    }

    /// The inner error says why the server cannot be reached.
    pub(crate) async fn log_in_once(
        &self,
        account: &Account,
    ) -> Result<Result<(), String>, LoginError> {
        let _turn = self.password_checks.acquire().await;
        let mut link = Link::open(self.settings().server.clone(), account.clone(), Role::Console);
        loop {
            match link.next().await? {
                Event::Online => break,
                Event::Offline(why) => return Ok(Err(why.to_string())),
                _ => {}
            }
        }
        link.close().await;
        Ok(Ok(()))
    }
}

/// Says who is signed in, or null.
async fn current_session(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    Ok(match gateway.session(&headers).await? {
        Some(Ok(session)) => Json(session.account.jid.as_str()).into_response(),
        Some(Err(reason)) => ([(ENDED, reason.message())], Json(())).into_response(),
        None => Json(()).into_response(),
    })
}

async fn sign_in(
    State(gateway): State<Arc<Gateway>>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    Json(request): Json<SignIn>,
) -> Result<Response, Refusal> {
    let words = Translator::of(&headers);
    let account = match request {
        SignIn::Password { jid, password } => {
            let jid = parse_account(&jid).map_err(|_| {
                (
                    StatusCode::BAD_REQUEST,
                    words.translate("That is not an XMPP address. Write it as name@example.org."),
                )
            })?;
            let account = Account { jid, password };
            gateway
                .verify(&account, client_address(&gateway.settings(), &headers, client), words)
                .await?;
            account
        }
        SignIn::Invite { invite } => gateway.sessions.invited(&invite).ok_or_else(|| {
            (
                StatusCode::UNAUTHORIZED,
                words.translate("That link has expired. Use the newest one, or sign in."),
            )
        })?,
    };
    let replaced = gateway.cookie(&headers);
    let started = gateway.with_sessions(move |sessions| {
        // The new cookie replaces the old one, so end the old session while that is still possible.
        replaced.map_or(Ok(()), |cookie| sessions.sign_out(&cookie, sessions::now()))?;
        sessions.start(&account, sessions::now())
    });
    let cookie = started.await.map_err(unavailable)?.ok_or_else(|| {
        (
            StatusCode::BAD_REQUEST,
            words.translate(
                "That password is too long for the console. Use one of under 2,000 characters.",
            ),
        )
    })?;
    Ok(gateway.set_cookie(&headers, &cookie, COOKIE_AGE))
}

async fn sign_out(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    if let Some(cookie) = gateway.cookie(&headers) {
        let ended = gateway.with_sessions(move |all| all.sign_out(&cookie, sessions::now()));
        ended.await.map_err(unavailable)?;
    }
    Ok(gateway.set_cookie(&headers, "", Duration::ZERO))
}

async fn socket(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Refusal> {
    let Some(Ok(session)) = gateway.session(&headers).await? else {
        return Err((StatusCode::UNAUTHORIZED, "Please sign in.".to_owned()));
    };
    let Ok(permit) = gateway.free_tabs.clone().try_acquire_owned() else {
        tracing::warn!(
            "a tab of {} was refused, since {} are open. Raise the limit of open files, or add a gateway",
            session.account.jid,
            gateway.tabs.len(),
        );
        return Err((StatusCode::SERVICE_UNAVAILABLE, "Too many tabs are open.".to_owned()));
    };
    let upgrade = upgrade.max_message_size(MAX_FRAME).max_frame_size(MAX_FRAME);
    Ok(upgrade.on_upgrade(async move |socket| {
        gateway.tabs.track_future(tab::run(gateway.clone(), session, socket)).await;
        drop(permit);
    }))
}
