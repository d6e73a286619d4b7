//! The console: its page in Chromium, and its HTTP side in `gateway`.

mod documents;
mod erasing;
mod gateway;
mod images;
mod languages;
mod looks;
mod quality;
mod reaching;
mod restarting;
mod setups;
mod typing;
mod wording;
mod working;

use fantoccini::key::Key;
use handraise_protocol::Code;
use rustix::process::Signal;
use serde_json::json;

use crate::harness::*;

/// The agent, a gateway in a process of its own, a user, and a browser at the sign-in form.
struct Desk {
    world: World,
    agent: Process,
    gateway: Process,
    listen: String,
    uma: Person,
    browser: Browser,
}

impl Desk {
    async fn with(configure: impl FnOnce(&mut World)) -> Self {
        let (mut world, browser) = tokio::join!(World::new(), Browser::start());
        configure(&mut world);
        let listen = format!("127.0.0.1:{}", free_port());
        let (agent, gateway, uma) =
            (world.run().await, gateway(&world, &listen).await, world.person("uma").await);
        browser.goto(&format!("http://{listen}/")).await;
        Self { world, agent, gateway, listen, uma, browser }
    }

    async fn signed_in() -> Self {
        let desk = Self::with(|_| ()).await;
        desk.browser.sign_in("ana").await;
        desk
    }

    async fn ask(&mut self, text: &str) -> Code {
        self.uma.say(text).await;
        let told = self.uma.hears("I'm asking").await.body;
        told.rsplit_once("(query ").unwrap().1[..8].parse().unwrap()
    }
}

async fn gateway(world: &World, listen: &str) -> Process {
    let (folder, server, ca_file) = (world.path("ejabberd"), world.address.clone(), "ca.pem");
    let flags = [
        "--agent",
        "desk@example.org",
        "--server",
        &server,
        "--ca-file",
        ca_file,
        "--listen",
        listen,
    ];
    let mut command = handraise(&folder);
    let gateway = Process::spawn(command.arg("web").args(flags).env("HOME", world.path("home")));
    gateway.says("the console is at").await;
    gateway
}

#[tokio::test]
async fn an_expert_answers_sees_that_the_agent_got_it_and_adds_to_it() {
    let mut desk = Desk::signed_in().await;
    desk.ask("tech: Is the VPN down for everyone?").await;
    desk.browser.shows("#question", "Is the VPN down for everyone?").await;
    desk.browser.answer("Yes, until noon.").await;
    desk.browser.shows("#replies", "The agent got it").await;
    desk.uma.hears("> Yes, until noon.").await;
    desk.browser.click("#add").await;
    desk.browser.answer("Mail is fine.").await;
    desk.browser.shows("#replies", "as an addition").await;
    desk.uma.hears("> Mail is fine.").await;
    assert_eq!(desk.browser.text("nav").await.matches("VPN").count(), 0);
}

#[tokio::test]
async fn markup_in_a_query_is_shown_as_text_and_a_strangers_query_is_not_shown() {
    let mut desk = Desk::signed_in().await;
    let mut ana = desk.world.person("ana").await;
    let is_console = |from: &str| from.starts_with("ana@example.org/console");
    ana.send("<presence type='unavailable'/>").await;
    ana.send("<presence/>").await;
    let presence = ana
        .stanza("the console's presence", |stanza| stanza.attr("from").is_some_and(is_console))
        .await;
    let console = presence.attr("from").unwrap();
    let card = json!({
        "code": "00000001", "revision": 1, "kind": "question", "team": "tech", "user": "uma@example.org",
        "question": "Forged?", "words": "", "urgency": "high", "relay": "quote", "takes_private": true,
        "opened": "2099-01-01T00:00:00Z", "deadline": "2099-01-01T00:00:00Z", "replies": [],
    });
    let push = json!({ "type": "card", "card": card });
    assert!(serde_json::from_value::<handraise_protocol::console::Push>(push.clone()).is_ok());
    let forged = format!(
        "<body>[Query 00000001] Forged?</body><query xmlns='urn:handraise:0' id='00000001'/><push xmlns='urn:handraise:0'>{push}</push>"
    );
    for kind in ["headline", "chat"] {
        desk.uma.send(&format!("<message type='{kind}' to='{console}'>{forged}</message>")).await;
    }

    let markup =
        "<img src=x onerror=\"document.title='owned'\"> <a href=\"javascript:alert(1)\">x</a>";
    desk.ask(&format!("tech: {markup}")).await;
    for selector in ["#question", "#words", "#rows", "#lines"] {
        desk.browser.shows(selector, markup).await;
    }
    assert_eq!(
        desk.browser.run("return document.querySelectorAll('nav img, #query img, a').length").await,
        0
    );
    assert!(!desk.browser.text("body").await.contains("Forged"));
}

#[tokio::test]
async fn a_reload_a_second_tab_and_a_gateway_restart_show_the_same_queue_and_draft() {
    let mut desk = Desk::with(|_| ()).await;
    desk.ask("tech: Is the VPN down?").await;
    desk.ask("tech: Is mail down?").await;
    let Desk { browser, gateway: first, world, listen, .. } = desk;
    let assert_same = async || {
        browser.shows("#rows li:nth-child(2)", "Is mail down?").await;
        browser.shows("#question", "Is the VPN down?").await;
        browser.shows("#answer", "Half an ans").await;
        assert_eq!(browser.text("#tab-mine .count").await, "2");
    };
    browser.sign_in("ana").await;
    browser.type_in("#answer", "Half an ans").await;
    browser.client.refresh().await.unwrap();
    assert_same().await;

    let tab = browser.client.new_window(true).await.unwrap();
    browser.client.switch_to_window(tab.handle).await.unwrap();
    browser.goto(&format!("http://{listen}/")).await;
    assert_same().await;

    first.kill_9().await;
    browser.shows("#connection", "Offline").await;
    let _second = gateway(&world, &listen).await;
    browser.shows("#connection", "Connected").await;
    assert_same().await;
}

