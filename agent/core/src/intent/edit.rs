//! Reads an approver's edit of a tool's arguments.

use serde_json::Value;

use crate::rules::tool::{Arguments, Tool};

/// Parses an edit that replaces all the arguments, as a form or a program sends it.
pub(super) fn whole(text: &str) -> Result<Arguments, String> {
    serde_json::from_str(text).map_err(|error| format!("that is not a JSON object ({error})"))
}

/// The arguments that a chat message changes: a JSON object, or `name=value` pairs. A value with
/// spaces needs quotes, so that no stray word becomes part of one.
pub(super) fn changes(text: &str, tool: &Tool) -> Result<Arguments, String> {
    if text.starts_with('{') {
        return whole(text);
    }
    let how = || "write !edit name=value, with quotes around a value that has spaces".to_owned();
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
