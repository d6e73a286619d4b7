//! How teams and experts have done over a period, as `handraise stats` and a lead's console show it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Measures {
    pub teams: Vec<Figures>,
    pub experts: Vec<Figures>,
    /// The period in equal parts, if it has a start.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
}

/// Times run from when the query reached them, and leave out those when its clock stood still.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Figures {
    pub name: String,
    pub queries: u32,
    pub answered: u32,
    pub median_seconds: Option<f64>,
    pub p90_seconds: Option<f64>,
    /// Queries that timed out, and that were escalated, while they had them.
    pub timeouts: u32,
    pub escalations: u32,
    /// From 0 to 1. A query that got no answer has missed it.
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
    pub median_seconds: Option<f64>,
    pub p90_seconds: Option<f64>,
}
