//! One model on one server: single calls to it, no more at once than it is to get.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use async_openai::{Client, error::OpenAIError};
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout},
};

use super::{
    Failure, ModelError,
    endpoint::{self, Endpoint},
    reply::{Completion, Usage},
};
use crate::{
    ModelSettings, TokenLimit,
    metrics::{Metrics, labels},
    transcript::{Message, Turn},
};

const KEY_CHECK_TIME: Duration = Duration::from_secs(5);
/// How long after a failure the fallback is tried first.
const REST: Duration = Duration::from_secs(30);

pub(crate) struct Provider {
    pub settings: ModelSettings,
    client: Client<Endpoint>,
    http: reqwest::Client,
    room: Semaphore,
    failed_at: Mutex<Option<Instant>>,
    metrics: Arc<Metrics>,
}

#[derive(Serialize)]
struct Request<'a> {
    model: &'a str,
    messages: &'a [Message<'a>],
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(flatten)]
    token_limit: Option<TokenLimit>,
}

/// Agents whose settings are the same share a provider, and so its cap.
pub(crate) struct Providers {
    known: Vec<Arc<Provider>>,
    metrics: Arc<Metrics>,
}

impl Providers {
    pub fn new(metrics: Arc<Metrics>) -> Self {
        Self { known: Vec::new(), metrics }
    }

    /// A model's, and then its fallbacks'.
    pub async fn checked(
        &mut self,
        settings: &ModelSettings,
    ) -> Result<Vec<Arc<Provider>>, ModelError> {
        let mut chain = Vec::new();
        for settings in settings.chain() {
            let at = self.known.iter().position(|known| known.settings.is_same(settings));
            if at.is_none() {
                let provider = Provider::new(settings.clone(), self.metrics.clone())?;
                provider.check_key().await?;
                self.known.push(Arc::new(provider));
            }
            chain.push(self.known[at.unwrap_or(self.known.len() - 1)].clone());
        }
        Ok(chain)
    }
}

impl Provider {
    pub fn new(settings: ModelSettings, metrics: Arc<Metrics>) -> Result<Self, ModelError> {
        let http = endpoint::http_client()?;
        let client = Client::build(http.clone(), Endpoint::new(&settings)?)
            .with_http_service(endpoint::single_attempt(http.clone()));
        Ok(Self {
            room: Semaphore::new(settings.max_concurrent),
            settings,
            client,
            http,
            failed_at: Mutex::default(),
            metrics,
        })
    }

    /// Fails only if the key is refused outright. A server that is down may come up later.
    async fn check_key(&self) -> Result<(), ModelError> {
        let (url, endpoint) = (&self.settings.base_url, self.client.config());
        // Anthropic lists its models for another kind of header only, so a call has the last word.
        for request in
            [endpoint.list_models(&self.http), endpoint.empty_call(&self.http, &self.settings.name)]
        {
            match request.timeout(KEY_CHECK_TIME).send().await {
                Ok(response) if response.status() == reqwest::StatusCode::UNAUTHORIZED => continue,
                Ok(_) => {}
                Err(error) => tracing::warn!(
                    "cannot reach the model server at {url} ({}). Until it or a fallback answers, questions go straight to people.",
                    endpoint::root_cause(&error)
                ),
            }
            return Ok(());
        }
        Err(ModelError::KeyRefused(url.clone()))
    }

    pub fn has_just_failed(&self) -> bool {
        self.failed_at
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .is_some_and(|at| at.elapsed() < REST)
    }

    /// Also says how long the call took, apart from the wait for its turn.
    pub(super) async fn call(
        &self,
        messages: &[Message<'_>],
        tools: Option<&RawValue>,
    ) -> (Result<(Turn, Usage), Failure>, Duration) {
        let _turn = self.room.acquire().await;
        let ModelSettings { name, temperature, token_limit, .. } = &self.settings;
        let began = Instant::now();
        let result = self
            .attempt(&Request {
                model: name,
                messages,
                tools,
                temperature: *temperature,
                token_limit: *token_limit,
            })
            .await;
        *self.failed_at.lock().unwrap_or_else(PoisonError::into_inner) =
            result.is_err().then(Instant::now);
        let Metrics { model_calls, model_seconds, tokens, .. } = &*self.metrics;
        model_calls
            .get_or_create(&labels([
                ("model", name),
                ("result", if result.is_ok() { "ok" } else { "failed" }),
            ]))
            .inc();
        model_seconds
            .get_or_create(&labels([("model", name)]))
            .inc_by(began.elapsed().as_secs_f64());
        if let Ok((_, usage)) = &result {
            for (kind, count) in
                [("input", usage.prompt_tokens), ("output", usage.completion_tokens)]
            {
                tokens
                    .get_or_create(&labels([("model", name), ("kind", kind)]))
                    .inc_by(count.into());
            }
        }
        (result, began.elapsed())
    }

    async fn attempt(&self, request: &Request<'_>) -> Result<(Turn, Usage), Failure> {
        let retry = |why: &str| Failure::Retry { why: why.to_owned(), after: None };
        let chat = self.client.chat();
        let reply =
            timeout(self.settings.timeout, chat.create_byot::<_, Completion>(request)).await;
        match reply.map_err(|_| retry("it did not answer in time"))? {
            Ok(completion) => {
                let usage = completion.usage();
                completion
                    .into_turn()
                    .map(|turn| (turn, usage))
                    .ok_or_else(|| retry("its reply was empty"))
            }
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
            Some(Failure::Invalid { status, why }) => {
                Failure::Invalid { status: *status, why: hide(why) }
            }
            _ => Failure::GiveUp(hide(&error.to_string())),
        }
    }
}
