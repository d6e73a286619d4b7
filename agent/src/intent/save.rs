//! Reads what follows `/save`.

use jiff::SignedDuration;

use super::command;
use crate::notice;

/// What follows `/save`: `for 30d`, `Q:` and a question, `A:` and an answer, each if it is wanted.
#[derive(Clone, PartialEq)]
pub(crate) struct SaveRequest {
    pub time: Option<SignedDuration>,
    pub question: Option<String>,
    pub answer: Option<String>,
    /// Whether it has `Q:` or `A:`, as a rewording does.
    pub is_labelled: bool,
}

impl SaveRequest {
    /// What may be meant as an expiry is never taken for an answer.
    pub fn read<'t>(text: &'t str) -> Result<Self, String> {
        let label = |text: &'t str, label: &str| {
            let starts_word =
                |at: usize| text[..at].chars().next_back().is_none_or(char::is_whitespace);
            let at = text
                .to_ascii_lowercase()
                .match_indices(label)
                .map(|(at, _)| at)
                .find(|at| starts_word(*at))?;
            Some((text[..at].trim(), text[at + label.len()..].trim()))
        };
        let filled = |text: &'t str| Some(text.to_owned()).filter(|text| !text.is_empty());
        let (before, answer) = label(text, "a:").unwrap_or((text, ""));
        let (head, question) = label(before, "q:").unwrap_or((before, ""));
        let (head, is_labelled) = (head.to_lowercase(), head.len() < text.len());
        let after_for = head.strip_prefix("for").map(str::trim_start);
        let has_for = after_for.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        let time =
            command::time(&head).ok().filter(|_| head.ends_with(char::is_alphabetic)).flatten();
        match time {
            None if !has_for && !head.is_empty() => {
                Ok(Self { time, question: None, answer: filled(text), is_labelled: false })
            }
            None if has_for => Err(notice::save_time_unclear()),
            Some(_) if !has_for && !is_labelled => Err(notice::save_time_unclear()),
            _ => Ok(Self { time, question: filled(question), answer: filled(answer), is_labelled }),
        }
    }
}
