//! Crashes, failing models, bad stanzas and other bots.

use handraise_protocol::card::Taken;

use super::story::*;
use crate::engine::Batch;

#[test]
fn a_message_that_arrives_twice_acts_once_even_across_a_restart() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is it down?");
    let (answer, _) = desk.message(ANA, &format!("{query} Yes."), "");
    desk.receives(&answer);
    desk.restart();
    desk.receives(&answer);
    assert_eq!(desk.query(query).replies().len(), 1);
}

#[test]
fn the_bounce_of_a_fetched_copy_does_not_make_a_query_undeliverable() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "sales", "Discount?");
    let id = desk.last(SAM).id.unwrap();
    let copy = "<offline xmlns='http://jabber.org/protocol/offline'><item node='1'/></offline>";
    let outcomes = [copy, ""].map(|tag| {
        desk.receives(&format!("<message type='error' from='{SAM}' id='{id}'>{tag}</message>"));
        desk.outcome(query)
    });
    assert_eq!(outcomes, [None, Some(Outcome::Undeliverable)]);
}

#[test]
fn a_reused_id_or_a_missing_one_does_not_make_a_duplicate() {
    let mut desk = Story::new();
    for (id, body) in [("id='1'", "a"), ("id='1'", "b"), ("", "c"), ("", "c")] {
        desk.receives(&format!(
            "<message type='chat' from='{UMA}/pc' {id}><body>{body}</body></message>"
        ));
    }
    assert_eq!(desk.model_sees(UMA, "user"), ["a", "b", "c", "c"]);
}

#[test]
fn a_restart_calls_the_model_again_and_sends_what_was_unsent_under_the_same_id() {
    let mut desk = Story::with(|desk| desk.connected = false);
    desk.asks(UMA, "tech", "Is it down?");
    desk.writes(VIC, "Hello");
    let id = desk.last(ANA).id;
    desk.connected = true;
    desk.restart();
    assert_eq!(desk.last(ANA).id, id);
    assert!(desk.is_thinking(VIC));
    desk.restart();
    assert!(desk.reads(ANA).is_empty());
}

#[test]
fn an_answer_sent_before_a_deadline_that_passed_in_an_outage_wins() {
    for (sent_after, outcome, taken) in [
        (minutes(4), answered_by(ANA), Taken::Answer),
        (minutes(6), Some(Outcome::TimedOut), Taken::Late),
    ] {
        let mut desk = Story::new();
        let query = desk.asks(UMA, "tech", "Is it down?");
        let sent = desk.now + sent_after;
        desk.connected = false;
        desk.wait(minutes(30));
        desk.restart();
        desk.wrote_at(sent, ANA, "Yes.");
        assert_eq!((desk.outcome(query), desk.query(query).replies()[0].taken), (outcome, taken));
    }
}

#[test]
fn a_delay_stamp_that_is_not_the_servers_is_not_believed() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.writes_with(
        ANA,
        "Yes.",
        &format!("<delay xmlns='urn:xmpp:delay' from='{ANA}' stamp='2020-01-01T00:00:00Z'/>"),
    );
    assert_eq!(desk.outcome(query), answered_by(ANA));
}

#[test]
fn when_the_model_fails_the_user_is_told_and_their_words_go_to_people() {
    let mut desk = Story::with(|desk| desk.rules.teams.truncate(1));
    desk.writes(UMA, "Is it down?");
    desk.model_ends(UMA, None);
    desk.assert_told(
        UMA,
        "My AI model isn't answering right now.\n\nI've passed your message to the tech team.",
    );
    desk.writes(ANA, "Yes.");
    desk.assert_told(UMA, "\n> Yes.");
    desk.writes(UMA, "Thanks");
    assert_says(&desk.model_sees(UMA, "tool")[0], "Yes.");
}

#[test]
fn when_the_model_fails_after_an_answer_the_user_still_gets_the_answer() {
    let mut desk = Story::new();
    desk.asks(UMA, "tech", "Is it down?");
    desk.writes(ANA, "Yes.");
    desk.model_ends(UMA, None);
    desk.assert_told(UMA, "\n> Yes.");
    assert!(desk.open(UMA).is_empty());
}

