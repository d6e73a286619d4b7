//! In a room (XEP-0045) the agent answers only when it is addressed. The room is one user, with one
//! conversation, and nothing that is said there can approve or answer for a team.

use handraise_xmpp::incoming::Message;

use super::Desk;
use crate::intent::command::Command;

impl Desk<'_> {
    /// The message as the room's own, if it is meant for this agent.
    pub(super) fn addressed(&self, message: &Message) -> Option<Message> {
        let (name, nick) = (&self.rules.profile.name, message.from.resource()?.as_str());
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
        let is_called = |text: &str, marks: &[char]| {
            let rest = text
                .get(..name.len())
                .filter(|start| start.to_lowercase() == name.to_lowercase())
                .map(|_| &text[name.len()..]);
            rest.filter(|rest| match marks {
                [] => !rest.starts_with(char::is_alphanumeric),
                marks => rest.starts_with(marks),
            })
            .map(|rest| rest.trim_start_matches([':', ',']).trim().to_owned())
        };
        let is_mentioned =
            own.match_indices('@').any(|(at, _)| is_called(&own[at + 1..], &[]).is_some());
        let is_reply = message
            .replies_to
            .as_ref()
            .and_then(|to| to.resource())
            .is_some_and(|to| to.as_str() == name);
        let body = is_called(own, &[':', ','])
            .or_else(|| is_called(own.strip_prefix('@')?, &[]))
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
}

/// Not those that would let one person undo what another has asked.
pub(super) fn allows(command: &Command) -> bool {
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
pub(super) fn signed(message: &Message) -> String {
    format!("{}: {}", message.from.resource().map_or("", |nick| nick.as_str()), message.body)
}
