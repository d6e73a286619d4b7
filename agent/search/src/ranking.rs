//! Ranks saved answers for a question, and decides which are close enough to be offered. An answer
//! is judged by its phrasings together, and one with a single phrasing by that alone.
//!
//! The figures here were tuned on the data that `benches/answers.rs` names.

use handraise_protocol::Code;

/// How alike two questions must be by their words alone for one to be offered for the other.
const MIN_BY_WORDS: f32 = 0.45;
/// What is added to that for an answer with many phrasings, among which some words match by chance.
const MORE_BY_WORDS: f32 = 0.07;
/// The weight of word matches beside embeddings. Words tell names and numbers apart better.
const WORDS_SHARE: f32 = 0.15;
/// How much nearer an answer counts if it has many phrasings with embeddings. Their blend is surer
/// evidence than one question is, so the same `min_similarity` would be too strict for it.
const TRUST: f32 = 0.2;
/// How many answers are judged by a blend of their phrasings, and how many phrasings are blended.
const BLENDED_ANSWERS: usize = 8;
const BLENDED_PHRASINGS: usize = 16;
/// A question that no answer fits is about as far from several of them. So the best answer may be
/// at most this share as far away as the third best. The second may be a near copy of the best.
const STANDS_OUT: f32 = 0.75;

/// How alike a question is to a phrasing, or to a blend of them.
#[derive(Clone, Copy)]
pub(super) struct Likeness {
    pub by_words: f32,
    /// There is none unless both sides have an embedding.
    pub by_embedding: Option<f32>,
}

impl Likeness {
    pub fn similarity(self) -> f32 {
        let Self { by_words, by_embedding } = self;
        by_embedding.map_or(by_words, |cosine| cosine + WORDS_SHARE * (by_words - cosine))
    }
}

/// The phrasings of a team's answers, as one question sees them. Each has a number.
pub(super) trait Phrasings {
    /// A phrasing's id and its likeness to the question, unless it has expired.
    fn compared(&self, phrasing: u32) -> Option<(Code, Likeness)>;
    /// The squared length of the weighted sum of these phrasings, each taken as a vector of length 1.
    fn square_of_sum(&self, weighted: &[(u32, f32)]) -> Likeness;
}

/// An answer that a search has found.
#[derive(Clone, Copy)]
pub struct Hit {
    /// Its phrasing that is most like the question.
    pub id: Code,
    /// How similar its phrasings are to the question. The maximum is 1.
    pub similarity: f32,
    /// How many phrasings it has.
    pub phrasings: usize,
    /// Whether it is close enough to be offered.
    pub is_close: bool,
}

struct Candidate<'a> {
    id: Code,
    phrasings: &'a [u32],
    /// How many of them have not expired.
    count: usize,
    is_by_embedding: bool,
    similarity: f32,
}

impl Candidate<'_> {
    /// It is 0 for one phrasing, and nears 1 with many.
    fn breadth(&self) -> f32 {
        1.0 - 1.0 / self.count as f32
    }
}

pub(super) struct Ranking<'a, P> {
    pub phrasings: &'a P,
    pub min_similarity: f32,
}

