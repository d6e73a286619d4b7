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
//! See [`Tool`] for a tool that waits for approval.
#![warn(missing_docs)]

mod admin;
mod cli;
mod client;
mod command;
mod config;
mod library;
mod service;
mod setup;

/// The `handraise` binary's entry point. It is no part of the API.
#[doc(hidden)]
pub use command::main as command;
pub use library::{Agent, Answer, Approval, Ask, Call, Error, Output, Tool};
