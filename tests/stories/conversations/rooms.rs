//! How an agent shows itself, and what it does in a room.

use std::fs;

use crate::harness::*;

const ROOM: &str = "help@conference.example.org";

#[tokio::test]
async fn in_a_room_the_agent_answers_when_addressed_also_after_a_kill_9_and_ignores_the_history() {
    let mut world = World::new().await;
    world.set("agents.desk", &format!("name = 'Help desk'\nrooms = ['{ROOM}']"));
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    uma.send(&format!(
        "<presence to='{ROOM}/Uma'><x xmlns='http://jabber.org/protocol/muc'/></presence>"
    ))
    .await;
    let unlock = "<query xmlns='http://jabber.org/protocol/muc#owner'><x xmlns='jabber:x:data' type='submit'/></query>";
    uma.send(&format!("<iq type='set' id='open' to='{ROOM}'>{unlock}</iq>")).await;
    let line =
        |text: &str| format!("<message type='groupchat' to='{ROOM}'><body>{text}</body></message>");
    uma.send(&line("Help desk: Early")).await;
    uma.hears("Early").await;

    let agent = world.run().await;
    uma.stanza("the agent's entry", |stanza| {
        stanza.attr("from") == Some(&format!("{ROOM}/Help desk"))
    })
    .await;
    uma.send(&line("The help desk is slow")).await;
    uma.send(&line("help desk, hello")).await;
    let reply = uma.hears("You said").await;
    assert!(reply.in_room && reply.body == "You said: Uma: hello", "{reply:?}");

    world.model.will_call(&[("ask_tech_expert", serde_json::json!({ "question": "Is it down?" }))]);
    uma.send(&line("Is it down, @Help desk?")).await;
    assert!(ana.hears("[Query ").await.body.contains("> Uma: Is it down, @Help desk?"));
    world.outbox_empties().await;
    agent.kill_9().await;
    ana.answer("Yes.").await;
    let _agent = world.run().await;
    assert!(uma.hears("> Yes.").await.in_room);
    assert_eq!(world.model.script().calls, 3);
}

#[tokio::test]
async fn an_agent_has_a_name_a_status_and_a_vcard() {
    let mut world = World::new().await;
    fs::write(world.path("face.png"), b"\x89PNG").unwrap();
    world.set("agents.desk", "name = 'Help <desk>'\nstatus = 'Ask me'\npicture = 'face.png'");
    let _agent = world.run().await;
    let mut uma = world.person("uma").await;
    uma.send("<presence type='subscribe' to='desk@example.org'/>").await;
    uma.stanza("its status", |stanza| stanza.children().any(|child| child.text() == "Ask me"))
        .await;
    let vcard = String::from(&uma.request("desk@example.org", "<vCard xmlns='vcard-temp'/>").await);
    assert!(vcard.contains("<FN>Help &lt;desk&gt;</FN>") && vcard.contains("iVBORw=="), "{vcard}");
}
