//! The tools that an MCP host is offered.

use handraise_protocol::ticket::TeamTool;
use rmcp::model::{Tool, object};
use serde_json::{Value, json};

pub(super) const APPROVE: &str = "request_approval";
pub(super) const COLLECT: &str = "collect_answer";
pub(super) const WITHDRAW: &str = "withdraw_request";
pub(super) const REPLY: &str = "answer_follow_up";
pub(super) const FIND_SAVED: &str = "find_saved_answers";
pub(super) const KEY: &str = "idempotency_key";

fn text(description: &str) -> Value {
    json!({ "type": "string", "description": description })
}

fn tool(name: &str, description: &str, properties: Value, required: &[&str]) -> Tool {
    let schema = json!({ "type": "object", "properties": properties, "required": required });
    Tool::new(name.to_owned(), description.to_owned(), object(schema))
}

pub(super) fn all(teams: Vec<TeamTool>) -> Vec<Tool> {
    let team =
        json!({ "type": "string", "enum": teams.iter().map(|own| &own.team).collect::<Vec<_>>() });
    let ticket = text("From an earlier result.");
    let key = text(
        "Any unique text. If the call fails, repeat it with the same key, and people are asked only once.",
    );
    let approval = json!({
        "team": team,
        "question": text("One short question, such as: Drop the old orders table?"),
        "action": text("Exactly what you would do: the command, or the change."),
        "reason": text("Why it is needed."),
        "urgency": { "type": "string", "enum": ["low", "normal", "high"] },
        KEY: key,
    });
    let own = [
        tool(
            APPROVE,
            "Have a person on a team approve an action. Do it only if the status is approved, or as they changed it if it is modified.",
            approval,
            &["team", "question", "action"],
        ),
        tool(
            COLLECT,
            "Wait for the outcome of an earlier question or approval.",
            json!({ "ticket": ticket }),
            &["ticket"],
        ),
        tool(
            WITHDRAW,
            "Withdraw a question or an approval that you no longer need.",
            json!({ "ticket": ticket }),
            &["ticket"],
        ),
        tool(
            REPLY,
            "Answer the follow_up on a ticket, which is an expert's question to you, and wait again.",
            json!({ "ticket": ticket, "follow_up": text("The id of the follow_up."), "text": text("Your answer.") }),
            &["ticket", "follow_up", "text"],
        ),
        tool(
            FIND_SAVED,
            "Look for answers that a team has saved, without interrupting anyone. Use one only if it truly answers your question.",
            json!({ "team": team, "question": text("The complete question.") }),
            &["team", "question"],
        ),
    ];
    let asking = teams.into_iter().map(|TeamTool { tool, description, mut parameters, .. }| {
        parameters["properties"][KEY] = key.clone();
        Tool::new(tool, description, object(parameters))
    });
    asking.chain(own).collect()
}
