//! Answers a request that changes nothing, in a transaction that holds no lock.

use handraise_core::desk::{self, event::Event};
use handraise_store::{Store, StoreError};
use handraise_xmpp::{Element, incoming, xml::Xml};
use jiff::Timestamp;

use super::{Setup, rendering};

/// Gives the stanzas to send back.
pub(crate) fn report(
    Setup { rules, index }: &Setup,
    store: &mut Store,
    request: &Element,
) -> Result<Vec<Xml>, StoreError> {
    let Some(request) = incoming::read_for_agent(request, &rules.jid) else {
        return Ok(Vec::new());
    };
    let (transaction, now) = (store.begin_reading(&rules.jid)?, Timestamp::now());
    let mut random = fastrand::Rng::new();
    let handled =
        desk::handle(rules, index, &transaction, random.fork(), &Event::Received(request), now);
    transaction.commit()?;
    Ok(rendering::render(handled.outbound, rules, &mut random, now).unstored)
}
