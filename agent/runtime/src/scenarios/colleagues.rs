//! What helps an expert with a query: colleagues' notes, the user's earlier queries and the AI's draft.

use handraise_core::desk::event::Event;
use handraise_protocol::card::Verb;
use handraise_protocol::console::{Acted, Detail, Request};
use handraise_xmpp::console_stanza;

use super::story::*;

fn detail(desk: &mut Story, who: &str, code: Code) -> Detail {
    desk.requests(who, Request::Detail { code }).unwrap()
}

fn comments(desk: &mut Story, who: &str, code: Code, text: &str) -> bool {
    let comment = Request::Comment { code, text: text.to_owned() };
    desk.requests::<Acted>(who, comment).is_ok_and(|acted| acted.done)
}

#[test]
fn a_note_reaches_colleagues_and_never_the_user_the_model_or_another_team() {
    let mut desk = Story::new();
    let code = desk.asks(UMA, "tech", "Is it down?");
    assert!(comments(&mut desk, ANA, code, "A difficult customer"));
    assert!(!comments(&mut desk, SAM, code, "Hello") && !comments(&mut desk, UMA, code, "Hello"));
    desk.assert_told(BO, "A difficult customer");
    desk.restart();
    assert_eq!(detail(&mut desk, BO, code).comments.len(), 1);
    assert_eq!(desk.outcome(code), None);

    desk.answers(BO, code, "Yes.");
    assert!(!format!("{:?}", desk.transcript(UMA)).contains("difficult"));
    desk.model_says(UMA, "It is.");
    desk.assert_not_told(UMA, "difficult");
}

#[test]
fn earlier_queries_are_this_users_and_only_those_of_the_readers_teams() {
    let mut desk = Story::new();
    for (user, team, expert) in [(UMA, "tech", BO), (UMA, "sales", SAM), (VIC, "tech", BO)] {
        let code = desk.asks(user, team, &format!("From {user} for {team}"));
        desk.answers(expert, code, "Restart it.");
        desk.model_says(user, "There.");
    }
    let code = desk.asks(UMA, "tech", "Again?");
    let [earlier] = &detail(&mut desk, ANA, code).earlier[..] else { panic!() };
    assert_eq!(earlier.question, "From uma@example.org for tech");
    assert_says(&earlier.result, "Restart it.");
}

#[test]
fn a_draft_goes_only_to_the_console_that_asked_for_it_and_answers_nothing() {
    let mut desk = Story::new();
    let code = desk.asks(UMA, "tech", "Is it down?");
    assert!(desk.requests::<Acted>(SAM, Request::Draft { code }).is_err());
    let asking = console_stanza::request(&Request::Draft { code }, &account(AGENT).into(), "i");
    desk.receives(&asking.as_str().replacen(' ', &format!(" from='{ANA}/console' "), 1));
    let draft = desk.drafts.remove(0);
    assert_says(&draft.prompt, "Is it down?");
    desk.step(vec![Event::Drafted(draft, Some("Until [when].".to_owned())).into()]);
    assert_says(&format!("{:?}", desk.take_last_stanza(ANA)), "Until [when].");
    assert_eq!(desk.outcome(code), None);
    desk.assert_not_told(UMA, "Until");
}

#[test]
fn a_console_is_told_beforehand_that_a_pass_or_a_hand_back_ends_the_query() {
    let mut desk = Story::new();
    let code = desk.asks(UMA, "tech", "Is it down?");
    assert!(!detail(&mut desk, ANA, code).consequences.pass_ends_it);
    desk.acts(ANA, code, Verb::Transfer, "sales").unwrap();
    assert!(detail(&mut desk, SAM, code).consequences.pass_ends_it);

    desk.acts(SAM, code, Verb::TakeOver, "").unwrap();
    assert!(!detail(&mut desk, SAM, code).consequences.hand_back_ends_it);
    desk.writes(SAM, "It is.");
    assert!(detail(&mut desk, SAM, code).consequences.hand_back_ends_it);
    desk.acts(SAM, code, Verb::HandBack, "").unwrap();
    assert_eq!(desk.outcome(code), answered_by(SAM));
}

#[test]
fn a_search_ignores_accents_and_finds_nothing_for_no_word() {
    let mut desk = Story::new();
    let code = desk.asks(UMA, "tech", "Is the Café open?");
    desk.answers(ANA, code, "Yes.");
    assert_eq!(desk.searches(ANA, "cafe").len(), 1);
    assert!(desk.searches(ANA, "???").is_empty());
}
