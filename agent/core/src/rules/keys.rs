//! The keys with which an agent vouches for what it sends by mail and by push.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::hmac;

/// How much of a signature is used. That is 144 bits.
const TOKEN_BYTES: usize = 18;

#[derive(Clone, Debug, Default)]
pub struct Keys {
    /// Without it, no token is made and none is good.
    pub tokens: Option<hmac::Key>,
    /// The public key by which push services know the sender, in base64url.
    pub push: String,
}

impl Keys {
    fn sign(&self, parts: &[&str]) -> Option<hmac::Tag> {
        Some(hmac::sign(self.tokens.as_ref()?, parts.join("\n").as_bytes()))
    }

    /// A token that only the store's agents can make for these parts.
    pub fn token(&self, parts: &[&str]) -> Option<String> {
        Some(BASE64_URL_SAFE_NO_PAD.encode(&self.sign(parts)?.as_ref()[..TOKEN_BYTES]))
    }

    /// The same as six digits, for a person to type.
    pub fn digits(&self, parts: &[&str]) -> Option<String> {
        let number = u64::from_be_bytes(*self.sign(parts)?.as_ref().first_chunk()?);
        Some(format!("{:06}", number % 1_000_000))
    }

    /// Compares two texts in a time that does not tell where they differ.
    pub fn are_same(&self, right: &str, given: &str) -> bool {
        let verify =
            |key| hmac::verify(key, given.as_bytes(), hmac::sign(key, right.as_bytes()).as_ref());
        self.tokens.as_ref().is_some_and(|key| verify(key).is_ok())
    }
}
