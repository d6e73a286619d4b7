//! Runs agents. It commits what the core decides, and only then acts: it sends stanzas, calls
//! models, runs tools and posts to webhooks.
//!
//! Internal to Handraise: this API changes without notice.

mod alerts;
pub mod answers;
pub mod checks;
pub mod documents;
pub mod download;
mod engine;
pub mod eval;
#[cfg(fuzzing)]
pub mod fuzzing;
pub mod hub;
mod keys;
mod metrics;
mod model;
pub mod operator;
pub mod rehearsal;
mod runtime;
#[cfg(test)]
mod scenarios;
mod settings;
pub mod toolbox;
mod turns;
mod uploads;
mod webhook;

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

pub use alerts::mail::{MailServer, Sender};
pub use engine::HistoryUpdate;
pub use model::settings::*;
pub use runtime::{Error, Runtime};
pub use settings::{AgentSettings, Settings};
pub use uploads::UploadSettings;
pub use webhook::WebhookEndpoint;

/// Catches a panic, so that a bug met by a model's or a tool's output fails only that call.
async fn unless_it_panics<T>(call: impl Future<Output = T>) -> Option<T> {
    AssertUnwindSafe(call).catch_unwind().await.ok()
}
