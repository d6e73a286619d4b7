//! A program that was written against the released Rust API still compiles and works.

#[path = "../../released/f1f7303/program.rs"]
mod program;

use std::{env, fs};

use rustix::process::Signal;
use serde_json::json;
use tokio::process::Command;

use super::{
    http_client,
    inbox::{Inbox, NS},
};
use crate::harness::*;

/// Where the program serves its console. The test that finds this set is the program.
const CONSOLE: &str = "RELEASED_PROGRAM_CONSOLE";

/// The program takes over its process's signals and logging, and reads its password from the
/// environment. So it gets a process of its own, in which this binary runs the current test again.
async fn start_program(world: &World, console: &str) -> Process {
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .args([std::thread::current().name().unwrap(), "--exact", "--nocapture"])
        .current_dir(world.folder.path())
        .env(CONSOLE, console)
        .env("HANDRAISE_PASSWORD", PASSWORD);
    let program = Process::spawn(&mut command);
    program.says("is online").await;
    program
}

#[tokio::test]
async fn a_program_on_the_released_api_gets_approvals_and_asks_people_across_a_restart() {
    if let Ok(console) = env::var(CONSOLE) {
        let error = program::run("missing.toml".into(), &console).await.unwrap_err();
        assert!(error.to_string().contains("missing.toml"), "{error}");
        return program::run("settings.toml".into(), &console).await.unwrap();
    }
    let mut world = World::new().await;
    world.use_config("");
    fs::write(world.path("settings.toml"), &world.config).unwrap();
    let console = format!("127.0.0.1:{}", free_port());
    let program = start_program(&world, &console).await;
    let open = |name| Inbox::open(&world, name);
    let (mut uma, mut ana, sam) = tokio::join!(open("uma"), open("ana"), open("sam"));
    let page = http_client().get(format!("http://{console}/")).send().await.unwrap();
    assert_eq!(page.status(), 200);

    world.model.will_call(&[("refund", json!({ "order": 1, "euros": 0 }))]);
    uma.say("Refund nothing").await;
    uma.gets("I hear:").await;
    assert!(world.model.results()[0].contains("there is nothing to refund"));
    let request = world.model.script().last_request.to_string();
    for part in ["You work for a bicycle shop.", "Refund an order", "ask_tech_expert"] {
        assert!(request.contains(part), "the model is not shown {part:?}: {request}");
    }

    world.model.will_call(&[("refund", json!({ "order": 2, "euros": 20 }))]);
    uma.say("Refund the bell").await;
    uma.gets("Refunded 20 euros of order 2 to uma@example.org.").await;

    world.model.will_call(&[("refund", json!({ "order": 3, "euros": 900 }))]);
    uma.say("Refund the bicycle").await;
    let approval = ana.is_asked("Refund order 3?").await;
    let code = approval.attr("id").unwrap();
    ana.clear().await;
    ana.answer(code, "yes").await;
    ana.gets(code).await;
    sam.answer(code, "yes").await;
    uma.gets_answer(code, "ana", "Refund order 3?").await;
    uma.gets_answer(code, "sam", "Refund order 3?").await;
    uma.gets("Refunded 900 euros of order 3").await;

    world.model.will_call(&[("send_letter", json!({ "text": "Dear Sir" }))]);
    uma.say("Write to the supplier").await;
    let correction = ana.is_asked("Is this letter right?").await;
    assert_eq!(correction.get_child("draft", NS).unwrap().text(), "Dear Sir");
    let (exit, output) = program.signal(Signal::TERM).await;
    assert_eq!((exit, output.matches("refund ran").count()), (Some(0), 2), "{output}");

    let _program = start_program(&world, &console).await;
    ana.answer(correction.attr("id").unwrap(), "Dear Madam").await;
    let selection = uma.is_asked("How shall I send it?").await;
    uma.answer(selection.attr("id").unwrap(), "2").await;
    uma.gets("Sent by courier for uma@example.org: Dear Madam (checked by ana@example.org)").await;
}
