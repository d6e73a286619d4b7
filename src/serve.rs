//! `handraise run` and `handraise web`.

use anyhow::Result;
use handraise_expert_web::Console;
use tokio_util::sync::CancellationToken;

use crate::{
    cli::{ConfigFlag, Web},
    config::{self, Config, Mistake},
    log,
};

pub async fn run(config: &ConfigFlag, stop: CancellationToken) -> Result<()> {
    log::to_stderr();
    serve(&config.load()?, stop).await
}

pub async fn serve(config: &Config, stop: CancellationToken) -> Result<()> {
    let agents = config.agents()?;
    let console = match config.has_console() {
        true => Some(Console::bind(config.console(agents.server.clone())).await?),
        false => None,
    };
    together(agents, console, stop, || ()).await
}

/// Runs agents and their console, until `stop` or until the agents cannot go on.
pub async fn together(
    agents: handraise_agent::Settings,
    console: Option<Console>,
    stop: CancellationToken,
    online: impl FnOnce(),
) -> Result<()> {
    let agents = async {
        let _stops_console = stop.drop_guard_ref();
        handraise_agent::run(agents, stop.clone(), online).await
    };
    let console = async {
        if let Some(console) = console {
            console.serve(stop.clone()).await;
        }
    };
    Ok(tokio::join!(agents, console).0?)
}

pub async fn web(config: &ConfigFlag, options: Web, stop: CancellationToken) -> Result<()> {
    let config = config.load_if_any()?;
    let server = config::server(config.as_ref(), &options.server)?;
    let mut settings = match &config {
        Some(config) => config.console(server),
        None => handraise_expert_web::Settings::new(server),
    };
    if !options.agents.is_empty() {
        settings.agents = options.agents;
    }
    if settings.agents.is_empty() {
        return Err(Mistake::usage(
            "name an agent with --agent JID, or a config with --config FILE.",
        )
        .into());
    }
    settings.listen = options.listen.unwrap_or(settings.listen);
    log::to_stderr();
    Console::bind(settings).await?.serve(stop).await;
    Ok(())
}
