//! Describes the tools that the model is offered, and parses the arguments of the built-in ones.

use handraise_protocol::card::{Recommendation, Urgency};
use handraise_protocol::document::Search;
use handraise_protocol::ticket::TeamTool;
use serde_json::{Value, json};

use super::transcript::{Call, Turn};
use crate::query::form::Form;
use crate::query::kind::{QueryKind, Question};
use crate::rules::Rules;
use crate::rules::library::Library;
use crate::rules::team::Team;
use crate::rules::tool::{Arguments, Tool};
use crate::rules::workflow::INPUT;
use crate::text::{numbers, unmarked};

pub const WITHDRAW: &str = "withdraw_request";
pub const USE_SAVED: &str = "use_saved_answer";
pub const REMEMBER: &str = "remember_about_user";
pub const NOTE: &str = "note";
/// The names of the built-in tools, which no tool in the config may have.
pub const OWN_TOOLS: [&str; 3] = ["ask_user", WITHDRAW, USE_SAVED];
/// Extra arguments that the model gives a guarded tool. Only the approver sees them.
pub const REASON: &str = "_reason";
pub const CONFIDENCE: &str = "_confidence";
/// The argument with a form's schema, as an object or as its JSON.
const FORM: &str = "form";
/// The argument of a library's tool, and how many calls of such tools one turn may make.
pub const QUERY: &str = "query";
pub const MAX_SEARCHES: usize = 8;

pub fn tools(rules: &Rules) -> Vec<Value> {
    let teams = rules.teams.iter().map(|team| function(team_tool(team, rules.decisions)));
    let user = rules.asks_user().then(|| {
        let description = "Have the user pick an option, or correct or comment on a draft. For a simple question, just reply.";
        named(&Team::user().tool_name, description, asking(true))
    });
    let workflows = rules.workflows.iter().map(|workflow| {
        let input = json!({ INPUT: { "type": "string", "description": "What it is to work on." } });
        let description = format!("Start this workflow: {}", workflow.description);
        named(&workflow.name, &description, json!({ "type": "object", "properties": input }))
    });
    let can_wait = rules.tools.iter().any(|tool| tool.guard.is_some())
        || rules.decisions && !rules.teams.is_empty();
    let withdraw = can_wait.then(|| {
        let tool = json!({ "tool": { "type": "string", "description": "The tool that you called. Leave it out to withdraw all." } });
        let description = "Withdraw your requests that are still waiting for a person, when the user no longer wants them.";
        named(WITHDRAW, description, json!({ "type": "object", "properties": tool }))
    });
    let (libraries, tools) =
        (rules.libraries.iter().map(library_tool), rules.tools.iter().map(own));
    let remember = rules.remembers.then(|| {
        let note = json!({ NOTE: { "type": "string", "description": "One short sentence." } });
        let description = "Keep a lasting fact about this user for later conversations, such as their plan or their device. Never keep a secret.";
        named(REMEMBER, description, json!({ "type": "object", "properties": note, "required": [NOTE] }))
    });
    libraries
        .chain(teams)
        .chain(user)
        .chain(tools)
        .chain(workflows)
        .chain(withdraw)
        .chain(remember)
        .collect()
}

fn library_tool(Library { name, description, tool_name }: &Library) -> Value {
    let scope = description.as_ref().map(|text| format!(" They cover: {text}"));
    let description = format!("Search the {name} documents.{}", scope.unwrap_or_default());
    let query = json!({ QUERY: { "type": "string", "description": "A complete question, or its key words." } });
    named(
        tool_name,
        &description,
        json!({ "type": "object", "properties": query, "required": [QUERY] }),
    )
}

/// The searches that a turn's calls ask for, with no passages yet.
pub fn searches(libraries: &[Library], turn: &Turn) -> Vec<Search> {
    let searches = turn.calls.iter().filter_map(|call| {
        let library = libraries.iter().find(|library| library.tool_name == call.name)?;
        Some(Search::new(&library.name, &search_text(&parse(&call.arguments).ok()?).ok()?))
    });
    searches.take(MAX_SEARCHES).collect()
}

/// Reads the arguments of a library's tool. Small models often give it those of a team's.
pub fn search_text(arguments: &Arguments) -> Result<String, String> {
    let text = arguments.get(QUERY).or(arguments.get("question")).and_then(Value::as_str);
    let text = text.map(unmarked).filter(|text| !text.is_empty());
    text.ok_or_else(|| format!("{QUERY:?} must be a string with what to search for"))
}

