//! The process stands still, the system's clock is set, or one person asks for a great deal.

use std::{fs, time::Duration};

use handraise_protocol::console::Request;
use handraise_xmpp::{console_stanza, iq::Response};
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use crate::{harness::*, reliability::faults::with_open_query};

#[tokio::test]
async fn an_approval_sent_in_time_wins_though_the_agent_stood_still_past_its_deadline() {
    let mut world = World::new().await;
    world.set("agents.desk", "tools = ['deploy']");
    world.set(
        "tools.deploy",
        "description = 'd'\ncommand = ['echo', 'deployed']\napproval = { by = 'tech', timeout = '5s' }",
    );
    let agent = world.run().await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    world.model.will_call(&[("deploy", json!({}))]);
    uma.say("Deploy it").await;
    ana.is_asked().await;
    let past_the_deadline = Instant::now() + Duration::from_secs(6);
    agent.pause();
    ana.answer("yes").await;
    ana.flush().await;
    sleep_until(past_the_deadline).await;
    agent.resume();
    uma.hears("I hear: deployed").await;
}

#[tokio::test]
async fn a_query_times_out_on_time_though_the_clock_is_set_back_an_hour() {
    let mut world = World::new().await;
    world.set("teams.tech", "timeout = '6s'");
    let offset = world.path("offset");
    fs::write(&offset, "+0").unwrap();
    fs::write(world.path("handraise.toml"), &world.config).unwrap();
    let agent = Process::spawn(
        handraise(world.folder.path())
            .arg("run")
            .env("LD_PRELOAD", libfaketime())
            .env("FAKETIME_TIMESTAMP_FILE", &offset)
            .env("FAKETIME_NO_CACHE", "1")
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
    );
    agent.says("is online").await;
    let (mut uma, _ana) = with_open_query(&world).await;
    fs::write(world.path("next"), "-3600").unwrap();
    fs::rename(world.path("next"), &offset).unwrap();
    uma.hears("No person answered").await;
    agent.says("clock has been set").await;
}

#[tokio::test]
async fn one_members_many_searches_wait_behind_other_peoples_work() {
    let world = World::new().await;
    let agent = world.run().await;
    let (mut ana, mut sam) = (world.person("ana").await, world.person("sam").await);
    let search = Request::Search { text: "vpn".into(), team: None, kind: None, after: None };
    let desk = "desk@example.org/handraise".parse().unwrap();
    // They are all there when the agent next reads, as they would be behind one slow search.
    agent.pause();
    for number in 0..200 {
        ana.send(console_stanza::request(&search, &desk, &number.to_string()).as_str()).await;
    }
    ana.flush().await;
    sam.send(console_stanza::request(&search, &desk, "his").as_str()).await;
    sam.flush().await;
    agent.resume();
    sam.stanza("his result", |stanza| stanza.attr("id") == Some("his")).await;
    let mut refused = 0;
    for _ in 0..200 {
        let response = ana.stanza("a result", |stanza| Response::read(stanza).is_some()).await;
        refused += usize::from(
            Response::read(&response)
                .unwrap()
                .result
                .is_err_and(|why| why == "resource-constraint"),
        );
    }
    assert!((1..=200 - 64).contains(&refused), "{refused} were refused");
}
