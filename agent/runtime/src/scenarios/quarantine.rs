//! What cannot be handled is set aside, its people are told, and everyone else is served.

use handraise_core::desk::{event::Event, quarantine::Subject};

use super::story::*;

/// Uma's query is with the tech team, and Vic's with sales.
fn two_queries() -> (Story, Code, Code) {
    let mut desk = Story::with(|desk| desk.expects_faults = true);
    let (uma, vic) = (desk.asks(UMA, "tech", "Is it down?"), desk.asks(VIC, "sales", "Discount?"));
    desk.page(&[UMA, VIC, ANA, SAM]);
    (desk, uma, vic)
}

impl Story {
    /// Makes the records of these rows unreadable, in a way that [`Self::mends`] undoes.
    fn damages(&mut self, table: &str, condition: &str) {
        self.store.texts(&format!("UPDATE {table} SET record = '!' || record WHERE {condition}"));
    }

    fn mends(&mut self, table: &str) {
        self.store.texts(&format!(
            "UPDATE {table} SET record = substr(record, 2) WHERE record LIKE '!%'"
        ));
    }

    fn quarantined(&self) -> Vec<String> {
        self.store.texts("SELECT kind FROM quarantine ORDER BY id")
    }

    fn retries_all(&mut self) {
        self.store.texts("UPDATE quarantine SET retry = 1");
        self.now += seconds(2);
        self.step(Vec::new());
    }
}

#[test]
fn an_answer_to_a_query_that_cannot_be_read_is_kept_and_counts_once_that_is_mended() {
    let (mut desk, uma, vic) = two_queries();
    desk.damages("queries", &format!("code = {}", uma.0));
    let answers = [desk.message(ANA, "Yes.", "").0, desk.message(SAM, "Ten.", "").0];
    desk.step(answers.iter().flat_map(|stanza| desk.events(stanza)).collect());
    assert_eq!(desk.outcome(vic), answered_by(SAM));
    assert_eq!(desk.quarantined(), ["query", "stanza"]);
    desk.assert_told(UMA, &format!("query {uma} has been set aside"));
    desk.assert_told(ANA, "could not act on that message");

    desk.restart();
    desk.wait(minutes(60));
    assert_eq!(desk.set_aside.len(), 2);
    desk.retries_all();
    assert_eq!(desk.quarantined(), ["query", "stanza"]);
    desk.mends("queries");
    desk.retries_all();
    assert_eq!((desk.outcome(uma), desk.quarantined().len()), (answered_by(ANA), 0));
}

#[test]
fn a_timer_that_panics_stops_only_its_own_query() {
    let (mut desk, uma, vic) = two_queries();
    let damage = r#"replace(record, '"remind_before":"PT1M"', '"remind_before":"PT2000000000H"')"#;
    desk.store.texts(&format!("UPDATE queries SET record = {damage} WHERE code = {}", uma.0));
    desk.wait(minutes(6));
    assert_eq!(desk.set_aside, [Subject::Query(uma)]);
    assert_says(&desk.store.texts("SELECT cause FROM quarantine")[0], "its handling failed");
    assert_eq!(desk.outcome(vic), Some(Outcome::TimedOut));
    desk.assert_told(UMA, "has been set aside");
}

#[test]
fn a_query_that_is_dropped_ends_and_its_people_are_told() {
    let (mut desk, uma, _) = two_queries();
    desk.damages("queries", &format!("code = {}", uma.0));
    desk.wait(minutes(6));
    desk.step(vec![Event::Discard(Subject::Query(uma)).into()]);
    assert!(matches!(desk.outcome(uma), Some(Outcome::Withdrawn { .. })));
    assert!(desk.open(UMA).is_empty() && desk.quarantined().is_empty());
    [UMA, ANA].into_iter().for_each(|who| desk.assert_told(who, "could not be recovered"));
}

#[test]
fn a_conversation_that_cannot_be_read_is_not_written_over_and_goes_on_once_it_is_mended() {
    let (mut desk, uma, vic) = two_queries();
    desk.damages("conversations", &format!("peer = '{UMA}'"));
    desk.answers(ANA, uma, "Yes.");
    desk.answers(SAM, vic, "Ten.");
    desk.assert_told(UMA, "our conversation is on hold");
    assert!(desk.is_thinking(VIC) && desk.outcome(uma).is_none());
    desk.mends("conversations");
    desk.retries_all();
    assert_says(&desk.model_sees(UMA, "tool")[0], "Yes.");
}

#[test]
fn forgetting_erases_what_cannot_be_read_and_what_was_set_aside() {
    let (mut desk, uma, _) = two_queries();
    desk.damages("conversations", &format!("peer = '{UMA}'"));
    desk.damages("queries", &format!("code = {}", uma.0));
    desk.writes(UMA, "My password is hunter2");
    desk.writes(UMA, "/forget");
    assert_eq!(desk.quarantined(), [""; 0]);
    assert!(desk.query(uma).is_erased());
    desk.writes(UMA, "Hello");
    assert_eq!(desk.model_sees(UMA, "user"), ["Hello"]);
}

#[test]
fn a_person_or_an_entry_that_cannot_be_read_is_done_without() {
    let (mut desk, uma, _) = two_queries();
    desk.writes(BO, "/help");
    desk.damages("people", &format!("jid = '{BO}'"));
    desk.damages("entries", r#"record = '{"user":"Is it down?"}'"#);
    desk.answers(ANA, uma, "Yes.");
    assert_says(&desk.model_sees(UMA, "tool")[0], "Yes.");
    assert_eq!(desk.quarantined(), ["person", "entry"]);
}

#[test]
fn one_person_cannot_fill_the_quarantine() {
    let (mut desk, ..) = two_queries();
    desk.damages("conversations", &format!("peer = '{UMA}'"));
    (0..40).for_each(|number| drop(desk.writes(UMA, &format!("Hello {number}"))));
    assert_eq!((desk.quarantined().len(), desk.set_aside.len()), (20, 41));
}

#[test]
fn an_experts_lines_answer_no_query_while_the_conversation_that_they_took_over_is_set_aside() {
    let (mut desk, query, _) = two_queries();
    desk.answers(ANA, query, "!takeover");
    desk.damages("conversations", "1 = 1");
    desk.writes(UMA, "Hello?");
    desk.writes(ANA, "The router is next to the door");
    assert_eq!(desk.outcome(query), None);
    desk.assert_told(ANA, "set aside");
}

#[test]
fn an_answer_with_no_code_is_asked_about_when_another_query_has_just_been_dropped() {
    let mut desk = Story::new();
    let [dropped, other] = [UMA, VIC].map(|user| desk.asks(user, "tech", "Is it down?"));
    desk.step(vec![Event::Discard(Subject::Query(dropped)).into()]);
    desk.writes(ANA, "It is down");
    assert_eq!(desk.outcome(other), None);
}
