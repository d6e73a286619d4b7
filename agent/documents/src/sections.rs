//! Turns the headings, words, lists and tables that a reader finds into passages. Every format is
//! written through here, so the same document gives the same passages in each of them.

use std::mem::take;

use crate::{
    Passage, Unreadable,
    characters::clean,
    limits::{HEADING_BYTES, PASSAGES, TEXT_BYTES},
    split::{Table, split},
};

const BETWEEN_HEADINGS: &str = " › ";
/// Lists and headings that are nested deeper are written as if they were at this level.
const DEEPEST_LEVEL: usize = 9;

/// What separates the next words from the last. Of several in a row, the widest counts.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Gap {
    #[default]
    None,
    Space,
    Line,
    Paragraph,
}

#[derive(Default)]
pub(crate) struct Sections {
    passages: Vec<Passage>,
    written: usize,
    /// The headings above the text, each with its level.
    path: Vec<(usize, String)>,
    fragment: Option<String>,
    /// Whether nothing stands under the last heading yet.
    bare: bool,
    text: String,
    tables: Vec<Table>,
    gap: Gap,
    /// A list item's bullet or number, which waits for its first words.
    marker: String,
    table: Option<OpenTable>,
}

#[derive(Default)]
struct OpenTable {
    /// Tables within its cells, which are written as the running text of that cell.
    nested: usize,
    /// Where its first words are in the text.
    start: Option<usize>,
    /// The cells of this row so far, and how many of them the text has reached.
    cells: usize,
    cells_written: usize,
}

impl Sections {
    /// Adds running text, in which any white space is one space.
    pub fn words(&mut self, text: &str) -> Result<(), Unreadable> {
        for (index, word) in clean(text).split([' ', '\t', '\n']).enumerate() {
            if index > 0 {
                self.gap(Gap::Space);
            }
            self.write(word)?;
        }
        Ok(())
    }

    /// Adds text whose lines and indentation matter, such as code.
    pub fn verbatim(&mut self, text: &str) -> Result<(), Unreadable> {
        if self.in_table() {
            return self.words(text);
        }
        for (index, line) in clean(text).split('\n').enumerate() {
            if index > 0 {
                self.gap(if self.gap >= Gap::Line { Gap::Paragraph } else { Gap::Line });
            }
            self.write(line)?;
        }
        Ok(())
    }

    pub fn gap(&mut self, gap: Gap) {
        self.gap = self.gap.max(if self.in_table() { gap.min(Gap::Space) } else { gap });
    }

    /// Starts an item of a list that is within `depth` others. Without a number, it has a bullet.
    pub fn item(&mut self, depth: usize, number: Option<u32>) {
        self.gap(Gap::Line);
        let indent = if self.in_table() { 0 } else { 2 * depth.min(DEEPEST_LEVEL) };
        self.marker =
            " ".repeat(indent) + &number.map_or("- ".into(), |number| format!("{number}. "));
    }

    /// Ends an item, so that the bullet of an empty one does not go to what follows.
    pub fn end_item(&mut self) {
        self.marker.clear();
        self.gap(Gap::Line);
    }

    pub fn in_table(&self) -> bool {
        self.table.is_some()
    }

    pub fn start_table(&mut self) {
        self.gap(Gap::Paragraph);
        match &mut self.table {
            Some(table) => table.nested += 1,
            None => self.table = Some(OpenTable::default()),
        }
    }

    pub fn row(&mut self) {
        match &mut self.table {
            Some(table) if table.nested == 0 => {
                (table.cells, table.cells_written) = (0, 1);
                self.gap = self.gap.max(Gap::Line);
            }
            _ => self.gap(Gap::Paragraph),
        }
    }

    pub fn cell(&mut self) {
        match &mut self.table {
            Some(table) if table.nested == 0 => table.cells += 1,
            _ => self.gap(Gap::Paragraph),
        }
    }

    pub fn end_table(&mut self) {
        match &mut self.table {
            Some(table) if table.nested > 0 => table.nested -= 1,
            _ => self.close_table(),
        }
        self.gap(Gap::Paragraph);
    }

    fn close_table(&mut self) {
        if let Some(start) = self.table.take().and_then(|table| table.start)
            && let Some(length) = self.text[start..].find('\n')
        {
            self.tables.push(Table { header: start..start + length + 1, end: self.text.len() });
        }
    }

