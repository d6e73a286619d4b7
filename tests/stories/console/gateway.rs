//! The console's HTTP side, as seen by a client that is not its own page.

mod flood;

use futures_util::{SinkExt, StreamExt};
use reqwest::{Method, Response, StatusCode};
use serde_json::json;
use tokio_tungstenite::{
    connect_async,
    tungstenite::{Error, Message, client::IntoClientRequest, http::Request},
};

use crate::harness::*;

struct Gateway {
    world: World,
    process: Process,
    address: String,
    origin: String,
}

fn http() -> reqwest::Client {
    let builder =
        reqwest::Client::builder().tls_backend_preconfigured(handraise_xmpp::client_tls());
    builder.no_proxy().build().unwrap()
}

impl Gateway {
    async fn start() -> Self {
        let mut world = World::new().await;
        let address = format!("127.0.0.1:{}", free_port());
        world.set("web", &format!("listen = '{address}'"));
        Self { process: world.run().await, world, origin: format!("http://{address}"), address }
    }

    async fn sign_in(&self, origin: &str, jid: &str, password: &str) -> Response {
        let request = http().post(format!("{}/session", self.origin)).header("origin", origin);
        request.json(&json!({ "jid": jid, "password": password })).send().await.unwrap()
    }

    async fn cookie(&self) -> String {
        let response = self.sign_in(&self.origin, "Ana@Example.org ", PASSWORD).await;
        assert!(
            response.headers()["content-security-policy"]
                .to_str()
                .unwrap()
                .starts_with("default-src 'none'")
        );
        let cookie = response.headers()["set-cookie"].to_str().unwrap();
        assert!(cookie.contains("; HttpOnly; SameSite=Strict"), "{cookie}");
        cookie.split(';').next().unwrap().to_owned()
    }

    fn socket(&self, origin: &str, cookie: &str) -> Request<()> {
        let mut request = format!("ws://{}/socket", self.address).into_client_request().unwrap();
        request.headers_mut().insert("origin", origin.parse().unwrap());
        request.headers_mut().insert("cookie", cookie.parse().unwrap());
        request
    }

    async fn refusal(&self, origin: &str, cookie: &str) -> Option<StatusCode> {
        match connect_async(self.socket(origin, cookie)).await {
            Err(Error::Http(response)) => Some(response.status()),
            _ => None,
        }
    }
}

#[tokio::test]
async fn another_site_can_neither_sign_in_nor_open_the_websocket() {
    let gateway = Gateway::start().await;
    let cookie = gateway.cookie().await;
    for origin in ["http://elsewhere.example", "http://127.0.0.1:1", "null"] {
        assert_eq!(
            gateway.sign_in(origin, "ana@example.org", PASSWORD).await.status(),
            StatusCode::FORBIDDEN
        );
        assert_eq!(gateway.refusal(origin, &cookie).await, Some(StatusCode::FORBIDDEN));
    }
    assert_eq!(gateway.refusal(&gateway.origin, "a=b").await, Some(StatusCode::UNAUTHORIZED));
    assert_eq!(gateway.refusal(&gateway.origin, &cookie).await, None);
}

#[tokio::test]
async fn failed_sign_ins_are_throttled_and_the_page_cannot_choose_the_server() {
    let gateway = Gateway::start().await;
    let attempt = async |jid, password| {
        gateway.sign_in(&gateway.origin, jid, password).await.status().as_u16()
    };
    for expected in [401, 401, 401, 401, 401, 429] {
        assert_eq!(attempt("ana@example.org", "wrong").await, expected);
    }
    assert_eq!(attempt("sam@example.org", PASSWORD).await, 204);
    assert_eq!(attempt("ana@localhost", PASSWORD).await, 400);
}

#[tokio::test]
async fn a_password_that_the_server_has_refused_is_never_tried_again() {
    let mut gateway = Gateway::start().await;
    let (cookie, on_another_device) = (gateway.cookie().await, gateway.cookie().await);
    gateway.world.set_password("ana", "changed").await;
    let (socket, _) = connect_async(gateway.socket(&gateway.origin, &cookie)).await.unwrap();
    soon("the socket to close", socket.count()).await;
    for cookie in [cookie, on_another_device] {
        assert_eq!(gateway.refusal(&gateway.origin, &cookie).await, Some(StatusCode::UNAUTHORIZED));
    }
}

#[tokio::test]
async fn gateways_behind_one_proxy_share_a_sign_in_and_no_restart_undoes_signing_out() {
    let mut gateway = Gateway::start().await;
    let (cookie, other) = (gateway.cookie().await, format!("127.0.0.1:{}", free_port()));
    let second = gateway.world.spawn(&["web", "--listen", &other]);
    second.says("the console is at").await;
    let (socket, _) = connect_async(gateway.socket(&gateway.origin, &cookie)).await.unwrap();

    // As a proxy sends it to the second gateway.
    let proxied = async |method| {
        let request = http().request(method, format!("http://{other}/session"));
        let request = request.header("host", &gateway.address).header("origin", &gateway.origin);
        request.header("cookie", &cookie).send().await.unwrap().text().await.unwrap()
    };
    assert_eq!(proxied(Method::GET).await, r#""ana@example.org""#);
    proxied(Method::DELETE).await;
    assert_eq!(proxied(Method::GET).await, "null");
    soon("the tab at the first gateway to close", socket.count()).await;

    let on_another_device = gateway.cookie().await;
    gateway.process.end().await;
    gateway.process = gateway.world.run().await;
    assert_eq!(gateway.refusal(&gateway.origin, &cookie).await, Some(StatusCode::UNAUTHORIZED));
    connect_async(gateway.socket(&gateway.origin, &on_another_device)).await.unwrap();
}

#[tokio::test]
async fn frames_tabs_and_the_rate_of_messages_are_bounded() {
    let gateway = Gateway::start().await;
    let (cookie, mut sockets) = (gateway.cookie().await, Vec::new());
    for _ in 0..6 {
        let mut socket = connect_async(gateway.socket(&gateway.origin, &cookie)).await.unwrap().0;
        let first = soon("a message", socket.next()).await.unwrap().unwrap().into_text().unwrap();
        assert_eq!(first.contains("too_many_tabs"), sockets.len() == 5);
        sockets.push(socket);
    }
    let mut flooded = sockets.remove(0);
    let _ = flooded.send(Message::text("x".repeat(600 * 1024))).await;
    soon(
        "the socket to close",
        flooded.take_while(|read| std::future::ready(read.is_ok())).count(),
    )
    .await;

    // The gateway's pulse marks its ticks, and none is missed.
    let request = json!({ "agent": "nobody@example.org", "type": "request", "id": 1, "request": { "type": "subscribe" } });
    for _ in 0..500 {
        sockets[0].send(Message::text(request.to_string())).await.unwrap();
    }
    let mut each_tick = vec![0];
    while each_tick.iter().sum::<u32>() < 500 {
        let message =
            soon("a message", sockets[0].next()).await.unwrap().unwrap().into_text().unwrap();
        *each_tick.last_mut().unwrap() += u32::from(message.contains("response"));
        each_tick.extend(message.contains("pulse").then_some(0));
    }
    assert!(each_tick.iter().all(|count| *count <= 200), "{each_tick:?}");
}
