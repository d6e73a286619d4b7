//! In a room (XEP-0045) the agent answers only when it is addressed. The room is one user, with one
//! conversation, and nothing that is said there can approve or answer for a team.

use handraise_protocol::message::Message;

use super::command::Command;

/// The message as the room's own, if it is meant for the agent with this name.
pub(crate) fn addressed_to(name: &str, message: &Message) -> Option<Message> {
    let nick = message.from.resource()?.as_str();
    if nick == name || message.agent.is_some() {
        return None;
    }
    // A quote at its start is what it replies to.
    let own = message
        .body
        .lines()
        .skip_while(|line| line.starts_with('>'))
        .collect::<Vec<_>>()
        .join("\n");
    let own = own.trim();
    let after_name = |text: &str, marks: &[char]| {
        let start =
            text.get(..name.len()).filter(|start| start.to_lowercase() == name.to_lowercase())?;
        let rest = &text[start.len()..];
        let ends_there = if marks.is_empty() {
            !rest.starts_with(char::is_alphanumeric)
        } else {
            rest.starts_with(marks)
        };
        ends_there.then(|| rest.trim_start_matches([':', ',']).trim().to_owned())
    };
    let is_mentioned =
        own.match_indices('@').any(|(at, _)| after_name(&own[at + 1..], &[]).is_some());
    let is_reply = message
        .replies_to
        .as_ref()
        .and_then(|to| to.resource())
        .is_some_and(|to| to.as_str() == name);
    let body = after_name(own, &[':', ','])
        .or_else(|| after_name(own.strip_prefix('@')?, &[]))
        .or_else(|| (is_mentioned || is_reply).then(|| own.to_owned()))?;
    // Two people's clients may give their messages the same id.
    let id = message.id.as_ref().map(|id| format!("{nick} {id}"));
    Some(Message {
        id,
        body,
        refers: None,
        names: None,
        wants_receipt: false,
        wants_marker: false,
        ..message.clone()
    })
}

/// The commands that would let one person undo what another has asked are not allowed in a room.
pub(crate) fn allows(command: &Command) -> bool {
    matches!(
        command,
        Command::Help
            | Command::Status
            | Command::Human(_)
            | Command::Run(_)
            | Command::Unknown { .. }
    )
}

/// Its text, after the nickname of whoever wrote it.
pub(crate) fn with_nickname(message: &Message) -> String {
    format!("{}: {}", message.from.resource().map_or("", |nick| nick.as_str()), message.body)
}
