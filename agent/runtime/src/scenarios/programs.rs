//! Programs ask through the gateway, and people fill in forms.

use handraise_protocol::Address;
use serde_json::{Value, json};

use super::gateway::{GATEWAY, news, request, with_gateway};
use super::story::*;

fn client(desk: &mut Story, name: &str, own: Value) -> Value {
    request(desk, GATEWAY, json!({ "type": "for_client", "client": name, "request": own })).unwrap()
}

fn asking(key: &str, arguments: Value) -> Value {
    json!({ "type": "ask", "code": "0000000a", "key": key, "team": "tech", "arguments": arguments.to_string(), "is_approval": false })
}

fn ask(desk: &mut Story, key: &str, arguments: Value) -> Code {
    client(desk, "ci", asking(key, arguments))["Ok"]["ticket"].as_str().unwrap().parse().unwrap()
}

fn collect(desk: &mut Story, code: Code) -> Value {
    client(desk, "ci", json!({ "type": "collect", "code": code }))["Ok"].take()
}

fn seats() -> Value {
    json!({
        "type": "object",
        "properties": { "seats": { "type": "integer", "maximum": 10 }, "plan": { "enum": ["team", "pro"], "description": "What they pay for" } },
        "required": ["seats"],
    })
}

#[test]
fn only_the_gateway_speaks_for_a_client_which_sees_only_its_own_teams_and_tickets() {
    let mut desk = with_gateway(Story::new());
    let code = ask(&mut desk, "1", json!({ "question": "Is it down?" }));
    let collecting = json!({ "type": "collect", "code": code });
    for account in [UMA, ANA, AGENT] {
        let posing = json!({ "type": "for_client", "client": "ci", "request": collecting });
        assert_eq!(request(&mut desk, account, posing), Err("forbidden".to_owned()));
    }
    assert_eq!(client(&mut desk, "shop", collecting.clone())["Err"]["cause"], "not_found");
    assert_eq!(
        client(&mut desk, "shop", json!({ "type": "withdraw", "code": code }))["Err"]["cause"],
        "not_found"
    );
    assert!(request(&mut desk, GATEWAY, collecting).unwrap()["Err"].is_string());
    assert_eq!(
        client(&mut desk, "shop", asking("1", json!({ "question": "?" })))["Err"]["cause"],
        "invalid"
    );
    assert_eq!(
        client(&mut desk, "shop", json!({ "type": "teams" }))["Ok"].as_array().unwrap().len(),
        1
    );
    assert_eq!(
        client(&mut desk, "nobody", json!({ "type": "teams" }))["Err"]["cause"],
        "not_allowed"
    );
    let as_a_member = json!({ "type": "for_client", "client": "ci", "request": { "type": "card", "code": code } });
    assert_eq!(request(&mut desk, GATEWAY, as_a_member), Err("bad-request".to_owned()));
    assert_eq!(desk.outcome(code), None);
}

#[test]
fn a_key_asks_once_across_a_restart_and_never_gives_another_questions_ticket() {
    let mut desk = with_gateway(Story::new());
    let first = ask(&mut desk, "1", json!({ "question": "One?" }));
    desk.restart();
    assert_eq!(ask(&mut desk, "1", json!({ "question": "One?" })), first);
    // It proposes the same code.
    let second = ask(&mut desk, "2", json!({ "question": "Two?" }));
    assert!(second != first && ask(&mut desk, "2", json!({ "question": "Two?" })) == second);
    assert_says(
        client(&mut desk, "ci", asking("1", json!({ "question": "Three?" })))["Err"]["reason"]
            .as_str()
            .unwrap(),
        "different request",
    );
    assert_eq!(desk.reads(ANA).len(), 2);

    ask(&mut desk, "3", json!({ "question": "Three?" }));
    assert_eq!(
        client(&mut desk, "ci", asking("4", json!({ "question": "Four?" })))["Err"]["cause"],
        "past_a_limit"
    );
    desk.answers(ANA, first, "Yes.");
    ask(&mut desk, "4", json!({ "question": "Four?" }));
}

#[test]
fn a_program_answers_a_follow_up_and_is_pushed_and_called_back_each_thing_to_act_on() {
    let mut desk = with_gateway(Story::new());
    let code = ask(&mut desk, "1", json!({ "question": "Is it down?" }));
    desk.answers(ANA, code, "!ask Which region?");
    let follow_up = news(&mut desk).pop().unwrap()["ticket"]["follow_up"].take();
    assert_eq!([&follow_up["by"], &follow_up["question"]], [ANA, "Which region?"]);
    let reply = |text: &str| json!({ "type": "reply", "code": code, "follow_up": follow_up["id"], "text": text });
    assert_eq!(client(&mut desk, "shop", reply("US"))["Err"]["cause"], "not_found");
    desk.restart();
    for _ in 0..2 {
        assert_eq!(client(&mut desk, "ci", reply("EU"))["Ok"]["follow_up"], Value::Null);
    }
    assert_eq!(client(&mut desk, "ci", reply("US"))["Err"]["cause"], "conflict");
    assert_eq!(desk.reads(ANA).concat().matches("> EU").count(), 1);

    desk.answers(ANA, code, "It is.");
    assert_eq!(news(&mut desk).pop().unwrap()["ticket"]["text"], "It is.");
    let posted = desk.posts.last().unwrap().id.clone();
    desk.step(vec![Input::Posted(posted)]);
    let body: Value = serde_json::from_str(&desk.posts.last().unwrap().body).unwrap();
    assert_eq!([&body["type"], &body["data"]["text"]], ["ticket.answered", "It is."]);
    assert!(desk.posts.iter().all(|post| post.webhook == Address::client("ci").as_str()));
}

