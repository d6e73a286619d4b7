//! How fast a local model embeds, beside ONNX Runtime on the same file, texts and cores.
//!
//! `cargo bench --workspace --bench embedding -- MODEL MTRAG [PYTHON]` prints the table in
//! docs/reference/performance.md. MODEL is a model's folder, MTRAG the one with MTRAG-UN's
//! `questions.jsonl` and `passages.jsonl`, and PYTHON has numpy, onnxruntime and tokenizers.
#![allow(clippy::unwrap_used, clippy::expect_used)]

#[path = "../../../benches/figures/mod.rs"]
mod figures;

use std::process::{Command, Stdio};
use std::{fs, path::Path, time::Instant};

use handraise_embed::{LocalModel, Urgency};
use rustix::time::{ClockId, clock_gettime};
use serde::Deserialize;
use serde_json::Value;

const PEER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../benches/peer/embedding.py");
const RUNS: usize = 5;
const QUESTIONS: usize = 512;
const PASSAGES: usize = 64;
/// How many texts the runtime hands over at a time.
const AT_ONCE: usize = 32;

/// One pass over the texts.
#[derive(Deserialize)]
struct Run {
    engine: String,
    seconds: f64,
    cpu_seconds: f64,
    embeddings: Vec<Vec<f32>>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let [folder, data, python @ ..] = &arguments[..] else {
        return eprintln!("This needs: cargo bench -p handraise-embed -- MODEL MTRAG [PYTHON]");
    };
    let (before, started) = (resident_mib(), Instant::now());
    let model = LocalModel::load(folder.as_ref()).unwrap();
    let (load_time, loaded) = (started.elapsed(), resident_mib() - before);

    println!("| texts | engine | texts a second | CPU for each, ms | least cosine with ours |");
    println!("|{}", " --- |".repeat(5));
    for (kind, texts) in [("questions", questions(data)), ("passages", passages(data))] {
        let mut runs = Vec::new();
        for _ in 0..RUNS {
            runs.push(own_run(&model, &texts).await);
            runs.extend(python.iter().flat_map(|python| peer_runs(python, folder, &texts)));
        }
        for Run { engine, .. } in &runs[..runs.len() / RUNS] {
            let its_runs: Vec<_> = runs.iter().filter(|run| run.engine == *engine).collect();
            let count = texts.len() as f64;
            let rates = its_runs.iter().map(|run| count / run.seconds).collect();
            let cpu = its_runs.iter().map(|run| 1000.0 * run.cpu_seconds / count).collect();
            let pairs = its_runs[0].embeddings.iter().zip(&runs[0].embeddings);
            let least = pairs.map(|(its, own)| cosine(its, own)).fold(1.0, f32::min);
            let (rates, cpu) = (figures::spread(rates, 0), figures::spread(cpu, 1));
            println!("| {kind} | {engine} | {rates} | {cpu} | {least:.3} |");
        }
    }
    let mut waits = Vec::new();
    for question in questions(data) {
        let started = Instant::now();
        model.embed([question], Urgency::Asked).await.remove(0).unwrap();
        waits.push(started.elapsed().as_secs_f64() * 1000.0);
    }
    println!("\nOne question alone takes {} ms.", figures::spread(waits, 1));
    let worked = resident_mib() - before;
    println!(
        "Loading took {load_time:.2?} and {loaded} MiB, and after the work it is {worked} MiB."
    );
}

async fn own_run(model: &LocalModel, texts: &[String]) -> Run {
    let (started, cpu_before, mut embeddings) = (Instant::now(), cpu_seconds(), Vec::new());
    for some in texts.chunks(AT_ONCE) {
        embeddings.extend(
            model.embed(some.to_vec(), Urgency::Background).await.into_iter().map(Result::unwrap),
        );
    }
    let (seconds, cpu_seconds) = (started.elapsed().as_secs_f64(), cpu_seconds() - cpu_before);
    Run { engine: "Handraise".to_owned(), seconds, cpu_seconds, embeddings }
}

fn peer_runs(python: &str, folder: &str, texts: &[String]) -> Vec<Run> {
    let mut command = Command::new(python);
    command.args([PEER, folder]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut peer = command.spawn().unwrap();
    serde_json::to_writer(peer.stdin.take().unwrap(), texts).unwrap();
    serde_json::from_slice(&peer.wait_with_output().unwrap().stdout).unwrap()
}

fn rows(data: &str, file: &str) -> Vec<Value> {
    let text = fs::read_to_string(Path::new(data).join(file)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn text_of(row: &Value) -> String {
    row["text"].as_str().unwrap().to_owned()
}

fn questions(data: &str) -> Vec<String> {
    let tasks = rows(data, "questions.jsonl");
    let turns = tasks.iter().flat_map(|task| task["turns"].as_array().unwrap());
    turns.filter(|turn| turn["speaker"] == "user").map(text_of).take(QUESTIONS).collect()
}

/// Taken evenly from the file, which is sorted by source.
fn passages(data: &str) -> Vec<String> {
    let all = rows(data, "passages.jsonl");
    all.iter().step_by(all.len() / PASSAGES).map(text_of).take(PASSAGES).collect()
}

fn cosine(left: &[f32], right: &[f32]) -> f32 {
    let dot = |left: &[f32], right: &[f32]| left.iter().zip(right).map(|(l, r)| l * r).sum::<f32>();
    dot(left, right) / (dot(left, left) * dot(right, right)).sqrt()
}

fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn resident_mib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("VmRSS")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1024
}
