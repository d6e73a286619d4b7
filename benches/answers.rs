//! How well and how fast saved answers are found, on BANKING77's training split.
//!
//! `cargo bench --bench answers -- FILE.csv [URL MODEL]` prints the table in docs/reference/performance.md. The
//! file has the columns `text` and `category`; URL is an OpenAI-compatible server's, with `/v1`.
#![allow(clippy::unwrap_used, clippy::expect_used)]

#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod figures;

use handraise_runtime::answers::TeamAnswers;
use std::{collections::BTreeSet, time::Instant};

use handraise_protocol::saved::Wording;
use handraise_runtime::EmbeddingsSettings;
use handraise_runtime::{ModelSettings, answers::Found};
use handraise_store::import::Import;

/// A question, and its intent, which stands in for its answer.
type Row = (String, String);

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let arguments: Vec<_> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let Some(path) = arguments.first() else {
        return eprintln!(
            "This needs BANKING77: cargo bench --bench answers -- FILE.csv [URL MODEL]"
        );
    };
    let rows: Vec<Row> =
        csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect();
    println!(
        "| search by | right first | offered | right, of those | offered, intent never saved | ms, median / 99th percentile |"
    );
    println!("|{}", " --- |".repeat(6));
    measure("words", &rows, None).await;
    if let [_, url, name] = arguments.as_slice() {
        let model = ModelSettings { base_url: url.clone(), ..ModelSettings::new(name) };
        measure(name, &rows, Some(&EmbeddingsSettings { model, min_similarity: None })).await;
    }
}

async fn measure(name: &str, rows: &[Row], embeddings: Option<&EmbeddingsSettings>) {
    let part = |is_held_out| {
        rows.iter()
            .enumerate()
            .filter(move |(index, _)| (index % 5 == 0) == is_held_out)
            .map(|(_, row)| row)
    };
    let (saved, asked): (Vec<_>, Vec<_>) = (part(false).collect(), part(true).collect());
    let intents: BTreeSet<_> = rows.iter().map(|(_, intent)| intent).collect();
    let unsaved: BTreeSet<_> = intents.into_iter().step_by(5).collect();

    // The saved answers grow: first without a fifth of the intents, then with them, then with all rows.
    let folder = tempfile::tempdir().unwrap();
    let mut team_answers = TeamAnswers::open(
        &handraise_store::Location::Sqlite(folder.path().join("store.db")),
        "bank",
    )
    .unwrap();
    embeddings.iter().for_each(|settings| team_answers.embed_with(settings).unwrap());
    save(&mut team_answers, saved.iter().copied().filter(|(_, intent)| !unsaved.contains(intent)))
        .await;
    let strangers: Vec<_> =
        asked.iter().copied().filter(|(_, intent)| unsaved.contains(intent)).collect();
    let (wrongly, _) = ask(&mut team_answers, &strangers).await;
    save(&mut team_answers, saved.iter().copied()).await;
    let (found, _) = ask(&mut team_answers, &asked).await;
    save(&mut team_answers, rows.iter()).await;
    let times = figures::sorted(ask(&mut team_answers, &asked).await.1);

    let is_offered = |best: &Option<Found>| best.as_ref().is_some_and(|best| best.offered);
    let judged = found.iter().zip(&asked).map(|(best, (_, intent))| {
        (best.as_ref().is_some_and(|best| best.saved.answer == *intent), is_offered(best))
    });
    let judged: Vec<_> = judged.collect();
    let share = |of: Vec<bool>| {
        format!("{:.1}%", 100.0 * of.iter().filter(|is| **is).count() as f64 / of.len() as f64)
    };
    println!(
        "| {name} | {} | {} | {} | {} | {:.1} / {:.1} |",
        share(judged.iter().map(|(is_right, _)| *is_right).collect()),
        share(judged.iter().map(|(_, is_offered)| *is_offered).collect()),
        share(
            judged
                .iter()
                .filter(|(_, is_offered)| *is_offered)
                .map(|(is_right, _)| *is_right)
                .collect()
        ),
        share(wrongly.iter().map(is_offered).collect()),
        times[times.len() / 2],
        times[times.len() * 99 / 100],
    );
}

async fn save(team_answers: &mut TeamAnswers, rows: impl Iterator<Item = &Row>) {
    let import = |(question, answer): &Row| {
        let wording = Wording { question: question.clone(), answer: answer.clone(), expires: None };
        Import { wording: wording.checked().unwrap(), author: None, saved_at: None }
    };
    team_answers.import(rows.map(import).collect()).unwrap();
    team_answers.embed_all().await.unwrap();
}

/// The first result for each, and the milliseconds that its search took, the embeddings call aside.
async fn ask(team_answers: &mut TeamAnswers, rows: &[&Row]) -> (Vec<Option<Found>>, Vec<f64>) {
    let mut results = Vec::new();
    for (question, _) in rows {
        let (question, began) = (team_answers.prepare(question).await, Instant::now());
        results.push((
            team_answers.search(&question, 5).unwrap().into_iter().next(),
            began.elapsed().as_secs_f64() * 1000.0,
        ));
    }
    results.into_iter().unzip()
}
