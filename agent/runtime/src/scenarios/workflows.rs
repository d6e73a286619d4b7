//! Workflows: steps in order, gates, revisions and restarts.

use handraise_core::conversation::tool_runs::ToolResult;
use handraise_core::rules::guard::Guard;
use handraise_core::rules::workflow::{Argument, Gate, Step, Work, Workflow};
use handraise_core::text::template::Template;
use handraise_protocol::card::Kind;
use insta::assert_snapshot;
use serde_json::json;

use super::story::*;

fn text(text: &str) -> Template {
    Template::new(text, &["input", "name"]).unwrap()
}

/// The model names a release, Sam reviews the name, and it is deployed.
fn release(change: impl FnOnce(&mut Gate), guard: Option<Guard>) -> Story {
    let by = Guard::by(Team::new("sales", vec![jid(SAM)]));
    let mut gate = Gate {
        question: text("A good name for {input}?"),
        kind: Kind::Approval,
        options: Vec::new(),
        guard: by,
        reviews: Some(0),
        revisions: 1,
        recommend: false,
    };
    change(&mut gate);
    let arguments = [
        ("release".to_owned(), Argument::Text(text("{name}"))),
        ("environment".to_owned(), Argument::Fixed(json!("prod"))),
    ];
    let steps = [
        ("name", Work::Model(text("Name a release about {input}."))),
        ("review", Work::Gate(gate)),
        ("ship", Work::Tool { tool: deploy(guard), arguments: arguments.into() }),
    ];
    let steps = steps.map(|(name, work)| Step { name: name.to_owned(), work }).into();
    Story::with(|desk| {
        desk.rules.workflows =
            vec![Workflow { name: "release".to_owned(), description: "Ship it".to_owned(), steps }]
    })
}

fn at_review(desk: &mut Story) {
    desk.writes(UMA, "/run release speed");
    assert_eq!(desk.model_writes("Snail"), "Name a release about speed.");
}

#[test]
fn a_workflow_goes_back_for_a_revision_and_resumes_at_its_step_after_each_restart() {
    let mut desk = release(|gate| gate.recommend = true, None);
    at_review(&mut desk);
    desk.restart();
    assert_says(
        &desk.model_writes("**Reject**\nSnails are slow."),
        "A good name for speed?\n\nSnail",
    );
    desk.writes(UMA, "/status");
    desk.restart();
    desk.writes(SAM, "No, pick a fast animal");
    desk.restart();
    assert_says(&desk.model_writes("Hare"), "Snail\n\nA reviewer said:\npick a fast animal");
    desk.task_ends(ToolResult::Failed("the model is down".to_owned()));
    let code = desk.open(UMA)[0];
    desk.answers(SAM, code, "yes");
    desk.tool_returns("Shipped.");
    assert_eq!(desk.runs_of("deploy"), [json!({ "release": "Hare", "environment": "prod" })]);
    assert!(!desk.is_thinking(UMA));
    assert_snapshot!(desk.page(&[UMA, SAM]));
}

#[test]
fn a_rejection_stops_it_if_it_has_no_feedback_or_the_revisions_are_used_up() {
    for replies in [&["no"][..], &["no, faster", "no, faster still"]] {
        let mut desk = release(|_| (), None);
        at_review(&mut desk);
        for (round, reply) in replies.iter().enumerate() {
            if round > 0 {
                desk.model_writes("Hare");
            }
            let code = desk.open(UMA)[0];
            desk.answers(SAM, code, reply);
        }
        desk.assert_told(
            UMA,
            "The workflow release stopped at review: its query ended as rejected.",
        );
        assert!(desk.tasks.is_empty() && desk.ran.is_empty());
    }
}

#[test]
fn an_edit_or_a_correction_at_a_gate_is_what_later_steps_get() {
    for (kind, reply) in [(Kind::Approval, "/edit Cheetah"), (Kind::Correction, "Cheetah")] {
        let mut desk = release(|gate| gate.kind = kind, None);
        at_review(&mut desk);
        desk.writes(SAM, reply);
        assert_eq!(desk.runs_of("deploy")[0]["release"], "Cheetah");
    }
}

