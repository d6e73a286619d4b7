//! Recognises the automatic replies that some clients send while their owner is away, so that they
//! are not taken as answers.

use crate::text::unicode;

/// The first words of an automatic reply that its client has labelled, or left at the default.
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
/// The most words in a label before the status, as in "Away: At lunch".
const LABEL_WORDS: usize = 3;

/// Whether the message is an automatic reply. `statuses` are the sender's away statuses.
pub(crate) fn is_one<'s>(body: &str, statuses: impl IntoIterator<Item = &'s String>) -> bool {
    let labelled =
        body.split_once(|c| matches!(unicode::plain(c), ':' | ']' | ')') || unicode::is_dash(c));
    let after_label = labelled
        .filter(|(label, _)| label.split_whitespace().count() <= LABEL_WORDS)
        .map(|(_, rest)| words(rest));
    let body = words(body);
    let repeats = |status: String| {
        !status.is_empty() && (body == status || after_label.as_ref() == Some(&status))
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
