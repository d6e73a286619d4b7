//! Finds the code that a reply starts with or quotes, and what is left once that is cut.

use handraise_protocol::Code;

use crate::text::unicode::{self, plain};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mention {
    Code(Code),
    /// A prefix such as `#3f9a`, held as the lowest and the highest code that it matches.
    Short(Code, Code),
    /// A prefix with no `#`, such as `3f9a`. It counts only if it matches one of the sender's
    /// queries.
    Unmarked(Code, Code),
}

impl Mention {
    pub fn fits(self, code: Code) -> bool {
        match self {
            Self::Code(own) => own == code,
            Self::Short(low, high) | Self::Unmarked(low, high) => (low..=high).contains(&code),
        }
    }

    /// The code that the text starts with, and the rest of the text.
    pub fn leading(text: &str) -> Option<(Self, &str)> {
        let text = text.trim_start();
        let labelled = after_label(text.strip_prefix('[').unwrap_or(text)).unwrap_or(text);
        let digits = labelled.strip_prefix(|c| plain(c) == '#').unwrap_or(labelled);
        let (word, rest) =
            digits.split_at(digits.find(|c: char| !c.is_alphanumeric()).unwrap_or(digits.len()));
        let word = unicode::folded(word.get(..word.floor_char_boundary(64))?);
        let after = rest.trim_start_matches(|c| c == ']' || unicode::ends_clause(c));
        // In "1182.50" and "2024-12" the digits are part of a longer number, not a code.
        let stands_alone = after.is_empty() || after.starts_with(char::is_whitespace);
        let mention = match (word.parse(), Code::starting_with(&word)) {
            (Ok(code), _) => Self::Code(code),
            (_, Some((low, high))) if digits.len() < labelled.len() => Self::Short(low, high),
            (_, Some((low, high))) if stands_alone => Self::Unmarked(low, high),
            _ => return None,
        };
        let rest = after.trim_start();
        // A dash sets the code off only when a space follows: "-5" is an answer.
        let rest = ["- ", "– ", "— "].iter().find_map(|d| rest.strip_prefix(d)).unwrap_or(rest);
        Some((mention, rest.trim()))
    }
}

fn after_label(text: &str) -> Option<&str> {
    let (label, rest) = text.split_at_checked("query ".len())?;
    label.eq_ignore_ascii_case("query ").then_some(rest)
}

/// A message with its quotes of the agent taken out.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Unquoted {
    pub text: String,
    /// The queries that those quotes name, each once.
    pub codes: Vec<Code>,
}

/// Cuts each quote that names a query, and the opening one if it is a reply's fallback.
/// Any other quote is the person's own, and part of what they say.
pub(crate) fn unquote(body: &str, is_reply: bool) -> Unquoted {
    let is_quote = |line: &str| line.trim_start().starts_with('>');
    let lines: Vec<&str> = body.trim().lines().collect();
    let (mut kept, mut codes) = (Vec::<&str>::new(), Vec::new());
    for (index, block) in lines.chunk_by(|a, b| is_quote(a) == is_quote(b)).enumerate() {
        let quoted = block.iter().all(|line| is_quote(line));
        let code = block.iter().filter(|_| quoted).find_map(|line| named_in(line));
        codes.extend(code);
        if code.is_none() && !(quoted && is_reply && index == 0) {
            kept.extend(block);
        }
    }
    codes.sort_unstable();
    codes.dedup();
    Unquoted { text: kept.join("\n").trim().to_owned(), codes }
}

/// The first "query 3f9a1c07" in a line. The agent's own comes before any that it quotes.
fn named_in(line: &str) -> Option<Code> {
    line.match_indices(['q', 'Q'])
        .find_map(|(at, _)| after_label(&line[at..])?.get(..8)?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODE: Code = Code(0x3f9a1c07);

    #[test]
    fn a_code_is_found_however_people_type_it() {
        for text in [
            "3f9a1c07 yes",
            "3F9A1C07: yes",
            "#3f9a yes",
            "#3F9A, yes",
            "3f9a yes",
            "＃３ｆ９ａ： yes",
            " #3f9a1c07 - yes",
            "[Query 3f9a1c07] yes",
            "query 3f9a1c07\r\nyes",
        ] {
            let (mention, rest) = Mention::leading(text).unwrap();
            assert!(mention.fits(CODE), "{text}");
            assert_eq!(rest, "yes", "{text}");
        }
        assert_eq!(Mention::leading("#3f9a -5").unwrap().1, "-5");
    }

    #[test]
    fn words_and_numbers_are_not_codes() {
        for text in ["fact is", "1182.50 is refunded", "3f9a1c07x", "#3f9", "#3f9a1", "é", ""] {
            assert_eq!(Mention::leading(text), None, "{text}");
        }
    }

    #[test]
    fn a_quote_of_the_query_is_cut_above_or_below_the_answer() {
        for body in [
            "> [Query 3f9a1c07] Is the VP…\nyes",
            "> desk wrote:\r\n> [Query 3f9a1c07] Is it?\r\n> > [Query 00000000]\r\n\r\nyes",
            "yes\n\n>[Query 3f9a1c07] Is it?",
        ] {
            assert_eq!(unquote(body, false), Unquoted { text: "yes".into(), codes: vec![CODE] });
        }
    }

    #[test]
    fn a_persons_own_quote_stays_in_their_answer() {
        let body = "> Is it?\nThe policy says:\n> 30 days";
        assert_eq!(unquote(body, false).text, body);
        assert_eq!(unquote(body, true).text, "The policy says:\n> 30 days");
    }
}
