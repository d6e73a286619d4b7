//! `handraise answers`. It works while agents run.

mod sheet;

use std::collections::HashMap;
use std::io::{self, Write};

use anyhow::{Result, anyhow, bail};
use handraise_core::text::excerpt;
use handraise_protocol::saved::Saved;
use handraise_runtime::answers::{Found, TeamAnswers};
use handraise_store::import::{Import, Imported, Source};
use jiff::Timestamp;

use crate::{
    cli::{
        Answers, AnswersAction, ConfigFlag, Format,
        output::{as_cell, line, print},
    },
    config::Mistake,
    service::log,
};

pub async fn run(config: &ConfigFlag, options: Answers) -> Result<()> {
    log::to_stderr(log::Style::default());
    let config = config.load()?;
    let team = config.team_named(options.team.as_deref())?;
    let open = || anyhow::Ok(TeamAnswers::open(&config.store()?, team)?);
    let open_for_search = || {
        let mut team_answers = open()?;
        config.embeddings()?.map(|settings| team_answers.embed_with(&settings)).transpose()?;
        anyhow::Ok(team_answers)
    };
    match options.action {
        AnswersAction::Import { path, retire_missing, source, layout } => {
            let sheet::Sheet { answers, notes } = sheet::read(&path, &layout).map_err(|why| {
                Mistake::usage(&format!("{}: {why} Nothing was imported.", path.display()))
            })?;
            if retire_missing && answers.is_empty() {
                let why = "it has no rows, so --retire-missing would retire all that it brought. Check the export. Nothing was changed.";
                return Err(Mistake::usage(&format!("{}: {why}", path.display())).into());
            }
            for note in notes.into_iter().chain(surprises(&answers)) {
                eprintln!("note: {}: {note}", path.display());
            }
            let mut team_answers = open_for_search()?;
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            let source = Source {
                name: source.as_deref().unwrap_or(&file),
                retires_missing: retire_missing,
            };
            let imported = team_answers.import(source, answers).map_err(|why| {
                anyhow!(
                    "the import stopped part-way. Run it again to add the rest. The cause: {why}"
                )
            })?;
            print(|out| report_import(&imported, team, options.json, out))?;
            Ok(team_answers.embed_all().await?)
        }
        AnswersAction::Export { format } => print(|out| export(&open()?.all()?, format, out)),
        AnswersAction::List if options.json => {
            print(|out| Ok(writeln!(out, "{}", serde_json::to_string(&open()?.all()?)?)?))
        }
        AnswersAction::List => print(|out| list(&open()?.all()?, out)),
        AnswersAction::Retire { id, all_phrasings } => match open()?.retire(id, all_phrasings)? {
            Some(0) => Ok(()),
            Some(remaining) => {
                eprintln!(
                    "That phrasing is retired, and its answer has {remaining} more. To retire them too, give one of their ids with --all-phrasings."
                );
                Ok(())
            }
            None => bail!(
                "the {team} team has no saved answer {id}. `handraise answers list` shows theirs."
            ),
        },
        AnswersAction::Search(search) => {
            let mut team_answers = open_for_search()?;
            team_answers.embed_all().await?;
            for question in search.questions() {
                let question = question?;
                let prepared = team_answers.prepare(&question).await;
                let found = team_answers.search(&prepared, search.limit)?;
                print(|out| report(&found, options.json, out))?;
            }
            Ok(())
        }
    }
}

/// What is imported as it stands, though it is probably not what was meant.
fn surprises(rows: &[Import]) -> impl Iterator<Item = String> {
    let (now, mut answers) = (Timestamp::now(), HashMap::new());
    let wordings = || rows.iter().map(|row| &row.wording);
    let expired = wordings().filter(|own| own.expires.is_some_and(|at| at <= now)).count();
    let mut twice = wordings().filter(|own| {
        *answers.entry(own.question.trim()).or_insert(own.answer.trim()) != own.answer.trim()
    });
    let twice = twice.next().map(|first| {
        let (question, others) = (excerpt(&first.question), twice.count());
        format!("“{question}” has different answers, and so have {others} more rows. All of them may be offered, so keep one for each question.")
    });
    let expired = (expired > 0).then(|| {
        format!("{expired} of its rows have expired, and are never offered. A date with no time means the start of that day, in UTC.")
    });
    twice.into_iter().chain(expired)
}

