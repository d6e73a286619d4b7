//! An operator's commands beside a running agent: the quarantine, and erasing a user.

use std::sync::{Arc, Mutex};

use axum::{Router, routing::post};
use serde_json::Value;
use tokio::net::TcpListener;

use crate::{harness::*, reliability::faults::with_open_query};

async fn quarantine(world: &World, arguments: &[&str]) -> (Option<i32>, String) {
    world.spawn(&[&["quarantine"], arguments].concat()).exit().await
}

#[tokio::test]
async fn an_operator_lists_retries_and_drops_what_could_not_be_read() {
    let mut world = World::new().await;
    let monitor = format!("127.0.0.1:{}", free_port());
    world.set("monitor", &format!("listen = '{monitor}'"));
    let agent = world.run().await;
    assert_eq!(quarantine(&world, &[]).await.1, "Nothing has been set aside.\n");
    let (mut uma, mut ana) = with_open_query(&world).await;
    let store = rusqlite::Connection::open(world.path("handraise.db")).unwrap();
    let damage = || {
        store
            .execute("UPDATE queries SET record = '!' || record WHERE wake_at IS NOT NULL", [])
            .unwrap()
    };
    damage();
    ana.answer("Until noon.").await;
    ana.hears("set aside").await;
    uma.hears("set aside").await;
    uma.say("Hello").await;
    uma.hears("You said: Hello").await;
    agent.says("could not handle the query").await;
    assert!(!agent.output().contains("noon"));
    let metrics = crate::commands::operating::get(&format!("http://{monitor}/metrics")).await.1;
    for line in [
        r#"set_aside_total{agent="desk",kind="query"} 1"#,
        r#"quarantined{agent="desk",kind="stanza"} 1"#,
    ] {
        assert!(metrics.contains(line), "{metrics}");
    }
    let items: Vec<Value> = serde_json::from_str(&quarantine(&world, &["--json"]).await.1).unwrap();
    assert_eq!([&items[0]["kind"], &items[1]["kind"]], ["query", "stanza"]);
    assert!(
        quarantine(&world, &["show", &items[1]["id"].to_string()]).await.1.contains("Until noon.")
    );

    let (exit, said) = quarantine(&world, &["retry", "--all"]).await;
    assert!(exit == Some(1) && said.contains("set aside again"), "{said}");
    store.execute("UPDATE queries SET record = substr(record, 2)", []).unwrap();
    assert_eq!(quarantine(&world, &["retry", "--all"]).await.0, Some(0));
    uma.hears("> Until noon.").await;

    uma.say("tech: And the printer?").await;
    ana.is_asked().await;
    damage();
    uma.say("/status").await;
    ana.hears("on hold").await;
    assert!(quarantine(&world, &["drop", "--all"]).await.1.starts_with("Dropped"));
    uma.hears("could not be recovered").await;
    assert_eq!(quarantine(&world, &["--json"]).await.1, "[]\n");
}

#[tokio::test]
async fn the_forget_command_tells_webhooks_and_serves_whoever_is_next_in_line() {
    let events = Arc::<Mutex<Vec<String>>>::default();
    let taken = events.clone();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let receive = async move |body: String| taken.lock().unwrap().push(body);
    tokio::spawn(axum::serve(listener, Router::new().route("/", post(receive))).into_future());
    let mut world = World::new().await;
    world.set("teams.tech", "max_open = 1");
    world.set(
        "webhooks.pager",
        &format!("url = '{url}'\nsecret_env = 'HANDRAISE_PASSWORD'\nevents = ['withdrawn']"),
    );
    let _agent = world.run().await;
    let ((_uma, mut ana), mut vic) = (with_open_query(&world).await, world.person("vic").await);
    vic.say("tech: Is the printer broken?").await;
    vic.hears("is in line").await;

    // An operator's shell has none of the agent's secrets.
    let mut forget = handraise(world.folder.path());
    let (exit, said) =
        Process::spawn(forget.env_clear().args(["forget", "uma@example.org"])).exit().await;
    assert_eq!(exit, Some(0), "{said}");
    ana.hears("Is the printer broken?").await;
    let event = until("the event", async || events.lock().unwrap().pop()).await;
    assert!(event.contains("query.withdrawn") && !event.contains("VPN"), "{event}");
}
