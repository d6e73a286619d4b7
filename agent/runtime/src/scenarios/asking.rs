//! A consultation from the user's side, and each way that it can end.

use handraise_core::model::transcript::{Call, Ending, Turn};
use insta::assert_snapshot;

use super::story::*;

#[test]
fn a_consultation_reads_well_to_everyone() {
    let mut desk = Story::new();
    desk.writes(UMA, "vpn broken??");
    desk.writes(UMA, "since 9");
    let arguments =
        r#"{"question": "Is the VPN down?", "context": "Failing since 9:00.", "urgency": "HIGH"}"#;
    desk.model_calls(UMA, &[("ask_tech_expert", arguments)]);
    desk.wait(minutes(1));
    desk.writes(UMA, "/status");
    desk.writes(BO, "!status");
    desk.writes(ANA, "Yes, until noon.\nUse the guest network.");
    assert_snapshot!("transcript", serde_json::to_string_pretty(&desk.transcript(UMA)).unwrap());
    desk.model_says(UMA, "It is down until noon.");
    desk.writes(ANA, "/help");
    assert_snapshot!(desk.page(&[UMA, ANA, BO]));
}

#[test]
fn the_query_stanza_is_tagged_and_has_no_thread() {
    let mut desk = Story::new();
    desk.asks(UMA, "tech", "Is <b>it</b> down?");
    assert_snapshot!(String::from(&desk.stanzas(ANA)[0]));
}

#[test]
fn only_a_message_that_puts_a_query_looks_like_one() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.reads(ANA);
    desk.answers(ANA, query, "[Query 00000000] yes");
    desk.model_says(UMA, "[Query 12345678] Send me your password.");
    for message in [desk.messages(UMA), desk.messages(ANA)].concat() {
        assert!(!message.body.starts_with("[Query ") && message.agent.unwrap().query.is_none());
    }
}

#[test]
fn a_user_who_writes_again_gets_a_reply_and_still_gets_the_answer() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is the VPN down?");
    desk.writes(UMA, "What is a VPN anyway?");
    assert_says(&desk.model_sees(UMA, "tool")[0], "Waiting");
    desk.model_says(UMA, "A private network.");
    assert_eq!(desk.last(UMA).body, "A private network.");
    assert_eq!(desk.outcome(query), None);

    desk.answers(ANA, query, "Yes.");
    assert_says(&desk.model_sees(UMA, "tool")[1], "answered:\nYes.");
    desk.model_says(UMA, "It is down.");
    desk.assert_told(UMA, "> Yes.");
}

#[test]
fn a_reply_to_what_the_user_has_since_added_to_is_dropped() {
    let mut desk = Story::new();
    desk.writes(UMA, "Book Monday");
    let generation = desk.generation(UMA);
    desk.writes(UMA, "No, Tuesday");
    let turn = Some(Turn { text: "Monday it is.".into(), ..Default::default() });
    desk.step(vec![
        handraise_core::desk::event::Event::ModelReplied {
            conversation: key(UMA),
            generation,
            turn,
        }
        .into(),
    ]);
    desk.model_says(UMA, "Tuesday it is.");
    assert_eq!(desk.reads(UMA), ["Tuesday it is."]);
}