    fn write(&mut self, text: &str) -> Result<(), Unreadable> {
        if text.is_empty() {
            return Ok(());
        }
        let before = self.text.len();
        let gap = take(&mut self.gap);
        if !self.text.is_empty() {
            self.text += ["", " ", "\n", "\n\n"][gap as usize];
        }
        if let Some(table) = &mut self.table {
            table.start.get_or_insert(self.text.len());
            for _ in table.cells_written.max(1)..table.cells {
                self.text += if self.text.is_empty() || self.text.ends_with([' ', '\n']) {
                    "| "
                } else {
                    " | "
                };
            }
            table.cells_written = table.cells;
        }
        self.text += &take(&mut self.marker);
        self.text += text;
        self.written += self.text.len() - before;
        if self.written > TEXT_BYTES { Err(Unreadable::TooMuchText) } else { Ok(()) }
    }

    /// Starts a section. A document's title has level 0.
    pub fn heading(
        &mut self,
        level: usize,
        name: &str,
        fragment: Option<String>,
    ) -> Result<(), Unreadable> {
        let name = one_line(name);
        if name.is_empty() {
            self.gap(Gap::Paragraph);
            return Ok(());
        }
        let level = level.min(DEEPEST_LEVEL);
        self.end_section(level)?;
        self.path.retain(|(above, _)| *above < level);
        self.path.push((level, shortened(&name)));
        self.fragment =
            fragment.filter(|fragment| !fragment.is_empty() && fragment.len() <= 2 * HEADING_BYTES);
        self.bare = true;
        if name.len() > HEADING_BYTES {
            self.words(&name)?;
            self.gap(Gap::Paragraph);
        }
        Ok(())
    }

    /// Goes on under the same heading, in a passage that links to another place.
    pub fn continue_at(&mut self, fragment: String) -> Result<(), Unreadable> {
        self.end_section(usize::MAX)?;
        self.fragment = Some(fragment);
        Ok(())
    }

    fn end_section(&mut self, next_level: usize) -> Result<(), Unreadable> {
        self.close_table();
        self.marker.clear();
        let mut text = take(&mut self.text);
        // A heading with nothing under it may itself be the news: "The office is closed on Friday".
        if let Some((level, name)) = self.path.last()
            && self.bare
            && next_level <= *level
            && text.trim().is_empty()
        {
            text.clone_from(name);
        }
        let mut names: Vec<_> = self.path.iter().map(|(_, name)| name.as_str()).collect();
        names.dedup();
        for part in split(&text, &take(&mut self.tables)) {
            let text = part.trim_start_matches('\n').trim_end();
            if !text.is_empty() {
                let (heading, fragment) = (names.join(BETWEEN_HEADINGS), self.fragment.clone());
                self.passages.push(Passage { heading, text: text.into(), fragment });
                self.bare = false;
            }
        }
        if self.passages.len() > PASSAGES { Err(Unreadable::TooMuchText) } else { Ok(()) }
    }

    /// All that was written since the last heading, in one piece.
    pub fn into_text(self) -> String {
        self.text
    }

    /// `title` is put above every heading. It may be empty.
    pub fn finish(mut self, title: &str) -> Result<Vec<Passage>, Unreadable> {
        self.end_section(0)?;
        let title = shortened(&one_line(title));
        for Passage { heading, .. } in &mut self.passages {
            if heading.is_empty() {
                heading.clone_from(&title);
            } else if !title.is_empty() && heading.split(BETWEEN_HEADINGS).next() != Some(&title) {
                *heading = [&title, BETWEEN_HEADINGS, heading].concat();
            }
        }
        Ok(self.passages)
    }
}

/// What is written after a link's `text`: its target, if that tells a reader something more.
pub(crate) fn after_link(text: &str, target: &str) -> String {
    let leads_away = !["#", "javascript:", "data:"].iter().any(|start| target.starts_with(start));
    let [text, address] =
        [text, target].map(|one| one.trim().trim_start_matches("mailto:").trim_end_matches('/'));
    let is_news = !text.is_empty() && !address.is_empty() && address != text;
    if leads_away && is_news { format!(" ({target})") } else { String::new() }
}

fn one_line(text: &str) -> String {
    clean(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

fn shortened(name: &str) -> String {
    match name.len() > HEADING_BYTES {
        true => format!("{}…", &name[..name.floor_char_boundary(HEADING_BYTES)]),
        false => name.into(),
    }
}
