//! The keys of `[documents]`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::{Spanned, values::*};

sections! {
    /// A library: a folder of Markdown, text, HTML, PDF and Word files. It gives an agent the tool
    /// `search_NAME`.
    pub struct Library {
        /// The folder. All that is under it is read, and changes are followed.
        pub path: Spanned<PathBuf>,
        /// What the documents cover. The model reads this.
        pub description: Option<String>,
        /// Where people can read the files. A citation then links to this and the file's path.
        pub url: Option<HttpUrl>,
        /// How well a passage must fit a question to be shown, from 0 to 1. Default: 0.33.
        pub min_score: Option<Spanned<f32>>,
    }
}
