//! A library's index, which follows its folder in the background and is searched off the async
//! threads. Each process reads its own copy of the folder, and the store spares it repeated work.

mod embedding_queue;
mod index;
mod indexer;
mod libraries;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use handraise_protocol::document::Passage;
use handraise_search::PassageIndex;
use handraise_store::{Location, StoreError};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use tokio::sync::Mutex;
use tokio::task::{JoinError, spawn_blocking};
use tokio::time::{Instant, sleep};

use self::index::{Index, Match};
use self::indexer::Indexer;
use crate::EmbeddingsSettings;
use crate::model::{Embedder, ModelError};

pub(crate) use self::libraries::Libraries;

/// How often the folder is looked at. A large one is looked at less often, so that looking takes at
/// most this share of the time.
const SCAN_EVERY: Duration = Duration::from_secs(2);
const SCAN_SHARE: u32 = 50;
const ESCAPED_IN_LINKS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'=');

#[derive(Clone, Debug)]
pub struct LibrarySettings {
    pub name: String,
    pub folder: PathBuf,
    /// What comes before a file's path in a link to it.
    pub url: Option<String>,
    pub min_score: Option<f32>,
}

#[derive(Debug, thiserror::Error)]
pub enum LibraryError {
    #[error("cannot read the folder {}: {error}. Check `path`, and who may read it.", .folder.display())]
    Folder { folder: PathBuf, error: std::io::Error },
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error("its indexing stopped unexpectedly ({0}). Please report this as a bug.")]
    Crashed(#[from] JoinError),
}

#[derive(Serialize)]
pub struct Found {
    #[serde(flatten)]
    pub passage: Passage,
    pub score: f32,
    /// Whether it is close enough for a model to be shown it.
    pub offered: bool,
}

#[derive(Clone)]
pub struct Library {
    settings: LibrarySettings,
    embedder: Option<Arc<Embedder>>,
    index: Arc<Index>,
    indexer: Arc<Mutex<Indexer>>,
}

impl Library {
    fn new(settings: LibrarySettings, store: &Location, embedder: Option<Arc<Embedder>>) -> Self {
        let index = Arc::new(Index::new(&settings.name, store));
        let indexer = Arc::new(Mutex::new(Indexer::new(index.clone(), &settings.folder)));
        Self { settings, embedder, index, indexer }
    }

    /// Opens a library for a command, and brings its whole index up to date.
    pub async fn open(
        settings: LibrarySettings,
        store: &Location,
        embeddings: Option<&EmbeddingsSettings>,
    ) -> Result<Self, LibraryError> {
        let embedder = embeddings.map(Embedder::new).transpose()?.map(Arc::new);
        Self::new(settings, store, embedder).up_to_date().await
    }

    async fn up_to_date(self) -> Result<Self, LibraryError> {
        self.read_changes().await?;
        if let Some(embedder) = &self.embedder {
            embedder.ready().await;
            self.embed(embedder, None).await?;
        }
        Ok(self)
    }

    /// Keeps the index up to date for ever. While that fails, search goes on with what is indexed.
    async fn follow(self) {
        let mut last_error = None;
        self.index.doubt_model();
        loop {
            let round = async {
                let pause = self.read_changes().await?;
                let next_scan = Instant::now() + pause;
                if let Some(embedder) = &self.embedder {
                    self.embed(embedder, Some(next_scan)).await?;
                }
                Ok::<_, LibraryError>(next_scan.duration_since(Instant::now()))
            };
            let ended = round.await;
            let error = ended.as_ref().err().map(ToString::to_string);
            if let Some(error) = error.as_ref().filter(|_| error != last_error) {
                tracing::warn!("library \"{}\" is not up to date: {error}", self.settings.name);
            }
            last_error = error;
            sleep(ended.unwrap_or(SCAN_EVERY)).await;
        }
    }

    /// Indexes the words of the files that have changed. Returns how long to wait before the next look.
    async fn read_changes(&self) -> Result<Duration, LibraryError> {
        let began = Instant::now();
        self.step(Indexer::scan).await?;
        let pause = SCAN_EVERY.max(began.elapsed() * SCAN_SHARE);
        while self.step(Indexer::read_page).await? {}
        self.index.note_read();
        Ok(pause)
    }

    /// Gives passages their embeddings until all have one, the time is up, or the model fails.
    async fn embed(&self, embedder: &Embedder, until: Option<Instant>) -> Result<(), LibraryError> {
        let mut wanted = self.index.is_model_in_doubt().then(Vec::new);
        while until.is_none_or(|until| Instant::now() < until) {
            let mut embedded = None;
            if let Some(passages) = wanted {
                let (places, texts) = passages.into_iter().unzip();
                let Some(embeddings) = embedder.embed_stored(texts).await else { break };
                embedded = Some((places, embeddings));
            }
            wanted = self.step(|indexer| indexer.next_to_embed(embedded)).await?;
            if wanted.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// Does one short piece of the indexer's work. Dropping the future leaves the index consistent.
    async fn step<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Indexer) -> Result<T, LibraryError> + Send + 'static,
    ) -> Result<T, LibraryError> {
        let mut indexer = self.indexer.clone().lock_owned().await;
        spawn_blocking(move || work(&mut indexer)).await?
    }

    /// The closest passages first, whether or not they are close enough to be offered.
    pub async fn search(&self, question: &str, most: usize) -> Result<Vec<Found>, LibraryError> {
        let embeddings = match self.embedder.as_ref().filter(|_| !question.trim().is_empty()) {
            Some(embedder) => embedder.embed_asked(vec![question.to_owned()]).await,
            None => None,
        };
        let matches = self.index.clone().search(question.to_owned(), embeddings, most).await?;
        let min_score = self.settings.min_score.unwrap_or(PassageIndex::MIN_SCORE);
        let found = |Match { file, passage, score }| Found {
            passage: Passage {
                link: self.link(&file, passage.fragment.as_deref()),
                file,
                heading: passage.heading,
                text: passage.text,
            },
            score,
            offered: score >= min_score,
        };
        Ok(matches.into_iter().map(found).collect())
    }

    fn link(&self, file: &str, fragment: Option<&str>) -> Option<String> {
        let url = self.settings.url.as_ref()?;
        let slash = if url.ends_with(['/', '=']) { "" } else { "/" };
        let escaped = |text| utf8_percent_encode(text, ESCAPED_IN_LINKS);
        let fragment = fragment.map(|fragment| format!("#{}", escaped(fragment)));
        Some(format!("{url}{slash}{}{}", escaped(file), fragment.unwrap_or_default()))
    }
}
