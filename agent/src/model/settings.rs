//! What the config says about a model and its server.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};

#[derive(Clone, Debug)]
pub struct ModelSettings {
    pub base_url: String,
    pub name: String,
    pub api_key: Option<SecretString>,
    pub temperature: Option<f64>,
    pub token_limit: Option<TokenLimit>,
    /// How much of a conversation the model is shown.
    pub context_tokens: usize,
    /// For one call.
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
            temperature: None,
            token_limit: None,
            context_tokens: 16_000,
            timeout: Duration::from_secs(60),
            retry_for: Duration::from_secs(30),
            max_concurrent: 64,
            fallback: None,
        }
    }

    /// This one, and then its fallbacks.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |model| model.fallback.as_deref())
    }

    /// What fits each of them. Tokenizers differ, and few get less than three bytes into a token.
    pub(crate) fn window_bytes(&self) -> usize {
        self.chain().map(|model| model.context_tokens.saturating_mul(3)).min().unwrap_or_default()
    }

    /// Whether a call to either would be the same call.
    pub fn is_same(&self, other: &Self) -> bool {
        let call = |own: &Self| {
            (
                own.base_url.clone(),
                own.name.clone(),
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

pub struct Embeddings {
    pub model: ModelSettings,
    /// How alike two questions must be for one to be offered for the other. Models differ in it.
    pub min_similarity: Option<f32>,
}

/// The longest reply, under the name that the server knows it by.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TokenLimit {
    MaxTokens(u32),
    MaxCompletionTokens(u32),
}
