//! What ejabberd drops, the agent reads from its archive.

use crate::harness::*;

/// ejabberd's own example config has this. It then drops all that a session has not acknowledged.
const AS_UPSTREAM: (&str, &str) =
    ("default: always", "default: always\n    assume_mam_usage: true");

/// ejabberd archives a message for the agent some time after it has taken it from the sender.
async fn is_archived(world: &World, text: &str) {
    let file = world.server.folder.join("sqlite/nonode@nohost/example.org/ejabberd.db");
    // A lock could make a write of ejabberd's fail, so this takes none.
    let open = || rusqlite::Connection::open(format!("file:{}?immutable=1", file.display()));
    let sql = "SELECT 1 FROM archive WHERE username = 'desk' AND instr(txt, ?)";
    until("the message in the archive", async || {
        open().unwrap().query_row(sql, [text], |_| Ok(())).ok()
    })
    .await;
}

#[tokio::test]
async fn answers_that_the_server_dropped_are_read_from_the_archive_once_and_older_messages_never() {
    let mut world = World::with_archive(&[AS_UPSTREAM]).await;
    world.set("teams.sales", "timeout = '1s'");
    world.set("limits", "messages_per_minute = 1000");
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    let earlier = world.run().await;
    uma.say("From another store's time").await;
    uma.hears("From another store's time").await;
    earlier.signal(rustix::process::Signal::TERM).await;
    std::fs::remove_file(world.path("handraise.db")).unwrap();

    let agent = world.run().await;
    world.archive_is_read().await;
    uma.say("tech: Is the printer down?").await;
    let code = ana.is_asked().await;
    world.outbox_empties().await;
    agent.pause();
    // These fill more than a page of the archive.
    for _ in 0..120 {
        ana.say("!queue").await;
    }
    let body = format!("<body>{code} It is out of toner.</body>");
    ana.send(&format!("<message type='chat' to='desk@example.org'>{body}</message>")).await;
    is_archived(&world, "It is out of toner.").await;
    agent.kill_9().await;
    world.stop_server().await;
    world.start_server().await;

    let agent = world.run().await;
    uma.hears("> It is out of toner.").await;
    world.outbox_empties().await;
    agent.kill_9().await;
    let _agent = world.run().await;
    // No deadline passes until the archive has been read.
    uma.say("sales: Anyone?").await;
    uma.hears("No person answered").await;
    assert_eq!(uma.count("✋").await, 1);
    assert_eq!(uma.count("From another store's time").await, 1);
}

#[tokio::test]
async fn an_answer_that_the_server_dropped_is_not_overtaken_by_a_later_message() {
    let mut world = World::with_archive(&[AS_UPSTREAM]).await;
    let agent = world.run().await;
    world.archive_is_read().await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    uma.say("tech: Is the printer down?").await;
    let code = ana.is_asked().await;
    world.outbox_empties().await;
    agent.pause();
    ana.say(&format!("{code} It is out of toner.")).await;
    is_archived(&world, "It is out of toner.").await;
    agent.kill_9().await;
    world.stop_server().await;
    world.start_server().await;
    let mut ana = world.person("ana").await;
    ana.say(&format!("{code} And out of paper.")).await;
    ana.flush().await;

    let _agent = world.run().await;
    assert!(uma.hears("✋").await.body.contains("> It is out of toner."));
}
