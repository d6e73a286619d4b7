//! A correction amends what was written, and never does the work again.

use super::story::*;

#[test]
fn a_corrected_request_for_a_person_amends_its_query_each_time() {
    let mut desk = Story::new();
    let first = desk.writes(UMA, "/human tech my prnter is on fire");
    let second = desk.corrects(UMA, &first, "/human tech my printr is on fire");
    desk.corrects(UMA, &second, "/human tech my printer is on fire");
    let [query] = desk.open(UMA)[..] else { panic!("there is not one query") };
    assert_eq!(desk.query(query).question().text, "my printer is on fire");
    desk.assert_told(ANA, "corrected their message");
    desk.assert_told(UMA, "now have your corrected message");
}

#[test]
fn a_correction_while_the_team_is_being_picked_is_what_goes_out() {
    let mut desk = Story::new();
    let id = desk.writes(UMA, "/human my prnter");
    desk.corrects(UMA, &id, "/human my printer");
    desk.writes(UMA, "1");
    let query = desk.open(UMA)[0];
    assert_eq!(desk.query(query).question().text, "my printer");
}

#[test]
fn the_model_replies_to_a_correction_only_if_it_has_done_nothing_yet() {
    let mut desk = Story::guarded(ops(), |_| ());
    let id = desk.writes(UMA, "Look up v1");
    desk.model_says(UMA, "There is no v1.");
    desk.corrects(UMA, &id, "Look up v2");
    assert_says(desk.model_sees(UMA, "user").last().unwrap(), "Look up v2");
    desk.model_calls(UMA, &[("look_up", "{}")]);
    desk.tool_returns("found");
    desk.model_says(UMA, "Here it is.");
    desk.corrects(UMA, &id, "Look up v2, please");
    desk.assert_told(UMA, "have not started anything again");
    assert!(!desk.is_thinking(UMA));
}

#[test]
fn a_mistyped_command_that_is_corrected_runs() {
    let mut desk = Story::new();
    let id = desk.writes(UMA, "/huamn tech help");
    desk.corrects(UMA, &id, "/human tech help");
    assert_eq!(desk.open(UMA).len(), 1);
}

#[test]
fn an_experts_corrected_command_is_not_carried_out_twice() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is it down?");
    let id = desk.answers(ANA, query, "/more 10m");
    let deadline = desk.query(query).deadline();
    desk.corrects(ANA, &id, &format!("{query} /more 11m"));
    assert_eq!(desk.query(query).deadline(), deadline);

    let id = desk.answers(ANA, query, "/ask Whihc one?");
    desk.corrects(ANA, &id, &format!("{query} /ask Which one?"));
    desk.assert_told(UMA, "corrected their question:\n> Which one?");
    assert_eq!(desk.open(UMA).len(), 2);
}

#[test]
fn a_correction_after_the_users_own_approval_starts_nothing() {
    let mut desk = Story::guarded(Team::user(), |_| ());
    let id = desk.writes(UMA, "Deplyo v2");
    desk.model_calls(UMA, &[("deploy", r#"{"release":"v2","environment":"prod"}"#)]);
    desk.writes(UMA, "yes");
    desk.tool_returns("done");
    desk.model_says(UMA, "Done.");
    desk.corrects(UMA, &id, "Deploy v2");
    assert!(!desk.is_thinking(UMA));
}

#[test]
fn text_or_a_team_that_a_correction_adds_to_a_request_for_a_person_reaches_the_expert() {
    for first in ["/human tech", "/human tehc my printer", "/human"] {
        let mut desk = Story::new();
        let id = desk.writes(UMA, first);
        desk.corrects(UMA, &id, "/human tech my printer is on fire");
        desk.assert_told(ANA, "my printer is on fire");
        let [query] = desk.open(UMA)[..] else { panic!("there is not one query") };
        assert_eq!(desk.query(query).question().text, "my printer is on fire");
    }
}

#[test]
fn a_request_that_is_corrected_to_another_team_stays_with_the_first_and_says_so() {
    let mut desk = Story::new();
    let id = desk.writes(UMA, "/human tech my invioce");
    desk.corrects(UMA, &id, "/human sales my invoice");
    desk.assert_told(UMA, "stays with the tech team");
    desk.assert_told(ANA, "my invoice");
    assert!(desk.reads(SAM).is_empty());
}

#[test]
fn text_added_to_a_bare_request_for_a_person_goes_under_the_users_earlier_words() {
    let mut desk = Story::new();
    desk.writes(UMA, "My printer is broken");
    let id = desk.writes(UMA, "!human tech");
    desk.corrects(UMA, &id, "!human tech It is urgent");
    let query = desk.open(UMA)[0];
    assert_eq!(desk.query(query).question().text, "My printer is broken\nIt is urgent");
}
