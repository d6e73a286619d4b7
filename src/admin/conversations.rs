//! `handraise conversations`. It works while agents run.

use std::io::Write;

use anyhow::{Context, Result};
use handraise_core::{rules::Rules, text::quote};
use handraise_protocol::console::Voice;
use handraise_protocol::quality::{ConversationRow, RatedLine, Reading, ReviewedConversation};
use handraise_protocol::text::harmless;
use handraise_store::{StoreReader, tallies::Rated};
use jiff::Timestamp;

use crate::cli::quality::{Conversations, ConversationsView, ExportFormat};
use crate::cli::{ConfigFlag, output::print};

const LISTED: usize = 50;

pub fn run(config: &ConfigFlag, options: Conversations) -> Result<()> {
    let config = config.load()?;
    let (store, agents) = (StoreReader::open(&config.store()?)?, config.rules_without_secrets()?);
    let rows = |most| {
        let since = options.last.and_then(|period| Timestamp::now().checked_sub(period).ok());
        let rated = if options.unhelpful { Rated::Unhelpful } else { Rated::Any };
        let rows =
            store.conversations(rated, since.unwrap_or_default(), options.limit.unwrap_or(most));
        rows.map(|rows| rows.into_iter().rev().collect::<Vec<_>>())
    };
    let read = |id: &str| {
        let Some(record) = store.conversation(id)? else { return anyhow::Ok(None) };
        let agent = record.row.agent.account().context("a conversation's agent has no address")?;
        let unknown = Rules::new(agent.clone());
        let rules = agents.iter().find(|rules| rules.jid == *agent).unwrap_or(&unknown);
        Ok(Some(record.view(rules)))
    };
    print(|out| match options.view.as_ref().unwrap_or(&ConversationsView::List) {
        ConversationsView::List if options.json => {
            Ok(writeln!(out, "{}", serde_json::to_string(&rows(LISTED)?)?)?)
        }
        ConversationsView::List => list(&rows(LISTED)?, out),
        ConversationsView::Show { id } => {
            let missing = || {
                format!("there is no conversation {id:?}. `handraise conversations` lists them.")
            };
            let own = read(&id.trim().to_lowercase())?.with_context(missing)?;
            if options.json {
                Ok(writeln!(out, "{}", serde_json::to_string(&own)?)?)
            } else {
                show(&own, out)
            }
        }
        ConversationsView::Export { format } => rows(usize::MAX)?.iter().try_for_each(|row| {
            // It may have been erased since it was listed.
            let Some(own) = read(&row.id)? else { return Ok(()) };
            let line = match format {
                ExportFormat::Jsonl => Some(serde_json::to_string(&own)?),
                ExportFormat::Cases => own.case,
            };
            Ok(line.iter().try_for_each(|line| writeln!(out, "{line}"))?)
        }),
    })
}

fn verdict(is_helpful: bool) -> &'static str {
    if is_helpful { "helpful" } else { "unhelpful" }
}

fn list(rows: &[ConversationRow], out: &mut dyn Write) -> Result<()> {
    writeln!(out, "{:12}  {:20}  {:9}  {:6}  user", "id", "began", "rating", "person")?;
    for ConversationRow { id, agent, user, began, has_person, is_helpful, .. } in rows {
        let (rating, person) =
            (is_helpful.map_or("-", verdict), if *has_person { "asked" } else { "-" });
        writeln!(
            out,
            "{id}  {began:.0}  {rating:9}  {person:6}  {} with {agent}",
            harmless(user.as_str())
        )?;
    }
    Ok(())
}

fn show(
    ReviewedConversation { row, lines, readings, .. }: &ReviewedConversation,
    out: &mut dyn Write,
) -> Result<()> {
    writeln!(out, "{} with {}, from {:.0}", harmless(row.user.as_str()), row.agent, row.began)?;
    for RatedLine { line, rating } in lines {
        let name = harmless(&line.name);
        let speaker = match line.voice {
            Voice::User => "the user".to_owned(),
            Voice::Model => "the AI".to_owned(),
            Voice::Expert => name.to_string(),
            Voice::Call => format!("call of {name}"),
            Voice::Result => format!("result of {name}"),
        };
        writeln!(out, "\n{speaker}:\n{}", quote(&harmless(&line.text)))?;
        if let Some(rating) = rating {
            let comment = harmless(&rating.comment).replace('\n', " ");
            writeln!(
                out,
                "{}",
                format!("Rated {}. {comment}", verdict(rating.is_helpful)).trim_end()
            )?;
        }
    }
    Ok(readings
        .iter()
        .try_for_each(|Reading { by, at }| writeln!(out, "\nRead by {by} at {at:.0}"))?)
}
