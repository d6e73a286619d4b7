//! Starts every agent on one store, gives them a new config together or not at all, and stops them
//! all when one cannot go on.

mod agent;
mod equipment;
mod rooms;

use std::sync::{Arc, Mutex, PoisonError};

use handraise_xmpp::{Account, BareJid, LoginError, Server};
use tokio::{
    sync::{mpsc, watch},
    task::{JoinError, JoinSet},
};
use tokio_util::sync::CancellationToken;

use self::equipment::{Equipment, equip};
use crate::{
    metrics::{Metrics, labels},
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
    #[error("it adds, removes or renames an agent or changes its address, which takes a restart.")]
    OtherAgents,
    #[error("an agent stopped unexpectedly ({0}). Please report this as a bug.")]
    Crashed(#[from] JoinError),
}

/// The agents of one config.
pub struct Runtime {
    server: Server,
    shared: Shared,
    seats: Vec<Seat>,
}

/// What all agents of a process work with.
#[derive(Clone)]
struct Shared {
    store: Arc<Mutex<dyn Store>>,
    metrics: Arc<Metrics>,
}

/// What stays of an agent whatever its config.
struct Seat {
    name: String,
    account: Account,
    /// Why it cannot work just now, if it cannot.
    trouble: watch::Sender<Option<&'static str>>,
    reload: mpsc::Sender<Equipment>,
    /// Taken when it starts.
    reloads: Mutex<Option<mpsc::Receiver<Equipment>>>,
}

impl Runtime {
    /// Opens the store, starts MCP servers and checks the models' keys. Nobody logs in yet.
    pub async fn prepare(settings: Settings) -> Result<Self, Error> {
        let store = Arc::new(Mutex::new(Sqlite::open(&settings.store)?));
        let seats = settings.agents.iter().map(|agent| {
            let (reload, reloads) = mpsc::channel(1);
            Seat {
                name: agent.name.clone(),
                account: Account { jid: agent.rules.jid.clone(), password: agent.password.clone() },
                trouble: watch::Sender::new(Some("it is starting")),
                reload,
                reloads: Mutex::new(Some(reloads)),
            }
        });
        let shared = Shared { store, metrics: Arc::default() };
        let runtime = Self { server: settings.server.clone(), shared, seats: seats.collect() };
        runtime.reload(settings).await?;
        Ok(runtime)
    }

    /// Runs every agent until `stop` is cancelled, or one of them cannot go on.
    pub async fn run(self: &Arc<Self>, stop: &CancellationToken) -> Result<(), Error> {
        let (stop, mut agents) = (stop.child_token(), JoinSet::new());
        for seat in 0..self.seats.len() {
            let (runtime, stop) = (self.clone(), stop.clone());
            agents.spawn(async move { agent::run(&runtime, &runtime.seats[seat], &stop).await });
        }
        let mut result = Ok(());
        while let Some(ended) = agents.join_next().await {
            result = result.and(ended.unwrap_or_else(|crash| Err(crash.into())));
            stop.cancel();
        }
        result
    }

    /// Has every agent go on with these settings, or fails and changes nothing. Their server, store
    /// and passwords stay as they were.
    pub async fn reload(&self, settings: Settings) -> Result<(), Error> {
        let own = self.seats.iter().map(|seat| (&seat.name, &seat.account.jid));
        if !own.eq(settings.agents.iter().map(|agent| (&agent.name, &agent.rules.jid))) {
            return Err(Error::OtherAgents);
        }
        for (seat, equipment) in
            self.seats.iter().zip(equip(settings.agents, &self.shared.metrics).await?)
        {
            // An agent that has stopped says why by itself.
            let _ = seat.reload.send(equipment).await;
        }
        Ok(())
    }

    /// Returns once every agent has been able to work.
    pub async fn is_up(&self) {
        for seat in &self.seats {
            let _ = seat.trouble.subscribe().wait_for(Option::is_none).await;
        }
    }

    /// A line for each agent that cannot work just now.
    pub fn troubles(&self) -> Vec<String> {
        let line = |seat: &Seat| {
            seat.trouble.borrow().map(|why| format!("agent \"{}\": {why}", seat.name))
        };
        self.seats.iter().filter_map(line).collect()
    }

    /// In the OpenMetrics text format. It waits for the store, so call it where that may be done.
    pub fn metrics(&self) -> String {
        let Shared { store, metrics } = &self.shared;
        let mut store = store.lock().unwrap_or_else(PoisonError::into_inner);
        metrics.open_queries.clear();
        for Seat { name, account: Account { jid, .. }, trouble, .. } in &self.seats {
            let agent = labels([("agent", name)]);
            metrics.ready.get_or_create(&agent).set(trouble.borrow().is_none().into());
            let Some((open, unsent)) = backlog(&mut *store, jid) else { continue };
            metrics.unsent.get_or_create(&agent).set(unsent);
            for (team, count) in open {
                metrics
                    .open_queries
                    .get_or_create(&labels([("agent", name), ("team", &team)]))
                    .set(count);
            }
        }
        metrics.text()
    }
}

fn backlog(store: &mut dyn Store, agent: &BareJid) -> Option<(Vec<(String, i64)>, i64)> {
    store.begin(agent).ok().map(|transaction| transaction.backlog())
}
