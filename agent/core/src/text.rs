//! Small tools for people's text and for a model's.

pub mod citations;
pub mod numbers;
pub mod private_words;
pub mod template;
pub mod unicode;

use handraise_protocol::text::{clean, clip};

/// These open each line in which the runtime vouches for what a person did, or for a saved answer
/// or a document. They are cut from all that a model writes, so that it cannot forge such a line.
pub const MARKS: [char; 2] = ['✋', '📌'];

/// A model's text, without anything that would pass for the runtime's own.
pub fn unmarked(text: &str) -> String {
    let text = clean(text).replace(MARKS, "");
    let text = text.trim();
    match text.strip_prefix("[Query ") {
        Some(rest) => format!("[query {rest}"),
        None => text.to_owned(),
    }
}

/// The start of a text, on one line.
pub fn excerpt(text: &str) -> String {
    const LENGTH: usize = 160;
    let words: Vec<_> = text.split_whitespace().take(LENGTH).collect();
    clip(&words.join(" ").replace(MARKS, ""), LENGTH)
}

/// Someone's words, with every line marked as theirs.
pub fn quote(text: &str) -> String {
    let lines = text.lines().flat_map(|line| line.split(['\r', '\u{85}', '\u{2028}', '\u{2029}']));
    lines.map(|line| format!("> {line}")).collect::<Vec<_>>().join("\n")
}

/// Whether every model's server takes this as the name of a tool.
pub fn is_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// The innermost cause of an error, which says most about what went wrong.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
