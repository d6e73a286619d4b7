//! A child process whose output can be waited on. It is killed when dropped.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    sync::{Arc, Mutex},
};

use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader},
    process::{Child, Command},
    task::JoinSet,
};

use super::{PASSWORD, soon, until};

/// The path of the program under test: this build, or the one that `STORIES_BINARY` names.
pub fn binary() -> String {
    std::env::var("STORIES_BINARY").unwrap_or(env!("CARGO_BIN_EXE_handraise").into())
}

pub fn handraise(folder: &Path) -> Command {
    let mut command = Command::new(binary());
    command
        .current_dir(folder)
        .env_clear()
        .env("PATH", env!("PATH"))
        .env("HANDRAISE_PASSWORD", PASSWORD);
    command.env("OPENAI_API_KEY", "sk-for-openai-only");
    command
}

/// The library that sets a process's clock. It is preloaded directly, because the `faketime`
/// command does not pass signals on.
pub fn libfaketime() -> PathBuf {
    let folders = fs::read_dir("/usr/lib").unwrap().flatten().map(|entry| entry.path());
    folders
        .chain(["/usr/lib".into(), "/usr/lib64".into()])
        .map(|folder| folder.join("faketime/libfaketimeMT.so.1"))
        .find(|library| library.exists())
        .expect("libfaketime is not installed. Run tests/run.sh.")
}

pub struct Process {
    child: Child,
    /// Standard output and error together.
    output: Arc<Mutex<String>>,
    readers: JoinSet<()>,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("{command:?}: {error}. Run tests/run.sh."));
        let mut process = Self { child, output: Arc::default(), readers: JoinSet::new() };
        let (stdout, stderr) =
            (process.child.stdout.take().unwrap(), process.child.stderr.take().unwrap());
        process.readers.spawn(collect(stdout, process.output.clone()));
        process.readers.spawn(collect(stderr, process.output.clone()));
        process
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().unwrap() as i32).unwrap()
    }

    pub fn output(&self) -> String {
        self.output.lock().unwrap().clone()
    }

    /// Returns the first line with that text in it.
    pub async fn says(&self, part: &str) -> String {
        until(part, async || {
            self.output().lines().find(|line| line.contains(part)).map(str::to_owned)
        })
        .await
    }

    /// Writes to its standard input, and leaves that open.
    pub async fn type_in(&mut self, input: &str) {
        self.child.stdin.as_mut().unwrap().write_all(input.as_bytes()).await.unwrap();
    }

    /// Writes its whole standard input.
    pub async fn feed(&mut self, input: &str) {
        self.child.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
    }

    /// Its exit code, and all that it wrote.
    pub async fn exit(mut self) -> (Option<i32>, String) {
        let status = soon("the process to exit", self.child.wait()).await.unwrap();
        while soon("the output to end", self.readers.join_next()).await.is_some() {}
        (status.code(), self.output())
    }

    pub async fn signal(self, signal: Signal) -> (Option<i32>, String) {
        kill_process(self.pid(), signal).unwrap();
        self.exit().await
    }

    pub fn pause(&self) {
        kill_process(self.pid(), Signal::STOP).unwrap();
    }

    pub fn resume(&self) {
        kill_process(self.pid(), Signal::CONT).unwrap();
    }

    pub async fn end(&mut self) {
        self.child.kill().await.unwrap();
    }

    pub async fn kill_9(self) {
        self.signal(Signal::KILL).await;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let output = self.output();
            let lines: Vec<_> = output.lines().collect();
            eprintln!(
                "--- a process had last written:\n{}",
                lines[lines.len().saturating_sub(30)..].join("\n")
            );
        }
    }
}

async fn collect(from: impl AsyncRead + Unpin, output: Arc<Mutex<String>>) {
    let mut lines = BufReader::new(from).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        output.lock().unwrap().extend([&line, "\n"]);
    }
}
