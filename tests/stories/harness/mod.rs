//! A private ejabberd, a scripted model, `handraise` processes and people, for tests and benchmarks.

mod browser;
mod firefox;
mod given;
pub mod mock_server;
mod model;
mod person;
mod postgres;
mod process;
mod prosody;
pub mod proxy;
mod public;
mod widget;

use std::{
    fs,
    path::PathBuf,
    sync::atomic::{AtomicU16, Ordering},
    time::Duration,
};

use handraise_demo::ejabberd::{Ejabberd, Options};
use handraise_protocol::BareJid;
use handraise_xmpp::{Account, Server};
use tempfile::TempDir;

use self::given::Given;

pub use self::{
    browser::Browser,
    firefox::Firefox,
    model::{Fault, Model},
    person::Person,
    postgres::Postgres,
    process::{Process, binary, handraise, libfaketime},
    proxy::Proxy,
    public::{ApiClient, SITE, Visitor, http},
    widget::Widget,
};

pub const PASSWORD: &str = match option_env!("STORIES_PASSWORD") {
    Some(given) => given,
    None => "correct-horse",
};
/// Only a failing test ever waits this long.
const PATIENCE: Duration = Duration::from_secs(45);

pub fn jid(name: &str) -> BareJid {
    format!("{name}@example.org").parse().unwrap()
}

/// From below the range that the system hands out, so that nothing takes it before its server binds it.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = 12_000 + (std::process::id() % 20) as u16 * 1_000;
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

/// `STORIES_ON=prosody`, `websocket` or `postgres` has the same stories played that way.
pub fn is_on(way: &str) -> bool {
    std::env::var("STORIES_ON").is_ok_and(|on| on == way)
}

enum Running {
    Ejabberd(Box<Ejabberd>),
    Prosody(Box<Process>),
}

/// The agent `desk` has the teams `tech` (ana) and `sales` (sam); uma and vic are users.
pub struct World {
    running: Option<Running>,
    given: Option<Given>,
    pub server: Options,
    /// Where people reach the server.
    pub address: String,
    pub model: Model,
    pub postgres: Option<Postgres>,
    /// The text of handraise.toml, written at each start.
    pub config: String,
    pub folder: TempDir,
}

impl World {
    pub async fn new() -> Self {
        Self::with_changes(&[]).await
    }

    /// With these replacements in ejabberd.yml.
    pub async fn with_changes(changes: &[(&str, &str)]) -> Self {
        Self::start(Self::without_server(changes).await).await
    }

    /// The same, with the server's archive on.
    pub async fn with_archive(changes: &[(&str, &str)]) -> Self {
        let mut world = Self::without_server(changes).await;
        world.server.has_archive = true;
        Self::start(world).await
    }

    async fn start(mut world: Self) -> Self {
        world.given = Given::take(&mut world.server);
        if let Some(Given { address, .. }) = &world.given {
            world.config = world.config.replace(&world.address, address);
            world.address.clone_from(address);
        }
        world.start_server().await;
        for name in ["desk", "ana", "sam", "uma", "vic"] {
            world.register(name).await;
        }
        if is_on("postgres") {
            world.use_postgres().await;
        }
        world
    }

