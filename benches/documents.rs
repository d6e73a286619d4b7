//! How well and how fast the `handraise` command finds passages, on MTRAG-UN.
//!
//! `cargo bench --bench documents -- FOLDER` prints the tables in docs/reference/performance.md. The
//! folder has `passages.jsonl` and `questions.jsonl`. With `-- FOLDER tuning` it reports on the other
//! half of the questions, which is the only one that a change may be tuned on.
#![allow(clippy::unwrap_used, clippy::expect_used)]

#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod figures;

use std::fs;
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use serde::{Deserialize, de::DeserializeOwned};
use tempfile::TempDir;

const EMBEDDINGS: &str = "[embeddings]\nlocal = 'Xenova/all-MiniLM-L6-v2'\n";
const LARGE_FILES: usize = 1000;
const PASSAGES_EACH: usize = 100;

#[derive(Deserialize)]
struct Passage {
    id: String,
    title: String,
    text: String,
}

#[derive(Deserialize)]
struct Task {
    turns: Vec<Turn>,
    answerability: String,
    passages: Vec<String>,
}

#[derive(Deserialize)]
struct Turn {
    speaker: String,
    text: String,
}

#[derive(Deserialize)]
struct Found {
    file: String,
    score: f32,
    offered: bool,
}

impl Task {
    /// The user's last two turns, on one line.
    fn question(&self) -> String {
        let own: Vec<_> = self.turns.iter().filter(|turn| turn.speaker == "user").collect();
        let last = own[own.len().saturating_sub(2)..].iter();
        last.flat_map(|turn| turn.text.split_whitespace()).collect::<Vec<_>>().join(" ")
    }
}

/// `handraise documents search`, with default settings, on the library in a folder.
struct Searcher {
    process: Child,
    results: Lines<BufReader<ChildStdout>>,
}

impl Searcher {
    fn start(folder: &Path, config: &str) -> Self {
        let config = format!("{config}[documents.all]\npath = 'files'\n");
        fs::write(folder.join("handraise.toml"), config).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_handraise"));
        command.args(["documents", "search", "--json"]).current_dir(folder);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let results = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, results }
    }

    fn search(&mut self, question: &str) -> Vec<Found> {
        writeln!(self.process.stdin.as_ref().unwrap(), "{question}").unwrap();
        serde_json::from_str(&self.results.next().unwrap().unwrap()).unwrap()
    }

    fn peak_mib(&self) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let kib = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
        kib.parse::<f64>().unwrap() / 1024.0
    }
}

impl Drop for Searcher {
    fn drop(&mut self) {
        self.process.wait().unwrap();
    }
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|own| own != "--bench").collect();
    let Some(data) = arguments.first().map(Path::new) else {
        return eprintln!("This needs MTRAG-UN: cargo bench --bench documents -- FOLDER");
    };
    let passages: Vec<Passage> = read_lines(&data.join("passages.jsonl"));
    let tasks: Vec<Task> = read_lines(&data.join("questions.jsonl"));
    let is_tuning = arguments.get(1).is_some_and(|own| own == "tuning");
    let tasks: Vec<_> = tasks.iter().skip(usize::from(!is_tuning)).step_by(2).collect();

    let files = passages.iter().map(|own| format!("# {}\n\n{}", own.title, own.text));
    let library = library_of(files);
    println!("| search by | right first | among five | AUC | offered: answerable | unanswerable |");
    println!("|{}", " --- |".repeat(6));
    for (name, config) in [("words", ""), ("words and embeddings", EMBEDDINGS)] {
        let mut searcher = Searcher::start(library.path(), config);
        println!("| {name} | {} |", quality(&mut searcher, &passages, &tasks));
    }
    if !is_tuning {
        measure_large(library.path(), &passages, &tasks);
    }
}

fn read_lines<T: DeserializeOwned>(path: &Path) -> Vec<T> {
    let text = fs::read_to_string(path).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Each file is named by its number, so that its name says nothing.
fn library_of(files: impl Iterator<Item = String>) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("files")).unwrap();
    for (number, text) in files.enumerate() {
        fs::write(folder.path().join(format!("files/n{number}.md")), text).unwrap();
    }
    folder
}

