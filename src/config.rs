//! From the config file to each part's settings. Secrets are read only for the part that needs
//! them, so a console can run from the same file without the agents' passwords.

mod agents;
mod appearance;
mod documents;
mod file;
mod mistake;
mod model;
mod public;
mod quality;
mod reaching;
mod reading;
mod schema;
pub mod secret;
mod serving;
mod spanned;
mod teams;
#[cfg(test)]
mod tests;
mod tools;
mod values;
mod workflows;
mod xmpp;

use std::{collections::BTreeMap, path::Path};

use handraise_core::rules::{Prices, team::Team};
use handraise_protocol::BareJid;
use handraise_runtime::toolbox::Function;
use handraise_store::{Database, Location};
use handraise_xmpp::Server;
use secrecy::SecretString;

use self::{
    documents::LibraryReader,
    mistake::{Source, suggest},
    model::ModelReader,
    public::PublicReader,
    quality::QualityReader,
    reaching::ReachReader,
    spanned::Spanned,
    teams::TeamReader,
    tools::ToolReader,
    workflows::WorkflowReader,
};

pub use self::{
    mistake::Mistake,
    schema::schema,
    serving::safe,
    xmpp::{ServerFlags, server},
};

pub struct Config {
    source: Source,
    file: file::File,
    functions: Functions,
}

/// The tools that a program brought, by name, each with its arguments' schema.
type Functions = BTreeMap<String, (Function, serde_json::Value)>;

/// The teams, by name.
type Teams<'a> = BTreeMap<&'a str, Team>;

impl Config {
    pub fn load(path: &Path) -> Result<Self, Mistake> {
        Self::parse(Source::read(path)?, BTreeMap::new())
    }

    /// Whether a text would be read as a config. What it names is not looked at.
    pub fn check_shape(path: &Path, text: &str) -> Result<(), Mistake> {
        let source = Source { path: path.to_owned(), text: text.to_owned(), is_built: true };
        reading::read(&source).1.or(())
    }

    /// If a key or a value is wrong, the error lists all else that `run` would refuse as well.
    fn parse(source: Source, functions: Functions) -> Result<Self, Mistake> {
        let (file, mut found) = reading::read(&source);
        let Some(file) = file else { return Err(found) };
        let config = Self { source, file, functions };
        if !found.is_empty() {
            found.note(config.settings());
        }
        found.or(config)
    }

    /// A config that a program has put together, over the one in a file if there is one.
    pub fn built(
        mut table: toml::Table,
        file: Option<&Path>,
        functions: Functions,
    ) -> Result<Self, Mistake> {
        if let Some(path) = file {
            let source = Source::read(path)?;
            merge(&mut table, source.text.parse().map_err(|error| source.explain(&error))?);
        }
        let path = file.unwrap_or(Path::new("")).to_owned();
        Self::parse(Source { path, text: table.to_string(), is_built: true }, functions)
    }

    pub fn agent_addresses(&self) -> impl Iterator<Item = &BareJid> {
        self.file.agents.values().map(|agent| &agent.jid.get_ref().0)
    }

    /// For commands that compare stored embeddings, and so need neither the model nor its key.
    pub fn min_similarity(&self) -> Option<f32> {
        Some(*self.file.embeddings.as_ref()?.get_ref().min_similarity.as_ref()?.get_ref())
    }

    pub fn team_names(&self) -> impl Iterator<Item = &str> {
        self.file.teams.keys().map(|name| name.get_ref().as_str())
    }

    /// The team that `--team` names, or else the only one.
    pub fn team_named(&self, typed: Option<&str>) -> Result<&str, Mistake> {
        chosen("team", typed, &self.team_names().collect::<Vec<_>>())
    }

