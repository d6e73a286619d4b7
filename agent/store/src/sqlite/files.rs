//! Notices when a running store's files are deleted, replaced or overwritten.
//!
//! SQLite goes on writing to a file that is no longer at its path, and all that it writes there is
//! lost at the next start.

use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use rusqlite::Connection;

use crate::{StoreError, driver::Result};

/// How much of the file's start is compared, once its time of change says that it was written.
const COMPARED_BYTES: usize = 1024 * 1024;
/// How long after another process's commit its checkpoint may still be writing the file.
const CHECKPOINT_TIME: Duration = Duration::from_secs(60);

pub(crate) struct Files {
    /// The database and the two files of its log, each with its device and inode.
    identities: Vec<(PathBuf, (u64, u64))>,
    /// The database file. It stays open, since closing any descriptor drops this process's locks.
    database: File,
    modified: Option<SystemTime>,
    contents: Option<u64>,
    activity: Activity,
    last_foreign_commit: Option<Instant>,
}

/// What SQLite reports of the work of all connections.
#[derive(PartialEq)]
struct Activity {
    version: i64,
    /// The pages in the log, and how many of them have been copied to the database.
    log: (i64, i64),
}

/// A number that changes when another connection commits.
pub(super) fn data_version(connection: &Connection) -> rusqlite::Result<i64> {
    connection.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))
}

impl Activity {
    fn of(connection: &Connection) -> rusqlite::Result<Self> {
        Ok(Self {
            version: data_version(connection)?,
            log: connection
                .prepare_cached("PRAGMA wal_checkpoint(NOOP)")?
                .query_row([], |row| Ok((row.get(1)?, row.get(2)?)))?,
        })
    }
}

impl Files {
    pub fn watch(path: &Path, connection: &Connection) -> Result<Self> {
        // This read makes the log's files, if they are not there yet.
        let activity = Activity::of(connection)?;
        let open = || {
            let real = path.canonicalize()?.into_os_string();
            let logs = ["-wal", "-shm"].map(|suffix| {
                PathBuf::from(std::ffi::OsString::from_iter([real.as_os_str(), suffix.as_ref()]))
            });
            let paths = [std::path::absolute(path)?].into_iter().chain(logs);
            let identities =
                paths.filter_map(|path| Some((identity(&fs::metadata(&path).ok()?), path)));
            io::Result::Ok((identities.map(|(id, path)| (path, id)).collect(), File::open(path)?))
        };
        let (identities, database) =
            open().map_err(|error| StoreError::Unavailable(error.to_string()))?;
        let mut files = Self {
            identities,
            database,
            modified: None,
            contents: None,
            activity,
            last_foreign_commit: None,
        };
        files.accept_contents();
        Ok(files)
    }

