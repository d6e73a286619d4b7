//! Claims, passes, transfers, more time, follow-ups and `/human`.

use insta::assert_snapshot;

use super::story::*;

fn round_robin() -> (Story, Code) {
    let mut desk = Story::routed(|tech, _| {
        tech.strategy = Strategy::RoundRobin;
        escalate(tech, minutes(2));
    });
    let query = desk.asks(UMA, "tech", "Is it down?");
    (desk, query)
}

#[test]
fn an_expert_claims_and_vanishes_so_the_claim_lapses_and_escalation_goes_on() {
    let (mut desk, query) = round_robin();
    desk.writes(ANA, "On it!");
    desk.assert_told(ANA, "That is not an answer");
    desk.restart();
    desk.wait(seconds(149));
    assert_eq!((desk.asked(query), desk.outcome(query)), (vec![ANA.to_owned()], None));
    desk.wait(seconds(2));
    assert_eq!(desk.asked(query), [ANA, BO, OZ]);
    desk.assert_told(ANA, "has lapsed");
}

#[test]
fn a_claim_is_one_persons_until_released_and_never_keeps_an_answer_out() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.page(&[ANA, BO]);
    desk.writes(ANA, &format!("/claim #{}", &query.to_string()[..4]));
    desk.writes(BO, "/claim");
    desk.writes(ANA, "/release");
    desk.answers(BO, query, "!claim");
    desk.writes(ANA, "Yes.");
    assert_eq!(desk.outcome(query), answered_by(ANA));
    assert_snapshot!(desk.page(&[ANA, BO]));
}

#[test]
fn a_pass_asks_the_next_at_once_and_when_all_have_passed_the_user_need_not_wait() {
    let (mut desk, query) = round_robin();
    desk.writes(ANA, "/pass Not my area");
    desk.assert_told(BO, "ana@example.org passed on it:\n> Not my area");
    for who in [BO, CY, OZ] {
        desk.writes(who, "/pass");
    }
    assert_eq!(desk.outcome(query), Some(Outcome::Undeliverable));
    desk.model_says(UMA, "Sorry.");
    desk.assert_told(UMA, "nobody who was asked could take");
}

#[test]
fn a_transfer_reaches_another_team_with_its_note_and_the_user_is_told() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Can I get a refund?");
    desk.page(&[UMA, ANA, BO]);
    desk.writes(ANA, "/transfer Sales: it is about money");
    desk.writes(SAM, "Yes.");
    desk.model_says(UMA, "You can.");
    assert_eq!(desk.outcome(query), answered_by(SAM));
    assert_snapshot!(desk.page(&[UMA, ANA, BO, SAM]));
}

#[test]
fn a_transfer_to_a_person_goes_to_their_team_if_they_stay_silent() {
    let mut desk = Story::routed(|_, _| ());
    let query = desk.asks(UMA, "sales", "Is it down?");
    desk.writes(SAM, "/transfer @cy");
    assert_eq!(desk.asked(query), [SAM, CY]);
    desk.wait(seconds(80));
    assert_eq!(desk.asked(query), [SAM, CY, ANA, BO]);
}

#[test]
fn a_transfer_to_a_stranger_or_to_someone_away_changes_nothing() {
    let (mut desk, query) = round_robin();
    desk.writes(BO, "/away");
    for (to, told) in
        [("vic@example.org", "is unchanged"), ("", "tech, sales, oncall"), ("bo", "not at work")]
    {
        desk.writes(ANA, &format!("/transfer {to}"));
        desk.assert_told(ANA, told);
    }
    assert_eq!((desk.asked(query), desk.outcome(query)), (vec![ANA.to_owned()], None));
}

#[test]
fn an_approval_cannot_be_transferred_to_someone_who_may_not_give_it() {
    let mut desk = Story::guarded(Team::new("ops", vec![jid(CY), jid(OZ), jid(UMA)]), |_| ());
    let query = desk.deploys(UMA, "prod");
    for to in ["sales", "sam", "uma"] {
        desk.writes(CY, &format!("/transfer {to}"));
        desk.assert_told(CY, "is unchanged");
    }
    assert_eq!(desk.asked(query), [CY, OZ]);
}

#[test]
fn a_command_that_could_be_for_two_queries_is_kept_until_they_say_which() {
    let mut desk = Story::new();
    let (first, second) =
        (desk.asks(UMA, "tech", "Is it down?"), desk.asks(VIC, "tech", "Refund?"));
    desk.writes(ANA, "/transfer sales money");
    desk.assert_told(ANA, "Which query is that command for?");
    desk.writes(ANA, "2");
    assert_eq!((desk.asked(first).len(), desk.asked(second).len()), (2, 3));
}

#[test]
fn a_command_is_not_applied_to_another_query_when_the_one_meant_has_just_ended() {
    let mut desk = Story::new();
    let first = desk.asks(UMA, "tech", "Is it down?");
    let second = desk.asks(VIC, "tech", "Refund?");
    desk.answers(BO, first, "Yes.");
    desk.writes(ANA, "/ask Which server?");
    desk.assert_told(ANA, "Which query");
    assert!(desk.query(second).content().notes.is_empty());
}

