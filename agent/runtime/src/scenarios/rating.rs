//! Users rate replies, conversations are counted, and reviewers read them.

use handraise_core::view::reviews::ReviewRecords;
use handraise_protocol::console::{Acted, Request};
use handraise_protocol::quality::{ConversationFigures, ConversationPage, ReviewedConversation};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{saved, story::*};

const RITA: &str = "rita@example.org";

fn figures(desk: &mut Story) -> ConversationFigures {
    desk.store.begin(&desk.rules.jid).unwrap().quality(Timestamp::UNIX_EPOCH).conversations
}

fn ratings(desk: &mut Story) -> [u32; 2] {
    let ConversationFigures { helpful, unhelpful, .. } = figures(desk);
    [helpful, unhelpful]
}

/// Gives the id of the message with the model's reply.
fn chats(desk: &mut Story, user: &str, text: &str) -> String {
    desk.writes(user, text);
    desk.model_says(user, "Try again.");
    desk.last(user).id.unwrap()
}

fn reacts(desk: &mut Story, who: &str, id: &str, emoji: &str) {
    let own =
        if emoji.is_empty() { String::new() } else { format!("<reaction>{emoji}</reaction>") };
    desk.writes_with(
        who,
        "",
        &format!("<reactions xmlns='urn:xmpp:reactions:0' id='{id}'>{own}</reactions>"),
    );
}

fn listed(desk: &mut Story, who: &str) -> Result<ConversationPage, String> {
    desk.requests(who, Request::Conversations { skip: 0 })
}

fn reads(desk: &mut Story, who: &str, id: &str) -> Result<ReviewedConversation, String> {
    desk.requests(who, Request::Conversation { id: id.to_owned() })
}

#[test]
fn a_conversation_ends_with_new_or_after_half_an_hour_unless_a_query_is_open() {
    let mut desk = Story::with(|desk| desk.rules.teams[0].timeout = minutes(120).unsigned_abs());
    for (pause, total) in [(0, 1), (29, 1), (31, 2)] {
        desk.wait(minutes(pause));
        chats(&mut desk, UMA, "Hi");
        assert_eq!(figures(&mut desk).total, total);
    }
    desk.writes(UMA, "!new");
    desk.writes(UMA, "!status");
    assert_eq!(figures(&mut desk).total, 2);
    desk.asks(UMA, "tech", "Is it down?");
    desk.wait(minutes(60));
    desk.restart();
    chats(&mut desk, UMA, "Still there?");
    let ConversationFigures { total, without_a_person, .. } = figures(&mut desk);
    assert_eq!([total, without_a_person], [3, 2]);
}

#[test]
fn a_rating_can_be_changed_and_taken_back_and_a_thumbs_down_offers_a_person() {
    let mut desk = Story::new();
    desk.writes(UMA, "!good");
    desk.assert_told(UMA, "no reply of mine to rate");
    let earlier = chats(&mut desk, UMA, "Hi");
    desk.writes(UMA, "!new");
    let reply = chats(&mut desk, UMA, "It is broken");
    reacts(&mut desk, UMA, &reply, "👍🏽");
    assert_eq!((ratings(&mut desk), desk.reads(UMA).len()), ([1, 0], 0));
    reacts(&mut desk, UMA, &reply, "👎");
    desk.assert_told(UMA, "Write !human");
    reacts(&mut desk, UMA, &earlier, "👍");
    reacts(&mut desk, UMA, &earlier, "😢");
    assert_eq!(ratings(&mut desk), [1, 1]);
    reacts(&mut desk, UMA, &earlier, "");
    for forged in [&reply, "reply-18446744073709551615-0", "reply-7-0"] {
        reacts(&mut desk, VIC, forged, "👍");
    }
    assert_eq!(ratings(&mut desk), [0, 1]);

    desk.writes(UMA, "!human tech");
    let code = desk.open(UMA)[0];
    assert_eq!(desk.card(code, ANA).question, "It is broken");
    assert_eq!(figures(&mut desk).asked_for_a_person_after_a_reply, 1);
}

#[test]
fn a_rating_is_never_an_approval_and_an_approval_is_never_a_rating() {
    let mut desk = Story::guarded(Team::user(), |_| ());
    let reply = chats(&mut desk, UMA, "Hi");
    desk.deploys(UMA, "prod");
    let request = desk.last(UMA).id.unwrap();
    desk.wait(minutes(1));
    reacts(&mut desk, UMA, &reply, "👍");
    desk.writes(UMA, "!good yes");
    assert_eq!((desk.ran.len(), ratings(&mut desk)), (0, [1, 0]));
    reacts(&mut desk, UMA, &request, "👎");
    assert_eq!((desk.open(UMA).len(), ratings(&mut desk)), (0, [1, 0]));
}

#[test]
fn a_reviewer_does_not_see_a_private_answer_that_the_model_repeats_in_a_later_conversation() {
    let mut desk = Story::with(|desk| desk.rules.reviewers = vec![jid(RITA)]);
    let code = desk.asks(UMA, "tech", "What is the margin?");
    desk.answers(BO, code, "!private It is forty per cent of the price");
    desk.model_says(UMA, "I may not say");
    desk.wait(minutes(31));
    desk.writes(UMA, "And today?");
    desk.model_says(UMA, "Still the same. It is forty per cent of the price");
    desk.writes(UMA, "!new");
    let rows = listed(&mut desk, RITA).unwrap().rows;
    assert_eq!(rows.len(), 2);
    let later = json!(reads(&mut desk, RITA, &rows[0].id).unwrap()).to_string();
    assert!(later.contains("Still the same. [private]") && !later.contains("forty"), "{later}");
}

