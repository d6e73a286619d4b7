//! Turns the signals that ask a process to end into one token.

use std::io;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

const SIGXFSZ: i32 = 25;

pub fn on_termination() -> io::Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signal, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signal.recv().await;
            stop.cancel();
        });
    }
    // Handled, a file-size limit fails a write as a full disk does, and does not kill the process.
    drop(signal(SignalKind::from_raw(SIGXFSZ))?);
    Ok(stop)
}
