//! A connection that stays up. It acknowledges a stanza only after its owner has handled it, and
//! sends a stanza again until the server has acknowledged it.

mod acks;
pub(crate) mod archive;
pub(crate) mod backlog;
mod connection;
mod liveness;
mod writer;

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use xmpp_parsers::minidom::Element;

pub use self::acks::Receipt;
pub use self::archive::{ArchivePosition, OLDEST_ARCHIVED};
use self::{acks::Acks, connection::Connection};
use crate::{Account, LoginError, Profile, Server, login::Failure, xml::Xml};

/// How many stanzas [`Link::send`] always has room for, however many are offered.
pub const RESERVED: usize = 512;
const QUEUE: usize = 2 * RESERVED;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const LASTING: Duration = Duration::from_secs(2);
const CLOSING_TIME: Duration = Duration::from_secs(2);

/// What the link is for, which decides its resource and what the server routes to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Agent,
    Chat,
    /// A console has negative priority, so that it never takes a person's chats or offline messages.
    Console,
    /// A probe is like a console with a fixed resource, since ejabberd hands a stored message only to
    /// the resource that it was for.
    Probe,
}

impl Role {
    fn takes_chats(self) -> bool {
        matches!(self, Self::Agent | Self::Chat)
    }
}

#[derive(Debug)]
pub enum Event {
    /// An agent has a new session, in which the server will say afresh who is online.
    Bound,
    /// The link is logged in, and all that the server had kept for this account has been delivered.
    Online,
    /// An agent has been online for long enough that nothing older can still turn up.
    Settled,
    /// All that the server had sent before the latest [`Link::catch_up`] has been handed over.
    CaughtUp,
    /// The link is not connected, for this reason. It keeps trying.
    Offline(String),
    /// A stanza has arrived. Pass the receipt to [`Link::handled`] once the stanza is safe.
    Stanza(Element, Receipt),
    /// The server has acknowledged every stanza sent with a ticket up to this one.
    Delivered(u64),
    /// All that an agent's archive holds up to here has been handed over. Keep it for the next start.
    ArchiveRead(ArchivePosition),
}

pub struct Link {
    outbound: mpsc::Sender<(Xml, Option<u64>)>,
    handled: watch::Sender<Receipt>,
    profile: watch::Sender<Profile>,
    /// How often [`Link::catch_up`] has been called.
    catch_ups: watch::Sender<u64>,
    /// For each [`Event::CaughtUp`] on its way, the number of the call that it answers.
    caught_up: mpsc::UnboundedReceiver<u64>,
    is_managed: Arc<AtomicBool>,
    events: mpsc::Receiver<Event>,
    task: AbortOnDropHandle<()>,
    failure: watch::Receiver<Option<LoginError>>,
}

/// Lets another task do as [`Link::offer`] does, and does not keep the link open.
pub struct Offers(mpsc::WeakSender<(Xml, Option<u64>)>);

impl Offers {
    pub fn offer(&self, stanza: Xml) {
        if let Some(queue) = self.0.upgrade().filter(|queue| queue.capacity() > RESERVED) {
            let _ = queue.try_send((stanza, None));
        }
    }
}

/// The link's side of the channels to its owner.
struct Owner {
    outbound: mpsc::Receiver<(Xml, Option<u64>)>,
    handled: watch::Receiver<Receipt>,
    profile: watch::Receiver<Profile>,
    catch_ups: watch::Receiver<u64>,
    caught_up: mpsc::UnboundedSender<u64>,
    is_managed: Arc<AtomicBool>,
    events: mpsc::Sender<Event>,
    /// Events that the channel has no room for yet. Nothing is read while there are any.
    waiting: VecDeque<Event>,
    /// Whether the latest connection got as far as [`Event::Online`].
    was_online: bool,
    options: Options,
}

/// How a link's sessions are set up, beyond what its role says.
#[derive(Default)]
struct Options {
    /// Whether to ask for sessions that can be resumed, on a server where that is safe.
    wants_resumption: bool,
    reads_archive: bool,
    /// How far the archive has been read, if it ever has.
    archive_position: Option<ArchivePosition>,
}

impl Link {
    /// Starts to connect, and goes on trying for as long as that can help.
    pub fn open(server: Server, account: Account, role: Role) -> Self {
        // A console reads its queue afresh, and should be seen to be gone as soon as it is.
        let options = Options { wants_resumption: role.takes_chats(), ..Options::default() };
        Self::start(server, account, role, options)
    }

    /// An agent's link, which reads the account's archive from the last [`Event::ArchiveRead`] on.
    pub fn open_agent(server: Server, account: Account, position: Option<ArchivePosition>) -> Self {
        let options =
            Options { wants_resumption: true, reads_archive: true, archive_position: position };
        Self::start(server, account, Role::Agent, options)
    }

    /// A probe whose session is set up as an agent's is, so that the server treats its end alike.
    pub(crate) fn open_probe_like_agent(server: Server, account: Account) -> Self {
        let options = Options { wants_resumption: true, ..Options::default() };
        Self::start(server, account, Role::Probe, options)
    }

