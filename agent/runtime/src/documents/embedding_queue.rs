//! The passages whose embeddings are not in the index yet. One leaves the queue only when its
//! embedding is found in the store, whichever process put it there.

use std::{ops::Range, sync::Arc};

use handraise_search::{DocumentId, Embedding};
use handraise_store::StoreError;
use handraise_store::documents::Documents;

use super::index::Index;

/// The most passages in one call of the embeddings model.
const BATCH: usize = 32;

/// A passage's document, and its position in that.
pub(super) type Place = (Arc<DocumentId>, u32);
type Run = (Arc<DocumentId>, Range<u32>);

#[derive(Default)]
pub(super) struct EmbeddingQueue {
    /// What identifies the model. Until that is known, nothing is queued.
    probe: Option<Embedding>,
    /// Runs of passages that the store may have embeddings for. These go first, since they are quick.
    unchecked: Vec<Run>,
    /// Runs that need the model. They are in a random order, so that replicas share the work.
    missing: Vec<Run>,
}

impl EmbeddingQueue {
    /// Starts afresh for this model, with these documents and the number of passages in each.
    pub fn start<'d>(
        &mut self,
        probe: Embedding,
        documents: impl Iterator<Item = &'d (Arc<DocumentId>, u32)>,
    ) {
        *self = Self { probe: Some(probe), ..Self::default() };
        documents.for_each(|(id, passages)| self.add(id, *passages));
    }

    pub fn add(&mut self, id: &Arc<DocumentId>, passages: u32) {
        if self.probe.is_some() {
            let run = |start: u32| (id.clone(), start..passages.min(start + BATCH as u32));
            self.unchecked.extend((0..passages).step_by(BATCH).map(run));
        }
    }

    pub fn passages_left(&self) -> usize {
        self.missing.iter().map(|(_, positions)| positions.len()).sum()
    }

    /// Puts stored embeddings in the index, and returns the next texts that have none.
    pub fn next(
        &mut self,
        store: &Documents,
        index: &Index,
    ) -> Result<Vec<(Place, String)>, StoreError> {
        while let Some(run) = self.unchecked.last() {
            let is_complete = self.load(run, store, index)?.is_empty();
            self.missing.extend(self.unchecked.pop().filter(|_| !is_complete));
            if let Some(last) = self.missing.len().checked_sub(1) {
                self.missing.swap(last, fastrand::usize(..=last));
            }
        }
        let mut wanted = Vec::new();
        for at in (0..self.missing.len()).rev() {
            match self.load(&self.missing[at], store, index)? {
                texts if texts.is_empty() => drop(self.missing.remove(at)),
                texts if wanted.len() + texts.len() > BATCH => break,
                texts => wanted.extend(texts),
            }
        }
        Ok(wanted)
    }

    /// Indexes the embeddings that the store has for a run, and returns the texts that it has none for.
    fn load(
        &self,
        (id, positions): &Run,
        store: &Documents,
        index: &Index,
    ) -> Result<Vec<(Place, String)>, StoreError> {
        let stored = store.part(&id.digest, positions.clone())?;
        let probes = self.probe.as_ref().zip(stored.probe.as_ref());
        let is_current = probes.is_some_and(|(own, theirs)| own.is_of_same_model_as(theirs));
        let (mut memory, mut texts) = (index.write(), Vec::new());
        for passage in stored.passages {
            match passage.embedding.filter(|_| is_current) {
                Some(embedding) => memory.passages.set_embedding(id, passage.position, embedding),
                None => {
                    let text = format!("{}\n{}", passage.heading, passage.text);
                    texts.push(((id.clone(), passage.position), text.trim().to_owned()));
                }
            }
        }
        Ok(texts)
    }
}
