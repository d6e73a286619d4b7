//! The scripted model behind servers that enforce each provider's documented rules. Each marks its
//! private fields with its own name, and notes it if it is sent another's.

use std::sync::{Arc, Mutex, MutexGuard};

use async_openai::types::responses::CreateResponse;
use axum::{
    Json, Router,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use self::Provider::*;
use crate::harness::Model;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provider {
    OpenAi,
    Gemini,
    DeepSeek,
    /// It returns `reasoning_content`, and refuses to be sent it.
    OneWayReasoning,
    Mistral,
    StrictSchemas,
    Anthropic,
    NoReasoningParser,
    SmallContext,
}

/// What every server's reasoning holds, and no person may see.
pub const REASONING: &str = "private-to-";

#[derive(Default)]
pub struct Seen {
    pub refusals: Vec<String>,
    pub has_foreign_fields: bool,
    pub has_own_fields: bool,
    /// Whether a request has held a summary that this server wrote.
    pub has_summary: bool,
}

pub struct Server {
    pub url: String,
    seen: Arc<Mutex<Seen>>,
    _task: AbortOnDropHandle<std::io::Result<()>>,
}

type Shared = State<(Provider, Arc<Mutex<Seen>>)>;

impl Server {
    pub async fn start(provider: Provider) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let seen = Arc::<Mutex<Seen>>::default();
        let routes = Router::new()
            .route("/v1/chat/completions", post(chat))
            .route("/v1/responses", post(responses))
            .with_state((provider, seen.clone()));
        let task = tokio::spawn(axum::serve(listener, routes).into_future());
        Self { url, seen, _task: AbortOnDropHandle::new(task) }
    }

    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap()
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn demand(holds: bool, reason: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(reason.to_owned()) }
}

impl Provider {
    fn mark(self) -> String {
        format!("{REASONING}{self:?}")
    }

    fn summary(self) -> String {
        format!("A summary by {self:?}.")
    }

    fn answer(self, seen: &Mutex<Seen>, request: &Value, reply: Result<Value, String>) -> Response {
        let (mut seen, text) = (seen.lock().unwrap(), request.to_string());
        seen.has_foreign_fields |= text.replace(&self.mark(), "").contains(REASONING);
        match reply {
            Ok(reply) => {
                seen.has_own_fields |= text.contains(&self.mark());
                seen.has_summary |= text.contains(&self.summary());
                Json(reply).into_response()
            }
            Err(reason) => {
                let error = json!({ "error": { "message": reason } });
                seen.refusals.push(reason);
                let error = if self == Gemini { json!([error]) } else { error };
                (StatusCode::BAD_REQUEST, Json(error)).into_response()
            }
        }
    }

    /// The script's message, as this provider's chat completions give it.
    fn message(self, messages: &[Value]) -> Value {
        let text = |message: &Value| message["content"].as_str().unwrap_or_default().to_owned();
        let last = messages.last().unwrap();
        let mut message = match text(last).starts_with("Summarise") {
            true => json!({ "content": self.summary() }),
            false => Model::reply_to(&json!({ "messages": [last] })),
        };
        match (self, list(&message["tool_calls"]).first().cloned()) {
            (DeepSeek | OneWayReasoning, _) => message["reasoning_content"] = self.mark().into(),
            (Gemini, Some(_)) => {
                message["tool_calls"][0]["extra_content"] =
                    json!({ "google": { "thought_signature": self.mark() } });
            }
            (NoReasoningParser, _) => {
                message["content"] =
                    format!("{}\n</think>\n{}", self.mark(), text(&message)).into();
            }
            _ => {}
        }
        message
    }

