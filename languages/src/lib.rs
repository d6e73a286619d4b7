//! The languages that Handraise speaks. Each is one file in `texts`, named by its code. The English
//! texts stand where they are used, and are the fallback for any that a file lacks.
//!
//! Internal to Handraise: this API changes without notice.

use std::{collections::BTreeMap, sync::OnceLock};

use serde::Deserialize;

/// Each language's code and file.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// A file is read when its language is first used.
static READ: [OnceLock<Texts>; FILES.len()] = [const { OnceLock::new() }; FILES.len()];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Language(&'static str);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Texts {
    /// What its speakers call it.
    pub name: String,
    /// From January, and from Monday.
    pub months: Vec<String>,
    pub weekdays: Vec<String>,
    pub decisions: Decisions,
    /// What agents say, by the notice's name.
    pub notices: BTreeMap<String, String>,
    /// What the console and web chat show, by the English text.
    pub console: BTreeMap<String, String>,
    pub chat: BTreeMap<String, String>,
}

/// The phrases by which a yes or a no is read, each list separated by commas.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decisions {
    pub affirmative: String,
    pub refusals: String,
    /// Polite words, which are ignored.
    pub courtesies: String,
    /// Words that may follow a yes without changing it, but are not a yes by themselves.
    pub after_yes: String,
    /// Phrases that make a refusal unclear when they follow it.
    pub hedges: String,
    /// Words that turn a later yes in the same clause into a no.
    pub negations: String,
}

impl Language {
    pub const ENGLISH: Self = Self("en");

    pub fn all() -> impl Iterator<Item = Self> {
        FILES.iter().map(|(code, _)| Self(code))
    }

    /// The language of a tag such as `de` or `de-AT`.
    pub fn of(tag: &str) -> Option<Self> {
        let tag = tag.trim().replace('_', "-");
        let named = |code: &str| Self::all().find(|own| own.0.eq_ignore_ascii_case(code));
        named(&tag).or_else(|| named(tag.split_once('-')?.0))
    }

    /// The first that is spoken of a list such as `da, de-AT;q=0.8`, which browsers send in order.
    pub fn first_of(list: &str) -> Option<Self> {
        list.split(',').find_map(|entry| Self::of(entry.split(';').next()?))
    }

    pub fn code(self) -> &'static str {
        self.0
    }

    pub fn texts(self) -> &'static Texts {
        let at = FILES.iter().position(|(code, _)| *code == self.0).unwrap_or_default();
        READ[at].get_or_init(|| toml::from_str(FILES[at].1).unwrap_or_default())
    }
}

impl Default for Language {
    fn default() -> Self {
        Self::ENGLISH
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_is_read_whole() {
        for (code, file) in FILES {
            let texts: Texts = toml::from_str(file).unwrap_or_else(|why| panic!("{code}: {why}"));
            assert_eq!((texts.months.len(), texts.weekdays.len()), (12, 7), "{code}");
            assert!(!texts.name.is_empty() && !texts.decisions.refusals.is_empty(), "{code}");
        }
    }

    #[test]
    fn a_tag_is_read_with_or_without_its_region() {
        assert_eq!(Language::of(" DE_at").map(Language::code), Some("de"));
        assert_eq!(Language::first_of("da, fr-CA;q=0.8, en").map(Language::code), Some("fr"));
        assert_eq!(Language::of("deutsch"), None);
    }
}
