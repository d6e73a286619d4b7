//! What people write means what they meant, however they put it and wherever they write it.

use handraise_core::rules::guard::Editable;
use handraise_protocol::card::Change;
use serde_json::json;

use super::story::*;

impl Story {
    fn reacts(&mut self, who: &str, code: Code, reactions: &[&str]) {
        let set: String =
            reactions.iter().map(|own| format!("<reaction>{own}</reaction>")).collect();
        let tag = format!(
            "<reactions xmlns='urn:xmpp:reactions:0' id='query-{code}-0'>{set}</reactions>"
        );
        self.writes_with(who, "", &tag);
    }

    fn model_asks(&mut self, tool: &str, arguments: serde_json::Value) -> Code {
        self.writes(UMA, "Help");
        self.model_calls(UMA, &[(tool, &arguments.to_string())]);
        *self.open(UMA).last().unwrap()
    }

    fn answer_to(&mut self, code: Code) -> String {
        self.query(code).deciding_reply().unwrap().text.clone()
    }
}

fn deploy_to(environment: &str) -> String {
    json!({ "release": "v2", "environment": environment }).to_string()
}

#[test]
fn a_second_yes_on_a_slow_line_shows_the_next_request_again() {
    for delay in [0, 10] {
        let mut desk = Story::guarded(Team::user(), |_| ());
        desk.deploys(UMA, "staging");
        desk.writes(UMA, "yes");
        desk.tool_returns("done");
        desk.model_calls(UMA, &[("deploy", &deploy_to("prod"))]);
        desk.wait(seconds(delay));
        for text in ["yes", "ok"] {
            desk.writes(UMA, text);
            desk.assert_told(UMA, "Deploy v2 to prod?");
        }
        assert_eq!(desk.ran.len(), 1);
        desk.wait(seconds(3));
        desk.writes(UMA, "yes");
        assert_eq!(desk.ran.len(), 2);
    }
}

#[test]
fn a_yes_to_the_model_sent_twice_approves_nothing_but_one_with_the_code_does() {
    let mut desk = Story::guarded(Team::user(), |_| ());
    desk.writes(UMA, "yes");
    desk.model_calls(UMA, &[("deploy", &deploy_to("prod"))]);
    desk.writes(UMA, "yes");
    assert!(desk.ran.is_empty());
    let code = desk.open(UMA)[0];
    desk.answers(UMA, code, "yes");
    assert_eq!(desk.ran.len(), 1);
}

#[test]
fn text_from_a_console_is_never_shorthand() {
    let correction = json!({ "question": "Right?", "kind": "correction", "draft": "We refund." });
    let selection = json!({ "question": "Which?", "options": ["Small", "Large"] });
    for (arguments, text) in [
        (&correction, "Approved"),
        (&correction, "ok"),
        (&selection, "2"),
        (&selection, "7"),
        (&selection, "on it"),
        (&selection, "/private beach"),
    ] {
        let mut desk = Story::new();
        let code = desk.model_asks("ask_tech_expert", arguments.clone());
        desk.answers_on_console(ANA, code, text, "literal='true'");
        assert_eq!(desk.answer_to(code), text);
        assert!(!desk.query(code).replies()[0].private);
    }
    let mut desk = Story::guarded(ops(), |_| ());
    desk.subscribes(ANA);
    let code = desk.deploys(UMA, "prod");
    desk.answers_on_console(ANA, code, "yes", "");
    assert!(desk.ran.is_empty());
}

#[test]
fn a_private_answer_that_the_model_repeats_is_held_back_now_and_later() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "sales", "Discount?");
    desk.answers(SAM, query, "/private Our floor is 20%. Start low.");
    desk.model_says(UMA, "Sam says **our floor is 20%**, and I can offer 10%.");
    desk.assert_told(UMA, "Sam says *[private]%*, and I can offer 10%.");
    desk.restart();
    desk.model_asks("ask_user", json!({ "question": "Our floor is 20%, will that do?" }));
    desk.assert_not_told(UMA, "floor");
}