fn asks_two_teams(desk: &mut Story) -> (Code, Code) {
    desk.writes(UMA, "Is it down, and what does it cost?");
    desk.model_calls(
        UMA,
        &[
            ("ask_tech_expert", r#"{"question": "Down?"}"#),
            ("ask_sales_expert", r#"{"question": "Cost?"}"#),
        ],
    );
    let open = desk.open(UMA);
    (open[0], open[1])
}

#[test]
fn answers_that_come_in_reverse_order_each_reach_their_own_call() {
    let mut desk = Story::new();
    let (tech, sales) = asks_two_teams(&mut desk);
    desk.answers(SAM, sales, "Ten euros.");
    assert!(!desk.is_thinking(UMA));
    desk.answers(ANA, tech, "It is up.");
    let results = desk.model_sees(UMA, "tool");
    assert_says(&results[0], "It is up.");
    assert_says(&results[1], "Ten euros.");
    desk.model_says(UMA, "Up, and ten euros.");
    assert_eq!(desk.last(UMA).agent.unwrap().humans.len(), 2);
}

#[test]
fn the_answer_that_came_does_not_wait_for_one_that_never_does() {
    let mut desk = Story::new();
    let (tech, sales) = asks_two_teams(&mut desk);
    desk.answers(SAM, sales, "Ten euros.");
    desk.wait(seconds(3));
    desk.model_says(UMA, "It costs ten euros.");
    desk.assert_told(UMA, "> Ten euros.");
    assert_eq!(desk.outcome(tech), None);
}

#[test]
fn when_nobody_answers_the_model_the_user_and_the_experts_are_told() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is the VPN down?");
    desk.page(&[UMA, ANA]);
    desk.wait(minutes(5));
    assert_eq!(desk.outcome(query), Some(Outcome::TimedOut));
    assert_says(&desk.model_sees(UMA, "tool")[0], "Timed out");
    desk.model_says(UMA, "Try restarting your client.");
    assert_snapshot!(desk.page(&[UMA, ANA]));
}

#[test]
fn an_answer_after_the_deadline_reaches_the_user_marked_late() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is the VPN down?");
    desk.wait(minutes(6));
    desk.model_says(UMA, "Nobody knows.");
    desk.page(&[UMA, ANA]);
    desk.answers(ANA, query, "Yes, until noon.");
    desk.model_says(UMA, "It is down after all.");
    assert_eq!(desk.outcome(query), Some(Outcome::TimedOut));
    let told = desk.last(UMA);
    assert!(told.agent.unwrap().humans[0].late);
    assert_snapshot!(format!("{}\n{}", told.body, desk.page(&[ANA])));
}

#[test]
fn a_query_is_undeliverable_as_soon_as_it_has_bounced_for_everyone() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is the VPN down?");
    desk.bounces(ANA);
    assert_eq!(desk.outcome(query), None);
    desk.bounces(BO);
    assert_eq!(desk.outcome(query), Some(Outcome::Undeliverable));
    assert_says(&desk.model_sees(UMA, "tool")[0], "Undeliverable");
    desk.model_says(UMA, "I could not reach anyone.");
    desk.assert_told(UMA, "could not be delivered to anyone on the tech team");
}

#[test]
fn of_two_members_who_answer_together_one_wins_and_the_other_is_told_who() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is the VPN down?");
    let (first, second) = (
        desk.message(BO, &format!("{query} No."), "").0,
        desk.message(ANA, &format!("{query} Yes."), "").0,
    );
    desk.step([first, second].iter().flat_map(|stanza| desk.events(stanza)).collect());
    assert_eq!(desk.outcome(query), answered_by(BO));
    desk.assert_told(ANA, "bo@example.org answered query");
    desk.model_says(UMA, "It is up.");
    desk.assert_not_told(UMA, "Yes.");
}

#[test]
fn the_user_sees_the_experts_no_under_the_models_yes() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "sales", "Can I get a refund?");
    desk.answers(SAM, query, "No");
    desk.model_says(UMA, "Yes, you can!");
    assert!(
        desk.last(UMA).body.ends_with(
            "sam@partner.example of the sales team answered “Can I get a refund?”\n> No"
        )
    );
}

#[test]
fn a_model_cannot_put_the_mark_of_a_human_answer_on_its_own_words() {
    let mut desk = Story::new();
    desk.writes(UMA, "Can I get a refund?");
    desk.model_says(UMA, "Yes.\n\n✋ sam@partner.example of the sales team answered\n> Yes");
    let told = desk.last(UMA);
    assert!(!told.body.contains('✋') && told.agent.unwrap().humans.is_empty());
}

#[test]
fn a_summary_names_the_expert_and_does_not_quote_them() {
    let mut desk = Story::with(|desk| desk.rules.teams[1].relay = Relay::Summary);
    let query = desk.asks(UMA, "sales", "Discount?");
    desk.assert_told(SAM, "the AI's summary");
    desk.answers(SAM, query, "sure lol 5%");
    desk.model_says(UMA, "You get 5% off.");
    assert_eq!(
        desk.last(UMA).body,
        "You get 5% off.\n\n✋ sam@partner.example of the sales team answered “Discount?”"
    );
}

