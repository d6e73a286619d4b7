//! The people of a fault run: users, visitors and clients who ask one thing after another, an expert in a chat client who
//! also approves, and one in the console.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use futures_util::{SinkExt, StreamExt};
use handraise_chat_client::Unconfirmed;
use handraise_protocol::{
    BareJid,
    message::{Incoming, Message},
};
use handraise_xmpp::{
    Account, Server, incoming,
    link::{Event, Link, Role},
    outgoing, unique_id,
};
use serde_json::{Value, json};
use tokio::time::{interval, sleep, timeout};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use super::checker::{Observed, Received, reports, tokens};
use crate::harness::{ApiClient, PASSWORD, Visitor};

/// After this long a user gives a consultation up, and it counts as lost unless it comes later.
const PATIENCE: Duration = Duration::from_secs(90);

/// A chat client that gives receipts, and takes its offline messages as carefully as an agent does. It
/// reads no archive. Like `handraise chat`, it sends again what the agent has given no receipt for.
pub struct Careful<'o> {
    name: String,
    account: BareJid,
    link: Link,
    seen: HashSet<String>,
    unconfirmed: Unconfirmed,
    observed: &'o RefCell<Observed>,
}

impl<'o> Careful<'o> {
    pub fn new((server, account): (Server, Account), observed: &'o RefCell<Observed>) -> Self {
        let name = account.jid.node().unwrap().to_string();
        Self {
            name,
            account: account.jid.clone(),
            link: Link::open(server, account, Role::Agent),
            seen: HashSet::new(),
            unconfirmed: Unconfirmed::default(),
            observed,
        }
    }

    /// The message's id holds the token of its consultation.
    async fn say(&mut self, to: &BareJid, text: &str, token: &str) {
        let id = format!("{token}-{}", unique_id());
        let message = outgoing::from_person(to, &id, text);
        self.unconfirmed.add(id, message.clone());
        self.link.send(message, None).await;
    }

    /// The next message with an id that is new to it.
    pub async fn hear(&mut self) -> Message {
        loop {
            let event = tokio::select! {
                biased;
                event = self.link.next() => event.unwrap(),
                copy = self.unconfirmed.due() => {
                    self.observed.borrow_mut().note_copy(tokens(copy.as_str()).next().unwrap());
                    self.link.send(copy, None).await;
                    continue;
                }
            };
            let Event::Stanza(stanza, receipt) = event else { continue };
            self.link.handled(receipt);
            let incoming = incoming::read(&stanza, &self.account);
            if let Some(Incoming::Receipt { id, .. }) = &incoming {
                self.unconfirmed.remove(id);
            } else if let Some(Incoming::Message(message)) = incoming {
                let (id, body) = (message.id.clone().unwrap(), message.body.clone());
                self.link.offer(outgoing::receipt(&message.from, &unique_id(), &id, None));
                self.observed.borrow_mut().received.push(Received {
                    by: self.name.clone(),
                    id: id.clone(),
                    body,
                });
                if self.seen.insert(id) {
                    return *message;
                }
            }
        }
    }

    async fn consult(&mut self, agent: &BareJid, token: &str, kind: &str) {
        self.say(agent, &format!("{kind}: {token}"), token).await;
        let mut has_heard = false;
        loop {
            let message = self.hear().await;
            has_heard |= reports(&message.body).any(|(question, _)| question == token);
            let pending = message.agent.and_then(|agent| agent.pending);
            if message.body.contains("Which team") {
                self.say(agent, "tech", token).await;
            } else if has_heard && pending.is_some_and(|pending| !pending.working) {
                break;
            }
        }
    }

    pub async fn answer_all(&mut self) {
        loop {
            let message = self.hear().await;
            let Some(query) = message.agent.and_then(|agent| agent.query) else { continue };
            let token = tokens(&query.question).last().unwrap();
            let reply = if query.question.starts_with("Deploy") {
                let approves = !token.ends_with(['0', '4', '8']);
                self.observed.borrow_mut().decided.insert(token.to_owned(), approves);
                if approves { "yes".to_owned() } else { "no".to_owned() }
            } else {
                format!("It is {token}")
            };
            self.say(&message.from.to_bare(), &format!("{} {reply}", query.code), token).await;
        }
    }
}

/// One of those who consult.
pub enum Asker<'o> {
    User(Box<Careful<'o>>),
    Visitor(Box<Visitor>),
    Client(ApiClient),
}

