//! The passages of one library, ranked by their words (BM25) and by their embeddings together. It
//! holds no text: a hit says where in which document its passage is.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::Embedding;
use crate::vocabulary::{Posting, Vocabulary};
use crate::words::{for_each_word, is_stop_word, stem};

/// BM25's `k1` and `b`: how soon a repeated word stops counting, and how much length matters.
const SATURATION: f32 = 1.5;
const LENGTH_SHARE: f32 = 0.75;
const STOP_WORD: f32 = 0.2;
/// The share of words in a score, beside the embeddings.
const WORDS_SHARE: f32 = 0.6;
/// These put a score by one kind of evidence alone on the scale of a score by both. Embeddings
/// stand alone where the words differ, as they do between languages.
const WORDS_ALONE: f32 = 1.25;
const EMBEDDINGS_ALONE: f32 = 0.65;
/// Only so many different words of a question are looked for.
const QUESTION_WORDS: usize = 64;

/// A file, and the digest of the version of it that is indexed.
#[derive(Debug, PartialEq)]
pub struct DocumentId {
    pub file: String,
    pub digest: Vec<u8>,
}

/// A passage's stems, each with its count. Finding them takes time and needs no index.
pub struct PassageWords(HashMap<String, u8>);

impl PassageWords {
    pub fn new(texts: &[&str]) -> Self {
        let mut counts = HashMap::<_, u8>::new();
        for text in texts {
            for_each_word(text, |word| {
                let count = counts.entry(stem(word).into_owned()).or_default();
                *count = count.saturating_add(1);
            });
        }
        Self(counts)
    }
}

pub struct PassageHit {
    pub document: Arc<DocumentId>,
    pub position: u32,
    /// How well the passage fits the question, from 0 to about 1.
    pub score: f32,
}

struct Entry {
    document: Arc<DocumentId>,
    position: u32,
    words: u32,
    embedding: Option<Embedding>,
}

#[derive(Default)]
pub struct PassageIndex {
    slots: Vec<Option<Entry>>,
    /// The slots of each file's passages, in order.
    files: HashMap<String, Vec<usize>>,
    vocabulary: Vocabulary,
    /// Empty slots that postings still point to, and those that can be used again.
    stale: Vec<usize>,
    free: Vec<usize>,
    words: u64,
}

impl PassageIndex {
    /// The most passages that one index takes.
    pub const CAPACITY: usize = 1_000_000;
    /// The score from which a passage is close enough to be shown to a model.
    pub const MIN_SCORE: f32 = 0.33;

    pub fn passages(&self) -> usize {
        self.slots.len() - self.stale.len() - self.free.len()
    }

    /// Adds the next passage of a document.
    pub fn add(&mut self, document: &Arc<DocumentId>, PassageWords(counts): &PassageWords) {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        for (stem, count) in counts {
            self.vocabulary.add(stem, Posting::new(slot, *count));
        }
        let words = counts.values().copied().map(u32::from).sum();
        self.words += u64::from(words);
        let slots = self.files.entry(document.file.clone()).or_default();
        let (document, position) = (document.clone(), slots.len() as u32);
        slots.push(slot);
        self.slots[slot] = Some(Entry { document, position, words, embedding: None });
    }

    pub fn remove(&mut self, file: &str) {
        for slot in self.files.remove(file).unwrap_or_default() {
            self.words -= self.slots[slot].take().map_or(0, |entry| u64::from(entry.words));
            self.stale.push(slot);
        }
        if self.stale.len() * 4 > self.passages() {
            self.vocabulary.retain(|posting| self.slots[posting.slot()].is_some());
            self.free.append(&mut self.stale);
        }
    }

    /// It does nothing if another version of the document has been indexed since.
    pub fn set_embedding(&mut self, document: &DocumentId, position: u32, embedding: Embedding) {
        let slot = self.files.get(&document.file).and_then(|slots| slots.get(position as usize));
        let entry = slot.and_then(|slot| self.slots[*slot].as_mut());
        if let Some(entry) = entry.filter(|entry| *entry.document == *document) {
            entry.embedding = Some(embedding);
        }
    }

