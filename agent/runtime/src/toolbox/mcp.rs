//! An MCP server's tools. A server that has died is started again for the next call,
//! and a call is never repeated.

mod http;
mod result;

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use handraise_core::conversation::tool_runs::ToolResult;
use handraise_core::rules::guard::Editable;
use handraise_core::rules::tool::{Schema, Tool};
use handraise_core::text::root_cause;
use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation, MetaObject,
    ProtocolVersion, RequestMetaObject,
};
use rmcp::service::{ClientInitializeError, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::{ClientLifecycleMode, ClientServiceExt, RoleClient, ServiceError};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::{Bounds, Invocation, McpServer, Transport, command::ProcessGroup};

/// A server that is started through a package manager may have to be downloaded first.
const STARTING_TIME: Duration = Duration::from_secs(120);
/// How long a server has to act on a cancellation before its session is ended.
const CANCELLING_TIME: Duration = Duration::from_secs(2);
/// A message may be far longer than the text in it, since it can hold images.
const MESSAGE_BYTES: usize = 16 * 1024 * 1024;

pub(super) struct Server {
    settings: McpServer,
    http: reqwest::Client,
    session: Mutex<Option<Arc<Session>>>,
}

struct Session {
    client: RunningService<RoleClient, ClientConfig>,
    oversized_events: Arc<AtomicUsize>,
    _group: Option<ProcessGroup>,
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
        let tools: Vec<_> = tools.collect::<Result<_, String>>()?;
        let guarded = || tools.iter().map(|(_, tool)| tool).filter(|tool| tool.guard.is_some());
        if let Editable::Only(names) = &guard.editable
            && let Some(name) = names.iter().find(|name| {
                guarded().all(|tool| !tool.schema.properties().contains(&name.as_str()))
            })
        {
            return Err(format!(
                "has no guarded tool with the argument \"{name}\", which `editable` names"
            ));
        }
        Ok(tools)
    }

    /// A longer message is not read. A result may hold its text twice, and escaped.
    fn max_message_bytes(&self) -> usize {
        MESSAGE_BYTES.max(self.settings.bounds.output_bytes.saturating_mul(4))
    }

    /// Calls a tool. Dropping the future tells the server that the call is cancelled.
    pub async fn call(&self, tool: &str, call: Invocation) -> ToolResult {
        let session = match self.session().await {
            Ok(session) => session,
            Err(why) => return ToolResult::Failed(format!("its MCP server {why}")),
        };
        // A call that hangs or breaks ends the session, once the other running calls have ended.
        let mut retire = Retire { server: self, session: Some(session.clone()) };
        let meta = [
            ("handraise/user", call.user.to_string()),
            ("handraise/userVerified", call.verified().to_owned()),
            ("handraise/callId", call.id),
        ];
        let mut request =
            CallToolRequestParams::new(tool.to_owned()).with_arguments(call.arguments);
        request.meta = Some(RequestMetaObject(MetaObject(
            meta.map(|(key, value)| (key.to_owned(), value.into())).into_iter().collect(),
        )));
        let oversized_before = session.oversized_events.load(Ordering::SeqCst);
        let text = |result| result::text(&result, self.settings.bounds.output_bytes);
        let ended = match session.client.call_tool(request).await {
            Ok(result) if result.is_error == Some(true) => ToolResult::Failed(text(result)),
            Ok(result) => ToolResult::Done(text(result)),
            Err(ServiceError::McpError(error)) => ToolResult::Failed(error.message.into_owned()),
            Err(error)
                if is_too_large(&error)
                    || session.oversized_events.load(Ordering::SeqCst) > oversized_before =>
            {
                let limit = self.max_message_bytes();
                ToolResult::Unknown(format!(
                    "its result was too large to be read, at more than {limit} bytes"
                ))
            }
            Err(ServiceError::UnexpectedResponse | ServiceError::ResponseDecode { .. }) => {
                ToolResult::Unknown(
                    "its MCP server answered with something other than a result".to_owned(),
                )
            }
            Err(ServiceError::InputRequiredRoundsExceeded { .. }) => {
                ToolResult::Unknown("its MCP server kept asking for more input".to_owned())
            }
            Err(error) => {
                return ToolResult::Unknown(match http_error(&error) {
                    Some(StreamableHttpError::HttpStatus(status)) => {
                        format!("its MCP server answered {status}")
                    }
                    Some(
                        StreamableHttpError::AuthRequired(_)
                        | StreamableHttpError::InsufficientScope(_),
                    ) => "its MCP server wants other credentials in its headers".to_owned(),
                    _ => "its MCP server went away".to_owned(),
                });
            }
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

    /// Offers the newest protocol first. Some older servers end or hang up at a request that they do
    /// not know, and get a second connection with the old handshake alone.
    async fn connect(&self) -> Result<Session, String> {
        let newest_first = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        match self.connect_with(newest_first).await {
            Ok(session) => Ok(session),
            Err(_) => self.connect_with(ClientLifecycleMode::Initialize).await,
        }
    }

    async fn connect_with(&self, lifecycle: ClientLifecycleMode) -> Result<Session, String> {
        let name = Implementation::new("handraise", env!("CARGO_PKG_VERSION"));
        let mut own = ClientConfig::new(ClientCapabilities::default(), name);
        if lifecycle == ClientLifecycleMode::Initialize {
            own.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        }
        let (max_bytes, oversized_events) =
            (self.max_message_bytes(), Arc::<AtomicUsize>::default());
        let (client, group) = match &self.settings.transport {
            Transport::Command(program) => {
                let spawned = program.spawn(&[], Stdio::inherit());
                let (mut child, group) =
                    spawned.map_err(|error| format!("cannot be started: {error}"))?;
                let (output, input) =
                    child.stdout.take().zip(child.stdin.take()).ok_or("has no pipes")?;
                let pipes = AsyncRwTransport::<RoleClient, _, _>::new(output, input)
                    .with_max_line_length(max_bytes);
                (own.serve_with_lifecycle(pipes, lifecycle).await, Some(group))
            }
            Transport::Http(endpoint) => {
                let headers =
                    endpoint.headers.iter().map(|(name, value)| (name.clone(), value.clone()));
                let config = StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str())
                    .custom_headers(headers.collect())
                    .max_concurrent_requests(self.settings.bounds.running_tools);
                let http = http::Client {
                    http: self.http.clone(),
                    max_bytes,
                    oversized_events: oversized_events.clone(),
                };
                let transport = StreamableHttpClientTransport::with_client(http, config);
                (own.serve_with_lifecycle(transport, lifecycle).await, None)
            }
        };
        let client = client.map_err(|error| failed_handshake(&error))?;
        Ok(Session { client, oversized_events, _group: group })
    }
}

fn http_error(error: &ServiceError) -> Option<&StreamableHttpError<reqwest::Error>> {
    match error {
        ServiceError::TransportSend(error) => error.error.downcast_ref(),
        _ => None,
    }
}

fn is_too_large(error: &ServiceError) -> bool {
    matches!(error, ServiceError::ResponseTooLarge { .. })
        || matches!(http_error(error), Some(StreamableHttpError::ResponseBodyTooLarge { .. }))
}

/// Describes a failed handshake without the error's own text, which may repeat a secret.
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
        let Some(own) = self.session.take() else { return };
        // If the lock is held, the session is being replaced.
        if let Ok(mut current) = self.server.session.try_lock() {
            current.take_if(|current| Arc::ptr_eq(current, &own));
        }
        // Ending the session now would cut off the cancellation that rmcp is sending.
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(async move {
                sleep(CANCELLING_TIME).await;
                drop(own);
            });
        }
    }
}
