//! Runs an embeddings model in this process, from a folder with its ONNX file and its tokenizer.
//! A text's embedding depends on nothing but the text and the model.
//!
//! Internal to Handraise: this API changes without notice.

pub mod folder;
mod model;
mod workers;

pub use folder::LoadError;
pub use model::EmbedError;
pub use workers::{LocalModel, Urgency};
