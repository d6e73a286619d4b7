//! Saved answers, as a console and `handraise answers` show them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Code;

shared! {
    /// An answer that a person chose to keep for reuse, with one question that it answers. It belongs
    /// to a team. Those of a team that have the same answer are that answer's phrasings.
    pub struct Saved {
        pub id: Code,
        pub team: String,
        pub question: String,
        pub answer: String,
        /// Who last worded it, unless it was imported without a name.
        pub author: Option<String>,
        #[cfg_attr(feature = "typescript", ts(type = "string"))]
        pub saved_at: Timestamp,
        #[cfg_attr(feature = "typescript", ts(type = "string | null"))]
        pub expires: Option<Timestamp>,
    }

    /// What someone writes when they save an answer, or edit a saved one.
    pub struct Wording {
        pub question: String,
        pub answer: String,
        #[cfg_attr(feature = "typescript", ts(type = "string | null"))]
        pub expires: Option<Timestamp>,
    }

    /// One way to ask for a saved answer.
    pub struct Phrasing {
        pub id: Code,
        pub question: String,
    }

    /// A saved answer under one of its phrasings, with the others.
    pub struct Phrased {
        #[serde(flatten)]
        pub saved: Saved,
        pub others: Vec<Phrasing>,
        /// How many further phrasings are left out of `others`.
        pub more: u32,
    }

    /// The phrasings that someone adds to an answer and takes from it, as they save it.
    #[derive(Default)]
    pub struct Rephrasing {
        pub added: Vec<String>,
        pub removed: Vec<Code>,
    }

    pub struct SavedPage {
        pub answers: Vec<Phrased>,
        pub has_more: bool,
    }

    /// What a team's saved answers have done over a period.
    #[derive(Default)]
    pub struct Reuse {
        pub team: String,
        /// How often a model was offered saved answers, and how often it then asked nobody.
        pub offered: u32,
        pub used: u32,
        /// How often a person was still asked soon after a saved answer was used.
        pub asked_after: u32,
        /// How many messages to people the remaining uses avoided.
        pub interruptions_avoided: u32,
        /// Questions that came more than once, and have no saved answer.
        pub unsaved: Vec<Frequent>,
    }

    pub struct Frequent {
        pub question: String,
        pub count: u32,
    }
}

impl Saved {
    pub fn is_current(&self, now: Timestamp) -> bool {
        self.expires.is_none_or(|expires| now < expires)
    }

    /// Whether its answer is this one, however the two are spaced.
    pub fn says(&self, answer: &str) -> bool {
        self.answer.split_whitespace().eq(answer.split_whitespace())
    }
}

impl Wording {
    pub const MAX_QUESTION: usize = 2 * 1024;
    pub const MAX_ANSWER: usize = 16 * 1024;

    /// Returns the wording as it will be stored, or says what is wrong with it.
    pub fn checked(&self) -> Result<Self, &'static str> {
        let tidy = |text: &str| crate::text::clean(text).replace("\r\n", "\n").trim().to_owned();
        let (question, answer) = (tidy(&self.question), tidy(&self.answer));
        match (question.len(), answer.len()) {
            (0, _) => Err("it has no question"),
            (_, 0) => Err("it has no answer"),
            (length, _) if length > Self::MAX_QUESTION => Err("its question is over 2 KiB"),
            (_, length) if length > Self::MAX_ANSWER => Err("its answer is over 16 KiB"),
            _ => Ok(Self { question, answer, expires: self.expires }),
        }
    }
}
