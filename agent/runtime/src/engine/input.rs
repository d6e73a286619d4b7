//! All that a running agent hands to the engine.

use handraise_core::desk::event::Event;
use handraise_protocol::Code;
use handraise_search::Embeddings;
use handraise_store::measured;
use handraise_xmpp::{Element, link::ArchivePosition};

use super::Shipment;
use crate::model::Usage;

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "most inputs are of the two large kinds")]
pub(crate) enum Input {
    Stanza(Element),
    /// Anything else that the core acts on.
    Event(Event),
    /// The server has acknowledged the outbox up to this ticket.
    Delivered(u64),
    /// Every message that the server's archive holds up to here is among the earlier inputs.
    ArchiveRead(ArchivePosition),
    /// The webhook event with this id has been delivered or given up.
    Posted(String),
    /// An attempt has ended. It is done if it has succeeded, or never will.
    Shipped {
        shipment: Shipment,
        is_done: bool,
        /// The endpoints of the browsers that their push service no longer knows.
        gone: Vec<String>,
    },
    /// A run of queries has been packed for leads' figures.
    Packed(measured::Run),
    /// Calls to models have used these tokens.
    Spent(Vec<(String, Usage)>),
    /// The embeddings model has given these saved answers their embeddings, or has failed to.
    Embedded(Vec<Code>, Option<Embeddings>),
}

impl Input {
    /// Whether it is only bookkeeping, which can wait to share a commit with other work.
    pub fn can_wait(&self) -> bool {
        matches!(self, Self::Delivered(_) | Self::ArchiveRead(_))
    }

    pub fn delivered(&self) -> Option<u64> {
        match self {
            Self::Delivered(ticket) => Some(*ticket),
            _ => None,
        }
    }
}

impl From<Event> for Input {
    fn from(event: Event) -> Self {
        Self::Event(event)
    }
}
