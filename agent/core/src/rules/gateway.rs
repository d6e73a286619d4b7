//! The people with no XMPP account whom an agent serves, and the account that speaks for them.

use handraise_protocol::Address;

use super::Limits;

#[derive(Clone, Debug)]
pub struct Gateway {
    pub account: Address,
    pub clients: Vec<Client>,
    pub web_chat: Option<WebChat>,
}

/// A program that asks over HTTP or remote MCP. Its token is the gateway's to check.
#[derive(Clone, Debug)]
pub struct Client {
    pub address: Address,
    /// With none, it may ask all of the agent's teams.
    pub teams: Option<Vec<String>>,
    pub limits: Limits,
    /// Whether its tickets are posted to it. The runtime knows the URL by the client's address.
    pub has_callback: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct WebChat {
    /// Once the agent's model has used this many tokens in 24 hours, visitors go to people.
    pub tokens_per_day: u64,
}
