//! Saved answers: saving one, and what the model and the user make of it.

use handraise_protocol::console::{Acted, Request};
use handraise_protocol::saved::{Phrased, Rephrasing, SavedPage, Wording};
use handraise_search::AnswerIndex;
use insta::assert_snapshot;
use serde_json::json;

use super::story::*;

pub(super) const AGAIN: &str = "How can I reset the VPN password?";

/// Ana has answered Uma, and then written this.
pub(super) fn after(command: &str) -> Story {
    let mut desk = Story::new();
    desk.asks(UMA, "tech", "How do I reset my VPN password?");
    desk.writes(ANA, "Use the portal.");
    desk.model_says(UMA, "Use the portal.");
    desk.wait(minutes(30));
    desk.reads(ANA);
    desk.writes(ANA, command);
    desk.reads(BO);
    desk
}

/// Vic's model asks a team. Returns the id of the saved answer that it is offered instead, if any.
pub(super) fn is_offered(desk: &mut Story, team: &str, question: &str) -> Option<String> {
    desk.writes(VIC, question);
    desk.model_calls(
        VIC,
        &[(&format!("ask_{team}_expert"), &json!({ "question": question }).to_string())],
    );
    desk.transcript(VIC)?;
    Some(desk.model_sees(VIC, "tool").pop()?.split_once("\nid: ")?.1[..8].to_owned())
}

pub(super) fn uses(desk: &mut Story, id: &str) {
    desk.model_calls(VIC, &[("use_saved_answer", &json!({ "id": id }).to_string())]);
}

#[test]
fn a_saved_answer_is_offered_and_the_user_is_told_whose_it_is_from_when_and_to_what() {
    let mut desk = after("/save");
    desk.restart();
    let id = is_offered(&mut desk, "tech", AGAIN).unwrap();
    let offer = desk.model_sees(VIC, "tool").concat();
    uses(&mut desk, &id);
    desk.model_says(VIC, "📌 The portal does it.");
    let reply = desk.last(VIC);
    assert!(
        desk.open(VIC).is_empty()
            && desk.reads(BO).is_empty()
            && reply.agent.unwrap().humans.is_empty()
    );
    assert_snapshot!(format!(
        "{}--- to the model\n{offer}\n--- to the user\n{}",
        desk.page(&[ANA]),
        reply.body
    ));
}

#[test]
fn an_unsaved_an_expired_a_distant_and_another_teams_answer_are_never_offered() {
    assert_eq!(is_offered(&mut after("/status"), "tech", AGAIN), None);
    assert_eq!(is_offered(&mut after("/save"), "sales", AGAIN), None);
    assert_eq!(is_offered(&mut after("/save"), "tech", "How do I order a second monitor?"), None);
    for (days, expected) in [(1, true), (3, false)] {
        let mut desk = after("/save for 2 days");
        desk.wait(minutes(days * 24 * 60));
        assert_eq!(is_offered(&mut desk, "tech", AGAIN).is_some(), expected);
    }
}

#[test]
fn the_model_can_ask_anyway_and_the_expert_is_shown_the_saved_answer() {
    let mut desk = after("/save");
    is_offered(&mut desk, "tech", AGAIN).unwrap();
    desk.model_calls(VIC, &[("ask_tech_expert", &json!({ "question": AGAIN }).to_string())]);
    desk.assert_told(BO, "A saved answer may fit");
    desk.writes(BO, "Call us.");
    desk.model_says(VIC, "Call them.");
    desk.assert_not_told(VIC, "📌");
}

#[test]
fn a_model_that_reads_saved_answers_and_just_replies_cannot_hide_that() {
    let mut desk = after("/save");
    is_offered(&mut desk, "tech", AGAIN).unwrap();
    desk.model_says(VIC, "Ana says to use the portal.");
    desk.assert_told(VIC, "Nobody was asked just now");
}

#[test]
fn only_an_answer_that_was_offered_can_be_used_and_a_team_can_choose_suggestions_only() {
    let mut desk = after("/save");
    let id = is_offered(&mut desk, "tech", AGAIN).unwrap();
    desk.writes(VIC, "/new");
    desk.writes(VIC, "Hello");
    uses(&mut desk, &id);
    assert_says(&desk.model_sees(VIC, "tool")[0], "Error");
    desk.model_says(VIC, "Hello");
    desk.rules.teams[0].offers_saved = false;
    desk.restart();
    assert_eq!(is_offered(&mut desk, "tech", AGAIN), None);
    desk.assert_told(BO, "> Use the portal.");
}

