//! LLM agents that live on an XMPP server and raise their hand when they need a person.
//!
//! This is the runtime of the `handraise` command, for programs that bring tools of their own.
//! Each method sets the config key of the same name, with the same defaults.
//!
//! ```no_run
//! use handraise::{Agent, Error};
//!
//! #[tokio::main(flavor = "current_thread")]
//! async fn main() -> Result<(), Error> {
//!     Agent::new("agent@example.org", "AGENT_PASSWORD")
//!         .model("gpt-6-luna")
//!         .team("human", ["expert@example.org"])
//!         .run()
//!         .await
//! }
//! ```
//!
//! See [`Tool`] for a tool that waits for approval, [`Running`] for asking people from code, and
//! [`testing`] for tests that need no server.
//!
//! Two cargo features are on by default: `cli`, which is the command, and `local-embeddings`, which
//! runs the model of `[embeddings] local`.
#![warn(missing_docs)]
#![cfg_attr(
    not(feature = "cli"),
    allow(dead_code, unused_imports, reason = "only the command uses all of the config")
)]

#[cfg(feature = "cli")]
mod admin;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod client;
#[cfg(feature = "cli")]
mod command;
mod config;
#[cfg(feature = "cli")]
mod eval;
mod library;
mod service;
#[cfg(feature = "cli")]
mod setup;

/// The `handraise` binary's entry point. It is no part of the API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use command::main as command;
pub use library::{
    Agent, Answer, Approval, Ask, Call, Error, Event, Events, Output, Running, Status, Ticket,
    Tool, testing,
};
