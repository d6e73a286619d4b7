//! A running process reloads its config on SIGHUP, or when `handraise reload` asks on a socket.
//!
//! The socket has a name in Linux's abstract namespace, made from the config's path. So there is no
//! file to configure or to leave behind, and it is found from outside a service's private `/tmp`.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use handraise_protocol::text::hex;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

use super::signal::Signal;

/// The most processes on one machine that can be reached with one config.
const PROCESSES: usize = 16;
const LONGEST_OUTCOME: u64 = 1024 * 1024;

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    Taken { needs_restart: Vec<String> },
    Refused { why: String },
}

/// The requests to reload. They wait from the time that this is made.
pub struct Requests {
    hangups: Signal,
    socket: Option<UnixListener>,
}

fn socket_names(config: &Path) -> impl Iterator<Item = String> {
    // The file itself may be a link that is pointed at each new version.
    let path = std::path::absolute(config).unwrap_or_default();
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok()).unwrap_or_default();
    let path = folder.join(path.file_name().unwrap_or_default());
    let digest = ring::digest::digest(&ring::digest::SHA256, path.as_os_str().as_bytes());
    let digest = hex(&digest.as_ref()[..16]);
    (0..PROCESSES).map(move |number| format!("\0handraise/{digest}/{number}"))
}

impl Requests {
    pub fn new(hangups: Signal, config: Option<&Path>) -> Self {
        let mut names = config.into_iter().flat_map(socket_names);
        Self { hangups, socket: names.find_map(|name| UnixListener::bind(name).ok()) }
    }

    /// Waits for a request, and gives the connection on which its outcome is awaited, if any.
    async fn next(&mut self) -> Option<UnixStream> {
        loop {
            let mut asker = tokio::select! {
                Some(()) = self.hangups.recv() => return None,
                Some(Ok((asker, _))) = async { Some(self.socket.as_ref()?.accept().await) } => asker,
                else => std::future::pending().await,
            };
            // As with a signal, only the process's own user and root may ask.
            let allowed = [0, rustix::process::geteuid().as_raw()];
            if asker.peer_cred().is_ok_and(|peer| allowed.contains(&peer.uid())) {
                return Some(asker);
            }
            let why = "Only root and the user that Handraise runs as may reload it.".to_owned();
            tell(&mut asker, &Outcome::Refused { why }).await;
        }
    }

    /// Reloads at each request, for ever. A new request abandons a reload that is under way, which has
    /// changed nothing yet. `reload` gives the keys whose change takes a restart.
    pub async fn serve(mut self, reload: impl AsyncFn() -> Result<Vec<&'static str>>) {
        loop {
            let mut askers = Vec::from_iter(self.next().await);
            let reloaded = loop {
                tokio::select! {
                    biased;
                    reloaded = reload() => break reloaded,
                    asker = self.next() => {
                        tracing::warn!("the reload under way is abandoned for a newer one");
                        askers.extend(asker);
                    }
                }
            };
            let outcome = report(reloaded);
            for asker in &mut askers {
                tell(asker, &outcome).await;
            }
        }
    }
}

fn report(reloaded: Result<Vec<&'static str>>) -> Outcome {
    match reloaded {
        Ok(keys) => {
            keys.iter().for_each(|key| tracing::warn!("the change to `{key}` takes a restart"));
            tracing::info!("the config is reloaded");
            Outcome::Taken { needs_restart: keys.into_iter().map(str::to_owned).collect() }
        }
        Err(error) => {
            let why = format!("{error:#}");
            // Several mistakes come a line each, and an entry in the log is one line.
            let line = why.replace('\n', " ");
            tracing::error!("the new config is refused, and the old one stays: {line}");
            Outcome::Refused { why }
        }
    }
}

async fn tell(asker: &mut UnixStream, outcome: &Outcome) {
    // Whoever asked may have stopped waiting.
    let _ = asker.write_all(&serde_json::to_vec(outcome).unwrap_or_default()).await;
}

/// Has each process on this machine that runs with this config reload it.
pub async fn ask_all(config: &Path) -> Result<Vec<Outcome>> {
    let mut outcomes = Vec::new();
    for name in socket_names(config) {
        let Ok(process) = UnixStream::connect(name).await else { continue };
        let mut outcome = Vec::new();
        let _ = process.take(LONGEST_OUTCOME).read_to_end(&mut outcome).await;
        let outcome = serde_json::from_slice(&outcome).ok();
        outcomes.push(outcome.context("Handraise stopped before it had reloaded. See its log.")?);
    }
    Ok(outcomes)
}
