//! The stems of a library, and the passages that hold each. A stem also finds its relatives, so that
//! German compounds and endings match without anyone naming a language.

use std::collections::HashMap;

use memchr::{memchr, memmem, memrchr};

use crate::words::{german_root, stem};

/// How much a relative counts beside the stem itself: a longer word that contains it or has another
/// ending, and a word that is its first or last part.
const LONGER: f32 = 0.7;
const PART: f32 = 0.5;
/// Shorter runs of letters turn up in too many words by chance.
const SHORTEST_ROOT: usize = 5;
const SHORTEST_PART: usize = 4;

/// A passage that holds a stem, and how often it does, in four bytes.
#[derive(Clone, Copy)]
pub(crate) struct Posting(u32);

impl Posting {
    pub fn new(slot: usize, count: u8) -> Self {
        Self((slot as u32) << 8 | u32::from(count))
    }

    pub fn slot(self) -> usize {
        (self.0 >> 8) as usize
    }

    pub fn count(self) -> f32 {
        f32::from(self.0 as u8)
    }
}

#[derive(Default)]
pub(crate) struct Vocabulary {
    postings: HashMap<Box<str>, Vec<Posting>>,
    /// Every stem with a line break before it, so that one scan finds those that contain a root.
    stems: String,
}

impl Vocabulary {
    pub fn len(&self) -> usize {
        self.postings.len()
    }

    pub fn add(&mut self, stem: &str, posting: Posting) {
        if let Some(postings) = self.postings.get_mut(stem) {
            // Doubling would leave a large library with megabytes unused.
            if postings.len() == postings.capacity() {
                postings.reserve_exact(postings.len() / 4 + 2);
            }
            return postings.push(posting);
        }
        self.postings.insert(stem.into(), vec![posting]);
        self.stems.extend(["\n", stem]);
    }

    pub fn retain(&mut self, is_kept: impl Fn(Posting) -> bool) {
        self.postings.retain(|_, postings| {
            postings.retain(|posting| is_kept(*posting));
            !postings.is_empty()
        });
        self.stems = self.postings.keys().flat_map(|stem| ["\n", stem]).collect();
    }

    /// The postings of a stem and of its relatives, each with how much it counts.
    pub fn find(&self, stem: &str) -> Vec<(&[Posting], f32)> {
        let own = self.postings.get(stem);
        let mut found = Vec::from_iter(own.map(|postings| (postings.as_slice(), 1.0)));
        // Pairs of characters and numbers have no relatives.
        if stem.bytes().all(|byte| byte.is_ascii_lowercase()) {
            let longer = self.longer_than(stem).into_iter().map(|other| (other, LONGER));
            let parts = own.is_none().then(|| self.parts_of(stem)).into_iter().flatten();
            let postings = |(other, share): (&str, _)| Some((&**self.postings.get(other)?, share));
            found.extend(longer.filter_map(postings));
            found.extend(parts.flatten().map(|postings| (postings, PART)));
        }
        found
    }

    /// For "antrag", these are such as "antragen" and "urlaubsantrag".
    fn longer_than(&self, stem: &str) -> Vec<&str> {
        let (root, all) = (german_root(stem), self.stems.as_bytes());
        let is_short = root.len() < SHORTEST_ROOT;
        let sought = if is_short { format!("\n{root}") } else { root.to_string() };
        let around = |at: usize| {
            let start = memrchr(b'\n', &all[..=at]).map_or(0, |before| before + 1);
            &self.stems[start..memchr(b'\n', &all[start..]).map_or(all.len(), |end| start + end)]
        };
        let mut found: Vec<_> = memmem::find_iter(all, &sought).map(around).collect();
        found.retain(|other| *other != stem && (!is_short || german_root(other) == root));
        found.dedup();
        found
    }

    /// For "urlaubstag", these are the postings of "urlaub" and "tage".
    fn parts_of(&self, word: &str) -> [Option<&[Posting]>; 2] {
        let postings = |part: &str| {
            let known = |form: &str| self.postings.get(&*stem(form)).map(Vec::as_slice);
            // The stem of a compound may have lost the last letter of its last part.
            known(part).or_else(|| known(&format!("{part}e")))
        };
        let lengths = || (SHORTEST_PART.max(word.len() / 3)..word.len().saturating_sub(1)).rev();
        let first = lengths().find_map(|length| postings(&word[..length]));
        let last = lengths().find_map(|length| postings(&word[word.len() + 1 - length..]));
        [first, last]
    }
}
