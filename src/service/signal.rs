//! Turns the signals that ask a process to end into one token.

use std::io;

pub use tokio::signal::unix::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

const SIGXFSZ: i32 = 25;

/// Returns a token that is cancelled on termination, for a command that ends with its terminal.
pub fn on_termination() -> io::Result<CancellationToken> {
    on(&[SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()])
}

/// Handles signals for a service, to which SIGHUP means that its config has changed.
pub fn for_a_service() -> io::Result<(CancellationToken, Signal)> {
    Ok((on(&[SignalKind::interrupt(), SignalKind::terminate()])?, signal(SignalKind::hangup())?))
}

fn on(kinds: &[SignalKind]) -> io::Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in kinds {
        let (mut signal, stop) = (signal(*kind)?, stop.clone());
        tokio::spawn(async move {
            signal.recv().await;
            stop.cancel();
        });
    }
    // With this handled, a file-size limit fails the write instead of killing the process.
    drop(signal(SignalKind::from_raw(SIGXFSZ))?);
    Ok(stop)
}
