//! Summaries, `/forget` and retention.

use handraise_core::{conversation::tool_runs::ToolResult, model::transcript::Turn};

use super::story::*;

fn chats(desk: &mut Story, turns: std::ops::Range<usize>) {
    for turn in turns {
        desk.writes(UMA, &format!("Message {turn} {}", "x".repeat(200)));
        desk.model_says(UMA, "I see.");
    }
}

/// Every text in the store.
/// Every text in the store. The columns come from the schema, so a new one is searched too.
fn stored(desk: &Story) -> String {
    let statements = desk.store.texts(match std::env::var_os("STORIES_IN") {
        None => "SELECT 'SELECT ' || c.name || ' FROM ' || t.name FROM sqlite_schema t, pragma_table_info(t.name) c
                 WHERE t.type = 'table' AND c.type = 'TEXT'",
        Some(_) => "SELECT format('SELECT %s FROM %s', column_name, table_name) FROM information_schema.columns
                    WHERE table_schema = pg_my_temp_schema()::regnamespace::text AND data_type = 'text'",
    });
    statements.iter().flat_map(|sql| desk.store.texts(sql)).collect()
}

#[test]
fn a_conversation_that_outgrows_the_window_is_summarised_and_a_failed_summary_is_tried_again() {
    let mut desk = Story::with(|desk| desk.window = Some(4_000));
    chats(&mut desk, 0..13);
    assert_eq!(desk.tasks.len(), 1);
    desk.task_ends(ToolResult::Failed(String::new()));
    desk.wait(minutes(6));
    chats(&mut desk, 13..14);
    assert_says(&desk.model_writes("Her order is 1182."), "User: Message 0 ");
    desk.restart();
    desk.writes(UMA, "And now?");
    assert_eq!(desk.model_sees(UMA, "tool"), ["Her order is 1182."]);
    let users = desk.model_sees(UMA, "user").concat();
    assert!(users.contains("Message 13") && !users.contains("Message 1 "), "{users}");

    desk.model_says(UMA, "Now this.");
    chats(&mut desk, 14..24);
    assert_says(&desk.model_writes("More."), "Her order is 1182.");
    desk.writes(UMA, "/new");
    desk.writes(UMA, "Hello");
    assert!(desk.model_sees(UMA, "tool").is_empty());
}

#[test]
fn a_conversation_is_summarised_from_its_start_once_the_servers_context_proves_smaller() {
    let mut desk = Story::new();
    chats(&mut desk, 0..30);
    assert!(desk.tasks.is_empty());
    desk.writes(UMA, "And now?");
    let turn = Turn { text: "Now this.".into(), window_bytes: Some(3_000), ..Turn::default() };
    desk.model_ends(UMA, Some(turn));
    let prompt = desk.model_writes("Her order is 1182.");
    assert!(prompt.contains("User: Message 0 ") && prompt.len() < 3_000, "{prompt}");
}

#[test]
fn forget_erases_a_users_words_and_nobody_elses_and_keeps_the_history() {
    let mut desk = Story::guarded(ops(), |_| ());
    let answered = desk.asks(UMA, "tech", "Is hunter2 safe?");
    desk.answers(ANA, answered, "/ask Is hunter2 all of it?");
    desk.writes(UMA, "Just hunter2");
    desk.answers(ANA, answered, "No, hunter2 is not.");
    desk.model_calls(UMA, &[("deploy", r#"{"release": "hunter2", "environment": "prod"}"#)]);
    let open = desk.open(UMA)[0];
    desk.asks(VIC, "sales", "Is there a discount?");
    desk.writes(UMA, "More on hunter2");
    desk.writes(UMA, "/forget");
    desk.assert_told(UMA, "I've erased");
    let stored = stored(&desk);
    assert!(!stored.contains("hunter2") && stored.contains("discount"), "{stored}");
    assert!(
        matches!(desk.outcome(open), Some(Outcome::Withdrawn { .. })) && !desk.is_thinking(UMA)
    );
    assert_eq!(desk.outcome(answered), answered_by(ANA));
    desk.writes(UMA, "Hello");
    assert_eq!(desk.model_sees(UMA, "user"), ["Hello"]);
}

#[test]
fn forget_waits_for_a_tool_that_is_running() {
    let mut desk = Story::guarded(ops(), |_| ());
    desk.writes(UMA, "Look it up");
    desk.model_calls(UMA, &[("look_up", "{}")]);
    desk.writes(UMA, "/forget");
    desk.assert_told(UMA, "Nothing was erased");
}

#[test]
fn what_is_older_than_the_retention_period_is_erased_by_itself() {
    let day = minutes(24 * 60);
    let mut desk = Story::with(|desk| desk.rules.keep_for = Some((day * 2).unsigned_abs()));
    let query = desk.asks(VIC, "tech", "Is the old VPN down?");
    desk.answers(ANA, query, "The old one is.");
    desk.model_says(VIC, "It is.");
    for text in ["An old message", "A new message"] {
        desk.writes(UMA, text);
        desk.model_says(UMA, "I see.");
        desk.wait(day + minutes(120));
    }
    let stored = stored(&desk);
    assert!(!stored.contains(" old ") && stored.contains("A new message"), "{stored}");
    assert_eq!(desk.outcome(query), answered_by(ANA));
}

#[test]
fn a_reply_to_an_erased_query_is_not_kept() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is hunter2 safe?");
    desk.writes(UMA, "/forget");
    for text in ["hunter2 is not.", "/save hunter2 is not."] {
        desk.answers(ANA, query, text);
        desk.assert_told(ANA, "has been erased");
    }
    assert!(!stored(&desk).contains("hunter2"));
}

#[test]
fn text_that_nobody_said_the_purpose_of_is_erased_with_the_rest() {
    let mut desk = Story::with(|desk| desk.rules.keep_for = Some(minutes(60).unsigned_abs()));
    desk.asks(UMA, "tech", "One?");
    desk.asks(VIC, "tech", "Two?");
    desk.writes(ANA, "hunter2");
    assert!(stored(&desk).contains("hunter2"));
    desk.wait(minutes(200));
    assert!(!stored(&desk).contains("hunter2"));
}
