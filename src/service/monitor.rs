//! The HTTP endpoints for liveness, readiness and Prometheus metrics.

use std::{
    net::SocketAddr,
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result};
use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use handraise_expert_web::http;
use handraise_runtime::Runtime;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const MAX_CONNECTIONS: usize = 64;

/// The running agents. This is empty until they are prepared, which waits for their store.
pub type Agents = Arc<OnceLock<Arc<Runtime>>>;

/// Serves until the returned value is dropped. With no agents, it is ready whenever it is alive.
pub async fn start(address: SocketAddr, agents: Option<Agents>) -> Result<AbortOnDropHandle<()>> {
    let listener = http::listen(address).with_context(|| {
        format!("the monitor cannot listen on {address}. Choose another address with `listen` under [monitor]")
    })?;
    tracing::info!("health and metrics are at http://{}/metrics", listener.local_addr()?);
    let routes = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state(agents);
    let limits = http::Limits::new(http::share_of_files(16).min(MAX_CONNECTIONS));
    Ok(AbortOnDropHandle::new(tokio::spawn(http::serve(listener, routes, limits, || None))))
}

async fn ready(State(agents): State<Option<Agents>>) -> (StatusCode, String) {
    let starting = || vec!["it is starting, or waits for its store".to_owned()];
    let troubles =
        agents.map(|agents| agents.get().map_or_else(starting, |agents| agents.troubles()));
    match troubles.unwrap_or_default().join("\n") {
        troubles if troubles.is_empty() => (StatusCode::OK, "ready\n".to_owned()),
        troubles => (StatusCode::SERVICE_UNAVAILABLE, troubles + "\n"),
    }
}

async fn metrics(State(agents): State<Option<Agents>>) -> impl IntoResponse {
    // One scrape at a time, so that many cannot keep the agents from their store.
    static TURN: Mutex<()> = Mutex::const_new(());
    let turn = TURN.lock().await;
    let text = tokio::task::spawn_blocking(move || {
        // Held here, since the work goes on even if its client hangs up.
        let _turn = turn;
        Some(agents?.get()?.metrics())
    })
    .await;
    ([(CONTENT_TYPE, OPEN_METRICS)], text.ok().flatten().unwrap_or_else(|| "# EOF\n".to_owned()))
}
