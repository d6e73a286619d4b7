//! The config file's shape.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;
use toml::Spanned;

pub use super::values::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    #[serde(default)]
    pub xmpp: Xmpp,
    pub model: Option<Spanned<Model>>,
    pub embeddings: Option<Spanned<Embeddings>>,
    #[serde(default)]
    pub store: Store,
    pub web: Option<Web>,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default)]
    pub teams: BTreeMap<Spanned<String>, Team>,
    #[serde(default)]
    pub people: BTreeMap<Spanned<Account>, Person>,
    #[serde(default)]
    pub webhooks: BTreeMap<Spanned<String>, Webhook>,
    #[serde(default)]
    pub tools: BTreeMap<Spanned<String>, Tool>,
    #[serde(default)]
    pub mcp: BTreeMap<Spanned<String>, Mcp>,
    #[serde(default)]
    pub workflows: BTreeMap<Spanned<String>, Workflow>,
    #[serde(default)]
    pub decisions: Decisions,
    #[serde(default)]
    pub agents: BTreeMap<Spanned<String>, Agent>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Xmpp {
    pub server: Option<Spanned<String>>,
    pub ca_file: Option<Spanned<PathBuf>>,
    pub fingerprint: Option<Pin>,
    #[serde(default)]
    pub allow_plain_text: bool,
    pub keepalive: Option<Time>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub name: String,
    pub base_url: Option<BaseUrl>,
    pub api_key_env: Option<Spanned<String>>,
    pub api_key_file: Option<Spanned<PathBuf>>,
    pub temperature: Option<Spanned<f64>>,
    pub max_tokens: Option<Count>,
    pub max_completion_tokens: Option<Spanned<Count>>,
    pub context_tokens: Option<Spanned<Count>>,
    pub timeout: Option<Time>,
    pub retry_for: Option<Time>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Store {
    pub url: Option<Spanned<String>>,
    pub keep_for: Option<Retention>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Embeddings {
    pub name: String,
    pub base_url: Option<BaseUrl>,
    pub api_key_env: Option<Spanned<String>>,
    pub api_key_file: Option<Spanned<PathBuf>>,
    pub min_similarity: Option<Spanned<f32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Web {
    pub listen: Option<Listen>,
    pub public_url: Option<HttpUrl>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub messages_per_minute: Option<Count>,
    pub open_queries: Option<Count>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Team {
    pub description: Option<String>,
    pub members: Spanned<Vec<Account>>,
    pub timeout: Option<Time>,
    pub relay: Option<Relay>,
    pub tool_name: Option<Spanned<String>>,
    pub tool_description: Option<String>,
    #[serde(default)]
    pub leads: Vec<Account>,
    pub sees_conversation: Option<bool>,
    pub saved_answers: Option<OffersSaved>,
    pub strategy: Option<Strategy>,
    pub max_open: Option<Count>,
    pub next_after: Option<Time>,
    pub claim_for: Option<Time>,
    pub remind_before: Option<TimeOrNever>,
    pub escalate_to: Option<Spanned<ByUrgency<String>>>,
    pub escalate_after: Option<Spanned<ByUrgency<Time>>>,
    pub target: Option<Time>,
    pub hours: Option<Shifts>,
    pub time_zone: Option<Zone>,
    #[serde(default)]
    pub holidays: Vec<Holidays>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Person {
    pub hours: Option<Shifts>,
    pub time_zone: Option<Zone>,
    #[serde(default)]
    pub holidays: Vec<Holidays>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub url: HttpUrl,
    pub secret_env: Option<Spanned<String>>,
    pub secret_file: Option<Spanned<PathBuf>>,
    pub events: Option<Vec<Spanned<String>>>,
    pub teams: Option<Vec<Spanned<String>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub jid: Spanned<Account>,
    pub password_env: Option<Spanned<String>>,
    pub password_file: Option<Spanned<PathBuf>>,
    #[serde(default)]
    pub prompt: String,
    #[serde(default)]
    pub experts: Vec<Spanned<String>>,
    #[serde(default)]
    pub tools: Vec<Spanned<String>>,
    #[serde(default)]
    pub workflows: Vec<Spanned<String>>,
    pub decisions: Option<bool>,
    pub review: Option<Approval>,
    pub allow: Option<Vec<AccountOrDomain>>,
    #[serde(default)]
    pub trusts: Vec<Account>,
    pub takeover_idle: Option<Time>,
    pub model: Option<Spanned<Model>>,
}

/// Declares a section that names a program or a URL, with the keys that tools and MCP servers share.
macro_rules! reachable {
    ($name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($(#[$attribute])* pub $field: $type,)*
            pub approval: Option<Approval>,
            command: Option<Spanned<Vec<String>>>,
            #[serde(default)]
            env: Vec<Spanned<String>>,
            url: Option<HttpUrl>,
            #[serde(default)]
            headers: BTreeMap<String, Spanned<String>>,
            #[serde(default)]
            headers_env: BTreeMap<String, Spanned<String>>,
            timeout: Option<Time>,
            max_output: Option<Count>,
        }

        impl $name {
            pub fn reach(&self) -> Reach<'_> {
                let Self { command, env, url, headers, headers_env, timeout, max_output, .. } = self;
                Reach { command, env, url, headers, headers_env, timeout, max_output }
            }
        }
    };
}

pub struct Reach<'a> {
    pub command: &'a Option<Spanned<Vec<String>>>,
    pub env: &'a [Spanned<String>],
    pub url: &'a Option<HttpUrl>,
    pub headers: &'a BTreeMap<String, Spanned<String>>,
    pub headers_env: &'a BTreeMap<String, Spanned<String>>,
    pub timeout: &'a Option<Time>,
    pub max_output: &'a Option<Count>,
}

reachable!(Tool {
    description: String,
    parameters: Option<Spanned<serde_json::Value>>,
    method: Option<IsGet>,
    #[serde(default)]
    idempotent: bool,
});

reachable!(Mcp {
    tools: Option<Vec<String>>,
    #[serde(default)]
    unguarded: Vec<String>,
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    pub by: Spanned<String>,
    pub quorum: Option<Spanned<Count>>,
    pub when: Option<Spanned<String>>,
    pub timeout: Option<Time>,
    pub confidence: Option<Spanned<f64>>,
    pub template: Option<Spanned<String>>,
    #[serde(default)]
    pub requester_counts: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workflow {
    pub description: String,
    pub steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub name: Spanned<String>,
    pub prompt: Option<Spanned<String>>,
    pub tool: Option<Spanned<String>>,
    pub arguments: Option<BTreeMap<String, Spanned<serde_json::Value>>>,
    pub ask: Option<Spanned<String>>,
    pub by: Option<Spanned<String>>,
    pub kind: Option<Kind>,
    pub options: Option<Vec<String>>,
    pub review: Option<Spanned<String>>,
    pub revisions: Option<u32>,
    pub quorum: Option<Spanned<Count>>,
    pub timeout: Option<Time>,
    pub requester_counts: Option<bool>,
    pub recommend: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decisions {
    pub affirmative: Option<Vec<String>>,
    pub refusals: Option<Vec<String>>,
}
