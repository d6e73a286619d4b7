//! The `handraise` command: reads the arguments and the config, and calls a crate.

use std::{io::Write, process::ExitCode};

use clap::{CommandFactory, Parser};

use crate::{
    admin::{answers, conversations, copies, documents, quarantine, record, reload, stats},
    cli::{Cli, Command, output::print},
    client::{chat, mcp},
    config::{self, Mistake},
    eval,
    service::{serve, signal, web},
    setup::{demo, doctor, init},
};

/// Runs the command that the arguments name.
pub fn main() -> ExitCode {
    // A panic's message may quote people's words, and the log holds none.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        match tracing::enabled!(tracing::Level::ERROR) {
            true => tracing::error!("there is a bug at {place}. Please report it."),
            false => eprintln!("error: there is a bug. Please report it: {panic}"),
        }
    }));
    let Err(error) = run(Cli::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::from(if error.is::<Mistake>() { 2 } else { 1 })
}

fn run(cli: Cli) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        // Other commands need no orderly shutdown, so a signal ends them as it would any program.
        let stop = signal::on_termination;
        match cli.command {
            Command::Init(options) => init::run(&cli.config, options).await,
            Command::Doctor(options) => doctor::run(&cli.config, options, stop()?).await,
            Command::Run => serve::run(Some(cli.config.path()), || cli.config.load()).await,
            Command::Reload => reload::run(&cli.config).await,
            Command::Web(options) => web::run(&cli.config, options).await,
            Command::Mcp(options) => mcp::run(&cli.config, options, stop()?).await,
            Command::Chat(options) => chat::run(&cli.config, options, stop()?).await,
            Command::Queries(options) => record::queries(&cli.config, options),
            Command::Conversations(options) => conversations::run(&cli.config, options),
            Command::Eval(options) => eval::run(&cli.config, options, stop()?).await,
            Command::Stats(options) => stats::stats(&cli.config, options),
            Command::Answers(options) => answers::run(&cli.config, options).await,
            Command::Documents(options) => documents::run(&cli.config, options).await,
            Command::Forget { user } => record::forget(&cli.config, &user),
            Command::Quarantine(options) => quarantine::run(&cli.config, options),
            Command::Demo(options) => demo::run(options, stop()?).await,
            Command::Backup { path } => copies::back_up(&cli.config, &path),
            Command::Restore { path, .. } => copies::restore(&cli.config, path.as_deref()),
            Command::CopyStore { path } => copies::to_postgres(&cli.config, &path),
            Command::Notices => print(notices),
            Command::Schema => print(|out| Ok(writeln!(out, "{:#}", config::schema())?)),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "handraise", &mut script);
                print(|out| Ok(out.write_all(&script)?))
            }
        }
    });
    // A read of standard input cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn notices(out: &mut dyn Write) -> anyhow::Result<()> {
    writeln!(out, "[notices]")?;
    for (name, text) in handraise_core::notice::wording::Notices::defaults() {
        // JSON's strings are TOML's too, and stay on one line.
        writeln!(out, "{name} = {}", serde_json::Value::from(text))?;
    }
    Ok(())
}
