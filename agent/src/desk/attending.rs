//! Who is there: what members' clients say of them, and members who go away and come back.

use handraise_xmpp::{
    BareJid, Jid,
    account_check::{self, Checked},
    presence::{self, Presence},
};

use super::{Desk, Effect};
use crate::{
    intent::command,
    notice,
    person::{Person, Whereabouts},
};

const ASK_AGAIN: jiff::SignedDuration = jiff::SignedDuration::from_hours(24);

impl Desk<'_> {
    pub(super) fn members(&self) -> Vec<Person> {
        let teams = self.rules.all_teams();
        let members: std::collections::BTreeSet<_> = teams.flat_map(|team| &team.members).collect();
        members.into_iter().map(|member| self.person(member)).collect()
    }

    /// A new session has begun, in which the server says afresh who is online.
    pub(super) fn forget_presence(&mut self) {
        for mut person in self.members() {
            person.presence.clients = None;
            person.consoles.iter_mut().for_each(|console| console.is_in_doubt = true);
            self.save_person(person);
        }
        self.greet_new_members();
    }

    pub(super) fn greet_new_members(&mut self) {
        for mut person in self.members() {
            if person.presence.requested.is_none() && person.jid != self.rules.jid {
                self.request_presence(&mut person);
                self.save_person(person);
            }
        }
    }

    /// Begins to find out which members have no account, by seeing whether the server would tell.
    pub(super) fn check_accounts(&mut self) {
        self.effects.push(Effect::Send(account_check::request(&self.rules.jid, "")));
    }

    pub(super) fn account_checked(&mut self, Checked { account, is_missing, tag }: &Checked) {
        let own = &self.rules.jid;
        if account == own {
            // Whoever shares their presence has an account, and ejabberd may refuse to say more.
            let is_in_doubt =
                |member: &Person| member.jid.domain() == own.domain() && !member.presence.shared;
            let members =
                self.members().into_iter().filter(|member| !is_missing && member.jid != *own);
            let requests =
                members.filter(is_in_doubt).map(|member| account_check::request(&member.jid, ""));
            return self.effects.extend(requests.map(Effect::Send));
        } else if !self.access().is_expert(account) {
            return;
        }
        let mut person = self.person(account);
        if *is_missing && tag.is_empty() {
            tracing::warn!(
                "the member {account} has no account on the XMPP server, so their queries go to others. \
                 Make the account, or correct `members`."
            );
        } else if !is_missing && person.has_no_account {
            // The first request went nowhere.
            self.request_presence(&mut person);
        }
        if person.has_no_account != *is_missing {
            self.change(person, |person| person.has_no_account = *is_missing);
        }
        if *is_missing {
            self.bounced(account, tag, "item-not-found");
        }
    }

    /// A server may drop a request: ejabberd as shipped lets five through in a minute.
    pub(super) fn request_presence_again(&mut self, person: &mut Person) {
        let Whereabouts { requested, refused, shared, .. } = person.presence;
        if !shared
            && !refused
            && requested.is_some_and(|at| self.now.duration_since(at) > ASK_AGAIN)
            && self.access().is_expert(&person.jid)
        {
            self.request_presence(person);
        }
    }

    fn request_presence(&mut self, person: &mut Person) {
        person.presence.requested = Some(self.now);
        let id = self.new_id();
        let request = presence::request(&person.jid, &id);
        self.changes.outbox.push((id, request));
    }

    /// The server has had time to say it, so whoever it has not named is offline.
    pub(super) fn trust_presence(&mut self) {
        for person in self.members().into_iter().filter(|person| person.presence.shared) {
            self.change(person, |person| _ = person.presence.clients.get_or_insert_default());
        }
    }

    pub(super) fn presence(&mut self, from: &Jid, presence: Presence, away_text: Option<&str>) {
        let mut person = self.person(&from.to_bare());
        let is_member = self.access().is_expert(&person.jid);
        if presence == Presence::Requested {
            let decision = presence::decision(from, self.access().is_known(&person.jid));
            self.effects.push(Effect::Send(decision));
            if is_member && !person.presence.shared {
                self.request_presence(&mut person);
                self.save_person(person);
            }
        } else if is_member || person.consoles.iter().any(|known| known.console == *from) {
            person.has_no_account &= presence == Presence::Refused;
            person.presence.refused |= presence == Presence::Shared(false);
            // A client that comes online empties the server's store.
            if matches!(presence, Presence::Online(_)) {
                self.report_full_store(&mut person);
            }
            self.change(person, |person| {
                person.take_presence(from, presence);
                person.take_away_text(from, away_text);
            });
        }
    }

    /// Tells someone whose chat can be reached again that messages to it have come back.
    pub(super) fn report_full_store(&mut self, person: &mut Person) {
        if std::mem::take(&mut person.offline_store_full) {
            self.say(&person.jid, notice::offline_store_was_full());
        }
    }

    /// Saves a change to a person, and has routing take note of it.
    pub(super) fn change(&mut self, mut person: Person, change: impl FnOnce(&mut Person)) {
        let was_reachable = person.availability(self.now).is_reachable();
        change(&mut person);
        self.stir(&person.jid, was_reachable, person.availability(self.now).is_reachable());
        self.save_person(person);
    }

    fn stir(&mut self, person: &BareJid, was_reachable: bool, is_reachable: bool) {
        match (was_reachable, is_reachable) {
            (true, false) => self.unreachable.insert(person.clone()),
            (false, true) => self.freed.insert(person.clone()),
            _ => false,
        };
    }

    /// Returns what to tell them, or why not.
    pub(super) fn go_away(&mut self, person: &mut Person, time: &str) -> Result<String, String> {
        self.check_member(person)?;
        let time = command::time(time).map_err(|_| notice::bad_time("/away 2h"))?;
        person.away_until = Some(time.map_or(jiff::Timestamp::MAX, |time| self.now + time));
        self.stir(&person.jid, true, false);
        Ok(time.map_or_else(notice::now_away, |time| notice::now_away_for(notice::span(time))))
    }

    pub(super) fn come_back(&mut self, person: &mut Person) -> Result<String, String> {
        self.check_member(person)?;
        person.away_until = None;
        self.stir(&person.jid, false, true);
        Ok(notice::now_back())
    }

    fn check_member(&self, person: &Person) -> Result<(), String> {
        if self.access().is_expert(&person.jid) { Ok(()) } else { Err(notice::not_on_a_team()) }
    }
}
