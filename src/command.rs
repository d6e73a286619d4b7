//! The `handraise` command: reads the arguments and the config, and calls a crate.

use std::process::ExitCode;

use clap::Parser;

use crate::{
    answers, chat,
    cli::{Cli, Command},
    config::Mistake,
    demo, record, serve, signal, stats,
};

/// Runs the command that the arguments name.
pub fn main() -> ExitCode {
    let Err(error) = run(Cli::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::from(if error.is::<Mistake>() { 2 } else { 1 })
}

fn run(cli: Cli) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        // The others hold nothing that needs an orderly end, and a signal ends them as it would any program.
        let stop = signal::on_termination;
        match cli.command {
            Command::Run => serve::run(&cli.config, stop()?).await,
            Command::Web(options) => serve::web(&cli.config, options, stop()?).await,
            Command::Chat(options) => chat::run(&cli.config, options, stop()?).await,
            Command::Queries(options) => record::queries(&cli.config, options),
            Command::Stats(options) => stats::stats(&cli.config, options),
            Command::Answers(options) => answers::run(&cli.config, options).await,
            Command::Forget { user } => record::forget(&cli.config, &user),
            Command::Demo(options) => demo::run(options, stop()?).await,
        }
    });
    // A read of standard input cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_background();
    result
}
