//! One running agent: gathers what the link, the model and the clock bring, has the engine commit
//! it, and then does what the engine says. Whatever arrives during one commit shares the next.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use handraise_xmpp::{
    Account, BareJid, Element, Server, console,
    incoming::Incoming,
    iq,
    link::{self, Link, Receipt, Role},
};
use jiff::Timestamp;
use tokio::{
    sync::mpsc,
    task::{AbortHandle, JoinError, JoinSet},
    time::{Instant, sleep, sleep_until},
};
use tokio_util::sync::CancellationToken;

use super::Error;
use crate::{
    conversation::Key,
    desk::{Event, Task},
    engine::{Acts, Batch, Engine},
    model::{Embedder, Model, ModelError},
    prompt,
    settings::{AgentSettings, ModelSettings, Rules},
    store::{Store, StoreError},
    toolbox::Toolbox,
};

const BATCH: usize = 256;
/// How long the news of a delivery waits for a commit to share.
const DELIVERY_WAIT: Duration = Duration::from_millis(20);
/// The wall clock can jump, and timers are set by it.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
const STORE_PAUSE: Duration = Duration::from_secs(1);

struct Agent {
    name: String,
    jid: BareJid,
    link: Link,
    model: Option<Arc<Model>>,
    embedder: Option<Arc<Embedder>>,
    /// Whether saved questions are with the embeddings model.
    is_embedding: bool,
    toolbox: Arc<Toolbox>,
    committer: Committer,
    /// The next commit, and the last stanza that is in it.
    batch: Batch,
    receipt: Option<Receipt>,
    calls: JoinSet<Event>,
    /// The model call under way for each conversation, by generation.
    thinking: HashMap<Key, (u64, AbortHandle)>,
    connection: Connection,
    wake_at: Option<Timestamp>,
    logged_in: Option<mpsc::Sender<()>>,
}

#[derive(PartialEq)]
enum Connection {
    /// Answers may still be waiting on the server.
    Starting,
    Settled,
    Offline,
}

pub(super) async fn run(
    settings: AgentSettings,
    server: Server,
    store: Arc<Mutex<dyn Store>>,
    logged_in: mpsc::Sender<()>,
    stop: CancellationToken,
) -> Result<(), Error> {
    let AgentSettings { name, password, model, embeddings, mut rules, runners, mcp_servers } =
        settings;
    let opening = Toolbox::open(runners, mcp_servers, &mut rules.tools);
    let Some(toolbox) = stop.run_until_cancelled(opening).await else { return Ok(()) };
    let toolbox = Arc::new(toolbox.map_err(|error| Error::Tools { agent: name.clone(), error })?);
    let window_bytes = model.as_ref().map(ModelSettings::window_bytes);
    let Some(model) = stop.run_until_cancelled(checked(model, &rules)).await else { return Ok(()) };
    let model = model.map_err(|error| Error::Model { agent: name.clone(), error })?;
    let embedder = embeddings.as_ref().map(Embedder::new).transpose();
    let embedder = embedder.map_err(|error| Error::Model { agent: name.clone(), error })?;
    let jid = rules.jid.clone();
    let engine = Arc::new(Mutex::new(Engine::new(rules, window_bytes, fastrand::Rng::new())));
    let mut agent = Agent {
        name,
        link: Link::open(server, Account { jid: jid.clone(), password }, Role::Agent),
        jid,
        model,
        embedder: embedder.map(Arc::new),
        is_embedding: false,
        toolbox,
        committer: Committer { engine, store },
        batch: Batch { events: vec![Event::Started], ..Batch::default() },
        receipt: None,
        calls: JoinSet::new(),
        thinking: HashMap::new(),
        connection: Connection::Starting,
        wake_at: None,
        logged_in: Some(logged_in),
    };
    // Stopping is a crash that also ends the session, so there is no second path to get wrong.
    let served = stop.run_until_cancelled(agent.serve()).await;
    agent.calls.shutdown().await;
    served.transpose()?;
    let delivered =
        agent.batch.events.iter().filter_map(Event::delivered).chain(agent.link.close().await);
    let events = delivered.map(Event::Delivered).collect();
    let _ = agent.committer.step(Batch { events, caught_up: false }).await?;
    Ok(())
}

