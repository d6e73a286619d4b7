//! Errors as `application/problem+json` (RFC 9457).

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use handraise_protocol::ticket::Cause;
use schemars::JsonSchema;
use serde::Serialize;

use crate::line::LineError;
use crate::program::Failure;

pub(super) const MEDIA_TYPE: &str = "application/problem+json";

/// Why a request was not carried out.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Problem {
    status: u16,
    /// The status in words.
    title: &'static str,
    /// The cause, and what to do next.
    detail: String,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self { status: status.as_u16(), title, detail: detail.into() }
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        let status = match &failure {
            Failure::Refused(refusal) => match refusal.cause {
                Cause::NotAllowed => {
                    let why = "The agent does not know this client. Its operator can add it under [clients], and reload.";
                    return Self::new(StatusCode::FORBIDDEN, why);
                }
                Cause::NotFound => StatusCode::NOT_FOUND,
                Cause::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
                Cause::Conflict => StatusCode::CONFLICT,
                Cause::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
                Cause::PastALimit => StatusCode::TOO_MANY_REQUESTS,
            },
            Failure::Line(LineError::TooLarge) => StatusCode::PAYLOAD_TOO_LARGE,
            Failure::Line(LineError::NoReply(_)) => {
                let why = format!(
                    "{failure} The request may still arrive, so send it again with the same Idempotency-Key."
                );
                return Self::new(StatusCode::SERVICE_UNAVAILABLE, why);
            }
            Failure::Line(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, failure.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or_default();
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, "60")),
            StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "2")),
            _ => None,
        };
        let mut response =
            (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(self)).into_response();
        response
            .headers_mut()
            .extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
