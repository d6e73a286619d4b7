//! Several processes on one PostgreSQL store, and stores that were made elsewhere.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use crate::{commands::operating::get, harness::*};

async fn world() -> World {
    let mut world = World::new().await;
    world.use_postgres().await;
    world
}

#[tokio::test]
async fn when_a_replica_dies_another_goes_on_with_its_queries_and_its_timers() {
    let mut world = world().await;
    world.set("teams.sales", "timeout = '4s'");
    let (first, second) = (world.run().await, world.standby().await);
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    uma.say("tech: Is it down?").await;
    ana.is_asked().await;
    let mut vic = world.person("vic").await;
    vic.say("sales: Any discount?").await;
    vic.hears("I'm asking the sales").await;
    world.outbox_empties().await;
    assert!(!second.output().contains("takes agent"));
    first.kill_9().await;
    ana.answer("Yes.").await;
    uma.hears("> Yes.").await;
    vic.hears("No person answered").await;
    assert_eq!((uma.count("> Yes.").await, ana.count("[Query ").await), (1, 1));
}

#[tokio::test]
async fn a_replica_that_was_only_paused_does_nothing_with_what_it_had_in_hand() {
    let mut world = world().await;
    world.set(
        "tools.deploy",
        "description = 'd'\ncommand = ['sh', '-c', 'echo >>runs']\napproval = { by = 'tech' }",
    );
    world.set("agents.desk", "tools = ['deploy']");
    let (first, second) = (world.run().await, world.standby().await);
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    world.model.will_call(&[("deploy", json!({}))]);
    uma.say("Go").await;
    ana.is_asked().await;
    world.outbox_empties().await;
    // The approval reaches its socket, and is given to the other replica too.
    first.pause();
    ana.answer("yes").await;
    uma.hears("I hear").await;
    first.resume();
    first.says("drops agent").await;
    assert_eq!((uma.count("approved").await, fs::read(world.path("runs")).unwrap().len()), (1, 1));
    assert!(!second.output().contains("drops agent"), "{}", second.output());

    assert_eq!(second.signal(Signal::TERM).await.0, Some(0));
    uma.say("Hello").await;
    uma.hears("You said: Hello").await;
}

#[tokio::test]
async fn a_commit_under_an_old_epoch_fails_whatever_the_replica_believes() {
    let world = world().await;
    let (agent, mut uma) = (world.run().await, world.person("uma").await);
    world.postgres().ask("UPDATE agents SET epoch = epoch + 1").await;
    uma.say("Hello").await;
    agent.says("drops agent").await;
    uma.hears("You said: Hello").await;
}

#[tokio::test]
async fn a_replica_that_joins_is_given_its_share_of_the_agents() {
    let mut world = world().await;
    world.register("billing").await;
    world.set("agents.billing", "jid = 'billing@example.org'\npassword_env = 'HANDRAISE_PASSWORD'");
    let first = world.run().await;
    first.says("\"billing\" is online").await;
    world.spawn(&["run"]).says("is online").await;
    assert_eq!(world.postgres().ask("SELECT count(DISTINCT holder) FROM agents").await, "2");
}

#[tokio::test]
async fn a_crash_of_postgresql_or_a_connection_to_it_that_goes_silent_loses_and_doubles_nothing() {
    let mut world = world().await;
    let address = format!("127.0.0.1:{}", world.postgres().port);
    let proxy = Proxy::to(address.clone()).await;
    world.config = world.config.replace(&address, &proxy.address);
    let _agent = world.run().await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    for (question, answer) in [("One?", "Crashed."), ("Two?", "Silent.")] {
        uma.say(&format!("tech: {question}")).await;
        ana.is_asked().await;
        if answer == "Silent." {
            proxy.deafen();
            ana.answer(answer).await;
        } else {
            world.postgres.as_mut().unwrap().crash().await;
            ana.answer(answer).await;
            world.postgres.as_mut().unwrap().start().await;
        }
        uma.hears(&format!("> {answer}")).await;
        assert_eq!(uma.count(&format!("> {answer}")).await, 1);
    }
}

