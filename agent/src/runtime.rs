//! Starts every agent on one store, and stops them all when one cannot go on.

mod agent;

use std::sync::{Arc, Mutex};

use handraise_xmpp::LoginError;
use tokio::{
    sync::mpsc,
    task::{JoinError, JoinSet},
};
use tokio_util::sync::CancellationToken;

use crate::{
    model::ModelError,
    settings::Settings,
    store::{Sqlite, Store, StoreError},
    toolbox::ToolboxError,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("agent \"{agent}\": {error}")]
    Login { agent: String, error: LoginError },
    #[error("agent \"{agent}\": {error}")]
    Model { agent: String, error: ModelError },
    #[error("agent \"{agent}\": {error}")]
    Tools { agent: String, error: ToolboxError },
    #[error("an agent stopped unexpectedly ({0}). Please report this as a bug.")]
    Crashed(#[from] JoinError),
}

/// Runs every agent until `stop` is cancelled, or one of them cannot go on.
/// Calls `online` once all have logged in.
pub async fn run(
    settings: Settings,
    stop: CancellationToken,
    online: impl FnOnce(),
) -> Result<(), Error> {
    let store: Arc<Mutex<dyn Store>> = Arc::new(Mutex::new(Sqlite::open(&settings.store)?));
    let stop = stop.child_token();
    let mut offline = settings.agents.len();
    let (logged_in, mut logins) = mpsc::channel(offline.max(1));
    let mut agents = JoinSet::new();
    for agent in settings.agents {
        let server = settings.server.clone();
        agents.spawn(agent::run(agent, server, store.clone(), logged_in.clone(), stop.clone()));
    }
    let (mut online, mut result) = (Some(online), Ok(()));
    loop {
        tokio::select! {
            Some(()) = logins.recv(), if offline > 0 => {
                offline -= 1;
                if let Some(online) = online.take_if(|_| offline == 0) {
                    online();
                }
            }
            ended = agents.join_next() => {
                let Some(ended) = ended else { return result };
                result = result.and(ended.unwrap_or_else(|crash| Err(crash.into())));
                stop.cancel();
            }
        }
    }
}