#[test]
fn the_model_can_start_one_but_cannot_call_its_tool_and_a_guard_holds_inside_it() {
    let mut desk = release(|_| (), Some(Guard::by(Team::user())));
    desk.deploys(UMA, "prod");
    assert_says(&desk.model_sees(UMA, "tool")[0], "there is no tool named \"deploy\"");
    desk.model_calls(UMA, &[("release", r#"{"input": "speed"}"#)]);
    desk.model_writes("Hare");
    desk.writes(SAM, "yes");
    assert!(desk.ran.is_empty());
    desk.writes(UMA, "yes");
    desk.tool_returns("Shipped.");
    assert_says(&desk.model_sees(UMA, "tool")[1], "has finished.\nShipped.");
}

#[test]
fn a_step_waits_out_a_model_that_is_down() {
    let mut desk = release(|_| (), None);
    desk.writes(UMA, "/run release speed");
    desk.task_ends(ToolResult::Failed("down".to_owned()));
    desk.assert_told(UMA, "the workflow release waits");
    desk.restart();
    desk.wait(minutes(5));
    desk.model_writes("Hare");
    desk.assert_told(SAM, "> Hare");
}

#[test]
fn a_workflow_that_is_cancelled_changed_or_removed_goes_no_further() {
    let changes: [fn(&mut Story); 3] = [
        |desk| drop(desk.writes(UMA, "/cancel")),
        |desk| desk.rules.workflows[0].steps.swap(1, 2),
        |desk| desk.rules.workflows.clear(),
    ];
    for change in changes {
        let mut desk = release(|_| (), None);
        at_review(&mut desk);
        let code = desk.open(UMA)[0];
        change(&mut desk);
        desk.restart();
        desk.answers(SAM, code, "yes");
        assert_says(&desk.reads(UMA).concat(), "The workflow release stopped");
        assert!(desk.ran.is_empty());
    }
}

#[test]
fn the_model_can_withdraw_a_workflow_that_it_started() {
    let mut desk = release(|_| (), None);
    desk.writes(UMA, "Ship it");
    desk.model_calls(UMA, &[("release", "{}")]);
    desk.model_writes("Hare");
    let code = desk.open(UMA)[0];
    desk.writes(UMA, "Never mind");
    desk.model_calls(UMA, &[("withdraw_request", "{}")]);
    desk.answers(SAM, code, "yes");
    assert!(desk.ran.is_empty() && desk.open(UMA).is_empty());
}

#[test]
fn a_tool_that_is_running_when_its_workflow_is_cancelled_is_reported_and_asks_nobody() {
    let mut desk = release(|_| (), None);
    at_review(&mut desk);
    desk.writes(SAM, "yes");
    desk.writes(UMA, "/cancel");
    desk.assert_told(UMA, "deploy is running already");
    let ask = json!({ "question": "Go on?" }).as_object().unwrap().clone();
    desk.task_ends(ToolResult::Asks { ask, state: json!(null) });
    desk.assert_told(UMA, "The tool deploy failed.");
    assert!(desk.open(UMA).is_empty());
}

#[test]
fn a_workflow_is_no_way_round_the_review_of_replies() {
    let mut desk = release(|_| (), None);
    desk.rules.workflows[0].steps.truncate(1);
    desk.rules.review = Some(Guard::by(ops()));
    desk.restart();
    at_review(&mut desk);
    desk.assert_not_told(UMA, "Snail");
    desk.assert_told(ANA, "> Snail");
}

#[test]
fn a_bare_refusal_is_no_corrected_text_for_a_workflow_to_go_on_with() {
    let mut desk = release(|gate| gate.kind = Kind::Correction, None);
    at_review(&mut desk);
    let code = desk.open(UMA)[0];
    desk.answers(SAM, code, "No");
    desk.assert_told(SAM, "Reply with the corrected text");
    desk.answers(SAM, code, "No Snail");
    assert_eq!(desk.runs_of("deploy"), [json!({ "release": "No Snail", "environment": "prod" })]);
}