    /// Fails while a file is not the one that the connection has open.
    pub fn check_paths(&self) -> Result<()> {
        for (path, own) in &self.identities {
            match fs::metadata(path) {
                Ok(found) if identity(&found) != *own => return Err(lost(path, "replaced")),
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
                {
                    return Err(lost(path, "deleted or moved"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Also fails while the database holds what SQLite did not write, as after a `cp` over it. Call
    /// it between transactions.
    pub fn check(&mut self, connection: &Connection) -> Result<()> {
        self.check_paths()?;
        if self.modified_now() == self.modified {
            return Ok(());
        }
        // Read first, so that a checkpoint which explains the contents is seen below.
        let is_changed =
            self.contents_now().zip(self.contents).is_some_and(|(new, old)| new != old);
        let is_explained = self.note_activity(connection)?
            || self.last_foreign_commit.is_some_and(|at| at.elapsed() < CHECKPOINT_TIME);
        match self.identities.first() {
            Some((path, _)) if is_changed && !is_explained => Err(lost(path, "overwritten")),
            _ => {
                self.accept_contents();
                Ok(())
            }
        }
    }

    /// Records the file's state. Call it after this connection may have written.
    pub fn note_own_write(&mut self, connection: &Connection) {
        let _ = self.note_activity(connection);
        self.accept_contents();
    }

    /// Returns whether there has been any activity since the last call.
    fn note_activity(&mut self, connection: &Connection) -> Result<bool> {
        let now = Activity::of(connection)?;
        if now.version != self.activity.version {
            self.last_foreign_commit = Some(Instant::now());
        }
        Ok(std::mem::replace(&mut self.activity, now) != self.activity)
    }

    fn accept_contents(&mut self) {
        let modified = self.modified_now();
        if std::mem::replace(&mut self.modified, modified) != modified {
            self.contents = self.contents_now();
        }
    }

    fn modified_now(&self) -> Option<SystemTime> {
        self.database.metadata().and_then(|file| file.modified()).ok()
    }

    fn contents_now(&self) -> Option<u64> {
        let length = self.database.metadata().ok()?.len();
        let mut start = vec![0; COMPARED_BYTES.min(length as usize)];
        self.database.read_exact_at(&mut start, 0).ok()?;
        let mut hasher = DefaultHasher::new();
        (length, start).hash(&mut hasher);
        Some(hasher.finish())
    }
}

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

fn lost(path: &Path, how: &str) -> StoreError {
    StoreError::Unavailable(format!(
        "its file {} was {how} while in use. Stop Handraise, put the store or a backup in its place, and start it again",
        path.display()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{OpenMode, driver::Driver, sqlite::Sqlite};

    fn write(store: &Sqlite, jid: &str) -> Result<()> {
        store.begin()?;
        store.execute(&format!("INSERT INTO agents (jid) VALUES ('{jid}')"), &[])?;
        store.commit()
    }

    /// A running store, and a copy of it from before its last write.
    fn store() -> (tempfile::TempDir, PathBuf, PathBuf, Sqlite) {
        let folder = tempfile::tempdir().unwrap();
        let [path, backup] = ["store.db", "backup.db"].map(|name| folder.path().join(name));
        drop(Sqlite::open(&path, OpenMode::Run).unwrap());
        fs::copy(&path, &backup).unwrap();
        write(&Sqlite::open(&path, OpenMode::Run).unwrap(), "a@example.org").unwrap();
        File::open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        let store = Sqlite::open(&path, OpenMode::Run).unwrap();
        write(&store, "b@example.org").unwrap();
        (folder, path, backup, store)
    }

    #[test]
    fn nothing_is_committed_once_a_file_of_the_store_is_deleted_replaced_or_overwritten() {
        type Harm = fn(&Path, &Path) -> io::Result<()>;
        let harms: [(Harm, &str); 5] = [
            (|path, _| fs::remove_file(path), "store.db was deleted"),
            (|path, _| fs::remove_file(path.with_extension("db-wal")), "db-wal was deleted"),
            (|path, backup| fs::rename(backup, path), "was replaced"),
            (|path, backup| fs::copy(backup, path).map(drop), "was overwritten"),
            (|path, _| fs::write(path, ""), "was overwritten"),
        ];
        for (harm, expected) in harms {
            let (_folder, path, backup, store) = store();
            harm(&path, &backup).unwrap();
            for failed in [store.check(), write(&store, "c@example.org"), store.check()] {
                assert!(
                    matches!(&failed, Err(StoreError::Unavailable(why)) if why.contains(expected)),
                    "{failed:?}"
                );
            }
        }
    }

    #[test]
    fn a_commit_fails_for_good_if_the_file_went_away_during_its_transaction() {
        let (_folder, path, backup, store) = store();
        store.begin().unwrap();
        fs::rename(&path, &backup).unwrap();
        assert!(store.commit().is_err());
        fs::rename(&backup, &path).unwrap();
        assert!(store.begin().is_err());
    }

    #[test]
    fn other_connections_a_touch_and_a_file_that_is_moved_back_are_no_loss() {
        let (_folder, path, backup, store) = store();
        let other = Sqlite::open(&path, OpenMode::Change).unwrap();
        other.scrub(true).unwrap();
        write(&store, "c@example.org").unwrap();
        store.scrub(true).unwrap();
        store.check().unwrap();
        File::open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        store.check().unwrap();
        write(&other, "d@example.org").unwrap();
        other.scrub(true).unwrap();
        fs::rename(&path, &backup).unwrap();
        assert!(store.check().is_err());
        fs::rename(&backup, &path).unwrap();
        write(&store, "e@example.org").unwrap();
    }
}
