//! The open connections of one server. Each is closed when it times out. At the limit, a new
//! connection is still accepted, and one is closed from the address that has the most.

use std::{collections::HashMap, net::IpAddr, time::Duration};

use futures_util::future::BoxFuture;
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;

use super::Limits;

const WARN_EVERY: Duration = Duration::from_secs(60);

/// Among one address's connections, the one whose stage sorts first is closed first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    WaitingForClient { since: Instant },
    Responding { until: Instant },
}

/// A connection reports its stage through this, which restarts its timeout.
#[derive(Clone)]
pub(super) struct Progress(watch::Sender<Stage>);

impl Progress {
    pub fn responding_for(self, time: Duration) -> Responding {
        self.0.send_replace(Stage::Responding { until: Instant::now() + time });
        Responding(self.0)
    }
}

/// Dropping it says that the response is ready, and the client's time starts again.
pub(super) struct Responding(watch::Sender<Stage>);

impl Drop for Responding {
    fn drop(&mut self) {
        self.0.send_replace(Stage::WaitingForClient { since: Instant::now() });
    }
}

struct Connection {
    address: IpAddr,
    stage: watch::Receiver<Stage>,
    task: AbortOnDropHandle<()>,
}

pub(super) struct Connections {
    limits: Limits,
    open: Vec<Connection>,
    /// How many were left when those that had ended were last taken out.
    left_open: usize,
    warned_at: Option<Instant>,
}

impl Connections {
    pub fn new(limits: Limits) -> Self {
        Self { limits, open: Vec::new(), left_open: 0, warned_at: None }
    }

    /// Runs a new connection in a task. At the limit, it first closes another one.
    pub async fn admit(
        &mut self,
        address: IpAddr,
        work: impl FnOnce(Progress) -> BoxFuture<'static, ()>,
    ) {
        if self.open.len() >= self.limits.connections.min(self.left_open + self.left_open / 16) {
            self.open.retain(|connection| !connection.task.is_finished());
            self.left_open = self.open.len();
        }
        if self.open.len() >= self.limits.connections {
            self.close_one().await;
        }
        let (progress, stage) = watch::channel(Stage::WaitingForClient { since: Instant::now() });
        let (work, watched, client_time) =
            (work(Progress(progress)), stage.clone(), self.limits.client_time);
        let task = tokio::spawn(async move {
            tokio::select! {
                () = work => {}
                () = timed_out(watched, client_time) => {}
            }
        });
        self.open.push(Connection { address, stage, task: AbortOnDropHandle::new(task) });
    }

    /// Closes one connection, and returns once its file descriptor is free.
    async fn close_one(&mut self) {
        let mut counts = HashMap::<_, usize>::new();
        for connection in &self.open {
            *counts.entry(connection.address).or_default() += 1;
        }
        let most = counts.values().max();
        let of_the_greediest =
            self.open.iter().enumerate().filter(|(_, open)| counts.get(&open.address) == most);
        let Some((index, _)) = of_the_greediest.min_by_key(|(_, open)| *open.stage.borrow()) else {
            return;
        };
        let Connection { address, task, .. } = self.open.swap_remove(index);
        if self.warned_at.is_none_or(|at| at.elapsed() >= WARN_EVERY) {
            self.warned_at = Some(Instant::now());
            tracing::warn!(
                "{} HTTP connections are open, which is the limit, so some from {address} are being closed to make room",
                self.limits.connections
            );
        }
        task.abort();
        let _ = task.await;
    }
}

async fn timed_out(mut stage: watch::Receiver<Stage>, client_time: Duration) {
    loop {
        let deadline = match *stage.borrow_and_update() {
            Stage::WaitingForClient { since } => since + client_time,
            Stage::Responding { until } => until,
        };
        let Ok(Ok(())) = timeout_at(deadline, stage.changed()).await else { return };
    }
}
