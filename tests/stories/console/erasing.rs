//! What the page still holds after a query was erased, or taken from this person.

use rustix::process::{Signal, kill_process};
use serde_json::json;

use super::{Desk, gateway};
use crate::harness::*;

impl Browser {
    /// Whether the word is anywhere in the page, hidden or not, in its state or in its storage.
    async fn holds(&self, word: &str) -> bool {
        let all = "const typed = [...document.querySelectorAll('textarea')].map((box) => box.value);
            const { queries, loaded } = it.state;
            return JSON.stringify([document.body.textContent, typed, [...queries], loaded, localStorage, sessionStorage])";
        self.module("state", all).await.as_str().unwrap().contains(word)
    }

    async fn lets_go_of(&self, word: &str) {
        let what = format!("the page to hold no {word:?}");
        until(&what, async || (!self.holds(word).await).then_some(())).await;
    }

    async fn open(&self, code: impl std::fmt::Display, question: &str) {
        self.run(&format!("location.hash = 'desk@example.org/{code}'")).await;
        self.shows("#question", question).await;
    }
}

#[tokio::test]
async fn forgetting_empties_an_open_save_dialog_a_closed_dialog_and_a_draft() {
    let mut desk = Desk::signed_in().await;
    let draft = json!({ "question": "Is this right?", "draft": "Your walrus ships today" });
    desk.ask(&format!("tech: {draft}")).await;
    let answered = desk.ask("tech: Is my walrus insured?").await;
    let Desk { browser, uma, .. } = &mut desk;
    browser.shows("#answer", "Your walrus ships today").await;
    browser.type_in("#answer", ", or tomorrow").await;
    browser.click("#follow_up").await;
    browser.type_in("#act-text", "Which walrus?").await;
    browser.click("#act-cancel").await;
    browser.open(answered, "Is my walrus insured?").await;
    browser.click("#reuse").await;
    browser.answer("The walrus is.").await;
    browser.shows("#save-answer", "The walrus is.").await;
    uma.hears("I hear").await;

    uma.say("/forget").await;
    browser.lets_go_of("walrus").await;
    assert_eq!(browser.run("return document.querySelector('dialog[open]')").await, json!(null));
    browser.shows("#nothing", "This query was erased").await;
    browser.looks_right("erased").await;
}

#[tokio::test]
async fn a_console_that_was_offline_drops_what_was_erased_and_keeps_all_other_text() {
    let mut desk = Desk::signed_in().await;
    let done = desk.ask("tech: Is my walrus insured?").await;
    desk.browser.answer("The walrus is.").await;
    desk.uma.hears("I hear").await;
    let drafted = desk.ask("tech: Can my walrus fly?").await;
    let unsent = desk.ask("tech: Can my walrus swim?").await;
    let mut vic = desk.world.person("vic").await;
    let mut others = Vec::new();
    for question in ["Is the VPN down?", "Is mail down?"] {
        vic.say(&format!("tech: {question}")).await;
        others.push(
            vic.hears("I'm asking").await.body.rsplit_once("(query ").unwrap().1[..8].to_owned(),
        );
    }
    let Desk { browser, uma, world, listen, gateway: first, .. } = &mut desk;
    browser.shows("#rows", "Is mail down?").await;
    first.end().await;
    browser.open(drafted, "Can my walrus fly?").await;
    browser.type_in("#answer", "No walrus can").await;
    browser.open(unsent, "Can my walrus swim?").await;
    browser.answer("Any walrus can.").await;
    browser.open(&others[0], "Is the VPN down?").await;
    browser.answer("Until noon.").await;
    browser.open(&others[1], "Is mail down?").await;
    browser.type_in("#answer", "Half an ans").await;
    browser.open(done, "Is my walrus insured?").await;

    // The query with the draft ends meanwhile, so the list of open ones will not have it.
    let in_a_chat = world.person("ana").await;
    in_a_chat.say(&format!("{} Mail is fine.", others[1])).await;
    vic.hears("> Mail is fine.").await;
    uma.say("/forget").await;
    uma.hears("erased").await;
    assert!(browser.holds("walrus").await);
    let _second = gateway(world, listen).await;
    browser.lets_go_of("walrus").await;
    vic.hears("> Until noon.").await;
    browser.open(&others[1], "Is mail down?").await;
    browser.shows("#answer", "Half an ans").await;
}

#[tokio::test]
async fn someone_who_is_removed_from_a_team_keeps_nothing_of_its_queries() {
    let mut desk = Desk::with(|world| world.config = world.config.replace("sam@", "ana@")).await;
    desk.browser.sign_in("ana").await;
    desk.ask("tech: Is my walrus insured?").await;
    desk.browser.answer("The walrus is.").await;
    desk.uma.hears("I hear").await;
    let open = desk.ask("tech: Can my walrus fly?").await;
    let vic = desk.world.person("vic").await;
    vic.say("sales: Can I get a refund?").await;
    let Desk { browser, world, agent, .. } = &desk;
    browser.open(open, "Can my walrus fly?").await;
    browser.type_in("#answer", "No walrus can").await;
    browser.click("#tab-done").await;
    browser.shows("#rows", "Is my walrus insured?").await;

    std::fs::write(world.path("handraise.toml"), world.config.replacen("ana@", "sam@", 1)).unwrap();
    kill_process(agent.pid(), Signal::HUP).unwrap();
    browser.lets_go_of("walrus").await;
    browser.click("#tab-mine").await;
    browser.shows("#rows", "Can I get a refund?").await;
}