async fn checked(
    model: Option<ModelSettings>,
    rules: &Rules,
) -> Result<Option<Arc<Model>>, ModelError> {
    let Some(settings) = model else { return Ok(None) };
    let model = Model::new(settings, rules)?;
    model.check_key().await?;
    Ok(Some(Arc::new(model)))
}

impl Agent {
    async fn serve(&mut self) -> Result<(), Error> {
        loop {
            let acts = self.commit().await?;
            self.act(acts).await;
            self.gather().await?;
        }
    }

    /// Waits until there is something to commit, and takes all else that is there already.
    async fn gather(&mut self) -> Result<(), Error> {
        let mut flush_at = None;
        while self.batch.events.iter().all(|event| event.delivered().is_some()) {
            let wake_at = self.timer().into_iter().chain(flush_at).min();
            tokio::select! {
                biased;
                event = self.link.next() => {
                    self.take(event.map_err(|error| Error::Login { agent: self.name.clone(), error })?);
                }
                Some(ended) = self.calls.join_next() => self.take_thought(ended)?,
                () = sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => break,
            }
            if !self.batch.events.is_empty() || self.receipt.is_some() {
                flush_at.get_or_insert_with(|| Instant::now() + DELIVERY_WAIT);
            }
        }
        while self.batch.events.len() < BATCH
            && let Some(event) = self.link.try_next()
        {
            self.take(event);
        }
        self.batch.caught_up =
            self.connection == Connection::Settled && self.batch.events.len() < BATCH;
        while let Some(ended) = self.calls.try_join_next() {
            self.take_thought(ended)?;
        }
        Ok(())
    }

    /// No deadline passes while answers may be waiting on the server.
    fn timer(&self) -> Option<Instant> {
        let wake_at = self.wake_at.filter(|_| self.connection == Connection::Settled)?;
        let left = Duration::try_from(wake_at.duration_since(Timestamp::now())).unwrap_or_default();
        Some(Instant::now() + left.min(LONGEST_SLEEP))
    }

    fn take(&mut self, event: link::Event) {
        match event {
            link::Event::Stanza(stanza, receipt) => {
                self.batch.events.extend(self.read(&stanza));
                self.receipt = Some(receipt);
            }
            link::Event::Delivered(ticket) => self.batch.events.push(Event::Delivered(ticket)),
            link::Event::Online => {
                tracing::info!("agent \"{}\" is online as {}", self.name, self.jid);
                self.connection = Connection::Starting;
                self.logged_in.take().map(|logged_in| logged_in.try_send(()));
            }
            link::Event::Bound => self.batch.events.push(Event::Bound),
            link::Event::Settled => {
                self.connection = Connection::Settled;
                self.batch.events.push(Event::Settled);
            }
            link::Event::Offline(why) => {
                if self.connection != Connection::Offline {
                    tracing::warn!("agent \"{}\" is waiting for the XMPP server: {why}", self.name);
                }
                self.connection = Connection::Offline;
            }
        }
    }

    fn read(&self, stanza: &Element) -> Option<Event> {
        if let Some((request, payload)) = iq::Request::read(stanza) {
            return Some(Event::Console(request, console::Request::read(payload)));
        }
        let incoming = Incoming::read(stanza, &self.jid)?;
        if let Incoming::Bounce { from, condition, .. } = &incoming {
            tracing::warn!("a message from {} to {from} bounced: {condition}", self.jid);
        }
        Some(Event::Incoming(incoming))
    }

    fn take_thought(&mut self, ended: Result<Event, JoinError>) -> Result<(), Error> {
        let event = match ended {
            Err(error) if error.is_cancelled() => return Ok(()),
            ended => ended?,
        };
        if let Event::Thought { key, generation, .. } = &event
            && self.thinking.get(key).is_some_and(|(current, _)| current == generation)
        {
            self.thinking.remove(key);
        }
        self.is_embedding &= !matches!(event, Event::Embedded(..));
        self.batch.events.push(event);
        Ok(())
    }

