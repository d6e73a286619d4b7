//! What a lead is shown of the questions that people answered, and what they can do about it.

use handraise_protocol::Code;
use handraise_protocol::card::Verb;
use handraise_protocol::console::{Acted, Detail, Request};
use handraise_protocol::gaps::{Gap, Gaps, Overruled, Settlement};
use handraise_protocol::saved::Wording;
use jiff::Timestamp;
use serde_json::json;

use super::saved::{AGAIN, after, is_offered, uses};
use super::story::*;

fn led_by_cy(mut desk: Story) -> Story {
    desk.rules.teams.iter_mut().for_each(|team| team.leads = vec![jid(CY)]);
    desk.restart();
    desk
}

fn report(desk: &mut Story, team: &str) -> Gaps {
    desk.requests(CY, Request::Gaps { team: team.into(), since: Timestamp::UNIX_EPOCH }).unwrap()
}

fn settles(desk: &mut Story, team: &str, queries: &[Code], settlement: Settlement) -> bool {
    let request = Request::Settle { team: team.into(), queries: queries.to_vec(), settlement };
    desk.requests::<Acted>(CY, request).unwrap().done
}

fn approves(desk: &mut Story, gap: &Gap) -> bool {
    let (question, others) = (gap.questions[0].clone(), gap.questions[1..].to_vec());
    let wording = Wording { question, answer: gap.draft.clone().unwrap(), expires: None };
    settles(desk, "tech", &gap.queries, Settlement::Save { wording, others })
}

/// A user asks the tech team, and Ana answers after a minute.
fn answered(desk: &mut Story, user: &str, question: &str, answer: &str) -> Code {
    let query = desk.asks(user, "tech", question);
    desk.wait(minutes(1));
    desk.answers(ANA, query, answer);
    desk.model_says(user, "There you go.");
    query
}

/// Vic's model is shown the saved answer about the VPN, asks anyway, and Bo gives this answer.
fn asked_anyway(answer: &str) -> (Story, Code) {
    let mut desk = led_by_cy(after("/save"));
    is_offered(&mut desk, "tech", AGAIN).unwrap();
    desk.model_calls(VIC, &[("ask_tech_expert", &json!({ "question": AGAIN }).to_string())]);
    let query = desk.open(VIC)[0];
    desk.answers(BO, query, answer);
    (desk, query)
}

#[test]
fn answered_questions_are_grouped_by_cost_and_an_approved_draft_closes_its_gap() {
    let mut desk = led_by_cy(Story::new());
    answered(&mut desk, UMA, "Is the printer broken?", "Yes, until Friday.");
    answered(&mut desk, VIC, "Why is the printer broken?", "Yes, until Friday.");
    answered(&mut desk, UMA, "is the printer broken?", "I think so.");
    answered(&mut desk, UMA, "Where is my badge?", "At the front desk.");
    desk.asks(UMA, "tech", "Is the printer still broken?");
    let Gaps { gaps, reviews, .. } = report(&mut desk, "tech");
    let costs: Vec<_> =
        gaps.iter().map(|gap| (gap.interruptions, gap.waited_seconds.round())).collect();
    assert_eq!((costs, reviews.len()), (vec![(6, 180.0), (2, 60.0)], 0));
    assert_eq!(gaps[0].questions, ["is the printer broken?", "Why is the printer broken?"]);
    assert_eq!((gaps[0].draft.as_deref(), gaps[0].answers.len()), (Some("Yes, until Friday."), 2));

    assert_eq!([approves(&mut desk, &gaps[0]), approves(&mut desk, &gaps[0])], [true, false]);
    assert_eq!(report(&mut desk, "tech").gaps, gaps[1..]);
    assert!(is_offered(&mut desk, "tech", "Is that printer broken?").is_some());
}

#[test]
fn a_dismissed_gap_returns_only_with_a_new_query_and_goes_when_an_expert_saves_an_answer() {
    let mut desk = led_by_cy(Story::new());
    let first = answered(&mut desk, UMA, "Where is my badge?", "At the front desk.");
    assert!(settles(&mut desk, "tech", &[first], Settlement::Dismiss));
    desk.answers(ANA, first, "Bring your passport.");
    assert!(report(&mut desk, "tech").gaps.is_empty());
    let second = answered(&mut desk, VIC, "Where is my badge?", "At the front desk.");
    assert_eq!(report(&mut desk, "tech").gaps[0].queries, [second]);
    desk.answers(ANA, first, "/save");
    assert!(report(&mut desk, "tech").gaps.is_empty());
}

#[test]
fn a_private_answer_is_neither_shown_nor_drafted() {
    let mut desk = led_by_cy(Story::new());
    answered(&mut desk, UMA, "Which discount?", "/private Our floor is 20%");
    let gap = report(&mut desk, "tech").gaps.remove(0);
    assert_eq!((gap.draft, &gap.answers[0].text), (None, &None));
}

