//! A double of Openfire 5.1.1 as shipped, for the one account desk@example.org. Its login, with
//! PLAIN alone as with LDAP, is in `mock_server`.

use std::{
    collections::VecDeque,
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
};

use handraise_xmpp::{Element, unique_id, xml};
use tokio::{
    net::TcpListener,
    sync::mpsc::{UnboundedSender, unbounded_channel},
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

use crate::harness::{
    mock_server::{self, Peer, Secured},
    until,
};

const DESK: &str = "desk@example.org";
const ACCOUNTS: [&str; 3] = [DESK, "ana@example.org", "sam@example.org"];
const BIND: &str = "urn:ietf:params:xml:ns:xmpp-bind";
const INFO: &str = "http://jabber.org/protocol/disco#info";
const OFFLINE: &str = "http://jabber.org/protocol/offline";
const CAPS: &str = "<c xmlns='http://jabber.org/protocol/caps' hash='sha-1' ver='x' node='https://www.igniterealtime.org/projects/openfire/'/>";
const QUOTA: usize = 100 * 1024;

pub struct Openfire {
    pub address: String,
    state: Arc<Mutex<State>>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
pub struct State {
    /// How many binds it refuses, as it does when it is busy.
    pub busy_for: usize,
    /// The millisecond, which is a stored message's only name. It moves on with each.
    pub clock: usize,
    /// Accounts whose offline store has no room.
    pub full: Vec<&'static str>,
    /// Nothing that it sends arrives, as across a broken network.
    pub is_silent: bool,
    /// Leaves out the feature by which a client knows Openfire.
    pub hides_its_make: bool,
    sessions: Vec<Session>,
    stored: Vec<(usize, String)>,
    /// All that clients have sent.
    log: Vec<String>,
}

#[derive(Default)]
struct Session {
    id: String,
    jid: String,
    /// None once the connection has gone, while the session waits to be resumed.
    socket: Option<UnboundedSender<String>>,
    takes_chats: bool,
    is_managed: bool,
    is_resumable: bool,
    received: usize,
    acknowledged: usize,
    unacknowledged: VecDeque<String>,
}

impl Openfire {
    pub async fn start(certificate: &Path, is_direct_tls: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let state = Arc::<Mutex<State>>::default();
        let (shared, certificate) = (state.clone(), certificate.to_owned());
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                let (state, certificate) = (shared.clone(), certificate.clone());
                connections.spawn(async move {
                    let caps = if state.lock().unwrap().hides_its_make { "" } else { CAPS };
                    let peer = mock_server::authenticate(socket, &certificate, is_direct_tls, caps);
                    if let Some(peer) = peer.await {
                        serve(peer, &state).await;
                    }
                });
            }
        });
        Self { address, state, _task: AbortOnDropHandle::new(task) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// A person writes to the agent.
    pub fn chat(&self, from: &str, body: &str) {
        let id = unique_id();
        let message = format!(
            "<message type='chat' from='{from}@example.org/pc' to='{DESK}' id='{id}'><body>{body}</body></message>"
        );
        assert!(self.state().route(DESK, message));
    }

    pub fn ask_agent(&self, request: &str) {
        self.state().deliver(0, request.to_owned());
    }

    /// Waits for a client to send a stanza with that text.
    pub async fn is_sent(&self, part: &str) -> String {
        until(part, async || self.state().log.iter().find(|text| text.contains(part)).cloned())
            .await
    }

    pub async fn sees_all_connections_end(&self) {
        let have_ended = || self.state().sessions.iter().all(|session| session.socket.is_none());
        until("the connections to end", async || have_ended().then_some(())).await;
    }

    /// Whether no message is stored or unacknowledged.
    pub fn holds_nothing(&self) -> bool {
        let state = self.state();
        let mut held = state.sessions.iter().flat_map(|session| &session.unacknowledged);
        state.stored.is_empty() && !held.any(|stanza| stanza.starts_with("<message"))
    }

    /// Sessions that wait to be resumed are in memory only, and go with all that they hold.
    pub fn restart(&self) {
        let mut state = self.state();
        let ids: Vec<_> = state.sessions.iter().map(|session| session.id.clone()).collect();
        ids.iter().for_each(|id| state.disconnect(id));
        state.sessions.clear();
        state.is_silent = false;
    }
}

async fn serve(peer: Peer<Secured>, state: &Mutex<State>) {
    let ((mut reader, mut writer), (socket, mut outbound)) = (peer.split(), unbounded_channel());
    let id = unique_id();
    let session = Session { id: id.clone(), socket: Some(socket), ..Session::default() };
    state.lock().unwrap().sessions.push(session);
    let read = async {
        while let Some(text) = reader.element().await {
            state.lock().unwrap().receive(&id, &text);
        }
        state.lock().unwrap().disconnect(&id);
        // The writer ends the stream, once it has sent what is queued.
        std::future::pending().await
    };
    let write = async {
        while let Some(text) = outbound.recv().await {
            writer.try_send(&text).await;
        }
        writer.try_send("</stream:stream>").await;
    };
    tokio::select! {
        () = read => {}
        () = write => {}
    }
}

impl State {
    fn find(&self, id: &str) -> Option<usize> {
        self.sessions.iter().position(|session| session.id == id)
    }

    fn disconnect(&mut self, id: &str) {
        let Some(at) = self.find(id) else { return };
        self.sessions[at].socket = None;
        if !self.sessions[at].is_resumable {
            self.end(at);
        }
    }

    /// Routes again the messages that were not acknowledged, except those from the session itself
    /// and those that came from the store.
    fn end(&mut self, at: usize) {
        let Session { jid, unacknowledged, .. } = self.sessions.remove(at);
        let own = format!("from='{jid}'");
        for stanza in unacknowledged {
            if stanza.starts_with("<message") && !stanza.contains(&own) && !stanza.contains(OFFLINE)
            {
                self.route(DESK, stanza);
            }
        }
    }

    fn write(&self, at: usize, text: String) {
        if let Some(socket) = self.sessions[at].socket.as_ref().filter(|_| !self.is_silent) {
            let _ = socket.send(text);
        }
    }

    fn deliver(&mut self, at: usize, stanza: String) {
        self.write(at, stanza.clone());
        let session = &mut self.sessions[at];
        if session.is_managed {
            session.unacknowledged.push_back(stanza);
            if session.unacknowledged.len().is_multiple_of(5) {
                self.write(at, "<r xmlns='urn:xmpp:sm:3'/>".to_owned());
            }
        }
    }

    /// False if it bounces. A message to an account that does not exist is dropped in silence.
    fn route(&mut self, to: &str, message: String) -> bool {
        let is_for = |session: &Session| session.jid == to || (to == DESK && session.takes_chats);
        if let Some(at) = self.sessions.iter().position(is_for) {
            self.deliver(at, message);
        } else if self.full.contains(&to) {
            return false;
        } else if to.starts_with(DESK) {
            let used: usize = self.stored.iter().map(|(_, stored)| stored.len()).sum();
            if used + message.len() >= QUOTA {
                return false;
            }
            self.clock += 1;
            self.stored.push((self.clock, message));
        }
        true
    }

    fn receive(&mut self, id: &str, text: &str) {
        let Some(at) = self.find(id) else { return };
        self.log.push(text.to_owned());
        let element = xml::parse(text.as_bytes()).unwrap();
        let session = &mut self.sessions[at];
        session.received += usize::from(["iq", "message", "presence"].contains(&element.name()));
        match element.name() {
            "presence" if element.attr("to").is_none() => {
                session.takes_chats = !text.contains(">-1<")
            }
            "message" => {
                let message = text.replacen(' ', &format!(" from='{}' ", session.jid), 1);
                if !self.route(element.attr("to").unwrap(), message) {
                    self.deliver(at, error(&element, "service-unavailable"));
                }
            }
            "iq" if matches!(element.attr("type"), Some("get" | "set")) => {
                self.answer(id, &element)
            }
            _ => self.manage_stream(at, &element),
        }
    }

    fn manage_stream(&mut self, at: usize, element: &Element) {
        let session = &mut self.sessions[at];
        let reply = match element.name() {
            "enable" => {
                (session.is_managed, session.received) = (true, 0);
                session.is_resumable = element.attr("resume") == Some("true");
                let resumption = format!("resume='true' id='{}' max='600'", session.id);
                let resumption = if session.is_resumable { &resumption } else { "" };
                format!("<enabled xmlns='urn:xmpp:sm:3' {resumption}/>")
            }
            // The stories resume only after a restart, which no session outlives.
            "resume" => "<failed xmlns='urn:xmpp:sm:3'/>".to_owned(),
            "r" => format!("<a xmlns='urn:xmpp:sm:3' h='{}'/>", session.received),
            "a" => {
                let count: usize = element.attr("h").unwrap().parse().unwrap();
                session.unacknowledged.drain(..count - session.acknowledged);
                session.acknowledged = count;
                return;
            }
            _ => return,
        };
        self.write(at, reply);
    }

    fn answer(&mut self, id: &str, request: &Element) {
        let (payload, to) = (request.children().next().unwrap(), request.attr("to"));
        let exists = to.is_some_and(|to| ACCOUNTS.contains(&to));
        let outcome = match payload.ns().as_str() {
            BIND => self.bind(id, &payload.children().next().unwrap().text()),
            INFO if to.is_none_or(|to| to == "example.org") => {
                let features = [OFFLINE, "msgoffline", "jabber:iq:last"]
                    .map(|var| format!("<feature var='{var}'/>"))
                    .concat();
                Ok(format!(
                    "<query xmlns='{INFO}'><identity category='server' type='im' name='Openfire Server'/>{features}</query>"
                ))
            }
            OFFLINE => self.serve_store(id, payload),
            "jabber:iq:last" if to == Some(DESK) => {
                Ok("<query xmlns='jabber:iq:last' seconds='0'/>".to_owned())
            }
            "jabber:iq:last" if exists => Err("forbidden"),
            "urn:xmpp:ping" if exists || to == Some("example.org") => Ok(String::new()),
            _ => Err("service-unavailable"),
        };
        let at = self.find(id).unwrap();
        let (own, request_id) = (&self.sessions[at].jid, request.attr("id").unwrap());
        let from = to.map(|to| format!("from='{to}'")).unwrap_or_default();
        let reply = match outcome {
            Ok(inner) => {
                format!("<iq type='result' id='{request_id}' to='{own}' {from}>{inner}</iq>")
            }
            Err(condition) => error(request, condition),
        };
        self.deliver(at, reply);
    }

    fn bind(&mut self, id: &str, resource: &str) -> Result<String, &'static str> {
        if self.busy_for > 0 {
            self.busy_for -= 1;
            return Err("conflict");
        }
        let jid = format!("{DESK}/{resource}");
        match self.sessions.iter().position(|session| session.jid == jid) {
            // What a session held while it waited to be resumed is dropped, with no bounce.
            Some(old) if self.sessions[old].socket.is_none() => drop(self.sessions.remove(old)),
            Some(old) => self.end(old),
            None => {}
        }
        let at = self.find(id).unwrap();
        self.sessions[at].jid.clone_from(&jid);
        Ok(format!("<bind xmlns='{BIND}'><jid>{jid}</jid></bind>"))
    }

    fn serve_store(&mut self, id: &str, request: &Element) -> Result<String, &'static str> {
        if request.has_child("fetch", OFFLINE) {
            for (node, message) in self.stored.clone() {
                let mark = format!("<offline xmlns='{OFFLINE}'><item node='{node}'/></offline>");
                let marked = message.replace("</message>", &format!("{mark}</message>"));
                self.deliver(self.find(id).unwrap(), marked);
            }
        }
        let mut outcome = Ok(String::new());
        for node in request.children().filter_map(|item| item.attr("node")) {
            let before = self.stored.len();
            self.stored.retain(|(stored_at, _)| stored_at.to_string() != node);
            if self.stored.len() == before {
                outcome = Err("item-not-found");
            }
        }
        outcome
    }
}

fn error(stanza: &Element, condition: &str) -> String {
    let (name, id) = (stanza.name(), stanza.attr("id").unwrap_or_default());
    let from = stanza.attr("to").unwrap_or("example.org");
    format!(
        "<{name} type='error' id='{id}' from='{from}'><error type='cancel'><{condition} xmlns='urn:ietf:params:xml:ns:xmpp-stanzas'/></error></{name}>"
    )
}
