//! Each example, run as it is shipped but for where its servers are.

use std::{fs, path::Path};

use serde_json::{Value, json};
use tokio::process::Command;

use crate::harness::*;

#[tokio::test]
async fn deploy_looks_things_up_and_deploys_only_once_the_user_confirms() {
    let mut world = World::new().await;
    world.use_example("deploy");
    world.model.will_call(&[
        ("get_release", json!({})),
        ("get_environment", json!({ "environment": "staging" })),
    ]);
    world.model.will_call(&[(
        "create_deployment",
        json!({ "release": "v2.4.1", "environment": "staging" }),
    )]);
    let _agent = world.run().await;
    let mut uma = world.person("uma").await;

    uma.say("Deploy the latest release to staging").await;
    uma.hears("] Deploy v2.4.1 to staging?").await;
    assert_eq!(world.model.results(), ["v2.4.1", "Nothing is deployed to staging."]);
    assert!(!world.path("deployments.log").exists());
    uma.say("I confirm, please go ahead").await;
    let reply = uma.hears("Deployment DEP-").await.body;
    let log = fs::read_to_string(world.path("deployments.log")).unwrap();
    let (code, rest) = log.split_once(' ').unwrap();
    assert!(reply.contains(code));
    assert_eq!(rest, "by uma@example.org: {\"environment\":\"staging\",\"release\":\"v2.4.1\"}\n");
}

#[tokio::test]
async fn a_blog_post_is_revised_once_survives_a_kill_9_and_is_on_the_record() {
    let mut world = World::new().await;
    world.use_example("blog-post");
    for text in [
        "=Outline one",
        "approve\nIt is fine.",
        "Outline two",
        "approve\nBetter.",
        "The post.",
        "approve\nGood.",
    ] {
        world.model.will_say(text);
    }
    let agent = world.run().await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);

    uma.say("/run blog_post @XMPP").await;
    let first = ana.is_asked().await;
    ana.say("No, add an example").await;
    let second = ana.is_asked().await;
    world.outbox_empties().await;
    agent.kill_9().await;
    let _agent = world.run().await;
    uma.say("/status").await;
    uma.hears("is at step 2 of 5, outline_review").await;
    ana.say(&format!("{second} yes")).await;
    let third = ana.is_asked().await;
    ana.say(&format!("{third} 👍")).await;
    uma.hears("has finished.\n\nPublished as post 1.").await;
    assert_eq!(
        fs::read_to_string(world.path("posts.jsonl")).unwrap(),
        "{\"body\":\"The post.\",\"title\":\"@XMPP\"}\n"
    );
    assert_eq!(world.model.script().calls, 6, "a step was done twice");

    let output = async |arguments: &[&str]| {
        let (exit, said) = world.spawn(arguments).exit().await;
        assert_eq!(exit, Some(0), "{said}");
        said
    };
    // The times in the table must not depend on how long the restart took.
    let store = rusqlite::Connection::open(world.path("handraise.db")).unwrap();
    store
        .execute("UPDATE history SET at = (SELECT opened FROM queries WHERE id = query)", [])
        .unwrap();
    insta::assert_snapshot!(output(&["stats"]).await);
    assert_eq!(output(&["queries"]).await.lines().count(), 4);
    assert_eq!(output(&["queries", "--open", "--json"]).await, "[]\n");
    let shown = output(&["queries", "show", &first.to_string()]).await;
    assert!(
        ["sent_to_chat", "overruled_the_ai", "add an example"]
            .iter()
            .all(|part| shown.contains(part)),
        "{shown}"
    );
    let lines = output(&["queries", "export"]).await;
    let outcomes =
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["outcome"].clone());
    assert_eq!(outcomes.collect::<Value>(), json!(["rejected", "approved", "approved"]));
}

#[tokio::test]
async fn the_record_of_an_approval_shows_the_models_reason_as_its_own() {
    let mut world = World::new().await;
    world.set("tools.deploy", "description = 'd'\ncommand = ['true']\napproval = { by = 'tech' }");
    world.set("agents.desk", "tools = ['deploy']");
    let _agent = world.run().await;
    let (uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    uma.say(r#"deploy: {"_reason": "The tests pass."}"#).await;
    let code = ana.is_asked().await.to_string();
    let (_, shown) = world.spawn(&["queries", "show", &code]).exit().await;
    assert!(shown.contains("ai_reason         The tests pass."), "{shown}");
}

#[tokio::test]
async fn an_exported_question_that_starts_like_a_formula_stays_text() {
    let world = World::new().await;
    let _agent = world.run().await;
    let mut uma = world.person("uma").await;
    for question in ["=1+1", "+1", "-1", "@SUM(A1)", "a, \"b\"\nc"] {
        uma.say(&format!("tech: {question}")).await;
        uma.hears("I'm asking").await;
    }
    let (_, sheet) = world.spawn(&["queries", "export", "--format", "csv"]).exit().await;
    let mut rows = csv::Reader::from_reader(sheet.as_bytes());
    let column = rows.headers().unwrap().iter().position(|name| name == "question").unwrap();
    let questions: Vec<_> = rows.records().map(|row| row.unwrap()[column].to_owned()).collect();
    assert_eq!(questions, ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "a, \"b\"\nc"]);
}

#[tokio::test]
async fn the_library_programs_paid_tool_waits_for_the_approve_button() {
    let (mut world, browser) = tokio::join!(World::new(), Browser::start());
    let listen = format!("127.0.0.1:{}", free_port());
    world.use_config(&format!("[web]\nlisten = '{listen}'\n"));
    fs::write(world.path("settings.toml"), &world.config).unwrap();
    let program = Path::new(env!("CARGO_BIN_EXE_handraise")).with_file_name("examples/illustrator");
    let illustrator = Process::spawn(
        Command::new(program).arg(world.path("settings.toml")).env("HANDRAISE_PASSWORD", PASSWORD),
    );
    illustrator.says("is online").await;
    browser.goto(&format!("http://{listen}/")).await;
    browser.sign_in("ana").await;

    world.model.will_call(&[("generate_image", json!({ "prompt": 5 }))]);
    world.model.will_call(&[("generate_image", json!({ "prompt": "a red panda" }))]);
    let mut uma = world.person("uma").await;
    uma.say("Draw me a red panda").await;
    browser.shows("#question", "Pay for a picture of a red panda?").await;
    assert!(world.model.results()[0].contains("prompt: 5 is not of type"));
    assert!(!illustrator.output().contains("Charged"));
    browser.click("#approve").await;
    uma.hears("I hear: https://images.example.org/").await;
    illustrator.says("Charged uma@example.org for: a red panda").await;
    browser.shows("#state", "Approved by you").await;
    assert_eq!(illustrator.output().matches("Charged").count(), 1);
}
