//! `handraise chat`.

use std::io::{self, IsTerminal};

use anyhow::Result;
use handraise_chat_client::{Chat, Client};
use handraise_xmpp::Account;
use secrecy::SecretString;
use tokio_util::sync::CancellationToken;

use crate::{
    cli::{self, ConfigFlag},
    config::{self, Mistake},
    secret,
};

const PASSWORD_VARIABLE: &str = "HANDRAISE_PASSWORD";

pub fn on_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

pub async fn run(config: &ConfigFlag, options: cli::Chat, stop: CancellationToken) -> Result<()> {
    let server = config::server(config.load_if_any()?.as_ref(), &options.server)?;
    let password = password(&options)
        .map_err(|why| Mistake::usage(&format!("no password for {}: {why}", options.jid)))?;
    talk(Chat::new(Client::open(server, Account { jid: options.jid, password }), options.to), &stop)
        .await
}

pub async fn talk(mut chat: Chat, stop: &CancellationToken) -> Result<()> {
    let ended = match on_terminal() {
        true => stop.run_until_cancelled(handraise_chat_client::terminal(&mut chat)).await,
        false => stop.run_until_cancelled(handraise_chat_client::pipe(&mut chat)).await,
    };
    chat.close().await;
    Ok(ended.unwrap_or(Ok(()))?)
}

fn password(options: &cli::Chat) -> Result<SecretString, String> {
    match (&options.password_file, &options.password_env) {
        (Some(file), _) => secret::from_file(file),
        (_, Some(name)) => secret::from_variable(name),
        _ => match secret::from_variable(PASSWORD_VARIABLE) {
            Err(_) if io::stdin().is_terminal() => {
                let typed = rpassword::prompt_password(format!("Password for {}: ", options.jid));
                typed.map(Into::into).map_err(|error| error.to_string())
            }
            result => result,
        },
    }
}
