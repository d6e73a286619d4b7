//! The config file's shape. The comments on its keys are the config's manual: they become its JSON
//! Schema and docs/reference/config.md.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::Spanned;
pub use super::values::*;

macro_rules! sections {
    ($($item:item)*) => {$(
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        $item
    )*};
}

mod documents;
mod images;
mod model;
mod public;
mod quality;
mod reaching;
mod serving;

pub use self::{documents::*, images::*, model::*, public::*, quality::*, reaching::*, serving::*};

sections! {
    #[schemars(title = "Handraise's config")]
    pub struct File {
        #[serde(default)]
        pub xmpp: Xmpp,
        pub model: Option<Spanned<Model>>,
        pub embeddings: Option<Spanned<Embeddings>>,
        pub images: Option<Images>,
        #[serde(default)]
        pub store: Store,
        pub web: Option<Web>,
        #[serde(default)]
        pub clients: BTreeMap<Spanned<String>, Client>,
        pub monitor: Option<Monitor>,
        pub traces: Option<Traces>,
        #[serde(default)]
        pub screens: BTreeMap<Spanned<String>, Screen>,
        #[serde(default)]
        pub log: Log,
        #[serde(default)]
        pub limits: Limits,
        #[serde(default)]
        pub documents: BTreeMap<Spanned<String>, Library>,
        #[serde(default)]
        pub teams: BTreeMap<Spanned<String>, Team>,
        #[serde(default)]
        pub people: BTreeMap<Spanned<Account>, Person>,
        pub email: Option<Spanned<Email>>,
        #[serde(default)]
        pub push: Push,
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
        pub notices: Notices,
        #[serde(default)]
        pub translations: BTreeMap<LanguageCode, Notices>,
        #[serde(default)]
        pub agents: BTreeMap<Spanned<String>, Agent>,
    }

    /// How the XMPP server is reached and trusted.
    #[derive(Default)]
    pub struct Xmpp {
        /// `"host:port"` with STARTTLS, `"tls://host:5223"` for direct TLS, or a WebSocket such as `"wss://host:5443/ws"`. Default: DNS for the account's domain.
        pub server: Option<Spanned<String>>,
        /// PEM certificates, trusted beside the system's. The server's must be for the account's domain, or for a WebSocket's host.
        pub ca_file: Option<Spanned<PathBuf>>,
        /// The SHA-256 of the one certificate to trust, whatever its name, issuer and dates.
        pub fingerprint: Option<Pin>,
        /// Whether an unencrypted `ws://` address may be used for a server on another machine.
        /// Default: false.
        #[serde(default)]
        pub allow_plain_text: bool,
        /// How long the server may be silent before it is pinged. If the server stays silent for
        /// half as long again, Handraise reconnects. Default: `"30s"`.
        pub keepalive: Option<Time>,
    }

    /// Where conversations, queries and saved answers are kept.
    #[derive(Default)]
    pub struct Store {
        /// A SQLite file, for one `run` at a time, or `"postgres://user@host/database"` for replicas. Default: `"sqlite:handraise.db"`.
        pub url: Option<Spanned<String>>,
        /// The variable with PostgreSQL's password.
        pub password_env: Option<Spanned<String>>,
        /// The file with that password.
        pub password_file: Option<Spanned<PathBuf>>,
        /// PEM certificates for PostgreSQL's TLS, trusted beside the system's.
        pub ca_file: Option<PathBuf>,
        /// How long people's words are kept: a day or more. Default: for ever.
        pub keep_for: Option<Retention>,
    }

    /// These limits apply to each user, except `running_tools`. They never block an answer to a
    /// query.
    #[derive(Default)]
    pub struct Limits {
        /// How many messages a user may send in a minute. Someone who sends ten times this number
        /// in an hour is ignored until they pause for a minute. Default: 60.
        pub messages_per_minute: Option<Count>,
        /// Default: 20.
        pub open_queries: Option<Count>,
        /// The most tool calls that one process runs at once. One user gets at most half of them, and the rest wait their turn. Default: 64.
        pub running_tools: Option<Count>,
    }

    /// A group of experts on one subject. It gives an agent the tool `ask_NAME_expert`.
    pub struct Team {
        /// What the team knows about. The model reads this, and so do users who pick a team.
        pub description: Option<String>,
        /// The members' addresses. A member can be a person or an agent.
        pub members: Spanned<Vec<Account>>,
        /// How long a query stays open, including escalations and transfers. Then the model carries
        /// on, and the user is told that no person answered. Default: `"5m"`.
        pub timeout: Option<Time>,
        /// What the user sees of an answer: `"quote"`, `"summary"` or `"verbatim"`. Default: `"quote"`.
        pub relay: Option<Relay>,
        /// The name of the tool with which the model asks this team. Default: `ask_NAME_expert`.
        pub tool_name: Option<Spanned<String>>,
        /// The description of the tool with which the model asks this team. Default: made from
        /// `description`.
        pub tool_description: Option<String>,
        /// The addresses of the people who get the Team view in the console.
        #[serde(default)]
        pub leads: Vec<Account>,
        /// Whether its members see the conversation and its tool results, up to their query's end. They always see the user's last words. Default: true.
        pub sees_conversation: Option<bool>,
        /// `"reuse"` offers saved answers to the model. `"suggest"` shows them only to the team's
        /// members. Default: `"reuse"`.
        pub saved_answers: Option<OffersSaved>,
        /// Libraries that its members can search in the console, beside the agent's. A library that
        /// no agent lists is for experts only.
        #[serde(default)]
        pub documents: Vec<Spanned<String>>,
        /// Who is asked first: `"all"` members, each in turn (`"round_robin"`), the one with the
        /// fewest open queries (`"least_busy"`), or the one whom earlier queries show to be quickest
        /// (`"learning"`). Default: `"all"`.
        pub strategy: Option<Strategy>,
        /// The most open queries that a member is given. The rest wait in line, by urgency and then
        /// age, and the wait counts against their timeout.
        pub max_open: Option<Count>,
        /// How long one member has before the next is asked too. With `"learning"`, it is the longest
        /// that anyone has. Default: a quarter of the query's time, or half with `"learning"`.
        pub next_after: Option<Time>,
        /// How long a claim keeps others from being asked. Default: half of the time left.
        pub claim_for: Option<Time>,
        /// How long before the deadline members get one reminder, or `"never"`. Default: a fifth of
        /// the query's time, if that is 2 minutes or more.
        pub remind_before: Option<TimeOrNever>,
        /// The backup team, or a table of them by urgency. A backup can have its own backup, but
        /// the chain may not loop.
        pub escalate_to: Option<Spanned<ByUrgency<String>>>,
        /// How long this team has a query before the backup team is asked, or a table of such times
        /// by urgency. Default: half of the time left.
        pub escalate_after: Option<Spanned<ByUrgency<Time>>>,
        /// The response time to aim for. `handraise stats` shows how often the team meets it.
        pub target: Option<Time>,
        /// When members are asked, such as `"Mon-Fri 9:00-17:30"`. Default: always.
        pub hours: Option<Shifts>,
        /// Such as `"Europe/Berlin"`. Holidays need one, and so do hours other than `"24/7"`.
        pub time_zone: Option<Zone>,
        /// Days when members are not asked. Each is a date, or a range such as
        /// `"2027-12-24..2027-12-26"`.
        #[serde(default)]
        pub holidays: Vec<Holidays>,
        /// Who is on call when. See `[teams.NAME.rota]`.
        pub rota: Option<Spanned<Rota>>,
        /// A member who has not seen a query by then is mailed, and one who is offline at once. Default: nobody is mailed.
        pub email_after: Option<Spanned<Time>>,
        /// Whether a mail's link needs a sign-in. Default: only for approvals.
        pub email_needs_sign_in: Option<bool>,
        /// How often a query of high urgency is repeated on every channel until someone has seen it, or `"never"`. Default: `"2m"`.
        pub repeat_every: Option<TimeOrNever>,
        /// Whether `!human urgent` gives a question high urgency. Default: false.
        #[serde(default)]
        pub users_mark_urgent: bool,
        /// Whether users see only the team's name, and not who answered. Default: false.
        #[serde(default)]
        pub hides_names: bool,
    }

    /// A URL that is told each step in the history of queries.
    pub struct Webhook {
        /// Where events are posted.
        pub url: HttpUrl,
        /// `"json"`, or `"slack"` for the incoming webhooks of Slack and Mattermost. Default: `"json"`.
        pub format: Option<IsForChat>,
        /// The variable with the secret that signs them. For `"json"`, this or `secret_file` is required.
        pub secret_env: Option<Spanned<String>>,
        /// The file with that secret.
        pub secret_file: Option<Spanned<PathBuf>>,
        /// Default: all, or for `"slack"`: `opened`, `escalated`, `timed_out` and `undeliverable`.
        pub events: Option<Vec<Spanned<String>>>,
        /// Default: all.
        pub teams: Option<Vec<Spanned<String>>>,
    }

    /// An XMPP account driven by a model, a prompt, teams and tools.
    pub struct Agent {
        /// The address of its XMPP account.
        pub jid: Spanned<Account>,
        /// The variable with its password. This or `password_file` is required.
        pub password_env: Option<Spanned<String>>,
        /// The file with its password.
        pub password_file: Option<Spanned<PathBuf>>,
        /// What clients call it, and its nickname in rooms. Setting it replaces the account's vCard. Default: NAME.
        pub name: Option<Spanned<String>>,
        /// The line that clients show under its name. Default: the notice `default_status`.
        pub status: Option<String>,
        /// A PNG or JPEG of up to 64 KiB. Setting it replaces the account's vCard.
        pub picture: Option<Spanned<PathBuf>>,
        /// The group chats that it joins. Anyone there may address it.
        #[serde(default)]
        pub rooms: Vec<Account>,
        /// The language of its notices, for anyone whose own is not known. Default: `"en"`.
        pub language: Option<LanguageCode>,
        /// The system prompt. Guidance on when to ask people is added to it.
        #[serde(default)]
        pub prompt: String,
        /// A file with the prompt, in place of `prompt`.
        pub prompt_file: Option<Spanned<PathBuf>>,
        /// What it says first, in web chat and before its reply to a new user.
        pub welcome: Option<String>,
        /// Opens web chat for this agent. See `[agents.NAME.web_chat]`.
        pub web_chat: Option<Spanned<WebChat>>,
        /// The teams that it may ask.
        #[serde(default)]
        pub experts: Vec<Spanned<String>>,
        /// The libraries that it may search.
        #[serde(default)]
        pub documents: Vec<Spanned<String>>,
        /// Whether its libraries are searched for each message before the model is called. This
        /// suits a small model that does not search by itself. Default: false.
        pub search_first: Option<Spanned<bool>>,
        /// Its tools and MCP servers.
        #[serde(default)]
        pub tools: Vec<Spanned<String>>,
        /// Its workflows.
        #[serde(default)]
        pub workflows: Vec<Spanned<String>>,
        /// Whether the model may put queries to the user, and ask teams for selections, corrections
        /// and feedback. Default: true.
        pub decisions: Option<bool>,
        /// An approval table that says who must approve each of its replies.
        pub review: Option<Approval>,
        /// The screens that check its users' messages and its replies.
        #[serde(default)]
        pub screens: Vec<Spanned<String>>,
        /// The addresses of the people who may read all its conversations in the console.
        #[serde(default)]
        pub reviewers: Vec<Account>,
        /// Whether the model may keep short notes on a user across conversations. Default: false.
        #[serde(default)]
        pub remembers: bool,
        /// The domains and addresses that may chat with it. Experts can answer queries even if they
        /// are not listed. Default: its own domain.
        pub allow: Option<Vec<AccountOrDomain>>,
        /// Agents that it believes when they say which user they ask for. Agents in this config are
        /// always believed.
        #[serde(default)]
        pub trusts: Vec<Account>,
        /// How long an expert may be silent before their take-over ends. Default: `"10m"`.
        pub takeover_idle: Option<Time>,
        /// Its own model, with the same keys as `[model]`. Default: `[model]`.
        pub model: Option<Spanned<Model>>,
        /// Its own wording of notices, which overrides `[notices]`.
        #[serde(default)]
        pub notices: Notices,
    }

    /// Who must approve, and when.
    pub struct Approval {
        /// A team, or `"user"`.
        pub by: Spanned<String>,
        /// How many members must approve. One rejection ends it. Default: 1.
        pub quorum: Option<Spanned<Count>>,
        /// A CEL expression that can use `args`, `user`, which is the user's address, and `verified`, which is false for an
        /// anonymous visitor. Approval
        /// is skipped only if it is false. If it cannot be evaluated, approval is needed. Default:
        /// always.
        pub when: Option<Spanned<String>>,
        /// How long people have to decide. A late approval never runs anything. Default: `"24h"`.
        pub timeout: Option<Time>,
        /// A threshold from 0 to 1. Approval is also needed if the model reports a lower
        /// confidence, or none.
        pub confidence: Option<Spanned<f64>>,
        /// The sentence above the arguments, such as `"Deploy {release} to {environment}?"`. Default: `"Run NAME?"`.
        pub template: Option<Spanned<String>>,
        /// Whether a member may vote on a request from their own conversation. Default: false.
        #[serde(default)]
        pub requester_counts: bool,
        /// What an approver may change before approving: `true` for everything, `false` for nothing, or a list of arguments. Default: true.
        pub editable: Option<Spanned<Editable>>,
    }

    /// Steps that run in order, with gates where people decide.
    pub struct Workflow {
        /// What the workflow does. The model reads this, and `!run` lists it.
        pub description: String,
        /// Each has one of `prompt`, `tool` and `ask`.
        pub steps: Vec<Step>,
    }

    /// In its texts, `{input}` and `{STEP}` stand for the input and an earlier step's result.
    pub struct Step {
        /// What later steps call it.
        pub name: Spanned<String>,
        /// What the model is to write.
        pub prompt: Option<Spanned<String>>,
        /// A tool to run, with its own approval if it has one.
        pub tool: Option<Spanned<String>>,
        /// That tool's arguments.
        pub arguments: Option<BTreeMap<String, Spanned<serde_json::Value>>>,
        /// The question of a gate. All keys but `name`, `prompt`, `tool` and `arguments` are for gates.
        pub ask: Option<Spanned<String>>,
        /// A team, or `"user"`.
        pub by: Option<Spanned<String>>,
        /// `"approval"`, `"question"`, `"selection"`, `"correction"` or `"feedback"`. Default: `"approval"`.
        pub kind: Option<Kind>,
        /// The options, if the gate is a selection.
        pub options: Option<Vec<String>>,
        /// The earlier step whose result is shown. An edit or a correction replaces that result.
        pub review: Option<Spanned<String>>,
        /// How often a rejection with a reason sends the work back to that step. Any other rejection stops the workflow. Default: 2.
        pub revisions: Option<u32>,
        /// The same as in an approval table. Default: 1.
        pub quorum: Option<Spanned<Count>>,
        /// Default: `"24h"`.
        pub timeout: Option<Time>,
        /// The same as in an approval table. Default: false.
        pub requester_counts: Option<bool>,
        /// Whether an approver may change the result that is shown. Default: true.
        pub editable: Option<Spanned<Editable>>,
        /// Whether the model's recommendation is shown. Default: true.
        pub recommend: Option<bool>,
    }

    /// The phrases that decide an approval. A list replaces the default, which is English, the writer's language, 👍 and 👎.
    #[derive(Default)]
    pub struct Decisions {
        /// The phrases that approve.
        pub affirmative: Option<Vec<String>>,
        /// The phrases that reject.
        pub refusals: Option<Vec<String>>,
    }
}

