//! A mistake in the config or the flags: where it is, what is wrong, and what to do about it.

use std::{
    fs,
    ops::Range,
    path::{Path, PathBuf},
};

const MAX_BYTES: u64 = 4 * 1024 * 1024;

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
    /// True if a program built it, so that its lines would mean nothing to anyone.
    pub is_built: bool,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, Mistake> {
        let mut source = Source { path: path.to_owned(), text: String::new(), is_built: false };
        if fs::metadata(path).is_ok_and(|file| file.len() > MAX_BYTES) {
            return Err(source.mistake("it is over 4 MiB, which no config is. Check the path."));
        }
        source.text = fs::read_to_string(path).map_err(|error| match error.kind() {
            std::io::ErrorKind::InvalidData => {
                source.mistake("it is not UTF-8 text. Save it as UTF-8.")
            }
            _ => source
                .mistake(format!("cannot read it: {error}. Name the config with --config FILE, or make one with `handraise init`.")),
        })?;
        Ok(source)
    }

    pub fn mistake(&self, message: impl std::fmt::Display) -> Mistake {
        let place =
            if self.is_built { String::new() } else { format!("{}: ", self.path.display()) };
        Mistake(format!("{place}{message}"))
    }

    /// The line itself is not shown, since a secret may have been put in it.
    pub fn mistake_at(&self, span: Range<usize>, message: impl std::fmt::Display) -> Mistake {
        if self.is_built {
            return self.mistake(message);
        }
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
            _ if message.ends_with(['.', '?']) => message.to_owned(),
            _ => format!(
                "{}. Correct this line.",
                message
                    .replace("a sequence", "a list in [ ]")
                    .replace("f64", "a number without quotes")
            ),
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
