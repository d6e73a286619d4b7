//! Processes die, servers go away, models fail and disks fill.

use std::collections::HashSet;

use handraise_xmpp::link::{Event, Link, Role};
use rustix::process::{Resource, Rlimit, prlimit};
use serde_json::json;
use tokio::net::TcpListener;

use crate::harness::*;

/// Uma has asked, Ana has the query, and the agent has nothing left to send.
pub async fn with_open_query(world: &World) -> (Person, Person) {
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    uma.say("tech: Is the VPN down?").await;
    uma.hears("I'm asking").await;
    ana.is_asked().await;
    world.outbox_empties().await;
    (uma, ana)
}

pub async fn assert_answered_once(mut uma: Person, mut ana: Person) {
    assert!(!uma.hears("> Yes.").await.agent.unwrap().humans[0].late);
    assert_eq!((uma.count("> Yes.").await, uma.count("No person").await), (1, 0));
    assert_eq!((ana.count("[Query ").await, ana.count("I took").await), (1, 1));
}

#[tokio::test]
async fn an_answer_during_or_after_a_kill_9_reaches_the_user_once() {
    for during in [true, false] {
        let world = World::new().await;
        let agent = world.run().await;
        let (uma, mut ana) = with_open_query(&world).await;
        agent.kill_9().await;
        if during {
            ana.answer("Yes.").await;
            ana.flush().await;
        }
        let _agent = world.run().await;
        if !during {
            ana.answer("Yes.").await;
        }
        assert_answered_once(uma, ana).await;
    }
}

#[tokio::test]
async fn a_kill_9_while_the_model_works_loses_no_message() {
    let world = World::new().await;
    world.model.script().faults.push_back(Fault::Hang);
    let agent = world.run().await;
    let mut uma = world.person("uma").await;
    uma.say("Hello").await;
    until("the model's call", async || (world.model.script().calls == 1).then_some(())).await;
    agent.kill_9().await;
    let _agent = world.run().await;
    uma.hears("You said: Hello").await;
}

#[tokio::test]
async fn an_answer_sent_in_time_wins_over_a_deadline_that_passed_in_an_outage() {
    let mut world = World::new().await;
    world.set("teams.tech", "timeout = '8s'");
    let agent = world.run().await;
    let (uma, mut ana) = with_open_query(&world).await;
    let deadline = tokio::time::Instant::now() + std::time::Duration::from_secs(8);
    agent.kill_9().await;
    ana.answer("Yes.").await;
    ana.flush().await;
    tokio::time::sleep_until(deadline).await;
    let _agent = world.run().await;
    assert_answered_once(uma, ana).await;
}

