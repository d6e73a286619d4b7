//! What the model is shown of a conversation. Any run of entries makes a valid request: each call is
//! followed by its result, and people's answers appear only as results.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value};

use super::prompt;
use super::transcript::{Call, Entry, entry_limit, fields_size};
use super::vision::{self, ContextImage, Sight, UserContent};

/// The newest part of a conversation, which fits the model's context.
#[derive(Clone, Debug)]
pub struct ModelContext {
    pub entries: Vec<Entry>,
    /// The user's latest message, in case its entry no longer fits in the context.
    pub words: String,
    pub bytes: usize,
    /// Whether the model has been shown saved answers that it may use.
    pub has_offers: bool,
    /// What the model gets of the images in the entries, the newest first.
    pub images: Vec<ContextImage>,
}

impl ModelContext {
    /// Makes a context of one message, which is never cut.
    pub fn of(text: &str) -> Self {
        let entries = vec![Entry::User(text.into())];
        let (words, images) = Default::default();
        Self { entries, words, bytes: usize::MAX, has_offers: false, images }
    }

    pub fn size(&self) -> usize {
        self.entries.iter().map(|entry| self.size_of(entry, self.bytes)).sum()
    }

    fn size_of(&self, entry: &Entry, window_bytes: usize) -> usize {
        let image = self.sight(entry).and_then(Sight::image);
        entry.size(window_bytes) + image.map_or(0, |_| vision::image_size(window_bytes))
    }

    fn sight(&self, entry: &Entry) -> Option<&Sight> {
        let id = entry.image()?;
        self.images.iter().find(|image| image.id == id).map(|image| &image.sight)
    }

    pub fn shows_images(&self) -> bool {
        self.images.iter().any(|image| image.sight.image().is_some())
    }

    /// The same context, with only so many of its newest images shown.
    pub fn with_images(&self, count: usize) -> Self {
        let mut context = self.clone();
        let shown = context.images.iter_mut().filter(|image| image.sight.image().is_some());
        shown.skip(count).for_each(|image| image.sight = Sight::ForPeople);
        context
    }

    /// The summary, and the newest entries that fit beside it in that many bytes.
    pub fn shortened(&self, bytes: usize) -> Self {
        let bytes = bytes.min(self.bytes);
        let has_summary = self.entries.first().is_some_and(Entry::is_summary);
        let (summary, rest) = self.entries.split_at(usize::from(has_summary));
        let mut used: usize = summary.iter().map(|entry| entry.size(bytes)).sum();
        let last_left_out = rest.iter().rposition(|entry| {
            used += self.size_of(entry, bytes);
            used > bytes
        });
        let entries = [summary, &rest[last_left_out.map_or(0, |at| at + 1)..]].concat();
        let (words, images) = (self.words.clone(), self.images.clone());
        Self { entries, words, bytes, images, ..*self }
    }

    /// All that people, tools and the model wrote in it.
    pub fn text(&self) -> String {
        let mut texts = vec![Cow::from(&self.words)];
        for entry in &self.entries {
            match entry {
                Entry::User(content) => texts.push(content.text()),
                Entry::Result { text, repeat, .. } => {
                    texts.extend([text.into(), Cow::from(&repeat.arguments)])
                }
                Entry::Model(turn) => {
                    texts.push(Cow::from(&turn.text));
                    texts.extend(turn.calls.iter().map(|call| Cow::from(&call.arguments)));
                    texts.extend(turn.extra.values().filter_map(Value::as_str).map(Cow::from));
                }
            }
        }
        texts.join("\n")
    }

    pub fn render<'a>(&'a self, system: &'a str) -> Vec<ContextMessage<'a>> {
        let mut messages = vec![ContextMessage::System { content: system }];
        // Some servers want a user's message first, and the context may start in mid-turn.
        let is_user = |entry: &Entry| matches!(entry, Entry::User(_));
        if !self.entries.first().is_some_and(is_user) {
            let has_words = self.words.is_empty() || self.entries.iter().any(is_user);
            let content = if has_words { prompt::EARLIER.into() } else { self.cut(&self.words) };
            messages.push(ContextMessage::User { content: UserContent::new(content, None) });
        }
        for group in self.entries.chunk_by(|_, next| matches!(next, Entry::Result { .. })) {
            let mut results: Vec<_> = group.iter().filter_map(Entry::as_result).collect();
            match group.first() {
                Some(entry @ Entry::User(content)) => {
                    let content = UserContent::new(self.cut(content.text()), self.sight(entry));
                    messages.push(ContextMessage::User { content })
                }
                Some(Entry::Model(turn)) => {
                    messages.push(ContextMessage::Assistant(Assistant {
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
                messages.push(ContextMessage::Assistant(Assistant {
                    tool_calls,
                    ..Assistant::default()
                }));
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

    fn result<'a>(&self, call: &'a Call, text: &'a str) -> ContextMessage<'a> {
        ContextMessage::Tool { tool_call_id: &call.id, content: self.cut(text) }
    }

    fn cut<'a>(&self, text: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
        let text = text.into();
        match text.floor_char_boundary(entry_limit(self.bytes)) {
            end if end == text.len() => text,
            end => format!("{}\n{}", &text[..end], prompt::CUT).into(),
        }
    }
}

/// A message in the chat completions format.
#[derive(Debug, Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum ContextMessage<'a> {
    System { content: &'a str },
    User { content: UserContent<'a> },
    Assistant(Assistant<'a>),
    Tool { tool_call_id: &'a str, content: Cow<'a, str> },
}

#[derive(Debug, Default, Serialize)]
pub struct Assistant<'a> {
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
pub struct ToolCall<'a> {
    pub id: &'a str,
    pub function: Function<'a>,
    #[serde(flatten)]
    pub extra: Option<Cow<'a, Map<String, Value>>>,
}

#[derive(Debug, Serialize)]
pub struct Function<'a> {
    pub name: &'a str,
    pub arguments: &'a str,
}
