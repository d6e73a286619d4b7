//! Limits failed sign-ins, for each account and each client address. An attempt is counted before
//! it is made, so that parallel attempts cannot exceed the limit.

use std::{collections::HashMap, net::IpAddr, sync::Mutex, time::Duration};

use handraise_protocol::BareJid;
use tokio::time::Instant;

use crate::{http::network_of, sessions::lock};

const WINDOW: Duration = Duration::from_secs(5 * 60);
const MAX_PER_ACCOUNT: u32 = 5;
const MAX_PER_ADDRESS: u32 = 15;

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Account(BareJid),
    Address(IpAddr),
}

#[derive(Default)]
pub(crate) struct Throttle {
    /// For each account or address, when its window ends and how many attempts it has made.
    attempts: Mutex<HashMap<Key, (Instant, u32)>>,
}

fn limits(jid: &BareJid, address: IpAddr) -> [(Key, u32); 2] {
    [
        (Key::Account(jid.clone()), MAX_PER_ACCOUNT),
        (Key::Address(network_of(address)), MAX_PER_ADDRESS),
    ]
}

impl Throttle {
    /// Counts an attempt, or says how long to wait.
    pub fn attempt(&self, jid: &BareJid, address: IpAddr, now: Instant) -> Result<(), Duration> {
        let mut attempts = lock(&self.attempts);
        attempts.retain(|_, (window_end, _)| *window_end > now);
        let limits = limits(jid, address);
        let waits = limits
            .iter()
            .filter_map(|(key, limit)| attempts.get(key).filter(|(_, count)| count >= limit));
        if let Some((window_end, _)) = waits.max() {
            return Err(*window_end - now);
        }
        for (key, _) in limits {
            attempts.entry(key).or_insert((now + WINDOW, 0)).1 += 1;
        }
        Ok(())
    }

    /// Stops counting an attempt whose password was not refused.
    pub fn refund(&self, jid: &BareJid, address: IpAddr) {
        for (key, _) in limits(jid, address) {
            lock(&self.attempts)
                .entry(key)
                .and_modify(|(_, count)| *count = count.saturating_sub(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guessing_across_accounts_is_stopped_until_the_window_has_passed() {
        let (throttle, now, address) =
            (Throttle::default(), Instant::now(), IpAddr::from([127, 0, 0, 1]));
        let attempt = |n: u32, at| {
            throttle.attempt(&format!("u{n}@example.org").parse().unwrap(), address, at)
        };
        assert!((0..MAX_PER_ADDRESS).all(|n| attempt(n, now).is_ok()));
        assert_eq!(attempt(99, now), Err(WINDOW));
        assert_eq!(attempt(99, now + WINDOW), Ok(()));
    }
}
