//! A headless Chromium, driven as a person would use it.

use fantoccini::{Client, ClientBuilder, Locator, key::Key};
use hyper_util::client::legacy::connect::HttpConnector;
use rustix::process::{Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use crate::harness::{PASSWORD, Process, free_port, until};

pub struct Browser {
    pub client: Client,
    driver: Process,
    _profile: TempDir,
}

impl Browser {
    pub async fn start() -> Self {
        let (port, profile) = (free_port(), TempDir::new().unwrap());
        let mut command = Command::new("chromedriver");
        let driver = Process::spawn(
            command.arg(format!("--port={port}")).env("TMPDIR", profile.path()).process_group(0),
        );
        driver.says("started successfully").await;
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --window-size=1280,860";
        let flags: Vec<_> =
            flags.split_whitespace().chain(geteuid().is_root().then_some("--no-sandbox")).collect();
        let capabilities =
            [("goog:chromeOptions".to_owned(), json!({ "args": flags }))].into_iter().collect();
        let mut builder = ClientBuilder::new(HttpConnector::new());
        let client = builder
            .capabilities(capabilities)
            .connect(&format!("http://127.0.0.1:{port}"))
            .await
            .unwrap();
        Self { client, driver, _profile: profile }
    }

    pub async fn goto(&self, url: &str) {
        self.client.goto("about:blank").await.unwrap();
        self.client.goto(url).await.unwrap();
    }

    pub async fn run(&self, script: &str) -> Value {
        self.client.execute(script, Vec::new()).await.unwrap()
    }

    async fn visible(&self, selector: &str) -> fantoccini::elements::Element {
        until(selector, async || {
            let element = self.client.find(Locator::Css(selector)).await.ok()?;
            element.is_displayed().await.ok()?.then_some(element)
        })
        .await
    }

    /// What a person can read in it. A hidden element has no text.
    pub async fn text(&self, selector: &str) -> String {
        let script = "const found = document.querySelector(arguments[0]);
            return !found?.checkVisibility() ? '' : found.type === 'textarea' ? found.value : found.innerText";
        self.client
            .execute(script, vec![selector.into()])
            .await
            .unwrap()
            .as_str()
            .unwrap()
            .to_owned()
    }

    pub async fn shows(&self, selector: &str, part: &str) {
        let what = format!("{part:?} in {selector}");
        until(&what, async || self.text(selector).await.contains(part).then_some(())).await;
    }

    pub async fn click(&self, selector: &str) {
        self.visible(selector).await.click().await.unwrap();
    }

    pub async fn type_in(&self, selector: &str, keys: &str) {
        self.visible(selector).await.send_keys(keys).await.unwrap();
    }

    pub async fn try_password(&self, name: &str, password: &str) {
        self.visible("#jid").await.clear().await.unwrap();
        self.type_in("#jid", &format!("{name}@example.org")).await;
        self.type_in("#password", &format!("{password}{}", Key::Enter)).await;
    }

    pub async fn sign_in(&self, name: &str) {
        self.try_password(name, PASSWORD).await;
        self.shows("#connection", "Connected").await;
        until("the queue", async || {
            (!self.text("#nothing-title").await.contains("Loading")).then_some(())
        })
        .await;
    }

    pub async fn answer(&self, text: &str) {
        self.type_in("#answer", &format!("{text}{}{}", Key::Control, Key::Enter)).await;
    }

    /// Keeps a picture, if SCREENSHOTS names a folder for it.
    pub async fn photograph(&self, name: &str) {
        if let Ok(folder) = std::env::var("SCREENSHOTS") {
            std::fs::write(format!("{folder}/{name}.png"), self.client.screenshot().await.unwrap())
                .unwrap();
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = kill_process_group(self.driver.pid(), Signal::KILL);
    }
}
