//! How well and how fast the `handraise answers` command finds saved answers, with default settings.
//!
//! `cargo bench --bench answers -- DATA [MODEL] [scale]` prints the table in docs/reference/performance.md.
//! DATA is a folder with `clinc150.csv` (split, text, intent) and `banking77-train.csv` (text,
//! category). MODEL is what `[embeddings] local` takes. `scale` adds rows for 100,000 phrasings.
#![allow(clippy::unwrap_used, clippy::expect_used)]

#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod figures;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde::Deserialize;

const CONFIG: &str = r#"
[agents.desk]
jid = "desk@example.org"
password_env = "DESK_PASSWORD"
experts = ["desk"]

[teams.desk]
members = ["ana@example.org"]
"#;

/// A question, and its intent, which stands in for its answer.
type Row = (String, String);

/// What is saved, and what is then asked: questions whose answer is saved, and others.
struct Task {
    name: &'static str,
    saved: Vec<Row>,
    asked: Vec<Row>,
}

#[derive(Deserialize)]
struct Found {
    answer: String,
    offered: bool,
}

fn main() {
    let mut arguments: Vec<_> = std::env::args().skip(1).filter(|own| own != "--bench").collect();
    let at_scale = arguments.pop_if(|last| last == "scale").is_some();
    let Some(data) = arguments.first().map(Path::new) else {
        return eprintln!("This needs data: cargo bench --bench answers -- DATA [MODEL] [scale]");
    };
    let (clinc, banking) =
        (read(&data.join("clinc150.csv")), read(&data.join("banking77-train.csv")));
    let mut tasks = vec![
        clinc_task("CLINC150, 1 phrasing an answer", &clinc, 1),
        clinc_task("CLINC150, 5 phrasings", &clinc, 5),
        clinc_task("CLINC150, 20 phrasings", &clinc, 20),
        banking_task(&banking),
        with_unsaved_intents(banking_task(&banking)),
    ];
    tasks.extend(at_scale.then(|| enlarged(banking_task(&banking))));
    println!(
        "| saved | search by | right first | right and offered | offered when nothing fits | ms, median / 99th percentile |"
    );
    println!("|{}", " --- |".repeat(6));
    for task in &tasks {
        measure(task, None);
        arguments.get(1).inspect(|model| measure(task, Some(model)));
    }
}

fn read<T: serde::de::DeserializeOwned>(path: &Path) -> Vec<T> {
    let rows = csv::Reader::from_path(path);
    let mut rows = rows.unwrap_or_else(|why| panic!("{}: {why}", path.display()));
    rows.deserialize().map(Result::unwrap).collect()
}

/// Saves evenly spaced training rows of each intent, since neighbouring rows are much alike. Asks
/// the half of the validation rows that was not tuned on, and all that are out of scope.
fn clinc_task(name: &'static str, rows: &[(String, String, String)], phrasings: usize) -> Task {
    let split = |wanted: &'static str| {
        let own = rows.iter().filter(move |(split, ..)| split.starts_with(wanted));
        own.map(|(_, text, intent)| (text.clone(), intent.clone()))
    };
    let mut intents = BTreeMap::<_, Vec<Row>>::new();
    split("train").for_each(|row| intents.entry(row.1.clone()).or_default().push(row));
    let spaced = |rows: Vec<Row>| {
        let step = rows.len() / phrasings;
        rows.into_iter().step_by(step).take(phrasings)
    };
    let saved = intents.into_values().flat_map(spaced).collect();
    Task { name, saved, asked: split("val").step_by(2).chain(split("oos")).collect() }
}

/// Asks every fifth row, none of which was tuned on, and saves the others.
fn banking_task(rows: &[Row]) -> Task {
    let others = rows.iter().enumerate().filter(|(index, _)| index % 5 != 0);
    let saved = others.map(|(_, row)| row.clone()).collect();
    Task { name: "BANKING77", saved, asked: rows.iter().step_by(5).cloned().collect() }
}

