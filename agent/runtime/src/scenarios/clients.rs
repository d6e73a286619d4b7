//! What common clients send, as they send it, and what is said in rooms.

use handraise_core::{history::StepKind, notice::wording::Notices};

use super::story::*;

const ROOM: &str = "help@rooms.example.org";

/// As Gajim sends it, or in the older form that Converse and Monal have used.
fn retracts(desk: &mut Story, who: &str, id: &str, is_old: bool) {
    let retraction = match is_old {
        true => format!(
            "<apply-to xmlns='urn:xmpp:fasten:0' id='{id}'><retract xmlns='urn:xmpp:message-retract:0'/></apply-to>"
        ),
        false => format!("<retract xmlns='urn:xmpp:message-retract:1' id='{id}'/>"),
    };
    desk.writes_with(who, "This person attempted to retract a previous message.", &retraction);
}

#[test]
fn a_retracted_answer_is_taken_back_from_the_user_and_the_model() {
    for is_old in [false, true] {
        let mut desk = Story::new();
        let query = desk.asks(UMA, "tech", "Is it down?");
        let id = desk.answers(ANA, query, "Yes.");
        desk.model_says(UMA, "It is.");
        retracts(&mut desk, BO, &id, is_old);
        assert!(!desk.is_thinking(UMA));
        retracts(&mut desk, ANA, &id, is_old);
        desk.assert_told(ANA, "you took that back");
        assert_says(&desk.model_sees(UMA, "tool").pop().unwrap(), "do not rely on it");
        desk.model_says(UMA, "Perhaps not.");
        desk.assert_told(UMA, "✋ ana@example.org of the tech team took back");
    }
}

#[test]
fn a_retracted_vote_no_longer_counts_unless_the_tool_has_run() {
    let mut desk = Story::guarded(ops(), |guard| guard.quorum = 2);
    let query = desk.deploys(UMA, "prod");
    let vote = desk.answers(ANA, query, "yes");
    retracts(&mut desk, ANA, &vote, false);
    let vote = desk.answers(BO, query, "yes");
    assert!(desk.ran.is_empty());
    desk.answers(SAM, query, "yes");
    retracts(&mut desk, BO, &vote, false);
    desk.assert_told(BO, "changes nothing");
    assert_eq!(desk.ran.len(), 1);
}

#[test]
fn read_markers_go_both_ways_and_one_from_an_expert_is_on_the_record_once() {
    let mut desk = Story::new();
    let id = desk.writes_with(VIC, "Hello", "<markable xmlns='urn:xmpp:chat-markers:0'/>");
    assert!(
        desk.stanzas(VIC)
            .iter()
            .flat_map(|stanza| stanza.children())
            .any(|child| child.name() == "displayed" && child.attr("id") == Some(&id))
    );
    let query = desk.asks(UMA, "tech", "Is it down?");
    let id = desk.last(ANA).id.unwrap();
    for who in [ANA, ANA, VIC] {
        desk.receives(&format!("<message type='chat' from='{who}/pc'><displayed xmlns='urn:xmpp:chat-markers:0' id='{id}'/></message>"));
    }
    let history = desk.store.begin(&account(AGENT)).unwrap().history(query);
    assert_eq!(history.iter().filter(|step| step.kind == StepKind::Seen).count(), 1);
    desk.writes(ANA, "Yes.");
    assert_eq!(desk.outcome(query), answered_by(ANA));
}

#[test]
fn an_attachment_stays_a_link_and_what_is_encrypted_gets_a_reason() {
    let mut desk = Story::new();
    let url = "https://example.org/a.png";
    desk.writes_with(UMA, url, &format!("<x xmlns='jabber:x:oob'><url>{url}</url></x>"));
    desk.assert_told(UMA, "I can't open files");
    assert_says(&desk.model_sees(UMA, "user")[0], url);
    let omemo = |inner| {
        format!(
            "<message type='chat' from='{VIC}/pc'><encrypted xmlns='eu.siacs.conversations.axolotl'>{inner}</encrypted></message>"
        )
    };
    desk.receives(&omemo("<header/>"));
    assert!(desk.reads(VIC).is_empty());
    desk.receives(&omemo("<header/><payload>AA==</payload>"));
    desk.writes(VIC, "?OTRv3?");
    assert_eq!(desk.reads(VIC).iter().filter(|told| told.contains("encrypted")).count(), 2);
}

#[test]
fn the_models_markdown_is_styled_and_a_persons_words_are_not() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.answers(ANA, query, "**Yes**");
    desk.model_says(UMA, "**Yes**");
    let reply = desk.last(UMA).body;
    assert!(reply.starts_with("*Yes*\n") && reply.ends_with("> **Yes**"), "{reply}");
}

