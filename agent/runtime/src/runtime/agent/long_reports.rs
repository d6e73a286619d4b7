//! Reports that may go through very many queries are made one at a time, on a thread and a connection
//! of their own, so that nobody waits for them. Between them, the history is packed for leads' figures.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use handraise_core::rules::Rules;
use handraise_protocol::{BareJid, console::Request};
use handraise_store::{Location, OpenMode, Store, StoreError, measured};
use handraise_xmpp::{Element, link::Link, xml::Xml};
use jiff::Timestamp;
use tokio::task::{JoinError, JoinSet};
use tokio::time::Instant;

use super::reports::{Report, Reports};
use crate::engine::{self, Engine, Input};

const PACK_EVERY: Duration = Duration::from_secs(10 * 60);

pub(super) struct LongReports {
    pub waiting: Reports,
    location: Location,
    /// It is opened when it is first needed.
    store: Arc<Mutex<Option<Store>>>,
    pub running: JoinSet<Result<Done, StoreError>>,
    /// The request that is being answered.
    request: Option<Element>,
    /// Whether that answer may hold what has been erased since, or what its reader may no longer see.
    pub is_outdated: bool,
    pack_at: Instant,
}

pub(super) enum Done {
    Answered(Vec<Xml>),
    Packed(Option<measured::Run>),
}

impl LongReports {
    pub fn new(location: Location) -> Self {
        let (waiting, store, running) = Default::default();
        Self {
            waiting,
            location,
            store,
            running,
            request: None,
            is_outdated: false,
            pack_at: Instant::now(),
        }
    }

    /// Starts the next piece of work, unless one is under way. Call it when all that came before the
    /// waiting requests is committed, so that their answers show it.
    pub fn start(&mut self, engine: &Mutex<Engine>, rules: &Rules) {
        if !self.running.is_empty() {
            return;
        }
        self.request = self.request.take().or_else(|| self.waiting.next(false));
        if let Some(request) = self.request.clone() {
            let searches_answers = Report::read(&request).is_some_and(|own| {
                matches!(own.request, Request::Gaps { .. } | Request::Reuse { .. })
            });
            let engine = engine.lock().unwrap_or_else(PoisonError::into_inner);
            let setup = engine.setup_for_report(searches_answers);
            self.is_outdated = false;
            self.spawn(move |store| engine::report(&setup, store, &request).map(Done::Answered));
        } else if self.pack_at <= Instant::now()
            && rules.all_teams().any(|team| !team.leads.is_empty())
        {
            let agent = rules.jid.clone();
            self.pack_at = Instant::now() + PACK_EVERY;
            self.spawn(move |store| pack(store, &agent).map(Done::Packed));
        }
    }

    fn spawn(
        &mut self,
        work: impl FnOnce(&mut Store) -> Result<Done, StoreError> + Send + 'static,
    ) {
        let (slot, location) = (self.store.clone(), self.location.clone());
        self.running.spawn_blocking(move || {
            let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
            let mut store =
                slot.take().map_or_else(|| Store::open(&location, OpenMode::Read), Ok)?;
            work(&mut store).inspect(|_| *slot = Some(store))
        });
    }

    /// Sends an answer, or gives what the engine is to take. A request that failed here goes to the
    /// engine, which knows how to wait for the store and how to set a request aside.
    pub fn finish(
        &mut self,
        ended: Result<Result<Done, StoreError>, JoinError>,
        link: &Link,
    ) -> Option<Input> {
        match ended {
            Ok(Ok(Done::Answered(_))) if self.is_outdated => None,
            Ok(Ok(Done::Answered(stanzas))) => {
                stanzas.into_iter().for_each(|stanza| link.offer(stanza));
                self.request = None;
                None
            }
            Ok(Ok(Done::Packed(run))) => {
                run.inspect(|_| self.pack_at = Instant::now()).map(Input::Packed)
            }
            _ => self.request.take().map(Input::Stanza),
        }
    }
}

fn pack(store: &mut Store, agent: &BareJid) -> Result<Option<measured::Run>, StoreError> {
    measured::pack_next(&store.begin_reading(agent)?, Timestamp::now())
}
