//! Finds the saved answers and the passages that are close to a question, by their words and their
//! embeddings. The store holds them. Each process searches its own index of them, so that search is
//! the same whatever the store is.
//!
//! Internal to Handraise: this API changes without notice.

mod passage_index;
mod ranking;
mod similarity;
mod team_index;
mod topic;
mod vocabulary;
mod words;

use std::collections::BTreeMap;

use handraise_protocol::Code;
use handraise_protocol::saved::{Phrasing, Saved};
use jiff::Timestamp;

use crate::team_index::TeamIndex;

pub use self::{
    passage_index::{DocumentId, PassageHit, PassageIndex, PassageWords},
    ranking::Hit,
    similarity::{Embedding, Embeddings, SearchText, group_alike},
    topic::Topic,
};

/// How many saved answers one transaction indexes or imports, so that it stays short.
pub const PAGE: usize = 250;

/// A saved answer as it stands after its latest change.
pub struct Revision {
    pub change: u64,
    pub id: Code,
    pub team: String,
    /// The answer, or `None` once it is retired.
    pub saved: Option<Saved>,
    pub embedding: Option<Embedding>,
    /// Identifies the row that it was imported from.
    pub origin: Option<Vec<u8>>,
    /// Names the file that it was imported from.
    pub source: Option<String>,
}

/// The source of saved answers that an index is kept up to date with.
pub trait AnswerSource {
    /// The next page of changes after the one with this number.
    fn saved_since(&self, change: u64) -> Vec<Revision>;
    /// The embedding of a fixed sentence, which names the model behind the stored embeddings.
    fn probe(&self) -> Option<Embedding>;
}

/// The indexes of some teams.
pub struct AnswerIndex {
    teams: BTreeMap<String, TeamIndex>,
    /// The number of the last change that has been indexed.
    change: u64,
    /// Whether the store may have later changes that have not been read yet.
    is_behind: bool,
    /// The embedding of a fixed sentence, which identifies the model behind the indexed embeddings.
    probe: Option<Embedding>,
    /// How alike two questions must be by their embeddings for one to be offered for the other.
    min_similarity: f32,
}

impl AnswerIndex {
    const MIN_SIMILARITY: f32 = 0.65;

    pub fn new<'t>(teams: impl IntoIterator<Item = &'t str>, min_similarity: Option<f32>) -> Self {
        let teams = teams.into_iter().map(|team| (team.to_owned(), TeamIndex::default())).collect();
        Self {
            teams,
            change: 0,
            is_behind: false,
            probe: None,
            min_similarity: min_similarity.unwrap_or(Self::MIN_SIMILARITY),
        }
    }

    /// Keeps what was indexed under an earlier config. For a new team all changes are read again,
    /// and the other teams' answers can be found meanwhile.
    pub fn inherit(&mut self, mut earlier: Self) {
        let has_new_team = self.teams.keys().any(|team| !earlier.teams.contains_key(team));
        for (team, index) in &mut self.teams {
            *index = earlier.teams.remove(team).unwrap_or_default();
        }
        (self.change, self.probe) = (if has_new_team { 0 } else { earlier.change }, earlier.probe);
    }

    /// Whether changes remain to be indexed. If so, call [`Self::follow`] again soon.
    pub fn is_behind(&self) -> bool {
        self.is_behind
    }

    /// The next page of the store's changes.
    pub fn unread_changes(&self, store: &dyn AnswerSource) -> Vec<Revision> {
        store.saved_since(self.change)
    }

    /// Indexes one page of the store's changes. Call it before the transaction changes anything,
    /// since that may yet be rolled back.
    pub fn follow(&mut self, store: &dyn AnswerSource) {
        let revisions = self.unread_changes(store);
        self.is_behind = revisions.len() >= PAGE;
        let Some(last) = revisions.last() else { return };
        (self.change, self.probe) = (last.change, store.probe());
        for revision in revisions {
            if let Some(index) = self.teams.get_mut(&revision.team) {
                index.put(revision);
            }
        }
        self.teams.values_mut().for_each(TeamIndex::reweigh_if_drifted);
    }

    pub fn catch_up(&mut self, store: &dyn AnswerSource) {
        self.follow(store);
        while self.is_behind {
            self.follow(store);
        }
        self.teams.values_mut().for_each(TeamIndex::reweigh);
    }

    /// The embedding of a text, if it comes from the same model as those in the index.
    pub fn comparable<'m>(&self, embeddings: &'m Embeddings, text: &str) -> Option<&'m Embedding> {
        embeddings.of(text).filter(|_| self.probe.as_ref().is_none_or(|own| embeddings.is_by(own)))
    }

    /// Finds saved answers, each once, the most similar first. Given a time, it omits the phrasings
    /// that have expired by then.
    pub fn search(
        &self,
        team: &str,
        text: &SearchText,
        at: Option<Timestamp>,
        most: usize,
    ) -> Vec<Hit> {
        let index = self.teams.get(team);
        index.map(|index| index.search(text, self.min_similarity, at, most)).unwrap_or_default()
    }

    /// Finds the saved answers that are similar enough to be offered.
    pub fn close(&self, team: &str, text: &SearchText, now: Timestamp, most: usize) -> Vec<Code> {
        let hits = self.search(team, text, Some(now), most);
        hits.into_iter().filter(|hit| hit.is_close).map(|hit| hit.id).collect()
    }

    /// How many phrasings a team's answers have in all.
    pub fn size(&self, team: &str) -> usize {
        self.teams.get(team).map_or(0, TeamIndex::len)
    }

    /// The first so many phrasings of the team's answer with this text, and how many it has.
    pub fn phrasings(&self, team: &str, answer: &str, most: usize) -> (Vec<Phrasing>, usize) {
        self.teams.get(team).map(|index| index.phrasings(answer, most)).unwrap_or_default()
    }

    /// The first phrasing of each of a team's answers.
    pub fn newest_first(&self, team: &str) -> Vec<Code> {
        self.teams.get(team).map(TeamIndex::newest_first).unwrap_or_default()
    }

    /// Some of the questions that have no embedding yet, as many as one call should take.
    pub fn unembedded(&self) -> Vec<(Code, String)> {
        self.teams.values().flat_map(TeamIndex::unembedded).take(32).collect()
    }
}
