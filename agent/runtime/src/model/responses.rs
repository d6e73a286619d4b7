//! OpenAI's Responses API, which its newer models need in order to reason and call tools. Each
//! request holds the whole transcript, and the server is asked to store nothing.

use handraise_core::image::Image;
use handraise_core::model::context::ContextMessage;
use handraise_core::model::transcript::{Call, Ending, Turn};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json, value::RawValue};

use super::reply::{self, Reply, Usage};

/// The private fields of a turn: its encrypted reasoning, and the label of its text.
const REASONING: &str = "reasoning_items";
const PHASE: &str = "phase";

#[derive(Serialize)]
pub(super) struct Request<'a> {
    pub model: &'a str,
    pub input: Vec<Item<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<&'a RawValue>,
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Item<'a> {
    Message {
        role: &'a str,
        content: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a Value>,
    },
    #[serde(rename = "message")]
    MessageInParts {
        role: &'a str,
        content: Vec<Part<'a>>,
    },
    Reasoning {
        id: &'a Value,
        encrypted_content: &'a Value,
        summary: [Value; 0],
    },
    FunctionCall {
        call_id: &'a str,
        name: &'a str,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Part<'a> {
    InputText { text: &'a str },
    InputImage { image_url: &'a Image, detail: &'a str },
}

pub(super) fn items<'a>(messages: &'a [ContextMessage<'_>]) -> Vec<Item<'a>> {
    let mut items = Vec::new();
    for message in messages {
        let said = |role, content| Item::Message { role, content, phase: None };
        match message {
            ContextMessage::System { content } => items.push(said("system", content)),
            ContextMessage::User { content } if content.images.is_empty() => {
                items.push(said("user", &content.text))
            }
            ContextMessage::User { content } => {
                let image = |image_url: &&'a Image| Part::InputImage { image_url, detail: "auto" };
                let text = Part::InputText { text: &content.text };
                let content = [text].into_iter().chain(content.images.iter().map(image)).collect();
                items.push(Item::MessageInParts { role: "user", content });
            }
            ContextMessage::Tool { tool_call_id, content } => {
                items.push(Item::FunctionCallOutput { call_id: tool_call_id, output: content });
            }
            ContextMessage::Assistant(message) => {
                let private = |name| message.extra.as_ref()?.get(name);
                let reasoning = private(REASONING).and_then(Value::as_array).into_iter().flatten();
                items.extend(reasoning.map(|item| Item::Reasoning {
                    id: &item["id"],
                    encrypted_content: &item["encrypted_content"],
                    summary: [],
                }));
                items.extend(message.content.as_deref().map(|content| Item::Message {
                    role: "assistant",
                    content,
                    phase: private(PHASE),
                }));
                items.extend(message.tool_calls.iter().map(|call| Item::FunctionCall {
                    call_id: call.id,
                    name: call.function.name,
                    arguments: call.function.arguments,
                }));
            }
        }
    }
    items
}

/// Converts a tool from the chat completions format to the Responses format.
pub(super) fn tool(tool: &Value) -> Value {
    let mut tool = tool["function"].clone();
    tool["type"] = "function".into();
    // In strict mode, which is the default here, every argument would be required.
    tool["strict"] = false.into();
    tool
}

#[derive(Deserialize)]
pub(super) struct Response {
    output: Vec<Map<String, Value>>,
    #[serde(default)]
    status: Value,
    #[serde(default)]
    incomplete_details: Value,
    #[serde(default)]
    usage: Value,
}

impl From<Response> for Reply {
    fn from(Response { mut output, status, incomplete_details, usage }: Response) -> Self {
        let (mut turn, mut texts, mut reasoning) = (Turn::default(), Vec::new(), Vec::new());
        match status.as_str() {
            Some("incomplete") if incomplete_details["reason"] == "content_filter" => {
                turn.ending = Ending::Declined;
            }
            Some("incomplete") => turn.ending = Ending::Cut,
            Some("completed") | None => {}
            Some(_) => output.clear(),
        }
        for mut item in output.into_iter().map(Value::Object) {
            match item["type"].take().as_str() {
                Some("message") => {
                    texts.push(reply::text(item["content"].take()));
                    if item[PHASE].is_string() {
                        turn.extra.insert(PHASE.to_owned(), item[PHASE].take());
                    }
                }
                Some("function_call") => turn.calls.push(Call {
                    name: item["name"].as_str().unwrap_or_default().to_owned(),
                    arguments: reply::arguments(&item["arguments"]),
                    ..Call::default()
                }),
                Some("reasoning")
                    if item["id"].is_string() && item["encrypted_content"].is_string() =>
                {
                    reasoning.push(
                        json!({ "id": item["id"], "encrypted_content": item["encrypted_content"] }),
                    )
                }
                _ => {}
            }
        }
        // The model needs its reasoning again only to go on after its calls.
        if !turn.calls.is_empty() && !reasoning.is_empty() {
            turn.extra.insert(REASONING.to_owned(), reasoning.into());
        }
        turn.text = texts.join("\n\n");
        Self { turn, usage: Usage::read(&usage) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_that_is_incomplete_or_has_failed_is_not_taken_for_a_whole_one() {
        let read = |status, reason| {
            let text =
                json!({ "type": "message", "content": [{ "type": "output_text", "text": "Hi" }] });
            let response = json!({ "status": status, "incomplete_details": { "reason": reason }, "output": [text] });
            let turn = Reply::from(serde_json::from_value::<Response>(response).unwrap()).turn;
            (turn.ending, turn.text)
        };
        assert_eq!(read("completed", ""), (Ending::Whole, "Hi".to_owned()));
        assert_eq!(read("incomplete", "max_output_tokens").0, Ending::Cut);
        assert_eq!(read("incomplete", "content_filter").0, Ending::Declined);
        assert_eq!(read("failed", "").1, "");
    }
}
