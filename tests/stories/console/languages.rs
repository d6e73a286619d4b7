//! Names and languages in the browser.

use serde_json::json;

use super::Desk;
use crate::harness::*;

/// What the page shows holds none of these words, whatever people have typed.
async fn assert_has_no_english(browser: &Browser, state: &str) {
    let labels = "return [...document.querySelectorAll('[aria-label], [placeholder], option')]
        .map((own) => `${own.ariaLabel} ${own.placeholder} ${own.text}`).join(' ')";
    let shown = format!("{} {}", browser.text("body").await, browser.run(labels).await);
    let english = "the you your is to for and with of by answer query user minutes left asked send";
    let mut words = shown.split(|c: char| !c.is_alphabetic()).map(str::to_lowercase);
    assert_eq!(words.find(|own| english.split(' ').any(|word| word == own)), None, "in {shown}");
    browser.looks_right(&format!("german-{state}")).await;
}

#[tokio::test]
async fn a_german_expert_and_an_english_user_get_through_a_question_an_approval_and_a_take_over() {
    let mut desk = Desk::with(|world| {
        world.set("people.'ana@example.org'", "name = 'Ana Weber'\nlanguage = 'de'");
        world.set("teams.tech", "leads = ['ana@example.org']");
        world.set("teams.tech", "time_zone = 'Europe/Berlin'");
        world.set("teams.tech.rota", "start = '2020-01-06 09:00'\neach = '7d'");
        world.set(
            "tools.restart",
            "description = 'Restart'\ncommand = ['echo', 'OK']\napproval = { by = 'tech' }",
        );
        world.set("agents.desk", "name = 'Helpdesk'\ntools = ['restart']");
    })
    .await;
    desk.browser.try_password("ana", PASSWORD).await;
    desk.browser.shows("#connection", "Verbunden").await;
    desk.ask("tech: VPN?").await;
    desk.browser.shows("#question", "VPN?").await;
    desk.browser.shows("#agent", "Helpdesk").await;
    desk.browser.shows("#timeline", "Gefragt").await;
    assert_has_no_english(&desk.browser, "question").await;
    desk.browser.answer("42").await;
    desk.uma.hears("Ana Weber of the tech team answered").await;

    desk.world.model.will_call(&[("restart", json!({}))]);
    desk.uma.say("Restart").await;
    desk.browser.shows("#tool", "restart").await;
    assert_has_no_english(&desk.browser, "approval").await;
    desk.browser.click("#approve").await;
    desk.uma.hears("Ana Weber approved “Run restart?”").await;
    desk.uma.hears("I hear").await;

    desk.ask("tech: WLAN?").await;
    let Desk { browser, uma, .. } = &mut desk;
    browser.shows("#question", "WLAN?").await;
    browser.click("#take_over").await;
    assert_has_no_english(browser, "dialog").await;
    browser.click("#act-submit").await;
    uma.hears("You are now talking to a person").await;
    browser.shows("#hand_back", "KI").await;
    browser.answer("1").await;
    uma.hears("> 1").await;
    assert_has_no_english(browser, "take-over").await;
    browser.click("#hand_back").await;
    browser.shows("#act-hint", "Frage").await;
    browser.click("#act-submit").await;
    uma.hears("has left").await;
    browser.click("#view-lead").await;
    browser.shows("#experts", "Ana Weber").await;
    assert_has_no_english(browser, "lead").await;

    let told: String = uma.messages.iter().map(|message| format!("{} ", message.body)).collect();
    assert!(
        [" die ", " der ", " Sie ", "Anfrage", "ausführen"].iter().all(|word| !told.contains(word)),
        "{told}"
    );
}

#[tokio::test]
async fn the_sign_in_and_web_chat_follow_the_browser_and_an_expert_can_choose_another_language() {
    let (mut world, browser) = tokio::join!(World::new(), Browser::start());
    let url = format!("http://{}/", world.open_to_the_public().await);
    let _agent = world.run().await;
    let french = json!({ "userAgent": "Chromium", "acceptLanguage": "fr-CA,en" });
    browser.devtools("Emulation.setUserAgentOverride", french).await;
    browser.goto(&format!("{url}chat/desk")).await;
    let chat = Widget(&browser);
    chat.shows("textarea", "").await;
    chat.write("tech: VPN?").await;
    chat.shows(".log", "équipe tech").await;
    browser.looks_right("french-chat").await;

    browser.goto(&url).await;
    browser.try_password("ana", "wrong").await;
    browser.shows("#sign-in-error", "mot de passe").await;
    browser.try_password("ana", PASSWORD).await;
    browser.shows("#connection", "Connecté").await;
    browser.click("#help").await;
    browser.click("#language [value=es]").await;
    browser.shows("#connection", "Conectado").await;
    world.person("ana").await.hears("VPN?").await;
}
