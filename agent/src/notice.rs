//! What the runtime says to people, and how their words, names and times are set into it.

mod catalogue;
mod rewording;

use handraise_xmpp::{
    card::{Edit, Urgency},
    saved::Saved,
    text,
};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};

pub(crate) use self::catalogue::*;
pub use self::rewording::Notices;

/// These open each line in which the runtime vouches for what a person did, and for a saved answer.
/// They are cut from all that a model writes, so no model can forge one.
const MARKS: [char; 2] = ['✋', '📌'];

/// A model's text, without what would pass for the runtime's own.
pub(crate) fn unmarked(text: &str) -> String {
    let text = text::clean(text).replace(MARKS, "");
    let text = text.trim();
    match text.strip_prefix("[Query ") {
        Some(rest) => format!("[query {rest}"),
        None => text.to_owned(),
    }
}

pub(crate) fn names(people: &[handraise_xmpp::BareJid]) -> String {
    people.iter().map(|jid| jid.as_str()).collect::<Vec<_>>().join(&format!(" {} ", and()))
}

/// The start of a text, on one line.
pub(crate) fn excerpt(text: &str) -> String {
    const LENGTH: usize = 160;
    let words: Vec<_> = text.split_whitespace().take(LENGTH).collect();
    text::clip(&words.join(" ").replace(MARKS, ""), LENGTH)
}

/// Someone's words, with every line marked as theirs.
pub(crate) fn quote(text: &str) -> String {
    let lines = text.lines().flat_map(|line| line.split(['\r', '\u{85}', '\u{2028}', '\u{2029}']));
    lines.map(|line| format!("> {line}")).collect::<Vec<_>>().join("\n")
}

/// What an approver changed, one argument to a line.
pub(crate) fn changes(edit: &Edit) -> String {
    let value = |value: &Option<String>| value.as_deref().map_or_else(no_value, excerpt);
    let lines =
        edit.changes.iter().map(|own| edit_change(&own.name, value(&own.from), value(&own.to)));
    edit_changes(lines.collect::<Vec<_>>().join("\n"))
}

pub(crate) fn day(at: Timestamp) -> String {
    at.strftime(&date_format()).to_string()
}

pub(crate) fn urgency(urgency: Urgency) -> String {
    match urgency {
        Urgency::Low => low(),
        Urgency::Normal => normal(),
        Urgency::High => high(),
    }
}

/// Whose a saved answer is, from when, and to what question.
pub(crate) fn provenance(saved: &Saved) -> String {
    let (day, question) = (day(saved.saved_at), excerpt(&saved.question));
    match &saved.author {
        Some(author) => saved_by(excerpt(author), &saved.team, day, question),
        None => saved_by_team(&saved.team, day, question),
    }
}

/// A time to come, and how far off it is, since the reader may be in another time zone.
pub(crate) fn moment(at: Timestamp, zone: Option<&TimeZone>, now: Timestamp) -> String {
    let local = at.to_zoned_datetime(zone.cloned().unwrap_or(TimeZone::UTC));
    moment_in(local.strftime(&moment_format()), span(at.duration_since(now)))
}

/// A length of time as people say it, rounded to a unit that suits it.
pub(crate) fn span(duration: SignedDuration) -> String {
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
