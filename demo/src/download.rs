//! Downloads with progress. A file has its final name only once it is whole.

use std::{
    fs::{self, File},
    io::{self, IsTerminal, Write},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result};

const READ_TIMEOUT: Duration = Duration::from_secs(300);
/// Smaller files download too quickly to need a progress display.
const MIN_SIZE_FOR_PROGRESS: u64 = 10_000_000;

pub(crate) fn http_client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder()
        .tls_backend_preconfigured(handraise_xmpp::client_tls())
        .connect_timeout(Duration::from_secs(20))
        .read_timeout(READ_TIMEOUT)
        .build()
}

pub(crate) async fn download(url: &str, to: &Path) -> Result<()> {
    if to.exists() {
        return Ok(());
    }
    let partial = to.with_added_extension("partial");
    save(url, &partial).await.with_context(|| format!("cannot download {url}"))?;
    Ok(fs::rename(partial, to)?)
}

async fn save(url: &str, to: &Path) -> Result<()> {
    let mut response = http_client()?.get(url).send().await?.error_for_status()?;
    let total = response.content_length().filter(|&total| total > MIN_SIZE_FOR_PROGRESS);
    let (step, line_end) = if io::stderr().is_terminal() { (1, '\r') } else { (10, '\n') };
    let (mut file, mut saved, mut shown) = (File::create(to)?, 0, 0);
    while let Some(chunk) = response.chunk().await? {
        file.write_all(&chunk)?;
        saved += chunk.len() as u64;
        if let Some(total) = total
            && saved * 100 / total >= shown + step
        {
            shown = saved * 100 / total / step * step;
            eprint!(
                "  {shown}% of {} MB{}",
                total / 1_000_000,
                if shown == 100 { '\n' } else { line_end }
            );
        }
    }
    Ok(())
}