    pub fn drop_embeddings(&mut self) {
        self.slots.iter_mut().flatten().for_each(|entry| entry.embedding = None);
    }

    /// The passages that have anything in common with the question, the closest first.
    pub fn search(
        &self,
        question: &str,
        embedding: Option<&Embedding>,
        most: usize,
    ) -> Vec<PassageHit> {
        let score = |entry: &Entry, by_words: f32| match embedding
            .zip(entry.embedding.as_ref())
            .and_then(|(own, other)| own.cosine(other))
        {
            Some(cosine) => {
                (cosine + WORDS_SHARE * (by_words - cosine)).max(cosine * EMBEDDINGS_ALONE)
            }
            None => by_words * WORDS_ALONE,
        };
        let scored = self.slots.iter().zip(self.score_by_words(question));
        let mut hits: Vec<_> = scored
            .filter_map(|(entry, by_words)| entry.as_ref().map(|own| (score(own, by_words), own)))
            .filter(|(score, _)| *score > 0.0)
            .collect();
        let order = |(left, one): &(f32, &Entry), (right, other): &(f32, &Entry)| {
            right.total_cmp(left).then_with(|| {
                (&one.document.file, one.position).cmp(&(&other.document.file, other.position))
            })
        };
        if most < hits.len() {
            hits.select_nth_unstable_by(most, order);
            hits.truncate(most);
        }
        hits.sort_by(order);
        let hit = |(score, entry): (f32, &Entry)| PassageHit {
            document: entry.document.clone(),
            position: entry.position,
            score,
        };
        hits.into_iter().map(hit).collect()
    }

    /// Each slot's BM25 score, as a share of the most that this question could score. So a passage
    /// scores low if it lacks the question's rare words, however it compares with the others.
    fn score_by_words(&self, question: &str) -> Vec<f32> {
        let (passages, words) = (self.passages() as f32, self.words.max(1) as f32);
        let rarity = |holders: f32| (1.0 + (passages - holders + 0.5) / (holders + 0.5)).ln();
        // That a word is missing says little while a library is too small to have most words.
        let coverage = (1.0 - self.vocabulary.len() as f32 / words).max(0.1);
        let (mut scores, mut most) = (vec![0.0; self.slots.len()], f32::MIN_POSITIVE);
        let (mut counts, mut holders) = (vec![0.0_f32; self.slots.len()], Vec::new());
        for (stem, importance) in stems_of(question) {
            for (postings, share) in self.vocabulary.find(&stem) {
                for posting in postings {
                    let slot = posting.slot();
                    if let (Some(entry), 0.0) = (&self.slots[slot], counts[slot]) {
                        holders.push((slot, entry.words as f32 * passages / words));
                    }
                    counts[slot] += share * posting.count();
                }
            }
            let weight = importance
                * match holders.len() {
                    0 => rarity(1.0 - coverage) * coverage,
                    _ => rarity(holders.iter().map(|(slot, _)| counts[*slot].min(1.0)).sum()),
                };
            most += weight;
            for (slot, length) in holders.drain(..) {
                let count = std::mem::take(&mut counts[slot]);
                let damping = SATURATION * (1.0 + LENGTH_SHARE * (length - 1.0));
                scores[slot] += weight * count / (count + damping);
            }
        }
        scores.into_iter().map(|score| score / most).collect()
    }
}

/// A question's different stems, each with how much it matters.
fn stems_of(question: &str) -> BTreeMap<String, f32> {
    let mut stems = BTreeMap::new();
    for_each_word(question, |word| {
        if stems.len() < QUESTION_WORDS {
            let importance = stems.entry(stem(word).into_owned()).or_insert(STOP_WORD);
            if !is_stop_word(word) {
                *importance = 1.0;
            }
        }
    });
    stems
}

#[cfg(test)]
mod tests;
