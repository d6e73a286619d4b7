//! An agent's teams as the tools of an MCP server. `handraise mcp` serves it on standard input and
//! output, and the gateway at `/mcp`.

pub(crate) mod remote;
mod tools;

use std::time::Duration;

use handraise_protocol::Code;
use handraise_protocol::ticket::{TeamState, Ticket};
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, CancelTaskParams,
    ContentBlock, CreateTaskResult, DetailedTask, GetTaskParams, GetTaskResult, Implementation,
    JsonObject, ListToolsResult, PaginatedRequestParams, ProgressNotificationParam,
    ServerCapabilities, ServerConfig, Task, TaskPayload, TaskStatus,
};
use rmcp::{ErrorData, RoleServer, ServerHandler, service::RequestContext};
use serde_json::{Value, json};
use tokio::time::{Instant, interval};

use self::tools::{APPROVE, COLLECT, FIND_SAVED, KEY, REPLY, WITHDRAW};
use crate::line::LineError;
use crate::program::{Asking, Failure, Program};

const PROGRESS_EVERY: Duration = Duration::from_secs(5);
const TASK_POLL_MS: u64 = 2_000;
const INSTRUCTIONS: &str = "These tools reach people. Ask when you need facts or a judgement that only they have, and \
    request approval before a risky action. If a result's status is \"waiting\", keep its ticket, do other work, and collect it later.";

pub struct Teams {
    pub program: Program,
    /// How long a call waits for a person before it returns a ticket that is still waiting.
    pub wait: Duration,
}

type Context = RequestContext<RoleServer>;

fn text<'a>(arguments: &'a JsonObject, name: &str) -> Result<&'a str, Failure> {
    let text =
        arguments.get(name).and_then(Value::as_str).map(str::trim).filter(|text| !text.is_empty());
    text.ok_or_else(|| Failure::invalid(format!("\"{name}\" must be a text.")))
}

fn code(arguments: &JsonObject, name: &str) -> Result<Code, Failure> {
    let why = |_| {
        Failure::invalid(format!(
            "\"{name}\" must be the eight hex digits that an earlier result gave."
        ))
    };
    text(arguments, name)?.parse().map_err(why)
}

impl Teams {
    async fn call(
        &self,
        name: &str,
        arguments: JsonObject,
        context: &Context,
    ) -> Result<CallToolResponse, Failure> {
        let (program, has_key) = (&self.program, arguments.contains_key(KEY));
        let ticket = match name {
            FIND_SAVED => {
                let answers = program
                    .saved_answers(text(&arguments, "team")?, text(&arguments, "question")?)
                    .await?;
                return Ok(CallToolResult::structured(json!({ "saved_answers": answers })).into());
            }
            COLLECT => program.collect(code(&arguments, "ticket")?).await?,
            WITHDRAW => program.withdraw(code(&arguments, "ticket")?).await?,
            REPLY => {
                let (ticket, follow_up) =
                    (code(&arguments, "ticket")?, code(&arguments, "follow_up")?);
                program.reply(ticket, follow_up, text(&arguments, "text")?).await?
            }
            _ => self.ask(name, arguments).await?,
        };
        let is_new = ![COLLECT, WITHDRAW, REPLY].contains(&name);
        let is_closed = ticket.progress.as_ref().is_some_and(|own| own.state == TeamState::Closed);
        if ticket.is_pending()
            && context.client_capabilities().is_some_and(|own| own.supports_tasks())
        {
            let id = format!("{}.{}", ticket.ticket, handraise_xmpp::unique_id());
            return Ok(CreateTaskResult::new(task(id, &ticket)).into());
        } else if !ticket.is_pending() || is_new && is_closed {
            return Ok(result(&ticket).into());
        }
        tokio::select! {
            biased;
            () = remote::cancelled(context) => {
                // Without a key, the host could never get the ticket, and so never the answer.
                if is_new && !has_key {
                    program.withdraw(ticket.ticket).await?;
                }
                Err(Failure::invalid("The call was cancelled."))
            }
            newer = program.wait(ticket.ticket, Instant::now() + self.wait) => {
                Ok(result(newer.as_deref().unwrap_or(&ticket)).into())
            }
            () = report_progress(&ticket, context) => Ok(result(&ticket).into()),
        }
    }

