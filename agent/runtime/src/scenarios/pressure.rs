//! Full stores, long queues, stalls, a clock that is set, and members who are not there.

use handraise_core::{desk::event::Event, rules::Webhook};
use handraise_protocol::console::{Request, Subscribed};
use handraise_xmpp::iq;
use serde_json::json;

use super::story::*;
use crate::engine::Batch;

fn bounce_for_a_full_store(desk: &mut Story, who: &str) {
    let id = desk.last(who).id.unwrap();
    let error = "<error type='wait'><resource-constraint xmlns='urn:ietf:params:xml:ns:xmpp-stanzas'/></error>";
    desk.receives(&format!("<message type='error' from='{who}' id='{id}'>{error}</message>"));
}

#[test]
fn a_query_that_a_console_has_or_will_get_stays_open_when_its_chat_copy_bounces() {
    let mut desk = Story::new();
    desk.subscribes(SAM);
    let on_screen = desk.asks(UMA, "sales", "Discount?");
    desk.wait(seconds(31));
    bounce_for_a_full_store(&mut desk, SAM);
    desk.receives(&format!("<presence type='unavailable' from='{SAM}/console'/>"));
    let later = desk.asks(VIC, "sales", "Refund?");
    bounce_for_a_full_store(&mut desk, SAM);
    assert_eq!([on_screen, later].map(|code| desk.outcome(code)), [None, None]);
    assert!(
        desk.requests::<Subscribed>(SAM, Request::Subscribe).unwrap().standing.offline_store_full
    );
    assert_eq!(desk.lists(SAM).len(), 2);
    desk.shows(SAM, "available");
    desk.assert_told(SAM, "offline messages for you was full");
}

#[test]
fn a_console_that_may_have_closed_while_the_agent_was_away_delays_no_query() {
    let mut desk = Story::new();
    desk.subscribes(SAM);
    desk.restart();
    desk.step(vec![Event::NewSession.into()]);
    desk.asks(UMA, "sales", "Discount?");
    desk.assert_told(SAM, "[Query ");
    assert!(!desk.requests::<Subscribed>(SAM, Request::Subscribe).unwrap().renewed);
}

#[test]
fn the_queue_starts_with_the_urgent_queries_however_many_are_open() {
    let mut desk = Story::with(|desk| desk.rules.limits.open_queries = 300);
    for turn in 0..11 {
        let urgency = |number| if number < 3 { "high" } else { "normal" };
        let calls: Vec<_> = (turn * 23..(turn + 1) * 23)
            .map(|number| {
                json!({ "question": format!("Case {number}?"), "urgency": urgency(number) })
                    .to_string()
            })
            .collect();
        desk.writes(UMA, "More");
        desk.model_calls(
            UMA,
            &Vec::from_iter(calls.iter().map(|call| ("ask_sales_expert", call.as_str()))),
        );
    }
    desk.writes(SAM, "/queue");
    let top: String = desk.last(SAM).body.lines().take(3).collect();
    (0..3).for_each(|number| assert_says(&top, &format!("“Case {number}?”")));
}

#[test]
fn what_waited_unread_through_a_stall_wins_and_no_deadline_passes_until_the_link_has_caught_up() {
    let mut desk = Story::guarded(ops(), |guard| guard.timeout = seconds(10).unsigned_abs());
    let (code, before) = (desk.deploys(UMA, "prod"), desk.now);
    desk.now += seconds(15);
    desk.try_step(&Batch { inputs: Vec::new(), caught_up_to: Some(before) }).unwrap();
    assert_eq!(desk.outcome(code), None);
    desk.answers(ANA, code, "yes");
    assert_eq!(desk.ran.len(), 1);
}

#[test]
fn waits_and_limits_go_by_elapsed_time_when_the_clock_is_set() {
    for jump in [minutes(-60), minutes(60)] {
        let mut desk = Story::with(|desk| {
            desk.rules.teams[0].timeout = seconds(20).unsigned_abs();
            desk.rules.limits.messages_per_minute = 2;
        });
        let (unanswered, answered) =
            (desk.asks(UMA, "tech", "Is it down?"), desk.asks(VIC, "sales", "Discount?"));
        desk.now += jump;
        desk.step(vec![Event::ClockSet(jump).into()]);
        desk.writes(SAM, "Yes.");
        assert_eq!(desk.outcome(answered), answered_by(SAM));
        desk.wait(seconds(19));
        assert_eq!(desk.outcome(unanswered), None);
        desk.wait(seconds(2));
        assert_eq!(desk.outcome(unanswered), Some(Outcome::TimedOut));
        for _ in 0..5 {
            desk.wait(seconds(45));
            desk.writes(UMA, "/help");
            desk.assert_told(UMA, "Just write to me");
        }
    }
}

