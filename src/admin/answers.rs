//! `handraise answers`. It works while agents run.

mod sheet;

use std::io::{self, BufRead, Write};

use anyhow::{Result, anyhow, bail};
use handraise_protocol::{saved::Saved, text};
use handraise_runtime::answers::{Found, TeamAnswers};

use crate::{
    cli::{
        Answers, AnswersAction, ConfigFlag, Format,
        output::{as_cell, print},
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
        AnswersAction::Import { path } => {
            let answers = sheet::read(&path).map_err(|why| {
                Mistake::usage(&format!("{}: {why} Nothing was imported.", path.display()))
            })?;
            let mut team_answers = open_for_search()?;
            let imported = team_answers.import(answers).map_err(|why| {
                anyhow!(
                    "the import stopped part-way. Run it again to add the rest. The cause: {why}"
                )
            })?;
            print(|out| {
                Ok(match options.json {
                    true => writeln!(out, "{}", serde_json::to_string(&imported)?),
                    false => writeln!(
                        out,
                        "Added {} to the saved answers of the {team} team, and updated {}. It had {} of them before.",
                        imported.added, imported.updated, imported.known
                    ),
                }?)
            })?;
            Ok(team_answers.embed_all().await?)
        }
        AnswersAction::Export { format } => print(|out| export(&open()?.all()?, format, out)),
        AnswersAction::List if options.json => {
            print(|out| Ok(writeln!(out, "{}", serde_json::to_string(&open()?.all()?)?)?))
        }
        AnswersAction::List => {
            print(|out| open()?.all()?.iter().try_for_each(|saved| Ok(show(saved, "", out)?)))
        }
        AnswersAction::Retire { id } => match open()?.retire(id)? {
            true => Ok(()),
            false => bail!(
                "the {team} team has no saved answer {id}. `handraise answers list` shows theirs."
            ),
        },
        AnswersAction::Search { question, limit } => {
            let mut team_answers = open_for_search()?;
            team_answers.embed_all().await?;
            let questions: Box<dyn Iterator<Item = io::Result<String>>> = match question.is_empty()
            {
                true => Box::new(io::stdin().lock().lines()),
                false => Box::new([Ok(question.join(" "))].into_iter()),
            };
            for question in questions {
                let question = question?;
                let prepared = team_answers.prepare(&question).await;
                let found = team_answers.search(&prepared, limit)?;
                print(|out| report(&found, options.json, out))?;
            }
            Ok(())
        }
    }
}

fn report(found: &[Found], json: bool, out: &mut dyn Write) -> Result<()> {
    if json {
        return Ok(writeln!(out, "{}", serde_json::to_string(found)?)?);
    } else if found.is_empty() {
        writeln!(out, "No saved question has anything in common with that.")?;
    }
    for Found { saved, similarity, offered } in found {
        show(
            saved,
            &format!(
                ", similarity {similarity:.2}{}",
                if *offered { "" } else { ", too far to be offered" }
            ),
            out,
        )?;
    }
    Ok(())
}

fn show(saved: &Saved, more: &str, out: &mut dyn Write) -> io::Result<()> {
    let line = |text: &str| text::clip(&text::harmless(text).replace('\n', " "), 100);
    let day = |at: jiff::Timestamp| at.strftime("%Y-%m-%d");
    let author = saved.author.as_deref().map_or_else(|| "imported".to_owned(), line);
    let until = saved.expires.map(|end| format!(", until {}", day(end))).unwrap_or_default();
    writeln!(out, "{}  {}\n          {}", saved.id, line(&saved.question), line(&saved.answer))?;
    writeln!(out, "          {author}, {}{until}{more}", day(saved.saved_at))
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
