use axum::routing::get;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::{Notify, oneshot},
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use super::*;

const WHOLE: &str = "GET / HTTP/1.1\r\nconnection: close\r\n\r\n";
const HALF_A_HEAD: &str = "GET / HTTP/1.1\r\nhost: a";
const HALF_A_BODY: &str = "POST / HTTP/1.1\r\ncontent-length: 9\r\n\r\nhalf";
const FOR_EVER: Duration = Duration::from_secs(3_600);

struct Server {
    address: SocketAddr,
    _task: AbortOnDropHandle<()>,
}

impl Server {
    fn start(routes: Router, connections: usize, client_time: Duration) -> Self {
        let listener = listen(([127, 0, 0, 1], 0).into()).unwrap();
        let address = listener.local_addr().unwrap();
        let limits = Limits { client_time, ..Limits::new(connections) };
        let routes = routes.route("/", get("fine").post("fine"));
        let task = tokio::spawn(serve(listener, routes, limits, || None));
        Self { address, _task: AbortOnDropHandle::new(task) }
    }

    async fn send(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        // The server may close the connection before it has all of it.
        let _ = stream.write_all(text.as_bytes()).await;
        stream
    }
}

/// All that the server sends until it closes the connection.
async fn rest(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    let read = timeout(Duration::from_secs(45), stream.read_to_end(&mut bytes)).await;
    assert!(read.is_ok(), "the connection was never closed");
    String::from_utf8(bytes).unwrap()
}

#[tokio::test]
async fn a_connection_that_is_silent_half_sent_or_idle_after_a_response_is_closed() {
    let server = Server::start(Router::new(), 8, Duration::from_millis(100));
    for text in ["", HALF_A_HEAD, HALF_A_BODY, "GET / HTTP/1.1\r\n\r\n"] {
        rest(server.send(text).await).await;
    }
}

#[tokio::test]
async fn sending_a_byte_now_and_then_gains_a_client_no_time() {
    let server = Server::start(Router::new(), 8, Duration::from_millis(100));
    let mut stream = server.send(HALF_A_HEAD).await;
    let trickle = async {
        while stream.write_all(b"a").await.is_ok() {
            sleep(Duration::from_millis(20)).await;
        }
    };
    assert!(timeout(Duration::from_secs(45), trickle).await.is_ok());
}

#[tokio::test]
async fn headers_and_bodies_past_their_size_are_refused_without_waiting_for_their_end() {
    let server = Server::start(Router::new(), 8, FOR_EVER);
    let head = |size| format!("GET / HTTP/1.1\r\nconnection: close\r\nx: {}", "a".repeat(size));
    assert!(rest(server.send(&(head(30_000) + "\r\n\r\n")).await).await.ends_with("fine"));
    assert!(!rest(server.send(&head(380_000)).await).await.contains("fine"));
    let body = format!("POST / HTTP/1.1\r\ncontent-length: 99999\r\n\r\n{}", "a".repeat(9_000));
    assert!(rest(server.send(&body).await).await.starts_with("HTTP/1.1 413"));
}

#[tokio::test]
async fn a_full_server_closes_waiting_connections_and_answers_both_old_and_new_requests() {
    let (begun, finish) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let signals = (begun.clone(), finish.clone());
    let slow = get(move || async move {
        signals.0.notify_one();
        signals.1.notified().await;
        "at last"
    });
    let server = Server::start(Router::new().route("/slow", slow), 4, FOR_EVER);
    let under_way = server.send(&WHOLE.replacen('/', "/slow", 1)).await;
    begun.notified().await;
    let mut flood = Vec::new();
    for text in ["", HALF_A_HEAD, HALF_A_BODY].repeat(6) {
        flood.push(server.send(text).await);
    }
    assert!(rest(server.send(WHOLE).await).await.ends_with("fine"));
    for stream in flood.drain(..16) {
        assert_eq!(rest(stream).await, "");
    }
    finish.notify_one();
    assert!(rest(under_way).await.ends_with("at last"));
}

#[tokio::test]
async fn a_flood_from_one_network_closes_only_its_own_connections() {
    let mut connections = Connections::new(Limits { client_time: FOR_EVER, ..Limits::new(4) });
    let flood = (1..=9).map(|host| format!("2001:db8::{host}"));
    let mut all = Vec::new();
    for address in std::iter::once("192.0.2.1".to_owned()).chain(flood) {
        let (held, watched) = oneshot::channel::<()>();
        let work = |progress| -> futures_util::future::BoxFuture<()> {
            Box::pin(async move {
                let _held = (held, progress);
                std::future::pending().await
            })
        };
        connections.admit(network_of(address.parse().unwrap()), work).await;
        all.push(watched);
    }
    let is_open =
        |index: &usize| all[*index].try_recv() == Err(oneshot::error::TryRecvError::Empty);
    assert_eq!(Vec::from_iter((0..10).filter(is_open)), [0, 7, 8, 9]);
}
