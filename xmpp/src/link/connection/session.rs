//! Sets up a connection's session: it resumes the last one, or else binds a new one.

use std::sync::atomic::Ordering;

use futures_util::StreamExt;
use xmpp_parsers::{minidom::Element, ns};

use super::{Connection, Phase};
use crate::{
    frame::Frame,
    iq,
    link::{Event, Role, archive::Extent, backlog},
    login::Failure,
    xml::{self, Tag, Xml},
};

impl Connection<'_> {
    pub(super) async fn establish(&mut self) -> Result<(), Failure> {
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
            let request = self
                .archive
                .read_after(self.owner.options.archive_position.as_ref(), Extent::OnePage);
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
}