fn with_unsaved_intents(Task { mut saved, asked, .. }: Task) -> Task {
    let intents: BTreeSet<_> = asked.iter().map(|(_, intent)| intent).collect();
    let unsaved: BTreeSet<_> = intents.into_iter().step_by(5).collect();
    saved.retain(|(_, intent)| !unsaved.contains(intent));
    Task { name: "BANKING77, a fifth of its intents not saved", saved, asked }
}

/// Numbered copies of the saved rows, which tell only how long a search takes.
fn enlarged(Task { saved, asked, .. }: Task) -> Task {
    let copy =
        |(number, (text, intent)): (usize, &Row)| (format!("{text} {number}"), intent.clone());
    let saved = saved.iter().cycle().take(100_000).enumerate().map(copy).collect();
    Task { name: "BANKING77, copied to 100,000 phrasings", saved, asked }
}

fn measure(task: &Task, model: Option<&str>) {
    let folder = tempfile::tempdir().unwrap();
    import(folder.path(), &task.saved, model);
    let (results, times) = search(folder.path(), &task.asked);
    let intents: BTreeSet<_> = task.saved.iter().map(|(_, intent)| intent).collect();
    let (fitting, unfitting): (Vec<_>, Vec<_>) =
        results.iter().zip(&task.asked).partition(|(_, (_, intent))| intents.contains(intent));
    let right = || {
        let firsts =
            fitting.iter().filter_map(|(found, (_, intent))| Some((found.first()?, intent)));
        firsts.filter(|(first, intent)| first.answer == **intent)
    };
    let share = |count: usize| format!("{:.1}%", 100.0 * count as f64 / fitting.len() as f64);
    let wrongly = unfitting.iter().filter(|(found, _)| found.iter().any(|own| own.offered)).count();
    let times = figures::sorted(times);
    println!(
        "| {} | {} | {} | {} | {} | {:.1} / {:.1} |",
        task.name,
        if model.is_some() { "embeddings" } else { "words" },
        share(right().count()),
        share(right().filter(|(first, _)| first.offered).count()),
        if unfitting.is_empty() {
            String::new()
        } else {
            format!("{wrongly} of {}", unfitting.len())
        },
        times[times.len() / 2],
        times[times.len() * 99 / 100],
    );
}

fn answers(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_handraise"));
    command.current_dir(folder).arg("answers").args(arguments).stdout(Stdio::piped());
    command
}

fn import(folder: &Path, rows: &[Row], model: Option<&str>) {
    // The command runs elsewhere, so a model's folder needs its whole path.
    let whole = |model| std::fs::canonicalize(model).unwrap_or_else(|_| Path::new(model).into());
    let embeddings = model.map(|model| format!("[embeddings]\nlocal = {:?}", whole(model)));
    let config = [CONFIG, &embeddings.unwrap_or_default()].concat();
    std::fs::write(folder.join("handraise.toml"), config).unwrap();
    let mut sheet = csv::Writer::from_path(folder.join("saved.csv")).unwrap();
    sheet.write_record(["question", "answer"]).unwrap();
    rows.iter().for_each(|row| sheet.serialize(row).unwrap());
    sheet.flush().unwrap();
    assert!(answers(folder, &["import", "saved.csv"]).status().unwrap().success());
}

/// The results for each question, and the milliseconds from writing it to reading them.
fn search(folder: &Path, rows: &[Row]) -> (Vec<Vec<Found>>, Vec<f64>) {
    let mut process = answers(folder, &["search", "--json"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut input = process.stdin.take().unwrap();
    let mut output = BufReader::new(process.stdout.take().unwrap()).lines();
    let ask = move |(question, _): &Row| {
        let began = Instant::now();
        writeln!(input, "{}", question.replace(['\r', '\n'], " ")).unwrap();
        let found: Vec<Found> = serde_json::from_str(&output.next().unwrap().unwrap()).unwrap();
        (found, began.elapsed().as_secs_f64() * 1000.0)
    };
    let results = rows.iter().map(ask).unzip();
    assert!(process.wait().unwrap().success());
    results
}
