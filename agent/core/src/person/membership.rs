//! The consoles and gateways that subscribe to an agent, and what a console is told of its owner.

use handraise_protocol::console::{LEASE, Membership, OnCall, Push, Subscribed};
use handraise_protocol::{Address, Jid};
use jiff::Timestamp;

use super::{addressing::fixed_language, people::People, presence::Subscription};
use crate::rules::team::Team;

/// More consoles than anyone has open at once.
const MAX_CONSOLES: usize = 16;

impl People<'_> {
    /// The gateway's processes that have subscribed.
    pub fn gateways(&self) -> Vec<Jid> {
        self.rules.gateway.as_ref().map_or_else(Vec::new, |gateway| self.consoles(&gateway.account))
    }

    pub fn consoles(&self, jid: &Address) -> Vec<Jid> {
        self.read(jid, |person| person.consoles(self.now).cloned().collect())
    }

    /// Starts or renews the pushes to a console or a gateway.
    pub fn subscribe(&self, console: &Jid) -> Subscribed {
        let (jid, now) = (&Address::of(console), self.now);
        let standing = self.membership(jid);
        let teams = [standing.teams.as_slice(), &standing.leads].join(&String::new());
        let renewed = self.change(jid, |person| {
            let earlier = person.consoles.extract_if(.., |known| known.console == *console).next();
            // After a change of teams, what the console holds may no longer be theirs to see.
            let renewed = earlier.is_some_and(|known| {
                known.until > now && !known.is_in_doubt && known.teams == teams
            });
            person.console_seen = Some(now);
            person.consoles.retain(|known| known.until > now);
            let (console, until) = (console.clone(), now + LEASE);
            person.consoles.insert(0, Subscription { console, until, is_in_doubt: false, teams });
            person.consoles.truncate(MAX_CONSOLES);
            renewed
        });
        Subscribed { renewed, standing }
    }

    pub(super) fn push_membership(&self, jid: &Address) {
        for console in self.consoles(jid) {
            self.out.push(&console, Push::Standing { standing: self.membership(jid) });
        }
    }

    fn membership(&self, jid: &Address) -> Membership {
        let with = |people: fn(&Team) -> &[Address]| {
            self.rules.all_teams().filter(move |team| people(team).contains(jid))
        };
        let on_call = |team: &Team| {
            let (who, until) = self.on_call(team, self.now)?;
            Some(OnCall { team: team.name.clone(), who, until })
        };
        let (away, offline_store_full) =
            self.read(jid, |person| (person.is_away(self.now), person.offline_store_full));
        Membership {
            away,
            teams: with(|team| &team.members).map(|team| team.name.clone()).collect(),
            leads: with(|team| &team.leads).map(|team| team.name.clone()).collect(),
            offline_store_full,
            agent_name: self.rules.name.clone(),
            language: self
                .read(jid, |person| fixed_language(person, self.rules))
                .map(|language| language.code().to_owned()),
            on_call: with(|team| &team.members).filter_map(on_call).collect(),
            push_key: self.rules.keys.push.clone(),
        }
    }

    /// Who is on call for a team with a rota at that time, and until when.
    pub fn on_call(&self, team: &Team, at: Timestamp) -> Option<(Address, Timestamp)> {
        let (owner, until) = team.rota.as_ref()?.shift_at(at)?;
        let cover = self.read(owner, |owner| owner.choices.cover.clone());
        Some(match cover.filter(|cover| at < cover.until && team.members.contains(&cover.by)) {
            Some(cover) => (cover.by, cover.until.min(until)),
            None => (owner.clone(), until),
        })
    }
}
