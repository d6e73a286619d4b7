//! The HTTP client behind an MCP session.
//!
//! rmcp stops reading an event that is over its size limit, and then reports only that the stream
//! closed. This client counts such events, so that the call can fail with the true reason.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
    StreamableHttpResponseLimits,
};

type Headers = HashMap<HeaderName, HeaderValue>;
type Result<T> = std::result::Result<T, StreamableHttpError<reqwest::Error>>;

#[derive(Clone)]
pub(super) struct Client {
    pub http: reqwest::Client,
    /// The size limit of one message.
    pub max_bytes: usize,
    pub oversized_events: Arc<AtomicUsize>,
}

impl Client {
    fn watch(&self, events: BoxedSseResponse) -> BoxedSseResponse {
        let count = self.oversized_events.clone();
        // The error's type is private to rmcp.
        let watched = events.inspect_err(move |error| {
            if error.to_string().contains("exceeded the maximum size") {
                count.fetch_add(1, Ordering::SeqCst);
            }
        });
        watched.boxed()
    }
}

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse> {
        let mut limits = StreamableHttpResponseLimits::default();
        (limits.max_sse_event_size, limits.max_json_response_size) =
            (self.max_bytes, self.max_bytes);
        let posted = self
            .http
            .post_message_with_response_limits(uri, message, session, token, headers, limits);
        Ok(match posted.await? {
            StreamableHttpPostResponse::Sse(events, session) => {
                StreamableHttpPostResponse::Sse(self.watch(events), session)
            }
            other => other,
        })
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse> {
        let events = self.http.get_stream_with_max_sse_event_size(
            uri,
            session,
            last_event,
            token,
            headers,
            self.max_bytes,
        );
        Ok(self.watch(events.await?))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<()> {
        self.http.delete_session(uri, session, token, headers).await
    }
}
