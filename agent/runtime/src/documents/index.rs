//! What a library's searches and its indexer share: the index in memory, and the way to the store,
//! which has the passages' text.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::Duration;

use handraise_search::{Embedding, Embeddings, PassageIndex};
use handraise_store::documents::{Documents, StoredPassage};
use handraise_store::{Location, StoreError};
use tokio::sync::SetOnce;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout_at};

use super::LibraryError;

/// For this long after a start, a search waits for the first reading of the folder.
const STARTING_TIME: Duration = Duration::from_secs(3);

pub(super) struct Index {
    pub name: String,
    location: Location,
    memory: RwLock<InMemory>,
    /// The connection for searches. They take turns on it, in the order of their arrival.
    reader: Arc<tokio::sync::Mutex<Option<Documents>>>,
    /// The files whose rows a search did not find, as when another replica has removed them.
    lost: Mutex<Vec<String>>,
    is_model_in_doubt: AtomicBool,
    started: Instant,
    has_been_read: SetOnce<()>,
}

#[derive(Default)]
pub(super) struct InMemory {
    pub passages: PassageIndex,
    /// What identifies the model behind the passages' embeddings.
    pub probe: Option<Embedding>,
}

pub(super) struct Match {
    pub file: String,
    pub passage: StoredPassage,
    pub score: f32,
}

impl Index {
    pub fn new(name: &str, location: &Location) -> Self {
        Self {
            name: name.to_owned(),
            location: location.clone(),
            memory: RwLock::default(),
            reader: Arc::default(),
            lost: Mutex::default(),
            is_model_in_doubt: AtomicBool::new(true),
            started: Instant::now(),
            has_been_read: SetOnce::new(),
        }
    }

    pub fn read(&self) -> RwLockReadGuard<'_, InMemory> {
        self.memory.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, InMemory> {
        self.memory.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Opens the connection if it is not open yet.
    pub fn connect<'c>(
        &self,
        connection: &'c mut Option<Documents>,
    ) -> Result<&'c mut Documents, StoreError> {
        let open =
            connection.take().map_or_else(|| Documents::open(&self.location, &self.name), Ok);
        Ok(connection.insert(open?))
    }

    pub fn note_read(&self) {
        let _ = self.has_been_read.set(());
    }

    pub fn take_lost(&self) -> Vec<String> {
        std::mem::take(&mut self.lost.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Has the indexer ask the embeddings model which one it is.
    pub fn doubt_model(&self) {
        self.is_model_in_doubt.store(true, Ordering::Relaxed);
    }

    pub fn is_model_in_doubt(&self) -> bool {
        self.is_model_in_doubt.load(Ordering::Relaxed)
    }

    /// Takes note of the model in use. Returns true if it is a new one, and the embeddings are dropped.
    pub fn use_model(&self, probe: &Embedding) -> bool {
        self.is_model_in_doubt.store(false, Ordering::Relaxed);
        let mut memory = self.write();
        let is_new = !memory.probe.as_ref().is_some_and(|own| own.is_of_same_model_as(probe));
        if is_new {
            memory.passages.drop_embeddings();
            memory.probe = Some(probe.clone());
        }
        is_new
    }

    pub async fn search(
        self: Arc<Self>,
        question: String,
        embeddings: Option<Embeddings>,
        most: usize,
    ) -> Result<Vec<Match>, LibraryError> {
        let _ = timeout_at(self.started + STARTING_TIME, self.has_been_read.wait()).await;
        let mut reader = self.reader.clone().lock_owned().await;
        let search = move || self.find(self.connect(&mut reader)?, &question, embeddings, most);
        Ok(spawn_blocking(search).await??)
    }

    fn find(
        &self,
        store: &Documents,
        question: &str,
        mut embeddings: Option<Embeddings>,
        most: usize,
    ) -> Result<Vec<Match>, StoreError> {
        let hits = {
            let memory = self.read();
            let is_other =
                |own: &mut Embeddings| !memory.probe.iter().any(|probe| own.is_by(probe));
            if embeddings.take_if(is_other).is_some() {
                self.doubt_model();
            }
            let embedding = embeddings.as_ref().and_then(|own| own.of(question));
            // Some may be copies of others, as when a document is there in two formats.
            memory.passages.search(question, embedding, most.saturating_mul(2))
        };
        let mut matches = Vec::<Match>::new();
        for hit in hits {
            let file = hit.document.file.clone();
            match store.part(&hit.document.digest, hit.position..hit.position + 1)?.passages.pop() {
                Some(passage) if matches.iter().any(|own| own.passage.text == passage.text) => {}
                Some(passage) => matches.push(Match { file, passage, score: hit.score }),
                None => self.lost.lock().unwrap_or_else(PoisonError::into_inner).push(file),
            }
            if matches.len() == most {
                break;
            }
        }
        Ok(matches)
    }
}
