//! The model keeps notes on a user.

use handraise_protocol::console::{Detail, Request};
use serde_json::json;

use super::story::*;

fn desk() -> Story {
    Story::with(|desk| {
        desk.rules.remembers = true;
        desk.rules.rooms = vec![jid("room@rooms.example.org")];
        desk.rules.name = "desk".to_owned();
        desk.rules.keep_for = Some(minutes(48 * 60).unsigned_abs());
    })
}

fn notes(desk: &mut Story, user: &str, note: &str) {
    desk.writes(user, "Hi");
    desk.model_calls(user, &[("remember_about_user", &json!({ "note": note }).to_string())]);
    desk.model_says(user, "Noted.");
}

fn listed(desk: &mut Story, user: &str, rest: &str) -> String {
    desk.writes(user, &format!("!notes {rest}"));
    desk.last(user).body
}

#[test]
fn a_note_outlasts_the_conversation_and_reaches_its_users_experts_and_no_other_user() {
    let mut desk = desk();
    notes(&mut desk, UMA, "Uses a Mac");
    desk.writes(UMA, "!new");
    desk.restart();
    desk.writes(VIC, "Hi");
    desk.writes(UMA, "Hi");
    assert_says(&desk.model_sees(UMA, "tool").concat(), "Uses a Mac");
    assert!(!format!("{:?}", desk.transcript(VIC)).contains("Mac"));
    assert_says(&listed(&mut desk, VIC, ""), "no notes");

    let code = desk.asks(UMA, "tech", "Is it down?");
    let detail: Detail = desk.requests(ANA, Request::Detail { code }).unwrap();
    assert_eq!(detail.user_notes, ["Uses a Mac"]);
}

#[test]
fn a_room_is_shown_no_note_and_gets_none() {
    let (mut desk, room) = (desk(), "room@rooms.example.org");
    notes(&mut desk, UMA, "Uses a Mac");
    desk.receives(&format!(
        "<message type='groupchat' from='{room}/uma' id='1'><body>desk: Hi</body></message>"
    ));
    desk.model_calls(room, &[("remember_about_user", r#"{"note": "Likes tea"}"#)]);
    assert_eq!(
        desk.model_sees(room, "tool"),
        ["Error: you cannot keep notes in this conversation."]
    );
}

#[test]
fn a_user_lists_and_deletes_notes_and_forgetting_and_time_erase_them() {
    let mut desk = desk();
    ["One", "Two", "Three"].into_iter().for_each(|note| notes(&mut desk, UMA, note));
    assert_says(&listed(&mut desk, UMA, "delete 7"), "Nothing was deleted");
    assert_says(&listed(&mut desk, UMA, "Delete 2"), "1. One\n2. Three\n");
    assert_says(&listed(&mut desk, UMA, "delete all"), "no notes");

    for user in [UMA, ANA] {
        notes(&mut desk, user, "One");
        desk.writes(user, "!forget");
        assert_says(&listed(&mut desk, user, ""), "no notes");
    }
    notes(&mut desk, UMA, "Old");
    desk.wait(minutes(30 * 60));
    notes(&mut desk, UMA, "New");
    desk.wait(minutes(20 * 60));
    assert_says(&listed(&mut desk, UMA, ""), "you:\n1. New\n");
}

#[test]
fn a_note_gives_away_no_private_answer() {
    let mut desk = desk();
    let code = desk.asks(UMA, "tech", "A discount?");
    desk.answers(ANA, code, "!private Go down to forty euros at most");
    notes(&mut desk, UMA, "Go down to forty euros at most");
    assert_says(&listed(&mut desk, UMA, ""), "1. [private]");
}
