//! A small XMPP chat client. It runs on a terminal or from a pipe, and tests and benchmarks use it
//! as a library.
//!
//! Internal to Handraise: this API changes without notice.

mod chat;
mod client;
mod pipe;
mod terminal;
mod unconfirmed;

pub use chat::{Chat, Error, Update};
pub use client::{Client, ClientEvent};
pub use pipe::pipe;
pub use terminal::terminal;
pub use unconfirmed::Unconfirmed;
