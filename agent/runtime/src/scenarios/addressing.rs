//! What people are called, and which language they are told things in.

use handraise_languages::Language;
use handraise_protocol::console::Request;
use serde_json::Value;

use super::story::*;

fn speaks(desk: &mut Story, who: &str, language: &str) {
    desk.rules.people.entry(jid(who)).or_default().language = Language::of(language);
    desk.reload();
}

fn writes_in(desk: &mut Story, who: &str, language: &str, text: &str) {
    let (stanza, _) = desk.message(who, text, "");
    desk.receives(&stanza.replacen("<message", &format!("<message xml:lang='{language}'"), 1));
}

/// The server answers the agent's request for their vCard.
fn has_vcard(desk: &mut Story, who: &str, name: &str) {
    let request = desk.name_requests.iter().find(|own| own.attr("to") == Some(who));
    let id = request.expect("no request").attr("id").unwrap().to_owned();
    let card = format!("<vCard xmlns='vcard-temp'><FN>{name}</FN></vCard>");
    desk.receives(&format!("<iq type='result' from='{who}' id='{id}'>{card}</iq>"));
}

#[track_caller]
fn assert_has_none_of(text: &str, words: &str) {
    let mut own = text.split(|c: char| !c.is_alphabetic()).map(str::to_lowercase);
    assert_eq!(own.find(|own| words.split(' ').any(|word| word == own)), None, "in {text}");
}

#[test]
fn a_german_expert_and_an_english_user_each_read_only_their_own_language() {
    let mut desk = Story::guarded(Team::new("ops", vec![jid(ANA)]), |guard| guard.sentence = None);
    speaks(&mut desk, ANA, "de");
    let code = desk.asks(UMA, "tech", "VPN?");
    desk.answers(ANA, code, "42");
    desk.model_says(UMA, "42");

    desk.writes(UMA, "v2");
    desk.model_calls(UMA, &[("deploy", r#"{"release": "v2", "environment": "prod"}"#)]);
    let code = desk.open(UMA)[0];
    desk.answers(ANA, code, "Ja, bitte");
    desk.tool_returns("OK");
    desk.model_says(UMA, "OK");

    let code = desk.asks(UMA, "tech", "WLAN?");
    desk.answers(ANA, code, "!takeover");
    desk.writes(ANA, "1");
    desk.writes(UMA, "2");
    desk.writes(ANA, "!handback");
    desk.writes(ANA, "!help");

    let (expert, user) = (desk.reads(ANA).join("\n"), desk.reads(UMA).join("\n"));
    assert_says(&user, "has joined");
    assert_says(&user, "approved “Run deploy?”");
    assert_has_none_of(&expert, "the you your is to and with minutes hours run");
    assert_has_none_of(&user, "die das der sie ihre ist und mit minuten stunden anfrage ausführen");
}

#[test]
fn a_command_beats_the_config_which_beats_the_client_which_beats_the_agent() {
    let mut desk = Story::with(|desk| desk.rules.language = Language::of("fr").unwrap());
    let status = |desk: &mut Story, language: &str| {
        writes_in(desk, UMA, language, "!status");
        desk.last(UMA).body
    };
    let french = status(&mut desk, "tlh");
    assert!(french.starts_with("Rien"), "{french}");
    assert_eq!(status(&mut desk, "de-AT"), "Nichts wartet.");
    speaks(&mut desk, UMA, "fr");
    assert_eq!(status(&mut desk, "de"), french);
    desk.writes(UMA, "/language Klingon");
    desk.assert_told(UMA, "de (Deutsch)");
    desk.writes(UMA, "/language deutsch");
    desk.restart();
    assert_eq!(status(&mut desk, "es"), "Nichts wartet.");
}

#[test]
fn a_browsers_language_counts_for_someone_whose_chat_client_names_none() {
    let mut desk = Story::new();
    let language = Request::Language { language: "de-DE".to_owned(), is_chosen: false };
    desk.requests::<Value>(ANA, language).unwrap();
    desk.asks(UMA, "tech", "VPN?");
    desk.assert_told(ANA, "5 Minuten");
    desk.assert_told(BO, "5 minutes");
}

#[test]
fn decision_words_are_the_approvers_own_and_the_english_ones() {
    for (language, word, runs) in [
        ("de", "ja", 1),
        ("de", "yes", 1),
        ("es", "Sí, gracias", 1),
        ("fr", "oui", 1),
        ("de", "nein", 0),
        ("de", "ja, aber nicht heute", 0),
        ("en", "oui", 0),
    ] {
        let mut desk = Story::guarded(ops(), |_| ());
        speaks(&mut desk, ANA, language);
        let code = desk.deploys(UMA, "prod");
        desk.answers(ANA, code, word);
        assert_eq!(desk.ran.len(), runs, "{word}");
    }
}

#[test]
fn an_operators_wording_holds_for_everyone_unless_their_language_has_its_own() {
    let mut desk = Story::with(|desk| {
        desk.rules.notices.reword(None, "status_idle", "All quiet.").unwrap();
        desk.rules.notices.reword(Language::of("de"), "status_idle", "Alles ruhig.").unwrap();
    });
    for (language, told) in [("fr", "All quiet."), ("de", "Alles ruhig.")] {
        writes_in(&mut desk, UMA, language, "!status");
        desk.assert_told(UMA, told);
    }
}

#[test]
fn a_name_that_its_owner_chose_comes_with_the_address_for_an_approver() {
    let mut desk = Story::guarded(ops(), |_| ());
    desk.writes(UMA, "Hello");
    desk.model_says(UMA, "Hello");
    has_vcard(&mut desk, UMA, "The Boss");
    let code = desk.deploys(UMA, "prod");
    desk.assert_told(ANA, "The Boss (uma@example.org)");
    desk.writes(ANA, "!queue");
    has_vcard(&mut desk, ANA, "Ana Weber");
    desk.answers(ANA, code, "yes");
    assert_says(&desk.reads(UMA).concat(), "✋ Ana Weber approved");

    has_vcard(&mut desk, UMA, "boss@example.org");
    assert_eq!(desk.card(code, ANA).user_name, None);
}

#[test]
fn a_team_that_hides_its_names_shows_none_to_the_user_or_the_model() {
    let mut desk = Story::with(|desk| {
        desk.rules.teams[0].hides_names = true;
        desk.rules.people.entry(jid(ANA)).or_default().name = Some("Ana Weber".to_owned());
    });
    let code = desk.asks(UMA, "tech", "Is it down?");
    desk.answers(ANA, code, "!ask Where?");
    desk.writes(UMA, "Here");
    desk.answers(ANA, code, "Yes.");
    let shown = format!("{:?}", desk.transcript(UMA));
    desk.model_says(UMA, "It is.");
    let code = desk.asks(UMA, "tech", "Why?");
    desk.answers(ANA, code, "!takeover");
    desk.writes(ANA, "A cable.");
    desk.writes(ANA, "!handback");
    let sent = format!("{:?}", desk.stanzas(UMA));
    assert_says(&sent, "The tech team answered");
    assert_says(&sent, "A cable.");
    assert_has_none_of(&format!("{sent} {shown}"), "ana weber");
}
