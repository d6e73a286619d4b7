//! A mistake in the config or the flags: where it is, what is wrong, and what to do about it.

use std::{ops::Range, path::PathBuf};

/// The command exits with 2 for one of these.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Mistake(String);

impl Mistake {
    pub fn usage(message: &str) -> Self {
        Self(message.to_owned())
    }
}

/// The config as it was written.
pub struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    pub fn mistake(&self, message: impl std::fmt::Display) -> Mistake {
        Mistake(format!("{}: {message}", self.path.display()))
    }

    /// The line itself is not shown, since a secret may have been put in it.
    pub fn mistake_at(&self, span: Range<usize>, message: impl std::fmt::Display) -> Mistake {
        let line = 1 + self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        Mistake(format!("{}:{line}: {message}", self.path.display()))
    }

    pub fn explain(&self, error: &toml::de::Error) -> Mistake {
        let message = error.message();
        // Serde quotes the key at fault first, and then the valid ones.
        let quoted: Vec<_> = message.split('`').skip(1).step_by(2).collect();
        let message = match quoted.split_first() {
            Some((key, valid)) if message.starts_with("unknown field") => {
                format!("there is no key \"{key}\" here. {}", suggest(key, valid))
            }
            Some((key, _)) if message.starts_with("missing field") => {
                format!("this section needs the key \"{key}\". Add it.")
            }
            _ if message.ends_with('.') => message.to_owned(),
            _ => format!("{}. Correct this line.", message.replace("a sequence", "a list in [ ]")),
        };
        self.mistake_at(error.span().unwrap_or_default(), message)
    }
}

/// The nearest valid name, and all of them unless it is a clear match.
pub fn suggest(typed: &str, valid: &[&str]) -> String {
    let typed = typed.to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&typed, &name.to_lowercase());
    match valid.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        None => String::new(),
        Some(nearest) if likeness(nearest) > 0.8 => format!("Did you mean \"{nearest}\"?"),
        Some(nearest) => format!("The nearest is \"{nearest}\", of: {}.", valid.join(", ")),
    }
}
