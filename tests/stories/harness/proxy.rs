//! TCP proxies: one in front of the XMPP server that can make its connections go silent, and one
//! that serves the console under a path.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

pub struct Proxy {
    pub address: String,
    deafened: watch::Sender<()>,
    cuts: watch::Sender<()>,
    _task: AbortOnDropHandle<()>,
}

impl Proxy {
    pub async fn to(server: String) -> Self {
        Self::to_any(vec![server]).await
    }

    /// Connections go by turns to those that take them.
    pub async fn to_any(mut servers: Vec<String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (deafened, cuts) = (watch::Sender::new(()), watch::Sender::new(()));
        let (signal, mut cut) = (deafened.clone(), cuts.subscribe());
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let client = tokio::select! {
                    accepted = listener.accept() => accepted.unwrap().0,
                    _ = cut.changed() => {
                        connections.shutdown().await;
                        continue;
                    }
                };
                servers.rotate_left(1);
                for server in &servers {
                    if let Ok(server) = TcpStream::connect(server).await {
                        let _ = (client.set_nodelay(true), server.set_nodelay(true));
                        connections.spawn(relay(client, server, signal.subscribe()));
                        break;
                    }
                }
            }
        });
        Self { address, deafened, cuts, _task: AbortOnDropHandle::new(task) }
    }

    /// Closes the open connections, with whatever is on its way in them.
    pub fn cut(&self) {
        self.cuts.send_replace(());
    }

    /// From now on the open connections carry nothing from the server, and are never closed.
    /// What the client sends still arrives, which is the case that could double a message.
    pub fn deafen(&self) {
        self.deafened.send_replace(());
    }
}

async fn relay(mut client: TcpStream, mut server: TcpStream, mut deafened: watch::Receiver<()>) {
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let unheard = deafened.clone();
    let down = async {
        tokio::select! {
            biased;
            _ = deafened.changed() => std::future::pending().await,
            _ = copy(&mut from_server, &mut to_client) => drop(to_client.shutdown().await),
        }
    };
    let up = async {
        let _ = copy(&mut from_client, &mut to_server).await;
        // Across a broken network, the server never hears that its client has gone.
        if !unheard.has_changed().unwrap_or(true) {
            let _ = to_server.shutdown().await;
        }
    };
    tokio::join!(down, up);
}

/// A reverse proxy that takes the path off, refuses any other, and sets its own Host header.
pub async fn under_path(path: &'static str, console: String) -> (String, AbortOnDropHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let host = format!("Host: {address}");
    let task = tokio::spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((mut client, _)) = listener.accept().await {
            let (mut server, host) = (TcpStream::connect(&console).await.unwrap(), host.clone());
            connections.spawn(async move {
                let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
                    (client.split(), server.split());
                let up = async {
                    let mut buffer = vec![0; 64 * 1024];
                    while let Ok(length @ 1..) = from_client.read(&mut buffer).await {
                        let read = &buffer[..length];
                        let request =
                            std::str::from_utf8(read).ok().filter(|text| text.contains(&host));
                        let request = request.map(|text| match text.split_once(' ') {
                            Some((method, rest)) if let Some(rest) = rest.strip_prefix(path) => {
                                format!("{method} {rest}").replace(&host, "Host: console")
                            }
                            _ => "GET /elsewhere HTTP/1.1\r\n\r\n".to_owned(),
                        });
                        let _ = to_server
                            .write_all(request.as_ref().map_or(read, String::as_bytes))
                            .await;
                    }
                };
                tokio::select! {
                    () = up => {}
                    _ = copy(&mut from_server, &mut to_client) => {}
                }
            });
        }
    });
    (address, AbortOnDropHandle::new(task))
}
