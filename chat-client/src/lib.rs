//! Plays a person: on a terminal or from a pipe, and as a library in tests and benchmarks.
//!
//! Internal to Handraise: this API changes without notice.

mod chat;
mod client;
mod pipe;
mod terminal;

pub use chat::{Chat, Error, Update};
pub use client::{Client, Heard};
pub use pipe::pipe;
pub use terminal::terminal;