#[test]
fn an_expert_rewords_what_is_saved_and_can_answer_and_save_in_one() {
    let mut desk = after("/save");
    desk.writes(
        ANA,
        "/save for 30d Q: How is a VPN password reset? A: On the portal, see the FAQ: page 2.",
    );
    let id = is_offered(&mut desk, "tech", AGAIN).unwrap();
    let offer = desk.model_sees(VIC, "tool").concat();
    assert!(
        offer.contains("Answer: On the portal, see the FAQ: page 2.") && !offer.contains("my VPN"),
        "{offer}"
    );
    uses(&mut desk, &id);

    let query = desk.asks(UMA, "sales", "Is there a student discount?");
    desk.writes(SAM, "/save Yes, 20%.");
    assert_eq!(desk.outcome(query), answered_by(SAM));
    assert_says(&desk.reads(SAM).concat(), "Saved for the sales team");
}

#[test]
fn an_approval_and_a_private_answer_are_not_saved() {
    let mut desk = Story::guarded(ops(), |_| ());
    let approval = desk.deploys(UMA, "prod");
    desk.answers(ANA, approval, "/save yes");
    desk.assert_told(ANA, "never a decision");
    assert_eq!(desk.outcome(approval), None);
    let query = desk.asks(VIC, "sales", "Discount?");
    desk.answers(SAM, query, "/private Our floor is 20%");
    desk.writes(SAM, "/save");
    desk.assert_told(SAM, "other users would read a private answer");
}

#[test]
fn human_still_reaches_a_person_and_the_figures_say_how_often() {
    let mut desk = after("/save");
    for asks_a_person in [false, false, true] {
        desk.wait(minutes(20));
        let id = is_offered(&mut desk, "tech", AGAIN).unwrap();
        uses(&mut desk, &id);
        desk.model_says(VIC, "Use the portal.");
        if asks_a_person {
            desk.writes(VIC, "/human tech");
            desk.assert_told(BO, AGAIN);
        }
    }
    for question in [
        "Is the printer on floor 2 broken?",
        "Is the printer broken?",
        "Why is the printer broken?",
        "Where is my badge?",
    ] {
        desk.asks(UMA, "tech", question);
    }
    let (now, store) = (desk.now, desk.store.begin(&account(AGENT)).unwrap());
    let mut index = AnswerIndex::new(["tech"], None);
    index.follow(&store);
    let reuse =
        handraise_core::saved::measure_reuse(&store, &index, "tech", now - minutes(600), now);
    assert_eq!(
        (reuse.offered, reuse.used, reuse.asked_after, reuse.interruptions_avoided),
        (3, 3, 1, 4)
    );
    assert_eq!(
        reuse.unsaved.iter().map(|each| (each.question.as_str(), each.count)).collect::<Vec<_>>(),
        [("Why is the printer broken?", 3)]
    );
}

#[test]
fn a_rewording_never_answers_another_users_query_unasked() {
    for pause in [1, 600] {
        let mut desk = after("/status");
        desk.wait(minutes(pause));
        let other = desk.asks(VIC, "tech", "Is the printer down?");
        desk.writes(ANA, "/save Q: How is a VPN password reset? A: On the portal.");
        desk.assert_told(ANA, "Which query is that command for?");
        desk.writes(ANA, "1");
        desk.assert_told(ANA, "Saved for the tech team");
        assert_eq!(desk.outcome(other), None);
    }
}

#[test]
fn save_alone_is_about_the_last_reply_and_only_a_used_one_is_saved() {
    let mut desk = after("/status");
    let query = desk.asks(VIC, "tech", "Is the printer down?");
    desk.answers(BO, query, "/save No.");
    desk.answers(ANA, query, "Yes.");
    for command in ["/save", "/save A: Yes."] {
        desk.writes(ANA, command);
        desk.assert_told(ANA, "did not get an answer from you");
    }
    desk.wait(minutes(90));
    desk.writes(BO, "/save");
    desk.assert_told(BO, "Which query");
}

#[test]
fn a_correction_reaches_the_saved_copy_when_it_is_saved_again() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Which port?");
    let replace = |id| format!("<replace xmlns='urn:xmpp:message-correct:0' id='{id}'/>");
    let first = desk.answers(ANA, query, "/save Port 80.");
    desk.writes_with(ANA, "Port 443.", &replace(&first));
    desk.assert_told(ANA, "The saved copy is unchanged");
    desk.writes(ANA, "/save");
    desk.assert_told(ANA, "“Which port?”\n> Port 443.\n");
    desk.writes_with(ANA, &format!("{query} /save Port 8443."), &replace(&first));
    desk.assert_told(ANA, "> Port 8443.");
    assert_says(&desk.model_sees(UMA, "tool").concat(), "Port 8443.");
}

#[test]
fn what_may_be_an_expiry_is_never_taken_for_an_answer() {
    for command in ["/save 30d", "/save for 2 years", "/save for 30 dyas", "/save for 1d Yes"] {
        after(command).assert_told(ANA, "Nothing was sent or saved");
    }
    after("/save For 30d").assert_told(ANA, "until 3 February 2027");
    after("/save For staff, it is free.").assert_told(ANA, "> For staff, it is free.");
}

