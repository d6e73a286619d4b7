//! Puts a [`Text`] into words, with an operator's own wording of notices where they gave one.

use std::{collections::HashMap, sync::Arc};

use super::{Notice, Text, catalogue::ALL};
use crate::text::MARKS;
use crate::text::template::{self, Template};

/// What people must be shown, whatever the wording.
const NEEDED: [&str; 9] =
    ["tool", "quote", "arguments", "options", "teams", "list", "who", "provenance", "editor"];
const QUERY: &str = "[Query {code}] ";

#[derive(Clone, Debug, Default)]
pub struct Notices(Arc<HashMap<&'static str, Template>>);

impl Notices {
    /// Each notice's name and text.
    pub fn defaults() -> impl Iterator<Item = (&'static str, &'static str)> {
        ALL.iter().map(|notice| (notice.name, notice.default))
    }

    /// Fails with what is wrong with the text. A notice that does not exist is left alone.
    pub fn reword(&mut self, name: &str, text: &str) -> Result<(), String> {
        let Some(Notice { name, placeholders: known, default }) =
            ALL.iter().find(|own| own.name == name)
        else {
            return Ok(());
        };
        let template = Template::new(text, known).map_err(|unknown| match known {
            [] => format!("has {{{unknown}}}, and takes nothing in braces"),
            _ => format!("has {{{unknown}}}, and takes only {{{}}}", known.join("}, {")),
        })?;
        let mark =
            default.get(..default.ceil_char_boundary(1)).filter(|start| start.starts_with(MARKS));
        let start = mark.or(default.starts_with(QUERY).then_some(QUERY));
        let is_missing = |name: &&&str| {
            (NEEDED.contains(name) || start == Some(QUERY))
                && !text.contains(&format!("{{{name}}}"))
        };
        if let Some(missing) = known.iter().find(is_missing) {
            return Err(format!("must keep {{{missing}}}, since people need to see that"));
        }
        match start {
            _ if text.trim().is_empty() => return Err("is empty".to_owned()),
            Some(start) if !text.starts_with(start) => {
                return Err(format!(
                    "must start with {start:?}, by which people and clients know it"
                ));
            }
            None if text.contains(MARKS) && !default.contains(MARKS) => {
                return Err("may not have ✋ or 📌, which vouch for a person's words".to_owned());
            }
            _ if name.ends_with("_format")
                && jiff::fmt::strtime::format(
                    text,
                    &jiff::Timestamp::UNIX_EPOCH.to_zoned_datetime(jiff::tz::TimeZone::UTC),
                )
                .is_err() =>
            {
                return Err(format!("is not a format for dates. Write it like {default:?}"));
            }
            None if text.starts_with("[Query ") => {
                return Err("may not start as a query does".to_owned());
            }
            _ => Arc::make_mut(&mut self.0).insert(name, template),
        };
        Ok(())
    }

    pub fn render(&self, text: &Text) -> String {
        match text {
            Text::Plain(text) => text.clone(),
            Text::Person(jid) => jid.to_string(),
            Text::Notice(notice, values) => {
                let value = |name: &str| {
                    let named =
                        notice.placeholders.iter().zip(values).find(|(own, _)| **own == name);
                    named.map(|(_, value)| self.render(value)).unwrap_or_default()
                };
                self.0
                    .get(notice.name)
                    .map_or_else(|| template::fill(notice.default, value), |own| own.fill(value))
            }
            Text::Joined { parts, separator } => parts
                .iter()
                .map(|part| self.render(part))
                .collect::<Vec<_>>()
                .join(&self.render(separator)),
            Text::Time { at, zone, format } => {
                at.to_zoned_datetime(zone.clone()).strftime(&self.render(format)).to_string()
            }
        }
    }
}