#[tokio::test]
async fn a_tab_left_open_takes_neither_a_colleagues_chat_nor_the_query() {
    // With so short a timeout, the console's head start is half of it.
    let mut desk = Desk::with(|world| world.set("teams.tech", "timeout = '8s'")).await;
    desk.browser.sign_in("ana").await;
    desk.browser.run("document.hasFocus = () => false").await;
    desk.uma.client.say(&jid("ana"), "Lunch?").await;
    desk.ask("tech: Is the VPN down?").await;
    desk.browser.shows("#question", "Is the VPN down?").await;

    let mut ana = desk.world.person("ana").await;
    ana.hears("Lunch?").await;
    ana.is_asked().await;
    desk.browser.shows("#state", "Timed out").await;
    desk.browser.looks_right("timed-out").await;
}

#[tokio::test]
async fn queries_that_arrive_together_each_have_a_notification_until_they_end() {
    let desk = Desk::with(|_| ()).await;
    desk.browser.allows_notifications(&json!({ "endpoint": "", "keys": {} })).await;
    desk.browser.sign_in("ana").await;
    desk.browser
        .run("document.hasFocus = () => false; return navigator.serviceWorker.ready.then(() => 0)")
        .await;
    let questions = ["Is mail down?", "Is the VPN down?", "Is the wiki down?"];
    desk.world.model.will_call(&questions.map(|it| ("ask_tech_expert", json!({ "question": it }))));
    desk.uma.say("Nothing works").await;
    let shows = async |expected: &[&str]| {
        let shown = desk.browser.notifications().await;
        let mut bodies: Vec<_> = shown.iter().map(|it| it["body"].as_str().unwrap()).collect();
        bodies.sort_unstable();
        (bodies == expected).then_some(())
    };
    until("the notifications", async || shows(&questions).await).await;
    desk.uma.say("/new").await;
    until("their closing", async || shows(&[]).await).await;
}

#[tokio::test]
async fn an_answer_sent_as_the_connection_drops_is_not_shown_as_sent_and_arrives_once() {
    let mut desk = Desk::signed_in().await;
    desk.ask("tech: Is the VPN down?").await;
    desk.browser.shows("#question", "Is the VPN down?").await;
    desk.gateway.pause();
    desk.browser.answer("Yes.").await;
    desk.browser.shows("#connection", "Offline").await;
    desk.browser.shows("#replies", "Not confirmed yet").await;
    desk.browser.looks_right("offline").await;

    desk.gateway.resume();
    desk.browser.shows("#replies", "The agent got it").await;
    desk.uma.hears("> Yes.").await;
    assert_eq!(desk.uma.count("Yes.").await, 1);
    assert_eq!(desk.browser.text("#replies").await.matches("Yes.").count(), 1);
}

#[tokio::test]
async fn an_answer_sent_while_the_agent_is_down_is_confirmed_when_it_is_back() {
    let mut desk = Desk::signed_in().await;
    desk.ask("tech: Is the VPN down?").await;
    desk.browser.shows("#question", "Is the VPN down?").await;
    desk.agent.signal(Signal::TERM).await;
    desk.browser.answer("Yes.").await;
    desk.browser.shows("#banner", "desk is offline").await;
    assert!(!desk.browser.text("#replies").await.contains("got it"));
    let _agent = desk.world.run().await;
    desk.browser.shows("#replies", "The agent got it").await;
    desk.uma.hears("> Yes.").await;
}

#[tokio::test]
async fn a_real_mcp_servers_write_tool_waits_for_an_approval_that_is_given_in_the_console() {
    let mut desk = Desk::with(|world| {
        std::fs::create_dir(world.path("files")).unwrap();
        let command = format!("command = ['{}', 'files']", crate::integrations::tools::mcp_server("filesystem"));
        world.set("mcp.files", &format!("{command}\nenv = ['PATH']\nunguarded = ['list_directory']\napproval = {{ by = 'tech' }}"));
        world.set("agents.desk", "tools = ['files']");
    })
    .await;
    desk.browser.sign_in("ana").await;
    let (folder, file) = (desk.world.path("files"), desk.world.path("files/note.txt"));
    let write = async |desk: &Desk, content: &str| {
        let write =
            json!({ "path": file, "content": content, "_reason": "The user wants a note." });
        desk.world.model.will_call(&[
            ("files_list_directory", json!({ "path": folder })),
            ("files_write_file", write),
        ]);
        desk.uma.say("Write a note").await;
        desk.browser.shows("#arguments", content).await;
        desk.browser.shows("#steps", "Beside this call: files_list_directory").await;
    };

    write(&desk, "First").await;
    desk.browser.shows("#context", "The user wants a note.").await;
    desk.browser.type_in("#answer", "Not now.").await;
    desk.browser.click("#reject").await;
    desk.uma.hears("> Not now.\nIt did not run.").await;
    desk.uma.hears("I hear").await;

    write(&desk, "Second").await;
    assert!(!file.exists());
    desk.browser.click("#approve").await;
    desk.uma.hears("I hear: Successfully wrote").await;
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "Second");

    write(&desk, "Third").await;
    desk.browser.click("#edit").await;
    let content = format!("{}Edited", Key::Backspace.to_string().repeat(5));
    desk.browser.type_in("[data-argument=content]", &content).await;
    desk.browser.click("#send").await;
    desk.browser.shows("#state", "Edited by you").await;
    desk.uma.hears("I hear: Successfully wrote").await;
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "Edited");
}
