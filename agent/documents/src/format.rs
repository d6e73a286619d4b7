//! Which files are documents, and which reader each one goes to.

use std::{panic::catch_unwind, path::Path};

use crate::{Passage, Unreadable, html, markdown, pdf, plain, word};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Markdown,
    Text,
    Html,
    Pdf,
    Word,
}

impl Format {
    /// `None` for what nobody would expect to be searched, such as a picture.
    pub(crate) fn of(name: &str) -> Option<Result<Self, Unreadable>> {
        let extension = Path::new(name).extension()?.to_str()?.to_ascii_lowercase();
        let instead = match extension.as_str() {
            "md" | "markdown" | "mdx" => return Some(Ok(Self::Markdown)),
            "txt" | "text" | "rst" => return Some(Ok(Self::Text)),
            "html" | "htm" | "xhtml" => return Some(Ok(Self::Html)),
            "pdf" => return Some(Ok(Self::Pdf)),
            "docx" | "docm" => return Some(Ok(Self::Word)),
            "doc" | "dot" | "dotx" | "odt" | "rtf" | "pages" | "wpd" => ".docx",
            "ppt" | "pptx" | "odp" | "epub" | "xps" | "one" | "eml" | "msg" => "PDF",
            "xls" | "xlsx" | "ods" | "csv" | "numbers" | "mht" | "mhtml" | "adoc" => "HTML",
            _ => return None,
        };
        Some(Err(Unreadable::OtherFormat { extension, instead }))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Markdown => "Markdown",
            Self::Text => "text",
            Self::Html => "HTML",
            Self::Pdf => "PDF",
            Self::Word => "Word",
        }
    }
}

/// The bytes of a document.
pub struct Contents {
    pub(crate) format: Format,
    pub(crate) bytes: Vec<u8>,
}

impl Contents {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The document's passages, in its order. An empty text file has none.
    pub fn passages(&self) -> Result<Vec<Passage>, Unreadable> {
        let read = match self.format {
            Format::Markdown => markdown::read,
            Format::Text => plain::read,
            Format::Html => html::read,
            Format::Pdf => pdf::read,
            Format::Word => word::read,
        };
        catch_unwind(|| read(&self.bytes)).unwrap_or(Err(Unreadable::Damaged(self.format.name())))
    }
}
