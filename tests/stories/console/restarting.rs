//! An answer that is sent while the console is down.

use fantoccini::key::Key;
use rustix::process::Signal;

use crate::harness::*;

#[tokio::test]
async fn an_answer_sent_during_a_restart_goes_out_by_itself_or_else_the_form_says_why_it_waits() {
    let (mut world, browser) = tokio::join!(World::new(), Browser::start());
    let listen = format!("127.0.0.1:{}", free_port());
    world.set("web", &format!("listen = '{listen}'"));
    let (first, mut uma) = (world.run().await, world.person("uma").await);
    for question in ["Is the VPN down?", "Is mail down?"] {
        uma.say(&format!("tech: {question}")).await;
        uma.hears("I'm asking").await;
    }
    browser.goto(&format!("http://{listen}/")).await;
    browser.sign_in("ana").await;
    browser.shows("#question", "Is the VPN down?").await;

    first.signal(Signal::TERM).await;
    browser.answer("Yes, until noon.").await;
    browser.shows("#replies", "Not confirmed yet").await;
    let second = world.run().await;
    uma.hears("> Yes, until noon.").await;

    browser.shows("#question", "Is mail down?").await;
    second.kill_9().await;
    browser.answer("Mail is fine.").await;
    world.set_password("ana", "changed").await;
    let _third = world.run().await;
    for _before_and_after_a_reload in 0..2 {
        browser.shows("#sign-in-ended", "no longer accepts your password").await;
        browser.shows("#sign-in-waiting", "1 unsent answer from ana@example.org").await;
        browser.client.refresh().await.unwrap();
    }
    browser.shows("#sign-in-waiting", "Sign in to send the answer.").await;
    browser.looks_right("sign-in-ended").await;
    browser.type_in("#jid", &format!("ana@example.org{}changed{}", Key::Tab, Key::Enter)).await;
    uma.hears("> Mail is fine.").await;
}
