//! A headless Firefox. Debian has no driver for it, so this speaks WebDriver BiDi to it directly.

use futures_util::{SinkExt, StreamExt};
use rustix::process::{Signal, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use super::{Process, free_port, public::Socket, soon, until};

/// With these it looks up no host and uses no proxy, so it reaches nothing but loopback.
const PREFERENCES: &str =
    r#"user_pref("network.dns.disabled", true); user_pref("network.proxy.type", 0);"#;

pub struct Firefox {
    socket: Socket,
    tab: Value,
    process: Process,
    _profile: TempDir,
}

impl Firefox {
    pub async fn open(url: &str) -> Self {
        let (port, profile) = (free_port(), TempDir::new().unwrap());
        std::fs::write(profile.path().join("user.js"), PREFERENCES).unwrap();
        let mut command = Command::new("firefox-esr");
        command.args(["--headless", "--remote-debugging-port", &port.to_string(), "--profile"]);
        let process = Process::spawn(
            command.arg(profile.path()).env("HOME", profile.path()).process_group(0),
        );
        process.says("WebDriver BiDi listening").await;
        let (socket, _) =
            tokio_tungstenite::connect_async(format!("ws://127.0.0.1:{port}/session"))
                .await
                .unwrap();
        let mut firefox = Self { socket, tab: Value::Null, process, _profile: profile };
        firefox.call("session.new", json!({ "capabilities": {} })).await;
        let mut tab = firefox.call("browsingContext.create", json!({ "type": "tab" })).await;
        firefox.tab = tab["context"].take();
        let visit = json!({ "context": firefox.tab, "url": url, "wait": "complete" });
        firefox.call("browsingContext.navigate", visit).await;
        firefox
    }

    async fn call(&mut self, method: &str, params: Value) -> Value {
        let command = json!({ "id": 1, "method": method, "params": params });
        self.socket.send(command.to_string().into()).await.unwrap();
        let frame = soon(method, self.socket.next()).await.unwrap().unwrap();
        let mut reply: Value = serde_json::from_slice(&frame.into_data()).unwrap();
        assert_eq!(reply["type"], "success", "{reply}");
        reply["result"].take()
    }

    async fn waits_until(&mut self, expression: &str) {
        let script = json!({ "expression": expression, "target": { "context": self.tab }, "awaitPromise": true });
        until(expression, async || {
            let evaluated = self.call("script.evaluate", script.clone()).await;
            (evaluated["result"]["value"] == true).then_some(())
        })
        .await;
    }

    pub async fn shows(&mut self, selector: &str, part: &str) {
        let found = format!("document.querySelector({selector:?})");
        self.waits_until(&format!(
            "{found}.checkVisibility() && {found}.innerText.includes({part:?})"
        ))
        .await;
    }

    /// Presses these keys one after another, while it holds those.
    pub async fn press(&mut self, held: &str, keys: &str) {
        self.waits_until("import(new URL('state.js', location)).then((it) => !it.isJustOpened())")
            .await;
        let action = |kind, key| json!({ "type": kind, "value": key });
        let strokes = keys.chars().flat_map(|key| [action("keyDown", key), action("keyUp", key)]);
        let actions: Vec<_> = (held.chars().map(|key| action("keyDown", key)))
            .chain(strokes)
            .chain(held.chars().map(|key| action("keyUp", key)))
            .collect();
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": actions });
        self.call("input.performActions", json!({ "context": self.tab, "actions": [keyboard] }))
            .await;
    }
}

impl Drop for Firefox {
    fn drop(&mut self) {
        let _ = kill_process_group(self.process.pid(), Signal::KILL);
    }
}
