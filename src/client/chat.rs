//! `handraise chat`.

use std::io::{self, IsTerminal};

use anyhow::Result;
use handraise_chat_client::{Chat, Client};
use tokio_util::sync::CancellationToken;

use crate::cli::{ConfigFlag, Login};

pub fn on_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

pub async fn run(config: &ConfigFlag, login: Login, stop: CancellationToken) -> Result<()> {
    let (server, account, agent) = login.read(config, true)?;
    talk(Chat::new(Client::open(server, account), agent), &stop).await
}

pub async fn talk(mut chat: Chat, stop: &CancellationToken) -> Result<()> {
    let ended = match on_terminal() {
        true => stop.run_until_cancelled(handraise_chat_client::terminal(&mut chat)).await,
        false => stop.run_until_cancelled(handraise_chat_client::pipe(&mut chat)).await,
    };
    chat.close().await;
    Ok(ended.unwrap_or(Ok(()))?)
}