/// ejabberd loses a message that it stores just as it empties its store for a login.
#[tokio::test]
async fn messages_that_cross_an_agents_login_all_arrive_and_are_then_gone_from_the_server() {
    let world = World::new().await;
    let mut ana = world.person("ana").await;
    for round in 0..6 {
        let (server, account) = world.access("desk");
        let mut link = Link::open(server, account, Role::Agent);
        let (mut sent, mut arrived, mut settled) = (0, HashSet::new(), false);
        let mut take = |link: &Link, event| {
            if let Event::Stanza(stanza, receipt) = event {
                let body = stanza.get_child("body", "jabber:client").map(|body| body.text());
                arrived.extend(body.filter(|body| body.starts_with(&format!("{round}:"))));
                link.handled(receipt);
            }
            arrived.len()
        };
        'login: loop {
            for _ in 0..5 {
                sent += 1;
                ana.say(&format!("{round}:{sent}")).await;
            }
            ana.flush().await;
            while let Some(event) = link.try_next() {
                if matches!(event, Event::Online) {
                    break 'login;
                }
                take(&link, event);
            }
        }
        let all_arrive = async {
            loop {
                let event = link.next().await.unwrap();
                settled |= matches!(event, Event::Settled);
                if take(&link, event) == sent && settled {
                    break;
                }
            }
        };
        soon("every message", all_arrive).await;
        link.close().await;
    }
    until("a login that finds no message", async || {
        let (server, account) = world.access("desk");
        let (mut link, mut is_empty) = (Link::open(server, account, Role::Agent), true);
        loop {
            match link.next().await.unwrap() {
                Event::Stanza(stanza, receipt) => {
                    is_empty &= stanza.name() != "message";
                    link.handled(receipt);
                }
                Event::Settled => break,
                _ => {}
            }
        }
        link.close().await;
        is_empty.then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_server_that_is_down_at_the_start_or_restarts_later_is_waited_for() {
    let mut world = World::new().await;
    world.stop_server().await;
    let agent = world.spawn(&["run"]);
    agent.says("waiting for the XMPP server").await;
    world.start_server().await;
    let (mut uma, mut ana) = with_open_query(&world).await;
    tokio::join!(uma.flush(), ana.flush());

    world.stop_server().await;
    world.start_server().await;
    // The user is back first, since an ordinary client can miss a message that crosses its login.
    uma.flush().await;
    ana.answer("Yes.").await;
    assert_answered_once(uma, ana).await;
}

#[tokio::test]
async fn a_connection_that_goes_silent_is_replaced_with_nothing_lost_or_doubled() {
    let mut world = World::new().await;
    let proxy = Proxy::to(world.server.address()).await;
    world.config = world.config.replace(&world.server.address(), &proxy.address);
    world.set("xmpp", "keepalive = '2s'");
    world.model.script().faults.push_back(Fault::Status(503));
    let agent = world.run().await;
    let (uma, mut ana) = (world.person("uma").await, world.person("ana").await);

    // The query goes out, and neither the server's acknowledgement nor the answer comes back.
    uma.say("tech: Is the VPN down?").await;
    agent.says("is tried again").await;
    proxy.deafen();
    ana.is_asked().await;
    ana.answer("Yes.").await;
    agent.says("the server stopped answering").await;
    assert_answered_once(uma, ana).await;
}

#[tokio::test]
async fn a_second_process_on_the_same_store_is_refused_and_the_first_goes_on() {
    let world = World::new().await;
    let _first = world.run().await;
    let (exit, said) = world.spawn(&["run"]).exit().await;
    assert!(
        exit == Some(1) && said.contains("another `handraise run` is using the store"),
        "{said}"
    );
    let mut uma = world.person("uma").await;
    uma.say("Hello").await;
    uma.hears("You said: Hello").await;
}

#[tokio::test]
async fn of_two_processes_on_one_account_one_stops_rather_than_fight() {
    let mut world = World::new().await;
    let first = world.run().await;
    world.set("store", "url = 'sqlite:other.db'");
    let _second = world.run().await;
    let (exit, said) = first.exit().await;
    assert!(
        exit == Some(1)
            && said.contains("another process is logged in as desk@example.org/handraise"),
        "{said}"
    );
}

#[tokio::test]
async fn a_model_that_fails_for_a_moment_is_tried_again() {
    let mut world = World::new().await;
    world.set("model", "timeout = '1s'");
    let _agent = world.run().await;
    let mut uma = world.person("uma").await;
    let empty = Fault::Message(json!({ "content": "" }));
    for fault in
        [Fault::Status(429), Fault::Status(500), Fault::Html, Fault::NoChoices, empty, Fault::Hang]
    {
        world.model.script().faults.push_back(fault);
        uma.say("Hello").await;
        assert_eq!(uma.hears("").await.body, "You said: Hello");
    }
}

#[tokio::test]
async fn a_model_that_keeps_failing_is_given_up_and_people_are_asked() {
    let mut world = World::new().await;
    world.set("model", "timeout = '1s'\nretry_for = '1s'\napi_key_env = 'OPENAI_API_KEY'");
    let agent = world.run().await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    for fault in [
        Fault::Status(429),
        Fault::Status(500),
        Fault::Status(401),
        Fault::Html,
        Fault::NoChoices,
        Fault::Hang,
    ] {
        world.model.script().faults = vec![fault; 10].into();
        uma.say("Is the VPN down?").await;
        uma.hears("My AI model isn't answering").await;
        assert!(world.model.script().faults.len() >= 7);
        uma.say("tech").await;
        let code = ana.is_asked().await;
        ana.say(&format!("{code} Yes.")).await;
        uma.hears("> Yes.").await;
    }
    assert!(agent.output().contains("[the key]") && !agent.output().contains("sk-for"));
}

#[tokio::test]
async fn empty_and_repeated_call_ids_still_give_each_answer_to_its_own_call() {
    let world = World::new().await;
    let call = |team| json!({ "id": "same", "function": { "name": format!("ask_{team}_expert"), "arguments": { "question": team } } });
    world
        .model
        .script()
        .faults
        .push_back(Fault::Message(json!({ "tool_calls": [call("tech"), call("sales")] })));
    let _agent = world.run().await;
    let (mut uma, mut sam) = (world.person("uma").await, world.person("sam").await);
    uma.say("Ask both").await;
    sam.is_asked().await;
    sam.say("Ten euros.").await;
    uma.hears("> Ten euros.").await;
    let messages = world.model.script().last_request["messages"].clone();
    assert_ne!(messages[3]["tool_call_id"], messages[4]["tool_call_id"]);
    assert_eq!(messages[2]["tool_calls"][1]["id"], messages[4]["tool_call_id"]);
    assert!(messages[4]["content"].as_str().unwrap().ends_with("Ten euros."));
}

#[tokio::test]
async fn a_megabyte_of_model_text_with_forbidden_characters_arrives_and_jams_nothing() {
    let world = World::new().await;
    let text = "a\u{8}&\u{fffe}".repeat(1 << 18);
    world
        .model
        .script()
        .faults
        .push_back(Fault::Message(json!({ "content": format!("{text}END") })));
    let agent = world.run().await;
    let mut uma = world.person("uma").await;
    uma.say("Go on").await;
    uma.hears("END").await;
    let whole: String =
        uma.messages.iter().map(|message| message.body.replace("…\n", "")).collect();
    assert!(whole == format!("{}END", "a&".repeat(1 << 18)));
    uma.say("Hello").await;
    uma.hears("You said: Hello").await;
    assert!(!agent.output().contains("waiting for the XMPP server"));
}

#[tokio::test]
async fn a_stanza_with_a_huge_attribute_is_skipped_for_good() {
    let world = World::new().await;
    let agent = world.run().await;
    let mut uma = world.person("uma").await;
    uma.send(&format!(
        "<message type='chat' to='desk@example.org' id='{}'><body>Bad</body></message>",
        "x".repeat(9_000)
    ))
    .await;
    uma.say("Hello").await;
    assert_eq!(uma.hears("").await.body, "You said: Hello");
    assert!(
        agent.output().contains("skipped a stanza")
            && !agent.output().contains("waiting for the XMPP server")
    );
}

#[tokio::test]
async fn a_stanza_nested_30_000_deep_is_skipped_but_counted() {
    let mut world = World::new().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    world.config =
        world.config.replace(&world.server.address(), &listener.local_addr().unwrap().to_string());
    let _agent = world.spawn(&["run"]);
    let mut server = mock_server::log_in(&listener, &world.path("ejabberd/server.pem")).await;

    let message =
        |inner: &str| format!("<message type='chat' from='uma@example.org/pc'>{inner}</message>");
    server.send(&message(&format!("{}{}", "<a>".repeat(30_000), "</a>".repeat(30_000)))).await;
    server.send(&message("<body>Hello</body>")).await;
    server.expect("You said: Hello").await;
    server.send("<r xmlns='urn:xmpp:sm:3'/>").await;
    // The answer to the agent's ping, and the two messages.
    server.expect("<a xmlns='urn:xmpp:sm:3' h='3'/>").await;
}

#[tokio::test]
async fn with_the_disk_full_nothing_is_acknowledged_and_work_goes_on_once_there_is_room() {
    for dies_meanwhile in [false, true] {
        let world = World::new().await;
        let mut agent = world.run().await;
        let (uma, ana) = with_open_query(&world).await;
        let pid = agent.pid();
        let limit_files = |current| {
            prlimit(Some(pid), Resource::Fsize, Rlimit { current, maximum: None }).unwrap()
        };
        limit_files(Some(1));
        ana.answer("Yes.").await;
        agent.says("cannot write to the store").await;
        if dies_meanwhile {
            agent.kill_9().await;
            agent = world.run().await;
        } else {
            limit_files(None);
        }
        assert_answered_once(uma, ana).await;
        drop(agent);
    }
}

#[tokio::test]
async fn a_backlog_of_thousands_of_messages_from_an_outage_is_worked_off() {
    let mut world = World::new().await;
    world.set("limits", "messages_per_minute = 10000");
    let mut uma = world.person("uma").await;
    for n in 0..3_500 {
        uma.send(&format!("<message type='chat' to='desk@example.org'><body>{n}</body></message>"))
            .await;
    }
    uma.flush().await;
    let _agent = world.run().await;
    uma.hears("You said: 3499").await;
}
