//! Joins a PDF's lines into paragraphs, and mends the words that were hyphenated at their ends.

use std::collections::HashSet;

use super::page::{Line, WIDE_GAP};
use crate::{
    Unreadable,
    characters::clean,
    sections::{Gap, Sections},
};

const HYPHENS: [char; 2] = ['-', '\u{2010}'];
const SOFT_HYPHEN: char = '\u{ad}';
const BULLETS: [char; 8] = ['•', '◦', '▪', '●', '○', '■', '–', '-'];

/// The words that a document has in one piece, in lower case.
pub(super) struct Words(HashSet<String>);

impl Words {
    pub fn of<'a>(lines: impl Iterator<Item = &'a Line>) -> Self {
        let (mut words, mut after_hyphen) = (HashSet::new(), false);
        for line in lines {
            let text = clean(&line.text).to_lowercase();
            let all = text.split(|character: char| !character.is_alphabetic() && character != '-');
            words.extend(all.skip(after_hyphen.into()).map(str::to_owned));
            after_hyphen = line.text.ends_with(HYPHENS);
        }
        Self(words)
    }

    /// Whether "self-" and "service" are written with the hyphen, to judge by the rest of the document.
    fn keep_hyphen(&self, first: &str, second: &str) -> bool {
        let has = |parts: &[&str]| self.0.contains(&clean(&parts.concat()).to_lowercase());
        let is_compound = first.chars().count() == 1
            || has(&[first, "-", second])
            || (has(&[first]) && has(&[second]));
        is_compound && !has(&[first, second])
    }
}

pub(super) fn write(
    lines: &[Line],
    words: &Words,
    sections: &mut Sections,
) -> Result<(), Unreadable> {
    let spacing =
        |above: &Line, below: &Line| (above.baseline - below.baseline) / above.size.max(below.size);
    let spacings = lines.windows(2).map(|pair| spacing(&pair[0], &pair[1]));
    let usual = spacings.filter(|&spacing| spacing > 1.0).fold(2.4, f32::min);
    let same_paragraph = |above: &Line, below: &Line| {
        let is_close = (0.0..usual * 1.25).contains(&spacing(above, below))
            && (above.size / below.size - 1.0).abs() < 0.15;
        // A sentence also goes on at the top of the next column.
        is_close
            || (is_long(above)
                && !above.text.ends_with(['.', ':', '!', '?'])
                && below.text.starts_with(char::is_lowercase))
    };
    for paragraph in lines.chunk_by(same_paragraph) {
        let widest = paragraph.iter().map(|line| line.end - line.start).fold(0.0, f32::max);
        sections.gap(Gap::Paragraph);
        for (index, line) in paragraph.iter().enumerate() {
            let (text, gap) = match paragraph.get(index + 1) {
                Some(next) => join(line, next, line.end - line.start > 0.75 * widest, words),
                None => (line.text.as_str(), Gap::Paragraph),
            };
            match text.strip_prefix(BULLETS).filter(|rest| rest.starts_with(' ')) {
                Some(item) => sections.words(&format!("-{item}"))?,
                None => sections.words(text)?,
            }
            sections.gap(gap);
        }
    }
    Ok(())
}

fn is_long(line: &Line) -> bool {
    line.end - line.start > 12.0 * line.size
}

/// What to write of `line`, and what comes between it and the next.
fn join<'a>(line: &'a Line, next: &Line, is_full: bool, words: &Words) -> (&'a str, Gap) {
    let (text, is_letter) = (line.text.as_str(), char::is_alphabetic);
    let next_word = next.text.split(|character| !is_letter(character)).next().unwrap_or_default();
    if text.ends_with(SOFT_HYPHEN) {
        return (text, Gap::None);
    }
    if let Some(stem) =
        text.strip_suffix(HYPHENS).filter(|stem| stem.ends_with(char::is_alphanumeric))
    {
        let first = stem.rsplit(|character| !is_letter(character)).next().unwrap_or_default();
        return match next_word {
            // As in "pre- and post-sales".
            "and" | "or" | "und" | "oder" => (text, Gap::Space),
            _ if first.is_empty() || !next_word.starts_with(char::is_lowercase) => {
                (text, Gap::None)
            }
            _ => (if words.keep_hyphen(first, next_word) { text } else { stem }, Gap::None),
        };
    }
    let numbered = next.text.trim_start_matches(|character: char| character.is_ascii_digit());
    let starts_item =
        next.text.starts_with(BULLETS) || numbered.starts_with(". ") || numbered.starts_with(") ");
    let is_table = text.contains(WIDE_GAP) || next.text.contains(WIDE_GAP);
    let is_wrapped = is_full && is_long(line) && !starts_item && !is_table;
    let has_no_spaces = |character| matches!(character, '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{9fff}' | '\u{ff00}'..='\u{ff9f}');
    match is_wrapped {
        false => (text, Gap::Line),
        true if text.ends_with(has_no_spaces) && next.text.starts_with(has_no_spaces) => {
            (text, Gap::None)
        }
        true => (text, Gap::Space),
    }
}
