//! Reads a Word document as it looks with its tracked changes accepted. Footnotes stand in brackets
//! where they are referred to. Comments, and the headers and footers of pages, are left out.

mod styles;
mod xml;

use std::{collections::HashMap, mem::take};

use self::{
    styles::{Kind, Numbering, Properties, Styles},
    xml::{Attributes, Node, walk},
};
use crate::{
    Archive, Passage, Unreadable,
    limits::{PASSAGE_BYTES, TEXT_BYTES},
    sections::{Gap, Sections, after_link},
};

const DAMAGED: Unreadable = Unreadable::Damaged("Word");

pub(crate) fn read(bytes: &[u8]) -> Result<Vec<Passage>, Unreadable> {
    let mut archive = Archive::open(bytes, "Word")?;
    // Word on the web calls the main part document2.xml.
    let parts = relationships(&archive.part("_rels/.rels")?, "/officeDocument")?;
    let main =
        parts.values().min().map_or("word/document.xml", |path| path.trim_start_matches('/'));
    let (folder, name) = main.rsplit_once('/').ok_or(DAMAGED)?;
    let mut part = |name: &str| archive.part(&format!("{folder}/{name}"));
    let mut body = Body {
        styles: Styles::read(&part("styles.xml")?)?,
        numbering: Numbering::read(&part("numbering.xml")?)?,
        targets: relationships(&part(&format!("_rels/{name}.rels"))?, "/hyperlink")?,
        footnotes: notes(&part("footnotes.xml")?)?,
        endnotes: notes(&part("endnotes.xml")?)?,
        ..Body::default()
    };
    let document = Some(part(name)?).filter(|document| !document.is_empty()).ok_or(DAMAGED)?;
    walk(&document, |node| match node {
        Node::Start(element, attributes) => body.start(element, &attributes),
        Node::End(element) => body.end(element),
        Node::Text(text) => body.text(text),
    })?;
    Some(body.sections.finish("")?)
        .filter(|passages| !passages.is_empty())
        .ok_or(Unreadable::NoText)
}

/// The targets of the relationships of one kind, by id.
fn relationships(part: &[u8], kind: &str) -> Result<HashMap<String, String>, Unreadable> {
    let mut targets = HashMap::new();
    walk(part, |node| {
        if let Node::Start("Relationship", attributes) = node
            && attributes.get("Type").is_some_and(|its| its.ends_with(kind))
        {
            targets.extend(attributes.get("Id").zip(attributes.get("Target")));
        }
        Ok(())
    })?;
    Ok(targets)
}

