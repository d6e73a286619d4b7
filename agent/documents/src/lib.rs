//! Lists a library's folder, and reads its Markdown, text, HTML, PDF and Word files into passages.
//! This runs inside the agent's process, so every reader works within [`limits`], and a file that
//! cannot be read gives an [`Unreadable`] instead of a crash.
//!
//! Internal to Handraise: this API changes without notice.

mod archive;
mod characters;
mod folder;
mod format;
mod html;
pub mod limits;
mod markdown;
mod pdf;
mod plain;
mod sections;
mod split;
#[cfg(test)]
mod tests;
mod unreadable;
mod word;

pub use self::{
    archive::Archive,
    characters::encoding_of,
    folder::{File, Listing, list},
    format::Contents,
    html::html_as_text,
    unreadable::Unreadable,
};

/// Rises when a file would be split differently, so that stored passages are read again.
pub const VERSION: u32 = 1;

/// The part of a document that a search returns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Passage {
    /// The headings that it stands under, as in "Leave › Parental leave". It may be empty.
    pub heading: String,
    pub text: String,
    /// What follows `#` in a link to it, not yet percent-encoded: a heading's slug, an HTML id, or `page=3`.
    pub fragment: Option<String>,
}
