//! Finds out whether an account exists, on a server that drops messages to unknown accounts without
//! a word, as Openfire does. It asks for the account's last activity (XEP-0012): only a missing one
//! is `service-unavailable`. A server without that extension says the same of every account, so
//! the asker first tries its own.

use handraise_protocol::message::AccountChecked;
use jid::BareJid;
use xmpp_parsers::minidom::Element;

use crate::{
    iq::{self, Response},
    xml::{Tag, Xml},
};

const PREFIX: &str = "account-check:";

pub fn request(account: &BareJid, tag: &str) -> Xml {
    let request = iq::iq("get", Some(&account.clone().into()), &format!("{PREFIX}{tag}"));
    request.child(Tag::new("query", "jabber:iq:last")).into()
}

/// `own` is the asker's account, for which a server may answer without naming it.
pub fn read(stanza: &Element, own: &BareJid) -> Option<AccountChecked> {
    let Response { from, id, result } = Response::read(stanza)?;
    let tag = id.strip_prefix(PREFIX)?.to_owned();
    // Only the server speaks from an address with no resource.
    let account = from.map_or(Some(own.clone()), |from| from.is_bare().then(|| from.to_bare()))?;
    Some(AccountChecked {
        account: account.into(),
        is_missing: result.is_err_and(|why| why == "service-unavailable"),
        tag,
    })
}
