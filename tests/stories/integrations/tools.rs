//! Real commands, HTTP endpoints and MCP servers as tools.

use std::fs;

use axum::{
    Router,
    http::request::Parts,
    response::Redirect,
    routing::{any, post},
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::{net::TcpListener, process::Command};
use tokio_util::task::AbortOnDropHandle;

use crate::harness::*;

pub fn mcp_server(name: &str) -> String {
    format!("{}/node_modules/.bin/mcp-server-{name}", env!("CARGO_MANIFEST_DIR"))
}

/// Each tool is a name and its keys. All take any arguments.
async fn with_tools(tools: &[(&str, &str)]) -> World {
    let mut world = World::new().await;
    for (name, keys) in tools {
        world.set(
            &format!("tools.{name}"),
            &format!("description = 'd'\nparameters = {{ type = 'object' }}\n{keys}"),
        );
    }
    world.set(
        "agents.desk",
        &format!("tools = {}", json!(tools.iter().map(|(name, _)| name).collect::<Vec<_>>())),
    );
    world
}

fn shell(script: &str) -> String {
    format!("command = ['sh', '-c', '''{script}''']")
}

/// What the model is told of these calls.
async fn results(world: &World, user: &mut Person, calls: &[(&str, Value)]) -> Vec<String> {
    world.model.will_call(calls);
    user.say("/new").await;
    user.say("Go").await;
    user.hears("I hear").await;
    world.model.results()
}

/// A process shows as a zombie once its first thread has ended, but its pipes stay open until its
/// last thread has.
pub fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{}/status", pid.trim()))
        .is_ok_and(|status| !(status.contains("State:\tZ") && status.contains("Threads:\t1\n")))
}

#[tokio::test]
async fn a_command_gets_its_arguments_the_user_the_calls_id_and_only_the_named_environment() {
    let world = with_tools(&[
        ("env", "command = ['env']\nenv = ['PATH', 'MODE=test']"),
        ("cat", "command = ['cat']"),
        ("fail", &shell("echo oops >&2; exit 3")),
    ])
    .await;
    let _agent = world.run().await;
    let arguments = json!({ "user": "boss@example.org", "text": "$(touch owned); `x`" });
    let results = results(
        &world,
        &mut world.person("uma").await,
        &[("env", arguments.clone()), ("cat", arguments.clone()), ("fail", json!({}))],
    )
    .await;
    let mut names: Vec<_> =
        results[0].lines().map(|line| line.split('=').next().unwrap()).collect();
    names.sort();
    assert_eq!(
        names,
        ["HANDRAISE_CALL_ID", "HANDRAISE_USER", "HANDRAISE_USER_VERIFIED", "MODE", "PATH"]
    );
    assert!(results[0].contains("HANDRAISE_USER=uma@example.org"));
    assert_eq!(results[1..], [arguments.to_string(), "Failed: it exited with 3. oops".to_owned()]);
}

#[tokio::test]
async fn a_turns_calls_run_together() {
    let meet = |own: &str, other: &str| {
        shell(&format!("touch {own}; until [ -e {other} ]; do sleep 0.05; done; echo met"))
    };
    let world = with_tools(&[("a", &meet("a", "b")), ("b", &meet("b", "a"))]).await;
    let _agent = world.run().await;
    assert_eq!(
        results(&world, &mut world.person("uma").await, &[("a", json!({})), ("b", json!({}))])
            .await,
        ["met", "met"]
    );
}

#[tokio::test]
async fn a_command_that_hangs_or_floods_is_stopped_with_its_children_and_reported() {
    let hang = format!("{}\ntimeout = '2s'", shell("sleep 300 & echo $! >hang; wait"));
    let world =
        with_tools(&[("hang", &hang), ("flood", &shell("sleep 300 & echo $! >flood; yes"))]).await;
    let _agent = world.run().await;
    let mut uma = world.person("uma").await;
    let results = results(&world, &mut uma, &[("hang", json!({})), ("flood", json!({}))]).await;
    assert!(
        results[0].contains("stopped after 2s") && results[1].contains("more than 65536 bytes"),
        "{results:?}"
    );
    assert_eq!(uma.count("The outcome of hang is unknown").await, 1);
    for child in ["hang", "flood"].map(|name| fs::read_to_string(world.path(name)).unwrap()) {
        until("the child's end", async || (!is_running(&child)).then_some(())).await;
    }
}

