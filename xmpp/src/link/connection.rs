//! One connection, from login to its end: binding or resuming, catching up, and then moving
//! stanzas both ways without either direction ever waiting for the other.

use std::{collections::VecDeque, io, sync::atomic::Ordering, time::Duration};

use bytes::BytesMut;
use futures_util::{FutureExt, StreamExt};
use tokio::{
    io::{AsyncWriteExt, ReadHalf, WriteHalf},
    time::{Instant, sleep_until, timeout},
};
use tokio_util::codec::FramedRead;
use xmpp_parsers::{minidom::Element, ns};

use super::{
    ArchivePosition, Event, Owner, Role,
    acks::{Acks, Origin, Sent},
    archive::{Archive, Step},
    backlog::{self, Fetched},
    liveness::{Liveness, Verdict},
};
use crate::{
    Account, LoginError, Profile, Server,
    frame::{Frame, Framer},
    iq::{self, Response},
    login::{self, Failure, Transport},
    xml::{self, Tag, Xml},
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

struct Writer {
    half: WriteHalf<Transport>,
    buffer: BytesMut,
    flushed: bool,
    has_failed: bool,
}

impl Writer {
    fn push(&mut self, text: &str) {
        self.buffer.extend_from_slice(text.as_bytes());
        self.flushed = false;
    }

    /// Writes out what is buffered. It is safe to cancel.
    async fn flush(&mut self) -> io::Result<()> {
        self.half.write_all_buf(&mut self.buffer).await?;
        self.half.flush().await?;
        self.flushed = true;
        Ok(())
    }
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
            writer: Writer { half, buffer: BytesMut::new(), flushed: true, has_failed: false },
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

    async fn establish(&mut self) -> Result<(), Failure> {
        if self.resume().await? {
            let unacknowledged = self.acks.take_unacknowledged();
            self.resend(unacknowledged);
        } else {
            self.bind().await?;
            self.unsent = self.acks.take_unacknowledged();
            let priority = if self.role.takes_chats() { "0" } else { "-1" };
            self.send_own(Tag::client("presence").child(Tag::client("priority").text(priority)));
        }
        self.show();
        self.phase = Phase::CatchingUp(self.ask_for_backlog());
        Ok(())
    }

    fn show(&mut self) {
        let profile = self.owner.profile.borrow_and_update().clone();
        if self.role == Role::Agent {
            profile.stanzas(&self.shown).into_iter().for_each(|stanza| self.send_own(stanza));
        }
        self.shown = profile;
    }

    async fn resume(&mut self) -> Result<bool, Failure> {
        let Some(id) = self.acks.resumable.clone().filter(|_| self.managed) else {
            return Ok(false);
        };
        self.reported = self.acks.handled();
        let request = Tag::new("resume", ns::SM).attr("previd", id).attr("h", self.reported as u32);
        let reply = self.exchange(request, |reply| reply.has_ns(ns::SM)).await?;
        self.server_handled(&reply);
        let resumed = reply.name() == "resumed";
        if resumed {
            self.acks.resumed(self.reported);
        }
        Ok(resumed)
    }

    async fn bind(&mut self) -> Result<(), Failure> {
        self.acks.begin_session();
        self.reported = 0;
        let id = crate::unique_id();
        let bind =
            Tag::new("bind", ns::BIND).child(Tag::new("resource", ns::BIND).text(self.resource));
        let request = iq::iq("set", None, &id).child(bind);
        let reply = self.exchange(request, |reply| reply.attr("id") == Some(&id)).await?;
        let bound = reply.get_child("bind", ns::BIND).and_then(|b| b.get_child("jid", ns::BIND));
        match bound.map(Element::text) {
            Some(jid) if jid.ends_with(&format!("/{}", self.resource)) => {}
            // A server that keeps the older session may hand out another resource instead.
            Some(_) => return Err(self.conflict()),
            // Openfire says "conflict" when it is busy too, and else the older session will time out.
            None => {
                let why = format!(
                    "it refuses the resource {} ({}). Is another process logged in with it?",
                    self.resource,
                    xml::stanza_condition(&reply)
                );
                return Err(Failure::Retry(why));
            }
        }
        if self.role == Role::Agent {
            let id = crate::unique_id();
            let reply = self.exchange(backlog::probe(&id), |r| r.attr("id") == Some(&id)).await?;
            self.owner.waiting.push_back(Event::Bound);
            self.acks.keeps_backlog = backlog::is_offered(&reply);
        }
        if self.owner.options.reads_archive {
            // The login does not wait for the reply, since the whole archive is read later.
            let request = self.archive.read_one_page(self.owner.options.archive_position.as_ref());
            self.writer.push(Xml::from(request).as_str());
        }
        if self.managed {
            let resume = self.owner.options.wants_resumption && self.can_resume_safely;
            let request = Tag::new("enable", ns::SM).attr("resume", resume);
            let reply = self.exchange(request, |reply| reply.has_ns(ns::SM)).await?;
            self.managed = reply.name() == "enabled";
            self.acks.resumable = reply.attr("id").filter(|_| resume).map(str::to_owned);
        }
        self.owner.is_managed.store(self.managed, Ordering::Relaxed);
        if !self.managed && self.role == Role::Agent {
            tracing::warn!(
                "the server has no stream management (XEP-0198), so a crash or a broken \
                 connection can lose messages. Turn it on."
            );
        }
        Ok(())
    }

    /// Sends a step of the negotiation, and reads until its reply.
    async fn exchange(
        &mut self,
        request: Tag,
        is_reply: impl Fn(&Element) -> bool,
    ) -> Result<Element, Failure> {
        self.writer.push(Xml::from(request).as_str());
        self.writer.flush().await?;
        loop {
            match self.reader.next().await.transpose()? {
                Some(Frame::Element(reply)) if is_reply(&reply) => return Ok(reply),
                frame => self.receive(frame)?,
            }
        }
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

    fn receive(&mut self, frame: Option<Frame>) -> Result<(), Failure> {
        match frame {
            None | Some(Frame::End) => {
                return Err(Failure::Retry("the server closed the connection".to_owned()));
            }
            Some(Frame::Skipped(why)) => {
                tracing::warn!("skipped a stanza: {why}");
                self.count_received();
            }
            Some(Frame::Element(element)) => match (element.name(), element.ns().as_str()) {
                ("message" | "presence" | "iq", _) => self.receive_stanza(element),
                ("r", ns::SM) => self.report_asked = true,
                ("a", ns::SM) => self.server_handled(&element),
                ("error", ns::STREAM) => return Err(self.ended_by(xml::condition(&element))),
                _ => {}
            },
        }
        Ok(())
    }

    /// Returns false for a stanza that was read before.
    fn count_received(&mut self) -> bool {
        self.phase == Phase::Binding || self.acks.count_received()
    }

    fn receive_stanza(&mut self, stanza: Element) {
        if !self.count_received() || self.phase == Phase::Closing {
            return;
        }
        let is_settling = matches!(self.phase, Phase::CatchingUp(_)) || self.sweep != Sweep::None;
        if is_settling && self.fetched.repeats(&stanza, self.acks.received()) {
            return;
        }
        let stanza = match self.archive.take(stanza, &self.account.jid) {
            Step::HandOver(stanza) => stanza,
            Step::Drop => return,
            Step::Ask(request) => return self.send_own(request),
            Step::MoveTo(position) => return self.move_in_archive(position),
            Step::Done(end) => {
                end.into_iter().for_each(|end| self.move_in_archive(end));
                return self.owner.waiting.push_back(Event::Settled);
            }
        };
        let response_id = Response::read(&stanza).map(|response| response.id);
        if matches!(&self.phase, Phase::CatchingUp(id) if response_id == Some(id)) {
            self.phase = Phase::Online;
            let unsent = std::mem::take(&mut self.unsent);
            self.resend(unsent);
            self.owner.was_online = true;
            self.owner.waiting.push_back(Event::Online);
            if self.role == Role::Agent {
                self.sweep = Sweep::Due(Instant::now() + backlog::SETTLING);
            }
        } else if matches!(&self.sweep, Sweep::Asked(id) if response_id == Some(id)) {
            self.sweep = Sweep::None;
            self.fetched.keeps_newest = false;
            // The session before has ended by now, so the archive holds all that it dropped.
            if self.owner.options.reads_archive {
                let request = self.archive.read_after(self.owner.options.archive_position.as_ref());
                self.send_own(request);
            } else {
                self.owner.waiting.push_back(Event::Settled);
            }
        } else if let Some((_, call)) = self.round_trip.take_if(|(id, _)| response_id == Some(id)) {
            let _ = self.owner.caught_up.send(call);
            self.owner.waiting.push_back(Event::CaughtUp);
        } else if response_id.is_some() && response_id == self.fetched.removing.as_deref() {
            self.fetched.removing = None;
        } else if let Some(answer) = iq::answer(&stanza, self.role) {
            if self.phase != Phase::Binding {
                self.send_own(answer);
            }
        } else {
            let receipt = match self.phase {
                Phase::Binding => self.acks.uncounted(),
                _ => self.acks.hand_over(),
            };
            self.owner.waiting.push_back(Event::Stanza(stanza, receipt));
        }
    }

    fn move_in_archive(&mut self, position: ArchivePosition) {
        self.owner.options.archive_position = Some(position.clone());
        self.owner.waiting.push_back(Event::ArchiveRead(position));
    }

    fn ended_by(&mut self, condition: &str) -> Failure {
        match condition {
            "conflict" => return self.conflict(),
            "policy-violation" => {
                if let Some(size) = self.acks.blame_largest() {
                    tracing::error!(
                        "gave up on a stanza of {size} bytes that the server keeps refusing. \
                         Raise its limit on a stanza's size to 256 KiB."
                    );
                }
            }
            _ => {}
        }
        Failure::Retry(format!("the server ended the stream: {condition}"))
    }

    fn conflict(&self) -> Failure {
        Failure::GiveUp(LoginError::Conflict(format!("{}/{}", self.account.jid, self.resource)))
    }

    fn server_handled(&mut self, report: &Element) {
        let count = report.attr("h").and_then(|count| count.parse().ok());
        let ticket = count.and_then(|count| self.acks.server_handled(count));
        self.owner.waiting.extend(ticket.map(Event::Delivered));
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
