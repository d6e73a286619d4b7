//! How `handraise run` takes many users, many open queries, long histories and a long time.
//!
//! `cargo bench --bench scale` prints the table in docs/reference/performance.md, and `-- soak` its last rows.
//! Name a part, such as `-- burst`, to run only that.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod delay;
mod figures;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/stories/harness/mod.rs"]
mod harness;
#[allow(dead_code, reason = "the other benchmark uses the rest")]
mod load;

use std::time::{Duration, Instant};

use figures::spread;
use futures_util::future::join_all;
use harness::{Person, Process, World, jid};
use load::{CONVERSATION, Product::Handraise, apply, cpu_ms, memory_mib, own_memory_mib};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::time::{sleep, sleep_until};

const RUNS: usize = 5;
const BURST: usize = 10_000;
const LARGE_TEAM: usize = 300;
/// Copies of the first query, each with a code and a deadline of its own.
const COPIES: &str = "
    CREATE TEMP TABLE copies AS WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
        SELECT i AS id, i * 40009 AS code FROM n;
    INSERT INTO queries SELECT c.id, c.code, agent, kind, team, tool, owner, opened - c.id, target, wake_at + c.id,
        json_set(record, '$.code', printf('%08x', c.code)), rank, content, search FROM copies c, queries q WHERE q.id = 1;
    INSERT INTO asked SELECT agent, person, ended, opened - c.id, c.code, timed_out, weighs, team FROM copies c, asked;
    INSERT INTO history SELECT NULL, c.id, at, what, who, team, reason FROM copies c, history WHERE query = 1;";

#[tokio::main(flavor = "current_thread")]
async fn main() {
    setrlimit(
        Resource::Nofile,
        Rlimit { current: getrlimit(Resource::Nofile).maximum, ..getrlimit(Resource::Nofile) },
    )
    .unwrap();
    println!("| median of {RUNS} (least to most) | |\n| --- | --- |");
    let named: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let usual = ["burst", "open", "history", "conversation", "team", "postgres", "takeover"];
    for part in if named.is_empty() { usual.map(str::to_owned).to_vec() } else { named } {
        match part.as_str() {
            "burst" => burst().await,
            "open" => open_queries().await,
            "history" => history().await,
            "conversation" => long_conversation().await,
            "team" => large_team().await,
            "postgres" => postgres().await,
            "takeover" => takeover().await,
            "soak" => soak().await,
            other => panic!("{other} is none of {usual:?} and soak"),
        }
    }
}

fn row(name: &str, values: Vec<f64>, digits: usize) {
    println!("| {name} | {} |", spread(values, digits));
}

async fn burst() {
    let (world, mut users, mut expert) = load::world(BURST).await;
    let (_agent, mut seconds, mut wrong) = (world.run().await, Vec::new(), Vec::new());
    for run in 0..RUNS {
        let (began, mut due) = (Instant::now(), std::collections::VecDeque::new());
        let ask = async |user: &mut Person| {
            user.forget();
            let question = format!("Is order {run} of {} on its way?", user.client.jid());
            load::ask(Handraise, user, &question, "").await.ends_with(&format!("> Yes: {question}"))
        };
        let answer = async {
            loop {
                let next = due.front().map(|(at, _)| *at);
                tokio::select! {
                    query = expert.hears("[Query ") => due.push_back((tokio::time::Instant::now() + Duration::from_secs(2), query.body)),
                    () = sleep_until(next.unwrap_or_else(tokio::time::Instant::now)), if next.is_some() => {
                        load::write(&expert, "desk", &load::reply_to(Handraise, &due.pop_front().unwrap().1), "").await;
                    }
                }
            }
        };
        let results = tokio::select! {
            results = join_all(users.iter_mut().map(ask)) => results,
            () = answer => unreachable!(),
        };
        seconds.push(began.elapsed().as_secs_f64());
        wrong.push(results.iter().filter(|is_right| !**is_right).count() as f64);
    }
    row(
        "10,000 users ask at once and the expert takes 2 s: seconds until the last has their answer",
        seconds,
        1,
    );
    row("… wrong answers", wrong, 0);
}

