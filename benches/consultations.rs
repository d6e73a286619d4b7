//! What a consultation costs `handraise run` and spade-llm, by turns on one ejabberd: a user asks, the
//! model asks the team, the expert answers at once, and the model replies.
//!
//! `cargo bench --bench consultations` prints the table in docs/reference/performance.md. It installs spade-llm
//! into target/peer, unless it is given `alone`.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod figures;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/stories/harness/mod.rs"]
mod harness;
mod load;

use std::{fs, path::Path};

use figures::{sorted, spread};
use harness::{PASSWORD, Process, World};
use load::{CONVERSATION, Load, Product, memory_mib};
use rustix::process::Signal;
use tokio::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const RUNS: usize = 5;
const USERS: usize = 50;

struct Run {
    load: Load,
    idle_mib: f64,
    after_mib: f64,
    own_mib: f64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let has_peer = !std::env::args().any(|argument| argument == "alone");
    let (mut world, mut users, mut expert) = load::world(USERS).await;
    world.register("peer").await;
    let mut columns = [(Product::Handraise, Vec::new()), (Product::Peer, Vec::new())];
    for _ in 0..RUNS {
        for (product, runs) in columns.iter_mut().take(1 + usize::from(has_peer)) {
            let agent = start(*product, &world).await;
            let idle_mib = memory_mib(&agent);
            let load = load::apply(
                *product,
                &agent,
                (&mut users, &mut expert),
                CONVERSATION,
                CONVERSATION,
            )
            .await;
            eprintln!(
                "{product:?}: {:.2} ms each, {:.0} a second, {} wrong, {} lost",
                load.cpu_ms, load.per_second, load.wrong, load.lost
            );
            runs.push(Run {
                load,
                idle_mib,
                after_mib: memory_mib(&agent),
                own_mib: load::own_memory_mib(&agent),
            });
            agent.signal(if *product == Product::Peer { Signal::KILL } else { Signal::TERM }).await;
        }
    }
    println!(
        "| median of {RUNS} runs (least to most) | Handraise | spade-llm 0.3.0 | ratio |\n| --- | --- | --- | --- |"
    );
    let row = |name: &str, digits: usize, figure: fn(&Run) -> f64| {
        let [own, peer] =
            columns.each_ref().map(|(_, runs)| sorted(runs.iter().map(figure).collect()));
        let cell = |values: &[f64]| {
            if values.is_empty() { String::new() } else { spread(values.to_vec(), digits) }
        };
        let medians = own.get(RUNS / 2).zip(peer.get(RUNS / 2)).filter(|(own, _)| **own > 0.0);
        let ratio = medians.map(|(own, peer)| format!("{:.1}", own.max(*peer) / own.min(*peer)));
        println!("| {name} | {} | {} | {} |", cell(&own), cell(&peer), ratio.unwrap_or_default());
    };
    row("agent CPU for each consultation, ms", 2, |run| run.load.cpu_ms);
    row("consultations a second", 0, |run| run.load.per_second);
    row("latency, median, ms", 0, |run| {
        sorted(run.load.latencies_ms.clone())[run.load.latencies_ms.len() / 2]
    });
    row("memory when idle, MiB", 1, |run| run.idle_mib);
    row("memory after the load, MiB", 1, |run| run.after_mib);
    row("… of which not mapped from files", 1, |run| run.own_mib);
    row("wrong answers, of 500", 0, |run| run.load.wrong as f64);
    row("lost answers, of 500", 0, |run| run.load.lost as f64);
}

async fn start(product: Product, world: &World) -> Process {
    if product == Product::Handraise {
        for name in ["handraise.db", "handraise.db-wal", "handraise.db-shm"] {
            let _ = fs::remove_file(world.path(name));
        }
        return world.run().await;
    }
    if !Path::new(ROOT).join("target/peer/installed").exists() {
        let install = "python3 -m venv target/peer && target/peer/bin/pip install -q -r benches/peer/requirements.txt && touch target/peer/installed";
        assert!(
            Command::new("sh")
                .current_dir(ROOT)
                .args(["-c", install])
                .status()
                .await
                .unwrap()
                .success()
        );
    }
    let mut python = Command::new(format!("{ROOT}/target/peer/bin/python"));
    python.current_dir(world.folder.path()).env("HANDRAISE_PASSWORD", PASSWORD);
    let peer = Process::spawn(python.args([
        &format!("{ROOT}/benches/peer/agent.py"),
        &world.server.port.to_string(),
        &world.model.url,
    ]));
    peer.says("is online").await;
    peer
}
