//! Reads the config's text into its sections, and goes on past what is wrong.
//!
//! Serde stops at its first error. So each error is noted, the entry at fault is repaired in memory,
//! and the text is read again. A misspelt key gets its likely name, and a wrong or missing value gets
//! a placeholder. The rest of the config can then be checked without false alarms.

use std::ops::Range;

use serde::Deserialize;
use toml::{
    Spanned,
    de::{DeTable, DeValue, Deserializer, Error},
};

use super::{
    file::File,
    mistake::{Fault, Mistake, Source, close_match},
};

/// A text that needs more repairs than this is probably not a config.
const MAX_REPAIRS: usize = 500;
/// The sections that come once for each name, as in `[teams.NAME]`.
const NAMED: [&str; 9] =
    ["agents", "documents", "mcp", "people", "screens", "teams", "tools", "webhooks", "workflows"];
pub const PLACEHOLDER_ADDRESS: &str = "placeholder@invalid";

type Entry<'t> = Spanned<DeValue<'t>>;

/// The sections, if they could be read at all, and the mistakes that were found on the way.
pub fn read(source: &Source) -> (Option<File>, Mistake) {
    let (table, errors) = DeTable::parse_recoverable(&source.text);
    let mut reader = Reader {
        source,
        root: Spanned::new(table.span(), DeValue::Table(table.into_inner())),
        found: Mistake::none(),
        placeholders: Vec::new(),
    };
    let file = reader.note_syntax(&errors).and_then(|()| reader.sections());
    (file, reader.found)
}

struct Reader<'t> {
    source: &'t Source,
    root: Entry<'t>,
    found: Mistake,
    /// For each placeholder, the values that have not been tried yet. Its span is past the end of
    /// the text by its index here.
    placeholders: Vec<std::vec::IntoIter<DeValue<'t>>>,
}

impl<'t> Reader<'t> {
    /// A repeated key or an error within one value leaves the rest readable. After any other, such as a bracket that
    /// is never closed, all that follows may be misread, and so nothing more is reported.
    fn note_syntax(&mut self, errors: &[Error]) -> Option<()> {
        for error in errors {
            let value = error.span().and_then(|span| plain_value_at(&self.root, span.start));
            self.found.add(self.source.explain(error));
            if error.message() != "duplicate key" {
                self.found.ignore_more_at(value?);
            }
        }
        Some(())
    }

    fn sections(&mut self) -> Option<File> {
        let first_placeholder = self.source.text.len() + 1;
        self.found.ignore_more_at(first_placeholder..usize::MAX);
        for kind in NAMED {
            self.note_unnamed(kind, first_placeholder);
        }
        for _ in 0..MAX_REPAIRS {
            let table = Spanned::new(self.root.span(), self.root.get_ref().as_table()?.clone());
            let error = match File::deserialize(Deserializer::from(table)) {
                Ok(file) => return Some(file),
                Err(error) => error,
            };
            let span = error.span().unwrap_or_default();
            self.found.add(self.source.explain(&error));
            match Fault::of(&error) {
                Fault::UnknownKey { key, valid } => self.rename(&span, close_match(key, &valid)),
                Fault::MissingKey(key) => self.insert(&span, key),
                Fault::Other => self.replace(&span, span.start.checked_sub(first_placeholder)),
            }?;
        }
        None
    }

    /// Under `[agents]` with no name, serde would take each key for an agent with mistakes of its own.
    fn note_unnamed(&mut self, kind: &str, first_placeholder: usize) {
        let DeValue::Table(root) = self.root.get_mut() else { return };
        let Some(DeValue::Table(sections)) = root.get_mut(kind).map(Spanned::get_mut) else {
            return;
        };
        let is_stray = |entry: &Entry| !entry.get_ref().is_table();
        let strays = sections.iter().filter(|(_, entry)| is_stray(entry));
        if let Some(first) = strays.map(|(key, _)| key.span()).min_by_key(|span| span.start) {
            let message = format!(
                "this needs a heading with a name, in single brackets, like [{kind}.NAME]."
            );
            self.found.add(self.source.mistake_at(first, message));
        }
        for (key, entry) in sections.iter_mut().filter(|(_, entry)| is_stray(entry)) {
            let start = first_placeholder + self.placeholders.len();
            self.placeholders.push(Vec::new().into_iter());
            self.found.ignore_more_at(key.span());
            *entry = Spanned::new(start..start, DeValue::Table(DeTable::new()));
        }
    }

