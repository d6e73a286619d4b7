//! Saved answers and forgetting, with the real commands beside a running agent.

use std::fs;

use serde_json::Value;

use crate::harness::*;

async fn command(world: &World, arguments: &str) -> (Option<i32>, String) {
    world.spawn(&arguments.split(' ').collect::<Vec<_>>()).exit().await
}

/// The best answer to each line, and whether it would be offered.
async fn search(world: &World, lines: &str) -> Vec<(String, bool)> {
    let mut process = world.spawn(&["answers", "search", "--team", "tech", "--json"]);
    process.feed(lines).await;
    let best = |line: &str| {
        let found: Value = serde_json::from_str(line).unwrap();
        (found[0]["answer"].as_str().unwrap_or_default().to_owned(), found[0]["offered"] == true)
    };
    process.exit().await.1.lines().filter(|line| line.starts_with('[')).map(best).collect()
}

#[tokio::test]
async fn a_reworded_question_gets_the_saved_answer_and_never_an_unsaved_expired_or_other_teams_one()
{
    let world = World::new().await;
    let _agent = world.run().await;
    let (mut uma, mut vic, mut ana, mut sam) = tokio::join!(
        world.person("uma"),
        world.person("vic"),
        world.person("ana"),
        world.person("sam")
    );
    uma.say("tech: How do I reset my VPN password? I am Uma, badge 4711.").await;
    ana.is_asked().await;
    ana.say("Use the portal, Uma.").await;
    ana.say("/save Q: How do I reset my VPN password? A: Use the portal.").await;
    ana.hears("Saved for the tech team").await;

    vic.say("tech: I forgot the password for the VPN, how can it be reset?").await;
    let reply = vic.hears("📌 This is a saved answer").await.body;
    assert!(
        reply.contains("ana@example.org of the tech team saved it on")
            && reply.contains("\n> Use the portal.\n"),
        "{reply}"
    );
    assert!(!reply.contains("Uma") && !reply.contains('✋'), "{reply}");
    assert_eq!(ana.count("[Query ").await, 1);

    uma.say("tech: Which printer is on the second floor?").await;
    let unsaved = ana.is_asked().await;
    ana.say(&format!("{unsaved} The blue one.")).await;
    uma.hears("> The blue one.").await;
    fs::write(
        world.path("old.csv"),
        "question,answer,expires\nIs the office open on Friday?,No.,2020-01-01",
    )
    .unwrap();
    assert_eq!(command(&world, "answers import old.csv --team tech").await.0, Some(0));
    for (team, question) in [
        ("tech", "Which printer is on the second floor?"),
        ("tech", "Is the office open on Friday?"),
        ("sales", "How do I reset my VPN password?"),
    ] {
        vic.say(&format!("{team}: {question}")).await;
        let request =
            if team == "tech" { &mut ana } else { &mut sam }.hears(&format!("] {question}")).await;
        assert!(!request.body.contains('📌'));
        vic.hears("I'm asking").await;
    }
    assert_eq!(vic.count("📌").await, 1);
    assert!(command(&world, "stats").await.1.contains("offered: 1\n  used: 1\n"));
}

#[tokio::test]
async fn an_import_is_whole_or_nothing_adds_nothing_twice_and_comes_back_from_an_export() {
    let world = World::new().await;
    let sheet = "\u{feff}FAQ;\r\nQuestion;Answer\r\nIs the VPN down?;=No\r\nWhat does \"a OR b*\" NEAR mean?;Syntax.\r\n";
    fs::write(world.path("bad.csv"), format!("{sheet}Why?;\r\n")).unwrap();
    let (exit, said) = command(&world, "answers import bad.csv --team tech").await;
    assert!(exit == Some(2) && said.contains("bad.csv: line 5: it has no answer"), "{said}");
    assert_eq!(command(&world, "answers list --team tech --json").await.1, "[]\n");

    fs::write(world.path("faq.csv"), sheet).unwrap();
    let import = async |file: &str| {
        command(&world, &format!("answers import {file} --team tech --json")).await.1
    };
    assert_eq!(import("faq.csv").await, "{\"added\":2,\"updated\":0,\"known\":0}\n");
    for format in ["csv", "jsonl"] {
        let exported =
            command(&world, &format!("answers export --team tech --format {format}")).await.1;
        assert_eq!(exported.contains("'=No"), format == "csv");
        fs::write(world.path("exported"), exported).unwrap();
        assert_eq!(import("exported").await, "{\"added\":0,\"updated\":0,\"known\":2}\n");
    }
    let found = search(&world, "is vpn down\n\n\"a OR b*\" NEAR(\n").await;
    assert_eq!(found.iter().map(|(answer, _)| answer).collect::<Vec<_>>(), ["=No", "", "Syntax."]);

    let edited = "question,answer,expires\nIs the VPN down?,=No,2099-01-01";
    for (rows, updated) in
        [(edited, 1), (edited, 0), (sheet.replace("=No", "Yes").as_str(), 1), (sheet, 1)]
    {
        fs::write(world.path("edited.csv"), rows).unwrap();
        let said = import("edited.csv").await;
        assert!(said.starts_with(&format!("{{\"added\":0,\"updated\":{updated},")), "{said}");
    }

    let id = &command(&world, "answers search --team tech VPN").await.1[..8];
    assert_eq!(command(&world, &format!("answers retire {id} --team tech")).await.0, Some(0));
    assert_eq!(import("faq.csv").await, "{\"added\":0,\"updated\":0,\"known\":2}\n");
    assert!(!command(&world, "answers list --team tech").await.1.contains("VPN"));
}

