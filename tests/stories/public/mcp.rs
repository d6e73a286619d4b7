//! Remote MCP, message by message.

use serde_json::{Value, json};

use crate::harness::*;

const NEWEST: &str = "2026-07-28";

/// The response's headers, and the last message in it.
async fn send(
    request: reqwest::RequestBuilder,
    mut message: Value,
) -> (reqwest::header::HeaderMap, Value) {
    message["jsonrpc"] = "2.0".into();
    let response = request
        .header("accept", "application/json, text/event-stream")
        .json(&message)
        .send()
        .await
        .unwrap();
    let (headers, body) = (response.headers().clone(), response.text().await.unwrap());
    let last = body.lines().rev().find_map(|line| line.trim_start_matches("data:").parse().ok());
    (headers, last.unwrap_or_default())
}

#[tokio::test]
async fn an_earlier_host_cancels_only_its_own_call_and_a_newer_one_has_a_task_that_outlives_a_kill()
{
    let mut world = World::new().await;
    let address = world.open_to_the_public().await;
    let (agent, mut ana) = (world.run().await, world.person("ana").await);
    let anonymous = || http().post(format!("http://{address}/mcp"));
    let post = || anonymous().bearer_auth(PASSWORD);
    assert_eq!(anonymous().send().await.unwrap().status(), 401);
    assert_eq!(post().header("origin", SITE).send().await.unwrap().status(), 403);

    let start = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
    let session = async || {
        send(post(), json!({ "id": 0, "method": "initialize", "params": start })).await.0["mcp-session-id"].clone()
    };
    let (first, second) = (session().await, session().await);
    let asking = |question: &str| json!({ "name": "ask_tech_expert", "arguments": { "question": question } });
    let call = |session, question| {
        send(
            post().header("mcp-session-id", session),
            json!({ "id": 1, "method": "tools/call", "params": asking(question) }),
        )
    };
    let people = async {
        let codes = [ana.hears("[Query ").await.body, ana.hears("[Query ").await.body];
        let cancelling =
            json!({ "method": "notifications/cancelled", "params": { "requestId": 1 } });
        send(post().header("mcp-session-id", &first), cancelling).await;
        agent.says("withdrawn").await;
        ana.say(&format!(
            "{} Fine.",
            &codes.iter().find(|own| own.contains("Two?")).unwrap()[7..15]
        ))
        .await;
    };
    let (cancelled, answered, ()) =
        tokio::join!(call(&first, "One?"), call(&second, "Two?"), people);
    assert_eq!(cancelled.1["result"]["isError"], true);
    assert_eq!(answered.1["result"]["structuredContent"]["text"], "Fine.");

    let newest = async |method: &str, name: &str, mut params: Value| {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": NEWEST,
            "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
            "io.modelcontextprotocol/clientCapabilities": { "extensions": { "io.modelcontextprotocol/tasks": {} } },
        });
        let request = post()
            .header("mcp-protocol-version", NEWEST)
            .header("mcp-method", method)
            .header("mcp-name", name);
        let mut response =
            send(request, json!({ "id": 1, "method": method, "params": params })).await.1;
        assert!(response["error"].is_null(), "{response}");
        response["result"].take()
    };
    let task = newest("tools/call", "ask_tech_expert", asking("Three?")).await;
    assert_eq!([&task["resultType"], &task["status"]], ["task", "working"]);
    ana.hears("Three?").await;
    agent.kill_9().await;
    let agent = world.run().await;
    ana.answer("Also fine.").await;
    agent.says("answered").await;
    let about = async |method, task: &Value| {
        newest(method, task["taskId"].as_str().unwrap(), json!({ "taskId": task["taskId"] })).await
    };
    assert_eq!(
        about("tasks/get", &task).await["result"]["structuredContent"]["text"],
        "Also fine."
    );
    let task = newest("tools/call", "ask_tech_expert", asking("Four?")).await;
    about("tasks/cancel", &task).await;
    assert_eq!(about("tasks/get", &task).await["status"], "cancelled");
}
