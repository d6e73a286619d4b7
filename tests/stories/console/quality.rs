//! What a lead and a reviewer see of the AI's conversations.

use std::{collections::BTreeMap, fs};

use serde_json::{Value, json};

use crate::harness::*;

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

async fn json_of(world: &World, arguments: &[&str]) -> Value {
    let (exit, output) = world.spawn(arguments).exit().await;
    assert_eq!(exit, Some(0), "{output}");
    output.parse().unwrap()
}

async fn react(user: &Person, id: &str, emoji: &str) {
    let reactions = format!(
        "<reactions xmlns='urn:xmpp:reactions:0' id='{id}'><reaction>{emoji}</reaction></reactions>"
    );
    user.send(&format!(
        "<message type='chat' to='desk@example.org' id='to-{id}'>{reactions}</message>"
    ))
    .await;
}

/// Plays 50 conversations of several kinds, and counts what it has done.
async fn play_a_day(world: &World) -> BTreeMap<&'static str, u32> {
    let mut counts = BTreeMap::new();
    let mut count = |figure| *counts.entry(figure).or_default() += 1;
    let (mut users, mut ana) =
        ([world.person("uma").await, world.person("vic").await], world.person("ana").await);
    for number in 0..50 {
        let user = &mut users[number % 2];
        count("total");
        let (is_asked, is_cited, wants_person) =
            (number % 5 == 0, number % 5 == 1, number % 10 == 3);
        if is_cited {
            world.model.will_call(&[("search_handbook", json!({ "query": "refund" }))]);
            world.model.will_say("You said: five days [1].");
            count("replies_with_a_citation");
        }
        user.say(&format!("{}Question {number}", if is_asked { "tech: " } else { "" })).await;
        if is_asked {
            ana.is_asked().await;
            ana.answer("Yes.").await;
        }
        let reply = user.hears(if is_asked { "I hear" } else { "You said" }).await.id.unwrap();
        match number % 7 {
            0 | 1 => react(user, &reply, "👍").await,
            2 => react(user, &reply, "👎").await,
            3 => user.say("!bad It is wrong").await,
            _ => {}
        }
        ["helpful", "helpful", "unhelpful", "unhelpful"]
            .get(number % 7)
            .into_iter()
            .for_each(|own| count(own));
        if wants_person {
            user.say("!human sales").await;
            count("asked_for_a_person_after_a_reply");
        } else if !is_asked {
            count("without_a_person");
        }
        user.say("!new").await;
        user.hears("new conversation").await;
    }
    counts
}

#[tokio::test]
async fn for_a_day_of_50_conversations_stats_the_metrics_and_the_console_match_a_count_of_their_own()
 {
    let (mut world, browser) = tokio::join!(World::new(), Browser::start());
    let (url, monitor) = (format!("http://{}/", world.open_to_the_public().await), free_port());
    fs::create_dir(world.path("handbook")).unwrap();
    fs::write(world.path("handbook/returns.md"), "# Returns\nA refund takes five days.").unwrap();
    world.set("documents.handbook", "path = 'handbook'");
    world.set("agents.desk", "documents = ['handbook']");
    world.set("model", "input_price = 2\noutput_price = 10.0");
    world.set("limits", "messages_per_minute = 1000");
    world.set("monitor", &format!("listen = '127.0.0.1:{monitor}'"));
    world.set("teams.tech", "leads = ['ana@example.org']");
    world.spawn(&["documents", "index"]).exit().await;
    let _agent = world.run().await;
    let counts = play_a_day(&world).await;
    let calls = world.model.script().calls;
    let cost = (calls * (100 * 2 + 10 * 10)) as f64 / 1e6;

    let stats = json_of(&world, &["stats", "--json"]).await;
    assert_eq!(stats["conversations"], json!(counts));
    assert_eq!(
        stats["tokens"],
        json!([{ "model": "scripted", "calls": calls, "input": 100 * calls, "output": 10 * calls, "cost": cost }])
    );
    let (_, text) = world.spawn(&["stats"]).exit().await;
    assert!(text.contains("without a person: 35 (70%)") && !text.contains("solved"), "{text}");

    let metrics = http()
        .get(format!("http://127.0.0.1:{monitor}/metrics"))
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    let gauges = counts.iter().map(|(figure, count)| {
        format!("conversations_last_day{{agent=\"desk\",figure=\"{figure}\"}} {count}\n")
    });
    let others = [
        format!("model_cost_last_day{{agent=\"desk\",model=\"scripted\"}} {cost}\n"),
        format!("kind=\"input\"}} {}\n", 100 * calls),
    ];
    gauges.chain(others).for_each(|line| assert!(metrics.contains(&line), "{line} in {metrics}"));

    browser.goto(&url).await;
    browser.sign_in("ana").await;
    browser.click("#view-lead").await;
    browser.shows("#quality", "Conversations").await;
    let tiles = browser.run("return [...quality.querySelectorAll('dd')].map((own) => own.innerText.replace(',', ''))").await;
    let [total, alone, good, bad, after, cited] = [
        "total",
        "without_a_person",
        "helpful",
        "unhelpful",
        "asked_for_a_person_after_a_reply",
        "replies_with_a_citation",
    ]
    .map(|figure| counts[figure]);
    let expected = format!(
        "{total}|{alone} ({}%)|{good}|{bad}|{}|{after}|{cited}|{}|{cost}",
        2 * alone,
        total - good - bad,
        110 * calls
    );
    assert_eq!(tiles, Value::from_iter(expected.split('|')));
    assert_eq!(browser.text("#view-review").await, "", "a lead is no reviewer");
    browser.run("quality.scrollIntoView({ block: 'center' })").await;
    browser.looks_right("quality").await;

    let listed = json_of(&world, &["conversations", "--unhelpful", "--json"]).await;
    assert_eq!(listed.as_array().unwrap().len(), bad as usize);
    let (_, cases) =
        world.spawn(&["conversations", "export", "--format", "cases", "--limit", "5"]).exit().await;
    fs::write(world.path("cases.jsonl"), cases).unwrap();
    let (exit, output) = world.spawn(&["eval", "cases.jsonl"]).exit().await;
    assert!(exit == Some(0) && output.contains("5 of 5"), "{output}");
}

