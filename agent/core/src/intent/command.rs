//! What a person can do, as typed in any chat client. A command starts with `!`, or with `/` in
//! the clients that let that through.

use handraise_protocol::card::{Decision, Verb};
use jiff::SignedDuration;

use crate::conversation::forwarding::PersonRequest;
use crate::rules::team::Team;
use crate::text::unicode::{self, plain};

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
const FILLERS: &str = "give me just a an few couple of one two three five ten sec secs second seconds min mins \
    minute minutes moment now right please thanks hold on it that this back in be will get to you";
const LONGEST_CLAIM: usize = 60;
const LONGEST_TIME: SignedDuration = SignedDuration::from_hours(366 * 24);

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Command<'a> {
    Help,
    Status,
    /// Cancels the query with the code that follows, or all queries if none does.
    Cancel(&'a str),
    New,
    Forget,
    /// Starts a workflow. Its name and its input follow.
    Run(&'a str),
    /// Approves or rejects. A rejection's reason, or an edit, may follow.
    Decide(Decision, &'a str),
    /// Acts on a query. An optional code and the verb's arguments follow.
    Act(Verb, &'a str),
    Queue,
    /// Marks the sender as away. A length of time may follow.
    Away(&'a str),
    Back,
    /// Sets their language, whose code or name follows.
    Language(&'a str),
    /// Rates the latest reply as helpful or not. A comment may follow.
    Rate(bool, &'a str),
    /// Lists the notes on the sender, or deletes those that it names.
    Notes(&'a str),
    /// Asks for a person. A team's name, a question or both may follow.
    Human(&'a str),
    /// Gives an answer that the agent may use but the user is not shown.
    Private(&'a str),
    /// The text looks like a command but names none. It is never taken as ordinary text.
    Unknown {
        typed: &'a str,
        nearest: Option<&'static str>,
    },
}

/// Makes a command from the text that follows its name.
type Build = fn(&str) -> Command<'_>;

const COMMANDS: &[(&str, Build)] = &[
    ("save", |rest| Command::Act(Verb::Save, rest)),
    ("forget", |_| Command::Forget),
    ("help", |_| Command::Help),
    ("status", |_| Command::Status),
    ("cancel", |rest| Command::Cancel(rest)),
    ("new", |_| Command::New),
    ("private", |rest| Command::Private(rest)),
    ("run", |rest| Command::Run(rest)),
    ("approve", |rest| Command::Decide(Decision::Approve, rest)),
    ("reject", |rest| Command::Decide(Decision::Reject, rest)),
    ("edit", |rest| Command::Decide(Decision::Edit, rest)),
    ("human", |rest| Command::Human(rest)),
    ("queue", |_| Command::Queue),
    ("claim", |rest| Command::Act(Verb::Claim, rest)),
    ("release", |rest| Command::Act(Verb::Release, rest)),
    ("pass", |rest| Command::Act(Verb::Pass, rest)),
    ("transfer", |rest| Command::Act(Verb::Transfer, rest)),
    ("more", |rest| Command::Act(Verb::MoreTime, rest)),
    ("ask", |rest| Command::Act(Verb::FollowUp, rest)),
    ("takeover", |rest| Command::Act(Verb::TakeOver, rest)),
    ("handback", |rest| Command::Act(Verb::HandBack, rest)),
    ("away", |rest| Command::Away(rest)),
    ("back", |_| Command::Back),
    ("language", |rest| Command::Language(rest)),
    ("good", |rest| Command::Rate(true, rest)),
    ("bad", |rest| Command::Rate(false, rest)),
    ("notes", |rest| Command::Notes(rest)),
];

/// Other names that people try for commands, from other products or by guessing.
const ALIKE: [(&str, &str); 12] = [
    ("escalate", "transfer"),
    ("forward", "transfer"),
    ("assign", "transfer"),
    ("reassign", "transfer"),
    ("handover", "transfer"),
    ("skip", "pass"),
    ("unclaim", "release"),
    ("extend", "more"),
    ("followup", "ask"),
    ("afk", "away"),
    ("person", "human"),
    ("operator", "human"),
];

impl<'a> Command<'a> {
    /// Returns `None` for ordinary text, even if it starts like a command: `/tmp is full`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim();
        let (typed, name, rest) = split(text)?;
        // Erasing cannot be undone, so "!forget it" is not that command.
        if name == "forget" && !matches!(rest.trim(), "" | "me") {
            return None;
        } else if let Some((_, build)) = COMMANDS.iter().find(|(known, _)| *known == name) {
            return Some(build(rest.trim()));
        }
        let alike = ALIKE.into_iter().find(|(own, _)| *own == name).map(|(_, known)| known);
        let near = COMMANDS.iter().map(|(known, _)| *known).filter(|known| resembles(&name, known));
        let distance =
            |known: &&str| (!known.starts_with(&name), strsim::damerau_levenshtein(&name, known));
        let nearest = alike.or(near.min_by_key(distance));
        (nearest.is_some() || rest.is_empty()).then_some(Self::Unknown { typed, nearest })
    }
}

/// Splits a command into its typed form, its name and the rest. A path is not a command.
fn split(text: &str) -> Option<(&str, String, &str)> {
    let marked = text.strip_prefix(|c| matches!(plain(c), '/' | '!'))?;
    let start = marked.trim_start();
    let (word, rest) = start.split_at(
        start.find(|c: char| !c.is_alphabetic() && !matches!(c, '-' | '_')).unwrap_or(start.len()),
    );
    let name = unicode::folded(word).replace(['-', '_'], "");
    let is_path = rest.starts_with('/')
        || rest.strip_prefix('.').is_some_and(|end| end.starts_with(char::is_alphanumeric));
    let is_loose = start.len() < marked.len() && COMMANDS.iter().all(|(known, _)| *known != name);
    let typed = &text[..text.len() - rest.len()];
    ((1..=20).contains(&name.len()) && !is_path && !is_loose)
        .then(|| (typed, name, rest.trim_start_matches(unicode::ends_clause)))
}

pub(crate) fn looks_like_one(text: &str) -> bool {
    split(text).is_some_and(|(_, name, _)| name != "me")
}

/// Whether the text only promises an answer, and perhaps says how soon.
pub(crate) fn is_claim(text: &str) -> bool {
    let start: String = text.chars().take(LONGEST_CLAIM + 1).collect();
    let plain =
        unicode::folded(&start).replace(|c| unicode::ends_clause(c) || unicode::is_dash(c), " ");
    let words: Vec<_> = plain.split_whitespace().collect();
    let is_filler = |word: &&str| {
        FILLERS.split(' ').any(|filler| filler == *word) || word.parse::<u8>().is_ok()
    };
    let fits = |claim: &str| {
        let claim: Vec<_> = claim.split(' ').collect();
        words.strip_prefix(claim.as_slice()).is_some_and(|rest| rest.iter().all(is_filler))
    };
    text.chars().count() <= LONGEST_CLAIM && CLAIMS.into_iter().any(fits)
}

/// A length of time after a command, if there is one. A bare number is minutes.
pub(crate) fn time(typed: &str) -> Result<Option<SignedDuration>, ()> {
    let typed = unicode::folded(typed.trim_start_matches("time").trim_start_matches("for").trim());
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

/// Reads what follows `!human`. It may start with a team and with "urgent", in either order. Where no
/// team lets users mark a question urgent, that word is only text.
pub(crate) fn person_request<'t>(teams: &'t [Team], typed: &'t str) -> PersonRequest<'t> {
    let mut request = PersonRequest { text: typed, ..PersonRequest::default() };
    loop {
        let (first, rest) =
            request.text.split_once(char::is_whitespace).unwrap_or((request.text, ""));
        let word = first.trim_end_matches(unicode::ends_clause);
        let is_mark =
            word.eq_ignore_ascii_case("urgent") && teams.iter().any(|own| own.users_mark_urgent);
        match teams.iter().find(|team| team.name.eq_ignore_ascii_case(word)) {
            Some(team) if request.team.is_none() => request.team = Some(team),
            _ if is_mark && !request.is_urgent => request.is_urgent = true,
            _ => return request,
        }
        request.text = rest.trim();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_take_either_prefix_and_any_case() {
        assert_eq!(Command::parse(" !STATUS "), Some(Command::Status));
        assert_eq!(Command::parse("/Private: between us"), Some(Command::Private("between us")));
        assert_eq!(Command::parse("/private:between us"), Some(Command::Private("between us")));
        for (text, verb, rest) in [
            ("/more10m", Verb::MoreTime, "10m"),
            ("/transfer@bo", Verb::Transfer, "@bo"),
            ("/ pass", Verb::Pass, ""),
            ("！ｐａｓｓ。", Verb::Pass, ""),
            ("/take-over", Verb::TakeOver, ""),
        ] {
            assert_eq!(Command::parse(text), Some(Command::Act(verb, rest)));
        }
    }

    #[test]
    fn a_mistyped_command_gets_the_nearest() {
        for typed in ["/privat", "/priv", "/pirvate"] {
            let text = format!("{typed} the margin is 40%");
            assert_eq!(
                Command::parse(&text),
                Some(Command::Unknown { typed, nearest: Some("private") })
            );
        }
    }

    #[test]
    fn text_that_only_starts_like_a_command_is_text() {
        for text in [
            "/tmp is full",
            "/etc/hosts",
            "/run/docker.sock",
            "/help.html",
            "! no",
            "!!!",
            "/me waves",
            "/",
        ] {
            assert_eq!(Command::parse(text), None, "{text}");
        }
    }
}
