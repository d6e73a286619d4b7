//! The open connections of one server. Each is closed when its time is up. When there are too many,
//! a newcomer is never refused: the address that has the most gives one up.

use std::{collections::HashMap, net::IpAddr, time::Duration};

use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;

use super::Limits;

const WARN_EVERY: Duration = Duration::from_secs(60);

/// Of one address's connections, the least in this order is closed first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    WaitingForClient { since: Instant },
    Responding { since: Instant },
}

/// Lets a connection say how far it has come.
#[derive(Clone)]
pub(super) struct Progress(watch::Sender<Stage>);

impl Progress {
    pub fn request_is_whole(&self) {
        self.0.send_replace(Stage::Responding { since: Instant::now() });
    }

    pub fn response_is_ready(&self) {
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
    warned_at: Option<Instant>,
}

impl Connections {
    pub fn new(limits: Limits) -> Self {
        Self { limits, open: Vec::new(), warned_at: None }
    }

    /// Makes room if there is none, and runs the connection's work in a task.
    pub async fn admit<F>(&mut self, address: IpAddr, work: impl FnOnce(Progress) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.open.retain(|connection| !connection.task.is_finished());
        if self.open.len() >= self.limits.connections {
            self.close_one().await;
        }
        let (progress, stage) = watch::channel(Stage::WaitingForClient { since: Instant::now() });
        let (work, time_is_up) = (work(Progress(progress)), time_is_up(stage.clone(), self.limits));
        let task = tokio::spawn(async move {
            tokio::select! {
                () = work => {}
                () = time_is_up => {}
            }
        });
        self.open.push(Connection { address, stage, task: AbortOnDropHandle::new(task) });
    }

    /// Returns once its file is closed.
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

async fn time_is_up(mut stage: watch::Receiver<Stage>, limits: Limits) {
    loop {
        let deadline = match *stage.borrow_and_update() {
            Stage::WaitingForClient { since } => since + limits.client_time,
            Stage::Responding { since } => since + limits.server_time,
        };
        let Ok(Ok(())) = timeout_at(deadline, stage.changed()).await else { return };
    }
}
