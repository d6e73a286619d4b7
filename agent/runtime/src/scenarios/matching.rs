//! Which query a reply answers, and when the agent asks instead.

use insta::assert_snapshot;

use super::story::*;

/// Two users wait on the tech team.
fn two_open() -> (Story, Code, Code) {
    let mut desk = Story::new();
    let (first, second) =
        (desk.asks(UMA, "tech", "Is the VPN down?"), desk.asks(VIC, "tech", "Is mail down?"));
    (desk, first, second)
}

fn reply_to(id: &str) -> String {
    format!("<reply xmlns='urn:xmpp:reply:0' id='{id}'/>")
}

fn replace(id: &str) -> String {
    format!("<replace xmlns='urn:xmpp:message-correct:0' id='{id}'/>")
}

fn reaction(from: &str, id: &str) -> String {
    format!(
        "<message type='chat' from='{from}/pc' id='r'><reactions xmlns='urn:xmpp:reactions:0' id='{id}'><reaction>👍</reaction></reactions></message>"
    )
}

#[test]
fn every_way_of_naming_a_query_picks_it_among_several() {
    for way in 0..7 {
        let (mut desk, first, second) = two_open();
        let request = desk.messages(ANA).remove(0);
        let quote = request.body.lines().map(|line| format!("> {line}\n")).collect::<String>();
        let (text, children) = match way {
            0 => ("Yes".to_owned(), format!("<answer xmlns='urn:handraise:0' id='{first}'/>")),
            1 => ("Yes".to_owned(), format!("<thread>{first}</thread>")),
            2 => ("> a fallback\nYes".to_owned(), reply_to(&request.id.unwrap())),
            3 => (format!("{first} Yes"), "<thread>the client's own</thread>".to_owned()),
            4 => (format!("#{} Yes", first.to_string()[..4].to_uppercase()), String::new()),
            5 => (format!("{quote}Yes"), String::new()),
            _ => (format!("Yes\n\n{}…", &quote[..24]), String::new()),
        };
        desk.writes_with(ANA, &text, &children);
        assert_eq!(desk.query(first).replies()[0].text, "Yes", "way {way}");
        assert_eq!(desk.outcome(second), None);
        desk.assert_told(ANA, &format!("I took “Yes” as your answer to query {first}"));
    }
}

#[test]
fn a_reaction_answers_the_query_but_not_a_notice_about_it() {
    let (mut desk, first, _) = two_open();
    let request = desk.messages(ANA).remove(0).id.unwrap();
    desk.receives(&reaction(ANA, &request));
    let acknowledgement = desk.last(ANA).id.unwrap();
    desk.receives(&reaction(ANA, &acknowledgement).replace("id='r'", "id='r2'"));
    let replies = desk.query(first).replies().to_vec();
    assert_eq!((replies.len(), replies[0].text.as_str()), (1, "👍"));
}

#[test]
fn someone_who_was_not_asked_cannot_answer_and_learns_nothing() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is the secret project down?");
    let request = desk.last(ANA).id.unwrap();
    let tags = [
        format!("<thread>{query}</thread>"),
        format!("<answer xmlns='urn:handraise:0' id='{query}'/>"),
        reply_to(&request),
    ];
    for who in [VIC, SAM, "ana@elsewhere.example"] {
        desk.answers(who, query, "No");
        desk.writes(who, &query.to_string());
        desk.receives(&reaction(who, &request));
        desk.receives(&format!("<message type='error' from='{who}' id='{request}'/>"));
        for tag in &tags {
            desk.writes_with(who, "No", tag);
        }
        let told = desk.reads(who).concat();
        assert!(!told.contains("secret") && !told.contains(&query.to_string()), "{told}");
    }
    assert_eq!(desk.outcome(query), None);
    assert!(desk.query(query).replies().is_empty());
}

#[test]
fn a_bare_answer_with_two_queries_open_is_kept_until_a_number_or_a_code_settles_it() {
    for by_number in [true, false] {
        let (mut desk, first, second) = two_open();
        desk.writes(ANA, "Yes, until noon.");
        assert_snapshot!("which", desk.last(ANA).body);
        assert_eq!((desk.outcome(first), desk.outcome(second)), (None, None));
        desk.restart();
        desk.writes(ANA, &if by_number { "2".to_owned() } else { second.to_string() });
        assert_eq!(desk.outcome(first), None);
        assert_eq!(desk.query(second).replies()[0].text, "Yes, until noon.");
    }
}

#[test]
fn two_bare_answers_in_a_row_are_both_kept() {
    let (mut desk, first, second) = two_open();
    desk.writes(ANA, "The VPN is down.");
    desk.writes(ANA, "Mail is fine.");
    desk.writes(ANA, "2");
    desk.assert_told(ANA, "Which query is “The VPN is down.” for?");
    desk.writes(ANA, "1");
    assert_eq!(desk.query(first).replies()[0].text, "The VPN is down.");
    assert_eq!(desk.query(second).replies()[0].text, "Mail is fine.");
}

