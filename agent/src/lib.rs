//! Agents: their conversations, the queries that they put to people, their model and their store.
//!
//! Internal to Handraise: this API changes without notice.

mod action;
mod allowance;
mod conversation;
mod desk;
mod engine;
mod mention;
mod model;
mod notice;
mod person;
mod prompt;
mod query;
mod runtime;
mod settings;
mod store;
mod transcript;

pub use runtime::{Error, run};
pub use settings::{AgentSettings, Limits, ModelSettings, Rules, Settings, Team, TokenLimit};
