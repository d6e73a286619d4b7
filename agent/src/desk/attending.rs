//! Who is there: what members' clients say of them, and members who go away and come back.

use handraise_xmpp::{
    BareJid, Jid,
    presence::{self, Presence},
};

use super::{Desk, Effect};
use crate::{
    action, notice,
    person::{Person, Whereabouts},
};

const ASK_AGAIN: jiff::SignedDuration = jiff::SignedDuration::from_hours(24);

impl Desk<'_> {
    fn members(&self) -> Vec<Person> {
        let teams = self.rules.all_teams();
        let members: std::collections::BTreeSet<_> = teams.flat_map(|team| &team.members).collect();
        members.into_iter().map(|member| self.person(member)).collect()
    }

    /// A new session has begun, in which the server says afresh who is online.
    pub(super) fn forget_presence(&mut self) {
        for mut person in self.members() {
            person.presence.clients = None;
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

    /// A server may drop a request: ejabberd as shipped lets five through in a minute.
    pub(super) fn request_presence_again(&mut self, person: &mut Person) {
        let Whereabouts { requested, refused, shared, .. } = person.presence;
        if !shared
            && !refused
            && requested.is_some_and(|at| self.now.duration_since(at) > ASK_AGAIN)
            && self.rules.is_expert(&person.jid)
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

    pub(super) fn presence(&mut self, from: &Jid, presence: Presence) {
        let mut person = self.person(&from.to_bare());
        let is_member = self.rules.is_expert(&person.jid);
        if presence == Presence::Requested {
            let decision = presence::decision(from, self.rules.knows(&person.jid));
            self.effects.push(Effect::Send(decision));
            if is_member && !person.presence.shared {
                self.request_presence(&mut person);
                self.save_person(person);
            }
        } else if is_member || person.consoles.iter().any(|known| known.console == *from) {
            person.presence.refused |= presence == Presence::Shared(false);
            self.change(person, |person| person.take_presence(from, presence));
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
        let time = action::time(time).map_err(|_| notice::bad_time("/away 2h"))?;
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
        if self.rules.is_expert(&person.jid) { Ok(()) } else { Err(notice::not_on_a_team()) }
    }
}
