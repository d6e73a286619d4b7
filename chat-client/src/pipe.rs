//! The chat as a filter: lines in, replies out, and an exit once nothing is pending.

use std::io::{self, Write};

use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{Chat, Error, Update};

/// Each line is sent once the agent has responded to the one before, so each gets its own reply.
pub async fn pipe(chat: &mut Chat) -> Result<(), Error> {
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    let mut has_input = true;
    while has_input || chat.awaits_agent() || chat.awaits_people() {
        let takes_line = has_input && chat.is_online() && !chat.awaits_agent();
        tokio::select! {
            update = chat.update() => match update? {
                Update::Said { from, text } if from == *chat.agent() => writeln!(io::stdout(), "{text}")?,
                Update::Said { from, text } => eprintln!("{from}: {text}"),
                Update::Offline(why) => eprintln!("Waiting for the XMPP server: {why}"),
                Update::Progress => {}
            },
            line = lines.next_line(), if takes_line => match line? {
                Some(line) if line.trim().is_empty() => {}
                Some(line) => chat.say(line.trim_start_matches('\u{feff}')).await?,
                None => has_input = false,
            },
        }
    }
    Ok(())
}
