//! Calls to an embeddings model. Search works without it, so a failure is only logged, and nobody
//! is kept waiting for a model that has just failed.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use handraise_core::text::root_cause;
use handraise_search::{Embedding, Embeddings};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::ModelError;
use super::endpoint::{self, Endpoint, http_client};
use crate::EmbeddingsSettings;

const PROBE: &str = "Which model gave this sentence its meaning?";
/// How long a question waits for its embedding on its way to people.
const ASKED_TIME: Duration = Duration::from_secs(3);
const STORED_TIME: Duration = Duration::from_secs(120);
/// After the embeddings model changes, a further change is not accepted for this long.
const STEADY: Duration = Duration::from_mins(10);
/// Only this many bytes of a text are embedded. A saved question or a passage is shorter.
const MAX_TEXT: usize = 2560;
const MAX_DIMENSIONS: usize = 8192;
/// The most that a reply may take for each text: every dimension, written out and indented.
const MAX_BYTES_EACH: usize = MAX_DIMENSIONS * 64;

pub(crate) struct Embedder {
    http: reqwest::Client,
    endpoint: Endpoint,
    name: String,
    past: Mutex<Past>,
}

#[derive(Default)]
struct Past {
    failed_at: Option<Instant>,
    probe: Option<Embedding>,
    changed_at: Option<Instant>,
}

enum Failure {
    /// The server refused the request, perhaps because of one of the texts.
    Refused(String),
    Other(String),
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        // llama.cpp answers 500 to a text that is too long.
        let is_refusal = matches!(error.status().map(u16::from), Some(400 | 413 | 422 | 500));
        let why = root_cause(&error.without_url());
        if is_refusal { Self::Refused(why) } else { Self::Other(why) }
    }
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Datum>,
}

#[derive(Deserialize)]
struct Datum {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Embedder {
    /// How long the server is not called after a failure.
    pub const REST: Duration = Duration::from_secs(30);

    pub fn new(settings: &EmbeddingsSettings) -> Result<Self, ModelError> {
        let settings = &settings.model;
        let (http, endpoint) = (http_client()?, Endpoint::new(settings)?);
        Ok(Self { http, endpoint, name: settings.name.clone(), past: Mutex::default() })
    }

    /// Waits until the model can embed or has failed to start. A server needs no start.
    pub async fn ready(&self) {}

    /// Embeds questions that someone waits for. `None` means that search goes by words for now.
    pub async fn embed_asked(&self, questions: Vec<String>) -> Option<Embeddings> {
        let failed_at = self.past().failed_at;
        if questions.is_empty() || failed_at.is_some_and(|at| at.elapsed() < Self::REST) {
            return None;
        }
        self.embed(questions, ASKED_TIME).await
    }

    /// Embeds texts in the background. With no text, it still tells which model answers.
    pub async fn embed_stored(&self, texts: Vec<String>) -> Option<Embeddings> {
        self.embed(texts, STORED_TIME).await
    }

    async fn embed(&self, texts: Vec<String>, time: Duration) -> Option<Embeddings> {
        let embeddings = match timeout(time, self.embed_what_it_takes(texts)).await {
            Ok(embeddings) => embeddings.and_then(|embeddings| self.if_steady(embeddings)),
            Err(_) => Err(Failure::Other("it did not answer in time".to_owned())),
        };
        if let Err(Failure::Refused(why) | Failure::Other(why)) = &embeddings {
            tracing::warn!(
                "the embeddings model {} failed, so search goes by words for now: {why}",
                self.name
            );
        }
        self.past().failed_at = embeddings.is_err().then(Instant::now);
        embeddings.ok()
    }

    pub async fn try_once(&self) -> Result<(), String> {
        let embeddings = timeout(STORED_TIME, self.attempt(Vec::new()))
            .await
            .map_err(|_| "it did not answer")?;
        embeddings.map(drop).map_err(|(Failure::Refused(why) | Failure::Other(why))| why)
    }

    fn past(&self) -> MutexGuard<'_, Past> {
        self.past.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Refuses a second change of model soon after the first. Each change re-embeds every question.
    fn if_steady(&self, embeddings: Embeddings) -> Result<Embeddings, Failure> {
        let mut past = self.past();
        if past.probe.as_ref().is_some_and(|probe| !embeddings.is_by(probe)) {
            if past.changed_at.is_some_and(|at| at.elapsed() < STEADY) {
                return Err(Failure::Other("several models answer at its address".to_owned()));
            }
            past.changed_at = Some(Instant::now());
        }
        past.probe = Some(embeddings.probe.clone());
        Ok(embeddings)
    }

    /// Embeds the texts. A refused one gets an embedding that matches nothing, and is found by its
    /// words.
    async fn embed_what_it_takes(&self, texts: Vec<String>) -> Result<Embeddings, Failure> {
        match self.attempt(texts.clone()).await {
            Err(Failure::Refused(_)) => {}
            result => return result,
        }
        let mut embeddings = self.attempt(Vec::new()).await?;
        for text in texts {
            match self.attempt(vec![text.clone()]).await {
                Err(Failure::Refused(_)) => embeddings.texts.push((text, Embedding::new(&[]))),
                one => embeddings.texts.extend(one?.texts),
            }
        }
        Ok(embeddings)
    }

    async fn attempt(&self, texts: Vec<String>) -> Result<Embeddings, Failure> {
        let starts = texts.iter().map(|text| &text[..text.floor_char_boundary(MAX_TEXT)]);
        let body =
            json!({ "model": self.name, "input": starts.chain([PROBE]).collect::<Vec<_>>() });
        let request = self.endpoint.embeddings(&self.http).json(&body);
        let response = request.send().await?.error_for_status()?;
        let body = endpoint::body(response, (texts.len() + 1) * MAX_BYTES_EACH).await;
        let body = body.map_err(|error| Failure::Other(error.to_string()))?;
        let Reply { mut data } = serde_json::from_slice(&body)
            .map_err(|_| Failure::Other("its reply is not a list of embeddings".to_owned()))?;
        data.sort_by_key(|datum| datum.index);
        let is_usable = |datum: &Datum| {
            datum.embedding.len() <= MAX_DIMENSIONS
                && datum.embedding.iter().any(|value| value.is_normal())
        };
        match data.split_last() {
            Some((probe, rest)) if rest.len() == texts.len() && data.iter().all(is_usable) => {
                Ok(Embeddings {
                    probe: Embedding::new(&probe.embedding),
                    texts: texts
                        .into_iter()
                        .zip(rest.iter().map(|datum| Embedding::new(&datum.embedding)))
                        .collect(),
                })
            }
            _ => Err(Failure::Other(
                "its reply does not have one embedding for each text".to_owned(),
            )),
        }
    }
}
