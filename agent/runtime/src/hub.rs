//! Embeddings models from huggingface.co. Each is downloaded once into a cache, where its folder
//! appears only when it is whole, so a later start needs no network.

#[cfg(test)]
mod tests;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::{env, fmt, io, time::Duration};

use handraise_embed::folder::{SETTINGS, TOKENIZER, WEIGHTS};
use reqwest::StatusCode;

use crate::download::{DownloadError, Progress, download};

/// The model that `init` and the demo offer, and that the default thresholds suit.
pub const SUGGESTED_MODEL: &str = "Xenova/all-MiniLM-L6-v2";

const HUGGING_FACE: &str = "https://huggingface.co";
/// No ONNX file can be larger.
const MAX_WEIGHTS: u64 = 2_000_000_000;
const MAX_JSON: u64 = 64_000_000;
const LOCK_POLL: Duration = Duration::from_millis(200);

/// `owner/model`, which is safe in a path and in an address.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelName(String);

impl ModelName {
    pub fn new(text: &str) -> Option<Self> {
        let is_part = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let (owner, model) = text.split_once('/')?;
        (is_part(owner) && is_part(model)).then(|| Self(text.to_owned()))
    }
}

impl fmt::Display for ModelName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum HubError {
    #[error("there is no home folder to download it to. Name a folder in XDG_CACHE_HOME.")]
    NoCache,
    #[error("cannot write to {} ({error}). Name another folder in XDG_CACHE_HOME.", cache.display())]
    Cache { cache: PathBuf, error: io::Error },
    #[error(
        "no folder has that name, and no public model with a {TOKENIZER} does (the hub answered {0}). Check `local` under [embeddings], which is like \"{SUGGESTED_MODEL}\"."
    )]
    Unknown(StatusCode),
    #[error(
        "it has no ONNX file. Choose a model that has one, or export it to a folder as docs/guides/embeddings.md shows."
    )]
    NotOnnx,
    #[error(
        "cannot download its {file} ({error}). Check the network, HTTPS_PROXY and HF_ENDPOINT, or copy the model to a folder and name that in `local`."
    )]
    Download { file: &'static str, error: DownloadError },
}

pub struct Hub {
    endpoint: String,
    cache: PathBuf,
}

impl Hub {
    pub fn from_environment() -> Result<Self, HubError> {
        let endpoint = env::var("HF_ENDPOINT").ok().filter(|endpoint| !endpoint.is_empty());
        let endpoint = endpoint.as_deref().unwrap_or(HUGGING_FACE).trim_end_matches('/').to_owned();
        let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
        let cache = cache.filter(|cache| cache.is_absolute());
        let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
        Ok(Self { endpoint, cache: cache.ok_or(HubError::NoCache)?.join("handraise/models") })
    }

    /// The model's folder, if it has been downloaded.
    pub fn cached(&self, name: &ModelName) -> Option<PathBuf> {
        Some(self.cache.join(&name.0)).filter(|folder| folder.exists())
    }

    /// Returns the model's folder. If another process is downloading it, this waits for that one.
    pub async fn fetch(&self, name: &ModelName, progress: Progress) -> Result<PathBuf, HubError> {
        let folder = self.cache.join(&name.0);
        let partial = folder.with_added_extension("partial");
        let _lock = lock(&folder).await.map_err(|error| self.unwritable(error))?;
        if !folder.exists() {
            self.download_files(name, &partial, progress).await?;
            fs::rename(partial, &folder).map_err(|error| self.unwritable(error))?;
        }
        Ok(folder)
    }

    async fn download_files(
        &self,
        name: &ModelName,
        folder: &Path,
        progress: Progress,
    ) -> Result<(), HubError> {
        // Gives whether the model has the file.
        let get = async |file: &'static str, max_bytes| {
            let url = format!("{}/{name}/resolve/main/{file}", self.endpoint);
            match download(&url, &folder.join(file), max_bytes, progress).await {
                Ok(()) => Ok(true),
                // The hub answers alike for a private model and for none.
                Err(DownloadError::Status(status))
                    if file == TOKENIZER && matches!(status.as_u16(), 401 | 403 | 404) =>
                {
                    Err(HubError::Unknown(status))
                }
                Err(DownloadError::Status(StatusCode::NOT_FOUND)) => Ok(false),
                Err(DownloadError::Disk(error)) => Err(self.unwritable(error)),
                Err(error) => Err(HubError::Download { file, error }),
            }
        };
        get(TOKENIZER, MAX_JSON).await?;
        for file in SETTINGS {
            get(file, MAX_JSON).await?;
        }
        for file in WEIGHTS {
            if get(file, MAX_WEIGHTS).await? {
                return Ok(());
            }
        }
        Err(HubError::NotOnnx)
    }

    fn unwritable(&self, error: io::Error) -> HubError {
        HubError::Cache { cache: self.cache.clone(), error }
    }
}

/// It polls, since a thread that waited for the lock would keep the process from stopping.
async fn lock(folder: &Path) -> io::Result<File> {
    folder.parent().map(fs::create_dir_all).transpose()?;
    let file = File::create(folder.with_added_extension("lock"))?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}
