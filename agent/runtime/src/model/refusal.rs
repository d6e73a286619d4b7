//! A server's error: what it says, and how that can be logged without people's words.

use std::{collections::HashSet, time::Duration};

use handraise_protocol::text::{self, clip, one_line};
use reqwest::StatusCode;
use serde_json::Value;

/// How much of an explanation is logged.
const LOGGED: usize = 400;
const HIDDEN: &str = "[…]";
/// Words that explanations are made of. One of them alone gives nothing of a conversation away.
const COMMON: &str = "a an and are as at be but by can cannot for from has have in is it its must no \
    not of on only or should than that the this to too use was with you your after before please \
    api arguments assistant call calls content context error field function input invalid length \
    limit long maximum message messages missing model name parameter prompt request required result \
    role schema system text token tokens tool tools type user value";

#[derive(Debug, thiserror::Error)]
#[error("{status}")]
pub(super) struct Refusal {
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    /// The server's explanation, which may repeat the key or parts of the request.
    pub explanation: String,
}

impl Refusal {
    pub fn new(status: StatusCode, retry_after: Option<Duration>, body: &[u8]) -> Self {
        let mut parts = Vec::new();
        let json = serde_json::from_slice(body).unwrap_or_default();
        collect(&json, &mut parts);
        let explanation = match parts.is_empty() {
            true => String::from_utf8_lossy(body).into_owned(),
            false => parts.join(" "),
        };
        Self { status, retry_after, explanation }
    }

    /// Whether the explanation contains any of these phrases, which must be in lower case.
    pub fn mentions(&self, phrases: &[&str]) -> bool {
        let explanation = self.explanation.to_lowercase();
        phrases.iter().any(|phrase| explanation.contains(phrase))
    }

    /// Whether the fault is in this request, and not in the server or the key.
    pub fn is_about_the_request(&self) -> bool {
        matches!(self.status.as_u16(), 400 | 413 | 422)
    }

    pub fn is_from_a_filter(&self) -> bool {
        self.status.is_client_error()
            && self.mentions(&[
                "content_filter",
                "content filter",
                "content management policy",
                "content_policy",
                "content exists risk",
                "data_inspection_failed",
                "prohibited_content",
                "was flagged",
            ])
    }
}

/// Gathers the parts of an error that explain it, and not those that repeat the request.
fn collect<'a>(error: &'a Value, parts: &mut Vec<&'a str>) {
    match error {
        Value::String(text) => parts.push(text),
        Value::Array(items) => items.iter().for_each(|item| collect(item, parts)),
        Value::Object(fields) => {
            [
                "error", "errors", "message", "detail", "msg", "loc", "param", "code", "metadata",
                "raw",
            ]
            .iter()
            .filter_map(|name| fields.get(*name))
            .for_each(|field| collect(field, parts));
        }
        _ => {}
    }
}

/// The start of an explanation on one line, without the words that it shares with a conversation.
pub(super) fn without_words_of(conversation: &str, explanation: &str) -> String {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    let tidy = |text: &str| text::harmless(text).replace("\\n", " ").replace("\\t", " ");
    let conversation = tidy(conversation).to_lowercase();
    let said: Vec<_> = conversation.split(|c| !is_letter(c)).filter(|w| !w.is_empty()).collect();
    let (words, phrases): (HashSet<_>, HashSet<_>) =
        (said.iter().copied().collect(), said.windows(3).collect());

    let explanation = one_line(&tidy(explanation));
    let explanation = &explanation[..explanation.floor_char_boundary(4 * LOGGED)];
    // Each word, with what follows it up to the next one.
    let mut pieces: Vec<(&str, &str)> = Vec::new();
    let mut rest = explanation;
    while !rest.is_empty() {
        let (word, after) = rest.split_at(rest.find(|c| !is_letter(c)).unwrap_or(rest.len()));
        let (gap, after) = after.split_at(after.find(is_letter).unwrap_or(after.len()));
        pieces.push((word, gap));
        rest = after;
    }
    let lower: Vec<_> = pieces.iter().map(|(word, _)| word.to_lowercase()).collect();
    let lower: Vec<_> = lower.iter().map(String::as_str).collect();
    let is_said = |at: usize| {
        let word = lower[at];
        // A server may cut a word short, or write its letters as escapes.
        let is_part = (word.len() > 3 || !word.is_ascii()) && conversation.contains(word);
        let is_escape = at > 0 && pieces[at - 1].1.ends_with('\\') && word.starts_with(['u', 'x']);
        let mut around = lower[at.saturating_sub(2)..lower.len().min(at + 3)].windows(3);
        (words.contains(word) || is_part || is_escape) && !COMMON.split(' ').any(|own| own == word)
            || around.any(|phrase| phrases.contains(phrase))
    };
    let mut shown = String::new();
    for (at, (word, gap)) in pieces.iter().enumerate() {
        if !is_said(at) {
            shown.extend([*word, *gap]);
        } else if at + 1 == pieces.len() || !is_said(at + 1) {
            shown.extend([HIDDEN, *gap]);
        }
    }
    clip(&shown, LOGGED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reason_is_found_in_each_servers_shape_of_error() {
        for (body, reason) in [
            (
                r#"{"error": {"message": "Too long.", "code": "big", "param": null}}"#,
                "Too long. big",
            ),
            (r#"[{"error": {"code": 400, "message": "No signature."}}]"#, "No signature."),
            (
                r#"{"detail": [{"loc": ["body", "x"], "msg": "Extra", "input": "Hi"}]}"#,
                "Extra body x",
            ),
            ("Bad gateway", "Bad gateway"),
        ] {
            let refusal = Refusal::new(StatusCode::BAD_REQUEST, None, body.as_bytes());
            assert_eq!(refusal.explanation, reason);
        }
    }

    #[test]
    fn a_reason_is_logged_without_the_words_that_it_repeats() {
        let said =
            "My password is hunter2,\nand it is not for you. 请保密这个密码 The role is big.";
        for (explanation, logged) in [
            (
                "Unexpected role 'user' after role 'tool'",
                "Unexpected role 'user' after role 'tool'",
            ),
            (r"Bad value: 'My password is hunter2,\nand it is not for you'", "Bad value: '[…]'"),
            ("Bad value: 'passw...nter2' near 请保密.", "Bad value: '[…]' near […]."),
            (r"Bad value: \u8bf7\u4fdd.", r"Bad value: \[…]."),
        ] {
            assert_eq!(without_words_of(said, explanation), logged);
        }
    }
}
