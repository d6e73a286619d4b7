//! Calls to an OpenAI-compatible model. Every call ends in bounded time, and the API key goes to
//! the configured address only.

mod embedder;
mod endpoint;
mod provider;
mod reply;
pub mod settings;

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use serde_json::value::RawValue;
use tokio::time::sleep;

use self::provider::Provider;
pub(crate) use self::{
    embedder::Embedder,
    endpoint::{http_client, root_cause},
    provider::Providers,
    reply::Usage,
};
use crate::{
    ModelSettings, Rules, Team, prompt,
    transcript::{Message, Turn, Window},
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

/// Why a call failed, by what to do next.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{why}")]
    Retry { why: String, after: Option<Duration> },
    #[error("{0}")]
    GiveUp(String),
    /// The server's explanation may repeat the request, and so people's words.
    #[error("{why}")]
    Invalid { status: reqwest::StatusCode, why: String },
}

/// An agent's model, with its fallbacks.
pub(crate) struct Model {
    providers: Vec<Arc<Provider>>,
    pub window_bytes: usize,
    retry_for: Duration,
    system: String,
    /// The agent's own prompt, without the guidance on tools.
    persona: String,
    tools: Option<Box<RawValue>>,
    /// With the one that uses a saved answer, which would only confuse a model that has been shown none.
    tools_after_offer: Option<Box<RawValue>>,
    /// By the model's name. It is yet to be stored.
    spent: Mutex<Vec<(String, Usage)>>,
}

fn raw(tools: Vec<serde_json::Value>) -> Option<Box<RawValue>> {
    serde_json::value::to_raw_value(&tools).ok().filter(|_| !tools.is_empty())
}

impl Model {
    pub fn new(settings: &ModelSettings, rules: &Rules, providers: Vec<Arc<Provider>>) -> Self {
        Self {
            providers,
            window_bytes: settings.window_bytes(),
            retry_for: settings.retry_for,
            system: prompt::system(rules),
            persona: rules.prompt.clone(),
            tools: raw(prompt::tools(rules)),
            tools_after_offer: raw([prompt::tools(rules), vec![prompt::use_saved()]].concat()),
            spent: Mutex::default(),
        }
    }

    pub fn take_spent(&self) -> Vec<(String, Usage)> {
        std::mem::take(&mut self.spent.lock().unwrap_or_else(PoisonError::into_inner))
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

    /// Tries each in turn, and then again after a pause, for as long as that may help.
    async fn complete(&self, messages: Vec<Message<'_>>, tools: Option<&RawValue>) -> Option<Turn> {
        let mut providers: Vec<_> = self.providers.iter().collect();
        providers.sort_by_cached_key(|provider| provider.has_just_failed());
        let (mut spent, mut pause) = (Duration::ZERO, FIRST_PAUSE);
        loop {
            let mut wait = Duration::MAX;
            for provider in std::mem::take(&mut providers) {
                let (name, (result, took)) =
                    (&provider.settings.name, provider.call(&messages, tools).await);
                spent += took;
                match result {
                    Ok((turn, usage)) => {
                        let usage = (usage != Usage::default()).then(|| (name.clone(), usage));
                        self.spent.lock().unwrap_or_else(PoisonError::into_inner).extend(usage);
                        return Some(turn);
                    }
                    Err(Failure::Retry { why, after }) => {
                        tracing::warn!(
                            "the model {name} failed, and is tried again if there is time: {why}"
                        );
                        wait = wait.min(
                            after
                                .unwrap_or_default()
                                .max(pause.mul_f64(0.5 + fastrand::f64() / 2.0)),
                        );
                        providers.push(provider);
                    }
                    Err(Failure::Invalid { status, .. }) => tracing::error!(
                        "the model {name} refused a call: {status}. If `handraise doctor` finds no fault, lower `context_tokens`."
                    ),
                    Err(Failure::GiveUp(why)) => {
                        tracing::error!("the model {name} refused a call: {why}")
                    }
                }
            }
            if wait > self.retry_for.saturating_sub(spent) {
                tracing::error!("no model answered a call, so it is given up");
                return None;
            }
            sleep(wait).await;
            (spent, pause) = (spent + wait, LONGEST_PAUSE.min(pause * 2));
        }
    }
}

/// Puts to a model what only a team can know, and sees whether it asks that team.
pub(crate) async fn try_tool_calling(settings: &ModelSettings) -> Result<String, String> {
    let provider =
        Provider::new(settings.clone(), Arc::default()).map_err(|error| error.to_string())?;
    let team = Team {
        description: Some("Outages of our VPN".to_owned()),
        ..Team::new("tech", Vec::new())
    };
    let tool = prompt::function(prompt::team_tool(&team, false));
    let (tools, system) = (raw(vec![tool]), prompt::GUIDANCE);
    let messages = [
        Message::System { content: system },
        Message::User { content: "Please ask the tech team whether our VPN is down.".into() },
    ];
    let (result, took) = provider.call(&messages, tools.as_deref()).await;
    let (turn, _) = result.map_err(|failure| format!("the call failed: {failure}"))?;
    match turn.calls.iter().find(|call| call.name == team.tool_name) {
        Some(call) => prompt::parse(&call.arguments)
            .and_then(|arguments| prompt::question(&arguments))
            .map_err(|why| format!("it called the tool, but {why}")),
        None => Err("it answered, and did not call the tool that it was asked to".to_owned()),
    }?;
    Ok(format!("it calls tools, and took {:.1} s", took.as_secs_f64()))
}
