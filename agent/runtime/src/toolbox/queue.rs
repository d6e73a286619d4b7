//! Caps the tool calls that run at once, and shares them among users.
//!
//! A user may start a call only while they have fewer running than there are places free. So one
//! user gets at most half of the places, the next at most half of the rest, and a newcomer rarely waits.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use handraise_protocol::Address;
use tokio::sync::oneshot;

#[derive(Clone, Default)]
pub(super) struct Queue(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    limit: usize,
    running: usize,
    /// The users who have a call running or waiting.
    users: HashMap<Address, Calls>,
    /// Counts the calls that have joined or started, to put users in order.
    turn: u64,
}

struct Calls {
    running: usize,
    waiting: VecDeque<oneshot::Sender<Permit>>,
    /// The turn at which the user was last served, or else joined the queue.
    turn: u64,
}

/// The right to run one call. Dropping it frees its place.
pub(super) struct Permit {
    queue: Queue,
    user: Address,
}

impl Queue {
    /// Joins the queue, and gives what resolves when it is this call's turn. The newest `limit`
    /// holds for all, so that a reload can change it.
    pub fn join(&self, user: &Address, limit: usize) -> oneshot::Receiver<Permit> {
        let (sender, permit) = oneshot::channel();
        let mut state = self.lock();
        state.turn += 1;
        let new = Calls { running: 0, waiting: VecDeque::new(), turn: state.turn };
        state.limit = limit;
        state.users.entry(user.clone()).or_insert(new).waiting.push_back(sender);
        self.start_next(state);
        permit
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn start_next(&self, mut state: MutexGuard<State>) {
        let starting: Vec<_> = std::iter::from_fn(|| state.take_next()).collect();
        state.users.retain(|_, calls| calls.running > 0 || !calls.waiting.is_empty());
        // A permit that nobody takes is dropped, and that needs the lock.
        drop(state);
        for (user, sender) in starting {
            let _ = sender.send(Permit { queue: self.clone(), user });
        }
    }
}

impl State {
    /// Takes the oldest call of the user with the fewest running. Tied users take turns.
    fn take_next(&mut self) -> Option<(Address, oneshot::Sender<Permit>)> {
        let free = self.limit.saturating_sub(self.running);
        loop {
            let may_start = self
                .users
                .iter_mut()
                .filter(|(_, calls)| calls.running < free && !calls.waiting.is_empty());
            let (user, calls) = may_start.min_by_key(|(_, calls)| (calls.running, calls.turn))?;
            if let Some(sender) = calls.waiting.pop_front().filter(|sender| !sender.is_closed()) {
                self.running += 1;
                self.turn += 1;
                (calls.running, calls.turn) = (calls.running + 1, self.turn);
                return Some((user.clone(), sender));
            }
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut state = self.queue.lock();
        state.running -= 1;
        if let Some(calls) = state.users.get_mut(&self.user) {
            calls.running -= 1;
        }
        self.queue.start_next(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn join(
        queue: &Queue,
        user: &str,
        calls: usize,
        limit: usize,
    ) -> Vec<oneshot::Receiver<Permit>> {
        let user = format!("{user}@example.org").parse().unwrap();
        (0..calls).map(|_| queue.join(&user, limit)).collect()
    }

    fn started(calls: &mut [oneshot::Receiver<Permit>]) -> Vec<Permit> {
        calls.iter_mut().filter_map(|call| call.try_recv().ok()).collect()
    }

    #[test]
    fn a_user_with_640_calls_gets_half_of_the_places_and_the_next_user_does_not_wait() {
        let queue = Queue::default();
        let mut umas = join(&queue, "uma", 640, 64);
        let mut running = started(&mut umas);
        assert_eq!(running.len(), 32);
        assert_eq!(started(&mut join(&queue, "vic", 3, 64)).len(), 3);

        let mut ended = 0;
        while !running.is_empty() {
            assert!(running.len() <= 32);
            ended += running.drain(..).count();
            running = started(&mut umas);
        }
        assert_eq!(ended, 640);
        assert!(queue.lock().users.is_empty());
    }

    #[test]
    fn when_every_place_is_taken_users_take_turns_and_a_call_that_is_dropped_takes_none() {
        let queue = Queue::default();
        let mut umas = join(&queue, "uma", 5, 1);
        drop(join(&queue, "gone", 5, 1));
        let mut vics = join(&queue, "vic", 2, 1);
        let mut order = Vec::new();
        for _ in 0..7 {
            let running = Vec::from_iter(started(&mut umas).into_iter().chain(started(&mut vics)));
            assert_eq!(running.len(), 1);
            order.push(running[0].user.as_str()[..3].to_owned());
        }
        assert_eq!(order, ["uma", "uma", "vic", "uma", "vic", "uma", "uma"]);
    }
}
