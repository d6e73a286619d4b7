//! The id of a conversation.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Address, Code};

/// Names one of an agent's conversations. Each way of reaching the agent has a variant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum ConversationId {
    /// A conversation with a person or a room, in a chat client or in web chat.
    Chat(Address),
    /// A conversation with another agent or a program, about one of its queries.
    Delegation { asker: Address, query: Code },
}

impl ConversationId {
    /// Who is at its other end.
    pub fn peer(&self) -> &Address {
        let (Self::Chat(peer) | Self::Delegation { asker: peer, .. }) = self;
        peer
    }
}

/// This is the form in which it is stored.
impl fmt::Display for ConversationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Chat(peer) => peer.fmt(f),
            Self::Delegation { asker, query } => write!(f, "{asker}/{query}"),
        }
    }
}

impl FromStr for ConversationId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let account =
            |text: &str| text.parse().map_err(|_| "a conversation's id starts with an address");
        Ok(match text.split_once('/') {
            Some((asker, query)) => {
                Self::Delegation { asker: account(asker)?, query: query.parse()? }
            }
            None => Self::Chat(account(text)?),
        })
    }
}

impl TryFrom<String> for ConversationId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<ConversationId> for String {
    fn from(id: ConversationId) -> Self {
        id.to_string()
    }
}
