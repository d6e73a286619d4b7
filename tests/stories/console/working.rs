//! An expert at work: the keyboard, colleagues, and queries that arrive meanwhile.

use fantoccini::key::Key;
use serde_json::json;

use super::Desk;
use crate::harness::*;

#[tokio::test]
async fn the_keyboard_alone_signs_in_claims_asks_back_answers_approves_transfers_and_searches() {
    let mut desk = Desk::with(|world| {
        world.set(
            "tools.restart",
            "description = 'Restart'\ncommand = ['echo', 'Restarted']\napproval = { by = 'tech' }",
        );
        world.set("agents.desk", "tools = ['restart']");
    })
    .await;
    desk.ask("tech: Is the VPN down?").await;
    desk.ask("tech: Can I get a refund?").await;
    desk.world.model.will_call(&[("restart", json!({}))]);
    let (mut vic, mut sam) = (desk.world.person("vic").await, desk.world.person("sam").await);
    vic.say("Restart it").await;
    vic.hears("needs the approval").await;
    let Desk { browser, uma, .. } = &mut desk;
    let (escape, enter, tab) = (Key::Escape, Key::Enter, Key::Tab);

    browser.shows("#sign-in", "Sign in").await;
    browser.press(&format!("ana@example.org{tab}{PASSWORD}{enter}")).await;
    browser.shows("#question", "Is the VPN down?").await;
    browser.press("It is ").await;
    browser.chord(Key::Alt, 'c').await;
    browser.shows("#company", "You have claimed this").await;
    browser.chord(Key::Alt, 'u').await;
    browser.press("Which office?").await;
    browser.chord(Key::Control, enter.into()).await;
    uma.hears("Which office?").await;
    uma.say("Lisbon").await;
    browser.shows("#replies", "Lisbon").await;
    browser.press("down there.").await;
    browser.chord(Key::Control, enter.into()).await;
    uma.hears("> It is down there.").await;

    browser.shows("#question", "Can I get a refund?").await;
    browser.press(&format!("{escape}j")).await;
    browser.shows("#question", "Run restart?").await;
    browser.press(&format!("{escape}y")).await;
    browser.shows("#toast", "Ctrl+Enter presses Approve").await;
    browser.press(&format!(" {enter}")).await;
    assert_eq!(browser.text("#replies").await, "");
    browser.chord(Key::Control, enter.into()).await;
    vic.hears("I hear: Restarted").await;

    browser.shows("#question", "Can I get a refund?").await;
    browser.shows("#timeline", "Asked you").await;
    browser.press(&format!("{escape}t")).await;
    browser.shows("#act-title", "Transfer").await;
    browser.press(&format!("sam{tab}For you")).await;
    browser.chord(Key::Control, enter.into()).await;
    sam.hears("ana@example.org handed it on.\n> For you").await;
    browser.shows("#company", "now with sam").await;

    browser.press(&format!("{escape}w")).await;
    browser.shows("#banner", "You are away").await;
    uma.say("tech: Hello?").await;
    uma.hears("busy or away").await;
    browser.press("?").await;
    browser.shows("#keys", "Transfer").await;
    browser.press(&format!("{escape}/lisbon")).await;
    browser.stops_showing("#rows", "Run restart?").await;
    browser.shows("#rows", "Is the VPN down?").await;
}

