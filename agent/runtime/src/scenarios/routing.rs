//! Who is asked, and when.

use handraise_core::{desk::event::Event, history::StepKind, rules::Webhook};
use insta::assert_snapshot;

use super::story::*;

const NOBODY: [&str; 0] = [];

fn one_at_a_time(strategy: Strategy) -> Story {
    Story::routed(|tech, _| tech.strategy = strategy)
}

/// Each of so many new users asks one question.
fn many_ask(desk: &mut Story, count: usize) -> Vec<Code> {
    let user = |desk: &Story| format!("user{}@example.org", desk.now.as_millisecond());
    (0..count).map(|_| desk.asks(&user(desk), "tech", "Is it down?")).collect()
}

fn asks_urgently(desk: &mut Story, user: &str, urgency: &str) -> Code {
    desk.writes(user, "Help");
    let arguments = format!(r#"{{"question": "Is it down?", "urgency": "{urgency}"}}"#);
    desk.model_calls(user, &[("ask_tech_expert", &arguments)]);
    desk.open(user)[0]
}

#[test]
fn round_robin_takes_turns_across_restarts() {
    let mut desk = one_at_a_time(Strategy::RoundRobin);
    let mut codes = many_ask(&mut desk, 2);
    desk.restart();
    codes.extend(many_ask(&mut desk, 2));
    let asked: Vec<_> = codes.into_iter().flat_map(|code| desk.asked(code)).collect();
    assert_eq!(asked, [ANA, BO, CY, ANA]);
}

#[test]
fn least_busy_picks_whoever_has_the_fewest_open() {
    let mut desk = one_at_a_time(Strategy::LeastBusy);
    let codes = many_ask(&mut desk, 3);
    desk.answers(BO, codes[1], "No.");
    let next = many_ask(&mut desk, 1)[0];
    assert_eq!(desk.asked(next), [BO]);
}

#[test]
fn silent_members_are_passed_over_from_available_to_do_not_disturb_and_can_still_answer() {
    let mut desk = Story::routed(|tech, _| {
        tech.members.extend([jid(OZ), jid(SAM)]);
        (tech.strategy, tech.next_after) = (Strategy::RoundRobin, Some(seconds(30).unsigned_abs()));
    });
    for (who, show) in [(ANA, "dnd"), (BO, "offline"), (CY, "away"), (SAM, "available")] {
        desk.shows(who, show);
    }
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.wait(seconds(29));
    assert_eq!(desk.asked(query), [SAM]);
    desk.wait(seconds(95));
    assert_eq!(desk.asked(query), [SAM, OZ, CY, BO, ANA]);
    desk.writes(SAM, "Yes.");
    assert_eq!(desk.outcome(query), answered_by(SAM));
}

#[test]
fn a_follow_up_prefers_the_expert_who_answered_before_unless_they_have_gone() {
    let mut desk = one_at_a_time(Strategy::RoundRobin);
    for _ in 0..2 {
        let query = desk.asks(UMA, "tech", "Is it down?");
        assert_eq!(desk.asked(query), [ANA]);
        desk.answers(ANA, query, "Yes.");
    }
    desk.shows(ANA, "offline");
    let query = desk.asks(UMA, "tech", "Still?");
    assert_eq!(desk.asked(query), [BO]);
}

#[test]
fn past_the_cap_queries_wait_in_order_of_urgency_and_then_age() {
    let mut desk =
        Story::routed(|tech, _| (tech.members, tech.max_open) = (vec![jid(ANA)], Some(1)));
    let users = [("a", "normal"), ("b", "low"), ("c", "normal"), ("d", "normal"), ("e", "high")];
    let codes = users
        .map(|(name, urgency)| asks_urgently(&mut desk, &format!("{name}@example.org"), urgency));
    desk.assert_told("b@example.org", "is in line");
    desk.restart();
    for next in [0, 4, 2, 3, 1] {
        let held: Vec<_> = codes
            .into_iter()
            .filter(|&code| desk.query(code).is_open() && desk.asked(code) == [ANA])
            .collect();
        assert_eq!(held, [codes[next]]);
        desk.answers(ANA, codes[next], "Yes.");
    }
    desk.assert_told("b@example.org", "I'm now asking the tech team");
}

#[test]
fn with_nobody_online_the_backup_is_asked_at_once_beside_those_who_look_offline() {
    let mut desk = Story::routed(|tech, _| escalate(tech, minutes(2)));
    [ANA, BO, CY].into_iter().for_each(|who| desk.shows(who, "offline"));
    let query = desk.asks(UMA, "tech", "Is it down?");
    assert_eq!(desk.asked(query), [ANA, BO, CY, OZ]);
    desk.assert_told(UMA, "I'm asking the oncall team");
    desk.assert_told(OZ, "For the oncall team");
}

#[test]
fn with_nobody_online_and_no_backup_the_user_is_told_so() {
    let mut desk = Story::new();
    desk.shows(SAM, "offline");
    let query = desk.asks(UMA, "sales", "Discount?");
    assert_eq!(desk.asked(query), [SAM]);
    desk.assert_told(UMA, "None of them seems to be available");
}

#[test]
fn unknown_presence_is_not_offline_nor_is_presence_from_before_a_new_session() {
    let mut desk = Story::routed(|tech, _| escalate(tech, minutes(2)));
    desk.shows(ANA, "offline");
    desk.shows(BO, "offline");
    let query = desk.asks(UMA, "tech", "Is it down?");
    assert_eq!(desk.asked(query), [CY, ANA, BO]);

    desk.shows(CY, "available");
    desk.step(vec![Event::NewSession.into()]);
    let next = desk.asks(VIC, "tech", "Is it down?");
    assert_eq!(desk.asked(next), [ANA, BO, CY]);
    desk.step(vec![Event::Settled.into()]);
    assert_eq!(desk.asked(next), [ANA, BO, CY, OZ]);
}

#[test]
fn each_member_is_sent_one_contact_request() {
    let mut desk = Story::new();
    desk.step(vec![Event::NewSession.into(), Event::NewSession.into()]);
    let stanzas = desk.stanzas(ANA);
    assert_eq!(
        stanzas.iter().map(|stanza| stanza.attr("type")).collect::<Vec<_>>(),
        [Some("subscribe")]
    );
}

#[test]
fn a_member_who_writes_a_day_later_is_asked_again_unless_they_have_refused() {
    let mut desk = Story::new();
    desk.step(vec![Event::NewSession.into()]);
    desk.receives(&format!("<presence from='{BO}' type='unsubscribed'/>"));
    desk.wait(minutes(25 * 60));
    let requests = [ANA, BO].map(|who| {
        desk.writes(who, "/queue");
        desk.writes(who, "/queue");
        desk.stanzas(who).iter().filter(|stanza| stanza.name() == "presence").count()
    });
    assert_eq!(requests, [2, 1]);
}

#[test]
fn when_the_only_one_asked_goes_offline_or_bounces_the_next_is_asked_at_once() {
    let mut desk = Story::routed(|tech, _| {
        tech.strategy = Strategy::RoundRobin;
        escalate(tech, minutes(4));
    });
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.shows(ANA, "offline");
    desk.bounces(BO);
    assert_eq!(desk.asked(query), [ANA, BO, CY]);
    desk.bounces(CY);
    assert_eq!(desk.asked(query), [ANA, BO, CY, OZ]);
}

#[test]
fn the_first_team_answers_after_escalation_and_it_counts_and_the_second_is_told() {
    let mut desk = Story::routed(|tech, _| {
        tech.members.truncate(1);
        escalate(tech, minutes(2));
    });
    let query = desk.asks(UMA, "tech", "Is it down?");
    let deadline = desk.query(query).deadline();
    desk.wait(seconds(119));
    assert_eq!(desk.asked(query), [ANA]);
    desk.restart();
    desk.wait(seconds(150));
    assert_eq!(desk.query(query).deadline(), deadline);
    desk.writes(ANA, "Yes.");
    desk.model_says(UMA, "It is.");
    assert_eq!(desk.outcome(query), answered_by(ANA));
    assert_snapshot!(desk.page(&[UMA, ANA, OZ]));
}

#[test]
fn escalation_differs_by_urgency() {
    let mut desk = Story::routed(|tech, _| {
        escalate(tech, minutes(2));
        tech.backups.remove(&Urgency::Low);
        tech.backups.get_mut(&Urgency::High).unwrap().after = Some(seconds(20).unsigned_abs());
    });
    let codes = [("a", "high"), ("b", "normal"), ("c", "low")]
        .map(|(name, urgency)| asks_urgently(&mut desk, &format!("{name}@example.org"), urgency));
    let mut escalated = |time| {
        desk.wait(time);
        codes.map(|code| desk.asked(code).contains(&OZ.to_owned()))
    };
    assert_eq!(escalated(seconds(21)), [true, false, false]);
    assert_eq!(escalated(minutes(4)), [true, true, false]);
}

#[test]
fn outside_its_hours_a_team_is_left_alone_and_the_backup_is_asked_at_once() {
    let mut desk = Story::routed(|tech, _| {
        work(tech, "Tue 9-17");
        escalate(tech, minutes(2));
    });
    let query = desk.asks(UMA, "tech", "Is it down?");
    assert_eq!(desk.asked(query), [OZ]);
    desk.writes(OZ, "Yes.");
    desk.model_says(UMA, "It is.");
    desk.assert_told(UMA, "oz@example.org of the oncall team answered");
}

#[test]
fn with_everyone_off_a_query_waits_for_the_first_opening_with_its_clock_stopped() {
    let mut desk = Story::routed(|tech, oncall| {
        work(tech, "Tue 9-17");
        work(oncall, "Wed 9-17");
        escalate(tech, minutes(2));
    });
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.assert_told(UMA, "at work until Tuesday 5 January, 09:00 CET, in 22 hours");
    desk.wait(minutes(21 * 60 + 59));
    assert_eq!(desk.asked(query), NOBODY);
    desk.wait(minutes(1));
    assert_eq!(desk.asked(query), [ANA, BO, CY]);
    desk.assert_told(ANA, "Answer within 5 minutes");
    desk.assert_told(UMA, "I'm now asking the tech team");
    desk.wait(minutes(5));
    assert_eq!(desk.outcome(query), Some(Outcome::TimedOut));
}

#[test]
fn a_query_that_waited_for_an_opening_has_its_full_time_after_an_outage_across_it() {
    let mut desk = Story::routed(|tech, _| work(tech, "Tue 9-17"));
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.now += minutes(25 * 60);
    desk.restart();
    assert_eq!((desk.outcome(query), desk.query(query).deadline()), (None, desk.now + minutes(5)));
    desk.assert_told(ANA, "[Query ");
}

#[test]
fn a_night_shift_is_asked_on_both_sides_of_midnight_and_of_a_daylight_saving_change() {
    for (now, is_at_work) in [
        ("2027-03-27T20:59:00Z", false),
        ("2027-03-27T22:59:00Z", true),
        ("2027-03-27T23:01:00Z", true),
        ("2027-03-28T03:50:00Z", true),
        ("2027-03-28T04:01:00Z", false),
        ("2027-03-28T20:01:00Z", true),
    ] {
        let mut desk = Story::routed(|tech, _| work(tech, "daily 10pm-6am"));
        desk.now = now.parse().unwrap();
        let query = desk.asks(UMA, "tech", "Is it down?");
        assert_eq!(!desk.asked(query).is_empty(), is_at_work, "{now}");
    }
}

#[test]
fn at_the_opening_a_capped_team_takes_the_most_urgent_first() {
    let mut desk = Story::routed(|tech, _| {
        (tech.members, tech.max_open) = (vec![jid(ANA)], Some(1));
        work(tech, "Mon 12-17");
    });
    many_ask(&mut desk, 6);
    let urgent = asks_urgently(&mut desk, UMA, "high");
    desk.wait(minutes(61));
    assert_eq!((desk.asked(urgent), desk.reads(ANA).len()), (vec![ANA.to_owned()], 1));
}

#[test]
fn someone_who_is_away_is_not_asked_until_they_are_back() {
    let mut desk = Story::new();
    desk.writes(SAM, "/away");
    let query = desk.asks(UMA, "sales", "Discount?");
    desk.assert_told(UMA, "busy or away");
    desk.wait(minutes(1));
    desk.writes(SAM, "!back");
    desk.assert_told(SAM, &format!("[Query {query}]"));

    desk.writes(SAM, "/away 2h");
    let query = desk.asks(VIC, "sales", "Discount?");
    desk.assert_told(VIC, "in 2 hours");
    desk.wait(minutes(121));
    assert_eq!((desk.asked(query), desk.outcome(query)), (vec![SAM.to_owned()], None));
}

#[test]
fn those_who_have_a_query_are_reminded_once_before_its_deadline() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "sales", "Discount?");
    desk.reads(SAM);
    desk.wait(seconds(239));
    assert!(desk.reads(SAM).is_empty());
    desk.wait(seconds(50));
    assert_eq!(
        desk.reads(SAM),
        [format!("Reminder: query {query} has 1 minute left: “Discount?”")]
    );
}

