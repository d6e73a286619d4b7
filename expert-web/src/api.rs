//! The HTTP API, with which a client asks a team and collects the outcome.

mod caller;
mod openapi;
pub(crate) mod problem;
mod requests;

use std::{sync::Arc, time::Duration};

use axum::body::Bytes;
use axum::extract::{Path, rejection::PathRejection};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Json, Router, middleware};
use handraise_protocol::Code;
use handraise_protocol::ticket::{SavedAnswer, TeamTool, Ticket};
use tokio::time::Instant;

pub use self::caller::Client;
pub(crate) use self::caller::{Caller, client_of};
use self::problem::Problem;
use self::requests::{NewQuery, NewReply, Parameters, SavedSearch, Waiting, from_body, from_query};
use crate::http::Allowance;
use crate::program::Asking;
use crate::public::Public;

/// The longest long poll, in seconds.
const MAX_WAIT: u64 = 600;
pub(crate) const ALLOWANCE: Allowance =
    Allowance { body: 256 * 1024, time: Duration::from_secs(MAX_WAIT + 60) };

type TicketPath = Result<Path<String>, PathRejection>;

pub(crate) fn router() -> Router<Arc<Public>> {
    Router::new()
        .route("/api/v1/openapi.json", get(async || Json(openapi::document())))
        .route("/api/v1/teams", get(teams))
        .route("/api/v1/saved-answers", get(saved_answers))
        .route("/api/v1/queries", post(ask))
        .route("/api/v1/queries/{ticket}", get(collect).delete(withdraw))
        .route("/api/v1/queries/{ticket}/replies", post(reply))
        .method_not_allowed_fallback(async || {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "The Allow header lists the methods of this route.",
            )
        })
        .route(
            "/api/{*rest}",
            any(async || {
                Problem::new(
                    StatusCode::NOT_FOUND,
                    "There is no such route. /api/v1/openapi.json lists them.",
                )
            }),
        )
        .layer(middleware::map_response(async |response: Response| {
            (
                [(header::CACHE_CONTROL, "no-store"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")],
                response,
            )
        }))
}

fn code(path: TicketPath) -> Result<Code, Problem> {
    let code = path.ok().and_then(|Path(ticket)| ticket.parse().ok());
    code.ok_or_else(|| {
        Problem::new(
            StatusCode::NOT_FOUND,
            "There is no such ticket. A ticket is eight hex digits.",
        )
    })
}

fn wait_until(query: Parameters<Waiting>) -> Result<Instant, Problem> {
    let Waiting { wait } = from_query(query)?;
    if wait > MAX_WAIT {
        return Err(Problem::new(
            StatusCode::BAD_REQUEST,
            format!("`wait` can be up to {MAX_WAIT} seconds. To wait longer, ask again."),
        ));
    }
    Ok(Instant::now() + Duration::from_secs(wait))
}

async fn teams(caller: Caller) -> Result<Json<Vec<TeamTool>>, Problem> {
    Ok(Json(caller.program.teams().await?))
}

async fn saved_answers(
    caller: Caller,
    query: Parameters<SavedSearch>,
) -> Result<Json<Vec<SavedAnswer>>, Problem> {
    let SavedSearch { team, question } = from_query(query)?;
    Ok(Json(caller.program.saved_answers(&team, &question).await?))
}

async fn ask(
    caller: Caller,
    query: Parameters<Waiting>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Problem> {
    let (until, new) = (wait_until(query)?, from_body::<NewQuery>(&body)?);
    let key = headers.get("idempotency-key").map(|key| String::from_utf8_lossy(key.as_bytes()));
    let asking = Asking::new(&new.team.clone(), new.into_arguments()?, key.as_deref())?;
    let ticket = go_on_waiting(&caller, caller.program.ask(asking).await?, until).await?;
    let location = format!("queries/{}", ticket.ticket);
    Ok((StatusCode::CREATED, [(header::LOCATION, location)], ticket).into_response())
}

async fn collect(
    caller: Caller,
    path: TicketPath,
    query: Parameters<Waiting>,
) -> Result<Json<Box<Ticket>>, Problem> {
    let ticket = caller.program.wait(code(path)?, wait_until(query)?).await?;
    caller.check_again().map(|()| Json(ticket))
}

async fn withdraw(caller: Caller, path: TicketPath) -> Result<Json<Ticket>, Problem> {
    Ok(Json(caller.program.withdraw(code(path)?).await?))
}

async fn reply(
    caller: Caller,
    path: TicketPath,
    query: Parameters<Waiting>,
    body: Bytes,
) -> Result<Json<Box<Ticket>>, Problem> {
    let (until, NewReply { follow_up, text }) = (wait_until(query)?, from_body(&body)?);
    go_on_waiting(&caller, caller.program.reply(code(path)?, follow_up, &text).await?, until).await
}

/// The request has been committed, so the client gets its ticket even if the wait fails.
async fn go_on_waiting(
    caller: &Caller,
    ticket: Ticket,
    until: Instant,
) -> Result<Json<Box<Ticket>>, Problem> {
    let mut ticket = Box::new(ticket);
    if ticket.is_pending() && Instant::now() < until {
        ticket = caller.program.wait(ticket.ticket, until).await.unwrap_or(ticket);
    }
    caller.check_again().map(|()| Json(ticket))
}
