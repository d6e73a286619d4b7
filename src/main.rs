//! The `handraise` command: reads the arguments and the config, and calls a crate.

mod chat;
mod cli;
mod config;
mod demo;
mod log;
mod secret;
mod serve;
mod signal;

use std::process::ExitCode;

use clap::Parser;

use crate::{
    cli::{Cli, Command},
    config::Mistake,
};

fn main() -> ExitCode {
    let Err(error) = run(Cli::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::from(if error.is::<Mistake>() { 2 } else { 1 })
}

fn run(cli: Cli) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        let stop = signal::on_termination()?;
        match cli.command {
            Command::Run => serve::run(&cli.config, stop).await,
            Command::Web(options) => serve::web(&cli.config, options, stop).await,
            Command::Chat(options) => chat::run(&cli.config, options, stop).await,
            Command::Demo(options) => demo::run(options, stop).await,
        }
    });
    // A read of standard input cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_background();
    result
}
