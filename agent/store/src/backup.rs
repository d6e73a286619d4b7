//! Copies a SQLite store to a file while agents run on it.

use std::{error::Error, fs::File, path::Path};

use rusqlite::{Connection, OpenFlags};
use tempfile::NamedTempFile;

use crate::{StoreError, driver::Result};

/// Writes the store as it was at one moment, in whatever format it has. The file appears only when
/// it is whole, checked and on disk, and never replaces another.
pub fn back_up(store: &Path, to: &Path) -> Result<()> {
    if !store.exists() {
        return Err(StoreError::Missing(store.display().to_string()));
    }
    let name = to.display().to_string();
    if to.exists() {
        return Err(StoreError::BackupExists(name));
    }
    write(store, to).map_err(|why| StoreError::Backup { name, why: why.to_string() })
}

fn write(store: &Path, to: &Path) -> std::result::Result<(), Box<dyn Error>> {
    let read = |path: &Path| Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY);
    let to = std::path::absolute(to)?;
    let folder = to.parent().ok_or("that is not a file's name")?;
    // Only its owner can read a temporary file, as with the store.
    let copy = NamedTempFile::new_in(folder)?;
    read(store)?
        .execute("VACUUM INTO ?1", [copy.path().to_str().ok_or("its path is not UTF-8")?])?;
    let verdict: String =
        read(copy.path())?.query_row("PRAGMA integrity_check", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(format!("the copy is damaged ({verdict})").into());
    }
    copy.as_file().sync_all()?;
    copy.persist_noclobber(&to)?;
    Ok(File::open(folder)?.sync_all()?)
}
