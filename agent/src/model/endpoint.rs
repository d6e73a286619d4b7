//! The HTTP under async-openai. Its defaults would read keys from the environment, retry without
//! a bound, and lose the status of an error that is not in OpenAI's shape.

use std::{error::Error, time::Duration};

use async_openai::{config::Config, error::OpenAIError, middleware::HttpRequestFactory};
use handraise_xmpp::text;
use reqwest::{
    RequestBuilder, Response, StatusCode,
    header::{AUTHORIZATION, HeaderMap, HeaderValue, RETRY_AFTER},
    redirect,
};
use secrecy::{ExposeSecret, SecretString};
use tower::util::BoxCloneSyncService;

use super::{Failure, ModelError};
use crate::ModelSettings;

/// How much of an error's body is logged.
const EXPLANATION: usize = 400;

pub(super) struct Endpoint {
    base_url: String,
    key: SecretString,
    headers: HeaderMap,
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
        let base_url = settings.base_url.trim_end_matches('/').to_owned();
        Ok(Self { base_url, key: settings.api_key.clone().unwrap_or_default(), headers })
    }

    pub fn list_models(&self, http: &reqwest::Client) -> RequestBuilder {
        http.get(self.url("/models")).headers(self.headers())
    }

    /// A call that any server refuses at no cost, but for its key first.
    pub fn empty_call(&self, http: &reqwest::Client, model: &str) -> RequestBuilder {
        let body = serde_json::json!({ "model": model, "messages": [] });
        http.post(self.url("/chat/completions")).headers(self.headers()).json(&body)
    }

    pub fn embeddings(&self, http: &reqwest::Client) -> RequestBuilder {
        http.post(self.url("/embeddings")).headers(self.headers())
    }

    /// The start of a server's explanation, fit for the log.
    pub fn hide_key(&self, explanation: &str) -> String {
        let hidden = match self.key.expose_secret() {
            "" => explanation.to_owned(),
            key => explanation.replace(key, "[the key]"),
        };
        text::clip(&hidden.split_whitespace().collect::<Vec<_>>().join(" "), EXPLANATION)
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
        Vec::new()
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

/// Sends each request once, and turns an error status into a [`Failure`].
pub(super) fn single_attempt(
    http: reqwest::Client,
) -> BoxCloneSyncService<HttpRequestFactory, Response, OpenAIError> {
    BoxCloneSyncService::new(tower::service_fn(move |request: HttpRequestFactory| {
        let http = http.clone();
        async move {
            let response = http.execute(request.build().await?).await?;
            if response.status().is_success() {
                return Ok(response);
            }
            Err(OpenAIError::Boxed(failure(response).await.into()))
        }
    }))
}

async fn failure(response: Response) -> Failure {
    let status = response.status();
    let seconds =
        response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let why = format!("{status}: {}", response.text().await.unwrap_or_default());
    if status.is_server_error()
        || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT)
    {
        Failure::Retry { why, after: seconds.map(Duration::from_secs) }
    } else if matches!(status.as_u16(), 400 | 413 | 422) {
        Failure::Invalid { status, why }
    } else {
        Failure::GiveUp(why)
    }
}

pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
