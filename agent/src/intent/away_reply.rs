//! Some clients answer every message by themselves while their owner is away. That is no answer.

use super::unicode;

/// How such replies open when the client labels them, or when nobody changed its default.
const OPENINGS: [&str; 8] = [
    "auto reply",
    "autoreply",
    "auto response",
    "automatic reply",
    "automated reply",
    "i m not here right now",
    "i am not here right now",
    "i am currently away",
];
/// A shorter status, such as "Lunch", may well turn up inside a real answer.
const TELLING_LENGTH: usize = 20;

/// `statuses` are the texts that their clients show while they are away.
pub(crate) fn is_one<'s>(body: &str, statuses: impl IntoIterator<Item = &'s String>) -> bool {
    let body = words(body);
    let repeats = |status: String| {
        !status.is_empty() && body == status
            || status.len() >= TELLING_LENGTH && body.contains(&status)
    };
    OPENINGS.iter().any(|opening| body.starts_with(opening))
        || statuses.into_iter().map(|status| words(status)).any(repeats)
}

fn words(text: &str) -> String {
    let folded = unicode::folded(text);
    let words = folded.split(|c: char| !c.is_alphanumeric() && !unicode::is_emoji(c));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
