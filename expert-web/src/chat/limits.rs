//! How much one network address may do in web chat. Anyone can make up a new visitor, so the agent's
//! limits for each user are not enough.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use crate::http::{network_of, share_of_files};
use crate::sessions::lock;

const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);
/// The limit for all visitors together.
const MAX_CHATS: usize = 20_000;
/// Connecting, and loading an image, each read from the agent. This is how often an address may do
/// that in a minute, for each connection that it may have.
const READS_PER_CONNECTION: u32 = 4;

#[derive(Clone, Copy)]
pub struct AddressLimits {
    pub connections: u32,
    pub messages_per_minute: u32,
    pub new_visitors_per_hour: u32,
}

impl Default for AddressLimits {
    fn default() -> Self {
        Self { connections: 50, messages_per_minute: 60, new_visitors_per_hour: 30 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Use {
    Read,
    Message,
    NewVisitor,
}

#[derive(Default)]
pub(super) struct Counts(Mutex<State>);

#[derive(Default)]
struct State {
    chats: usize,
    connections: HashMap<IpAddr, u32>,
    /// For each address and use, when its period ends and how often it has been counted in it.
    periods: HashMap<(IpAddr, Use), (Instant, u32)>,
    swept: Option<Instant>,
}

/// One open connection. Dropping it frees its place.
pub(super) struct Seat {
    counts: Arc<Counts>,
    address: IpAddr,
    limits: AddressLimits,
}

impl Counts {
    pub fn connect(self: &Arc<Self>, address: IpAddr, limits: AddressLimits) -> Option<Seat> {
        let (address, mut state) = (network_of(address), lock(&self.0));
        let own = state.connections.get(&address).copied().unwrap_or(0);
        if own >= limits.connections || state.chats >= share_of_files(3).min(MAX_CHATS) {
            return None;
        }
        state.chats += 1;
        state.connections.insert(address, own + 1);
        drop(state);
        Some(Seat { counts: self.clone(), address, limits })
            .filter(|seat| seat.allows(Use::Read, Instant::now()))
    }
}

impl Seat {
    /// Counts a use, and says whether it is within the limit.
    pub fn allows(&self, used: Use, now: Instant) -> bool {
        let (period, limit) = match used {
            Use::Read => (MINUTE, self.limits.connections.saturating_mul(READS_PER_CONNECTION)),
            Use::Message => (MINUTE, self.limits.messages_per_minute),
            Use::NewVisitor => (HOUR, self.limits.new_visitors_per_hour),
        };
        let mut state = lock(&self.counts.0);
        if state.swept.is_none_or(|at| now >= at + MINUTE) {
            state.swept = Some(now);
            state.periods.retain(|_, (end, _)| *end > now);
        }
        let (end, count) = state.periods.entry((self.address, used)).or_insert((now, 0));
        if *end <= now {
            (*end, *count) = (now + period, 0);
        }
        *count = count.saturating_add(1);
        *count <= limit
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut state = lock(&self.counts.0);
        state.chats -= 1;
        match state.connections.get_mut(&self.address) {
            Some(own) if *own > 1 => *own -= 1,
            _ => drop(state.connections.remove(&self.address)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_its_own_limits_and_a_whole_ipv6_network_is_one_address() {
        let (counts, now) = (Arc::<Counts>::default(), Instant::now());
        let limits =
            AddressLimits { connections: 2, messages_per_minute: 1, new_visitors_per_hour: 1 };
        let connect = |address: &str| counts.connect(address.parse().unwrap(), limits);
        let (first, second) = (connect("2001:db8::1").unwrap(), connect("2001:db8::2").unwrap());
        assert!(connect("2001:db8::3").is_none());
        assert!(first.allows(Use::Message, now) && !second.allows(Use::Message, now));
        assert!(connect("192.0.2.1").unwrap().allows(Use::Message, now));
        assert!(first.allows(Use::NewVisitor, now) && !first.allows(Use::NewVisitor, now + MINUTE));
        assert!(second.allows(Use::Message, now + MINUTE));
        drop(first);
        assert!(connect("2001:db8::3").is_some());
    }
}
