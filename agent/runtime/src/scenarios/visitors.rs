//! Visitors in web chat.

use base64::{Engine, engine::general_purpose::STANDARD};
use handraise_core::rules::guard::Condition;
use serde_json::{Value, json};

use super::gateway::{GATEWAY, news, request, with_gateway};
use super::story::*;
use crate::model::Usage;

const VISITOR: &str = "visitor:1a";

fn visit_as(desk: &mut Story, visitor: &str, visit: Value) -> Result<Value, String> {
    request(desk, GATEWAY, json!({ "type": "for_visitor", "visitor": visitor, "visit": visit }))
}

fn visit(desk: &mut Story, visit: Value) -> Value {
    visit_as(desk, VISITOR, visit).unwrap()
}

fn saying(id: &str, text: &str) -> Value {
    json!({ "type": "say", "id": id, "text": text, "answers": null, "decision": null })
}

fn read(desk: &mut Story) -> Value {
    visit(desk, json!({ "type": "read", "after": 0 }))
}

fn said(desk: &mut Story) -> Vec<Value> {
    read(desk)["lines"].as_array().unwrap().iter().map(|line| line["said"].clone()).collect()
}

fn asks(desk: &mut Story, question: &str) -> Code {
    visit(desk, saying(question, question));
    desk.model_calls(VISITOR, &[("ask_tech_expert", &json!({ "question": question }).to_string())]);
    *desk.open(VISITOR).last().unwrap()
}

#[test]
fn a_visitor_finds_the_answer_on_return_under_the_experts_name_and_pushes_leave_no_gap() {
    let mut desk = with_gateway(Story::new());
    let code = asks(&mut desk, "Is it down?");
    assert_eq!(visit(&mut desk, saying("Is it down?", "Is it down?"))["done"], true);
    assert_eq!(read(&mut desk)["status"]["waits"][0]["whereabouts"]["team"], "tech");
    desk.restart();
    desk.answers(ANA, code, "Yes.\nUntil noon.");
    desk.model_says(VISITOR, "✋ Ana Weber:\n> You get a refund.");
    let said = said(&mut desk);
    assert_eq!(
        Value::from_iter(said.iter().map(|own| own["voice"].clone())),
        json!(["visitor", "notice", "ai", "person"])
    );
    assert_eq!([&said[3]["name"], &said[3]["text"]], ["Ana Weber", "Yes.\nUntil noon."]);
    assert!(!json!(said).to_string().contains('@'), "{said:?}");

    let (mut pushed, mut after) = (Vec::new(), json!(0));
    for update in news(&mut desk).iter().map(|news| &news["chat"]["update"]) {
        assert_eq!(update["after"], after);
        pushed.extend(update["lines"].as_array().unwrap().clone());
        after = pushed.last().unwrap()["position"].clone();
    }
    assert_eq!(json!(pushed), read(&mut desk)["lines"]);
    assert_eq!(
        visit_as(&mut desk, "visitor:2b", json!({ "type": "read", "after": 0 })).unwrap()["lines"],
        json!([])
    );
}

