//! Openfire's own ways, played by a double that follows its source. Its first stream features and
//! its lone PLAIN mechanism, as with LDAP, are in `mock_server`.

use handraise_xmpp::Element;
use tokio::net::TcpListener;

use crate::{
    doctor::{assert_names, calls_tools, complaints},
    harness::*,
    mock_server::{self, Peer, Secured},
};

const OFFLINE: &str = "http://jabber.org/protocol/offline";
const QUOTA: usize = 100 * 1024;

struct Openfire {
    listener: TcpListener,
    certificate: std::path::PathBuf,
    /// Each with the millisecond in which it was stored, which is its only name.
    stored: Vec<(usize, String)>,
    clock: usize,
    /// How many binds it refuses, as it does when it is busy.
    busy_for: usize,
}

struct Session {
    peer: Peer<Secured>,
    jid: String,
    received: usize,
    /// Messages, which go to the offline store if the session ends first.
    unacknowledged: Vec<String>,
}

impl Openfire {
    async fn for_world(world: &mut World) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        world.config =
            world.config.replace(&world.address, &listener.local_addr().unwrap().to_string());
        Self {
            listener,
            certificate: world.path("ejabberd/server.pem"),
            stored: Vec::new(),
            clock: 1,
            busy_for: 0,
        }
    }

    /// None if the client went no further than TLS.
    async fn accept(&self) -> Option<Session> {
        let peer = mock_server::authenticate(&self.listener, &self.certificate).await?;
        Some(Session { peer, jid: String::new(), received: 0, unacknowledged: Vec::new() })
    }

    /// Serves until the client sends a stanza with that text, or goes.
    async fn serve(&mut self, session: &mut Session, until: &str) -> Option<String> {
        while let Some(text) = session.peer.element().await {
            let element = handraise_xmpp::xml::parse(text.as_bytes()).unwrap();
            let reply = self.reply(session, &element, &text);
            session.peer.try_send(&reply).await;
            if text.contains(until) {
                return Some(text);
            }
        }
        self.stored.extend(session.unacknowledged.drain(..).map(|message| (0, message)));
        session.peer.try_send("</stream:stream>").await;
        None
    }

    fn reply(&mut self, session: &mut Session, element: &Element, text: &str) -> String {
        let (id, to) =
            (element.attr("id").unwrap_or_default(), element.attr("to").unwrap_or_default());
        let own = session.jid.clone();
        let result =
            |payload: &str| format!("<iq type='result' id='{id}' to='{own}'>{payload}</iq>");
        let error = |condition: &str| {
            let name = element.name();
            format!(
                "<{name} type='error' id='{id}' from='{to}'><error type='cancel'><{condition} xmlns='urn:ietf:params:xml:ns:xmpp-stanzas'/></error></{name}>"
            )
        };
        session.received += usize::from(["iq", "message", "presence"].contains(&element.name()));
        let payload = element.children().next();
        match (element.name(), payload.map(Element::ns).unwrap_or_default().as_str()) {
            ("enable", _) => {
                session.received = 0;
                "<enabled xmlns='urn:xmpp:sm:3'/>".to_owned()
            }
            ("r", _) => format!("<a xmlns='urn:xmpp:sm:3' h='{}'/>", session.received),
            ("a", _) => {
                session.unacknowledged.clear();
                String::new()
            }
            ("iq", _) if element.attr("type") == Some("result") => String::new(),
            ("iq", "urn:ietf:params:xml:ns:xmpp-bind") if self.busy_for > 0 => {
                self.busy_for -= 1;
                error("conflict")
            }
            ("iq", bind @ "urn:ietf:params:xml:ns:xmpp-bind") => {
                session.jid = format!(
                    "desk@example.org/{}",
                    payload.unwrap().children().next().unwrap().text()
                );
                format!(
                    "<iq type='result' id='{id}'><bind xmlns='{bind}'><jid>{}</jid></bind></iq>",
                    session.jid
                )
            }
            ("iq", info @ "http://jabber.org/protocol/disco#info") => {
                let features = [OFFLINE, "msgoffline", "jabber:iq:last"]
                    .map(|var| format!("<feature var='{var}'/>"));
                result(&format!(
                    "<query xmlns='{info}'><identity category='server' type='im' name='Openfire Server'/>{}</query>",
                    features.concat()
                ))
            }
            ("iq", OFFLINE) if text.contains("<fetch") => {
                let marked = |(at, message): &(usize, String)| {
                    message.replace(
                        "</message>",
                        &format!(
                            "<offline xmlns='{OFFLINE}'><item node='{at}'/></offline></message>"
                        ),
                    )
                };
                self.stored.iter().map(marked).collect::<String>() + &result("")
            }
            ("iq", OFFLINE) => {
                let nodes: Vec<_> = payload
                    .unwrap()
                    .children()
                    .map(|item| item.attr("node").unwrap().parse().unwrap())
                    .collect();
                let is_repeated = nodes.windows(2).any(|pair| pair[0] == pair[1]);
                self.stored.retain(|(at, _)| !nodes.contains(at));
                if is_repeated { error("item-not-found") } else { result("") }
            }
            ("iq", "jabber:iq:last") if ["ana@example.org", "sam@example.org"].contains(&to) => {
                error("forbidden")
            }
            ("iq", "urn:xmpp:ping") if to == "example.org" => result(""),
            ("iq", _) => error("service-unavailable"),
            ("message", _) if to.starts_with("desk@") => {
                let message = text.replacen(' ', &format!(" from='{own}' "), 1);
                self.clock += 1;
                if to == own {
                    session.unacknowledged = vec![message.clone()];
                    return message;
                } else if self.stored.iter().map(|(_, stored)| stored.len()).sum::<usize>()
                    + message.len()
                    > QUOTA
                {
                    return error("service-unavailable");
                }
                self.stored.push((self.clock, message));
                String::new()
            }
            // A message to an account that does not exist gets no error.
            _ => String::new(),
        }
    }
}

