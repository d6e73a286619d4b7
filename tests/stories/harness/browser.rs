//! A headless Chromium, driven as a person would use it.

use std::time::Duration;

use fantoccini::{
    Client, ClientBuilder, Locator,
    actions::{InputSource, KeyAction, KeyActions, MouseActions, PointerAction},
    key::Key,
};
use hyper_util::client::legacy::connect::HttpConnector;
use rustix::process::{Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use crate::harness::{PASSWORD, Process, free_port, until};

pub struct Browser {
    pub client: Client,
    driver: Process,
    port: u16,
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
                     --disable-component-update --disable-sync --window-size=1360,1000 \
                     --disable-features=NativeNotifications,SystemNotifications \
                     --blink-settings=primaryHoverType=2,availableHoverTypes=2";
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
        Self { client, driver, port, _profile: profile }
    }

    pub async fn goto(&self, url: &str) {
        self.client.goto("about:blank").await.unwrap();
        self.client.goto(url).await.unwrap();
    }

    pub async fn run(&self, script: &str) -> Value {
        self.client.execute(script, Vec::new()).await.unwrap()
    }

    /// Runs a script with one of the page's modules as `it`.
    pub async fn module(&self, name: &str, script: &str) -> Value {
        self.run(&format!(
            "return import(new URL('{name}.js', location)).then((it) => {{ {script} }})"
        ))
        .await
    }

    pub async fn devtools(&self, command: &str, parameters: Value) -> Value {
        let session = self.client.session_id().await.unwrap().unwrap();
        let http = reqwest::Client::builder()
            .tls_backend_preconfigured(handraise_xmpp::client_tls())
            .no_proxy();
        let request = http
            .build()
            .unwrap()
            .post(format!("http://127.0.0.1:{}/session/{session}/goog/cdp/execute", self.port));
        let response = request.json(&json!({ "cmd": command, "params": parameters })).send().await;
        let mut reply: Value = response.unwrap().error_for_status().unwrap().json().await.unwrap();
        reply["value"].take()
    }

    /// The page that is open gets this subscription in place of one from the browser's own push
    /// service, which is on the internet.
    pub async fn allows_notifications(&self, subscription: &Value) {
        let stand_in = format!(
            "const given = {subscription};
             PushManager.prototype.subscribe = async ({{ applicationServerKey }}) => {{
                 window.pushKey = applicationServerKey;
                 return {{ endpoint: given.endpoint, toJSON: () => given }};
             }}"
        );
        self.run(&stand_in).await;
        self.devtools("Browser.grantPermissions", json!({ "permissions": ["notifications"] }))
            .await;
    }

    /// The notifications that the browser is showing for this site. It takes its turn with the page,
    /// since Chromium loses track of one that is being shown while the list is read.
    pub async fn notifications(&self) -> Vec<Value> {
        let script = "return navigator.serviceWorker.ready
            .then((worker) => navigator.locks.request('notifications', () => worker.getNotifications()))
            .then((all) => all.map(({ title, body, tag }) => ({ title, body, tag })))";
        serde_json::from_value(self.run(script).await).unwrap()
    }

    /// The console takes no input in the moment after it has opened a query by itself.
    async fn settled(&self) {
        until("the page to take input", async || {
            let is_console =
                self.run("return Boolean(document.querySelector('#reading'))").await == true;
            (!is_console || self.module("state", "return it.isJustOpened()").await == false)
                .then_some(())
        })
        .await;
    }

    /// Types wherever the focus is.
    pub async fn press(&self, keys: &str) {
        self.strike(
            keys.chars().flat_map(|value| [KeyAction::Down { value }, KeyAction::Up { value }]),
        )
        .await;
    }

    pub async fn chord(&self, modifier: Key, key: char) {
        let keys = [modifier.into(), key];
        let (down, up) = (
            keys.map(|value| KeyAction::Down { value }),
            keys.map(|value| KeyAction::Up { value }),
        );
        self.strike(down.into_iter().chain(up.into_iter().rev())).await;
    }

    async fn strike(&self, keys: impl Iterator<Item = KeyAction>) {
        self.settled().await;
        let actions = keys.fold(KeyActions::new("keyboard".to_owned()), KeyActions::then);
        self.client.perform_actions(actions).await.unwrap();
    }

    async fn visible(&self, selector: &str) -> fantoccini::elements::Element {
        let element = until(selector, async || {
            let element = self.client.find(Locator::Css(selector)).await.ok()?;
            (element.is_displayed().await.ok()? && element.is_enabled().await.ok()?)
                .then_some(element)
        })
        .await;
        self.settled().await;
        element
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
        let mut page = LastSeen(String::new());
        until(&format!("{part:?} in {selector}"), async || {
            let is_shown = self.text(selector).await.contains(part);
            page.0 = if is_shown { String::new() } else { self.text("body").await };
            is_shown.then_some(())
        })
        .await;
    }

    pub async fn stops_showing(&self, selector: &str, part: &str) {
        let what = format!("no {part:?} in {selector}");
        until(&what, async || (!self.text(selector).await.contains(part)).then_some(())).await;
    }

    pub async fn click(&self, selector: &str) {
        self.visible(selector).await.click().await.unwrap();
    }

    /// Slowly enough for the page to change between the two clicks.
    pub async fn double_click(&self, selector: &str) {
        let element = self.visible(selector).await;
        self.run(&format!(
            "document.querySelector({selector:?}).scrollIntoView({{ block: 'center' }})"
        ))
        .await;
        let click = [PointerAction::Down { button: 0 }, PointerAction::Up { button: 0 }];
        let aim = PointerAction::MoveToElement { element, duration: None, x: 0.0, y: 0.0 };
        let pause = PointerAction::Pause { duration: Duration::from_millis(150) };
        let steps = [aim].into_iter().chain(click.clone()).chain([pause]).chain(click);
        let mouse = steps.fold(MouseActions::new("mouse".to_owned()), MouseActions::then);
        self.client.perform_actions(mouse).await.unwrap();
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
        self.stops_showing("#nothing-title", "Loading").await;
    }

    pub async fn answer(&self, text: &str) {
        self.type_in("#answer", &format!("{text}{}{}", Key::Control, Key::Enter)).await;
    }

    /// In both themes and at both widths, axe-core finds nothing serious and nothing sticks out
    /// sideways. Keeps pictures, if SCREENSHOTS names a folder for them.
    pub async fn looks_right(&self, state: &str) {
        if self.run("return Boolean(window.axe)").await == false {
            let axe = concat!(env!("CARGO_MANIFEST_DIR"), "/node_modules/axe-core/axe.min.js");
            self.run(&std::fs::read_to_string(axe).expect("axe-core. Run tests/run.sh.")).await;
        }
        let check = "return axe.run({ resultTypes: ['violations'] }).then(({ violations }) => violations
            .filter(({ impact }) => impact === 'serious' || impact === 'critical')
            .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.target} ${node.failureSummary}`))
            .concat([...document.querySelectorAll('html, main, article, aside, nav, dialog')]
                .filter((pane) => pane.scrollWidth > pane.clientWidth + 1).map((pane) => `too wide: ${pane.tagName}`)))";
        for (suffix, theme, width, height) in [
            ("-phone-dark", "dark", 375, 760),
            ("-phone", "light", 375, 760),
            ("-dark", "dark", 1360, 860),
            ("", "light", 1360, 860),
        ] {
            let features = [("prefers-color-scheme", theme), ("prefers-reduced-motion", "reduce")]
                .map(|(name, value)| json!({ "name": name, "value": value }));
            self.devtools("Emulation.setEmulatedMedia", json!({ "features": features })).await;
            let size = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
            self.devtools("Emulation.setDeviceMetricsOverride", size).await;
            let problems = self.run(check).await;
            if let Ok(folder) = std::env::var("SCREENSHOTS") {
                std::fs::create_dir_all(&folder).unwrap();
                std::fs::write(
                    format!("{folder}/{state}{suffix}.png"),
                    self.client.screenshot().await.unwrap(),
                )
                .unwrap();
            }
            assert_eq!(problems, json!([]), "in the state {state}{suffix}");
        }
    }
}

/// The text of a page, which is printed if the wait for it fails.
struct LastSeen(String);

impl Drop for LastSeen {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the page showed:\n{}", self.0);
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = kill_process_group(self.driver.pid(), Signal::KILL);
    }
}
