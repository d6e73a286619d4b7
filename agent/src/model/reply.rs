//! Reads a model's reply as compatible servers really send it, with fields missing or of
//! another type than OpenAI's.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::transcript::{Call, Turn};

#[derive(Deserialize)]
pub(super) struct Completion {
    choices: Vec<Choice>,
    #[serde(default)]
    usage: Value,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Usage {
    pub prompt_tokens: u32,
    pub completion_tokens: u32,
}

#[derive(Deserialize)]
struct Choice {
    message: Map<String, Value>,
}

impl Completion {
    pub fn usage(&self) -> Usage {
        Usage::deserialize(&self.usage).unwrap_or_default()
    }

    /// `None` if it holds neither text nor a call.
    pub fn into_turn(self) -> Option<Turn> {
        let mut message = self.choices.into_iter().next()?.message;
        message.retain(|name, value| name != "role" && name != "annotations" && !value.is_null());
        let text = message.remove("content").or_else(|| message.remove("refusal")).map(text);
        let calls = match message.remove("tool_calls") {
            Some(Value::Array(calls)) => calls.into_iter().map(call).collect(),
            _ => Vec::new(),
        };
        let turn = Turn {
            meanings: None,
            text: text.unwrap_or_default().trim().to_owned(),
            calls,
            extra: message,
        };
        (!turn.text.is_empty() || !turn.calls.is_empty()).then_some(turn)
    }
}

fn text(content: Value) -> String {
    match content {
        Value::String(text) => text,
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        _ => String::new(),
    }
}

fn call(call: Value) -> Call {
    let Value::Object(mut extra) = call else { return Call::default() };
    let function = extra.remove("function").unwrap_or_default();
    extra.retain(|name, value| {
        !["id", "type", "index"].contains(&name.as_str()) && !value.is_null()
    });
    Call {
        id: String::new(),
        name: function["name"].as_str().unwrap_or_default().to_owned(),
        arguments: match &function["arguments"] {
            Value::String(json) => json.clone(),
            other => other.to_string(),
        },
        extra,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(message: Value) -> Option<Turn> {
        let completion = json!({ "choices": [{ "message": message }] });
        serde_json::from_value::<Completion>(completion).unwrap().into_turn()
    }

    #[test]
    fn what_a_provider_needs_sent_back_is_kept() {
        let turn = read(json!({
            "content": null,
            "reasoning_content": "hmm",
            "tool_calls": [{ "function": { "name": "f", "arguments": { "a": 1 } }, "extra_content": "sig" }],
        }))
        .unwrap();
        assert_eq!(Value::Object(turn.extra), json!({ "reasoning_content": "hmm" }));
        assert_eq!(turn.calls[0].arguments, r#"{"a":1}"#);
        assert_eq!(turn.calls[0].extra["extra_content"], "sig");
    }

    #[test]
    fn text_may_come_in_parts_or_as_a_refusal_but_not_empty() {
        assert_eq!(
            read(json!({ "content": [{ "text": "a" }, { "text": "b" }] })).unwrap().text,
            "ab"
        );
        assert_eq!(read(json!({ "content": null, "refusal": "No." })).unwrap().text, "No.");
        assert_eq!(read(json!({ "content": " ", "tool_calls": [] })), None);
    }
}
