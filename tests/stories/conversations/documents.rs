//! A library from its folder to a citation, on both stores, and the commands around it.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::*;

fn add_handbook(world: &mut World) {
    fs::create_dir(world.path("handbook")).unwrap();
    let leave =
        "# Leave\n## Vacation\nEveryone has 28 days of vacation.\n## Illness\nCall in by 9.";
    fs::write(world.path("handbook/leave.md"), leave).unwrap();
    world.set("documents.handbook", "path = 'handbook'\nurl = 'https://wiki.example.org/'");
    world.set("agents.desk", "documents = ['handbook']");
}

#[tokio::test]
async fn a_reply_cites_the_handbook_which_follows_its_folder_and_outlives_a_reload() {
    let mut world = World::new().await;
    add_handbook(&mut world);
    fs::write(world.path("handbook/scan.pdf"), "%PDF-1.7 and no more").unwrap();
    let (agent, mut uma) = (world.run().await, world.person("uma").await);
    agent.says("scan.pdf is skipped: it is damaged").await;
    world.model.will_call(&[("search_handbook", json!({ "query": "How much vacation?" }))]);
    world.model.will_say("You have 28 days [1].");
    uma.say("How much vacation do I have?").await;
    let source = "[1] leave.md › Leave › Vacation <https://wiki.example.org/leave.md#vacation>";
    assert_eq!(
        uma.hears("28 days").await.body,
        format!("You have 28 days [1].\n\n📌 Sources:\n{source}")
    );

    world.set("agents.desk", "search_first = true");
    fs::write(world.path("handraise.toml"), &world.config).unwrap();
    rustix::process::kill_process(agent.pid(), Signal::HUP).unwrap();
    agent.says("is reloaded").await;
    fs::write(world.path("handbook/parking.txt"), "Parking is free in the yard.").unwrap();
    agent.says("(files: 2, passages: 3)").await;
    uma.say("Where is the parking?").await;
    assert!(uma.hears("free in the yard").await.body.contains("after reading:\n- parking.txt"));
    uma.say("Can I bring a dog?").await;
    uma.hears("Nothing in the handbook documents is close").await;
    assert_eq!(agent.output().matches("is skipped").count(), 1);

    let (_, said) = world.spawn(&["doctor"]).exit().await;
    assert!(said.contains("warn  library handbook: scan.pdf is skipped"), "{said}");
}

#[tokio::test]
async fn on_postgresql_a_command_and_a_replica_share_the_index_and_its_embeddings() {
    let mut world = World::new().await;
    world.use_postgres().await;
    add_handbook(&mut world);
    world.model.script().topics = vec![&["vacation", "holiday"], &["Call", "sick"]];
    world.set("embeddings", "name = 'topics'");
    world.set("agents.desk", "search_first = true");
    let mut search = world.spawn(&["documents", "search", "--json", "--limit", "2"]);
    search.feed("holiday\n\n").await;
    let (exit, said) = search.exit().await;
    let lines: Vec<Value> = said.lines().flat_map(serde_json::from_str).collect();
    let [found, none] = lines.as_slice() else { panic!("{said}") };
    assert!(exit == Some(0) && said.contains("has its embeddings") && *none == json!([]), "{said}");
    let seen = |at: usize| json!([found[at]["file"], found[at]["heading"], found[at]["offered"]]);
    assert_eq!(seen(0), json!(["leave.md", "Leave › Vacation", true]));
    assert_eq!(seen(1), json!(["leave.md", "Leave › Illness", false]));

    let (agent, mut uma) = (world.run().await, world.person("uma").await);
    uma.say("I am sick").await;
    uma.hears("Call in by 9").await;
    assert!(!agent.output().contains("has its embeddings"), "it embedded them again");
}
