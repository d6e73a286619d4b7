//! Fits a request to its server. Most of what servers demand can be met for all of them at once.
//! Where they conflict, a [`Dialect`] says which way this server wants it.

use std::borrow::Cow;

use handraise_core::model::context::{Assistant, ContextMessage, ModelContext};
use handraise_core::model::prompt;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use super::{chat, responses};
use crate::{Api, ModelSettings, TokenLimit};

/// Gemini takes this in place of a signature, on a call that it did not write.
const UNSIGNED: &str = "skip_thought_signature_validator";

/// What a model is asked, before it is fitted to a server.
#[derive(Clone, Copy)]
pub(super) struct Prompt<'a> {
    pub system: &'a str,
    pub context: &'a ModelContext,
    pub tools: Option<&'a Tools>,
    /// Whether the oldest messages may be dropped: true for a conversation, false for a single text.
    pub may_be_shortened: bool,
}

/// The tools on offer, written once in the form of each API.
pub(super) struct Tools {
    pub names: Vec<String>,
    chat: Box<RawValue>,
    responses: Box<RawValue>,
}

impl Tools {
    /// Returns `None` if there are no tools, since servers refuse an empty list.
    pub fn new(tools: &[Value]) -> Option<Self> {
        let name = |tool: &Value| Some(tool["function"]["name"].as_str()?.to_owned());
        Some(Self {
            names: tools.iter().filter_map(name).collect(),
            chat: to_raw_value(tools).ok().filter(|_| !tools.is_empty())?,
            responses: to_raw_value(&tools.iter().map(responses::tool).collect::<Value>()).ok()?,
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Dialect {
    pub api: Api,
    pub reasoning: Reasoning,
    /// Every call needs a thought signature.
    pub signs_calls: bool,
    /// Two user messages may not follow each other.
    pub joins_user_messages: bool,
    pub omits_temperature: bool,
    /// The server knows the limit on a reply by its other name.
    pub renames_token_limit: bool,
    /// How many bytes of context the server accepts, if that is less than the config says.
    pub window_bytes: Option<usize>,
    /// The server no longer accepts the private fields that its model wrote in this conversation.
    pub omits_private_fields: bool,
    /// How many of this conversation's newest images the server accepts, if not all.
    pub most_images: Option<usize>,
}

/// Which assistant messages carry `reasoning_content` and the like.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Reasoning {
    #[default]
    WhereWritten,
    All,
    None,
}

impl Dialect {
    /// Names the model in the turns that it writes, so that only it gets their private fields back.
    pub fn author(&self, settings: &ModelSettings) -> String {
        let path = match self.api {
            Api::Chat => "chat/completions",
            Api::Responses => "responses",
        };
        format!("{} at {}/{path}", settings.name, settings.base_url)
    }

    pub fn body(
        &self,
        settings: &ModelSettings,
        prompt: Prompt,
    ) -> serde_json::Result<Box<RawValue>> {
        let mut context = Cow::Borrowed(prompt.context);
        let most_images = if settings.takes_images { self.most_images } else { Some(0) };
        if let Some(count) = most_images.filter(|_| context.shows_images()) {
            context = Cow::Owned(context.with_images(count));
        }
        if let Some(bytes) = self.window_bytes.filter(|_| prompt.may_be_shortened) {
            context = Cow::Owned(context.shortened(bytes));
        }
        let messages = self.fit(context.render(prompt.system), settings);
        let (model, fields) = (settings.name.as_str(), self.fields(settings));
        match self.api {
            Api::Chat => {
                let tools = prompt.tools.map(|tools| &*tools.chat);
                to_raw_value(&chat::Request { model, messages: &messages, tools, fields })
            }
            Api::Responses => {
                let (input, tools) =
                    (responses::items(&messages), prompt.tools.map(|tools| &*tools.responses));
                to_raw_value(&responses::Request { model, input, tools, fields })
            }
        }
    }

    fn fit<'a>(
        &self,
        rendered: Vec<ContextMessage<'a>>,
        settings: &ModelSettings,
    ) -> Vec<ContextMessage<'a>> {
        let (mut messages, mut own_name) = (Vec::with_capacity(rendered.len() + 2), None);
        for mut message in rendered {
            if let ContextMessage::Assistant(message) = &mut message {
                let is_own = message.author.is_some_and(|author| {
                    author == own_name.get_or_insert_with(|| self.author(settings))
                });
                if !is_own || self.omits_private_fields {
                    message.extra = None;
                    message.tool_calls.iter_mut().for_each(|call| call.extra = None);
                }
            }
            self.push(&mut messages, message);
        }
        for message in &mut messages {
            if let (ContextMessage::Assistant(message), Api::Chat) = (message, self.api) {
                self.meet_demands(message);
            }
        }
        messages
    }

    /// Adds a message, and keeps to an order of roles that every chat template accepts.
    fn push<'a>(&self, messages: &mut Vec<ContextMessage<'a>>, mut message: ContextMessage<'a>) {
        match (messages.last_mut(), &mut message) {
            (_, ContextMessage::System { content: "" }) => return,
            (_, ContextMessage::Tool { content, .. }) if content.trim().is_empty() => {
                *content = prompt::NO_OUTPUT.into();
            }
            (Some(ContextMessage::Tool { .. }), ContextMessage::User { .. }) => {
                let content = Some(prompt::BETWEEN.into());
                messages
                    .push(ContextMessage::Assistant(Assistant { content, ..Assistant::default() }));
            }
            (Some(ContextMessage::User { content: first }), ContextMessage::User { content })
                if self.joins_user_messages =>
            {
                first.images.append(&mut content.images);
                return first.text.to_mut().extend(["\n\n", &content.text]);
            }
            (Some(ContextMessage::Assistant(first)), ContextMessage::Assistant(second)) => {
                if let Some(text) = &second.content {
                    first.content.get_or_insert_default().to_mut().extend(["\n\n", text]);
                }
                first.tool_calls.append(&mut second.tool_calls);
                first.extra = second.extra.take().or(first.extra.take());
                return;
            }
            _ => {}
        }
        messages.push(message);
    }

