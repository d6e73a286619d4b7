//! `handraise queries` and `handraise forget`. They work while agents run.

use std::io::{self, Write};

use anyhow::{Result, bail};
use handraise_protocol::{
    Address, Code,
    text::{self, harmless},
};
use handraise_runtime::operator::Operator;
use handraise_store::{
    StoreReader,
    reports::{Filter, QueryReport},
};
use serde_json::Value;

use crate::{
    cli::{
        ConfigFlag, Format, Queries, View,
        output::{as_cell, print},
    },
    config::{Config, Mistake},
};

const LISTED: u32 = 50;
const COLUMNS: [&str; 17] = [
    "code",
    "agent",
    "kind",
    "team",
    "user",
    "opened",
    "deadline",
    "ended",
    "outcome",
    "by",
    "question",
    "context",
    "words",
    "tool",
    "arguments",
    "recommendation",
    "answer",
];

pub fn queries(config: &ConfigFlag, options: Queries) -> Result<()> {
    let record = StoreReader::open(&config.load()?.store()?)?;
    let filter =
        Filter { only_open: options.open, team: options.team, codes: None, limit: options.limit };
    print(|out| match options.view.unwrap_or(View::List) {
        View::List => list(
            &collect(&record, &Filter { limit: filter.limit.or(Some(LISTED)), ..filter })?,
            options.json,
            out,
        ),
        View::Show { code } => show(&find(&record, &code)?, options.json, out),
        View::Export { format: Format::Jsonl } => {
            record.each(&filter, |entry| writeln!(out, "{}", serde_json::to_string(&entry)?))
        }
        View::Export { format: Format::Csv } => {
            let mut sheet = csv::Writer::from_writer(out);
            sheet.write_record(COLUMNS)?;
            record.each::<anyhow::Error>(&filter, |entry| Ok(sheet.write_record(row(&entry)?)?))?;
            Ok(sheet.flush()?)
        }
    })
}

fn collect(record: &StoreReader, filter: &Filter) -> Result<Vec<QueryReport>> {
    let mut entries = Vec::new();
    record.each::<anyhow::Error>(filter, |entry| {
        entries.push(entry);
        Ok(())
    })?;
    Ok(entries)
}

fn find(record: &StoreReader, typed: &str) -> Result<QueryReport> {
    let digits = typed.trim_start_matches('#');
    let codes =
        digits.parse().ok().map(|code| (code, code)).or_else(|| Code::starting_with(digits));
    let codes = codes.ok_or_else(|| {
        Mistake::usage(&format!("{typed:?} is not a query's code. `handraise queries` lists them."))
    })?;
    let mut found = collect(record, &Filter { codes: Some(codes), ..Filter::default() })?;
    match (found.pop(), found.is_empty()) {
        (Some(entry), true) => Ok(entry),
        (Some(_), false) => bail!("several queries start with {digits}. Give all eight digits."),
        (None, _) => bail!("there is no query {digits}. `handraise queries` lists them."),
    }
}

fn list(entries: &[QueryReport], json: bool, out: &mut dyn Write) -> Result<()> {
    if json {
        return Ok(writeln!(out, "{}", serde_json::to_string(entries)?)?);
    }
    writeln!(
        out,
        "{:8}  {:20}  {:10}  {:10}  {:13}  question",
        "code", "opened", "kind", "team", "outcome"
    )?;
    for QueryReport { code, opened, kind, team, outcome, question, .. } in entries {
        let question = text::clip(&harmless(question).replace('\n', " "), 60);
        writeln!(
            out,
            "{code}  {opened:.0}  {:10}  {team:10}  {outcome:13}  {question}",
            kind.as_str()
        )?;
    }
    Ok(())
}

/// A field as one text: a list of names with commas, and anything else that is not text as JSON.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

fn show(entry: &QueryReport, json: bool, out: &mut dyn Write) -> Result<()> {
    let fields = serde_json::to_value(entry)?;
    if json {
        return Ok(writeln!(out, "{fields}")?);
    }
    for name in
        COLUMNS.into_iter().chain(["edited_arguments", "ai_reason", "options", "draft", "via"])
    {
        let text = harmless(&plain(&fields[name])).replace('\n', &format!("\n{:18}", ""));
        if !text.is_empty() {
            writeln!(out, "{name:18}{text}")?;
        }
    }
    writeln!(out, "\nhistory")?;
    for step in &entry.history {
        let who = step
            .who
            .iter()
            .map(ToString::to_string)
            .chain(step.team.iter().map(|team| format!("({team})")))
            .chain(
                step.reason.iter().map(|reason| format!("because: {}", reason.replace('_', " "))),
            );
        let line =
            format!("  {:.0}  {:17} {}", step.at, step.what, who.collect::<Vec<_>>().join(" "));
        writeln!(out, "{}", line.trim_end())?;
    }
    for note in &entry.notes {
        let kind = plain(&serde_json::to_value(note.kind)?).replace('_', "-");
        writeln!(out, "\n{} at {:.0} ({kind})", note.by, note.at)?;
        harmless(&note.text).lines().try_for_each(|line| writeln!(out, "  {line}"))?;
    }
    for reply in &entry.replies {
        let taken = plain(&serde_json::to_value(reply.taken)?);
        let agent = if reply.agent.is_some() { ", by an agent" } else { "" };
        let private = if reply.private { ", in private" } else { "" };
        writeln!(out, "\n{} at {:.0} ({taken}{private}{agent})", reply.by, reply.at)?;
        harmless(&reply.text).lines().try_for_each(|line| writeln!(out, "  {line}"))?;
    }
    Ok(())
}

fn row(entry: &QueryReport) -> io::Result<[String; COLUMNS.len()]> {
    let fields = serde_json::to_value(entry)?;
    Ok(COLUMNS.map(|name| as_cell(plain(&fields[name]))))
}

pub fn operator(config: &Config) -> Result<Operator> {
    Ok(Operator::open(&config.store()?, config.rules_without_secrets()?)?)
}

pub fn forget(config: &ConfigFlag, user: &Address) -> Result<()> {
    let forgotten = operator(&config.load()?)?.forget(user)?;
    println!(
        "Erased for {user}: conversations {}, queries {}.",
        forgotten.conversations, forgotten.queries
    );
    if let Some(agent) = forgotten.busy.first() {
        bail!(
            "{agent} erased nothing, because a tool is running for {user}. Run this again when it has ended."
        );
    }
    Ok(())
}
