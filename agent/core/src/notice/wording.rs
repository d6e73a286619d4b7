//! Puts a [`Text`] into the words of a language, with an operator's own wording of notices where they
//! gave one.

use std::{collections::HashMap, sync::Arc};

use handraise_languages::Language;

use super::{Notice, Text, catalogue::ALL};
use crate::text::MARKS;
use crate::text::template::{self, Template};

/// What people must be shown, whatever the wording.
const NEEDED: [&str; 9] =
    ["tool", "quote", "arguments", "options", "teams", "list", "who", "provenance", "editor"];
const QUERY: &str = "[Query {code}] ";

/// The operator's wordings, each for one language or for all.
#[derive(Clone, Debug, Default)]
pub struct Notices(Arc<HashMap<(Option<Language>, &'static str), Template>>);

impl Notices {
    /// Each notice's name and text.
    pub fn defaults() -> impl Iterator<Item = (&'static str, &'static str)> {
        ALL.iter().map(|notice| (notice.name, notice.default))
    }

    /// Fails with what is wrong with the text. A notice that does not exist is left alone.
    pub fn reword(
        &mut self,
        language: Option<Language>,
        name: &str,
        text: &str,
    ) -> Result<(), String> {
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
            _ => Arc::make_mut(&mut self.0).insert((language, name), template),
        };
        Ok(())
    }

    pub fn render(&self, text: &Text, language: Language) -> String {
        let render = |text| self.render(text, language);
        match text {
            Text::Plain(text) | Text::Name(text) => text.clone(),
            Text::Person(jid) => jid.to_string(),
            Text::Notice(notice, values) => {
                let value = |name: &str| {
                    let named =
                        notice.placeholders.iter().zip(values).find(|(own, _)| **own == name);
                    named.map(|(_, value)| render(value)).unwrap_or_default()
                };
                let own = |language| self.0.get(&(language, notice.name));
                match own(Some(language)).or_else(|| own(None)) {
                    Some(own) => own.fill(value),
                    None => template::fill(notice.text_in(language), value),
                }
            }
            Text::Joined { parts, separator } => {
                parts.iter().map(render).collect::<Vec<_>>().join(&render(separator))
            }
            Text::Time { at, zone, format } => {
                let (time, texts) = (at.to_zoned_datetime(zone.clone()), language.texts());
                let (month, weekday) = (time.month() - 1, time.weekday().to_monday_zero_offset());
                let format = render(format)
                    .replace("%B", &texts.months[month as usize])
                    .replace("%A", &texts.weekdays[weekday as usize]);
                time.strftime(&format).to_string()
            }
        }
    }
}

impl Notice {
    fn text_in(&self, language: Language) -> &'static str {
        language.texts().notices.get(self.name).map_or(self.default, String::as_str)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn placeholders(text: &str) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        template::fill(text, |name| {
            names.insert(name.to_owned());
            String::new()
        });
        names
    }

    #[test]
    fn every_language_has_every_notice_with_its_placeholders_and_its_mark() {
        let names: BTreeSet<_> = ALL.iter().map(|notice| notice.name).collect();
        for language in Language::all().filter(|own| *own != Language::ENGLISH) {
            let own: BTreeSet<_> = language.texts().notices.keys().map(String::as_str).collect();
            let differences: Vec<_> = own.symmetric_difference(&names).collect();
            assert!(differences.is_empty(), "missing or unknown in {language:?}: {differences:?}");
            for notice in ALL {
                let (name, text) = (notice.name, notice.text_in(language));
                assert_eq!(placeholders(text), placeholders(notice.default), "{language:?} {name}");
                assert_eq!(
                    Notices::default().reword(None, name, text),
                    Ok(()),
                    "{language:?} {name}"
                );
            }
        }
    }
}
