//! All that the runtime says to the model: its guidance, the teams' tools, and their results.

use handraise_xmpp::{
    MAX_TEXT,
    card::{Outcome, Relay, Reply, Taken, Urgency},
};
use serde_json::{Map, Value, json};

use crate::{
    notice,
    query::{Query, Question},
    settings::{Rules, Team},
};

pub(crate) const WAITING: &str =
    "Waiting: the team has been asked and has not answered yet. Do not ask again or guess.";
pub(crate) const EARLIER: &str = "[Earlier messages are not shown.]";
pub(crate) const CUT: &str = "[The rest is too long to show.]";
pub(crate) const ALREADY_ASKED: &str = "Not sent: this question is already waiting for an answer.";
pub(crate) const TOO_MANY_OPEN: &str = "Not sent: the user has too many open questions.";

const GUIDANCE: &str = "\
You can put a question to people with your tools. Ask when the user needs facts that you do not \
have, such as current, internal or account details, or needs a judgement or a decision, or wants \
a person. Do not ask what you can answer well yourself. Write one complete question that makes \
sense without the chat.
People's answers come only as tool results. Pass them on faithfully, and say what came from a \
person and what is your own. Never say that a person answered or confirmed anything unless a tool \
result shows it.";

pub(crate) fn system(rules: &Rules) -> String {
    let guidance = if rules.teams.is_empty() { "" } else { GUIDANCE };
    format!("{}\n\n{guidance}", rules.prompt.trim()).trim().to_owned()
}

pub(crate) fn tool(team: &Team) -> Value {
    let description = team.tool_description.clone().unwrap_or_else(|| {
        let scope = team.description.as_ref().map(|text| format!(" They know about: {text}"));
        format!("Ask a person on the {} team.{}", team.name, scope.unwrap_or_default())
    });
    json!({
        "type": "function",
        "function": {
            "name": team.tool_name,
            "description": description,
            "parameters": {
                "type": "object",
                "properties": {
                    "question": { "type": "string", "description": "The complete question." },
                    "context": { "type": "string", "description": "Facts from the chat that help to answer it." },
                    "urgency": { "type": "string", "enum": ["low", "normal", "high"] },
                },
                "required": ["question"],
            },
        },
    })
}

/// The arguments of a team's tool, or what to tell the model. Only the question can be at fault:
/// a person should not go unasked over an odd urgency.
pub(crate) fn question(arguments: &str) -> Result<Question, String> {
    let arguments: Map<String, Value> = serde_json::from_str(arguments).map_err(|error| {
        format!("Error: the arguments are not a JSON object ({error}). Try again.")
    })?;
    let field = |name| {
        let text = notice::unmarked(arguments.get(name)?.as_str()?);
        (!text.is_empty()).then_some(text)
    };
    let text =
        field("question").ok_or("Error: \"question\" must be a string with the question in it.")?;
    let context = field("context");
    if text.len() + context.as_ref().map_or(0, String::len) > MAX_TEXT {
        return Err("Error: the question and its context are over 64 KiB. Shorten them.".to_owned());
    }
    let urgency = match field("urgency").unwrap_or_default().to_lowercase().as_str() {
        "low" => Urgency::Low,
        "high" | "urgent" | "critical" => Urgency::High,
        _ => Urgency::Normal,
    };
    Ok(Question { text, context, urgency })
}

pub(crate) fn arguments(question: &str) -> String {
    json!({ "question": question }).to_string()
}

pub(crate) fn unknown_tool(name: &str, teams: &[Team]) -> String {
    let names: Vec<_> = teams.iter().map(|team| team.tool_name.as_str()).collect();
    format!("Error: there is no tool named {name:?}. The tools are: [{}].", names.join(", "))
}

/// The result of a call that a person replied to.
pub(crate) fn reply(query: &Query, reply: &Reply) -> String {
    let did = match reply.taken {
        Taken::Late => "answered late, after the question had been given up",
        Taken::Addition => "added to their answer",
        Taken::Correction => "corrected their answer",
        Taken::Answer | Taken::Unused => "answered",
    };
    let care = match query.relay {
        _ if reply.private => " (in private: use it, but do not repeat or reveal these words)",
        Relay::Verbatim => " (the user has been shown this)",
        Relay::Quote | Relay::Summary => "",
    };
    format!("{} of the {} team {did}{care}:\n{}", reply.by, query.team, reply.text)
}

/// The result of a call that no person answered.
pub(crate) fn unanswered(query: &Query) -> String {
    let team = &query.team;
    let carry_on = "Tell the user so, and help as far as you can by yourself. Do not ask again.";
    match query.outcome() {
        Some(Outcome::TimedOut) => {
            format!("Timed out: no person on the {team} team answered in time. {carry_on}")
        }
        Some(Outcome::Undeliverable) => {
            format!("Undeliverable: no person on the {team} team could be reached. {carry_on}")
        }
        _ => "Withdrawn: the question was taken back before anyone answered.".to_owned(),
    }
}
