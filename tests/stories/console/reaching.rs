//! An expert with no tab open is reached by mail and by push.

use std::fs;

use fantoccini::key::Key;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::harness::*;

/// Starts a mail server or a push service, and gives what it says of itself.
async fn inbox(world: &World, kind: &str, port: u16) -> (Process, Value) {
    let root = env!("CARGO_MANIFEST_DIR");
    let mut command = Command::new(format!("{root}/target/python/bin/python"));
    command.args([&format!("{root}/tests/inboxes.py"), kind, &port.to_string()]);
    let inbox = Process::spawn(command.current_dir(world.folder.path()));
    let ready = received(&inbox, "ready").await;
    (inbox, ready)
}

async fn received(inbox: &Process, part: &str) -> Value {
    serde_json::from_str(&inbox.says(part).await).unwrap()
}

fn link_in(mail: &Value) -> String {
    let mut words = mail["body"].as_str().unwrap().split_whitespace();
    words.find(|word| word.starts_with("http://")).unwrap().to_owned()
}

/// Ana and Sam are on the tech team, and have mail addresses. Gives the console's address too.
async fn world_with_mail(port: u16) -> (World, String) {
    let mut world = World::new().await;
    let url = format!("http://{}/", world.open_to_the_public().await);
    world.config = world.config.replace(r#"["ana@"#, r#"["sam@example.org", "ana@"#);
    world.set("web", &format!("public_url = '{url}'"));
    world.set(
        "email",
        &format!("server = 'smtp://127.0.0.1:{port}'\nfrom = 'Help desk <desk@example.org>'"),
    );
    world.set("teams.tech", "email_after = '2m'");
    world.set("people.'ana@example.org'", "name = 'Ana Weber'\nemail = 'ana@mail.example'");
    world.set("people.'sam@example.org'", "language = 'de'\nemail = 'sam@mail.example'");
    (world, url)
}

/// The status with which a link takes an answer.
async fn answers_by(link: &str, text: &str) -> u16 {
    let request = http().post(link).header("content-type", "application/x-www-form-urlencoded");
    let request = request.header("origin", link.split("/answer/").next().unwrap());
    request.body(format!("id={text}&do=answer&text={text}")).send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn an_offline_expert_answers_from_a_mail_across_kills_and_a_mail_server_that_is_down() {
    let port = free_port();
    let ((mut world, _), browser) = tokio::join!(world_with_mail(port), Browser::start());
    let (agent, mut uma) = (world.run().await, world.person("uma").await);
    uma.say("tech: Is the café's <b>VPN</b> down?\nBcc: eve@mail.example").await;
    uma.hears("I'm asking").await;
    agent.says("has failed for now").await;
    agent.kill_9().await;

    let (inbox, _) = inbox(&world, "mail", port).await;
    let agent = world.run().await;
    let (anas, sams) = (received(&inbox, "ana@mail").await, received(&inbox, "sam@mail").await);
    assert_eq!(anas["to"], json!(["ana@mail.example"]));
    assert_eq!(anas["headers"]["subject"], "A question for the tech team");
    assert!(!anas["headers"].to_string().contains("eve@"), "{anas}");
    assert!(sams["headers"]["subject"].as_str().unwrap().contains("Frage"), "{sams}");
    let (link, sams_link) = (link_in(&anas), link_in(&sams));
    browser.goto(&link).await;
    browser.shows("main", "Is the café's <b>VPN</b> down?").await;
    browser.looks_right("link").await;

    // Sam leaves the team. His link is then as worthless as one that was altered.
    agent.kill_9().await;
    world.config = world.config.replace(r#""sam@example.org", "#, "");
    let _agent = world.run().await;
    until("the gateway", async || {
        http().get(&link).send().await.is_ok_and(|page| page.status() == 200).then_some(())
    })
    .await;
    uma.say("tech: Is mail down?").await;
    let second = link_in(&received(&inbox, "Is mail down?").await);
    let (start, token) = link.rsplit_once('/').unwrap();
    let altered = format!("{start}/{}", token.chars().rev().collect::<String>());
    let of_another_query = format!("{}/{token}", second.rsplit_once('/').unwrap().0);
    for refused in [&sams_link, &altered, &of_another_query] {
        assert_eq!(answers_by(refused, "Forged").await, 404, "{refused}");
    }

    browser.type_in("textarea", "Yes, until noon.").await;
    browser.click("[value=answer]").await;
    browser.shows("#told", "The agent has got it").await;
    browser.looks_right("link-answered").await;
    let told = uma.hears("> Yes, until noon.").await;
    assert!(told.body.contains("Ana Weber"), "{}", told.body);
    assert_eq!(answers_by(&link, "Stale").await, 404);
    browser.goto(&link).await;
    browser.shows("h1", "This link no longer works").await;
    browser.looks_right("link-refused").await;
    assert_eq!(uma.count("Forged").await + uma.count("Stale").await, 0);
}

#[tokio::test]
async fn a_visitor_confirms_their_address_and_is_mailed_the_answer() {
    let port = free_port();
    let ((world, url), browser) = tokio::join!(world_with_mail(port), Browser::start());
    let ((inbox, _), _agent) = (inbox(&world, "mail", port).await, world.run().await);
    let (chat, mut sam) = (Widget(&browser), world.person("sam").await);
    browser.goto(&format!("{url}chat/desk")).await;
    chat.shows("textarea", "").await;
    chat.write("sales: Can I get a refund?").await;
    chat.press("Mail me the answer").await;
    browser.press(&format!("me@mail.example{}", Key::Enter)).await;
    let mail = received(&inbox, "Your code is").await;
    chat.shows(".mail", "Confirm").await;
    browser.looks_right("chat-mail").await;
    chat.run("root.querySelector('.mail input').focus()").await;
    let code = &mail["body"].as_str().unwrap()["Your code is ".len()..][..6];
    browser.press(&format!("{code}{}", Key::Enter)).await;
    chat.shows(".log", "you can close this page").await;
    browser.goto("about:blank").await;

    let code = sam.hears("Can I get a refund?").await.agent.unwrap().query.unwrap().code;
    sam.say(&format!("{code} Yes, in full.")).await;
    assert_eq!(received(&inbox, "Yes, in full.").await["to"], json!(["me@mail.example"]));
}

#[tokio::test]
async fn a_push_outlasts_a_kill_9_and_shows_a_notification_with_the_console_closed() {
    let port = free_port();
    let (mut world, browser) = tokio::join!(World::new(), Browser::start());
    let url = format!("http://{}/", world.open_to_the_public().await);
    world.set("push", &format!("services = ['http://127.0.0.1:{port}']"));
    let ((service, subscription), agent) = (inbox(&world, "push", port).await, world.run().await);
    browser.goto(&url).await;
    browser.allows_notifications(&subscription).await;
    browser.sign_in("ana").await;
    let store = rusqlite::Connection::open(world.path("handraise.db")).unwrap();
    let is_kept = "SELECT 1 FROM people WHERE record LIKE '%/push/1%'";
    until("the device", async || store.query_row(is_kept, [], |_| Ok(())).ok()).await;
    let key = browser.run("return window.pushKey").await;
    browser.goto("about:blank").await;

    fs::write(world.path("push-is-down"), "").unwrap();
    let uma = world.person("uma").await;
    uma.say("tech: Is the café's VPN down?").await;
    service.says("refused").await;
    agent.kill_9().await;
    fs::remove_file(world.path("push-is-down")).unwrap();
    let _agent = world.run().await;
    let push = received(&service, "payload").await;
    assert_eq!(push["sender"], key);
    assert_eq!(push["claims"]["aud"], format!("http://127.0.0.1:{port}"));

    // The test carries the push the last step, from the service to the browser. It does so again
    // each time that it looks, since reading the list can make Chromium lose track of a new one.
    browser.goto(&format!("{url}manifest.json")).await;
    browser.devtools("ServiceWorker.enable", json!({})).await;
    let data = push["payload"].to_string();
    let message = json!({ "origin": url, "registrationId": "0", "data": data });
    let shown = until("a notification", async || {
        browser.devtools("ServiceWorker.deliverPushMessage", message.clone()).await;
        browser.notifications().await.pop()
    })
    .await;
    assert_eq!(shown["title"], "A question for the tech team");
    assert_eq!(shown["body"], "Is the café's VPN down?");
    browser.goto(&format!("{url}#{}", shown["tag"].as_str().unwrap())).await;
    browser.shows("#question", "Is the café's VPN down?").await;
    let installing = browser.devtools("Page.getAppManifest", json!({})).await;
    assert_eq!(installing["errors"], json!([]));
    assert_eq!(installing["manifest"]["display"], "kStandalone");
}

#[tokio::test]
async fn doctor_checks_each_channel() {
    let [mail, push] = [free_port(), free_port()];
    let (mut world, _) = world_with_mail(mail).await;
    world.set("push", &format!("services = ['http://127.0.0.1:{push}']"));
    world.set("teams.tech", "time_zone = 'Europe/Berlin'");
    world.set("teams.tech.rota", "start = '2020-01-06 09:00'\neach = '7d'");
    let (_, said) = world.spawn(&["doctor"]).exit().await;
    for part in ["under [email]", "under [push]", "it is the shift of"] {
        assert!(said.contains(part), "{part} in {said}");
    }
    let _inboxes = (inbox(&world, "mail", mail).await, inbox(&world, "push", push).await);
    let (_, said) = world.spawn(&["doctor"]).exit().await;
    assert!(said.contains("it lets Handraise in") && !said.contains("under [push]"), "{said}");
}
