//! `handraise web`: the gateway alone.

use anyhow::Result;
use handraise_expert_web::Console;

use crate::{
    cli::{ConfigFlag, Web},
    config::{self, Config, Mistake},
    service::{log, monitor, reloading::Requests, signal},
};

pub async fn run(flag: &ConfigFlag, options: Web) -> Result<()> {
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
        Ok(Vec::new())
    };
    tokio::select! {
        served = console.serve(&stop) => Ok(served?),
        () = Requests::new(hangups, Some(flag.path())).serve(reload) => Ok(()),
    }
}
