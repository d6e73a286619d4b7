//! `handraise reload`.

use anyhow::{Result, bail, ensure};
use handraise_protocol::text::harmless;

use crate::cli::ConfigFlag;
use crate::service::reloading::{self, Outcome};

pub async fn run(config: &ConfigFlag) -> Result<()> {
    let outcomes = reloading::ask_all(config.path()).await?;
    ensure!(
        !outcomes.is_empty(),
        "no Handraise on this machine runs with {}. Name the config that it was started with in --config.",
        config.path().display()
    );
    let mut is_refused = false;
    for outcome in outcomes {
        match outcome {
            Outcome::Taken { needs_restart } => {
                println!("The config is reloaded.");
                for key in needs_restart {
                    println!("The change to `{}` takes a restart.", harmless(&key));
                }
            }
            Outcome::Refused { why } => {
                is_refused = true;
                eprintln!("{}", harmless(&why));
            }
        }
    }
    if is_refused {
        bail!("the new config is refused, and the old one stays.");
    }
    Ok(())
}
