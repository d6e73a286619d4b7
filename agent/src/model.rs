//! Calls to an OpenAI-compatible model. Every call ends in bounded time, and the API key goes to
//! the configured address only.

mod embedder;
mod endpoint;
mod reply;

use std::time::Duration;

use async_openai::{Client, error::OpenAIError};
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout};

pub(crate) use self::{
    embedder::Embedder,
    endpoint::{http_client, root_cause},
};
use self::{endpoint::Endpoint, reply::Completion};
use crate::{
    prompt,
    settings::{ModelSettings, Rules, TokenLimit},
    transcript::{Message, Turn, Window},
};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
const KEY_CHECK_TIME: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error(
        "the model server at {0} refused the API key. Check the key that `api_key_env` or `api_key_file` names under [model]; OpenAI's default is OPENAI_API_KEY."
    )]
    KeyRefused(String),
    #[error("the model's API key has characters that no key has. Copy it again.")]
    KeyMalformed,
    #[error("cannot set up an HTTP client: {0}")]
    Client(#[from] reqwest::Error),
}

/// Why a call failed, by what to do next.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{why}")]
    Retry { why: String, after: Option<Duration> },
    #[error("{0}")]
    GiveUp(String),
}

pub(crate) struct Model {
    client: Client<Endpoint>,
    http: reqwest::Client,
    settings: ModelSettings,
    system: String,
    /// The agent's own prompt, without the guidance on tools.
    persona: String,
    tools: Option<Box<RawValue>>,
    /// With the one that uses a saved answer, which would only confuse a model that has been shown none.
    tools_after_offer: Option<Box<RawValue>>,
}

#[derive(Serialize)]
struct Request<'a> {
    model: &'a str,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(flatten)]
    token_limit: Option<TokenLimit>,
}

impl Model {
    pub fn new(settings: ModelSettings, rules: &Rules) -> Result<Self, ModelError> {
        let http = endpoint::http_client()?;
        let client = Client::build(http.clone(), Endpoint::new(&settings)?)
            .with_http_service(endpoint::single_attempt(http.clone()));
        let raw = |tools: Vec<_>| {
            serde_json::value::to_raw_value(&tools).ok().filter(|_| !tools.is_empty())
        };
        Ok(Self {
            client,
            http,
            settings,
            system: prompt::system(rules),
            persona: rules.prompt.clone(),
            tools: raw(prompt::tools(rules)),
            tools_after_offer: raw([prompt::tools(rules), vec![prompt::use_saved()]].concat()),
        })
    }

    /// Fails only if the key is refused outright. A server that is down may come up later.
    pub async fn check_key(&self) -> Result<(), ModelError> {
        let url = &self.settings.base_url;
        match self.client.config().list_models(&self.http).timeout(KEY_CHECK_TIME).send().await {
            Ok(response) if response.status() == reqwest::StatusCode::UNAUTHORIZED => {
                return Err(ModelError::KeyRefused(url.clone()));
            }
            Ok(_) => {}
            Err(error) => tracing::warn!(
                "cannot reach the model server at {url} ({}). Until it answers, questions go straight to people.",
                endpoint::root_cause(&error)
            ),
        }
        Ok(())
    }

    /// The model's next turn, or nothing once retrying has been given up.
    pub async fn next_turn(&self, window: &Window) -> Option<Turn> {
        let tools = if window.has_offers { &self.tools_after_offer } else { &self.tools };
        self.complete(window.render(&self.system), tools.as_deref()).await
    }

    /// A text on its own, with no conversation and no tools.
    pub async fn write(&self, prompt: &str) -> Option<String> {
        let persona =
            (!self.persona.is_empty()).then_some(Message::System { content: &self.persona });
        let messages = persona.into_iter().chain([Message::User { content: prompt.into() }]);
        Some(self.complete(messages.collect(), None).await?.text)
    }

    async fn complete(&self, messages: Vec<Message<'_>>, tools: Option<&RawValue>) -> Option<Turn> {
        let request = Request {
            model: &self.settings.name,
            messages,
            tools,
            temperature: self.settings.temperature,
            token_limit: self.settings.token_limit,
        };
        let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let failure = match self.attempt(&request).await {
                Ok(turn) => return Some(turn),
                Err(failure) => failure,
            };
            let wait = match failure {
                Failure::Retry { after, .. } => {
                    after.unwrap_or_default().max(pause.mul_f64(0.5 + fastrand::f64() / 2.0))
                }
                Failure::GiveUp(_) => Duration::MAX,
            };
            if wait > self.settings.retry_for.saturating_sub(began.elapsed()) {
                tracing::error!(
                    "the model {} failed, and is given up for now: {failure}",
                    self.settings.name
                );
                return None;
            }
            tracing::warn!(
                "the model {} failed, and is tried again: {failure}",
                self.settings.name
            );
            sleep(wait).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn attempt(&self, request: &Request<'_>) -> Result<Turn, Failure> {
        let retry = |why: &str| Failure::Retry { why: why.to_owned(), after: None };
        let chat = self.client.chat();
        let reply =
            timeout(self.settings.timeout, chat.create_byot::<_, Completion>(request)).await;
        match reply.map_err(|_| retry("it did not answer in time"))? {
            Ok(completion) => completion.into_turn().ok_or_else(|| retry("its reply was empty")),
            Err(OpenAIError::Boxed(error)) => Err(self.without_key(error)),
            Err(OpenAIError::JSONDeserialize(..)) => {
                Err(retry("its reply was not a chat completion"))
            }
            Err(other) => Err(retry(&endpoint::root_cause(&other))),
        }
    }

    /// Some servers repeat the key in their error message.
    fn without_key(&self, error: tower::BoxError) -> Failure {
        let hide = |why: &str| self.client.config().hide_key(why);
        match error.downcast_ref() {
            Some(Failure::Retry { why, after }) => Failure::Retry { why: hide(why), after: *after },
            _ => Failure::GiveUp(hide(&error.to_string())),
        }
    }
}
