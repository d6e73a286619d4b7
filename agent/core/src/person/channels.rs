//! The ways to a person that need no open client: their browsers' pushes, and a visitor's mailbox.

use handraise_protocol::Address;
use handraise_protocol::console::PushSubscription;
use handraise_protocol::web_chat::MailState;
use jiff::{SignedDuration, Timestamp};

use super::{Person, people::People, rate_limit::Admission};
use crate::notice::{self, Text};
use crate::output::Channel;
use crate::text::unicode;

const MAX_DEVICES: usize = 8;
const LONGEST_SUBSCRIPTION: usize = 2048;
/// A console renews its device each time that it is opened.
const DEVICE_LASTS: SignedDuration = SignedDuration::from_hours(60 * 24);
const LONGEST_ADDRESS: usize = 254;
/// How many addresses and codes one visitor may try, and how many codes an agent mails in a minute.
/// In an hour it mails ten times as many. So nobody can guess a code, or flood a stranger's mailbox.
const MAX_TRIES: u32 = 8;
const CODES_A_MINUTE: u32 = 10;

/// A browser that takes pushes.
#[derive(Clone, Debug)]
pub struct Device {
    pub subscription: PushSubscription,
    pub until: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub struct Mailbox {
    pub address: String,
    pub is_confirmed: bool,
    pub tries: u32,
}

/// Their browsers that may be pushed to under today's config.
pub(crate) fn devices(cx: &People, jid: &Address) -> Vec<PushSubscription> {
    cx.read(jid, |person| {
        let current = person.devices.iter().filter(|device| device.until > cx.now);
        let allowed =
            current.filter(|own| cx.rules.push_services.allow(&own.subscription.endpoint));
        allowed.map(|device| device.subscription.clone()).collect()
    })
}

pub(crate) fn add_device(
    cx: &People,
    jid: &Address,
    subscription: &PushSubscription,
) -> Result<Text, Text> {
    let PushSubscription { endpoint, p256dh, auth } = subscription;
    if !cx.access.is_expert(jid) {
        return Err(notice::not_on_a_team());
    } else if !cx.rules.push_services.allow(endpoint)
        || endpoint.len() + p256dh.len() + auth.len() > LONGEST_SUBSCRIPTION
    {
        return Err(notice::unknown_push_service());
    }
    remove_device(cx, jid, endpoint);
    cx.update(jid, |Person { devices, .. }| {
        let (subscription, until) = (subscription.clone(), cx.now + DEVICE_LASTS);
        devices.insert(0, Device { subscription, until });
        devices.truncate(MAX_DEVICES);
    });
    Ok(notice::done())
}

pub(crate) fn remove_device(cx: &People, jid: &Address, endpoint: &str) {
    cx.update(jid, |person| person.devices.retain(|own| own.subscription.endpoint != endpoint));
}

pub(crate) fn mail_state(cx: &People, visitor: &Address) -> Option<MailState> {
    cx.rules.sends_mail.then(|| match cx.read(visitor, |own| own.mailbox.clone()) {
        Some(Mailbox { is_confirmed: true, .. }) => MailState::Confirmed,
        Some(_) => MailState::Unconfirmed,
        None => MailState::NoAddress,
    })
}

/// The code that shows that this visitor reads the mailbox that they have named.
pub(crate) fn confirmation_code(cx: &People, visitor: &Address, address: &str) -> Option<String> {
    cx.rules.keys.digits(&["mailbox", visitor.as_str(), address])
}

pub(crate) fn leave_address(cx: &People, visitor: &Address, address: &str) -> Result<(), Text> {
    let gateway = cx.rules.gateway.as_ref().filter(|_| cx.rules.sends_mail);
    let gateway = &gateway.ok_or_else(notice::cannot_mail)?.account;
    if !is_mail_address(address) {
        return Err(notice::not_a_mail_address());
    }
    let tries = cx.read(visitor, |person| person.mailbox.as_ref().map_or(0, |own| own.tries));
    let count = |gateway: &mut Person| gateway.message_limit.count(cx.now, CODES_A_MINUTE);
    if tries >= MAX_TRIES || cx.update(gateway, count) != Admission::Admit {
        return Err(notice::cannot_mail());
    }
    let mailbox = Mailbox { address: address.to_owned(), is_confirmed: false, tries: tries + 1 };
    cx.update(visitor, |person| person.mailbox = Some(mailbox));
    cx.out.alert(Channel::Mail, visitor, None);
    cx.out.say(visitor, notice::code_sent(address));
    Ok(())
}

pub(crate) fn confirm_address(cx: &People, visitor: &Address, code: &str) -> Result<(), Text> {
    let mailbox = cx.read(visitor, |person| person.mailbox.clone());
    let Mailbox { address, tries, .. } =
        mailbox.filter(|own| own.tries < MAX_TRIES).ok_or_else(notice::cannot_mail)?;
    let typed: String = unicode::folded(code).split_whitespace().collect();
    let right = confirmation_code(cx, visitor, &address);
    let is_confirmed = right.is_some_and(|right| cx.rules.keys.are_same(&right, &typed));
    let mailbox = Mailbox { address: address.clone(), is_confirmed, tries: tries + 1 };
    cx.update(visitor, |person| person.mailbox = Some(mailbox));
    is_confirmed
        .then(|| cx.out.say(visitor, notice::address_confirmed(address)))
        .ok_or_else(notice::wrong_code)
}

/// Whether it is one plain address, with nothing in it that a header would read as more.
pub fn is_mail_address(text: &str) -> bool {
    let is_plain = |part: &str| {
        let is_allowed = |c: char| c.is_alphanumeric() || "+-_'=#&/".contains(c);
        part.split('.').all(|word| !word.is_empty() && word.chars().all(is_allowed))
    };
    let parts = text.split_once('@').filter(|_| text.len() <= LONGEST_ADDRESS);
    parts.is_some_and(|(name, domain)| is_plain(name) && is_plain(domain))
}
