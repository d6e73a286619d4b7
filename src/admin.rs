//! The commands that read or change the store, such as `queries`, `stats`, `answers` and `forget`.

pub mod answers;
pub mod conversations;
pub mod copies;
pub mod documents;
pub mod quarantine;
pub mod record;
pub mod reload;
pub mod stats;
