//! Says whether a Word paragraph is a heading or an item of a list, from its styles and numbering.

use std::collections::HashMap;

use super::xml::{Attributes, Node, walk};
use crate::Unreadable;

/// Word has nine levels of headings and of lists. As an outline level, 9 means body text.
const LEVELS: u32 = 9;

/// What a paragraph or a style sets. What it leaves unset comes from the style that it names.
#[derive(Clone, Default)]
pub(super) struct Properties {
    style: Option<String>,
    kind: Option<Kind>,
    list: Option<u32>,
    list_level: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Text,
    /// The title has level 0.
    Heading(u32),
    /// A line of the table of contents, which would match every search that its section does.
    Contents,
}

impl Properties {
    pub fn set(&mut self, element: &str, attributes: &Attributes) {
        match element {
            "pStyle" | "basedOn" => self.style = attributes.get("val"),
            "numId" => self.list = attributes.number("val"),
            "ilvl" => self.list_level = attributes.number("val"),
            "outlineLvl" => {
                let kind =
                    |level| if level < LEVELS { Kind::Heading(level + 1) } else { Kind::Text };
                self.kind = attributes.number("val").map(kind);
            }
            _ => {}
        }
    }
}

/// A built-in style's id is in the author's language, such as "berschrift1", but its name is in English.
fn built_in(name: &str) -> Option<Kind> {
    match name.to_lowercase().replace(' ', "").as_str() {
        "title" => Some(Kind::Heading(0)),
        name if name.strip_prefix("toc").is_some_and(|level| level.parse::<u8>().is_ok()) => {
            Some(Kind::Contents)
        }
        name => name.strip_prefix("heading")?.parse().ok().map(Kind::Heading),
    }
}

#[derive(Default)]
pub(super) struct Styles(HashMap<String, Properties>);

impl Styles {
    pub fn read(part: &[u8]) -> Result<Self, Unreadable> {
        let (mut styles, mut id, mut style) = (HashMap::new(), None, Properties::default());
        walk(part, |node| {
            match node {
                Node::Start("style", attributes) => {
                    (id, style) = (attributes.get("styleId"), Properties::default())
                }
                Node::Start("name", attributes) => {
                    style.kind = attributes.get("val").as_deref().and_then(built_in)
                }
                Node::Start(element, attributes) => style.set(element, &attributes),
                Node::End("style") => styles.extend(id.take().map(|id| (id, style.clone()))),
                _ => {}
            }
            Ok(())
        })?;
        Ok(Self(styles))
    }

    /// A paragraph's kind, and its list with its level in it.
    pub fn apply(&self, own: &Properties) -> (Kind, Option<(u32, u32)>) {
        // Styles can be based on each other in a circle.
        let chain =
            || std::iter::successors(Some(own), |last| self.0.get(last.style.as_ref()?)).take(16);
        let kind = chain().find_map(|one| one.kind).or_else(|| built_in(own.style.as_ref()?));
        let list = chain().find_map(|one| one.list).filter(|&list| list != 0);
        let level = chain().find_map(|one| one.list_level).unwrap_or(0).min(LEVELS - 1);
        (kind.unwrap_or(Kind::Text), list.map(|list| (list, level)))
    }
}

/// Word stores no item's number, so they are counted here.
#[derive(Default)]
pub(super) struct Numbering {
    /// The definition that each list uses.
    definitions: HashMap<u32, u32>,
    /// The first number at each numbered level of a definition. The other levels have bullets.
    starts: HashMap<(u32, u32), u32>,
    /// The items so far at each level of a list.
    counts: HashMap<u32, [u32; LEVELS as usize]>,
}

impl Numbering {
    pub fn read(part: &[u8]) -> Result<Self, Unreadable> {
        let (mut numbering, mut definition, mut list, mut level, mut start) =
            (Self::default(), None, None, None, None);
        walk(part, |node| {
            let Node::Start(element, attributes) = node else { return Ok(()) };
            match element {
                "abstractNum" => definition = attributes.number("abstractNumId"),
                "lvl" => (level, start) = (attributes.number("ilvl"), None),
                "start" => start = attributes.number("val"),
                "numFmt"
                    if !matches!(attributes.get("val").as_deref(), Some("bullet" | "none")) =>
                {
                    numbering
                        .starts
                        .extend(definition.zip(level).map(|key| (key, start.unwrap_or(1))));
                }
                "num" => (definition, list) = (None, attributes.number("numId")),
                "abstractNumId" => numbering.definitions.extend(list.zip(attributes.number("val"))),
                _ => {}
            }
            Ok(())
        })?;
        Ok(numbering)
    }

    /// Counts an item, and gives its number unless it has a bullet.
    pub fn next(&mut self, list: u32, level: u32) -> Option<u32> {
        let definition = *self.definitions.get(&list)?;
        let (count, deeper) =
            self.counts.entry(list).or_default()[level as usize..].split_first_mut()?;
        deeper.fill(0);
        *count += 1;
        Some(self.starts.get(&(definition, level))?.saturating_add(*count - 1))
    }
}
