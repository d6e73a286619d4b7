//! What a question is about, loosely: enough to tell that the same person may know the answer to two.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::{Embedding, words};

/// How much of a question is looked at.
const LONGEST: usize = 512;
/// How alike two questions on one topic are at least.
const BY_WORDS: f32 = 0.25;
const BY_EMBEDDING: f32 = 0.45;

#[derive(Clone, Debug, Default)]
pub struct Topic {
    /// The hashes of the stems of the words that say something, in order.
    stems: Vec<u32>,
    embedding: Option<Embedding>,
}

impl Topic {
    pub fn new(question: &str, embedding: Option<Embedding>) -> Self {
        let (mut stems, hasher) = (BTreeSet::new(), BuildHasherDefault::<DefaultHasher>::default());
        words::for_each_word(&question[..question.floor_char_boundary(LONGEST)], |word| {
            stems.extend(
                (!words::is_stop_word(word)).then(|| hasher.hash_one(words::stem(word)) as u32),
            );
        });
        Self { stems: stems.into_iter().collect(), embedding }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        let embeddings = self.embedding.as_ref().zip(other.embedding.as_ref());
        if let Some(cosine) = embeddings.and_then(|(own, other)| own.cosine(other)) {
            return cosine >= BY_EMBEDDING;
        }
        let shared =
            self.stems.iter().filter(|stem| other.stems.binary_search(stem).is_ok()).count();
        shared > 0
            && shared as f32 >= BY_WORDS * ((self.stems.len() * other.stems.len()) as f32).sqrt()
    }
}
