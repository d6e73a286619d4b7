//! Saved answers for an operator's commands. It does not take the store's lock, so it works while
//! agents run, and they see each change with their next event.

use std::{collections::HashSet, path::Path};

use handraise_xmpp::{
    Code,
    saved::{Reuse, Saved, Wording},
};
use jiff::Timestamp;
use ring::digest;
use serde::Serialize;

use super::{Meanings, Shelves, Sought};
use crate::{
    model::{Embedder, ModelError},
    settings::Embeddings,
    store::{Changes, Sqlite, StoreError, Transaction},
};

pub struct Upkeep {
    store: Sqlite,
    team: String,
    shelves: Shelves,
    embedder: Option<Embedder>,
}

/// One answer to import. Its wording has been checked.
pub struct Import {
    pub wording: Wording,
    pub author: Option<String>,
    pub saved_at: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct Imported {
    pub added: usize,
    /// Those that the team has already, or had and has since reworded or retired.
    pub known: usize,
}

/// A question, with its meaning if the model has given one.
pub struct Prepared<'q> {
    question: &'q str,
    meanings: Option<Meanings>,
}

#[derive(Serialize)]
pub struct Found {
    #[serde(flatten)]
    pub saved: Saved,
    pub similarity: f32,
    /// Whether it is alike enough to be offered to a model or an expert.
    pub offered: bool,
}

impl Upkeep {
    pub fn open(path: &Path, team: &str) -> Result<Self, StoreError> {
        let store = Sqlite::open_beside(path)?;
        Ok(Self {
            store,
            team: team.to_owned(),
            shelves: Shelves::new([team], None),
            embedder: None,
        })
    }

    pub fn embed_with(&mut self, settings: &Embeddings) -> Result<(), ModelError> {
        self.embedder = Some(Embedder::new(&settings.model)?);
        self.shelves = Shelves::new([self.team.as_str()], settings.min_similarity);
        Ok(())
    }

    /// Works on the shelf as the store has it now, in one transaction.
    fn work<T>(
        &mut self,
        work: impl FnOnce(&dyn Transaction, &Shelves, &mut Changes) -> T,
    ) -> Result<T, StoreError> {
        let (mut transaction, mut changes) = (self.store.begin_for_teams()?, Changes::default());
        self.shelves.follow(&*transaction);
        let result = work(&*transaction, &self.shelves, &mut changes);
        transaction.apply(&changes, Timestamp::now())?;
        transaction.commit().map(|()| result)
    }

    /// Adds all of them, or none.
    pub fn import(&mut self, answers: Vec<Import>) -> Result<Imported, StoreError> {
        let (team, now, count) = (self.team.clone(), Timestamp::now(), answers.len());
        self.work(|store, shelves, changes| {
            let present = shelves.newest_first(&team).into_iter().filter_map(|id| store.saved(id));
            let present = present.map(|saved| origin(&saved.question, &saved.answer));
            let (mut known, mut ids): (HashSet<_>, _) =
                (present.chain(store.origins(&team)).collect(), HashSet::new());
            for Import { wording: Wording { question, answer, expires }, author, saved_at } in
                answers
            {
                let origin = origin(&question, &answer);
                let codes = &mut std::iter::repeat_with(|| Code(fastrand::u32(..)));
                if known.insert(origin.clone())
                    && let Some(id) = codes.find(|id| !store.has_saved(*id) && ids.insert(*id))
                {
                    let saved_at = saved_at.unwrap_or(now);
                    let saved = Saved {
                        id,
                        team: team.clone(),
                        question,
                        answer,
                        author,
                        saved_at,
                        expires,
                    };
                    changes.saved.push((saved, Some(origin)));
                }
            }
            Imported { added: changes.saved.len(), known: count - changes.saved.len() }
        })
    }

    /// The newest first, expired ones too.
    pub fn all(&mut self) -> Result<Vec<Saved>, StoreError> {
        let team = self.team.clone();
        self.work(|store, shelves, _| {
            shelves.newest_first(&team).into_iter().filter_map(|id| store.saved(id)).collect()
        })
    }

    /// Returns false if the team has no such answer.
    pub fn retire(&mut self, id: Code) -> Result<bool, StoreError> {
        let team = self.team.clone();
        self.work(|store, _, changes| {
            changes.retired =
                store.saved(id).filter(|saved| saved.team == team).map(|saved| saved.id);
            changes.retired.is_some()
        })
    }

    pub fn reuse(&mut self, since: Timestamp) -> Result<Reuse, StoreError> {
        let team = self.team.clone();
        self.work(|store, shelves, _| super::reuse(store, shelves, &team, since, Timestamp::now()))
    }

    /// Gives every question its meaning, as far as the model will.
    pub async fn embed_all(&mut self) -> Result<(), StoreError> {
        // A first call with nothing in it finds out whether the model has changed.
        let mut questions = Vec::new();
        while let Some(embedder) = &self.embedder
            && let Some(meanings) = embedder.embed_saved(&questions).await
        {
            let ids = questions.iter().map(|(id, _)| *id).collect();
            self.work(|_, _, changes| changes.meanings = Some((meanings, ids)))?;
            let next = self.work(|_, shelves, _| shelves.unembedded())?;
            if next.is_empty() || next == std::mem::replace(&mut questions, next.clone()) {
                break;
            }
        }
        Ok(())
    }

    pub async fn prepare<'q>(&self, question: &'q str) -> Prepared<'q> {
        let meanings = match self.embedder.as_ref().filter(|_| !question.trim().is_empty()) {
            Some(embedder) => embedder.embed_asked(vec![question.to_owned()]).await,
            None => None,
        };
        Prepared { question, meanings }
    }

    /// The most alike first. Expired ones are left out.
    pub fn search(
        &mut self,
        Prepared { question, meanings }: &Prepared,
        most: usize,
    ) -> Result<Vec<Found>, StoreError> {
        let team = self.team.clone();
        self.work(|store, shelves, _| {
            let meaning =
                meanings.as_ref().and_then(|meanings| shelves.comparable(meanings, question));
            let hits = shelves.search(
                &team,
                &Sought::new(question, meaning),
                Some(Timestamp::now()),
                most,
            );
            let found = |hit: super::Hit| {
                Some(Found {
                    saved: store.saved(hit.id)?,
                    similarity: hit.similarity,
                    offered: hit.is_close(),
                })
            };
            hits.into_iter().filter_map(found).collect()
        })
    }
}

/// What makes two imported rows the same one.
fn origin(question: &str, answer: &str) -> Vec<u8> {
    let plain = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    digest::digest(&digest::SHA256, format!("{}\n{}", plain(question), plain(answer)).as_bytes())
        .as_ref()[..16]
        .to_vec()
}
