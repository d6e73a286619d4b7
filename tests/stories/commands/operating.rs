//! Running it: reloading, stopping, watching, falling back and serving HTTPS.

use std::fs;

use reqwest::StatusCode;
use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::*;

pub async fn get(url: &str) -> (StatusCode, String) {
    let client = reqwest::Client::builder()
        .tls_backend_preconfigured(handraise_xmpp::client_tls())
        .no_proxy();
    let response = client.build().unwrap().get(url).send().await.unwrap();
    (response.status(), response.text().await.unwrap())
}

#[tokio::test]
async fn sighup_brings_new_teams_prompts_tools_and_notices_and_a_bad_config_changes_nothing() {
    let mut world = World::new().await;
    let agent = world.run().await;
    let (mut uma, mut ana, mut vic) =
        tokio::join!(world.person("uma"), world.person("ana"), world.person("vic"));
    uma.say("tech: Is it down?").await;
    ana.is_asked().await;
    let (good, path) = (world.config.clone(), world.path("handraise.toml"));
    let reload = async |config: &str, line: &str| {
        fs::write(&path, config).unwrap();
        kill_process(agent.pid(), Signal::HUP).unwrap();
        agent.says(line).await
    };
    assert!(
        reload(&good.replace("members", "membres"), "the old one stays")
            .await
            .contains("handraise.toml:")
    );
    reload(&good.replace("desk@", "other@"), "takes a restart").await;
    reload(&format!("{good}tools = ['gone']\n[mcp.gone]\ncommand = ['false']"), "the MCP server")
        .await;
    uma.say("Hello").await;
    uma.hears("You said: Hello").await;

    world.config = good.replace("sam@", "vic@");
    world.set("agents.desk", "prompt = 'Sei kurz.'\ntools = ['date']");
    world.set("tools.date", "description = 'd'\ncommand = ['echo', 'Monday']");
    world.set(
        "notices",
        "asking = 'Ich frage das Team {team} ({time}).'\nminutes = '{count} Minuten'",
    );
    reload(&world.config, "the config is reloaded").await;
    uma.say("sales: Any discount?").await;
    uma.hears("Ich frage das Team sales (5 Minuten).").await;
    vic.is_asked().await;
    world.model.will_call(&[("date", json!({}))]);
    uma.say("Which day?").await;
    uma.hears("I hear: Monday").await;
    assert!(
        world.model.script().last_request["messages"][0]["content"]
            .as_str()
            .unwrap()
            .starts_with("Sei kurz.")
    );
    ana.answer("Yes.").await;
    uma.hears("> Yes.").await;
}

#[tokio::test]
async fn sigterm_lets_a_tool_end_gives_up_on_one_that_hangs_and_leaves_new_messages_for_the_next_start()
 {
    let mut world = World::new().await;
    let monitor = format!("127.0.0.1:{}", free_port());
    world.set("monitor", &format!("listen = '{monitor}'"));
    world.set("agents.desk", "tools = ['quick', 'slow']");
    world.set("tools.quick", "description = 'd'\ncommand = ['sh', '-c', 'echo >started; until [ -e go ]; do sleep 0.05; done; echo done']");
    world.set("tools.slow", "description = 'd'\ncommand = ['sleep', '100']");
    let agent = world.run().await;
    let (mut uma, mut vic) = (world.person("uma").await, world.person("vic").await);
    world.model.will_call(&[("slow", json!({})), ("quick", json!({}))]);
    uma.say("Go").await;
    until("the tool's start", async || fs::read(world.path("started")).ok()).await;
    kill_process(agent.pid(), Signal::TERM).unwrap();
    until("the drain", async || {
        get(&format!("http://{monitor}/readyz")).await.1.contains("stopping").then_some(())
    })
    .await;
    vic.say("Hello").await;
    vic.flush().await;
    fs::write(world.path("go"), "").unwrap();
    assert_eq!(agent.exit().await.0, Some(0));

    let _agent = world.run().await;
    uma.hears("The outcome of slow is unknown").await;
    uma.hears("I hear").await;
    vic.hears("You said: Hello").await;
    assert_eq!((uma.count("outcome of quick").await, vic.count("You said").await), (0, 1));
}

