//! Agents: their conversations, the queries that they put to people, their model and their store.
//!
//! Internal to Handraise: this API changes without notice.

mod action;
mod allowance;
mod conversation;
mod decision;
mod desk;
mod engine;
mod guard;
mod mention;
mod model;
mod notice;
mod person;
mod prompt;
mod query;
pub mod record;
mod runtime;
mod settings;
mod store;
mod template;
mod tool;
pub mod toolbox;
mod transcript;
pub mod workflow;

pub use decision::DecisionWords;
pub use guard::{Condition, Guard};
pub use prompt::WITHDRAW;
pub use runtime::{Error, run};
pub use settings::{AgentSettings, Limits, ModelSettings, Rules, Settings, Team, TokenLimit};
pub use template::Template;
pub use tool::{Arguments, Schema, Tool};
