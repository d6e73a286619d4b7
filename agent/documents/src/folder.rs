//! Finds the documents under a folder without opening them, and loads one. Nothing outside the
//! folder is ever read, wherever a link points.

use std::{
    collections::{HashSet, VecDeque},
    fs::{self, DirEntry, Metadata},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use rustix::fs::{Mode, OFlags};

use crate::{
    Contents, Unreadable,
    format::Format,
    limits::{DEPTH, FILE_BYTES},
};

/// What a folder holds, sorted by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    pub files: Vec<File>,
    pub skipped: Vec<(String, Unreadable)>,
}

/// A document as it was when it was listed. It equals a later listing of it if it has not changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// Its path within the folder, with `/` between the parts.
    pub name: String,
    path: PathBuf,
    format: Format,
    size: u64,
    inode: (u64, u64),
    /// A copy can keep the time of modification, but nothing can keep the time of the inode's change.
    times: [i64; 4],
}

impl File {
    fn new(name: String, path: PathBuf, format: Format, stat: &Metadata) -> Self {
        let times = [stat.mtime(), stat.mtime_nsec(), stat.ctime(), stat.ctime_nsec()];
        Self { name, path, format, size: stat.len(), inode: (stat.dev(), stat.ino()), times }
    }

    pub fn load(&self) -> Result<Contents, Unreadable> {
        // Since the listing, a pipe or a link to somewhere else may have taken the file's place.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = fs::File::from(
            rustix::fs::open(&self.path, flags, Mode::empty()).map_err(io::Error::from)?,
        );
        let stat = file.metadata()?;
        if !stat.is_file() || (stat.dev(), stat.ino()) != self.inode {
            return Err(Unreadable::Replaced);
        }
        if stat.len() > FILE_BYTES as u64 {
            return Err(Unreadable::TooLarge);
        }
        let mut bytes = Vec::with_capacity(stat.len() as usize);
        file.take(stat.len()).read_to_end(&mut bytes)?;
        Ok(Contents { format: self.format, bytes })
    }
}

/// Lists all that is under `folder`. It fails only if the folder itself cannot be read.
pub fn list(folder: &Path) -> io::Result<Listing> {
    let root = folder.canonicalize()?;
    let mut walk = Walk { root: &root, listing: Listing::default(), waiting: VecDeque::new() };
    walk.folder("", &root)?;
    let mut seen = HashSet::from([root.clone()]);
    while let Some((name, path)) = walk.waiting.pop_front() {
        if name.split('/').count() > DEPTH {
            walk.listing.skipped.push((name, Unreadable::TooDeep));
        } else if seen.insert(path.clone())
            && let Err(error) = walk.folder(&format!("{name}/"), &path)
        {
            walk.listing.skipped.push((name, error.into()));
        }
    }
    walk.listing.files.sort_by(|a, b| a.name.cmp(&b.name));
    walk.listing.skipped.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(walk.listing)
}

struct Walk<'a> {
    root: &'a Path,
    listing: Listing,
    /// Folders to read, by name and real path. Links come last, so that a folder keeps its own name.
    waiting: VecDeque<(String, PathBuf)>,
}

impl Walk<'_> {
    fn folder(&mut self, prefix: &str, path: &Path) -> io::Result<()> {
        let mut entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
        // Of two links to one folder, the same one must win each time.
        entries.sort_by_cached_key(DirEntry::file_name);
        for entry in entries {
            let own_name =
                entry.file_name().to_string_lossy().replace(char::is_control, "\u{fffd}");
            // Word keeps a lock file, whose name starts with ~$, beside an open document.
            if own_name.starts_with('.') || own_name.starts_with("~$") {
                continue;
            }
            let name = format!("{prefix}{own_name}");
            if let Err(reason) = self.entry(&name, &entry, entry.file_name() == *own_name) {
                self.listing.skipped.push((name, reason));
            }
        }
        Ok(())
    }

    fn entry(&mut self, name: &str, entry: &DirEntry, well_named: bool) -> Result<(), Unreadable> {
        let kind = entry.file_type()?;
        let is_folder = kind.is_dir() || (kind.is_symlink() && entry.path().is_dir());
        let format = if is_folder { None } else { Format::of(name).transpose()? };
        if !is_folder && format.is_none() {
            return Ok(());
        }
        if !well_named {
            return Err(Unreadable::Name);
        }
        let path = if kind.is_symlink() { entry.path().canonicalize()? } else { entry.path() };
        if !path.starts_with(self.root) {
            return Err(Unreadable::LeavesFolder);
        }
        match format {
            None if kind.is_symlink() => self.waiting.push_back((name.into(), path)),
            None => self.waiting.push_front((name.into(), path)),
            Some(format) => {
                let stat = path.symlink_metadata()?;
                if !stat.is_file() {
                    return Err(Unreadable::NotAFile);
                }
                self.listing.files.push(File::new(name.into(), path, format, &stat));
            }
        }
        Ok(())
    }
}
