//! The HTTP API.

use std::fs;

use reqwest::{Method, StatusCode};
use rustix::process::{Signal, kill_process};
use serde_json::json;
use tokio::process::Command;

use crate::harness::*;

#[tokio::test]
async fn a_ticket_outlives_both_processes_and_each_refusal_is_a_problem_with_its_status() {
    let mut world = World::new().await;
    let address = world.open_to_the_public().await;
    fs::write(world.path("other.token"), "other-token").unwrap();
    world.set("clients.other", "token_file = 'other.token'\nteams = ['sales']\nopen_queries = 1");
    // The agent's machine has no secret of the gateway's.
    let agents = world.config.replace(
        &format!("listen = '{address}'"),
        &format!("listen = '127.0.0.1:{}'", free_port()),
    );
    fs::write(
        world.path("agent.toml"),
        agents.replacen("password_env = 'HANDRAISE_PASSWORD'\n", "", 1),
    )
    .unwrap();
    let (agent, gateway) = (world.spawn(&["run", "--config", "agent.toml"]), world.spawn(&["web"]));
    agent.says("is online").await;
    gateway.says("the HTTP API is at").await;
    let (ci, other) = (ApiClient::new(&address, PASSWORD), ApiClient::new(&address, "other-token"));
    let mut ana = world.person("ana").await;

    let question = json!({ "team": "tech", "question": "Is the VPN down?" });
    let ask = async |body| {
        ApiClient::send(
            ci.request(Method::POST, "queries").header("idempotency-key", "1").json(body),
        )
        .await
        .unwrap()
    };
    let (status, ticket) = ask(&question).await;
    assert_eq!((status, &ticket["status"]), (StatusCode::CREATED, &json!("waiting")));
    let own = format!("queries/{}", ticket["ticket"].as_str().unwrap());
    assert!(ana.hears("Is the VPN down?").await.body.contains("A program asks this, as client:ci"));

    let for_sales = json!({ "team": "sales", "question": "Is it free?" });
    assert_eq!(other.post("queries", for_sales.clone()).await.0, 201);
    let changed = json!({ "team": "tech", "question": "Another?" });
    for (expected, (status, problem)) in [
        (401, ApiClient::new(&address, "wrong").get("teams").await),
        (404, other.get(&own).await),
        (404, ci.get("queries/nonsense").await),
        (400, ci.get(&format!("{own}?wait=soon")).await),
        (400, ci.post("queries", json!([])).await),
        (422, ci.post("queries", json!({ "team": "tech", "questoin": "?" })).await),
        (422, other.post("queries", question.clone()).await),
        (422, ask(&changed).await),
        (413, ci.post("queries", json!({ "team": "tech", "question": "?".repeat(70_000) })).await),
        (429, other.post("queries", for_sales).await),
    ] {
        assert!(status == expected && problem["status"] == expected, "{problem}");
    }

    agent.kill_9().await;
    assert_eq!(
        until("a 503", async || Some(ci.get(&own).await.0).filter(|own| *own != 200)).await,
        503
    );
    gateway.kill_9().await;
    let (agent, gateway) = (world.spawn(&["run", "--config", "agent.toml"]), world.spawn(&["web"]));
    agent.says("is online").await;
    gateway.says("the HTTP API is at").await;
    assert_eq!(ask(&question).await.1["ticket"], ticket["ticket"]);
    ana.answer("!ask Which office?").await;
    let follow_up = ci.get(&format!("{own}?wait=40")).await.1["follow_up"].take();
    let replies = format!("{own}/replies?wait=40");
    let answering = async {
        ana.hears("> Berlin").await;
        ana.answer("Yes, until noon.").await;
    };
    let ((_, ended), ()) = tokio::join!(
        ci.post(&replies, json!({ "follow_up": follow_up["id"], "text": "Berlin" })),
        answering
    );
    assert_eq!([&ended["status"], &ended["text"]], ["answered", "Yes, until noon."]);
    assert_eq!(ana.count("[Query ").await, 1);

    fs::write(world.path("other.token"), "new-token").unwrap();
    kill_process(gateway.pid(), Signal::HUP).unwrap();
    gateway.says("is reloaded").await;
    assert_eq!(other.get("teams").await.0, 401);
    assert_eq!(ApiClient::new(&address, "new-token").get("teams").await.1[0]["team"], "sales");
    assert!(!(gateway.output() + &agent.output()).contains("-token"));
}

#[tokio::test]
async fn a_form_is_filled_in_in_the_console_and_its_ticket_is_posted_with_a_signature() {
    let mut world = World::new().await;
    let (address, (url, mut posts)) = (world.open_to_the_public().await, callback_server().await);
    world.set(
        "clients.ci",
        &format!("callback_url = '{url}'\ncallback_secret_env = 'HANDRAISE_PASSWORD'"),
    );
    let (_agent, browser) = (world.run().await, Browser::start().await);
    browser.goto(&format!("http://{address}/")).await;
    browser.sign_in("ana").await;
    let fields = json!({ "seats": { "type": "integer", "maximum": 10, "description": "How many they get." }, "plan": { "enum": ["team", "pro"] }, "note": { "type": "string" } });
    let form = json!({ "type": "object", "properties": fields, "required": ["seats", "plan"] });
    ApiClient::new(&address, PASSWORD)
        .post("queries", json!({ "team": "tech", "question": "What may Acme have?", "form": form }))
        .await;
    browser.type_in("[data-argument=seats]", "30").await;
    browser.type_in("[data-argument=plan]", "pro").await;
    browser.click("#send").await;
    browser.shows("#answer-error", "maximum of 10").await;
    browser.looks_right("form").await;
    browser.type_in("[data-argument=seats]", &fantoccini::key::Key::Backspace).await;
    browser.click("#send").await;

    let (headers, body) = soon("the callback", posts.recv()).await.unwrap();
    let header = |name: &str| headers[name].to_str().unwrap();
    let signed = format!("{}.{}.{body}", header("webhook-id"), header("webhook-timestamp"));
    let signature = base64::Engine::decode(
        &base64::engine::general_purpose::STANDARD,
        &header("webhook-signature")[3..],
    )
    .unwrap();
    let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, PASSWORD.as_bytes());
    ring::hmac::verify(&key, signed.as_bytes(), &signature).unwrap();
    assert_eq!(
        body.parse::<serde_json::Value>().unwrap()["data"]["data"],
        json!({ "seats": 3, "plan": "pro" })
    );
}

async fn callback_server()
-> (String, tokio::sync::mpsc::UnboundedReceiver<(axum::http::HeaderMap, String)>) {
    let (listener, (sender, posts)) = (
        tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(),
        tokio::sync::mpsc::unbounded_channel(),
    );
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let take = async move |headers, body| sender.send((headers, body)).unwrap();
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(take)).into_future());
    (url, posts)
}

#[tokio::test]
async fn schemathesis_finds_nothing_against_the_openapi_document() {
    let mut world = World::new().await;
    let address = world.open_to_the_public().await;
    world.set("clients.ci", "queries_per_minute = 100000\nopen_queries = 100000");
    let _agent = world.run().await;
    let root = env!("CARGO_MANIFEST_DIR");
    let mut command = Command::new(format!("{root}/target/python/bin/schemathesis"));
    command
        .current_dir(world.folder.path())
        .args(["--config-file", &format!("{root}/tests/schemathesis.toml")]);
    command.args([
        "run",
        &format!("http://{address}/api/v1/openapi.json"),
        "--header",
        &format!("Authorization: Bearer {PASSWORD}"),
    ]);
    let output = command.kill_on_drop(true).output().await.unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
    );
}
