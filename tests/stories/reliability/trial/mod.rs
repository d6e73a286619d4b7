//! The fault run: people consult without pause while one part after another is killed, cut off or
//! made to fail. The seed decides which, in what order. `benches/faults.rs` runs it at length.

pub mod checker;
mod people;

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    fs,
    process::Command,
    time::Duration,
};

use futures_util::future::join_all;
use handraise_demo::ejabberd::{Ejabberd, Options};
use handraise_xmpp::{Account, Server};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use tokio::time::{sleep, timeout};

use self::{
    checker::Observed,
    people::{Asker, Careful},
};
use crate::harness::*;

const AGENTS: [&str; 3] = ["desk", "billing", "it"];
/// Half of them have a chat client, a quarter are visitors, and a quarter are clients of the HTTP API.
const USERS: usize = 24;
/// What is asked, and how often: of the expert in a chat, of the one in the console, and a guarded tool.
const KINDS: [&str; 6] = ["tech", "tech", "tech", "sales", "deploy", "deploy"];

pub struct Plan {
    pub seed: u64,
    pub consultations: usize,
    pub faults: usize,
    /// Three replicas, PostgreSQL and two nodes of ejabberd, in place of one process, SQLite and one node.
    pub is_cluster: bool,
    /// Whether ejabberd has deploy/mod_drain in place of its archive.
    pub drains: bool,
    /// Whether every fault is a `kill -9` of the agent.
    pub only_kills: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blow {
    KillAgent,
    KillGateway,
    RestartServer,
    CutConnections,
    StallConnections,
    FailModel,
    FillStore,
    CrashPostgres,
    PauseReplica,
}

type Node = (Options, Option<Ejabberd>);

struct Site {
    world: World,
    /// Empty if the server is a given one.
    nodes: Vec<Node>,
    replicas: Vec<Process>,
    gateway: Process,
    /// Those through which the agents reach ejabberd and PostgreSQL.
    proxies: Vec<Proxy>,
    random: fastrand::Rng,
}

pub async fn run(plan: Plan) -> (Observed, BTreeMap<Blow, usize>) {
    let (mut site, console) = Site::open(&plan).await;
    let front = Proxy::to_any(addresses(&site.world, &site.nodes)).await;
    let server =
        Server::new(Some(&front.address), Some(&site.world.server.ca_file()), None).unwrap();
    let observed = RefCell::default();
    let person = |name: &str| {
        Careful::new(
            (server.clone(), Account { jid: jid(name), password: PASSWORD.into() }),
            &observed,
        )
    };
    let (begun, done, is_over) = (Cell::new(0), Cell::new(0), Cell::new(false));
    let user = async |number: usize| {
        let (name, agent) = (format!("u{number}"), AGENTS[number % AGENTS.len()]);
        let mut user = match number % 4 {
            2 => Asker::Visitor(Visitor::new(&console, agent).into()),
            3 => Asker::Client(ApiClient::new(&console, &name)),
            _ => Asker::User(person(&name).into()),
        };
        let mut random = fastrand::Rng::with_seed(plan.seed + number as u64);
        while begun.get() < plan.consultations || !is_over.get() {
            user.consult(
                (&name, &jid(agent)),
                begun.replace(begun.get() + 1),
                random.choice(KINDS).unwrap(),
                &observed,
            )
            .await;
            done.set(done.get() + 1);
        }
        user
    };
    let users = async {
        let mut users = join_all((0..USERS).map(user)).await;
        // Whatever would come twice has had its time after this.
        let _ = timeout(
            Duration::from_secs(3),
            join_all(users.iter_mut().map(async |user| {
                while let Asker::User(user) = user {
                    user.hear().await;
                }
            })),
        )
        .await;
    };
    let mut dealt = BTreeMap::new();
    let blows = async {
        let mut left = Vec::new();
        for _ in 0..plan.faults {
            let next = done.get() + plan.consultations / (plan.faults + 1) / 2;
            while done.get() < next {
                sleep(Duration::from_millis(10)).await;
            }
            if left.is_empty() {
                left = if plan.only_kills { vec![Blow::KillAgent] } else { site.blows() };
            }
            let blow = left.pop().unwrap();
            site.deal(blow).await;
            *dealt.entry(blow).or_default() += 1;
        }
        is_over.set(true);
    };
    let mut expert = person("ana");
    tokio::select! {
        _ = async { tokio::join!(users, blows) } => {}
        () = expert.answer_all() => {}
        () = people::answer_in_the_console(&console) => {}
    }
    let runs = fs::read_to_string(site.world.path("runs")).unwrap_or_default();
    let runs = checker::tokens(&runs).map(str::to_owned).collect();
    for (_, node) in &mut site.nodes {
        node.take().unwrap().stop().await;
    }
    (Observed { runs, ..observed.take() }, dealt)
}

impl Site {
    /// With the console's address.
    async fn open(plan: &Plan) -> (Self, String) {
        let mut world = World::new().await;
        let mut nodes = match world.has_given_server() {
            true => Vec::new(),
            false => start_nodes(&mut world, plan).await,
        };
        let names = AGENTS
            .into_iter()
            .chain(["ana", "sam", "gateway"])
            .map(str::to_owned)
            .chain((0..USERS).map(|number| format!("u{number}")));
        for name in names {
            match nodes.first_mut() {
                Some((_, node)) => node.as_mut().unwrap().register(&name, PASSWORD).await.unwrap(),
                None => world.register(&name).await,
            }
        }
        let mut proxies = vec![Proxy::to_any(addresses(&world, &nodes)).await];
        world.config = world.config.replace(&world.address, &proxies[0].address);
        if plan.is_cluster {
            world.use_postgres().await;
            let address = format!("127.0.0.1:{}", world.postgres().port);
            proxies.push(Proxy::to(address.clone()).await);
            world.config = world.config.replace(&address, &proxies[1].address);
        }
        for name in &AGENTS[1..] {
            world.set(
                &format!("agents.{name}"),
                &format!(
                    "jid = '{}'\npassword_env = 'HANDRAISE_PASSWORD'\nexperts = ['tech', 'sales']",
                    jid(name)
                ),
            );
        }
        AGENTS.iter().for_each(|name| world.set(&format!("agents.{name}"), "tools = ['deploy']"));
        ["tech", "sales"]
            .iter()
            .for_each(|team| world.set(&format!("teams.{team}"), "timeout = '1h'"));
        world.set("xmpp", "keepalive = '2s'");
        world.set("model", "timeout = '2s'\ncontext_tokens = 100000");
        world.set("limits", "messages_per_minute = 100000");
        world.set(
            "tools.deploy",
            r#"description = 'd'
command = ['sh', '-c', 'read -r call; echo "$call" >>runs; echo Deployed']
parameters = { type = 'object', properties = { question = { type = 'string' } } }
approval = { by = 'tech', template = 'Deploy {question}?' }"#,
        );
        let console = format!("127.0.0.1:{}", free_port());
        open_to_the_public(&mut world);
        let listening = |keys: &str| world.config.replace("[web]\n", &format!("[web]\n{keys}\n"));
        let gateways =
            listening(&format!("listen = '{console}'\npassword_env = 'HANDRAISE_PASSWORD'"));
        fs::write(world.path("console.toml"), gateways).unwrap();
        fs::write(world.path("handraise.toml"), listening("listen = '127.0.0.1:0'")).unwrap();
        let replicas =
            (0..if plan.is_cluster { 3 } else { 1 }).map(|_| start(&world, "run")).collect();
        let gateway = start(&world, "web --config console.toml");
        (
            Self {
                world,
                nodes,
                replicas,
                gateway,
                proxies,
                random: fastrand::Rng::with_seed(plan.seed),
            },
            console,
        )
    }

