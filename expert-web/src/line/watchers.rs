//! Hands an agent's news to the long polls and the chats that wait for it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use handraise_protocol::{Address, BareJid, Code, gateway::News};
use tokio::sync::broadcast;

use crate::sessions::lock;

/// A watcher that falls further behind than this reads everything afresh.
const BACKLOG: usize = 4;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    Ticket(Code),
    Chat(Address),
}

type Key = (BareJid, Topic);

#[derive(Default)]
pub(super) struct Watchers(Mutex<HashMap<Key, broadcast::Sender<Option<Arc<News>>>>>);

pub(crate) struct Watch {
    watchers: Arc<Watchers>,
    key: Key,
    /// It is there until the watch is dropped.
    news: Option<broadcast::Receiver<Option<Arc<News>>>>,
}

impl Watchers {
    pub fn watch(self: &Arc<Self>, agent: &BareJid, topic: Topic) -> Watch {
        let key = (agent.clone(), topic);
        let news = lock(&self.0)
            .entry(key.clone())
            .or_insert_with(|| broadcast::Sender::new(BACKLOG))
            .subscribe();
        Watch { watchers: self.clone(), key, news: Some(news) }
    }

    pub fn tell(&self, agent: BareJid, news: News) {
        let topic = match &news {
            News::Ticket(ticket) => Topic::Ticket(ticket.ticket),
            News::Chat { visitor, .. } => Topic::Chat(visitor.clone()),
        };
        if let Some(watchers) = lock(&self.0).get(&(agent, topic)) {
            let _ = watchers.send(Some(news.into()));
        }
    }

    /// Tells all who watch this agent that they may have missed something.
    pub fn doubt(&self, agent: &BareJid) {
        for (_, watchers) in lock(&self.0).iter().filter(|((own, _), _)| own == agent) {
            let _ = watchers.send(None);
        }
    }
}

impl Watch {
    /// The next news, or `None` if some may have been missed. It is safe to cancel.
    pub async fn next(&mut self) -> Option<Arc<News>> {
        self.news.as_mut()?.recv().await.ok()?
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut all = lock(&self.watchers.0);
        self.news = None;
        if all.get(&self.key).is_some_and(|others| others.receiver_count() == 0) {
            all.remove(&self.key);
        }
    }
}