#[tokio::test]
async fn health_readiness_metrics_and_json_logs_follow_what_happens_and_hold_no_text() {
    let mut world = World::new().await;
    let url = format!("http://127.0.0.1:{}", free_port());
    world.set("monitor", &format!("listen = '{}'", &url[7..]));
    world.set("log", "format = 'json'\nlevel = 'debug'");
    let down = format!(
        "url = 'http://127.0.0.1:{}/'\nsecret_env = 'HANDRAISE_PASSWORD'\nevents = ['answered']",
        free_port()
    );
    world.set("webhooks.down", &down);
    let agent = world.run().await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    assert_eq!(get(&format!("{url}/readyz")).await.0, StatusCode::OK);
    uma.say("sales: Any discount?").await;
    uma.hears("I'm asking").await;
    uma.say("tech: Is the VPN down?").await;
    let code = ana.is_asked().await;
    ana.answer("Until noon.").await;
    uma.hears("> Until noon.").await;
    let metrics = get(&format!("{url}/metrics")).await.1;
    for line in [
        r#"handraise_agent_ready{agent="desk"} 1"#,
        r#"handraise_open_queries{agent="desk",team="sales"} 1"#,
        r#"handraise_query_events_total{agent="desk",team="tech",event="answered"} 1"#,
        r#"handraise_webhook_backlog{agent="desk",webhook="down"} 1"#,
        r#"handraise_response_seconds_count{agent="desk",team="tech"} 1"#,
        r#"handraise_model_tokens_total{model="scripted",kind="input"} 300"#,
    ] {
        assert!(metrics.lines().any(|own| own == line), "{line} in {metrics}");
    }
    assert!(
        world
            .spawn(&["stats"])
            .exit()
            .await
            .1
            .contains("tokens of scripted\n  calls: 3\n  input: 300\n  output: 30\n")
    );

    world.stop_server().await;
    agent.says("waiting for the XMPP server").await;
    assert_eq!(
        get(&format!("{url}/readyz")).await,
        (StatusCode::SERVICE_UNAVAILABLE, "agent \"desk\": it is not logged in\n".to_owned())
    );
    assert_eq!(get(&format!("{url}/healthz")).await.0, StatusCode::OK);
    let log = agent.output();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let steps: Vec<_> = lines
        .iter()
        .filter(|line| line["query"] == code.to_string())
        .map(|line| &line["message"])
        .collect();
    assert_eq!(steps, ["opened", "asked", "sent_to_chat", "answered"]);
    assert!(!log.contains("VPN") && !log.contains("noon"), "{log}");
}

#[tokio::test]
async fn the_fallback_answers_for_a_failing_model_and_is_then_tried_first() {
    let (mut world, fallback) = (World::new().await, Model::start().await);
    world.set("model", "api_key_env = 'OPENAI_API_KEY'");
    world.set("model.fallback", &format!("name = 'spare'\nbase_url = '{}'", fallback.url));
    world.model.script().faults.push_back(Fault::Status(500));
    let _agent = world.run().await;
    let mut uma = world.person("uma").await;
    for text in ["One", "Two"] {
        uma.say(text).await;
        assert_eq!(uma.hears("").await.body, format!("You said: {text}"));
    }
    assert_eq!((world.model.script().calls, fallback.script().calls), (1, 2));
    assert_eq!(fallback.script().last_authorization, None);
    fallback.script().faults.push_back(Fault::Status(400));
    uma.say("Three").await;
    assert_eq!(uma.hears("").await.body, "You said: Three");
}

#[tokio::test]
async fn calls_past_the_cap_wait_for_their_turn() {
    let mut world = World::new().await;
    world.set("model", "max_concurrent = 1");
    world.model.script().faults.push_back(Fault::Hang);
    let _agent = world.run().await;
    let (uma, mut vic) = (world.person("uma").await, world.person("vic").await);
    uma.say("One").await;
    until("the first call", async || (world.model.script().calls == 1).then_some(())).await;
    vic.say("Two").await;
    assert_eq!((vic.count("You said").await, world.model.script().calls), (0, 1));
    uma.say("/cancel").await;
    vic.hears("You said: Two").await;
}

