//! The keys that encrypt session cookies. Each key is a small file, in a folder that several
//! gateways may share. A cookie cannot be read once its key is deleted.

use std::{
    collections::{BTreeSet, HashMap},
    env, fmt,
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Mutex,
};

use handraise_protocol::BareJid;
use handraise_xmpp::unique_id;
use ring::{
    digest::{SHA256, digest},
    rand::{self, SystemRandom},
};

use crate::{StartError, sessions::lock};

pub(crate) type Key = [u8; 32];

pub enum KeyFolder {
    /// The operator chose it, so the console does not start without it.
    Named(PathBuf),
    /// The first of these that can be written. With none, keys are kept in memory.
    FirstOf(Vec<PathBuf>),
}

impl KeyFolder {
    /// Tries the preferred folder, then systemd's state directory, then the user's state directory.
    pub fn usual(preferred: Option<PathBuf>) -> Self {
        let of_service =
            env::var_os("STATE_DIRECTORY").and_then(|list| env::split_paths(&list).next());
        let of_user = [
            env::var_os("XDG_STATE_HOME").map(|state| Path::new(&state).join("handraise")),
            env::home_dir().map(|home| home.join(".local/state/handraise")),
        ];
        let usual = of_service.into_iter().chain(of_user.into_iter().flatten());
        let usual = usual.filter(|state| state.is_absolute()).map(|state| state.join("sign-ins"));
        Self::FirstOf(preferred.into_iter().chain(usual).collect())
    }
}

/// The name of a key's file, and the start of its cookie. Names sort by when they expire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct KeyName {
    /// In milliseconds since 1970.
    pub expires: u64,
    pub owner: Owner,
    id: u128,
}

impl KeyName {
    pub fn new(jid: &BareJid, expires: u64) -> io::Result<Self> {
        Ok(Self { expires, owner: Owner::of(jid), id: u128::from_be_bytes(random()?) })
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (expires, rest) = text.split_once('-')?;
        let (owner, id) = rest.split_once('-')?;
        Some(Self {
            expires: expires.parse().ok()?,
            owner: Owner(u64::from_str_radix(owner, 16).ok()?),
            id: u128::from_str_radix(id, 16).ok()?,
        })
    }
}

impl fmt::Display for KeyName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}-{:016x}-{:032x}", self.expires, self.owner.0, self.id)
    }
}

/// A hash of an account's address, by which all of its sign-ins can be found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Owner(u64);

impl Owner {
    pub fn of(jid: &BareJid) -> Self {
        let hash = digest(&SHA256, jid.as_str().as_bytes());
        Self(u64::from_be_bytes(hash.as_ref().first_chunk().copied().unwrap_or_default()))
    }
}

pub(crate) fn random<T: rand::RandomlyConstructable>() -> io::Result<T> {
    let generated = rand::generate(&SystemRandom::new());
    Ok(generated.map_err(|_| io::Error::other("the system gives no random numbers"))?.expose())
}

pub(crate) struct Keys {
    folder: Option<PathBuf>,
    /// The keys that could not be written to disk. People can still sign in when the disk is full.
    in_memory: Mutex<HashMap<KeyName, Key>>,
}

impl Keys {
    pub fn open(choice: &KeyFolder) -> Result<Self, StartError> {
        let folder = match choice {
            KeyFolder::Named(folder) => match try_writing(folder) {
                Ok(()) => Some(folder),
                Err(error) => return Err(StartError::KeyFolder { folder: folder.clone(), error }),
            },
            KeyFolder::FirstOf(folders) => {
                folders.iter().find(|folder| try_writing(folder).is_ok())
            }
        };
        match folder {
            Some(folder) => tracing::info!(
                "the keys of the console's sign-ins are kept in {}. Keep it private.",
                folder.display()
            ),
            None => tracing::warn!(
                "a restart will sign everyone out, since the console has no folder that it can write. Name one in `sign_ins_dir` under [web], or in XDG_STATE_HOME"
            ),
        }
        Ok(Self { folder: folder.cloned(), in_memory: Mutex::default() })
    }

    pub fn insert(&self, name: KeyName, key: Key) {
        if let Some(folder) = &self.folder {
            let Err(error) = write(folder, &name.to_string(), &key) else { return };
            tracing::warn!(
                "a sign-in will not outlast a restart, since {} cannot be written: {error}",
                folder.display()
            );
        }
        lock(&self.in_memory).insert(name, key);
    }

    pub fn get(&self, name: KeyName) -> io::Result<Option<Key>> {
        let in_memory = lock(&self.in_memory).get(&name).copied();
        let (None, Some(folder)) = (in_memory, &self.folder) else { return Ok(in_memory) };
        let bytes = if_found(fs::read(folder.join(name.to_string())))?;
        Ok(bytes.and_then(|bytes| bytes.try_into().ok()))
    }

    /// The one key that never expires, which belongs to the gateway's own account.
    pub fn lasting(&self, gateway: &BareJid) -> io::Result<Key> {
        let name = KeyName { expires: u64::MAX, owner: Owner::of(gateway), id: 0 };
        if let Some(key) = self.get(name)? {
            return Ok(key);
        }
        let key = random()?;
        self.insert(name, key);
        Ok(key)
    }

    pub fn remove(&self, name: KeyName) -> io::Result<()> {
        lock(&self.in_memory).remove(&name);
        if let Some(folder) = &self.folder
            && if_found(fs::remove_file(folder.join(name.to_string())))?.is_some()
        {
            // Sync the folder, so that a power cut cannot undo a sign-out. Some file systems refuse.
            let _ = File::open(folder).and_then(|folder| folder.sync_all());
        }
        Ok(())
    }

    pub fn names(&self) -> io::Result<BTreeSet<KeyName>> {
        let mut names: BTreeSet<_> = lock(&self.in_memory).keys().copied().collect();
        let Some(folder) = &self.folder else { return Ok(names) };
        for file in if_found(fs::read_dir(folder))?.into_iter().flatten() {
            names.extend(file?.file_name().to_str().and_then(KeyName::parse));
        }
        Ok(names)
    }
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn write(folder: &Path, name: &str, content: &[u8]) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut options = File::options();
    options.write(true).create_new(true).mode(0o600).open(folder.join(name))?.write_all(content)
}

fn try_writing(folder: &Path) -> io::Result<()> {
    let name = format!(".{}", unique_id());
    match write(folder, &name, &[]) {
        // A folder on a full disk is still usable: its keys can be read and deleted.
        Err(error) if error.kind() == ErrorKind::StorageFull && folder.is_dir() => Ok(()),
        written => written.and_then(|()| fs::remove_file(folder.join(name))),
    }
}
