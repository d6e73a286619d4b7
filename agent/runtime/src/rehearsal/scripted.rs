//! The cast for testing tools: they are real, and the model follows a script.

use std::collections::{HashMap, VecDeque};

use handraise_core::conversation::{model_turn::ModelRequest, tool_runs::ToolResult};
use handraise_core::model::tools;
use handraise_core::model::transcript::{Entry, Turn};
use handraise_core::{query::waiter::ToolRun, rules::Rules};
use handraise_search::Embeddings;
use handraise_store::Store;

use super::{Cast, Rehearsal};
use crate::Error;
use crate::toolbox::{McpServer, Runner, Toolbox};

/// So much that no test's conversation is summarised.
const WINDOW_BYTES: usize = 16 << 20;

pub struct Scripted {
    toolbox: Toolbox,
    /// The model's next turns. With none left, it repeats the last thing that it was told.
    pub script: VecDeque<Turn>,
    /// The results of calls, as the model was last shown them.
    pub results: Vec<String>,
}

impl Scripted {
    pub async fn start(
        mut rules: Rules,
        runners: HashMap<String, Runner>,
        servers: Vec<McpServer>,
    ) -> Result<Rehearsal<Self>, Error> {
        let opened = Toolbox::open(runners, servers, |name| tools::is_taken(&rules, name)).await;
        let (toolbox, served) =
            opened.map_err(|error| Error::Tools { agent: rules.name.clone(), error })?;
        rules.tools.extend(served);
        rules.window_bytes = Some(WINDOW_BYTES);
        let cast = Self { toolbox, script: VecDeque::new(), results: Vec::new() };
        Rehearsal::with(rules, Store::temporary()?, cast).await
    }
}

impl Cast for Scripted {
    async fn turn(&mut self, ModelRequest { context, .. }: ModelRequest) -> Option<Turn> {
        let results = context.entries.iter().filter_map(|entry| match entry {
            Entry::Result { text, .. } => Some(text.clone()),
            _ => None,
        });
        self.results = results.collect();
        let text = match context.entries.last() {
            Some(Entry::Result { text, .. }) => text.clone(),
            _ => context.words,
        };
        Some(self.script.pop_front().unwrap_or(Turn { text, ..Turn::default() }))
    }

    async fn write(&mut self, prompt: String) -> Option<String> {
        Some(self.script.pop_front().map_or(prompt, |turn| turn.text))
    }

    async fn run(&mut self, run: &ToolRun) -> ToolResult {
        self.toolbox.run(run).await
    }

    async fn embed(&mut self, _: Vec<String>) -> Option<Embeddings> {
        None
    }
}