/// The text of each footnote or endnote, by id.
fn notes(part: &[u8]) -> Result<HashMap<String, String>, Unreadable> {
    let (mut notes, mut id, mut note, mut in_text) = (HashMap::new(), None, String::new(), false);
    walk(part, |node| {
        match node {
            Node::Start("footnote" | "endnote", attributes) => id = attributes.get("id"),
            Node::Start(element, _) => in_text = element == "t",
            Node::Text(text) if in_text => note += text,
            Node::End("t") => in_text = false,
            Node::End("p") => note.push(' '),
            Node::End("footnote" | "endnote") => {
                notes.extend(id.take().map(|id| (id, take(&mut note))))
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(notes)
}

#[derive(Default)]
struct Body {
    styles: Styles,
    numbering: Numbering,
    targets: HashMap<String, String>,
    footnotes: HashMap<String, String>,
    endnotes: HashMap<String, String>,
    sections: Sections,
    /// The open paragraphs. There are several while a text box is read.
    paragraphs: Vec<Paragraph>,
    after_item: bool,
    /// How many columns the open cell spans.
    columns: u32,
}

#[derive(Default)]
struct Paragraph {
    properties: Properties,
    text: String,
    /// What the characters that come next are.
    reading: Reading,
    run_is_hidden: bool,
    /// The open link's target, and where its text starts.
    link: Option<(String, usize)>,
    /// The open field's instruction, such as `HYPERLINK "https://example.org"`.
    field: String,
}

#[derive(Default, PartialEq)]
enum Reading {
    #[default]
    Nothing,
    Properties,
    Text,
    Field,
}

impl Paragraph {
    fn add(&mut self, text: &str) -> Result<(), Unreadable> {
        if self.text.len() + text.len() > TEXT_BYTES {
            return Err(Unreadable::TooMuchText);
        }
        if !self.run_is_hidden {
            self.text += text;
        }
        Ok(())
    }

    fn start_link(&mut self, target: Option<&str>) {
        if let Some(target) = target.filter(|target| target.len() < PASSAGE_BYTES) {
            self.link = Some((target.into(), self.text.len()));
        }
    }

    fn end_link(&mut self) -> Result<(), Unreadable> {
        let Some((target, start)) = self.link.take() else { return Ok(()) };
        self.add(&after_link(&self.text[start..], &target))
    }
}

impl Body {
    fn start(&mut self, element: &str, attributes: &Attributes) -> Result<(), Unreadable> {
        match element {
            "p" => self.paragraphs.push(Paragraph::default()),
            "tbl" => self.sections.start_table(),
            "tr" => self.sections.row(),
            "tc" => self.sections.cell(),
            // Word has no table with more columns.
            "gridSpan" => self.columns = attributes.number("val").unwrap_or(1).min(63),
            _ => {}
        }
        let Some(paragraph) = self.paragraphs.last_mut() else { return Ok(()) };
        match element {
            _ if paragraph.reading == Reading::Properties => {
                paragraph.properties.set(element, attributes)
            }
            "pPr" => paragraph.reading = Reading::Properties,
            "t" => paragraph.reading = Reading::Text,
            "instrText" => paragraph.reading = Reading::Field,
            "vanish" => {
                paragraph.run_is_hidden =
                    !matches!(attributes.get("val").as_deref(), Some("0" | "false"))
            }
            "tab" | "ptab" => paragraph.add(" ")?,
            "br" | "cr" => paragraph.add("\n")?,
            "noBreakHyphen" => paragraph.add("-")?,
            "hyperlink" => {
                paragraph.start_link(
                    attributes.get("id").and_then(|id| self.targets.get(&id)).map(String::as_str),
                );
            }
            "fldChar" => {
                match (attributes.get("fldCharType").as_deref(), take(&mut paragraph.field).trim())
                {
                    (Some("separate"), field) => {
                        paragraph.start_link(
                            field
                                .strip_prefix("HYPERLINK \"")
                                .and_then(|rest| rest.split('"').next()),
                        );
                    }
                    (Some("end"), _) => paragraph.end_link()?,
                    _ => {}
                }
            }
            "footnoteReference" | "endnoteReference" => {
                let notes = if element == "footnoteReference" {
                    &mut self.footnotes
                } else {
                    &mut self.endnotes
                };
                if let Some(note) = attributes.get("id").and_then(|id| notes.remove(&id)) {
                    paragraph.add(&format!(" [{}]", note.trim()))?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn text(&mut self, text: &str) -> Result<(), Unreadable> {
        match self.paragraphs.last_mut() {
            Some(paragraph) if paragraph.reading == Reading::Text => paragraph.add(text)?,
            Some(paragraph) if paragraph.reading == Reading::Field => paragraph.field += text,
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, element: &str) -> Result<(), Unreadable> {
        match (element, self.paragraphs.last_mut()) {
            ("tbl", _) => self.sections.end_table(),
            ("tc", _) => (1..take(&mut self.columns)).for_each(|_| self.sections.cell()),
            ("p", _) => {
                return self.paragraphs.pop().map_or(Ok(()), |paragraph| self.write(&paragraph));
            }
            ("pPr" | "t" | "instrText", Some(paragraph)) => paragraph.reading = Reading::Nothing,
            ("r", Some(paragraph)) => paragraph.run_is_hidden = false,
            ("hyperlink", Some(paragraph)) => paragraph.end_link()?,
            _ => {}
        }
        Ok(())
    }

    fn write(&mut self, paragraph: &Paragraph) -> Result<(), Unreadable> {
        let (kind, list) = self.styles.apply(&paragraph.properties);
        if kind == Kind::Contents || paragraph.text.trim().is_empty() {
            return Ok(());
        }
        let after_item = take(&mut self.after_item);
        if let Kind::Heading(level) = kind
            && !self.sections.in_table()
        {
            return self.sections.heading(level as usize, &paragraph.text, None);
        }
        if list.is_none() || !after_item {
            self.sections.gap(Gap::Paragraph);
        }
        if let Some((list, level)) = list {
            self.sections.item(level as usize, self.numbering.next(list, level));
            self.after_item = true;
        }
        self.sections.verbatim(paragraph.text.trim_end())
    }
}
