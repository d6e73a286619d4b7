//! An approver changes the arguments or the draft that they were asked about.

use handraise_xmpp::{BareJid, card::Taken};
use serde_json::Value;

use super::Desk;
use crate::{
    query::{Draft, Query, Question},
    tool::{self, Arguments, Tool},
};

impl Desk<'_> {
    /// An edit that changes nothing is an approval.
    pub(super) fn edit(
        &self,
        query: &mut Query,
        text: &str,
        is_whole: bool,
    ) -> Result<(Taken, String), String> {
        let Some(call) = query.approval.as_mut().and_then(|approval| approval.call.as_mut()) else {
            let edited = Question { draft: Some(text.to_owned()), ..query.question.clone() };
            return match &query.question.draft {
                Some(draft) if draft == text => Ok((Taken::Approval, String::new())),
                Some(_) if text.is_empty() || !edited.fits() => {
                    Err("the text must be there, and under 64 KiB".to_owned())
                }
                Some(_) => Ok((Taken::Edit, text.to_owned())),
                None => Err("it has no text to edit".to_owned()),
            };
        };
        let tool = self.rules.tool(&call.tool).ok_or("its tool is no longer in the config")?;
        let changes = read_edit(text, tool)?;
        let known = tool.schema.properties();
        if let Some(name) = changes
            .keys()
            .find(|name| !known.contains(&name.as_str()) && !call.arguments.contains_key(*name))
        {
            return Err(format!("{} has no argument {name:?}", tool.name));
        }
        let mut edited = if is_whole { Arguments::new() } else { call.arguments.clone() };
        edited.extend(changes);
        tool.schema.check(&edited)?;
        if edited == call.arguments {
            return Ok((Taken::Approval, String::new()));
        }
        Ok((Taken::Edit, tool::show(call.edited.insert(edited))))
    }

    /// The edited request, for the same people and with the same deadline.
    pub(super) fn successor(&self, edited: &Query, editor: BareJid) -> Draft {
        let (mut question, mut approval) =
            (Question { recommendation: None, ..edited.question.clone() }, edited.approval.clone());
        if let Some(approval) = &mut approval {
            approval.editor = Some(editor);
            match &mut approval.call {
                Some(call) => {
                    call.arguments = call.edited.take().unwrap_or_default();
                    question.text = self.sentence(&call.tool, &call.arguments);
                }
                None => question.draft = edited.deciding_reply().map(|reply| reply.text.clone()),
            }
        }
        Draft {
            team: edited.team.clone(),
            backups: edited.route.stages.iter().skip(1).map(|stage| stage.team.clone()).collect(),
            barred: edited.route.barred.clone(),
            deadline: edited.deadline,
            question,
            approval,
            relay: edited.relay,
            waiter: edited.waiter.clone(),
        }
    }
}

/// A JSON object, or `name=value` pairs. A value with spaces needs quotes, so that no stray word
/// becomes part of one.
fn read_edit(text: &str, tool: &Tool) -> Result<Arguments, String> {
    if text.starts_with('{') {
        return serde_json::from_str(text)
            .map_err(|error| format!("that is not a JSON object ({error})"));
    }
    let how = || "write /edit name=value, with quotes around a value that has spaces".to_owned();
    let (mut changes, mut rest) = (Arguments::new(), text);
    while changes.is_empty() || !rest.is_empty() {
        let (name, after) = rest.split_once('=').ok_or_else(how)?;
        let (name, after) = (name.trim(), after.trim_start());
        let (value, length) = if after.starts_with(['"', '[', '{']) {
            let mut values = serde_json::Deserializer::from_str(after).into_iter::<Value>();
            (values.next().and_then(Result::ok).ok_or_else(how)?, values.byte_offset())
        } else {
            let word = after.split_whitespace().next().ok_or_else(how)?;
            let is_text = tool.schema.json()["properties"][name]["type"] == "string";
            (
                word.parse().ok().filter(|_| !is_text).unwrap_or_else(|| Value::from(word)),
                word.len(),
            )
        };
        changes.insert(name.to_owned(), value);
        rest = after[length..].trim_start();
    }
    Ok(changes)
}