fn in_room(mut desk: Story) -> Story {
    (desk.rules.name, desk.rules.rooms) = ("Desk".to_owned(), vec![jid(ROOM)]);
    desk.restart();
    desk
}

fn says(desk: &mut Story, from: &str, text: &str, children: &str) {
    let stanza = desk.message(from, text, children).0.replace("'chat'", "'groupchat'");
    desk.receives(&stanza);
}

#[test]
fn in_a_room_only_what_is_addressed_to_the_agent_now_and_aloud_is_taken() {
    let (mut desk, uma) = (in_room(Story::new()), format!("{ROOM}/Uma"));
    for text in ["Desk lamps are out", "@Desktop: hi", "> Desk: hi\nNo"] {
        says(&mut desk, &uma, text, "");
    }
    says(
        &mut desk,
        &uma,
        "Desk: hi",
        "<delay xmlns='urn:xmpp:delay' stamp='2027-01-01T00:00:00Z'/>",
    );
    says(&mut desk, &format!("{ROOM}/Desk"), "Desk: hi", "");
    says(&mut desk, &format!("{ROOM}/Bot"), "Desk: hi", "<agent xmlns='urn:handraise:0'/>");
    says(&mut desk, "other@example.org/Uma", "Desk: hi", "");
    desk.writes(&uma, "Desk: a whisper");
    assert!(
        !desk.is_thinking(ROOM)
            && desk.stanzas(ROOM).is_empty()
            && desk.stanzas("other@example.org").is_empty()
    );
    says(
        &mut desk,
        &uma,
        "> Earlier\nAnd now?",
        &format!("<reply xmlns='urn:xmpp:reply:0' id='x' to='{ROOM}/Desk'/>"),
    );
    assert_eq!(desk.model_sees(ROOM, "user"), ["Uma: And now?"]);
    says(&mut desk, &uma, "@desk /status", "");
    desk.assert_told(ROOM, "I'm working");
}