#[test]
fn an_approval_escalates_and_needs_its_quorum_from_whoever_was_asked() {
    let mut ops = Team::new("ops", vec![jid(ANA), jid(BO)]);
    let backup = Backup { team: Team::new("oncall", vec![jid(OZ)]).into(), after: None };
    ops.backups.insert(Urgency::Normal, backup);
    ops.strategy = Strategy::RoundRobin;
    let mut desk = Story::guarded(ops, |guard| guard.quorum = 2);
    let query = desk.deploys(UMA, "prod");
    assert_eq!(desk.asked(query), [ANA, BO]);
    desk.answers(OZ, query, "yes");
    desk.answers(ANA, query, "yes");
    desk.answers(BO, query, "/pass");
    assert!(desk.ran.is_empty());
    desk.answers(OZ, query, "yes");
    assert_eq!(desk.runs_of("deploy").len(), 1);
}

#[test]
fn a_webhook_is_told_its_events_in_order_and_again_after_a_restart_until_it_takes_them() {
    let mut desk = Story::routed(|tech, _| escalate(tech, minutes(2)));
    desk.rules.webhooks.push(Webhook {
        is_for_chat: false,
        name: "pager".to_owned(),
        events: Some(vec![StepKind::Escalated, StepKind::TimedOut]),
        teams: None,
    });
    desk.restart();
    desk.asks(UMA, "tech", "Is it down?");
    desk.wait(minutes(6));
    desk.restart();
    let first = desk.posts[0].id.clone();
    assert!(desk.posts.len() == 2 && desk.posts[1].id == first);
    assert_says(&desk.posts[0].body, r#""team":"oncall""#);
    desk.step(vec![Input::Posted(first)]);
    assert_says(&desk.posts[2].body, r#""type":"query.timed_out""#);
}
