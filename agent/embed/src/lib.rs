//! Runs an embeddings model in this process, from a folder with its ONNX file and its tokenizer.
//! A text's embedding depends on nothing but the text and the model.
//!
//! Internal to Handraise: this API changes without notice.

#![cfg_attr(not(feature = "engine"), allow(dead_code, reason = "only the engine reads a folder"))]

pub mod folder;
#[cfg(feature = "engine")]
mod model;
#[cfg(not(feature = "engine"))]
mod no_engine;
#[cfg(feature = "engine")]
mod workers;

pub use folder::LoadError;
#[cfg(not(feature = "engine"))]
pub use no_engine::LocalModel;
#[cfg(feature = "engine")]
pub use {model::EmbedError, workers::LocalModel};

#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    /// Someone is waiting.
    Asked,
    Background,
}
