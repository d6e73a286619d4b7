//! The config file's shape. A value that is wrong by itself is refused here, where its line is known.

use std::{collections::BTreeMap, net::SocketAddr, path::PathBuf, time::Duration};

use handraise_xmpp::{BareJid, card, parse_account};
use serde::Deserialize;
use toml::Spanned;

/// Longer than any real wait, and short enough that no sum of times overflows.
const LONGEST: Duration = Duration::from_secs(366 * 24 * 60 * 60);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    #[serde(default)]
    pub xmpp: Xmpp,
    pub model: Option<Spanned<Model>>,
    #[serde(default)]
    pub store: Store,
    pub web: Option<Web>,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default)]
    pub teams: BTreeMap<Spanned<String>, Team>,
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
    pub keepalive: Option<Time>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub name: String,
    pub base_url: Option<HttpUrl>,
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
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Web {
    pub listen: Option<Listen>,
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
            url: Option<Spanned<String>>,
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
    pub url: &'a Option<Spanned<String>>,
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

/// Declares a value that is read from a simpler one by a function that may refuse it.
macro_rules! checked {
    ($name:ident($inner:ty) from $from:ty = $check:expr) => {
        pub struct $name(pub $inner);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let check: fn($from) -> Result<$inner, String> = $check;
                check(<$from>::deserialize(deserializer)?)
                    .map(Self)
                    .map_err(serde::de::Error::custom)
            }
        }
    };
}

checked!(Account(BareJid) from String = |text| parse_account(&text));

checked!(AccountOrDomain(BareJid) from String = |text| {
    let jid = BareJid::new(text.trim()).ok().filter(|_| !text.contains('*'));
    jid.ok_or_else(|| format!("{text:?} is neither a domain nor an address. Write example.org or name@example.org."))
});

checked!(Time(Duration) from toml::Value = |value| {
    // In lower case, or humantime would take "5M" for five months.
    let time = value.as_str().and_then(|text| humantime::parse_duration(&text.trim().to_lowercase()).ok());
    time.filter(|time| !time.is_zero() && *time <= LONGEST).ok_or_else(|| {
        format!("{value} is not a length of time above zero and up to a year. Write it like \"90s\", \"5m\" or \"1h 30m\".")
    })
});

checked!(Count(u32) from toml::Value = |value| {
    let count = value.as_integer().and_then(|count| u32::try_from(count).ok()).filter(|&count| count > 0);
    count.ok_or_else(|| format!("{value} is not a count. Write a whole number above zero, without quotes."))
});

checked!(Listen(SocketAddr) from toml::Value = |value| {
    let address = value.as_str().and_then(|text| text.trim().replace("localhost", "127.0.0.1").parse().ok());
    address.ok_or_else(|| format!("{value} is not an address to listen on. Write it like \"127.0.0.1:8080\"."))
});

checked!(HttpUrl(url::Url) from String = |text| {
    let url = url::Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.filter(|url| url.password().is_none() && url.query().is_none()).ok_or_else(|| {
        "this is not a plain http(s) URL. Write it like \"http://127.0.0.1:11434/v1\", with no key in it.".to_owned()
    })
});

checked!(Relay(card::Relay) from String = |text| match text.trim().to_lowercase().as_str() {
    "quote" => Ok(card::Relay::Quote),
    "summary" => Ok(card::Relay::Summary),
    "verbatim" => Ok(card::Relay::Verbatim),
    _ => Err(format!("{text:?} is not a way to relay. Write \"quote\", \"summary\" or \"verbatim\".")),
});

checked!(IsGet(bool) from String = |text| match text.trim().to_uppercase().as_str() {
    "GET" => Ok(true),
    "POST" => Ok(false),
    _ => Err(format!("{text:?} is not a method that a tool can have. Write \"GET\" or \"POST\".")),
});

checked!(Kind(card::Kind) from String = |text| {
    serde_json::from_value(text.trim().to_lowercase().into()).map_err(|_| {
        format!("{text:?} is not a kind of gate. Write \"approval\", \"question\", \"selection\", \"correction\" or \"feedback\".")
    })
});
