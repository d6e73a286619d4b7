//! A server with OpenAI's moderations API.

use std::time::Duration;

use handraise_core::text::root_cause;
use serde_json::{Value, json};

use super::ModelError;
use super::endpoint::{self, Endpoint, http_client};
use crate::ModelSettings;

const MAX_REPLY: usize = 256 << 10;

pub(crate) struct Moderator {
    name: String,
    endpoint: Endpoint,
    timeout: Duration,
    http: reqwest::Client,
}

impl Moderator {
    pub fn new(settings: &ModelSettings) -> Result<Self, ModelError> {
        let (name, timeout) = (settings.name.clone(), settings.timeout);
        Ok(Self { name, timeout, endpoint: Endpoint::new(settings)?, http: http_client()? })
    }

    /// Gives nothing if the server has failed, or has not said.
    pub async fn flags(&self, text: &str) -> Option<bool> {
        let failed =
            |why: &String| tracing::warn!("the moderation model {} failed: {why}", self.name);
        self.ask(text).await.inspect_err(failed).ok()
    }

    async fn ask(&self, text: &str) -> Result<bool, String> {
        let request = self.endpoint.moderations(&self.http).timeout(self.timeout);
        let sent = request.json(&json!({ "model": self.name, "input": text })).send().await;
        let response = sent.and_then(reqwest::Response::error_for_status);
        let response = response.map_err(|error| root_cause(&error.without_url()))?;
        let body = endpoint::body(response, MAX_REPLY).await.map_err(|error| error.to_string())?;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        reply["results"][0]["flagged"]
            .as_bool()
            .ok_or_else(|| "its reply has no `flagged`".to_owned())
    }
}