fn chat(from: &str, body: &str) -> String {
    format!(
        "<message type='chat' from='{from}@example.org/pc' id='1'><body>{body}</body></message>"
    )
}

#[tokio::test]
async fn an_agent_waits_out_a_busy_bind_takes_each_message_of_one_millisecond_and_answers_liveness_checks()
 {
    let mut world = World::new().await;
    let mut server = Openfire::for_world(&mut world).await;
    (server.busy_for, server.stored) = (1, vec![(7, chat("uma", "One")), (7, chat("vic", "Two"))]);
    let _agent = world.spawn(&["run"]);
    let mut refused = server.accept().await.unwrap();
    server.serve(&mut refused, "<bind").await.unwrap();
    let mut session = server.accept().await.unwrap();
    let mut replies = String::new();
    for _ in 0..2 {
        replies += &server.serve(&mut session, "You said").await.unwrap();
    }
    assert!(replies.contains("You said: One") && replies.contains("You said: Two"), "{replies}");
    for (id, payload) in
        [("p1", "<ping xmlns='urn:xmpp:ping'/>"), ("v1", "<query xmlns='jabber:iq:version'/>")]
    {
        session
            .peer
            .send(&format!("<iq type='get' from='example.org' id='{id}'>{payload}</iq>"))
            .await;
        assert!(server.serve(&mut session, id).await.unwrap().contains("result"));
    }
    assert_eq!(server.stored, []);
}

#[tokio::test]
async fn what_a_killed_agents_session_held_comes_to_its_next_and_a_mistyped_members_silence_times_out()
 {
    let mut world = World::new().await;
    world.config = world.config.replace("ana@", "anna@");
    world.set("teams.tech", "timeout = '1s'");
    let mut server = Openfire::for_world(&mut world).await;
    let agent = world.spawn(&["run"]);
    let mut first = server.accept().await.unwrap();
    server.serve(&mut first, "<fetch").await.unwrap();
    agent.kill_9().await;
    first.unacknowledged.push(chat("uma", "tech: Is it down?"));
    server.serve(&mut first, "the end").await;

    let _agent = world.spawn(&["run"]);
    let mut second = server.accept().await.unwrap();
    server.serve(&mut second, "did not reply to").await.unwrap();
    // Openfire lets go of a detached session's messages only for a login with the same resource.
    assert_eq!(first.jid, second.jid);
}

#[tokio::test]
async fn the_doctor_finds_a_mistyped_member_and_the_small_offline_store_and_names_openfires_fix() {
    let mut world = World::new().await;
    world.config = world.config.replace("ana@", "anna@");
    let mut server = Openfire::for_world(&mut world).await;
    calls_tools(&world);
    let serve = async {
        loop {
            if let Some(mut session) = server.accept().await {
                server.serve(&mut session, "the end").await;
            }
        }
    };
    let (_, complaints) = tokio::select! {
        found = complaints(&world) => found,
        () = serve => unreachable!(),
    };
    assert_names(
        &complaints,
        &[
            &["anna@", "no such account", "Openfire: Users/Groups"],
            &["offline room", "Always Store"],
        ],
    );
    assert_eq!(server.stored, []);
}