#[test]
fn a_faulty_call_is_explained_to_the_model_and_asks_nobody() {
    let mut desk = Story::new();
    desk.writes(UMA, "Is it down?");
    let huge = format!(r#"{{"question": "{}"}}"#, "x".repeat(1 << 20));
    let calls = [
        ("no such tool!", "{}"),
        ("ask_tech_expert", r#"{"question": "#),
        ("ask_tech_expert", r#"{"question": 5}"#),
        ("ask_tech_expert", &huge),
    ];
    for (call, fault) in calls.into_iter().zip([
        "no tool named",
        "not a JSON object",
        "must be a string",
        "over 64 KiB",
    ]) {
        desk.model_calls(UMA, &[call]);
        assert_says(desk.model_sees(UMA, "tool").last().unwrap(), fault);
    }
    assert!(desk.reads(ANA).is_empty() && desk.reads(UMA).is_empty());
}

#[test]
fn a_model_that_loops_is_cut_off_and_the_user_is_told() {
    let mut desk = Story::new();
    desk.writes(UMA, "Is it down?");
    let rounds = (0..100).take_while(|_| {
        desk.model_calls(UMA, &[("ask_tech_expert", r#"{"question": "Down?"}"#), ("ping", "{}")]);
        desk.is_thinking(UMA)
    });
    assert_eq!(rounds.count(), 8);
    assert_eq!(desk.reads(ANA).len(), 1);
    desk.assert_told(UMA, "I tried several steps");
}

#[test]
fn a_model_that_only_asks_again_is_not_called_again_and_the_user_is_told_what_waits() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Down?");
    desk.writes(UMA, "It is the Berlin office.");
    for _ in 0..2 {
        desk.model_calls(UMA, &[("ask_tech_expert", r#"{"question": "Down?"}"#)]);
    }
    assert!(!desk.is_thinking(UMA));
    desk.assert_told(UMA, "Waiting for the tech team");
    desk.answers(ANA, query, "Yes");
    assert!(desk.is_thinking(UMA));
}

#[test]
fn a_timeout_from_before_a_new_conversation_is_told_and_is_no_part_of_it() {
    let mut desk = Story::new();
    desk.asks(UMA, "tech", "Is the VPN down?");
    desk.wait(minutes(6));
    desk.writes(UMA, "!new");
    assert!(!desk.is_thinking(UMA));
    desk.assert_told(UMA, "No person answered");
    desk.writes(UMA, "Hello");
    assert!(desk.model_sees(UMA, "tool").is_empty());
}

#[test]
fn a_models_text_is_cleaned_and_split_so_that_it_can_be_sent() {
    let mut desk = Story::new();
    desk.writes(UMA, "Go on");
    desk.model_says(UMA, &"a\u{8}<&\u{fffe}".repeat(1 << 18));
    let parts = desk.reads(UMA);
    assert!(parts.len() > 1);
    assert_eq!(parts.concat().replace("…\n", ""), "a<&".repeat(1 << 18));
}

#[test]
fn with_the_disk_full_nothing_happens_and_with_room_again_it_all_does() {
    let mut desk = Story::with(|desk| desk.store = handraise_store::Store::in_memory());
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.reads(ANA);
    let (answer, _) = desk.message(ANA, &"Yes. ".repeat(5_000), "");
    let batch = Batch { inputs: desk.events(&answer), ..Batch::default() };
    desk.store.texts("PRAGMA max_page_count = 1");
    assert_says(&desk.try_step(&batch).unwrap_err().to_string(), "full");
    assert!(desk.reads(ANA).is_empty() && !desk.is_thinking(UMA));

    desk.store.texts("PRAGMA max_page_count = 100000");
    desk.try_step(&batch).unwrap();
    assert_eq!(desk.outcome(query), answered_by(ANA));
}

#[test]
fn nothing_is_decided_on_a_damaged_store_and_it_is_not_waited_for() {
    let mut desk = Story::new();
    desk.asks(UMA, "tech", "Is it down?");
    desk.store.texts("DROP TABLE history");
    let (answer, _) = desk.message(ANA, "Yes.", "");
    let batch = Batch { inputs: desk.events(&answer), ..Batch::default() };
    assert_says(&desk.try_step(&batch).unwrap_err().to_string(), "damaged");
    assert!(!desk.is_thinking(ANA) && !desk.is_thinking(UMA));
}

#[test]
fn an_implausible_delay_stamp_is_ignored_whoever_sends_it() {
    for stamp in ["-009999-01-02T02:00:00Z", "1970-01-01T00:00:00Z", "9999-12-30T00:00:00Z"] {
        let mut desk = Story::new();
        let query = desk.asks(UMA, "tech", "Is it down?");
        let delay = format!("<delay xmlns='urn:xmpp:delay' from='example.org' stamp='{stamp}'/>");
        for who in ["eve@elsewhere.example", VIC, ANA] {
            desk.writes_with(who, "Yes.", &delay);
        }
        assert!(desk.is_thinking(VIC));
        assert_eq!(desk.outcome(query), answered_by(ANA), "{stamp}");
    }
}

#[test]
fn no_extreme_time_size_or_number_from_outside_gets_anything_set_aside() {
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        super::extreme_input::play(40, &mut |count| random.usize(..count));
    }
}

#[test]
fn the_open_query_of_a_renamed_team_ends_and_everyone_is_told() {
    let mut desk = Story::new();
    let (tech, sales) =
        (desk.asks(UMA, "tech", "Is it down?"), desk.asks(VIC, "sales", "Discount?"));
    desk.rules.teams[0] = Team::new("it", vec![jid(ANA)]);
    desk.restart();
    assert_eq!(desk.outcome(tech), Some(Outcome::Withdrawn { cause: Withdrawal::Reconfigured }));
    assert_eq!(desk.outcome(sales), None);
    desk.assert_told(UMA, "my set-up has changed");
    desk.assert_told(ANA, "it was withdrawn");
    assert!(!desk.is_thinking(UMA));
}

#[test]
fn stanzas_that_are_nobodys_own_word_get_no_reply_and_no_model_call() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.page(&[ANA, VIC]);
    let forwarded = format!(
        "<forwarded xmlns='urn:xmpp:forward:0'><message xmlns='jabber:client' type='chat' from='{ANA}/pc'><body>Yes</body></message></forwarded>"
    );
    for who in [ANA, VIC] {
        for (kind, children) in [
            ("error", "<body>Yes</body><error type='cancel'/>"),
            ("headline", "<body>Yes</body>"),
            ("nonsense", "<body>Yes</body>"),
            (
                "groupchat",
                "<body>Yes</body><delay xmlns='urn:xmpp:delay' stamp='2020-01-01T00:00:00Z'/>",
            ),
            ("chat", "<received xmlns='urn:xmpp:receipts' id='1'/>"),
            ("chat", "<composing xmlns='http://jabber.org/protocol/chatstates'/>"),
            ("chat", "<body> </body>"),
            ("chat", "<body>Yes</body><agent xmlns='urn:handraise:0'/>"),
            (
                "chat",
                &format!(
                    "<body>Yes</body><received xmlns='urn:xmpp:carbons:2'>{forwarded}</received>"
                ),
            ),
        ] {
            desk.receives(&format!(
                "<message type='{kind}' from='{who}/pc' id='x'>{children}</message>"
            ));
            assert!(desk.stanzas(who).is_empty() && !desk.is_thinking(who), "{kind} {children}");
        }
    }
    assert_eq!(desk.outcome(query), None);
}

/// Answers each message until there is none, and returns how many it wrote.
fn play_bot(desk: &mut Story, who: &str, pause: i64, reply: impl Fn(&str) -> String) -> usize {
    let mut written = 0;
    loop {
        for user in [who, UMA] {
            if desk.is_thinking(user) {
                desk.model_says(user, "Anything else?");
            }
        }
        let heard = desk.reads(who);
        if heard.is_empty() {
            return written;
        }
        for body in heard {
            desk.wait(seconds(pause));
            desk.writes(who, &reply(&body));
            written += 1;
            assert!(written < 1_000, "the exchange goes on for ever");
        }
    }
}

#[test]
fn an_exchange_with_a_bot_as_the_user_dies_out_whether_it_is_fast_or_slow() {
    for (pause, written) in [(0, 61), (3, 601)] {
        let mut desk = Story::new();
        desk.writes(VIC, "Hello");
        assert_eq!(play_bot(&mut desk, VIC, pause, |_| "I am away.".to_owned()), written);
    }
}

#[test]
fn an_exchange_with_a_bot_as_the_expert_dies_out_whatever_it_says() {
    for style in ["I am away.", "1", "0", "ECHO", "CODE", "CODE thanks", "/help"] {
        let mut desk = Story::new();
        let query = desk.asks(UMA, "tech", "Is it down?");
        let reply = |body: &str| style.replace("ECHO", body).replace("CODE", &query.to_string());
        assert!(play_bot(&mut desk, ANA, 0, reply) < 200, "{style}");
        assert!(desk.reads(UMA).len() <= 11, "{style}");
    }
}
