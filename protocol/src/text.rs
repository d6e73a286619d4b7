//! Text made fit for a stanza: only characters that XML allows, and never more than a server takes.

use std::borrow::Cow;

/// Drops the characters that would end an XML stream.
pub fn clean(text: &str) -> Cow<'_, str> {
    let allowed =
        |c: char| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..=char::MAX);
    // Only these bytes begin a character that may not be allowed.
    let is_doubtful = |byte: u8| byte < b' ' && byte != b'\n' || byte == 0xef;
    if !text.bytes().any(is_doubtful) || text.chars().all(allowed) {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(text.chars().filter(|&c| allowed(c)).collect())
    }
}

/// Makes people's text safe to print, with nothing in it that a terminal would obey.
pub fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}

/// The text with one space for each run of white space, and none at its ends.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The most bytes that one byte becomes when it is escaped.
const MOST_ESCAPED: usize = 6;

/// An upper bound on the bytes that a character takes in a stanza, as XML text or as JSON.
fn escaped_char_size(c: char) -> usize {
    match c {
        '\n' | '\t' | '\\' | '"' => 2,
        '&' | '<' | '>' | '\0'..' ' => MOST_ESCAPED,
        _ => c.len_utf8(),
    }
}

/// An upper bound on the bytes that the text takes in a stanza.
pub fn escaped_size(text: &str) -> usize {
    text.chars().map(escaped_char_size).sum()
}

/// The longest start of the text that takes at most `limit` bytes in a stanza.
fn fitting(text: &str, limit: usize) -> &str {
    if text.len().saturating_mul(MOST_ESCAPED) <= limit {
        return text;
    }
    let mut used = 0;
    let first_over = text.char_indices().find(|&(_, c)| {
        used += escaped_char_size(c);
        used > limit
    });
    first_over.map_or(text, |(at, _)| &text[..at])
}

/// The text, cut with an ellipsis if it takes more than `limit` bytes in a stanza.
pub fn clip(text: &str, limit: usize) -> String {
    match fitting(text, limit) {
        whole if whole.len() == text.len() => whole.to_owned(),
        start => format!("{}…", start.trim_end()),
    }
}

/// The text in parts of at most `limit` bytes in a stanza, broken after a line where one is near.
pub fn split(mut text: &str, limit: usize) -> Vec<&str> {
    let mut parts = Vec::new();
    loop {
        let part = fitting(text, limit);
        if part.len() == text.len() {
            parts.push(part);
            return parts;
        }
        let line_end = part.rfind('\n').filter(|&at| at > part.len() / 2);
        let (part, rest) = text.split_at(line_end.map_or(part.len(), |at| at + 1));
        parts.push(part);
        text = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn characters_that_xml_forbids_are_dropped_and_all_others_kept() {
        assert_eq!(clean("a\u{8}b\u{fffe}c\u{0}\n\té👍"), "abc\n\té👍");
    }

    #[test]
    fn splitting_loses_nothing_and_counts_escapes() {
        let text = "a & b, é👍\n".repeat(500);
        let parts = split(&text, 100);
        assert_eq!(parts.concat(), text);
        assert!(parts.iter().all(|part| escaped_size(part) <= 100 && part.ends_with('\n')));
    }

    #[test]
    fn only_text_past_the_limit_is_clipped() {
        assert_eq!(clip("abcd", 4), "abcd");
        assert_eq!(clip("abcé", 4), "abc…");
    }
}
