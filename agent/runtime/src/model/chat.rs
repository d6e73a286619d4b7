//! The chat completions API. Replies are read as compatible servers really send them, with fields
//! missing or of another type than OpenAI's.

use handraise_core::model::context::ContextMessage;
use handraise_core::model::transcript::{Call, Ending, Turn};
use handraise_core::rules::tool;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};

use super::reply::{self, Reply, Usage};

#[derive(Serialize)]
pub(super) struct Request<'a> {
    pub model: &'a str,
    pub messages: &'a [ContextMessage<'a>],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<&'a RawValue>,
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

#[derive(Deserialize)]
pub(super) struct Completion {
    choices: Vec<Choice>,
    #[serde(default)]
    usage: Value,
}

#[derive(Default, Deserialize)]
struct Choice {
    message: Option<Map<String, Value>>,
    #[serde(default)]
    finish_reason: Value,
}

impl From<Completion> for Reply {
    fn from(Completion { choices, usage }: Completion) -> Self {
        let choice = choices.into_iter().next().unwrap_or_default();
        let mut message = choice.message.unwrap_or_default();
        message.retain(|name, value| name != "role" && name != "annotations" && !value.is_null());
        let (content, refusal) = (message.remove("content"), message.remove("refusal"));
        let text = content.into_iter().chain(refusal).map(reply::text).find(|t| !t.is_empty());
        let calls = match message.remove("tool_calls") {
            Some(Value::Array(calls)) => calls.into_iter().map(call).collect(),
            _ => Vec::new(),
        };
        message.retain(|_, value| !tool::is_too_deep(value));
        let turn = Turn {
            text: text.unwrap_or_default(),
            calls,
            extra: message,
            ending: ending(choice.finish_reason.as_str().unwrap_or_default()),
            ..Turn::default()
        };
        Self { turn, usage: Usage::read(&usage) }
    }
}

fn ending(finish_reason: &str) -> Ending {
    // Gemini adds a colon and the filter's name.
    match finish_reason.split(':').next().unwrap_or_default().to_ascii_lowercase().as_str() {
        "length" | "model_length" | "max_tokens" => Ending::Cut,
        "content_filter" | "refusal" | "safety" | "sensitive" => Ending::Declined,
        _ => Ending::Whole,
    }
}

fn call(call: Value) -> Call {
    let Value::Object(mut extra) = call else { return Call::default() };
    let function = extra.remove("function").unwrap_or_default();
    extra.retain(|name, value| {
        !["id", "type", "index"].contains(&name.as_str())
            && !value.is_null()
            && !tool::is_too_deep(value)
    });
    Call {
        id: String::new(),
        name: function["name"].as_str().unwrap_or_default().to_owned(),
        arguments: reply::arguments(&function["arguments"]),
        extra,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(choice: Value) -> Turn {
        let completion = json!({ "choices": [choice] }).to_string();
        Reply::from(serde_json::from_str::<Completion>(&completion).unwrap()).turn
    }

    #[test]
    fn what_a_provider_needs_sent_back_is_kept() {
        let turn = read(json!({ "message": {
            "content": null,
            "reasoning_content": "hmm",
            "tool_calls": [{ "function": { "name": "f", "arguments": { "a": 1 } }, "extra_content": "sig" }],
        }}));
        assert_eq!(Value::Object(turn.extra), json!({ "reasoning_content": "hmm" }));
        assert_eq!(turn.calls[0].arguments, r#"{"a":1}"#);
        assert_eq!(turn.calls[0].extra["extra_content"], "sig");
    }

    #[test]
    fn text_may_come_in_parts_or_as_a_refusal_and_reasoning_is_no_part_of_it() {
        let parts =
            json!([{ "type": "reasoning", "text": "hm" }, { "text": "a" }, { "text": "b" }]);
        assert_eq!(read(json!({ "message": { "content": parts } })).text, "ab");
        assert_eq!(read(json!({ "message": { "content": "", "refusal": "No." } })).text, "No.");
    }

    #[test]
    fn a_reply_that_was_cut_or_filtered_is_known_as_such_even_without_a_message() {
        for (reason, ending) in [
            ("stop", Ending::Whole),
            ("length", Ending::Cut),
            ("content_filter: PROHIBITED_CONTENT", Ending::Declined),
        ] {
            assert_eq!(read(json!({ "finish_reason": reason })).ending, ending);
        }
    }
}
