//! The chat on a terminal. Messages appear above the line being edited, and the prompt shows
//! what is being waited for.

use std::{
    io::{self, Write},
    time::Duration,
};

use rustyline_async::{Readline, ReadlineEvent, SharedWriter};
use tokio::time::{MissedTickBehavior, interval};

use crate::{Chat, Error, Update};

const SPINNER: [char; 8] = ['⠋', '⠙', '⠸', '⢰', '⣠', '⣄', '⡆', '⠇'];
const FRAME: Duration = Duration::from_millis(150);

pub async fn terminal(chat: &mut Chat) -> Result<(), Error> {
    let mut shown = String::new();
    let (mut editor, mut screen) = Readline::new(String::new()).map_err(io::Error::other)?;
    editor.should_print_line_on(false, false);
    writeln!(screen, "Chatting with {}. !help lists its commands; Ctrl-C leaves.\n", chat.agent())?;
    let mut frames = interval(FRAME);
    frames.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let mut frame = 0;
    loop {
        let prompt = prompt(chat, SPINNER[frame]);
        if prompt != shown {
            editor.update_prompt(&prompt).map_err(io::Error::other)?;
            shown = prompt;
        }
        let done = tokio::select! {
            update = chat.update() => update.and_then(|update| Ok(show(&mut screen, chat, update)?)),
            typed = editor.readline() => match typed.map_err(io::Error::other)? {
                ReadlineEvent::Line(line) if line.trim().is_empty() => Ok(()),
                ReadlineEvent::Line(line) => {
                    editor.add_history_entry(line.clone());
                    print_message(&mut screen, "you", &line)?;
                    chat.say(&line).await
                }
                ReadlineEvent::Eof | ReadlineEvent::Interrupted => break,
            },
            _ = frames.tick(), if waiting_for(chat).is_some() => {
                frame = (frame + 1) % SPINNER.len();
                Ok(())
            }
        };
        match done {
            Err(error @ (Error::TooLong | Error::Undelivered { .. })) => {
                writeln!(screen, "Error: {error}\n")?
            }
            other => other?,
        }
    }
    editor.update_prompt("").and_then(|()| editor.flush()).map_err(io::Error::other)?;
    Ok(())
}

fn waiting_for(chat: &Chat) -> Option<&'static str> {
    let states = [
        (!chat.is_online(), "connecting"),
        (chat.awaits_agent(), "waiting for the agent"),
        (chat.awaits_people(), "waiting for a person"),
    ];
    states.into_iter().find_map(|(holds, state)| holds.then_some(state))
}

fn prompt(chat: &Chat, spinner: char) -> String {
    waiting_for(chat).map_or_else(|| "› ".to_owned(), |state| format!("{spinner} {state} › "))
}

fn show(screen: &mut SharedWriter, chat: &Chat, update: Update) -> io::Result<()> {
    match update {
        Update::Said { from, text } => {
            let name = from
                .node()
                .filter(|_| from == *chat.agent())
                .map_or(from.as_str(), |node| node.as_str());
            print_message(screen, name, &text)
        }
        Update::Offline(why) => writeln!(screen, "Waiting for the XMPP server: {why}\n"),
        Update::Progress => Ok(()),
    }
}

fn print_message(screen: &mut SharedWriter, name: &str, text: &str) -> io::Result<()> {
    screen.write_all(format!("{name}:\n  {}\n\n", text.replace('\n', "\n  ")).as_bytes())
}
