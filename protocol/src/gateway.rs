//! What an agent pushes to a gateway that has subscribed.

use serde::{Deserialize, Serialize};

use crate::Address;
use crate::ticket::Ticket;
use crate::web_chat::ChatUpdate;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    /// A client's query has ended, or has something else for the client to act on.
    Ticket(Box<Ticket>),
    Chat {
        visitor: Address,
        update: ChatUpdate,
    },
}
