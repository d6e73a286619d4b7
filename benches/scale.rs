//! How `handraise run` takes many users, many open queries, long histories and a long time.
//!
//! `cargo bench --bench scale` prints the table in docs/performance.md, and `-- soak` its last row.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod figures;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/stories/harness/mod.rs"]
mod harness;
#[allow(dead_code, reason = "the other benchmark uses the rest")]
mod load;

use std::time::{Duration, Instant};

use figures::spread;
use futures_util::future::join_all;
use harness::jid;
use load::{CONVERSATION, Product::Handraise, apply, cpu_ms, memory_mib};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::time::{sleep, sleep_until};

const RUNS: usize = 5;
/// Copies of the first query, each with a code and a deadline of its own.
const COPIES: &str = "
    CREATE TEMP TABLE copies AS WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
        SELECT i AS id, i * 40009 AS code FROM n;
    INSERT INTO queries SELECT c.id, c.code, agent, kind, team, tool, owner, opened - c.id, target, wake_at + c.id,
        json_set(record, '$.code', printf('%08x', c.code)) FROM copies c, queries q WHERE q.id = 1;
    INSERT INTO asked SELECT agent, person, ended, opened - c.id, c.code, timed_out, weighs FROM copies c, asked;
    INSERT INTO history SELECT NULL, c.id, at, what, who, team FROM copies c, history WHERE query = 1;";

#[tokio::main(flavor = "current_thread")]
async fn main() {
    setrlimit(
        Resource::Nofile,
        Rlimit { current: getrlimit(Resource::Nofile).maximum, ..getrlimit(Resource::Nofile) },
    )
    .unwrap();
    println!("| median of {RUNS} (least to most) | |\n| --- | --- |");
    if std::env::args().any(|argument| argument == "soak") {
        return soak().await;
    }
    burst().await;
    open_queries().await;
    growth(
        "ten times the stored history (20,000 queries, against 2,000)",
        "",
        [2_000, 20_000],
        CONVERSATION,
    )
    .await;
    growth(
        "a conversation ten times the context window, against one that just fills it",
        "context_tokens = 1000",
        [300, 3_000],
        usize::MAX,
    )
    .await;
}

fn row(name: &str, values: Vec<f64>, digits: usize) {
    println!("| {name} | {} |", spread(values, digits));
}

async fn burst() {
    let (world, mut users, mut expert) = load::world(1_000).await;
    let (_agent, mut seconds, mut wrong) = (world.run().await, Vec::new(), Vec::new());
    for run in 0..RUNS {
        let (began, mut due) = (Instant::now(), std::collections::VecDeque::new());
        let ask = async |user: &mut harness::Person| {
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
        "1,000 users ask at once and the expert takes 2 s: seconds until the last has their answer",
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

/// The CPU for each consultation once there have been so many, and once there have been ten times that.
async fn growth(name: &str, model: &str, sizes: [usize; 2], conversation: usize) {
    let (mut world, mut users, mut expert) = load::world(50).await;
    world.set("model", model);
    let (agent, mut done, mut costs) = (world.run().await, 0, Vec::new());
    for size in sizes {
        let mut consult = async |each| {
            apply(Handraise, &agent, (&mut users, &mut expert), each, conversation).await.cpu_ms
        };
        consult(size.saturating_sub(done).max(50) / 50).await;
        let mut runs = Vec::new();
        for _ in 0..RUNS {
            runs.push(consult(CONVERSATION).await);
        }
        costs.push(runs);
        done = size + RUNS * CONVERSATION * 50;
    }
    row(
        &format!("{name}: times the CPU for each consultation"),
        costs[0].iter().zip(&costs[1]).map(|(small, large)| large / small).collect(),
        2,
    );
}

async fn soak() {
    let (world, mut users, mut expert) = load::world(50).await;
    let (agent, began, mut memory, mut count) =
        (world.run().await, tokio::time::Instant::now(), Vec::new(), 0);
    for round in 1..=180 {
        let load =
            apply(Handraise, &agent, (&mut users, &mut expert), CONVERSATION, CONVERSATION).await;
        count += load.latencies_ms.len() - load.wrong;
        memory.extend((round % 30 == 0).then(|| format!("{:.1}", memory_mib(&agent))));
        sleep_until(began + Duration::from_secs(10) * round).await;
    }
    println!(
        "| a 30-minute soak, with {count} right answers: MiB at each fifth minute | {} |",
        memory.join(", ")
    );
}