    /// With a server's certificates, for a story that brings a double.
    pub async fn without_server(changes: &[(&str, &str)]) -> Self {
        let (folder, model) = (TempDir::new().unwrap(), Model::start().await);
        let server = Options {
            folder: folder.path().join("ejabberd"),
            domain: "example.org".to_owned(),
            port: free_port(),
            tls_port: free_port(),
            websocket_port: free_port(),
            erlang_flags: Vec::new(),
            joins: None,
            has_archive: false,
            changes: changes.iter().map(|(old, new)| (old.to_string(), new.to_string())).collect(),
        };
        let websocket = format!("wss://127.0.0.1:{}/ws", server.websocket_port);
        let address = if is_on("websocket") { websocket } else { server.address() };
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
            model = model.url,
        );
        server.prepare().unwrap();
        Self { running: None, given: None, postgres: None, address, server, model, config, folder }
    }

    pub async fn use_postgres(&mut self) {
        let port =
            self.postgres.insert(Postgres::new(&self.path("ejabberd/server.pem")).await).port;
        self.set("store", &Postgres::keys(port));
    }

    pub fn postgres(&self) -> &Postgres {
        self.postgres.as_ref().unwrap()
    }

    /// Whether the server is one that `STORIES_SERVER` names.
    pub fn has_given_server(&self) -> bool {
        self.given.is_some()
    }

    pub async fn start_server(&mut self) {
        if let Some(given) = &self.given {
            return given.start().await;
        }
        self.running = Some(match is_on("prosody") {
            true => Running::Prosody(prosody::start(&self.server).await.into()),
            false => Running::Ejabberd(Ejabberd::start(self.server.clone()).await.unwrap().into()),
        });
    }

    pub async fn stop_server(&mut self) {
        if let Some(given) = &self.given {
            return given.stop().await;
        }
        match self.running.take().unwrap() {
            Running::Ejabberd(server) => server.stop().await,
            Running::Prosody(server) => drop(server.signal(rustix::process::Signal::TERM).await),
        }
    }

    pub async fn register(&mut self, name: &str) {
        self.set_password(name, PASSWORD).await;
    }

    pub async fn set_password(&mut self, name: &str, password: &str) {
        if self.given.is_some() {
            assert_eq!(password, PASSWORD, "this story needs a server of its own");
            let (server, account) = self.access(name);
            return given::reset(server, account).await;
        }
        match self.running.as_mut().unwrap() {
            Running::Ejabberd(server) => server.register(name, password).await.unwrap(),
            Running::Prosody(_) => prosody::register(&self.server, name, password),
        }
    }

    /// Adds a line at the top of a section, which is made if it is not there.
    pub fn set(&mut self, section: &str, line: &str) {
        let head = format!("[{section}]\n");
        if !self.config.contains(&head) {
            self.config += &format!("\n{head}");
        }
        self.config = self.config.replace(&head, &format!("{head}{line}\n"));
    }

    /// Adds a gateway, the client `ci` whose token is the password, and web chat. Gives their address.
    pub async fn open_to_the_public(&mut self) -> String {
        let address = format!("127.0.0.1:{}", free_port());
        self.register("gateway").await;
        self.set("web", &format!("listen = '{address}'\njid = 'gateway@example.org'\npassword_env = 'HANDRAISE_PASSWORD'"));
        self.set("clients.ci", "token_env = 'HANDRAISE_PASSWORD'\nagent = 'desk'");
        self.set("agents.desk.web_chat", &format!("sites = ['{SITE}']"));
        address
    }

    /// Takes examples/outside, and gives its gateway's address.
    pub async fn use_outside_example(&mut self) -> String {
        let address = format!("127.0.0.1:{}", free_port());
        self.register("gateway").await;
        self.use_example("outside");
        self.config = self.config.replace("HANDRAISE_TOKEN", "HANDRAISE_PASSWORD");
        self.set("web", &format!("listen = '{address}'"));
        address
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
        self.set("xmpp", &format!("server = '{}'\nca_file = 'ejabberd/ca.pem'", self.address));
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

    /// Another replica, once the others can know of it.
    pub async fn standby(&self) -> Process {
        let count = async || self.postgres().ask("SELECT count(*) FROM replicas").await;
        let (before, replica) = (count().await, self.spawn(&["run"]));
        until("its first renewal", async || (count().await != before).then_some(())).await;
        replica
    }

    pub fn access(&self, name: &str) -> (Server, Account) {
        let server = Server::new(Some(&self.address), Some(&self.server.ca_file()), None).unwrap();
        (server, Account { jid: jid(name), password: PASSWORD.into() })
    }

    pub async fn person(&self, name: &str) -> Person {
        let (server, account) = self.access(name);
        Person::log_in(server, account).await
    }

    /// Waits until the agent knows that the server has all that it sent.
    pub async fn outbox_empties(&self) {
        let Some(postgres) = &self.postgres else {
            return self.outbox_of_empties("handraise.db").await;
        };
        until("an empty outbox", async || {
            (postgres.ask("SELECT count(*) FROM outbox").await == "0").then_some(())
        })
        .await;
    }

    /// Waits until the agent has stored where it stands in its archive on the server.
    pub async fn archive_is_read(&self) {
        let store = rusqlite::Connection::open(self.path("handraise.db")).unwrap();
        let sql = "SELECT count(archive_position) FROM agents";
        let is_read = || store.query_row(sql, [], |row| row.get(0)) == Ok(1);
        until("a position in the archive", async || is_read().then_some(())).await;
    }

    /// Whether these bytes are anywhere in the SQLite store's file or its write-ahead log.
    pub fn store_holds(&self, text: &str) -> bool {
        let files = ["handraise.db", "handraise.db-wal"]
            .map(|name| fs::read(self.path(name)).unwrap_or_default());
        files.iter().any(|bytes| bytes.windows(text.len()).any(|window| window == text.as_bytes()))
    }

    pub async fn outbox_of_empties(&self, store: &str) {
        let store = rusqlite::Connection::open(self.path(store)).unwrap();
        let is_empty =
            || store.query_row("SELECT count(*) FROM outbox", [], |row| row.get(0)) == Ok(0);
        until("an empty outbox", async || is_empty().then_some(())).await;
    }
}