    fn check(self, request: &Value) -> Result<(), String> {
        let messages = list(&request["messages"]);
        check_results_follow_calls(messages)?;
        let mut assistants = messages.iter().filter(|message| message["role"] == "assistant");
        let mut calls = messages.iter().flat_map(|message| list(&message["tool_calls"]));
        let mut pairs = messages.windows(2);
        match self {
            OpenAi => demand(
                request["tools"].is_null() || request["reasoning_effort"] == "none",
                "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
            ),
            Gemini => {
                let is_signed = |call: &Value| {
                    let signature = &call["extra_content"]["google"]["thought_signature"];
                    *signature == self.mark() || signature == "skip_thought_signature_validator"
                };
                demand(calls.all(is_signed), "Function call is missing a thought_signature.")?;
                demand(
                    !pairs.any(|pair| {
                        pair[0]["role"] == "assistant" && pair[1]["tool_calls"].is_array()
                    }),
                    "A function call turn must come after a user turn or a function response turn.",
                )
            }
            DeepSeek => demand(
                assistants.all(|own| {
                    own["reasoning_content"].as_str().is_some_and(|text| !text.is_empty())
                }),
                "The `reasoning_content` in the thinking mode must be passed back to the API.",
            ),
            OneWayReasoning => demand(
                assistants.all(|own| own["reasoning_content"].is_null()),
                "For 'role:assistant', property 'reasoning_content' is unsupported.",
            ),
            Mistral => {
                demand(
                    request["max_completion_tokens"].is_null(),
                    "max_completion_tokens: Extra inputs are not permitted",
                )?;
                demand(
                    !pairs.any(|pair| pair[0]["role"] == "tool" && pair[1]["role"] == "user"),
                    "Unexpected role 'user' after role 'tool'",
                )?;
                let is_valid =
                    |id: &str| id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric());
                demand(
                    calls.all(|call| is_valid(call["id"].as_str().unwrap())),
                    "A tool call id must be a-z, A-Z, 0-9, with a length of 9.",
                )?;
                let spoken = messages.iter().filter(|own| {
                    own["role"] != "system" && own["role"] != "tool" && own["tool_calls"].is_null()
                });
                demand(
                    spoken
                        .zip(["user", "assistant"].iter().cycle())
                        .all(|(own, role)| own["role"] == *role),
                    "Conversation roles must alternate user and assistant roles except for tool calls and results.",
                )
            }
            StrictSchemas => list(&request["tools"])
                .iter()
                .try_for_each(|tool| check_schema(&tool["function"]["parameters"])),
            Anthropic => {
                demand(
                    request["temperature"].is_null(),
                    "`temperature` is deprecated for this model.",
                )?;
                demand(
                    messages.iter().all(|own| own["content"] != ""),
                    "Text content blocks must be non-empty.",
                )?;
                demand(
                    messages.last().unwrap()["role"] != "assistant",
                    "This model does not support prefill.",
                )
            }
            NoReasoningParser => Ok(()),
            SmallContext => demand(
                request["messages"].to_string().len() < 6_000,
                "The request exceeds the available context size, try increasing it.",
            ),
        }
    }
}

fn check_results_follow_calls(messages: &[Value]) -> Result<(), String> {
    let mut rest = messages.iter();
    while let Some(message) = rest.next() {
        demand(message["role"] != "tool", "A tool message must follow its call.")?;
        for call in list(&message["tool_calls"]) {
            let is_answered = rest.next().is_some_and(|next| next["tool_call_id"] == call["id"]);
            demand(is_answered, "Each call must be followed by its result.")?;
        }
    }
    Ok(())
}

fn check_schema(schema: &Value) -> Result<(), String> {
    if schema["type"] == "array" {
        demand(schema["items"].is_object(), "Invalid schema: array schema missing items.")?;
        check_schema(&schema["items"])?;
    }
    if schema["type"] == "object" {
        let properties = schema["properties"].as_object();
        let properties = properties.ok_or("Invalid schema: object schema missing properties.")?;
        properties.values().try_for_each(check_schema)?;
    }
    Ok(())
}

async fn chat(State((provider, seen)): Shared, Json(request): Json<Value>) -> Response {
    let reply = provider.check(&request).map(
        |()| json!({ "choices": [{ "message": provider.message(list(&request["messages"])) }] }),
    );
    provider.answer(&seen, &request, reply)
}

async fn responses(State((provider, seen)): Shared, Json(request): Json<Value>) -> Response {
    let reply = check_responses(provider, &request).map(|messages| {
        let message = provider.message(&messages);
        let reasoning = json!({ "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": provider.mark() });
        let function = &message["tool_calls"][0]["function"];
        let item = match function.is_null() {
            true => json!({ "type": "message", "phase": "final_answer", "content": [{ "type": "output_text", "text": message["content"] }] }),
            false => json!({ "type": "function_call", "call_id": "call_1", "name": function["name"], "arguments": function["arguments"] }),
        };
        json!({ "status": "completed", "output": [reasoning, item] })
    });
    provider.answer(&seen, &request, reply)
}

/// Gives the input as chat messages.
fn check_responses(provider: Provider, request: &Value) -> Result<Vec<Value>, String> {
    demand(provider == OpenAi, "There is no such API here.")?;
    serde_json::from_str::<CreateResponse>(&request.to_string())
        .map_err(|error| error.to_string())?;
    demand(request["store"] == false, "The conversation would be stored.")?;
    demand(
        request["max_output_tokens"] == 500 && request["max_completion_tokens"].is_null(),
        "The limit has another name here.",
    )?;
    demand(request["temperature"].is_null(), "Unsupported parameter: 'temperature'.")?;
    demand(
        list(&request["tools"]).iter().all(|tool| tool["strict"] == false),
        "In strict mode, every property must be required.",
    )?;
    let message = |item: &Value| match item["type"].as_str().unwrap() {
        "reasoning" => None,
        "function_call" => {
            Some(json!({ "role": "assistant", "tool_calls": [{ "id": item["call_id"] }] }))
        }
        "function_call_output" => Some(
            json!({ "role": "tool", "tool_call_id": item["call_id"], "content": item["output"] }),
        ),
        _ => Some(item.clone()),
    };
    let messages: Vec<_> = list(&request["input"]).iter().filter_map(message).collect();
    check_results_follow_calls(&messages).map(|()| messages)
}