#[test]
fn a_reviewer_sees_what_the_model_made_of_a_saved_answer() {
    let mut desk = saved::after("/save");
    desk.rules.reviewers = vec![jid(RITA)];
    desk.reload();
    let id = saved::is_offered(&mut desk, "tech", saved::AGAIN).unwrap();
    saved::uses(&mut desk, &id);
    desk.model_says(VIC, "Use the portal.");
    let latest = listed(&mut desk, RITA).unwrap().rows.remove(0);
    let lines = reads(&mut desk, RITA, &latest.id).unwrap().lines;
    assert_eq!((latest.user.as_str(), &*lines.last().unwrap().line.text), (VIC, "Use the portal."));
}

#[test]
fn only_reviewers_read_conversations_the_unhelpful_first_and_each_reading_is_recorded() {
    let mut desk = Story::with(|desk| {
        desk.rules.reviewers = vec![jid(RITA)];
        desk.rules.teams[0].leads = vec![jid(ANA)];
    });
    let code = desk.asks(UMA, "tech", "What is the margin?");
    desk.answers(BO, code, "!private It is forty per cent of the price");
    desk.model_says(UMA, "It is forty per cent of the price");
    desk.writes(UMA, "!bad That is no answer");
    desk.writes(UMA, "!new");
    chats(&mut desk, VIC, "Hi");
    chats(&mut desk, RITA, "Hi");
    let rows = listed(&mut desk, RITA).unwrap().rows;
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row.user.as_str())), [UMA, VIC]);
    for other in [ANA, UMA] {
        assert!(listed(&mut desk, other).is_err() && reads(&mut desk, other, &rows[0].id).is_err());
    }
    let first = reads(&mut desk, RITA, &rows[0].id).unwrap();
    assert_eq!(first.lines.last().unwrap().rating.as_ref().unwrap().comment, "That is no answer");
    assert!(first.readings.is_empty() && !json!(first).to_string().contains("forty"));
    desk.restart();
    assert_eq!(reads(&mut desk, RITA, &rows[0].id).unwrap().readings[0].by, jid(RITA));

    desk.rules.reviewers.clear();
    desk.reload();
    assert!(reads(&mut desk, RITA, &rows[0].id).is_err());
}

#[test]
fn a_correction_reaches_the_user_once_and_the_model_and_a_case_expects_what_happened() {
    let mut desk = Story::with(|desk| desk.rules.reviewers = vec![jid(RITA)]);
    let code = desk.asks(UMA, "tech", "Is it down?");
    desk.answers(ANA, code, "Yes.");
    desk.model_says(UMA, "No.");
    let id = listed(&mut desk, RITA).unwrap().rows.remove(0).id;
    let case: Value = reads(&mut desk, RITA, &id).unwrap().case.unwrap().parse().unwrap();
    assert_eq!(
        [&case["say"], &case["experts"], &case["expect"]],
        [&json!(["Is it down?"]), &json!({ "tech": "Yes." }), &json!({ "asks": "tech" })]
    );

    let correction = Request::Correct { id, key: "k".to_owned(), text: "It is down.".to_owned() };
    assert!(desk.requests::<Acted>(ANA, correction.clone()).is_err());
    for _ in 0..2 {
        assert!(desk.requests::<Acted>(RITA, correction.clone()).unwrap().done);
    }
    assert_eq!(
        desk.reads(UMA).concat().matches("corrects what the AI said:\n> It is down.").count(),
        1
    );
    desk.writes(UMA, "Really?");
    assert_says(&desk.model_sees(UMA, "tool").concat(), "It is down.");
}

#[test]
fn a_case_names_no_tool_that_the_model_made_up() {
    let mut desk = Story::with(|desk| desk.rules.reviewers = vec![jid(RITA)]);
    desk.writes(UMA, "Hi");
    desk.model_calls(UMA, &[("made_up", "{}")]);
    desk.model_says(UMA, "Hello.");
    let id = listed(&mut desk, RITA).unwrap().rows.remove(0).id;
    let case = reads(&mut desk, RITA, &id).unwrap().case.unwrap();
    assert!(!case.contains("made_up"), "{case}");
}

#[test]
fn erased_conversations_are_still_counted_and_can_no_longer_be_read() {
    let mut desk = Story::with(|desk| {
        desk.rules.reviewers = vec![jid(RITA)];
        desk.rules.keep_for = Some(minutes(24 * 60).unsigned_abs());
    });
    for user in [UMA, VIC] {
        chats(&mut desk, user, "Hi");
        desk.writes(user, "!bad Rubbish");
    }
    desk.writes(UMA, "!forget");
    assert_eq!(listed(&mut desk, RITA).unwrap().rows.len(), 1);
    desk.wait(minutes(26 * 60));
    assert!(listed(&mut desk, RITA).unwrap().rows.is_empty());
    assert!(desk.store.texts("SELECT comment FROM ratings").is_empty());
    assert_eq!(ratings(&mut desk), [0, 2]);
}
