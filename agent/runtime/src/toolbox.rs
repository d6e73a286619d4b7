//! Runs tools, each within its time and output limit. It takes only `Cleared` arguments.

mod command;
mod http;
mod mcp;
mod queue;

use std::collections::HashMap;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use handraise_core::conversation::tool_runs::ToolResult;
use handraise_core::query::waiter::{Resume, ToolRun};
use handraise_core::rules::guard::Guard;
use handraise_core::rules::tool::{Arguments, Tool};
use handraise_protocol::Address;
use secrecy::SecretString;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

/// One queue for all agents and configs, since processes and open files are limited per process.
static QUEUE: LazyLock<queue::Queue> = LazyLock::new(Default::default);

/// How one of the config's tools is run.
#[derive(Clone)]
pub struct Runner {
    pub backend: ToolBackend,
    pub bounds: Bounds,
}

#[derive(Clone)]
pub enum ToolBackend {
    Command(Program),
    /// The arguments are the body of a POST, or the query string of a GET.
    Http {
        endpoint: Endpoint,
        get: bool,
    },
    Function(Function),
}

pub type Function =
    Arc<dyn Fn(Invocation) -> Pin<Box<dyn Future<Output = ToolResult> + Send>> + Send + Sync>;

#[derive(Clone)]
pub struct Program {
    pub path: PathBuf,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    /// The command's whole environment, apart from the user and the call's id.
    pub environment: Vec<(String, SecretString)>,
}

#[derive(Clone)]
pub struct Endpoint {
    pub url: reqwest::Url,
    pub headers: reqwest::header::HeaderMap,
}

#[derive(Clone, Copy)]
pub struct Bounds {
    /// How long a call may run. Time spent in the queue does not count.
    pub timeout: Duration,
    pub output_bytes: usize,
    /// The most calls of all tools that may run at once.
    pub running_tools: usize,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(60), output_bytes: 64 * 1024, running_tools: 64 }
    }
}

#[derive(Clone)]
pub struct McpServer {
    pub name: String,
    pub transport: Transport,
    pub bounds: Bounds,
    pub guard: Guard,
    /// The tools that are offered, if not all, and those that need no approval.
    pub only: Option<Vec<String>>,
    pub unguarded: Vec<String>,
}

#[derive(Clone)]
pub enum Transport {
    Command(Program),
    Http(Endpoint),
}

/// What a tool is told. The user and the id come from the runtime, never from the model.
pub struct Invocation {
    pub id: String,
    pub user: Address,
    pub arguments: Arguments,
    pub resume: Option<Resume>,
}

impl Invocation {
    /// Whether anything vouches for the user, in the words that a tool is told.
    fn verified(&self) -> &'static str {
        if self.user.is_verified() { "true" } else { "false" }
    }
}

fn too_much_output(bounds: Bounds) -> ToolResult {
    ToolResult::Unknown(format!(
        "it was stopped for giving more than {} bytes",
        bounds.output_bytes
    ))
}

#[derive(Debug, thiserror::Error)]
pub enum ToolboxError {
    #[error("the MCP server \"{name}\" {why}. Check [mcp.{name}].")]
    Mcp { name: String, why: String },
    #[error("cannot set up an HTTP client: {0}")]
    Client(#[from] reqwest::Error),
}

enum Slot {
    Own(Runner),
    Mcp { server: Arc<mcp::Server>, tool: String },
}

pub(crate) struct Toolbox {
    slots: HashMap<String, Slot>,
    pub http: reqwest::Client,
}

impl Toolbox {
    /// Starts the MCP servers, and also returns their tools.
    pub async fn open(
        runners: HashMap<String, Runner>,
        servers: Vec<McpServer>,
        is_taken: impl Fn(&str) -> bool,
    ) -> Result<(Self, Vec<Tool>), ToolboxError> {
        let (http, mut tools) = (crate::model::http_client()?, Vec::new());
        let mut slots: HashMap<_, _> =
            runners.into_iter().map(|(name, runner)| (name, Slot::Own(runner))).collect();
        for settings in servers {
            let name = settings.name.clone();
            let failed = |why| ToolboxError::Mcp { name: name.clone(), why };
            let server = Arc::new(mcp::Server::new(settings, http.clone()));
            for (own_name, tool) in server.tools().await.map_err(failed)? {
                if is_taken(&tool.name) || slots.contains_key(&tool.name) {
                    return Err(failed(format!("would give a second tool named {}", tool.name)));
                }
                slots.insert(
                    tool.name.clone(),
                    Slot::Mcp { server: server.clone(), tool: own_name },
                );
                tools.push(tool);
            }
        }
        Ok((Self { slots, http }, tools))
    }

    pub async fn run(&self, run: &ToolRun) -> ToolResult {
        let Some(slot) = self.slots.get(run.cleared.tool()) else {
            return ToolResult::Failed("it is no longer in the config".to_owned());
        };
        let arguments = run.cleared.arguments().clone();
        let call = Invocation {
            id: run.id.clone(),
            user: run.user.clone(),
            arguments,
            resume: run.resume.clone(),
        };
        let bounds = match slot {
            Slot::Own(runner) => runner.bounds,
            Slot::Mcp { server, .. } => server.bounds(),
        };
        let _permit = QUEUE.join(&run.user, bounds.running_tools).await;
        let ended = match timeout(bounds.timeout, self.call(slot, call, bounds)).await {
            Ok(ToolResult::Done(output)) if output.len() > bounds.output_bytes => {
                too_much_output(bounds)
            }
            Ok(ToolResult::Failed(why)) => {
                ToolResult::Failed(handraise_protocol::text::clip(&why, bounds.output_bytes))
            }
            Ok(ended) => ended,
            Err(_) => ToolResult::Unknown(format!("it was stopped after {:?}", bounds.timeout)),
        };
        match &ended {
            ToolResult::Unknown(why) => {
                tracing::warn!("call {} of the tool {}: {why}", run.id, run.cleared.tool())
            }
            ToolResult::Failed(_) => {
                tracing::warn!("call {} of the tool {} failed", run.id, run.cleared.tool())
            }
            ToolResult::Done(_) | ToolResult::Asks { .. } => {}
        }
        ended
    }

    async fn call(&self, slot: &Slot, call: Invocation, bounds: Bounds) -> ToolResult {
        match slot {
            Slot::Mcp { server, tool } => server.call(tool, call).await,
            Slot::Own(runner) => match &runner.backend {
                ToolBackend::Command(program) => command::run(program, call, bounds).await,
                ToolBackend::Http { endpoint, get } => {
                    http::call(&self.http, endpoint, *get, call, bounds).await
                }
                ToolBackend::Function(function) => {
                    let function = function.clone();
                    let task =
                        AbortOnDropHandle::new(tokio::spawn(async move { function(call).await }));
                    task.await.unwrap_or_else(|_| ToolResult::Unknown("it crashed".to_owned()))
                }
            },
        }
    }
}
