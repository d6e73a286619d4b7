//! `handraise quarantine`: what agents have set aside because they could not handle it. It works
//! while they run.

use std::{
    io::Write,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use handraise_protocol::text::{self, harmless};
use handraise_store::{StoreReader, quarantine::Item};

use crate::{
    admin::record::operator,
    cli::{ConfigFlag, Quarantine, QuarantineAction, Selection, output::print},
    config::{Config, Mistake},
};

/// A running agent looks at its store every two seconds.
const RETRY_WAIT: Duration = Duration::from_secs(6);

pub fn run(config: &ConfigFlag, options: Quarantine) -> Result<()> {
    let config = config.load()?;
    let record = StoreReader::open(&config.store()?)?;
    let items = record.quarantine()?;
    print(|out| match options.action.unwrap_or(QuarantineAction::List) {
        QuarantineAction::List if options.json => {
            Ok(writeln!(out, "{}", serde_json::to_string(&items)?)?)
        }
        QuarantineAction::List => list(&items, out),
        QuarantineAction::Show { id } if options.json => {
            Ok(writeln!(out, "{}", serde_json::to_string(find(&items, id)?)?)?)
        }
        QuarantineAction::Show { id } => show(find(&items, id)?, out),
        QuarantineAction::Retry(selection) => retry(&config, &record, &items, &selection, out),
        QuarantineAction::Drop(selection) => {
            let mut operator = operator(&config)?;
            for item in select(&items, &selection)? {
                operator.discard(item)?;
                writeln!(out, "Dropped {}.", name(item))?;
            }
            Ok(())
        }
    })
}

fn find(items: &[Item], id: i64) -> Result<&Item, Mistake> {
    items.iter().find(|item| item.id == id).ok_or_else(|| {
        Mistake::usage(&format!(
            "nothing in the quarantine has the number {id}. `handraise quarantine` lists it all."
        ))
    })
}

fn select<'i>(items: &'i [Item], selection: &Selection) -> Result<Vec<&'i Item>, Mistake> {
    match selection.all {
        true => Ok(items.iter().collect()),
        false => selection.ids.iter().map(|id| find(items, *id)).collect(),
    }
}

fn name(item: &Item) -> String {
    format!("{}, the {} {}", item.id, item.kind, harmless(&item.subject))
}

fn list(items: &[Item], out: &mut dyn Write) -> Result<()> {
    if items.is_empty() {
        return Ok(writeln!(out, "Nothing has been set aside.")?);
    }
    writeln!(out, "{:>4}  {:20}  {:12}  {:24}  cause", "id", "set aside", "kind", "about")?;
    for Item { id, kind, subject, person, set_aside_at, cause, .. } in items {
        let about = harmless(person.as_ref().unwrap_or(subject));
        let cause = text::clip(&harmless(cause).replace('\n', " "), 100);
        writeln!(out, "{id:>4}  {set_aside_at:.0}  {kind:12}  {about:24}  {cause}")?;
    }
    Ok(())
}

fn show(item: &Item, out: &mut dyn Write) -> Result<()> {
    let fields = [
        ("agent", Some(item.agent.to_string())),
        ("what", Some(format!("the {} {}", item.kind, item.subject))),
        ("person", item.person.clone()),
        ("set aside", Some(format!("{:.0}", item.set_aside_at))),
        ("cause", Some(item.cause.clone())),
        ("content", item.content.clone()),
    ];
    for (name, text) in fields {
        text.iter().try_for_each(|text| writeln!(out, "{name:11}{}", harmless(text)))?;
    }
    Ok(())
}

/// Asks the agent to retry and waits for the result, since only it can call the model and run tools.
fn retry(
    config: &Config,
    record: &StoreReader,
    items: &[Item],
    selection: &Selection,
    out: &mut dyn Write,
) -> Result<()> {
    let (chosen, others): (Vec<_>, Vec<_>) =
        select(items, selection)?.into_iter().partition(|item| item.can_be_retried());
    operator(config)?.retry(&chosen)?;
    let began = Instant::now();
    let after = loop {
        let now = record.quarantine()?;
        if began.elapsed() > RETRY_WAIT || !now.iter().any(|item| item.awaits_retry) {
            break now;
        }
        std::thread::sleep(Duration::from_millis(100));
    };
    let mut has_failed = !others.is_empty() && !selection.all;
    for item in others {
        writeln!(
            out,
            "{}: the agent has gone on without it, so it can only be dropped.",
            name(item)
        )?;
    }
    for item in chosen {
        let is_same = |own: &&Item| {
            (&own.agent, &own.kind, &own.subject) == (&item.agent, &item.kind, &item.subject)
        };
        let result = match after.iter().find(is_same) {
            None => "done".to_owned(),
            Some(same) if same.awaits_retry => {
                "its agent is not running, and will try it when it starts".to_owned()
            }
            Some(again) => {
                has_failed = true;
                format!("set aside again, as {}: {}", again.id, harmless(&again.cause))
            }
        };
        writeln!(out, "{}: {result}.", name(item))?;
    }
    if has_failed {
        out.flush()?;
        bail!("not everything could be handled. `handraise quarantine show ID` has the details.");
    }
    Ok(())
}
