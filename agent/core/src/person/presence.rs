//! Who can be reached: what people's clients say of them, and whether a console
//! of theirs is open.

use std::collections::BTreeMap;

use handraise_protocol::message::{AccountChecked, Presence, Show};
use handraise_protocol::{Address, Jid};
use jiff::{SignedDuration, Timestamp};

use super::{Person, people::People};
use crate::notice;
use crate::output::Outbound;
use crate::rules::shift;

/// More clients than anyone has open at once.
const MAX_CLIENTS: usize = 32;
const MAX_AWAY_TEXT: usize = 512;
/// How long after a console has closed it is still expected back. That is enough for a weekend.
const CONSOLE_EXPECTED: SignedDuration = SignedDuration::from_hours(72);
/// How long after their last message someone who shares no presence counts as online.
const STILL_THERE: SignedDuration = SignedDuration::from_mins(15);
const ASK_AGAIN_AFTER: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Debug, Default)]
pub struct PresenceState {
    /// When they were last sent a contact request, and whether they have refused or accepted one.
    pub requested: Option<Timestamp>,
    pub refused: bool,
    pub shared: bool,
    /// Their clients that are online, by resource, if that is known.
    pub clients: Option<BTreeMap<String, Show>>,
    /// The status text of each of those that says that they are away.
    pub away_texts: BTreeMap<String, String>,
}

/// A console that is sent pushes.
#[derive(Clone, Debug)]
pub struct Subscription {
    pub console: Jid,
    pub until: Timestamp,
    /// The agent has been away since it was renewed, and so may have missed that it closed.
    pub is_in_doubt: bool,
    /// The teams that its owner was on when it was renewed, and those that they led.
    pub teams: Vec<String>,
}

/// In the order in which members are asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Availability {
    Available,
    Unknown,
    Away,
    Offline,
    DoNotDisturb,
}

impl Availability {
    pub fn may_be_at_their_desk(self) -> bool {
        self <= Self::Unknown
    }

    pub fn is_reachable(self) -> bool {
        self <= Self::Away
    }
}

impl Person {
    /// Now, unless they are away. Then it is the time that they gave, if they gave one.
    pub fn back_at(&self, now: Timestamp) -> Option<Timestamp> {
        Some(self.choices.away_until.map_or(now, |until| until.max(now)))
            .filter(|at| *at < Timestamp::MAX)
    }

    pub fn is_away(&self, now: Timestamp) -> bool {
        self.back_at(now) != Some(now)
    }

    pub fn consoles(&self, now: Timestamp) -> impl Iterator<Item = &Jid> {
        self.consoles.iter().filter(move |known| known.until > now).map(|known| &known.console)
    }

    pub fn has_console(&self, now: Timestamp) -> bool {
        self.consoles.iter().any(|known| known.until > now && !known.is_in_doubt)
    }

    /// Whether a console of theirs is open, or has been so lately that it is expected back.
    pub fn uses_console(&self, now: Timestamp) -> bool {
        self.console_seen.is_some_and(|seen| now.duration_since(seen) < CONSOLE_EXPECTED)
    }

    pub fn away_texts(&self) -> impl Iterator<Item = &String> {
        self.presence.away_texts.values()
    }

    /// Whether no client of theirs is online, as far as can be told.
    pub fn seems_offline(&self, now: Timestamp) -> bool {
        let has_written = self.last_wrote.is_some_and(|at| now.duration_since(at) < STILL_THERE);
        let is_unknown = self.presence.clients.is_none() && (self.presence.shared || has_written);
        !(is_unknown || self.has_console(now) || self.presence.clients.iter().flatten().count() > 0)
    }

    pub fn has_no_account(&self) -> bool {
        self.has_no_account
    }

