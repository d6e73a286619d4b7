//! A private PostgreSQL, which takes only TLS and a password.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, chown},
    path::Path,
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::process::Command;

use super::{PASSWORD, Process, free_port};

/// It refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    folder: TempDir,
    pub port: u16,
    process: Option<Process>,
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn command(name: &str, folder: &Path) -> Command {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let program = versions.map(|version| version.path().join("bin").join(name)).max();
    let mut command = Command::new(program.unwrap_or(name.into()));
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(folder).env("HOME", folder).env("PGPASSWORD", PASSWORD).env("LC_ALL", "C");
    command
}

impl Postgres {
    pub async fn new(certificate: &Path) -> Self {
        let folder = TempDir::new().unwrap();
        fs::copy(certificate, folder.path().join("server.pem")).unwrap();
        fs::write(folder.path().join("password"), PASSWORD).unwrap();
        fs::write(folder.path().join("hba.conf"), "hostssl all all 127.0.0.1/32 scram-sha-256")
            .unwrap();
        fs::set_permissions(folder.path().join("server.pem"), fs::Permissions::from_mode(0o600))
            .unwrap();
        for name in ["", "server.pem"].into_iter().filter(|_| is_root()) {
            chown(folder.path().join(name), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let flags = ["-D", "data", "-U", "desk", "-E", "UTF8", "--pwfile=password", "--no-sync"];
        let (exit, said) =
            Process::spawn(command("initdb", folder.path()).args(flags)).exit().await;
        assert_eq!(exit, Some(0), "{said}");
        let mut server = Self { folder, port: free_port(), process: None };
        server.start().await;
        server
    }

    pub async fn start(&mut self) {
        let (folder, mut postgres) =
            (self.folder.path().display(), command("postgres", self.folder.path()));
        postgres.args([
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-l",
            "-p",
            &self.port.to_string(),
        ]);
        postgres.args([
            format!("--hba_file={folder}/hba.conf"),
            format!("--ssl_cert_file={folder}/server.pem"),
            format!("--ssl_key_file={folder}/server.pem"),
        ]);
        self.process
            .insert(Process::spawn(&mut postgres))
            .says("ready to accept connections")
            .await;
    }

    /// With no checkpoint, so that the next start is a recovery.
    pub async fn crash(&mut self) {
        self.process.take().unwrap().signal(Signal::QUIT).await;
    }

    /// The processes that write its files.
    pub fn workers(&self) -> Vec<Pid> {
        let own = self.process.as_ref().unwrap().pid().as_raw_pid();
        let children = fs::read_to_string(format!("/proc/{own}/task/{own}/children")).unwrap();
        children.split_whitespace().filter_map(|child| Pid::from_raw(child.parse().ok()?)).collect()
    }

    /// The lines for `[store]`, to reach it at this port.
    pub fn keys(port: u16) -> String {
        format!(
            "url = 'postgres://desk@127.0.0.1:{port}/postgres'\npassword_env = 'HANDRAISE_PASSWORD'\nca_file = 'ejabberd/ca.pem'"
        )
    }

    pub async fn ask(&self, sql: &str) -> String {
        let flags = [
            "-h",
            "127.0.0.1",
            "-p",
            &self.port.to_string(),
            "-U",
            "desk",
            "-XAtc",
            sql,
            "postgres",
        ];
        let output = command("psql", self.folder.path()).args(flags).output().await.unwrap();
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Killed outright, it would leave its shared memory behind.
        if let Some(process) = self.process.take() {
            let _ = kill_process(process.pid(), Signal::QUIT);
            for _ in
                (0..200).take_while(|_| self.folder.path().join("data/postmaster.pid").exists())
            {
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
        }
    }
}
