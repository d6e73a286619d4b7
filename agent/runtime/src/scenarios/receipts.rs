//! A message that a client with receipts has not confirmed is sent again.

use super::story::*;

const REQUEST: &str = "<request xmlns='urn:xmpp:receipts'/>";

fn confirms(desk: &mut Story, who: &str, id: &str) {
    let received = format!("<received xmlns='urn:xmpp:receipts' id='{id}'/>");
    desk.receives(&format!("<message from='{who}/phone'>{received}</message>"));
}

fn ids(desk: &mut Story, who: &str) -> Vec<String> {
    desk.messages(who).into_iter().filter_map(|message| message.id).collect()
}

/// The user has had one reply, and has confirmed it.
fn with_receipts() -> Story {
    let mut desk = Story::new();
    let id = reply(&mut desk);
    confirms(&mut desk, UMA, &id);
    desk
}

fn reply(desk: &mut Story) -> String {
    desk.writes_with(UMA, "Hello", REQUEST);
    desk.model_says(UMA, "Hello to you");
    desk.last(UMA).id.unwrap()
}

#[test]
fn an_unconfirmed_message_is_sent_twice_more_and_then_once_after_a_sign_of_life() {
    let mut desk = with_receipts();
    let id = reply(&mut desk);
    desk.wait(seconds(14));
    assert!(ids(&mut desk, UMA).is_empty());
    desk.restart();
    desk.wait(minutes(60));
    let copies = desk.stanzas(UMA);
    assert_eq!(copies.iter().map(|copy| copy.attr("id").unwrap()).collect::<Vec<_>>(), [&id, &id]);
    assert!(copies[0].has_child("no-store", "urn:xmpp:hints"));

    for expected in [vec![id], Vec::new()] {
        let later = reply(&mut desk);
        confirms(&mut desk, UMA, &later);
        desk.wait(minutes(60));
        assert_eq!(ids(&mut desk, UMA), expected);
    }
}

#[test]
fn a_client_that_gives_no_receipts_gets_no_copies_even_after_one_that_did() {
    let mut desk = Story::new();
    reply(&mut desk);
    desk.wait(minutes(5));
    assert!(ids(&mut desk, UMA).is_empty());

    let mut desk = with_receipts();
    reply(&mut desk);
    desk.writes(UMA, "!status");
    desk.wait(minutes(5));
    assert_eq!(ids(&mut desk, UMA).len(), 1);
}

#[test]
fn only_its_own_recipient_confirms_a_message() {
    let mut desk = with_receipts();
    let id = reply(&mut desk);
    confirms(&mut desk, ANA, &id);
    desk.wait(seconds(20));
    assert_eq!(ids(&mut desk, UMA), [id]);
}

#[test]
fn a_query_is_sent_again_only_while_it_is_open_and_a_bounced_copy_changes_nothing() {
    let mut desk = Story::new();
    confirms(&mut desk, ANA, "earlier");
    let code = desk.asks(UMA, "tech", "Is it down?");
    let id = desk.last(ANA).id.unwrap();
    desk.wait(seconds(20));
    assert_eq!(ids(&mut desk, ANA), [id.as_str()]);
    let hint = "<no-store xmlns='urn:xmpp:hints'/>";
    desk.receives(&format!("<message type='error' from='{ANA}' id='{id}'>{hint}</message>"));
    assert!(desk.query(code).is_holder(&jid(ANA)));
    desk.answers(BO, code, "Yes.");
    desk.wait(minutes(5));
    assert!(!ids(&mut desk, ANA).contains(&id));
}

#[test]
fn a_bare_yes_after_the_copy_of_another_message_approves_nothing() {
    let mut desk = Story::guarded(Team::new("ops", vec![jid(ANA)]), |_| ());
    confirms(&mut desk, ANA, "earlier");
    desk.writes_with(ANA, "!help", REQUEST);
    desk.wait(seconds(10));
    let code = desk.deploys(UMA, "prod");
    let request = desk.last(ANA).id.unwrap();
    confirms(&mut desk, ANA, &request);
    desk.wait(seconds(10));
    desk.writes_with(ANA, "yes", REQUEST);
    assert!(desk.ran.is_empty() && desk.outcome(code).is_none());
}

#[test]
fn forgetting_a_user_erases_the_unconfirmed_messages_with_their_words() {
    let mut desk = with_receipts();
    confirms(&mut desk, ANA, "earlier");
    desk.writes_with(UMA, "Is the otter down?", REQUEST);
    desk.model_calls(UMA, &[("ask_tech_expert", r#"{"question": "Is the otter down?"}"#)]);
    assert_eq!(desk.store.texts("SELECT id FROM unconfirmed WHERE stanza LIKE '%otter%'").len(), 2);
    desk.writes_with(UMA, "!forget", REQUEST);
    let farewell = desk.last(UMA).id.unwrap();
    confirms(&mut desk, UMA, &farewell);
    assert!(desk.store.texts("SELECT id FROM unconfirmed WHERE stanza LIKE '%otter%'").is_empty());
    assert!(desk.store.texts("SELECT jid FROM people WHERE jid LIKE 'uma%'").is_empty());
}

#[test]
fn a_numbered_list_is_sent_again_only_while_a_number_would_pick_from_it() {
    let mut desk = Story::new();
    confirms(&mut desk, ANA, "earlier");
    desk.asks(UMA, "tech", "Is the printer down?");
    desk.asks("vic@example.org", "tech", "Is the VPN down?");
    let mut list = |text| {
        desk.writes_with(ANA, text, REQUEST);
        desk.last(ANA).id.unwrap()
    };
    let (older, newer) = (list("It is out of toner."), list("It is back."));
    desk.wait(seconds(20));
    let copies = ids(&mut desk, ANA);
    assert!(copies.contains(&newer) && !copies.contains(&older), "{copies:?}");
}

#[test]
fn another_users_query_is_still_sent_again_after_a_user_is_forgotten() {
    let mut desk = with_receipts();
    confirms(&mut desk, ANA, "earlier");
    desk.asks("vic@example.org", "tech", "Is the VPN down?");
    let request = desk.last(ANA).id.unwrap();
    desk.writes_with(UMA, "!forget", REQUEST);
    desk.wait(seconds(20));
    assert_eq!(ids(&mut desk, ANA), [request]);
}