    /// What they set on purpose counts for more than a phone that is always online.
    fn availability(&self, now: Timestamp, is_in_takeover: bool) -> Availability {
        let shows = |show| self.presence.clients.iter().flatten().any(|(_, own)| *own == show);
        match () {
            _ if shows(Show::DoNotDisturb) || self.is_away(now) => Availability::DoNotDisturb,
            _ if is_in_takeover => Availability::Away,
            _ if shows(Show::Available) || self.has_console(now) => Availability::Available,
            _ if shows(Show::Away) => Availability::Away,
            _ if self.presence.clients.is_some() || self.has_no_account => Availability::Offline,
            _ => Availability::Unknown,
        }
    }

    fn take_presence(&mut self, from: &Jid, presence: Presence, away_text: Option<&str>) {
        let resource = from.resource().map(ToString::to_string);
        let PresenceState { shared, refused, clients, away_texts, .. } = &mut self.presence;
        match (presence, resource) {
            (Presence::Online(show), Some(resource)) => {
                *shared = true;
                let clients = clients.get_or_insert_default();
                if clients.len() < MAX_CLIENTS || clients.contains_key(&resource) {
                    clients.insert(resource.clone(), show);
                }
                away_texts.remove(&resource);
                let start = away_text.map(|text| &text[..text.floor_char_boundary(MAX_AWAY_TEXT)]);
                away_texts.extend(start.map(|text| (resource, text.to_owned())));
            }
            (Presence::Offline, resource) => {
                self.consoles.retain(|known| known.console != *from);
                if let Some(clients) = clients {
                    clients.retain(|own, _| resource.as_ref().is_some_and(|gone| gone != own));
                }
            }
            (Presence::Shared(true), _) => *shared = true,
            (Presence::Shared(false), _) => (*shared, *refused, *clients) = (false, true, None),
            _ => {}
        }
        away_texts.retain(|own, _| clients.as_ref().is_some_and(|online| online.contains_key(own)));
        self.has_no_account &= presence == Presence::Refused;
    }
}

