//! What `handraise demo` runs on: a private ejabberd, a sample desk, and a model for it.
//! The tests use the same ejabberd.
//!
//! Internal to Handraise: this API changes without notice.

mod child;
pub mod desk;
pub mod ejabberd;
pub mod model;
mod small_model;

pub use child::free_port;
