//! People with no XMPP account: a client of the HTTP API, and a visitor who speaks as the chat's page.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::{client::IntoClientRequest, protocol::WebSocketConfig};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

use super::soon;

/// The site that may embed the chat.
pub const SITE: &str = "https://shop.example.org";

pub fn http() -> reqwest::Client {
    reqwest::Client::builder()
        .tls_backend_preconfigured(handraise_xmpp::client_tls())
        .no_proxy()
        .build()
        .unwrap()
}

#[derive(Clone)]
pub struct ApiClient {
    http: reqwest::Client,
    pub address: String,
    pub token: String,
}

impl ApiClient {
    pub fn new(address: &str, token: &str) -> Self {
        Self { http: http(), address: address.to_owned(), token: token.to_owned() }
    }

    pub fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        self.http
            .request(method, format!("http://{}/api/v1/{path}", self.address))
            .bearer_auth(&self.token)
    }

    /// The status and the JSON. An error must be a problem.
    pub async fn send(request: reqwest::RequestBuilder) -> reqwest::Result<(StatusCode, Value)> {
        let response = request.send().await?;
        let (status, kind) = (response.status(), response.headers()["content-type"].clone());
        assert_eq!(
            kind,
            if status.is_success() { "application/json" } else { "application/problem+json" }
        );
        Ok((status, response.json().await?))
    }

    pub async fn get(&self, path: &str) -> (StatusCode, Value) {
        Self::send(self.request(Method::GET, path)).await.unwrap()
    }

    pub async fn post(&self, path: &str, body: Value) -> (StatusCode, Value) {
        Self::send(self.request(Method::POST, path).json(&body)).await.unwrap()
    }

    /// As a careful client does, it repeats the request under its key until the query has ended.
    pub async fn consult(&self, key: &str, query: &Value) -> Value {
        loop {
            let request =
                self.request(Method::POST, "queries?wait=20").header("idempotency-key", key);
            match Self::send(request.json(query)).await {
                Ok((StatusCode::CREATED, ticket)) if ticket["status"] != "waiting" => {
                    return ticket;
                }
                Ok((StatusCode::CREATED, _)) => {}
                Ok((StatusCode::SERVICE_UNAVAILABLE, _)) | Err(_) => {
                    sleep(Duration::from_millis(200)).await
                }
                Ok(refused) => panic!("{refused:?}"),
            }
        }
    }
}

pub type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

/// It connects again whenever it must, and sends a message until that is confirmed.
pub struct Visitor {
    url: String,
    pub hello: Value,
    socket: Option<Socket>,
    unconfirmed: Vec<Value>,
    is_sent: bool,
    /// Every line so far, and how many of them have been looked at.
    pub lines: Vec<Value>,
    read: usize,
    pub status: Value,
}

impl Visitor {
    pub fn new(address: &str, agent: &str) -> Self {
        let (url, hello) = (
            format!("ws://{address}/chat/{agent}/socket"),
            json!({ "visitor": handraise_xmpp::unique_id() }),
        );
        Self {
            url,
            hello,
            socket: None,
            unconfirmed: Vec::new(),
            is_sent: false,
            lines: Vec::new(),
            read: 0,
            status: Value::Null,
        }
    }

    pub async fn connect_from(
        &self,
        origin: &str,
    ) -> Result<Socket, tokio_tungstenite::tungstenite::Error> {
        let mut request = self.url.as_str().into_client_request()?;
        request.headers_mut().insert("origin", origin.parse().unwrap());
        let config = WebSocketConfig::default().read_buffer_size(4096);
        let (mut socket, _) =
            tokio_tungstenite::connect_async_with_config(request, Some(config), true).await?;
        socket.send(self.hello.to_string().into()).await.map(|()| socket)
    }

    pub fn say(&mut self, text: &str) {
        self.send(json!({ "type": "say", "id": handraise_xmpp::unique_id(), "text": text }));
    }

    pub fn send(&mut self, visit: Value) {
        self.unconfirmed.push(visit);
    }

    /// The next frame from the gateway.
    pub async fn frame(&mut self) -> Value {
        loop {
            // A connection that leaves a message unconfirmed for long may be dead.
            let patience = if self.is_sent { Duration::from_secs(15) } else { Duration::MAX };
            if let Ok(Some(frame)) = timeout(patience, self.try_frame()).await {
                return frame;
            }
            (self.socket, self.is_sent, self.status) = (None, false, Value::Null);
            sleep(Duration::from_millis(200)).await;
        }
    }

    async fn try_frame(&mut self) -> Option<Value> {
        if self.socket.is_none() {
            self.socket = Some(self.connect_from(SITE).await.ok()?);
        }
        let socket = self.socket.as_mut()?;
        if let Some(next) =
            self.unconfirmed.first().filter(|_| !self.is_sent && !self.status.is_null())
        {
            self.is_sent = true;
            socket.send(next.to_string().into()).await.ok()?;
        }
        let frame: Value =
            serde_json::from_slice(&socket.next().await?.ok()?.into_data()).unwrap_or_default();
        match frame["type"].as_str().unwrap_or_default() {
            "update" => {
                let last = self.lines.last().and_then(|line| line["position"].as_u64());
                let lines = frame["update"]["lines"].as_array()?.iter();
                self.lines.extend(lines.filter(|line| line["position"].as_u64() > last).cloned());
                self.status = frame["update"]["status"].clone();
            }
            "done" => {
                self.unconfirmed.retain(|sent| sent["id"] != frame["id"]);
                self.is_sent = false;
            }
            "away" => (self.is_sent, self.status) = (false, Value::Null),
            _ => {}
        }
        Some(frame)
    }

    pub async fn next_line(&mut self) -> Value {
        while self.read == self.lines.len() {
            self.frame().await;
        }
        self.read += 1;
        self.lines[self.read - 1].clone()
    }

    /// What the next line with that text in it says.
    pub async fn sees(&mut self, part: &str) -> Value {
        soon(part, async {
            loop {
                let said = self.next_line().await["said"].take();
                if said["text"].as_str().is_some_and(|text| text.contains(part)) {
                    return said;
                }
            }
        })
        .await
    }
}
