//! `handraise demo`, as a newcomer runs it.

use std::{fs, path::Path};

use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

use crate::harness::*;

fn demo(home: &TempDir) -> tokio::process::Command {
    let mut command = handraise(home.path());
    command.env_remove("OPENAI_API_KEY").env("HOME", home.path()).arg("demo");
    command.env("HF_ENDPOINT", format!("http://127.0.0.1:{}", free_port()));
    command
}

/// How many processes work in that folder or under it.
fn processes_in(folder: &Path) -> usize {
    let folders = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| fs::read_link(entry.ok()?.path().join("cwd")).ok());
    folders.filter(|own| own.starts_with(folder)).count()
}

#[tokio::test]
async fn the_tour_plays_one_consultation_with_no_model_and_exits() {
    let home = TempDir::new().unwrap();
    let (exit, said) = Process::spawn(demo(&home).args(["--tour", "--no-model"])).exit().await;
    assert_eq!(exit, Some(0), "{said}");
    for part in ["Model: none", "user (canned)", "expert (canned)", "> Yes, the VPN is down"] {
        assert!(said.contains(part), "{said}");
    }
    assert_eq!(processes_in(home.path()), 0);
}

#[tokio::test]
async fn the_demo_serves_until_signalled_leaves_nothing_running_and_keeps_its_history() {
    let (home, model, browser) =
        (TempDir::new().unwrap(), Model::start().await, Browser::start().await);
    let start = async || {
        let running = Process::spawn(demo(&home).env("OPENAI_BASE_URL", &model.url));
        running.says("Serving until stopped").await;
        running.says("Search: by words only").await;
        running.says(&format!("Model: scripted at {}", model.url)).await;
        browser.goto(running.says("#invite=").await.trim()).await;
        browser.client.enter_frame(1).await.unwrap();
        running
    };
    let first = start().await;
    let (_, said) = Process::spawn(demo(&home).arg("--no-model")).exit().await;
    assert!(said.contains("a demo is already running"), "{said}");

    let folder = home.path().join(".local/share/handraise/demo");
    let arguments = [
        "chat",
        "--jid",
        "customer@localhost",
        "--to",
        "helpdesk@localhost",
        "--password-file",
        "customer.password",
    ];
    let mut chat = Process::spawn(handraise(&folder).args(arguments));
    model.will_call(&[("ask_sales_expert", json!({ "question": "Is there a discount?" }))]);
    chat.feed("Is there a discount?\n").await;
    browser.shows("#question", "Is there a discount?").await;
    browser.answer("Ten percent.").await;
    assert!(chat.exit().await.1.ends_with("> Ten percent.\n"));

    // The other half of the page is web chat.
    let show_frame = async |frame| {
        browser.client.enter_parent_frame().await.unwrap();
        browser.client.enter_frame(frame).await.unwrap();
    };
    show_frame(0).await;
    model.will_call(&[("ask_tech_expert", json!({ "question": "Is the VPN down right now?" }))]);
    Widget(&browser).press("Is the VPN down").await;
    show_frame(1).await;
    browser.shows("#question", "Is the VPN down").await;
    browser.answer("Until noon.").await;
    show_frame(0).await;
    Widget(&browser).shows(".person", "Until noon.").await;
    browser.client.enter_parent_frame().await.unwrap();
    browser.looks_right("demo").await;
    assert_eq!(first.signal(Signal::INT).await.0, Some(0));
    assert_eq!(processes_in(home.path()), 0);

    let log = || fs::read_to_string(folder.join("handraise.log")).unwrap();
    let first_log = log();
    let second = start().await;
    assert!(!first_log.is_empty() && log().starts_with(&first_log));
    browser.shows("#connection", "Connected").await;
    browser.click("#tab-done").await;
    browser.shows("#rows", "Is there a discount?").await;
    second.kill_9().await;
    until("the server to stop by itself", async || (processes_in(home.path()) == 0).then_some(()))
        .await;
}
