//! A question that the handbook answers and one that takes an expert, unattended. The user's and the
//! expert's lines are canned; the agent's are not.

use anyhow::{Result, bail};
use handraise_chat_client::{Chat, Client, ClientEvent, Update};
use handraise_protocol::message::Incoming;
use tokio_util::sync::CancellationToken;

pub const HANDBOOK_QUESTION: &str = "How long do I have to get a refund?";
pub const QUESTION: &str = "Is the VPN down right now?";
/// The user's lines, sent in turn until someone is asked. The second picks a team if there is no
/// model.
const USER_LINES: [&str; 3] =
    [QUESTION, "tech", "Please ask the tech team whether the VPN is down."];
/// What the expert says if the model asks, though it need not.
const HANDBOOK_ANSWER: &str = "You have 30 days.";
const ANSWER: &str = "Yes, the VPN is down for maintenance until 14:00.";

pub async fn play(
    mut user: Chat,
    mut expert: Client,
    has_model: bool,
    stop: &CancellationToken,
) -> Result<()> {
    println!("\nThe user's and the expert's lines are canned. All that the agent says is live.\n");
    let played = stop.run_until_cancelled(consult(&mut user, &mut expert, has_model)).await;
    tokio::join!(user.close(), expert.close());
    played.unwrap_or(Ok(()))
}

async fn consult(user: &mut Chat, expert: &mut Client, has_model: bool) -> Result<()> {
    // What an earlier run left behind is no part of the tour.
    user.say("/new").await?;
    while user.awaits_agent() {
        user.update().await?;
    }
    while !matches!(expert.next_event().await?, ClientEvent::Online) {}

    if has_model {
        exchange(user, expert, HANDBOOK_QUESTION, HANDBOOK_ANSWER).await?;
    }
    for line in USER_LINES {
        if exchange(user, expert, line, ANSWER).await? {
            return Ok(());
        }
    }
    bail!("the model asked nobody. Try another model, or --no-model.")
}

/// The user says this line, and gets all that comes of it. Returns whether the expert was asked.
async fn exchange(user: &mut Chat, expert: &mut Client, line: &str, reply: &str) -> Result<bool> {
    print("user (canned)", line);
    user.say(line).await?;
    let mut was_asked = false;
    while user.awaits_agent() || user.awaits_people() {
        tokio::select! {
            biased;
            update = user.update() => if let Update::Said { text, .. } = update? {
                print("agent, to the user", &text);
            },
            event = expert.next_event(), if user.awaits_people() => {
                was_asked |= answer(expert, event?, reply).await;
            }
        }
    }
    Ok(was_asked)
}

/// Returns whether there was a query to answer.
async fn answer(expert: &Client, event: ClientEvent, reply: &str) -> bool {
    let ClientEvent::Stanza(_, Some(Incoming::Message(message))) = event else { return false };
    let Some(code) = message.agent.and_then(|agent| Some(agent.query?.code)) else { return false };
    let line = format!("{code} {reply}");
    print("agent, to the expert", &message.body);
    print("expert (canned)", &line);
    expert.say(&message.from.into_bare(), &line).await;
    true
}

fn print(speaker: &str, text: &str) {
    println!("{speaker}:\n  {}\n", text.replace('\n', "\n  "));
}
