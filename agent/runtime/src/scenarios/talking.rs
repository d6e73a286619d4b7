//! An expert takes over a conversation.

use handraise_core::{desk::event::Event, model::transcript::Turn};
use insta::assert_snapshot;

use super::story::*;

fn taken_over() -> (Story, Code) {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.page(&[UMA, ANA]);
    desk.writes(ANA, "/takeover");
    (desk, query)
}

#[test]
fn the_models_reply_under_way_is_dropped_and_it_stays_silent_until_handed_back_restarts_included() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.writes(UMA, "Hurry!");
    let generation = desk.generation(UMA);
    desk.page(&[UMA, ANA]);
    desk.writes(ANA, "/takeover");
    let turn = Some(Turn { text: "Too late.".to_owned(), ..Turn::default() });
    desk.step(vec![Event::ModelReplied { conversation: key(UMA), generation, turn }.into()]);
    desk.writes(ANA, "Hello, which office?");
    desk.restart();
    desk.wait(minutes(8));
    desk.writes(UMA, "Lisbon");
    assert!(!desk.is_thinking(UMA));
    desk.writes(ANA, "yes, it is down there");
    desk.writes(ANA, "/handback");
    assert_eq!((desk.outcome(query), desk.is_thinking(UMA)), (answered_by(ANA), false));
    assert_snapshot!(desk.page(&[UMA, ANA]));

    desk.writes(UMA, "So what now?");
    assert_says(
        &desk.model_sees(UMA, "tool").concat(),
        "wrote to the user:\nyes, it is down there",
    );
    assert!(desk.model_sees(UMA, "user").contains(&"Lisbon".to_owned()));
}

#[test]
fn an_idle_take_over_lapses_the_model_answers_what_is_waiting_and_the_query_goes_on() {
    let (mut desk, query) = taken_over();
    desk.writes(UMA, "Hello?");
    desk.wait(minutes(11));
    assert_says(&desk.reads(ANA).concat(), "handed uma@example.org back to the AI");
    assert_eq!((desk.outcome(query), desk.is_thinking(UMA)), (None, true));
    desk.writes(BO, "Yes.");
    assert_eq!(desk.outcome(query), answered_by(BO));
}

#[test]
fn an_answer_to_a_query_that_arrives_in_mid_talk_never_goes_to_the_user_being_talked_to() {
    let (mut desk, _) = taken_over();
    let other = desk.asks(VIC, "tech", "What is my password?");
    desk.writes(ANA, "It is hunter2");
    desk.assert_told(ANA, "Which query");
    desk.writes(ANA, "2");
    assert_eq!(desk.outcome(other), answered_by(ANA));
    desk.assert_not_told(UMA, "hunter2");
}

#[test]
fn talk_approves_nothing_on_either_side_and_nothing_private_is_sent() {
    let mut desk = Story::guarded(ops(), |_| ());
    let query = desk.deploys(UMA, "prod");
    desk.writes(ANA, "/takeover");
    desk.writes(ANA, "yes");
    desk.writes(ANA, "/private she is wrong");
    desk.assert_told(UMA, "> yes");
    desk.writes(ANA, "/handback");
    assert_eq!((desk.outcome(query), desk.ran.len()), (None, 0));
}

#[test]
fn another_teams_answer_still_reaches_the_user_during_a_take_over() {
    let mut desk = Story::new();
    let sales = desk.asks(UMA, "sales", "Discount?");
    desk.asks(UMA, "tech", "Is it down?");
    desk.writes(ANA, "/takeover");
    desk.answers(SAM, sales, "Ten percent.");
    desk.assert_told(UMA, "> Ten percent.");
    assert!(!desk.is_thinking(UMA));
}

#[test]
fn one_person_at_a_time_has_a_conversation_and_the_user_can_end_it() {
    let (mut desk, query) = taken_over();
    desk.writes(BO, "/takeover");
    desk.assert_told(BO, "ana@example.org has claimed");
    desk.writes(UMA, "/cancel");
    assert_says(&desk.reads(ANA).concat(), "has ended the talk");
    assert!(matches!(desk.outcome(query), Some(Outcome::Withdrawn { .. })));
    desk.reads(UMA);
    desk.writes(ANA, "Are you there");
    assert!(desk.reads(UMA).is_empty());
}

#[test]
fn nothing_meant_for_the_user_being_talked_to_goes_to_another_or_the_other_way_round() {
    let cases: [fn(&mut Story) -> &'static str; 4] = [
        |desk| (desk.writes(UMA, "/cancel"), "It is hunter2").1,
        |desk| (desk.wait(minutes(11)), "It is hunter2").1,
        |desk| (desk.wait(minutes(45)), "It is hunter2").1,
        |_| "/ask Is it hunter2?",
    ];
    for (number, happen) in cases.into_iter().enumerate() {
        // In the third case the talk lasts, and a reminder of the other query comes into it.
        let mut desk = Story::with(|desk| {
            desk.rules.teams[0].timeout *= 12;
            desk.rules.takeover_idle *= if number == 2 { 12 } else { 1 };
        });
        let query = desk.asks(UMA, "tech", "What is my password?");
        desk.asks(VIC, "tech", "And mine?");
        desk.answers(ANA, query, "Let us talk.");
        desk.answers(ANA, query, "/takeover");
        desk.writes(ANA, "Hello");
        desk.wait(minutes(4));
        let text = happen(&mut desk);
        desk.writes(ANA, text);
        desk.assert_told(ANA, "Which query");
        [UMA, VIC].into_iter().for_each(|user| desk.assert_not_told(user, "hunter2"));
    }
}

#[test]
fn an_expert_who_says_hello_and_vanishes_has_not_answered() {
    let (mut desk, query) = taken_over();
    desk.writes(ANA, "Hello, let me look");
    desk.wait(minutes(11));
    desk.writes(BO, "It is down.");
    assert_eq!(desk.outcome(query), answered_by(BO));
}
