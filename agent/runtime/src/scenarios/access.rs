//! Whoever is taken off a team can see and do nothing more with its queries.

use handraise_protocol::card::{Card, Verb};
use handraise_protocol::console::{Detail, Push, Request, Subscribed};

use super::story::*;

/// After SIGHUP, and after a restart.
const WAYS: [fn(&mut Story); 2] = [Story::reload, Story::restart];

fn remove_ana(desk: &mut Story, way: fn(&mut Story)) {
    desk.rules.teams[0].members.retain(|member| *member != jid(ANA));
    way(desk);
}

#[test]
fn a_removed_member_can_neither_answer_nor_act_and_is_told_why() {
    for way in WAYS {
        let mut desk = Story::new();
        let query = desk.asks(UMA, "tech", "Is it down?");
        remove_ana(&mut desk, way);
        desk.reads(UMA);
        for text in ["Yes.", "/claim", "/ask Which VPN?", "/takeover", "/transfer sales", ""] {
            desk.answers(ANA, query, text);
            desk.assert_told(ANA, "no longer on the tech team");
        }
        desk.writes(ANA, "Yes.");
        desk.writes(ANA, "1");
        desk.writes(ANA, "/queue");
        desk.assert_not_told(ANA, "Is it down?");
        assert!(desk.outcome(query).is_none() && desk.reads(UMA).is_empty());
        desk.answers(BO, query, "No.");
        assert_eq!(desk.outcome(query), answered_by(BO));
    }
}

#[test]
fn a_removed_members_console_loses_open_and_ended_queries_alike() {
    let mut desk = Story::new();
    let ended = desk.asks(VIC, "tech", "Is the printer broken?");
    desk.answers(ANA, ended, "No.");
    desk.subscribes(ANA);
    let open = desk.asks(UMA, "tech", "Is it down?");
    desk.stanzas(ANA);
    remove_ana(&mut desk, Story::reload);
    assert_eq!(desk.pushes(ANA), [Push::Gone { code: open }]);
    assert!(!desk.requests::<Subscribed>(ANA, Request::Subscribe).unwrap().renewed);
    assert_eq!(desk.lists(ANA), []);
    for code in [open, ended] {
        assert!(desk.requests::<Card>(ANA, Request::Card { code }).is_err());
        assert!(desk.requests::<Detail>(ANA, Request::Detail { code }).is_err());
        assert!(desk.acts(ANA, code, Verb::TakeOver, "").is_err());
        desk.answers_on_console(ANA, code, "Yes.", "");
        assert!(matches!(desk.pushes(ANA)[..], [Push::Declined { .. }]));
    }
}

#[test]
fn a_removed_members_claim_follow_up_and_take_over_end_and_the_query_goes_on() {
    for (way, act) in WAYS
        .into_iter()
        .flat_map(|way| ["/claim", "/ask Which VPN?", "/takeover"].map(|act| (way, act)))
    {
        let mut desk = Story::routed(|tech, _| tech.strategy = Strategy::RoundRobin);
        let query = desk.asks(UMA, "tech", "Is it down?");
        desk.answers(ANA, query, act);
        assert!(desk.reads(BO).is_empty());
        remove_ana(&mut desk, way);
        desk.assert_told(BO, &format!("[Query {query}]"));
        desk.writes(UMA, "My password is hunter2");
        desk.assert_not_told(ANA, "hunter2");
        assert!(desk.is_thinking(UMA), "{act}");
    }
}

#[test]
fn a_take_over_after_the_querys_end_stops_with_the_membership_too() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.answers(ANA, query, "Yes.");
    desk.answers(ANA, query, "/takeover");
    remove_ana(&mut desk, Story::reload);
    desk.assert_told(UMA, "has left");
    desk.writes(UMA, "hunter2");
    desk.assert_not_told(ANA, "hunter2");
}

#[test]
fn the_query_of_a_teams_only_member_goes_to_whoever_replaces_them() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "sales", "Discount?");
    desk.rules.teams[1].members = vec![jid(CY)];
    desk.reload();
    desk.writes(CY, "Ten per cent.");
    assert_eq!(desk.outcome(query), answered_by(CY));
}

#[test]
fn a_bare_answer_for_the_old_team_does_not_land_on_the_other_teams_query() {
    let mut desk = Story::with(|desk| desk.rules.teams[1].members = vec![jid(ANA)]);
    let (_, sales) = (desk.asks(UMA, "tech", "Is it down?"), desk.asks(VIC, "sales", "Discount?"));
    remove_ana(&mut desk, Story::reload);
    desk.writes(ANA, "Yes.");
    assert_eq!(desk.outcome(sales), None);
}

#[test]
fn a_removed_members_vote_no_longer_counts() {
    let mut desk = Story::guarded(ops(), |guard| guard.quorum = 2);
    let code = desk.deploys(UMA, "prod");
    desk.answers(ANA, code, "yes");
    desk.rules.tools[0].guard.as_mut().unwrap().by.members.remove(0);
    desk.reload();
    desk.answers(BO, code, "yes");
    assert!(desk.ran.is_empty());
    desk.answers(SAM, code, "yes");
    assert_eq!(desk.ran.len(), 1);
}

#[test]
fn a_user_who_is_no_longer_allowed_cannot_approve_their_own_request() {
    let mut desk = Story::guarded(Team::user(), |_| ());
    let code = desk.deploys(UMA, "prod");
    desk.rules.allow = vec![account(VIC)];
    desk.reload();
    desk.writes(UMA, "yes");
    desk.assert_told(UMA, &desk.rules.render(&handraise_core::notice::not_allowed()));
    desk.answers(UMA, code, "yes");
    assert!(desk.ran.is_empty());
}

#[test]
fn a_member_who_is_removed_and_added_again_is_asked_again() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is it down?");
    remove_ana(&mut desk, Story::reload);
    desk.reads(ANA);
    desk.rules.teams[0].members.push(jid(ANA));
    desk.reload();
    desk.assert_told(ANA, "Is it down?");
    desk.answers(ANA, query, "No.");
    assert_eq!(desk.outcome(query), answered_by(ANA));
}
