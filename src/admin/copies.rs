//! `handraise backup` and `handraise copy-store`, which copy the whole store.

use std::path::Path;

use anyhow::Result;
use handraise_store::Location;

use crate::cli::{ConfigFlag, output::print};
use crate::config::Mistake;

pub fn back_up(config: &ConfigFlag, file: &Path) -> Result<()> {
    let Location::Sqlite(store) = config.load()?.store()? else {
        return Err(
            Mistake::usage("this store is in PostgreSQL. Back it up with `pg_dump`.").into()
        );
    };
    handraise_store::back_up(&store, file)?;
    print(|out| {
        Ok(writeln!(
            out,
            "Wrote and checked {}. It holds what people wrote, so keep it safe.",
            file.display()
        )?)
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
