//! One of several processes on a PostgreSQL store. It runs its share of the agents, takes those of a
//! replica that has died, and drops its own before anyone else may take them.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use handraise_xmpp::{BareJid, LoginError};
use tokio::{
    sync::watch,
    task::{JoinSet, spawn_blocking},
    time::{Instant, sleep, sleep_until},
};
use tokio_util::sync::CancellationToken;

use super::{Error, Runtime, State, Tenure, agent};
use crate::store::{Database, Holder, LEASE, Leases, Store, StoreError};

const BEAT: Duration = Duration::from_millis(500);
/// It counts on its lease for this much less than the others wait.
const MARGIN: Duration = Duration::from_secs(1);
/// An agent that is free for so many beats is taken whatever the shares, since no other may know it.
const ORPHANED: u32 = 4;

/// What a beat has found, by the agents' places in the config.
#[derive(Default)]
struct Moves {
    taken: Vec<(usize, Store)>,
    to_give: Option<usize>,
}

struct Sharer {
    leases: Leases,
    agents: Vec<BareJid>,
    free_for: Vec<u32>,
}

impl Sharer {
    fn beat(&mut self, running: &[usize], takes: bool) -> Result<Moves, StoreError> {
        let (others, all, mut moves) =
            (self.leases.renew(takes)?, self.leases.all()?, Moves::default());
        let share = self.agents.len().div_ceil(others.len() + 1);
        for (seat, jid) in
            self.agents.iter().enumerate().filter(|(seat, _)| !running.contains(seat))
        {
            let Some(lease) = all.iter().find(|lease| lease.agent == jid.as_str()) else {
                continue;
            };
            self.free_for[seat] =
                if lease.holder == Holder::Nobody { self.free_for[seat] + 1 } else { 0 };
            let has_room =
                running.len() + moves.taken.len() < share || self.free_for[seat] > ORPHANED;
            match lease.holder {
                Holder::This => self.leases.release(jid)?,
                Holder::Nobody if takes && has_room => {
                    moves.taken.extend(
                        self.leases
                            .take(jid, lease.epoch)?
                            .map(|epoch| (seat, self.leases.store(seat, epoch))),
                    );
                }
                _ => {}
            }
        }
        let holds = |other: &String| {
            all.iter().filter(|lease| lease.holder == Holder::Other(other.clone())).count()
        };
        if running.len() > share && others.iter().any(|other| holds(other) < share) {
            moves.to_give = running.iter().copied().min();
        }
        Ok(moves)
    }
}

pub(super) async fn run(
    runtime: &Arc<Runtime>,
    database: &Database,
    stop: &CancellationToken,
) -> Result<(), Error> {
    let agents: Vec<_> = runtime.seats.iter().map(|seat| seat.account.jid.clone()).collect();
    let sharer = Arc::new(Mutex::new(Sharer {
        leases: Leases::new(database),
        free_for: vec![0; agents.len()],
        agents,
    }));
    let (until, mut tasks) = (watch::Sender::new(Instant::now()), JoinSet::new());
    let (mut running, mut result, mut is_cut_off) =
        (HashMap::<usize, CancellationToken>::new(), Ok(()), false);
    while !(stop.is_cancelled() && tasks.is_empty()) {
        let (began, seats, takes, own) = (
            Instant::now(),
            Vec::from_iter(running.keys().copied()),
            !stop.is_cancelled(),
            sharer.clone(),
        );
        let beat = spawn_blocking(move || {
            own.lock().unwrap_or_else(PoisonError::into_inner).beat(&seats, takes)
        });
        match beat.await? {
            Ok(moves) => {
                until.send_replace(began + LEASE - MARGIN);
                moves.to_give.and_then(|seat| running.get(&seat)).inspect(|leaves| leaves.cancel());
                for (seat, store) in moves.taken {
                    let leaves = running.entry(seat).or_insert(stop.child_token()).clone();
                    tasks.spawn(hold(
                        runtime.clone(),
                        seat,
                        Tenure {
                            store: Arc::new(Mutex::new(store)),
                            until: Some(until.subscribe()),
                            leaves,
                        },
                    ));
                }
                is_cut_off = false;
            }
            Err(error) if !std::mem::replace(&mut is_cut_off, true) => {
                tracing::error!("this replica cannot renew its leases: {error}")
            }
            Err(_) => {}
        }
        for (_, seat) in
            runtime.seats.iter().enumerate().filter(|(seat, _)| !running.contains_key(seat))
        {
            seat.state.send_replace(if is_cut_off {
                State::Trouble("its store cannot be reached")
            } else {
                State::Elsewhere
            });
        }
        tokio::select! {
            () = sleep(BEAT) => {}
            Some(ended) = tasks.join_next() => {
                let (seat, ended) = ended?;
                running.remove(&seat);
                ended.is_err().then(|| stop.cancel());
                result = result.and(ended);
            }
        }
    }
    let leave = spawn_blocking(move || {
        sharer.lock().unwrap_or_else(PoisonError::into_inner).leases.leave()
    });
    // Without it the others wait for the lease's end.
    let _ = tokio::time::timeout(BEAT, leave).await;
    result
}

/// Runs an agent for as long as its lease is sure. Losing that is as a crash, and no failure.
async fn hold(runtime: Arc<Runtime>, at: usize, tenure: Tenure) -> (usize, Result<(), Error>) {
    let (seat, until) = (&runtime.seats[at], tenure.until.clone());
    tracing::info!("this replica takes agent \"{}\"", seat.name);
    let lapses = async {
        while let Some(end) =
            until.as_ref().map(|until| *until.borrow()).filter(|end| *end > Instant::now())
        {
            sleep_until(end).await;
        }
    };
    let ended = tokio::select! {
        biased;
        () = lapses => Err(StoreError::Deposed.into()),
        ended = agent::run(&runtime, seat, tenure) => ended,
    };
    match ended {
        Err(
            error @ (Error::Store(StoreError::Deposed)
            | Error::Login { error: LoginError::Conflict(_), .. }),
        ) => {
            tracing::warn!("this replica drops agent \"{}\": {error}", seat.name);
            seat.state.send_replace(State::Elsewhere);
            // If it is a stranger that uses the account, this must not become a fight.
            sleep(if matches!(error, Error::Login { .. }) { LEASE / 3 } else { Duration::ZERO })
                .await;
            (at, Ok(()))
        }
        ended => (at, ended),
    }
}
