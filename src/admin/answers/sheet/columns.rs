//! Finds a table's header, and takes each field from the column that holds it. It remembers the
//! columns that it did not read, so that none is dropped silently.

use std::collections::BTreeSet;

use csv::StringRecord;
use handraise_documents::html_as_text;

use super::{listed, quoted};
use crate::cli::{
    import::{Column, Field},
    output::from_cell,
};

/// The heading of each [`Field`] in an export. The first two are required.
pub const COLUMNS: [&str; 5] = ["question", "answer", "author", "saved_at", "expires"];
/// What help desks call the first two. These count only where the field's own name is missing.
const OTHER_NAMES: [&[&str]; 2] = [
    &["title", "subject", "article_title", "frage", "titel", "pregunta"],
    &[
        "body",
        "content",
        "text",
        "description",
        "article_body",
        "response",
        "reply",
        "solution",
        "antwort",
        "réponse",
        "respuesta",
    ],
];
pub(super) const MAX_ROWS: usize = 200_000;
/// The most rows that may stand above the header.
pub(super) const TITLE_ROWS: usize = 20;

pub(super) struct Row {
    /// Where it is in the file, as in "line 7".
    pub place: String,
    fields: [String; COLUMNS.len()],
}

impl Row {
    pub fn get(&self, field: Field) -> &str {
        &self.fields[field as usize]
    }
}

/// What a table's columns hold.
pub(super) struct Header {
    headings: StringRecord,
    /// For each field, the columns that are joined to make it.
    columns: [Vec<usize>; COLUMNS.len()],
    /// A help desk's articles are often HTML. A column named "answer" is kept as it is written.
    answer_may_be_html: bool,
}

impl Header {
    pub fn is_read(&self, column: usize) -> bool {
        self.columns.iter().any(|columns| columns.contains(&column))
    }
}

pub(super) struct Rows<'a> {
    chosen: &'a [Column],
    /// Those of `chosen` that no header has had.
    missing: Vec<&'a Column>,
    rows: Vec<Row>,
    unread: BTreeSet<(usize, String)>,
}

/// A heading without the differences in how people write it.
fn plain(heading: &str) -> String {
    heading
        .trim()
        .trim_end_matches([':', '*'])
        .trim_end()
        .to_lowercase()
        .replace([' ', '-', '\u{a0}'], "_")
}

fn named(headings: &StringRecord, is_name: impl Fn(&str) -> bool) -> Vec<usize> {
    headings
        .iter()
        .enumerate()
        .filter(|(_, heading)| is_name(&plain(heading)))
        .map(|(at, _)| at)
        .collect()
}

fn is_own_name(heading: &str, field: usize) -> bool {
    heading == COLUMNS[field] || heading.strip_suffix('s') == Some(COLUMNS[field])
}

pub(super) fn too_many_rows() -> String {
    format!("it has over {MAX_ROWS} rows. Split it.")
}

pub(super) fn is_empty(record: &StringRecord) -> bool {
    record.iter().all(|cell| cell.trim().is_empty())
}

impl<'a> Rows<'a> {
    pub fn new(chosen: &'a [Column]) -> Self {
        let missing = chosen.iter().filter(|column| !column.heading.is_empty()).collect();
        Self { chosen, missing, rows: Vec::new(), unread: BTreeSet::new() }
    }

    /// For each heading that `field` is taken from, the columns that have it.
    fn candidates(&self, headings: &StringRecord, field: usize) -> Vec<Vec<usize>> {
        let chosen = self.chosen.iter().filter(|column| column.field as usize == field);
        if chosen.clone().next().is_some() {
            let chosen =
                chosen.map(|column| plain(&column.heading)).filter(|heading| !heading.is_empty());
            return chosen.map(|chosen| named(headings, |heading| heading == chosen)).collect();
        }
        let is_free =
            |heading: &str| self.chosen.iter().all(|column| plain(&column.heading) != heading);
        let own = named(headings, |heading| is_own_name(heading, field) && is_free(heading));
        match OTHER_NAMES.get(field).filter(|_| own.is_empty()) {
            Some(others) => {
                vec![named(headings, |heading| others.contains(&heading) && is_free(heading))]
            }
            None => vec![own],
        }
    }

    /// Which of a table's first rows is its header. One with the fields' own names comes first.
    pub fn find_header(&self, first_rows: &[StringRecord]) -> Option<usize> {
        let has_own_names =
            |row| (0..2).all(|field| !named(row, |heading| is_own_name(heading, field)).is_empty());
        let has_fields = |row| (0..2).all(|field| !self.candidates(row, field).concat().is_empty());
        let headers =
            first_rows.iter().take(TITLE_ROWS).enumerate().filter(|(_, row)| has_fields(row));
        headers.min_by_key(|(_, row)| !has_own_names(row)).map(|(at, _)| at)
    }

