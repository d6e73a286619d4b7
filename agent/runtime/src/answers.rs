//! Saved answers for an operator's commands, which work while agents run. Reading takes no lock, and
//! each write holds it only briefly.

#[cfg(test)]
mod tests;

use std::{cmp::Reverse, collections::HashMap};

use handraise_core::gaps::TeamKnowledge;
use handraise_core::saved::{SavedRecords, measure_reuse};
use handraise_protocol::Code;
use handraise_protocol::gaps::Gaps;
use handraise_protocol::saved::{Reuse, Saved};
use handraise_search::{AnswerIndex, Embeddings, Hit, SearchText};
use handraise_store::import::{self, Import, Imported, Source};
use handraise_store::{Location, OpenMode, Store, StoreError, Transaction};
use jiff::Timestamp;
use serde::Serialize;

use crate::EmbeddingsSettings;
use crate::model::{Embedder, ModelError};

pub struct TeamAnswers {
    reader: Store,
    writer: Store,
    team: String,
    index: AnswerIndex,
    embedder: Option<Embedder>,
}

/// A question, with its embedding if the model has given one.
pub struct Prepared<'q> {
    question: &'q str,
    embeddings: Option<Embeddings>,
}

#[derive(Serialize)]
pub struct Found {
    #[serde(flatten)]
    pub saved: Saved,
    pub similarity: f32,
    /// How many phrasings the answer has. `saved` is the one most like the question.
    pub phrasings: usize,
    /// Whether it is alike enough to be offered to a model or an expert.
    pub offered: bool,
}

impl TeamAnswers {
    pub fn open(location: &Location, team: &str) -> Result<Self, StoreError> {
        // This one first, since it makes the store or brings it up to date.
        let writer = Store::open(location, OpenMode::Change)?;
        Ok(Self {
            reader: Store::open(location, OpenMode::Read)?,
            writer,
            team: team.to_owned(),
            index: AnswerIndex::new([team], None),
            embedder: None,
        })
    }

    pub fn embed_with(&mut self, settings: &EmbeddingsSettings) -> Result<(), ModelError> {
        self.embedder = Some(Embedder::new(settings)?);
        self.set_min_similarity(settings.min_similarity);
        Ok(())
    }

    pub fn set_min_similarity(&mut self, least: Option<f32>) {
        self.index = AnswerIndex::new([self.team.as_str()], least);
    }

    /// Brings the index up to date first.
    fn read<T>(
        &mut self,
        read: impl FnOnce(&Transaction, &AnswerIndex) -> T,
    ) -> Result<T, StoreError> {
        self.reader.read_answers(|store| {
            self.index.catch_up(store);
            read(store, &self.index)
        })
    }

    fn write(
        &mut self,
        write: impl FnOnce(&Transaction) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let transaction = self.writer.begin_for_teams()?;
        write(&transaction)?;
        transaction.commit()
    }

    pub fn import(&mut self, source: Source, rows: Vec<Import>) -> Result<Imported, StoreError> {
        import::import(&mut self.reader, &mut self.writer, &self.team, source, rows)
    }

    /// Every phrasing, the newest first, expired ones too.
    pub fn all(&mut self) -> Result<Vec<Saved>, StoreError> {
        let latest: HashMap<_, _> = self.reader.read_answers(|store| {
            let own = store.all_saved_since(0).filter(|revision| revision.team == self.team);
            own.map(|revision| (revision.id, (revision.change, revision.saved))).collect()
        })?;
        let mut all: Vec<_> =
            latest.into_values().filter_map(|(change, saved)| Some((change, saved?))).collect();
        all.sort_by_key(|(change, saved)| (Reverse(saved.saved_at), *change, saved.id));
        Ok(all.into_iter().map(|(_, saved)| saved).collect())
    }

    /// Retires one phrasing, or with `whole` all phrasings of its answer. Returns how many of them
    /// remain, or `None` if the team has no such answer.
    pub fn retire(&mut self, id: Code, whole: bool) -> Result<Option<usize>, StoreError> {
        let team = self.team.clone();
        let others = self.read(|store, index| {
            // One whose row is damaged has no text, and can still be retired.
            let answer = store.saved(id).map(|saved| saved.answer).unwrap_or_default();
            let (phrasings, _) = index.phrasings(&team, &answer, usize::MAX);
            let others = phrasings.into_iter().map(|other| other.id).filter(|other| *other != id);
            store.has_answer(&team, id).then(|| others.collect::<Vec<_>>())
        })?;
        let Some(others) = others else { return Ok(None) };
        let (mut retired, remaining) = if whole { (others, 0) } else { (Vec::new(), others.len()) };
        // It goes last, so that after an interruption its id still leads to the rest.
        retired.push(id);
        import::retire(&mut self.writer, retired).map(|()| Some(remaining))
    }

    pub fn reuse(&mut self, since: Timestamp) -> Result<Reuse, StoreError> {
        let team = self.team.clone();
        self.read(|store, index| measure_reuse(store, index, &team, since, Timestamp::now()))
    }

    pub fn gaps(&mut self, since: Timestamp) -> Result<Gaps, StoreError> {
        let (team, now) = (&self.team.clone(), Timestamp::now());
        self.read(|records, index| TeamKnowledge { team, records, index, now }.report(since))
    }

    /// Gives every question its embedding, as far as the model will.
    pub async fn embed_all(&mut self) -> Result<(), StoreError> {
        if let Some(embedder) = &self.embedder {
            embedder.ready().await;
        }
        // A first call with nothing in it finds out whether the model has changed.
        let mut questions = Vec::new();
        while let Some(embedder) = &self.embedder
            && let (ids, texts) = questions.iter().cloned().unzip::<_, _, Vec<_>, _>()
            && let Some(embeddings) = embedder.embed_stored(texts).await
        {
            self.write(|store| store.keep_embeddings(&embeddings, &ids))?;
            let next = self.read(|_, index| index.unembedded())?;
            if next.is_empty() || next == std::mem::replace(&mut questions, next.clone()) {
                break;
            }
        }
        Ok(())
    }

    pub async fn prepare<'q>(&self, question: &'q str) -> Prepared<'q> {
        let embeddings = match self.embedder.as_ref().filter(|_| !question.trim().is_empty()) {
            Some(embedder) => embedder.embed_asked(vec![question.to_owned()]).await,
            None => None,
        };
        Prepared { question, embeddings }
    }

    /// The most alike first. Expired ones are left out.
    pub fn search(
        &mut self,
        Prepared { question, embeddings }: &Prepared,
        most: usize,
    ) -> Result<Vec<Found>, StoreError> {
        let team = self.team.clone();
        self.read(|store, index| {
            let embedding =
                embeddings.as_ref().and_then(|embeddings| index.comparable(embeddings, question));
            let hits = index.search(
                &team,
                &SearchText::new(question, embedding),
                Some(Timestamp::now()),
                most,
            );
            let found = |hit: Hit| {
                Some(Found {
                    saved: store.saved(hit.id)?,
                    similarity: hit.similarity,
                    phrasings: hit.phrasings,
                    offered: hit.is_close,
                })
            };
            hits.into_iter().filter_map(found).collect()
        })
    }
}
