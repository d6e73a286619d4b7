//! One running agent: gathers what the link, the model and the clock bring, has the engine commit
//! it, and then does what the engine says. Whatever arrives during one commit shares the next.

mod acting;
mod clock;
mod long_reports;
mod reports;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use handraise_core::desk::{event::Event, quarantine::Subject};
use handraise_protocol::{BareJid, ConversationId, message::Incoming};
use handraise_store::{Store, StoreError, quarantine};
use handraise_xmpp::link::{self, ArchivePosition, Link, Receipt};
use handraise_xmpp::{Element, incoming};
use jiff::Timestamp;
use tokio::sync::{broadcast, watch};
use tokio::task::{AbortHandle, JoinError, JoinSet};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use self::clock::Clock;
use self::long_reports::LongReports;
use self::reports::{Report, Reports};
use super::{Assignment, Slot, State, resources::Resources, rooms::Rooms};
use crate::engine::{Batch, Effects, Engine, HistoryUpdate, Input};
use crate::metrics::{Metrics, labels};
use crate::{Error, Runtime};

const BATCH: usize = 256;
/// How long a delivery acknowledgement waits, so that it can share a commit with other work.
const DELIVERY_WAIT: Duration = Duration::from_millis(20);
/// An idle agent still looks at its store this often, for what an operator's command has left there.
const LONGEST_SLEEP: Duration = Duration::from_secs(2);
const STORE_PAUSE: Duration = Duration::from_secs(1);
/// With the time that the link and the console take to close, a stop takes under 10 seconds.
const DRAINING_TIME: Duration = Duration::from_secs(7);

struct Agent<'a> {
    slot: &'a Slot,
    metrics: &'a Metrics,
    history: &'a OnceLock<broadcast::Sender<HistoryUpdate>>,
    stop: &'a CancellationToken,
    link: Link,
    resources: Resources,
    reloads: watch::Receiver<Resources>,
    lease: Option<watch::Receiver<Instant>>,
    tools_running: usize,
    rooms: Rooms,
    /// Whether a call to embed saved questions is under way.
    is_embedding: bool,
    committer: Committer,
    /// The inputs for the next commit, and the receipt of the last stanza among them.
    batch: Batch,
    receipt: Option<Receipt>,
    calls: JoinSet<Input>,
    /// The model call under way for each conversation, by generation.
    model_calls: HashMap<ConversationId, (u64, AbortHandle)>,
    connection: Connection,
    wake_at: Option<Timestamp>,
    /// When the engine wants to look at its alerts.
    look_at: Option<Timestamp>,
    /// Whether the engine has more to do at once.
    has_more: bool,
    /// All that was sent before this time has been read from the link.
    caught_up_to: Option<Timestamp>,
    /// When the link was asked to catch up. It is cleared once the link has done so.
    catching_up_since: Option<Timestamp>,
    clock: Clock,
    reports: Reports,
    long_reports: LongReports,
}

#[derive(PartialEq)]
enum Connection {
    Starting,
    /// The agent is logged in, but answers may still be waiting on the server.
    Online,
    Settled,
    Offline,
}

pub(super) async fn run(
    runtime: &Runtime,
    slot: &Slot,
    assignment: Assignment,
) -> Result<(), Error> {
    let (Assignment { store, until, leaves }, mut reloads) =
        (assignment, slot.resources.subscribe());
    let (resources, stop) = (reloads.borrow_and_update().clone(), &leaves);
    slot.state.send_replace(State::NotReady("it is starting"));
    let engine = Engine::new(resources.rules.clone(), fastrand::Rng::new());
    let position = archive_position(&store, &slot.account.jid);
    let Some(position) = stop.run_until_cancelled(position).await.transpose()? else {
        return Ok(());
    };
    let link = Link::open_agent(runtime.server.clone(), slot.account.clone(), position);
    link.show(resources.profile.clone());
    let mut agent = Agent {
        slot,
        metrics: &runtime.metrics,
        history: &runtime.history,
        stop,
        link,
        resources,
        reloads,
        lease: until,
        tools_running: 0,
        rooms: Rooms::default(),
        is_embedding: false,
        committer: Committer { engine: Arc::new(Mutex::new(engine)), store },
        batch: Batch { inputs: vec![Event::Started.into()], ..Batch::default() },
        receipt: None,
        calls: JoinSet::new(),
        model_calls: HashMap::new(),
        connection: Connection::Starting,
        wake_at: None,
        look_at: None,
        has_more: false,
        caught_up_to: None,
        catching_up_since: None,
        clock: Clock::default(),
        reports: Reports::default(),
        long_reports: LongReports::new(runtime.location.clone()),
    };
    // Work still running at the deadline is cut off as in a crash, so there is one recovery path.
    let time_is_up = async {
        stop.cancelled().await;
        slot.state.send_replace(State::NotReady("it is stopping"));
        sleep(DRAINING_TIME).await;
    };
    let served = tokio::select! {
        served = agent.serve() => served,
        () = time_is_up => Ok(()),
    };
    agent.calls.shutdown().await;
    served?;
    let delivered =
        agent.batch.inputs.iter().filter_map(Input::delivered).chain(agent.link.close().await);
    let inputs = delivered.map(Input::Delivered).collect();
    let _ =
        timeout(STORE_PAUSE / 2, agent.committer.step(Batch { inputs, caught_up_to: None })).await;
    Ok(())
}

