//! Typed text is never lost and never acts, and one gesture does one thing.

use fantoccini::key::Key;
use rustix::process::Signal;
use serde_json::json;

use super::Desk;
use crate::harness::PASSWORD;

async fn with_two_queries() -> Desk {
    let mut desk = Desk::signed_in().await;
    desk.ask("tech: Is the VPN down?").await;
    desk.ask("tech: Is mail down?").await;
    desk.browser.shows("#rows", "Is mail down?").await;
    desk.browser.shows("#timeline", "Asked you").await;
    desk
}

#[tokio::test]
async fn prose_after_a_shortcut_is_typed_and_an_answer_that_is_too_long_blocks_no_other() {
    let Desk { browser, uma, .. } = &mut with_two_queries().await;
    browser.press(&Key::Escape).await;
    browser.shows("#mode", "shortcut").await;
    browser.press("jplease restart it.").await;
    assert_eq!(browser.text("#answer").await, "please restart it.");
    browser.answer("").await;
    assert!(uma.hears("> please restart it.").await.body.contains("Is mail down?"));

    browser.shows("#question", "Is the VPN down?").await;
    browser.type_in("#answer", "x").await;
    browser.run("answer.value = 'x'.repeat(580_000); answer.dispatchEvent(new Event('input', { bubbles: true }))").await;
    browser.click("#send").await;
    browser.shows("#answer-error", "over 64 KiB").await;
    browser.click("#answer").await;
    browser.chord(Key::Control, 'a').await;
    browser.answer("Short.").await;
    uma.hears("> Short.").await;
}

#[tokio::test]
async fn an_option_takes_nothing_from_typed_words_and_a_refused_form_gets_the_focus_back() {
    let mut desk = Desk::signed_in().await;
    desk.ask(&format!("tech: {}", json!({ "question": "Where?", "options": ["EU", "US"] }))).await;
    let form = json!({ "type": "object", "properties": { "euros": { "type": "integer", "maximum": 500 } } });
    desk.ask(&format!("tech: {}", json!({ "question": "How much?", "form": form }))).await;
    let Desk { browser, uma, .. } = &mut desk;
    browser.shows("#options", "EU").await;
    browser.press("2 regions, both").await;
    browser.click("#options input").await;
    browser.click("#send").await;
    browser.shows("#answer-error", "Empty the box").await;
    browser.answer(".").await;
    uma.hears("> 2 regions, both.").await;

    browser.shows("#question", "How much?").await;
    browser.press("900").await;
    browser.chord(Key::Control, Key::Enter.into()).await;
    browser.shows("#answer-error", "500").await;
    browser.press(&format!("{}{}", Key::End, Key::Backspace)).await;
    browser.chord(Key::Control, Key::Enter.into()).await;
    uma.hears("90").await;
}

#[tokio::test]
async fn text_outlasts_a_dialogs_escape_a_switch_of_queries_and_an_answer_taken_back() {
    let desk = with_two_queries().await;
    let browser = &desk.browser;
    browser.click("#pass").await;
    browser.shows("#act-hint", "Nobody else can take this").await;
    browser.press(&format!("Half a note{}", Key::Escape)).await;
    browser.click("#pass").await;
    assert_eq!(browser.text("#act-text").await, "Half a note");
    browser.click("#act-cancel").await;

    browser.click("#take_over").await;
    browser.click("#act-submit").await;
    browser.shows("#hand_back", "Hand back").await;
    browser.type_in("#answer", "Half a line").await;
    browser.type_in("#comment", "Half a comment").await;
    browser.chord(Key::Alt, 'k').await;
    browser.shows("#question", "Is mail down?").await;
    assert_eq!([browser.text("#answer").await, browser.text("#comment").await], ["", ""]);
    browser.chord(Key::Alt, 'j').await;
    browser.shows("#answer", "Half a line").await;
    browser.shows("#comment", "Half a comment").await;

    browser.chord(Key::Alt, 'k').await;
    browser.shows("#question", "Is mail down?").await;
    desk.uma.say("Are you there?").await;
    browser.shows("#toast", "has written").await;
    desk.gateway.pause();
    browser.shows("#connection", "Offline").await;
    browser.answer("Too hasty").await;
    browser.click(".take-back").await;
    browser.shows("#answer", "Too hasty").await;
    desk.gateway.resume();
}

#[tokio::test]
async fn a_sign_in_that_ends_takes_no_keystroke_and_the_next_person_gets_a_clean_page() {
    let mut desk = with_two_queries().await;
    desk.ask("sales: A refund?").await;
    let browser = &desk.browser;
    browser.click("#tab-done").await;
    browser.type_in("#search", "zebra").await;
    browser.type_in("#answer", "Half").await;
    browser.run("return fetch('session', { method: 'DELETE' }).then(() => 0)").await;
    browser.shows("#sign-in", "1 draft").await;
    browser.press(" an answer").await;
    assert_eq!(browser.run("return password.value + jid.value.includes('answer')").await, "false");

    browser.sign_in("sam").await;
    browser.shows("#rows", "A refund?").await;
    assert_eq!(browser.run("return search.value + answer.value").await, "");
    desk.agent.signal(Signal::TERM).await;
    browser.click("#tab-done").await;
    browser.shows("#queue-note", "Cannot search").await;
}

