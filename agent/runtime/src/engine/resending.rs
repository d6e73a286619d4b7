//! When a message that its recipient has not confirmed is sent again. The core says whether it is.

use handraise_core::desk::event::Event;
use handraise_store::{StoreError, outbox, unconfirmed};
use handraise_xmpp::{outgoing, xml::Xml};
use jiff::{SignedDuration, Timestamp};

use super::Handler;

/// How long a receipt may take.
pub(super) const FIRST_WAIT: SignedDuration = SignedDuration::from_secs(15);
/// How long after the first copy the second is sent. The third and last waits for a sign of life.
const SECOND_WAIT: SignedDuration = SignedDuration::from_secs(45);
const AT_ONCE: usize = 256;

/// Sends the copies that are due, if all that was sent to the agent up to that time has been read.
/// Returns when to look again. With no time, nothing is waiting and the store is not read.
pub(super) fn send_due(
    handler: &mut Handler,
    look_at: Option<Timestamp>,
    caught_up_to: Option<Timestamp>,
    now: Timestamp,
) -> Result<Option<Timestamp>, StoreError> {
    let (store, latest) = (handler.transaction, now + SECOND_WAIT);
    let soon = handler.awaits_receipts.then(|| now + FIRST_WAIT);
    let look_at =
        look_at.into_iter().chain(soon).min().map(|at| if at > latest { now } else { at });
    let Some(read_until) = caught_up_to.filter(|until| look_at.is_some_and(|at| at <= *until))
    else {
        return Ok(look_at);
    };
    for message in unconfirmed::due(store, read_until, latest, AT_ONCE) {
        handler.handle(&Event::Unconfirmed { to: message.to.clone(), id: message.id.clone() })?;
        let is_wanted = std::mem::take(&mut handler.wants_copy);
        let copy =
            outgoing::copy_of(&Xml::from_stored(message.stanza.clone())).filter(|_| is_wanted);
        copy.iter().try_for_each(|copy| outbox::add_stanza(store, &message.id, copy.as_str()))?;
        match copy.map(|_| message.copies) {
            Some(0) => unconfirmed::copied(store, &message, Some(latest)),
            Some(1) => unconfirmed::copied(store, &message, None),
            _ => unconfirmed::remove(store, &message.to, &message.id),
        }?;
    }
    Ok(unconfirmed::next_due(store))
}
