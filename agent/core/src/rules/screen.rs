//! Screens check what users write and what the model replies, and block it, redact it or hold it
//! for a team.

mod secrets;

use handraise_protocol::Address;
use regex::Regex;

pub use self::secrets::Secret;
use super::guard::{Condition, Guard};
use super::tool::Arguments;

/// Whose text it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    User,
    Reply,
}

#[derive(Clone, Debug)]
pub struct Screen {
    pub name: String,
    pub sides: Vec<Side>,
    pub test: Test,
    pub action: Action,
    /// Who is asked about a text that is held, or that could not be tested. With none, it is blocked.
    pub guard: Option<Guard>,
    /// What the user is told of a block, in place of the usual notice.
    pub message: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Test {
    Pattern(Regex),
    Secrets(Vec<Secret>),
    Condition(Condition),
    /// The runtime makes these two.
    Moderation,
    Judgement(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Block,
    Redact,
    Review,
}

/// A screen has caught a text, or has failed to test it.
#[derive(Clone, Debug, PartialEq)]
pub struct Catch {
    pub screen: String,
    pub side: Side,
    pub has_failed: bool,
}

impl Screen {
    /// Whether it may keep a text of this side from its reader.
    pub fn stops(&self, side: Side) -> bool {
        self.action != Action::Redact && self.sides.contains(&side)
    }

    /// Whether the text is caught. It gives `None` if that cannot be told here.
    pub fn catches(&self, text: &str, user: &Address) -> Option<bool> {
        match &self.test {
            Test::Pattern(pattern) => Some(pattern.is_match(text)),
            Test::Secrets(kinds) => Some(kinds.iter().any(|kind| kind.redact(text) != text)),
            Test::Condition(condition) => {
                condition.evaluate(&Arguments::from_iter([("text".to_owned(), text.into())]), user)
            }
            Test::Moderation | Test::Judgement(_) => None,
        }
    }

    fn redact(&self, text: String) -> String {
        match &self.test {
            Test::Pattern(pattern) => pattern.replace_all(&text, "[redacted]").into_owned(),
            Test::Secrets(kinds) => kinds.iter().fold(text, |text, kind| kind.redact(&text)),
            _ => text,
        }
    }
}

/// The text without what these screens redact, or `None` if none of them redacts this side.
pub fn redacted(screens: &[Screen], side: Side, text: &str) -> Option<String> {
    let mut own =
        screens.iter().filter(|own| own.action == Action::Redact && own.sides.contains(&side));
    let first = own.next()?.redact(text.to_owned());
    Some(own.fold(first, |text, screen| screen.redact(text)))
}
