//! `handraise run` and `handraise web`. Both reload their config on SIGHUP.

use std::sync::Arc;

use anyhow::Result;
use handraise_expert_web::Console;
use handraise_runtime::Runtime;
use tokio_util::sync::CancellationToken;

use crate::{
    cli::{ConfigFlag, Web},
    config::{self, Config, Mistake},
    service::{log, monitor, signal},
};

pub async fn run(load: impl Fn() -> Result<Config, Mistake>) -> Result<()> {
    let (stop, hangups) = signal::for_a_service()?;
    let config = load()?;
    log::to_stderr(config.log());
    let settings = |config: &Config| {
        let agents = config.agents()?;
        let console =
            config.has_console().then(|| config::safe(config.console(agents.server.clone())?));
        Ok::<_, Mistake>((agents, console.transpose()?))
    };
    let (agents, console) = settings(&config)?;
    let monitored = monitor::Agents::default();
    let _monitor = match config.monitor() {
        Some(address) => Some(monitor::start(address, Some(monitored.clone())).await?),
        None => None,
    };
    let Some(agents) = stop.run_until_cancelled(Runtime::prepare(agents)).await else {
        return Ok(());
    };
    let agents = agents?;
    let agents = monitored.get_or_init(|| Arc::new(agents));
    let console = match console {
        Some(settings) => Some(Console::bind(settings).await?),
        None => None,
    };
    let gateway = console.as_ref().map(Console::handle);
    let reload = async || {
        let new = load()?;
        let (new_agents, new_console) = settings(&new)?;
        agents.reload(new_agents).await?;
        config
            .fixed_changes(&new)
            .iter()
            .for_each(|key| tracing::warn!("the change to `{key}` takes a restart"));
        gateway.iter().zip(new_console).for_each(|(gateway, settings)| gateway.reload(settings));
        Ok(())
    };
    tokio::select! {
        served = together(agents, console, &stop) => served,
        () = reload_on(hangups, reload) => Ok(()),
    }
}

/// Runs agents and their console, until `stop` or until the agents cannot go on.
pub async fn together(
    agents: &Arc<Runtime>,
    console: Option<Console>,
    stop: &CancellationToken,
) -> Result<()> {
    let agents = async {
        let _stops_console = stop.drop_guard_ref();
        agents.run(stop).await
    };
    let console = async {
        if let Some(console) = console {
            console.serve(stop).await;
        }
    };
    Ok(tokio::join!(agents, console).0?)
}

pub async fn web(flag: &ConfigFlag, options: Web) -> Result<()> {
    let (stop, hangups) = signal::for_a_service()?;
    let settings = |config: Option<&Config>| {
        let server = config::server(config, &options.server)?;
        let mut settings = match config {
            Some(config) => config.console(server)?,
            None => handraise_expert_web::Settings::new(server),
        };
        if !options.agents.is_empty() {
            settings.agents.clone_from(&options.agents);
        } else if settings.agents.is_empty() {
            return Err(Mistake::usage(
                "name an agent with --agent JID, or a config with --config FILE.",
            ));
        }
        settings.listen = options.listen.unwrap_or(settings.listen);
        settings.is_behind_proxy |= options.behind_proxy;
        config::safe(settings)
    };
    let load = || flag.load_if_any().map_err(Mistake::without_missing_secrets);
    let config = load()?;
    log::to_stderr(config.as_ref().map(Config::log).unwrap_or_default());
    let console = Console::bind(settings(config.as_ref())?).await?;
    let _monitor = match options.monitor {
        Some(address) => Some(monitor::start(address, None).await?),
        None => None,
    };
    let gateway = console.handle();
    let reload = async || {
        gateway.reload(settings(load()?.as_ref())?);
        Ok(())
    };
    tokio::select! {
        () = console.serve(&stop) => Ok(()),
        () = reload_on(hangups, reload) => Ok(()),
    }
}

/// Reloads on each SIGHUP, for ever. A new signal abandons a reload that is under way, which has
/// changed nothing yet.
async fn reload_on(mut hangups: signal::Signal, reload: impl AsyncFn() -> Result<()>) {
    while hangups.recv().await.is_some() {
        let reloaded = loop {
            tokio::select! {
                biased;
                reloaded = reload() => break reloaded,
                Some(()) = hangups.recv() => {
                    tracing::warn!("the reload under way is abandoned for a newer one");
                }
            }
        };
        match reloaded {
            Ok(()) => tracing::info!("the config is reloaded"),
            Err(error) => {
                // Several mistakes come a line each, and an entry in the log is one line.
                let error = format!("{error:#}").replace('\n', " ");
                tracing::error!("the new config is refused, and the old one stays: {error}")
            }
        }
    }
    std::future::pending().await
}
