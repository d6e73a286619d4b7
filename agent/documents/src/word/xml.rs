//! Walks the XML of one part of a Word file, leaving out what a reader of the document does not see.

use encoding_rs::UTF_8;
use quick_xml::{
    Reader, XmlVersion,
    escape::unescape,
    events::{BytesStart, Event},
};

use super::DAMAGED;
use crate::{Unreadable, limits::DEPTH};

/// Text that a tracked change deletes or moves away, the formatting before such a change, a second
/// copy of a text box for older programs, and the pronunciation above Japanese characters.
const UNSEEN: [&str; 6] = ["del", "moveFrom", "pPrChange", "rPrChange", "Fallback", "rt"];

/// Names have no namespace prefix.
pub(super) enum Node<'a> {
    Start(&'a str, Attributes<'a>),
    End(&'a str),
    Text(&'a str),
}

pub(super) struct Attributes<'a>(&'a BytesStart<'a>);

impl Attributes<'_> {
    pub fn get(&self, name: &str) -> Option<String> {
        let mut all = self.0.attributes();
        let found = all
            .with_checks(false)
            .map_while(Result::ok)
            .find(|one| one.key.local_name().as_ref() == name)?;
        Some(found.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.get(name)?.parse().ok()
    }
}

pub(super) fn walk(
    part: &[u8],
    mut visit: impl FnMut(Node) -> Result<(), Unreadable>,
) -> Result<(), Unreadable> {
    let (text, ..) = UTF_8.decode(part);
    let mut reader = Reader::from_str(&text);
    reader.config_mut().expand_empty_elements = true;
    // `unseen` is how many of the open elements are, or are within, one that is left out.
    let (mut depth, mut unseen) = (0, 0);
    loop {
        match reader.read_event().map_err(|_| DAMAGED)? {
            Event::Start(_) if depth == DEPTH => return Err(Unreadable::TooDeep),
            Event::Start(tag) => {
                depth += 1;
                match tag.local_name().as_ref() {
                    name if unseen > 0 || UNSEEN.contains(&name) => unseen += 1,
                    name => visit(Node::Start(name, Attributes(&tag)))?,
                }
            }
            Event::End(tag) => {
                depth -= 1;
                match unseen {
                    0 => visit(Node::End(tag.local_name().as_ref()))?,
                    _ => unseen -= 1,
                }
            }
            Event::Text(text) if unseen == 0 => visit(Node::Text(&text))?,
            Event::GeneralRef(name) if unseen == 0 => {
                visit(Node::Text(&unescape(&format!("&{};", &*name)).map_err(|_| DAMAGED)?))?;
            }
            Event::Eof => return if depth == 0 { Ok(()) } else { Err(DAMAGED) },
            _ => {}
        }
    }
}
