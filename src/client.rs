//! The commands that log in as a person or a program and talk to an agent: `chat` and `mcp`.

pub mod chat;
pub mod login;
pub mod mcp;
