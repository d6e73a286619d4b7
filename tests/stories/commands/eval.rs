//! `handraise eval`, with no XMPP server.

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;

async fn desk() -> World {
    let mut world = World::without_server(&[]).await;
    fs::create_dir(world.path("handbook")).unwrap();
    fs::write(world.path("handbook/returns.md"), "# Returns\nA refund takes five days.").unwrap();
    fs::write(world.path("prompt.txt"), "\u{feff}Be brief.\r\nBe kind.").unwrap();
    world.set("documents.handbook", "path = 'handbook'");
    world.set("teams.tech", "hours = 'Sun 03:00-03:01'\ntime_zone = 'UTC'");
    world.set("tools.deploy", "description = 'Deploy'\nparameters = { type = 'object' }\ncommand = ['touch', 'ran']\napproval = { by = 'tech' }");
    world.set(
        "agents.desk",
        "documents = ['handbook']\ntools = ['deploy']\nprompt_file = 'prompt.txt'",
    );
    world.config = world.config.replace("HANDRAISE_PASSWORD", "NOT_SET");
    world
}

async fn eval(world: &World, cases: &[Value], flags: &[&str]) -> (Option<i32>, String) {
    let lines: String = cases.iter().map(|case| format!("{case}\r\n\r\n")).collect();
    fs::write(world.path("cases.jsonl"), format!("\u{feff}{lines}")).unwrap();
    world.spawn(&[&["eval", "cases.jsonl"], flags].concat()).exit().await
}

fn report(output: &str) -> Value {
    output.lines().find(|line| line.starts_with('{')).expect(output).parse().unwrap()
}

#[tokio::test]
async fn cases_script_tools_and_experts_and_nothing_is_run_or_stored() {
    let world = desk().await;
    world.model.will_call(&[("search_handbook", json!({ "query": "refund" }))]);
    world.model.will_say("Five days [1].");
    let cases = [
        json!({ "name": "cites", "say": ["Refund?"], "expect": { "cites": "returns.md", "asks": false, "contains": ["FIVE days"] } }),
        json!({ "name": "asks", "say": ["Hi", "tech: Down?"], "experts": { "tech": "Until noon." }, "expect": { "asks": "tech", "contains": ["I hear: Until noon."] } }),
        json!({ "name": "calls", "say": ["deploy: {}"], "tools": { "deploy": "It is live." }, "expect": { "calls": "deploy", "contains": ["It is live."], "lacks": ["noon"] } }),
    ];
    let (exit, output) = eval(&world, &cases, &["--jobs", "1"]).await;
    assert!(
        exit == Some(0) && output.contains("[3/3] pass") && output.contains("3 of 3"),
        "{output}"
    );
    assert!(!world.path("ran").exists() && !world.path("handraise.db").exists());
    let prompt = world.model.script().last_request["messages"][0]["content"].clone();
    assert!(prompt.as_str().unwrap().starts_with("Be brief.\nBe kind."), "{prompt}");
}

#[tokio::test]
async fn it_uses_the_saved_answers_and_names_each_way_that_a_case_fails() {
    let world = desk().await;
    fs::write(world.path("faq.csv"), "question,answer\nIs the VPN down?,It never is.").unwrap();
    world.spawn(&["answers", "import", "faq.csv", "--team", "tech"]).exit().await;
    let wrong = json!({ "asks": "sales", "calls": "deploy", "cites": "returns.md", "contains": ["x<y"], "lacks": ["Hi"] });
    let cases = [
        json!({ "name": "saved", "say": ["tech: Is the VPN down?"], "expect": { "asks": false, "contains": ["It never is."] } }),
        json!({ "name": "<wrong>", "say": ["Hi"], "expect": wrong }),
    ];
    let (exit, output) = eval(&world, &cases, &["--json", "--junit", "junit.xml"]).await;
    let report = report(&output);
    assert_eq!(
        (exit, &report["passed"], &report["cases"][0]["passed"]),
        (Some(1), &json!(1), &json!(true)),
        "{output}"
    );
    let failures = json!([
        "it asked nobody, and not sales",
        "it did not call deploy",
        "it did not cite returns.md",
        "no reply has \"x<y\"",
        "a reply has \"Hi\""
    ]);
    assert_eq!(report["cases"][1]["runs"][0]["failures"], failures);
    let xpath = "concat(/testsuite/@tests, /testsuite/@failures, //testcase[failure]/@name)";
    let read = std::process::Command::new("xmllint")
        .args(["--xpath", xpath])
        .arg(world.path("junit.xml"))
        .output();
    assert_eq!(String::from_utf8(read.unwrap().stdout).unwrap().trim(), "21<wrong>");
}