    /// With no likely name, or if that name is in use, the entry is left out.
    fn rename(&mut self, key: &Range<usize>, likely: Option<&str>) -> Option<()> {
        let has_key = |entry: &Entry| {
            entry.get_ref().as_table().is_some_and(|own| own.keys().any(|own| own.span() == *key))
        };
        let DeValue::Table(table) = find(&mut self.root, &has_key)?.get_mut() else { return None };
        let typed = table.keys().find(|own| own.span() == *key)?.clone();
        let value = table.remove(&typed)?;
        if let Some(name) = likely.filter(|name| !table.contains_key(*name)) {
            // The name is only a guess, and the value may be a secret that no message must repeat.
            if !value.get_ref().is_table() {
                self.found.ignore_more_at(value.span());
            }
            table.insert(Spanned::new(key.clone(), name.to_owned().into()), value);
        }
        Some(())
    }

    fn insert(&mut self, section: &Range<usize>, key: &str) -> Option<()> {
        let placeholder = self.placeholder(None)?;
        let lacks_key = |entry: &Entry| {
            entry.span() == *section
                && entry.get_ref().as_table().is_some_and(|table| !table.contains_key(key))
        };
        let DeValue::Table(table) = find(&mut self.root, &lacks_key)?.get_mut() else {
            return None;
        };
        table.insert(Spanned::new(placeholder.span(), key.to_owned().into()), placeholder);
        Some(())
    }

    /// A value that no placeholder can stand for is left out, and so is an entry with a wrong name.
    fn replace(&mut self, span: &Range<usize>, placeholder: Option<usize>) -> Option<()> {
        let Some(wrong) = find(&mut self.root, &|entry| entry.span() == *span) else {
            return self.rename(span, None);
        };
        let wrong = wrong.clone();
        let next = match placeholder {
            Some(at) => self.placeholders[at].next().map(|value| Spanned::new(span.clone(), value)),
            None => {
                self.found.ignore_more_at(span.start..span.start);
                self.placeholder(Some(wrong))
            }
        };
        match next {
            Some(next) => *find(&mut self.root, &|entry| entry.span() == *span)? = next,
            None => remove(&mut self.root, span)?,
        }
        Some(())
    }

    /// Gives the first value to try, and keeps the others for when the key does not take it.
    fn placeholder(&mut self, wrong: Option<Entry<'t>>) -> Option<Entry<'t>> {
        let start = self.source.text.len() + 1 + self.placeholders.len();
        let here = |value| Spanned::new(start..start, value);
        let text = |text: &'static str| DeValue::String(text.into());
        let list = |item| DeValue::Array([item].into_iter().collect());
        // A list that lacks only its brackets keeps its meaning.
        let bracketed = wrong.filter(|wrong| wrong.get_ref().is_str()).map(list);
        let others = [
            text(PLACEHOLDER_ADDRESS),
            text("https://placeholder.invalid"),
            text("UTC"),
            list(here(text(PLACEHOLDER_ADDRESS))),
            DeValue::Table(DeTable::new()),
        ];
        let mut values = Vec::from_iter(bracketed.into_iter().chain(others)).into_iter();
        let first = values.next().map(here);
        self.placeholders.push(values);
        first
    }
}

fn children<'e, 't>(entry: &'e Entry<'t>) -> Vec<&'e Entry<'t>> {
    match entry.get_ref() {
        DeValue::Table(table) => table.values().collect(),
        DeValue::Array(items) => items.iter().collect(),
        _ => Vec::new(),
    }
}

/// The outermost entry that fits.
fn find<'e, 't>(
    entry: &'e mut Entry<'t>,
    fits: &dyn Fn(&Entry) -> bool,
) -> Option<&'e mut Entry<'t>> {
    if fits(entry) {
        return Some(entry);
    }
    match entry.get_mut() {
        DeValue::Table(table) => table.iter_mut().find_map(|(_, child)| find(child, fits)),
        DeValue::Array(items) => items.iter_mut().find_map(|child| find(child, fits)),
        _ => None,
    }
}

fn remove(root: &mut Entry, span: &Range<usize>) -> Option<()> {
    let is_parent = |entry: &Entry| children(entry).iter().any(|child| child.span() == *span);
    match find(root, &is_parent)?.get_mut() {
        DeValue::Table(table) => {
            let (key, _) = table.iter().find(|(_, child)| child.span() == *span)?;
            table.remove(&key.clone());
        }
        DeValue::Array(items) => {
            *items = items.iter().filter(|child| child.span() != *span).cloned().collect()
        }
        _ => return None,
    }
    Some(())
}

/// The span of the text, number or date that this position is in or just after.
fn plain_value_at(entry: &Entry, position: usize) -> Option<Range<usize>> {
    let span = entry.span();
    if entry.get_ref().is_table() || entry.get_ref().is_array() {
        return children(entry).into_iter().find_map(|child| plain_value_at(child, position));
    }
    (span.start..=span.end).contains(&position).then_some(span)
}