#[tokio::test]
async fn of_two_experts_racing_for_a_query_one_wins_and_the_other_is_told_and_keeps_their_words() {
    let both = |world: &mut World| {
        world.config = world.config.replace(r#"["ana@"#, r#"["sam@example.org", "ana@"#)
    };
    let (mut desk, other) = tokio::join!(Desk::with(both), Browser::start());
    other.goto(&format!("http://{}/", desk.listen)).await;
    tokio::join!(desk.browser.sign_in("ana"), other.sign_in("sam"));
    desk.ask("tech: Is the VPN down?").await;
    let browsers = [(&desk.browser, "ana"), (&other, "sam")];
    for (browser, name) in browsers {
        browser.shows("#company", "Also with").await;
        browser.type_in("#answer", &format!("Says {name}.")).await;
    }
    other.shows("#company", "Seen by ana").await;

    // Each presses before the other's doing can reach their page.
    desk.agent.pause();
    tokio::join!(desk.browser.click("#claim"), other.click("#claim"));
    desk.agent.resume();
    for (browser, _) in browsers {
        browser.shows("#company", "claimed this").await;
    }
    let claims = tokio::join!(desk.browser.text("#company"), other.text("#company"));
    assert_ne!(claims.0.starts_with("You"), claims.1.starts_with("You"), "{claims:?}");

    desk.agent.pause();
    tokio::join!(desk.browser.click("#send"), other.click("#send"));
    desk.agent.resume();
    let winner = desk.uma.hears("> Says").await.agent.unwrap().humans[0].by.clone();
    for (browser, name) in browsers {
        let fate = if winner == jid(name) { "The agent got it" } else { "Not passed on" };
        browser.shows("#replies", fate).await;
        browser.shows("#replies", &format!("Says {name}.")).await;
    }
    assert_eq!(desk.uma.count("> Says").await, 1);
}

#[tokio::test]
async fn a_new_query_moves_no_row_under_the_pointer_and_gets_no_keystroke_meant_for_another() {
    let mut desk = Desk::signed_in().await;
    desk.ask("tech: Is the VPN down?").await;
    desk.browser.click("#rows button").await;
    desk.browser.press("Yes").await;
    desk.ask(&format!("tech: {}", json!({ "question": "Is it on fire?", "urgency": "high" })))
        .await;
    let browser = &desk.browser;
    browser.shows("#rows li:nth-child(2)", "Is it on fire?").await;
    browser.press(", it is.").await;
    assert_eq!(browser.text("#answer").await, "Yes, it is.");
    browser.click("#answer").await;
    browser.shows("#rows li:nth-child(1)", "Is it on fire?").await;

    // A key that is pressed in the instant that the next query opens.
    let late_key = "it.onChange(() => { if (question.textContent.includes('fire')) window.dropped ??=
        !answer.dispatchEvent(new InputEvent('beforeinput', { data: 'x', bubbles: true, cancelable: true })) })";
    browser.module("state", late_key).await;
    browser.answer("").await;
    browser.shows("#question", "Is it on fire?").await;
    assert_eq!(browser.run("return window.dropped").await, true);
    // Letters that land outside the box go into it, and are not shortcuts.
    browser.click("#private").await;
    browser.press("No, Owen put it out.").await;
    assert_eq!(browser.text("#answer").await, "No, Owen put it out.");
    browser.answer("").await;
    desk.uma.hears("> Yes, it is.").await;
    assert!(!desk.uma.hears("answered “Is it on fire?”").await.body.contains("\n> No"));
}

#[tokio::test]
async fn under_a_sub_path_a_chats_link_opens_its_query_and_signing_out_ends_the_connection() {
    let listen = format!("127.0.0.1:{}", free_port());
    let proxy = proxy::under_path("/help/desk", listen.clone()).await;
    let (mut world, browser) = tokio::join!(World::new(), Browser::start());
    world.set("web", &format!("listen = '{listen}'\npublic_url = 'http://{}/help/desk'", proxy.0));
    let _agent = world.run().await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    for question in ["Is the VPN down?", "Is mail down?"] {
        uma.say(&format!("tech: {question}")).await;
        uma.hears("I'm asking").await;
    }
    let request = ana.hears("Is mail down?").await.body;
    browser.goto(request.split_whitespace().find(|word| word.starts_with("http")).unwrap()).await;
    browser.sign_in("ana").await;
    browser.shows("#question", "Is mail down?").await;
    browser.answer("No.").await;
    uma.hears("> No.").await;
    let kept = browser.run("return JSON.stringify([localStorage, sessionStorage, document.cookie, password.value])").await;
    assert!(
        !kept.to_string().contains(PASSWORD) && !kept.to_string().contains("handraise-"),
        "{kept}"
    );

    // The check of the password was a connection too.
    let is_console = |stanza: &handraise_xmpp::Element| {
        stanza.attr("from").is_some_and(|from| from.contains("/console"))
    };
    ana.flush().await;
    browser.click("#sign-out").await;
    browser.shows("#sign-in", "Sign in to Handraise").await;
    ana.stanza("the console's leaving", |stanza| {
        is_console(stanza) && stanza.attr("type") == Some("unavailable")
    })
    .await;
}
