//! `handraise mcp`: an agent's teams as the tools of an MCP server on standard input and output.
//! It keeps nothing. A ticket is a query's code, and the agent's store has the rest.

mod line;

use std::time::Duration;

use anyhow::Result;
use handraise_protocol::{
    Code,
    console::Request,
    ticket::{TeamTool, Ticket},
};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock,
        Implementation, JsonObject, ListToolsResult, PaginatedRequestParams, ServerCapabilities,
        ServerConfig, Tool,
    },
    service::RequestContext,
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use self::line::{Line, RequestError};
use crate::{
    cli::{self, ConfigFlag},
    service::log,
};

const APPROVE: &str = "request_approval";
const COLLECT: &str = "collect_answer";
const WITHDRAW: &str = "withdraw_request";
const POLL: Duration = Duration::from_millis(500);
const INSTRUCTIONS: &str = "These tools reach people. Ask when you need facts or a judgement that only they have, and \
    request approval before a risky action. If a result's status is \"waiting\", keep its ticket, do other work, and collect it later.";

struct Teams {
    line: Line,
    wait: Duration,
}

pub async fn run(config: &ConfigFlag, options: cli::Mcp, stop: CancellationToken) -> Result<()> {
    log::to_stderr(log::Style::default());
    let (server, account, agent) = options.login.read(config, false)?;
    let (line, carried) = Line::open(server, account, &agent);
    let serve = async {
        let service = Teams { line, wait: options.wait }
            .serve((tokio::io::stdin(), tokio::io::stdout()))
            .await?;
        anyhow::Ok(service.waiting().await.map(drop)?)
    };
    tokio::select! {
        served = serve => served,
        Err(error) = carried => Err(error.into()),
        () = stop.cancelled() => Ok(()),
    }
}

impl Teams {
    /// A new question or approval gets `new_code`.
    async fn call(
        &self,
        name: &str,
        arguments: JsonObject,
        new_code: Code,
    ) -> Result<Ticket, String> {
        let until = Instant::now() + self.wait;
        let text = |name: &str| {
            arguments
                .get(name)
                .and_then(Value::as_str)
                .map(str::trim)
                .filter(|text| !text.is_empty())
                .ok_or(format!("\"{name}\" must be a text."))
        };
        let ticket = || {
            text("ticket")?.parse().map_err(|_| {
                "\"ticket\" must be the eight hex digits that an earlier result gave.".to_owned()
            })
        };
        let code = if [COLLECT, WITHDRAW].contains(&name) { ticket()? } else { new_code };
        let request = match name {
            COLLECT => Request::Collect { code },
            WITHDRAW => Request::Withdraw { code },
            APPROVE => {
                let asked = json!({ "question": text("question")?, "draft": text("action")?, "context": arguments.get("reason"), "urgency": arguments.get("urgency") });
                Request::Ask {
                    code,
                    team: text("team")?.to_owned(),
                    arguments: asked.to_string(),
                    is_approval: true,
                }
            }
            _ => {
                let offer = self.offers().await?.into_iter().find(|offer| offer.tool == name);
                let team = offer.ok_or_else(|| format!("There is no tool {name:?}."))?.team;
                Request::Ask {
                    code,
                    team,
                    arguments: Value::from(arguments.clone()).to_string(),
                    is_approval: false,
                }
            }
        };
        let mut ticket: Ticket = self.line.ask(request).await.map_err(|trouble| match trouble {
            RequestError::NoReply(why) => {
                format!("{why} It may still arrive: collect the ticket {code} later.")
            }
            RequestError::Refused(why) => why,
        })?;
        while ticket.status == Ticket::WAITING && Instant::now() + POLL < until {
            sleep(POLL).await;
            // The ticket stays valid whatever happens to the agent meanwhile.
            if let Ok(Ok(newer)) =
                tokio::time::timeout_at(until, self.line.ask(Request::Collect { code })).await
            {
                ticket = newer;
            }
        }
        Ok(ticket)
    }

    async fn offers(&self) -> Result<Vec<TeamTool>, String> {
        self.line
            .ask(Request::Teams)
            .await
            .map_err(|(RequestError::NoReply(why) | RequestError::Refused(why))| why)
    }
}

impl ServerHandler for Teams {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("handraise", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let offers = self.offers().await.map_err(|why| ErrorData::internal_error(why, None))?;
        let text = |description: &str| json!({ "type": "string", "description": description });
        let approval = json!({
            "type": "object",
            "properties": {
                "team": { "type": "string", "enum": offers.iter().map(|offer| &offer.team).collect::<Vec<_>>() },
                "question": text("One short question, such as: Drop the old orders table?"),
                "action": text("Exactly what you would do: the command, or the change."),
                "reason": text("Why it is needed."),
                "urgency": { "type": "string", "enum": ["low", "normal", "high"] },
            },
            "required": ["team", "question", "action"],
        });
        let ticket = json!({ "type": "object", "properties": { "ticket": text("From an earlier result.") }, "required": ["ticket"] });
        let own = [
            (
                APPROVE,
                "Have a person on a team approve an action. Do it only if the status is approved, or as they changed it if it is modified.",
                approval,
            ),
            (COLLECT, "Wait for the outcome of an earlier question or approval.", ticket.clone()),
            (WITHDRAW, "Withdraw a question or an approval that you no longer need.", ticket),
        ];
        let own = own
            .map(|(name, description, schema)| (name.to_owned(), description.to_owned(), schema));
        let all = offers
            .into_iter()
            .map(|offer| (offer.tool, offer.description, offer.parameters))
            .chain(own);
        let tools = all.map(|(name, description, schema)| {
            Tool::new(name, description, rmcp::model::object(schema))
        });
        // The newest protocol wants both. The teams depend on the account, and a reload can change them.
        let listed = ListToolsResult::with_all_items(tools.collect());
        Ok(listed.with_ttl_ms(0).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (name, code) = (request.name.as_ref(), Code(fastrand::u32(..)));
        let call = self.call(name, request.arguments.unwrap_or_default(), code);
        let called = context.ct.run_until_cancelled(call).await;
        if called.is_none() && ![COLLECT, WITHDRAW].contains(&name) {
            // The host never got the ticket, so nobody could collect an answer.
            let _ = self.line.ask::<Ticket>(Request::Withdraw { code }).await;
        }
        let result = match called.unwrap_or_else(|| Err("The call was cancelled.".to_owned())) {
            Ok(ticket) => CallToolResult::structured(json!(ticket)),
            Err(why) => CallToolResult::error(vec![ContentBlock::text(why)]),
        };
        Ok(result.into())
    }
}
