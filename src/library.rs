//! The library's agent: a config that is put together by method calls.

mod running;
pub mod testing;
mod tool;

use std::{collections::BTreeMap, path::PathBuf};

use handraise_runtime::toolbox::Function;
use toml::{Table, Value};

use crate::{
    config::{Config, Mistake},
    service::serve,
};

pub use self::running::{Event, Events, Running, Status, Ticket};
pub use self::tool::{Answer, Approval, Ask, Call, Output, Tool};

/// Why an agent could not start, or could not go on. It names the cause and the next step.
#[derive(thiserror::Error)]
#[error(transparent)]
pub struct Error(anyhow::Error);

/// It is what a user sees when `main` returns it.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

fn error(cause: impl Into<anyhow::Error>) -> Error {
    Error(cause.into())
}

/// The agent's name in its config.
const MAIN: &str = "main";

/// An XMPP account driven by a model, with teams to ask and tools to use.
#[must_use]
pub struct Agent {
    /// The agent's own section of the config, and all the other sections.
    own: Table,
    rest: Table,
    file: Option<PathBuf>,
    functions: BTreeMap<String, (Function, serde_json::Value)>,
}

impl Agent {
    /// An agent with this address, whose password is in the environment variable of that name.
    pub fn new(jid: &str, password_env: &str) -> Self {
        let own = toml::toml! { jid = jid password_env = password_env experts = [] tools = [] };
        Self { own, rest: Table::new(), file: None, functions: BTreeMap::new() }
    }

    /// The model's name. It is OpenAI's, with `OPENAI_API_KEY`, unless the config file says otherwise.
    pub fn model(mut self, name: &str) -> Self {
        self.rest.insert("model".to_owned(), toml::toml! { name = name }.into());
        self
    }

    /// The system prompt.
    pub fn prompt(mut self, prompt: &str) -> Self {
        self.own.insert("prompt".to_owned(), prompt.into());
        self
    }

    /// A team that the model may ask, and that may approve.
    pub fn team<'a>(self, name: &str, members: impl IntoIterator<Item = &'a str>) -> Self {
        let members: Vec<_> = members.into_iter().collect();
        self.with("teams", "experts", name, toml::toml! { members = members })
    }

    /// A tool that the model may call.
    pub fn tool(mut self, tool: Tool) -> Self {
        self.functions.insert(tool.name.clone(), (tool.function, tool.schema));
        self.with("tools", "tools", &tool.name, tool.section)
    }

    /// Serves the experts' console at this address, such as `127.0.0.1:8080`.
    pub fn console(mut self, listen: &str) -> Self {
        self.rest.insert("web".to_owned(), toml::toml! { listen = listen }.into());
        self
    }

    /// A config file for all other keys, such as the server's address. Its keys win over those
    /// set here. This agent is its `[agents.main]`.
    pub fn config_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.file = Some(path.into());
        self
    }

    /// Runs until the process is asked to end, as `handraise run` does. Logs go to standard error,
    /// unless the program has set a `tracing` subscriber.
    pub async fn run(self) -> Result<(), Error> {
        serve::run(self.file.as_deref(), || self.config()).await.map_err(Error)
    }

    /// Starts it in the background, and returns once it is online. It leaves the process's signals
    /// and logging to the program. While the XMPP server is down, this waits.
    pub async fn start(self) -> Result<Running, Error> {
        Running::start(self.config().map_err(error)?).await.map_err(Error)
    }

    fn config(&self) -> Result<Config, Mistake> {
        let (mut all, own) = (self.rest.clone(), self.own.clone().into());
        all.insert("agents".to_owned(), Table::from_iter([(MAIN.to_owned(), own)]).into());
        Config::built(all, self.file.as_deref(), self.functions.clone())
    }

    /// Adds a named section, and lists it in the agent's own.
    fn with(mut self, sections: &str, list: &str, name: &str, section: Table) -> Self {
        if let Value::Table(sections) = self.rest.entry(sections).or_insert(Table::new().into()) {
            sections.insert(name.to_owned(), section.into());
        }
        if let Some(Value::Array(list)) = self.own.get_mut(list) {
            list.push(name.into());
        }
        self
    }
}