#[test]
fn a_forgotten_users_words_leave_the_gaps_and_reviews_and_cannot_be_saved_from_an_old_page() {
    let (mut desk, _) = asked_anyway("Call us.");
    desk.model_says(VIC, "Call them.");
    answered(&mut desk, VIC, "Is hunter2 safe?", "No.");
    let before = report(&mut desk, "tech");
    assert_eq!((before.gaps.len(), before.reviews.len()), (1, 1));
    desk.writes(VIC, "/forget");
    let after = report(&mut desk, "tech");
    assert!(
        after.gaps.is_empty() && after.reviews.is_empty() && !approves(&mut desk, &before.gaps[0])
    );
}

#[test]
fn only_the_leads_of_the_team_that_answered_see_and_settle_a_query() {
    let mut desk = led_by_cy(Story::new());
    let code = desk.asks(UMA, "tech", "Is there a student discount?");
    let transfer = Request::Act { code, verb: Verb::Transfer, text: "sales".into() };
    assert!(desk.requests::<Acted>(ANA, transfer).unwrap().done);
    desk.answers(SAM, code, "Yes, 20%.");
    assert_eq!(["tech", "sales"].map(|team| report(&mut desk, team).gaps.len()), [0, 1]);
    assert!(!settles(&mut desk, "tech", &[code], Settlement::Dismiss));
    let (team, settlement) = ("sales".to_owned(), Settlement::Dismiss);
    for request in [
        Request::Gaps { team: team.clone(), since: desk.now },
        Request::Settle { team, queries: vec![code], settlement },
    ] {
        assert!(desk.requests::<()>(SAM, request).is_err());
    }
}

#[test]
fn an_overruled_saved_answer_is_flagged_until_it_is_updated_retired_or_dismissed() {
    for remedy in ["update", "retire", "dismiss"] {
        let (mut desk, query) = asked_anyway("Don't use the portal.");
        let Gaps { gaps, reviews, .. } = report(&mut desk, "tech");
        let [Overruled::Saved { id, question, text, was_given: false }] = &reviews[0].sources[..]
        else {
            panic!("{reviews:?}")
        };
        let given = &reviews[0].answers[0];
        assert_eq!(
            (text.as_str(), given.question.as_str(), given.text.as_deref(), gaps.len()),
            ("Use the portal.", AGAIN, Some("Don't use the portal."), 0)
        );
        let (team, id) = ("tech".to_owned(), *id);
        let wording = Wording { question: question.clone(), answer: "Call.".into(), expires: None };
        let request = match remedy {
            "update" => {
                Request::Save { replaces: None, team, id: Some(id), wording, phrasings: None }
            }
            "retire" => Request::RetireAnswer { id },
            _ => Request::Settle { team, queries: vec![query], settlement: Settlement::Dismiss },
        };
        assert!(desk.requests::<Acted>(CY, request).unwrap().done);
        assert!(report(&mut desk, "tech").reviews.is_empty(), "{remedy}");
    }
}

#[test]
fn an_expert_who_repeats_what_was_offered_overrules_nothing() {
    let Gaps { gaps, reviews, .. } = report(&mut asked_anyway("Hi! Use the portal.").0, "tech");
    assert!(gaps.is_empty() && reviews.is_empty());
}

#[test]
fn a_question_for_which_something_unrelated_was_offered_can_be_made_a_gap() {
    let (mut desk, query) = asked_anyway("Call us.");
    assert!(settles(&mut desk, "tech", &[query], Settlement::Unrelated));
    let Gaps { gaps, reviews, .. } = report(&mut desk, "tech");
    assert_eq!((gaps[0].draft.as_deref(), reviews.len()), (Some("Call us."), 0));
}

#[test]
fn an_expert_sees_which_saved_answer_the_user_had_before_they_asked_for_a_person() {
    let mut desk = led_by_cy(after("/save"));
    let id = is_offered(&mut desk, "tech", AGAIN).unwrap();
    uses(&mut desk, &id);
    desk.model_says(VIC, "Use the portal.");
    desk.writes(VIC, "/human That did not work");
    desk.writes(VIC, "1");
    let code = desk.open(VIC)[0];
    let detail: Detail = desk.requests(BO, Request::Detail { code }).unwrap();
    assert_eq!(
        (detail.suggestions[0].id.to_string(), detail.given[0].to_string()),
        (id.clone(), id)
    );
    desk.answers(BO, code, "Call us.");
    let review = report(&mut desk, "tech").reviews.remove(0);
    assert!(matches!(review.sources[..], [Overruled::Saved { was_given: true, .. }]));
}
