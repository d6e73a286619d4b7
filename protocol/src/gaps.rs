//! What a team's saved answers and documents lack or get wrong, as its lead and `handraise stats`
//! are shown it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Code, saved::Wording};

shared! {
    pub struct Gaps {
        pub team: String,
        /// The most costly first.
        pub gaps: Vec<Gap>,
        /// The most often overruled first.
        pub reviews: Vec<Review>,
        /// Whether there are more of either than are listed.
        pub is_cut: bool,
    }

    /// Questions that ask much the same, and that people answered because nothing was found.
    pub struct Gap {
        /// The latest first.
        pub queries: Vec<Code>,
        /// Its cost: one for each person that each of the queries was put to.
        pub interruptions: u32,
        /// How long the users waited for their answers, in all.
        pub waited_seconds: f64,
        /// The latest few answers that differ from each other.
        pub answers: Vec<GivenAnswer>,
        /// The phrasings of the draft saved answer.
        pub questions: Vec<String>,
        /// The draft's text. There is none if every answer was private or too long to save.
        pub draft: Option<String>,
    }

    /// What was offered for some questions, which a person then answered otherwise.
    pub struct Review {
        /// The latest first.
        pub queries: Vec<Code>,
        /// What was offered for the latest of them, the closest first.
        pub sources: Vec<Overruled>,
        /// The latest few answers that differ from each other.
        pub answers: Vec<GivenAnswer>,
    }

    /// The start of a query's question and of its answer.
    pub struct GivenAnswer {
        pub query: Code,
        pub question: String,
        pub by: String,
        #[cfg_attr(feature = "typescript", ts(type = "string"))]
        pub at: Timestamp,
        /// There is none if it was private.
        pub text: Option<String>,
    }

    /// The start of a saved answer or a passage.
    #[serde(tag = "type", rename_all = "snake_case")]
    pub enum Overruled {
        Saved { id: Code, question: String, text: String, was_given: bool },
        Passage { library: String, file: String, heading: String, text: String, link: Option<String> },
    }

    /// What a lead decides about the queries of a gap or a review.
    #[serde(tag = "type", rename_all = "snake_case")]
    pub enum Settlement {
        /// Saves an answer with these further phrasings, which closes the gap.
        Save { wording: Wording, others: Vec<String> },
        Dismiss,
        /// What was offered is about something else, so the queries belong to a gap.
        Unrelated,
    }
}