async fn open_queries() {
    let (mut world, mut users, mut expert) = load::world(2).await;
    world.set("teams.human", "timeout = '24h'");
    let mut agent = world.run().await;
    users[0].say("human: Is it down?").await;
    expert.is_asked().await;
    agent.signal(Signal::TERM).await;
    rusqlite::Connection::open(world.path("handraise.db")).unwrap().execute_batch(COPIES).unwrap();
    let (mut restarts, mut memory, mut idle) = (Vec::new(), Vec::new(), Vec::new());
    for run in 0..RUNS {
        expert.client.say(&jid("desk"), &format!("{:08x} Answer {run}", (run + 2) * 40_009)).await;
        expert.flush().await;
        let began = Instant::now();
        agent = world.spawn(&["run"]);
        users[0].hears(&format!("> Answer {run}")).await;
        restarts.push(began.elapsed().as_secs_f64());
        sleep(Duration::from_secs(2)).await;
        let before = cpu_ms(&agent);
        sleep(Duration::from_secs(5)).await;
        idle.push((cpu_ms(&agent) - before) / 50.0);
        memory.push(memory_mib(&agent));
        agent.signal(Signal::TERM).await;
    }
    row("100,000 open queries: memory, MiB", memory, 1);
    row("… CPU while idle, % of a core", idle, 1);
    row("… seconds from a start until a waiting answer reaches its user", restarts, 2);
}

/// An agent with 50 users of its own. Two are measured by turns, since the machine's speed drifts.
struct Desk {
    agent: Process,
    users: Vec<Person>,
    expert: Person,
    /// By each user.
    consulted: usize,
    _world: World,
}

impl Desk {
    async fn open(model: &str) -> Self {
        let (mut world, users, expert) = load::world(50).await;
        world.set("model", model);
        Self { agent: world.run().await, users, expert, consulted: 0, _world: world }
    }

    /// Gives the CPU for each consultation.
    async fn consult(&mut self, each: usize, conversation: usize) -> f64 {
        self.consulted += each;
        let people = (&mut self.users[..], &mut self.expert);
        apply(Handraise, &self.agent, people, each, conversation).await.cpu_ms
    }
}

async fn history() {
    let (mut small, mut large, mut ratios) =
        (Desk::open("").await, Desk::open("").await, Vec::new());
    small.consult(4 * CONVERSATION, CONVERSATION).await;
    for _ in 0..RUNS {
        large.consult(10 * small.consulted - large.consulted, CONVERSATION).await;
        let cost = large.consult(CONVERSATION, CONVERSATION).await;
        ratios.push(cost / small.consult(CONVERSATION, CONVERSATION).await);
    }
    row(
        "ten times the stored history (from 20,000 queries, against 2,000): times the CPU for each consultation",
        ratios,
        2,
    );
}

async fn long_conversation() {
    /// So many consultations fill this window.
    const FULL: (usize, &str) = (6, "context_tokens = 1000");
    let (mut short, mut long, mut ratios) =
        (Desk::open(FULL.1).await, Desk::open(FULL.1).await, Vec::new());
    long.consult(10 * FULL.0, usize::MAX).await;
    for _ in 0..RUNS {
        short.consult(1, 1).await;
        short.consult(FULL.0, usize::MAX).await;
        let cost = long.consult(FULL.0, usize::MAX).await;
        ratios.push(cost / short.consult(FULL.0, usize::MAX).await);
    }
    row(
        "a conversation ten times the context window, against one that has just filled it: times the CPU for each consultation",
        ratios,
        2,
    );
}