/// Reads how far the agent has read its archive, and keeps trying while the store is down.
async fn archive_position(
    store: &Arc<Mutex<Store>>,
    agent: &BareJid,
) -> Result<Option<ArchivePosition>, Error> {
    loop {
        let (store, agent) = (store.clone(), agent.clone());
        let read =
            move || store.lock().unwrap_or_else(PoisonError::into_inner).archive_position(&agent);
        match tokio::task::spawn_blocking(read).await? {
            Err(StoreError::Unavailable(_)) => sleep(STORE_PAUSE).await,
            position => return Ok(position?.map(ArchivePosition)),
        }
    }
}

impl Agent<'_> {
    /// Runs the agent. Told to stop, it takes no new message and waits for the calls under way.
    async fn serve(&mut self) -> Result<(), Error> {
        loop {
            let effects = self.commit().await?;
            // The process may have been paused since the commit.
            if self.lease.as_ref().is_some_and(|until| *until.borrow() <= Instant::now()) {
                return Err(StoreError::LeaseLost.into());
            }
            self.has_more = effects.has_more;
            self.long_reports.is_outdated |= effects.has_forgotten;
            effects.set_aside.iter().for_each(|subject| self.note_set_aside(subject));
            self.act(effects).await;
            if self.stop.is_cancelled() && self.tools_running == 0 && self.model_calls.is_empty() {
                return Ok(());
            }
            self.gather().await?;
        }
    }

    fn reload(&mut self) {
        let resources = self.reloads.borrow_and_update().clone();
        let mut engine = self.committer.engine.lock().unwrap_or_else(PoisonError::into_inner);
        engine.reconfigure(resources.rules.clone());
        self.link.show(resources.profile.clone());
        self.resources = resources;
        self.long_reports.is_outdated = true;
        self.batch.inputs.push(Event::Reloaded.into());
    }

    fn report(&self, has_store: bool) {
        let state = match self.connection {
            _ if self.stop.is_cancelled() => return,
            _ if !has_store => State::NotReady("its store takes no writes"),
            Connection::Starting | Connection::Offline => State::NotReady("it is not logged in"),
            Connection::Online | Connection::Settled => State::Ready,
        };
        self.slot.state.send_replace(state);
    }

    /// Waits for an input to commit, and then takes all other inputs that are ready.
    async fn gather(&mut self) -> Result<(), Error> {
        let until_look =
            |at: Timestamp| at.duration_since(Timestamp::now()).try_into().unwrap_or_default();
        let sleep = self.look_at.map_or(LONGEST_SLEEP, until_look).min(LONGEST_SLEEP);
        let (mut commit_at, is_stopping) = (Instant::now() + sleep, self.stop.is_cancelled());
        loop {
            if !self.has_news() {
                self.long_reports.start(&self.committer.engine, &self.resources.rules);
            }
            if self.has_news() || self.has_more || self.is_timer_due() || !self.reports.is_empty() {
                break;
            }
            let wake_at =
                self.catch_up_with_timer().map_or(commit_at, |timer| timer.min(commit_at));
            tokio::select! {
                biased;
                () = self.stop.cancelled(), if !is_stopping => break,
                Ok(()) = self.reloads.changed() => self.reload(),
                event = self.link.next() => {
                    self.take(event.map_err(|error| Error::Login { agent: self.slot.name.clone(), error })?);
                }
                Some(ended) = self.calls.join_next() => {
                    self.take_call_result(ended)?;
                    if is_stopping {
                        break;
                    }
                }
                Some(ended) = self.long_reports.running.join_next() => {
                    self.batch.inputs.extend(self.long_reports.finish(ended, &self.link));
                }
                () = sleep_until(wake_at) => if wake_at == commit_at {
                    break;
                },
            }
            if !self.batch.inputs.is_empty() || self.receipt.is_some() {
                commit_at = commit_at.min(Instant::now() + DELIVERY_WAIT);
            }
        }
        // A desk that is never idle still has its reloads and its timers.
        if self.reloads.has_changed().unwrap_or(false) {
            self.reload();
        }
        self.catch_up_with_timer();
        while self.batch.inputs.len() < BATCH
            && let Some(event) = self.link.try_next()
        {
            self.take(event);
        }
        self.batch.caught_up_to = self.caught_up_to;
        while let Some(ended) = self.calls.try_join_next() {
            self.take_call_result(ended)?;
        }
        if let Some(ended) = self.long_reports.running.try_join_next() {
            self.batch.inputs.extend(self.long_reports.finish(ended, &self.link));
        }
        let report = self.reports.next(self.has_news());
        self.batch.inputs.extend(report.map(Input::Stanza));
        let spent = self.resources.model.as_ref().map(|model| model.take_spent());
        self.batch.inputs.extend(spent.filter(|spent| !spent.is_empty()).map(Input::Spent));
        Ok(())
    }

    fn has_news(&self) -> bool {
        self.batch.inputs.iter().any(|input| !input.can_wait())
    }

    fn is_timer_due(&self) -> bool {
        self.wake_at.is_some_and(|at| Some(at) <= self.caught_up_to)
    }

    /// No deadline passes while an answer that was sent in time may be on its way, as after this
    /// process or its store has stood still. So when a timer's time has come, the link first makes
    /// a round trip to the server. Returns when that will be, if it is still to come.
    fn catch_up_with_timer(&mut self) -> Option<Instant> {
        let is_listening = self.connection == Connection::Settled && !self.stop.is_cancelled();
        let wake_at = self
            .wake_at
            .filter(|_| is_listening && self.catching_up_since.is_none() && !self.is_timer_due())?;
        let now = Timestamp::now();
        if wake_at <= now {
            self.catching_up_since = Some(now);
            self.link.catch_up();
            return None;
        }
        Some(Instant::now() + wake_at.duration_since(now).unsigned_abs().min(LONGEST_SLEEP))
    }

    fn take(&mut self, event: link::Event) {
        match event {
            // The server keeps it for the next start.
            link::Event::Stanza(..) | link::Event::ArchiveRead(_) if self.stop.is_cancelled() => {}
            link::Event::ArchiveRead(position) => {
                self.batch.inputs.push(Input::ArchiveRead(position))
            }
            link::Event::Stanza(stanza, receipt) => {
                self.watch_for_errors(&stanza);
                match Report::read(&stanza) {
                    None => self.batch.inputs.push(Input::Stanza(stanza)),
                    Some(report) => {
                        let line = match report.request.is_long_report() {
                            true => &mut self.long_reports.waiting,
                            false => &mut self.reports,
                        };
                        line.add(report, stanza).unwrap_or_else(|error| self.link.offer(error));
                    }
                }
                self.receipt = Some(receipt);
            }
            link::Event::Delivered(ticket) => self.batch.inputs.push(Input::Delivered(ticket)),
            link::Event::Online => {
                tracing::info!(
                    "agent \"{}\" is online as {}",
                    self.slot.name,
                    self.slot.account.jid
                );
                self.connection = Connection::Online;
                self.report(true);
            }
            link::Event::CaughtUp => {
                self.caught_up_to = self.catching_up_since.take().or(self.caught_up_to)
            }
            link::Event::Bound => self.batch.inputs.push(Event::NewSession.into()),
            link::Event::Settled => {
                self.connection = Connection::Settled;
                Rooms::join_again(&self.resources.profile, &self.link);
                self.batch.inputs.push(Event::Settled.into());
            }
            link::Event::Offline(why) => {
                if self.connection != Connection::Offline {
                    tracing::warn!(
                        "agent \"{}\" is waiting for the XMPP server: {why}",
                        self.slot.name
                    );
                }
                (self.connection, self.catching_up_since) = (Connection::Offline, None);
                self.report(true);
            }
        }
    }

    /// Logs a message that has come back, and joins a room again that has dropped the agent.
    fn watch_for_errors(&mut self, stanza: &Element) {
        let rules = &self.resources.rules;
        let error =
            (stanza.attr("type") == Some("error")).then(|| incoming::read(stanza, &rules.jid));
        let Some(error) = error.flatten() else { return };
        match &error {
            Incoming::Bounce { from, condition, .. } if condition == "resource-constraint" => {
                tracing::warn!(
                    "a message from {} to {from} bounced: {condition}. The server's store of offline messages for them is full.",
                    rules.jid
                )
            }
            Incoming::Bounce { from, condition, .. } => {
                tracing::warn!("a message from {} to {from} bounced: {condition}", rules.jid)
            }
            _ => {}
        }
        self.rooms.hear(&error, &self.resources, &self.link);
    }

    /// Logs a quarantined item, without the cause, which may quote people's words.
    fn note_set_aside(&self, subject: &Subject) {
        let (agent, (kind, name)) = (self.slot.name.as_str(), quarantine::kind_and_name(subject));
        tracing::error!(
            "agent \"{agent}\" could not handle the {kind} {name}, and has set it aside. `handraise quarantine` says why."
        );
        self.metrics.set_aside.get_or_create(&labels([("agent", agent), ("kind", kind)])).inc();
    }

    fn take_call_result(&mut self, ended: Result<Input, JoinError>) -> Result<(), Error> {
        let input = match ended {
            Err(error) if error.is_cancelled() => return Ok(()),
            ended => ended?,
        };
        if let Input::Event(Event::ModelReplied { conversation: id, generation, .. }) = &input
            && self.model_calls.get(id).is_some_and(|(current, _)| current == generation)
        {
            self.model_calls.remove(id);
        }
        match &input {
            // A tool that started now might be cut off. The model is called again at the next start.
            Input::Event(Event::ModelReplied { turn: Some(turn), .. })
                if self.stop.is_cancelled() && !turn.calls.is_empty() =>
            {
                return Ok(());
            }
            Input::Event(Event::ToolEnded { .. }) => self.tools_running -= 1,
            Input::Embedded(..) => self.is_embedding = false,
            _ => {}
        }
        self.batch.inputs.push(input);
        Ok(())
    }

    /// Tries until the batch is stored. Meanwhile nothing is read, and so nothing acknowledged.
    async fn commit(&mut self) -> Result<Effects, Error> {
        let mut batch = std::mem::take(&mut self.batch);
        let mut last_cause = None;
        loop {
            if let Some(by) = self.clock.jump() {
                tracing::warn!(
                    "the system's clock has been set by {by:#}, and every timer moves with it"
                );
                batch.inputs.insert(0, Event::ClockSet(by).into());
                (batch.caught_up_to, self.caught_up_to, self.catching_up_since) =
                    (None, None, None);
            }
            match self.committer.step(batch).await? {
                Ok(effects) => {
                    if last_cause.is_some() {
                        tracing::info!("the store takes writes again");
                        self.report(true);
                    }
                    return Ok(effects);
                }
                Err((StoreError::Unavailable(why), failed)) => {
                    // The first cause may be only a broken connection, and the next one why it stays so.
                    if last_cause.replace(why.clone()).is_none_or(|last| last != why) {
                        tracing::error!(
                            "cannot write to the store ({why}). Work waits until it can."
                        );
                    }
                    self.report(false);
                    batch = failed;
                    sleep(STORE_PAUSE).await;
                }
                Err((error, _)) => return Err(error.into()),
            }
        }
    }
}

/// Runs the engine off the async threads, since a commit waits for the disk.
#[derive(Clone)]
struct Committer {
    engine: Arc<Mutex<Engine>>,
    store: Arc<Mutex<Store>>,
}

impl Committer {
    /// Commits a batch. If that fails, the batch is returned with the error.
    async fn step(&self, batch: Batch) -> Result<Result<Effects, (StoreError, Batch)>, JoinError> {
        let Self { engine, store } = self.clone();
        let step = move || {
            // A panic rolls its transaction back, and the engine changes only after a commit.
            let mut engine = engine.lock().unwrap_or_else(PoisonError::into_inner);
            let mut store = store.lock().unwrap_or_else(PoisonError::into_inner);
            engine.step(&mut store, &batch, Timestamp::now()).map_err(|error| (error, batch))
        };
        tokio::task::spawn_blocking(step).await
    }
}
