//! What people call themselves: the name on their vCard (XEP-0054), and their nickname (XEP-0172).

use jid::BareJid;
use xmpp_parsers::{minidom::Element, ns};

use crate::{
    iq::{self, Response},
    xml::{Tag, Xml},
};

const PREFIX: &str = "name:";

pub fn request(account: &BareJid) -> Xml {
    let id = format!("{PREFIX}{}", crate::unique_id());
    iq::iq("get", Some(&account.clone().into()), &id).child(Tag::new("vCard", ns::VCARD)).into()
}

/// The account and its name, if this is a vCard that has one.
pub(crate) fn read(stanza: &Element) -> Option<(BareJid, String)> {
    let Response { from, id, result } = Response::read(stanza)?;
    let card = result.ok()?.filter(|card| id.starts_with(PREFIX) && card.is("vCard", ns::VCARD))?;
    let names = ["FN", "NICKNAME"].map(|field| card.get_child(field, ns::VCARD).map(Element::text));
    Some((from?.into_bare(), names.into_iter().flatten().find(|name| !name.trim().is_empty())?))
}

pub(crate) fn nickname(message: &Element) -> Option<String> {
    message.get_child("nick", ns::NICK).map(Element::text)
}
