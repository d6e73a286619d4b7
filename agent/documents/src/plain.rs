//! Reads plain text. A line that is underlined, as with `=====`, is a heading.

use crate::{
    Passage, Unreadable, characters::text_file, limits::HEADING_BYTES, sections::Sections,
};

pub(crate) fn read(bytes: &[u8]) -> Result<Vec<Passage>, Unreadable> {
    let text = text_file(bytes)?;
    let mut sections = Sections::default();
    // As in reStructuredText, each new kind of underline is one level deeper.
    let mut underlines = Vec::new();
    let mut lines = text.lines().map(str::trim_end).peekable();
    let mut starts_paragraph = true;
    while let Some(line) = lines.next() {
        let is_text = !line.is_empty() && rule(line).is_none();
        // A row of names that are set wide apart is the header of a table.
        let may_be_heading = starts_paragraph
            && is_text
            && line.len() <= HEADING_BYTES
            && !line.trim().contains("   ");
        starts_paragraph = !is_text;
        if let Some(underline) = lines.peek().and_then(|next| rule(next)).filter(|_| may_be_heading)
        {
            if !underlines.contains(&underline) {
                underlines.push(underline);
            }
            sections.heading(
                underlines.iter().take_while(|&&known| known != underline).count() + 1,
                line,
                None,
            )?;
        } else {
            sections.verbatim(if is_text { line } else { "" })?;
            sections.verbatim("\n")?;
        }
    }
    sections.finish("")
}

/// The character that a line is drawn with, if it is only a line.
fn rule(line: &str) -> Option<char> {
    let line = line.trim_start();
    let first = line.chars().next().filter(|&first| "=-~*^_#+".contains(first))?;
    (line.len() >= 3 && line.chars().all(|character| character == first)).then_some(first)
}