fn report_import(imported: &Imported, team: &str, json: bool, out: &mut dyn Write) -> Result<()> {
    if json {
        return Ok(writeln!(out, "{}", serde_json::to_string(imported)?)?);
    }
    let Imported { added, updated, known, retired } = imported;
    let retired = retired.map(|count| format!(" Retired {count} that the file no longer has."));
    Ok(writeln!(
        out,
        "Added {added} to the saved answers of the {team} team, and updated {updated}. Rows that it already had: {known}.{}",
        retired.unwrap_or_default()
    )?)
}

/// Shows each answer once, under its phrasings. These come the newest first.
fn list(phrasings: &[Saved], out: &mut dyn Write) -> Result<()> {
    let (mut answers, mut places) = (Vec::<Vec<&Saved>>::new(), HashMap::new());
    for saved in phrasings {
        let words: Vec<_> = saved.answer.split_whitespace().collect();
        match *places.entry(words).or_insert(answers.len()) {
            place if place < answers.len() => answers[place].push(saved),
            _ => answers.push(vec![saved]),
        }
    }
    answers.iter().try_for_each(|phrasings| Ok(show(phrasings, "", out)?))
}

fn report(found: &[Found], json: bool, out: &mut dyn Write) -> Result<()> {
    if json {
        return Ok(writeln!(out, "{}", serde_json::to_string(found)?)?);
    } else if found.is_empty() {
        writeln!(out, "No saved question has anything in common with that.")?;
    }
    for Found { saved, similarity, phrasings, offered } in found {
        let count = if *phrasings > 1 { format!(", {phrasings} phrasings") } else { String::new() };
        let verdict = if *offered { "" } else { ", too far to be offered" };
        show(&[saved], &format!("{count}, similarity {similarity:.2}{verdict}"), out)?;
    }
    Ok(())
}

/// Shows one answer. The author and the dates under it are those of the first phrasing.
fn show(phrasings: &[&Saved], more: &str, out: &mut dyn Write) -> io::Result<()> {
    let Some(first) = phrasings.first() else { return Ok(()) };
    let day = |at: jiff::Timestamp| at.strftime("%Y-%m-%d");
    let until = |saved: &Saved| saved.expires.map(|end| format!(", until {}", day(end)));
    for saved in phrasings {
        let own = match until(saved) {
            own if own == until(first) => String::new(),
            own => own.unwrap_or_else(|| ", with no expiry".to_owned()),
        };
        writeln!(out, "{}  {}{own}", saved.id, line(&saved.question))?;
    }
    let author = first.author.as_deref().map_or_else(|| "imported".to_owned(), line);
    let until = until(first).unwrap_or_default();
    writeln!(out, "          {}", line(&first.answer))?;
    writeln!(out, "          {author}, {}{until}{more}", day(first.saved_at))
}

fn export(answers: &[Saved], format: Format, out: &mut dyn Write) -> Result<()> {
    if let Format::Jsonl = format {
        return answers
            .iter()
            .try_for_each(|saved| Ok(writeln!(out, "{}", serde_json::to_string(saved)?)?));
    }
    let mut rows = csv::Writer::from_writer(out);
    rows.write_record(sheet::COLUMNS)?;
    for saved in answers.iter().cloned() {
        let time =
            |at: Option<jiff::Timestamp>| at.map(|at| format!("{at:.0}")).unwrap_or_default();
        let cells = [
            saved.question,
            saved.answer,
            saved.author.unwrap_or_default(),
            time(Some(saved.saved_at)),
            time(saved.expires),
        ];
        rows.write_record(cells.map(as_cell))?;
    }
    Ok(rows.flush()?)
}
