//! From the config file to each part's settings. Secrets are read only for the part that needs
//! them, so a console can run from the same file without the agents' passwords.

mod file;
mod mistake;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    fs,
    ops::Range,
    path::{Path, PathBuf},
};

use handraise_agent::{AgentSettings, Limits, ModelSettings, Rules, Team, TokenLimit};
use handraise_xmpp::{BareJid, Server, ServerError};
use secrecy::SecretString;
use toml::Spanned;

pub use self::mistake::Mistake;
use self::mistake::{Source, suggest};
use crate::{cli::ServerFlags, secret};

const MAX_BYTES: u64 = 4 * 1024 * 1024;
const MIN_CONTEXT_TOKENS: u32 = 500;

pub struct Config {
    source: Source,
    file: file::File,
}

/// The XMPP server that the flags name, or else the config.
pub fn server(config: Option<&Config>, flags: &ServerFlags) -> Result<Server, Mistake> {
    let xmpp = config.map(|config| &config.file.xmpp);
    let address = xmpp.and_then(|xmpp| xmpp.server.as_ref()).filter(|_| flags.server.is_none());
    let ca_file = xmpp.and_then(|xmpp| xmpp.ca_file.as_ref()).filter(|_| flags.ca_file.is_none());
    let ca_path = config.zip(ca_file).map(|(config, path)| config.beside(path.get_ref()));
    let mut server = Server::new(
        flags.server.as_ref().or(address.map(Spanned::get_ref)).map(String::as_str),
        flags.ca_file.as_deref().or(ca_path.as_deref()),
    )
    .map_err(|error| {
        let span = match error {
            ServerError::Address(_) => address.map(Spanned::span),
            ServerError::CaFile { .. } => ca_file.map(Spanned::span),
        };
        match config.zip(span) {
            Some((config, span)) => config.source.mistake_at(span, error),
            None => Mistake::usage(&error.to_string()),
        }
    })?;
    server.keepalive =
        xmpp.and_then(|xmpp| xmpp.keepalive.as_ref()).map_or(server.keepalive, |time| time.0);
    Ok(server)
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, Mistake> {
        let mut source = Source { path: path.to_owned(), text: String::new() };
        if fs::metadata(path).is_ok_and(|file| file.len() > MAX_BYTES) {
            return Err(source.mistake("it is over 4 MiB, which no config is. Check the path."));
        }
        source.text = fs::read_to_string(path).map_err(|error| match error.kind() {
            std::io::ErrorKind::InvalidData => {
                source.mistake("it is not UTF-8 text. Save it as UTF-8.")
            }
            _ => source
                .mistake(format!("cannot read it: {error}. Name the config with --config FILE.")),
        })?;
        Self::parse(source)
    }

    fn parse(source: Source) -> Result<Self, Mistake> {
        let file = toml::from_str(&source.text).map_err(|error| source.explain(&error))?;
        Ok(Self { source, file })
    }

    fn beside(&self, path: &Path) -> PathBuf {
        self.source.path.parent().unwrap_or(Path::new("")).join(path)
    }

    pub fn has_console(&self) -> bool {
        self.file.web.is_some()
    }

    pub fn console(&self, server: Server) -> handraise_expert_web::Settings {
        let mut settings = handraise_expert_web::Settings::new(server);
        let listen = self.file.web.as_ref().and_then(|web| web.listen.as_ref());
        settings.listen = listen.map_or(settings.listen, |listen| listen.0);
        settings.agents =
            self.file.agents.values().map(|agent| agent.jid.get_ref().0.clone()).collect();
        let members = self.file.teams.values().flat_map(|team| team.members.get_ref());
        settings.experts = members.map(|member| member.0.clone()).collect();
        settings
    }

    pub fn agents(&self) -> Result<handraise_agent::Settings, Mistake> {
        if self.file.agents.is_empty() {
            return Err(self
                .source
                .mistake("it has no agent. Add an [agents.NAME] section with its `jid`."));
        }
        let teams = self
            .file
            .teams
            .iter()
            .map(|(name, team)| Ok((name.get_ref().as_str(), self.team(name, team)?)));
        let teams: BTreeMap<_, _> = teams.collect::<Result<_, Mistake>>()?;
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
            .map(|((name, agent), rules)| self.agent(name, agent, rules));
        Ok(handraise_agent::Settings { server, store, agents: agents.collect::<Result<_, _>>()? })
    }

    fn store(&self) -> Result<PathBuf, Mistake> {
        let Some(url) = &self.file.store.url else {
            return Ok(self.beside("handraise.db".as_ref()));
        };
        let path = url
            .get_ref()
            .strip_prefix("sqlite:")
            .map(|path| path.strip_prefix("//").unwrap_or(path));
        let path = path.filter(|path| !["", ":memory:"].contains(path)).ok_or_else(|| {
            self.source.mistake_at(
                url.span(),
                "the store must be an SQLite file. Write it like \"sqlite:handraise.db\".",
            )
        })?;
        Ok(self.beside(path.as_ref()))
    }

    fn team(&self, name: &Spanned<String>, written: &file::Team) -> Result<Team, Mistake> {
        let mistake =
            |span, what: &str| self.source.mistake_at(span, format!("team \"{name}\" {what}"));
        let mut team = Team::new(name.get_ref(), Vec::new());
        if team.name.eq_ignore_ascii_case("user") {
            return Err(mistake(
                name.span(),
                "has the name that is kept for a conversation's own user. Rename it.",
            ));
        }
        if team.name.is_empty() || !Team::is_tool_name(&team.tool_name) {
            return Err(mistake(
                name.span(),
                "needs a name of up to 53 letters (a to z), digits, _ and -.",
            ));
        }
        for file::Account(member) in written.members.get_ref() {
            if self.file.agents.values().any(|agent| agent.jid.get_ref().0 == *member) {
                return Err(mistake(
                    written.members.span(),
                    &format!("has the agent {member} as a member. List people only."),
                ));
            }
            if !team.members.contains(member) {
                team.members.push(member.clone());
            }
        }
        if team.members.is_empty() {
            return Err(mistake(
                written.members.span(),
                "has no members. List at least one address.",
            ));
        }
        if let Some(tool_name) = &written.tool_name {
            if !Team::is_tool_name(tool_name.get_ref()) {
                return Err(mistake(
                    tool_name.span(),
                    "needs a `tool_name` of up to 64 letters (a to z), digits, _ and -.",
                ));
            }
            team.tool_name = tool_name.get_ref().clone();
        }
        Ok(Team {
            description: written.description.clone(),
            timeout: written.timeout.as_ref().map_or(team.timeout, |time| time.0),
            relay: written.relay.as_ref().map_or(team.relay, |relay| relay.0),
            tool_description: written.tool_description.clone(),
            ..team
        })
    }

    fn rules(
        &self,
        name: &str,
        agent: &file::Agent,
        known: &BTreeMap<&str, Team>,
    ) -> Result<Rules, Mistake> {
        let mut teams = Vec::<Team>::new();
        for wanted in &agent.experts {
            let mistake =
                |what| self.source.mistake_at(wanted.span(), format!("agent \"{name}\" {what}"));
            let Some(team) = known.get(wanted.get_ref().as_str()) else {
                let hint = match Vec::from_iter(known.keys().copied()).as_slice() {
                    [] => format!("Add a [teams.{wanted}] section."),
                    names => suggest(wanted.get_ref(), names),
                };
                return Err(mistake(format!(
                    "names the team \"{wanted}\", which does not exist. {hint}"
                )));
            };
            if teams.iter().any(|other| other.tool_name == team.tool_name) {
                return Err(mistake(format!(
                    "would have the tool {} twice. List each team once, each with its own `tool_name`.",
                    team.tool_name
                )));
            }
            teams.push(team.clone());
        }
        let jid = agent.jid.get_ref().0.clone();
        let allow = match &agent.allow {
            Some(allow) => allow.iter().map(|allowed| allowed.0.clone()).collect(),
            None => vec![BareJid::from(jid.domain().to_owned())],
        };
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
        Ok(Rules { jid, prompt: agent.prompt.replace("\r\n", "\n"), teams, allow, limits })
    }

    fn agent(
        &self,
        name: &Spanned<String>,
        agent: &file::Agent,
        rules: Rules,
    ) -> Result<AgentSettings, Mistake> {
        let model = agent.model.as_ref().or(self.file.model.as_ref());
        let mistake =
            |what| self.source.mistake_at(name.span(), format!("agent \"{name}\" {what}"));
        if model.is_none() && rules.teams.is_empty() {
            return Err(mistake(
                "has neither a model nor a team. Add a [model] section, or `experts`.",
            ));
        }
        let password = self.secret("password", &agent.password_env, &agent.password_file)?;
        Ok(AgentSettings {
            name: name.get_ref().clone(),
            password: password.ok_or_else(|| {
                mistake("has no password. Add `password_env` or `password_file`.")
            })?,
            model: model.map(|model| self.model(model.get_ref(), model.span())).transpose()?,
            rules,
        })
    }

    fn model(&self, written: &file::Model, span: Range<usize>) -> Result<ModelSettings, Mistake> {
        let mut model = ModelSettings::new(&written.name);
        if let Some(url) = &written.base_url {
            model.base_url = url.0.as_str().trim_end_matches('/').to_owned();
        }
        if let Some(temperature) = &written.temperature {
            if !(0.0..=2.0).contains(temperature.get_ref()) {
                return Err(self
                    .source
                    .mistake_at(temperature.span(), "`temperature` must be from 0 to 2."));
            }
            model.temperature = Some(*temperature.get_ref());
        }
        if let Some(tokens) = &written.context_tokens {
            if tokens.get_ref().0 < MIN_CONTEXT_TOKENS {
                let message = format!("`context_tokens` must be at least {MIN_CONTEXT_TOKENS}.");
                return Err(self.source.mistake_at(tokens.span(), message));
            }
            model.context_tokens = tokens.get_ref().0 as usize;
        }
        model.token_limit = match (&written.max_tokens, &written.max_completion_tokens) {
            (Some(_), Some(second)) => {
                let message = "`max_tokens` and `max_completion_tokens` are one limit. Keep the one that your server takes.";
                return Err(self.source.mistake_at(second.span(), message));
            }
            (Some(count), _) => Some(TokenLimit::MaxTokens(count.0)),
            (_, count) => {
                count.as_ref().map(|count| TokenLimit::MaxCompletionTokens(count.get_ref().0))
            }
        };
        model.timeout = written.timeout.as_ref().map_or(model.timeout, |time| time.0);
        model.retry_for = written.retry_for.as_ref().map_or(model.retry_for, |time| time.0);
        model.api_key = self.secret("api_key", &written.api_key_env, &written.api_key_file)?;
        // OpenAI's key goes to no other address unless the config names it.
        if model.api_key.is_none() && model.base_url == ModelSettings::OPENAI {
            let key = secret::from_variable("OPENAI_API_KEY").map_err(|why| {
                self.source.mistake_at(
                    span,
                    format!("with no `base_url`, the model is OpenAI's and needs its key: {why}"),
                )
            })?;
            model.api_key = Some(key);
        }
        Ok(model)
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
