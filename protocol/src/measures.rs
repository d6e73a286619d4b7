//! How teams and experts have done over a period, as `handraise stats` and a lead's console show it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Measures {
    pub teams: Vec<Figures>,
    pub experts: Vec<Figures>,
    /// The period divided into equal parts, if it has a start.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
}

/// The measures of one team or expert. Times run from when the query reached them, without pauses.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Figures {
    pub name: String,
    pub queries: u32,
    pub answered: u32,
    pub median_seconds: Option<f64>,
    pub p90_seconds: Option<f64>,
    /// How many queries timed out while they had them.
    pub timeouts: u32,
    /// How many queries were escalated while they had them.
    pub escalations: u32,
    /// The fraction answered within the target time, from 0 to 1. An unanswered query is a miss.
    pub within_target: Option<f64>,
}

/// The queries that opened in one part of the period.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Part {
    #[cfg_attr(feature = "typescript", ts(type = "string"))]
    pub start: Timestamp,
    pub answered: u32,
    pub timed_out: u32,
    pub undeliverable: u32,
    pub withdrawn: u32,
    pub open: u32,
    /// Those that another team answered, or that timed out after this team had handed them on.
    #[serde(default)]
    pub elsewhere: u32,
    pub median_seconds: Option<f64>,
    pub p90_seconds: Option<f64>,
}
