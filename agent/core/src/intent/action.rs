//! Reads what follows a command that acts on a query. A console sends the same text.

use handraise_protocol::card::Verb;

use super::command;
use crate::notice::{self, Text};
use crate::query::response::{Action, SaveRequest};
use crate::text::unicode;

pub(crate) fn read(verb: Verb, text: &str) -> Result<Action, Text> {
    Ok(match verb {
        Verb::Claim => Action::Claim,
        Verb::Release => Action::Release,
        Verb::Pass => Action::Pass { note: text.to_owned() },
        Verb::Transfer => {
            let (to, note) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
            let to = to.trim_start_matches('@').trim_end_matches(unicode::ends_clause);
            Action::Transfer { to: to.to_owned(), note: note.trim().to_owned() }
        }
        Verb::MoreTime => {
            Action::MoreTime(command::time(text).map_err(|()| notice::bad_time("!more 10m"))?)
        }
        Verb::FollowUp => Action::FollowUp(text.to_owned()),
        Verb::TakeOver => Action::TakeOver,
        Verb::HandBack => Action::HandBack,
        Verb::Save => Action::Save(save_request(text)?),
    })
}

/// Reads `for 30d`, `Q:` and a question, and `A:` and an answer, each of which may be left out.
/// What may be meant as an expiry is never taken for an answer.
pub(super) fn save_request(text: &str) -> Result<SaveRequest, Text> {
    let filled = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    let (before, answer) = split_at_label(text, "a:").unwrap_or((text, ""));
    let (head, question) = split_at_label(before, "q:").unwrap_or((before, ""));
    let (head, is_labelled) = (head.to_lowercase(), head.len() < text.len());
    let after_for = head.strip_prefix("for").map(str::trim_start);
    let has_for = after_for.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let expires_after =
        command::time(&head).ok().filter(|_| head.ends_with(char::is_alphabetic)).flatten();
    match expires_after {
        None if !has_for && !head.is_empty() => Ok(SaveRequest {
            expires_after,
            question: None,
            answer: filled(text),
            is_labelled: false,
        }),
        None if has_for => Err(notice::save_time_unclear()),
        Some(_) if !has_for && !is_labelled => Err(notice::save_time_unclear()),
        _ => Ok(SaveRequest {
            expires_after,
            question: filled(question),
            answer: filled(answer),
            is_labelled,
        }),
    }
}

/// What comes before the label and what comes after it, if a word starts with it.
fn split_at_label<'t>(text: &'t str, label: &str) -> Option<(&'t str, &'t str)> {
    let starts_word = |at: &usize| text[..*at].chars().next_back().is_none_or(char::is_whitespace);
    let at = text.to_ascii_lowercase().match_indices(label).map(|(at, _)| at).find(starts_word)?;
    Some((text[..at].trim(), text[at + label.len()..].trim()))
}
