//! Reads a PDF's text, split at the entries of its outline or else at its pages. A PDF only says
//! where each character is drawn, so lines, paragraphs and words are put together again from that.

mod file;
mod font;
mod outline;
mod page;
mod prose;

use std::collections::{HashMap, HashSet};

use self::{file::Pdf, page::Line, prose::Words};
use crate::{Passage, Unreadable, sections::Sections};

const DAMAGED: Unreadable = Unreadable::Damaged("PDF");

pub(crate) fn read(bytes: &[u8]) -> Result<Vec<Passage>, Unreadable> {
    Pdf::open(bytes, passages)
}

fn passages(pdf: &Pdf) -> Result<Vec<Passage>, Unreadable> {
    let ids = pdf.pages()?;
    let mut reader = page::Reader::new(pdf);
    let mut pages = ids.iter().map(|&id| reader.lines(id)).collect::<Result<Vec<_>, _>>()?;
    if !pages.iter().flatten().any(|line| line.text.contains(char::is_alphanumeric)) {
        return Err(if reader.met_damage { DAMAGED } else { Unreadable::NoText });
    }
    drop_running_lines(&mut pages);
    let words = Words::of(pages.iter().flatten());
    let mut outline = outline::entries(pdf)?;
    let has_outline = ids.iter().any(|id| outline.contains_key(id));
    let mut sections = Sections::default();
    for ((id, lines), number) in ids.iter().zip(&pages).zip(1..) {
        let fragment = format!("page={number}");
        if has_outline {
            sections.continue_at(fragment.clone())?;
        } else if !lines.is_empty() {
            sections.heading(1, &format!("Page {number}"), Some(fragment.clone()))?;
        }
        let mut rest = lines.as_slice();
        for entry in outline.remove(id).unwrap_or_default() {
            Pdf::check_time()?;
            let heading = entry.find_in(rest);
            prose::write(&rest[..heading.start], &words, &mut sections)?;
            sections.heading(entry.level, &entry.title, Some(fragment.clone()))?;
            rest = &rest[heading.end..];
        }
        prose::write(rest, &words, &mut sections)?;
    }
    sections.finish("")
}

/// Keeps only the first of a header or footer that most pages repeat, with or without their number.
fn drop_running_lines(pages: &mut [Vec<Line>]) {
    let by_height = |a: &(usize, &Line), b: &(usize, &Line)| a.1.baseline.total_cmp(&b.1.baseline);
    for from_top in [true, false] {
        let mut places: HashMap<String, Vec<(usize, usize)>> = HashMap::new();
        // On a page with little else, such as a slide, the line may be all that matters.
        for (page, lines) in pages.iter().enumerate().filter(|(_, lines)| lines.len() >= 5) {
            let lines = lines.iter().enumerate();
            if let Some((index, line)) =
                if from_top { lines.max_by(by_height) } else { lines.min_by(by_height) }
            {
                let unnumbered = line.text.replacen(&(page + 1).to_string(), "#", 1);
                for text in HashSet::from([unnumbered, line.text.clone()]) {
                    places.entry(text).or_default().push((page, index));
                }
            }
        }
        let commonest = places.into_iter().max_by(|a, b| (a.1.len(), &a.0).cmp(&(b.1.len(), &b.0)));
        if let Some((_, places)) =
            commonest.filter(|(_, places)| places.len() >= 3 && places.len() > pages.len() / 2)
        {
            for &(page, index) in &places[1..] {
                pages[page].remove(index);
            }
        }
    }
}
