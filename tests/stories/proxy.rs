//! A TCP proxy in front of the XMPP server that can make its connections go silent.

use tokio::{
    io::copy,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

pub struct Proxy {
    pub address: String,
    deafened: watch::Sender<()>,
    _task: AbortOnDropHandle<()>,
}

impl Proxy {
    pub async fn to(server: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let deafened = watch::Sender::new(());
        let signal = deafened.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(relay(
                    client,
                    TcpStream::connect(&server).await.unwrap(),
                    signal.subscribe(),
                ));
            }
        });
        Self { address, deafened, _task: AbortOnDropHandle::new(task) }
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
    let down = async {
        tokio::select! {
            biased;
            _ = deafened.changed() => {}
            _ = copy(&mut from_server, &mut to_client) => {}
        }
        std::future::pending::<()>().await;
    };
    let _ = tokio::join!(down, copy(&mut from_client, &mut to_server));
}
