//! Finds the demo a real model: the one that the environment names, or one on a running Ollama.
//! If there is neither, [`small`] sets one up.

use std::{env, time::Duration};

use anyhow::{Context, Result};
use handraise_runtime::{ModelSettings, download::download_client};
use serde_json::{Value, json};
use tokio::process::Child;
use toml::{Table, toml};

use crate::child;
pub use crate::small_model::{SET_UP_COSTS, is_small_ready, small};

const OPENAI_MODEL: &str = "gpt-6-luna";
const OLLAMA: &str = "127.0.0.1:11434";
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Model {
    /// The model's name and where it runs, to show to the user.
    pub description: String,
    /// The config's `[model]`.
    pub(crate) config: Table,
    /// Its server, if we started it.
    pub(crate) server: Option<Child>,
}

impl Model {
    /// A model on this machine may have no GPU, so it gets minutes for a turn.
    pub(crate) fn on_ollama(url: &str, name: &str, description: String) -> Self {
        let base_url = format!("{url}/v1");
        let config = toml! {
            base_url = base_url
            name = name
            temperature = 0.0
            max_tokens = 1000
            context_tokens = 2500
            timeout = "5m"
        };
        Self { description, config, server: None }
    }

    pub async fn stop(self) {
        if let Some(server) = self.server {
            child::stop_server(server).await;
        }
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// The model that `OPENAI_API_KEY`, `OPENAI_BASE_URL` and `OPENAI_MODEL` describe, if they do.
pub async fn from_environment() -> Result<Option<Model>> {
    let (key, url) = (variable("OPENAI_API_KEY"), variable("OPENAI_BASE_URL"));
    if key.is_none() && url.is_none() {
        return Ok(None);
    }
    let base_url = url.as_deref().unwrap_or(ModelSettings::OPENAI).trim_end_matches('/');
    let name = match variable("OPENAI_MODEL") {
        Some(name) => name,
        None if base_url == ModelSettings::OPENAI => OPENAI_MODEL.to_owned(),
        None => first_listed(base_url, key.as_deref())
            .await
            .with_context(|| format!("{base_url} lists no model. Name one in OPENAI_MODEL."))?,
    };
    let description = format!("{name} at {base_url}");
    let mut config = toml! {
        base_url = base_url
        name = name
    };
    config.extend(key.map(|_| ("api_key_env".to_owned(), "OPENAI_API_KEY".into())));
    Ok(Some(Model { description, config, server: None }))
}

async fn first_listed(base_url: &str, key: Option<&str>) -> Option<String> {
    let request = download_client().ok()?.get(format!("{base_url}/models"));
    let listing =
        fetch(key.into_iter().fold(request, |request, key| request.bearer_auth(key))).await?;
    Some(listing["data"][0]["id"].as_str()?.to_owned())
}

/// The first model that can call tools on an Ollama that is running already.
pub async fn on_running_ollama() -> Option<Model> {
    let host = variable("OLLAMA_HOST").unwrap_or_else(|| OLLAMA.to_owned());
    let url = if host.contains("://") { host } else { format!("http://{host}") };
    let http = download_client().ok()?;
    let listing = fetch(http.get(format!("{url}/api/tags"))).await?;
    for name in listing["models"].as_array()?.iter().filter_map(|model| model["name"].as_str()) {
        let details =
            fetch(http.post(format!("{url}/api/show")).json(&json!({ "model": name }))).await;
        if details.is_some_and(|d| {
            d["capabilities"].as_array().is_some_and(|c| c.contains(&json!("tools")))
        }) {
            return Some(Model::on_ollama(&url, name, format!("{name} on your Ollama")));
        }
    }
    None
}

pub(crate) async fn fetch(request: reqwest::RequestBuilder) -> Option<Value> {
    request.timeout(LOOKUP_TIMEOUT).send().await.ok()?.error_for_status().ok()?.json().await.ok()
}