#[tokio::test]
async fn a_wrong_password_an_untrusted_certificate_and_a_newer_format_stop_the_start() {
    let mut world = world().await;
    world.run().await.signal(Signal::TERM).await;
    world.postgres().ask("UPDATE format SET number = 999").await;
    let good = world.config.clone();
    for (old, new, cause) in [
        ("desk@127", "desk:hunter2@127", "has format 999"),
        (
            "password_env = 'HANDRAISE_PASSWORD'",
            "password_env = 'OPENAI_API_KEY'",
            "password authentication failed",
        ),
        (
            "/postgres'\npassword_env = 'HANDRAISE_PASSWORD'\nca_file = 'ejabberd/ca.pem'",
            "/postgres?sslmode=verify-full'",
            "issuer is unknown",
        ),
    ] {
        world.config = good.replace(old, new);
        let (exit, said) = world.spawn(&["run"]).exit().await;
        assert!(exit == Some(1) && said.contains(cause) && !said.contains("hunter2"), "{said}");
    }
}

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stores");

async fn world_of_the_samples() -> World {
    let mut world = World::new().await;
    world.set(
        "tools.deploy",
        "description = 'd'\ncommand = ['echo', 'Deployed']\napproval = { by = 'sales' }",
    );
    world.set("agents.desk", "tools = ['deploy']");
    world
}

/// With `NEW_SAMPLE=1`, adds the sample of today's format. One that is there is never changed.
#[tokio::test]
async fn there_is_a_sample_store_of_todays_format() {
    let world = world_of_the_samples().await;
    let agent = world.run().await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    uma.say("tech: How do I reset my VPN password?").await;
    ana.is_asked().await;
    ana.answer("/save Use the portal.").await;
    uma.hears("> Use the portal.").await;
    uma.say("tech: Is the printer down?").await;
    ana.is_asked().await;
    world.model.will_call(&[("deploy", json!({}))]);
    uma.say("Deploy it").await;
    uma.hears("needs the approval").await;
    agent.signal(Signal::TERM).await;

    let store = rusqlite::Connection::open(world.path("handraise.db")).unwrap();
    let format: u32 = store.pragma_query_value(None, "user_version", |row| row.get(0)).unwrap();
    let sample = format!("{SAMPLES}/format-{format}.db");
    if std::env::var_os("NEW_SAMPLE").is_some() {
        // Its open queries are to be open whenever it is read.
        let never = "UPDATE queries SET wake_at = 4102444800000000, record = json_set(record, '$.deadline', '2100-01-01T00:00:00Z') WHERE wake_at IS NOT NULL";
        store
            .execute_batch(&format!("{never}; PRAGMA page_size = 512; VACUUM INTO '{sample}'"))
            .unwrap();
    }
    assert!(fs::exists(sample).unwrap(), "Run this test with NEW_SAMPLE=1, and commit the file.");
}

#[tokio::test]
async fn the_sample_of_every_format_opens_whole_and_goes_on_also_when_copied_to_postgresql() {
    let samples = fs::read_dir(SAMPLES).unwrap().flatten();
    for (sample, is_copied) in
        samples.flat_map(|sample| [(sample.path(), false), (sample.path(), true)])
    {
        let mut world = world_of_the_samples().await;
        fs::copy(sample, world.path("handraise.db")).unwrap();
        if is_copied {
            world.use_postgres().await;
            assert_eq!(world.spawn(&["copy-store", "handraise.db"]).exit().await.0, Some(0));
            assert!(
                world
                    .spawn(&["copy-store", "handraise.db"])
                    .exit()
                    .await
                    .1
                    .contains("has been used already")
            );
        }
        let _agent = world.run().await;
        let said = async |arguments: &[&str]| world.spawn(arguments).exit().await.1;
        let open: Vec<serde_json::Value> =
            serde_json::from_str(&said(&["queries", "--open", "--json"]).await).unwrap();
        let (mut uma, ana, sam) =
            tokio::join!(world.person("uma"), world.person("ana"), world.person("sam"));
        for (query, expert, reply) in
            [(&open[0], ana, "> yes"), (&open[1], sam, "I hear: Deployed")]
        {
            expert.say(&format!("{} yes", query["code"].as_str().unwrap())).await;
            uma.hears(reply).await;
        }
        assert!(world.model.script().last_request.to_string().contains("Use the portal."));
        uma.say("tech: How is my VPN password reset?").await;
        uma.hears("📌").await;
        uma.say("sales: Any discount?").await;
        uma.hears("I'm asking").await;
        let stats = said(&["stats"]).await;
        assert!(
            stats.contains("queries: 4")
                && stats.contains("answered: 2")
                && stats.contains("tokens of scripted"),
            "{stats}"
        );
        assert!(said(&["forget", "uma@example.org"]).await.contains("queries 4"));
        assert!(said(&["answers", "list", "--team", "tech"]).await.contains("Use the portal."));
    }
}

