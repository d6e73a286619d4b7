//! `handraise backup` and `handraise restore`.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::harness::*;

const DEPLOY: &str = "description = 'd'
command = ['sh', '-c', 'echo ran >>runs; echo Deployed']
parameters = { type = 'object', properties = { question = { type = 'string' } } }
approval = { by = 'tech', template = 'Deploy {question}?' }";

async fn fails(world: &World, arguments: &[&str], why: &str) {
    let (exit, said) = world.spawn(arguments).exit().await;
    assert!(exit == Some(1) && said.contains(why), "{said}");
}

async fn succeeds(world: &World, arguments: &[&str]) -> String {
    let (exit, said) = world.spawn(arguments).exit().await;
    assert_eq!(exit, Some(0), "{said}");
    said
}

#[tokio::test]
async fn after_a_restore_a_question_is_still_answered_and_a_tool_that_has_run_needs_a_new_approval()
{
    let mut world = World::with_archive(&[]).await;
    world.set("agents.desk", "tools = ['deploy']");
    world.set("tools.deploy", DEPLOY);
    let agent = world.run().await;
    let (mut uma, mut vic) = (world.person("uma").await, world.person("vic").await);
    let (mut ana, mut sam) = (world.person("ana").await, world.person("sam").await);
    uma.say("deploy: v2").await;
    vic.say("sales: Do we ship to Norway?").await;
    let (first, _) = tokio::join!(ana.is_asked(), sam.is_asked());
    world.archive_is_read().await;
    world.outbox_empties().await;
    succeeds(&world, &["backup", "Monday's copy.db"]).await;
    let backup = fs::metadata(world.path("Monday's copy.db")).unwrap();
    assert_eq!(backup.permissions().mode() & 0o777, 0o600);
    ana.answer("yes").await;
    uma.hears("Deployed").await;

    fails(&world, &["restore", "Monday's copy.db"], "Stop it first").await;
    fails(&world, &["restore", "--in-place"], "Stop it first").await;
    agent.kill_9().await;
    let said = succeeds(&world, &["restore", "Monday's copy.db"]).await;
    assert!(said.contains("handraise.db.replaced-"), "{said}");
    let _agent = world.run().await;
    uma.hears("restored from a backup").await;
    let again = ana.hears("This may have run already").await;
    assert!(again.body.starts_with("[Query ") && !again.body.contains(&first.to_string()));
    world.archive_is_read().await;
    ana.say(&format!("{first} yes")).await;
    sam.answer("Within a week.").await;
    vic.hears("> Within a week.").await;
    assert_eq!(fs::read_to_string(world.path("runs")).unwrap(), "ran\n");
    ana.answer("yes").await;
    uma.hears("Deployed").await;
    assert_eq!(fs::read_to_string(world.path("runs")).unwrap(), "ran\nran\n");
}

#[tokio::test]
async fn a_backup_replaces_no_file_and_a_bad_one_leaves_the_store_as_it_was() {
    let world = World::new().await;
    fails(&world, &["backup", "copy.db"], "there is no store").await;
    world.run().await.signal(rustix::process::Signal::TERM).await;
    succeeds(&world, &["backup", "copy.db"]).await;
    fails(&world, &["backup", "copy.db"], "is already there").await;
    fails(&world, &["backup", "nowhere/copy.db"], "cannot write the backup nowhere/copy.db").await;

    let (store, copy) = (fs::read(world.path("handraise.db")), fs::read(world.path("copy.db")));
    let (store, mut copy) = (store.unwrap(), copy.unwrap());
    fs::write(world.path("half.db"), &copy[..copy.len() / 2]).unwrap();
    fs::write(world.path("empty.db"), "").unwrap();
    copy[2 * 4096..4 * 4096].fill(7);
    fs::write(world.path("holed.db"), copy).unwrap();
    for name in ["half.db", "empty.db", "holed.db", "handraise.toml", "missing.db"] {
        fails(&world, &["restore", name], "The store is as it was").await;
    }
    assert!(fs::read(world.path("handraise.db")).unwrap() == store);
}

#[tokio::test]
async fn a_backup_of_postgresql_is_restored_into_a_new_database_and_into_no_other() {
    let mut world = World::new().await;
    world.use_postgres().await;
    let agent = world.run().await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    uma.say("tech: Is the printer down?").await;
    ana.is_asked().await;
    succeeds(&world, &["backup", "copy.db"]).await;
    fails(&world, &["restore", "copy.db"], "it has been used already").await;
    fails(&world, &["restore", "--in-place"], "Stop it first").await;
    agent.kill_9().await;

    world.postgres().ask("CREATE DATABASE restored").await;
    world.config = world.config.replace("/postgres'", "/restored'");
    succeeds(&world, &["restore", "copy.db"]).await;
    let _agent = world.run().await;
    ana.answer("It is up again.").await;
    uma.hears("> It is up again.").await;
}
