//! The messages that the agent has given no receipt for. A server that restarts can take a message and
//! drop it before it is archived, and then only its sender can make up for that.

use std::time::Duration;

use handraise_xmpp::xml::Xml;
use tokio::time::{Instant, sleep_until};

/// Each later wait is twice as long, so that few copies pile up for an agent that is down.
const FIRST_WAIT: Duration = Duration::from_secs(20);
/// An agent knows a duplicate for a day, so the last copy must go well before that.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

struct Sent {
    id: String,
    stanza: Xml,
    wait: Duration,
    at: Instant,
}

#[derive(Default)]
pub struct Unconfirmed(Vec<Sent>);

impl Unconfirmed {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, id: String, stanza: Xml) {
        self.0.push(Sent { id, stanza, wait: FIRST_WAIT, at: Instant::now() });
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, id: &str) -> bool {
        self.0.extract_if(.., |sent| sent.id == id).count() > 0
    }

    /// Waits until a message is to be sent again. It is safe to cancel.
    pub async fn due(&mut self) -> Xml {
        let waiting = self.0.iter_mut().filter(|sent| sent.wait <= LONGEST_WAIT);
        let Some(next) = waiting.min_by_key(|sent| sent.at + sent.wait) else {
            return std::future::pending().await;
        };
        sleep_until(next.at + next.wait).await;
        (next.at, next.wait) = (Instant::now(), 2 * next.wait);
        next.stanza.clone()
    }
}
