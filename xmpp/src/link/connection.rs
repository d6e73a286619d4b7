//! One connection, from login to its end. It moves stanzas both ways without either direction ever
//! waiting for the other.

mod receiving;
mod session;

use std::{collections::VecDeque, time::Duration};

use futures_util::{FutureExt, StreamExt};
use tokio::{
    io::ReadHalf,
    time::{Instant, sleep_until, timeout},
};
use tokio_util::codec::FramedRead;
use xmpp_parsers::{minidom::Element, ns};

use super::{
    Event, Owner, Role,
    acks::{Acks, Origin, Sent},
    archive::Archive,
    backlog::{self, Fetched},
    liveness::{Liveness, Verdict},
    writer::Writer,
};
use crate::{
    Account, Profile, Server,
    frame::{Frame, Framer},
    iq,
    login::{self, Failure, Transport},
    xml::{Tag, Xml},
};

const LOGIN_TIME: Duration = Duration::from_secs(20);
/// The most stanzas that the server may owe an acknowledgement for.
const MAX_IN_FLIGHT: usize = 2048;
/// Acknowledgements are asked for this often, so a throttling server still shows signs of life.
const BYTES_PER_REQUEST: usize = 16 * 1024;

#[derive(PartialEq)]
enum Phase {
    /// Stanzas may arrive already, but neither side counts them.
    Binding,
    /// Waiting for the answer to this request, which comes after all that the server had kept.
    CatchingUp(String),
    Online,
    Closing,
}

/// The state of an agent's second fetch of its offline messages.
#[derive(PartialEq)]
enum Sweep {
    None,
    Due(Instant),
    Asked(String),
}

pub(super) struct Connection<'a> {
    account: &'a Account,
    role: Role,
    resource: &'a str,
    acks: &'a mut Acks,
    owner: &'a mut Owner,
    reader: FramedRead<ReadHalf<Transport>, Framer>,
    writer: Writer,
    phase: Phase,
    sweep: Sweep,
    /// The id of the ping that was sent for [`super::Link::catch_up`], and the number of that call.
    round_trip: Option<(String, u64)>,
    fetched: Fetched,
    archive: Archive,
    shown: Profile,
    /// Whether the server does stream management.
    managed: bool,
    /// Openfire drops what a resumable session holds, with no bounce, when a new process binds the
    /// same resource or when it restarts. What any other session holds goes to its offline store.
    can_resume_safely: bool,
    /// Stanzas left from an earlier session, which are held back until this one has caught up.
    unsent: VecDeque<Sent>,
    /// The count that the server was last given, and whether it has asked since.
    reported: u64,
    report_asked: bool,
    bytes_since_request: usize,
}

/// Recognises Openfire by its capabilities node, since operators can change the name that it gives.
fn is_openfire(features: &Element) -> bool {
    let node = features.get_child("c", ns::CAPS).and_then(|caps| caps.attr("node"));
    node.is_some_and(|node| node.contains("igniterealtime.org/projects/openfire"))
}

impl<'a> Connection<'a> {
    /// Returns `Ok` once the owner has closed the link.
    pub(super) async fn run(
        server: &Server,
        account: &'a Account,
        role: Role,
        resource: &'a str,
        acks: &'a mut Acks,
        owner: &'a mut Owner,
    ) -> Result<(), Failure> {
        let (transport, features) = timeout(LOGIN_TIME, login::log_in(server, account)).await??;
        let (reader, half) = tokio::io::split(transport);
        let mut connection = Self {
            account,
            role,
            resource,
            acks,
            owner,
            reader: FramedRead::new(reader, Framer::default()),
            writer: Writer::new(half),
            phase: Phase::Binding,
            sweep: Sweep::None,
            round_trip: None,
            fetched: Fetched::new(is_openfire(&features)),
            archive: Archive::default(),
            shown: Profile::default(),
            managed: features.has_child("sm", ns::SM),
            can_resume_safely: !is_openfire(&features),
            unsent: VecDeque::new(),
            reported: 0,
            report_asked: false,
            bytes_since_request: 0,
        };
        timeout(LOGIN_TIME, connection.establish()).await??;
        let ended = connection.pump(server.keepalive).await;
        connection.acks.keep_for_next_connection(connection.unsent);
        ended
    }

    fn show(&mut self) {
        let profile = self.owner.profile.borrow_and_update().clone();
        if self.role == Role::Agent {
            profile.stanzas(&self.shown).into_iter().for_each(|stanza| self.send_own(stanza));
        }
        self.shown = profile;
    }

