//! Agents: their conversations, the queries that they put to people, their model and their store.
//!
//! Internal to Handraise: this API changes without notice.

mod access;
mod allowance;
pub mod checks;
mod conversation;
mod desk;
mod engine;
#[cfg(fuzzing)]
pub mod fuzzing;
mod guard;
mod history;
pub mod hours;
mod intent;
mod measuring;
mod metrics;
mod model;
mod notice;
pub mod operator;
mod person;
mod private_words;
mod prompt;
mod quarantine;
mod query;
pub mod record;
mod route;
mod routing;
mod runtime;
pub mod saved;
mod settings;
mod store;
mod team;
mod template;
mod tool;
pub mod toolbox;
mod transcript;
mod webhook;
pub mod workflow;

pub use guard::{Condition, Editable, Guard};
pub use history::What;
pub use intent::DecisionWords;
pub use model::settings::*;
pub use notice::Notices;
pub use prompt::OWN_TOOLS;
pub use runtime::{Error, Runtime};
pub use settings::{AgentSettings, Limits, Rules, Settings};
pub use store::{Database, Location, copy};
pub use team::{Backup, Strategy, Team};
pub use template::Template;
pub use tool::{Arguments, Schema, Tool};
pub use webhook::Webhook;