#[test]
fn a_mistyped_command_gets_the_nearest_and_is_never_an_answer() {
    let (mut desk, query) = round_robin();
    for (typed, nearest) in [
        ("/cliam", "claim"),
        ("/trasnfer sales now", "transfer"),
        ("/take over", "takeover"),
        ("/escalate oncall", "transfer"),
        ("!pas not mine", "pass"),
    ] {
        for text in [typed.to_owned(), format!("{query} {typed}")] {
            desk.writes(ANA, &text);
            desk.assert_told(ANA, &format!("Did you mean !{nearest}?"));
        }
    }
    assert_eq!(desk.outcome(query), None);
}

#[test]
fn what_only_looks_like_a_command_or_promises_an_answer_is_not_taken_as_one() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is it down?");
    for text in [
        "/frobnicate it",
        "/cancel",
        "On it, give me five minutes",
        "/ask Which order? /private our floor is 20%",
    ] {
        desk.writes(ANA, text);
    }
    desk.wait(minutes(6));
    desk.answers(ANA, query, "on it");
    desk.assert_told(ANA, "An answer would still reach the user");
    assert!(desk.query(query).replies().is_empty());
    desk.assert_not_told(UMA, "floor");
}

#[test]
fn someone_who_was_not_asked_can_do_nothing_with_a_query() {
    let (mut desk, query) = round_robin();
    let revision = desk.card(query, ANA).revision;
    for command in ["/claim", "/pass", "/transfer sales", "/more", "/ask Who?", "/takeover"] {
        desk.answers(BO, query, command);
        desk.assert_not_told(BO, "Is it down?");
    }
    assert_eq!(desk.card(query, ANA).revision, revision);
}

#[test]
fn more_time_moves_the_deadline_and_the_user_is_told() {
    let (mut desk, query) = round_robin();
    desk.writes(ANA, "/more soon");
    desk.assert_told(ANA, "Write it like !more 10m");
    desk.writes(ANA, "/more 30d");
    desk.assert_told(ANA, "Ask for less");
    desk.writes(ANA, "/more 10");
    desk.assert_told(UMA, "needs up to 15 minutes");
    desk.wait(minutes(14));
    assert_eq!(desk.outcome(query), None);
    desk.wait(minutes(2));
    assert_eq!(desk.outcome(query), Some(Outcome::TimedOut));
}

#[test]
fn a_follow_up_goes_to_the_user_and_comes_back_on_the_same_query_with_its_clock_stopped() {
    let (mut desk, query) = round_robin();
    desk.page(&[UMA, ANA]);
    desk.writes(ANA, "/ask Which office are you in?");
    desk.wait(minutes(20));
    desk.restart();
    desk.writes(UMA, "Lisbon");
    assert!(!desk.is_thinking(UMA));
    assert_eq!(desk.asked(query), [ANA]);
    desk.writes(ANA, "Then yes.");
    assert_eq!(desk.outcome(query), answered_by(ANA));
    assert_says(&desk.model_sees(UMA, "tool").concat(), "Which office are you in?");
    assert_eq!(desk.model_sees(UMA, "user").pop().unwrap(), "Lisbon");
    assert_snapshot!(desk.page(&[UMA, ANA]));
}

#[test]
fn a_follow_up_ends_with_its_query_and_a_query_goes_on_without_its_follow_up() {
    let (mut desk, query) = round_robin();
    desk.writes(ANA, "/ask Which office?");
    desk.wait(minutes(61));
    desk.assert_told(ANA, "The user did not answer");
    assert_eq!(desk.open(UMA), [query]);
    desk.writes(ANA, "/ask Hello?");
    desk.answers(ANA, query, "It is down everywhere.");
    assert!(desk.open(UMA).is_empty());
}

#[test]
fn the_queue_lists_what_waits_for_an_expert() {
    let mut desk = Story::new();
    let codes =
        [UMA, VIC, CY].map(|user| desk.asks(user, "tech", &format!("Is {user} locked out?")));
    desk.answers(BO, codes[1], "/claim");
    desk.answers(ANA, codes[2], "/pass");
    desk.writes(ANA, "/queue");
    assert_snapshot!(desk.last(ANA).body);
}

#[test]
fn a_user_gets_a_person_with_human_whatever_the_model_is_doing() {
    let mut desk = Story::new();
    desk.writes(UMA, "My VPN is down");
    desk.writes(UMA, "/human");
    assert!(!desk.is_thinking(UMA));
    desk.writes(UMA, "1");
    desk.writes(UMA, "/human");
    desk.writes(VIC, "/human sales I want a refund");
    desk.writes(ANA, "Restart it.");
    assert_eq!((desk.open(UMA).len(), desk.is_thinking(UMA)), (0, false));
    assert_snapshot!(desk.page(&[UMA, BO, SAM]));
}
