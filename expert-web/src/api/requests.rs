//! What clients send. The comments on these types are the descriptions in the OpenAPI document.

use axum::extract::{Query, rejection::QueryRejection};
use axum::http::StatusCode;
use handraise_protocol::{Code, MAX_TEXT, console};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::problem::Problem;

/// A question for a team. With `action`, it is a request for approval.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewQuery {
    /// One of the teams that this client may ask.
    pub team: String,
    /// The complete question.
    #[schemars(length(min = 1))]
    question: String,
    /// Facts that help to answer it.
    context: Option<String>,
    /// The default is `normal`.
    urgency: Option<Urgency>,
    /// Two or more choices to pick one from.
    options: Option<Vec<String>>,
    /// A text to be corrected or commented on.
    draft: Option<String>,
    /// What is wanted for the draft. The default is `correction`.
    wants: Option<Wants>,
    /// A JSON Schema of an object, without `$ref`. The answer is checked against it.
    form: Option<Map<String, Value>>,
    /// What you would answer or pick.
    recommendation: Option<String>,
    /// Why you recommend that, or why the action is needed.
    reason: Option<String>,
    /// Exactly what you would do if it is approved: the command, or the change.
    action: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Urgency {
    Low,
    Normal,
    High,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Wants {
    Correction,
    Feedback,
}

impl NewQuery {
    /// The arguments of a team's tool, or those of `request_approval`.
    pub fn into_arguments(self) -> Result<Map<String, Value>, Problem> {
        match serde_json::to_value(self) {
            Ok(Value::Object(arguments)) if console::size(&arguments) <= MAX_TEXT => Ok(arguments),
            _ => {
                let why = "The question and all that goes with it are over 64 KiB. Shorten them.";
                Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, why))
            }
        }
    }
}

/// The answer to an expert's follow-up.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewReply {
    /// The `id` of the ticket's `follow_up`.
    pub follow_up: Code,
    #[schemars(length(min = 1))]
    pub text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Waiting {
    /// How many seconds to wait for the query to end, or for an expert's follow-up.
    #[serde(default)]
    #[schemars(range(max = super::MAX_WAIT))]
    pub wait: u64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SavedSearch {
    /// One of the teams that this client may ask.
    pub team: String,
    /// The question, as you would put it to the team.
    pub question: String,
}

/// The content type is not looked at, since `curl -d` sends another by default.
pub(super) fn from_body<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    let object: Map<String, Value> = serde_json::from_slice(body).map_err(|error| {
        Problem::new(StatusCode::BAD_REQUEST, format!("The body must be a JSON object: {error}."))
    })?;
    serde_path_to_error::deserialize(Value::from(object)).map_err(|error| {
        Problem::new(StatusCode::UNPROCESSABLE_ENTITY, format!("The JSON does not fit: {error}."))
    })
}

/// A query string, as it was read.
pub(super) type Parameters<T> = Result<Query<T>, QueryRejection>;

pub(super) fn from_query<T>(parameters: Parameters<T>) -> Result<T, Problem> {
    parameters
        .map(|query| query.0)
        .map_err(|why| Problem::new(StatusCode::BAD_REQUEST, why.body_text()))
}