    fn start(server: Server, account: Account, role: Role, options: Options) -> Self {
        let (outbound, outbound_rx) = mpsc::channel(QUEUE);
        let (events_tx, events) = mpsc::channel(QUEUE);
        let (handled, handled_rx) = watch::channel(Receipt::default());
        let (profile, profile_rx) = watch::channel(Profile::default());
        let (catch_ups, catch_ups_rx) = watch::channel(0);
        let (caught_up_tx, caught_up) = mpsc::unbounded_channel();
        let (failed, failure) = watch::channel(None);
        let is_managed = Arc::<AtomicBool>::default();
        let mut owner = Owner {
            is_managed: is_managed.clone(),
            outbound: outbound_rx,
            handled: handled_rx,
            profile: profile_rx,
            catch_ups: catch_ups_rx,
            caught_up: caught_up_tx,
            events: events_tx,
            waiting: VecDeque::new(),
            was_online: false,
            options,
        };
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            failed.send_replace(stay_connected(&server, &account, role, &mut owner).await.err());
        }));
        Self { outbound, handled, profile, catch_ups, caught_up, is_managed, events, task, failure }
    }

    /// The next event, or why the link has stopped for good. Safe to cancel.
    pub async fn next(&mut self) -> Result<Event, LoginError> {
        while let Some(event) = self.events.recv().await {
            if !self.is_outdated(&event) {
                return Ok(event);
            }
        }
        Err(self.failure.borrow().clone().unwrap_or(LoginError::Stopped))
    }

    /// The next event, if there is one already.
    pub fn try_next(&mut self) -> Option<Event> {
        loop {
            let event = self.events.try_recv().ok()?;
            if !self.is_outdated(&event) {
                return Some(event);
            }
        }
    }

    /// Makes a round trip to the server, after which [`Event::CaughtUp`] follows all that the server
    /// had sent until then. Only the latest call is answered. If the connection breaks first,
    /// [`Event::Offline`], [`Event::Online`] and [`Event::Settled`] follow instead.
    pub fn catch_up(&self) {
        self.catch_ups.send_modify(|calls| *calls += 1);
    }

    /// Whether this answers a call of [`Link::catch_up`] that a later call has replaced.
    fn is_outdated(&mut self, event: &Event) -> bool {
        matches!(event, Event::CaughtUp)
            && self.caught_up.try_recv() != Ok(*self.catch_ups.borrow())
    }

    /// Queues a stanza. Tickets must rise; each comes back in an [`Event::Delivered`].
    pub async fn send(&self, stanza: Xml, ticket: Option<u64>) {
        // A link that has stopped says why through `next`.
        let _ = self.outbound.send((stanza, ticket)).await;
    }

    /// Queues a stanza that is better dropped than waited for. The link takes nothing until it has
    /// caught up, so an owner that waited here while it had a backlog to read would wait for ever.
    pub fn offer(&self, stanza: Xml) {
        self.offers().offer(stanza);
    }

    pub fn offers(&self) -> Offers {
        Offers(self.outbound.downgrade())
    }

    /// Publishes the profile, now and in each later session, before anything else is sent.
    pub fn show(&self, profile: Profile) {
        self.profile.send_replace(profile);
    }

    /// Whether its last session had stream management.
    pub(crate) fn is_managed(&self) -> bool {
        self.is_managed.load(Ordering::Relaxed)
    }

    /// Lets the server forget this stanza and all before it.
    pub fn handled(&self, receipt: Receipt) {
        self.handled.send_replace(receipt);
    }

    /// Sends what is queued and ends the session. Returns the last ticket delivered meanwhile.
    pub async fn close(self) -> Option<u64> {
        let Self { outbound, mut events, handled: _handled, task: _task, .. } = self;
        drop(outbound);
        let mut delivered = None;
        let drain = async {
            while let Some(event) = events.recv().await {
                match event {
                    Event::Delivered(ticket) => delivered = Some(ticket),
                    Event::Offline(_) => break,
                    _ => {}
                }
            }
        };
        let _ = timeout(CLOSING_TIME, drain).await;
        delivered
    }
}

async fn stay_connected(
    server: &Server,
    account: &Account,
    role: Role,
    owner: &mut Owner,
) -> Result<(), LoginError> {
    let resource = match role {
        Role::Agent => crate::AGENT_RESOURCE.to_owned(),
        Role::Probe => "doctor".to_owned(),
        Role::Chat => format!("chat-{:08x}", fastrand::u32(..)),
        Role::Console => format!("console-{:08x}", fastrand::u32(..)),
    };
    let mut acks = Acks::default();
    let mut pause = FIRST_PAUSE;
    loop {
        let began = Instant::now();
        let ended = Connection::run(server, account, role, &resource, &mut acks, owner).await;
        let is_established = std::mem::take(&mut owner.was_online);
        let why = match ended {
            Ok(()) => return Ok(()),
            Err(Failure::GiveUp(error)) => return Err(error),
            Err(Failure::Retry(why)) => why,
        };
        owner.waiting.push_back(Event::Offline(why));
        for event in std::mem::take(&mut owner.waiting) {
            let _ = owner.events.send(event).await;
        }
        if owner.outbound.is_closed() {
            return Ok(());
        }
        // Only a connection that lasted resets the pause, so one that dies at once cannot spin.
        if is_established && began.elapsed() > LASTING {
            pause = FIRST_PAUSE;
        }
        sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
