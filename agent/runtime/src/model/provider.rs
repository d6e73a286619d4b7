//! One model on one server: single calls to it, each repaired until the server accepts it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_openai::{Client, error::OpenAIError};
use handraise_core::model::prompt;
use handraise_core::model::transcript::{Ending, Entry, Turn};
use handraise_core::text::root_cause;
use reqwest::StatusCode;
use tokio::time::timeout;

use super::chat::Completion;
use super::dialect::{Dialect, Prompt};
use super::endpoint::{self, BodyError, Endpoint};
use super::health::Health;
use super::refusal::{self, Refusal};
use super::repair::Attempt;
use super::reply::{Reply, Usage};
use super::responses::Response;
use super::{Failure, ModelError, markup};
use crate::metrics::{Metrics, labels};
use crate::{Api, ModelSettings};

const KEY_CHECK_TIME: Duration = Duration::from_secs(5);
/// After this many complete replies without untagged reasoning, it is no longer expected.
const REPLIES_IN_DOUBT: u8 = 5;
pub(super) const NO_TOOL_PARSER: &str = "it wrote a tool call as text, so its server probably lacks a tool \
    parser for it. Turn on tool calling there: see docs/guides/models.md.";

pub(crate) struct Provider {
    pub settings: ModelSettings,
    client: Client<Endpoint>,
    http: reqwest::Client,
    health: Health,
    dialect: Mutex<Dialect>,
    /// Above zero if a recent reply began with reasoning that no tag opened.
    begins_in_reasoning: AtomicU8,
    has_written_a_call_as_text: AtomicBool,
    metrics: Arc<Metrics>,
}

/// The providers in use. Agents with the same settings share one, and so its limit on calls.
pub(crate) struct Providers {
    known: Vec<Arc<Provider>>,
    metrics: Arc<Metrics>,
}

impl Providers {
    pub fn new(metrics: Arc<Metrics>) -> Self {
        Self { known: Vec::new(), metrics }
    }