pub fn use_saved() -> Value {
    let id = json!({ "id": { "type": "string", "description": "The id of the saved answer." } });
    let description =
        "Use one of the saved answers that you were just shown, if it truly answers the question.";
    named(USE_SAVED, description, json!({ "type": "object", "properties": id, "required": ["id"] }))
}

/// The questions that a turn's calls would put to people.
pub fn questions(turn: &Turn) -> Vec<String> {
    let asked = turn.calls.iter().filter_map(|call| question(&parse(&call.arguments).ok()?).ok());
    asked.filter(|question| question.is_plain()).map(|question| question.text).take(8).collect()
}

/// Whether a team, a library, a tool, a workflow or the runtime already has a tool of this name.
pub fn is_taken(rules: &Rules, name: &str) -> bool {
    OWN_TOOLS.contains(&name)
        || rules.remembers && name == REMEMBER
        || rules.tool(name).is_some()
        || rules.teams.iter().any(|team| team.tool_name == name)
        || rules.libraries.iter().any(|library| library.tool_name == name)
        || rules.workflows.iter().any(|workflow| workflow.name == name)
}

/// The turn's text and its notes, which the user can list.
pub fn readable_by_user(turn: &Turn) -> String {
    let note = |call: &Call| {
        let arguments: Value = serde_json::from_str(&call.arguments).ok()?;
        Some(format!("\n{}", arguments.get(NOTE)?.as_str()?))
    };
    let notes = turn.calls.iter().filter(|call| call.name == REMEMBER).filter_map(note);
    notes.fold(turn.text.clone(), |text, note| text + &note)
}

pub fn names(rules: &Rules) -> Vec<String> {
    tools(rules)
        .iter()
        .filter_map(|tool| Some(tool["function"]["name"].as_str()?.to_owned()))
        .collect()
}

pub fn team_tool(team: &Team, decisions: bool) -> TeamTool {
    let scope = team.description.as_ref().map(|text| format!(" They know about: {text}"));
    let default = format!("Ask a person on the {} team.{}", team.name, scope.unwrap_or_default());
    TeamTool {
        team: team.name.clone(),
        tool: team.tool_name.clone(),
        description: team.tool_description.clone().unwrap_or(default),
        parameters: asking(decisions),
    }
}

/// A team's tool for a program, which may ask for any kind of query.
pub fn team_tool_for_a_program(team: &Team) -> TeamTool {
    let mut tool = team_tool(team, true);
    tool.parameters["properties"][FORM]["type"] = "object".into();
    tool
}

pub fn function(TeamTool { tool, description, parameters, .. }: TeamTool) -> Value {
    named(&tool, &description, parameters)
}

fn named(name: &str, description: &str, parameters: Value) -> Value {
    json!({ "type": "function", "function": { "name": name, "description": description, "parameters": parameters } })
}

fn asking(decisions: bool) -> Value {
    let text = |description| json!({ "type": "string", "description": description });
    let mut properties = json!({
        "question": text("The complete question."),
        "context": text("Facts from the chat that help to answer it."),
        "urgency": { "type": "string", "enum": ["low", "normal", "high"] },
    });
    if decisions {
        properties["options"] = json!({ "type": "array", "items": { "type": "string" }, "description": "Choices to pick one from." });
        properties["draft"] = text("A text of yours to be corrected or commented on.");
        properties["wants"] = json!({ "type": "string", "enum": QueryKind::WANTS, "description": "What is wanted for the draft." });
        // Some servers refuse an object whose properties are not listed.
        properties[FORM] =
            text("A JSON Schema of an object, if the answer must have certain fields.");
        properties["recommendation"] = text("What you would answer or pick.");
        properties["reason"] = text("Why you recommend that.");
    }
    json!({ "type": "object", "properties": properties, "required": ["question"] })
}

fn own(tool: &Tool) -> Value {
    let mut parameters = tool.schema.json().clone();
    complete(&mut parameters);
    if let Some(guard) = &tool.guard {
        parameters["properties"][REASON] = json!({ "type": "string", "description": "Why this is needed, for whoever must approve it." });
        if guard.confidence.is_some() {
            parameters["properties"][CONFIDENCE] = json!({ "type": "number", "description": "From 0 to 1: how sure you are that this call is right." });
        }
    }
    named(&tool.name, &tool.description, parameters)
}

