//! Tells an operator's server what happens to queries. Each event is stored with its cause, and
//! posted until that server takes it. The events of one query are posted in order, and those of
//! different queries at the same time. The signature is that of Standard Webhooks.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use handraise_core::text::root_cause;
use handraise_store::outbox::Post;
use jiff::{SignedDuration, Timestamp};
use reqwest::{
    Client, StatusCode, Url,
    header::{CONTENT_TYPE, HeaderMap},
};
use ring::hmac;
use tokio::time::sleep;

const RESPONSE_TIME: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// An event older than this is tried once more, and then given up.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Debug)]
pub struct WebhookEndpoint {
    pub name: String,
    pub url: Url,
    /// With none, posts are not signed.
    pub key: Option<hmac::Key>,
    pub headers: HeaderMap,
}

impl WebhookEndpoint {
    pub fn signed(name: String, url: Url, key: hmac::Key) -> Self {
        Self { name, url, key: Some(key), headers: HeaderMap::new() }
    }

    /// Makes the signing key from the secret, which is decoded if it has the standard's prefix.
    pub fn key(secret: &str) -> Option<hmac::Key> {
        let bytes = match secret.strip_prefix("whsec_") {
            Some(encoded) => STANDARD.decode(encoded).ok()?,
            None => secret.into(),
        };
        Some(hmac::Key::new(hmac::HMAC_SHA256, &bytes))
    }

    /// Posts an event, and returns once the webhook has accepted it or it is given up.
    pub(crate) async fn deliver(&self, http: &Client, post: &Post) {
        let mut pause = FIRST_PAUSE;
        loop {
            let (why, is_hopeless) = match self.attempt(http, post).await {
                Ok(status) if status.is_success() => return,
                // These are about the event itself, which would hold up all that follow it in its query.
                Ok(status) => (status.to_string(), matches!(status.as_u16(), 400 | 413 | 422)),
                Err(error) => (root_cause(&error.without_url()), false),
            };
            let (name, id) = (&self.name, &post.id);
            if is_hopeless || Timestamp::now().duration_since(post.at) > KEPT_FOR {
                return tracing::error!("webhook \"{name}\": gave up on event {id}: {why}");
            }
            tracing::warn!("webhook \"{name}\": event {id} is tried again: {why}");
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn attempt(&self, http: &Client, post: &Post) -> reqwest::Result<StatusCode> {
        let mut request = (http.post(self.url.clone()).timeout(RESPONSE_TIME))
            .header(CONTENT_TYPE, "application/json")
            .headers(self.headers.clone());
        if let Some(key) = &self.key {
            let now = Timestamp::now().as_second();
            let signature = hmac::sign(key, format!("{}.{now}.{}", post.id, post.body).as_bytes());
            request = (request.header("webhook-id", &post.id))
                .header("webhook-timestamp", now)
                .header("webhook-signature", format!("v1,{}", STANDARD.encode(signature)));
        }
        Ok(request.body(post.body.clone()).send().await?.status())
    }
}
