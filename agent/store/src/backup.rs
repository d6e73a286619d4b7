//! Copies a store to a SQLite file while agents run on it, and puts such a file back.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, chown, fchown};
use std::path::{Path, PathBuf};
use std::{error::Error, io};

use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags};
use tempfile::{NamedTempFile, TempDir};

use crate::driver::{Driver, Result};
use crate::sqlite::{self, Sqlite};
use crate::{Location, OpenMode, Store, StoreError, copy, migrations::MIGRATIONS};

/// Has each agent start as from a backup. What it has been sent since must not be read from the
/// server's archive, where the approval of a tool that has run may be.
const MARK: [&str; 3] = [
    "UPDATE agents SET is_restored = 1, archive_position = NULL, holder = NULL",
    "DELETE FROM unconfirmed",
    "DELETE FROM replicas",
];

type Attempt<T> = std::result::Result<T, Box<dyn Error>>;

/// Writes the store as it was at one moment. The file appears only when it is whole, checked and on
/// disk, and never replaces another. A SQLite store keeps whatever format it has.
pub fn back_up(store: &Location, to: &Path) -> Result<()> {
    let name = to.display().to_string();
    let failed =
        |why: Box<dyn Error>| StoreError::Backup { name: name.clone(), why: why.to_string() };
    if to.exists() {
        return Err(StoreError::BackupExists(name));
    }
    match store {
        Location::Sqlite(path) if !path.exists() => Err(StoreError::Missing(store.to_string())),
        Location::Sqlite(path) => write(path, to).map_err(failed),
        Location::Postgres(database) => {
            let folder = scratch_beside(to).map_err(failed)?;
            let rows = folder.path().join("store.db");
            copy::from_postgres(database, &Sqlite::open(&rows, OpenMode::Run)?)?;
            write(&rows, to).map_err(failed)
        }
    }
}

/// Checks a backup, and makes it the store. A SQLite store that it replaces is kept, and its new name
/// is returned. A PostgreSQL database must be empty.
pub fn restore(backup: &Path, store: &Location) -> Result<Option<PathBuf>> {
    let failed = |why: Box<dyn Error>| StoreError::Restore {
        name: backup.display().to_string(),
        why: why.to_string(),
    };
    match store {
        Location::Sqlite(path) => {
            let is_in_use = path.exists() && sqlite::is_in_use(path);
            if is_in_use {
                return Err(StoreError::Live(store.to_string()));
            }
            let folder = scratch_beside(&path.canonicalize().unwrap_or(path.clone()));
            let folder = folder.map_err(|why| {
                failed(format!("the folder of {store} cannot be written: {why}").into())
            })?;
            let ready = prepare(backup, &folder).map_err(failed)?;
            replace(path, &ready).map_err(failed)
        }
        Location::Postgres(database) => {
            let folder = TempDir::new().map_err(|error| failed(error.into()))?;
            copy::copy(&prepare(backup, &folder).map_err(failed)?, database).map(|_| None)
        }
    }
}

/// Has the agents start as from a backup, for a store that was put back in some other way.
pub fn mark_as_restored(store: &Location) -> Result<()> {
    let driver =
        Store::open_existing(store).and_then(|_| Store::open(store, OpenMode::Change))?.driver;
    let is_live = match store {
        Location::Sqlite(path) => sqlite::is_in_use(path),
        Location::Postgres(_) => crate::leases::is_any_replica_alive(&*driver)?,
    };
    if is_live { Err(StoreError::Live(store.to_string())) } else { mark(&*driver) }
}

fn mark(driver: &dyn Driver) -> Result<()> {
    driver.begin()?;
    MARK.iter().try_for_each(|sql| driver.execute(sql, &[]))?;
    driver.commit()
}

fn folder_of(file: &Path) -> Attempt<PathBuf> {
    Ok(std::path::absolute(file)?.parent().ok_or("that is not a file's name")?.to_owned())
}

fn scratch_beside(file: &Path) -> Attempt<TempDir> {
    Ok(TempDir::new_in(folder_of(file)?)?)
}

fn check(file: &Connection) -> Attempt<()> {
    let verdict: String = file.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    if verdict == "ok" { Ok(()) } else { Err(format!("it is damaged ({verdict})").into()) }
}

fn read(file: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)
}

fn write(store: &Path, to: &Path) -> Attempt<()> {
    let folder = folder_of(to)?;
    // Only its owner can read a temporary file, as with the store.
    let copy = NamedTempFile::new_in(&folder)?;
    read(store)?
        .execute("VACUUM INTO ?1", [copy.path().to_str().ok_or("its path is not UTF-8")?])?;
    let file = Connection::open(copy.path())?;
    // The mark is in the file, so that it holds even if the file is put back by hand.
    if file.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize
        == MIGRATIONS.len()
    {
        file.execute_batch(&format!("PRAGMA secure_delete = ON; {}", MARK.join(";")))?;
    }
    check(&file)?;
    drop(file);
    copy.as_file().sync_all()?;
    copy.persist_noclobber(to)?;
    Ok(File::open(folder)?.sync_all()?)
}

/// Checks the backup, and gives a copy of it in today's format.
fn prepare(backup: &Path, folder: &TempDir) -> Attempt<PathBuf> {
    match Sqlite::open(backup, OpenMode::Read) {
        Ok(_) | Err(StoreError::Outdated(_)) => check(&read(backup)?)?,
        Err(_) if !backup.exists() => return Err("there is no such file".into()),
        Err(StoreError::Newer { .. }) => return Err("a newer version of Handraise made it".into()),
        Err(_) => return Err("it is damaged, or `handraise backup` did not make it".into()),
    }
    let ready = folder.path().join("store.db");
    write(backup, &ready)?;
    mark(&Sqlite::open(&ready, OpenMode::Run)?)?;
    Ok(ready)
}

/// Puts the file in the store's place, under the store's lock.
fn replace(store: &Path, ready: &Path) -> Attempt<Option<PathBuf>> {
    // Root may be restoring for a service, whose store is gone.
    let owner = fs::metadata(store).or(fs::metadata(folder_of(store)?))?.uid();
    let owner = (fs::metadata(ready)?.uid() == 0).then_some(owner);
    let lock = sqlite::lock_file(store)?;
    lock.try_lock().map_err(|_| "`handraise run` has started on the store meanwhile")?;
    let store = store.canonicalize()?;
    let (old, now) = (fs::metadata(&store)?, Timestamp::now().strftime("%Y%m%d-%H%M%S%.3f"));
    let kept = (old.len() > 0).then(|| store.with_added_extension(format!("replaced-{now}")));
    chown(ready, owner, None)?;
    fchown(&lock, owner, None)?;
    let with = |file: &Path, suffix: &str| {
        PathBuf::from(std::ffi::OsString::from_iter([file.as_os_str(), suffix.as_ref()]))
    };
    kept.iter().try_for_each(|kept| fs::hard_link(&store, kept))?;
    // The old store's log must never meet the new file.
    for suffix in ["-wal", "-shm"] {
        let moved = match &kept {
            Some(kept) => fs::rename(with(&store, suffix), with(kept, suffix)),
            None => fs::remove_file(with(&store, suffix)),
        };
        moved.or_else(
            |error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) },
        )?;
    }
    fs::rename(ready, &store)?;
    File::open(folder_of(&store)?)?.sync_all()?;
    Ok(kept)
}
