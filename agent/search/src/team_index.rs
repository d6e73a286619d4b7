//! One team's saved questions, searched by the cosine of their terms, each weighted by how rare it
//! is, and by their embeddings where both sides have one.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use handraise_protocol::Code;
use jiff::Timestamp;

use crate::similarity::{Term, terms};
use crate::{Embedding, Revision, SearchText};

/// How alike two questions must be by their words alone for one to be offered for the other.
const MIN_BY_WORDS: f32 = 0.45;
/// The weight of word matches beside embeddings. Words tell names and numbers apart better.
const WORDS_SHARE: f32 = 0.15;
/// All lengths are computed again once one question in this many has come or gone. Until then the
/// weights behind them have hardly changed.
const DRIFT: usize = 20;

#[derive(Default)]
pub(super) struct TeamIndex {
    /// The indexed questions. One that is retired or reworded leaves its slot empty.
    slots: Vec<Option<Entry>>,
    places: HashMap<Code, usize>,
    /// The slots that hold each term, in ascending order.
    postings: HashMap<Term, Vec<u32>>,
    /// Each slot's length as a vector. They depend on every other question.
    lengths: Vec<f32>,
    /// How many questions have come or gone since all lengths were computed.
    drift: usize,
    unembedded: BTreeSet<usize>,
}

struct Entry {
    id: Code,
    question: String,
    saved_at: Timestamp,
    expires: Option<Timestamp>,
    embedding: Option<Embedding>,
}

#[derive(Clone, Copy)]
pub struct Hit {
    pub id: Code,
    /// How similar the question is to the one searched for. The maximum is 1.
    pub similarity: f32,
    /// How far the similarity is above the threshold, which differs with and without embeddings.
    margin: f32,
}

impl Hit {
    pub fn is_close(&self) -> bool {
        self.margin >= 0.0
    }
}

impl TeamIndex {
    pub fn put(&mut self, Revision { id, saved, embedding, .. }: Revision) {
        let entry = saved.map(|saved| Entry {
            id,
            question: saved.question,
            saved_at: saved.saved_at,
            expires: saved.expires,
            embedding,
        });
        let old =
            self.places.remove(&id).and_then(|place| Some((place, self.slots[place].take()?)));
        let kept = old
            .as_ref()
            .filter(|(_, old)| entry.as_ref().is_some_and(|new| new.question == old.question));
        let kept = kept.map(|(place, _)| *place);
        if let Some((place, old)) = old {
            self.unembedded.remove(&place);
            if kept.is_none() {
                self.drift += 1;
                for term in terms(&old.question) {
                    let holders = self.postings.entry(term).or_default();
                    if let Ok(at) = holders.binary_search(&(place as u32)) {
                        holders.remove(at);
                    }
                }
            }
        }
        let Some(entry) = entry else { return };
        let place = kept.unwrap_or_else(|| self.add_slot(&entry.question));
        self.unembedded.extend(entry.embedding.is_none().then_some(place));
        self.places.insert(id, place);
        self.slots[place] = Some(entry);
    }

    fn add_slot(&mut self, question: &str) -> usize {
        let (place, mut square) = (self.slots.len(), 0.0_f32);
        for term in terms(question) {
            let holders = self.postings.entry(term).or_default();
            holders.push(place as u32);
            let count = holders.len();
            square += self.weight(term, count);
        }
        self.slots.push(None);
        self.lengths.push(square.sqrt());
        self.drift += 1;
        place
    }

    /// A term's weight, squared. It is smoothed so that in a small index no word counts as rare.
    fn weight(&self, term: Term, holders: usize) -> f32 {
        term.weight() * ((self.places.len() + 10) as f32 / (holders + 2) as f32).ln()
    }

    pub fn reweigh_if_drifted(&mut self) {
        if self.drift * DRIFT > self.places.len() {
            self.reweigh();
        }
    }

    pub fn reweigh(&mut self) {
        if std::mem::take(&mut self.drift) == 0 {
            return;
        }
        let mut squares = vec![0.0; self.slots.len()];
        for (term, holders) in &self.postings {
            let weight = self.weight(*term, holders.len());
            holders.iter().for_each(|place| squares[*place as usize] += weight);
        }
        self.lengths = squares.into_iter().map(f32::sqrt).collect();
    }

    pub fn search(
        &self,
        text: &SearchText,
        min_similarity: f32,
        at: Option<Timestamp>,
        most: usize,
    ) -> Vec<Hit> {
        let (mut shared, mut square) = (vec![0.0_f32; self.slots.len()], 0.0_f32);
        for term in &text.terms {
            let holders = self.postings.get(term).map_or(&[][..], Vec::as_slice);
            let weight = self.weight(*term, holders.len());
            square += weight;
            holders.iter().for_each(|place| shared[*place as usize] += weight);
        }
        let length = square.sqrt();
        let hit = |(place, entry): (usize, &Option<Entry>)| {
            let entry = entry
                .as_ref()
                .filter(|entry| entry.expires.zip(at).is_none_or(|(end, at)| at < end))?;
            let lengths = (length * self.lengths[place]).max(f32::MIN_POSITIVE);
            let by_words = (shared[place] / lengths).min(1.0);
            let by_embedding = text
                .embedding
                .zip(entry.embedding.as_ref())
                .and_then(|(own, other)| own.cosine(other));
            let (similarity, least) = match by_embedding {
                Some(cosine) => (cosine + WORDS_SHARE * (by_words - cosine), min_similarity),
                None => (by_words, MIN_BY_WORDS),
            };
            (similarity > 0.0).then_some(Hit {
                id: entry.id,
                similarity,
                margin: similarity - least,
            })
        };
        let mut hits: Vec<_> = self.slots.iter().enumerate().filter_map(hit).collect();
        let order = |a: &Hit, b: &Hit| b.margin.total_cmp(&a.margin).then(a.id.cmp(&b.id));
        if most < hits.len() {
            hits.select_nth_unstable_by(most, order);
            hits.truncate(most);
        }
        hits.sort_by(order);
        hits
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub fn newest_first(&self) -> Vec<Code> {
        let mut entries: Vec<_> = self.slots.iter().flatten().collect();
        entries.sort_by_key(|entry| Reverse(entry.saved_at));
        entries.into_iter().map(|entry| entry.id).collect()
    }

    pub fn unembedded(&self) -> impl Iterator<Item = (Code, String)> {
        let entries = self.unembedded.iter().flat_map(|place| &self.slots[*place]);
        entries.map(|entry| (entry.id, entry.question.clone()))
    }
}