    pub fn libraries(&self) -> LibraryReader<'_> {
        LibraryReader { source: &self.source, file: &self.file }
    }

    /// Each webhook's name and secret, for `doctor` to look at.
    pub fn webhook_secrets(&self) -> impl Iterator<Item = (&str, SecretString)> {
        self.file.webhooks.iter().filter_map(|(name, written)| {
            let secret =
                self.source.secret("secret", &written.secret_env, &written.secret_file).ok()??;
            Some((name.get_ref().as_str(), secret))
        })
    }

    pub fn embeddings(&self) -> Result<Option<handraise_runtime::EmbeddingsSettings>, Mistake> {
        self.model_reader().embeddings()
    }

    fn team_reader(&self) -> TeamReader<'_> {
        TeamReader { source: &self.source, file: &self.file }
    }

    fn reach_reader(&self) -> ReachReader<'_> {
        ReachReader { source: &self.source, file: &self.file }
    }

    fn public_reader(&self) -> PublicReader<'_> {
        PublicReader { source: &self.source, file: &self.file }
    }

    fn quality_reader(&self) -> QualityReader<'_> {
        QualityReader { source: &self.source, file: &self.file }
    }

    pub fn prices(&self) -> Prices {
        self.quality_reader().prices()
    }

    fn model_reader(&self) -> ModelReader<'_> {
        ModelReader { source: &self.source, file: &self.file }
    }

    fn tool_reader(&self) -> ToolReader<'_> {
        ToolReader { source: &self.source, file: &self.file, functions: &self.functions }
    }

    fn workflow_reader(&self) -> WorkflowReader<'_> {
        WorkflowReader { source: &self.source, file: &self.file, tools: self.tool_reader() }
    }

    /// The error lists every mistake in the config.
    pub fn agents(&self) -> Result<handraise_runtime::Settings, Mistake> {
        if self.file.agents.is_empty() {
            let mut found = self
                .source
                .mistake("it has no agent. Add an [agents.NAME] section with its `jid`.");
            found.note(self.settings());
            return Err(found);
        }
        self.settings()
    }

    /// Checks every section, whether an agent uses it or not.
    fn settings(&self) -> Result<handraise_runtime::Settings, Mistake> {
        let mut found = Mistake::none();
        let teams = self.team_reader().teams(&mut found);
        self.tool_reader().check_tools(&teams, &mut found);
        self.workflow_reader().check_workflows(&teams, &mut found);
        self.public_reader().check(&mut found);
        self.quality_reader().check_screens(&teams, &mut found);
        let embeddings = found.note(self.embeddings()).flatten();
        let libraries = found.note(self.libraries().all()).unwrap_or_default();
        let mail = found.note(self.reach_reader().mail_server()).flatten();
        let (mut agents, mut addresses) = (Vec::new(), Vec::new());
        for (name, agent) in &self.file.agents {
            let address = &agent.jid.get_ref().0;
            if addresses.contains(&address) {
                let message =
                    format!("two agents have the address {address}. Give each its own account.");
                found.add(self.source.mistake_at(agent.jid.span(), message));
            }
            addresses.push(address);
            let mut rules = self.rules(name.get_ref(), agent, &teams, &mut found);
            rules.min_similarity = embeddings.as_ref().and_then(|settings| settings.min_similarity);
            agents.extend(found.note(self.agent(name, agent, rules, &teams)));
        }
        let server = found.note(server(Some(self), &ServerFlags::default()));
        match (server, found.note(self.store())) {
            (Some(server), Some(store)) if found.is_empty() => Ok(handraise_runtime::Settings {
                server,
                store,
                embeddings,
                libraries,
                mail,
                agents,
            }),
            (server, _) => {
                // Whoever serves the console checks it, but would not get that far.
                let server = server.or_else(|| Server::new(None, None, None).ok());
                if let Some(server) = server.filter(|_| self.has_console()) {
                    found.note(self.console(server).and_then(safe));
                }
                Err(found)
            }
        }
    }

    pub fn store(&self) -> Result<Location, Mistake> {
        let file::Store { url, password_env, password_file, ca_file, .. } = &self.file.store;
        let Some(url) = url else {
            return Ok(Location::Sqlite(self.source.beside("handraise.db".as_ref())));
        };
        match url.get_ref().trim().split_once(':') {
            Some(("sqlite", path)) if !["", "//", ":memory:", "//:memory:"].contains(&path) => {
                Ok(Location::Sqlite(self.source.beside(path.strip_prefix("//").unwrap_or(path).as_ref())))
            }
            Some(("postgres" | "postgresql", _)) => {
                let ca_file = ca_file.as_ref().map(|path| self.source.beside(path));
                let password = self.source.secret("password", password_env, password_file)?;
                let database = handraise_xmpp::server_tls(ca_file.as_deref(), None)
                    .map_err(|why| format!("`ca_file` cannot be used: {why}."))
                    .and_then(|tls| Database::new(url.get_ref().trim(), password, tls, ca_file.is_some()));
                Ok(Location::Postgres(database.map_err(|why| self.source.mistake_at(url.span(), why))?.into()))
            }
            _ => Err(self.source.mistake_at(url.span(), "write the store like \"sqlite:handraise.db\" or \"postgres://user@host/database\".")),
        }
    }
}

/// The name that the flag `--KIND` gives, or else the only one.
fn chosen<'n>(kind: &str, typed: Option<&str>, names: &[&'n str]) -> Result<&'n str, Mistake> {
    let why = match (typed, names) {
        (None, [only]) => return Ok(only),
        (Some(typed), _) if let Some(name) = names.iter().find(|name| **name == typed) => {
            return Ok(name);
        }
        (Some(typed), _) => {
            format!("the config has no {kind} {typed:?}. {}", suggest(typed, names))
        }
        (None, []) => format!("the config has no {kind}. Add one first."),
        (None, _) => {
            let article = if kind == "agent" { "an" } else { "a" };
            format!("name {article} {kind} with --{kind}. The config has: {}.", names.join(", "))
        }
    };
    Err(Mistake::usage(&why))
}

fn merge(base: &mut toml::Table, over: toml::Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(toml::Value::Table(inner)), toml::Value::Table(over)) => merge(inner, over),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