#[test]
fn a_number_settles_nothing_if_it_could_be_the_answer_to_a_newer_query() {
    let (mut desk, _, second) = two_open();
    desk.writes(ANA, "Yes.");
    desk.asks(UMA, "tech", "How many nodes are there?");
    desk.writes(ANA, "2");
    assert_eq!(desk.outcome(second), None);
    desk.assert_told(ANA, "Which query is “Yes.” for?");
    desk.writes(ANA, "2");
    assert_eq!(desk.outcome(second), answered_by(ANA));
}

#[test]
fn editing_a_text_that_is_being_kept_edits_the_answer_to_be() {
    let (mut desk, first, _) = two_open();
    let id = desk.writes(ANA, "Yes.");
    desk.writes_with(ANA, "No.", &replace(&id));
    desk.writes(ANA, "1");
    assert_eq!(desk.query(first).replies()[0].text, "No.");
    desk.assert_told(ANA, "I took “No.”");
}

#[test]
fn a_bare_answer_after_one_query_timed_out_and_another_came_is_never_given_to_the_new_one() {
    let mut desk = Story::new();
    let old = desk.asks(UMA, "tech", "Is the VPN down?");
    desk.wait(minutes(60));
    let new = desk.asks(VIC, "tech", "Is mail down?");
    desk.writes(ANA, "Yes.");
    assert_eq!(desk.outcome(new), None);
    desk.assert_told(ANA, &format!("2. {old} “Is the VPN down?” (ended)"));
}

#[test]
fn an_addition_and_a_correction_reach_the_user() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "When is it back?");
    let id = desk.writes(ANA, "At noon.");
    desk.model_says(UMA, "Noon.");
    desk.page(&[UMA, ANA]);
    desk.wait(minutes(10));
    desk.writes_with(ANA, "At two.", &replace(&id));
    desk.model_says(UMA, "Two, in fact.");
    desk.answers(ANA, query, "Use the guest network till then.");
    desk.model_says(UMA, "There is a workaround.");
    assert_snapshot!(desk.page(&[UMA, ANA]));
}

#[test]
fn a_private_answer_stays_private_when_it_is_edited() {
    let mut desk = Story::new();
    desk.asks(UMA, "sales", "Discount?");
    let id = desk.writes(SAM, "/private floor 20%");
    desk.writes_with(SAM, "floor 25%", &replace(&id));
    desk.model_says(UMA, "You get 5%.");
    desk.assert_not_told(UMA, "floor");
}

#[test]
fn a_bare_afterthought_is_not_given_to_the_query_that_came_since() {
    let mut desk = Story::new();
    desk.asks(UMA, "tech", "Is the VPN down?");
    desk.writes(ANA, "Yes.");
    desk.wait(seconds(30));
    let new = desk.asks(VIC, "tech", "Is mail down?");
    desk.writes(ANA, "Until noon.");
    assert_eq!(desk.outcome(new), None);
    desk.assert_told(ANA, "Which query");
}

#[test]
fn an_experts_own_question_never_reaches_the_user_of_their_open_query() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is the VPN down?");
    desk.writes(ANA, "How much holiday have I left?");
    desk.writes(ANA, "0");
    assert_eq!(desk.model_sees(ANA, "user"), ["How much holiday have I left?"]);
    desk.model_says(ANA, "For which year?");
    desk.writes(ANA, "This year");
    desk.assert_told(ANA, "Which query");
    assert_eq!(desk.outcome(query), None);
    desk.assert_not_told(UMA, "year");
}

#[test]
fn what_points_elsewhere_is_not_taken_for_the_one_open_query() {
    let elsewhere = [
        ("00000000 Yes", String::new()),
        ("#0000 Yes", String::new()),
        ("> something else\nYes", String::new()),
        ("Yes", reply_to("another-message")),
        ("Yes", replace("another-message")),
        ("/privat Yes", String::new()),
    ];
    for (text, children) in elsewhere {
        let mut desk = Story::new();
        let query = desk.asks(UMA, "tech", "Is the VPN down?");
        desk.reads(ANA);
        desk.writes_with(ANA, text, &children);
        assert_eq!(desk.outcome(query), None, "{text} {children}");
        assert_eq!(desk.reads(ANA).len(), 1);
    }
}

#[test]
fn replying_to_one_query_with_the_code_of_another_is_asked_about() {
    let (mut desk, first, second) = two_open();
    let request = desk.messages(ANA).remove(0).id.unwrap();
    desk.writes_with(ANA, &format!("{second} Yes"), &reply_to(&request));
    assert_eq!((desk.outcome(first), desk.outcome(second)), (None, None));
    desk.assert_told(ANA, "Which query");
}

#[test]
fn text_sent_before_a_query_never_answers_it() {
    let mut desk = Story::new();
    let before = desk.now - seconds(1);
    let query = desk.asks(UMA, "tech", "Is the VPN down?");
    desk.wrote_at(before, ANA, "Good morning");
    assert_eq!(desk.outcome(query), None);
    assert_eq!(desk.model_sees(ANA, "user"), ["Good morning"]);
}

