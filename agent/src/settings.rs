//! What agents are told at start-up. It has been checked: every name in it exists.

use std::{path::PathBuf, time::Duration};

use handraise_xmpp::{BareJid, Server, card::Relay};
use secrecy::SecretString;

pub struct Settings {
    pub server: Server,
    /// The SQLite file.
    pub store: PathBuf,
    pub agents: Vec<AgentSettings>,
}

pub struct AgentSettings {
    pub name: String,
    pub password: SecretString,
    pub model: Option<ModelSettings>,
    pub rules: Rules,
}

/// All that an agent's decisions depend on, besides what is stored.
#[derive(Clone, Debug)]
pub struct Rules {
    pub jid: BareJid,
    pub prompt: String,
    pub teams: Vec<Team>,
    /// Accounts, and domains as addresses with no local part.
    pub allow: Vec<BareJid>,
    pub limits: Limits,
}

impl Rules {
    pub(crate) fn allows(&self, person: &BareJid) -> bool {
        self.allow.iter().any(|allowed| match allowed.node() {
            Some(_) => allowed == person,
            None => allowed.domain() == person.domain(),
        })
    }

    pub(crate) fn is_expert(&self, person: &BareJid) -> bool {
        self.teams.iter().any(|team| team.members.contains(person))
    }

    /// Whether this person has any business with the agent.
    pub(crate) fn knows(&self, person: &BareJid) -> bool {
        self.allows(person) || self.is_expert(person)
    }
}

#[derive(Clone, Debug)]
pub struct Team {
    pub name: String,
    pub description: Option<String>,
    pub members: Vec<BareJid>,
    pub timeout: Duration,
    pub relay: Relay,
    pub tool_name: String,
    pub tool_description: Option<String>,
}

impl Team {
    pub fn new(name: &str, members: Vec<BareJid>) -> Self {
        Self {
            name: name.to_owned(),
            description: None,
            members,
            timeout: Duration::from_secs(5 * 60),
            relay: Relay::default(),
            tool_name: format!("ask_{name}_expert"),
            tool_description: None,
        }
    }

    /// Whether every model's server takes this as the name of a tool.
    pub fn is_tool_name(name: &str) -> bool {
        (1..=64).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    }
}

/// For each user.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub messages_per_minute: u32,
    pub open_queries: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { messages_per_minute: 60, open_queries: 20 }
    }
}

#[derive(Clone, Debug)]
pub struct ModelSettings {
    pub base_url: String,
    pub name: String,
    pub api_key: Option<SecretString>,
    pub temperature: Option<f64>,
    pub token_limit: Option<TokenLimit>,
    /// How much of a conversation the model is shown.
    pub context_tokens: usize,
    /// For one call.
    pub timeout: Duration,
    /// How long failing calls are repeated before people are asked instead.
    pub retry_for: Duration,
}

impl ModelSettings {
    pub const OPENAI: &str = "https://api.openai.com/v1";

    pub fn new(name: &str) -> Self {
        Self {
            base_url: Self::OPENAI.to_owned(),
            name: name.to_owned(),
            api_key: None,
            temperature: None,
            token_limit: None,
            context_tokens: 16_000,
            timeout: Duration::from_secs(60),
            retry_for: Duration::from_secs(30),
        }
    }

    /// Tokenizers differ, and few get less than three bytes into a token.
    pub(crate) fn window_bytes(&self) -> usize {
        self.context_tokens.saturating_mul(3)
    }
}

/// The longest reply, under the name that the server knows it by.
#[derive(Clone, Copy, Debug, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TokenLimit {
    MaxTokens(u32),
    MaxCompletionTokens(u32),
}
