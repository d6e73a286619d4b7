//! The HTTP under async-openai. Its defaults would read keys from the environment, retry without
//! a bound, read a reply of any size, and lose the status of an error that is not in OpenAI's shape.

use std::time::Duration;

use async_openai::{config::Config, error::OpenAIError, middleware::HttpRequestFactory};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{RequestBuilder, Response, redirect};
use secrecy::{ExposeSecret, SecretString};
use tower::util::BoxCloneSyncService;

use super::{ModelError, refusal::Refusal};
use crate::ModelSettings;

/// The largest reply, in bytes. A model's longest real one is a tenth of that.
const MAX_REPLY: usize = 4 << 20;
/// How much of an error's body is read.
const MAX_ERROR: usize = 64 << 10;
/// A shorter header or query value is no secret, and hiding it would garble a reason.
const SHORTEST_SECRET: usize = 8;

pub(super) struct Endpoint {
    base_url: String,
    key: SecretString,
    headers: HeaderMap,
    query: Vec<(String, String)>,
}

impl Endpoint {
    pub fn new(settings: &ModelSettings) -> Result<Self, ModelError> {
        let mut headers = HeaderMap::new();
        if let Some(key) = &settings.api_key {
            let mut bearer = HeaderValue::try_from(format!("Bearer {}", key.expose_secret()))
                .map_err(|_| ModelError::KeyMalformed)?;
            bearer.set_sensitive(true);
            headers.insert(AUTHORIZATION, bearer);
        }
        headers.extend(settings.headers.clone());
        let base_url = settings.base_url.trim_end_matches('/').to_owned();
        let key = settings.api_key.clone().unwrap_or_default();
        Ok(Self { base_url, key, headers, query: settings.query.clone() })
    }

    pub fn list_models(&self, http: &reqwest::Client) -> RequestBuilder {
        self.prepare(http.get(self.url("/models")))
    }

    /// Builds a free request that tests the key: every server refuses it, but checks the key first.
    pub fn empty_call(&self, http: &reqwest::Client, model: &str) -> RequestBuilder {
        let body = serde_json::json!({ "model": model, "messages": [] });
        self.prepare(http.post(self.url("/chat/completions"))).json(&body)
    }

    pub fn embeddings(&self, http: &reqwest::Client) -> RequestBuilder {
        self.prepare(http.post(self.url("/embeddings")))
    }

    pub fn moderations(&self, http: &reqwest::Client) -> RequestBuilder {
        self.prepare(http.post(self.url("/moderations")))
    }

    fn prepare(&self, request: RequestBuilder) -> RequestBuilder {
        request.headers(self.headers()).query(&self.query)
    }

    /// Hides the values of headers and query parameters in the text, since any may be a key.
    pub fn hide_secrets(&self, text: &str) -> String {
        let headers = self.headers.values().filter_map(|value| value.to_str().ok());
        let values = headers.chain(self.query.iter().map(|(_, value)| value.as_str()));
        let others = values.flat_map(str::split_whitespace).filter(|v| v.len() >= SHORTEST_SECRET);
        let key = Some(self.key.expose_secret()).filter(|key| !key.is_empty());
        key.into_iter()
            .chain(others)
            .fold(text.to_owned(), |text, key| text.replace(key, "[the key]"))
    }
}

impl Config for Endpoint {
    fn headers(&self) -> HeaderMap {
        self.headers.clone()
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.base_url)
    }

    fn query(&self) -> Vec<(&str, &str)> {
        self.query.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect()
    }

    fn api_base(&self) -> &str {
        &self.base_url
    }

    fn api_key(&self) -> &SecretString {
        &self.key
    }
}

pub(crate) fn http_client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder()
        .tls_backend_preconfigured(handraise_xmpp::client_tls())
        .redirect(redirect::Policy::none())
        .build()
}

/// Sends each request once, and turns an error status into a [`Refusal`].
pub(super) fn single_attempt(
    http: reqwest::Client,
) -> BoxCloneSyncService<HttpRequestFactory, Response, OpenAIError> {
    BoxCloneSyncService::new(tower::service_fn(move |request: HttpRequestFactory| {
        let http = http.clone();
        async move {
            let response = http.execute(request.build().await?).await?;
            if !response.status().is_success() {
                return Err(OpenAIError::Boxed(refusal(response).await.into()));
            }
            let body = body(response, MAX_REPLY).await.map_err(|e| OpenAIError::Boxed(e.into()))?;
            Ok(http::Response::new(body).into())
        }
    }))
}

#[derive(Debug, thiserror::Error)]
pub(super) enum BodyError {
    #[error("its reply was over the limit of {} KiB", .0 >> 10)]
    TooLarge(usize),
    #[error("its reply broke off")]
    Broken(#[from] reqwest::Error),
}

/// Reads the whole body, unless it is longer than `limit` bytes.
pub(super) async fn body(response: Response, limit: usize) -> Result<Vec<u8>, BodyError> {
    let body = start_of_body(response, limit).await?;
    if body.len() > limit { Err(BodyError::TooLarge(limit)) } else { Ok(body) }
}

/// Reads the body, and stops as soon as it has more than `limit` bytes.
pub(crate) async fn start_of_body(
    mut response: Response,
    limit: usize,
) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() <= limit
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

async fn refusal(response: Response) -> Refusal {
    let status = response.status();
    let seconds =
        response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let body = start_of_body(response, MAX_ERROR).await.unwrap_or_default();
    Refusal::new(status, seconds.map(Duration::from_secs), &body)
}
