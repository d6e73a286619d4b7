//! All that the model is shown: its guidance, its tools, and the transcript of a conversation. The
//! runtime fits that to the server that it goes to, and makes the call.

pub mod context;
pub mod prompt;
pub mod tools;
pub mod transcript;
pub mod vision;