    fn meet_demands(&self, message: &mut Assistant) {
        let has = |extra: &Option<Cow<Map<String, Value>>>, name: &str| {
            extra.as_ref().and_then(|extra| extra.get(name)).is_some_and(|value| value != "")
        };
        match self.reasoning {
            Reasoning::None => message.extra = None,
            // Kimi takes an empty text for a missing one.
            Reasoning::All if !has(&message.extra, "reasoning_content") => {
                let extra = message.extra.get_or_insert_default().to_mut();
                extra.insert("reasoning_content".to_owned(), " ".into());
            }
            _ => {}
        }
        // Of several calls in one turn, Gemini signs only the first.
        let calls = &mut message.tool_calls;
        if self.signs_calls && !calls.iter().any(|call| has(&call.extra, "extra_content")) {
            for call in calls {
                let signature = json!({ "google": { "thought_signature": UNSIGNED } });
                let extra = call.extra.get_or_insert_default().to_mut();
                extra.insert("extra_content".to_owned(), signature);
            }
        }
    }

    /// All of a request but its model, messages and tools. The config's extra fields win.
    fn fields(&self, settings: &ModelSettings) -> Map<String, Value> {
        let mut fields = Map::new();
        let mut set = |name: &str, value: Value| fields.insert(name.to_owned(), value);
        if let Some(temperature) = settings.temperature.filter(|_| !self.omits_temperature) {
            set("temperature", temperature.into());
        }
        if let Some(limit) = settings.token_limit {
            let (TokenLimit::MaxTokens(count) | TokenLimit::MaxCompletionTokens(count)) = limit;
            let has_old_name =
                matches!(limit, TokenLimit::MaxTokens(_)) != self.renames_token_limit;
            let name = match self.api {
                Api::Responses => "max_output_tokens",
                Api::Chat if has_old_name => "max_tokens",
                Api::Chat => "max_completion_tokens",
            };
            set(name, count.into());
        }
        if let Some(effort) = settings.reasoning_effort.as_deref() {
            match self.api {
                Api::Chat => set("reasoning_effort", effort.into()),
                Api::Responses => set("reasoning", json!({ "effort": effort })),
            };
        }
        if self.api == Api::Responses {
            set("store", false.into());
            if !self.omits_private_fields {
                set("include", json!(["reasoning.encrypted_content"]));
            }
        }
        for (name, value) in &settings.extra_body {
            match (fields.get_mut(name), value) {
                (Some(Value::Object(own)), Value::Object(more)) => own.extend(more.clone()),
                _ => drop(fields.insert(name.clone(), value.clone())),
            }
        }
        fields
    }
}
