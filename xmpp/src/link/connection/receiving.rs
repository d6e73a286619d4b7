//! What a connection does with each thing that the server sends.

use tokio::time::Instant;
use xmpp_parsers::{minidom::Element, ns};

use super::{Connection, Phase, Sweep};
use crate::{
    LoginError,
    frame::Frame,
    iq::{self, Response},
    link::{
        ArchivePosition, Event, Role,
        archive::{Extent, Step},
        backlog,
    },
    login::Failure,
    xml,
};

impl Connection<'_> {
    pub(super) fn receive(&mut self, frame: Option<Frame>) -> Result<(), Failure> {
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
                let request = self
                    .archive
                    .read_after(self.owner.options.archive_position.as_ref(), Extent::Whole);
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

    pub(super) fn conflict(&self) -> Failure {
        Failure::GiveUp(LoginError::Conflict(format!("{}/{}", self.account.jid, self.resource)))
    }

    pub(super) fn server_handled(&mut self, report: &Element) {
        let count = report.attr("h").and_then(|count| count.parse().ok());
        let ticket = count.and_then(|count| self.acks.server_handled(count));
        self.owner.waiting.extend(ticket.map(Event::Delivered));
    }
}
