//! Reads a PDF's outline, which viewers call its bookmarks, and finds each entry among a page's lines.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    ptr,
};

use lopdf::{Dictionary, Object, ObjectId, decode_text_string};

use super::{file::Pdf, page::Line};
use crate::{Unreadable, characters::clean};

pub(super) struct Entry {
    pub level: usize,
    pub title: String,
    /// How high on the page it points, if it says.
    top: Option<f32>,
}

/// The entries that point to each page, in the outline's order.
pub(super) fn entries(pdf: &Pdf) -> Result<HashMap<ObjectId, Vec<Entry>>, Unreadable> {
    let mut entries: HashMap<_, Vec<_>> = HashMap::new();
    let Ok(catalog) = pdf.document.catalog() else { return Ok(entries) };
    let named = named_destinations(pdf, catalog)?;
    let first =
        pdf.dictionary(catalog, "Outlines").and_then(|outline| pdf.dictionary(outline, "First"));
    let (mut waiting, mut seen) = (Vec::from_iter(first.map(|first| (first, 1))), HashSet::new());
    while let Some((item, level)) = waiting.pop() {
        if !seen.insert(ptr::from_ref(item)) {
            continue;
        }
        waiting.extend(pdf.dictionary(item, "Next").map(|next| (next, level)));
        waiting.extend(pdf.dictionary(item, "First").map(|child| (child, level + 1)));
        if let Some(title) = pdf.get(item, "Title").and_then(|title| decode_text_string(title).ok())
        {
            pdf.spend(title.len())?;
            if let Some((page, top)) = destination(pdf, item, &named) {
                entries.entry(page).or_default().push(Entry { level, title, top });
            }
        }
    }
    Ok(entries)
}

type Named<'a> = HashMap<&'a [u8], &'a Object>;

fn named_destinations<'a>(pdf: &'a Pdf, catalog: &'a Dictionary) -> Result<Named<'a>, Unreadable> {
    let listed = pdf.dictionary(catalog, "Dests").into_iter().flatten();
    let mut named: Named =
        listed.map(|(name, destination)| (name.as_slice(), destination)).collect();
    let tree = pdf.dictionary(catalog, "Names").and_then(|names| pdf.dictionary(names, "Dests"));
    let (mut waiting, mut seen) = (Vec::from_iter(tree), HashSet::new());
    while let Some(node) = waiting.pop() {
        Pdf::check_time()?;
        let kids =
            pdf.array(node, "Kids").iter().filter_map(|kid| pdf.resolve(kid)?.as_dict().ok());
        waiting.extend(kids.filter(|&kid| seen.insert(ptr::from_ref(kid))));
        let pairs = pdf.array(node, "Names").as_chunks().0.iter();
        named.extend(pairs.filter_map(|[name, destination]| {
            Some((pdf.resolve(name)?.as_str().ok()?, destination))
        }));
    }
    Ok(named)
}

fn destination(pdf: &Pdf, item: &Dictionary, named: &Named) -> Option<(ObjectId, Option<f32>)> {
    let destination = match pdf
        .get(item, "Dest")
        .or_else(|| pdf.get(pdf.dictionary(item, "A")?, "D"))?
    {
        Object::Name(name) | Object::String(name, _) => pdf.resolve(named.get(name.as_slice())?)?,
        direct => direct,
    };
    let array =
        destination.as_dict().ok().and_then(|wrapped| pdf.get(wrapped, "D")).unwrap_or(destination);
    let [page, view, numbers @ ..] = array.as_array().ok()?.as_slice() else { return None };
    let top = match view.as_name().ok()? {
        b"XYZ" => numbers.get(1),
        b"FitH" | b"FitBH" => numbers.first(),
        _ => None,
    };
    Some((page.as_reference().ok()?, top.and_then(|top| top.as_float().ok())))
}

impl Entry {
    /// The lines that spell the title. If none do, it is an empty range where the entry points.
    pub fn find_in(&self, lines: &[Line]) -> Range<usize> {
        let title = letters(&self.title);
        let spells_title = |start: usize| {
            let mut spelt = String::new();
            let last =
                lines[start..].iter().take(3).map(|line| letters(&line.text)).position(|line| {
                    spelt += &line;
                    !spelt.is_empty() && spelt == title
                })?;
            Some(start..start + last + 1).filter(|_| !letters(&lines[start].text).is_empty())
        };
        let is_below =
            |line: &Line| self.top.is_none_or(|top| line.baseline <= top + line.size / 2.0);
        let pointed_at = lines.iter().position(is_below).unwrap_or(lines.len());
        (pointed_at..lines.len())
            .chain(0..pointed_at)
            .find_map(spells_title)
            .unwrap_or(pointed_at..pointed_at)
    }
}

/// A heading's number is often on the page and not in the outline.
fn letters(text: &str) -> String {
    let unnumbered = text.trim_start_matches(|character: char| !character.is_alphabetic());
    clean(unnumbered)
        .to_lowercase()
        .chars()
        .filter(|character| character.is_alphanumeric())
        .collect()
}
