//! Tracks a provider's health from its recent calls, and queues the calls to it. No call waits in
//! the queue for a server that is known to be down.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tokio::time::Instant;

/// How long after a failure the fallback is tried first.
const REST: Duration = Duration::from_secs(30);
/// A server that fails faster than this holds nobody up.
const SLOW: Duration = Duration::from_secs(1);

pub(super) struct Health {
    room: Semaphore,
    /// The longest that one request may take.
    timeout: Duration,
    past: Mutex<Past>,
    /// The duration of the latest call that failed while no other call was answered.
    outage: watch::Sender<Duration>,
}

#[derive(Default)]
struct Past {
    answered_at: Option<Instant>,
    /// Until when the fallback is preferred. It is set by a failure and cleared by an answer.
    rests_until: Option<Instant>,
}

/// A permit to make one call.
pub(super) struct Slot<'a> {
    health: &'a Health,
    pub began: Instant,
    _permit: Option<SemaphorePermit<'a>>,
}

impl Health {
    pub fn new(max_concurrent: usize, timeout: Duration) -> Self {
        let room = Semaphore::new(max_concurrent);
        Self { room, timeout, past: Mutex::default(), outage: watch::Sender::default() }
    }

    pub fn is_resting(&self) -> bool {
        self.past().rests_until.is_some_and(|until| Instant::now() < until)
    }

    /// Waits in line. If a call ahead finds the server down, this fails with the time that it took.
    pub async fn slot(&self, has_alternative: bool) -> Result<Slot<'_>, Duration> {
        let mut outages = self.outage.subscribe();
        let mut turn = std::pin::pin!(self.room.acquire());
        let permit = loop {
            tokio::select! {
                biased;
                Ok(()) = outages.changed() => {
                    let took = *outages.borrow_and_update();
                    if has_alternative || took >= SLOW.min(self.timeout) {
                        return Err(took);
                    }
                }
                permit = &mut turn => break permit.ok(),
            }
        };
        let began = Instant::now();
        // This call finds out whether the server is back. The others stay with the fallback meanwhile.
        if let Some(until) = &mut self.past().rests_until {
            *until = (*until).max(began + self.timeout);
        }
        Ok(Slot { health: self, began, _permit: permit })
    }

    fn past(&self) -> MutexGuard<'_, Past> {
        self.past.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Slot<'_> {
    /// Records that the server is up, whether or not it accepted this request.
    pub fn answered(self) {
        *self.health.past() = Past { answered_at: Some(Instant::now()), rests_until: None };
    }

    pub fn failed(self) {
        let mut past = self.health.past();
        past.rests_until = Some(Instant::now() + REST);
        if past.answered_at.is_none_or(|at| at <= self.began) {
            self.health.outage.send_replace(self.began.elapsed());
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn slot(health: &Health) -> Slot<'_> {
        health.slot(false).now_or_never().unwrap().unwrap()
    }

    /// Whether a call that waits in line leaves it when the call ahead fails after that long.
    fn leaves_the_line(took: Duration, has_alternative: bool, is_another_answered: bool) -> bool {
        let health = Health::new(2, MINUTE);
        let (mut ahead, other) = (slot(&health), slot(&health));
        ahead.began -= took;
        let _other = match is_another_answered {
            true => (other.answered(), slot(&health)).1,
            false => other,
        };
        let mut waiting = Box::pin(health.slot(has_alternative));
        assert!((&mut waiting).now_or_never().is_none());
        ahead.failed();
        waiting.now_or_never().unwrap().is_err()
    }

    #[test]
    fn those_in_line_leave_it_as_soon_as_a_call_finds_the_server_down() {
        assert!(leaves_the_line(2 * SLOW, true, false) && leaves_the_line(2 * SLOW, false, false));
        assert!(leaves_the_line(Duration::ZERO, true, false));
    }

    #[test]
    fn one_stray_failure_sends_nobody_in_line_to_people() {
        assert!(!leaves_the_line(Duration::ZERO, false, false));
        assert!(!leaves_the_line(2 * SLOW, false, true));
    }

    #[test]
    fn after_its_rest_a_server_gets_one_call_until_it_has_answered() {
        let health = Health::new(2, MINUTE);
        health.past().rests_until = Some(Instant::now());
        assert!(!health.is_resting());
        let trial = slot(&health);
        assert!(health.is_resting());
        trial.answered();
        assert!(!health.is_resting());
    }
}
