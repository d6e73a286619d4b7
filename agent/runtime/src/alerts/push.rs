//! Web push (RFC 8030), encrypted for the browser (RFC 8291) and signed by the sender (RFC 8292).

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use handraise_core::text::root_cause;
use handraise_protocol::console::PushSubscription;
use jiff::Timestamp;
use reqwest::{Url, header};
use serde_json::json;
use web_push_native::p256::PublicKey;
use web_push_native::p256::ecdsa::{Signature, signature::Signer};

use super::{Courier, Failure};
use crate::keys::public_part;

const RESPONSE_TIME: Duration = Duration::from_secs(10);
/// How long a service keeps a push for a browser that is off, and how long its signature holds.
const LASTS_SECONDS: i64 = 4 * 60 * 60;

pub(super) async fn send(
    courier: &Courier,
    to: &PushSubscription,
    payload: String,
    is_urgent: bool,
) -> Result<(), Failure> {
    let gone = || Failure::Gone(to.endpoint.clone());
    let url = Url::parse(&to.endpoint).map_err(|_| gone())?;
    let (body, authorization) =
        encrypted(to, payload).zip(vapid(courier, &url)).ok_or_else(gone)?;
    let request = (courier.http.post(url).timeout(RESPONSE_TIME))
        .header(header::AUTHORIZATION, authorization)
        .header(header::CONTENT_ENCODING, "aes128gcm")
        .header(header::CONTENT_TYPE, "application/octet-stream")
        .header("ttl", LASTS_SECONDS)
        .header("urgency", if is_urgent { "high" } else { "normal" });
    let response = request.body(body).send().await;
    let status =
        response.map_err(|error| Failure::Passing(root_cause(&error.without_url())))?.status();
    match status.as_u16() {
        200..300 => Ok(()),
        404 | 410 => Err(gone()),
        408 | 429 | 500.. => Err(Failure::Passing(status.to_string())),
        _ => Err(Failure::Lasting(status.to_string())),
    }
}

fn encrypted(to: &PushSubscription, payload: String) -> Option<Vec<u8>> {
    let decode = |text: &str| BASE64.decode(text.trim_end_matches('=')).ok();
    let key = PublicKey::from_sec1_bytes(&decode(&to.p256dh)?).ok()?;
    let auth: [u8; 16] = decode(&to.auth)?.try_into().ok()?;
    web_push_native::encrypt(payload.into_bytes(), &key, &auth.into()).ok()
}

fn vapid(courier: &Courier, endpoint: &Url) -> Option<String> {
    let (key, audience) = (courier.keys.push()?, endpoint.origin().ascii_serialization());
    let claims = json!({ "aud": audience, "exp": Timestamp::now().as_second() + LASTS_SECONDS, "sub": courier.contact });
    let signed = [json!({ "typ": "JWT", "alg": "ES256" }), claims]
        .map(|part| BASE64.encode(part.to_string()))
        .join(".");
    let signature: Signature = key.sign(signed.as_bytes());
    Some(format!(
        "vapid t={signed}.{}, k={}",
        BASE64.encode(signature.to_bytes()),
        public_part(&key)
    ))
}