impl<P: Phrasings> Ranking<'_, P> {
    /// The best of these answers, each of which is given as its phrasings.
    pub fn best<'a>(&self, answers: impl Iterator<Item = &'a [u32]>, most: usize) -> Vec<Hit> {
        let mut found: Vec<_> = answers.filter_map(|answer| self.by_nearest(answer)).collect();
        let order = |a: &Candidate, b: &Candidate| {
            let margin = |own: &Candidate| self.margin(own.similarity, own.is_by_embedding);
            margin(b).total_cmp(&margin(a)).then(a.id.cmp(&b.id))
        };
        keep_first(&mut found, most.max(BLENDED_ANSWERS), order);
        for candidate in found.iter_mut().take(BLENDED_ANSWERS).filter(|own| own.count > 1) {
            // One more phrasing never makes an answer less similar than its nearest one.
            candidate.similarity = self.by_blend(candidate).max(candidate.similarity);
        }
        found.sort_by(order);
        found.iter().take(most).map(|candidate| self.judge(candidate, &found)).collect()
    }

    /// How far a similarity is above its threshold, which differs with and without embeddings.
    fn margin(&self, similarity: f32, is_by_embedding: bool) -> f32 {
        similarity - if is_by_embedding { self.min_similarity } else { MIN_BY_WORDS }
    }

    fn by_nearest<'a>(&self, phrasings: &'a [u32]) -> Option<Candidate<'a>> {
        let margin = |own: &Likeness| self.margin(own.similarity(), own.by_embedding.is_some());
        let mut count = 0;
        let (id, likeness) = phrasings
            .iter()
            .filter_map(|own| self.phrasings.compared(*own))
            .inspect(|_| count += 1)
            .filter(|(_, likeness)| likeness.similarity() > 0.0)
            .min_by(|(_, a), (_, b)| margin(b).total_cmp(&margin(a)))?;
        Some(Candidate {
            id,
            phrasings,
            count,
            is_by_embedding: likeness.by_embedding.is_some(),
            similarity: likeness.similarity(),
        })
    }

    /// The cosine of the question and a weighted sum of the answer's nearest phrasings. What they
    /// share adds up in that sum, and what only one of them says fades.
    fn by_blend(&self, candidate: &Candidate) -> f32 {
        let mut nearest: Vec<_> = (candidate.phrasings.iter())
            .filter_map(|own| Some((*own, self.phrasings.compared(*own)?.1)))
            .filter(|(_, likeness)| likeness.by_embedding.is_some() == candidate.is_by_embedding)
            .map(|(own, likeness)| (own, likeness.similarity()))
            .collect();
        keep_first(&mut nearest, BLENDED_PHRASINGS, |a, b| b.1.total_cmp(&a.1));
        let distance = |similarity: f32| (1.0 - similarity).max(f32::EPSILON);
        let weight = |similarity| (distance(candidate.similarity) / distance(similarity)).powi(2);
        let weighted: Vec<_> = nearest.iter().map(|(own, near)| (*own, weight(*near))).collect();
        let product: f32 = nearest.iter().map(|(_, near)| weight(*near) * near).sum();
        let mut square = self.phrasings.square_of_sum(&weighted);
        square.by_embedding = square.by_embedding.filter(|_| candidate.is_by_embedding);
        let cosine = (product / square.similarity().sqrt().max(f32::EPSILON)).min(1.0);
        let trust = if candidate.is_by_embedding { TRUST * candidate.breadth() } else { 0.0 };
        cosine + trust * (1.0 - cosine)
    }

    /// An answer with one phrasing need not stand out: where answers are saved one by one, those
    /// near it are often the same answer in other words.
    fn judge(&self, candidate: &Candidate, ranked: &[Candidate]) -> Hit {
        let &Candidate { id, similarity, count, is_by_embedding, .. } = candidate;
        let mut distances = (ranked.iter())
            .filter(|other| other.is_by_embedding == is_by_embedding)
            .map(|other| 1.0 - other.similarity);
        let stands_out = (distances.next().zip(distances.nth(1)))
            .is_none_or(|(best, third)| candidate.breadth() * best <= STANDS_OUT * third.max(0.01));
        let more = if is_by_embedding { 0.0 } else { MORE_BY_WORDS * candidate.breadth() };
        let is_close = stands_out && self.margin(similarity, is_by_embedding) >= more;
        Hit { id, similarity, phrasings: count, is_close }
    }
}

/// Keeps so many items, in this order, without sorting the rest.
fn keep_first<T>(items: &mut Vec<T>, most: usize, order: impl Fn(&T, &T) -> std::cmp::Ordering) {
    if most < items.len() {
        items.select_nth_unstable_by(most, &order);
        items.truncate(most);
    }
    items.sort_by(order);
}
