//! The counting behind stream management (XEP-0198): which stanzas each side has taken over.
//! It does no I/O, and outlives a connection so that the next can resume.

use std::collections::VecDeque;

use crate::xml::Xml;

/// Every server accepts this many bytes, since RFC 6120 forbids a lower limit.
const ALWAYS_ACCEPTED: usize = 10_000;

/// A received stanza's place in its session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Receipt {
    session: u64,
    position: u64,
}

pub(super) enum Origin {
    Owner {
        ticket: Option<u64>,
    },
    /// The link's own presence, ping or reply, which is not resent in another session.
    Link,
}

pub(super) struct Sent {
    pub stanza: Xml,
    origin: Origin,
    /// How often the server has closed the stream with this stanza as the likeliest cause.
    strikes: u8,
}

#[derive(Default)]
pub(super) struct Acks {
    /// The id under which the server lets this session be resumed.
    pub resumable: Option<String>,
    /// Whether the server keeps its offline messages until this session deletes them.
    pub keeps_backlog: bool,
    session: u64,
    received: u64,
    /// Positions up to this were read before, on a connection that has been resumed since.
    seen: u64,
    /// Positions of the stanzas that the owner has yet to handle.
    unhandled: VecDeque<u64>,
    /// The server's count of our stanzas, which wraps.
    acknowledged: u32,
    unacknowledged: VecDeque<Sent>,
}

impl Acks {
    pub fn begin_session(&mut self) {
        let mut unacknowledged = std::mem::take(&mut self.unacknowledged);
        unacknowledged.retain(|sent| matches!(sent.origin, Origin::Owner { .. }));
        *self = Self { session: self.session + 1, unacknowledged, ..Self::default() };
    }

    /// The server will send again all that it was not told had been handled.
    pub fn resumed(&mut self, handled: u64) {
        self.received = handled;
    }

    /// The receipt of a stanza that came before counting began.
    pub fn uncounted(&self) -> Receipt {
        Receipt { session: self.session, position: 0 }
    }

    /// Counts a stanza. Returns false for one that was read before the session was resumed.
    pub fn count_received(&mut self) -> bool {
        self.received += 1;
        let is_new = self.received > self.seen;
        self.seen = self.seen.max(self.received);
        is_new
    }

    /// Leaves the stanza just counted unacknowledged until its receipt comes back.
    pub fn hand_over(&mut self) -> Receipt {
        self.unhandled.push_back(self.received);
        Receipt { session: self.session, position: self.received }
    }

    pub fn owner_handled(&mut self, receipt: Receipt) {
        if receipt.session == self.session {
            let done = self.unhandled.partition_point(|&position| position <= receipt.position);
            self.unhandled.drain(..done);
        }
    }

    pub fn received(&self) -> u64 {
        self.received
    }

    /// How many stanzas the server may forget.
    pub fn handled(&self) -> u64 {
        self.unhandled.front().map_or(self.received, |first| self.received.min(first - 1))
    }

    pub fn all_handled(&self) -> bool {
        self.unhandled.is_empty()
    }

    pub fn count_sent(&mut self, stanza: Xml, origin: Origin) {
        self.unacknowledged.push_back(Sent { stanza, origin, strikes: 0 });
    }

    pub fn in_flight(&self) -> usize {
        self.unacknowledged.len()
    }

    /// Takes the server's count. Returns the highest ticket that it newly covers.
    pub fn server_handled(&mut self, count: u32) -> Option<u64> {
        let newly = (count.wrapping_sub(self.acknowledged) as usize).min(self.in_flight());
        self.acknowledged = count;
        let tickets = self.unacknowledged.drain(..newly).filter_map(|sent| match sent.origin {
            Origin::Owner { ticket } => ticket,
            Origin::Link => None,
        });
        tickets.max()
    }

    /// Treats all that was written as delivered, for a server that sends no acknowledgements.
    pub fn assume_handled(&mut self) -> Option<u64> {
        self.server_handled(self.acknowledged.wrapping_add(self.in_flight() as u32))
    }

    /// Takes out what is unacknowledged, to be sent and counted again.
    pub fn take_unacknowledged(&mut self) -> VecDeque<Sent> {
        std::mem::take(&mut self.unacknowledged)
    }

    pub fn count_resent(&mut self, sent: Sent) {
        self.unacknowledged.push_back(sent);
    }

    pub fn keep_for_next_connection(&mut self, unsent: VecDeque<Sent>) {
        self.unacknowledged.extend(unsent);
    }

    /// Notes that the server closed the stream over a policy. The second time that the same
    /// large stanza is in flight, it is given up, so that it cannot jam the rest; returns its size.
    pub fn blame_largest(&mut self) -> Option<usize> {
        self.resumable = None;
        let sizes = self.unacknowledged.iter().map(|sent| sent.stanza.as_str().len());
        let (index, size) = sizes.enumerate().max_by_key(|&(_, size)| size)?;
        let sent = self.unacknowledged.get_mut(index).filter(|_| size > ALWAYS_ACCEPTED)?;
        sent.strikes += 1;
        (sent.strikes >= 2).then(|| self.unacknowledged.remove(index)).map(|_| size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stanza(size: usize) -> Xml {
        Xml::from_stored("x".repeat(size))
    }

    #[test]
    fn nothing_past_an_unhandled_stanza_is_acknowledged() {
        let mut acks = Acks::default();
        acks.count_received();
        acks.count_received();
        let receipt = acks.hand_over();
        acks.count_received();
        assert_eq!(acks.handled(), 1);
        acks.owner_handled(receipt);
        assert_eq!(acks.handled(), 3);
    }

    #[test]
    fn what_a_resumed_session_repeats_is_counted_but_not_handed_over_again() {
        let mut acks = Acks::default();
        acks.count_received();
        let receipt = acks.hand_over();
        acks.resumed(acks.handled());
        acks.owner_handled(receipt);
        assert_eq!(acks.handled(), 0);
        assert_eq!([acks.count_received(), acks.count_received()], [false, true]);
        assert_eq!(acks.handled(), 2);
    }

    #[test]
    fn a_receipt_from_an_earlier_session_acknowledges_nothing() {
        let mut acks = Acks::default();
        acks.count_received();
        let stale = acks.hand_over();
        acks.begin_session();
        acks.count_received();
        acks.hand_over();
        acks.owner_handled(stale);
        assert_eq!(acks.handled(), 0);
    }

    #[test]
    fn the_servers_count_may_wrap() {
        let mut acks = Acks { acknowledged: u32::MAX, ..Acks::default() };
        for ticket in 1..=3 {
            acks.count_sent(stanza(1), Origin::Owner { ticket: Some(ticket) });
        }
        assert_eq!(acks.server_handled(1), Some(2));
        assert_eq!(acks.in_flight(), 1);
    }

    #[test]
    fn a_stanza_that_the_server_keeps_refusing_is_given_up_and_the_others_are_kept() {
        let mut acks = Acks::default();
        acks.count_sent(stanza(20_000), Origin::Owner { ticket: Some(1) });
        acks.count_sent(stanza(100), Origin::Owner { ticket: Some(2) });
        let blamed: Vec<_> = (0..4).map(|_| acks.blame_largest()).collect();
        assert_eq!(blamed, [None, Some(20_000), None, None]);
        assert_eq!(acks.server_handled(1), Some(2));
    }
}
