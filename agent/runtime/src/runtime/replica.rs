//! One of several processes on a PostgreSQL store. It runs its share of the agents, takes those of a
//! replica that has died, and drops its own before anyone else may take them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use handraise_protocol::console::LEASE;
use handraise_store::{Database, Store, StoreError};
use handraise_xmpp::LoginError;
use tokio::sync::watch;
use tokio::task::{JoinError, JoinHandle, JoinSet, spawn_blocking};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::sharing::{Balancer, Moves};
use super::{Assignment, State, agent};
use crate::{Error, Runtime};

const HEARTBEAT: Duration = Duration::from_millis(500);
/// A replica treats its lease as ending this much earlier than the other replicas do.
const MARGIN: Duration = Duration::from_secs(1);

struct Replica<'a> {
    runtime: &'a Arc<Runtime>,
    stop: &'a CancellationToken,
    balancer: Arc<Mutex<Balancer>>,
    /// The time until which this replica's leases are certain to hold.
    until: watch::Sender<Instant>,
    /// The running agents, by position in the config, each with the token that stops it.
    running: HashMap<usize, CancellationToken>,
    tasks: JoinSet<(usize, Result<(), Error>)>,
    /// Why the last heartbeat failed, if it did.
    last_failure: Option<String>,
}

pub(super) async fn run(
    runtime: &Arc<Runtime>,
    database: &Database,
    stop: &CancellationToken,
) -> Result<(), Error> {
    let agents = runtime.slots.iter().map(|slot| slot.account.jid.clone()).collect();
    let mut replica = Replica {
        runtime,
        stop,
        balancer: Arc::new(Mutex::new(Balancer::new(database, agents))),
        until: watch::Sender::new(Instant::now()),
        running: HashMap::new(),
        tasks: JoinSet::new(),
        last_failure: None,
    };
    let mut result = Ok(());
    while !(stop.is_cancelled() && replica.tasks.is_empty()) {
        replica.heartbeat().await?;
        replica.report();
        tokio::select! {
            () = sleep(HEARTBEAT) => {}
            Some(ended) = replica.tasks.join_next() => {
                let (slot, ended) = ended?;
                replica.running.remove(&slot);
                ended.is_err().then(|| stop.cancel());
                result = result.and(ended);
            }
        }
    }
    // If this fails, the other replicas wait for the lease to expire.
    let _ = timeout(HEARTBEAT, replica.share(Balancer::leave)).await;
    result
}

impl Replica<'_> {
    /// Runs the work off the async threads, since it blocks on the database.
    fn share<T: Send + 'static>(
        &self,
        step: impl FnOnce(&mut Balancer) -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let balancer = self.balancer.clone();
        spawn_blocking(move || step(&mut balancer.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    async fn heartbeat(&mut self) -> Result<(), JoinError> {
        let (began, takes) = (Instant::now(), !self.stop.is_cancelled());
        let running = Vec::from_iter(self.running.keys().copied());
        let moves = self.share(move |balancer| balancer.heartbeat(&running, takes)).await?;
        let failure = moves.as_ref().err().map(StoreError::to_string);
        let is_known = failure == self.last_failure;
        self.last_failure = failure;
        match moves {
            Ok(Moves { taken, to_give }) => {
                self.until.send_replace(began + LEASE - MARGIN);
                to_give.and_then(|slot| self.running.get(&slot)).inspect(|leaves| leaves.cancel());
                taken.into_iter().for_each(|(slot, store)| self.start(slot, store));
            }
            Err(_) if is_known => {}
            Err(error) => tracing::error!("this replica cannot renew its leases: {error}"),
        }
        Ok(())
    }

    fn start(&mut self, slot: usize, store: Store) {
        let assignment = Assignment {
            store: Arc::new(Mutex::new(store)),
            until: Some(self.until.subscribe()),
            leaves: self.running.entry(slot).or_insert(self.stop.child_token()).clone(),
        };
        self.tasks.spawn(hold(self.runtime.clone(), slot, assignment));
    }

    /// Sets the state of the agents that this replica does not run. Running ones set their own.
    fn report(&self) {
        let state = match self.last_failure.is_some() {
            true => State::NotReady("its store cannot be reached"),
            false => State::Elsewhere,
        };
        let slots = self.runtime.slots.iter().enumerate();
        for (_, slot) in slots.filter(|(at, _)| !self.running.contains_key(at)) {
            slot.state.send_replace(state);
        }
    }
}

/// Runs an agent while its lease holds. Losing the lease stops it as a crash would, without an error.
async fn hold(
    runtime: Arc<Runtime>,
    at: usize,
    assignment: Assignment,
) -> (usize, Result<(), Error>) {
    let (slot, until) = (&runtime.slots[at], assignment.until.clone());
    tracing::info!("this replica takes agent \"{}\"", slot.name);
    let lapses = async {
        while let Some(end) =
            until.as_ref().map(|until| *until.borrow()).filter(|end| *end > Instant::now())
        {
            sleep_until(end).await;
        }
    };
    let ended = tokio::select! {
        biased;
        () = lapses => Err(StoreError::LeaseLost.into()),
        ended = agent::run(&runtime, slot, assignment) => ended,
    };
    match ended {
        Err(
            error @ (Error::Store(StoreError::LeaseLost)
            | Error::Login { error: LoginError::Conflict(_), .. }),
        ) => {
            tracing::warn!("this replica drops agent \"{}\": {error}", slot.name);
            slot.state.send_replace(State::Elsewhere);
            // Wait longer after a failed login, so as not to fight another user of the account.
            sleep(if matches!(error, Error::Login { .. }) { LEASE / 3 } else { Duration::ZERO })
                .await;
            (at, Ok(()))
        }
        ended => (
            at,
            ended.inspect(|()| tracing::info!("this replica hands over agent \"{}\"", slot.name)),
        ),
    }
}
