//! `handraise backup`, `restore` and `copy-store`, which copy the whole store.

use std::path::Path;

use anyhow::Result;
use handraise_store::Location;

use crate::cli::{ConfigFlag, output::print};
use crate::config::Mistake;

pub fn back_up(config: &ConfigFlag, file: &Path) -> Result<()> {
    handraise_store::back_up(&config.load()?.store()?, file)?;
    print(|out| {
        Ok(writeln!(
            out,
            "Wrote and checked {}. It holds what people wrote, so keep it safe.",
            file.display()
        )?)
    })
}

/// With no file, the store has been put back in some other way.
pub fn restore(config: &ConfigFlag, file: Option<&Path>) -> Result<()> {
    let store = config.load()?.store()?;
    let kept = match file {
        Some(file) => handraise_store::restore(file, &store)?,
        None => handraise_store::mark_as_restored(&store).map(|()| None)?,
    };
    print(|out| {
        writeln!(out, "Restored {store}. Start Handraise now.")?;
        writeln!(
            out,
            "Tools that were waiting for people may have run since, so those people will be told and asked again."
        )?;
        writeln!(out, "Users who were erased since the backup are back. Erase them again.")?;
        if let Some(kept) = kept {
            writeln!(
                out,
                "The store that it replaced is {}. Delete it once all is well.",
                kept.display()
            )?;
        }
        Ok(())
    })
}

pub fn to_postgres(config: &ConfigFlag, file: &Path) -> Result<()> {
    let Location::Postgres(database) = config.load()?.store()? else {
        return Err(Mistake::usage(
            "first set `url` under [store] to the PostgreSQL database that is to take it.",
        )
        .into());
    };
    let rows = handraise_store::copy(file, &database)?;
    print(|out| {
        Ok(writeln!(
            out,
            "Copied {rows} rows to {database}. {} keeps its data; run no agent on it again.",
            file.display()
        )?)
    })
}
