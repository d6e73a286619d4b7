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