#[test]
fn a_slow_webhook_holds_up_only_the_later_events_of_the_same_query() {
    let webhook =
        Webhook { is_for_chat: false, name: "pager".to_owned(), events: None, teams: None };
    let mut desk = Story::with(|desk| desk.rules.webhooks.push(webhook));
    let codes = [desk.asks(UMA, "tech", "Is it down?"), desk.asks(VIC, "sales", "Discount?")];
    assert_eq!(Vec::from_iter(desk.posts.iter().filter_map(|post| post.query)), codes);
    desk.step(vec![Input::Posted(desk.posts[1].id.clone())]);
    assert_eq!((desk.posts.len(), desk.posts[2].query), (3, Some(codes[1])));
    assert_says(&desk.posts[2].body, "query.asked");
}

/// Answers the checks that were sent to this account, as Openfire does.
fn answer_checks(desk: &mut Story, account: &str, condition: &str) {
    for stanza in desk.stanzas(account).iter().filter(|stanza| iq::Request::read(stanza).is_some())
    {
        let error = format!(
            "<error type='cancel'><{condition} xmlns='urn:ietf:params:xml:ns:xmpp-stanzas'/></error>"
        );
        desk.receives(&format!(
            "<iq type='error' from='{account}' id='{}'>{error}</iq>",
            stanza.attr("id").unwrap()
        ));
    }
}

#[test]
fn a_member_with_no_account_is_routed_round_on_a_server_that_sends_nothing_back() {
    for (of_own_account, asked) in [("forbidden", [BO]), ("service-unavailable", [ANA])] {
        let mut desk = Story::routed(|tech, _| tech.strategy = Strategy::RoundRobin);
        desk.step(vec![Event::Settled.into()]);
        answer_checks(&mut desk, AGENT, of_own_account);
        answer_checks(&mut desk, ANA, "service-unavailable");
        let query = desk.asks(UMA, "tech", "Is it down?");
        assert_eq!(desk.asked(query), asked);
    }
}

#[test]
fn a_query_for_a_member_with_no_account_is_undeliverable_until_the_account_is_made() {
    let mut desk = Story::with(|desk| desk.rules.teams[0].members.truncate(1));
    desk.step(vec![Event::Settled.into()]);
    answer_checks(&mut desk, AGENT, "forbidden");
    answer_checks(&mut desk, ANA, "service-unavailable");
    let outcomes = [(UMA, "service-unavailable"), (VIC, "forbidden")].map(|(user, condition)| {
        let query = desk.asks(user, "tech", "Is it down?");
        answer_checks(&mut desk, ANA, condition);
        desk.outcome(query)
    });
    assert_eq!(outcomes, [Some(Outcome::Undeliverable), None]);
}

#[test]
fn after_the_clock_is_set_back_a_query_that_had_ended_is_no_candidate() {
    let mut desk = Story::new();
    let old = desk.asks(VIC, "tech", "Is the printer broken?");
    desk.answers(ANA, old, "It is.");
    desk.wait(minutes(10));
    desk.now -= minutes(60);
    desk.step(vec![Event::ClockSet(minutes(-60)).into()]);
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.writes(ANA, "It is up.");
    assert_eq!(desk.outcome(query), answered_by(ANA));
}

#[test]
fn an_action_that_is_read_after_the_deadline_gives_the_query_half_a_minute() {
    for act in ["/claim", "/transfer sales"] {
        let mut desk = Story::new();
        let query = desk.asks(UMA, "tech", "Is it down?");
        desk.now = desk.query(query).deadline() + seconds(5);
        desk.answers(ANA, query, act);
        assert_eq!(desk.query(query).deadline(), desk.now + seconds(30));
        assert_eq!(desk.outcome(query), None);
    }
}