#[test]
fn once_the_model_has_asked_anyway_it_no_longer_sees_the_saved_answers() {
    let mut desk = after("/save");
    is_offered(&mut desk, "tech", AGAIN).unwrap();
    desk.model_calls(VIC, &[("ask_tech_expert", &json!({ "question": AGAIN }).to_string())]);
    desk.wait(minutes(6));
    assert!(!desk.model_sees(VIC, "tool").concat().contains("portal"));
}

#[test]
fn each_question_of_a_turn_is_offered_its_own_saved_answers() {
    let mut desk = after("/save");
    let query = desk.asks(UMA, "tech", "Which port does the mail server use?");
    desk.answers(BO, query, "/save Port 587.");
    desk.writes(VIC, "Two things");
    let calls = [AGAIN, "Which port for the mail server?"]
        .map(|text| json!({ "question": text }).to_string());
    desk.model_calls(VIC, &[("ask_tech_expert", &calls[0]), ("ask_tech_expert", &calls[1])]);
    let offers = desk.model_sees(VIC, "tool").concat();
    assert!(offers.contains("portal") && offers.contains("587") && desk.open(VIC).is_empty());
}

#[test]
fn a_saved_answer_that_the_model_was_to_summarise_is_quoted_if_it_fails() {
    let mut desk = after("/save");
    desk.rules.teams[0].relay = Relay::Summary;
    desk.restart();
    let id = is_offered(&mut desk, "tech", AGAIN).unwrap();
    uses(&mut desk, &id);
    desk.model_ends(VIC, None);
    desk.assert_told(VIC, "> Use the portal.");
}

fn listed(desk: &mut Story) -> Vec<Phrased> {
    let list = Request::SavedAnswers { team: "tech".to_owned(), text: String::new(), skip: 0 };
    desk.requests::<SavedPage>(ANA, list).unwrap().answers
}

#[test]
fn an_expert_who_sends_a_saved_answer_can_add_the_question_to_it_and_it_expires_with_it() {
    let (mut desk, asked) = (after("/save for 2 days"), "Locked out of the tunnel, what now?");
    let query = desk.asks(UMA, "tech", asked);
    desk.answers(BO, query, "Use the portal.");
    desk.assert_told(BO, "To add this question to it");
    assert!(listed(&mut desk)[0].others.is_empty());
    desk.answers(BO, query, "/save");
    let answers = listed(&mut desk);
    assert_eq!((answers.len(), answers[0].others[0].question.as_str()), (1, asked));
    assert!(is_offered(&mut desk, "tech", "I am locked out of the tunnel").is_some());

    // The model has seen this answer, under whichever phrasing, so a person is asked.
    desk.model_calls(VIC, &[("ask_tech_expert", &json!({ "question": AGAIN }).to_string())]);
    assert_eq!(desk.open(VIC).len(), 1);
    desk.writes(VIC, "/new");
    desk.wait(minutes(3 * 24 * 60));
    assert_eq!(is_offered(&mut desk, "tech", asked), None);
}

#[test]
fn an_answer_is_edited_and_retired_under_all_its_phrasings_or_not_at_all() {
    let mut desk = Story::new();
    let save = |desk: &mut Story, id, answer: &str, added: &[&str], removed| {
        let wording = Wording { question: "A?".into(), answer: answer.into(), expires: None };
        let added = added.iter().map(|own| own.to_string()).collect();
        let phrasings = Some(Rephrasing { added, removed });
        let request = Request::Save { replaces: None, team: "tech".into(), id, wording, phrasings };
        desk.requests::<Acted>(ANA, request).unwrap().done
    };
    assert!(save(&mut desk, None, "Old.", &["B?", "C?"], vec![]));
    let old = listed(&mut desk).remove(0);
    let (id, removed) = (Some(old.saved.id), vec![old.others[0].id]);
    assert!(!save(&mut desk, id, "New.", &[" "], removed.clone()));
    assert_eq!(listed(&mut desk), std::slice::from_ref(&old));

    assert!(save(&mut desk, id, "New.", &["D?"], removed));
    let [new] = &listed(&mut desk)[..] else { panic!("the answer was split") };
    assert_eq!((new.saved.id, new.saved.answer.as_str()), (old.saved.id, "New."));
    assert_eq!(
        (new.others.len(), &new.others[0], &*new.others[1].question),
        (2, &old.others[1], "D?")
    );

    let retire = Request::RetireAnswer { id: new.others[0].id };
    let done = [SAM, BO].map(|who| desk.requests::<Acted>(who, retire.clone()).unwrap().done);
    assert!(done == [false, true] && listed(&mut desk).is_empty());
}
