//! Rotas, and what belongs to a person at every agent of a store.

use handraise_core::rules::rota::Rota;
use handraise_protocol::console::{Acted, Push, Request};
use jiff::tz::TimeZone;

use super::story::*;

/// Ana is on call until noon on the first day, and then Bo for a day.
fn desk() -> Story {
    Story::routed(|tech, _| {
        tech.rota = Some(Rota {
            zone: TimeZone::UTC,
            people: vec![jid(ANA), jid(BO)],
            start: "2027-01-03T12:00".parse().unwrap(),
            each: minutes(24 * 60),
            overrides: Vec::new(),
        })
    })
}

fn is_put_to(desk: &mut Story, user: &str) -> Vec<String> {
    let code = desk.asks(&format!("{user}@example.org"), "tech", "Is it down?");
    desk.asked(code)
}

fn covers(desk: &mut Story, who: &str) -> bool {
    let cover = Request::Cover { team: "tech".to_owned() };
    desk.requests::<Acted>(who, cover).is_ok_and(|acted| acted.done)
}

/// The store's other agent takes over the story.
fn switch_to(desk: &mut Story, agent: &str) {
    desk.rules.jid = account(agent);
    desk.restart();
}

#[test]
fn only_whoever_is_on_call_is_asked_and_a_cover_lasts_until_the_shift_ends() {
    let mut desk = desk();
    assert_eq!(is_put_to(&mut desk, "one"), [ANA]);
    assert!(!covers(&mut desk, SAM));
    assert!(covers(&mut desk, CY));
    assert_says(&desk.reads(ANA).concat(), "cy@example.org is now on call for the tech team");
    desk.restart();
    assert_eq!(is_put_to(&mut desk, "two"), [CY]);
    desk.wait(minutes(121));
    assert_eq!(is_put_to(&mut desk, "three"), [BO]);
}

#[test]
fn a_shift_can_be_taken_back() {
    let mut desk = desk();
    assert!(covers(&mut desk, CY) && covers(&mut desk, ANA));
    assert_eq!(is_put_to(&mut desk, "one"), [ANA]);
}

#[test]
fn going_away_in_a_chat_reaches_the_console_at_once_and_holds_at_every_agent() {
    let mut desk = Story::new();
    desk.subscribes(ANA);
    desk.writes(ANA, "/away");
    let stanzas = desk.stanzas(ANA);
    let mut pushes = stanzas.iter().filter_map(handraise_xmpp::console_stanza::read_push);
    assert!(pushes.any(|push| matches!(push, Push::Standing { standing } if standing.away)));

    switch_to(&mut desk, "other@example.org");
    assert_eq!(is_put_to(&mut desk, "one"), [BO]);
    desk.writes(ANA, "/back");
    switch_to(&mut desk, AGENT);
    assert_eq!(is_put_to(&mut desk, "two"), [ANA, BO]);
}

#[test]
fn turns_and_load_count_across_agents() {
    for strategy in [Strategy::RoundRobin, Strategy::LeastBusy] {
        let mut desk = Story::routed(|tech, _| tech.strategy = strategy);
        let mut asked = Vec::new();
        for (agent, user) in [(AGENT, "one"), ("other@example.org", "two"), (AGENT, "three")] {
            switch_to(&mut desk, agent);
            asked.extend(is_put_to(&mut desk, user));
        }
        assert_eq!(asked, [ANA, BO, CY]);
    }
}
