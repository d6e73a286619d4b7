//! The link to an XMPP server, and the stanzas that carry the protocol over it.
//!
//! Internal to Handraise: this API changes without notice.

pub mod account_check;
pub mod console_stanza;
pub mod delegation;
mod frame;
#[cfg(fuzzing)]
pub mod fuzzing;
pub mod incoming;
pub mod iq;
pub mod link;
mod login;
pub mod names;
pub mod outgoing;
pub mod presence;
pub mod probe;
mod profile;
mod server;
mod trust;
mod websocket;
pub mod xml;

pub use login::{Account, LoginError};
pub use profile::Profile;
pub use server::{Server, ServerError};
pub use tokio_rustls::rustls::ClientConfig;
pub use trust::{Fingerprint, client_tls, server_tls};
pub use xmpp_parsers::minidom::Element;

/// The namespace of Handraise's own elements.
pub const NS: &str = "urn:handraise:0";

/// The resource that every agent binds, so that a console knows where to find it.
pub const AGENT_RESOURCE: &str = "handraise";

/// The most that one text or request may take in a stanza, escaped. Much above it, a server would
/// close the connection rather than pass it on.
pub const MAX_STANZA_TEXT: usize = 200 * 1024;

/// An id that no other stanza has.
pub fn unique_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
