//! What the model is shown, rendered from stored facts. Any run of entries renders as a valid
//! request: each call is followed by its result, and people's answers appear only as results.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{prompt, saved::Meanings};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    User(String),
    Model(Turn),
    Result {
        /// The id of the call that this is the result of.
        of: String,
        text: String,
        /// Stands in for that call if the talk has moved on since, or it has a result already.
        repeat: Call,
        source: Source,
    },
}

/// Whose words a result holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    Tool,
    /// Someone's answer that was for the model's eyes only.
    Private,
    /// Saved answers, which the model is shown only until it has chosen.
    Offer,
    /// What this person said to the user.
    Person(handraise_xmpp::BareJid),
}

/// One reply of the model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Turn {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    /// Fields that some providers need sent back, such as `reasoning_content`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub extra: Map<String, Value>,
    /// The model that wrote `extra`, here and in the calls. No other model is sent those fields.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    /// Of the questions in its calls, if there is an embeddings model.
    #[serde(skip)]
    pub meanings: Option<Meanings>,
    #[serde(skip)]
    pub ending: Ending,
    /// How much of this conversation its server takes, if that is less than the config says.
    #[serde(skip)]
    pub window_bytes: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Ending {
    #[default]
    Whole,
    /// It reached the limit on a reply's length.
    Cut,
    /// A content filter stopped it.
    Declined,
}

impl Turn {
    /// About how many bytes the fields take that only its author is sent.
    pub fn private_size(&self) -> usize {
        fields_size(&self.extra) + self.calls.iter().map(|c| fields_size(&c.extra)).sum::<usize>()
    }
}

fn fields_size(fields: &Map<String, Value>) -> usize {
    fn size(value: &Value) -> usize {
        match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(size).sum(),
            Value::Object(fields) => fields_size(fields),
            _ => 8,
        }
    }
    fields.iter().map(|(name, value)| 6 + name.len() + size(value)).sum()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Call {
    pub id: String,
    pub name: String,
    /// JSON, as the model wrote it.
    pub arguments: String,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub extra: Map<String, Value>,
}

/// The most of a window that one entry may take.
pub(crate) fn entry_limit(window_bytes: usize) -> usize {
    window_bytes / 2
}

