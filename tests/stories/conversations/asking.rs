//! Consultations through a real server.

use handraise_xmpp::iq::Response;
use serde_json::json;
use tokio::process::Command;

use crate::harness::*;

#[tokio::test]
async fn a_question_goes_to_an_expert_and_the_answer_comes_back() {
    let mut world = World::new().await;
    world.set("model", "temperature = 0.25\nmax_tokens = 321");
    world.set("teams.sales", "tool_name = 'escalate'\ntool_description = 'For money.'");
    let agent = world.run().await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);

    uma.say("tech: Is the VPN down?").await;
    uma.hears("I'm asking the tech team").await;
    let code = ana.is_asked().await;
    ana.say("Yes, until noon.").await;
    ana.hears(&format!("as your answer to query {code}")).await;
    let reply = uma.hears("I hear: Yes, until noon.").await;
    assert_eq!(reply.agent.unwrap().humans[0].by, jid("ana"));

    let (exit, log) = agent.signal(rustix::process::Signal::TERM).await;
    assert_eq!(exit, Some(0));
    assert!(!log.contains("VPN") && !log.contains(PASSWORD), "{log}");
    let script = world.model.script();
    assert_eq!(script.last_authorization, None, "OPENAI_API_KEY went to another address");
    insta::assert_snapshot!(
        serde_json::to_string_pretty(&json!({
            "system": script.last_request["messages"][0],
            "tools": script.last_request["tools"],
            "settings": [script.last_request["temperature"], script.last_request["max_tokens"]],
        }))
        .unwrap()
    );
}

#[tokio::test]
async fn the_smallest_config_works_with_a_third_party_client_as_the_user_and_as_the_expert() {
    let mut world = World::new().await;
    world.register("agent").await;
    world.register("expert").await;
    let smallest = include_str!("../../../examples/smallest.toml");
    assert!(include_str!("../../../README.md").contains(smallest));
    world.use_config(&smallest.replace("AGENT_", "HANDRAISE_"));
    let _agent = world.run().await;
    let client = |name: &str, last: &str| {
        let mut command = Command::new("go-sendxmpp");
        command.env("HOME", world.folder.path()).env("SSL_CERT_FILE", world.server.ca_file());
        Process::spawn(command.args([
            "-u",
            jid(name).as_str(),
            "-p",
            PASSWORD,
            "-j",
            &world.server.address(),
            last,
        ]))
    };
    let sends = async |name: &str, text: &str| {
        let mut sender = client(name, "agent@example.org");
        sender.feed(text).await;
        assert_eq!(sender.exit().await, (Some(0), String::new()));
    };

    // It either sends or listens, so each person has it running twice.
    let expert = client("expert", "--listen");
    let user = client("uma", "--listen");
    sends("uma", "human: Is the VPN down?").await;
    expert.says("] Is the VPN down?").await;
    sends("expert", "Yes, until noon.").await;
    user.says("> Yes, until noon.").await;
}

#[tokio::test]
async fn fifty_users_wait_and_a_fifty_first_is_answered_and_each_gets_their_own_answer() {
    let mut world = World::new().await;
    let _agent = world.run().await;
    let (mut ana, mut users) = (world.person("ana").await, Vec::new());
    for n in 0..50 {
        world.register(&format!("user{n}")).await;
        let user = world.person(&format!("user{n}")).await;
        user.say(&format!("tech: Question {n}.")).await;
        users.push((user, ana.is_asked().await));
    }
    let mut uma = world.person("uma").await;
    uma.say("Hello").await;
    uma.hears("You said: Hello").await;

    for (n, (_, code)) in users.iter().enumerate().rev() {
        ana.say(&format!("{code} Answer {n}.")).await;
    }
    for (n, (user, _)) in users.iter_mut().enumerate() {
        assert!(user.hears("✋").await.body.ends_with(&format!("“Question {n}.”\n> Answer {n}.")));
    }
}

#[tokio::test]
async fn an_expert_who_logs_in_later_gets_the_query_once() {
    let world = World::new().await;
    let _agent = world.run().await;
    let mut uma = world.person("uma").await;
    uma.say("tech: Is the VPN down?").await;
    uma.hears("I'm asking").await;
    world.outbox_empties().await;

    let mut ana = world.person("ana").await;
    assert_eq!(ana.count("[Query ").await, 1);
    ana.say("Yes.").await;
    uma.hears("> Yes.").await;
}

#[tokio::test]
async fn a_query_times_out_and_a_late_answer_still_arrives() {
    let mut world = World::new().await;
    world.set("teams.tech", "timeout = '1s'");
    let _agent = world.run().await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    uma.say("tech: Is the VPN down?").await;
    let code = ana.is_asked().await;
    uma.hears("No person answered").await;
    ana.hears("Time is up").await;
    ana.say(&format!("{code} Yes.")).await;
    uma.hears("sent a late answer").await;
}

#[tokio::test]
async fn a_query_to_no_such_account_or_a_full_offline_store_is_undeliverable() {
    let mut world = World::with_changes(&[("messages: 10000", "messages: 1")]).await;
    world.config = world.config.replace("sam@", "nobody@");
    let _agent = world.run().await;
    let mut uma = world.person("uma").await;
    uma.say("sales: Any discount?").await;
    uma.hears("“Any discount?” could not be delivered").await;
    uma.say("tech: One?").await;
    uma.hears("I'm asking the tech team").await;
    uma.say("tech: Two?").await;
    uma.hears("“Two?” could not be delivered").await;
}

#[tokio::test]
async fn the_agent_accepts_a_contact_shows_as_online_and_answers_what_clients_ask() {
    let world = World::new().await;
    let _agent = world.run().await;
    let mut uma = world.person("uma").await;
    uma.send("<presence type='subscribe' to='desk@example.org'/>").await;
    let agent = "desk@example.org/handraise";
    uma.stanza("its presence", |s| {
        s.name() == "presence" && s.attr("from") == Some(agent) && s.attr("type").is_none()
    })
    .await;

    for (payload, expected) in [
        ("<ping xmlns='urn:xmpp:ping'/>", "result"),
        ("<query xmlns='jabber:iq:version'/>", "Handraise"),
        ("<query xmlns='http://jabber.org/protocol/disco#info'/>", "urn:handraise:0"),
    ] {
        assert!(String::from(&uma.request(agent, payload).await).contains(expected), "{payload}");
    }
    let refusal = uma.request(agent, "<query xmlns='urn:example:unknown'/>").await;
    assert_eq!(Response::read(&refusal).unwrap().result, Err("service-unavailable".to_owned()));
}

#[tokio::test]
async fn someone_outside_allow_and_a_message_over_the_limit_cost_no_model_call() {
    let mut world = World::new().await;
    world.set("agents.desk", "allow = ['uma@example.org']");
    let _agent = world.run().await;
    let (mut uma, mut vic) = (world.person("uma").await, world.person("vic").await);
    vic.say("Hello").await;
    vic.hears("not set up to chat").await;
    uma.say(&"x".repeat(70_000)).await;
    uma.hears("over 64 KiB").await;
    assert_eq!(world.model.script().calls, 0);
}

#[tokio::test]
async fn the_user_sees_a_typing_notice_while_the_model_works() {
    let world = World::new().await;
    let (_agent, mut uma) = (world.run().await, world.person("uma").await);
    world.model.script().faults.push_back(Fault::Hang);
    uma.say("Hello").await;
    let states = "http://jabber.org/protocol/chatstates";
    let notice =
        uma.stanza("a typing notice", |stanza| stanza.has_child("composing", states)).await;
    assert_eq!(notice.attr("from"), Some("desk@example.org/handraise"));
}
