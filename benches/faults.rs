//! The fault run at length. `cargo bench --bench faults -- sqlite|cluster [SEED [CONSULTATIONS FAULTS]]`
//! With `--drain`, ejabberd has deploy/mod_drain and no archive. With `--kills`, every fault is a `kill -9`
//! of the agent. `STORIES_SERVER` names another server, as docs/reference/tested.md says.
#![allow(clippy::unwrap_used, clippy::expect_used)]

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/stories/harness/mod.rs"]
mod harness;
#[path = "../tests/stories/reliability/trial/mod.rs"]
mod trial;

use std::{process::ExitCode, time::Instant};

use trial::{Plan, checker::Verdict};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let number = |at: usize, default| {
        arguments.get(at).map_or(default, |typed| typed.parse().expect("a number"))
    };
    let is_cluster = arguments.first().is_some_and(|store| store == "cluster");
    let plan = Plan {
        seed: number(1, 1) as u64,
        consultations: number(2, 10_000),
        faults: number(3, 200),
        is_cluster,
        drains: std::env::args().any(|argument| argument == "--drain"),
        only_kills: std::env::args().any(|argument| argument == "--kills"),
    };
    let (began, (observed, dealt)) = (Instant::now(), trial::run(plan).await);
    let verdict = observed.verdict();
    println!("seconds: {}\nfaults: {dealt:?}", began.elapsed().as_secs());
    println!(
        "consultations: {}\napprovals among them: {}\ntool runs: {}",
        observed.asked.len(),
        observed.decided.len(),
        observed.runs.len()
    );
    println!(
        "runs cut off and reported as unknown: {}\nstanzas received again, with the same id: {}",
        observed.unknown(),
        observed.resent()
    );
    println!(
        "still waiting when a client sent a message again: {}",
        observed.helped_by_a_client.len()
    );
    println!("{verdict:#?}");
    for token in verdict.lost.iter().chain(&verdict.doubled).chain(&verdict.misdirected).take(10) {
        let about = observed
            .received
            .iter()
            .filter(|message| trial::checker::tokens(&message.body).any(|own| own == token));
        about.for_each(|message| {
            println!("{token}: {} got {}: {:?}", message.by, message.id, message.body)
        });
    }
    ExitCode::from(u8::from(verdict != Verdict::default()))
}