#[tokio::test]
async fn repeats_show_a_flaky_case_a_failing_model_passes_nothing_and_two_configs_stand_side_by_side()
 {
    let world = desk().await;
    let screen = "[screens.all]\npattern = 'Hi'\naction = 'block'";
    let other = world
        .config
        .replace("[agents.desk]", &format!("{screen}\n[agents.desk]\nscreens = ['all']"));
    fs::write(world.path("other.toml"), other).unwrap();
    let cases =
        [json!({ "name": "greets", "say": ["Hi"], "expect": { "contains": ["You said"] } })];
    world.model.will_say("Go away.");
    let (exit, output) = eval(&world, &cases, &["--repeat", "3", "--compare", "other.toml"]).await;
    let row = output.lines().find(|line| line.starts_with("FLAKY")).expect(&output);
    assert_eq!(
        (exit, row.split_whitespace().collect::<Vec<_>>()),
        (Some(1), vec!["FLAKY", "2/3", "FAIL", "greets"])
    );

    world.model.script().faults.push_back(Fault::Status(400));
    let (exit, output) =
        eval(&world, &[json!({ "name": "a", "say": ["Hi"], "expect": { "asks": false } })], &[])
            .await;
    assert!(exit == Some(1) && output.contains("the model failed"), "{output}");

    (0..9).for_each(|_| world.model.will_call(&[("made_up", json!({}))]));
    let (exit, output) =
        eval(&world, &[json!({ "name": "a", "say": ["Hi"], "expect": { "lacks": ["x"] } })], &[])
            .await;
    assert!(exit == Some(1) && output.contains("the model failed"), "{output}");
}

#[tokio::test]
async fn each_bad_line_is_named_by_its_number_before_anything_is_played() {
    let world = desk().await;
    let case = |name, expect| json!({ "name": name, "say": ["Hi"], "expect": expect });
    let cases = [
        case("a", json!({ "asks": false })),
        case("b", json!({ "ask": "tech" })),
        case("a", json!({ "asks": false })),
        case("c", json!({})),
    ];
    let (exit, output) = eval(&world, &cases, &[]).await;
    for part in [
        "cases.jsonl:3: unknown field `ask`",
        "cases.jsonl:5: line 1 has the same name",
        "cases.jsonl:7: `expect` is empty",
    ] {
        assert!(exit == Some(2) && output.contains(part), "{output}");
    }
    let (exit, output) = eval(&world, &[case("a", json!({ "asks": "sails" }))], &[]).await;
    assert!(
        exit == Some(2) && output.contains("cases.jsonl:1: the agent has no team \"sails\""),
        "{output}"
    );
    assert_eq!(world.model.script().calls, 0);
}

#[tokio::test]
async fn the_examples_twenty_cases_can_be_played_against_both_of_its_configs() {
    let mut world = World::without_server(&[]).await;
    let mut copy = std::process::Command::new("cp");
    copy.args(["-r", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/quality/.")]);
    assert!(copy.arg(world.folder.path()).status().unwrap().success());
    let [own, worse] = ["handraise.toml", "worse.toml"].map(|name| {
        fs::read_to_string(world.path(name))
            .unwrap()
            .replace("http://127.0.0.1:11434/v1", &world.model.url)
    });
    fs::write(world.path("worse.toml"), worse).unwrap();
    world.config = own;
    let (_, output) =
        world.spawn(&["eval", "cases.jsonl", "--compare", "worse.toml", "--json"]).exit().await;
    assert_eq!(report(&output)["compared"]["cases"].as_array().unwrap().len(), 20);
}
