//! Calls to an embeddings model. Search works without it, so a failure is only logged, and nobody
//! is kept waiting for a model that has just failed.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use handraise_xmpp::{Code, saved::Wording};
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use super::{
    ModelError,
    endpoint::{Endpoint, http_client, root_cause},
};
use crate::{
    saved::{Meaning, Meanings},
    settings::ModelSettings,
};

const PROBE: &str = "Which model gave this sentence its meaning?";
/// How long a question waits for its meaning on its way to people.
const ASKED_TIME: Duration = Duration::from_secs(3);
const SAVED_TIME: Duration = Duration::from_secs(120);
const MAX_DIMENSIONS: usize = 8192;

pub(crate) struct Embedder {
    http: reqwest::Client,
    endpoint: Endpoint,
    name: String,
    failed_at: Mutex<Option<Instant>>,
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
    /// How long it is left alone after a failure.
    pub const REST: Duration = Duration::from_secs(30);

    pub fn new(settings: &ModelSettings) -> Result<Self, ModelError> {
        let (http, endpoint) = (http_client()?, Endpoint::new(settings)?);
        Ok(Self { http, endpoint, name: settings.name.clone(), failed_at: Mutex::new(None) })
    }

    pub async fn embed_asked(&self, questions: Vec<String>) -> Option<Meanings> {
        let failed_at = *self.failed_at.lock().unwrap_or_else(PoisonError::into_inner);
        if questions.is_empty() || failed_at.is_some_and(|at| at.elapsed() < Self::REST) {
            return None;
        }
        self.embed(questions, ASKED_TIME).await
    }

    pub async fn embed_saved(&self, questions: &[(Code, String)]) -> Option<Meanings> {
        self.embed(questions.iter().map(|(_, question)| question.clone()).collect(), SAVED_TIME)
            .await
    }

    async fn embed(&self, texts: Vec<String>, time: Duration) -> Option<Meanings> {
        let meanings = self.attempt(texts, time).await.inspect_err(|why| {
            tracing::warn!(
                "the embeddings model {} failed, so search goes by words for now: {why}",
                self.name
            );
        });
        *self.failed_at.lock().unwrap_or_else(PoisonError::into_inner) =
            meanings.is_err().then(Instant::now);
        meanings.ok()
    }

    async fn attempt(&self, texts: Vec<String>, time: Duration) -> Result<Meanings, String> {
        let starts =
            texts.iter().map(|text| &text[..text.floor_char_boundary(Wording::MAX_QUESTION)]);
        let body =
            json!({ "model": self.name, "input": starts.chain([PROBE]).collect::<Vec<_>>() });
        let request = self.endpoint.embeddings(&self.http).timeout(time).json(&body);
        let reply = async { request.send().await?.error_for_status()?.json::<Reply>().await };
        let mut data = reply.await.map_err(|error| root_cause(&error.without_url()))?.data;
        data.sort_by_key(|datum| datum.index);
        let is_usable = |datum: &Datum| {
            datum.embedding.len() <= MAX_DIMENSIONS
                && datum.embedding.iter().any(|value| value.is_normal())
        };
        match data.split_last() {
            Some((probe, rest)) if rest.len() == texts.len() && data.iter().all(is_usable) => {
                Ok(Meanings {
                    probe: Meaning::new(&probe.embedding),
                    texts: texts
                        .into_iter()
                        .zip(rest.iter().map(|datum| Meaning::new(&datum.embedding)))
                        .collect(),
                })
            }
            _ => Err("its reply does not have one embedding for each text".to_owned()),
        }
    }
}
