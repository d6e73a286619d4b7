//! Starts every agent on one store, gives them a new config together or not at all, and stops them
//! all when one cannot go on.

mod agent;
mod gauges;
mod replica;
pub(crate) mod resources;
mod rooms;
mod sharing;

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use handraise_store::{Database, Location, OpenMode, Store, StoreError};
use handraise_xmpp::{Account, LoginError, Server};
use tokio::sync::{broadcast, watch};
use tokio::task::{JoinError, JoinSet, spawn_blocking};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use self::gauges::Gauges;
use self::resources::{Resources, load};
use crate::documents::Libraries;
use crate::{
    AgentSettings, HistoryUpdate, Settings, metrics::Metrics, model::ModelError,
    toolbox::ToolboxError,
};

/// How many steps of history wait for a listener before it misses some.
const HISTORY_BACKLOG: usize = 4_096;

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
    #[error(transparent)]
    Library(#[from] crate::documents::LibraryError),
    #[error("[embeddings]: {0}")]
    Embeddings(ModelError),
    #[error("it adds, removes or renames an agent or changes its address, which takes a restart.")]
    OtherAgents,
    #[error("an agent stopped unexpectedly ({0}). Please report this as a bug.")]
    Crashed(#[from] JoinError),
}

/// The agents of one config.
pub struct Runtime {
    server: Server,
    location: Location,
    storage: Storage,
    gauges: Gauges,
    metrics: Arc<Metrics>,
    /// It is made when a program first listens.
    history: OnceLock<broadcast::Sender<HistoryUpdate>>,
    slots: Vec<Slot>,
}

enum Storage {
    /// Only this process uses the store, and its agents take turns on one connection.
    Own(Arc<Mutex<Store>>),
    /// Replicas share the database, and each lease has its own connection.
    Shared(Box<Database>),
}

/// The state of an agent that outlives reloads and moves between replicas.
struct Slot {
    name: String,
    account: Account,
    state: watch::Sender<State>,
    resources: watch::Sender<Resources>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Ready,
    /// The agent cannot work just now, for this reason.
    NotReady(&'static str),
    /// Another replica runs the agent.
    Elsewhere,
}

/// One period in which this process runs an agent.
struct Assignment {
    store: Arc<Mutex<Store>>,
    /// When the lease ends, if there are replicas. No other replica runs the agent before then.
    until: Option<watch::Receiver<Instant>>,
    leaves: CancellationToken,
}

impl Runtime {
    /// Opens the store, starts MCP servers and checks the models' keys. Nobody logs in yet.
    pub async fn prepare(settings: Settings) -> Result<Self, Error> {
        let (server, location) = (settings.server.clone(), settings.store.clone());
        let store = wait_for_store(&location, &settings.agents).await?;
        let storage = match &location {
            Location::Sqlite(_) => Storage::Own(Arc::new(Mutex::new(store))),
            Location::Postgres(database) => Storage::Shared(database.clone()),
        };
        let account = |agent: &AgentSettings| Account {
            jid: agent.rules.jid.clone(),
            password: agent.password.clone(),
        };
        let accounts: Vec<_> =
            settings.agents.iter().map(|agent| (agent.name.clone(), account(agent))).collect();
        let metrics = Arc::default();
        let loaded = load(settings, &location, &Libraries::default(), &metrics).await?;
        let slots = accounts.into_iter().zip(loaded).map(|((name, account), resources)| Slot {
            name,
            account,
            state: watch::Sender::new(State::NotReady("it is starting")),
            resources: watch::Sender::new(resources),
        });
        let gauges = Gauges::new(location.clone());
        Ok(Self {
            server,
            location,
            storage,
            gauges,
            slots: slots.collect(),
            metrics,
            history: OnceLock::new(),
        })
    }

    /// Runs its agents until `stop` is cancelled, or one of them cannot go on.
    pub async fn run(self: &Arc<Self>, stop: &CancellationToken) -> Result<(), Error> {
        let (stop, mut agents) = (stop.child_token(), JoinSet::new());
        let store = match &self.storage {
            Storage::Own(store) => store,
            Storage::Shared(database) => return replica::run(self, database, &stop).await,
        };
        for slot in 0..self.slots.len() {
            let (runtime, assignment) = (
                self.clone(),
                Assignment { store: store.clone(), until: None, leaves: stop.clone() },
            );
            agents
                .spawn(async move { agent::run(&runtime, &runtime.slots[slot], assignment).await });
        }
        let mut result = Ok(());
        while let Some(ended) = agents.join_next().await {
            result = result.and(ended.unwrap_or_else(|crash| Err(crash.into())));
            stop.cancel();
        }
        result
    }

    /// Has every agent go on with these settings, or fails and changes nothing. Their server, store
    /// and XMPP passwords stay as they were. Dropping it before it ends changes nothing either.
    pub async fn reload(&self, settings: Settings) -> Result<(), Error> {
        let own = self.slots.iter().map(|slot| (&slot.name, &slot.account.jid));
        if !own.eq(settings.agents.iter().map(|agent| (&agent.name, &agent.rules.jid))) {
            return Err(Error::OtherAgents);
        }
        let earlier = self.slots.first().map(|slot| slot.resources.borrow().libraries.clone());
        let (earlier, store) = (earlier.unwrap_or_default(), settings.store.clone());
        let loaded = load(settings, &self.location, &earlier, &self.metrics).await?;
        for (slot, resources) in self.slots.iter().zip(loaded) {
            slot.resources.send_replace(resources);
        }
        if let (Storage::Shared(own), Location::Postgres(newer)) = (&self.storage, &store) {
            own.take_password_from(newer);
        }
        Ok(())
    }

    /// Returns once every agent has been able to work.
    pub async fn is_up(&self) {
        for slot in &self.slots {
            let _ = slot.state.subscribe().wait_for(|state| *state == State::Ready).await;
        }
    }

    /// Each step that this process commits from now on.
    pub fn history(&self) -> broadcast::Receiver<HistoryUpdate> {
        self.history.get_or_init(|| broadcast::Sender::new(HISTORY_BACKLOG)).subscribe()
    }

    /// A line for each agent that cannot work just now.
    pub fn troubles(&self) -> Vec<String> {
        // An agent finds this out at its next commit. If one is under way, the store is locked.
        let is_lost = match &self.storage {
            Storage::Own(store) => store.try_lock().is_ok_and(|store| store.check().is_err()),
            Storage::Shared(_) => false,
        };
        let line = |slot: &Slot| match *slot.state.borrow() {
            _ if is_lost => {
                Some(format!("agent \"{}\": its store's file is gone or was replaced", slot.name))
            }
            State::NotReady(why) => Some(format!("agent \"{}\": {why}", slot.name)),
            _ => None,
        };
        self.slots.iter().filter_map(line).collect()
    }

    /// Renders the metrics as OpenMetrics text. It blocks on the store.
    pub fn metrics(&self) -> String {
        self.gauges.set(&self.slots, &self.metrics);
        self.metrics.text()
    }
}

/// Opens the store, and keeps trying while its database is down.
async fn wait_for_store(location: &Location, agents: &[AgentSettings]) -> Result<Store, Error> {
    let mut has_said = false;
    loop {
        let location = location.clone();
        let agents: Vec<_> = agents.iter().map(|agent| agent.rules.jid.clone()).collect();
        let open = move || {
            let mut store = Store::open(&location, OpenMode::Run)?;
            agents
                .iter()
                .try_for_each(|agent| store.register_agent(agent).map(drop))
                .map(|()| store)
        };
        match spawn_blocking(open).await? {
            Err(StoreError::Unavailable(why)) if !std::mem::replace(&mut has_said, true) => {
                tracing::warn!("{why} It is tried until it is up.")
            }
            Err(StoreError::Unavailable(_)) => sleep(Duration::from_millis(500)).await,
            opened => return Ok(opened?),
        }
    }
}