impl Asker<'_> {
    /// What a visitor or a client gets is recorded as a chat client would have it.
    pub async fn consult(
        &mut self,
        (name, agent): (&str, &BareJid),
        number: usize,
        kind: &str,
        observed: &RefCell<Observed>,
    ) {
        let token = format!("{name}x{number}");
        let receive = |id: &Value, body| {
            observed.borrow_mut().received.push(Received {
                by: name.to_owned(),
                id: id.to_string(),
                body,
            })
        };
        observed.borrow_mut().asked.insert(token.clone(), name.to_owned());
        let until_done = async {
            match self {
                Self::User(user) => user.consult(agent, &token, kind).await,
                Self::Client(client) => {
                    let team = if kind == "sales" { kind } else { "tech" };
                    let ticket =
                        client.consult(&token, &json!({ "team": team, "question": token })).await;
                    ticket["text"]
                        .as_str()
                        .into_iter()
                        .for_each(|text| receive(&ticket["ticket"], format!("✋ {token}\n{text}")));
                }
                Self::Visitor(visitor) => {
                    visitor.say(&format!("{kind}: {token}"));
                    let (mut has_heard, mut seen) = (false, visitor.lines.len());
                    while !has_heard || visitor.status["is_working"] != false {
                        visitor.frame().await;
                        let new = std::mem::replace(&mut seen, visitor.lines.len())..;
                        let lines = visitor.lines[new].to_vec();
                        for line in lines {
                            let body = as_in_a_chat_client(&line["said"]);
                            has_heard |= reports(&body).any(|(question, _)| question == token);
                            body.contains("Which team").then(|| visitor.say("tech"));
                            receive(&line["position"], body);
                        }
                    }
                }
            }
        };
        let _ = timeout(PATIENCE, until_done).await;
    }
}

fn as_in_a_chat_client(said: &Value) -> String {
    let (about, text) =
        (said["about"].as_str().unwrap_or_default(), said["text"].as_str().unwrap_or_default());
    match said["voice"].as_str() {
        Some("person") => format!("✋ {about}\n{text}"),
        Some("notice") if text.starts_with("ana approved") || text.starts_with("ana rejected") => {
            format!("✋ {text}")
        }
        _ => text.to_owned(),
    }
}

/// As the page does: it answers each open card, and sends that again until the card has ended.
pub async fn answer_in_the_console(address: &str) {
    loop {
        sit_at_the_console(address).await;
        sleep(Duration::from_millis(200)).await;
    }
}

async fn sit_at_the_console(address: &str) -> Option<()> {
    let (origin, http) = (
        format!("http://{address}"),
        reqwest::Client::builder()
            .tls_backend_preconfigured(handraise_xmpp::client_tls())
            .no_proxy(),
    );
    let sign_in = http.build().ok()?.post(format!("{origin}/session")).header("origin", &origin);
    let response = sign_in
        .json(&json!({ "jid": "sam@example.org", "password": PASSWORD }))
        .send()
        .await
        .ok()?;
    let mut request = format!("ws://{address}/socket").into_client_request().ok()?;
    request.headers_mut().insert("origin", origin.parse().ok()?);
    request.headers_mut().insert(
        "cookie",
        response.headers().get("set-cookie")?.to_str().ok()?.split(';').next()?.parse().ok()?,
    );
    let (mut socket, _) =
        tokio_tungstenite::connect_async_with_config(request, None, true).await.ok()?;
    let (mut unconfirmed, mut again) =
        (BTreeMap::<String, String>::new(), interval(Duration::from_secs(3)));
    loop {
        let mut due = Vec::new();
        tokio::select! {
            _ = again.tick() => due.extend(unconfirmed.values().cloned()),
            frame = socket.next() => {
                let frame: Value = serde_json::from_str(frame?.ok()?.to_text().ok()?).unwrap_or_default();
                let cards = frame["cards"].as_array().into_iter().flatten().chain([&frame["push"]["card"]]);
                unconfirmed.remove(frame["push"]["id"].as_str().unwrap_or_default());
                for card in cards.filter(|card| card.is_object()) {
                    let (code, token) = (card["code"].as_str()?, tokens(card["question"].as_str()?).last()?);
                    let answer = json!({ "agent": frame["agent"], "type": "answer", "id": code, "code": code, "text": format!("It is {token}"), "private": false, "talk": false });
                    if !card["end"].is_null() {
                        unconfirmed.remove(code);
                    } else if unconfirmed.insert(code.to_owned(), answer.to_string()).is_none() {
                        due.push(answer.to_string());
                    }
                }
            }
        }
        for answer in due {
            socket.send(answer.into()).await.ok()?;
        }
    }
}
