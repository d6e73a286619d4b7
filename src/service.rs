//! The commands that run until they are stopped, `run` and `web`, with their log, signals and
//! health endpoints.

pub mod log;
pub mod monitor;
pub mod reloading;
pub mod serve;
pub mod signal;
#[cfg(feature = "cli")]
pub mod web;
