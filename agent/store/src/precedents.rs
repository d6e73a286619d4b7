//! The ended queries that a team's routing learns from. They are read once a day, and follow the
//! agent's own changes meanwhile.

use std::collections::BTreeSet;
use std::sync::Arc;

use handraise_core::query::Query;
use handraise_core::query::experience::{self, OLDEST, PRECEDENTS, Precedent};
use handraise_core::query::queries::Place;
use handraise_core::rules::team::Team;
use handraise_protocol::Address;
use jiff::{SignedDuration, Timestamp};

use crate::cache::Cache;
use crate::driver::params;
use crate::transaction::{self, micros};
use crate::{Transaction, records};

const KEPT_FOR: SignedDuration = SignedDuration::from_hours(24);
/// How much of the queries is read, and how many in one round trip.
const MOST_BYTES: usize = 2 * 1024 * 1024;
const AT_ONCE: usize = 50;

pub(crate) struct Precedents {
    read_at: Timestamp,
    oldest_first: Arc<Vec<Precedent>>,
}

pub(crate) fn of(store: &Transaction, team: &Team, now: Timestamp) -> Arc<Vec<Precedent>> {
    if let Some(known) = store.cache().precedents.get(&team.name)
        && now.duration_since(known.read_at).abs() < KEPT_FOR
    {
        return known.oldest_first.clone();
    }
    let oldest_first = Arc::new(read(store, &latest_codes(store, team, now - OLDEST)));
    if store.has_read_truly() {
        let known = Precedents { read_at: now, oldest_first: oldest_first.clone() };
        store.cache().precedents.insert(team.name.clone(), known);
    }
    oldest_first
}

/// Notes a query that has been saved.
pub(crate) fn follow(cache: &mut Cache, query: &Query) {
    for (team, known) in &mut cache.precedents {
        if !query.is_open() && query.asked().iter().any(|asked| asked.team == *team) {
            experience::add(Arc::make_mut(&mut known.oldest_first), query);
        }
    }
}

/// The queries that were put to any member and have ended since that time, the newest first.
fn latest_codes(store: &Transaction, team: &Team, since: Timestamp) -> Vec<u32> {
    let put_to = |member: &Address| {
        store.select_up_to(
            "SELECT ended, code FROM asked WHERE agent = $1 AND person = $2 AND ended >= $3 AND ended < $4
             ORDER BY ended DESC",
            params![store.agent, member.as_str(), micros(since), Place::TOP.ended],
            PRECEDENTS,
            |row| Ok((row.get::<i64>(0)?, row.get::<u32>(1)?)),
        )
    };
    store.prefetch(|| team.members.iter().for_each(|member| drop(put_to(member))));
    let all: BTreeSet<_> = team.members.iter().flat_map(put_to).collect();
    all.into_iter().rev().take(PRECEDENTS).map(|(_, code)| code).collect()
}

fn read(store: &Transaction, newest_first: &[u32]) -> Vec<Precedent> {
    let sized = |code: &u32| {
        store.select("SELECT record, content FROM queries WHERE code = $1", params![code], |row| {
            Ok((records::size(row, 2), transaction::query(row).ok().map(|own| Precedent::of(&own))))
        })
    };
    let (mut precedents, mut bytes) = (Vec::new(), 0);
    for codes in newest_first.chunks(AT_ONCE) {
        store.prefetch(|| codes.iter().for_each(|code| drop(sized(code))));
        for (size, precedent) in codes.iter().flat_map(sized) {
            bytes += size;
            precedents.extend(precedent);
        }
        if bytes > MOST_BYTES {
            break;
        }
    }
    precedents.reverse();
    precedents
}
