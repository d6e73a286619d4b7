//! The page behind the link in a mail. It is a plain form, so it works in any mail program's browser.
//! The agent checks the link's token, and the gateway cannot make one.

mod html;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use handraise_languages::Language;
use handraise_protocol::card::Decision;
use handraise_protocol::console::Request;
use handraise_protocol::link::{LinkPage, LinkStep};
use serde_json::Value;

use crate::http::Allowance;
use crate::line::LineError;
use crate::public::Public;
use crate::routes::SECURITY_HEADERS;
use crate::texts::Translator;

pub(crate) const PREFIX: &str = "/answer/";
/// Room for the longest text that the form takes, even if every character is escaped.
pub(crate) const ALLOWANCE: Allowance =
    Allowance { body: 96 * 1024, time: Duration::from_secs(60) };
const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const MAX_ID: usize = 64;

/// The agent, the query's code and the token.
type Link = Path<(String, String, String)>;

/// What the form has sent, by the names of its controls.
#[derive(Default)]
struct Typed(BTreeMap<String, String>);

pub(crate) fn router() -> Router<Arc<Public>> {
    Router::new().route("/answer/{agent}/{code}/{token}", get(read).post(submit))
}

async fn read(State(public): State<Arc<Public>>, link: Link, headers: HeaderMap) -> Response {
    respond(ask(&public, link, LinkStep::Read).await, &Typed::default(), &headers)
}

async fn submit(
    State(public): State<Arc<Public>>,
    link: Link,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let typed = Typed(url::form_urlencoded::parse(&body).into_owned().collect());
    respond(ask(&public, link, typed.step()).await, &typed, &headers)
}

impl Typed {
    fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    fn step(&self) -> LinkStep {
        let decision = Decision::ALL.into_iter().find(|own| own.as_str() == self.get("do"));
        let (id, text) = (self.get("id"), self.get("text").replace("\r\n", "\n"));
        if self.get("do") == "claim" {
            return LinkStep::Claim;
        }
        let id = if (1..=MAX_ID).contains(&id.len()) {
            id.to_owned()
        } else {
            handraise_xmpp::unique_id()
        };
        let text = self.fields().or_else(|| self.0.get("option").cloned()).unwrap_or(text);
        LinkStep::Answer { id, text, decision, private: self.0.contains_key("private") }
    }

    /// A form's answer as JSON. A control's name says whether it holds a text or other JSON.
    fn fields(&self) -> Option<String> {
        let field = |(control, typed): (&String, &String)| {
            let (kind, name) = control.split_once(':')?;
            let json = serde_json::from_str(typed).ok().filter(|_| kind == "json");
            Some((name.to_owned(), json.unwrap_or_else(|| Value::from(typed.trim()))))
        };
        let mut fields: serde_json::Map<_, _> = self.0.iter().filter_map(field).collect();
        (!fields.is_empty()).then(|| {
            fields.retain(|_, value| value != "");
            Value::from(fields).to_string()
        })
    }
}

/// The error is a status: the link is no good, or the agent cannot be reached.
async fn ask(
    public: &Public,
    Path((agent, code, token)): Link,
    step: LinkStep,
) -> Result<LinkPage, StatusCode> {
    let settings = public.settings();
    let known = settings.agents.iter().find(|known| known.as_str() == agent);
    let (agent, code) = known.zip(code.parse().ok()).ok_or(StatusCode::NOT_FOUND)?;
    let page = public.line.request(agent, Request::ForLink { code, token, step }).await;
    page.map_err(|error| match error {
        LineError::Away(_, condition) if condition == "item-not-found" => StatusCode::NOT_FOUND,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    })
}

fn respond(page: Result<LinkPage, StatusCode>, typed: &Typed, request: &HeaderMap) -> Response {
    let (status, html) = match page {
        Ok(page) => {
            let status =
                if page.is_refused { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK };
            (
                status,
                html::query(
                    &page,
                    typed,
                    Translator(Language::of(&page.language).unwrap_or_default()),
                ),
            )
        }
        Err(status @ StatusCode::NOT_FOUND) => {
            (status, html::refused(typed, Translator::of(request)))
        }
        Err(status) => (status, html::unreachable(typed, Translator::of(request))),
    };
    (status, SECURITY_HEADERS, [(header::CONTENT_SECURITY_POLICY, POLICY)], Html(html))
        .into_response()
}
