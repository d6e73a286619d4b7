//! Reads CSV with any of the usual separators, and with rows of titles above its header.

use std::io::Read;

use csv::StringRecord;

use super::columns::{Rows, TITLE_ROWS, is_empty};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// A marker added after the last row. If it is not read as its own row, a quote was left open.
const END: &str = "\u{0}";

fn reader(text: &str, separator: u8) -> csv::Reader<impl Read> {
    let input = text.as_bytes().chain("\n".as_bytes()).chain(END.as_bytes());
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(input)
}

fn first_rows(text: &str, separator: u8) -> Vec<StringRecord> {
    reader(text, separator).into_records().map_while(Result::ok).take(TITLE_ROWS).collect()
}

/// The separator, and how many rows stand above the header.
pub(super) fn header(text: &str, rows: &Rows) -> Option<(u8, usize)> {
    SEPARATORS
        .iter()
        .find_map(|&separator| Some((separator, rows.find_header(&first_rows(text, separator))?)))
}

pub(super) fn read(text: &str, rows: &mut Rows) -> Result<(), String> {
    let (separator, titles) = header(text, rows).ok_or_else(|| {
        // Later rows hold prose, whose commas would look like a header's.
        let tops = SEPARATORS
            .map(|separator| first_rows(text, separator).into_iter().find(|row| row.len() > 1));
        let top = tops.iter().flatten().filter_map(|row| Some(row.position()?.line())).min();
        rows.no_header(
            tops.iter().flatten().filter(|row| row.position().map(csv::Position::line) == top),
        )
    })?;
    let records = reader(text, separator).into_records().skip(titles);
    let mut records = records.filter(|record| !record.as_ref().is_ok_and(is_empty)).peekable();
    let mut header = None;
    while let Some(record) = records.next() {
        let record = record.map_err(|error| format!("{error}."))?;
        // A row's position is where the one before it ended, which blank lines may follow.
        let (byte, line) =
            record.position().map_or((0, 1), |at| (at.byte() as usize, at.line() as usize));
        let rest = text.get(byte..).unwrap_or_default();
        let source = rest.trim_start_matches(['\r', '\n']);
        let place =
            format!("line {}", line + rest[..rest.len() - source.len()].matches('\n').count());
        let is_last = records.peek().is_none();
        if is_last && record.get(0) == Some(END) {
            break;
        }
        if is_last || (header.is_some() && !is_well_quoted(&record, source)) {
            return Err(format!(
                "{place}: a quote opens there and does not close at its cell's end. Close it, or put the cell in quotes and double those inside."
            ));
        }
        let Some((header, width)) = &header else {
            header = Some((rows.header(&place, &record)?, record.len()));
            continue;
        };
        if record.iter().skip(*width).any(|cell| !cell.trim().is_empty()) {
            let separator = char::from(separator);
            return Err(format!(
                "{place}: it has more cells than the header. Put quotes around a text that holds {separator:?}."
            ));
        }
        rows.add(header, place, &record)?;
    }
    Ok(())
}

/// Checks a row's quotes. The CSV reader silently lets a stray quote swallow the rows that follow.
fn is_well_quoted(row: &StringRecord, mut text: &str) -> bool {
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
