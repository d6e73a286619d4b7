//! `handraise run`, and the library's agent: agents with their gateway and monitor.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use handraise_expert_web::Console;
use handraise_runtime::Runtime;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    config::{self, Config, Mistake},
    service::{log, monitor, reloading::Requests, signal},
};

/// All that a config has one process do, ready to be served.
pub struct Service {
    pub agents: Arc<Runtime>,
    console: Option<Console>,
    _monitor: Option<AbortOnDropHandle<()>>,
}

fn settings(
    config: &Config,
) -> Result<(handraise_runtime::Settings, Option<handraise_expert_web::Settings>), Mistake> {
    let agents = config.agents()?;
    let console =
        config.has_console().then(|| config::safe(config.console(agents.server.clone())?));
    Ok((agents, console.transpose()?))
}

impl Service {
    pub async fn prepare(config: &Config) -> Result<Self> {
        let ((agents, console), monitored) = (settings(config)?, monitor::Agents::default());
        let _monitor = match config.monitor() {
            Some(address) => Some(monitor::start(address, Some(monitored.clone())).await?),
            None => None,
        };
        let agents = Arc::new(Runtime::prepare(agents).await?);
        monitored.get_or_init(|| agents.clone());
        let console = match console {
            Some(settings) => Some(Console::bind(settings).await?),
            None => None,
        };
        Ok(Self { agents, console, _monitor })
    }

    pub async fn serve(self, stop: &CancellationToken) -> Result<()> {
        let Self { agents, console, _monitor } = self;
        together(&agents, console, stop).await
    }
}

/// Serves until a signal ends it, and reloads the config from this path when asked to.
pub async fn run(path: Option<&Path>, load: impl Fn() -> Result<Config, Mistake>) -> Result<()> {
    let (stop, hangups) = signal::for_a_service()?;
    let (config, requests) = (load()?, Requests::new(hangups, path));
    log::to_stderr(config.log());
    let Some(service) = stop.run_until_cancelled(Service::prepare(&config)).await.transpose()?
    else {
        return Ok(());
    };
    let (agents, gateway) = (service.agents.clone(), service.console.as_ref().map(Console::handle));
    let reload = async || {
        let new = load()?;
        let (new_agents, new_console) = settings(&new)?;
        agents.reload(new_agents).await?;
        gateway.iter().zip(new_console).for_each(|(gateway, settings)| gateway.reload(settings));
        Ok(config.fixed_changes(&new))
    };
    tokio::select! {
        served = service.serve(&stop) => served,
        () = requests.serve(reload) => Ok(()),
    }
}

/// Runs agents and their console, until `stop` or until either cannot go on.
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
        let Some(console) = console else { return Ok(()) };
        let _stops_agents = stop.drop_guard_ref();
        console.serve(stop).await
    };
    let (agents, console) = tokio::join!(agents, console);
    agents?;
    Ok(console?)
}
