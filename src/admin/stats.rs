//! `handraise stats`. It works while agents run.

use std::io::{self, Write};

use anyhow::Result;
use handraise_core::view::measures::Scope;
use handraise_protocol::gaps::{Gaps, GivenAnswer, Overruled};
use handraise_protocol::quality::{ConversationFigures, Tokens};
use handraise_protocol::{measures::Figures, saved::Reuse};
use handraise_runtime::answers::TeamAnswers;
use handraise_store::{StoreReader, reports::Summary};
use jiff::Timestamp;

use crate::cli::{
    ConfigFlag, Stats,
    output::{line, print},
};

pub fn stats(config: &ConfigFlag, options: Stats) -> Result<()> {
    let now = Timestamp::now();
    let since = options.last.and_then(|period| now.checked_sub(period).ok());
    let scope = Scope { since, team: options.team };
    let config = config.load()?;
    let only = scope.team.as_deref().map(|team| config.team_named(Some(team))).transpose()?;
    let mut summary = StoreReader::open(&config.store()?)?.summary(&scope, now)?;
    config.prices().add_costs(&mut summary.tokens);
    for team in config.team_names().filter(|team| only.is_none_or(|only| only == *team)) {
        let mut answers = TeamAnswers::open(&config.store()?, team)?;
        answers.set_min_similarity(config.min_similarity());
        summary.reuse.push(answers.reuse(since.unwrap_or_default())?);
        summary.knowledge.push(answers.gaps(since.unwrap_or_default())?);
    }
    print(|out| {
        Ok(match options.json {
            true => writeln!(out, "{}", serde_json::to_string(&summary)?),
            false => summarise(&summary, out),
        }?)
    })
}

fn summarise(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "queries: {}", summary.total)?;
    for (kind, outcomes) in &summary.kinds {
        writeln!(out, "  {kind}: {}", outcomes.values().sum::<u32>())?;
        outcomes.iter().try_for_each(|(outcome, count)| {
            writeln!(out, "    {}: {count}", outcome.replace('_', " "))
        })?;
    }
    match (summary.followed_the_ai, summary.followed_the_ai + summary.overruled_the_ai) {
        (_, 0) => writeln!(out, "No decision has had the AI's recommendation."),
        (followed, all) => writeln!(
            out,
            "People followed the AI's recommendation in {followed} of {all} decisions ({}%).",
            100 * u64::from(followed) / u64::from(all)
        ),
    }?;
    table("team", &summary.measures.teams, out)?;
    table("expert", &summary.measures.experts, out)?;
    summary.reuse.iter().try_for_each(|reuse| saved_answers(reuse, out))?;
    summary.knowledge.iter().try_for_each(|gaps| knowledge(gaps, out))?;
    conversations(&summary.conversations, out)?;
    for Tokens { model, calls, input, output, cost } in &summary.tokens {
        writeln!(
            out,
            "\ntokens of {model}\n  calls: {calls}\n  input: {input}\n  output: {output}"
        )?;
        cost.iter().try_for_each(|cost| writeln!(out, "  cost: {cost:.4}"))?;
    }
    Ok(())
}

fn conversations(figures: &ConversationFigures, out: &mut dyn Write) -> io::Result<()> {
    let ConversationFigures { total, without_a_person, helpful, unhelpful, .. } = *figures;
    if total == 0 {
        return Ok(());
    }
    let share = 100.0 * f64::from(without_a_person) / f64::from(total);
    writeln!(
        out,
        "\nconversations: {total}\n  without a person: {without_a_person} ({share:.0}%)"
    )?;
    writeln!(out, "  rated helpful: {helpful}\n  rated unhelpful: {unhelpful}")?;
    writeln!(out, "  not rated: {}", total - helpful - unhelpful)?;
    writeln!(
        out,
        "  asked for a person straight after a reply: {}",
        figures.asked_for_a_person_after_a_reply
    )?;
    writeln!(out, "  replies with a citation: {}", figures.replies_with_a_citation)
}

fn saved_answers(reuse: &Reuse, out: &mut dyn Write) -> io::Result<()> {
    let Reuse { team, offered, used, asked_after, interruptions_avoided, .. } = reuse;
    if *offered > 0 {
        writeln!(out, "\nsaved answers of {team}\n  offered: {offered}\n  used: {used}")?;
        writeln!(
            out,
            "  a person was asked afterwards: {asked_after}\n  interruptions avoided: {interruptions_avoided}"
        )?;
    }
    Ok(())
}

fn knowledge(Gaps { team, gaps, reviews, is_cut }: &Gaps, out: &mut dyn Write) -> io::Result<()> {
    if !gaps.is_empty() {
        writeln!(out, "\ngaps of {team}, the most costly first")?;
    }
    for gap in gaps {
        let (count, waited) = (gap.queries.len(), time(Some(gap.waited_seconds)));
        writeln!(
            out,
            "  interruptions: {}, queries: {count}, users waited: {waited}",
            gap.interruptions
        )?;
        gap.questions.iter().try_for_each(|own| writeln!(out, "    question: {}", line(own)))?;
        gap.answers.iter().try_for_each(|answer| writeln!(out, "    {}", given(answer)))?;
    }
    if !reviews.is_empty() {
        writeln!(out, "\noverruled by experts of {team}")?;
    }
    for review in reviews {
        writeln!(out, "  queries: {}", review.queries.len())?;
        for source in &review.sources {
            match source {
                Overruled::Saved { id, text, .. } => {
                    writeln!(out, "    saved answer {id}: {}", line(text))
                }
                Overruled::Passage { library, file, text, .. } => {
                    writeln!(out, "    passage of {library}, {}: {}", line(file), line(text))
                }
            }?;
        }
        for answer in &review.answers {
            writeln!(out, "    question: {}\n    {}", line(&answer.question), given(answer))?;
        }
    }
    if *is_cut {
        writeln!(out, "More will be listed once a lead of {team} has dealt with these.")?;
    }
    Ok(())
}

fn given(GivenAnswer { by, text, .. }: &GivenAnswer) -> String {
    format!("answer by {by}: {}", text.as_deref().map_or("(private)".to_owned(), line))
}

fn table(title: &str, rows: &[Figures], out: &mut dyn Write) -> io::Result<()> {
    let Some(width) = rows.iter().map(|row| row.name.chars().count().max(title.len())).max() else {
        return Ok(());
    };
    writeln!(
        out,
        "\n{title:width$}  queries  answered   median      p90  timeouts  escalations  within target"
    )?;
    for row in rows {
        let Figures { name, queries, answered, timeouts, escalations, .. } = row;
        let (median, p90) = (time(row.median_seconds), time(row.p90_seconds));
        let within =
            row.within_target.map_or("-".to_owned(), |share| format!("{:.0}%", share * 100.0));
        writeln!(
            out,
            "{name:width$}  {queries:7}  {answered:8}  {median:>7}  {p90:>7}  {timeouts:8}  {escalations:11}  {within:>13}"
        )?;
    }
    Ok(())
}

fn time(seconds: Option<f64>) -> String {
    match seconds.map(|seconds| seconds.round() as u64) {
        None => "-".to_owned(),
        Some(seconds @ ..60) => format!("{seconds}s"),
        Some(seconds @ ..3600) => format!("{}m {:02}s", seconds / 60, seconds % 60),
        Some(seconds) => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}
