//! What the runtime says to people. The core builds a [`Text`] from named notices and their values.
//! It becomes words only when it is rendered, in the wording of the agent that sends it.

mod catalogue;
pub mod wording;

use handraise_protocol::card::{Edit, Outcome, Urgency};
use handraise_protocol::saved::Saved;
use handraise_protocol::{Address, Code, parse_account};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};

use crate::text::excerpt;

pub use self::catalogue::*;

/// Something to say, which has not been put into words yet.
#[derive(Clone, Debug, PartialEq)]
pub enum Text {
    /// Words that stay as they are, such as a person's or a model's.
    Plain(String),
    Person(Address),
    /// A person, by what the reader calls them.
    Name(String),
    /// A notice, with a value for each of its placeholders.
    Notice(&'static Notice, Vec<Text>),
    Joined {
        parts: Vec<Text>,
        separator: Box<Text>,
    },
    /// A time in a zone, with the notice that gives its format.
    Time {
        at: Timestamp,
        zone: TimeZone,
        format: Box<Text>,
    },
}

/// An entry of the catalogue.
#[derive(Debug, PartialEq)]
pub struct Notice {
    pub name: &'static str,
    pub placeholders: &'static [&'static str],
    pub default: &'static str,
}

impl Text {
    pub fn join(
        separator: impl Into<Self>,
        parts: impl IntoIterator<Item = impl Into<Self>>,
    ) -> Self {
        Self::Joined {
            parts: parts.into_iter().map(Into::into).collect(),
            separator: Box::new(separator.into()),
        }
    }

    /// The same text, with this change made to it and then to each of its parts.
    pub fn rewritten(self, change: &impl Fn(Self) -> Self) -> Self {
        let all = |parts: Vec<Self>| parts.into_iter().map(|part| part.rewritten(change)).collect();
        match change(self) {
            Self::Notice(notice, values) => Self::Notice(notice, all(values)),
            Self::Joined { parts, separator } => Self::Joined { parts: all(parts), separator },
            other => other,
        }
    }

    /// If this is a notice, and the catalogue has one of the same name with this ending, that one.
    pub fn variant(self, ending: &str) -> Self {
        let Self::Notice(notice, values) = &self else { return self };
        let is_variant = |own: &&Notice| own.name.strip_prefix(notice.name) == Some(ending);
        let Some(variant) = ALL.iter().find(is_variant) else { return self };
        let given = notice.placeholders.iter().zip(values);
        let kept = given.filter(|(name, _)| variant.placeholders.contains(name));
        Self::Notice(variant, kept.map(|(_, value)| value.clone()).collect())
    }

    /// The first name in it.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Name(name) => Some(name),
            Self::Notice(_, parts) | Self::Joined { parts, .. } => {
                parts.iter().find_map(Self::name)
            }
            _ => None,
        }
    }

    /// Takes apart what [`Self::paragraphs`] has put together.
    pub fn into_paragraphs(self) -> Vec<Self> {
        match self {
            Self::Joined { parts, separator } if *separator == "\n\n".into() => {
                parts.into_iter().flat_map(Self::into_paragraphs).collect()
            }
            other => vec![other],
        }
    }

    pub fn sentences(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::join(" ", parts)
    }

    pub fn lines(parts: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::join("\n", parts)
    }

    pub fn paragraphs(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::join("\n\n", parts)
    }
}

macro_rules! plain {
    ($($type:ty),*) => {$(
        impl From<$type> for Text {
            fn from(value: $type) -> Self {
                Self::Plain(value.to_string())
            }
        }
    )*};
}

plain!(&str, &String, Code, usize, u32, i128);

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::Plain(text)
    }
}

impl From<&Address> for Text {
    fn from(person: &Address) -> Self {
        Self::Person(person.clone())
    }
}

pub fn names(people: &[Address]) -> Text {
    Text::join(Text::join("", [" ".into(), and(), " ".into()]), people)
}

/// Whether it is a line that an expert writes in a take-over.
pub fn is_talk(text: &Text) -> bool {
    matches!(text, Text::Notice(notice, _) if notice.name == "expert_says")
}

/// What an approver changed, one argument to a line.
pub fn changes(edit: &Edit) -> Text {
    let value = |value: &Option<String>| {
        value.as_deref().map_or_else(no_value, |text| excerpt(text).into())
    };
    edit_changes(Text::lines(
        edit.changes
            .iter()
            .map(|change| edit_change(&change.name, value(&change.from), value(&change.to))),
    ))
}

pub fn day(at: Timestamp) -> Text {
    Text::Time { at, zone: TimeZone::UTC, format: date_format().into() }
}

pub fn urgency(urgency: Urgency) -> Text {
    match urgency {
        Urgency::Low => low(),
        Urgency::Normal => normal(),
        Urgency::High => high(),
    }
}

pub fn outcome(outcome: &Outcome) -> Text {
    match outcome {
        Outcome::Answered { .. } => outcome_answered(),
        Outcome::Approved { .. } => outcome_approved(),
        Outcome::Modified { .. } => outcome_modified(),
        Outcome::Rejected { .. } => outcome_rejected(),
        Outcome::TimedOut => outcome_timed_out(),
        Outcome::Undeliverable => outcome_undeliverable(),
        Outcome::Withdrawn { .. } => outcome_withdrawn(),
    }
}

/// Whose a saved answer is, from when, and to what question.
pub fn provenance(saved: &Saved) -> Text {
    let (day, question) = (day(saved.saved_at), excerpt(&saved.question));
    match &saved.author {
        Some(author) if let Ok(account) = parse_account(author) => {
            saved_by(&Address::from(account), &saved.team, day, question)
        }
        Some(author) => saved_by(excerpt(author), &saved.team, day, question),
        None => saved_by_team(&saved.team, day, question),
    }
}

/// A time to come, and how far off it is, since the reader may be in another time zone.
pub fn moment(at: Timestamp, zone: Option<&TimeZone>, now: Timestamp) -> Text {
    let zone = zone.cloned().unwrap_or(TimeZone::UTC);
    moment_in(Text::Time { at, zone, format: moment_format().into() }, span(at.duration_since(now)))
}

/// A length of time as people say it, rounded to a unit that suits it.
pub fn span(duration: SignedDuration) -> Text {
    let total = (duration.as_millis().max(0) + 500) / 1000;
    let unit = [86_400, 3_600, 60]
        .into_iter()
        .find(|&unit| total == unit || total >= 2 * unit)
        .unwrap_or(1);
    match (unit, (total + unit / 2) / unit) {
        (1, 1) => one_second(),
        (60, 1) => one_minute(),
        (3_600, 1) => one_hour(),
        (_, 1) => one_day(),
        (1, count) => seconds(count),
        (60, count) => minutes(count),
        (3_600, count) => hours(count),
        (_, count) => days(count),
    }
}
