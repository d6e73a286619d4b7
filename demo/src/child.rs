//! Starts child processes without our environment's secrets, and servers that exit when we do.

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

const STOP_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path))).stdin(Stdio::null());
    command
}

/// Starts a server that exits when its standard input closes, which happens even if we are killed.
/// It gets its own process group, so that Ctrl-C reaches only us and we can stop it cleanly.
pub(crate) fn spawn_server(command: &mut Command) -> io::Result<Child> {
    #[cfg(unix)]
    command.process_group(0);
    command.stdin(Stdio::piped()).spawn()
}

pub(crate) async fn stop_server(mut server: Child) {
    drop(server.stdin.take());
    if timeout(STOP_TIMEOUT, server.wait()).await.is_err() {
        let _ = server.kill().await;
    }
}

/// Returns a free loopback port, which is the preferred one if possible.
pub fn free_port(preferred: Option<u16>) -> io::Result<u16> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    Ok(bind(preferred.unwrap_or(0)).or_else(|_| bind(0))?.local_addr()?.port())
}