#[test]
fn text_sent_while_the_query_was_stuck_in_the_outbox_is_asked_about() {
    let mut desk = Story::with(|desk| desk.connected = false);
    let query = desk.asks(UMA, "tech", "Is the VPN down?");
    desk.wait(minutes(1));
    desk.wrote_at(desk.now - seconds(5), ANA, "Good morning");
    assert_eq!(desk.outcome(query), None);
    desk.assert_told(ANA, "Which query");
}

#[test]
fn an_expert_with_nothing_open_is_an_ordinary_user() {
    let mut desk = Story::new();
    desk.asks(UMA, "tech", "Is the VPN down?");
    desk.writes(ANA, "Yes.");
    desk.wait(minutes(3));
    desk.writes(ANA, "Write me a haiku");
    assert_eq!(desk.model_sees(ANA, "user"), ["Write me a haiku"]);
}

#[test]
fn an_answer_counts_from_outside_allow_and_past_the_rate_limit() {
    let mut desk = Story::with(|desk| desk.rules.limits.messages_per_minute = 2);
    let (first, second) =
        (desk.asks(UMA, "sales", "Discount?"), desk.asks(VIC, "sales", "Refund?"));
    for _ in 0..5 {
        desk.writes(SAM, "/status");
    }
    desk.writes(SAM, "No.");
    desk.writes(SAM, "2");
    desk.answers(SAM, first, "5%");
    assert_eq!([desk.outcome(first), desk.outcome(second)], [answered_by(SAM), answered_by(SAM)]);
}

#[test]
fn private_is_honoured_wherever_it_stands() {
    let typed: [&[&str]; 5] = [
        &["CODE /private, floor 20%"],
        &["CODE floor 20% /private"],
        &["00000000 /private floor 20%", "1"],
        &["floor 20%", "/private CODE"],
        &["floor 20%", "/private 1"],
    ];
    for lines in typed {
        let (mut desk, first, _) = two_open();
        for line in lines {
            desk.writes(ANA, &line.replace("CODE", &first.to_string()));
        }
        assert!(desk.query(first).replies()[0].private, "{lines:?}");
    }
}

#[test]
fn kept_text_cannot_be_given_to_a_query_that_came_after_it_and_can_be_dropped() {
    let (mut desk, first, _) = two_open();
    desk.writes(ANA, "Is Bob leaving?");
    let newer = desk.asks(UMA, "tech", "How many nodes?");
    desk.writes(ANA, &newer.to_string());
    desk.writes(ANA, "/cancel");
    desk.writes(ANA, &first.to_string());
    assert_eq!((desk.outcome(first), desk.outcome(newer)), (None, None));
}

#[test]
fn a_path_after_the_code_is_an_answer_and_a_reaction_that_decides_nothing_is_not() {
    let (mut desk, first, _) = two_open();
    let request = desk.messages(ANA).remove(0).id.unwrap();
    desk.receives(&reaction(ANA, &request).replace('👍', "🎉"));
    desk.assert_told(ANA, "is unchanged");
    desk.answers(ANA, first, "/healthz");
    desk.assert_told(ANA, "starts like a command");
    desk.writes(ANA, "1");
    assert_eq!(desk.query(first).replies()[0].text, "/healthz");
}

#[test]
fn bare_text_stamped_with_the_whole_second_in_which_a_query_opened_is_asked_about() {
    let mut desk = Story::new();
    let (second, query) = (desk.now, desk.asks(UMA, "tech", "Is it down?"));
    desk.wait(minutes(1));
    desk.wrote_at(second, ANA, "Yes.");
    desk.assert_told(ANA, "Which query");
    desk.writes(ANA, "1");
    assert_eq!(desk.outcome(query), answered_by(ANA));
}

#[test]
fn a_delayed_bare_answer_is_weighed_against_all_that_came_before_it_however_many_came_after() {
    let mut desk = Story::new();
    let earlier = [desk.asks(UMA, "tech", "First?"), desk.asks(VIC, "tech", "Second?")];
    desk.wait(seconds(5));
    let sent = desk.now;
    for number in 0..8 {
        desk.wait(seconds(2));
        desk.asks(&format!("user{number}@example.org"), "tech", "Later?");
    }
    desk.wrote_at(sent, ANA, "Yes.");
    assert_eq!(earlier.map(|code| desk.outcome(code)), [None, None]);
    desk.answers(ANA, earlier[0], "");
    assert_eq!(desk.outcome(earlier[0]), answered_by(ANA));
}

#[test]
fn a_choice_that_comes_twice_settles_one_kept_text_even_if_that_was_declined() {
    let mut desk = Story::new();
    desk.writes(UMA, "Which?");
    desk.model_calls(
        UMA,
        &[("ask_tech_expert", r#"{"question": "Which?", "options": ["red", "blue"]}"#)],
    );
    let first = desk.open(UMA)[0];
    desk.wait(seconds(1));
    desk.asks(VIC, "tech", "Second?");
    desk.writes(ANA, "For the second.");
    desk.writes(ANA, "77");
    let (choice, _) = desk.message(ANA, "1", "");
    desk.receives(&choice);
    desk.receives(&choice);
    assert_eq!(desk.outcome(first), None);
}
