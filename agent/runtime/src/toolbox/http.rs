//! A tool that is an HTTP endpoint. Arguments go in the body or the query string and nowhere else,
//! and no redirect is followed, so they cannot change the host or the headers.

use handraise_core::{conversation::tool_runs::ToolResult, text::root_cause};
use reqwest::{Client, StatusCode};
use serde_json::Value;

use super::{Bounds, Endpoint, Invocation};
use crate::toolbox::too_much_output;

pub(super) async fn call(
    http: &Client,
    endpoint: &Endpoint,
    get: bool,
    call: Invocation,
    bounds: Bounds,
) -> ToolResult {
    let mut url = endpoint.url.clone();
    let request = if get {
        let fixed = |name: &str| endpoint.url.query_pairs().any(|(own, _)| own == name);
        for (name, value) in call.arguments.iter().filter(|(name, _)| !fixed(name)) {
            match value {
                Value::String(text) => url.query_pairs_mut().append_pair(name, text),
                other => url.query_pairs_mut().append_pair(name, &other.to_string()),
            };
        }
        http.get(url)
    } else {
        http.post(url).json(&call.arguments)
    };
    let request = request
        .headers(endpoint.headers.clone())
        .header("Handraise-User", call.user.as_str())
        .header("Handraise-User-Verified", call.verified())
        .header("Handraise-Call-Id", call.id);
    // Only the cause is reported, since the URL may hold a key.
    exchange(request, bounds).await.unwrap_or_else(|error| match error.is_connect() {
        true => ToolResult::Failed(format!(
            "its server cannot be reached: {}",
            root_cause(&error.without_url())
        )),
        false => ToolResult::Unknown(format!(
            "the connection broke: {}",
            root_cause(&error.without_url())
        )),
    })
}

async fn exchange(request: reqwest::RequestBuilder, bounds: Bounds) -> reqwest::Result<ToolResult> {
    let (mut response, mut body) = (request.send().await?, Vec::new());
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > bounds.output_bytes {
            return Ok(too_much_output(bounds));
        }
    }
    let body = String::from_utf8_lossy(&body).into_owned();
    Ok(match response.status() {
        status if status.is_success() => ToolResult::Done(body),
        // A gateway also returns these when the call ran but its reply was lost.
        status @ (StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT) => {
            ToolResult::Unknown(format!("its gateway answered {status}"))
        }
        status => ToolResult::Failed(format!("it answered {status}. {body}")),
    })
}
