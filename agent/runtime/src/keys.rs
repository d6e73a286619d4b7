//! The keys that all agents of a store derive from its secret.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use handraise_core::rules::keys::Keys;
use ring::hmac::{self, HMAC_SHA256};
use web_push_native::p256::ecdsa::SigningKey;

#[derive(Clone)]
pub(crate) struct StoreKeys(hmac::Key);

impl StoreKeys {
    pub fn new(secret: &[u8]) -> Self {
        Self(hmac::Key::new(HMAC_SHA256, secret))
    }

    pub fn for_the_core(&self) -> Keys {
        let tokens = hmac::Key::new(HMAC_SHA256, hmac::sign(&self.0, b"tokens").as_ref());
        Keys {
            tokens: Some(tokens),
            push: self.push().map(|key| public_part(&key)).unwrap_or_default(),
        }
    }

    /// One digest in four billion is no key of this curve, so a few are tried.
    pub fn push(&self) -> Option<SigningKey> {
        (0..8).find_map(|attempt| {
            SigningKey::from_slice(hmac::sign(&self.0, &[b'p', attempt]).as_ref()).ok()
        })
    }
}

pub(crate) fn public_part(key: &SigningKey) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(key.verifying_key().to_encoded_point(false))
}
