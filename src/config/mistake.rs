//! Mistakes in the config or the flags: where each is, what is wrong, and what to do about it.

use std::{
    fmt, fs,
    ops::Range,
    path::{Path, PathBuf},
};

use super::Spanned;

const MAX_BYTES: u64 = 4 * 1024 * 1024;

/// One mistake or several, shown a line each in the order of the file. The command exits with 2 for it.
#[derive(Debug)]
pub struct Mistake {
    findings: Vec<Finding>,
    /// Parts of the text at which a further mistake would only follow from one that is known.
    ignored: Vec<Range<usize>>,
}

#[derive(Debug, PartialEq)]
struct Finding {
    /// The offset in bytes from the start of the text, or `None` if it is about the whole file.
    position: Option<usize>,
    text: String,
    is_missing_secret: bool,
}

impl Mistake {
    pub fn usage(message: &str) -> Self {
        Self::new(None, message.to_owned())
    }

    fn new(position: Option<usize>, text: String) -> Self {
        Self {
            findings: vec![Finding { position, text, is_missing_secret: false }],
            ..Self::none()
        }
    }

    /// An empty list, to collect mistakes in.
    pub(super) fn none() -> Self {
        Self { findings: Vec::new(), ignored: Vec::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.findings.is_empty()
    }

    /// Adds mistakes, without duplicates: a section is checked once for each agent that uses it.
    pub(super) fn add(&mut self, other: Self) {
        for finding in other.findings {
            let is_ignored = finding.position.is_some_and(|position| {
                self.ignored.iter().any(|span| (span.start..=span.end).contains(&position))
            });
            if !is_ignored && !self.findings.contains(&finding) {
                self.findings.push(finding);
            }
        }
        self.findings.sort_by_key(|finding| finding.position.unwrap_or(usize::MAX));
    }

    /// Gives the value, or adds its mistakes so that checking can go on.
    pub(super) fn note<T>(&mut self, result: Result<T, Self>) -> Option<T> {
        result.map_err(|mistake| self.add(mistake)).ok()
    }

    /// The value, if no mistake has been added.
    pub(super) fn or<T>(self, value: T) -> Result<T, Self> {
        if self.is_empty() { Ok(value) } else { Err(self) }
    }

    /// All the values, or else all the mistakes.
    pub(super) fn all<T, C: FromIterator<T>>(
        results: impl IntoIterator<Item = Result<T, Self>>,
    ) -> Result<C, Self> {
        let mut found = Self::none();
        let values = results.into_iter().filter_map(|result| found.note(result)).collect();
        found.or(values)
    }

    pub(super) fn ignore_more_at(&mut self, span: Range<usize>) {
        self.ignored.push(span);
    }

    pub(super) fn about_a_missing_secret(mut self) -> Self {
        self.findings.iter_mut().for_each(|finding| finding.is_missing_secret = true);
        self
    }

    /// Drops the mistakes about missing secrets, for a command that needs none.
    pub fn without_missing_secrets(mut self) -> Self {
        self.findings.retain(|finding| !finding.is_missing_secret);
        self
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.findings.iter().map(|finding| finding.text.as_str()).collect();
        if lines.len() > 1 {
            writeln!(f, "the config has {} mistakes:", lines.len())?;
        }
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Mistake {}

/// What serde found wrong, which can only be learned from its message.
pub enum Fault<'e> {
    UnknownKey { key: &'e str, valid: Vec<&'e str> },
    MissingKey(&'e str),
    Other,
}

impl<'e> Fault<'e> {
    pub fn of(error: &'e toml::de::Error) -> Self {
        let message = error.message();
        // Serde quotes the key at fault first, and then the valid ones.
        let mut quoted = message.split('`').skip(1).step_by(2);
        match quoted.next() {
            Some(key) if message.starts_with("unknown field") => {
                Self::UnknownKey { key, valid: quoted.collect() }
            }
            Some(key) if message.starts_with("missing field") => Self::MissingKey(key),
            _ => Self::Other,
        }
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

    /// Resolves a path that is relative to the config file.
    pub fn beside(&self, path: &Path) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }

    /// The mistake of naming what does not exist.
    pub fn unknown<'n>(
        &self,
        owner: &str,
        noun: &str,
        wanted: &Spanned<String>,
        known: impl IntoIterator<Item = &'n str>,
    ) -> Mistake {
        let hint = match Vec::from_iter(known).as_slice() {
            [] => format!("There is no {noun} that it could name."),
            names => suggest(wanted.get_ref(), names),
        };
        self.mistake_at(
            wanted.span(),
            format!("{owner} names the {noun} \"{wanted}\", which does not exist. {hint}"),
        )
    }

    pub fn mistake(&self, message: impl fmt::Display) -> Mistake {
        let place =
            if self.is_built { String::new() } else { format!("{}: ", self.path.display()) };
        Mistake::new(None, format!("{place}{message}"))
    }

    /// Makes a mistake at this span. The line is not quoted, since it may hold a secret.
    pub fn mistake_at(&self, span: Range<usize>, message: impl fmt::Display) -> Mistake {
        let line = 1 + self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        let place =
            if self.is_built { String::new() } else { format!("{}:{line}: ", self.path.display()) };
        Mistake::new(Some(span.start), format!("{place}{message}"))
    }

    pub fn explain(&self, error: &toml::de::Error) -> Mistake {
        let message = error.message();
        let at = error.span().unwrap_or_default().start;
        let is_odd_space = |c: &char| c.is_whitespace() && !c.is_ascii();
        let odd_space =
            self.text.get(at..).and_then(|rest| rest.chars().next()).filter(is_odd_space);
        let message = match Fault::of(error) {
            _ if let Some(space) = odd_space => {
                format!(
                    "this line has an unusual space (U+{:04X}), as text copied from a page may. Type a plain one in its place.",
                    space as u32
                )
            }
            Fault::UnknownKey { key, valid } => {
                format!("there is no key \"{key}\" here. {}", suggest(key, &valid))
            }
            Fault::MissingKey(key) => format!("this section needs the key \"{key}\". Add it."),
            _ if message.contains(", expected struct ") => {
                "this must be a table of keys. Write it in { }, or under a heading of its own."
                    .to_owned()
            }
            _ if message == "duplicate key" => {
                "this key or heading is already in the file. Remove one of the two.".to_owned()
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
    match (close_match(typed, valid), nearest(typed, valid)) {
        (Some(name), _) => format!("Did you mean \"{name}\"?"),
        (None, Some((name, _))) => format!("The nearest is \"{name}\", of: {}.", valid.join(", ")),
        (None, None) => String::new(),
    }
}

/// The valid name that was probably meant.
pub fn close_match<'v>(typed: &str, valid: &[&'v str]) -> Option<&'v str> {
    nearest(typed, valid).filter(|(_, likeness)| *likeness > 0.8).map(|(name, _)| name)
}

fn nearest<'v>(typed: &str, valid: &[&'v str]) -> Option<(&'v str, f64)> {
    let typed = typed.to_lowercase();
    let scored =
        valid.iter().map(|name| (*name, strsim::jaro_winkler(&typed, &name.to_lowercase())));
    scored.rev().max_by(|a, b| a.1.total_cmp(&b.1))
}
