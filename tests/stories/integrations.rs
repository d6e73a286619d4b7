//! The systems that an agent connects to: XMPP servers, model servers and tools.

mod model_replies;
mod openfire;
mod providers;
pub mod tools;
mod transports;
