//! MCP over streamable HTTP. Each request stands alone, so a host notices neither a restart nor
//! which of several gateways it has reached.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header, request::Parts};
use axum::response::{IntoResponse, Response};
use axum::{Router, routing::any};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Context, Teams};
use crate::api::{Caller, problem::Problem};
use crate::public::Public;
use crate::sessions::lock;

/// Many hosts give a call up after a minute.
const WAIT: Duration = Duration::from_secs(45);
const SESSION: &str = "mcp-session-id";

/// The calls under way, by client, session and id. The newest protocol cancels a call by closing its
/// stream. Earlier ones send a notification, and a session's id tells whose call that means.
#[derive(Default)]
pub(crate) struct Calls(Mutex<HashMap<(String, HeaderValue, String), Weak<CancellationToken>>>);

pub(crate) fn router() -> Router<Arc<Public>> {
    Router::new().route("/mcp", any(serve))
}

/// Returns once the host has cancelled the call, in either way.
pub(super) async fn cancelled(context: &Context) {
    let request = context.extensions.get::<Parts>();
    match request.and_then(|request| request.extensions.get::<Arc<CancellationToken>>()) {
        Some(notified) => drop(context.ct.run_until_cancelled(notified.cancelled()).await),
        None => context.ct.cancelled().await,
    }
}

async fn serve(
    State(public): State<Arc<Public>>,
    caller: Caller,
    mut head: Parts,
    body: Bytes,
) -> Response {
    if head.headers.contains_key(header::ORIGIN) && !is_from_this_machine(&head) {
        return Problem::new(
            StatusCode::FORBIDDEN,
            "A web page may not use /mcp. Call it from a server.",
        )
        .into_response();
    }
    let message: Value = serde_json::from_slice(&body).unwrap_or_default();
    if let Some(session) = head.headers.remove(SESSION) {
        let key = |id: &Value| (caller.client.name.clone(), session, id.to_string());
        let mut calls = lock(&public.calls.0);
        if message["method"] == "tools/call" {
            let call = Arc::new(CancellationToken::new());
            calls.retain(|_, call| call.strong_count() > 0);
            calls.insert(key(&message["id"]), Arc::downgrade(&call));
            head.extensions.insert(call);
        } else if message["method"] == "notifications/cancelled" {
            calls
                .get(&key(&message["params"]["requestId"]))
                .and_then(Weak::upgrade)
                .inspect(|call| call.cancel());
        }
    }
    // The token keeps out a page that has rebound its name to this address, so any host will do.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .disable_allowed_hosts();
    let teams = move || Ok(Teams { program: caller.program.clone(), wait: WAIT });
    let service =
        StreamableHttpService::new(teams, Arc::new(NeverSessionManager::default()), config);
    let mut response =
        Box::pin(service.handle(Request::from_parts(head, Body::from(body)))).await.map(Body::new);
    if message["method"] == "initialize"
        && let Ok(session) = handraise_xmpp::unique_id().parse()
    {
        response.headers_mut().insert(SESSION, session);
    }
    response
}

/// The protocol requires that a request from a foreign origin is refused.
fn is_from_this_machine(request: &Parts) -> bool {
    let origin = request
        .headers
        .get(header::ORIGIN)
        .and_then(|origin| origin.to_str().ok()?.parse::<axum::http::Uri>().ok());
    origin.is_some_and(|origin| matches!(origin.host(), Some("localhost" | "127.0.0.1" | "[::1]")))
}
