//! Calls to an OpenAI-compatible model. Every call ends in bounded time, and the API key goes to
//! the configured address only.

mod chat;
mod dialect;
mod embedder;
mod endpoint;
mod health;
mod markup;
mod moderator;
mod provider;
mod refusal;
mod repair;
mod reply;
mod responses;
pub mod settings;
mod trial;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use handraise_core::model::context::ModelContext;
use handraise_core::model::transcript::{Ending, Turn};
use handraise_core::model::{prompt, tools};
use handraise_core::{output::ModelUsage, rules::Rules};
use tokio::time::sleep;

use self::dialect::{Prompt, Tools};
use self::provider::Provider;
use crate::ModelSettings;

pub(crate) use self::{
    embedder::Embedder,
    endpoint::{http_client, start_of_body},
    moderator::Moderator,
    provider::Providers,
    reply::Usage,
    trial::try_tool_calling,
};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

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

/// Why a call failed, by what to do next. Its text holds neither the key nor people's words.
#[derive(Debug, thiserror::Error)]
enum Failure {
    /// The server has a problem that may be temporary.
    #[error("{why}")]
    Unavailable { why: String, retry_after: Option<Duration> },
    /// The server is up, and may do better on a second try.
    #[error("its reply was empty")]
    Empty,
    /// The server will refuse every call, as for a wrong key or model name.
    #[error("{0}")]
    Denied(String),
    /// This call cannot be served, though others can.
    #[error("{0}")]
    Unusable(String),
    #[error("its content filter stopped the reply")]
    Filtered,
}

impl Failure {
    fn unavailable(why: &str) -> Self {
        Self::Unavailable { why: why.to_owned(), retry_after: None }
    }
}

/// An agent's model, with its fallbacks.
pub(crate) struct Model {
    providers: Vec<Arc<Provider>>,
    pub window_bytes: usize,
    retry_for: Duration,
    system: String,
    /// The agent's own prompt, without the guidance on tools.
    persona: String,
    tools: Option<Tools>,
    /// The tools plus the one that uses a saved answer, which would confuse a model that has seen
    /// none.
    tools_after_offer: Option<Tools>,
    /// The token usage that has not been stored yet, by model name.
    spent: Mutex<Vec<(String, Usage)>>,
}

impl Model {
    pub fn new(settings: &ModelSettings, rules: &Rules, providers: Vec<Arc<Provider>>) -> Self {
        Self {
            providers,
            window_bytes: settings.window_bytes(),
            retry_for: settings.retry_for,
            system: prompt::system(rules),
            persona: rules.prompt.clone(),
            tools: Tools::new(&tools::tools(rules)),
            tools_after_offer: Tools::new(
                &[tools::tools(rules), vec![tools::use_saved()]].concat(),
            ),
            spent: Mutex::default(),
        }
    }

