//! The other kinds of decision, and the review of the model's replies.

use handraise_core::rules::guard::Guard;
use insta::assert_snapshot;
use serde_json::{Value, json};

use super::story::*;

fn put(desk: &mut Story, tool: &str, arguments: Value) -> Code {
    desk.writes(UMA, "Help me decide");
    desk.model_calls(UMA, &[(tool, &arguments.to_string())]);
    *desk.open(UMA).last().unwrap()
}

#[test]
fn each_kind_can_be_put_to_a_team_or_the_user_and_answered_in_plain_chat() {
    let selection = json!({ "question": "Which region?", "options": ["Dublin", "Ohio"], "recommendation": "dublin", "reason": "It is nearer." });
    let correction = json!({ "question": "Is this right?", "draft": "We open at nine." });
    let feedback = json!({ "question": "Thoughts?", "draft": "Dear all", "wants": "feedback" });
    let mut requests = String::new();
    for (arguments, reply, result) in [
        (json!({ "question": "Which order?" }), "1182", "1182"),
        (selection.clone(), "2", "Ohio"),
        (selection, "Neither, use Tokyo", "Neither, use Tokyo"),
        (correction.clone(), "ok", "We open at nine."),
        (correction, "No later than ten.", "No later than ten."),
        (feedback, "ok", "ok"),
    ] {
        for (tool, who) in [("ask_sales_expert", SAM), ("ask_user", UMA)] {
            let mut desk = Story::new();
            put(&mut desk, tool, arguments.clone());
            let request = desk.page(&[who]);
            if !requests.contains(&request) {
                requests += &request;
            }
            desk.writes(who, reply);
            assert!(
                desk.model_sees(UMA, "tool")[0].ends_with(&format!(":\n{result}")),
                "{who}: {reply}"
            );
        }
    }
    assert_snapshot!(requests);
}

#[test]
fn a_number_that_is_no_option_picks_nothing() {
    let mut desk = Story::new();
    let code =
        put(&mut desk, "ask_sales_expert", json!({ "question": "Which?", "options": ["A", "B"] }));
    desk.writes(SAM, "3");
    desk.assert_told(SAM, "none of the 2 options");
    assert_eq!(desk.outcome(code), None);
}

#[test]
fn the_users_next_message_answers_their_question_whatever_it_looks_like() {
    let mut desk = Story::new();
    let code = put(&mut desk, "ask_user", json!({ "question": "Which order?" }));
    assert_eq!(
        desk.last(UMA).agent.unwrap().pending.unwrap().queries,
        0,
        "it is the user who is waited for"
    );
    desk.writes(UMA, "1182, I think?");
    assert_eq!(desk.outcome(code), answered_by(UMA));
    desk.model_says(UMA, "Found it.");
    desk.writes(UMA, "Thanks");
    assert_eq!(desk.model_sees(UMA, "user").last().unwrap(), "Thanks");
}

fn reviewed() -> Story {
    let mut desk = Story::with(|desk| desk.rules.review = Some(Guard::by(ops())));
    desk.writes(UMA, "Can I get a refund?");
    desk.model_says(UMA, "Yes, always.");
    desk
}

#[test]
fn a_reply_under_review_reaches_the_user_only_once_it_is_signed_off() {
    let mut desk = reviewed();
    desk.restart();
    desk.assert_not_told(UMA, "always");
    desk.assert_told(ANA, "> Yes, always.");
    desk.writes(ANA, "ok");
    assert!(desk.last(UMA).body.starts_with("Yes, always.\n\n✋ ana@example.org approved"));
}

#[test]
fn an_edited_reply_takes_the_place_of_the_models_and_the_model_learns_of_it() {
    let mut desk = reviewed();
    desk.writes(ANA, "/edit Only within 30 days.");
    let told = desk.reads(UMA).concat();
    assert!(told.contains("Only within 30 days.") && !told.contains("always"), "{told}");
    desk.writes(UMA, "Why?");
    assert_says(&desk.model_sees(UMA, "tool")[0], "Only within 30 days.");
}

#[test]
fn a_rejected_reply_is_written_again_and_never_shown() {
    let mut desk = reviewed();
    desk.writes(ANA, "No, 'always' is wrong");
    assert_says(&desk.model_sees(UMA, "tool")[0], "'always' is wrong");
    let turn = handraise_core::model::transcript::Turn {
        text: "As I said, always.".into(),
        calls: vec![Default::default()],
        ..Default::default()
    };
    desk.model_ends(UMA, Some(turn));
    desk.assert_not_told(UMA, "always");
}

#[test]
fn options_that_are_numbers_are_picked_by_what_they_say() {
    let mut desk = Story::new();
    let code =
        put(&mut desk, "ask_sales_expert", json!({ "question": "Seats?", "options": [2, 3, 5] }));
    desk.assert_told(SAM, "- 2\n- 3\n- 5");
    desk.writes(SAM, "1");
    desk.writes(SAM, "3");
    assert_eq!(desk.query(code).replies()[0].text, "3");
}
