//! Who a visitor is: the holder of a secret that their browser made up, or a site's signed-in user.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use handraise_protocol::Address;
use handraise_protocol::text::hex;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use ring::{digest, hmac};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

/// How many bytes of its secret's digest name a visitor. Experts see the name, and cannot work back.
const NAME_BYTES: usize = 10;
const LONGEST_SUBJECT: usize = 128;
/// The longest that a site's token may still be good for, in seconds.
const LONGEST_LIFE: u64 = 60 * 60;

pub(super) fn is_secret(text: &str) -> bool {
    (32..=128).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

pub(super) fn anonymous(secret: &str) -> Option<Address> {
    let digest = is_secret(secret).then(|| digest::digest(&digest::SHA256, secret.as_bytes()))?;
    let name = hex(&digest.as_ref()[..NAME_BYTES]);
    Some(Address::visitor(&name))
}

/// Shows that a secret came with the chat's own page, which no other site can read.
pub(super) fn pass(key: &hmac::Key, secret: &str) -> String {
    URL_SAFE_NO_PAD.encode(hmac::sign(key, secret.as_bytes()))
}

pub(super) fn has_pass(key: &hmac::Key, secret: &str, pass: &str) -> bool {
    URL_SAFE_NO_PAD.decode(pass).is_ok_and(|tag| hmac::verify(key, secret.as_bytes(), &tag).is_ok())
}

/// The user whom a site's JWT names, or what is wrong with it, for the site's developer.
pub(super) fn vouched_for(
    secret: Option<&SecretString>,
    token: &str,
) -> Result<Address, &'static str> {
    #[derive(Deserialize)]
    struct Claims {
        sub: String,
        exp: u64,
    }

    let secret = secret.ok_or("the chat has no `secret_env`, so it takes no token")?;
    let mut validation = Validation::new(Algorithm::HS256);
    (validation.validate_aud, validation.validate_nbf) = (false, true);
    let key = DecodingKey::from_secret(secret.expose_secret().as_bytes());
    let Claims { sub, exp } = jsonwebtoken::decode(token, &key, &validation)
        .map_err(|error| match error.kind() {
            ErrorKind::ExpiredSignature => "the token has expired",
            ErrorKind::InvalidSignature => "the token was not signed with the chat's secret",
            _ => "the token must be a JWT that is signed with HS256, with a text in `sub` and a whole number in `exp`",
        })?
        .claims;
    if exp > jsonwebtoken::get_current_timestamp() + LONGEST_LIFE + validation.leeway {
        return Err("the token's `exp` may be at most an hour ahead");
    } else if sub.is_empty() || sub.len() > LONGEST_SUBJECT {
        return Err("the token's `sub` needs from 1 to 128 bytes");
    }
    Ok(Address::site_user(&sub))
}

#[cfg(test)]
mod tests {
    use jsonwebtoken::{EncodingKey, Header, encode, get_current_timestamp};
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_a_short_lived_token_under_the_chats_secret_names_a_user() {
        let (now, secret) = (get_current_timestamp(), SecretString::from("the chat's secret"));
        let signed = |key: &str, claims: Value| {
            encode(&Header::default(), &claims, &EncodingKey::from_secret(key.as_bytes())).unwrap()
        };
        let good = signed("the chat's secret", json!({ "sub": "42", "exp": now + 300 }));
        assert_eq!(vouched_for(Some(&secret), &good), Ok(Address::site_user("42")));
        assert!(vouched_for(None, &good).unwrap_err().contains("secret_env"));
        let unsigned = format!(
            "{}.{}.",
            URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#),
            good.split('.').nth(1).unwrap()
        );
        for (token, why) in [
            (signed("another", json!({ "sub": "42", "exp": now + 300 })), "not signed with"),
            (signed("the chat's secret", json!({ "sub": "42", "exp": now - 300 })), "expired"),
            (signed("the chat's secret", json!({ "sub": "42", "exp": now + 86_400 })), "an hour"),
            (signed("the chat's secret", json!({ "sub": "42" })), "must be a JWT"),
            (signed("the chat's secret", json!({ "sub": "", "exp": now + 300 })), "1 to 128"),
            (unsigned, "must be a JWT"),
        ] {
            assert!(vouched_for(Some(&secret), &token).unwrap_err().contains(why), "{why}");
        }
    }
}
