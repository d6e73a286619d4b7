//! What someone can do with a query, and what would come of it. It asks the same checks that the
//! actions themselves make, so a console offers only what can work.

use handraise_protocol::card::Verb;
use handraise_protocol::console::{Consequences, Roster};

use super::{Viewer, rosters};
use crate::conversation::{talking, workflows};
use crate::intent::action;
use crate::query::{Query, actions, dispatch};

pub(super) fn recipients(cx: &Viewer, query: &Query) -> Vec<Roster> {
    let teams = actions::recipients(cx.queries, query).into_iter().filter(|_| !query.is_for_user());
    rosters(cx, teams.collect(), |member| {
        actions::may_hand_to(cx.queries, query, cx.person, member)
    })
}

pub(super) fn refused(cx: &Viewer, query: &Query, recipients: &[Roster]) -> Vec<Verb> {
    use Verb::*;
    let is_possible = |verb: Verb| {
        let check = |action| actions::check(cx.queries, query.clone(), cx.person, &action);
        action::read(verb, "").and_then(check).is_ok()
            && match verb {
                FollowUp => talking::check_follow_up(cx.conversations, query).is_ok(),
                TakeOver => talking::check_take_over(cx.conversations, query, cx.person).is_ok(),
                Transfer => !recipients.is_empty(),
                _ => true,
            }
    };
    let verbs = [Claim, Release, Pass, Transfer, MoreTime, FollowUp, TakeOver];
    verbs.into_iter().filter(|verb| !is_possible(*verb)).collect()
}

pub(super) fn consequences(cx: &Viewer, query: &Query) -> Consequences {
    let takeover = cx.takeovers.by(cx.person).filter(|takeover| takeover.query() == query.code());
    Consequences {
        pass_ends_it: query.is_open()
            && dispatch::would_end_without(cx.queries, query.clone(), cx.person),
        hand_back_ends_it: takeover
            .is_some_and(|takeover| talking::is_answered_by(query, &takeover)),
        rejection_revises: workflows::would_revise(cx.conversations, query),
    }
}
