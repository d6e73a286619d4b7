//! `handraise documents`. It works while agents run.

use std::io::{self, Write};

use anyhow::Result;
use handraise_protocol::text;
use handraise_runtime::documents::{Found, Library};

use crate::cli::{ConfigFlag, Documents, DocumentsAction, output::print};
use crate::service::log;

pub async fn run(config: &ConfigFlag, options: Documents) -> Result<()> {
    log::to_stderr(log::Style::default());
    let config = config.load()?;
    let settings = config.libraries().named(options.library.as_deref())?;
    let library = Library::open(settings, &config.store()?, config.embeddings()?.as_ref()).await?;
    let DocumentsAction::Search(search) = options.action else { return Ok(()) };
    for question in search.questions() {
        let found = library.search(&question?, search.limit).await?;
        print(|out| match options.json {
            true => Ok(writeln!(out, "{}", serde_json::to_string(&found)?)?),
            false => Ok(show(&found, out)?),
        })?;
    }
    Ok(())
}

fn show(found: &[Found], out: &mut dyn Write) -> io::Result<()> {
    if found.is_empty() {
        writeln!(out, "No passage has anything in common with that.")?;
    }
    let line = |text: &str| text::clip(&text::harmless(text).replace('\n', " "), 200);
    found.iter().try_for_each(|Found { passage, score, offered }| {
        let too_far = if *offered { "" } else { " (too far to be offered)" };
        writeln!(out, "{score:.2}  {}{too_far}", line(&passage.place()))?;
        writeln!(out, "      {}", line(&passage.text))
    })
}