#[tokio::test]
async fn what_is_no_store_is_not_copied_and_a_start_that_waits_for_postgresql_is_alive() {
    let mut world = world().await;
    fs::write(world.path("empty.db"), "").unwrap();
    for (file, cause) in [("empty.db", "not a SQLite store"), ("typo.db", "no such file")] {
        let (exit, said) = world.spawn(&["copy-store", file]).exit().await;
        assert!(exit == Some(1) && said.contains(cause), "{said}");
    }
    assert_eq!(fs::read(world.path("empty.db")).unwrap(), b"");

    let address = format!("127.0.0.1:{}", free_port());
    world.set("monitor", &format!("listen = '{address}'"));
    world.postgres.as_mut().unwrap().crash().await;
    let agent = world.spawn(&["run"]);
    agent.says("Is PostgreSQL running").await;
    for (path, status) in [("healthz", 200), ("readyz", 503)] {
        assert_eq!(get(&format!("http://{address}/{path}")).await.0, status);
    }
    world.postgres.as_mut().unwrap().start().await;
    agent.says("is online").await;
}

#[tokio::test]
async fn a_silent_first_host_is_passed_over() {
    let mut world = world().await;
    // The system accepts connections for it, and nothing ever reads them.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = format!("127.0.0.1:{}/postgres", world.postgres().port);
    assert!(world.config.contains(&host));
    let hosts = format!("{},{host}?connect_timeout=2", silent.local_addr().unwrap());
    world.config = world.config.replace(&host, &hosts);
    let (_agent, mut uma) = (world.run().await, world.person("uma").await);
    uma.say("Hello").await;
    uma.hears("You said: Hello").await;
}

#[tokio::test]
async fn the_stores_new_password_is_read_on_sighup_before_or_after_the_old_one_is_refused() {
    let mut world = world().await;
    let port = world.postgres().port;
    let url = format!("postgres://app@127.0.0.1:{port}/app");
    let keys =
        format!("url = '{url}'\npassword_file = 'store.password'\nca_file = 'ejabberd/ca.pem'");
    world.config = world.config.replace(&Postgres::keys(port), &keys);
    world.postgres().ask("CREATE USER app PASSWORD 'first'").await;
    world.postgres().ask("CREATE DATABASE app OWNER app").await;
    fs::write(world.path("store.password"), "first").unwrap();
    let (agent, mut uma) = (world.run().await, world.person("uma").await);

    let tell_the_agent = |password| {
        fs::write(world.path("store.password"), password).unwrap();
        rustix::process::kill_process(agent.pid(), Signal::HUP).unwrap();
    };
    let change_and_disconnect = async |password| {
        let end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'app'";
        world.postgres().ask(&format!("ALTER USER app PASSWORD '{password}'")).await;
        world.postgres().ask(end).await;
    };
    tell_the_agent("second");
    agent.says("the config is reloaded").await;
    change_and_disconnect("second").await;
    uma.say("One").await;
    uma.hears("You said: One").await;

    let logged = agent.output().len();
    change_and_disconnect("third").await;
    uma.say("Two").await;
    let is_refused = || agent.output()[logged..].contains("password authentication failed");
    until("the refusal", async || is_refused().then_some(())).await;
    // The log has each new cause, and not only the first.
    world.postgres().ask("ALTER USER app NOLOGIN PASSWORD 'second'").await;
    agent.says("is not permitted to log in").await;
    world.postgres().ask("ALTER USER app LOGIN PASSWORD 'third'").await;
    tell_the_agent("third");
    uma.hears("You said: Two").await;
}
