//! A tool that is a program. There is no shell, and nothing that it starts outlives its call.

use std::{io, process::Stdio};

use handraise_core::conversation::tool_runs::ToolResult;
use rustix::process::{Pid, Signal, kill_process_group};
use secrecy::ExposeSecret;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use super::{Bounds, Invocation, Program};
use crate::toolbox::too_much_output;

/// The exit status that says that standard output holds a question, not a result. No text that a
/// tool merely passes on can be taken for one.
const ASKS: i32 = 10;
const STDERR_BYTES: u64 = 4096;

/// Kills a child and all that it started, when dropped.
pub(super) struct ProcessGroup(Option<Pid>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

impl Program {
    pub(super) fn spawn(
        &self,
        variables: &[(&str, &str)],
        stderr: Stdio,
    ) -> io::Result<(Child, ProcessGroup)> {
        let mut command = Command::new(&self.path);
        command.args(&self.arguments).current_dir(&self.folder).process_group(0).env_clear();
        command.envs(self.environment.iter().map(|(name, value)| (name, value.expose_secret())));
        command
            .envs(variables.iter().copied())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(stderr);
        let child = command.spawn()?;
        let group = ProcessGroup(child.id().and_then(|id| Pid::from_raw(id as i32)));
        Ok((child, group))
    }
}

pub(super) async fn run(program: &Program, call: Invocation, bounds: Bounds) -> ToolResult {
    let variables = [
        ("HANDRAISE_USER", call.user.as_str()),
        ("HANDRAISE_USER_VERIFIED", call.verified()),
        ("HANDRAISE_CALL_ID", &call.id),
    ];
    let (mut child, group) = match program.spawn(&variables, Stdio::piped()) {
        Ok(spawned) => spawned,
        Err(error) => return ToolResult::Failed(format!("it could not be started: {error}")),
    };
    let lines = [json!(call.arguments)].into_iter().chain(call.resume.map(|resume| json!(resume)));
    let input: String = lines.map(|line| format!("{line}\n")).collect();
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feed = async {
        // A tool that needs no arguments may exit without reading them.
        if let Some(mut stdin) = stdin {
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        Ok(())
    };
    let output = async {
        let output = read(stdout, bounds.output_bytes as u64 + 1).await;
        if output.0.len() > bounds.output_bytes {
            Err(too_much_output(bounds))
        } else {
            Ok(output.0)
        }
    };
    let complaint = async {
        let (start, rest) = read(stderr, STDERR_BYTES).await;
        if let Some(mut rest) = rest {
            let _ = tokio::io::copy(&mut rest, &mut tokio::io::sink()).await;
        }
        Ok(start)
    };
    // Its children may hold its pipes open, so they are killed as soon as it exits.
    let exit = async {
        let status = child.wait().await.map_err(|error| ToolResult::Unknown(error.to_string()));
        drop(group);
        status
    };
    let (output, complaint, status) = match tokio::try_join!(feed, output, complaint, exit) {
        Ok(((), output, complaint, status)) => (output, complaint, status),
        Err(ended) => return ended,
    };
    let (output, complaint) =
        (String::from_utf8_lossy(&output), String::from_utf8_lossy(&complaint));
    match status.code() {
        Some(0) => ToolResult::Done(output.trim_end().to_owned()),
        Some(ASKS) => serde_json::from_str(&output).unwrap_or_else(|_| {
            ToolResult::Failed(format!(
                "it exited with {ASKS}, but did not print a JSON object with `ask`"
            ))
        }),
        Some(code) => ToolResult::Failed(
            format!("it exited with {code}. {complaint}{output}").trim_end().to_owned(),
        ),
        None => ToolResult::Unknown(format!("it was killed ({status})")),
    }
}

/// Reads at most `limit` bytes, and returns them with the pipe so that the rest can be read.
async fn read<P: AsyncRead + Unpin>(mut pipe: Option<P>, limit: u64) -> (Vec<u8>, Option<P>) {
    let mut bytes = Vec::new();
    if let Some(pipe) = &mut pipe {
        let _ = pipe.take(limit).read_to_end(&mut bytes).await;
    }
    (bytes, pipe)
}