    /// One round of them, shuffled.
    fn blows(&mut self) -> Vec<Blow> {
        use Blow::*;
        let mut blows = vec![
            KillAgent,
            KillAgent,
            KillGateway,
            RestartServer,
            CutConnections,
            StallConnections,
            FailModel,
            FillStore,
        ];
        blows.extend(
            [CrashPostgres, PauseReplica].into_iter().filter(|_| self.world.postgres.is_some()),
        );
        self.random.shuffle(&mut blows);
        blows
    }

    async fn deal(&mut self, blow: Blow) {
        let (replica, proxy) =
            (self.random.usize(..self.replicas.len()), self.random.usize(..self.proxies.len()));
        let outage = sleep(Duration::from_millis(self.random.u64(..600)));
        match blow {
            Blow::KillAgent => {
                let (exit, said) =
                    self.replicas.remove(replica).signal(rustix::process::Signal::KILL).await;
                assert_eq!(
                    exit,
                    None,
                    "an agent had exited by itself: {}",
                    said.lines().last().unwrap()
                );
                outage.await;
                self.replicas.push(start(&self.world, "run"));
            }
            Blow::KillGateway => {
                self.gateway.end().await;
                outage.await;
                self.gateway = start(&self.world, "web --config console.toml");
            }
            Blow::RestartServer if self.world.has_given_server() => {
                self.world.stop_server().await;
                self.world.start_server().await;
            }
            Blow::RestartServer => {
                let (options, node) = self.random.choice(&mut self.nodes).unwrap();
                node.take().unwrap().stop().await;
                *node = Some(
                    Ejabberd::start(Options { joins: None, ..options.clone() }).await.unwrap(),
                );
            }
            Blow::CutConnections => self.proxies[proxy].cut(),
            Blow::StallConnections => self.proxies[proxy].deafen(),
            Blow::FailModel => {
                let faults = [
                    Fault::Status(500),
                    Fault::Status(429),
                    Fault::Status(401),
                    Fault::Html,
                    Fault::NoChoices,
                    Fault::Hang,
                ];
                let faults: Vec<_> =
                    (0..20).map(|_| self.random.choice(&faults).unwrap().clone()).collect();
                self.world.model.script().faults.extend(faults);
            }
            Blow::FillStore => {
                let writers = self
                    .world
                    .postgres
                    .as_ref()
                    .map_or_else(|| vec![self.replicas[0].pid()], Postgres::workers);
                writers.iter().for_each(|writer| limit_files(*writer, Some(1)));
                sleep(Duration::from_millis(700)).await;
                writers.iter().for_each(|writer| limit_files(*writer, None));
            }
            Blow::CrashPostgres => {
                self.world.postgres.as_mut().unwrap().crash().await;
                outage.await;
                self.world.postgres.as_mut().unwrap().start().await;
            }
            Blow::PauseReplica => {
                self.replicas[replica].pause();
                // For less than a lease, or for more.
                sleep(Duration::from_secs(self.random.choice([1, 8]).unwrap())).await;
                self.replicas[replica].resume();
            }
        }
    }
}

/// Gives each agent a web chat, and each fourth user a client whose token is their name.
fn open_to_the_public(world: &mut World) {
    world.set("web", "jid = 'gateway@example.org'");
    for agent in AGENTS {
        let keys = format!(
            "sites = ['{SITE}']\nmessages_per_minute = 100000\nconnections = 100000\ntokens_per_day = 1000000000"
        );
        world.set(&format!("agents.{agent}.web_chat"), &keys);
    }
    for number in (3..USERS).step_by(4) {
        let (name, agent) = (format!("u{number}"), AGENTS[number % AGENTS.len()]);
        fs::write(world.path(&name), &name).unwrap();
        world.set(
            &format!("clients.{name}"),
            &format!("token_file = '{name}'\nagent = '{agent}'\nqueries_per_minute = 100000"),
        );
    }
}

/// Replaces the world's own ejabberd by the one node or two of the plan.
async fn start_nodes(world: &mut World, plan: &Plan) -> Vec<Node> {
    world.stop_server().await;
    let mut nodes = Vec::new();
    for number in 1..=1 + u8::from(plan.is_cluster) {
        let mut options = Options { has_archive: !plan.drains, ..node(world, number) };
        if plan.drains {
            let install = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/mod_drain/install.sh");
            let modules = options.folder.join(".ejabberd-modules");
            let installed = Command::new(install).arg(modules).output().unwrap();
            assert!(installed.status.success(), "{installed:?}");
        }
        if plan.is_cluster {
            // Nodes cannot share a SQLite file.
            options.changes.push(("db_type: sql".to_owned(), "db_type: mnesia".to_owned()));
        }
        nodes.push((options.clone(), Some(Ejabberd::start(options).await.unwrap())));
    }
    nodes
}

fn addresses(world: &World, nodes: &[Node]) -> Vec<String> {
    match world.has_given_server() {
        true => vec![world.address.clone()],
        false => nodes.iter().map(|(node, _)| node.address()).collect(),
    }
}

fn start(world: &World, arguments: &str) -> Process {
    Process::spawn(handraise(world.folder.path()).args(arguments.split(' ')))
}

/// The process may have ended meanwhile.
fn limit_files(process: Pid, bytes: Option<u64>) {
    let _ = prlimit(Some(process), Resource::Fsize, Rlimit { current: bytes, maximum: None });
}

/// Nodes share one port for Erlang, each on a loopback address of its own, and so need no `epmd`.
fn node(world: &World, number: u8) -> Options {
    let folder = world.path(&format!("node{number}"));
    fs::create_dir(&folder).unwrap();
    for name in ["ca.pem", "server.pem"] {
        fs::copy(world.server.folder.join(name), folder.join(name)).unwrap();
    }
    let flags = format!(
        "-name node@127.0.0.{number} -setcookie {} -start_epmd false -erl_epmd_port {} -kernel inet_dist_use_interface {{127,0,0,{number}}}",
        world.folder.path().file_name().unwrap().display(),
        world.server.port
    );
    Options {
        folder,
        port: free_port(),
        tls_port: free_port(),
        websocket_port: free_port(),
        erlang_flags: flags.split(' ').map(str::to_owned).collect(),
        joins: (number > 1).then(|| "node@127.0.0.1".to_owned()),
        ..world.server.clone()
    }
}