#[tokio::test]
async fn the_console_serves_https_and_never_plain_text_off_loopback_unless_a_proxy_is_declared() {
    let mut world = World::new().await;
    let port = free_port();
    world.set("web", &format!("listen = '0.0.0.0:{port}'"));
    let (exit, said) = world.spawn(&["run"]).exit().await;
    assert!(exit == Some(2) && said.contains("behind_proxy"), "{said}");

    world.config = world.config.replace("0.0.0.0", "127.0.0.1");
    world.set("web", "cert_file = 'ejabberd/server.pem'");
    let console = world.spawn(&["web"]);
    console.says("the console is at https://").await;
    let (origin, body) = (
        format!("https://127.0.0.1:{port}"),
        json!({ "jid": "ana@example.org", "password": PASSWORD }),
    );
    let mut curl = tokio::process::Command::new("curl");
    curl.args(["-si", "--noproxy", "*", "--cacert"]).arg(world.server.ca_file());
    curl.args([
        "-H",
        &format!("Origin: {origin}"),
        "--json",
        &body.to_string(),
        &format!("{origin}/session"),
    ]);
    let response = Process::spawn(&mut curl).exit().await.1;
    assert!(response.starts_with("HTTP/1.1 204") && response.contains("; Secure"), "{response}");
}

#[tokio::test]
async fn a_reload_that_hangs_on_an_mcp_server_gives_way_to_a_newer_one() {
    let world = World::new().await;
    let (agent, path) = (world.run().await, world.path("handraise.toml"));
    let hangs =
        "tools = ['mute']\n[mcp.mute]\ncommand = ['sh', '-c', 'echo $$ >pid; exec sleep 200']";
    fs::write(&path, format!("{}{hangs}", world.config)).unwrap();
    kill_process(agent.pid(), Signal::HUP).unwrap();
    let pid = || fs::read_to_string(world.path("pid")).ok().filter(|pid| pid.ends_with('\n'));
    let pid = until("the server's start", async || pid()).await;
    fs::write(&path, &world.config).unwrap();
    kill_process(agent.pid(), Signal::HUP).unwrap();
    agent.says("the config is reloaded").await;
    until("the server's end", async || {
        (!crate::integrations::tools::is_running(&pid)).then_some(())
    })
    .await;
}

#[tokio::test]
async fn once_the_stores_file_is_deleted_it_is_not_ready_and_leaves_messages_on_the_server() {
    let mut world = World::new().await;
    if world.postgres.is_some() {
        world.config = world.config.replace(&Postgres::keys(world.postgres().port), "");
    }
    let monitor = format!("127.0.0.1:{}", free_port());
    world.set("monitor", &format!("listen = '{monitor}'"));
    let (agent, mut uma) = (world.run().await, world.person("uma").await);
    uma.say("One").await;
    uma.hears("You said: One").await;
    world.outbox_of_empties("handraise.db").await;
    for name in ["handraise.db", "handraise.db-wal", "handraise.db-shm"] {
        fs::remove_file(world.path(name)).unwrap();
    }
    assert_eq!(get(&format!("http://{monitor}/readyz")).await.0, StatusCode::SERVICE_UNAVAILABLE);
    uma.say("Two").await;
    uma.flush().await;
    agent.says("handraise.db was deleted").await;
    assert_eq!(world.model.script().calls, 1);
    agent.kill_9().await;
    let _agent = world.run().await;
    uma.hears("You said: Two").await;
}

#[tokio::test]
async fn reload_says_whether_the_running_process_took_the_config() {
    let mut world = World::new().await;
    let (exit, said) = world.spawn(&["reload"]).exit().await;
    assert!(exit == Some(1) && said.contains("no Handraise on this machine runs with"), "{said}");
    let (_agent, good) = (world.run().await, world.config.clone());

    world.set("teams.tech", "strategy = 'random'");
    let (exit, said) = world.spawn(&["reload"]).exit().await;
    assert!(exit == Some(1) && said.contains("\"random\" is not a strategy"), "{said}");

    world.config = good.replace("ana@", "vic@");
    world.set("log", "level = 'debug'");
    let (exit, said) =
        world.spawn(&["reload", "--config", "ejabberd/../handraise.toml"]).exit().await;
    assert!(exit == Some(0) && said.contains("is reloaded") && said.contains("`log`"), "{said}");
    let (uma, mut vic) = (world.person("uma").await, world.person("vic").await);
    uma.say("tech: Is it down?").await;
    vic.is_asked().await;
}
