//! What users and experts see in a chat: questions, routing, rooms and saved answers.

mod asking;
mod documents;
pub mod embeddings;
mod examples;
mod rooms;
mod routing;
mod saved;
mod screens;
mod traces;
