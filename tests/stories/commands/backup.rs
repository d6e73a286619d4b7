//! `handraise backup`, and the documented way to restore one.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::harness::*;

#[tokio::test]
async fn a_backup_of_a_running_agent_holds_its_open_query_which_is_answered_after_a_restore() {
    let world = World::new().await;
    let agent = world.run().await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    uma.say("tech: Is the printer down?").await;
    ana.is_asked().await;
    let (exit, said) = world.spawn(&["backup", "Monday's copy.db"]).exit().await;
    assert_eq!(exit, Some(0), "{said}");
    let backup = world.path("Monday's copy.db");
    assert_eq!(fs::metadata(&backup).unwrap().permissions().mode() & 0o777, 0o600);

    for (name, why) in [
        ("Monday's copy.db", "is already there"),
        ("handraise.db", "is already there"),
        ("nowhere/copy.db", "cannot write the backup nowhere/copy.db"),
    ] {
        let (exit, said) = world.spawn(&["backup", name]).exit().await;
        assert!(exit == Some(1) && said.contains(why), "{said}");
    }

    agent.kill_9().await;
    for name in ["handraise.db", "handraise.db-wal", "handraise.db-shm"] {
        fs::remove_file(world.path(name)).unwrap();
    }
    fs::copy(backup, world.path("handraise.db")).unwrap();
    let _agent = world.run().await;
    ana.answer("It is up again.").await;
    uma.hears("> It is up again.").await;
}

#[tokio::test]
async fn no_backup_is_made_of_a_store_that_is_missing_or_in_postgresql() {
    let mut world = World::new().await;
    assert!(world.spawn(&["backup", "copy.db"]).exit().await.1.contains("there is no store"));
    world.use_postgres().await;
    assert!(world.spawn(&["backup", "copy.db"]).exit().await.1.contains("pg_dump"));
    assert!(!world.path("copy.db").exists());
}
