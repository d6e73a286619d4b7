//! The manual is true: the walk-through's commands print what the page says, and every link leads
//! somewhere.

use std::{
    fs,
    path::{Path, PathBuf},
};

use rustix::process::{Signal, kill_process_group};
use serde_json::json;
use tokio::process::Command;

use crate::harness::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The fenced blocks of some Markdown, each with its language.
fn code_blocks(markdown: &str) -> impl Iterator<Item = (&str, &str)> {
    markdown.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

/// A reader's terminal, into which the walk-through's steps are typed.
struct Terminal {
    shell: Process,
    page: String,
    /// How much the shell had printed when the current step began.
    step_start: usize,
}

impl Terminal {
    /// Takes the place of "Before you start", whose commands need root, and sets its variables.
    fn open(world: &World) -> Self {
        let page = fs::read_to_string(format!("{ROOT}/docs/walk-through.md")).unwrap();
        let variables = [
            ("DOMAIN", "example.org"),
            ("SERVER", &world.address),
            ("AGENT_PASSWORD", PASSWORD),
            ("HANDRAISE_PASSWORD", PASSWORD),
            ("MODEL", "scripted"),
            ("MODEL_URL", &world.model.url),
            ("MODEL_KEY", "not-needed"),
        ];
        let exported =
            page.lines().filter_map(|line| line.strip_prefix("export ")?.split('=').next());
        assert_eq!(exported.collect::<Vec<_>>(), variables.map(|(name, _)| name));

        let installed = Path::new(env!("CARGO_BIN_EXE_handraise")).parent().unwrap();
        let mut bash = Command::new("bash");
        bash.args(["-e", "-o", "pipefail"])
            .current_dir(world.folder.path())
            .process_group(0)
            .env_clear()
            .env("PATH", format!("{}:{}", installed.display(), env!("PATH")))
            .envs(variables);
        Self { shell: Process::spawn(&mut bash), page, step_start: 0 }
    }

    /// A numbered step's blocks in one language, joined.
    fn blocks(&self, step: u8, language: &str) -> String {
        let section = self.page.split("\n## ").find(|text| text.starts_with(&format!("{step}. ")));
        let blocks = code_blocks(section.unwrap()).filter(|(own, _)| *own == language);
        blocks.map(|(_, text)| format!("{text}\n")).collect()
    }

    async fn start(&mut self, step: u8) {
        self.step_start = self.shell.output().len();
        let commands = format!("{}echo 'Step {step} is done.'\n", self.blocks(step, "sh"));
        self.shell.type_in(&commands).await;
    }

    /// Waits for the step's commands to end, and compares their output with the page.
    async fn finish(&self, step: u8, log: &Path) {
        self.shell.says(&format!("Step {step} is done.")).await;
        // The page gives Handraise two seconds to write to its log. A busy machine may need more.
        let reads_log = self.blocks(step, "sh").contains("handraise.log");
        for line in self.blocks(step, "text").lines() {
            until(&format!("step {step} to print {line:?}"), async || {
                let mut printed = self.shell.output().split_off(self.step_start);
                if reads_log {
                    printed += &fs::read_to_string(log).unwrap();
                }
                printed.lines().any(|printed| matches(line, printed)).then_some(())
            })
            .await;
        }
    }

    async fn run(&mut self, step: u8, log: &Path) {
        self.start(step).await;
        self.finish(step, log).await;
    }
}

impl Drop for Terminal {
    /// Ends whatever the shell still has running in the background.
    fn drop(&mut self) {
        kill_process_group(self.shell.pid(), Signal::KILL).ok();
    }
}

/// Whether the line holds the pattern, in which `…` stands for any text.
fn matches(pattern: &str, line: &str) -> bool {
    pattern.split('…').try_fold(line, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}

#[tokio::test]
async fn the_walk_through_leads_from_an_empty_folder_to_an_approved_refund() {
    let (world, browser) = tokio::join!(World::new(), Browser::start());
    let mut terminal = Terminal::open(&world);
    let [config, log, refunds] = ["handraise.toml", "handraise.log", "refunds.log"]
        .map(|name| world.path("helpdesk").join(name));

    terminal.run(1, &log).await;
    // The one departure from the page: port 8080 may be in use on this machine.
    let (listen, written) =
        (format!("127.0.0.1:{}", free_port()), fs::read_to_string(&config).unwrap());
    assert!(written.contains("127.0.0.1:8080") && terminal.page.contains("127.0.0.1:8080"));
    fs::write(&config, written.replace("127.0.0.1:8080", &listen)).unwrap();

    world.model.will_call(&[("ask_tech_expert", json!({ "question": "Is the VPN down?" }))]);
    terminal.run(2, &log).await;

    terminal.run(3, &log).await;
    browser.goto(&format!("http://{listen}/")).await;
    browser.sign_in("ana").await;

    world.model.will_call(&[("ask_support_expert", json!({ "question": "Open on Sunday?" }))]);
    terminal.start(4).await;
    browser.shows("#question", "Open on Sunday?").await;
    browser.answer("Yes, from 10 to 4.").await;
    terminal.finish(4, &log).await;

    terminal.run(5, &log).await;

    world.model.will_call(&[("refund", json!({ "order": "1182", "euros": 20 }))]);
    terminal.start(6).await;
    browser.shows("#question", "Refund 20 euros for order 1182?").await;
    assert!(!refunds.exists(), "the tool ran before it was approved");
    browser.click("#approve").await;
    terminal.finish(6, &log).await;
    assert_eq!(fs::read_to_string(&refunds).unwrap().lines().count(), 1);

    terminal.run(7, &log).await;
    assert!(!terminal.page.contains("\n## 8. "), "this test does not run step 8");
}

fn pages_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { pages_under(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|ending| ending == "md")).collect()
}

/// A page without its fenced blocks.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("\n```").step_by(2).collect()
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        title.replace(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_'), "")
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let root = Path::new(ROOT);
    let mut pages = pages_under(&root.join("docs"));
    pages.extend(
        ["README.md", "fuzz/README.md", "tests/released/README.md"].map(|name| root.join(name)),
    );
    let (mut checked, mut broken) = (0, Vec::new());
    for page in &pages {
        let prose = prose(page);
        let links = prose.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || anchors(&target).iter().any(|own| own == anchor);
            if !(target.exists() && (anchor.is_empty() || has_heading())) {
                broken.push(format!("{}: {link}", page.strip_prefix(root).unwrap().display()));
            }
            checked += 1;
        }
    }
    assert!(checked > pages.len(), "only {checked} links were found");
    assert!(broken.is_empty(), "these links are broken:\n{}", broken.join("\n"));
}
