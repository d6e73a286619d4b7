//! OpenTelemetry traces, as a collector gets them.

use std::sync::{Arc, Mutex};

use axum::{Router, http::HeaderMap, routing::post};
use serde_json::{Value, json};
use tokio::{net::TcpListener, process::Command};
use tokio_util::task::AbortOnDropHandle;

use crate::harness::*;

/// The spans of a consultation with a tool and a kill, as OpenTelemetry's own library reads them.
async fn traced(keys: &str) -> Vec<Value> {
    let (bodies, listener) =
        (Arc::<Mutex<Vec<String>>>::default(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let mut world = World::new().await;
    let url = format!("url = 'http://{}'", listener.local_addr().unwrap());
    world
        .set("traces", &format!("{url}\nheaders_env = {{ x-key = 'HANDRAISE_PASSWORD' }}\n{keys}"));
    world.set("tools.ping", "description = 'Ping'\ncommand = ['echo', 'Pong']");
    world.set("agents.desk", "tools = ['ping']");
    let agent = world.run().await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    world.model.will_call(&[("ping", json!({}))]);
    world.model.will_call(&[("ask_tech_expert", json!({ "question": "Is the zebra down?" }))]);
    uma.say("My zebra is down").await;
    ana.is_asked().await;
    // The collector has not been serving so far, so those spans must come from the store.
    agent.kill_9().await;
    let received = bodies.clone();
    let collect = post(async move |headers: HeaderMap, body: String| {
        assert_eq!([&headers["x-key"], &headers["content-type"]], [PASSWORD, "application/json"]);
        received.lock().unwrap().push(body);
    });
    let serving = axum::serve(listener, Router::new().route("/v1/traces", collect));
    let _collector = AbortOnDropHandle::new(tokio::spawn(serving.into_future()));
    let _agent = world.run().await;
    ana.answer("Yes, the zebra sleeps.").await;
    uma.hears("I hear").await;
    until("the root span", async || {
        bodies.lock().unwrap().concat().contains("invoke_agent").then_some(())
    })
    .await;

    let root = env!("CARGO_MANIFEST_DIR");
    let mut decoder = Process::spawn(
        Command::new(format!("{root}/target/python/bin/python"))
            .arg(format!("{root}/tests/spans.py")),
    );
    let input = bodies.lock().unwrap().join("\n");
    decoder.feed(&input).await;
    let (exit, output) = decoder.exit().await;
    assert_eq!(exit, Some(0), "{output}");
    serde_json::from_str(&output).unwrap()
}

#[tokio::test]
async fn a_consultation_that_spans_a_restart_is_one_trace_with_nobodys_words() {
    let spans = traced("").await;
    let names = Value::from_iter(spans.iter().map(|span| span["name"].clone()));
    let chat = "chat scripted";
    assert_eq!(
        names,
        json!([chat, "execute_tool ping", chat, "wait_for_person tech", chat, "invoke_agent desk"])
    );
    let (root, children) = spans.split_last().unwrap();
    let time = |span: &Value, end: &str| span[end].as_u64().unwrap();
    assert_eq!(root["parent"], "");
    for child in children {
        assert_eq!([&child["trace"], &child["parent"]], [&root["trace"], &root["id"]]);
        assert!(
            time(root, "start") <= time(child, "start") && time(child, "end") <= time(root, "end")
        );
    }
    assert_eq!(spans[0]["attributes"]["gen_ai.usage.input_tokens"], 100);
    assert_eq!(spans[3]["attributes"]["handraise.query.outcome"], "answered");
    let all = json!(spans).to_string();
    assert!(["zebra", "Pong", "uma@", "ana@"].iter().all(|word| !all.contains(word)), "{all}");
}

#[tokio::test]
async fn spans_hold_texts_if_the_operator_asks_for_that() {
    let spans = traced("with_text = true").await;
    let text = |at: usize, key: &str| spans[at]["attributes"][key].as_str().unwrap();
    assert!(text(0, "gen_ai.input.messages").contains("My zebra is down"));
    assert_eq!(text(1, "gen_ai.tool.call.result"), "Pong");
    assert!(text(4, "gen_ai.output.messages").contains("the zebra sleeps"));
}
