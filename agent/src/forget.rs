//! Erases a user's conversations for an operator. It does not take the store's lock: an agent keeps
//! nothing in memory, so it goes on from whatever it finds.

use handraise_xmpp::BareJid;
use jiff::Timestamp;

use crate::{
    desk::{self, Event, Setup},
    settings::Rules,
    store::{Access, Location, Store, StoreError},
};

#[derive(Default)]
pub struct Forgotten {
    pub conversations: usize,
    pub queries: usize,
    /// The agents that erased nothing, because a tool of theirs is running for the user.
    pub busy: Vec<BareJid>,
}

/// With every agent that the store has known, whether or not it is still in the config.
pub fn forget(location: &Location, user: &BareJid) -> Result<Forgotten, StoreError> {
    // A mistyped path is not to look like a store with nothing in it.
    Store::open(location, Access::Read)?;
    let (mut store, mut forgotten) = (Store::open(location, Access::Change)?, Forgotten::default());
    for agent in store.agents()? {
        let (setup, now) = (Setup::new(Rules::new(agent.clone()), None), Timestamp::now());
        let mut transaction = store.begin(&agent)?;
        let (changes, _) = desk::handle(
            &setup,
            &transaction,
            &mut fastrand::Rng::new(),
            &Event::Forget(user.clone()),
            now,
        );
        forgotten.conversations += changes.erased.len();
        forgotten.queries += changes.queries.len();
        forgotten.busy.extend(changes.is_refused.then_some(agent));
        transaction.apply(&changes, now)?;
        transaction.commit()?;
    }
    store.scrub()?;
    Ok(forgotten)
}
