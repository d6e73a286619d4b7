//! The link to an XMPP server, and the stanzas that Handraise's parts exchange over it.
//! It knows nothing of models.
//!
//! Internal to Handraise: this API changes without notice.

/// Declares types that a console's page sees too, and whose TypeScript is generated.
macro_rules! shared {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
        $item
    )*};
}

pub mod account_check;
pub mod card;
pub mod chain;
mod code;
pub mod console;
mod frame;
#[cfg(fuzzing)]
pub mod fuzzing;
pub mod incoming;
pub mod iq;
pub mod link;
mod login;
pub mod measures;
pub mod outgoing;
pub mod presence;
pub mod probe;
mod profile;
pub mod saved;
mod server;
pub mod styling;
pub mod text;
pub mod ticket;
mod trust;
mod websocket;
pub mod xml;

pub use code::Code;
pub use jid::{BareJid, FullJid, Jid};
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

/// The longest text that a person may send, in bytes.
pub const MAX_TEXT: usize = 64 * 1024;

/// The most that one text or request may take in a stanza, escaped. Much above it, a server would
/// close the connection rather than pass it on.
pub const MAX_STANZA_TEXT: usize = 200 * 1024;

/// An id that no other stanza has.
pub fn unique_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// A person's address as typed in a config, a flag or a form.
pub fn parse_account(typed: &str) -> Result<BareJid, String> {
    BareJid::new(typed.trim())
        .ok()
        .filter(|jid| jid.node().is_some())
        .ok_or_else(|| format!("{typed:?} is not an XMPP address. Write it as name@example.org."))
}
