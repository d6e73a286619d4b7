//! A scripted model behind OpenAI's HTTP API. To "tech: Is it down?" it asks the tech team; a
//! saved answer on offer it uses; a tool's result it repeats; anything else it echoes.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
    response::{Html, IntoResponse, Response},
    routing::{get, post},
    serve::ListenerExt,
};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone)]
pub enum Fault {
    Status(u16),
    Html,
    NoChoices,
    Hang,
    Message(Value),
    /// A whole choice, with its `finish_reason`.
    Choice(Value),
    /// A status and its JSON.
    Error(u16, Value),
    /// A status, and a body that never ends.
    Endless(u16),
}

#[derive(Default)]
pub struct Script {
    /// Played one for each call, before the script goes on.
    pub faults: VecDeque<Fault>,
    /// If set, any other key is refused.
    pub key: Option<String>,
    /// The words of each dimension of an embedding. With none, there is no embeddings model.
    pub topics: Vec<&'static [&'static str]>,
    /// Whether every other call is answered by another embeddings model.
    pub takes_turns: bool,
    /// Whether the next reply of the embeddings model never ends.
    pub embeds_endlessly: bool,
    pub calls: usize,
    pub last_request: Value,
    pub last_authorization: Option<String>,
    pub last_headers: HeaderMap,
    pub last_uri: Uri,
}

pub struct Model {
    pub url: String,
    script: Arc<Mutex<Script>>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Model {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let script = Arc::<Mutex<Script>>::default();
        let routes = Router::new()
            .route("/v1/models", get(models))
            .route("/v1/embeddings", post(embed))
            .route("/v1/chat/completions", post(complete))
            .with_state(script.clone());
        let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
        let server = tokio::spawn(axum::serve(listener, routes).into_future());
        Self { url, script, _server: AbortOnDropHandle::new(server) }
    }

    /// Has the model's next turn be these calls.
    pub fn will_call(&self, calls: &[(&str, Value)]) {
        let calls = calls.iter().map(
            |(name, arguments)| json!({ "function": { "name": name, "arguments": arguments } }),
        );
        self.script()
            .faults
            .push_back(Fault::Message(json!({ "tool_calls": calls.collect::<Value>() })));
    }

    pub fn will_say(&self, text: &str) {
        self.script().faults.push_back(Fault::Message(json!({ "content": text })));
    }

    /// The message that the script gives for a request.
    pub fn reply_to(request: &Value) -> Value {
        next_message(request)
    }

    /// The results in the last request.
    pub fn results(&self) -> Vec<String> {
        let script = self.script();
        let results = script.last_request["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|message| message["role"] == "tool");
        results.map(|message| message["content"].as_str().unwrap().to_owned()).collect()
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }
}

fn authorization(headers: &HeaderMap) -> Option<String> {
    Some(headers.get("authorization")?.to_str().unwrap().to_owned())
}

fn is_let_in(script: &Mutex<Script>, headers: &HeaderMap) -> bool {
    script
        .lock()
        .unwrap()
        .key
        .as_ref()
        .is_none_or(|key| authorization(headers) == Some(format!("Bearer {key}")))
}

/// With a key it refuses every one here, as Anthropic's does.
async fn models(State(script): State<Arc<Mutex<Script>>>) -> Response {
    match script.lock().unwrap().key {
        Some(_) => StatusCode::UNAUTHORIZED.into_response(),
        None => Json(json!({ "data": [{ "id": "scripted" }] })).into_response(),
    }
}

async fn complete(
    State(script): State<Arc<Mutex<Script>>>,
    uri: Uri,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    if !is_let_in(&script, &headers) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    if request["messages"][0].is_null() {
        return StatusCode::BAD_REQUEST.into_response();
    }
    let scripted = next_message(&request);
    let fault = {
        let mut script = script.lock().unwrap();
        script.calls += 1;
        (script.last_request, script.last_authorization) = (request, authorization(&headers));
        (script.last_headers, script.last_uri) = (headers.clone(), uri);
        script.faults.pop_front()
    };
    match fault.unwrap_or(Fault::Message(scripted)) {
        Fault::Message(message) => {
            let usage = json!({ "prompt_tokens": 100, "completion_tokens": 10 });
            Json(json!({ "choices": [{ "message": message }], "usage": usage })).into_response()
        }
        Fault::Status(status) => {
            let body = format!("Refused {:?}", authorization(&headers));
            (StatusCode::from_u16(status).unwrap(), body).into_response()
        }
        Fault::Choice(choice) => Json(json!({ "choices": [choice] })).into_response(),
        Fault::Error(status, error) => {
            (StatusCode::from_u16(status).unwrap(), Json(error)).into_response()
        }
        Fault::Endless(status) => endless(status),
        Fault::Html => Html("<h1>Please log in to the Wi-Fi</h1>").into_response(),
        Fault::NoChoices => Json(json!({ "choices": [] })).into_response(),
        Fault::Hang => std::future::pending().await,
    }
}

fn endless(status: u16) -> Response {
    let chunk = Ok::<_, std::convert::Infallible>(Bytes::from(vec![b' '; 1 << 16]));
    let body = Body::from_stream(futures_util::stream::repeat(chunk));
    (StatusCode::from_u16(status).unwrap(), body).into_response()
}

async fn embed(State(script): State<Arc<Mutex<Script>>>, Json(request): Json<Value>) -> Response {
    let mut script = script.lock().unwrap();
    if std::mem::take(&mut script.embeds_endlessly) {
        return endless(200);
    }
    if script.takes_turns {
        script.topics.reverse();
    }
    let topics = &script.topics;
    let embed = |text: &Value| {
        let is_about =
            |words: &&[&str]| words.iter().any(|word| text.as_str().unwrap().contains(word));
        let values = topics.iter().map(|words| f32::from(is_about(words))).chain([0.1]);
        json!({ "embedding": values.collect::<Vec<_>>() })
    };
    let data: Vec<_> = request["input"].as_array().unwrap().iter().map(embed).collect();
    if topics.is_empty() {
        StatusCode::BAD_GATEWAY.into_response()
    } else if request.to_string().contains("unembeddable") {
        StatusCode::BAD_REQUEST.into_response()
    } else {
        Json(json!({ "data": data })).into_response()
    }
}

fn next_message(request: &Value) -> Value {
    let last = request["messages"].as_array().unwrap().last().unwrap();
    let text = last["content"].as_str().or(last["content"][0]["text"].as_str()).unwrap();
    let (team, question) = text.split_once(": ").unwrap_or_default();
    if let Some((_, offer)) = text.split_once("\nid: ").filter(|_| last["role"] == "tool") {
        let function = json!({ "name": "use_saved_answer", "arguments": { "id": offer[..8] } });
        json!({ "tool_calls": [{ "function": function }] })
    } else if last["role"] == "tool" {
        json!({ "content": format!("I hear: {}", text.lines().last().unwrap_or_default()) })
    } else if ["tech", "sales", "human", "deploy"].contains(&team) {
        let arguments = if question.starts_with('{') {
            question.to_owned()
        } else {
            json!({ "question": question }).to_string()
        };
        let name = if team == "deploy" { team.to_owned() } else { format!("ask_{team}_expert") };
        let function = json!({ "name": name, "arguments": arguments });
        json!({ "content": null, "tool_calls": [{ "id": "", "type": "function", "function": function }] })
    } else {
        json!({ "content": format!("You said: {text}") })
    }
}
