//! The HTTP server of the gateway and of the monitor. It bounds how many connections there are,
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
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use futures_util::{FutureExt, StreamExt};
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
use crate::api::problem::Problem;

/// The request line and all headers together.
const MAX_HEAD: usize = 32 * 1024;
/// How many connections the kernel queues until they are accepted. They use no file descriptors.
const BACKLOG: u32 = 1_024;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Limits {
    connections: usize,
    /// From connecting, or from one response being ready, until the next request is whole. So it
    /// covers the TLS handshake, the headers, the body, reading a response, and lying idle.
    client_time: Duration,
    allowance: Arc<dyn Fn(&Parts) -> Allowance + Send + Sync>,
}

/// What one request may take.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    /// The most bytes in its body.
    pub body: usize,
    /// From the whole request until its response is ready, or until a stream of events has ended.
    pub time: Duration,
}

impl Allowance {
    pub const USUAL: Self = Self { body: 8 * 1024, time: Duration::from_secs(60) };
}

impl Limits {
    pub fn new(connections: usize) -> Self {
        Self {
            connections,
            client_time: Duration::from_secs(15),
            allowance: Arc::new(|_| Allowance::USUAL),
        }
    }

    /// Has each request's allowance depend on its head.
    pub(crate) fn allowing(
        self,
        allowance: impl Fn(&Parts) -> Allowance + Send + Sync + 'static,
    ) -> Self {
        Self { allowance: Arc::new(allowance), ..self }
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
    let mut connections = Connections::new(limits.clone());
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
        let (routes, tls) = ((routes.clone(), limits.clone()), tls());
        let work = move |progress| match tls {
            None => serve_connection(stream, client, routes, progress).boxed(),
            Some(tls) => Box::pin(async move {
                if let Ok(stream) = TlsAcceptor::from(tls).accept(stream).await {
                    serve_connection(stream, client, routes, progress).await;
                }
            }),
        };
        connections.admit(network_of(client.ip()), work).await;
    }
}

/// It is no `async fn`, which would keep a second copy of the connection's state. With thousands of
/// long polls, that counts.
fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    client: SocketAddr,
    (routes, limits): (Router, Limits),
    progress: Progress,
) -> impl Future<Output = ()> {
    let service = service_fn(move |request| {
        respond(request, client, routes.clone(), limits.clone(), progress.clone())
    });
    let connection = http1::Builder::new()
        .header_read_timeout(None)
        .max_buf_size(MAX_HEAD)
        .serve_connection(TokioIo::new(stream), service);
    // An error here is the client's, and logging it would let anyone fill the log.
    connection.with_upgrades().map(drop)
}

async fn respond(
    request: Request<Incoming>,
    client: SocketAddr,
    routes: Router,
    limits: Limits,
    progress: Progress,
) -> Result<Response, Infallible> {
    let (mut head, body) = request.into_parts();
    let allowance = (limits.allowance)(&head);
    // Read here, so that a body that never ends counts against the client's time.
    let Ok(body) = Box::pin(to_bytes(Body::new(body), allowance.body)).await else {
        let why = "The request's body is too large, or was cut off. It can have 8 KiB, or 256 KiB with a client's token.";
        let closes = [(header::CONNECTION, "close")];
        return Ok((closes, Problem::new(StatusCode::PAYLOAD_TOO_LARGE, why)).into_response());
    };
    head.extensions.insert(ConnectInfo(client));
    let responding = progress.responding_for(allowance.time);
    let response = routes.oneshot(Request::from_parts(head, Body::from(body))).await?;
    if response.headers().get(header::CONTENT_TYPE).is_none_or(|kind| kind != "text/event-stream") {
        return Ok(response);
    }
    Ok(response.map(|events| {
        Body::from_stream(events.into_data_stream().inspect(move |_| {
            let _until_the_stream_ends = &responding;
        }))
    }))
}

#[cfg(test)]
mod tests;