    async fn pump(&mut self, keepalive: Duration) -> Result<(), Failure> {
        let mut liveness = Liveness::new(keepalive, Instant::now());
        let mut check = std::pin::pin!(sleep_until(liveness.due()));
        loop {
            let is_idle = self.phase == Phase::Online && self.acks.all_handled();
            if is_idle && self.fetched.removing.is_none() {
                self.remove_backlog(backlog::REMOVED_AT_ONCE);
            }
            self.exchange_counts();
            let sweep_at = if let Sweep::Due(at) = self.sweep { Some(at) } else { None };
            let takes_more = self.phase == Phase::Online && self.acks.in_flight() < MAX_IN_FLIGHT;
            let is_settled = self.phase == Phase::Online
                && self.sweep == Sweep::None
                && !self.archive.is_reading();
            let ping_at = self.archive.ping_at().filter(|_| is_settled);
            let can_write = !self.writer.flushed && !self.writer.has_failed;
            let owner_is_behind = !self.owner.waiting.is_empty();
            tokio::select! {
                biased;
                Ok(room) = self.owner.events.clone().reserve_owned(), if owner_is_behind => {
                    self.owner.waiting.pop_front().map(|event| room.send(event));
                }
                Ok(()) = self.owner.handled.changed() => {
                    self.acks.owner_handled(*self.owner.handled.borrow_and_update());
                }
                Ok(()) = self.owner.profile.changed(), if takes_more => self.show(),
                Ok(()) = self.owner.catch_ups.changed(), if is_settled => {
                    let call = *self.owner.catch_ups.borrow_and_update();
                    self.round_trip = Some((self.ping(), call));
                }
                () = sleep_until(sweep_at.unwrap_or(liveness.due())), if sweep_at.is_some() => {
                    self.sweep = Sweep::Asked(self.ask_for_backlog());
                }
                () = sleep_until(ping_at.unwrap_or(liveness.due())), if ping_at.is_some() => {
                    let ping = self.ping();
                    self.archive.pinged(ping);
                }
                next = self.owner.outbound.recv(), if takes_more => self.take_outbound(next),
                // What the server sent before it went is still read, since it may have no other copy.
                flushed = self.writer.flush(), if can_write => self.writer.has_failed = flushed.is_err(),
                frame = self.reader.next(), if !owner_is_behind => {
                    liveness.heard(Instant::now());
                    let frame = frame.transpose()?;
                    if self.phase == Phase::Closing && matches!(frame, Some(Frame::End) | None) {
                        return Ok(());
                    }
                    self.receive(frame)?;
                }
                () = &mut check => {
                    if owner_is_behind {
                        liveness.heard(Instant::now());
                    }
                    match liveness.check(Instant::now()) {
                        Verdict::Wait => {}
                        Verdict::Ping => drop(self.ping()),
                        Verdict::Dead => {
                            return Err(Failure::Retry("the server stopped answering".to_owned()));
                        }
                    }
                    check.as_mut().reset(liveness.due());
                }
            }
        }
    }

    /// Takes all that the owner has queued, so that it goes out in one write.
    fn take_outbound(&mut self, mut next: Option<(Xml, Option<u64>)>) {
        while let Some((stanza, ticket)) = next {
            self.write(&stanza);
            self.acks.count_sent(stanza, Origin::Owner { ticket });
            match self.owner.outbound.recv().now_or_never() {
                Some(more) => next = more,
                None => return,
            }
        }
        self.acks.owner_handled(*self.owner.handled.borrow());
        self.fetched.keeps_newest = false;
        self.remove_backlog(backlog::REMOVED_AT_CLOSING);
        self.sweep = Sweep::None;
        self.report_asked = true;
        self.exchange_counts();
        self.writer.push("</stream:stream>");
        self.phase = Phase::Closing;
    }

    /// Gives the server our count if it has asked, and asks for the server's.
    fn exchange_counts(&mut self) {
        if !self.managed {
            if self.writer.flushed {
                self.owner.waiting.extend(self.acks.assume_handled().map(Event::Delivered));
            }
            return;
        }
        if self.phase == Phase::Closing {
            return;
        }
        // An answer that leaves stanzas out would only be met with another request.
        let handled = self.acks.handled();
        let has_news = handled != self.reported;
        let answers = self.report_asked && (has_news || self.acks.all_handled());
        // A session that is not resumed gets all that it had not acknowledged again. Openfire asks only
        // at every fifth stanza, so a message could come back long after it is known as a duplicate.
        let volunteers = has_news && self.acks.all_handled() && self.acks.resumable.is_none();
        if answers || volunteers {
            self.writer.push(&format!("<a xmlns='{}' h='{}'/>", ns::SM, handled as u32));
            self.reported = handled;
            self.report_asked = !self.acks.all_handled();
        }
        if self.bytes_since_request > 0 {
            self.request_count();
        }
    }

    fn request_count(&mut self) {
        self.writer.push(&format!("<r xmlns='{}'/>", ns::SM));
        self.bytes_since_request = 0;
    }

    fn write(&mut self, stanza: &Xml) {
        self.writer.push(stanza.as_str());
        self.bytes_since_request += stanza.as_str().len();
        if self.managed && self.bytes_since_request >= BYTES_PER_REQUEST {
            self.request_count();
        }
    }

    fn resend(&mut self, stanzas: VecDeque<Sent>) {
        for sent in stanzas {
            self.write(&sent.stanza);
            self.acks.count_resent(sent);
        }
    }

    fn send_own(&mut self, stanza: impl Into<Xml>) {
        let stanza = stanza.into();
        self.write(&stanza);
        self.acks.count_sent(stanza, Origin::Link);
    }

    /// Returns the id of a request whose answer comes after all that the server had kept.
    fn ask_for_backlog(&mut self) -> String {
        if !self.acks.keeps_backlog {
            return self.ping();
        }
        let id = crate::unique_id();
        self.send_own(iq::iq("get", None, &id).child(backlog::fetching()));
        id
    }

    fn remove_backlog(&mut self, most: usize) {
        if let Some(request) = self.fetched.removal(self.acks.handled(), most) {
            self.send_own(request);
        }
    }

    /// Returns the ping's id.
    fn ping(&mut self) -> String {
        let id = crate::unique_id();
        let server = self.account.jid.domain().to_owned().into();
        self.send_own(iq::iq("get", Some(&server), &id).child(Tag::new("ping", ns::PING)));
        id
    }
}
