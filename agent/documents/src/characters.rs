//! Turns bytes into text, and gives that text one spelling, however the file was saved.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use icu_normalizer::ComposingNormalizerBorrowed;

use crate::{Unreadable, limits::TEXT_BYTES};

/// The encoding that a browser would take these bytes to be in.
pub fn encoding_of(bytes: &[u8]) -> &'static Encoding {
    if str::from_utf8(bytes).is_ok() {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    detector.guess(None, Utf8Detection::Allow)
}

/// A byte order mark overrides `encoding`.
pub(crate) fn decode<'a>(
    bytes: &'a [u8],
    encoding: &'static Encoding,
) -> Result<Cow<'a, str>, Unreadable> {
    let (text, ..) = encoding.decode(bytes);
    // A stray NUL is dropped later, like any control character.
    let nuls = text.bytes().filter(|&byte| byte == 0).count();
    if nuls > 4 && nuls > text.len() / 1000 { Err(Unreadable::NotText) } else { Ok(text) }
}

/// The text of a file that is nothing but text, with `\n` between its lines.
pub(crate) fn text_file(bytes: &[u8]) -> Result<String, Unreadable> {
    if bytes.len() > TEXT_BYTES {
        return Err(Unreadable::TooMuchText);
    }
    Ok(decode(bytes, encoding_of(bytes))?
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\0', ""))
}

/// Drops what cannot be seen, spells out ligatures, and joins accents to their letters.
pub(crate) fn clean(text: &str) -> String {
    let mut cleaned = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => cleaned.push(character),
            '\u{b}' | '\u{c}' | '\u{85}' | '\u{2028}' | '\u{2029}' => cleaned.push('\n'),
            '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' => cleaned.push(' '),
            '\u{2010}' | '\u{2011}' => cleaned.push('-'),
            // Ligatures and the shaped forms of Arabic letters, and radicals that PDFs give for Chinese characters.
            '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' | '\u{2f00}'..='\u{2fd5}' => {
                cleaned.extend(
                    ComposingNormalizerBorrowed::new_nfkc().normalize_iter([character].into_iter()),
                );
            }
            _ if is_invisible(character) => {}
            _ => cleaned.push(character),
        }
    }
    ComposingNormalizerBorrowed::new_nfc().normalize(&cleaned).into_owned()
}

fn is_invisible(character: char) -> bool {
    let soft_hyphen_or_space = matches!(character, '\u{ad}' | '\u{200b}' | '\u{2060}' | '\u{feff}');
    let sets_direction = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    // A model reads tag characters as letters, while a person sees nothing.
    let tag_or_no_character =
        matches!(character, '\u{e0000}'..='\u{e007f}' | '\u{fffe}' | '\u{ffff}');
    character.is_control() || soft_hyphen_or_space || sets_direction || tag_or_no_character
}