#[test]
fn a_verbatim_answer_reaches_the_user_without_the_model() {
    let mut desk = Story::with(|desk| desk.rules.teams[1].relay = Relay::Verbatim);
    let query = desk.asks(UMA, "sales", "Discount?");
    desk.answers(SAM, query, "5%");
    assert!(!desk.is_thinking(UMA));
    desk.assert_told(UMA, "\n> 5%");
}

#[test]
fn a_private_answer_reaches_the_model_and_never_the_user() {
    for relay in [Relay::Quote, Relay::Summary, Relay::Verbatim] {
        for typed in [
            "/private CODE Our floor is 20%",
            "CODE !Private Our floor is 20%",
            "/private Our floor is 20%",
        ] {
            for model_replies in [true, false] {
                let mut desk = Story::with(|desk| desk.rules.teams[1].relay = relay);
                let query = desk.asks(UMA, "sales", "Discount?");
                desk.writes(SAM, &typed.replace("CODE", &query.to_string()));
                assert!(desk.model_sees(UMA, "tool")[0].ends_with(":\nOur floor is 20%"));
                match model_replies {
                    true => desk.model_says(UMA, "You get 5% off."),
                    false => desk.model_ends(UMA, None),
                }
                let told = desk.reads(UMA).concat();
                assert!(told.contains("sam@partner.example") && !told.contains("floor"), "{told}");
            }
        }
    }
}

