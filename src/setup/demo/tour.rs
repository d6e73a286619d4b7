//! One consultation, unattended. The user's and the expert's lines are canned; the agent's are not.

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
const ANSWER: &str = "Yes, the VPN is down for maintenance until 14:00.";

pub async fn play(mut user: Chat, mut expert: Client, stop: &CancellationToken) -> Result<()> {
    println!("\nThe user's and the expert's lines are canned. All that the agent says is live.\n");
    let played = stop.run_until_cancelled(consult(&mut user, &mut expert)).await;
    tokio::join!(user.close(), expert.close());
    played.unwrap_or(Ok(()))
}

async fn consult(user: &mut Chat, expert: &mut Client) -> Result<()> {
    // What an earlier run left behind is no part of the tour.
    user.say("/new").await?;
    while user.awaits_agent() {
        user.update().await?;
    }
    while !matches!(expert.next_event().await?, ClientEvent::Online) {}

    for line in USER_LINES {
        print("user (canned)", line);
        user.say(line).await?;
        let mut consulted = false;
        while user.awaits_agent() || user.awaits_people() {
            tokio::select! {
                biased;
                update = user.update() => if let Update::Said { text, .. } = update? {
                    print("agent, to the user", &text);
                },
                event = expert.next_event(), if user.awaits_people() => consulted |= answer(expert, event?).await,
            }
        }
        if consulted {
            return Ok(());
        }
    }
    bail!("the model asked nobody. Try another model, or --no-model.")
}

/// Returns whether there was a query to answer.
async fn answer(expert: &Client, event: ClientEvent) -> bool {
    let ClientEvent::Stanza(_, Some(Incoming::Message(message))) = event else { return false };
    let Some(code) = message.agent.and_then(|agent| Some(agent.query?.code)) else { return false };
    let line = format!("{code} {ANSWER}");
    print("agent, to the expert", &message.body);
    print("expert (canned)", &line);
    expert.say(&message.from.into_bare(), &line).await;
    true
}

fn print(speaker: &str, text: &str) {
    println!("{speaker}:\n  {}\n", text.replace('\n', "\n  "));
}