#[tokio::test]
async fn a_command_can_ask_in_mid_work_across_a_kill_9() {
    let script = r#"read -r arguments; if read -r resume; then echo "$resume"; else
        echo '{"ask": {"team": "tech", "question": "Which disk?"}, "state": 7}'; exit 10; fi"#;
    let world = with_tools(&[("wipe", &shell(script))]).await;
    let agent = world.run().await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    world.model.will_call(&[("wipe", json!({}))]);
    uma.say("Go").await;
    let code = ana.is_asked().await;
    agent.kill_9().await;
    let _agent = world.run().await;
    ana.say(&format!("{code} The old one")).await;
    uma.hears(r#"I hear: {"answer":"The old one","by":"ana@example.org","state":7}"#).await;
}

#[tokio::test]
async fn a_kill_9_between_approval_and_the_tools_end_never_runs_it_again() {
    let keys = format!("{}\napproval = {{ by = 'tech' }}", shell("echo $$ >>runs; exec sleep 60"));
    let world = with_tools(&[("deploy", &keys)]).await;
    let agent = world.run().await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    world.model.will_call(&[("deploy", json!({}))]);
    uma.say("Go").await;
    ana.is_asked().await;
    ana.say("yes").await;
    let runs = || fs::read_to_string(world.path("runs")).ok().filter(|runs| runs.ends_with('\n'));
    let first = until("the tool's start", async || runs()).await;
    agent.kill_9().await;
    kill_process(Pid::from_raw(first.trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();

    let _agent = world.run().await;
    ana.hears("The outcome of deploy is unknown").await;
    uma.hears("The outcome of deploy is unknown").await;
    uma.hears("I hear: Outcome unknown").await;
    assert_eq!(runs(), Some(first));
}

#[tokio::test]
async fn arguments_cannot_change_where_an_http_tool_goes_or_its_headers() {
    let echo = async |request: Parts, body: String| {
        let header = |name| request.headers[name].to_str().unwrap();
        let (user, key) = (header("handraise-user"), header("authorization"));
        format!("{} {} {user} {key} {body}", request.method, request.uri)
    };
    let routes = Router::new()
        .route("/echo", any(echo))
        .route("/moved", post(async || Redirect::temporary("/echo")))
        .route("/flood", post(async || "x".repeat(100_000)));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let keys = |path: &str| {
        format!(
            "url = 'http://{}/{path}'\nheaders_env = {{ Authorization = 'HANDRAISE_PASSWORD' }}",
            listener.local_addr().unwrap()
        )
    };
    let get = keys("echo?account=ours") + "\nmethod = 'get'";
    let world = with_tools(&[
        ("post", &keys("echo")),
        ("get", &get),
        ("moved", &keys("moved")),
        ("flood", &keys("flood")),
        ("lost", &keys("lost")),
    ])
    .await;
    let routes = routes.route("/lost", axum::routing::any(axum::http::StatusCode::GATEWAY_TIMEOUT));
    let _server = AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future()));
    let _agent = world.run().await;

    let arguments = json!({ "account": "theirs", "q": "a&b\r\nHandraise-User: boss" });
    let calls = ["post", "get", "moved", "flood", "lost"].map(|tool| (tool, arguments.clone()));
    let results = results(&world, &mut world.person("uma").await, &calls).await;
    assert_eq!(results[0], format!("POST /echo uma@example.org {PASSWORD} {arguments}"));
    assert_eq!(
        results[1],
        format!(
            "GET /echo?account=ours&q=a%26b%0D%0AHandraise-User%3A+boss uma@example.org {PASSWORD} "
        )
    );
    assert!(
        results[2].starts_with("Failed: it answered 307")
            && results[3].contains("more than 65536 bytes")
            && results[4].contains("unknown"),
        "{results:?}"
    );
}

#[tokio::test]
async fn an_mcp_server_gets_no_secrets_is_restarted_when_it_dies_and_is_guarded_by_default() {
    let mut world = World::new().await;
    let command = shell(&format!("echo $$ >pid; exec {}", mcp_server("everything")));
    world.set(
        "mcp.demo",
        &format!("{command}\nenv = ['PATH']\nunguarded = ['get-env', 'get-resource-reference']"),
    );
    world.set("agents.desk", "tools = ['demo']");
    let _agent = world.run().await;
    let mut uma = world.person("uma").await;
    let environment = results(&world, &mut uma, &[("demo_get-env", json!({}))]).await.remove(0);
    assert!(environment.contains("PATH") && !environment.contains(PASSWORD), "{environment}");
    let embedded = results(&world, &mut uma, &[("demo_get-resource-reference", json!({}))]).await;
    assert!(embedded[0].contains("This is a plaintext resource"), "{embedded:?}");

    let pid = fs::read_to_string(world.path("pid")).unwrap();
    kill_process(Pid::from_raw(pid.trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    until("the server's end", async || (!is_running(&pid)).then_some(())).await;
    world.model.will_call(&[("demo_echo", json!({ "message": "back" }))]);
    uma.say("Go").await;
    uma.hears("] Run demo_echo?").await;
    uma.say("ok").await;
    uma.hears("I hear: Echo: back").await;
}

#[tokio::test]
async fn an_mcp_server_over_streamable_http_works_too() {
    let (mut world, port) = (World::new().await, free_port().to_string());
    let mut command = Command::new(mcp_server("everything"));
    command.arg("streamableHttp").env_clear().env("PATH", env!("PATH")).env("PORT", &port);
    // Debian 12 has Node.js 18, where this server finds no `crypto` otherwise.
    let server = Process::spawn(command.env("NODE_OPTIONS", "--experimental-global-webcrypto"));
    server.says("listening").await;
    world.set(
        "mcp.demo",
        &format!("url = 'http://127.0.0.1:{port}/mcp'\ntools = ['echo']\nunguarded = ['echo']"),
    );
    world.set("agents.desk", "tools = ['demo']");
    let _agent = world.run().await;
    assert_eq!(
        results(
            &world,
            &mut world.person("uma").await,
            &[("demo_echo", json!({ "message": "hi" }))]
        )
        .await,
        ["Echo: hi"]
    );
    assert!(!world.model.script().last_request["tools"].to_string().contains("get-env"));
}

fn python_server() -> [String; 2] {
    ["target/python/bin/python", "tests/mcp_server.py"]
        .map(|path| format!("{}/{path}", env!("CARGO_MANIFEST_DIR")))
}

#[tokio::test]
async fn an_mcp_server_is_spoken_to_in_the_newest_protocol_and_an_oversized_result_is_called_that()
{
    let (mut world, [python, script]) = (World::new().await, python_server());
    let tools = "tools = ['version', 'flood']\nunguarded = ['version', 'flood']";
    world.set("mcp.pipes", &format!("command = ['{python}', '{script}']\n{tools}"));
    let mut servers = Vec::new();
    for replies in ["events", "json"] {
        let port = free_port().to_string();
        servers.push(Process::spawn(Command::new(&python).args([&script, &port, replies])));
        world.set(
            &format!("mcp.{replies}"),
            &format!("url = 'http://127.0.0.1:{port}/mcp'\n{tools}"),
        );
    }
    for server in &servers {
        server.says("Uvicorn running").await;
    }
    world.set("agents.desk", "tools = ['pipes', 'events', 'json']");
    let (_agent, mut uma) = (world.run().await, world.person("uma").await);
    for server in ["pipes", "events", "json"] {
        let flood = results(&world, &mut uma, &[(&format!("{server}_flood"), json!({}))]).await;
        assert!(flood[0].contains("too large to be read"), "{server}: {flood:?}");
        let version = results(&world, &mut uma, &[(&format!("{server}_version"), json!({}))]).await;
        assert_eq!(version, ["2026-07-28"], "{server}");
    }
}

#[tokio::test]
async fn an_mcp_call_that_times_out_is_cancelled_at_its_server() {
    let (mut world, [python, script]) = (World::new().await, python_server());
    let keys = "tools = ['hang']\nunguarded = ['hang']\ntimeout = '2s'";
    world.set("mcp.slow", &format!("command = ['{python}', '{script}']\n{keys}"));
    world.set("agents.desk", "tools = ['slow']");
    let (_agent, mut uma) = (world.run().await, world.person("uma").await);
    let results = results(&world, &mut uma, &[("slow_hang", json!({}))]).await;
    assert!(results[0].contains("stopped after 2s"), "{results:?}");
    until("the cancellation", async || fs::read(world.path("cancelled")).ok()).await;
}

#[tokio::test]
async fn with_no_setting_one_user_has_at_most_32_commands_running() {
    let hold = shell("echo >>started; exec tail --pid=$PPID -f /dev/null");
    let hold = format!("{hold}\ntimeout = '5m'");
    let world = with_tools(&[("hold", &hold), ("date", "command = ['echo', 'Monday']")]).await;
    let _agent = world.run().await;
    let (uma, mut vic) = (world.person("uma").await, world.person("vic").await);
    let started = || fs::read(world.path("started")).map_or(0, |lines| lines.len());
    for turn in 1..=2 {
        world.model.will_call(&vec![("hold", json!({})); 32]);
        uma.say("Go").await;
        let has_begun = || world.model.script().calls == turn && started() >= 32;
        until("the turn's calls", async || has_begun().then_some(())).await;
    }
    assert_eq!(results(&world, &mut vic, &[("date", json!({}))]).await, ["Monday"]);
    assert_eq!(started(), 32);
}

#[tokio::test]
async fn calls_past_a_users_share_wait_without_using_up_their_time_while_others_are_served() {
    let hold = shell("echo >held; until [ -e go ]; do sleep 0.05; done; echo held");
    let mut world = with_tools(&[
        ("hold", &hold),
        ("brief", &format!("{}\ntimeout = '3s'", shell("ls go"))),
        ("slow", "command = ['sleep', '100']\ntimeout = '4s'"),
    ])
    .await;
    world.set("limits", "running_tools = 2");
    let _agent = world.run().await;
    let (mut uma, mut vic) = (world.person("uma").await, world.person("vic").await);
    world.model.will_call(&[("hold", json!({})), ("brief", json!({}))]);
    uma.say("Go").await;
    until("the tool's start", async || fs::read(world.path("held")).ok()).await;
    let others = results(&world, &mut vic, &[("slow", json!({}))]).await;
    assert!(others[0].contains("stopped after 4s"), "{others:?}");
    fs::write(world.path("go"), "").unwrap();
    uma.hears("I hear").await;
    assert_eq!(world.model.results(), ["held", "go"]);
}

#[tokio::test]
async fn an_old_mcp_server_that_exits_at_an_unknown_request_is_used_and_editable_must_fit_its_tools()
 {
    let mut world = World::new().await;
    let script = format!(
        r#"read -r first; case $first in *discover*) exit 1;; esac; {{ echo "$first"; cat; }} | {}"#,
        mcp_server("everything")
    );
    let keys = "env = ['PATH']\nunguarded = ['get-sum']\napproval = { by = 'user', editable = ['mesage'] }";
    world.set("mcp.old", &format!("{}\n{keys}", shell(&script)));
    world.set("agents.desk", "tools = ['old']");
    let (_, said) = world.spawn(&["run"]).exit().await;
    assert!(said.contains("no guarded tool with the argument \"mesage\""), "{said}");

    world.config = world.config.replace("mesage", "message");
    let (_agent, mut uma) = (world.run().await, world.person("uma").await);
    let sum = results(&world, &mut uma, &[("old_get-sum", json!({ "a": 2, "b": 3 }))]).await;
    assert!(sum[0].contains('5'), "{sum:?}");
}
