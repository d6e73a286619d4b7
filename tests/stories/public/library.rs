//! The Rust library's handle and test kit.

use std::{fs, time::Duration};

use handraise::{Agent, Approval, Ask, Call, Output, Status, Tool, testing::Desk};
use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn a_program_asks_from_code_and_finds_its_answer_after_it_has_stopped_and_started_again() {
    let mut world = World::new().await;
    // Cargo sets this variable for every test.
    world.set_password("desk", env!("CARGO_PKG_NAME")).await;
    let server = format!(
        "[xmpp]\nserver = '{}'\nca_file = 'ejabberd/ca.pem'\n[agents.main]\nallow = ['uma@example.org']",
        world.address
    );
    fs::write(world.path("own.toml"), server).unwrap();
    let agent = |password| {
        Agent::new("desk@example.org", password)
            .team("tech", ["ana@example.org"])
            .config_file(world.path("own.toml"))
    };
    let refused = agent("CARGO_MANIFEST_DIR").start().await.err().unwrap().to_string();
    assert!(refused.contains("password"), "{refused}");

    let (running, mut ana) =
        (agent("CARGO_PKG_NAME").start().await.unwrap(), world.person("ana").await);
    let mut events = running.events();
    let form = json!({ "type": "object", "properties": { "seats": { "type": "integer" } } });
    let question = || Ask::new("tech", "How many seats?").form(form.clone()).key("order-7");
    tokio::select! {
        ticket = running.ask(question()) => panic!("{ticket:?}"),
        _ = ana.hears("How many seats?") => {}
    }
    assert_eq!(events.next().await.unwrap().kind, "opened");
    running.stop().await.unwrap();
    soon("the end of the events", async { while events.next().await.is_some() {} }).await;

    ana.answer("!ask For which plan?").await;
    let running = agent("CARGO_PKG_NAME").start().await.unwrap();
    let asked = soon("the follow-up", running.ask(question())).await.unwrap();
    assert_eq!((asked.status, asked.text.as_deref()), (Status::FollowUp, Some("For which plan?")));
    let expert = async {
        ana.hears("> Pro").await;
        ana.answer("seats=3").await;
        ana.hears("> DROP TABLE a").await;
        ana.answer("!edit DROP TABLE b").await;
    };
    let program = async {
        assert_eq!(running.reply(&asked, "Pro").await.unwrap().data, Some(json!({ "seats": 3 })));
        running.request_approval(Ask::new("tech", "Drop it?"), "DROP TABLE a").await.unwrap()
    };
    let (decided, ()) = soon("the decision", async { tokio::join!(program, expert) }).await;
    assert_eq!((decided.status, decided.text.as_deref()), (Status::Modified, Some("DROP TABLE b")));
    assert!(
        running.ask(Ask::new("nobody", "?")).await.unwrap_err().to_string().contains("no team")
    );
    running.stop().await.unwrap();
}

#[tokio::test]
async fn the_test_kit_plays_a_tool_that_asks_through_a_restart_and_an_approval_that_times_out() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Nothing {}

    let quote = Tool::new("quote", "Make a quote", |_: Nothing, call: Call| async move {
        let form = json!({ "type": "object", "properties": { "price": { "type": "number" } } });
        Ok(match call.answer {
            Some(answer) => Output::from(format!("{} for {}", answer.text, call.user)),
            None => Ask::new("sales", "What does it cost?").form(form).into(),
        })
    });
    let wipe = Tool::new("wipe", "Wipe it", |_: Nothing, _| async { Ok("Wiped.".to_owned()) });
    let agent = Agent::new("desk@example.org", "NOT_SET").team("sales", ["sam@example.org"]);
    let mut desk =
        Desk::new(agent.tool(quote).tool(wipe.approval(Approval::by("sales")))).await.unwrap();

    desk.model_will_call("quote", json!({}));
    desk.say("uma@example.org", "A quote, please").await.unwrap();
    assert!(desk.messages("sam@example.org")[0].contains("What does it cost?"));
    desk.restart().await.unwrap();
    desk.model_will_say("Here it is.");
    desk.say("sam@example.org", "price=9.5").await.unwrap();
    assert!(desk.tool_results()[0].contains(r#"{"price":9.5} for uma@example.org"#));
    assert!(desk.messages("uma@example.org").concat().contains("Here it is."));

    desk.model_will_call("wipe", json!({}));
    desk.say("uma@example.org", "Wipe it").await.unwrap();
    desk.wait(Duration::from_hours(25)).await.unwrap();
    let told = desk.messages("uma@example.org").concat();
    assert!(told.contains("Nobody decided") && !told.contains("Wiped."), "{told}");
}
