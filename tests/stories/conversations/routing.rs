//! Routing on a real server: presence, webhooks, and agents in two processes.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use base64::{Engine, engine::general_purpose::STANDARD};
use ring::hmac;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::harness::*;

/// The front desk or the billing agent of the example, in a process of its own.
async fn start(world: &mut World, name: &str) -> Process {
    let path = format!("{}/examples/front-desk/{name}.toml", env!("CARGO_MANIFEST_DIR"));
    world.use_config(&std::fs::read_to_string(path).unwrap());
    world.run().await
}

#[tokio::test]
async fn a_kill_9_of_the_front_desk_or_of_billing_in_mid_chain_loses_nothing() {
    let mut world = World::new().await;
    world.register("billing").await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    world.model.will_call(&[("ask_billing_expert", json!({ "question": "Refund order 7?" }))]);
    world.model.script().faults.push_back(Fault::Hang);
    world
        .model
        .will_call(&[("ask_accounts_expert", json!({ "question": "May I, after 45 days?" }))]);

    // Billing is not there yet, and then dies while its model works.
    let front = start(&mut world, "front").await;
    uma.say("I want my money back").await;
    uma.hears("I'm asking the billing team").await;
    let billing = start(&mut world, "billing").await;
    until("billing's model call", async || (world.model.script().calls == 2).then_some(())).await;
    billing.kill_9().await;
    let billing = start(&mut world, "billing").await;
    let request = ana.hears("[Query ").await;
    assert!(request.body.contains("uma@example.org wrote:\n> I want my money back"));
    world.outbox_of_empties("billing.db").await;

    // Both are dead when the person answers, and the front desk is dead when billing does.
    tokio::join!(front.kill_9(), billing.kill_9());
    ana.answer("Yes, in full.").await;
    ana.flush().await;
    let billing = start(&mut world, "billing").await;
    ana.hears("I took").await;
    until("billing's reply", async || (world.model.script().calls == 4).then_some(())).await;
    billing.kill_9().await;
    let _billing = start(&mut world, "billing").await;
    let stats = world.spawn(&["stats"]).exit().await.1;
    let _front = start(&mut world, "front").await;

    let reply = uma.hears("✋ ana@example.org of the accounts team answered").await;
    assert!(reply.body.contains("The AI agent billing@example.org"), "{}", reply.body);
    assert!(reply.body.ends_with("> Yes, in full."), "{}", reply.body);
    assert!(!reply.agent.unwrap().humans[0].late, "{}", reply.body);
    assert_eq!(uma.count("✋").await, 1);
    let row = stats.lines().find(|line| line.starts_with("ana@example.org")).expect(&stats);
    assert!(row.ends_with("100%"), "{stats}");
}

#[tokio::test]
async fn a_member_who_shares_their_presence_is_backed_up_at_once_while_they_are_offline() {
    let mut world = World::new().await;
    world.set("teams.tech", "escalate_to = 'sales'\nescalate_after = '4m'");
    let agent = world.run().await;
    let (mut uma, mut ana, mut sam) =
        (world.person("uma").await, world.person("ana").await, world.person("sam").await);
    uma.say("tech: Is it unknown?").await;
    uma.hears("I'm asking the tech team").await;

    ana.send("<presence type='subscribed' to='desk@example.org'/>").await;
    ana.send("<presence type='unavailable'/>").await;
    uma.hears("I'm now asking the sales team").await;
    sam.hears("Is it unknown?").await;

    // A new session is told nothing of those who are offline.
    agent.kill_9().await;
    let _agent = world.run().await;
    uma.say("tech: Is it offline?").await;
    sam.hears("Is it offline?").await;
    ana.send("<presence/>").await;
    ana.hears("Is it offline?").await;
    uma.say("tech: Is it back?").await;
    uma.hears("I'm asking the tech team: “Is it back?”").await;
}

#[tokio::test]
async fn a_webhook_gets_signed_events_in_order_through_its_own_failures_and_a_kill_9() {
    let taken = Arc::new(Mutex::new((false, Vec::<(String, Value)>::new())));
    let shared = taken.clone();
    let receive = async move |headers: HeaderMap, body: String| {
        let header = |name: &str| headers[name].to_str().unwrap().to_owned();
        let signed = format!("{}.{}.{body}", header("webhook-id"), header("webhook-timestamp"));
        let signature = STANDARD.decode(&header("webhook-signature")["v1,".len()..]).unwrap();
        let key = hmac::Key::new(hmac::HMAC_SHA256, PASSWORD.as_bytes());
        let (is_up, events) = &mut *shared.lock().unwrap();
        if !*is_up || hmac::verify(&key, signed.as_bytes(), &signature).is_err() {
            return StatusCode::SERVICE_UNAVAILABLE;
        }
        events.push((header("webhook-id"), serde_json::from_str(&body).unwrap()));
        StatusCode::OK
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/hook?key=hunter2", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/hook", post(receive))).into_future());

    let mut world = World::new().await;
    let events = "events = ['asked', 'Answered']";
    world.set(
        "webhooks.pager",
        &format!("url = '{url}'\nsecret_env = 'HANDRAISE_PASSWORD'\n{events}"),
    );
    let agent = world.run().await;
    let (uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    uma.say("tech: Is the VPN down?").await;
    let code = ana.is_asked().await;
    let refusal = agent.says("is tried again: 503").await;
    assert!(!agent.output().contains("hunter2"));
    agent.kill_9().await;
    let agent = world.run().await;
    ana.say(&format!("{code} Yes.")).await;
    agent.says("is tried again").await;
    taken.lock().unwrap().0 = true;

    let events = until("both events", async || {
        Some(taken.lock().unwrap().1.clone()).filter(|events| events.len() == 2)
    })
    .await;
    assert!(refusal.contains(&events[0].0));
    assert_eq!([&events[0].1["type"], &events[1].1["type"]], ["query.asked", "query.answered"]);
    assert_eq!(events[0].1["data"]["who"], "ana@example.org");
    assert_eq!(events[0].1["data"]["code"], code.to_string());
}