    /// The error for a table in which no header was found.
    pub fn no_header<'r>(
        &self,
        first_rows: impl DoubleEndedIterator<Item = &'r StringRecord>,
    ) -> String {
        let cells = |row: &'r StringRecord| row.iter().filter(|cell| !cell.trim().is_empty());
        let widest = first_rows
            .rev()
            .max_by_key(|row| cells(row).count())
            .filter(|row| cells(row).count() > 1);
        let [question, answer] = [0, 1].map(|field| {
            let chosen = self.chosen.iter().find(|column| column.field as usize == field);
            quoted(chosen.map_or(COLUMNS[field], |column| &column.heading))
        });
        let step = widest.map_or("Add one above its rows".to_owned(), |row| {
            let found = listed(cells(row).map(quoted));
            format!("It has {found}. Add a header, or name the columns with --column question=HEADING --column answer=HEADING")
        });
        format!("it has no header with the columns {question} and {answer}. {step}.")
    }

    pub fn header(&mut self, place: &str, headings: &StringRecord) -> Result<Header, String> {
        let mut columns: [Vec<usize>; COLUMNS.len()] = Default::default();
        for (field, name) in COLUMNS.iter().enumerate() {
            for candidates in self.candidates(headings, field) {
                if let [first, second, ..] = candidates[..] {
                    let (first, second) = (&headings[first], &headings[second]);
                    return Err(match plain(first) == plain(second) {
                        true => {
                            format!("{place}: two columns are named {}. Rename one.", quoted(first))
                        }
                        false => format!(
                            "{place}: both {} and {} could be the {name}. Choose one with --column {name}=HEADING.",
                            quoted(first),
                            quoted(second)
                        ),
                    });
                }
                columns[field].extend(candidates);
            }
        }
        self.missing.retain(|column| {
            named(headings, |heading| heading == plain(&column.heading)).is_empty()
        });
        let answer = Field::Answer as usize;
        let answer_may_be_html =
            !columns[answer].iter().any(|&at| is_own_name(&plain(&headings[at]), answer));
        Ok(Header { headings: headings.clone(), columns, answer_may_be_html })
    }

    pub fn add(
        &mut self,
        header: &Header,
        place: String,
        record: &StringRecord,
    ) -> Result<(), String> {
        // Joined exports, and sheets made for printing, repeat their header.
        if *record == header.headings {
            return Ok(());
        } else if self.rows.len() == MAX_ROWS {
            return Err(too_many_rows());
        }
        for (at, _) in record
            .iter()
            .enumerate()
            .filter(|(at, cell)| !cell.trim().is_empty() && !header.is_read(*at))
        {
            let heading = header.headings.get(at).filter(|heading| !heading.trim().is_empty());
            self.unread.insert((at, heading.map_or_else(|| format!("column {}", at + 1), quoted)));
        }
        let fields = std::array::from_fn(|field| {
            let is_answer = field == Field::Answer as usize;
            let cells =
                header.columns[field].iter().filter_map(|&at| record.get(at)).map(from_cell);
            let cells = cells.map(str::trim).filter(|cell| !cell.is_empty()).map(|cell| {
                let text = Some(cell)
                    .filter(|_| is_answer && header.answer_may_be_html)
                    .and_then(html_as_text);
                text.unwrap_or_else(|| cell.to_owned())
            });
            cells.collect::<Vec<_>>().join(if is_answer { "\n\n" } else { ": " })
        });
        self.rows.push(Row { place, fields });
        Ok(())
    }

    /// A note that names the columns with something in them that was not read.
    pub fn unread_columns(&self) -> Option<String> {
        let mut seen = BTreeSet::new();
        let names = listed(
            self.unread.iter().filter(|(_, name)| seen.insert(name)).map(|(_, name)| name.clone()),
        );
        (!names.is_empty()).then(|| {
            format!("these columns are not imported: {names}. To keep one, name it with --column, as `answers import --help` shows.")
        })
    }

    pub fn finish(self) -> Result<Vec<Row>, String> {
        match self.missing.first().filter(|_| !self.rows.is_empty()) {
            Some(column) => Err(format!(
                "it has no column {}. Check the heading after --column.",
                quoted(&column.heading)
            )),
            None => Ok(self.rows),
        }
    }
}