/// Gives every object `properties` and every array `items`. That changes no schema's meaning, and
/// some servers refuse the whole request without them.
fn complete(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    for (kind, keyword) in [("object", "properties"), ("array", "items")] {
        let kinds = keywords.get("type").unwrap_or(&Value::Null);
        let applies =
            kinds == kind || kinds.as_array().is_some_and(|all| all.contains(&kind.into()));
        if applies && keywords.get(keyword).is_none_or(|value| value == true) {
            keywords.insert(keyword.to_owned(), json!({}));
        }
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            // These hold data, which may look like a schema.
            ("const" | "default" | "enum" | "examples", _) => {}
            (
                "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions",
                Value::Object(named),
            ) => named.values_mut().for_each(complete),
            (_, Value::Array(schemas)) => schemas.iter_mut().for_each(complete),
            (_, schema) => complete(schema),
        }
    }
}

/// Some models write nothing at all for a call with no arguments.
pub fn parse(arguments: &str) -> Result<Arguments, String> {
    match arguments.trim() {
        "" | "null" => Ok(Arguments::new()),
        json => serde_json::from_str(json)
            .map_err(|error| format!("the arguments are not a JSON object ({error})")),
    }
}

pub fn one_argument(name: &str, value: &str) -> String {
    json!({ name: value }).to_string()
}

/// Reads the question from the arguments of a tool that asks people, or says what is wrong with them.
/// An invalid urgency does not stop the question from being asked.
pub fn question(arguments: &Arguments) -> Result<Question, String> {
    let text_of = |value: &Value| {
        let text = value.as_str().map_or_else(|| value.to_string(), unmarked);
        (!text.is_empty() && (value.is_string() || value.is_number())).then_some(text)
    };
    let field = |name| arguments.get(name).filter(|value| value.is_string()).and_then(text_of);
    let listed = arguments.get("options").and_then(Value::as_array).into_iter().flatten();
    let options: Vec<_> =
        listed.filter_map(text_of).map(|option| option.replace('\n', " ")).collect();
    let draft = field("draft");
    let recommendation = field("recommendation").map(|text| Recommendation {
        text: numbers::option(&options, &text).cloned().unwrap_or(text),
        reason: field("reason"),
    });
    let question = Question {
        kind: QueryKind::asked_with(
            form(arguments)?,
            options,
            draft.is_some(),
            field("wants").as_deref(),
        )?,
        text: field("question").ok_or("\"question\" must be a string with the question in it")?,
        context: field("context"),
        urgency: match field("urgency").unwrap_or_default().to_lowercase().as_str() {
            "low" => Urgency::Low,
            "high" | "urgent" | "critical" => Urgency::High,
            _ => Urgency::Normal,
        },
        draft,
        recommendation,
        for_person: false,
    };
    if question.fits() {
        Ok(question)
    } else {
        Err("the question and all that goes with it are over 64 KiB".to_owned())
    }
}

fn form(arguments: &Arguments) -> Result<Option<Form>, String> {
    let schema = match arguments.get(FORM) {
        None | Some(Value::Null) => return Ok(None),
        Some(Value::String(json)) if json.trim().is_empty() => return Ok(None),
        Some(Value::String(json)) => json.parse().map_err(|_| "it is not JSON".to_owned()),
        Some(schema) => Ok(schema.clone()),
    };
    let form = schema.and_then(Form::new);
    form.map(Some).map_err(|why| format!("{FORM:?} must be a JSON Schema of an object, and {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn schemas_are_completed_at_every_depth_and_their_data_is_left_alone() {
        let mut schema = json!({
            "type": "object",
            "properties": {
                "default": { "type": ["array", "null"] },
                "type": { "anyOf": [{ "type": "array", "items": { "type": "object" } }] },
            },
            "$defs": { "any": { "type": "object", "default": { "type": "array" } } },
        });
        let mut expected = schema.clone();
        expected["properties"]["default"]["items"] = json!({});
        expected["properties"]["type"]["anyOf"][0]["items"]["properties"] = json!({});
        expected["$defs"]["any"]["properties"] = json!({});
        complete(&mut schema);
        assert_eq!(schema, expected);
    }
}