#[tokio::test]
async fn search_uses_an_embeddings_model_and_goes_on_when_that_fails_or_is_changed() {
    let mut world = World::new().await;
    world.set("embeddings", "name = 'scripted'");
    let (money, network, probe): (&[_], &[_], &[_]) =
        (&["refund", "money"], &["VPN", "tunnel"], &["model"]);
    fs::write(
        world.path("faq.csv"),
        "question,answer\nMay I have a refund?,Yes.\nIs the VPN down?,No.",
    )
    .unwrap();
    assert_eq!(command(&world, "answers import faq.csv --team tech").await.0, Some(0));
    let by_words = search(&world, "money back\nIs VPN down\n").await;
    assert!(!by_words[0].1 && by_words[1] == ("No.".to_owned(), true), "{by_words:?}");

    world.model.script().topics = vec![money, network, probe];
    assert_eq!(search(&world, "money back\n").await, [("Yes.".to_owned(), true)]);
    let _agent = world.run().await;
    let mut uma = world.person("uma").await;
    uma.say("tech: My money, please").await;
    uma.hears("“May I have a refund?”\n> Yes.").await;

    // The same name and size, and money now lies where the VPN did. The agent finds out by itself.
    world.model.script().topics = vec![probe, money, network];
    uma.say("tech: Where is my money").await;
    uma.hears("I'm asking").await;
    let store = rusqlite::Connection::open(world.path("handraise.db")).unwrap();
    let is_done = || {
        store.query_row("SELECT count(*) FROM answers WHERE meaning IS NOT NULL", [], |row| {
            row.get(0)
        }) == Ok(2)
    };
    until("the new meanings", async || is_done().then_some(())).await;
    uma.say("tech: Has the tunnel collapsed").await;
    uma.hears("“Is the VPN down?”\n> No.").await;
}

#[tokio::test]
async fn embedding_gets_past_a_refused_question_and_gives_up_on_models_that_take_turns() {
    let mut world = World::new().await;
    world.set("embeddings", "name = 'scripted'");
    world.model.script().topics = vec![&["refund", "money"], &["model"]];
    fs::write(world.path("faq.csv"), "question,answer\nIs this unembeddable?,Yes.\nA refund?,No.")
        .unwrap();
    command(&world, "answers import faq.csv --team tech").await;
    let found = search(&world, "unembeddable, is this\nmoney\n").await;
    assert_eq!(found, [("Yes.".to_owned(), true), ("No.".to_owned(), true)]);

    world.model.script().takes_turns = true;
    let rows: String = (0..100).map(|number| format!("\nQuestion {number}?,Yes.")).collect();
    fs::write(world.path("faq.csv"), format!("question,answer{rows}")).unwrap();
    let (exit, said) = command(&world, "answers import faq.csv --team tech").await;
    assert!(exit == Some(0) && said.contains("several models answer"), "{said}");
}

#[tokio::test]
async fn an_operator_erases_a_user_from_the_stores_files_while_the_agent_runs() {
    let world = World::new().await;
    let _agent = world.run().await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    uma.say("tech: Is hunter2 safe?").await;
    ana.is_asked().await;
    uma.hears("I'm asking").await;
    world.outbox_empties().await;
    let said = command(&world, "forget uma@example.org").await.1;
    assert_eq!(said, "Erased for uma@example.org: conversations 1, queries 1.\n");
    let files = ["handraise.db", "handraise.db-wal"]
        .map(|name| fs::read(world.path(name)).unwrap())
        .concat();
    assert!(!files.windows(7).any(|bytes| bytes == b"hunter2"));
    uma.say("Hello").await;
    uma.hears("You said: Hello").await;
    ana.hears("it was withdrawn").await;
    assert!(command(&world, "queries").await.1.contains("withdrawn      (erased)"));
}

#[tokio::test]
async fn an_idle_agent_indexes_a_large_import_by_itself_and_offers_its_last_row() {
    let world = World::new().await;
    let (agent, mut uma) = (world.run().await, world.person("uma").await);
    let rows: String = (0..1000).map(|number| format!("Room {number}?,Upstairs.\n")).collect();
    fs::write(world.path("faq.csv"), format!("question,answer\n{rows}Is the VPN down?,No."))
        .unwrap();
    assert_eq!(command(&world, "answers import faq.csv --team tech").await.0, Some(0));
    agent.says("saved answers are indexed").await;
    uma.say("tech: Is the VPN down?").await;
    uma.hears("📌 This is a saved answer").await;
}

#[tokio::test]
async fn an_import_names_rows_that_disagree_or_have_expired_and_an_empty_export_retires_nothing() {
    let world = World::without_server(&[]).await;
    let rows =
        "question,answer,expires\nRefund?,30 days,\nRefund?,14 days,\nSale?,Yes,2020-01-01\n";
    fs::write(world.path("faq.csv"), rows).unwrap();
    let (_, said) = command(&world, "answers import faq.csv --team tech").await;
    assert!(said.contains("“Refund?” has different answers"), "{said}");
    assert!(said.contains("1 of its rows have expired"), "{said}");
    fs::write(world.path("faq.csv"), "question,answer\n").unwrap();
    let (exit, said) = command(&world, "answers import faq.csv --team tech --retire-missing").await;
    assert!(exit == Some(2) && said.contains("has no rows"), "{said}");
    assert!(command(&world, "answers list --team tech").await.1.contains("30 days"));
}
