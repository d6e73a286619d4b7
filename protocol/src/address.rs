//! Who someone is: an XMPP account, or someone with none whom the gateway speaks for.

use std::{fmt, str::FromStr};

use jid::{BareJid, Jid};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

const VISITOR: &str = "visitor:";
const SITE_USER: &str = "site-user:";
const CLIENT: &str = "client:";
/// `@` is among them, so that no condition on an address's domain can match a visitor.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Only an account can be a member of a team. The others are written with a prefix that ends in a
/// colon, which no XMPP address has there, so the text of one kind never reads as another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(type = "string"))]
#[serde(into = "String", try_from = "String")]
pub enum Address {
    Account(BareJid),
    /// A visitor in web chat, who is known only by a secret in their browser.
    Visitor(Prefixed),
    /// A visitor whom a site vouches for as its signed-in user.
    SiteUser(Prefixed),
    /// A program that asks over HTTP or remote MCP.
    Client(Prefixed),
}

/// The text of an address that is no account's, with its prefix.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Prefixed(String);

impl Prefixed {
    fn new(prefix: &str, name: &str) -> Self {
        Self(format!("{prefix}{}", utf8_percent_encode(name, ESCAPED)))
    }
}

impl Address {
    pub fn visitor(id: &str) -> Self {
        Self::Visitor(Prefixed::new(VISITOR, id))
    }

    pub fn site_user(id: &str) -> Self {
        Self::SiteUser(Prefixed::new(SITE_USER, id))
    }

    pub fn client(name: &str) -> Self {
        Self::Client(Prefixed::new(CLIENT, name))
    }

    /// The account that a stanza came from.
    pub fn of(sender: &Jid) -> Self {
        Self::Account(sender.to_bare())
    }

    pub fn account(&self) -> Option<&BareJid> {
        match self {
            Self::Account(account) => Some(account),
            _ => None,
        }
    }

    pub fn is_in_web_chat(&self) -> bool {
        matches!(self, Self::Visitor(_) | Self::SiteUser(_))
    }

    /// Whether a server, a site or a token vouches for who they are.
    pub fn is_verified(&self) -> bool {
        !matches!(self, Self::Visitor(_))
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Account(account) => account.as_str(),
            Self::Visitor(text) | Self::SiteUser(text) | Self::Client(text) => &text.0,
        }
    }
}

impl FromStr for Address {
    type Err = jid::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = |prefix| {
            let name = percent_encoding::percent_decode_str(text.strip_prefix(prefix)?);
            Some(Prefixed::new(prefix, &name.decode_utf8_lossy()))
        };
        (named(VISITOR).map(Self::Visitor))
            .or_else(|| named(SITE_USER).map(Self::SiteUser))
            .or_else(|| named(CLIENT).map(Self::Client))
            .map_or_else(|| BareJid::new(text).map(Self::Account), Ok)
    }
}

impl From<BareJid> for Address {
    fn from(account: BareJid) -> Self {
        Self::Account(account)
    }
}

impl PartialEq<BareJid> for Address {
    fn eq(&self, other: &BareJid) -> bool {
        self.account() == Some(other)
    }
}

impl TryFrom<String> for Address {
    type Error = jid::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.as_str().to_owned()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_makes_a_visitor_read_as_an_account_or_as_another_visitor() {
        let names = ["ana@example.org", "ana%40example.org", "a/b", "client:ci", "é 日", ""];
        for name in names {
            for address in [Address::visitor(name), Address::site_user(name), Address::client(name)]
            {
                assert_eq!(address.as_str().parse(), Ok(address.clone()));
                assert!(!address.as_str().contains(['@', '/', ' ']), "{address}");
            }
        }
        assert_ne!(Address::site_user(names[0]), Address::site_user(names[1]));
    }

    #[test]
    fn no_account_can_have_the_text_of_a_visitor_or_a_client() {
        for text in ["visitor:1@example.org", "site-user:1", "client:ci", "client:5222"] {
            assert!(BareJid::new(text).is_err(), "{text}");
        }
    }
}
