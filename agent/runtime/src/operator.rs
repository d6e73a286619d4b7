//! What an operator's commands do to the store. They do not take the lock of a running agent: it
//! keeps nothing in memory, so it goes on from whatever it finds, and sends what they leave for it.

use handraise_core::desk::event::Event;
use handraise_core::desk::records::Records;
use handraise_core::rules::Rules;
use handraise_protocol::{Address, BareJid};
use handraise_store::{Location, OpenMode, Store, StoreError, Transaction, quarantine::Item};
use jiff::Timestamp;

use crate::engine::{Handler, Setup};

pub struct Operator {
    store: Store,
    /// The agents' rules from the config, without any secrets.
    agents: Vec<Rules>,
}

#[derive(Default)]
pub struct Forgotten {
    pub conversations: usize,
    pub queries: usize,
    /// The agents that erased nothing, because a tool of theirs is running for the user.
    pub busy: Vec<BareJid>,
}

impl Operator {
    pub fn open(location: &Location, agents: Vec<Rules>) -> Result<Self, StoreError> {
        // A mistyped path must not look like an empty store.
        Store::open_existing(location)?;
        Ok(Self { store: Store::open(location, OpenMode::Change)?, agents })
    }

    /// Has the same effects as the user's own `/forget`, with every agent that the store has known,
    /// whether or not it is still in the config.
    pub fn forget(&mut self, user: &Address) -> Result<Forgotten, StoreError> {
        let mut forgotten = Forgotten::default();
        for agent in self.store.agents()? {
            let (setup, transaction) = (self.setup(&agent), self.store.begin(&agent)?);
            let conversations = transaction.conversations_of(user).len();
            let queries = transaction.queries_of(user).len();
            handle(&setup, &transaction, &Event::Forget(user.clone()))?;
            if transaction.conversations_of(user).is_empty() {
                forgotten.conversations += conversations;
                forgotten.queries += queries;
            } else {
                forgotten.busy.push(agent);
            }
            transaction.commit()?;
        }
        self.store.scrub()?;
        Ok(forgotten)
    }

    /// Asks the agents to retry these items, which they do within seconds or at their next start.
    /// They are requested together, since one may need another.
    pub fn retry(&mut self, items: &[&Item]) -> Result<(), StoreError> {
        let transaction = self.store.begin_for_teams()?;
        items.iter().try_for_each(|item| transaction.ask_for_retry(item.id))?;
        transaction.commit()
    }

    /// Erases a quarantined item. Whoever waits on a dropped query or conversation is told.
    pub fn discard(&mut self, item: &Item) -> Result<(), StoreError> {
        let (setup, transaction) = (self.setup(&item.agent), self.store.begin(&item.agent)?);
        if let Some(subject) = item.subject() {
            handle(&setup, &transaction, &Event::Discard(subject))?;
        }
        transaction.commit()
    }

    fn setup(&self, agent: &BareJid) -> Setup {
        let rules = self.agents.iter().find(|own| own.jid == *agent).cloned();
        Setup::new(rules.unwrap_or_else(|| Rules::new(agent.clone())))
    }
}

fn handle(setup: &Setup, transaction: &Transaction, event: &Event) -> Result<(), StoreError> {
    Handler::new(setup, &mut fastrand::Rng::new(), transaction, Timestamp::now()).handle(event)
}
