//! Web chat, in a browser and on its socket.

use std::fs;

use axum::{Router, response::Html, routing::get};
use fantoccini::key::Key;
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::harness::*;

#[tokio::test]
async fn a_customer_chats_on_a_shops_page_by_keyboard_leaves_finds_the_answer_and_erases_it() {
    let (mut world, shop) = (World::new().await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (address, site) = (
        world.use_outside_example().await,
        format!("http://localhost:{}", shop.local_addr().unwrap().port()),
    );
    world.config = world.config.replace("http://localhost:8000", &site);
    fs::create_dir(world.path("handbook")).unwrap();
    fs::write(
        world.path("handbook/returns.md"),
        "# Returns\nYou can return something within 30 days.",
    )
    .unwrap();
    world.set("documents.handbook", "path = 'handbook'\nurl = 'https://wiki.example.org/'");
    world.set("agents.desk", "documents = ['handbook']\ntools = ['cancel']");
    world.set("tools.cancel", "description = 'd'\ncommand = ['sh', '-c', 'echo Cancelled for $HANDRAISE_USER_VERIFIED']\napproval = { by = 'user', template = 'Cancel your order?' }\nparameters = { type = 'object' }");
    let page =
        fs::read_to_string(world.path("shop.html")).unwrap().replace("127.0.0.1:8080", &address);
    tokio::spawn(axum::serve(shop, Router::new().route("/", get(Html(page)))).into_future());
    let (agent, mut ana, browser) =
        (world.run().await, world.person("ana").await, Browser::start().await);
    let chat = Widget(&browser);
    agent.says("(files: 1").await;

    browser.goto(&site).await;
    chat.press("Open the chat").await;
    chat.shows(".offers", "Where is my order?").await;
    browser.looks_right("chat-welcome").await;
    world.model.will_call(&[("search_handbook", json!({ "query": "How do I return something?" }))]);
    world
        .model
        .will_say("You have **30 days** [1]:\n- Pack it\n- Send it <img src=x onerror=alert(1)>");
    chat.press("How do I return").await;
    chat.shows(".ai strong", "30 days").await;
    chat.shows(".ai li", "<img src=x").await;
    chat.shows(".sources a[href^='https://wiki.example.org/returns.md']", "Returns").await;

    world.model.will_call(&[(
        "ask_user",
        json!({ "question": "Which order?", "options": ["The lamp", "The desk"] }),
    )]);
    world.model.will_call(&[("cancel", json!({ "order": "The desk" }))]);
    chat.write("Cancel my order").await;
    chat.shows("fieldset", "The lamp").await;
    browser.looks_right("chat-options").await;
    chat.press("The desk").await;
    chat.shows("pre", r#""order": "The desk""#).await;
    browser.looks_right("chat-confirm").await;
    chat.press("Confirm").await;
    chat.shows(".ai", "Cancelled for false").await;

    chat.run(
        "const canvas = Object.assign(document.createElement('canvas'), { width: 3000, height: 2000 });
         const context = canvas.getContext('2d');
         for (let at = 0; at < 20000; at++) { context.fillStyle = `hsl(${at * 47} 70% 60%)`; context.fillRect(at * 131 % 3000, at * 71 % 2000, 40, 40); }
         canvas.toBlob((blob) => {
             const [files, picker] = [new DataTransfer(), root.querySelector('[type=file]')];
             files.items.add(new File([blob], 'photo.png'));
             picker.files = files.files;
             picker.dispatchEvent(new Event('change'));
         })",
    )
    .await;
    chat.shows(".notice", "I can't see images").await;
    agent.kill_9().await;
    chat.write("tech: Is my desk broken?").await;
    chat.shows(".waits", "Your message will be sent").await;
    let _agent = world.run().await;
    chat.shows(".waits", "Asking the tech team · up to 5 min").await;
    browser.looks_right("chat-waiting").await;

    browser.goto("about:blank").await;
    ana.hears("Is my desk broken?").await;
    world.model.will_say("Good news: a new desk is on its way.");
    ana.answer("It is, and we will send a new one.").await;
    ana.hears("I took").await;
    browser.goto(&site).await;
    chat.press("Open the chat, ").await;
    chat.shows(".person .speaker", "Ana Weber").await;
    chat.shows(".person .bubble", "we will send a new one").await;
    until("the image", async || {
        (chat.run("return root.querySelector('img').naturalWidth > 500").await == true)
            .then_some(())
    })
    .await;
    ana.answer("!takeover").await;
    chat.shows("header", "You are talking to Ana Weber").await;
    ana.say("Is there anything else?").await;
    chat.shows(".person", "Is there anything else?").await;
    browser.looks_right("chat-answered").await;

    chat.press("Erase this conversation").await;
    chat.run("root.querySelector('.danger').click()").await;
    chat.shows(".problem", "has been erased").await;
    until("an empty chat", async || {
        (chat.run("return root.querySelector('.log').children.length").await == 0).then_some(())
    })
    .await;
    assert!(!world.spawn(&["queries"]).exit().await.1.contains("broken"));
}

#[tokio::test]
async fn the_chats_own_page_keeps_its_visitor_and_cannot_reach_a_console_in_the_same_browser() {
    let mut world = World::new().await;
    let address = world.open_to_the_public().await;
    let (agent, browser) = (world.run().await, Browser::start().await);
    let (chat, page) = (Widget(&browser), format!("http://{address}/chat/desk"));
    browser.goto(&format!("http://{address}/")).await;
    browser.sign_in("ana").await;

    browser.goto(&page).await;
    chat.press("Talk to a person").await;
    chat.press("sales").await;
    chat.shows(".waits", "sales team").await;
    let form = json!({ "type": "object", "properties": { "order": { "type": "integer", "description": "Order number" }, "urgent": { "type": "boolean" } }, "required": ["order"] });
    world
        .model
        .will_call(&[("ask_user", json!({ "question": "Which order is it?", "form": form }))]);
    chat.write("It is about an order").await;
    chat.shows("label", "Order number").await;
    browser.looks_right("chat-page").await;
    let reach = browser.run(
        "const storage = (() => { try { return localStorage.length } catch { return 'none' } })();
         const socket = new Promise((done) => Object.assign(new WebSocket(`ws://${location.host}/socket`), { onopen: () => done('open'), onerror: () => done('none') }));
         return Promise.all([origin, storage, socket, fetch('/session').then((own) => own.text(), () => 'none')])",
    );
    assert_eq!(reach.await, json!(["null", "none", "none", "none"]));

    agent.kill_9().await;
    let _agent = world.run().await;
    chat.run("root.querySelector('fieldset input').focus()").await;
    browser.press(&format!("7{}", Key::Enter)).await;
    chat.shows(".ai", r#"I hear: {"order":7}"#).await;
    browser.goto(&page).await;
    chat.shows(".own", "It is about an order").await;
}

#[tokio::test]
async fn only_listed_sites_and_good_tokens_get_in_an_address_has_limits_and_the_console_can_stay_private()
 {
    let mut world = World::new().await;
    let (console, address) =
        (world.open_to_the_public().await, format!("127.0.0.1:{}", free_port()));
    world.set("web", &format!("public_listen = '{address}'"));
    world.set(
        "agents.desk.web_chat",
        "secret_env = 'HANDRAISE_PASSWORD'\nconnections = 4\nnew_visitors_per_hour = 1",
    );
    let _agent = world.run().await;
    let status = async |url: String| http().get(url).send().await.unwrap().status();
    for (at, path, expected) in [
        (&address, "chat/desk", 200),
        (&address, "", 404),
        (&address, "session", 404),
        (&console, "chat/desk", 404),
    ] {
        assert_eq!(status(format!("http://{at}/{path}")).await, expected, "{at}/{path}");
    }

    let mut first = Visitor::new(&address, "desk");
    assert!(
        first
            .connect_from("https://other.example.org")
            .await
            .unwrap_err()
            .to_string()
            .contains("403")
    );
    let refusal = first.connect_from("null").await.unwrap().next().await.unwrap().unwrap();
    assert!(refusal.to_text().unwrap().contains("refused"));
    first.say("Hello");
    first.sees("You said: Hello").await;
    let mut second = Visitor::new(&address, "desk");
    second.say("Hello");
    soon("the refusal", async {
        while !second.frame().await["refusal"].as_str().is_some_and(|why| why.contains("new chats"))
        {
        }
    })
    .await;

    let signed_in = |key: &str| {
        let claims =
            json!({ "sub": "ana@example.org", "exp": jsonwebtoken::get_current_timestamp() + 300 });
        let mut device = Visitor::new(&address, "desk");
        device.hello["token"] = jsonwebtoken::encode(
            &Default::default(),
            &claims,
            &jsonwebtoken::EncodingKey::from_secret(key.as_bytes()),
        )
        .unwrap()
        .into();
        device
    };
    assert_eq!(signed_in("a guess").frame().await["type"], "refused");
    let (mut phone, mut laptop) = (signed_in(PASSWORD), signed_in(PASSWORD));
    assert_eq!(phone.frame().await["you"], "site-user:ana%40example.org");
    phone.say("From my phone");
    phone.sees("You said: From my phone").await;
    laptop.sees("You said: From my phone").await;
    assert!(first.connect_from(SITE).await.unwrap_err().to_string().contains("429"));

    assert_eq!(world.spawn(&["forget", "site-user:ana@example.org"]).exit().await.0, Some(0));
    drop(laptop);
    let mut later = signed_in(PASSWORD);
    soon("the chat", async {
        while later.status.is_null() {
            later.frame().await;
        }
    })
    .await;
    assert_eq!(later.lines, [Value::Null; 0]);
}
