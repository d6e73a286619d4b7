//! Erasing a user leaves no row of theirs.

use std::time::Duration;

use super::story::*;

fn rows_of(desk: &Story, user: &str) -> Vec<String> {
    desk.store.texts(&format!(
        "SELECT record FROM people WHERE jid = '{user}'
         UNION ALL SELECT record FROM conversations WHERE owner = '{user}'
         UNION ALL SELECT record FROM entries WHERE peer = '{user}'"
    ))
}

#[test]
fn a_forgotten_user_leaves_no_row_and_a_reply_under_way_is_dropped() {
    let mut desk = Story::new();
    desk.asks(UMA, "tech", "Is it down?");
    desk.writes(UMA, "Hello?");
    let generation = desk.generation(UMA);
    desk.writes(UMA, "/forget");
    assert_eq!(rows_of(&desk, UMA), [""; 0]);
    for _ in 0..3 {
        desk.writes(UMA, "A new start");
        assert_ne!(desk.generation(UMA), generation);
    }
}

#[test]
fn the_rows_of_users_and_strangers_go_once_they_have_been_kept_long_enough() {
    let mut desk = Story::with(|desk| desk.rules.keep_for = Some(Duration::from_secs(86_400)));
    let people = [UMA, VIC, "eve@elsewhere.example"];
    people
        .into_iter()
        .zip(["Hello", "/help", "Hello"])
        .for_each(|(who, text)| drop(desk.writes(who, text)));
    desk.model_says(UMA, "Hello");
    assert!(people.iter().all(|who| !rows_of(&desk, who).is_empty()));
    desk.wait(minutes(26 * 60));
    assert!(people.iter().all(|who| rows_of(&desk, who).is_empty()));
}

#[test]
fn being_forgotten_is_no_way_round_the_limit_on_messages() {
    let mut desk = Story::with(|desk| desk.rules.limits.messages_per_minute = 4);
    for text in ["/help", "/help", "/help", "/forget", "Hello"] {
        desk.writes(UMA, text);
    }
    desk.assert_told(UMA, "more messages than I can take");
}