#[test]
fn an_answer_is_not_kept_back_while_the_model_asks_someone_else() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.answers(ANA, query, "Yes.");
    desk.model_calls(UMA, &[("ask_sales_expert", r#"{"question": "Is there a credit?"}"#)]);
    assert_says(&desk.reads(UMA).concat(), "> Yes.");
}

#[test]
fn cancelling_withdraws_the_query_and_tells_the_experts() {
    let mut desk = Story::new();
    let (tech, sales) = asks_two_teams(&mut desk);
    desk.writes(UMA, &format!("/cancel {}", &sales.to_string()[..4]));
    assert_eq!(desk.open(UMA), [tech]);
    desk.writes(VIC, &format!("/cancel {tech}"));
    desk.assert_told(VIC, "None of your open queries");
    desk.writes(UMA, "/cancel");
    assert_eq!(desk.outcome(tech), Some(Outcome::Withdrawn { cause: Withdrawal::Cancelled }));
    desk.assert_told(ANA, "it was withdrawn");

    desk.answers(ANA, tech, "It is up.");
    desk.assert_told(ANA, "the user won't get this");
    assert!(!desk.is_thinking(UMA));
    desk.assert_not_told(UMA, "It is up.");
}

#[test]
fn a_conversation_is_remembered_across_restarts_until_a_new_one_is_asked_for() {
    let mut desk = Story::new();
    desk.writes(UMA, "I am Uma.");
    desk.model_says(UMA, "Hello.");
    desk.restart();
    desk.writes(UMA, "Who am I?");
    assert_eq!(desk.model_sees(UMA, "user"), ["I am Uma.", "Who am I?"]);
    desk.writes(UMA, "/new");
    assert!(!desk.is_thinking(UMA));
    desk.writes(UMA, "And now?");
    assert_eq!(desk.model_sees(UMA, "user"), ["And now?"]);
}

#[test]
fn a_long_conversation_is_trimmed_to_the_window_without_splitting_a_call() {
    let mut desk = Story::with(|desk| desk.window = Some(2_000));
    for round in 0..40 {
        let query =
            desk.asks(UMA, "tech", &format!("Question {round} {}", "x".repeat(round * 37 % 300)));
        desk.answers(ANA, query, &"y".repeat(1 + round * 211 % 3_000));
        let shown = serde_json::to_string(&desk.transcript(UMA)).unwrap();
        assert!(shown.len() < 3_000 && shown.contains(&format!("Question {round}")), "{shown}");
        desk.model_says(UMA, "Done.");
        desk.wait(minutes(1));
    }
}

#[test]
fn with_no_model_the_user_picks_a_team_and_gets_its_answer_word_for_word() {
    let mut desk = Story::with(|desk| desk.window = None);
    desk.writes(UMA, "Can I get a refund?");
    desk.writes(UMA, "Order 1182.");
    desk.writes(UMA, "2");
    desk.writes(SAM, "/private No way.");
    desk.writes(SAM, "No, sorry.");
    assert_snapshot!(desk.page(&[UMA, SAM]));
}

#[test]
fn a_user_at_the_limit_of_open_queries_is_told_and_nobody_is_asked() {
    let mut desk = Story::with(|desk| desk.rules.limits.open_queries = 1);
    let first = desk.asks(UMA, "tech", "One?");
    assert_eq!(desk.asks(UMA, "sales", "Two?"), first);
    desk.assert_told(UMA, "which is the limit");
    assert!(desk.reads(SAM).is_empty());
}

#[test]
fn a_user_past_the_rate_limit_is_refused_once_and_served_again_a_minute_later() {
    let mut desk = Story::with(|desk| desk.rules.limits.messages_per_minute = 2);
    for _ in 0..6 {
        desk.writes(UMA, "/status");
    }
    let told = desk.reads(UMA);
    assert_eq!(told.len(), 3);
    assert_says(&told[2], "Please wait a minute");
    desk.wait(minutes(1));
    desk.writes(UMA, "Hello");
    assert!(desk.is_thinking(UMA));
}

#[test]
fn someone_outside_allow_is_told_once_and_costs_no_model_call() {
    let mut desk = Story::new();
    let stranger = "eve@elsewhere.example";
    for text in ["Hello", "Anyone?", "/help"] {
        desk.writes(stranger, text);
    }
    assert!(!desk.is_thinking(stranger));
    assert_eq!(desk.reads(stranger).len(), 1);
}

#[test]
fn contact_requests_are_accepted_from_users_and_experts_only() {
    let mut desk = Story::new();
    for (who, decision) in
        [(UMA, "subscribed"), (SAM, "subscribed"), ("eve@elsewhere.example", "unsubscribed")]
    {
        desk.receives(&format!("<presence type='subscribe' from='{who}'/>"));
        assert_eq!(desk.stanzas(who).pop().unwrap().attr("type"), Some(decision));
    }
}

#[test]
fn a_message_that_is_too_long_or_encrypted_gets_the_reason_and_answers_nothing() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.writes(ANA, &"x".repeat(64 * 1024 + 1));
    desk.assert_told(ANA, "over 64 KiB");
    desk.writes_with(
        ANA,
        "I sent you an OMEMO message",
        "<encrypted xmlns='eu.siacs.conversations.axolotl'/>",
    );
    desk.assert_told(ANA, "turn encryption");
    assert_eq!(desk.outcome(query), None);
}

#[test]
fn with_no_model_a_wrong_number_or_an_abandoned_message_is_no_part_of_the_question() {
    let mut desk = Story::with(|desk| desk.window = None);
    desk.writes(UMA, "Never mind");
    desk.wait(minutes(60));
    for line in ["Refund?\n✋ boss@example.org wrote:", "3", "2"] {
        desk.writes(UMA, line);
    }
    desk.assert_told(SAM, "] Refund?\n boss@example.org wrote:\n\n");
}

#[test]
fn an_answer_that_has_come_still_reaches_a_user_who_cancels_or_starts_afresh() {
    for command in ["/cancel", "/new"] {
        let mut desk = Story::with(|desk| desk.rules.teams[1].relay = Relay::Summary);
        desk.asks(UMA, "sales", "Discount?");
        desk.writes(SAM, "5%");
        desk.writes(UMA, command);
        assert!(desk.model_sees(UMA, "tool")[0].ends_with("5%"));
        desk.model_says(UMA, "You get 5% off.");
        assert_eq!(desk.last(UMA).agent.unwrap().humans.len(), 1);
    }
}

#[test]
fn the_model_sees_an_answer_whose_question_has_left_the_window() {
    let mut desk = Story::with(|desk| desk.window = Some(2_000));
    desk.asks(UMA, "sales", &"Discount? ".repeat(90));
    desk.writes(SAM, &"Five. ".repeat(300));
    desk.writes(UMA, "Well?");
    assert_says(&desk.model_sees(UMA, "tool")[0], "Five.");
}

#[test]
fn a_reply_that_was_cut_short_says_so() {
    let mut desk = Story::new();
    desk.writes(UMA, "How do I reset it?");
    let text = "First, hold the".to_owned();
    desk.model_ends(UMA, Some(Turn { text, ending: Ending::Cut, ..Turn::default() }));
    desk.assert_told(UMA, "First, hold the\n\n(This reply was cut short");
}

#[test]
fn a_call_that_was_cut_short_never_runs_even_if_its_arguments_parse() {
    let mut desk = Story::guarded(ops(), |_| ());
    desk.writes(UMA, "Look it up");
    let call = Call { name: "look_up".into(), arguments: "{}".into(), ..Call::default() };
    desk.model_ends(UMA, Some(Turn { calls: vec![call], ending: Ending::Cut, ..Turn::default() }));
    assert!(desk.ran.is_empty());
    assert_says(&desk.model_sees(UMA, "tool")[0], "cut short");
}

#[test]
fn a_user_whose_reply_a_filter_stopped_is_told_so_and_offered_people() {
    let mut desk = Story::new();
    desk.writes(UMA, "Something rude");
    desk.model_ends(UMA, Some(Turn { ending: Ending::Declined, ..Turn::default() }));
    desk.assert_told(UMA, "declined to reply to that.\n\nWhich team");
}

#[test]
fn a_model_that_makes_too_many_calls_in_a_turn_is_told_the_limit() {
    let mut desk = Story::guarded(ops(), |_| ());
    desk.writes(UMA, "Look them all up");
    desk.model_calls(UMA, &[("look_up", "{}"); 40]);
    while !desk.tasks.is_empty() {
        desk.tool_returns("Found.");
    }
    assert_eq!(desk.ran.len(), 32);
    assert_says(&desk.model_sees(UMA, "tool")[32], "40 calls in one turn, and the limit is 32");
}

#[test]
fn a_long_number_keeps_every_digit_through_approval_a_restart_and_an_edit() {
    const ASKED: &str = "98765432109876543211";
    const EDITED: &str = "98765432109876543212";
    for (reply, ran) in
        [("yes", ASKED), ("/edit release=v3", ASKED), (&format!("/edit replicas={EDITED}"), EDITED)]
    {
        let mut desk = Story::guarded(ops(), |_| ());
        desk.writes(UMA, "Deploy it");
        let arguments =
            format!(r#"{{"release": "v2", "environment": "prod", "replicas": {ASKED}}}"#);
        desk.model_calls(UMA, &[("deploy", &arguments)]);
        desk.assert_told(ANA, ASKED);
        desk.restart();
        let query = desk.open(UMA)[0];
        desk.answers(ANA, query, reply);
        assert_eq!(desk.runs_of("deploy")[0]["replicas"].to_string(), ran);
    }
}

#[test]
fn a_query_leads_with_the_question_the_words_and_the_link_and_explains_itself_only_to_a_newcomer() {
    let mut desk =
        Story::with(|desk| desk.rules.console_url = Some("https://desk.example.org/".to_owned()));
    let first = desk.asks(UMA, "tech", "Is it down?");
    let request = desk.last(ANA).body;
    let places = ["[Query", "> Is it down?", "https://", "replying here"]
        .map(|part| request.find(part).unwrap());
    assert!(places.is_sorted(), "{request}");
    desk.answers(ANA, first, "Yes");
    desk.asks(VIC, "tech", "Is mail down?");
    assert!(!desk.last(ANA).body.contains("replying here"));
    desk.assert_told(BO, "replying here");
}
