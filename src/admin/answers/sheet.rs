//! Reads answers from CSV, an Excel workbook or JSON Lines, as spreadsheets and help desks save them.
//! An invalid row fails the whole import, and is named in the error.

mod columns;
mod dates;
mod delimited;
mod json;
#[cfg(test)]
mod tests;
mod workbook;

use std::{borrow::Cow, fs::File, io::Read, path::Path};

use encoding_rs::{Encoding, UTF_8};
use handraise_documents::encoding_of;
use handraise_protocol::{saved::Wording, text};
use handraise_store::import::Import;
use jiff::{SignedDuration, Timestamp};

pub use self::columns::COLUMNS;
use self::columns::{Row, Rows};
use crate::cli::import::{Field, Layout};

const MAX_BYTES: usize = 64 * 1024 * 1024;
const TOO_LARGE: &str = "it is over 64 MiB. Split it.";

pub struct Sheet {
    pub answers: Vec<Import>,
    /// What was left out or assumed, for the person to check.
    pub notes: Vec<String>,
}

pub fn read(path: &Path, layout: &Layout) -> Result<Sheet, String> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| format!("it cannot be read: {error}."))? > MAX_BYTES {
        return Err(TOO_LARGE.to_owned());
    }
    parse(&bytes, layout)
}

fn parse(bytes: &[u8], layout: &Layout) -> Result<Sheet, String> {
    let (mut rows, mut notes) = (Rows::new(&layout.columns), Vec::new());
    if workbook::is_one(bytes) {
        notes.extend(workbook::read(bytes, layout.sheet.as_deref(), &mut rows)?);
    } else {
        let (text, note) = decode(bytes, layout.encoding)?;
        notes.extend(note);
        let is_json =
            text.trim_start().starts_with(['{', '[']) && delimited::header(&text, &rows).is_none();
        if is_json { json::read(&text, &mut rows) } else { delimited::read(&text, &mut rows) }?;
    }
    notes.extend(rows.unread_columns());
    let rows = rows.finish()?;
    let [saved_at, expires] = [Field::SavedAt, Field::Expires].map(|field| {
        let cells = rows.iter().map(|row| (row.place.as_str(), row.get(field)));
        dates::column(COLUMNS[field as usize], cells, layout.date_order)
    });
    let answers = rows.iter().zip(saved_at?).zip(expires?).map(|((row, saved_at), expires)| {
        import(row, saved_at, expires).map_err(|why| format!("{}: {why}.", row.place))
    });
    Ok(Sheet { answers: answers.collect::<Result<_, _>>()?, notes })
}

/// The text, and a note if its encoding had to be guessed. A byte order mark overrides `stated`.
fn decode<'a>(
    bytes: &'a [u8],
    stated: Option<&'static Encoding>,
) -> Result<(Cow<'a, str>, Option<String>), String> {
    let (text, encoding, has_errors) = stated.unwrap_or_else(|| encoding_of(bytes)).decode(bytes);
    let name = encoding.name();
    if has_errors {
        let line = text.lines().take_while(|line| !line.contains('\u{fffd}')).count() + 1;
        return Err(format!(
            "line {line}: it is not text in {name}. Save it as \"CSV UTF-8\", or name its encoding with --encoding."
        ));
    }
    let is_guess = stated.is_none() && encoding != UTF_8 && Encoding::for_bom(bytes).is_none();
    let sample =
        || text.split([' ', ',', ';', '\t', '\r', '\n', '"']).find(|word| !word.is_ascii());
    let note = is_guess.then(sample).flatten().map(|word| {
        format!("it is read as {name}, which gives {}. If that is wrong, name its encoding with --encoding.", quoted(word))
    });
    Ok((text, note))
}

fn import(
    row: &Row,
    saved_at: Option<Timestamp>,
    expires: Option<Timestamp>,
) -> Result<Import, String> {
    if saved_at > Some(Timestamp::now() + SignedDuration::from_hours(24)) {
        return Err("its saved_at is in the future. Mend it, or leave it empty".to_owned());
    }
    let [question, answer] =
        [Field::Question, Field::Answer].map(|field| row.get(field).to_owned());
    let author = text::one_line(&text::clean(row.get(Field::Author)));
    let wording = Wording { question, answer, expires: expires.filter(|&end| end != dates::NEVER) };
    Ok(Import {
        wording: wording.checked().map_err(|why| format!("{why}. Mend the row, or delete it"))?,
        author: Some(text::clip(&author, 200)).filter(|name| !name.is_empty()),
        saved_at,
    })
}

/// A cell as a message shows it.
fn quoted(cell: &str) -> String {
    format!("{:?}", text::clip(cell.trim(), 60))
}

/// The first few of `names`, with commas between them.
fn listed(names: impl Iterator<Item = String>) -> String {
    let mut names: Vec<_> = names.take(31).collect();
    names.iter_mut().skip(30).for_each(|rest| *rest = "and more".to_owned());
    names.join(", ")
}
