//! Reads answers from CSV as spreadsheets save it, or from JSON Lines. An invalid row fails the
//! whole import, and is named in the error.

use std::{fs::File, io::Read, path::Path};

use handraise_protocol::saved::Wording;
use handraise_store::import::Import;
use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::TimeZone};
use serde_json::{Map, Value};

use crate::cli::output::from_cell;

/// The sheet's columns. The first two are required.
pub const COLUMNS: [&str; 5] = ["question", "answer", "author", "saved_at", "expires"];
const MAX_BYTES: u64 = 64 * 1024 * 1024;
const MAX_ROWS: usize = 200_000;
/// The most rows that may stand above the header.
const TITLE_ROWS: usize = 20;
/// A marker added after the last row. If it is not read as its own row, a quote was left open.
const END: &str = "\u{0}";

type Row = [String; COLUMNS.len()];

pub fn read(path: &Path) -> Result<Vec<Import>, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| format!("it cannot be read: {error}."))? as u64 > MAX_BYTES {
        return Err("it is over 64 MiB. Split it.".to_owned());
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => parse(&text),
        (text, ..) => {
            let line = text.lines().take_while(|line| !line.contains('\u{fffd}')).count() + 1;
            Err(format!("line {line}: it is not text in UTF-8. Save it as \"CSV UTF-8\"."))
        }
    }
}

fn parse(text: &str) -> Result<Vec<Import>, String> {
    let rows = if text.trim_start().starts_with(['{', '[']) && header(text).is_none() {
        json_rows(text)
    } else {
        csv_rows(text)
    }?;
    if rows.len() > MAX_ROWS {
        return Err(too_many_rows());
    }
    rows.into_iter()
        .map(|(place, row)| import(row).map_err(|why| format!("{place}: {why}.")))
        .collect()
}

/// The column that a heading names, however it is written.
fn column(heading: &str) -> Option<usize> {
    let name = heading.trim().trim_end_matches([':', '*']).to_lowercase().replace([' ', '-'], "_");
    COLUMNS.iter().position(|own| *own == name || name.strip_suffix('s') == Some(own))
}

fn reader(text: &str, separator: u8) -> csv::Reader<impl Read> {
    let input = text.as_bytes().chain("\n".as_bytes()).chain(END.as_bytes());
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(input)
}

/// The separator, and how many rows stand above the header.
fn header(text: &str) -> Option<(u8, usize)> {
    b",;\t|".iter().find_map(|&separator| {
        let is_header = |row: csv::StringRecord| {
            (0..2).all(|needed| row.iter().any(|cell| column(cell) == Some(needed)))
        };
        Some((
            separator,
            reader(text, separator)
                .into_records()
                .map_while(Result::ok)
                .take(TITLE_ROWS)
                .position(is_header)?,
        ))
    })
}

fn csv_rows(text: &str) -> Result<Vec<(String, Row)>, String> {
    let (separator, titles) = header(text).ok_or(
        "it has no header with the columns \"question\" and \"answer\". Add one above its rows.",
    )?;
    let is_empty = |record: &csv::StringRecord| record.iter().all(|cell| cell.trim().is_empty());
    let records = reader(text, separator).into_records().skip(titles);
    let records: Result<Vec<_>, _> =
        records.filter(|record| !record.as_ref().is_ok_and(is_empty)).take(MAX_ROWS + 3).collect();
    let records = records.map_err(|error| format!("{error}."))?;
    // A row's position is where the one before it ended, which blank lines may follow.
    let from = |record: &csv::StringRecord| {
        let rest =
            text.get(record.position().map_or(0, |at| at.byte() as usize)..).unwrap_or_default();
        rest.split_at(rest.len() - rest.trim_start_matches(['\r', '\n']).len())
    };
    let place = |record: &csv::StringRecord| {
        let blank = from(record).0.matches('\n').count();
        format!("line {}", record.position().map_or(1, |at| at.line() as usize) + blank)
    };
    let [headings, rows @ .., end] = records.as_slice() else { return Ok(Vec::new()) };
    if rows.len() > MAX_ROWS {
        return Err(too_many_rows());
    }
    let open = Some(end).filter(|end| end.get(0) != Some(END));
    if let Some(row) = rows.iter().find(|row| !is_well_quoted(row, from(row).1)).or(open) {
        return Err(format!(
            "{}: a quote opens there and does not close at its cell's end. Close it, or put the cell in quotes and double those inside.",
            place(row)
        ));
    }
    let columns: Vec<_> = headings.iter().map(column).collect();
    if let Some(twice) = (0..COLUMNS.len())
        .find(|own| columns.iter().filter(|column| **column == Some(*own)).count() > 1)
    {
        return Err(format!(
            "{}: two columns are named \"{}\". Rename one.",
            place(headings),
            COLUMNS[twice]
        ));
    }
    let row = |record: &csv::StringRecord| {
        if record.iter().skip(headings.len()).any(|cell| !cell.trim().is_empty()) {
            let separator = char::from(separator);
            return Err(format!(
                "{}: it has more cells than the header. Put quotes around a text that holds {separator:?}.",
                place(record)
            ));
        }
        let mut row = Row::default();
        for (cell, column) in record.iter().zip(&columns) {
            column.iter().for_each(|column| row[*column] = from_cell(cell).to_owned());
        }
        Ok((place(record), row))
    };
    rows.iter().filter(|row| *row != headings).map(row).collect()
}