#[test]
fn an_approver_can_edit_only_what_the_table_allows() {
    let only_release = Editable::Only(vec!["release".to_owned()]);
    for (editable, runs) in [(Editable::Only(Vec::new()), 0), (only_release, 1)] {
        let mut desk = Story::guarded(Team::user(), |guard| guard.editable = editable);
        let code = desk.deploys(UMA, "staging");
        assert_eq!(desk.last(UMA).body.contains("!edit"), runs == 1);
        desk.answers(UMA, code, "/edit environment=prod");
        desk.assert_told(UMA, "I can't take that edit");
        desk.presses(UMA, code, "edit", &deploy_to("prod"));
        desk.presses(
            UMA,
            code,
            "edit",
            r#"{"release": "v2", "environment": "staging", "replicas": 9}"#,
        );
        assert!(desk.ran.is_empty());
        desk.answers(UMA, code, "/edit release=v3");
        assert_eq!(desk.ran.len(), runs);
    }
}

#[test]
fn after_an_edit_every_view_has_the_new_values_and_says_who_changed_what() {
    for quorum in [1, 2] {
        let mut desk = Story::guarded(ops(), |guard| guard.quorum = quorum);
        let first = desk.deploys(UMA, "prod");
        desk.page(&[BO, UMA]);
        desk.answers(ANA, first, "/edit environment=staging");
        assert_says(&desk.reads(BO).concat(), r#"environment: "prod" → "staging""#);
        assert_says(&desk.reads(UMA).concat(), "Deploy v2 to staging?");
        for code in [first].into_iter().chain(desk.open(UMA)) {
            let card = desk.card(code, BO);
            let (approval, value) =
                (card.approval.unwrap(), |text: &str| Some(format!("{text:?}")));
            let edit = approval.edit.unwrap();
            assert_eq!((card.question.as_str(), edit.by), ("Deploy v2 to staging?", jid(ANA)));
            assert_eq!(
                edit.changes,
                [Change { name: "environment".into(), from: value("prod"), to: value("staging") }]
            );
            assert_says(&approval.call.unwrap().arguments, "staging");
        }
    }
}

#[test]
fn only_a_clear_refusal_rejects_and_everyday_approval_approves() {
    let mut desk = Story::guarded(ops(), |_| ());
    let code = desk.deploys(UMA, "prod");
    for text in ["No problem, go ahead", "Don't know yet, let me check"] {
        desk.writes(ANA, text);
        desk.assert_told(ANA, "still open");
    }
    desk.writes(ANA, "LGTM, thanks");
    assert_eq!(desk.outcome(code), Some(Outcome::Approved { by: vec![jid(ANA)] }));
}

#[test]
fn an_option_is_picked_in_any_scripts_digits() {
    for text in ["２", "（２）", "2\u{fe0f}\u{20e3}", "\u{200f}٢", "٢", "２。", "ＬＡＲＧＥ！"]
    {
        let mut desk = Story::new();
        let code = desk.model_asks(
            "ask_tech_expert",
            json!({ "question": "Which?", "options": ["Small", "Large"] }),
        );
        desk.writes(ANA, text);
        assert_eq!(desk.answer_to(code), "Large");
    }
}

#[test]
fn of_a_set_of_reactions_only_what_was_added_counts() {
    let mut desk = Story::guarded(ops(), |_| ());
    let (approval, question) = (desk.deploys(VIC, "prod"), desk.asks(UMA, "tech", "Is it down?"));
    for code in [approval, question] {
        desk.reacts(ANA, code, &["👀"]);
        assert_eq!(desk.outcome(code), None);
        desk.reacts(ANA, code, &["👀", "👍"]);
        assert_eq!(desk.answer_to(code), "👍");
        desk.reacts(ANA, code, &["👍"]);
        desk.reacts(ANA, code, &["👍", "🎉"]);
        assert_eq!((desk.answer_to(code).as_str(), desk.query(code).replies().len()), ("👍", 1));
    }
    assert_eq!(desk.ran.len(), 1);
}

#[test]
fn a_clients_automatic_away_reply_is_no_answer() {
    for text in
        ["At lunch", "Away: At lunch", "[Auto-Reply] Gone fishing", "I'm not here right now"]
    {
        let mut desk = Story::new();
        desk.receives(&format!(
            "<presence from='{ANA}/phone'><show>away</show><status>At lunch</status></presence>"
        ));
        let query = desk.asks(UMA, "tech", "Is it down?");
        desk.writes(ANA, text);
        desk.assert_told(ANA, "automatic away message");
        assert_eq!(desk.outcome(query), None);
        desk.answers(ANA, query, "It was at lunch time, but not now.");
        assert_eq!(desk.answer_to(query), "It was at lunch time, but not now.");
    }
}

#[test]
fn four_digits_with_no_mark_are_a_code_only_if_it_is_one_of_theirs() {
    let mut desk = Story::new();
    let (first, second) =
        (desk.asks(UMA, "tech", "Is it down?"), desk.asks(VIC, "sales", "Which order?"));
    let digits = &first.to_string()[..4];
    desk.writes(ANA, &format!("{digits} Yes."));
    desk.writes(SAM, &format!("{digits} is the one."));
    assert_eq!(
        [desk.answer_to(first), desk.answer_to(second)],
        ["Yes.".to_owned(), format!("{digits} is the one.")]
    );
}

#[test]
fn two_approvals_that_read_the_same_are_listed_with_what_differs() {
    let mut desk = Story::guarded(ops(), |guard| guard.sentence = None);
    desk.writes(UMA, "Deploy everywhere");
    desk.model_calls(UMA, &[("deploy", &deploy_to("staging")), ("deploy", &deploy_to("prod"))]);
    for text in ["yes", "/queue"] {
        desk.writes(ANA, text);
        let list = desk.last(ANA).body;
        assert_says(&list, r#"Run deploy? (environment: "staging")"#);
        assert_says(&list, r#"Run deploy? (environment: "prod")"#);
    }
}

#[test]
fn a_request_that_is_too_long_for_a_chat_gives_one_instruction() {
    let mut desk = Story::guarded(ops(), |_| ());
    desk.model_asks("deploy", json!({ "release": "v".repeat(5_000), "environment": "prod" }));
    desk.writes(ANA, "what is this?");
    for message in desk.reads(ANA) {
        assert_says(&message, "only in the console");
        assert!(!message.to_lowercase().contains("reply"), "{message}");
    }
}

#[test]
fn the_models_reason_is_shown_in_a_chat_as_its_own() {
    let mut desk = Story::guarded(ops(), |_| ());
    desk.deploys(UMA, "prod");
    desk.assert_told(ANA, "The AI's reason:\n> The user asked.");
}

#[test]
fn a_message_in_place_of_the_teams_number_joins_the_request_for_a_person() {
    let mut desk = Story::new();
    desk.writes(UMA, "/human My printer is on fire");
    desk.assert_told(UMA, "Which team");
    desk.writes(UMA, "It is the one on floor 2");
    desk.assert_told(UMA, "Which team");
    desk.writes(UMA, "1");
    desk.assert_told(ANA, "My printer is on fire\nIt is the one on floor 2");

    desk.writes(VIC, "/human");
    desk.wait(minutes(60));
    desk.writes(VIC, "What time is it?");
    desk.assert_told(VIC, "I asked nobody");
    assert!(desk.is_thinking(VIC));
}

#[test]
fn a_new_conversation_names_each_query_that_it_cancels() {
    let mut desk = Story::guarded(ops(), |_| ());
    desk.asks(UMA, "tech", "Is it down?");
    desk.deploys(UMA, "prod");
    desk.writes(UMA, "/new");
    let told = desk.last(UMA).body;
    assert_says(&told, "Cancelled: “Is it down?”");
    assert_says(&told, "Cancelled: “Deploy v2 to prod?”");
}

#[test]
fn a_file_that_was_sent_a_turn_earlier_reaches_the_expert() {
    const LINK: &str = "https://files.example.org/error.png";
    let asks: [fn(&mut Story); 2] = [
        |desk| drop(desk.writes(UMA, "/human tech Please look")),
        |desk| _ = desk.asks(UMA, "tech", "What is it?"),
    ];
    for (body, ask) in [LINK, "See this"].into_iter().zip(asks) {
        let mut desk = Story::new();
        desk.writes_with(UMA, body, &format!("<x xmlns='jabber:x:oob'><url>{LINK}</url></x>"));
        desk.model_says(UMA, "I can't open it.");
        ask(&mut desk);
        desk.assert_told(ANA, LINK);
    }
}

#[test]
fn an_answer_that_looks_like_an_away_reply_is_held_until_its_writer_confirms_it() {
    for is_reply in [false, true] {
        let mut desk = Story::new();
        let query = desk.asks(UMA, "tech", "How do I set an out-of-office?");
        let reply = format!("<reply xmlns='urn:xmpp:reply:0' id='query-{query}-0'/>");
        for _ in 0..7 {
            desk.writes_with(
                ANA,
                "Auto-reply is under Settings",
                if is_reply { &reply } else { "" },
            );
        }
        assert_eq!(desk.outcome(query), None);
        desk.writes(ANA, "1");
        assert_eq!(desk.answer_to(query), "Auto-reply is under Settings");
    }
}

#[test]
fn a_second_yes_approves_nothing_after_another_message_or_a_longer_yes() {
    for messages in [["yes", "hello?"], ["Deploy", "yes, deploy it now"]] {
        let mut desk = Story::guarded(Team::user(), |_| ());
        for text in messages {
            desk.writes(UMA, text);
        }
        desk.model_calls(UMA, &[("deploy", &deploy_to("prod"))]);
        desk.writes(UMA, "yes");
        assert!(desk.ran.is_empty());
    }
}

#[test]
fn a_no_soon_after_a_yes_answers_the_next_question() {
    let mut desk = Story::new();
    desk.model_asks("ask_user", json!({ "question": "Is it plugged in?" }));
    desk.writes(UMA, "yes");
    desk.model_calls(UMA, &[("ask_user", r#"{"question":"Is the light on?"}"#)]);
    let code = desk.open(UMA)[0];
    desk.wait(seconds(8));
    desk.writes(UMA, "no");
    assert_eq!(desk.answer_to(code), "no");
}

#[test]
fn private_words_are_withheld_to_their_end_and_from_a_question_to_another_team() {
    const SECRET: &str = "The maximum discount we can go to is 20%.";
    let mut desk = Story::new();
    let query = desk.asks(UMA, "sales", "Discount?");
    desk.answers(SAM, query, &format!("/private {SECRET}"));
    desk.model_says(UMA, SECRET);
    desk.assert_told(UMA, "[private]%.");
    desk.model_asks("ask_tech_expert", json!({ "question": SECRET }));
    desk.writes(UMA, "/status");
    desk.assert_not_told(UMA, "maximum");
}

#[test]
fn a_hedged_refusal_decides_nothing_and_a_decorated_yes_approves() {
    let undecided = [
        "No, that's fine",
        "No, no problem",
        "No, I don't mind",
        "No, but go ahead",
        "No. Actually yes",
        "No, not sure yet",
        "No, wait, let me check",
        "Stop, let me check first",
    ];
    let approving = [
        "LGTM 🚀",
        "yes :)",
        "+1",
        "Go ahead, no problem",
        "Yes, that's fine",
        "Looks good, thank you very much",
        "\u{200f}yes",
    ];
    for text in undecided.into_iter().chain(approving) {
        let mut desk = Story::guarded(ops(), |_| ());
        let code = desk.deploys(UMA, "prod");
        desk.writes(ANA, text);
        let approved = Outcome::Approved { by: vec![jid(ANA)] };
        assert_eq!(desk.outcome(code), approving.contains(&text).then_some(approved), "{text}");
    }
    for text in ["¡Sí!", "「はい」", "はい～"] {
        let mut desk = Story::guarded(ops(), |_| ());
        desk.rules.words = handraise_core::rules::decision_words::DecisionWords::new(
            Some(&["sí".into(), "はい".into()]),
            None,
        );
        desk.reload();
        desk.deploys(UMA, "prod");
        desk.writes(ANA, text);
        assert_eq!(desk.ran.len(), 1, "{text}");
    }
}

#[test]
fn the_team_menu_comes_back_after_the_model_has_replied_in_between() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "sales", "Discount?");
    desk.writes(UMA, "/human my printer");
    desk.answers(SAM, query, "/private ten");
    desk.wait(seconds(5));
    desk.model_says(UMA, "You get a discount.");
    desk.writes(UMA, "1");
    desk.assert_told(ANA, "my printer");
}