/// A message in the chat completions format.
#[derive(Debug, Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub(crate) enum Message<'a> {
    System { content: &'a str },
    User { content: Cow<'a, str> },
    Assistant(Assistant<'a>),
    Tool { tool_call_id: &'a str, content: Cow<'a, str> },
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Assistant<'a> {
    pub content: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall<'a>>,
    #[serde(flatten)]
    pub extra: Option<Cow<'a, Map<String, Value>>>,
    #[serde(skip)]
    pub author: Option<&'a str>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "type", rename = "function")]
pub(crate) struct ToolCall<'a> {
    pub id: &'a str,
    pub function: Function<'a>,
    #[serde(flatten)]
    pub extra: Option<Cow<'a, Map<String, Value>>>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Function<'a> {
    pub name: &'a str,
    pub arguments: &'a str,
}

/// The newest part of a conversation, which fits the model's context.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    pub entries: Vec<Entry>,
    /// The user's latest words, in case their entry has fallen out of the window.
    pub words: String,
    pub bytes: usize,
    /// Whether the model has been shown saved answers that it may use.
    pub has_offers: bool,
}

impl Window {
    /// One message, which is never cut.
    pub fn of(text: &str) -> Self {
        let entries = vec![Entry::User(text.to_owned())];
        Self { entries, words: String::new(), bytes: usize::MAX, has_offers: false }
    }

    pub fn size(&self) -> usize {
        self.entries.iter().map(|entry| entry.size(self.bytes)).sum()
    }

    /// The summary, and the newest entries that fit beside it in that many bytes.
    pub fn shortened(&self, bytes: usize) -> Self {
        let bytes = bytes.min(self.bytes);
        let has_summary = self.entries.first().is_some_and(Entry::is_summary);
        let (summary, rest) = self.entries.split_at(usize::from(has_summary));
        let mut used: usize = summary.iter().map(|entry| entry.size(bytes)).sum();
        let last_left_out = rest.iter().rposition(|entry| {
            used += entry.size(bytes);
            used > bytes
        });
        let entries = [summary, &rest[last_left_out.map_or(0, |at| at + 1)..]].concat();
        Self { entries, words: self.words.clone(), bytes, has_offers: self.has_offers }
    }

    /// All that people, tools and the model wrote in it.
    pub fn text(&self) -> String {
        let mut texts = vec![self.words.as_str()];
        for entry in &self.entries {
            match entry {
                Entry::User(text) => texts.push(text),
                Entry::Result { text, repeat, .. } => {
                    texts.extend([text.as_str(), &repeat.arguments])
                }
                Entry::Model(turn) => {
                    texts.push(&turn.text);
                    texts.extend(turn.calls.iter().map(|call| call.arguments.as_str()));
                    texts.extend(turn.extra.values().filter_map(Value::as_str));
                }
            }
        }
        texts.join("\n")
    }

    pub fn render<'a>(&'a self, system: &'a str) -> Vec<Message<'a>> {
        let mut messages = vec![Message::System { content: system }];
        // Some servers want a user's message first, and the window may open in mid-turn.
        let is_user = |entry: &Entry| matches!(entry, Entry::User(_));
        if !self.entries.first().is_some_and(is_user) {
            let has_words = self.words.is_empty() || self.entries.iter().any(is_user);
            let content = if has_words { prompt::EARLIER.into() } else { self.cut(&self.words) };
            messages.push(Message::User { content });
        }
        for group in self.entries.chunk_by(|_, next| matches!(next, Entry::Result { .. })) {
            let mut results: Vec<_> = group.iter().filter_map(Entry::as_result).collect();
            match group.first() {
                Some(Entry::User(text)) => messages.push(Message::User { content: self.cut(text) }),
                Some(Entry::Model(turn)) => {
                    messages.push(Message::Assistant(Assistant {
                        content: (!turn.text.is_empty()).then(|| self.cut(&turn.text)),
                        tool_calls: turn.calls.iter().map(|call| self.call(call)).collect(),
                        extra: self.private(&turn.extra),
                        author: turn.author.as_deref(),
                    }));
                    for call in &turn.calls {
                        let found = results.iter().position(|(of, ..)| *of == call.id);
                        let text = found.map_or(prompt::WAITING, |at| results.remove(at).1);
                        messages.push(self.result(call, text));
                    }
                }
                _ => {}
            }
            for (_, text, repeat) in results {
                let tool_calls = vec![self.call(repeat)];
                messages.push(Message::Assistant(Assistant { tool_calls, ..Assistant::default() }));
                messages.push(self.result(repeat, text));
            }
        }
        messages
    }

    fn call<'a>(&self, call: &'a Call) -> ToolCall<'a> {
        let fits = call.arguments.len() <= entry_limit(self.bytes);
        let arguments = if fits { &call.arguments } else { "{}" };
        ToolCall {
            id: &call.id,
            function: Function { name: &call.name, arguments },
            extra: self.private(&call.extra),
        }
    }

    /// Private fields cannot be cut, so they are left out if they are too large.
    fn private<'a>(&self, fields: &'a Map<String, Value>) -> Option<Cow<'a, Map<String, Value>>> {
        (1..=entry_limit(self.bytes))
            .contains(&fields_size(fields))
            .then_some(Cow::Borrowed(fields))
    }

    fn result<'a>(&self, call: &'a Call, text: &'a str) -> Message<'a> {
        Message::Tool { tool_call_id: &call.id, content: self.cut(text) }
    }

    fn cut<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match text.floor_char_boundary(entry_limit(self.bytes)) {
            end if end == text.len() => text.into(),
            end => format!("{}\n{}", &text[..end], prompt::CUT).into(),
        }
    }
}

impl Entry {
    /// What stands for all before it.
    pub fn summary(text: String) -> Self {
        let repeat = Call {
            id: "summary00".to_owned(),
            name: prompt::SUMMARY.to_owned(),
            arguments: "{}".to_owned(),
            ..Call::default()
        };
        Self::Result { of: String::new(), text, repeat, source: Source::Private }
    }

    /// Takes saved answers out, unless they are the result of one of these calls. The model could
    /// otherwise draw on them later, when the user would not be told and they may have expired.
    pub fn without_offer(mut self, open: &[&str]) -> Self {
        if let Self::Result { of, text, source: Source::Offer, .. } = &mut self
            && !open.contains(&of.as_str())
        {
            prompt::OFFER_CLOSED.clone_into(text);
        }
        self
    }

    /// About what it takes of a window.
    pub fn size(&self, window_bytes: usize) -> usize {
        let call = |call: &Call| 60 + call.name.len() + call.arguments.len();
        let size = match self {
            Self::User(text) => 12 + text.len(),
            Self::Model(turn) => {
                22 + turn.text.len()
                    + turn.private_size()
                    + turn.calls.iter().map(call).sum::<usize>()
            }
            Self::Result { text, repeat, .. } => 60 + text.len() + call(repeat),
        };
        size.min(entry_limit(window_bytes))
    }

    fn is_summary(&self) -> bool {
        matches!(self, Self::Result { repeat, .. } if repeat.name == prompt::SUMMARY)
    }

    fn as_result(&self) -> Option<(&str, &str, &Call)> {
        match self {
            Self::Result { of, text, repeat, .. } => Some((of, text, repeat)),
            _ => None,
        }
    }
}
