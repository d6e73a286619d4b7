//! The ready-made patterns. A card number or an IBAN counts only if its check digits are right, so
//! that most order and phone numbers stay.

use std::{ops::Range, sync::LazyLock};

use regex::{Captures, Regex};

/// In the order in which they are looked for, since one may hold what looks like a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secret {
    ApiKey,
    Iban,
    CardNumber,
}

#[expect(clippy::unwrap_used, reason = "the patterns are fixed, and the tests use each")]
static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        r"(?x-u) \b (?: (?:sk|pk|rk)[-_][\w-]{20,} | gh[pousr]_\w{30,} | github_pat_\w{30,} | glpat-[\w-]{20,}
            | xox[abeprs]-[\w-]{20,} | (?:AKIA|ASIA)[0-9A-Z]{16} | AIza[\w-]{35} | hf_\w{30,}
            | eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,} )
         | -----BEGIN[A-Z\x20]*PRIVATE\x20KEY-----[\sA-Za-z0-9+/=]*(?:-----END[A-Z\x20]*-----)?",
        r"(?-u:\b)[A-Za-z]{2}[0-9]{2}(?:[ \-\u{a0}]?[A-Za-z0-9]){11,}",
        r"[0-9](?:[ .\-\u{a0}\u{2013}]?[0-9]){12,}",
    ]
    .map(|pattern| Regex::new(pattern).unwrap())
});

impl Secret {
    pub(super) fn redact(self, text: &str) -> String {
        let replace = |found: &Captures| match self {
            Self::CardNumber => without(&found[0], 13..20, is_card_number, "[card number]"),
            Self::Iban => without(&found[0], 15..35, is_iban, "[IBAN]"),
            Self::ApiKey => "[API key]".to_owned(),
        };
        PATTERNS[self as usize].replace_all(text, replace).into_owned()
    }
}

/// Replaces each run of whole groups that has one of these lengths and passes the check. Other words
/// or digits, such as an expiry date, may stand on either side of it.
fn without(text: &str, lengths: Range<usize>, check: fn(&[u8]) -> bool, mark: &str) -> String {
    let (mut kept, mut rest) = (String::new(), text);
    while !rest.is_empty() {
        let (mut run, mut end, mut found) = (Vec::new(), 0, None);
        for piece in rest.split_inclusive(|c: char| !c.is_ascii_alphanumeric()) {
            let group = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
            run.extend(group.bytes().take(lengths.end));
            if run.len() >= lengths.end || run.is_empty() {
                break;
            } else if lengths.contains(&run.len()) && check(&run) {
                found = found.or(Some(end + group.len()));
            }
            end += piece.len();
        }
        let first =
            rest.split_inclusive(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or(rest);
        kept += found.map_or(first, |_| mark);
        rest = &rest[found.unwrap_or(first.len())..];
    }
    kept
}

/// Luhn's check, on a number that starts as a payment card's does.
fn is_card_number(digits: &[u8]) -> bool {
    let values = digits.iter().rev().map(|digit| u32::from(digit - b'0'));
    let weighted = values.zip([1, 2].into_iter().cycle()).map(|(value, weight)| value * weight);
    matches!(digits[0], b'2'..=b'6')
        && weighted.map(|own| own / 10 + own % 10).sum::<u32>() % 10 == 0
}

/// The check of ISO 13616.
fn is_iban(text: &[u8]) -> bool {
    let (head, account) = text.split_at(4);
    let values = account.iter().chain(head).filter_map(|own| char::from(*own).to_digit(36));
    head[..2].iter().all(u8::is_ascii_alphabetic)
        && head[2..].iter().all(u8::is_ascii_digit)
        && values.fold(0, |rest, value| (rest * if value < 10 { 10 } else { 100 } + value) % 97)
            == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_however_they_are_typed_and_other_numbers_stay() {
        let redacted = |text: &str| {
            let kinds = [Secret::Iban, Secret::CardNumber, Secret::ApiKey];
            kinds.iter().fold(text.to_owned(), |text, kind| kind.redact(&text))
        };
        let key = format!("sk-proj-{}", "a1".repeat(20));
        for (typed, left) in [
            ("Use 4111111111111111.", "Use [card number]."),
            ("4111 1111 1111 1111 12 28 123", "[card number] 12 28 123"),
            ("order 77 3782-822463-10005", "order 77 [card number]"),
            ("卡号4111\u{a0}1111\u{a0}1111\u{a0}1111谢谢", "卡号[card number]谢谢"),
            ("to DE89 3704 0044 0532 0130 00 by Friday", "to [IBAN] by Friday"),
            ("gb82west12345698765432, thanks", "[IBAN], thanks"),
            (&format!("KEY={key}\n"), "KEY=[API key]\n"),
        ] {
            assert_eq!(redacted(typed), left);
        }
        for other in [
            "4111 1111 1111 1112",
            "+49 30 1234 5678 901",
            "DE88 3704 0044 0532 0130 00",
            "task-force",
        ] {
            assert_eq!(redacted(other), other);
        }
    }
}
