//! `handraise mcp`, used by the official Python client. Each host starts a process of its own.

use serde_json::{Value, json};
use tokio::process::Command;

use crate::harness::*;

const NEWEST: &str = "2026-07-28";

async fn host(world: &World, who: &str, wait: &str, calls: Value) -> Process {
    host_speaking("legacy", world, who, wait, calls).await
}

async fn host_speaking(mode: &str, world: &World, who: &str, wait: &str, calls: Value) -> Process {
    let root = env!("CARGO_MANIFEST_DIR");
    let mut command = Command::new(format!("{root}/target/python/bin/python"));
    command
        .current_dir(world.folder.path())
        .env("HANDRAISE_PASSWORD", PASSWORD)
        .env("MCP_MODE", mode);
    command.args([&format!("{root}/tests/mcp_host.py"), &binary()]);
    let mut host =
        Process::spawn(command.args(["mcp", "--jid", jid(who).as_str(), "--wait", wait]));
    host.feed(&calls.to_string()).await;
    host
}

/// The tools' names, and then each call's result.
async fn results(host: Process) -> Vec<Value> {
    let (exit, said) = host.exit().await;
    assert_eq!(exit, Some(0), "{said}");
    said.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

#[tokio::test]
async fn a_host_asks_an_expert_and_collects_the_answer_after_both_processes_were_restarted() {
    let world = World::new().await;
    let agent = world.run().await;
    let mut ana = world.person("ana").await;
    let ask =
        json!([["ask_tech_expert", { "question": "Is the VPN down?" }], ["ask_tech_expert", {}]]);
    let asked = results(host(&world, "uma", "1s", ask).await).await;
    assert_eq!(
        asked[0],
        json!([
            "ask_tech_expert",
            "ask_sales_expert",
            "request_approval",
            "collect_answer",
            "withdraw_request",
            "answer_follow_up",
            "find_saved_answers"
        ])
    );
    assert!(asked[1]["status"] == "waiting" && asked[2]["error"].is_string(), "{asked:?}");
    let request = ana.hears("[Query ").await.body;
    assert!(
        request.contains("A program asks this, as uma@example.org") && !request.contains('✋'),
        "{request}"
    );

    agent.kill_9().await;
    ana.answer("Yes, until noon.").await;
    let _agent = world.run().await;
    let collect = json!([["collect_answer", { "ticket": asked[1]["ticket"] }]]);
    let collected = &results(host(&world, "uma", "30s", collect.clone()).await).await[1];
    assert_eq!(
        json!([collected["status"], collected["by"], collected["text"]]),
        json!(["answered", ["ana@example.org"], "Yes, until noon."])
    );
    let strangers = &results(host(&world, "vic", "1s", collect).await).await[1];
    assert!(strangers["error"].as_str().unwrap().contains("no ticket"), "{strangers}");
    assert!(world.spawn(&["queries"]).exit().await.1.contains("Is the VPN down?"));
    assert_eq!(world.model.script().calls, 0);
}

#[tokio::test]
async fn a_hosts_action_is_approved_changed_or_rejected_by_a_person_and_never_by_its_own_account() {
    let world = World::new().await;
    let _agent = world.run().await;
    let mut ana = world.person("ana").await;
    let call = json!(["request_approval", { "team": "tech", "question": "Drop it?", "action": "DROP TABLE a" }]);
    let asking = host_speaking("auto", &world, "uma", "30s", json!([call, call, call])).await;
    for decision in ["yes", "/edit DROP TABLE b", "no, it is in use"] {
        assert!(ana.hears("[Query ").await.body.contains("> DROP TABLE a"));
        ana.answer(decision).await;
    }
    let outcomes: Vec<_> = results(asking).await[1..]
        .iter()
        .map(|result| json!([result["status"], result["text"]]))
        .collect();
    assert_eq!(
        json!(outcomes),
        json!([
            ["approved", "DROP TABLE a"],
            ["modified", "DROP TABLE b"],
            ["rejected", "it is in use"]
        ])
    );
    assert_eq!(
        results(host(&world, "ana", "1s", json!([call])).await).await[1]["status"],
        "undeliverable"
    );
}

#[tokio::test]
async fn a_host_on_the_newest_protocol_is_served_and_a_question_that_it_cancels_is_withdrawn() {
    let world = World::new().await;
    let (agent, mut ana) = (world.run().await, world.person("ana").await);
    let ask = |question: &str| json!(["ask_tech_expert", { "question": question }]);
    let calls = json!([ask("Is the VPN down?"), ask("Is the printer down?")]);
    let asking = host_speaking(NEWEST, &world, "uma", "40s", calls).await;
    ana.hears("Is the VPN down?").await;
    std::fs::write(world.path("cancel"), "").unwrap();
    agent.says("withdrawn").await;
    ana.hears("Is the printer down?").await;
    ana.answer("No.").await;
    assert_eq!(results(asking).await[1]["text"], "No.");
}
