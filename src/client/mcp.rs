//! `handraise mcp`: an agent's teams as the tools of an MCP server on standard input and output.

use anyhow::Result;
use handraise_expert_web::{line::Line, mcp::Teams, program::Program};
use rmcp::ServiceExt;
use tokio_util::sync::CancellationToken;

use crate::{
    cli::{self, ConfigFlag},
    service::log,
};

pub async fn run(config: &ConfigFlag, options: cli::Mcp, stop: CancellationToken) -> Result<()> {
    log::to_stderr(log::Style::default());
    let (server, account, agent) = options.login.read(config, false)?;
    let (line, carried) = Line::open(server, account);
    let serve = async {
        let teams = Teams { program: Program::new(line, agent), wait: options.wait };
        let service = teams.serve((tokio::io::stdin(), tokio::io::stdout())).await?;
        anyhow::Ok(service.waiting().await.map(drop)?)
    };
    tokio::select! {
        served = serve => served,
        error = carried => Err(error.into()),
        () = stop.cancelled() => Ok(()),
    }
}