#[tokio::test]
async fn a_visitors_thumbs_down_reaches_a_reviewer_who_corrects_it_saves_the_answer_and_takes_the_case()
 {
    let (mut world, browser) = tokio::join!(World::new(), Browser::start());
    let url = format!("http://{}/", world.open_to_the_public().await);
    world.set("agents.desk", "reviewers = ['vic@example.org']");
    let (_agent, mut uma, chat) = (world.run().await, world.person("uma").await, Widget(&browser));
    browser.goto(&format!("{url}chat/desk")).await;
    chat.shows("textarea", "").await;
    world.model.will_say("Refunds take a year.");
    chat.write("How long does a refund take?").await;
    chat.press("No, it was not helpful").await;
    chat.shows(".log", "You can talk to a person").await;
    chat.shows(".rating [aria-pressed=true]", "No").await;
    browser.looks_right("chat-rated").await;
    uma.say("Hello").await;
    uma.hears("You said").await;

    browser.goto(&url).await;
    browser.sign_in("vic").await;
    browser.click("#view-review").await;
    browser.shows("#review-rows li:nth-child(2)", "uma").await;
    browser.shows("#review-rows li", "Unhelpful").await;
    browser.looks_right("conversations").await;
    browser.click("#review-rows button").await;
    browser.shows("#reviewed-lines", "Refunds take a year.").await;
    browser.type_in("#correction", "A refund takes five days.").await;
    browser.looks_right("conversation").await;
    browser.click("#correction-form .primary").await;
    browser.shows("#toast", "The user has been told.").await;
    browser.click("#review-save").await;
    browser.shows("#save-question", "How long does a refund take?").await;
    browser.click("#save-submit").await;
    browser.shows("#toast", "Saved.").await;
    let downloads = json!({ "behavior": "allow", "downloadPath": world.folder.path() });
    browser.devtools("Browser.setDownloadBehavior", downloads).await;
    browser.click("#review-case").await;
    let id = json_of(&world, &["conversations", "--unhelpful", "--json"]).await[0]["id"].take();
    let id = id.as_str().unwrap();
    let case = until("the case", async || {
        fs::read_to_string(world.path(&format!("case-{id}.jsonl"))).ok()?.parse::<Value>().ok()
    })
    .await;
    assert_eq!(case["say"], json!(["How long does a refund take?"]));

    let (_, shown) = world.spawn(&["conversations", "show", id]).exit().await;
    assert!(
        shown.contains("Rated unhelpful.") && shown.contains("Read by vic@example.org"),
        "{shown}"
    );
    browser.goto(&format!("{url}chat/desk")).await;
    chat.shows(".person", "A refund takes five days.").await;
    uma.say("tech: How long does a refund take?").await;
    uma.hears("> A refund takes five days.").await;
}

#[tokio::test]
async fn after_forget_the_stores_files_hold_none_of_a_users_words_notes_images_or_comments() {
    let mut world = World::new().await;
    let address = world.open_to_the_public().await;
    world.set("agents.desk", "remembers = true");
    let (_agent, mut ana) = (world.run().await, world.person("ana").await);
    let mut visitor = Visitor::new(&address, "desk");
    world.model.will_call(&[("remember_about_user", json!({ "note": "Keeps a pangolin" }))]);
    visitor.say("tech: My okapi is ill");
    visitor.sees("I hear").await;
    visitor.send(json!({ "type": "send_image", "id": "image", "base64": PIXEL }));
    visitor.sees("You said").await;
    visitor.say("!bad What a numbat");
    visitor.say("tech: Is the quokka down?");
    visitor.sees("I'm asking").await;
    ana.is_asked().await;
    let traces = ["okapi", "pangolin", "IHDR", "numbat", "quokka"];
    assert_eq!(traces.map(|own| world.store_holds(own)), [true; 5]);

    visitor.say("/forget");
    let forgetting = async {
        loop {
            visitor.frame().await;
        }
    };
    let clean = until("clean files", async || {
        traces.iter().all(|own| !world.store_holds(own)).then_some(())
    });
    tokio::select! { () = forgetting => (), () = clean => () }
    assert_eq!(json_of(&world, &["stats", "--json"]).await["conversations"]["unhelpful"], 1);
}
