//! The embeddings model of a process, which runs in it or on a server. Search works without it, so
//! a failure is only logged, and nobody is kept waiting for a model that has just failed.

mod local;
mod server;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use handraise_embed::Urgency;
use handraise_search::{Embedding, Embeddings};
use tokio::time::{Instant, timeout};

use self::{local::Local, server::Server};
use super::ModelError;
use crate::{EmbeddingsModel, EmbeddingsSettings};

const PROBE: &str = "Which model gave this sentence its meaning?";
/// How long a question waits for its embedding on its way to people.
const ASKED_TIME: Duration = Duration::from_secs(3);
/// How long a server may take for background work. A local model takes as long as it needs.
const STORED_TIME: Duration = Duration::from_secs(120);
/// After the embeddings model changes, a further change is not accepted for this long.
const STEADY: Duration = Duration::from_mins(10);
/// Only this many bytes of a text are embedded. A saved question or a passage is shorter.
const MAX_TEXT: usize = 2560;
const MAX_DIMENSIONS: usize = 8192;
const TOO_SLOW: &str = "it did not answer in time";

pub(crate) struct Embedder {
    backend: Backend,
    name: String,
    past: Mutex<Past>,
}

enum Backend {
    Local(Local),
    Server(Box<Server>),
}

#[derive(Default)]
struct Past {
    failed_at: Option<Instant>,
    probe: Option<Embedding>,
    changed_at: Option<Instant>,
}

impl Embedder {
    /// How long the model is not called after a failure.
    pub const REST: Duration = Duration::from_secs(30);

    /// A local model starts in the background, on the current Tokio runtime.
    pub fn new(settings: &EmbeddingsSettings) -> Result<Self, ModelError> {
        let backend = match &settings.model {
            EmbeddingsModel::Local(source) => Backend::Local(Local::spawn(source.clone())),
            EmbeddingsModel::Server(model) => Backend::Server(Server::new(model)?.into()),
        };
        Ok(Self { backend, name: settings.model.to_string(), past: Mutex::default() })
    }

    /// Waits until the model can embed, or has failed to start and logged why.
    pub async fn ready(&self) {
        if let Backend::Local(local) = &self.backend {
            local.settled().await;
        }
    }

    /// Embeds questions that someone waits for. `None` means that search goes by words for now.
    pub async fn embed_asked(&self, questions: Vec<String>) -> Option<Embeddings> {
        let failed_at = self.past().failed_at;
        if questions.is_empty() || failed_at.is_some_and(|at| at.elapsed() < Self::REST) {
            return None;
        }
        let embedded = timeout(ASKED_TIME, self.embed(questions, Urgency::Asked)).await;
        self.note(embedded.unwrap_or_else(|_| Some(Err(TOO_SLOW.to_owned())))?)
    }

    /// Embeds texts in the background. With no text, it still tells which model answers.
    pub async fn embed_stored(&self, texts: Vec<String>) -> Option<Embeddings> {
        self.note(self.embed(texts, Urgency::Background).await?)
    }

    /// Has a model embed one sentence, and gives the reason if it cannot.
    pub async fn try_once(model: &EmbeddingsModel) -> Result<(), String> {
        match model {
            EmbeddingsModel::Local(source) => local::start(source, || ()).await.map(drop),
            EmbeddingsModel::Server(model) => {
                let server = Server::new(model).map_err(|error| error.to_string())?;
                in_time(&server, Vec::new()).await.map(drop)
            }
        }
    }

    /// `None` if a local model has not started, which it reports itself.
    async fn embed(
        &self,
        texts: Vec<String>,
        urgency: Urgency,
    ) -> Option<Result<Embeddings, String>> {
        Some(match &self.backend {
            Backend::Local(local) => Ok(local.loaded().await?.embed(texts, urgency).await),
            Backend::Server(server) => in_time(server, texts).await,
        })
    }

    /// Logs a failure, and remembers when it was.
    fn note(&self, embeddings: Result<Embeddings, String>) -> Option<Embeddings> {
        let embeddings = embeddings.and_then(|embeddings| self.if_steady(embeddings));
        if let Err(why) = &embeddings {
            tracing::warn!(
                "the embeddings model {} failed, so search goes by words for now: {why}",
                self.name
            );
        }
        self.past().failed_at = embeddings.is_err().then(Instant::now);
        embeddings.ok()
    }

    fn past(&self) -> MutexGuard<'_, Past> {
        self.past.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Refuses a second change of model soon after the first. Each change re-embeds every question.
    fn if_steady(&self, embeddings: Embeddings) -> Result<Embeddings, String> {
        let mut past = self.past();
        if past.probe.as_ref().is_some_and(|probe| !embeddings.is_by(probe)) {
            if past.changed_at.is_some_and(|at| at.elapsed() < STEADY) {
                return Err("several models answer at its address".to_owned());
            }
            past.changed_at = Some(Instant::now());
        }
        past.probe = Some(embeddings.probe.clone());
        Ok(embeddings)
    }
}

async fn in_time(server: &Server, texts: Vec<String>) -> Result<Embeddings, String> {
    timeout(STORED_TIME, server.embed(texts)).await.map_err(|_| TOO_SLOW)?
}

fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT)]
}

fn is_usable(embedding: &[f32]) -> bool {
    embedding.len() <= MAX_DIMENSIONS && embedding.iter().any(|value| value.is_normal())
}
