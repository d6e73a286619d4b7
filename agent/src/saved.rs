//! Saved answers. The store holds them; each process searches its own index of them, which follows
//! the store, so that search is the same whatever the store is.

mod import;
mod index;
mod likeness;
mod reuse;
#[cfg(test)]
mod tests;
mod upkeep;

use std::collections::BTreeMap;

use handraise_xmpp::{Code, saved::Saved};
use jiff::Timestamp;

use self::index::Index;
pub use self::{
    import::{Import, Imported},
    upkeep::{Found, Prepared, Upkeep},
};
pub(crate) use self::{
    index::Hit,
    likeness::{Meaning, Meanings, Sought},
    reuse::{Use, UseKind, reuse},
};
use crate::store::Transaction;

/// How many saved answers one transaction indexes or imports, so that it stays short.
pub(crate) const PAGE: usize = 250;

/// A saved answer as it stands after its latest change.
pub(crate) struct Revision {
    pub change: u64,
    pub id: Code,
    pub team: String,
    /// None once it is retired.
    pub saved: Option<Saved>,
    pub meaning: Option<Meaning>,
    /// Identifies the row that it was imported from.
    pub origin: Option<Vec<u8>>,
}

/// The indexes of some teams.
pub(crate) struct Shelves {
    teams: BTreeMap<String, Index>,
    /// The last change that they hold.
    change: u64,
    /// Whether the store may have later ones that have not been read yet.
    is_behind: bool,
    /// What the model behind their meanings makes of a fixed sentence.
    probe: Option<Meaning>,
    /// How alike two questions must be by their meanings for one to be offered for the other.
    min_similarity: f32,
}

impl Shelves {
    const MIN_SIMILARITY: f32 = 0.65;

    pub fn new<'t>(teams: impl IntoIterator<Item = &'t str>, min_similarity: Option<f32>) -> Self {
        let teams = teams.into_iter().map(|team| (team.to_owned(), Index::default())).collect();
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
    pub fn take_over(&mut self, mut earlier: Self) {
        let has_new_team = self.teams.keys().any(|team| !earlier.teams.contains_key(team));
        for (team, index) in &mut self.teams {
            *index = earlier.teams.remove(team).unwrap_or_default();
        }
        (self.change, self.probe) = (if has_new_team { 0 } else { earlier.change }, earlier.probe);
    }

    /// If so, [`Self::follow`] should be called again soon.
    pub fn is_behind(&self) -> bool {
        self.is_behind
    }

    /// Indexes one page of the store's changes. Call it before the transaction changes anything,
    /// since that may yet be rolled back.
    pub fn follow(&mut self, store: &Transaction) {
        let revisions = store.saved_since(self.change);
        self.is_behind = revisions.len() >= PAGE;
        let Some(last) = revisions.last() else { return };
        (self.change, self.probe) = (last.change, store.probe());
        for revision in revisions {
            if let Some(index) = self.teams.get_mut(&revision.team) {
                index.put(revision);
            }
        }
        self.teams.values_mut().for_each(Index::reweigh_if_drifted);
    }

    fn catch_up(&mut self, store: &Transaction) {
        self.follow(store);
        while self.is_behind {
            self.follow(store);
        }
        self.teams.values_mut().for_each(Index::reweigh);
    }

    /// The meaning of a text, if it comes from the same model as those on the shelves.
    pub fn comparable<'m>(&self, meanings: &'m Meanings, text: &str) -> Option<&'m Meaning> {
        meanings.of(text).filter(|_| self.probe.as_ref().is_none_or(|own| meanings.is_by(own)))
    }

    /// The most alike first. With a time, those that have expired by then are left out.
    pub fn search(
        &self,
        team: &str,
        sought: &Sought,
        at: Option<Timestamp>,
        most: usize,
    ) -> Vec<Hit> {
        let index = self.teams.get(team);
        index.map(|index| index.search(sought, self.min_similarity, at, most)).unwrap_or_default()
    }

    /// Those alike enough to be offered.
    pub fn close(&self, team: &str, sought: &Sought, now: Timestamp, most: usize) -> Vec<Code> {
        let hits = self.search(team, sought, Some(now), most);
        hits.into_iter().filter(Hit::is_close).map(|hit| hit.id).collect()
    }

    pub fn is_empty(&self, team: &str) -> bool {
        self.teams.get(team).is_none_or(Index::is_empty)
    }

    pub fn newest_first(&self, team: &str) -> Vec<Code> {
        self.teams.get(team).map(Index::newest_first).unwrap_or_default()
    }

    /// Some of the questions that have no meaning yet, as many as one call should take.
    pub fn unembedded(&self) -> Vec<(Code, String)> {
        self.teams.values().flat_map(Index::unembedded).take(32).collect()
    }
}
