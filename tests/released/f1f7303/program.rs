//! A program written against the release's library. It uses every public item.

use std::{path::PathBuf, time::Duration};

use handraise::{Agent, Answer, Approval, Ask, Call, Error, Output, Tool};
use serde_json::{Value, json};

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    order: u32,
    euros: u32,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Letter {
    text: String,
}

async fn refund(Refund { order, euros }: Refund, call: Call) -> Result<String, Failure> {
    let (id, user): (String, String) = (call.id, call.user);
    if euros == 0 {
        return Err("there is nothing to refund".into());
    }
    println!("refund ran as call {id}");
    Ok(format!("Refunded {euros} euros of order {order} to {user}."))
}

/// Has a team correct the letter, and then the user choose how it is sent.
async fn send_letter(letter: Letter, call: Call) -> Result<Output, Failure> {
    println!("send_letter ran with {:?}", call.clone());
    let answer: Option<Answer> = call.answer;
    let Some(Answer { text, by, state, .. }) = answer else {
        let ask = Ask::new("finance", "Is this letter right?").draft(&letter.text);
        return Ok(ask.state(json!({ "call": call.id })).into());
    };
    let (text, by, state): (String, String, Value) = (text, by, state);
    if state["call"] == call.id.as_str() {
        let ask = Ask::new("user", "How shall I send it?").options(["post", "courier"]);
        return Ok(Output::from(ask.state(format!("{text} (checked by {by})"))));
    }
    let letter = state.as_str().ok_or("the state is lost")?;
    Ok(Output::from(format!("Sent by {text} for {by}: {letter}")))
}

pub async fn run(config: PathBuf, console: &str) -> Result<(), Error> {
    let approval: Approval = Approval::by("finance")
        .quorum(2_u32)
        .when("args.euros > 100")
        .timeout(Duration::from_secs(2 * 60 * 60))
        .template("Refund order {order}?");
    let refund: Tool = Tool::new("refund", "Refund an order", refund)
        .approval(approval)
        .timeout(Duration::from_secs(30))
        .idempotent();
    let agent: Agent = Agent::new("desk@example.org", "HANDRAISE_PASSWORD")
        .model("scripted")
        .prompt("You work for a bicycle shop.")
        .team("finance", ["ana@example.org", "sam@example.org"])
        .team("tech", vec!["ana@example.org"])
        .tool(refund)
        .tool(Tool::new("send_letter", "Send a letter", send_letter))
        .console(console)
        .config_file("replaced by the next line")
        .config_file(config);
    agent.run().await
}

/// The traits that other programs may rely on.
const _: () = {
    const fn is_an_error<T: std::error::Error + Send + Sync + 'static>() {}
    const fn is_plain_data<T: Clone + std::fmt::Debug + Send + Sync + 'static>() {}
    const fn crosses_threads<T: Send + Sync + 'static>() {}
    is_an_error::<Error>();
    is_plain_data::<Call>();
    is_plain_data::<Answer>();
    crosses_threads::<(Agent, Tool, Approval, Ask, Output)>();
};
