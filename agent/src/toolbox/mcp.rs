//! An MCP server's tools. A server that has died is started again for the next call,
//! and a call is never repeated.

use std::{process::Stdio, sync::Arc, time::Duration};

use rmcp::{
    RoleClient, ServiceError, ServiceExt,
    model::{CallToolRequestParams, CallToolResult, MetaObject, RequestMetaObject},
    service::{ClientInitializeError, RunningService},
    transport::{
        StreamableHttpClientTransport,
        streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError},
    },
};
use serde_json::Value;
use tokio::{sync::Mutex, time::timeout};

use super::{Bounds, Ended, Invocation, McpServer, Transport, command::Family};
use crate::{
    model::root_cause,
    tool::{Schema, Tool},
};

/// A server that is started through a package manager may have to be downloaded first.
const STARTING_TIME: Duration = Duration::from_secs(120);

pub(super) struct Server {
    settings: McpServer,
    http: reqwest::Client,
    session: Mutex<Option<Arc<Session>>>,
}

struct Session {
    client: RunningService<RoleClient, ()>,
    _family: Option<Family>,
}

impl Server {
    pub fn new(settings: McpServer, http: reqwest::Client) -> Self {
        Self { settings, http, session: Mutex::new(None) }
    }

    pub fn bounds(&self) -> Bounds {
        self.settings.bounds
    }

    /// Each tool that is offered, with the name that the server knows it by.
    pub async fn tools(&self) -> Result<Vec<(String, Tool)>, String> {
        let listing = async {
            let listed = self.session().await?.client.list_all_tools().await;
            listed.map_err(|error| format!("does not list its tools: {error}"))
        };
        let listed = timeout(STARTING_TIME, listing).await.map_err(|_| "does not answer")??;
        let McpServer { name: server, only, unguarded, guard, .. } = &self.settings;
        let names: Vec<&str> = listed.iter().map(|tool| tool.name.as_ref()).collect();
        if let Some(missing) =
            only.iter().flatten().chain(unguarded).find(|name| !names.contains(&name.as_str()))
        {
            return Err(format!("has no tool \"{missing}\", only {}", names.join(", ")));
        }
        let offered = listed
            .iter()
            .filter(|tool| only.as_ref().is_none_or(|only| only.contains(&tool.name.to_string())));
        let tools = offered.map(|tool| {
            let own_name = tool.name.to_string();
            let schema = Schema::new(Value::Object((*tool.input_schema).clone()))
                .map_err(|why| format!("gives {own_name} a schema that cannot be used: {why}"))?;
            let name = format!("{server}_{own_name}")
                .replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
            let tool = Tool {
                name: name.chars().take(64).collect(),
                description: tool.description.as_deref().unwrap_or_default().to_owned(),
                schema,
                // The server's own hints that a tool is harmless are not taken on trust.
                guard: (!unguarded.contains(&own_name)).then(|| guard.clone()),
                idempotent: false,
            };
            Ok((own_name, tool))
        });
        tools.collect()
    }

    pub async fn call(&self, tool: &str, call: Invocation) -> Ended {
        let session = match self.session().await {
            Ok(session) => session,
            Err(why) => return Ended::Failed(format!("its MCP server {why}")),
        };
        // A call that hangs or breaks costs the server its life, once those beside it have ended.
        let mut retire = Retire { server: self, session: Some(session.clone()) };
        let mut request =
            CallToolRequestParams::new(tool.to_owned()).with_arguments(call.arguments);
        let meta = [("handraise/user", call.user.to_string()), ("handraise/callId", call.id)];
        request.meta = Some(RequestMetaObject(MetaObject(
            meta.map(|(key, value)| (key.to_owned(), value.into())).into_iter().collect(),
        )));
        let ended = match session.client.call_tool(request).await {
            Ok(result) if result.is_error == Some(true) => Ended::Failed(text(result)),
            Ok(result) => Ended::Done(text(result)),
            Err(ServiceError::McpError(error)) => Ended::Failed(error.message.into_owned()),
            Err(_) => return Ended::Unknown("its MCP server went away".to_owned()),
        };
        retire.session = None;
        ended
    }

    async fn session(&self) -> Result<Arc<Session>, String> {
        let mut current = self.session.lock().await;
        match current.as_ref().filter(|session| !session.client.is_transport_closed()) {
            Some(session) => Ok(session.clone()),
            None => Ok(current.insert(Arc::new(self.connect().await?)).clone()),
        }
    }

    async fn connect(&self) -> Result<Session, String> {
        let (client, family) = match &self.settings.transport {
            Transport::Command(program) => {
                let spawned = program.spawn(&[], Stdio::inherit());
                let (mut child, family) =
                    spawned.map_err(|error| format!("cannot be started: {error}"))?;
                let pipes = child.stdout.take().zip(child.stdin.take()).ok_or("has no pipes")?;
                (().serve(pipes).await, Some(family))
            }
            Transport::Http(endpoint) => {
                let headers =
                    endpoint.headers.iter().map(|(name, value)| (name.clone(), value.clone()));
                let config = StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str())
                    .custom_headers(headers.collect());
                (
                    ().serve(StreamableHttpClientTransport::with_client(self.http.clone(), config))
                        .await,
                    None,
                )
            }
        };
        Ok(Session { client: client.map_err(|error| failed_handshake(&error))?, _family: family })
    }
}

/// Without the error's own text, which may repeat the URL or a header, and so a secret.
fn failed_handshake(error: &ClientInitializeError) -> String {
    let http: Option<&StreamableHttpError<reqwest::Error>> = match error {
        ClientInitializeError::TransportError { error, .. } => error.error.downcast_ref(),
        _ => None,
    };
    match http {
        Some(StreamableHttpError::Client(error)) if error.is_connect() => {
            format!("cannot be reached: {}", root_cause(error))
        }
        Some(StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_)) => {
            "wants other credentials in its headers".to_owned()
        }
        _ => "did not complete MCP's handshake".to_owned(),
    }
}

/// Takes a session out of use when dropped, unless it has been replaced already.
struct Retire<'a> {
    server: &'a Server,
    session: Option<Arc<Session>>,
}

impl Drop for Retire<'_> {
    fn drop(&mut self) {
        // If the lock is held, the session is being replaced.
        if let (Some(own), Ok(mut current)) = (&self.session, self.server.session.try_lock()) {
            current.take_if(|current| Arc::ptr_eq(current, own));
        }
    }
}

fn text(result: CallToolResult) -> String {
    let parts =
        result.content.iter().map(|part| part.as_text().map_or("[not text]", |part| &part.text));
    match result.structured_content {
        Some(structured) if result.content.is_empty() => structured.to_string(),
        _ => parts.collect::<Vec<_>>().join("\n"),
    }
}