fn quality(searcher: &mut Searcher, passages: &[Passage], tasks: &[&Task]) -> String {
    let (mut ranks, mut answerable, mut unanswerable) = (Vec::new(), Vec::new(), Vec::new());
    for task in tasks {
        let found = searcher.search(&task.question());
        let best = found.first().map_or((0.0, false), |own| (own.score, own.offered));
        let is_right = |own: &Found| {
            let number: usize = own.file.trim_matches(|c: char| !c.is_numeric()).parse().unwrap();
            task.passages.contains(&passages[number].id)
        };
        match task.answerability.as_str() {
            "answerable" | "partial" => {
                ranks.push(found.iter().position(is_right));
                answerable.push(best);
            }
            "unanswerable" => unanswerable.push(best),
            _ => {}
        }
    }
    let pairs = answerable.iter().flat_map(|(own, _)| {
        unanswerable.iter().map(move |(other, _)| f64::from(own > other) + f64::from(own >= other))
    });
    format!(
        "{} | {} | {:.3} | {} | {}",
        share(ranks.iter().map(|rank| *rank == Some(0))),
        share(ranks.iter().map(Option::is_some)),
        pairs.sum::<f64>() / (2 * answerable.len() * unanswerable.len()) as f64,
        share(answerable.iter().map(|(_, offered)| *offered)),
        share(unanswerable.iter().map(|(_, offered)| *offered)),
    )
}

fn share(of: impl ExactSizeIterator<Item = bool>) -> String {
    let (all, some) = (of.len(), of.filter(|is| *is).count());
    format!("{:.1}% ({some} of {all})", 100.0 * some as f64 / all as f64)
}

/// Embedding so many passages would take an hour, so they get copies of the small library's embeddings.
fn measure_large(small: &Path, passages: &[Passage], tasks: &[&Task]) {
    let words: Vec<_> = passages.iter().flat_map(|own| own.text.split_whitespace()).collect();
    let words: Vec<_> = words.into_iter().filter(|word| !word.contains(['#', '`', '<'])).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut section = |number: usize| {
        // Words that no other passage has keep the vocabulary growing, as it does in real text.
        let rare: String =
            (1..24).map(|at| if at % 8 == 0 { ' ' } else { random.lowercase() }).collect();
        let text = words[random.usize(..words.len() - 300)..][..300].join(" ");
        format!("# Part {number}\n\n{rare} {}\n\n", &text[..text.floor_char_boundary(1500)])
    };
    let library =
        library_of((0..LARGE_FILES).map(|_| (0..PASSAGES_EACH).map(&mut section).collect()));
    let timed_start = |config| {
        let (began, mut searcher) = (Instant::now(), Searcher::start(library.path(), config));
        searcher.search("ready");
        (searcher, began.elapsed().as_secs_f64())
    };
    let first_indexing = timed_start("").1;
    let store = rusqlite::Connection::open(library.path().join("handraise.db")).unwrap();
    store.execute("ATTACH ?1 AS small", [small.join("handraise.db").to_str()]).unwrap();
    let copy = "UPDATE documents SET probe = (SELECT max(probe) FROM small.documents);
                UPDATE passages AS own SET embedding =
                    (SELECT embedding FROM small.passages WHERE rowid = own.rowid % 1000 + 1)";
    store.execute_batch(copy).unwrap();
    let count: u32 =
        store.query_row("SELECT count(embedding) FROM passages", [], |row| row.get(0)).unwrap();
    drop(store);

    let (mut searcher, later_start) = timed_start(EMBEDDINGS);
    let time = |task: &&Task| {
        let began = Instant::now();
        searcher.search(&task.question());
        began.elapsed().as_secs_f64() * 1000.0
    };
    let times = figures::sorted(tasks.iter().map(time).collect());
    let (median, slowest) = (times[times.len() / 2], times[times.len() - 1]);
    println!("\n| {count} passages | |\n| --- | --- |");
    println!(
        "| a search, with the question's embedding: median / slowest, ms | {median:.1} / {slowest:.1} |"
    );
    println!("| peak memory, with the model, MiB | {:.0} |", searcher.peak_mib());
    println!("| first indexing of the words, seconds | {first_indexing:.1} |");
    println!("| a later start, until the index is whole, seconds | {later_start:.1} |");
}
