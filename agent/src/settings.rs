//! What agents are told at start-up. It has been checked: every name in it exists.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use handraise_xmpp::{BareJid, Profile, Server};
use secrecy::SecretString;

use crate::{
    guard::Guard,
    intent::DecisionWords,
    model::settings::ModelSettings,
    notice::Notices,
    store::Location,
    team::Team,
    tool::Tool,
    toolbox::{McpServer, Runner},
    webhook::Webhook,
    workflow::{Work, Workflow},
};

pub struct Settings {
    pub server: Server,
    pub store: Location,
    pub agents: Vec<AgentSettings>,
}

pub struct AgentSettings {
    pub name: String,
    pub password: SecretString,
    pub model: Option<ModelSettings>,
    pub embeddings: Option<ModelSettings>,
    pub rules: Rules,
    /// How each tool in the rules is run, by its name.
    pub runners: HashMap<String, Runner>,
    pub mcp_servers: Vec<McpServer>,
}

/// All that an agent's decisions depend on, besides what is stored.
#[derive(Clone, Debug)]
pub struct Rules {
    pub jid: BareJid,
    pub profile: Profile,
    pub notices: Notices,
    pub prompt: String,
    /// What the model may use.
    pub teams: Vec<Team>,
    pub tools: Vec<Tool>,
    pub workflows: Vec<Workflow>,
    /// Whether the model may ask the user, and may ask for more than a plain answer.
    pub decisions: bool,
    /// Who must sign off the model's replies.
    pub review: Option<Guard>,
    pub words: DecisionWords,
    /// Accounts, and domains as addresses with no local part.
    pub allow: Vec<BareJid>,
    /// The agents that are believed when they name the user whom they ask for.
    pub trusted: Vec<BareJid>,
    pub limits: Limits,
    /// How long a take-over lasts after the expert's last word.
    pub takeover_idle: Duration,
    pub webhooks: Vec<Webhook>,
    /// With none, what people wrote is kept for ever.
    pub keep_for: Option<Duration>,
    pub min_similarity: Option<f32>,
    /// Where people reach the console, if queries are to link to it.
    pub console_url: Option<String>,
}

impl Rules {
    /// An agent with no teams and no tools, which its own domain may chat with.
    pub fn new(jid: BareJid) -> Self {
        Self {
            allow: vec![BareJid::from(jid.domain().to_owned())],
            jid,
            profile: Profile::default(),
            notices: Notices::default(),
            prompt: String::new(),
            teams: Vec::new(),
            tools: Vec::new(),
            workflows: Vec::new(),
            decisions: true,
            review: None,
            words: DecisionWords::default(),
            trusted: Vec::new(),
            limits: Limits::default(),
            takeover_idle: Duration::from_secs(10 * 60),
            webhooks: Vec::new(),
            keep_for: None,
            min_similarity: None,
            console_url: None,
        }
    }

    /// Not under review, where a question would be a way round it.
    pub(crate) fn asks_user(&self) -> bool {
        self.decisions && self.review.is_none()
    }

    fn steps(&self) -> impl Iterator<Item = &Work> {
        self.workflows.iter().flat_map(|workflow| &workflow.steps).map(|step| &step.work)
    }

    /// Those that only a workflow may use, too.
    pub fn all_tools(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().chain(self.steps().filter_map(|work| match work {
            Work::Tool { tool, .. } => Some(tool),
            _ => None,
        }))
    }

    /// Of any kind that the model or a workflow can call.
    pub(crate) fn has_tool_named(&self, name: &str) -> bool {
        self.tool(name).is_some()
            || self.teams.iter().chain([&Team::user()]).any(|team| team.tool_name == name)
            || self.workflows.iter().any(|workflow| workflow.name == name)
            || [crate::prompt::USE_SAVED, crate::prompt::WITHDRAW].contains(&name)
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&Tool> {
        self.all_tools().find(|tool| tool.name == name)
    }

    /// Each once, with those that only approve or back others up.
    pub fn all_teams(&self) -> impl Iterator<Item = &Team> {
        let gates = self.steps().filter_map(|work| match work {
            Work::Gate(gate) => Some(&gate.guard),
            _ => None,
        });
        let guards = self.all_tools().flat_map(|tool| &tool.guard).chain(gates).chain(&self.review);
        let mut next: VecDeque<_> =
            self.teams.iter().chain(guards.map(|guard| &guard.by)).collect();
        let mut known = vec![Team::USER];
        std::iter::from_fn(move || {
            let team = std::iter::from_fn(|| next.pop_front())
                .find(|team| !known.contains(&&*team.name))?;
            known.push(&team.name);
            next.extend(team.backups.values().map(|backup| &*backup.team));
            Some(team)
        })
    }

    pub(crate) fn team(&self, name: &str) -> Option<&Team> {
        self.all_teams().find(|team| team.name == name)
    }

    pub(crate) fn is_room(&self, peer: &BareJid) -> bool {
        self.profile.rooms.contains(peer)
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
