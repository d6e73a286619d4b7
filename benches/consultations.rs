//! What a consultation costs a real `handraise run`: a user asks, the model asks the team, the
//! expert answers at once, and the model replies. The model is scripted and takes no time.
//!
//! `cargo bench --bench consultations` prints the table in docs/performance.md.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod figures;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/stories/harness/mod.rs"]
mod harness;

use std::{fs, time::Instant};

use figures::{sorted, spread};
use futures_util::future::join_all;
use harness::{Person, Process, World, jid};

const RUNS: usize = 5;
/// How many users ask at once, and how many times each.
const LOADS: [(usize, usize); 2] = [(1, 200), (50, 40)];
/// A user starts a new conversation after this many, so that transcripts are equally long.
const CONVERSATION: usize = 10;

struct Run {
    cpu_ms: f64,
    per_second: f64,
    median_ms: f64,
    slow_ms: f64,
    idle_mib: f64,
    peak_mib: f64,
    wrong: f64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let mut columns = Vec::new();
    for (users, each) in LOADS {
        let mut runs = Vec::new();
        for _ in 0..RUNS {
            runs.push(measure(users, each).await);
        }
        columns.push(runs);
    }
    println!(
        "| median of {RUNS} runs (least to most) | {} |",
        LOADS.map(|(users, _)| format!("{users} at once")).join(" | ")
    );
    println!("| --- |{}", " --- |".repeat(LOADS.len()));
    let row = |name: &str, digits: usize, figure: fn(&Run) -> f64| {
        let cells = columns.iter().map(|runs| spread(runs.iter().map(figure).collect(), digits));
        println!("| {name} | {} |", cells.collect::<Vec<_>>().join(" | "));
    };
    row("agent CPU for each consultation, ms", 2, |run| run.cpu_ms);
    row("consultations a second", 0, |run| run.per_second);
    row("latency, median, ms", 1, |run| run.median_ms);
    row("latency, 99th percentile, ms", 1, |run| run.slow_ms);
    row("memory when idle, MiB", 1, |run| run.idle_mib);
    row("memory at its peak, MiB", 1, |run| run.peak_mib);
    row("wrong answers", 0, |run| run.wrong);
}

async fn measure(user_count: usize, each: usize) -> Run {
    let mut world = World::new().await;
    world.set("limits", "messages_per_minute = 100000");
    let mut users = Vec::new();
    for n in 0..user_count {
        world.register(&format!("user{n}")).await;
        users.push(world.person(&format!("user{n}")).await);
    }
    let (mut expert, agent) = (world.person("ana").await, world.run().await);
    let (idle_mib, cpu_before, began) = (memory(&agent, "VmRSS:"), cpu_ms(&agent), Instant::now());
    let results = tokio::select! {
        results = join_all(users.iter_mut().map(|user| consult(user, each))) => results.concat(),
        () = answer(&mut expert) => unreachable!(),
    };
    let (seconds, count) = (began.elapsed().as_secs_f64(), results.len());
    let latencies = sorted(results.iter().map(|(latency, _)| *latency).collect());
    Run {
        cpu_ms: (cpu_ms(&agent) - cpu_before) / count as f64,
        per_second: count as f64 / seconds,
        median_ms: latencies[count / 2],
        slow_ms: latencies[count * 99 / 100],
        idle_mib,
        peak_mib: memory(&agent, "VmHWM:"),
        wrong: results.iter().filter(|(_, is_right)| !is_right).count() as f64,
    }
}

/// The milliseconds that each took, and whether its answer was the one to its own question.
async fn consult(user: &mut Person, times: usize) -> Vec<(f64, bool)> {
    let mut results = Vec::new();
    for n in 0..times {
        if n > 0 && n % CONVERSATION == 0 {
            user.say("/new").await;
            user.hears("new conversation").await;
        }
        let (question, began) =
            (format!("Is order {n} of {} on its way?", user.client.jid()), Instant::now());
        user.say(&format!("tech: {question}")).await;
        let is_right = user.hears("✋").await.body.ends_with(&format!("> Yes: {question}"));
        results.push((began.elapsed().as_secs_f64() * 1000.0, is_right));
    }
    results
}

async fn answer(expert: &mut Person) {
    loop {
        let query = expert.hears("[Query ").await.body;
        let (code, question) =
            query.lines().next().unwrap()["[Query ".len()..].split_once("] ").unwrap();
        expert.client.say(&jid("desk"), &format!("{code} Yes: {question}")).await;
    }
}

fn proc_file(process: &Process, name: &str) -> String {
    fs::read_to_string(format!("/proc/{}/{name}", process.pid().as_raw_pid())).unwrap()
}

/// User and system time of all its threads, which Linux counts in hundredths of a second.
fn cpu_ms(process: &Process) -> f64 {
    let stat = proc_file(process, "stat");
    stat.split_whitespace().skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() * 10.0).sum()
}

fn memory(process: &Process, field: &str) -> f64 {
    let status = proc_file(process, "status");
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.split_whitespace().next())
        .unwrap();
    kib.parse::<f64>().unwrap() / 1024.0
}
