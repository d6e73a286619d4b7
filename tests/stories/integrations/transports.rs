//! Each way to reach the server, and to trust it.

use handraise_xmpp::link::{Event, Link, Role};

use crate::harness::*;

/// With a WebSocket that has no TLS, and its address.
async fn plain_world() -> (World, String) {
    let world = World::with_changes(&[("ejabberd_http\n    tls: true", "ejabberd_http")]).await;
    let address = format!("127.0.0.1:{}", world.server.websocket_port);
    (world, address)
}

#[tokio::test]
async fn over_direct_tls_and_a_websocket_a_consultation_survives_a_kill_9() {
    let mut world = World::new().await;
    let (tls, websocket) = (world.server.tls_port, world.server.websocket_port);
    for address in [format!("tls://127.0.0.1:{tls}"), format!("wss://127.0.0.1:{websocket}/ws")] {
        world.config = world.config.replace(&world.address, &address);
        world.address = address;
        let agent = world.run().await;
        let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
        uma.say(&format!("tech: Is {} down? {}", world.address, "é<&>".repeat(3_000))).await;
        let code = ana.is_asked().await;
        agent.kill_9().await;
        ana.say(&format!("{code} Yes.")).await;
        ana.flush().await;
        let agent = world.run().await;
        uma.hears("> Yes.").await;
        assert_eq!(uma.count("> Yes.").await, 1);
        assert_eq!(agent.signal(rustix::process::Signal::TERM).await.0, Some(0));
        tokio::join!(uma.client.close(), ana.client.close());
    }
}

#[tokio::test]
async fn a_websocket_that_goes_silent_is_resumed_with_nothing_lost_or_doubled() {
    let (mut world, address) = plain_world().await;
    let proxy = Proxy::to(address).await;
    world.config = world.config.replace(&world.address, &format!("ws://{}/ws", proxy.address));
    world.set("xmpp", "keepalive = '2s'");
    let agent = world.run().await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    uma.say("tech: Is the VPN down?").await;
    let code = ana.is_asked().await;
    proxy.deafen();
    ana.say(&format!("{code} Yes.")).await;
    agent.says("the server stopped answering").await;
    uma.hears("> Yes.").await;
    assert_eq!((uma.count("> Yes.").await, ana.count("[Query ").await), (1, 1));
}

#[tokio::test]
async fn a_link_has_caught_up_only_after_all_that_was_sent_before_the_latest_request() {
    let world = World::new().await;
    let (mut ana, (server, account)) = (world.person("ana").await, world.access("desk"));
    let mut link = Link::open(server, account, Role::Agent);
    soon("the login", async { while !matches!(link.next().await.unwrap(), Event::Settled) {} })
        .await;
    for _ in 0..3 {
        link.catch_up();
        ana.say("In time").await;
        ana.flush().await;
    }
    link.catch_up();
    let mut messages = 0;
    loop {
        match soon("the round trip", link.next()).await.unwrap() {
            Event::Stanza(stanza, _) => messages += usize::from(stanza.name() == "message"),
            Event::CaughtUp => break,
            _ => {}
        }
    }
    assert_eq!(messages, 3);
}

#[tokio::test]
async fn a_certificate_that_is_not_trusted_is_named_by_its_fingerprint_and_can_be_pinned() {
    let mut world = World::new().await;
    let trusting = world.config.clone();
    world.config = trusting.replace("ca_file = \"ejabberd/ca.pem\"", "");
    let (exit, said) = world.spawn(&["run"]).exit().await;
    assert_eq!(exit, Some(1), "{said}");
    let fingerprint = said.split('"').find(|part| part.len() == 95).expect(&said).to_owned();
    world.set("xmpp", &format!("fingerprint = '{fingerprint}'"));
    let agent = world.run().await;
    agent.kill_9().await;

    // A pin counts alone, whoever has signed the certificate.
    world.config = trusting;
    world.set("xmpp", &format!("fingerprint = '{}'", "00".repeat(32)));
    let (exit, said) = world.spawn(&["run"]).exit().await;
    assert!(exit == Some(1) && said.contains("not the one that is pinned"), "{said}");
}

#[tokio::test]
async fn a_websocket_at_the_wrong_path_stops_the_start_with_its_cause() {
    let (mut world, address) = plain_world().await;
    world.config = world.config.replace(&world.address, &format!("ws://{address}/websocket"));
    let (exit, said) = world.spawn(&["run"]).exit().await;
    assert!(exit == Some(1) && said.contains("404") && said.contains("Check its path"), "{said}");
}