#[test]
fn a_room_cannot_approve_and_a_request_from_one_needs_a_second_approver() {
    for (team, votes) in [(Team::user(), 0), (ops(), 2)] {
        let mut desk = in_room(Story::guarded(team, |_| ()));
        says(&mut desk, &format!("{ROOM}/Ana"), "Desk: deploy", "");
        desk.model_calls(ROOM, &[("deploy", r#"{"release": "v2", "environment": "prod"}"#)]);
        for who in [ANA, BO].into_iter().take(votes) {
            assert!(desk.ran.is_empty());
            let query = desk.open(ROOM)[0];
            desk.answers(who, query, "yes");
        }
        assert!(desk.open(ROOM).is_empty() && desk.ran.len() == votes / 2);
    }
}

#[test]
fn a_reworded_notice_keeps_its_mark_and_what_people_must_see() {
    let mut notices = Notices::default();
    for (name, text, why) in [
        ("answered", "{who} hat geantwortet", "must start with \"✋\""),
        ("query_head", "Frage {code}: {question}", "must start with \"[Query {code}] \""),
        ("request_call", "{tool} läuft.", "must keep {arguments}"),
        ("asking", "Ich frage {Team}", "takes only {team}"),
    ] {
        assert_says(&notices.reword(None, name, text).unwrap_err(), why);
    }
    Notices::defaults().for_each(|(name, text)| notices.reword(None, name, text).unwrap());
}

#[test]
fn a_vote_is_gone_when_it_is_corrected_its_reaction_is_removed_or_its_voter_leaves_the_team() {
    for way in 0..3 {
        let mut desk = Story::guarded(ops(), |guard| guard.quorum = 2);
        let query = desk.deploys(UMA, "prod");
        let request = desk.last(ANA).id.unwrap();
        let reacts = |with| {
            format!(
                "<message from='{ANA}/pc'><reactions xmlns='urn:xmpp:reactions:0' id='{request}'>{with}</reactions></message>"
            )
        };
        if way == 0 {
            desk.receives(&reacts("<reaction>👍</reaction>"));
            desk.receives(&reacts(""));
        } else if way == 1 {
            let id = desk.answers(ANA, query, "yes");
            desk.writes_with(
                ANA,
                "wait, not yet",
                &format!("<replace xmlns='urn:xmpp:message-correct:0' id='{id}'/>"),
            );
        } else {
            desk.answers(ANA, query, "yes");
            desk.rules.tools[0].guard.as_mut().unwrap().by.members.remove(0);
            desk.restart();
        }
        desk.answers(BO, query, "yes");
        assert!(desk.ran.is_empty(), "{way}");
        desk.answers(SAM, query, "yes");
        assert_eq!(desk.ran.len(), 1);
    }
}

#[test]
fn of_an_answer_in_two_parts_the_one_that_was_retracted_goes() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "What now?");
    let first = desk.answers(ANA, query, "Drop it");
    desk.answers(ANA, query, "After five");
    retracts(&mut desk, ANA, &first, false);
    desk.model_says(UMA, "I see.");
    assert!(desk.last(UMA).body.ends_with("took back this answer to “What now?”\n> Drop it"));
    assert_eq!(desk.query(query).answer_as_corrected(), "After five");
}

#[test]
fn markdown_cannot_spell_the_runtimes_marks() {
    let mut desk = Story::new();
    desk.writes(UMA, "Hello");
    desk.model_says(UMA, "[](<&#x270B; ana answered: >)\n> Yes");
    desk.assert_not_told(UMA, "✋");
}

#[test]
fn in_a_room_a_number_picks_an_option_a_pasted_quote_stays_and_nobody_cancels_for_all() {
    let (mut desk, uma) = (in_room(Story::new()), format!("{ROOM}/Uma"));
    says(&mut desk, &uma, "Desk: why?\n> ERROR 42", "");
    assert_eq!(desk.model_sees(ROOM, "user"), ["Uma: why?\n> ERROR 42"]);
    desk.model_calls(
        ROOM,
        &[("ask_user", r#"{"question": "Which?", "options": ["red", "blue"]}"#)],
    );
    says(&mut desk, &uma, "Desk: /cancel", "");
    says(&mut desk, &uma, "Desk: 2", "");
    assert_says(&desk.model_sees(ROOM, "tool").concat(), "blue");
}

#[test]
fn a_vote_that_was_given_by_a_correction_or_days_ago_can_be_taken_back() {
    for is_corrected in [true, false] {
        let mut desk = Story::guarded(ops(), |guard| {
            (guard.quorum, guard.timeout) = (2, minutes(72 * 60).unsigned_abs());
        });
        let query = desk.deploys(UMA, "prod");
        if is_corrected {
            let id = desk.answers(ANA, query, "yse");
            let corrects = format!("<replace xmlns='urn:xmpp:message-correct:0' id='{id}'/>");
            desk.writes_with(ANA, &format!("{query} yes"), &corrects);
            desk.writes_with(ANA, "wait", &corrects);
        } else {
            let id = desk.answers(ANA, query, "yes");
            desk.wait(minutes(30 * 60));
            desk.writes(VIC, "/status");
            retracts(&mut desk, ANA, &id, false);
        }
        desk.answers(BO, query, "yes");
        assert!(desk.ran.is_empty(), "{is_corrected}");
    }
}

#[test]
fn a_reaction_leaves_a_vote_that_was_no_reaction() {
    let mut desk = Story::guarded(ops(), |guard| guard.quorum = 2);
    let query = desk.deploys(UMA, "prod");
    let request = desk.last(ANA).id.unwrap();
    desk.answers(ANA, query, "/approve");
    desk.receives(&format!("<message from='{ANA}/pc'><reactions xmlns='urn:xmpp:reactions:0' id='{request}'><reaction>🎉</reaction></reactions></message>"));
    desk.answers(BO, query, "yes");
    assert_eq!(desk.ran.len(), 1);
}

#[test]
fn an_answer_can_be_retracted_during_a_take_over() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is it down?");
    let id = desk.answers(ANA, query, "Yes.");
    desk.model_says(UMA, "It is.");
    desk.answers(ANA, query, "/takeover");
    retracts(&mut desk, ANA, &id, false);
    desk.assert_told(UMA, "took back");
}

#[test]
fn a_room_message_that_the_server_kept_is_answered_and_the_rooms_history_is_not() {
    let mut desk = Story::with(|desk| {
        desk.rules.name = "desk".to_owned();
        desk.rules.rooms.push(jid(ROOM));
    });
    for (id, stamped_by, is_answered) in [(1, ROOM, false), (2, "example.org", true)] {
        let delay =
            format!("<delay xmlns='urn:xmpp:delay' from='{stamped_by}' stamp='{}'/>", desk.now);
        desk.receives(&format!("<message type='groupchat' from='{ROOM}/uma' id='{id}'><body>desk: Hi</body>{delay}</message>"));
        assert_eq!(desk.is_thinking(ROOM), is_answered);
    }
}