    /// Tries until the batch is stored. Meanwhile nothing is read, and so nothing acknowledged.
    async fn commit(&mut self) -> Result<Acts, Error> {
        let mut batch = std::mem::take(&mut self.batch);
        let mut has_failed = false;
        loop {
            match self.committer.step(batch).await? {
                Ok(acts) => {
                    if has_failed {
                        tracing::info!("the store takes writes again");
                    }
                    return Ok(acts);
                }
                Err((StoreError::Unavailable(why), failed)) => {
                    if !std::mem::replace(&mut has_failed, true) {
                        tracing::error!(
                            "cannot write to the store: {why}. Is its disk full? Work waits until it can."
                        );
                    }
                    batch = Batch { caught_up: false, ..failed };
                    sleep(STORE_PAUSE).await;
                }
                Err((error, _)) => return Err(error.into()),
            }
        }
    }

    async fn act(&mut self, acts: Acts) {
        if let Some(receipt) = self.receipt.take() {
            self.link.handled(receipt);
        }
        self.wake_at = acts.wake_at;
        for (key, thought) in acts.thoughts {
            if let Some((_, stale)) = self.thinking.remove(&key) {
                stale.abort();
            }
            let (Some(thought), Some(model)) = (thought, self.model.clone()) else { continue };
            let (generation, own) = (thought.generation, key.clone());
            let embedder = self.embedder.clone();
            let call = self.calls.spawn(async move {
                let mut turn = model.next_turn(&thought.window).await;
                if let Some((turn, embedder)) = turn.as_mut().zip(embedder) {
                    turn.meanings = embedder.embed_asked(prompt::questions(turn)).await;
                }
                Event::Thought { key, generation, turn }
            });
            self.thinking.insert(own, (generation, call));
        }
        for (key, task) in acts.tasks {
            let (model, toolbox) = (self.model.clone(), self.toolbox.clone());
            self.calls.spawn(async move {
                let write = async |prompt: String| model?.write(&prompt).await;
                match task {
                    Task::Run(job) => {
                        let ended = toolbox.run(&job).await;
                        Event::ToolEnded { key, job: job.id, ended }
                    }
                    Task::Write { run, prompt } => {
                        Event::Written { key, run, text: write(prompt).await }
                    }
                    Task::Summarise { since, prompt } => {
                        Event::Summarised { key, since, text: write(prompt).await }
                    }
                }
            });
        }
        if let Some(embedder) =
            self.embedder.clone().filter(|_| !self.is_embedding && !acts.unembedded.is_empty())
        {
            let questions = acts.unembedded;
            self.is_embedding = true;
            self.calls.spawn(async move {
                let meanings = embedder.embed_saved(&questions).await;
                if meanings.is_none() {
                    sleep(Embedder::REST).await;
                }
                Event::Embedded(questions.into_iter().map(|(id, _)| id).collect(), meanings)
            });
        }
        for (webhook, post) in acts.posts {
            let http = self.toolbox.http.clone();
            self.calls.spawn(async move {
                webhook.deliver(&http, &post).await;
                Event::Posted(post.id)
            });
        }
        for (stanza, ticket) in acts.stanzas {
            match ticket {
                Some(_) => self.link.send(stanza, ticket).await,
                None => self.link.offer(stanza),
            }
        }
    }
}

/// Runs the engine off the async threads, since a commit waits for the disk.
#[derive(Clone)]
struct Committer {
    engine: Arc<Mutex<Engine>>,
    store: Arc<Mutex<dyn Store>>,
}

impl Committer {
    /// A batch that fails comes back with its error.
    async fn step(&self, batch: Batch) -> Result<Result<Acts, (StoreError, Batch)>, JoinError> {
        let Self { engine, store } = self.clone();
        let step = move || {
            // A panic rolls its transaction back, and the engine changes only after a commit.
            let mut engine = engine.lock().unwrap_or_else(PoisonError::into_inner);
            let mut store = store.lock().unwrap_or_else(PoisonError::into_inner);
            engine.step(&mut *store, &batch, Timestamp::now()).map_err(|error| (error, batch))
        };
        tokio::task::spawn_blocking(step).await
    }
}
