//! Keyboards differ: `２`, `٢` and `2` are one digit, and `！` is `!`. Wherever a person's text is
//! read for a command, a number or a decision, each such form counts as the plain one.

use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use icu_properties::props::{
    BinaryProperty, Dash, ExtendedPictographic, GeneralCategory, TerminalPunctuation,
};
use icu_properties::{CodePointMapData, CodePointSetData};

/// The question marks that normalising does not turn into `?`. The Greek one becomes `;`.
const QUESTION_MARKS: [char; 11] = ['?', '؟', '\u{37e}', '՞', '፧', '‽', '⁇', '⁈', '⁉', '⸮', '❓'];

/// Normalises a character. The result is always one character, so positions do not shift.
pub fn plain(c: char) -> char {
    if c.is_ascii() {
        return c;
    } else if QUESTION_MARKS.contains(&c) {
        return '?';
    } else if matches!(c, '’' | 'ʼ') {
        return '\'';
    }
    let mut normal = ComposingNormalizerBorrowed::new_nfkc().normalize_iter([c].into_iter());
    match (digit(c), normal.next(), normal.next()) {
        (Some(digit), ..) => digit,
        (None, Some(only), None) => only,
        _ => c,
    }
}

/// Unicode gives every script's digits ten code points in a row, starting with zero.
fn digit(c: char) -> Option<char> {
    let is_digit = |code: &u32| {
        CodePointMapData::<GeneralCategory>::new().get32(*code) == GeneralCategory::DecimalNumber
    };
    let place_in_run = (0..=u32::from(c)).rev().take_while(is_digit).count().checked_sub(1)?;
    char::from_digit(place_in_run as u32 % 10, 10)
}

/// The text in its plain form and in lower case, for comparing.
pub fn folded(text: &str) -> String {
    let plain: String = text.chars().map(plain).collect();
    ComposingNormalizerBorrowed::new_nfkc().normalize(&plain).to_lowercase()
}

/// The text in lower case and without accents, for searching.
pub fn unaccented(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let apart = DecomposingNormalizerBorrowed::new_nfkd().normalize(text).to_lowercase();
    apart.replace(|c| matches!(c, '\u{300}'..='\u{36f}'), "")
}

/// Whether it ends a clause or a sentence, in any script. A question mark does not count, because
/// it changes what the words before it mean.
pub fn ends_clause(c: char) -> bool {
    let c = plain(c);
    c == '…' || c != '?' && is_symbol_in::<TerminalPunctuation>(c)
}

/// The invisible marks that keyboards for right-to-left scripts put around a text.
pub fn is_direction_mark(c: char) -> bool {
    matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn is_dash(c: char) -> bool {
    is_symbol_in::<Dash>(c)
}

pub fn is_emoji(c: char) -> bool {
    is_symbol_in::<ExtendedPictographic>(c)
}

/// Most characters are plain letters, digits or spaces, which need no look-up.
fn is_symbol_in<Set: BinaryProperty>(c: char) -> bool {
    !(c.is_ascii_alphanumeric() || c == ' ') && CodePointSetData::new::<Set>().contains(c)
}

pub fn is_question(text: &str) -> bool {
    text.trim_end().ends_with(|c| plain(c) == '?')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_scripts_digits_and_wide_forms_fold_to_the_plain_ones() {
        assert_eq!(folded("２ ٢ ۲ २ ๒ 𝟚 ② ９ ٠"), "2 2 2 2 2 2 2 9 0");
        assert_eq!(folded("ＯＫ！／Don’t？ ﾊﾞ"), "ok!/don't? バ");
        assert_eq!(folded("Si\u{301}"), folded("Sí"));
    }
}
