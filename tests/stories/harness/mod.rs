//! A private ejabberd, a scripted model, `handraise` processes and people, for tests and benchmarks.

mod model;
mod person;
mod process;

use std::{
    fs,
    path::PathBuf,
    sync::atomic::{AtomicU16, Ordering},
    time::Duration,
};

use handraise_demo::ejabberd::{Ejabberd, Options};
use handraise_xmpp::{Account, BareJid, Server};
use tempfile::TempDir;

pub use self::{
    model::{Fault, Model},
    person::Person,
    process::{Process, handraise},
};

pub const PASSWORD: &str = "correct-horse";
/// Only a failing test ever waits this long.
const PATIENCE: Duration = Duration::from_secs(45);

pub fn jid(name: &str) -> BareJid {
    format!("{name}@example.org").parse().unwrap()
}

/// From below the range that the system hands out, so that nothing takes it before its server binds it.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = 20_000 + (std::process::id() % 40) as u16 * 300;
    handraise_demo::free_port(Some(first + TAKEN.fetch_add(1, Ordering::Relaxed))).unwrap()
}

pub async fn soon<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future)
        .await
        .unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

pub async fn until<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    soon(what, async {
        loop {
            match check().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    })
    .await
}

/// The agent `desk` has the teams `tech` (ana) and `sales` (sam); uma and vic are users.
pub struct World {
    pub ejabberd: Option<Ejabberd>,
    pub server: Options,
    pub model: Model,
    /// The text of handraise.toml, written at each start.
    pub config: String,
    pub folder: TempDir,
}

impl World {
    pub async fn new() -> Self {
        Self::with_offline_quota(10_000).await
    }

    pub async fn with_offline_quota(offline_quota: u32) -> Self {
        let (folder, model) = (TempDir::new().unwrap(), Model::start().await);
        let (domain, port) = ("example.org".to_owned(), free_port());
        let server =
            Options { folder: folder.path().join("ejabberd"), domain, port, offline_quota };
        let config = format!(
            r#"[xmpp]
server = "{address}"
ca_file = "ejabberd/ca.pem"

[model]
base_url = "{model}"
name = "scripted"

[teams.tech]
members = ["ana@example.org"]

[teams.sales]
members = ["sam@example.org"]

[agents.desk]
jid = "desk@example.org"
password_env = "HANDRAISE_PASSWORD"
experts = ["tech", "sales"]
"#,
            address = server.address(),
            model = model.url,
        );
        let mut world = Self { ejabberd: None, server, model, config, folder };
        world.start_server().await;
        for name in ["desk", "ana", "sam", "uma", "vic"] {
            world.register(name).await;
        }
        world
    }

    pub async fn start_server(&mut self) {
        self.ejabberd = Some(Ejabberd::start(self.server.clone()).await.unwrap());
    }

    pub async fn register(&mut self, name: &str) {
        self.ejabberd.as_mut().unwrap().register(name, PASSWORD).await.unwrap();
    }

    /// Adds a line at the top of a section, which is made if it is not there.
    pub fn set(&mut self, section: &str, line: &str) {
        let head = format!("[{section}]\n");
        if !self.config.contains(&head) {
            self.config += &format!("\n{head}");
        }
        self.config = self.config.replace(&head, &format!("{head}{line}\n"));
    }

    /// Takes an example's files, and points its config at this world's servers.
    pub fn use_example(&mut self, name: &str) {
        for file in fs::read_dir(format!("{}/examples/{name}", env!("CARGO_MANIFEST_DIR")))
            .unwrap()
            .flatten()
        {
            // Linked, since a program that was just written may be too busy to be run.
            std::os::unix::fs::symlink(file.path(), self.folder.path().join(file.file_name()))
                .unwrap();
        }
        let config = fs::read_to_string(self.path("handraise.toml")).unwrap();
        fs::remove_file(self.path("handraise.toml")).unwrap();
        self.use_config(&config);
    }

    /// Adds to a config only where the two servers are.
    pub fn use_config(&mut self, config: &str) {
        self.config = config.to_owned();
        self.set("model", &format!("base_url = '{}'", self.model.url));
        self.set(
            "xmpp",
            &format!("server = '{}'\nca_file = 'ejabberd/ca.pem'", self.server.address()),
        );
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn spawn(&self, arguments: &[&str]) -> Process {
        fs::write(self.path("handraise.toml"), &self.config).unwrap();
        Process::spawn(handraise(self.folder.path()).args(arguments))
    }

    pub async fn run(&self) -> Process {
        let process = self.spawn(&["run"]);
        process.says("is online").await;
        process
    }

    pub fn access(&self, name: &str) -> (Server, Account) {
        let server =
            Server::new(Some(&self.server.address()), Some(&self.server.ca_file())).unwrap();
        (server, Account { jid: jid(name), password: PASSWORD.into() })
    }

    pub async fn person(&self, name: &str) -> Person {
        let (server, account) = self.access(name);
        Person::log_in(server, account).await
    }

    /// Waits until the agent knows that the server has all that it sent.
    pub async fn outbox_empties(&self) {
        self.outbox_of_empties("handraise.db").await;
    }

    pub async fn outbox_of_empties(&self, store: &str) {
        let store = rusqlite::Connection::open(self.path(store)).unwrap();
        let is_empty =
            || store.query_row("SELECT count(*) FROM outbox", [], |row| row.get(0)) == Ok(0);
        until("an empty outbox", async || is_empty().then_some(())).await;
    }
}