#[derive(Default, Deserialize)]
pub struct Notices(pub BTreeMap<Spanned<String>, String>);

/// Declares a section that names a program or a URL, with the keys that tools and MCP servers share.
macro_rules! reachable {
    ($(#[$about:meta])* $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        $(#[$about])*
        pub struct $name {
            $($(#[$attribute])* pub $field: $type,)*
            /// An approval table. Without one, a tool needs no approval, and an MCP server's tools need the user's.
            pub approval: Option<Approval>,
            /// A program and its arguments. There is no shell; it runs in the config's folder.
            command: Option<Spanned<Vec<String>>>,
            /// Its environment: `"NAME"` passes a variable on, and `"NAME=value"` sets one. Even `PATH` must be named.
            #[serde(default)]
            env: Vec<Spanned<String>>,
            /// An HTTP endpoint to call instead of a command. Redirects are not followed.
            url: Option<HttpUrl>,
            /// A table of header names and values.
            #[serde(default)]
            headers: BTreeMap<String, Spanned<String>>,
            /// A table of header names, and the variables that hold their values.
            #[serde(default)]
            headers_env: BTreeMap<String, Spanned<String>>,
            /// How long a call may take. Then it is stopped, along with any processes that it
            /// started. Default: `"60s"`.
            timeout: Option<Time>,
            /// The largest result, in bytes. A call that returns more is stopped. Default: 65536.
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

reachable!(
    /// A command or a URL that the model may call.
    Tool {
        /// What the tool does. The model reads this.
        description: String,
        /// A JSON Schema for an object. Arguments can be up to 64 KiB. Default: no arguments.
        parameters: Option<Spanned<serde_json::Value>>,
        /// `"GET"` or `"POST"`. Default: `"POST"`.
        method: Option<IsGet>,
        /// Whether it may be run again after a crash. Default: false.
        #[serde(default)]
        idempotent: bool,
    }
);

reachable!(
    /// An MCP server whose tools the model may call.
    Mcp {
        /// Which of its tools the model may call. Default: all.
        tools: Option<Vec<String>>,
        /// Which of its tools need no approval.
        #[serde(default)]
        unguarded: Vec<String>,
    }
);
