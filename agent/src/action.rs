//! What a person can do, as typed in any chat client: `/x`, or `!x` where the client keeps `/`.

use crate::decision::Decision;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Action<'a> {
    Help,
    Status,
    /// Followed by a query's code, or by nothing for all of them.
    Cancel(&'a str),
    New,
    /// Followed by a workflow's name and its input.
    Run(&'a str),
    /// Followed by a rejection's reason, or an edit.
    Decide(Decision, &'a str),
    /// An answer for the agent's eyes only.
    Private(&'a str),
    /// Meant as a command, so never taken as anything else.
    Unknown {
        typed: &'a str,
        nearest: Option<&'static str>,
    },
}

const NAMES: [&str; 9] =
    ["help", "status", "cancel", "new", "private", "run", "approve", "reject", "edit"];

impl<'a> Action<'a> {
    /// `None` for ordinary text, which may well start like a command: `/tmp is full`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim();
        let (typed, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let name = typed
            .strip_prefix(['/', '!'])?
            .trim_end_matches([':', '.', ',', ';', '!'])
            .to_lowercase();
        if !(1..=20).contains(&name.len()) || !name.chars().all(char::is_alphabetic) {
            return None;
        }
        Some(match name.as_str() {
            "help" => Self::Help,
            "status" => Self::Status,
            "cancel" => Self::Cancel(rest.trim()),
            "new" => Self::New,
            "run" => Self::Run(rest.trim()),
            "approve" => Self::Decide(Decision::Approve, rest.trim()),
            "reject" => Self::Decide(Decision::Reject, rest.trim()),
            "edit" => Self::Decide(Decision::Edit, rest.trim()),
            "private" => Self::Private(rest.trim()),
            _ => {
                let nearest = NAMES.into_iter().find(|known| resembles(&name, known));
                if nearest.is_none() && !rest.is_empty() {
                    return None;
                }
                Self::Unknown { typed, nearest }
            }
        })
    }
}

fn resembles(typed: &str, known: &str) -> bool {
    let slips = if known.len() > 4 { 2 } else { 1 };
    strsim::damerau_levenshtein(typed, known) <= slips
        || typed.len() > 2 && known.starts_with(typed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_take_either_prefix_and_any_case() {
        assert_eq!(Action::parse(" !STATUS "), Some(Action::Status));
        assert_eq!(Action::parse("/Private: between us"), Some(Action::Private("between us")));
    }

    #[test]
    fn a_mistyped_command_gets_the_nearest() {
        for typed in ["/privat", "/priv", "/pirvate"] {
            let text = format!("{typed} the margin is 40%");
            assert_eq!(
                Action::parse(&text),
                Some(Action::Unknown { typed, nearest: Some("private") })
            );
        }
    }

    #[test]
    fn text_that_only_starts_like_a_command_is_text() {
        for text in ["/tmp is full", "/etc/hosts", "!!!", "/me waves", "/"] {
            assert_eq!(Action::parse(text), None, "{text}");
        }
    }
}
