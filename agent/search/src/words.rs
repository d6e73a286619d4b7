//! Splits text into the words that search compares, in the same way for every language. Letter case,
//! accents and character widths make no difference.

use std::{borrow::Cow, collections::HashSet, sync::LazyLock};

use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup, LineBreak, Script};
use rust_stemmers::{Algorithm, Stemmer};

/// A longer run of letters is a key or a checksum, and its start is enough to find it.
const LONGEST_WORD: usize = 64;
/// Words that questions are made of, beside those in the usual lists of stop words.
const QUESTION_WORDS: &str = "could get hello hi know many may much must need please tell thank thanks \
    want would bekomme bitte brauche danke darf gibt hallo mochte viele wann warum wer";

/// Calls `take` with each word. Scripts that are written without spaces give each pair of
/// neighbouring characters, and Chinese characters also count alone, since one can be a word.
pub(crate) fn for_each_word(text: &str, mut take: impl FnMut(&str)) {
    let text = folded(text);
    let mut rest = text.as_str();
    while let Some(start) = rest.find(char::is_alphanumeric) {
        rest = &rest[start..];
        let is_unspaced_run = rest.starts_with(is_unspaced);
        let ends = |c| !is_in_word(c) || is_unspaced(c) != is_unspaced_run;
        let run;
        (run, rest) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
        if !is_unspaced_run {
            take(&run[..run.floor_char_boundary(LONGEST_WORD)]);
            continue;
        }
        for (at, c) in run.char_indices() {
            let end = at + c.len_utf8();
            if c.len_utf8() == run.len() || CodePointMapData::<Script>::new().get(c) == Script::Han
            {
                take(&run[at..end]);
            }
            if end < run.len() {
                take(&run[at..run.ceil_char_boundary(end + 1)]);
            }
        }
    }
}

/// The form under which a word is indexed: its English stem, with `ae`, `oe` and `ue` taken for the
/// German umlauts that they may stand for.
pub(crate) fn stem(word: &str) -> Cow<'_, str> {
    let stem = Stemmer::create(Algorithm::English).stem(word);
    match stem.as_bytes().windows(2).any(|pair| matches!(pair, [b'a' | b'o' | b'u', b'e'])) {
        true => stem.replace("ae", "a").replace("oe", "o").replace("ue", "u").into(),
        false => stem,
    }
}

/// What is left of a stem if it is read as German.
pub(crate) fn german_root(stem: &str) -> Cow<'_, str> {
    Stemmer::create(Algorithm::German).stem(stem)
}

/// Whether a word says little about the subject, in English, German, Spanish or French.
pub(crate) fn is_stop_word(word: &str) -> bool {
    static STOP_WORDS: LazyLock<HashSet<String>> = LazyLock::new(|| {
        let listed = ["en", "de", "es", "fr"].into_iter().flat_map(stop_words::get).copied();
        listed.chain(QUESTION_WORDS.split(' ')).map(folded).collect()
    });
    STOP_WORDS.contains(word)
}

fn folded(text: &str) -> String {
    let is_dropped = |c: &char| matches!(c, '\'' | '’' | '\u{ad}' | '\u{300}'..='\u{36f}');
    let kept: String = match text.is_ascii() {
        true => text.replace('\'', ""),
        false => {
            let parts = DecomposingNormalizerBorrowed::new_nfkd().normalize_iter(text.chars());
            let parts = parts.filter(|c| !is_dropped(c));
            ComposingNormalizerBorrowed::new_nfc().normalize_iter(parts).collect()
        }
    };
    kept.to_lowercase().replace('ß', "ss")
}

/// Many scripts write their vowels and tones as marks on a letter.
fn is_in_word(c: char) -> bool {
    let category = || CodePointMapData::<GeneralCategory>::new().get(c);
    c.is_alphanumeric() || !c.is_ascii() && GeneralCategoryGroup::Mark.contains(category())
}

/// Korean has spaces, but joins its particles to the words, so pairs suit it too.
fn is_unspaced(c: char) -> bool {
    !c.is_ascii()
        && matches!(
            CodePointMapData::<LineBreak>::new().get(c),
            LineBreak::Ideographic
                | LineBreak::ConditionalJapaneseStarter
                | LineBreak::Nonstarter
                | LineBreak::ComplexContext
                | LineBreak::H2
                | LineBreak::H3
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> String {
        let mut words = Vec::new();
        for_each_word(text, |word| words.push(word.to_owned()));
        words.join(" ")
    }

    #[test]
    fn case_accents_widths_and_apostrophes_make_no_difference() {
        assert_eq!(words("Don’t: Straße, CAFÉ, ＶＰＮ２ ﬁle"), "dont strasse cafe vpn2 file");
        assert_eq!(stem("antraege"), stem(&words("Anträge")));
        assert_eq!(words("छुट्टी नीति"), "छुट्टी नीति");
    }

    #[test]
    fn scripts_without_spaces_give_pairs_of_characters() {
        assert_eq!(words("VPN密码。"), "vpn 密 密码 码");
        assert_eq!(words("パスワード"), "パス スワ ワー ード");
        assert_eq!(words("ลาป่วย"), "ลา าป ป่ ่ว วย");
        assert_eq!(words("휴가는 몇"), "휴가 가는 몇");
    }
}
