//! Reads one sheet of an Excel workbook, cell by cell, so that a stray cell in a far corner costs nothing.

use std::io::Cursor;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use csv::StringRecord;
use handraise_documents::Archive;

use super::{
    MAX_BYTES, TOO_LARGE,
    columns::{MAX_ROWS, Rows, TITLE_ROWS, too_many_rows},
    listed, quoted,
};

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

/// Whether the bytes start as a zip archive or as Office's older container.
pub(super) fn is_one(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0")
}

/// Reads the `chosen` sheet, or else the one that has a header. It gives a note that names the others.
pub(super) fn read(
    bytes: &[u8],
    chosen: Option<&str>,
    rows: &mut Rows,
) -> Result<Option<String>, String> {
    Archive::open(bytes, "Excel").and_then(Archive::check).map_err(|why| format!("{why}."))?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let all = workbook.sheets_metadata().to_vec();
    let mut sheets = Vec::new();
    for sheet in all.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet) {
        if chosen.map_or(sheet.visible == SheetVisible::Visible, |name| {
            name.to_lowercase() == sheet.name.to_lowercase()
        }) {
            let top: Vec<_> = records(&mut workbook, &sheet.name, TITLE_ROWS)?
                .into_iter()
                .map(|(_, row)| row)
                .collect();
            sheets.push((sheet.name.as_str(), rows.find_header(&top), top));
        }
    }
    if let Some(chosen) = chosen.filter(|_| sheets.is_empty()) {
        let names = listed(all.iter().map(|sheet| quoted(&sheet.name)));
        return Err(format!("it has no sheet {}. Give --sheet one of {names}.", quoted(chosen)));
    }
    let with_header: Vec<_> =
        sheets.iter().filter_map(|(name, header, _)| Some((*name, (*header)?))).collect();
    let (name, titles) = match with_header[..] {
        [] => return Err(rows.no_header(sheets.iter().flat_map(|(.., top)| top))),
        [only] => only,
        _ => {
            let names = listed(with_header.iter().map(|(name, _)| quoted(name)));
            return Err(format!(
                "several sheets have answers: {names}. Import each in turn, with --sheet NAME."
            ));
        }
    };
    let records = records(&mut workbook, name, titles + MAX_ROWS + 2)?;
    if records.len() > titles + MAX_ROWS + 1 {
        return Err(too_many_rows());
    }
    let mut records = records.into_iter().skip(titles);
    let Some((place, headings)) = records.next() else { return Ok(None) };
    let header = rows.header(&place, &headings)?;
    records.try_for_each(|(place, record)| rows.add(&header, place, &record))?;
    let others = sheets.iter().filter(|(other, _, top)| *other != name && !top.is_empty());
    let others =
        Some(listed(others.map(|(name, ..)| quoted(name)))).filter(|others| !others.is_empty());
    Ok(others
        .map(|others| format!("only the sheet {} is imported, and not {others}.", quoted(name))))
}

fn damaged(error: calamine::XlsxError) -> String {
    format!("it is damaged, or is not an Excel workbook ({error}). Save it again as .xlsx or CSV.")
}

/// The first `most` rows that are not empty, each with its place.
fn records(
    workbook: &mut Workbook,
    sheet: &str,
    most: usize,
) -> Result<Vec<(String, StringRecord)>, String> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let (mut records, mut last_row, mut size) = (Vec::<(String, StringRecord)>::new(), None, 0);
    while let Some(cell) = cells.next_cell().map_err(damaged)? {
        let ((row, column), text) = (cell.get_position(), text(cell.get_value()));
        if text.trim().is_empty() {
            continue;
        }
        if last_row.replace(row) != Some(row) {
            if records.len() == most {
                break;
            }
            records.push((format!("row {}", u64::from(row) + 1), StringRecord::new()));
        }
        let Some((_, record)) = records.last_mut() else { continue };
        let skipped = (column as usize).saturating_sub(record.len());
        // Many cells can share one long text, so the size of the file says little.
        size += text.len() + skipped * size_of::<usize>();
        if size > MAX_BYTES {
            return Err(TOO_LARGE.to_owned());
        }
        record.extend(std::iter::repeat_n("", skipped).chain([text.as_str()]));
    }
    Ok(records)
}

fn text(cell: &DataRef) -> String {
    match cell {
        DataRef::Empty | DataRef::Error(_) => String::new(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(truth) => truth.to_string().to_uppercase(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        DataRef::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            let minutes = (time.as_f64() * 24.0 * 60.0).round() as u64;
            format!("{}:{:02}", minutes / 60, minutes % 60)
        }
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
                .replace(" 00:00:00", "")
        }
    }
}
