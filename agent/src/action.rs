//! What a person can do, as typed in any chat client: `/x`, or `!x` where the client keeps `/`.

use handraise_xmpp::card::Verb;
use jiff::SignedDuration;

use crate::decision::Decision;

/// Replies that promise an answer, and are not one.
const CLAIMS: [&str; 17] = [
    "on it",
    "i'm on it",
    "im on it",
    "i am on it",
    "ok on it",
    "looking",
    "looking into it",
    "i'll look into it",
    "checking",
    "let me check",
    "i'll check",
    "i'll take it",
    "one moment",
    "just a moment",
    "one sec",
    "just a sec",
    "👀",
];
const LONGEST_TIME: SignedDuration = SignedDuration::from_hours(366 * 24);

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
    /// Followed by what the verb takes, perhaps after a query's code.
    Act(Verb, &'a str),
    Queue,
    /// Followed by how long, or by nothing.
    Away(&'a str),
    Back,
    /// Followed by a team's name, a question, both or neither.
    Human(&'a str),
    /// An answer for the agent's eyes only.
    Private(&'a str),
    /// Meant as a command, so never taken as anything else.
    Unknown {
        typed: &'a str,
        nearest: Option<&'static str>,
    },
}

const NAMES: [&str; 21] = [
    "help", "status", "cancel", "new", "private", "run", "approve", "reject", "edit", "human",
    "queue", "claim", "release", "pass", "transfer", "more", "ask", "takeover", "handback", "away",
    "back",
];

impl<'a> Action<'a> {
    /// `None` for ordinary text, which may well start like a command: `/tmp is full`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim();
        let (typed, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let name = typed
            .strip_prefix(['/', '!'])?
            .trim_end_matches([':', '.', ',', ';', '!'])
            .replace(['-', '_'], "")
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
            "human" => Self::Human(rest.trim()),
            "queue" => Self::Queue,
            "away" => Self::Away(rest.trim()),
            "back" => Self::Back,
            "claim" => Self::Act(Verb::Claim, rest.trim()),
            "release" => Self::Act(Verb::Release, rest.trim()),
            "pass" => Self::Act(Verb::Pass, rest.trim()),
            "transfer" => Self::Act(Verb::Transfer, rest.trim()),
            "more" => Self::Act(Verb::MoreTime, rest.trim()),
            "ask" => Self::Act(Verb::FollowUp, rest.trim()),
            "takeover" => Self::Act(Verb::TakeOver, rest.trim()),
            "handback" => Self::Act(Verb::HandBack, rest.trim()),

            _ => {
                let nearest =
                    NAMES.into_iter().filter(|known| resembles(&name, known)).min_by_key(|known| {
                        (!known.starts_with(&name), strsim::damerau_levenshtein(&name, known))
                    });
                if nearest.is_none() && !rest.is_empty() {
                    return None;
                }
                Self::Unknown { typed, nearest }
            }
        })
    }
}

pub(crate) fn is_claim(text: &str) -> bool {
    let is_kept = |c: &char| !matches!(c, '.' | '!' | ',' | '…');
    let plain: String = text.chars().take(40).filter(is_kept).collect();
    CLAIMS.contains(&plain.trim().to_lowercase().replace('’', "'").as_str())
}

/// A length of time after a command, if there is one. A bare number is minutes.
pub(crate) fn time(typed: &str) -> Result<Option<SignedDuration>, ()> {
    let typed = typed.trim_start_matches("time").trim_start_matches("for").trim().to_lowercase();
    if typed.is_empty() {
        return Ok(None);
    }
    let unit = if typed.parse::<u32>().is_ok() { "m" } else { "" };
    let time = humantime::parse_duration(&format!("{typed}{unit}"))
        .ok()
        .and_then(|time| time.try_into().ok());
    time.filter(|time: &SignedDuration| !time.is_zero() && *time <= LONGEST_TIME)
        .map(Some)
        .ok_or(())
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
