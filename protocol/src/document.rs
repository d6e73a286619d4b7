//! What a search of a library finds, as a model, a console and `handraise documents` are shown it.

use serde::{Deserialize, Serialize};

shared! {
    /// One search of one library.
    pub struct Search {
        pub library: String,
        /// What was searched for.
        pub text: String,
        /// The passages that were close enough to be shown, the closest first.
        pub passages: Vec<Passage>,
    }

    /// The part of a document that search returns.
    pub struct Passage {
        /// The file's path within its library.
        pub file: String,
        /// The headings above it, the outermost first. It may be empty.
        pub heading: String,
        pub text: String,
        /// Where people can read it, if its library has a `url`.
        pub link: Option<String>,
    }
}

impl Search {
    /// Only so many bytes of a text are searched for.
    pub const MAX_TEXT: usize = 1024;

    /// A search that has not been made yet.
    pub fn new(library: &str, text: &str) -> Self {
        let text = text[..text.floor_char_boundary(Self::MAX_TEXT)].to_owned();
        Self { library: library.to_owned(), text, passages: Vec::new() }
    }
}

impl Passage {
    /// Its file and its heading.
    pub fn place(&self) -> String {
        match self.heading.as_str() {
            "" => self.file.clone(),
            heading => format!("{} › {heading}", self.file),
        }
    }
}