#[test]
fn a_follow_up_to_a_program_with_an_account_is_on_its_ticket_and_not_in_that_accounts_chat() {
    let mut desk = Story::new();
    request(&mut desk, UMA, asking("1", json!({ "question": "Is it down?" }))).unwrap();
    desk.answers(ANA, Code(10), "!ask Which region?");
    let ticket = request(&mut desk, UMA, json!({ "type": "collect", "code": Code(10) })).unwrap();
    let reply = json!({ "type": "reply", "code": Code(10), "follow_up": ticket["Ok"]["follow_up"]["id"], "text": "EU" });
    request(&mut desk, UMA, reply).unwrap();
    desk.assert_told(ANA, "> EU");
    assert_eq!(desk.reads(UMA), [""; 0]);
}

#[test]
fn a_program_is_told_when_a_team_is_closed_or_nobody_is_there_and_can_take_a_saved_answer() {
    let mut desk = with_gateway(Story::routed(|tech, _| work(tech, "Mon-Fri 12:00-17:00")));
    let code = ask(&mut desk, "1", json!({ "question": "How do I reset the VPN?" }));
    let ticket = collect(&mut desk, code);
    assert_eq!(
        ticket["progress"],
        json!({ "team": "tech", "state": "closed", "opens_at": "2027-01-04T11:00:00Z" })
    );
    assert_says(ticket["report"].as_str().unwrap(), "not at work until 2027-01-04T11:00:00Z");
    [ANA, BO, CY].into_iter().for_each(|member| desk.shows(member, "offline"));
    desk.wait(minutes(61));
    assert_eq!(collect(&mut desk, code)["progress"]["state"], "nobody_online");

    desk.answers(ANA, code, "!save Press the red button.");
    let mut find = |team: &str, question: &str| {
        client(&mut desk, "ci", json!({ "type": "find_saved", "team": team, "question": question }))
            ["Ok"]
            .take()
    };
    assert_eq!(find("tech", "How can I reset the VPN?")[0]["answer"], "Press the red button.");
    assert_eq!(
        [find("tech", "What is for lunch?"), find("sales", "How do I reset the VPN?")],
        [json!([]), json!([])]
    );
}

#[test]
fn a_forms_answer_counts_only_once_it_fits() {
    let mut desk = with_gateway(Story::new());
    let code = ask(&mut desk, "1", json!({ "question": "What may they have?", "form": seats() }));
    desk.assert_told(ANA, "seats=…\nplan=team | pro (optional) What they pay for");
    for (typed, why) in
        [("ten", "field's name"), ("seats=11", "maximum of 10"), ("plan=pro", "required")]
    {
        desk.answers(ANA, code, typed);
        desk.assert_told(ANA, why);
    }
    desk.writes_with(
        ANA,
        "three",
        &format!("<answer xmlns='urn:handraise:0' id='{code}' literal='true'/>"),
    );
    assert_eq!(desk.outcome(code), None);
    desk.restart();
    desk.answers(ANA, code, "Seats = 3, plan=Pro");
    assert_eq!(collect(&mut desk, code)["data"], json!({ "seats": 3, "plan": "pro" }));
    desk.answers(ANA, code, "seats=4");
    assert_eq!(collect(&mut desk, code)["data"], json!({ "seats": 4 }));

    let looping = json!({ "type": "object", "properties": { "a": { "$ref": "#/properties/a" } } });
    for form in [
        looping,
        json!({ "type": "string" }),
        json!({ "type": "object", "properties": { "a": { "type": 5 } } }),
    ] {
        let refused =
            client(&mut desk, "ci", asking("2", json!({ "question": "?", "form": form })));
        assert_says(refused["Err"]["reason"].as_str().unwrap(), "must be a JSON Schema");
    }
}

#[test]
fn the_model_can_ask_with_a_form() {
    let mut desk = Story::new();
    desk.writes(UMA, "How many seats do I get?");
    let arguments = json!({ "question": "How many seats?", "form": seats().to_string() });
    desk.model_calls(UMA, &[("ask_sales_expert", &arguments.to_string())]);
    desk.writes(SAM, "seats=5");
    assert_says(&desk.model_sees(UMA, "tool").concat(), r#"{"seats":5}"#);
}

#[test]
fn after_a_restore_a_programs_request_for_approval_is_withdrawn_and_its_question_stays() {
    let mut desk = with_gateway(Story::new());
    let question = ask(&mut desk, "1", json!({ "question": "Is it down?" }));
    let mut approving = asking("2", json!({ "question": "May I?", "draft": "Deploy v2" }));
    approving["is_approval"] = true.into();
    let approval =
        client(&mut desk, "ci", approving)["Ok"]["ticket"].as_str().unwrap().parse().unwrap();
    desk.store.texts("UPDATE agents SET is_restored = 1 RETURNING jid");
    desk.restart();
    let cause = handraise_protocol::card::Withdrawal::Restored;
    assert_eq!(desk.outcome(approval), Some(Outcome::Withdrawn { cause }));
    assert_eq!(desk.outcome(question), None);
}
