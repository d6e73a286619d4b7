//! Decides when a silent server is pinged, and when it is given up for dead. Time during which
//! this process did not run is never held against the server.

use std::time::Duration;

use tokio::time::Instant;

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Wait,
    Ping,
    Dead,
}

pub(super) struct Liveness {
    keepalive: Duration,
    heard: Instant,
    is_pinged: bool,
    due: Instant,
}

impl Liveness {
    pub fn new(keepalive: Duration, now: Instant) -> Self {
        Self { keepalive, heard: now, is_pinged: false, due: now + keepalive }
    }

    pub fn heard(&mut self, now: Instant) {
        self.heard = now;
        self.is_pinged = false;
    }

    /// Returns when [`Self::check`] should next be called.
    pub fn due(&self) -> Instant {
        self.due
    }

    pub fn check(&mut self, now: Instant) -> Verdict {
        if now < self.heard + self.keepalive {
            self.due = self.heard + self.keepalive;
            return Verdict::Wait;
        }
        // A late check means that this process was stopped, perhaps before the ping had left it.
        let is_on_time = now < self.due + self.keepalive / 4;
        if self.is_pinged && is_on_time {
            return Verdict::Dead;
        }
        self.is_pinged = true;
        self.due = now + self.keepalive / 2;
        Verdict::Ping
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEEPALIVE: Duration = Duration::from_secs(30);

    #[test]
    fn a_silent_server_is_pinged_and_then_given_up_unless_it_answers() {
        let mut liveness = Liveness::new(KEEPALIVE, Instant::now());
        assert_eq!(liveness.check(liveness.due()), Verdict::Ping);
        liveness.heard(liveness.due());
        assert_eq!(liveness.check(liveness.due()), Verdict::Wait);
        assert_eq!(liveness.check(liveness.due()), Verdict::Ping);
        assert_eq!(liveness.check(liveness.due()), Verdict::Dead);
    }

    #[test]
    fn after_this_process_was_stopped_the_server_gets_its_full_time_to_answer() {
        let mut liveness = Liveness::new(KEEPALIVE, Instant::now());
        for _stop_before_the_ping_and_after_it in 0..2 {
            let woken = liveness.due() + 10 * KEEPALIVE;
            assert_eq!(liveness.check(woken), Verdict::Ping);
            assert_eq!(liveness.due(), woken + KEEPALIVE / 2);
        }
        assert_eq!(liveness.check(liveness.due()), Verdict::Dead);
    }
}
