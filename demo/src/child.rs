//! Child processes that get no secret from the environment, and servers that cannot outlive us.

use std::{
    env,
    ffi::OsStr,
    io,
    net::{Ipv4Addr, TcpListener},
    process::Stdio,
    time::Duration,
};

use tokio::{
    process::{Child, Command},
    time::timeout,
};

const STOPPING_TIME: Duration = Duration::from_secs(10);

pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path))).stdin(Stdio::null());
    command
}

/// Starts a server that exits when its standard input ends, as it does however this process dies.
/// It gets a process group of its own, so that Ctrl-C stops it in order and not at once.
pub(crate) fn tethered(command: &mut Command) -> io::Result<Child> {
    #[cfg(unix)]
    command.process_group(0);
    command.stdin(Stdio::piped()).spawn()
}

pub(crate) async fn release(mut server: Child) {
    drop(server.stdin.take());
    if timeout(STOPPING_TIME, server.wait()).await.is_err() {
        let _ = server.kill().await;
    }
}

/// A loopback port that nothing listens on: the preferred one if it is free.
pub fn free_port(preferred: Option<u16>) -> io::Result<u16> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    Ok(bind(preferred.unwrap_or(0)).or_else(|_| bind(0))?.local_addr()?.port())
}
