//! What an expert's words mean, and what the page promises about them.

use fantoccini::key::Key;
use serde_json::json;

use super::Desk;

#[tokio::test]
async fn words_that_are_shorthand_in_a_chat_go_out_as_written() {
    let mut desk = Desk::signed_in().await;
    let draft = json!({ "question": "What is its status?", "draft": "Pending" });
    desk.ask(&format!("tech: {draft}")).await;
    desk.browser.shows("#answer", "Pending").await;
    desk.browser.answer(&format!("{}Approved", Key::Backspace.to_string().repeat(7))).await;
    desk.uma.hears("> Approved").await;

    let selection = json!({ "question": "How many?", "options": ["None", "A dozen"] });
    desk.ask(&format!("tech: {selection}")).await;
    desk.browser.shows("#question", "How many?").await;
    desk.browser.answer("2").await;
    desk.uma.hears("> 2").await;

    desk.ask("tech: How do I hide an answer?").await;
    let browser = &desk.browser;
    browser.shows("#question", "How do I hide an answer?").await;
    browser.click("#private").await;
    browser.shows("#audience", "not quoted, but the AI may use or paraphrase them").await;
    browser.looks_right("private").await;
    browser.click("#private").await;
    browser.answer("/private is the command.").await;
    browser.shows("#answer-error", "Not sent: /private does nothing here").await;
    assert_eq!(browser.text("#replies").await, "");
    // The agent's own tests cover when it sets this. The page renders before the next microtask.
    let when_full = "for (const agent of it.state.agents.values()) agent.offline_store_full = true;
        it.changed(); return Promise.resolve().then(() => note.innerText)";
    let note = browser.module("state", when_full).await.to_string();
    assert!(note.contains("no room for more offline messages"), "{note}");
    browser.looks_right("warnings").await;
    browser.click("#send").await;
    desk.uma.hears("> /private is the command.").await;
}

#[tokio::test]
async fn the_editor_offers_only_what_may_be_edited_and_the_query_then_says_who_changed_what() {
    let mut desk = Desk::with(|world| {
        let parameters = "parameters = { type = 'object', properties = { amount = { type = 'number' }, note = { type = 'string' } } }";
        for (tool, editable) in [("refund", "['note']"), ("credit", "false")] {
            let approval = format!("approval = {{ by = 'tech', editable = {editable} }}");
            let keys = format!("description = 'Pay'\ncommand = ['cat']\n{parameters}\n{approval}");
            world.set(&format!("tools.{tool}"), &keys);
        }
        world.set("agents.desk", "tools = ['refund', 'credit']");
    })
    .await;
    let Desk { browser, uma, world, .. } = &mut desk;
    browser.sign_in("ana").await;
    world.model.will_call(&[("refund", json!({ "amount": 10, "note": "Late" }))]);
    uma.say("Refund me").await;
    browser.click("#edit").await;
    browser.shows("#fields", "This cannot be changed.").await;
    let enabled = "return [...document.querySelectorAll('[data-argument]:enabled')].map((box) => box.dataset.argument)";
    assert_eq!(browser.run(enabled).await, json!(["note"]));
    browser.type_in("[data-argument=note]", " delivery").await;
    browser.looks_right("edit-limited").await;
    browser.click("#send").await;
    uma.hears("I hear").await;
    browser.shows("#edited-title", "WHAT YOU CHANGED").await;
    browser.shows("#edited ins", "Late delivery").await;
    browser.looks_right("edited").await;

    world.model.will_call(&[("credit", json!({ "amount": 5 }))]);
    uma.say("Credit me").await;
    browser.shows("#question", "credit").await;
    browser.shows("#approve", "Approve").await;
    assert_eq!([browser.text("#edit").await, browser.text("#edited").await], ["", ""]);
}
