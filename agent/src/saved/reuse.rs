//! What saved answers have spared a team, and which it should save next.

use std::cmp::Reverse;

use handraise_xmpp::saved::{Frequent, Reuse};
use jiff::Timestamp;

use super::{Shelves, Sought};
use crate::{notice, store::Records};

/// How many of the latest questions are looked through, and how many frequent ones are named.
const LOOKED_AT: usize = 500;
const NAMED: usize = 10;

/// A line of the record of reuse. It names nobody.
pub(crate) struct Use {
    pub team: String,
    pub kind: UseKind,
    /// How many people a query would have gone to.
    pub people: u32,
}

#[derive(Clone, Copy)]
pub(crate) enum UseKind {
    Offered,
    Used,
    AskedAfter,
}

impl UseKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Offered => "offered",
            Self::Used => "used",
            Self::AskedAfter => "asked_after",
        }
    }
}

pub(crate) fn reuse(
    records: &dyn Records,
    shelves: &Shelves,
    team: &str,
    since: Timestamp,
    now: Timestamp,
) -> Reuse {
    let mut groups = Vec::<(Sought, Frequent)>::new();
    for question in records.questions(team, since, LOOKED_AT) {
        let sought = Sought::new(&question, None);
        match groups.iter_mut().find(|(first, _)| first.resembles(&sought)) {
            Some((_, group)) => group.count += 1,
            None => {
                groups.push((sought, Frequent { question: notice::excerpt(&question), count: 1 }))
            }
        }
    }
    groups.sort_by_key(|(_, group)| Reverse(group.count));
    let is_unsaved = |(sought, group): &(Sought, Frequent)| {
        group.count > 1 && shelves.close(team, sought, now, 1).is_empty()
    };
    let [(offered, _), (used, spared), (asked_after, not_spared)] =
        [UseKind::Offered, UseKind::Used, UseKind::AskedAfter]
            .map(|kind| records.uses(team, kind, since));
    Reuse {
        team: team.to_owned(),
        offered,
        used,
        asked_after,
        interruptions_avoided: spared.saturating_sub(not_spared),
        unsaved: groups
            .into_iter()
            .filter(is_unsaved)
            .take(NAMED)
            .map(|(_, group)| group)
            .collect(),
    }
}
