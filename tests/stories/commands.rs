//! The `handraise` command, as an operator or a newcomer runs it.

mod backup;
mod command;
mod demo;
pub mod doctor;
mod eval;
mod manual;
mod mcp;
pub mod operating;
mod quarantine;
