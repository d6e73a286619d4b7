//! Saved answers for an operator's commands. It does not take the store's lock, so it works while
//! agents run, and they see each change with their next event.

use std::collections::{HashMap, HashSet};

use handraise_xmpp::{
    Code,
    saved::{Reuse, Saved, Wording},
};
use jiff::Timestamp;
use ring::digest;
use serde::Serialize;

use super::{Meanings, Shelves, Sought};
use crate::{
    Embeddings,
    model::{Embedder, ModelError},
    store::{Access, Changes, Location, Records, Store, StoreError, Transaction},
};

pub struct Upkeep {
    store: Store,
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
    pub updated: usize,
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
    pub fn open(location: &Location, team: &str) -> Result<Self, StoreError> {
        let store = Store::open(location, Access::Change)?;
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
        work: impl FnOnce(&Transaction, &Shelves, &mut Changes) -> T,
    ) -> Result<T, StoreError> {
        let (mut transaction, mut changes) = (self.store.begin_for_teams()?, Changes::default());
        self.shelves.follow(&transaction);
        let result = work(&transaction, &self.shelves, &mut changes);
        transaction.apply(&changes, Timestamp::now())?;
        transaction.commit().map(|()| result)
    }

    /// Takes all of them, or none. A row that differs from the team's answer to its question
    /// replaces that, unless another row stands for it.
    pub fn import(&mut self, rows: Vec<Import>) -> Result<Imported, StoreError> {
        let (team, now, count) = (self.team.clone(), Timestamp::now(), rows.len());
        self.work(|store, shelves, changes| {
            let mut known: HashSet<_> = store.origins(&team).into_iter().collect();
            let origins: HashSet<_> = rows.iter().map(Import::origin).collect();
            let mut replaceable = HashMap::new();
            for saved in shelves.newest_first(&team).into_iter().filter_map(|id| store.saved(id)) {
                let own =
                    [saved.expires, None].map(|end| origin(&saved.question, &saved.answer, end));
                if !own.iter().any(|own| origins.contains(own)) {
                    replaceable.entry(plain(&saved.question)).or_insert(saved.id);
                }
                known.extend(own);
            }
            let (mut ids, mut updated) = (HashSet::new(), 0);
            for row in rows.into_iter().filter(|row| known.insert(row.origin())) {
                let origin = row.origin();
                let Import { wording: Wording { question, answer, expires }, author, saved_at } =
                    row;
                let earlier = replaceable.remove(&plain(&question));
                updated += usize::from(earlier.is_some());
                let codes = &mut std::iter::repeat_with(|| Code(fastrand::u32(..)));
                let id =
                    earlier.or_else(|| codes.find(|id| !store.has_saved(*id) && ids.insert(*id)));
                let (id, team, saved_at) =
                    (id.unwrap_or(Code(0)), team.clone(), saved_at.unwrap_or(now));
                changes.saved.push((
                    Saved { id, team, question, answer, author, saved_at, expires },
                    Some(origin),
                ));
            }
            let taken = changes.saved.len();
            Imported { added: taken - updated, updated, known: count - taken }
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

impl Import {
    fn origin(&self) -> Vec<u8> {
        origin(&self.wording.question, &self.wording.answer, self.wording.expires)
    }
}

/// What makes two imported rows the same one.
fn origin(question: &str, answer: &str, expires: Option<Timestamp>) -> Vec<u8> {
    let expires = expires.map_or(0, Timestamp::as_second);
    let text = format!("{}\n{}\n{expires}", plain(question), plain(answer));
    digest::digest(&digest::SHA256, text.as_bytes()).as_ref()[..16].to_vec()
}

fn plain(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
