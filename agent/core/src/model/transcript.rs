//! The entries of a conversation: what the user wrote, the model's turns, and its calls' results.

use std::borrow::Cow;

use handraise_protocol::{Address, document::Search, message::Message};
use handraise_search::Embeddings;
use serde_json::{Map, Value};

use super::prompt;
use crate::{output::ModelUsage, rules::screen::Catch, text::unmarked};

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    User(MessageContent),
    Model(Turn),
    Result {
        /// The id of the call that this is the result of.
        of: String,
        text: String,
        /// A copy of the call, shown again if the conversation has moved on or it already has a
        /// result.
        repeat: Call,
        source: ResultSource,
    },
}

/// What a user's message holds, in order.
#[derive(Clone, Debug, PartialEq)]
pub struct MessageContent(pub Vec<ContentPart>);

#[derive(Clone, Debug, PartialEq)]
pub enum ContentPart {
    Text(String),
    /// A text that a screen keeps from the model. It is the message's only part.
    Withheld(String),
    /// The address of a file that is not fetched.
    File(String),
    /// What was sent as an image, with its address if it has one. The conversation knows by the id
    /// what became of it. A message has at most one.
    Image {
        id: u64,
        link: Option<String>,
    },
}

impl MessageContent {
    pub fn of(message: &Message) -> Self {
        let Some(address) = &message.attachment else { return message.body.trim().into() };
        let caption = message.body.replace(address, "").trim().to_owned();
        let caption = (!caption.is_empty()).then_some(ContentPart::Text(caption));
        Self(caption.into_iter().chain([ContentPart::File(address.clone())]).collect())
    }

    /// All of it as text, with a line for each file.
    pub fn text(&self) -> Cow<'_, str> {
        let line = |part: &ContentPart| match part {
            ContentPart::Text(text) => text.clone(),
            ContentPart::Withheld(_) => prompt::WITHHELD.to_owned(),
            ContentPart::File(address) => format!("[A file, which only people can open] {address}"),
            ContentPart::Image { link: Some(link), .. } => format!("[Attachment] {link}"),
            ContentPart::Image { link: None, .. } => {
                "[An image, which the console shows]".to_owned()
            }
        };
        match self.0.as_slice() {
            [ContentPart::Text(text)] => text.into(),
            parts => parts.iter().map(line).collect::<Vec<_>>().join("\n").into(),
        }
    }

    pub fn withheld(&self) -> Option<&str> {
        match self.0.as_slice() {
            [ContentPart::Withheld(text)] => Some(text),
            _ => None,
        }
    }

    pub fn text_for_people(&self) -> Cow<'_, str> {
        self.withheld().map_or_else(|| self.text(), Cow::from)
    }

    pub fn files(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter_map(|part| match part {
            ContentPart::File(address) => Some(address),
            ContentPart::Image { link, .. } => link.as_ref(),
            ContentPart::Text(_) | ContentPart::Withheld(_) => None,
        })
    }
}

impl From<&str> for MessageContent {
    fn from(text: &str) -> Self {
        Self(vec![ContentPart::Text(text.to_owned())])
    }
}

/// Whose words a result holds.
#[derive(Clone, Debug, PartialEq)]
pub enum ResultSource {
    Tool,
    /// The result is a private answer, which the user must not be shown.
    Private,
    /// The result lists saved answers, which the model sees only until it has chosen.
    Offer,
    /// What this person said to the user.
    Person(Address),
}

/// One reply of the model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Turn {
    pub text: String,
    pub calls: Vec<Call>,
    /// Fields that some providers need sent back, such as `reasoning_content`.
    pub extra: Map<String, Value>,
    /// The model that wrote `extra`, here and in the calls. No other model is sent those fields.
    pub author: Option<String>,
    /// Embeddings of the questions in its calls, if there is an embeddings model.
    pub embeddings: Option<Embeddings>,
    /// What its calls find in libraries. The runtime searches before the core sees the turn.
    pub searches: Vec<Search>,
    pub ending: Ending,
    /// How many bytes of context the server accepts, if that is less than the config says.
    pub window_bytes: Option<usize>,
    pub usage: Option<ModelUsage>,
    /// The position in the transcript up to which the screens have tested the user's words.
    pub screened_until: u64,
    /// If they caught those words, the model was not called, and the turn is otherwise empty.
    pub catch: Option<Catch>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Ending {
    #[default]
    Whole,
    /// The reply reached the limit on its length.
    Cut,
    /// A content filter stopped the reply.
    Declined,
}

impl Turn {
    /// Whether it has no call, and no text that could be shown.
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty() && unmarked(&self.text).is_empty()
    }

    /// The approximate size in bytes of the fields that are sent only to the turn's author.
    pub fn private_size(&self) -> usize {
        fields_size(&self.extra) + self.calls.iter().map(|c| fields_size(&c.extra)).sum::<usize>()
    }
}

pub(super) fn fields_size(fields: &Map<String, Value>) -> usize {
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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// JSON, as the model wrote it.
    pub arguments: String,
    pub extra: Map<String, Value>,
}

/// The most bytes of the model's context that one entry may take.
pub fn entry_limit(window_bytes: usize) -> usize {
    window_bytes / 2
}

impl Entry {
    /// Makes a summary entry, which replaces all the entries before it.
    pub fn summary(text: String) -> Self {
        Self::recalled("summary00", prompt::SUMMARY, text)
    }

    /// Makes an entry of the agent's notes on the user.
    pub fn notes(text: String) -> Self {
        Self::recalled("notes0000", prompt::NOTES, text)
    }

    /// What the model knows from before is shown as a tool's result, and so is data to it.
    fn recalled(id: &str, tool: &str, text: String) -> Self {
        let repeat = Call {
            id: id.to_owned(),
            name: tool.to_owned(),
            arguments: "{}".to_owned(),
            ..Call::default()
        };
        Self::Result { of: String::new(), text, repeat, source: ResultSource::Private }
    }

    /// Takes saved answers out, unless they are the result of one of these calls. The model could
    /// otherwise draw on them later, when the user would not be told and they may have expired.
    pub fn without_offer(mut self, open: &[&str]) -> Self {
        if let Self::Result { of, text, source: ResultSource::Offer, .. } = &mut self
            && !open.contains(&of.as_str())
        {
            prompt::OFFER_CLOSED.clone_into(text);
        }
        self
    }

    /// The approximate number of bytes that this entry takes in the model's context.
    pub fn size(&self, window_bytes: usize) -> usize {
        let call = |call: &Call| 60 + call.name.len() + call.arguments.len();
        let size = match self {
            Self::User(content) => 12 + content.text().len(),
            Self::Model(turn) => {
                22 + turn.text.len()
                    + turn.private_size()
                    + turn.calls.iter().map(call).sum::<usize>()
            }
            Self::Result { text, repeat, .. } => 60 + text.len() + call(repeat),
        };
        size.min(entry_limit(window_bytes))
    }

    /// The id of the image that came with it.
    pub fn image(&self) -> Option<u64> {
        let Self::User(MessageContent(parts)) = self else { return None };
        parts.iter().find_map(|part| match part {
            ContentPart::Image { id, .. } => Some(*id),
            _ => None,
        })
    }

    pub(super) fn is_summary(&self) -> bool {
        matches!(self, Self::Result { repeat, .. } if repeat.name == prompt::SUMMARY)
    }

    pub(super) fn as_result(&self) -> Option<(&str, &str, &Call)> {
        match self {
            Self::Result { of, text, repeat, .. } => Some((of, text, repeat)),
            _ => None,
        }
    }
}