    /// Returns the checked providers of a model and then of its fallbacks.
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
            health: Health::new(settings.max_concurrent, settings.timeout),
            dialect: Mutex::new(Dialect {
                api: settings.api.unwrap_or_default(),
                ..Dialect::default()
            }),
            begins_in_reasoning: AtomicU8::default(),
            has_written_a_call_as_text: AtomicBool::default(),
            settings,
            client,
            http,
            metrics,
        })
    }

    /// Fails only if the key is refused outright. A server that is down may come up later.
    async fn check_key(&self) -> Result<(), ModelError> {
        let (url, endpoint) = (&self.settings.base_url, self.client.config());
        // Anthropic's model list needs a different header, so a real call decides.
        for request in
            [endpoint.list_models(&self.http), endpoint.empty_call(&self.http, &self.settings.name)]
        {
            match request.timeout(KEY_CHECK_TIME).send().await {
                Ok(response) if response.status() == StatusCode::UNAUTHORIZED => continue,
                Ok(_) => {}
                Err(error) => tracing::warn!(
                    "cannot reach the model server at {url} ({}). Until it or a fallback answers, questions go straight to people.",
                    root_cause(&error.without_url())
                ),
            }
            return Ok(());
        }
        Err(ModelError::KeyRefused(url.clone()))
    }

    pub fn is_resting(&self) -> bool {
        self.health.is_resting()
    }

    /// Calls the model, and also returns how long that took, without the time in the queue.
    pub(super) async fn call(
        &self,
        prompt: Prompt<'_>,
        has_alternative: bool,
        usage: &mut Usage,
    ) -> (Result<Turn, Failure>, Duration) {
        let slot = match self.health.slot(has_alternative).await {
            Ok(slot) => slot,
            Err(took) => {
                return (Err(Failure::unavailable("a call ahead of this one failed")), took);
            }
        };
        let result = self.turn(prompt, usage).await;
        let took = slot.began.elapsed();
        match result {
            Err(Failure::Unavailable { .. } | Failure::Denied(_)) => slot.failed(),
            _ => slot.answered(),
        }
        self.count(result.is_ok(), took, *usage);
        (result, took)
    }

    pub fn has_written_a_call_as_text(&self) -> bool {
        self.has_written_a_call_as_text.load(Relaxed)
    }

    /// A model that writes a call as text is told so, and asked once more. Such a call never runs,
    /// since the model may only be repeating what a user or a tool wrote.
    async fn turn(&self, prompt: Prompt<'_>, usage: &mut Usage) -> Result<Turn, Failure> {
        if let Some(turn) = self.read(self.reply(prompt).await?, prompt, usage)? {
            return Ok(turn);
        }
        self.has_written_a_call_as_text.store(true, Relaxed);
        tracing::warn!("the model {} is asked again: {NO_TOOL_PARSER}", self.settings.name);
        let mut context = prompt.context.clone();
        context.entries.push(Entry::User(prompt::CALL_AS_TEXT.into()));
        let prompt = Prompt { context: &context, ..prompt };
        self.read(self.reply(prompt).await?, prompt, usage)?
            .ok_or_else(|| Failure::Unusable(NO_TOOL_PARSER.to_owned()))
    }

    /// Returns the turn with only its visible text, or `None` if it was a tool call written as text.
    fn read(
        &self,
        reply: Reply,
        prompt: Prompt,
        usage: &mut Usage,
    ) -> Result<Option<Turn>, Failure> {
        let Reply { mut turn, usage: used } = reply;
        usage.add(used);
        let tools = prompt.tools.map_or(&[][..], |tools| &tools.names);
        let mut visible = markup::visible(&turn.text, tools);
        turn.text = std::mem::take(&mut visible.text);
        if visible.began_in_reasoning {
            self.begins_in_reasoning.store(REPLIES_IN_DOUBT, Relaxed);
        } else if turn.ending == Ending::Whole && !turn.text.is_empty() {
            let left = self.begins_in_reasoning.load(Relaxed).saturating_sub(1);
            self.begins_in_reasoning.store(left, Relaxed);
        }
        match turn.ending {
            Ending::Declined => Err(Failure::Filtered),
            Ending::Cut => {
                let (name, advice) = (&self.settings.name, self.settings.advice_on_cut_replies());
                tracing::warn!("a reply of the model {name} was cut short. {advice}");
                // It was cut before the tag that would have shown it to be reasoning.
                if self.begins_in_reasoning.load(Relaxed) > 0 && !visible.began_in_reasoning {
                    turn.text.clear();
                }
                Ok(Some(turn))
            }
            Ending::Whole if !turn.calls.is_empty() => Ok(Some(turn)),
            Ending::Whole if visible.has_call => Ok(None),
            Ending::Whole if turn.text.is_empty() => Err(Failure::Empty),
            Ending::Whole => Ok(Some(turn)),
        }
    }

    /// Sends the prompt, and repairs the request for as long as the server refuses it.
    async fn reply(&self, prompt: Prompt<'_>) -> Result<Reply, Failure> {
        let before = *self.dialect();
        let mut attempt = Attempt::new(&self.settings, prompt, before)
            .map_err(|error| Failure::Unusable(format!("cannot write the request: {error}")))?;
        let mut cause: Option<Refusal> = None;
        let mut reply = loop {
            let refusal = match self.send(&attempt).await? {
                Ok(reply) => break reply,
                Err(refusal) if refusal.is_from_a_filter() => return Err(Failure::Filtered),
                Err(refusal) => refusal,
            };
            // If a guessed repair is refused, that says nothing about the original problem.
            let is_of_a_guess = attempt.is_a_guess() && refusal.is_about_the_request();
            let is_repaired = attempt.repair(&refusal);
            let refusal = cause.take().filter(|_| is_of_a_guess).unwrap_or(refusal);
            if !is_repaired {
                return Err(self.failure(&refusal, prompt));
            }
            cause = Some(refusal);
        };
        let learned = attempt.learned();
        if let Some(cause) = cause {
            let (name, why) = (&self.settings.name, self.explain(&cause, prompt));
            tracing::info!(
                "the model {name} accepted a request once it was adapted to this: {why}"
            );
            if attempt.dialect.most_images.is_some() {
                tracing::warn!(
                    "the model {name} got that request with images left out. If it takes none, remove `takes_images`."
                );
            }
            if learned != before {
                *self.dialect() = learned;
            }
        }
        let turn = &mut reply.turn;
        turn.window_bytes = attempt.room();
        turn.author = (turn.private_size() > 0).then(|| learned.author(&self.settings));
        Ok(reply)
    }

    async fn send(&self, attempt: &Attempt<'_>) -> Result<Result<Reply, Refusal>, Failure> {
        let (client, body) = (&self.client, &*attempt.body);
        let sent = async {
            Ok(match attempt.dialect.api {
                Api::Chat => client.chat().create_byot::<_, Completion>(body).await?.into(),
                Api::Responses => client.responses().create_byot::<_, Response>(body).await?.into(),
            })
        };
        let why = match timeout(self.settings.timeout, sent).await {
            Ok(Ok(reply)) => return Ok(Ok(reply)),
            Ok(Err(OpenAIError::Boxed(error))) => match error.downcast::<Refusal>() {
                Ok(refusal) => return Ok(Err(*refusal)),
                Err(error) if matches!(error.downcast_ref(), Some(BodyError::TooLarge(_))) => {
                    let advice = "Set `max_tokens` to stop a model that runs on.";
                    return Err(Failure::Unusable(format!("{error}. {advice}")));
                }
                Err(error) => root_cause(&*error),
            },
            Ok(Err(OpenAIError::JSONDeserialize(..))) => "its reply was not a model's".to_owned(),
            Ok(Err(other)) => root_cause(&other),
            Err(_) => "it did not answer in time".to_owned(),
        };
        Err(Failure::unavailable(&client.config().hide_secrets(&why)))
    }

    fn failure(&self, refusal: &Refusal, prompt: Prompt) -> Failure {
        let (why, retry_after) = (self.explain(refusal, prompt), refusal.retry_after);
        match refusal.status.as_u16() {
            408 | 429 | 500.. => Failure::Unavailable { why, retry_after },
            _ if refusal.is_about_the_request() => Failure::Unusable(why),
            _ => Failure::Denied(why),
        }
    }

    /// Describes a refusal without the key or the request, which some servers repeat.
    fn explain(&self, refusal: &Refusal, prompt: Prompt) -> String {
        let explanation = self.client.config().hide_secrets(&refusal.explanation);
        let before_any_image = explanation.split(";base64,").next().unwrap_or_default();
        let explanation = refusal::without_words_of(&prompt.context.text(), before_any_image);
        format!("{}: {explanation}", refusal.status)
    }

    fn dialect(&self) -> MutexGuard<'_, Dialect> {
        self.dialect.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn count(&self, is_ok: bool, took: Duration, usage: Usage) {
        let Metrics { model_calls, model_seconds, tokens, .. } = &*self.metrics;
        let model = ("model", self.settings.name.as_str());
        let result = ("result", if is_ok { "ok" } else { "failed" });
        model_calls.get_or_create(&labels([model, result])).inc();
        model_seconds.get_or_create(&labels([model])).inc_by(took.as_secs_f64());
        for (kind, count) in [("input", usage.prompt_tokens), ("output", usage.completion_tokens)] {
            tokens.get_or_create(&labels([model, ("kind", kind)])).inc_by(count.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use handraise_core::model::context::ModelContext;

    #[test]
    fn one_stray_closing_tag_does_not_cost_everyone_their_cut_replies_for_good() {
        let provider = Provider::new(ModelSettings::new("m"), Arc::default()).unwrap();
        let context = &ModelContext::of("Hi");
        let prompt = Prompt { system: "", context, tools: None, may_be_shortened: true };
        let shown = |text: &str, ending| {
            let turn = Turn { text: text.to_owned(), ending, ..Turn::default() };
            let reply = Reply { turn, usage: Usage::default() };
            provider.read(reply, prompt, &mut Usage::default()).unwrap().unwrap().text
        };
        assert_eq!(shown("20%</think>Hello", Ending::Whole), "Hello");
        for _ in 0..REPLIES_IN_DOUBT {
            assert_eq!(shown("Our floor is", Ending::Cut), "");
            shown("Hello", Ending::Whole);
        }
        assert_eq!(shown("First, hold", Ending::Cut), "First, hold");
    }
}
