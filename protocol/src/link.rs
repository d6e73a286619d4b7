//! What the holder of an emailed link sees and does. The agent checks the link's token each time.

use serde::{Deserialize, Serialize};

use crate::card::Decision;
use crate::console::Field;

shared! {
    #[serde(tag = "type", rename_all = "snake_case")]
    pub enum LinkStep {
        /// It changes nothing, since mail scanners open links.
        Read,
        Claim,
        /// The same `id` answers once.
        Answer { id: String, text: String, decision: Option<Decision>, private: bool },
    }
}

/// One query, in its reader's language.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LinkPage {
    pub language: String,
    pub title: String,
    pub paragraphs: Vec<String>,
    /// What came of the step, and whether it was refused.
    pub told: Option<String>,
    pub is_refused: bool,
    /// There is none once they have answered.
    pub form: Option<LinkForm>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LinkForm {
    pub is_approval: bool,
    pub options: Vec<String>,
    pub fields: Vec<Field>,
    /// The text to correct.
    pub draft: Option<String>,
    pub takes_private: bool,
    pub may_claim: bool,
}
