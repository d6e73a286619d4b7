//! Turns the signals that ask a process to end into one token.

use std::io;

pub use tokio::signal::unix::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

const SIGXFSZ: i32 = 25;

/// For a command that should end with its terminal.
pub fn on_termination() -> io::Result<CancellationToken> {
    on(&[SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()])
}

/// To a service, SIGHUP means that its config has changed.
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
    // Handled, a file-size limit fails a write as a full disk does, and does not kill the process.
    drop(signal(SignalKind::from_raw(SIGXFSZ))?);
    Ok(stop)
}
