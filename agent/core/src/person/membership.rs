//! The consoles and gateways that subscribe to an agent, and what a console is told of its owner.

use handraise_protocol::console::{LEASE, Membership, OnCall, Push, Subscribed};
use handraise_protocol::{Address, Jid};
use jiff::Timestamp;

use super::{addressing::fixed_language, people::People, presence::Subscription};
use crate::rules::team::Team;

/// More consoles than anyone has open at once.
const MAX_CONSOLES: usize = 16;

/// The gateway's processes that have subscribed.
pub(crate) fn gateways(cx: &People) -> Vec<Jid> {
    cx.rules.gateway.as_ref().map_or_else(Vec::new, |gateway| consoles(cx, &gateway.account))
}

pub(crate) fn consoles(cx: &People, jid: &Address) -> Vec<Jid> {
    cx.read(jid, |person| person.consoles(cx.now).cloned().collect())
}

/// Starts or renews the pushes to a console or a gateway.
pub(crate) fn subscribe(cx: &People, console: &Jid) -> Subscribed {
    let (jid, now) = (&Address::of(console), cx.now);
    let standing = membership(cx, jid);
    let teams = [standing.teams.as_slice(), &standing.leads].join(&String::new());
    let renewed = cx.change(jid, |person| {
        let earlier = person.consoles.extract_if(.., |known| known.console == *console).next();
        // After a change of teams, what the console holds may no longer be theirs to see.
        let renewed = earlier
            .is_some_and(|known| known.until > now && !known.is_in_doubt && known.teams == teams);
        person.console_seen = Some(now);
        person.consoles.retain(|known| known.until > now);
        let (console, until) = (console.clone(), now + LEASE);
        person.consoles.insert(0, Subscription { console, until, is_in_doubt: false, teams });
        person.consoles.truncate(MAX_CONSOLES);
        renewed
    });
    Subscribed { renewed, standing }
}

pub(super) fn push_membership(cx: &People, jid: &Address) {
    for console in consoles(cx, jid) {
        cx.out.push(&console, Push::Standing { standing: membership(cx, jid) });
    }
}

fn membership(cx: &People, jid: &Address) -> Membership {
    let with = |people: fn(&Team) -> &[Address]| {
        cx.rules.all_teams().filter(move |team| people(team).contains(jid))
    };
    let on_call = |team: &Team| {
        let (who, until) = on_call(cx, team, cx.now)?;
        Some(OnCall { team: team.name.clone(), who, until })
    };
    let (away, offline_store_full) =
        cx.read(jid, |person| (person.is_away(cx.now), person.offline_store_full));
    Membership {
        away,
        teams: with(|team| &team.members).map(|team| team.name.clone()).collect(),
        leads: with(|team| &team.leads).map(|team| team.name.clone()).collect(),
        offline_store_full,
        agent_name: cx.rules.name.clone(),
        language: cx
            .read(jid, |person| fixed_language(person, cx.rules))
            .map(|language| language.code().to_owned()),
        on_call: with(|team| &team.members).filter_map(on_call).collect(),
        is_reviewer: cx.access.is_reviewer(jid),
        reviews: cx
            .rules
            .teams
            .iter()
            .filter(|_| cx.access.is_reviewer(jid))
            .map(|team| team.name.clone())
            .collect(),
        push_key: cx.rules.keys.push.clone(),
    }
}

/// Who is on call for a team with a rota at that time, and until when.
pub(crate) fn on_call(cx: &People, team: &Team, at: Timestamp) -> Option<(Address, Timestamp)> {
    let (owner, until) = team.rota.as_ref()?.shift_at(at)?;
    let cover = cx.read(owner, |owner| owner.choices.cover.clone());
    Some(match cover.filter(|cover| at < cover.until && team.members.contains(&cover.by)) {
        Some(cover) => (cover.by, cover.until.min(until)),
        None => (owner.clone(), until),
    })
}
