//! What the listing commands share in writing to standard output.

use std::io::{self, BufWriter, Write};

use anyhow::Result;

/// The start of someone's words, on one line that cannot disturb a terminal.
pub fn line(words: &str) -> String {
    handraise_protocol::text::clip(
        &handraise_protocol::text::harmless(words).replace('\n', " "),
        100,
    )
}

/// Writes to standard output. A reader that stops early, such as `head`, is not an error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let is_closed = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match write(&mut out).and_then(|()| Ok(out.flush()?)) {
        Err(error) if error.downcast_ref().is_some_and(is_closed) => Ok(()),
        result => result,
    }
}

const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

/// A cell that a spreadsheet would take for a formula gets an apostrophe, and so stays text.
pub fn as_cell(text: String) -> String {
    if text.trim_start().starts_with(FORMULA_STARTS) { format!("'{text}") } else { text }
}

/// Takes that apostrophe off again.
pub fn from_cell(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| rest.starts_with(FORMULA_STARTS)).unwrap_or(cell)
}
