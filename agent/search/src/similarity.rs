//! How alike two questions are: by their words, and by their embeddings where a model has given those.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use base64::{Engine, engine::general_purpose::STANDARD};
use handraise_protocol::saved::Wording;
use serde::{Deserialize, Serialize};

use crate::words;

/// The weight of a trigram relative to a whole word. Trigrams catch typing slips, compounds, and
/// languages that the stemmer does not know.
const TRIGRAM: f32 = 0.7;
/// How alike two questions must be to be shown together.
const SAME_WORDS: f32 = 0.55;
const SAME_EMBEDDING: f32 = 0.75;
/// One model gives a sentence very nearly the same embedding each time.
const SAME_MODEL: f32 = 0.98;

/// A word's stem or a run of three letters. The lowest bit says which.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Term(u64);

impl Term {
    fn new(text: impl Hash, is_word: bool) -> Self {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        Self(hasher.finish() << 1 | u64::from(is_word))
    }

    /// The term's weight, squared as the cosine needs it.
    pub fn weight(self) -> f32 {
        if self.0 & 1 == 1 { 1.0 } else { TRIGRAM * TRIGRAM }
    }
}

pub(super) fn terms(text: &str) -> BTreeSet<Term> {
    let mut terms = BTreeSet::new();
    words::for_each_word(&text[..text.floor_char_boundary(Wording::MAX_QUESTION)], |word| {
        let letters: Vec<_> = [' '].into_iter().chain(word.chars()).chain([' ']).collect();
        terms.insert(Term::new(words::stem(word), true));
        terms.extend(letters.windows(3).map(|three| Term::new(three, false)));
    });
    terms
}

/// A question, ready to be compared.
pub struct SearchText<'m> {
    pub(super) terms: BTreeSet<Term>,
    /// The length of its terms as a vector, if none counts as rare.
    length: f32,
    pub(super) embedding: Option<&'m Embedding>,
}

impl<'m> SearchText<'m> {
    pub fn new(text: &str, embedding: Option<&'m Embedding>) -> Self {
        let terms = terms(text);
        let length = terms.iter().map(|term| term.weight()).sum::<f32>().sqrt();
        Self { terms, length, embedding }
    }

    /// Whether the two ask much the same.
    pub fn resembles(&self, other: &SearchText) -> bool {
        let shared = self.terms.intersection(&other.terms).map(|term| term.weight()).sum();
        self.margin(other, shared) >= 0.0
    }

    /// How far the two are above the threshold for asking the same, given the weight of the terms
    /// that they share.
    fn margin(&self, other: &SearchText, shared: f32) -> f32 {
        match self.embedding.zip(other.embedding).and_then(|(own, other)| own.cosine(other)) {
            Some(cosine) => cosine - SAME_EMBEDDING,
            None => shared / (self.length * other.length).max(f32::MIN_POSITIVE) - SAME_WORDS,
        }
    }
}

/// Groups the questions that ask much the same, and gives their positions. Each joins the group whose
/// first question it is most like, so a group cannot drift from one subject to another.
pub fn group_alike(texts: &[SearchText]) -> Vec<Vec<usize>> {
    let mut groups = Vec::<Vec<usize>>::new();
    let mut groups_with = HashMap::<Term, Vec<usize>>::new();
    for (position, text) in texts.iter().enumerate() {
        let mut shared = vec![0.0; groups.len()];
        for term in &text.terms {
            let holders = groups_with.get(term).into_iter().flatten();
            holders.for_each(|group| shared[*group] += term.weight());
        }
        let margins =
            groups.iter().zip(shared).map(|(group, shared)| text.margin(&texts[group[0]], shared));
        match margins.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((closest, margin)) if margin >= 0.0 => groups[closest].push(position),
            _ => {
                let new = groups.len();
                text.terms.iter().for_each(|term| groups_with.entry(*term).or_default().push(new));
                groups.push(vec![position]);
            }
        }
    }
    groups
}

/// An embedding, a byte for each dimension.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub struct Embedding {
    values: Vec<i8>,
    length: f32,
}

impl Embedding {
    pub fn new(embedding: &[f32]) -> Self {
        let largest =
            embedding.iter().fold(f32::MIN_POSITIVE, |largest, value| value.abs().max(largest));
        Self::of(embedding.iter().map(|value| (127.0 * value / largest).round() as i8).collect())
    }

    fn of(values: Vec<i8>) -> Self {
        Self { length: (dot(&values, &values) as f32).sqrt(), values }
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self::of(bytes.iter().map(|byte| *byte as i8).collect())
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.values.iter().map(|value| *value as u8).collect()
    }

    /// Whether two embeddings of one sentence come from the same model.
    pub fn is_of_same_model_as(&self, other: &Self) -> bool {
        self.cosine(other) >= Some(SAME_MODEL)
    }

    /// Returns the cosine similarity, or `None` if the two cannot be from the same model.
    pub fn cosine(&self, other: &Self) -> Option<f32> {
        let lengths = self.length * other.length;
        (self.values.len() == other.values.len() && lengths > 0.0)
            .then(|| dot(&self.values, &other.values) as f32 / lengths)
    }
}

fn dot(left: &[i8], right: &[i8]) -> i32 {
    left.iter().zip(right).map(|(left, right)| i32::from(*left) * i32::from(*right)).sum()
}

impl From<Embedding> for String {
    fn from(embedding: Embedding) -> Self {
        STANDARD.encode(embedding.bytes())
    }
}

impl From<String> for Embedding {
    fn from(text: String) -> Self {
        Self::from_bytes(&STANDARD.decode(text).unwrap_or_default())
    }
}

/// What one call to an embeddings model gave.
#[derive(Clone, Debug, PartialEq)]
pub struct Embeddings {
    /// The embedding of a fixed sentence. It identifies the model, since some servers ignore its
    /// name.
    pub probe: Embedding,
    pub texts: Vec<(String, Embedding)>,
}

impl Embeddings {
    pub fn of(&self, text: &str) -> Option<&Embedding> {
        self.texts.iter().find(|(own, _)| own == text).map(|(_, embedding)| embedding)
    }

    pub fn is_by(&self, probe: &Embedding) -> bool {
        self.probe.is_of_same_model_as(probe)
    }
}