#[test]
fn the_gateway_cannot_act_as_a_member_and_a_visitor_cannot_answer_or_approve_for_a_team() {
    let mut desk = with_gateway(Story::guarded(ops(), |_| ()));
    visit(&mut desk, saying("1", "Deploy it"));
    desk.model_calls(VISITOR, &[("deploy", r#"{"release": "v2", "environment": "prod"}"#)]);
    let code = desk.open(VISITOR)[0];
    let approving =
        json!({ "type": "say", "id": "2", "text": "yes", "answers": code, "decision": "approve" });
    for posing in [ANA, "client:ci"] {
        assert_eq!(visit_as(&mut desk, posing, approving.clone()), Err("forbidden".to_owned()));
    }
    let by_another = json!({ "type": "for_visitor", "visitor": VISITOR, "visit": { "type": "read", "after": 0 } });
    assert_eq!(request(&mut desk, UMA, by_another), Err("forbidden".to_owned()));
    for visitor in [VISITOR, "site-user:ana@example.org"] {
        visit_as(&mut desk, visitor, approving.clone()).unwrap();
        visit_as(&mut desk, visitor, saying("3", &format!("{code} yes"))).unwrap();
    }
    assert_eq!((desk.outcome(code), desk.ran.len()), (None, 0));
}

#[test]
fn a_visitor_confirms_exactly_the_arguments_shown_and_a_condition_knows_that_they_are_anonymous() {
    let unless_verified = Condition::new("!verified", None).ok();
    let mut desk = with_gateway(Story::guarded(Team::user(), |guard| guard.when = unless_verified));
    for visitor in [VISITOR, "site-user:7"] {
        visit_as(&mut desk, visitor, saying("1", "Deploy it")).unwrap();
        desk.model_calls(visitor, &[("deploy", r#"{"release": "v2", "environment": "prod"}"#)]);
    }
    assert_eq!(Vec::from_iter(desk.ran.iter().map(|run| run.user.as_str())), ["site-user:7"]);
    let prompt = said(&mut desk).pop().unwrap()["prompt"].take();
    assert_says(prompt["arguments"].as_str().unwrap(), r#""environment": "prod""#);
    assert_eq!(read(&mut desk)["status"]["prompts"], json!([prompt["code"]]));
    for id in ["2", "2", "3"] {
        visit(
            &mut desk,
            json!({ "type": "say", "id": id, "text": "Confirm", "answers": prompt["code"], "decision": "approve" }),
        );
    }
    assert_eq!((desk.ran.len(), &read(&mut desk)["status"]["prompts"]), (2, &json!([])));
}

#[test]
fn a_visitor_asks_for_a_person_picks_a_team_answers_a_follow_up_and_is_taken_over() {
    let mut desk = with_gateway(Story::new());
    visit(&mut desk, json!({ "type": "ask_for_person", "id": "1" }));
    assert_eq!(read(&mut desk)["status"]["teams"], json!(["tech", "sales"]));
    visit(&mut desk, saying("2", "tech"));
    let code = desk.open(VISITOR)[0];
    desk.answers(ANA, code, "!ask What is wrong?");
    assert_eq!(said(&mut desk).pop().unwrap()["prompt"]["from"], "Ana Weber");
    visit(&mut desk, saying("3", "It is broken."));
    desk.assert_told(ANA, "> It is broken.");
    desk.answers(ANA, code, "!takeover");
    desk.writes(ANA, "Hello there.");
    assert_eq!(read(&mut desk)["status"]["talking_to"], "Ana Weber");
    assert_eq!(
        said(&mut desk).pop().unwrap(),
        json!({ "voice": "person", "name": "Ana Weber", "about": null, "text": "Hello there." })
    );
}

#[test]
fn past_the_days_tokens_visitors_go_to_people_and_other_users_keep_the_model() {
    let mut desk = with_gateway(Story::with(|desk| desk.rules.teams.truncate(1)));
    desk.step(vec![Input::Spent(vec![(
        "m".to_owned(),
        Usage { prompt_tokens: 900, completion_tokens: 100 },
    )])]);
    visit(&mut desk, saying("1", "Is it down?"));
    desk.writes(UMA, "Is it down?");
    assert!(!desk.is_thinking(VISITOR) && desk.is_thinking(UMA));
    desk.assert_told(ANA, "Is it down?");
    desk.wait(minutes(25 * 60));
    visit(&mut desk, saying("2", "And now?"));
    assert!(desk.is_thinking(VISITOR));
}

#[test]
fn an_image_is_kept_for_its_visitor_alone_and_erasing_or_age_leaves_nothing() {
    let mut desk = with_gateway(Story::with(|desk| {
        desk.rules.keep_for = Some(minutes(24 * 60).unsigned_abs())
    }));
    let gif = STANDARD.encode(b"GIF89a\x09\0\x09\0\0\0\0\0\0\0\0\0");
    assert_says(
        visit(&mut desk, json!({ "type": "send_image", "id": "1", "base64": "PHN2Zz4=" }))["told"]
            .as_str()
            .unwrap(),
        "not a PNG",
    );
    visit(&mut desk, json!({ "type": "send_image", "id": "2", "base64": gif }));
    let image =
        said(&mut desk).into_iter().find(|said| said["voice"] == "visitor").unwrap()["image"]
            .take();
    let loading = json!({ "type": "image", "image": image });
    assert_eq!(visit(&mut desk, loading.clone())["base64"], gif);
    assert!(visit_as(&mut desk, "visitor:2b", loading.clone()).is_err());

    let code = asks(&mut desk, "Is it down?");
    visit(&mut desk, json!({ "type": "erase", "id": "3" }));
    assert!(
        said(&mut desk).is_empty()
            && desk.query(code).is_erased()
            && visit_as(&mut desk, VISITOR, loading).is_err()
    );
    assert_eq!(news(&mut desk).pop().unwrap()["chat"]["update"]["first"], Value::Null);

    visit(&mut desk, saying("4", "Hello"));
    desk.model_says(VISITOR, "Hello.");
    desk.wait(minutes(26 * 60));
    assert_eq!(desk.store.texts("SELECT record FROM chat_lines"), [""; 0]);
}

#[test]
fn a_long_chat_is_read_in_pages_that_each_fit_a_stanza() {
    let mut desk = with_gateway(Story::new());
    for id in 0..4 {
        visit(&mut desk, saying(&id.to_string(), "More"));
        desk.model_says(VISITOR, &"<".repeat(40_000));
    }
    let (mut after, mut text) = (json!(0), String::new());
    for has_more in std::iter::repeat(true) {
        let update = visit(&mut desk, json!({ "type": "read", "after": after }));
        let lines = update["lines"].as_array().unwrap();
        text.extend(lines.iter().map(|line| line["said"]["text"].as_str().unwrap()));
        after = lines.last().unwrap()["position"].clone();
        if update["has_more"] != has_more {
            break;
        }
    }
    assert_eq!(text.matches('<').count(), 160_000);
}

#[test]
fn a_new_user_of_a_chat_client_gets_the_welcome_once() {
    let mut desk = Story::with(|desk| desk.rules.welcome = Some("Welcome!".to_owned()));
    desk.writes(UMA, "Hello");
    desk.model_says(UMA, "Hi.");
    desk.writes(UMA, "Hello again");
    assert_eq!(desk.reads(UMA), ["Welcome!", "Hi."]);
}

#[test]
fn with_no_model_what_a_visitor_adds_goes_to_those_who_have_their_question() {
    let mut desk = with_gateway(Story::with(|desk| desk.window = None));
    visit(&mut desk, saying("1", "I was charged twice"));
    let menu = said(&mut desk).pop().unwrap().to_string();
    assert!(menu.contains("- tech") && !menu.contains("number"), "{menu}");
    visit(&mut desk, saying("2", "tech"));
    visit(&mut desk, saying("3", "It was on Monday"));
    let [code] = desk.open(VISITOR)[..] else { panic!("it is one question") };
    assert_eq!(desk.card(code, ANA).notes[0].text, "It was on Monday");
    desk.assert_told(ANA, "> It was on Monday");
    assert_says(&said(&mut desk).pop().unwrap().to_string(), "added that to your question");
    assert_eq!(read(&mut desk)["status"]["teams"], json!([]));
}
