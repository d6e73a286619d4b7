//! Downloads with progress. A file has its final name only once it is whole and on disk.

use std::{
    fs::{self, File},
    io::{self, IsTerminal, Write},
    path::Path,
    time::Duration,
};

use handraise_core::text::root_cause;
use reqwest::StatusCode;

const READ_TIMEOUT: Duration = Duration::from_secs(300);
const MB: u64 = 1_000_000;
/// Smaller files download too quickly to need a progress display.
const MIN_SIZE_FOR_PROGRESS: u64 = 10 * MB;

/// Where progress is shown.
#[derive(Clone, Copy)]
pub enum Progress {
    Stderr,
    Log,
}

/// Its text never holds the address, which may have a password in it.
#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error("the server answered {0}")]
    Status(StatusCode),
    #[error("{0}")]
    Network(String),
    #[error("it is over the limit of {} MB", .0 / MB)]
    TooLarge(u64),
    #[error(transparent)]
    Disk(#[from] io::Error),
}

impl From<reqwest::Error> for DownloadError {
    fn from(error: reqwest::Error) -> Self {
        error.status().map_or_else(|| Self::Network(root_cause(&error.without_url())), Self::Status)
    }
}

/// It follows redirects, and uses the proxy that the environment names.
pub fn download_client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder()
        .tls_backend_preconfigured(handraise_xmpp::client_tls())
        .connect_timeout(Duration::from_secs(20))
        .read_timeout(READ_TIMEOUT)
        .build()
}

/// Does nothing if the file is there already. Only one process may download to a path at a time.
pub async fn download(
    url: &str,
    to: &Path,
    max_bytes: u64,
    progress: Progress,
) -> Result<(), DownloadError> {
    if to.exists() {
        return Ok(());
    }
    let mut response = download_client()?.get(url).send().await?.error_for_status()?;
    let total = response.content_length().unwrap_or_default();
    let partial = to.with_added_extension("partial");
    to.parent().map(fs::create_dir_all).transpose()?;
    let (mut file, mut saved) = (File::create(&partial)?, 0);
    while let Some(chunk) = response.chunk().await? {
        let before = saved;
        saved += chunk.len() as u64;
        if saved.max(total) > max_bytes {
            fs::remove_file(partial)?;
            return Err(DownloadError::TooLarge(max_bytes));
        }
        file.write_all(&chunk)?;
        progress.show(before, saved, total);
    }
    tokio::task::spawn_blocking(move || file.sync_all()).await.map_err(io::Error::from)??;
    Ok(fs::rename(partial, to)?)
}

impl Progress {
    /// A terminal's one line is rewritten at each percent. Elsewhere each tenth gets a line.
    fn show(self, before: u64, saved: u64, total: u64) {
        if total < MIN_SIZE_FOR_PROGRESS {
            return;
        }
        let is_live = matches!(self, Self::Stderr) && io::stderr().is_terminal();
        let step = if is_live { 1 } else { 10 };
        let [shown, percent] = [before, saved].map(|bytes| bytes * 100 / total / step * step);
        let size = (total + MB / 2) / MB;
        match self {
            _ if percent == shown => {}
            Self::Log => tracing::info!("downloaded {percent}% of {size} MB"),
            Self::Stderr if is_live && percent < 100 => eprint!("  {percent}% of {size} MB\r"),
            Self::Stderr => eprintln!("  {percent}% of {size} MB"),
        }
    }
}