#[tokio::test]
async fn a_double_click_claims_and_retires_nothing_and_two_editors_of_an_answer_lose_no_text() {
    let desk = with_two_queries().await;
    let browser = &desk.browser;
    browser.double_click("#claim").await;
    browser.shows("#company", "You have claimed this").await;
    browser.click("#view-saved").await;
    browser.click("#saved-new").await;
    browser.type_in("#save-question", "Where do I park?").await;
    browser.type_in("#save-answer", "Behind.").await;
    browser.click("#save-submit").await;
    browser.click("#shelf button").await;
    browser.double_click("#retire").await;
    browser.shows("#retire", "Erase it for good").await;

    let edit = "const agent = 'desk@example.org', team = 'tech';
        return it.request(agent, { type: 'shelf', team, text: '', skip: 0 }).then(({ answers: [{ id, question }] }) =>
            it.request(agent, { type: 'save', team, id, wording: { question, answer: 'In front.', expires: EXPIRES } }))";
    let far = browser
        .module("connection/gateway", &edit.replace("EXPIRES", "'9999-12-01T00:00:00Z'"))
        .await;
    assert!(far["told"].as_str().unwrap().contains("up to a year"), "{far}");
    assert_eq!(
        browser.module("connection/gateway", &edit.replace("EXPIRES", "null")).await["done"],
        true
    );
    browser.type_in("#save-answer", " By the bins.").await;
    browser.click("#save-submit").await;
    browser.shows("#save-error", "In front.").await;
    browser.looks_right("save-conflict").await;
    browser.click("#save-submit").await;
    browser.shows("#shelf", "Behind. By the bins.").await;
    browser.click("#view-queue").await;
    browser.shows("#release", "Release").await;
}

#[tokio::test]
async fn an_expert_asks_for_a_draft_leaves_a_note_and_sees_the_users_earlier_query() {
    let mut desk = with_two_queries().await;
    desk.browser.answer("Until noon.").await;
    desk.browser.shows("#question", "Is mail down?").await;
    desk.browser.shows("#earlier", "Until noon.").await;
    desk.uma.hears("> Until noon.").await;
    desk.browser.type_in("#comment", "Second time today").await;
    desk.browser.click("#comment-form button").await;
    desk.browser.shows("#comments", "Second time today").await;

    desk.world.model.will_say("Mail works.");
    let Desk { browser, uma, .. } = &mut desk;
    browser.click("#ask-ai").await;
    browser.shows("#ai-section", "Mail works.").await;
    assert_eq!(browser.text("#answer").await, "");
    browser.looks_right("ai-draft").await;
    browser.click("#ai-insert").await;
    browser.shows("#ai-note", "The AI drafted this").await;
    browser.answer(" Try again.").await;
    uma.hears("> Mail works. Try again.").await;
    assert_eq!(uma.count("Second time").await, 0);
}

#[tokio::test]
async fn on_a_phone_the_queue_comes_first_back_returns_to_it_and_a_double_tap_sends_once() {
    let mut desk = Desk::with(|_| ()).await;
    desk.ask("tech: Is the VPN down?").await;
    desk.ask("tech: Is mail down?").await;
    let Desk { browser, uma, .. } = &mut desk;
    let phone = json!({ "width": 375, "height": 667, "deviceScaleFactor": 2, "mobile": true });
    browser.devtools("Emulation.setDeviceMetricsOverride", phone).await;
    browser.devtools("Emulation.setTouchEmulationEnabled", json!({ "enabled": true })).await;
    browser.try_password("ana", PASSWORD).await;
    let too_small = "return [...document.querySelectorAll('button, select, input:not([type=checkbox])')]
        .filter((own) => own.checkVisibility() && own.offsetHeight < 44).map((own) => own.outerHTML)";
    browser.shows("#rows", "Is mail down?").await;
    assert_eq!(browser.run(too_small).await, json!([]));
    browser.click("#rows button").await;
    browser.shows("#words-first", "tech: Is the VPN down?").await;
    assert_eq!(browser.run(too_small).await, json!([]));
    browser.client.back().await.unwrap();
    browser.click("#rows button").await;

    browser.type_in("#answer", "Yes.").await;
    browser.double_click("#send").await;
    uma.hears("> Yes.").await;
    assert_eq!(browser.text("#act").await, "");
    assert_eq!(uma.count("> Yes.").await, 1);
}
