//! Picks from a list by the number or the name that someone typed.

use super::unicode::{self, plain};

/// A number as people type one to pick from a list: `2`, `2.`, `2)`, `(2)` or its emoji.
pub fn number(text: &str) -> Option<usize> {
    let is_mark = |c| matches!(c, '\u{fe0f}' | '\u{20e3}') || unicode::is_direction_mark(c);
    let text: String = text.chars().filter(|c| !is_mark(*c)).map(plain).collect();
    let digits =
        text.trim_start_matches('(').trim_end_matches(|c| c == ')' || unicode::ends_clause(c));
    // "+1" is a yes.
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

/// Whether options are shown with numbers. Numeric options are not, or "3" could mean two of them.
pub fn are_numbered(options: &[String]) -> bool {
    !options.iter().any(|option| number(option).is_some())
}

/// Finds the option that the text names, or else the one with that number.
pub fn option<'o>(options: &'o [String], text: &str) -> Option<&'o String> {
    let name = |text: &str| unicode::folded(text.trim_end_matches(unicode::ends_clause));
    let typed = name(options.first().and(Some(text))?);
    let numbered = || options.get(number(text)?.checked_sub(1)?).filter(|_| are_numbered(options));
    let exact = options.iter().find(|option| *option == text);
    exact.or_else(|| options.iter().find(|option| name(option) == typed)).or_else(numbered)
}