    pub fn take_spent(&self) -> Vec<(String, Usage)> {
        std::mem::take(&mut self.spent.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The model's next turn, or nothing once retrying has been given up.
    pub async fn next_turn(&self, context: &ModelContext) -> Option<Turn> {
        let tools = if context.has_offers { &self.tools_after_offer } else { &self.tools };
        let (system, tools) = (self.system.as_str(), tools.as_ref());
        let prompt = Prompt { system, context, tools, may_be_shortened: true };
        let turn = self.complete(prompt).await;
        if !context.shows_images()
            || turn.as_ref().is_some_and(|own| own.ending != Ending::Declined)
        {
            return turn;
        }
        // An image that trips a filter, or that a server fails on, would do so in every later turn.
        tracing::warn!("the call that failed had images, so it is made again without them");
        self.complete(Prompt { context: &context.with_images(0), ..prompt }).await
    }

    /// Writes a workflow step's text. A truncated one is discarded, since a tool may be run on it.
    pub async fn write(&self, prompt: &str) -> Option<String> {
        let turn = self.complete_text(prompt).await?;
        (turn.ending == Ending::Whole).then_some(turn.text)
    }

    /// Writes a summary. A truncated one is kept, since it is better than none.
    pub async fn summarise(&self, prompt: &str) -> Option<String> {
        Some(self.complete_text(prompt).await?.text).filter(|text| !text.is_empty())
    }

    /// Answers a question about a text with yes or no. Any other reply counts as a failure.
    pub async fn judge(&self, question: &str, text: &str) -> Option<bool> {
        let (system, context) =
            (&prompt::judge(question), &ModelContext::of(&prompt::to_judge(text)));
        let turn =
            self.complete(Prompt { system, context, tools: None, may_be_shortened: false }).await?;
        let mut words =
            turn.text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
        match words.next()?.to_lowercase().as_str() {
            "yes" => Some(true),
            "no" => Some(false),
            _ => None,
        }
    }

    async fn complete_text(&self, text: &str) -> Option<Turn> {
        let (system, context) = (self.persona.as_str(), &ModelContext::of(text));
        self.complete(Prompt { system, context, tools: None, may_be_shortened: false }).await
    }

    /// Tries the model and then each fallback, and repeats after a pause while that may help.
    async fn complete(&self, prompt: Prompt<'_>) -> Option<Turn> {
        let mut providers: Vec<_> = self.providers.iter().collect();
        let (mut spent, mut pause, mut is_filtered) = (Duration::ZERO, FIRST_PAUSE, false);
        loop {
            providers.sort_by_cached_key(|provider| provider.is_resting());
            let (round, mut wait) = (std::mem::take(&mut providers), Duration::MAX);
            for (at, &provider) in round.iter().enumerate() {
                let (name, mut usage) = (&provider.settings.name, Usage::default());
                let has_alternative = round[at + 1..].iter().any(|next| !next.is_resting());
                let (result, took) = provider.call(prompt, has_alternative, &mut usage).await;
                spent += took;
                let used = (usage != Usage::default()).then(|| (name.clone(), usage));
                self.spent.lock().unwrap_or_else(PoisonError::into_inner).extend(used);
                let failure = match result {
                    Ok(turn) => {
                        let Usage { prompt_tokens: input_tokens, completion_tokens: output_tokens } =
                            usage;
                        let usage = ModelUsage { model: name.clone(), input_tokens, output_tokens };
                        return Some(Turn { usage: Some(usage), ..turn });
                    }
                    Err(failure) => failure,
                };
                is_filtered |= matches!(failure, Failure::Filtered);
                let retry_after = match failure {
                    Failure::Unavailable { retry_after, .. } => retry_after.unwrap_or_default(),
                    Failure::Empty => Duration::ZERO,
                    Failure::Denied(_) | Failure::Unusable(_) | Failure::Filtered => {
                        tracing::error!("the model {name} refused a call: {failure}");
                        continue;
                    }
                };
                tracing::warn!(
                    "the model {name} failed, and is tried again if there is time: {failure}"
                );
                wait = wait.min(retry_after.max(pause.mul_f64(0.5 + fastrand::f64() / 2.0)));
                providers.push(provider);
            }
            if wait > self.retry_for.saturating_sub(spent) {
                tracing::error!("no model answered a call, so it is given up");
                return is_filtered.then(|| Turn { ending: Ending::Declined, ..Turn::default() });
            }
            sleep(wait).await;
            (spent, pause) = (spent + wait, LONGEST_PAUSE.min(pause * 2));
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;
    use crate::metrics::{Metrics, labels};

    #[tokio::test]
    async fn of_300_calls_to_a_model_that_hangs_those_in_line_are_given_up_with_the_first() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let settings = ModelSettings {
            base_url: format!("http://{}", silent.local_addr().unwrap()),
            timeout: Duration::from_millis(300),
            retry_for: Duration::from_millis(100),
            ..ModelSettings::new("silent")
        };
        let metrics = Arc::<Metrics>::default();
        let provider = Provider::new(settings.clone(), metrics.clone()).unwrap();
        let rules = Rules::new("desk@example.org".parse().unwrap());
        let (model, context) =
            (Model::new(&settings, &rules, vec![provider.into()]), ModelContext::of("Hi"));
        // All are in line before any is polled again, however slow the machine is.
        let mut calls: Vec<_> = (0..300).map(|_| Box::pin(model.next_turn(&context))).collect();
        tokio::task::unconstrained(std::future::poll_fn(|context| {
            assert!(calls.iter_mut().all(|call| call.as_mut().poll(context).is_pending()));
            std::task::Poll::Ready(())
        }))
        .await;
        assert!(join_all(calls).await.iter().all(Option::is_none));
        let failed = labels([("model", "silent"), ("result", "failed")]);
        assert_eq!(metrics.model_calls.get_or_create(&failed).get(), 64);
    }
}
