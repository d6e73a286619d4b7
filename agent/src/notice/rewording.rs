//! An operator's own wording of notices. It holds while their agent handles an event, so that the
//! many places that word a notice need not be handed it.

use std::{cell::RefCell, collections::HashMap, fmt::Display, sync::Arc};

use super::{MARKS, catalogue::ALL};
use crate::Template;

/// What people must be shown, whatever the wording.
const NEEDED: [&str; 9] =
    ["tool", "quote", "arguments", "options", "teams", "list", "who", "provenance", "editor"];
const QUERY: &str = "[Query {code}] ";

thread_local!(static CURRENT: RefCell<Notices> = RefCell::default());

#[derive(Clone, Debug, Default)]
pub struct Notices(Arc<HashMap<&'static str, Template>>);

impl Notices {
    /// Each notice's name and text.
    pub fn defaults() -> impl Iterator<Item = (&'static str, &'static str)> {
        ALL.iter().map(|(name, _, text)| (*name, *text))
    }

    /// Fails with what is wrong with the text. A notice that does not exist is left alone.
    pub fn reword(&mut self, name: &str, text: &str) -> Result<(), String> {
        let Some((name, known, default)) = ALL.iter().find(|(own, ..)| *own == name) else {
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

    /// The status of an agent that has none of its own.
    pub fn status(&self) -> String {
        self.apply(super::default_status)
    }

    pub(crate) fn apply<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = CURRENT.replace(self.clone());
        let result = work();
        CURRENT.set(before);
        result
    }
}

pub(super) fn reworded(name: &str, values: &[(&str, &dyn Display)]) -> Option<String> {
    let value = |name: &str| {
        values
            .iter()
            .find(|(own, _)| *own == name)
            .map(|(_, value)| value.to_string())
            .unwrap_or_default()
    };
    CURRENT.with_borrow(|notices| Some(notices.0.get(name)?.fill(value)))
}
