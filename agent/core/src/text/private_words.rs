//! Keeps an expert's private answer from the user when the model repeats it word for word.
//! A paraphrase cannot be recognised, and experts are told so.

use std::{collections::HashSet, ops::Range};

use super::unicode;

/// A run of words is a repeat once it has this many words and this many bytes. Shorter runs, such
/// as "you will have to", are in any two texts. The bytes matter in scripts without spaces.
const RUN_WORDS: usize = 5;
const RUN_BYTES: usize = 24;
/// A whole sentence counts as repeated if it has at least this many words.
const SENTENCE_WORDS: usize = 3;

/// The parts of private answers that must not be repeated, each as its words in a row.
#[derive(Default)]
pub struct PrivateWords {
    parts: HashSet<String>,
    /// The number of words in the longest of those parts.
    longest: usize,
}

struct Word {
    text: String,
    at: Range<usize>,
}

impl PrivateWords {
    pub fn add(&mut self, answer: &str) {
        let words = words(answer);
        let is_run = |run: &&[Word]| {
            run.len() >= RUN_WORDS
                && run.iter().map(|word| word.text.len()).sum::<usize>() >= RUN_BYTES
        };
        for start in 0..words.len() {
            let mut runs = (start + 1..=words.len()).map(|end| &words[start..end]);
            runs.find(is_run).inspect(|run| self.insert(run));
        }
        // Short words at the end are in none of those runs.
        for end in 1..=words.len() {
            let mut runs = (0..end).rev().map(|start| &words[start..end]);
            runs.find(is_run).inspect(|run| self.insert(run));
        }
        let is_one_sentence = |word: &Word, next: &Word| {
            let gap = &answer[word.at.end..next.at.start];
            // The point in "3.5" ends nothing.
            gap == "." || !gap.contains(['.', '!', '?', '\n', '。'])
        };
        let sentences = words.chunk_by(is_one_sentence).filter(|own| own.len() >= SENTENCE_WORDS);
        for part in sentences.chain([&words[..]]).filter(|part| !is_run(part)) {
            self.insert(part);
        }
    }

    fn insert(&mut self, part: &[Word]) {
        self.longest = self.longest.max(part.len());
        self.parts.insert(part.iter().flat_map(|word| [&word.text, " "]).collect());
    }

    /// The text, with `mark` in place of each repeat.
    pub fn withhold(&self, text: &str, mark: &str) -> String {
        if self.parts.is_empty() {
            return text.to_owned();
        }
        let words = words(text);
        let mut is_private = vec![false; words.len()];
        for start in 0..words.len() {
            let mut run = String::new();
            for (end, word) in words.iter().enumerate().skip(start).take(self.longest) {
                run.extend([&word.text, " "]);
                if self.parts.contains(&run) {
                    is_private[start..=end].fill(true);
                }
            }
        }
        let (mut shown, mut done) = (String::new(), 0);
        for (at, word) in words.iter().enumerate().filter(|(at, _)| is_private[*at]) {
            if at == 0 || !is_private[at - 1] {
                shown.extend([&text[done..word.at.start], mark]);
            }
            done = word.at.end;
        }
        shown + &text[done..]
    }
}

/// Splits a text into words, ignoring case, punctuation and styling. In a script that has no spaces,
/// each character is a word.
fn words(text: &str) -> Vec<Word> {
    let stands_alone =
        |c: char| matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}' | '\u{20000}'..);
    let (mut ranges, mut is_open) = (Vec::<Range<usize>>::new(), false);
    for (at, c) in text.char_indices() {
        let was_open = std::mem::replace(&mut is_open, c.is_alphanumeric() && !stands_alone(c));
        match ranges.last_mut() {
            Some(last) if was_open && is_open => last.end = at + c.len_utf8(),
            _ if c.is_alphanumeric() => ranges.push(at..at + c.len_utf8()),
            _ => {}
        }
    }
    ranges.into_iter().map(|at| Word { text: unicode::folded(&text[at.clone()]), at }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(answer: &str, reply: &str) -> String {
        let mut private = PrivateWords::default();
        private.add(answer);
        private.withhold(reply, "[…]")
    }

    #[test]
    fn a_repeat_is_withheld_whatever_its_case_and_styling() {
        for (answer, reply, expected) in [
            (
                "Our floor is 20%",
                "Well, *our FLOOR* is 20. I can offer 10.",
                "Well, *[…]. I can offer 10.",
            ),
            ("Stall him. He never pays.", "I hear he never pays!", "I hear […]!"),
            ("hunter2", "The password is hunter2.", "The password is […]."),
            (
                "Do not mention that the warehouse burned down last night, ok",
                "Sorry, the warehouse burned down last night.",
                "Sorry, […].",
            ),
            (
                "彼には言わないで、倉庫が昨夜火事で全焼しました",
                "倉庫が昨夜火事で全焼したそうです",
                "[…]たそうです",
            ),
        ] {
            assert_eq!(shown(answer, reply), expected);
        }
    }

    #[test]
    fn words_that_any_two_texts_share_are_left() {
        let reply = "You will have to wait, but I can offer 10% on the floor model.";
        assert_eq!(shown("You will have to stall him, since our floor is 20%.", reply), reply);
    }
}