impl People<'_> {
    pub fn availability(&self, jid: &Address) -> Availability {
        let is_in_takeover = self.takeovers.by(jid).is_some();
        self.read(jid, |person| person.availability(self.now, is_in_takeover))
    }

    /// Changes a person, and has routing take note if they can now be reached, or no longer can.
    pub(super) fn change<T>(&self, jid: &Address, change: impl FnOnce(&mut Person) -> T) -> T {
        let was_reachable = self.availability(jid).is_reachable();
        let result = self.update(jid, change);
        match (was_reachable, self.availability(jid).is_reachable()) {
            (true, false) => self.lose(jid),
            (false, true) => self.free(jid),
            _ => {}
        }
        result
    }

    /// A new session has begun, in which the server says afresh who is online.
    pub fn forget_presence(&self) {
        let gateway = self.rules.gateway.as_ref().map(|gateway| &gateway.account);
        for member in self.rules.members().into_iter().chain(gateway) {
            self.update(member, |person| {
                person.presence.clients = None;
                person.consoles.iter_mut().for_each(|console| console.is_in_doubt = true);
            });
        }
        self.greet_new_members();
    }

    /// The server has had time to say who is online, so whoever it has not named is offline.
    pub fn trust_presence(&self) {
        for member in self.rules.members() {
            self.ask_for_name(member);
            if self.read(member, |person| person.presence.shared) {
                self.change(member, |person| _ = person.presence.clients.get_or_insert_default());
            }
        }
    }

    pub fn greet_new_members(&self) {
        for member in self.rules.members().into_iter().filter(|member| **member != self.rules.jid) {
            if self.read(member, |person| person.presence.requested.is_none()) {
                self.request_presence(member);
            }
        }
    }

    fn request_presence(&self, jid: &Address) {
        self.update(jid, |person| person.presence.requested = Some(self.now));
        self.out.send(Outbound::ContactRequest { to: jid.clone() });
    }

    pub fn take_presence(&self, from: &Jid, presence: Presence, away_text: Option<&str>) {
        let jid = &Address::of(from);
        let is_member = self.access.is_expert(jid);
        if presence == Presence::Requested {
            self.out.send(Outbound::ContactDecision {
                to: from.clone(),
                is_accepted: self.access.is_known(jid),
            });
            if is_member && !self.read(jid, |person| person.presence.shared) {
                self.request_presence(jid);
            }
        } else if is_member
            || self.read(jid, |person| person.consoles.iter().any(|known| known.console == *from))
        {
            // A client that comes online empties the server's store.
            if matches!(presence, Presence::Online(_)) {
                self.report_full_store(jid);
            }
            self.change(jid, |person| person.take_presence(from, presence, away_text));
        }
    }

    /// They have just written from a chat client, which shows that one is online.
    pub fn wrote_from_chat(&self, jid: &Address) {
        self.report_full_store(jid);
        // Whoever writes while they look offline does not share their presence after all.
        if self.availability(jid) == Availability::Offline {
            self.update(jid, |person| {
                (person.presence.shared, person.presence.clients) = (false, None)
            });
        }
    }

    /// A server may drop a contact request: ejabberd as shipped lets five through in a minute.
    pub fn request_presence_again(&self, jid: &Address) {
        let is_overdue = self.read(jid, |Person { presence, .. }| {
            let is_old = |at| self.now.duration_since(at) > ASK_AGAIN_AFTER;
            !presence.shared && !presence.refused && presence.requested.is_some_and(is_old)
        });
        if is_overdue && self.access.is_expert(jid) {
            self.request_presence(jid);
        }
    }

    /// A message to them has come back with this condition.
    pub fn bounced(&self, jid: &Address, condition: &str) {
        // For a full store, Openfire gives the condition that ejabberd gives for an unknown account.
        let has_account =
            self.read(jid, |person| person.uses_console(self.now) || person.presence.shared);
        if condition == "resource-constraint" || condition == "service-unavailable" && has_account {
            self.update(jid, |person| person.offline_store_full = true);
        }
    }

    fn report_full_store(&self, jid: &Address) {
        if self.update(jid, |person| std::mem::take(&mut person.offline_store_full)) {
            self.out.say(jid, notice::offline_store_was_full());
        }
    }

    /// Begins to find out which members have no account, by seeing whether the server would tell.
    pub fn check_accounts(&self) {
        self.out.send(Outbound::AccountCheck { account: self.rules.address(), tag: String::new() });
    }

    pub fn account_checked(&self, AccountChecked { account, is_missing, tag }: &AccountChecked) {
        let own = &self.rules.jid;
        if account == own && !is_missing {
            for member in self.rules.members().into_iter().filter(|member| *member != own) {
                // Whoever shares their presence has an account, and ejabberd may refuse to say more.
                if member.account().is_some_and(|account| account.domain() == own.domain())
                    && !self.read(member, |person| person.presence.shared)
                {
                    self.out.send(Outbound::AccountCheck {
                        account: member.clone(),
                        tag: String::new(),
                    });
                }
            }
        }
        if account == own || !self.access.is_expert(account) {
            return;
        }
        if *is_missing && tag.is_empty() {
            tracing::warn!(
                "the member {account} has no account on the XMPP server, so their queries go to others. \
                 Make the account, or correct `members`."
            );
        }
        let was_missing = self
            .change(account, |person| std::mem::replace(&mut person.has_no_account, *is_missing));
        if was_missing && !is_missing {
            // The first contact request went nowhere.
            self.request_presence(account);
        }
    }

    /// Moves members' timers, after the system's clock has been set by this much.
    pub fn shift(&self, by: SignedDuration) {
        for member in self.rules.members() {
            self.update(member, |person| {
                let away =
                    person.choices.away_until.iter_mut().filter(|until| **until < Timestamp::MAX);
                let leases = person.consoles.iter_mut().map(|console| &mut console.until);
                away.chain(leases).for_each(|time| shift(time, by));
            });
        }
    }
}
