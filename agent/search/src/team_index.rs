//! One team's saved questions, compared by the cosine of their terms, each weighted by how rare it
//! is, and by their embeddings. Questions with the same answer are that answer's phrasings.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use handraise_protocol::Code;
use handraise_protocol::saved::Phrasing;
use jiff::Timestamp;

use crate::ranking::{Hit, Likeness, Phrasings, Ranking};
use crate::similarity::{Term, terms};
use crate::{Embedding, Revision, SearchText};

/// All lengths are computed again once one question in this many has come or gone. Until then the
/// weights behind them have hardly changed.
const DRIFT: usize = 20;

#[derive(Default)]
pub(super) struct TeamIndex {
    /// The indexed questions. One that is retired or reworded leaves its slot empty.
    slots: Vec<Option<Entry>>,
    places: HashMap<Code, usize>,
    /// The slots that hold each answer's phrasings, in ascending order.
    answers: HashMap<AnswerKey, Vec<u32>>,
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
    answer: AnswerKey,
    saved_at: Timestamp,
    expires: Option<Timestamp>,
    embedding: Option<Embedding>,
}

/// Stands for an answer's text, which the index does not hold.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct AnswerKey(u64);

impl AnswerKey {
    fn of(answer: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        answer.split_whitespace().for_each(|word| word.hash(&mut hasher));
        Self(hasher.finish())
    }
}

impl TeamIndex {
    pub fn put(&mut self, Revision { id, saved, embedding, .. }: Revision) {
        let entry = saved.map(|saved| Entry {
            id,
            question: saved.question,
            answer: AnswerKey::of(&saved.answer),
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
            remove(&mut self.answers, old.answer, place);
            if kept.is_none() {
                self.drift += 1;
                for term in terms(&old.question) {
                    remove(&mut self.postings, term, place);
                }
            }
        }
        let Some(entry) = entry else { return };
        let place = kept.unwrap_or_else(|| self.add_slot(&entry.question));
        self.unembedded.extend(entry.embedding.is_none().then_some(place));
        self.places.insert(id, place);
        let phrasings = self.answers.entry(entry.answer).or_default();
        phrasings.insert(phrasings.partition_point(|own| (*own as usize) < place), place as u32);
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

    fn holders(&self, term: Term) -> &[u32] {
        self.postings.get(&term).map_or(&[], Vec::as_slice)
    }

    fn entries(&self, places: &[u32]) -> impl Iterator<Item = &Entry> {
        places.iter().flat_map(|place| &self.slots[*place as usize])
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
            let holders = self.holders(*term);
            let weight = self.weight(*term, holders.len());
            square += weight;
            holders.iter().for_each(|place| shared[*place as usize] += weight);
        }
        let length = square.sqrt();
        let compare = |(place, entry): (usize, &Option<Entry>)| {
            let entry = entry
                .as_ref()
                .filter(|entry| entry.expires.zip(at).is_none_or(|(end, at)| at < end))?;
            let lengths = (length * self.lengths[place]).max(f32::MIN_POSITIVE);
            let embeddings = text.embedding.zip(entry.embedding.as_ref());
            let likeness = Likeness {
                by_words: (shared[place] / lengths).min(1.0),
                by_embedding: embeddings.and_then(|(own, other)| own.cosine(other)),
            };
            Some((entry.id, likeness))
        };
        let slots = self.slots.iter().enumerate().map(compare).collect();
        Ranking { phrasings: &Compared { index: self, slots }, min_similarity }
            .best(self.answers.values().map(Vec::as_slice), most)
    }

    /// How many phrasings it holds in all.
    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// The first phrasing of each answer. The answer that was saved or added to last comes first.
    pub fn newest_first(&self) -> Vec<Code> {
        let dated = |places: &Vec<u32>| {
            let latest = self.entries(places).map(|entry| entry.saved_at).max()?;
            Some((Reverse(latest), places[0], self.entries(places).next()?.id))
        };
        let mut answers: Vec<_> = self.answers.values().filter_map(dated).collect();
        answers.sort_unstable();
        answers.into_iter().map(|(.., id)| id).collect()
    }

    /// The first so many phrasings of the answer with this text, and how many it has.
    pub fn phrasings(&self, answer: &str, most: usize) -> (Vec<Phrasing>, usize) {
        let places = self.answers.get(&AnswerKey::of(answer)).map_or(&[][..], Vec::as_slice);
        let phrasing = |entry: &Entry| Phrasing { id: entry.id, question: entry.question.clone() };
        (self.entries(places).take(most).map(phrasing).collect(), places.len())
    }

    pub fn unembedded(&self) -> impl Iterator<Item = (Code, String)> {
        let entries = self.unembedded.iter().flat_map(|place| &self.slots[*place]);
        entries.map(|entry| (entry.id, entry.question.clone()))
    }
}

/// Takes a slot off a list, and drops the list once it is empty.
fn remove<K: Eq + Hash>(lists: &mut HashMap<K, Vec<u32>>, key: K, place: usize) {
    let Some(list) = lists.get_mut(&key) else { return };
    if let Ok(at) = list.binary_search(&(place as u32)) {
        list.remove(at);
    }
    if list.is_empty() {
        lists.remove(&key);
    }
}

/// The index, with each slot's likeness to one question.
struct Compared<'a> {
    index: &'a TeamIndex,
    slots: Vec<Option<(Code, Likeness)>>,
}

impl Phrasings for Compared<'_> {
    fn compared(&self, phrasing: u32) -> Option<(Code, Likeness)> {
        self.slots[phrasing as usize]
    }

    fn square_of_sum(&self, weighted: &[(u32, f32)]) -> Likeness {
        let (index, mut sum, mut embeddings) = (self.index, BTreeMap::new(), Vec::new());
        for &(place, weight) in weighted {
            let Some(entry) = &index.slots[place as usize] else { continue };
            for term in terms(&entry.question) {
                *sum.entry(term).or_insert(0.0_f32) += weight / index.lengths[place as usize];
            }
            embeddings.extend(entry.embedding.as_ref().map(|embedding| (embedding, weight)));
        }
        let squares = (sum.into_iter())
            .map(|(term, value)| index.weight(term, index.holders(term).len()) * value * value);
        let products = embeddings.iter().flat_map(|(left, own)| {
            embeddings.iter().map(move |(right, other)| Some(own * other * left.cosine(right)?))
        });
        Likeness { by_words: squares.sum(), by_embedding: products.sum() }
    }
}
