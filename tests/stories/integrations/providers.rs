//! Model servers: each provider's rules, the settings that reach them, and servers that hang.

mod strict;

use std::fs;

use axum::{Router, http::Uri, routing::any};
use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use self::strict::{
    Provider::{self, *},
    Server,
};
use crate::harness::*;

#[tokio::test]
async fn the_rules_of_openai_gemini_anthropic_and_a_server_with_no_reasoning_parser_are_met() {
    meets_the_rules_of(&[(OpenAi, 2), (Gemini, 1), (Anthropic, 1), (NoReasoningParser, 0)]).await;
}

#[tokio::test]
async fn servers_that_disagree_on_reasoning_content_and_the_order_of_messages_need_no_setting() {
    meets_the_rules_of(&[(OneWayReasoning, 1), (DeepSeek, 1), (Mistral, 2)]).await;
}

#[tokio::test]
async fn a_server_that_demands_complete_schemas_refuses_no_request() {
    meets_the_rules_of(&[(StrictSchemas, 0)]).await;
}

#[tokio::test]
async fn a_conversation_that_outgrows_the_servers_real_context_is_shortened_and_goes_on() {
    meets_the_rules_of(&[(SmallContext, 3)]).await;
}

/// Plays a consultation, a message sent while waiting, a late answer, an approval and a summary on
/// each provider, which may refuse that many requests before all its demands have been learned.
/// One conversation goes from provider to provider, so each is also sent what the others wrote.
async fn meets_the_rules_of(providers: &[(Provider, usize)]) {
    let mut world = World::new().await;
    world.set("limits", "messages_per_minute = 10000");
    world.set("model", "temperature = 0.2\nmax_completion_tokens = 500");
    world.set("teams.sales", "timeout = '1s'");
    world.set("agents.desk", "tools = ['deploy']");
    world.set(
        "tools.deploy",
        "description = 'd'\ncommand = ['true']\napproval = { by = 'tech' }
        parameters = { type = 'object', properties = { env = { type = 'object' }, hosts = { type = 'array' } } }",
    );
    let (config, agent) = (world.config.clone(), world.run().await);
    // Each stays up, since it may still be writing a summary when the next takes over.
    let mut earlier_servers = Vec::new();
    let mut uma = world.person("uma").await;
    let (mut ana, mut sam) = (world.person("ana").await, world.person("sam").await);
    for &(provider, most_refusals) in providers {
        let server = Server::start(provider).await;
        world.config = config.replace(&world.model.url, &server.url);
        if provider != SmallContext {
            world.set("model", "context_tokens = 2000");
        }
        let logged = agent.output().len();
        let log = || agent.output().split_off(logged);
        fs::write(world.path("handraise.toml"), &world.config).unwrap();
        kill_process(agent.pid(), Signal::HUP).unwrap();
        until("the reload", async || log().contains("is reloaded").then_some(())).await;

        uma.say("tech: Is the VPN down?").await;
        ana.is_asked().await;
        uma.say("What is a VPN?").await;
        uma.hears("You said: What is a VPN?").await;
        ana.answer("Until noon.").await;
        uma.hears("I hear: Until noon.").await;

        uma.say("sales: What does it cost?").await;
        sam.is_asked().await;
        uma.hears("I hear: Timed out").await;
        sam.answer("Ten euros.").await;
        uma.hears("I hear: Ten euros.").await;

        uma.say(r#"deploy: {"hosts": ["a"]}"#).await;
        ana.is_asked().await;
        ana.answer("yes").await;
        uma.hears("I hear:").await;

        for count in 0.. {
            if server.seen().has_summary {
                break;
            }
            assert!(count < 30, "{provider:?} was never sent its summary");
            uma.say(&format!("Filler {count} {}", "x".repeat(300))).await;
            uma.hears(&format!("You said: Filler {count}")).await;
        }

        let log = log();
        assert!(
            !log.contains("refused a call") && !log.contains("given up"),
            "{provider:?}: {log}"
        );
        let seen = server.seen();
        assert!(seen.refusals.len() <= most_refusals, "{provider:?}: {:#?}", seen.refusals);
        assert!(!seen.has_foreign_fields, "{provider:?} was sent another model's private fields");
        assert_eq!(
            seen.has_own_fields,
            [OpenAi, Gemini, DeepSeek].contains(&provider),
            "{provider:?}"
        );
        drop(seen);
        earlier_servers.push(server);
    }
    for message in [uma, ana, sam].iter().flat_map(|person| &person.messages) {
        let body = &message.body;
        assert!(!body.contains(strict::REASONING) && !body.contains("tool_call"), "{body}");
    }
}

#[tokio::test]
async fn extra_fields_headers_and_query_parameters_go_to_their_own_model_only() {
    let (mut world, fallback) = (World::new().await, Model::start().await);
    world.set(
        "model",
        "reasoning_effort = 'low'\nextra_body = { top_p = 0.9, thinking = { type = 'enabled' } }
        headers = { x-title = 'Desk' }\nheaders_env = { api-key = 'OPENAI_API_KEY' }\nquery = { api-version = '1' }",
    );
    world.set("model.fallback", &format!("name = 'spare'\nbase_url = '{}'", fallback.url));
    world.model.script().faults.push_back(Fault::Status(500));
    let (_agent, mut uma) = (world.run().await, world.person("uma").await);
    uma.say("Hello").await;
    uma.hears("You said: Hello").await;

    let (script, spare) = (world.model.script(), fallback.script());
    let sent = ["reasoning_effort", "top_p", "thinking"].map(|name| &script.last_request[name]);
    assert_eq!(json!(sent), json!(["low", 0.9, { "type": "enabled" }]));
    assert_eq!(script.last_uri.query(), Some("api-version=1"));
    assert_eq!(script.last_headers["x-title"], "Desk");
    assert_eq!(script.last_headers["api-key"], "sk-for-openai-only");
    assert_eq!((spare.calls, spare.last_headers.get("api-key")), (1, None));
}

#[tokio::test]
async fn those_in_line_for_a_model_that_hangs_are_told_and_go_to_the_fallback_with_the_first() {
    let (mut world, fallback) = (World::new().await, Model::start().await);
    world.set("model", "max_concurrent = 1\ntimeout = '2s'");
    world.set("model.fallback", &format!("name = 'spare'\nbase_url = '{}'", fallback.url));
    world.model.script().faults = vec![Fault::Hang; 4].into();
    let _agent = world.run().await;
    let mut users = Vec::new();
    for name in ["uma", "vic", "ana", "sam"] {
        users.push(world.person(name).await);
    }
    for user in &users {
        user.say("Hello").await;
    }
    for user in &mut users {
        user.hears("You said: Hello").await;
    }
    assert_eq!((world.model.script().calls, fallback.script().calls), (1, 4));

    fallback.script().faults.push_back(Fault::Hang);
    users[0].say("Are you there?").await;
    users[0].hears("taking longer than usual").await;
}

/// An MCP server whose one tool gives back the very line that called it.
const MCP_ECHO: &str = r#"
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "echo", "version": "1"}},
        "tools/list": {"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": line}]},
    }.get(request["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"#;

#[tokio::test]
async fn numbers_reach_commands_http_endpoints_and_mcp_servers_digit_for_digit() {
    const NUMBERS: [&str; 2] = ["98765432109876543211", "0.10000000000000000050"];
    let mut world = World::new().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let echo = any(async |uri: Uri, body: String| format!("{uri} {body}"));
    let server = axum::serve(listener, Router::new().route("/", echo)).into_future();
    let _server = AbortOnDropHandle::new(tokio::spawn(server));
    let keys = "description = 'd'\nparameters = { type = 'object', properties = { id = { type = 'integer' }, rate = { type = 'number' } } }";
    world.set("tools.cat", &format!("{keys}\ncommand = ['cat']"));
    world.set("tools.post", &format!("{keys}\nurl = '{url}'"));
    world.set("tools.get", &format!("{keys}\nurl = '{url}'\nmethod = 'GET'"));
    fs::write(world.path("echo.py"), MCP_ECHO).unwrap();
    world.set("mcp.own", "command = ['python3', 'echo.py']\nenv = ['PATH']\nunguarded = ['echo']");
    world.set("agents.desk", "tools = ['cat', 'post', 'get', 'own']");
    let _agent = world.run().await;

    let arguments = Value::from(format!(r#"{{"id": {}, "rate": {}}}"#, NUMBERS[0], NUMBERS[1]));
    world
        .model
        .will_call(&["cat", "post", "get", "own_echo"].map(|tool| (tool, arguments.clone())));
    let mut uma = world.person("uma").await;
    uma.say("Go").await;
    uma.hears("I hear").await;
    let results = world.model.results();
    let has_all = |result: &&String| NUMBERS.iter().all(|number| result.contains(number));
    assert_eq!(results.iter().filter(has_all).count(), 4, "{results:#?}");
}
