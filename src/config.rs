//! From the config file to each part's settings. Secrets are read only for the part that needs
//! them, so a console can run from the same file without the agents' passwords.

mod appearance;
mod file;
mod mistake;
mod model;
mod schema;
mod serving;
mod spanned;
mod teams;
#[cfg(test)]
mod tests;
mod tools;
mod values;
mod workflows;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use handraise_agent::{
    AgentSettings, Database, DecisionWords, Limits, Location, Rules, Team, toolbox::Function,
};
use handraise_xmpp::{BareJid, Server, ServerError};
use secrecy::SecretString;

pub use self::{mistake::Mistake, schema::schema, serving::safe};
use self::{
    mistake::{Source, suggest},
    spanned::Spanned,
};
use crate::{cli::ServerFlags, secret};

pub struct Config {
    source: Source,
    file: file::File,
    /// The tools that a program brought, by name, each with its arguments' schema.
    functions: BTreeMap<String, (Function, serde_json::Value)>,
}

/// The teams, by name.
type Teams<'a> = BTreeMap<&'a str, Team>;

/// The XMPP server that the flags name, or else the config.
pub fn server(config: Option<&Config>, flags: &ServerFlags) -> Result<Server, Mistake> {
    let xmpp = config.map(|config| &config.file.xmpp);
    let address = xmpp.and_then(|xmpp| xmpp.server.as_ref()).filter(|_| flags.server.is_none());
    let ca_file = xmpp.and_then(|xmpp| xmpp.ca_file.as_ref()).filter(|_| flags.ca_file.is_none());
    let ca_path = config.zip(ca_file).map(|(config, path)| config.beside(path.get_ref()));
    let mut server = Server::new(
        flags.server.as_ref().or(address.map(|address| address.get_ref())).map(String::as_str),
        flags.ca_file.as_deref().or(ca_path.as_deref()),
        flags.fingerprint.clone().or_else(|| Some(xmpp?.fingerprint.as_ref()?.0.clone())),
    )
    .map_err(|error| {
        let span = match error {
            ServerError::Address(_) => address.map(|address| address.span()),
            ServerError::CaFile { .. } => ca_file.map(|path| path.span()),
        };
        match config.zip(span) {
            Some((config, span)) => config.source.mistake_at(span, error),
            None => Mistake::usage(&error.to_string()),
        }
    })?;
    server.allows_plain_text = xmpp.is_some_and(|xmpp| xmpp.allow_plain_text);
    server.keepalive =
        xmpp.and_then(|xmpp| xmpp.keepalive.as_ref()).map_or(server.keepalive, |time| time.0);
    Ok(server)
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, Mistake> {
        Self::parse(Source::read(path)?)
    }

    /// Whether a text would be read as a config. What it names is not looked at.
    pub fn check_shape(path: &Path, text: &str) -> Result<(), Mistake> {
        Self::parse(Source { path: path.to_owned(), text: text.to_owned(), is_built: true })
            .map(drop)
    }

    fn parse(source: Source) -> Result<Self, Mistake> {
        let file = toml::from_str(&source.text).map_err(|error| source.explain(&error))?;
        Ok(Self { source, file, functions: BTreeMap::new() })
    }

    /// A config that a program has put together, over the one in a file if there is one.
    pub fn built(
        mut table: toml::Table,
        file: Option<&Path>,
        functions: BTreeMap<String, (Function, serde_json::Value)>,
    ) -> Result<Self, Mistake> {
        if let Some(path) = file {
            let source = Source::read(path)?;
            merge(&mut table, source.text.parse().map_err(|error| source.explain(&error))?);
        }
        let path = file.unwrap_or(Path::new("")).to_owned();
        Ok(Self {
            functions,
            ..Self::parse(Source { path, text: table.to_string(), is_built: true })?
        })
    }

    fn beside(&self, path: &Path) -> PathBuf {
        self.source.path.parent().unwrap_or(Path::new("")).join(path)
    }

    pub fn agent_addresses(&self) -> impl Iterator<Item = &BareJid> {
        self.file.agents.values().map(|agent| &agent.jid.get_ref().0)
    }

    pub fn agents(&self) -> Result<handraise_agent::Settings, Mistake> {
        if self.file.agents.is_empty() {
            return Err(self
                .source
                .mistake("it has no agent. Add an [agents.NAME] section with its `jid`."));
        }
        let teams = self.teams()?;
        self.check_tools(&teams)?;
        self.check_workflows(&teams)?;
        let mut all_rules = Vec::<Rules>::new();
        for (name, agent) in &self.file.agents {
            let rules = self.rules(name.get_ref(), agent, &teams)?;
            if all_rules.iter().any(|other| other.jid == rules.jid) {
                let message = format!(
                    "two agents have the address {}. Give each its own account.",
                    rules.jid
                );
                return Err(self.source.mistake_at(agent.jid.span(), message));
            }
            all_rules.push(rules);
        }
        let (server, store) = (server(Some(self), &ServerFlags::default())?, self.store()?);
        let agents = self
            .file
            .agents
            .iter()
            .zip(all_rules)
            .map(|((name, agent), rules)| self.agent(name, agent, rules, &teams));
        Ok(handraise_agent::Settings { server, store, agents: agents.collect::<Result<_, _>>()? })
    }

    pub fn store(&self) -> Result<Location, Mistake> {
        let file::Store { url, password_env, password_file, ca_file, .. } = &self.file.store;
        let Some(url) = url else {
            return Ok(Location::Sqlite(self.beside("handraise.db".as_ref())));
        };
        match url.get_ref().trim().split_once(':') {
            Some(("sqlite", path)) if !["", "//", ":memory:", "//:memory:"].contains(&path) => {
                Ok(Location::Sqlite(self.beside(path.strip_prefix("//").unwrap_or(path).as_ref())))
            }
            Some(("postgres" | "postgresql", _)) => {
                let ca_file = ca_file.as_ref().map(|path| self.beside(path));
                let database = Database::new(url.get_ref().trim(), self.secret("password", password_env, password_file)?, ca_file.as_deref());
                Ok(Location::Postgres(database.map_err(|why| self.source.mistake_at(url.span(), why))?.into()))
            }
            _ => Err(self.source.mistake_at(url.span(), "write the store like \"sqlite:handraise.db\" or \"postgres://user@host/database\".")),
        }
    }

    /// The mistake of naming what does not exist.
    fn unknown<'n>(
        &self,
        owner: &str,
        noun: &str,
        wanted: &Spanned<String>,
        known: impl IntoIterator<Item = &'n str>,
    ) -> Mistake {
        let hint = match Vec::from_iter(known).as_slice() {
            [] => format!("There is no {noun} that it could name."),
            names => suggest(wanted.get_ref(), names),
        };
        self.source.mistake_at(
            wanted.span(),
            format!("{owner} names the {noun} \"{wanted}\", which does not exist. {hint}"),
        )
    }

    fn rules(&self, name: &str, agent: &file::Agent, known: &Teams) -> Result<Rules, Mistake> {
        let (owner, mut rules) =
            (format!("agent \"{name}\""), Rules::new(agent.jid.get_ref().0.clone()));
        let mut taken = handraise_agent::OWN_TOOLS.map(str::to_owned).to_vec();
        let mut take = |tool: &str, wanted: &Spanned<String>| {
            if taken.iter().any(|other| other == tool) {
                let message = format!(
                    "{owner} would have the tool {tool} twice. Give each team, tool and workflow its own name, and list it once."
                );
                return Err(self.source.mistake_at(wanted.span(), message));
            }
            taken.push(tool.to_owned());
            Ok(())
        };
        for wanted in &agent.experts {
            let team = known
                .get(wanted.get_ref().as_str())
                .ok_or_else(|| self.unknown(&owner, "team", wanted, known.keys().copied()))?;
            take(&team.tool_name, wanted)?;
            rules.teams.push(team.clone());
        }
        for wanted in &agent.tools {
            take(wanted.get_ref(), wanted)?;
            if !self.file.mcp.contains_key(wanted.get_ref().as_str()) {
                rules.tools.push(self.named_tool(&owner, wanted, known)?);
            }
        }
        for wanted in &agent.workflows {
            take(wanted.get_ref(), wanted)?;
            rules.workflows.push(self.named_workflow(&owner, wanted, known)?);
        }
        if let Some(allow) = &agent.allow {
            rules.allow = allow.iter().map(|allowed| allowed.0.clone()).collect();
        }
        let (written, default) = (&self.file.limits, Limits::default());
        let limits = Limits {
            messages_per_minute: written
                .messages_per_minute
                .as_ref()
                .map_or(default.messages_per_minute, |count| count.0),
            open_queries: written
                .open_queries
                .as_ref()
                .map_or(default.open_queries, |count| count.0 as usize),
        };
        let (others, notices) = (self.agent_addresses().cloned(), self.notices(agent)?);
        let file::Decisions { affirmative, refusals } = &self.file.decisions;
        Ok(Rules {
            profile: self.profile(name, agent, &notices)?,
            notices,
            prompt: agent.prompt.replace("\r\n", "\n"),
            decisions: agent.decisions.unwrap_or(rules.decisions),
            review: agent
                .review
                .as_ref()
                .map(|review| self.review(&owner, review, known))
                .transpose()?,
            words: DecisionWords::new(affirmative.as_deref(), refusals.as_deref()),
            limits,
            trusted: others.chain(agent.trusts.iter().map(|trusted| trusted.0.clone())).collect(),
            takeover_idle: agent.takeover_idle.as_ref().map_or(rules.takeover_idle, |time| time.0),
            console_url: self.public_url().map(String::from),
            keep_for: self.file.store.keep_for.as_ref().map(|time| time.0),
            min_similarity: self.embeddings()?.and_then(|settings| settings.min_similarity),
            webhooks: self.webhooks(known)?,
            ..rules
        })
    }

    fn agent(
        &self,
        name: &Spanned<String>,
        agent: &file::Agent,
        rules: Rules,
        teams: &Teams,
    ) -> Result<AgentSettings, Mistake> {
        let model = agent.model.as_ref().or(self.file.model.as_ref());
        let mistake =
            |what| self.source.mistake_at(name.span(), format!("agent \"{name}\" {what}"));
        if model.is_none() && rules.teams.is_empty() && rules.workflows.is_empty() {
            return Err(mistake(
                "has neither a model nor a team. Add a [model] section, or `experts`.",
            ));
        }
        let mut steps = rules.workflows.iter().flat_map(|workflow| &workflow.steps);
        if model.is_none()
            && steps.any(|step| matches!(step.work, handraise_agent::workflow::Work::Model(_)))
        {
            return Err(mistake(
                "has a workflow with a `prompt`, and no model. Add a [model] section.",
            ));
        }
        let password = self.secret("password", &agent.password_env, &agent.password_file)?;
        Ok(AgentSettings {
            name: name.get_ref().clone(),
            password: password.ok_or_else(|| {
                mistake("has no password. Add `password_env` or `password_file`.")
            })?,
            model: model.map(|model| self.model(model.get_ref(), model.span())).transpose()?,
            embeddings: self.embeddings()?.map(|settings| settings.model),
            runners: rules
                .all_tools()
                .map(|tool| Ok((tool.name.clone(), self.runner(&tool.name)?)))
                .collect::<Result<_, Mistake>>()?,
            mcp_servers: agent
                .tools
                .iter()
                .filter_map(|wanted| self.mcp_server(wanted.get_ref(), teams))
                .collect::<Result<_, _>>()?,
            rules,
        })
    }

    fn secret(
        &self,
        key: &str,
        variable: &Option<Spanned<String>>,
        file: &Option<Spanned<PathBuf>>,
    ) -> Result<Option<SecretString>, Mistake> {
        let (span, suffix, secret) = match (variable, file) {
            (None, None) => return Ok(None),
            (Some(name), None) => (name.span(), "env", secret::from_variable(name.get_ref())),
            (None, Some(path)) => {
                (path.span(), "file", secret::from_file(&self.beside(path.get_ref())))
            }
            (Some(_), Some(path)) => {
                (path.span(), "file", Err(format!("`{key}_env` is set too. Keep one of them.")))
            }
        };
        secret
            .map(Some)
            .map_err(|why| self.source.mistake_at(span, format!("`{key}_{suffix}`: {why}")))
    }
}

fn merge(base: &mut toml::Table, over: toml::Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(toml::Value::Table(inner)), toml::Value::Table(over)) => merge(inner, over),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
