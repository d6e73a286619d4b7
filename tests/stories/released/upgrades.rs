//! The upgrade of a released store, when it is killed half-way or an older version is still running.

use std::fs::{self, File};

use rusqlite::Connection;
use serde_json::Value;

use super::{deployment::Deployment, read, stores::assert_keeps};
use crate::harness::*;

/// Holds up whoever rewrites the last query, by which time all the others have been rewritten.
const STALL_SQLITE: &str = "
    CREATE TABLE filler (bytes BLOB);
    CREATE VIEW for_ever AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n;
    CREATE TRIGGER stall AFTER UPDATE ON queries WHEN new.id = (SELECT max(id) FROM queries) BEGIN
        INSERT INTO filler VALUES (zeroblob(20000000));
        SELECT * FROM for_ever;
    END";
const STALL_POSTGRES: &str = "
    CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF new.id = (SELECT max(id) FROM queries) THEN PERFORM pg_sleep(600); END IF;
        RETURN new;
    END $$;
    CREATE TRIGGER stall AFTER UPDATE ON queries FOR EACH ROW EXECUTE FUNCTION stall()";

async fn assert_whole(deployment: &Deployment, store: &str) {
    let stored: Value = serde_json::from_str(&read(&format!("store/{store}.json"))).unwrap();
    assert_keeps(&stored["queries"], &deployment.json("queries --json").await[0], "queries");
}

#[tokio::test]
async fn an_upgrade_of_sqlite_waits_for_the_older_version_and_loses_nothing_when_it_is_killed() {
    let world = World::new().await;
    let deployment = Deployment::on_sqlite(&world, "").await;
    let older_version = File::create(deployment.path("handraise.db.lock")).unwrap();
    older_version.lock().unwrap();
    let (exit, said) = deployment.spawn("queries").exit().await;
    assert!(exit == Some(1) && said.contains("older format"), "{said}");
    drop(older_version);

    let store = || Connection::open(deployment.path("handraise.db")).unwrap();
    store().execute_batch(STALL_SQLITE).unwrap();
    let agent = deployment.spawn("run");
    until("half of the upgrade is on disk", async || {
        fs::metadata(deployment.path("handraise.db-wal")).ok().filter(|log| log.len() > 10_000_000)
    })
    .await;
    agent.kill_9().await;
    assert_eq!(store().pragma_query_value(None, "user_version", |row| row.get(0)), Ok(1));
    store().execute_batch("DROP TRIGGER stall").unwrap();
    assert_whole(&deployment, "sqlite").await;
}

#[tokio::test]
async fn an_upgrade_of_postgresql_waits_for_older_replicas_and_loses_nothing_when_it_is_killed() {
    let world = World::new().await;
    let postgres = Postgres::new(&world.path("ejabberd/server.pem")).await;
    let deployment = Deployment::on_postgres(&world, &postgres).await;
    postgres.ask(STALL_POSTGRES).await;
    postgres.ask("INSERT INTO replicas VALUES ('older', 99999999999999, 1)").await;
    let agent = deployment.spawn("run");
    agent.says("older format").await;
    postgres.ask("DELETE FROM replicas").await;

    let stalled = "FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    until("the upgrade is half done", async || {
        (postgres.ask(&format!("SELECT count(*) {stalled}")).await == "1").then_some(())
    })
    .await;
    agent.kill_9().await;
    postgres.ask(&format!("SELECT pg_terminate_backend(pid) {stalled}")).await;
    postgres.ask("DROP TRIGGER stall ON queries").await;
    assert_eq!(postgres.ask("SELECT number FROM format").await, "1");
    assert_whole(&deployment, "postgres").await;
}
