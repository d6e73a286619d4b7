//! What Handraise's parts say to each other: ids, messages, cards and requests. It is plain data,
//! and knows nothing of XML, of the network or of the store.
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

mod address;
pub mod card;
mod code;
pub mod console;
mod conversation;
pub mod document;
pub mod gaps;
pub mod gateway;
pub mod image;
pub mod link;
pub mod measures;
pub mod message;
pub mod quality;
pub mod saved;
pub mod styling;
pub mod text;
pub mod ticket;
pub mod web_chat;

pub use address::Address;
pub use code::Code;
pub use conversation::ConversationId;
pub use jid::{BareJid, FullJid, Jid};

/// The longest text that a person may send, in bytes.
pub const MAX_TEXT: usize = 64 * 1024;

/// A person's address as typed in a config, a flag or a form.
pub fn parse_account(typed: &str) -> Result<BareJid, String> {
    BareJid::new(typed.trim())
        .ok()
        .filter(|jid| jid.node().is_some())
        .ok_or_else(|| format!("{typed:?} is not an XMPP address. Write it as name@example.org."))
}
