//! A model's reply, whichever API it came through.

use handraise_core::model::transcript::Turn;
use serde_json::Value;

pub(super) struct Reply {
    /// The turn as the model wrote it, so its text may still hold reasoning.
    pub turn: Turn,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Usage {
    pub prompt_tokens: u32,
    pub completion_tokens: u32,
}

impl Usage {
    /// The two APIs name the counts differently, and some servers send both names.
    pub(super) fn read(usage: &Value) -> Self {
        let count = |names: [&str; 2]| {
            names.iter().find_map(|name| usage[name].as_u64()?.try_into().ok()).unwrap_or(0)
        };
        Self {
            prompt_tokens: count(["prompt_tokens", "input_tokens"]),
            completion_tokens: count(["completion_tokens", "output_tokens"]),
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.prompt_tokens = self.prompt_tokens.saturating_add(other.prompt_tokens);
        self.completion_tokens = self.completion_tokens.saturating_add(other.completion_tokens);
    }
}

/// A message's content is a string or a list of parts. Parts that hold reasoning are left out.
pub(super) fn text(content: Value) -> String {
    let is_for_people = |part: &&Value| {
        let kind = part["type"].as_str().unwrap_or("text");
        ["text", "output_text", "refusal"].contains(&kind) && part["thought"] != true
    };
    match content {
        Value::String(text) => text,
        Value::Array(parts) => (parts.iter().filter(is_for_people))
            .filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()))
            .collect(),
        _ => String::new(),
    }
}

/// Arguments should be JSON in a string, and some servers send the JSON itself.
pub(super) fn arguments(arguments: &Value) -> String {
    arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned)
}
