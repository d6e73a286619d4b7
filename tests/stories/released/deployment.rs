//! Today's binary on a copy of a released store, with its clock set to the day of that store.

use std::{
    fs,
    sync::{Arc, Mutex},
};

use axum::{Router, http::HeaderMap, routing::post};
use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{net::TcpListener, process::Command};
use tokio_util::task::AbortOnDropHandle;

use super::{fixture, read};
use crate::harness::*;

/// Ten minutes after the stores were made. Held texts and follow-ups have fixed lifetimes, so no
/// config could keep them alive on the real clock.
const RESTARTED_AT: &str = "2026-01-05T10:10:00Z";

pub struct Deployment {
    folder: TempDir,
    /// How many seconds the binary's clock is ahead of the real one.
    clock_offset: i64,
    webhook_events: Arc<Mutex<Vec<Value>>>,
    _webhook: AbortOnDropHandle<std::io::Result<()>>,
}

impl Deployment {
    pub async fn on_sqlite(world: &World, more_config: &str) -> Self {
        let deployment = Self::new(world, more_config).await;
        deployment.write("handraise.db", fs::read(fixture("store/sqlite.db")).unwrap());
        deployment
    }

    pub async fn on_postgres(world: &World, postgres: &Postgres) -> Self {
        let mut psql = Command::new("psql");
        psql.arg(format!("postgres://desk@127.0.0.1:{}/postgres", postgres.port))
            .args(["--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", "--file"])
            .arg(fixture("store/postgres.sql"))
            .env("PGPASSWORD", PASSWORD);
        let (exit, said) = Process::spawn(&mut psql).exit().await;
        assert_eq!(exit, Some(0), "{said}");
        Self::new(world, &format!("[store]\n{}", Postgres::keys(postgres.port))).await
    }

    async fn new(world: &World, more_config: &str) -> Self {
        let webhook_events = Arc::<Mutex<Vec<Value>>>::default();
        let events = webhook_events.clone();
        let receive = move |headers: HeaderMap, body: String| async move {
            let id = headers["webhook-id"].to_str().unwrap();
            events.lock().unwrap().push(json!({ "id": id, "body": body }));
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let webhook_url = format!("http://{}/", listener.local_addr().unwrap());
        let webhook = axum::serve(listener, Router::new().route("/", post(receive)));

        let config = read("store/handraise.toml")
            .replace("[model]\n", &format!("[model]\nbase_url = '{}'\n", world.model.url))
            .replace("[webhooks.audit]\n", &format!("[webhooks.audit]\nurl = '{webhook_url}'\n"));
        let xmpp = format!("[xmpp]\nserver = '{}'\nca_file = 'ejabberd/ca.pem'", world.address);
        let restarted_at: Timestamp = RESTARTED_AT.parse().unwrap();
        let deployment = Self {
            folder: TempDir::new().unwrap(),
            clock_offset: restarted_at.as_second() - Timestamp::now().as_second(),
            webhook_events,
            _webhook: AbortOnDropHandle::new(tokio::spawn(webhook.into_future())),
        };
        deployment.write("handraise.toml", format!("{config}\n{xmpp}\n{more_config}\n"));
        deployment.write("tools.sh", read("store/tools.sh"));
        let certificates = deployment.folder.path().join("ejabberd");
        std::os::unix::fs::symlink(world.path("ejabberd"), certificates).unwrap();
        deployment
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.folder.path().join(name), content).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut command = handraise(self.folder.path());
        command
            .args(line.split(' '))
            .env("LD_PRELOAD", libfaketime())
            .env("FAKETIME", format!("{:+}", self.clock_offset))
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
        command
    }

    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.folder.path().join(name)
    }

    pub fn spawn(&self, line: &str) -> Process {
        Process::spawn(&mut self.command(line))
    }

    pub async fn run(&self) -> Process {
        let agent = self.spawn("run");
        agent.says("is online").await;
        agent
    }

    /// Every JSON value that a command prints.
    pub async fn json(&self, line: &str) -> Vec<Value> {
        let output = soon(line, self.command(line).kill_on_drop(true).output()).await.unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "`handraise {line}` failed: {errors}");
        let values = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
        values.map(Result::unwrap).collect()
    }

    /// The lines that tools.sh has logged.
    pub fn tool_runs(&self) -> Vec<String> {
        let log = fs::read_to_string(self.folder.path().join("runs.log")).unwrap_or_default();
        log.lines().map(str::to_owned).collect()
    }

    /// The id and body of each event that the webhook has received.
    pub fn webhook_events(&self) -> Vec<Value> {
        self.webhook_events.lock().unwrap().clone()
    }
}
