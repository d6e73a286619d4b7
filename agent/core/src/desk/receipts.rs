//! A server can take a message and then drop it. So where a person's client gives receipts, a message
//! that it has not confirmed is sent again.

use handraise_protocol::Address;
use handraise_protocol::message::{Message, Reference};

use super::Desk;
use crate::intent::matching::AFTERTHOUGHT;
use crate::output::{self, About, Outbound};
use crate::person::{Person, held_text::HeldText};

/// What has become known of the messages that wait for a receipt.
pub enum Confirmation {
    Received {
        by: Address,
        id: String,
    },
    /// They have moved to a client that gives no receipts, and would show each copy.
    NotComing {
        from: Address,
    },
}

pub(super) fn received(desk: &Desk, by: &Address, id: &str) {
    // A receipt alone makes no record, or one would come back for a user who was just forgotten.
    if !desk.access.is_staff(by) && desk.people.read(by, Person::last_wrote).is_none() {
        return;
    }
    if !desk.people.read(by, Person::gives_receipts) {
        desk.people.update(by, |person| person.set_gives_receipts(true));
    }
    let confirmation = Confirmation::Received { by: by.clone(), id: id.to_owned() };
    desk.changes.borrow_mut().confirmation = Some(confirmation);
}

/// A chat client that asks for no receipt is taken to give none, until it does.
pub(super) fn wrote_from_chat(desk: &Desk, sender: &Address, message: &Message) {
    let is_text = !matches!(message.refers, Some(Reference::ReactsTo(_) | Reference::Retracts(_)));
    if is_text && !message.wants_receipt && desk.people.read(sender, Person::gives_receipts) {
        desk.people.update(sender, |person| person.set_gives_receipts(false));
        let confirmation = Confirmation::NotComing { from: sender.clone() };
        desk.changes.borrow_mut().confirmation = Some(confirmation);
    }
}

/// Has a message sent again, unless it would now mislead them or is no longer for them to see.
pub(super) fn send_again(desk: &Desk, to: &Address, id: &str) {
    let about = About::read(id);
    let is_current = match about {
        Some(About::Request(code)) => {
            desk.queries.get_for(to, code).is_some_and(|own| own.is_open() && own.is_holder(to))
        }
        Some(About::Notice(code)) => desk.queries.get_for(to, code).is_some_and(|own| {
            own.end().is_none_or(|end| desk.now.duration_since(end.at) < AFTERTHOUGHT)
        }),
        // A number picks from the newest list, so an older one must not appear below it.
        None => output::list_in(id).is_none_or(|list| {
            desk.people.read(to, |own| own.held().last().map(HeldText::fingerprint)) == Some(list)
        }),
    };
    if !is_current {
        return;
    }
    // A bare yes may now be for the copy, and not for the request that was sent last.
    if desk.people.read(to, Person::last_about) != about.map(About::code) {
        desk.people.update(to, |person| person.talked_about(None));
    }
    desk.out.send(Outbound::Copy);
}