    async fn ask(&self, tool: &str, mut arguments: JsonObject) -> Result<Ticket, Failure> {
        let team = if tool == APPROVE {
            text(&arguments, "action")?;
            text(&arguments, "team")?.to_owned()
        } else {
            arguments.remove("action");
            let offer = self.program.teams().await?.into_iter().find(|offer| offer.tool == tool);
            offer.ok_or_else(|| Failure::invalid(format!("There is no tool {tool:?}.")))?.team
        };
        let key = arguments.remove(KEY);
        let asking = Asking::new(&team, arguments, key.as_ref().and_then(Value::as_str))?;
        let code = asking.code;
        self.program.ask(asking).await.map_err(|failure| match failure {
            Failure::Line(LineError::NoReply(_)) if key.is_none() => Failure::invalid(format!(
                "{failure} It may still arrive: collect the ticket {code} later."
            )),
            failure => failure,
        })
    }
}

/// Tells a host that asked for it, at intervals, what the call is waiting for. It never returns.
async fn report_progress(ticket: &Ticket, context: &Context) {
    let Some(token) = context.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    let (mut ticks, started) = (interval(PROGRESS_EVERY), Instant::now());
    loop {
        let seconds = ticks.tick().await.saturating_duration_since(started).as_secs_f64().round();
        let mut progress = ProgressNotificationParam::new(token.clone(), seconds);
        progress.message = Some(ticket.report.clone());
        let _ = context.peer.notify_progress(progress).await;
    }
}

fn result(ticket: &Ticket) -> CallToolResult {
    CallToolResult::structured(json!(ticket))
}

/// A task is a ticket until there is something to act on. Its id starts with the ticket.
fn task(id: String, ticket: &Ticket) -> Task {
    let opened = ticket.opened.to_string();
    let task = Task::new(id, TaskStatus::Working, &opened, &opened);
    task.with_status_message(&ticket.report).with_poll_interval_ms(TASK_POLL_MS)
}

fn ticket_of(task: &str) -> Result<Code, ErrorData> {
    let code = task.split('.').next().and_then(|code| code.parse().ok());
    code.ok_or_else(|| ErrorData::invalid_params("There is no such task.", None))
}

fn error(failure: Failure) -> ErrorData {
    match failure {
        Failure::Refused(refusal) => ErrorData::invalid_params(refusal.reason, None),
        Failure::Line(error) => ErrorData::internal_error(error.to_string(), None),
    }
}

impl ServerHandler for Teams {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tasks().build())
            .with_server_info(Implementation::new("handraise", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let listed =
            ListToolsResult::with_all_items(tools::all(self.program.teams().await.map_err(error)?));
        // The newest protocol wants both. The teams depend on who asks, and a reload can change them.
        Ok(listed.with_ttl_ms(0).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let called =
            self.call(&request.name, request.arguments.unwrap_or_default(), &context).await;
        Ok(called.unwrap_or_else(|why| {
            CallToolResult::error(vec![ContentBlock::text(why.to_string())]).into()
        }))
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        _: Context,
    ) -> Result<GetTaskResult, ErrorData> {
        let ticket = self.program.collect(ticket_of(&request.task_id)?).await.map_err(error)?;
        let payload = match ticket.status.as_str() {
            _ if ticket.is_pending() => TaskPayload::Working,
            "withdrawn" => TaskPayload::Cancelled,
            _ => TaskPayload::Completed { result: rmcp::model::object(json!(result(&ticket))) },
        };
        Ok(GetTaskResult::new(DetailedTask::new(task(request.task_id, &ticket), payload)))
    }

    async fn cancel_task(&self, request: CancelTaskParams, _: Context) -> Result<(), ErrorData> {
        self.program.withdraw(ticket_of(&request.task_id)?).await.map(drop).map_err(error)
    }
}