/// Every member is asked, and all but the one who answers are offline.
async fn large_team() {
    let (mut world, mut users, mut expert) = load::world(5).await;
    let mut members = String::new();
    for number in 1..LARGE_TEAM {
        world.register(&format!("member{number}")).await;
        members += &format!("\"{}\", ", jid(&format!("member{number}")));
    }
    world.config = world.config.replace("\"ana@", &format!("{members}\"ana@"));
    let (agent, mut cpu) = (world.run().await, Vec::new());
    let store = rusqlite::Connection::open(world.path("handraise.db")).unwrap();
    let sql = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    let size = async || {
        world.outbox_empties().await;
        store.query_row(sql, [], |row| row.get::<_, f64>(0)).unwrap()
    };
    let (before, each) = (size().await, 2);
    for _ in 0..RUNS {
        let (began, people) = (cpu_ms(&agent), (&mut users[..], &mut expert));
        apply(Handraise, &agent, people, each, CONVERSATION).await;
        world.outbox_empties().await;
        cpu.push((cpu_ms(&agent) - began) / (each * users.len()) as f64);
    }
    row("a team of 300 who are all asked: CPU for each consultation, ms", cpu, 1);
    let consultations = (RUNS * each * users.len()) as f64;
    println!("| … kB stored for each | {:.0} |", (size().await - before) / consultations / 1000.0);
}

/// The three stores take turns, since the machine's speed drifts.
async fn postgres() {
    let mut desks = Vec::new();
    for delay in [None, Some(Duration::ZERO), Some(Duration::from_millis(2))] {
        let (mut world, users, expert) = load::world(50).await;
        if let Some(delay) = delay {
            world.use_postgres().await;
            let port = world.postgres().port;
            let through = if delay.is_zero() { port } else { delay::proxy(port, delay) };
            world.config = world.config.replace(&format!(":{port}/"), &format!(":{through}/"));
        }
        desks.push((world.run().await, users, expert, Vec::new(), world));
    }
    for _ in 0..RUNS {
        for (agent, users, expert, rates, _) in &mut desks {
            let load =
                apply(Handraise, agent, (users, expert), 2 * CONVERSATION, CONVERSATION).await;
            assert_eq!((load.wrong, load.lost), (0, 0));
            rates.push(load.per_second);
        }
    }
    let on_sqlite = &desks[0].3;
    row("consultations a second on SQLite", on_sqlite.clone(), 0);
    for (name, (.., rates, _)) in [
        "on PostgreSQL, over TLS on the same two cores",
        "the same, with 2 ms added to each round trip",
    ]
    .into_iter()
    .zip(&desks[1..])
    {
        row(&format!("… {name}"), rates.clone(), 0);
        row(
            "… as % of SQLite's",
            rates.iter().zip(on_sqlite).map(|(own, other)| 100.0 * own / other).collect(),
            0,
        );
    }
}

async fn takeover() {
    let (mut world, mut users, mut expert) = load::world(1).await;
    world.use_postgres().await;
    let mut holder = world.run().await;
    for (name, signal) in [("`kill -9`", Signal::KILL), ("SIGTERM", Signal::TERM)] {
        let mut seconds = Vec::new();
        for _ in 0..RUNS {
            let standby = world.standby().await;
            users[0].say("human: Is it down?").await;
            expert.is_asked().await;
            let began = Instant::now();
            std::mem::replace(&mut holder, standby).signal(signal).await;
            expert.answer("Yes.").await;
            users[0].hears("> Yes.").await;
            seconds.push(began.elapsed().as_secs_f64());
        }
        row(
            &format!(
                "… seconds from {name} of a replica until another has passed on a waiting answer"
            ),
            seconds,
            1,
        );
    }
}

async fn soak() {
    let (world, mut users, mut expert) = load::world(50).await;
    let (agent, began, mut memory, mut count) =
        (world.run().await, tokio::time::Instant::now(), Vec::new(), 0);
    for round in 1..=180 {
        let load =
            apply(Handraise, &agent, (&mut users, &mut expert), CONVERSATION, CONVERSATION).await;
        count += load.latencies_ms.len() - load.wrong;
        memory.extend((round % 30 == 0).then(|| [memory_mib(&agent), own_memory_mib(&agent)]));
        sleep_until(began + Duration::from_secs(10) * round).await;
    }
    let column = |at: usize| {
        memory.iter().map(|mib| format!("{:.1}", mib[at])).collect::<Vec<_>>().join(", ")
    };
    println!(
        "| a 30-minute soak, with {count} right answers: MiB at each fifth minute | {} |",
        column(0)
    );
    println!("| … of which not mapped from files | {} |", column(1));
}
