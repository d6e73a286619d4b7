//! Cuts a long section into about equal parts, each at the strongest boundary near its end.

use std::ops::Range;

use crate::limits::PASSAGE_BYTES;

/// Where a table is in a section's text.
pub(crate) struct Table {
    /// Its first row, with the end of that line.
    pub header: Range<usize>,
    pub end: usize,
}

/// A part that starts within one of `tables`, which are in order, starts with that table's header.
pub(crate) fn split(text: &str, tables: &[Table]) -> Vec<String> {
    let (mut parts, mut start) = (Vec::new(), 0);
    while start < text.len() {
        let table = tables.get(tables.partition_point(|table| table.end <= start));
        let table = table
            .filter(|table| table.header.end <= start && table.header.len() <= PASSAGE_BYTES / 3);
        let header = table.map_or("", |table| &text[table.header.clone()]);
        let end = start + first_part(&text[start..], PASSAGE_BYTES - header.len());
        parts.push([header, &text[start..end]].concat());
        start = end;
    }
    parts
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Boundary {
    Character,
    Word,
    Sentence,
    Line,
    Paragraph,
}

/// The length of the first part of `text`, which is at most `room`.
fn first_part(text: &str, room: usize) -> usize {
    if text.len() <= room {
        return text.len();
    }
    let even = text.len() / text.len().div_ceil(room);
    (even / 2..=room.min(even * 3 / 2))
        .filter(|&at| text.is_char_boundary(at))
        .max_by_key(|&at| (boundary_after(&text[..at]), room - at.abs_diff(even)))
        .unwrap_or(text.len())
}

fn boundary_after(text: &str) -> Boundary {
    let mut backwards = text.chars().rev();
    match (backwards.next(), backwards.next()) {
        (Some('\n'), Some('\n')) => Boundary::Paragraph,
        (Some('\n'), _) => Boundary::Line,
        (Some(' '), Some('.' | '!' | '?' | '؟' | '।'))
        | (Some('。' | '！' | '？' | '។' | '။'), _) => Boundary::Sentence,
        (Some(' ' | '\t' | '\u{3000}' | '、' | '，' | '；'), _) => Boundary::Word,
        _ => Boundary::Character,
    }
}
