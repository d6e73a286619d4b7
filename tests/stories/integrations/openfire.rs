//! Openfire's own ways, against a double that does what Openfire 5.1.1 was seen to do.

mod double;

use std::fs;

use tokio::process::Command;

use self::double::Openfire;
use crate::{
    commands::doctor::{assert_names, calls_tools, complaints},
    harness::*,
};

async fn with_openfire() -> (World, Openfire) {
    let mut world = World::without_server(&[]).await;
    let server = Openfire::start(&world.path("ejabberd/server.pem"), false).await;
    world.config = world.config.replace(&world.address, &server.address);
    (world, server)
}

/// Uma has asked, and the server has the query. Returns Ana's answer, with its code.
async fn ask(server: &Openfire) -> String {
    server.chat("uma", "tech: Is it down?");
    let query = server.is_sent("[Query ").await;
    format!("{} Yes.", &query.split_once("[Query ").unwrap().1[..8])
}

#[tokio::test]
async fn an_answer_sent_after_a_kill_9_reaches_the_user() {
    let (world, server) = with_openfire().await;
    let agent = world.run().await;
    let answer = ask(&server).await;
    agent.kill_9().await;
    server.sees_all_connections_end().await;
    server.chat("ana", &answer);
    let _agent = world.run().await;
    server.is_sent("I hear: Yes.").await;
}

#[tokio::test]
async fn an_answer_that_is_unacknowledged_when_openfire_restarts_reaches_the_user() {
    let (world, server) = with_openfire().await;
    let _agent = world.run().await;
    let answer = ask(&server).await;
    server.state().is_silent = true;
    server.chat("ana", &answer);
    server.restart();
    server.is_sent("I hear: Yes.").await;
}

#[tokio::test]
async fn what_is_handled_is_acknowledged_though_openfire_does_not_ask() {
    let (world, server) = with_openfire().await;
    let _agent = world.run().await;
    server.chat("uma", "Hello");
    server.is_sent("You said: Hello").await;
    until("the acknowledgement", async || server.holds_nothing().then_some(())).await;
}

#[tokio::test]
async fn an_agent_logs_in_over_direct_tls_where_the_limits_come_twice() {
    let mut world = World::without_server(&[]).await;
    let server = Openfire::start(&world.path("ejabberd/server.pem"), true).await;
    world.config = world.config.replace(&world.address, &format!("tls://{}", server.address));
    let _agent = world.run().await;
    server.chat("uma", "Hello");
    server.is_sent("You said: Hello").await;
}

#[tokio::test]
async fn a_self_signed_certificate_is_called_that_even_if_a_trusted_one_has_its_name() {
    let mut world = World::without_server(&[]).await;
    // As Openfire makes them: issued by and for the domain, and not marked as a CA.
    let make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=example.org \
                -addext subjectAltName=DNS:example.org -addext basicConstraints=CA:FALSE -keyout - -out -";
    for name in ["shown.pem", "earlier.pem"] {
        let made = Command::new("openssl").args(make.split_whitespace()).output().await.unwrap();
        assert!(made.status.success(), "{made:?}");
        fs::write(world.path(name), made.stdout).unwrap();
    }
    let server = Openfire::start(&world.path("shown.pem"), false).await;
    let config = world.config.replace(&world.address, &server.address);
    for trusted in ["earlier.pem", "ejabberd/ca.pem"] {
        world.config = config.replace("ejabberd/ca.pem", trusted);
        let (exit, said) = world.spawn(&["run"]).exit().await;
        assert!(exit == Some(1) && said.contains("not trusted: it is self-signed"), "{said}");
    }
    world.config = config.replace("ejabberd/ca.pem", "shown.pem");
    world.run().await;
}

#[tokio::test]
async fn an_agent_waits_out_a_busy_bind_takes_each_message_of_one_millisecond_and_answers_liveness_checks()
 {
    let (world, server) = with_openfire().await;
    server.state().busy_for = 1;
    server.chat("uma", "One");
    server.state().clock -= 1;
    server.chat("vic", "Two");
    let _agent = world.run().await;
    server.is_sent("You said: One").await;
    server.is_sent("You said: Two").await;
    for (id, payload) in [
        ("ping-1", "<ping xmlns='urn:xmpp:ping'/>"),
        ("version-1", "<query xmlns='jabber:iq:version'/>"),
    ] {
        server.ask_agent(&format!("<iq type='get' from='example.org' id='{id}'>{payload}</iq>"));
        assert!(server.is_sent(id).await.contains("result"));
    }
    until("an empty store", async || server.holds_nothing().then_some(())).await;
}

#[tokio::test]
async fn a_member_with_no_account_is_warned_of_and_routed_round() {
    let (mut world, server) = with_openfire().await;
    world.config = world.config.replace("ana@", "nobody@");
    world.set("teams.tech", "escalate_to = 'sales'");
    let agent = world.run().await;
    assert!(agent.says("has no account on the XMPP server").await.contains("nobody@example.org"));
    server.chat("uma", "tech: Is it down?");
    server.is_sent("For the sales team").await;
}

#[tokio::test]
async fn a_chat_with_a_mistyped_agent_ends_with_an_error_though_nothing_bounces() {
    let (world, _server) = with_openfire().await;
    let mut chat = world.spawn(&["chat", "--jid", "desk@example.org", "--to", "dsek@example.org"]);
    chat.feed("Hello\n").await;
    let (exit, said) = chat.exit().await;
    assert!(exit == Some(1) && said.contains("dsek@example.org (no such account)"), "{said}");
}

#[tokio::test]
async fn the_doctor_passes_redelivery_and_finds_a_mistyped_member_and_a_full_and_a_small_store() {
    let (mut world, server) = with_openfire().await;
    world.config = world.config.replace("ana@", "anna@");
    server.state().full.push("sam@example.org");
    calls_tools(&world);
    assert_names(
        &complaints(&world).await.1,
        &[
            &["anna@", "no such account", "Openfire: Users/Groups"],
            &["sam@", "offline store is full", "Always Store"],
            &["offline room", "took only", "Always Store"],
        ],
    );
    assert!(server.holds_nothing());
}

#[tokio::test]
async fn the_doctor_sees_the_loss_on_a_server_that_drops_what_an_agents_resumable_session_held() {
    let (world, server) = with_openfire().await;
    server.state().hides_its_make = true;
    calls_tools(&world);
    let (exit, complaints) = complaints(&world).await;
    assert_names(&complaints, &[&["redelivery", "is not kept"], &["offline room"]]);
    assert_eq!(exit, Some(1));
}

#[tokio::test]
async fn the_doctor_says_that_the_agents_offline_store_is_full_and_does_not_blame_redelivery() {
    let (world, server) = with_openfire().await;
    server.state().full.push("desk@example.org");
    calls_tools(&world);
    assert_names(&complaints(&world).await.1, &[&["agent's offline store is full"]]);
}