/// Checks a row's quotes. The CSV reader silently lets a stray quote swallow the rows that follow.
fn is_well_quoted(row: &csv::StringRecord, mut text: &str) -> bool {
    row.iter().all(|cell| {
        let doubled = cell.replace('"', "\"\"");
        let inside = text.strip_prefix('"');
        let length = if inside.is_some() { doubled.len() + 2 } else { cell.len() };
        text = text.get(length + 1..).unwrap_or_default();
        inside.is_none_or(|inside| {
            inside
                .strip_prefix(doubled.trim_end())
                .is_some_and(|end| end.trim_start().starts_with('"'))
        })
    })
}

fn too_many_rows() -> String {
    format!("it has over {MAX_ROWS} rows. Split it.")
}

fn json_rows(text: &str) -> Result<Vec<(String, Row)>, String> {
    let values: Result<Vec<Value>, _> =
        serde_json::Deserializer::from_str(text).into_iter().collect();
    let values = values.map_err(|error| format!("it is not JSON Lines: {error}."))?;
    let objects = values
        .into_iter()
        .flat_map(|value| if let Value::Array(items) = value { items } else { vec![value] });
    let row = |(value, number): (Value, usize)| {
        let (place, mut row) = (format!("object {number}"), Row::default());
        for (name, value) in value.as_object().unwrap_or(&Map::new()) {
            match (column(name), value) {
                (None, _) | (_, Value::Null) => {}
                (Some(column), Value::String(text)) => row[column] = text.clone(),
                (Some(column), Value::Number(number)) => row[column] = number.to_string(),
                _ => return Err(format!("{place}: its \"{name}\" is not text. Put it in quotes.")),
            }
        }
        Ok((place, row))
    };
    objects.zip(1..).map(row).collect()
}

fn import([question, answer, author, saved_at, expires]: Row) -> Result<Import, String> {
    // Other systems write the year 9999 for "never".
    let expires =
        if expires.trim().starts_with("9999") { None } else { time("expires", &expires)? };
    let (wording, saved_at) = (Wording { question, answer, expires }, time("saved_at", &saved_at)?);
    if saved_at > Some(Timestamp::now() + SignedDuration::from_hours(24)) {
        return Err("its saved_at is in the future. Mend it, or leave it empty".to_owned());
    }
    Ok(Import {
        wording: wording.checked().map_err(|why| format!("{why}. Mend the row, or delete it"))?,
        author: Some(handraise_protocol::text::clip(
            &handraise_protocol::text::clean(&author)
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" "),
            200,
        ))
        .filter(|name| !name.is_empty()),
        saved_at,
    })
}

/// Parses a time. The default zone is UTC, and a date alone means the start of that day.
fn time(column: &str, text: &str) -> Result<Option<Timestamp>, String> {
    let text = text.trim();
    let civil =
        || TimeZone::UTC.to_timestamp(text.replace('/', "-").parse::<DateTime>().ok()?).ok();
    match text.parse().ok().or_else(civil) {
        None if !text.is_empty() => Err(format!(
            "its {column}, {text:?}, is not a date with its year first. Write it like 2027-12-24"
        )),
        time => Ok(time),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(text: &str) -> Result<Vec<(String, String)>, String> {
        Ok(parse(text)?.into_iter().map(|row| (row.wording.question, row.wording.answer)).collect())
    }

    #[test]
    fn a_sheet_as_it_is_really_saved_reads_as_a_clean_one() {
        let clean =
            pairs("question,answer\nIs it down?,\"No, it is up.\nTry again.\"\nWhy; when?,-5\n")
                .unwrap();
        assert_eq!(clean[0].1, "No, it is up.\nTry again.");
        for saved in [
            "Our FAQ;;\r\n;;\r\nNo.;Answer ;Question\r\n1;\"No, it is up.\r\nTry again.\";Is it down?\r\n;;\r\n\r\n2;'-5;\"Why; when?\";;",
            "sep=\t\nQUESTIONS\tANSWERS\n Is it down? \t\"No, it is up.\nTry again.\"\nQUESTIONS\tANSWERS\nWhy; when?\t-5",
            "{\"Question\": \"Is it down?\", \"answer\": \"No, it is up.\\nTry again.\", \"tags\": []}\r\n\r\n{\"question\": \"Why; when?\", \"answer\": -5}",
        ] {
            assert_eq!(pairs(saved).as_ref(), Ok(&clean), "{saved}");
        }
    }

    #[test]
    fn empty_rows_do_not_count_towards_the_limit() {
        let text = format!("question,answer\nWhy?,So.\n{}How?,Thus.", ",\n".repeat(MAX_ROWS + 9));
        assert_eq!(pairs(&text).unwrap().len(), 2);
    }

    #[test]
    fn a_row_that_is_wrong_is_named_with_its_cause() {
        let errors = [
            "",
            "q,a\nWhy?,Because.",
            "question,answer\r\nWhy?,Because.\r\n\r\nHow?,\r\n",
            "question,answer\nWhy?,Well, because.",
            "question,answer\nWhy?,\"Because.\nHow?,So.",
            "question,answer\nWhy?,\"Because.\nHow?,\"So, so.\"\nWho?,Me.",
            "question,answer,saved_at,expires\nWhy?,Yes,2999-01-01,9999-12-31",
            "question,answer,answer\nWhy?,Yes,No",
            "question,answer,expires\nWhy?,Because.,01/02/2027",
            "{\"question\": \"Why?\", \"answer\": \"So.\"}\n{\"question\": \"Why?\"}",
            "{\"question\": \"Why?\", \"answer\": \"So.\"}\n{\"question\": ",
        ];
        insta::assert_snapshot!(errors.map(|text| pairs(text).unwrap_err()).join("\n"));
    }
}
