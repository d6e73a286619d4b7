//! What the config says about a model and its server.

use std::{fmt, path::PathBuf, time::Duration};

use reqwest::header::HeaderMap;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};

use crate::hub::ModelName;

#[derive(Clone, Debug)]
pub struct ModelSettings {
    pub base_url: String,
    pub name: String,
    pub api_key: Option<SecretString>,
    pub headers: HeaderMap,
    pub query: Vec<(String, String)>,
    /// The API to use. If unset, chat completions is used until the server asks for the other.
    pub api: Option<Api>,
    pub reasoning_effort: Option<String>,
    /// Fields that are added to each request as they are.
    pub extra_body: Map<String, Value>,
    pub temperature: Option<f64>,
    pub token_limit: Option<TokenLimit>,
    /// How much of a conversation the model is shown.
    pub context_tokens: usize,
    pub takes_images: bool,
    /// How long one call may take.
    pub timeout: Duration,
    /// How long failing calls are repeated before people are asked instead.
    pub retry_for: Duration,
    pub max_concurrent: usize,
    pub fallback: Option<Box<Self>>,
}

impl ModelSettings {
    pub const OPENAI: &str = "https://api.openai.com/v1";

    pub fn new(name: &str) -> Self {
        Self {
            base_url: Self::OPENAI.to_owned(),
            name: name.to_owned(),
            api_key: None,
            headers: HeaderMap::new(),
            query: Vec::new(),
            api: None,
            reasoning_effort: None,
            extra_body: Map::new(),
            temperature: None,
            token_limit: None,
            context_tokens: 16_000,
            takes_images: false,
            timeout: Duration::from_secs(60),
            retry_for: Duration::from_secs(30),
            max_concurrent: 64,
            fallback: None,
        }
    }

    /// Returns this model and then its fallbacks.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |model| model.fallback.as_deref())
    }

    /// The context size that fits this model and its fallbacks, at a cautious three bytes a token.
    pub(crate) fn window_bytes(&self) -> usize {
        self.chain().map(|model| model.context_tokens.saturating_mul(3)).min().unwrap_or_default()
    }

    /// Returns advice that names the config key which limits a reply's length.
    pub(crate) fn advice_on_cut_replies(&self) -> &'static str {
        match self.token_limit {
            Some(TokenLimit::MaxTokens(_)) => "Raise `max_tokens`.",
            Some(TokenLimit::MaxCompletionTokens(_)) => "Raise `max_completion_tokens`.",
            None => {
                "Set `max_tokens` above the server's default, or give the server a larger context."
            }
        }
    }

    /// Whether a call to either would be the same call.
    pub fn is_same(&self, other: &Self) -> bool {
        let call = |own: &Self| {
            (
                own.base_url.clone(),
                own.name.clone(),
                (own.headers.clone(), own.query.clone(), own.extra_body.clone()),
                (own.api, own.reasoning_effort.clone(), own.takes_images),
                own.temperature,
                own.token_limit,
                own.timeout,
                own.max_concurrent,
            )
        };
        call(self) == call(other)
            && self.api_key.as_ref().map(ExposeSecret::expose_secret)
                == other.api_key.as_ref().map(ExposeSecret::expose_secret)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Api {
    #[default]
    Chat,
    Responses,
}

pub struct EmbeddingsSettings {
    pub model: EmbeddingsModel,
    /// How alike two questions must be for one to be offered for the other. Models differ in it.
    pub min_similarity: Option<f32>,
}

pub enum EmbeddingsModel {
    Local(LocalSource),
    Server(Box<ModelSettings>),
}

/// Where a model that runs in this process comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum LocalSource {
    Hub(ModelName),
    Folder(PathBuf),
}

impl fmt::Display for EmbeddingsModel {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Local(source) => source.fmt(out),
            Self::Server(model) => model.name.fmt(out),
        }
    }
}

impl fmt::Display for LocalSource {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Hub(name) => name.fmt(out),
            Self::Folder(folder) => folder.display().fmt(out),
        }
    }
}

/// The longest reply, under the name that the server knows it by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenLimit {
    MaxTokens(u32),
    MaxCompletionTokens(u32),
}
