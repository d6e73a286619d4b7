//! The doctor's trial of a model. Given an agent's real tools, the model is asked something that
//! only a team can know, and is then shown its own call again.

use std::sync::Arc;

use handraise_core::model::context::ModelContext;
use handraise_core::model::transcript::{Ending, Entry};
use handraise_core::model::{prompt, tools};
use handraise_core::rules::team::Team;
use serde_json::Value;

use super::dialect::{Prompt, Tools};
use super::provider::{NO_TOOL_PARSER, Provider};
use super::reply::Usage;
use crate::ModelSettings;

pub(crate) async fn try_tool_calling(
    settings: &ModelSettings,
    real_tools: &[Value],
) -> Result<String, String> {
    let provider =
        Provider::new(settings.clone(), Arc::default()).map_err(|error| error.to_string())?;
    let team = Team {
        description: Some("Outages of our VPN".to_owned()),
        ..Team::new("tech", Vec::new())
    };
    let mut tools = real_tools.to_vec();
    if !tools.iter().any(|tool| tool["function"]["name"] == *team.tool_name) {
        tools.insert(0, tools::function(tools::team_tool(&team, false)));
    }
    let tools = Tools::new(&tools);
    let call = async |context: &ModelContext| {
        let (system, tools) = (prompt::GUIDANCE, tools.as_ref());
        let prompt = Prompt { system, context, tools, may_be_shortened: false };
        let (result, took) = provider.call(prompt, false, &mut Usage::default()).await;
        result.map(|turn| (turn, took))
    };

    let mut context = ModelContext::of("Please ask the tech team whether our VPN is down.");
    let (mut turn, took) =
        call(&context).await.map_err(|failure| format!("the call failed: {failure}"))?;
    if turn.ending == Ending::Cut {
        return Err(format!("its reply was cut short. {}", settings.advice_on_cut_replies()));
    }
    if turn.calls.is_empty() && provider.has_written_a_call_as_text() {
        return Err(NO_TOOL_PARSER.to_owned());
    }
    turn.calls.retain(|call| call.name == team.tool_name);
    turn.calls.truncate(1);
    let asked = (turn.calls.first_mut())
        .ok_or("it answered, and did not call the tool that it was asked to")?;
    tools::parse(&asked.arguments)
        .and_then(|arguments| tools::question(&arguments))
        .map_err(|why| format!("it called the tool, but {why}"))?;

    asked.id = "doctor001".to_owned();
    context.entries.extend([Entry::Model(turn), Entry::User("Thank you.".into())]);
    call(&context).await.map_err(|failure| {
        format!("it calls tools, but failed on the message after its call: {failure}")
    })?;
    Ok(format!("it calls tools, and took {:.1} s", took.as_secs_f64()))
}
