//! The HTTP server of the console and of the monitor. It bounds how many connections there are,
//! how much each may send, and how long each may take, so that no client can use up the process's
//! files or memory, or keep another client out.

mod connections;

use std::{
    convert::Infallible,
    io::{self, ErrorKind},
    net::{IpAddr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::{ConnectInfo, Request},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use rustix::process::{Resource, getrlimit};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket},
    time::sleep,
};
use tokio_rustls::{TlsAcceptor, rustls::ServerConfig};
use tower::ServiceExt;

use self::connections::{Connections, Progress};

/// The request line and all headers together.
const MAX_HEAD: usize = 32 * 1024;
const MAX_BODY: usize = 8 * 1024;
/// How many connections the kernel queues until they are accepted. They use no file descriptors.
const BACKLOG: u32 = 1_024;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct Limits {
    connections: usize,
    /// From connecting, or from one response being ready, until the next request is whole. So it
    /// covers the TLS handshake, the headers, the body, reading a response, and lying idle.
    client_time: Duration,
    /// From a whole request until its response is ready.
    server_time: Duration,
}

impl Limits {
    pub fn new(connections: usize) -> Self {
        let [client_time, server_time] = [15, 60].map(Duration::from_secs);
        Self { connections, client_time, server_time }
    }
}

/// Returns this process's limit of open files, divided by `parts`.
pub fn share_of_files(parts: usize) -> usize {
    let limit = getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok());
    (limit.unwrap_or(usize::MAX) / parts).max(1)
}

/// What counts as one client address. With IPv6, one machine usually has a whole /64.
pub(crate) fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until it is dropped. `tls` is asked for each connection, so a certificate can be renewed.
/// A connection that becomes a WebSocket is no longer under these limits, so its route sets its own.
pub async fn serve(
    listener: TcpListener,
    routes: Router,
    limits: Limits,
    tls: impl Fn() -> Option<Arc<ServerConfig>>,
) {
    let mut connections = Connections::new(limits);
    loop {
        let (stream, client) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
            Err(_) => {
                // The process is probably out of file descriptors, so wait before trying again.
                sleep(PAUSE_AFTER_ERROR).await;
                continue;
            }
        };
        let _ = stream.set_nodelay(true);
        let (routes, tls) = (routes.clone(), tls());
        let work = move |progress| async move {
            let Some(tls) = tls else {
                return serve_connection(stream, client, routes, progress).await;
            };
            if let Ok(stream) = TlsAcceptor::from(tls).accept(stream).await {
                serve_connection(stream, client, routes, progress).await;
            }
        };
        connections.admit(network_of(client.ip()), work).await;
    }
}

async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    client: SocketAddr,
    routes: Router,
    progress: Progress,
) {
    let service =
        service_fn(move |request| respond(request, client, routes.clone(), progress.clone()));
    let connection = http1::Builder::new()
        .header_read_timeout(None)
        .max_buf_size(MAX_HEAD)
        .serve_connection(TokioIo::new(stream), service);
    // An error here is the client's, and logging it would let anyone fill the log.
    let _ = connection.with_upgrades().await;
}

async fn respond(
    request: Request<Incoming>,
    client: SocketAddr,
    routes: Router,
    progress: Progress,
) -> Result<Response, Infallible> {
    let (mut head, body) = request.into_parts();
    // Read here, so that a body that never ends counts against the client's time.
    let Ok(body) = to_bytes(Body::new(body), MAX_BODY).await else {
        let why = "The request's body is over 8 KiB, or was cut off.";
        let closes = [(header::CONNECTION, "close")];
        return Ok((StatusCode::PAYLOAD_TOO_LARGE, closes, why).into_response());
    };
    head.extensions.insert(ConnectInfo(client));
    progress.request_received();
    let response = routes.oneshot(Request::from_parts(head, Body::from(body))).await;
    progress.response_is_ready();
    response
}

#[cfg(test)]
mod tests;
