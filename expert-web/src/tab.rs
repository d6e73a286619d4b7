//! One open page: its WebSocket on one side, and an XMPP connection as the expert on the other.
//! Only what comes from a configured agent's own resource is passed to the page.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use axum::extract::ws::{Message, WebSocket};
use handraise_protocol::{
    Address, BareJid, Jid, MAX_TEXT,
    console::{self, Page, Push, Request, Subscribed},
    message::Incoming,
    text,
};
use handraise_xmpp::{
    AGENT_RESOURCE, Account, Element, LoginError, MAX_STANZA_TEXT, console_stanza, incoming,
    iq::Response,
    link::{Event, Link, Role},
    outgoing::Answer,
};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};

use crate::{
    Gateway,
    sessions::{EndReason, Session},
    texts::translatable,
    wire::{Action, AgentStatus, FromPage, ToPage},
};

const TICK: Duration = Duration::from_secs(2);
const RENEW_EVERY: Duration = Duration::from_secs(15);
/// An agent that takes longer than this to respond is shown as offline, and asked again.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(6);
const CHECK_PASSWORD_EVERY: Duration = Duration::from_secs(90);
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ID: usize = 64;

/// How many messages a page may send in one tick. It is enough for a day's unsent answers.
const MAX_MESSAGES_PER_TICK: u32 = 200;
/// A request's id starts with one of these, which says how to handle its response.
const PAGE_PREFIX: &str = "page-";
const SUBSCRIBE_PREFIX: &str = "subscribe-";
const LIST_PREFIX: &str = "list-";

/// The page has disconnected, or must be disconnected.
struct Closed;

struct Tab {
    session: Session,
    socket: WebSocket,
    link: Link,
    online: bool,
    agents: Vec<Agent>,
    /// How many messages the page has sent in this tick.
    received_this_tick: u32,
}

struct Agent {
    jid: Jid,
    status: AgentStatus,
    /// Whether the page has all open queries, with no push missed since.
    listed: bool,
    /// When to start or renew the subscription.
    next_request: Instant,
    /// Whether the last request to subscribe is still unanswered.
    awaits_response: bool,
}

pub(crate) async fn run(gateway: Arc<Gateway>, session: Session, mut socket: WebSocket) {
    let Some(ended) = gateway.sessions.open_tab(&session) else {
        let _ = write(&mut socket, &ToPage::TooManyTabs).await;
        return;
    };
    let settings = gateway.settings();
    let agents = settings.agents.iter().filter_map(|jid| {
        Some(Agent {
            jid: jid.with_resource_str(AGENT_RESOURCE).ok()?.into(),
            status: AgentStatus::Connecting,
            listed: false,
            next_request: Instant::now(),
            awaits_response: false,
        })
    });
    let link =
        Link::open(gateway.settings().server.clone(), session.account.clone(), Role::Console);
    let mut tab = Tab {
        session,
        socket,
        link,
        online: false,
        agents: agents.collect(),
        received_this_tick: 0,
    };
    ended.run_until_cancelled(gateway.closing.run_until_cancelled(tab.serve(&gateway))).await;
    drop(tab.socket);
    tab.link.close().await;
}

/// A server keeps a connection open when its password changes. So this logs in afresh now and then,
/// and returns once that is refused.
async fn watch_password(gateway: &Gateway, account: &Account) -> LoginError {
    loop {
        sleep(CHECK_PASSWORD_EVERY).await;
        if let Err(error @ LoginError::Password(_)) = gateway.log_in_once(account).await {
            return error;
        }
    }
}

async fn write(socket: &mut WebSocket, message: &ToPage) -> Result<(), Closed> {
    let json = serde_json::to_string(message).map_err(|_| Closed)?;
    timeout(WRITE_TIMEOUT, socket.send(Message::text(json)))
        .await
        .map_err(|_| Closed)?
        .map_err(|_| Closed)
}

impl Tab {
    async fn serve(&mut self, gateway: &Gateway) -> Result<(), Closed> {
        let agents = self.agents.iter().map(|agent| agent.jid.to_bare().to_string()).collect();
        self.send_to_page(ToPage::Agents { agents }).await?;
        for index in 0..self.agents.len() {
            self.set_status(index, AgentStatus::Connecting).await?;
        }
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let account = self.session.account.clone();
        let mut password_refused = Box::pin(watch_password(gateway, &account));
        loop {
            tokio::select! {
                error = &mut password_refused => {
                    self.sign_out(gateway, &error).await;
                    return Err(Closed);
                }
                event = self.link.next() => match event {
                    Ok(event) => self.on_link(event).await?,
                    Err(error) => {
                        self.sign_out(gateway, &error).await;
                        return Err(Closed);
                    }
                },
                // Over the limit, messages wait in the socket until the next tick. None is dropped.
                message = self.socket.recv(), if self.received_this_tick < MAX_MESSAGES_PER_TICK => match self.count(message) {
                    Some(Ok(Message::Text(json))) => self.on_frame(&json).await?,
                    Some(Ok(Message::Ping(_) | Message::Pong(_))) => {}
                    _ => return Err(Closed),
                },
                _ = ticks.tick() => {
                    self.received_this_tick = 0;
                    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
                    self.send_to_page(ToPage::Pulse { now_ms: now.as_secs_f64() * 1000.0 }).await?;
                    self.subscribe().await?;
                }
            }
        }
    }

    /// Ends all of the account's sign-ins, so that no other tab retries a login that will fail.
    async fn sign_out(&mut self, gateway: &Gateway, error: &LoginError) {
        let jid = self.session.account.jid.clone();
        tracing::warn!("signed {jid} out: {error}");
        let reason = match error {
            LoginError::Password(_) => EndReason::PasswordRefused,
            _ => EndReason::LoginFailed,
        };
        if let Err(error) = gateway.with_sessions(move |all| all.end_all_of(&jid, reason)).await {
            tracing::error!("the console cannot delete a sign-in's key: {error}");
        }
    }

    async fn send_to_page(&mut self, message: ToPage) -> Result<(), Closed> {
        write(&mut self.socket, &message).await
    }

    fn count<T>(&mut self, message: T) -> T {
        self.received_this_tick += 1;
        message
    }

    async fn request(&mut self, index: usize, request: Request, kind: &str) {
        let id = format!("{kind}{}", handraise_xmpp::unique_id());
        self.link.send(console_stanza::request(&request, &self.agents[index].jid, &id), None).await;
    }

    async fn decline(&mut self, agent: &BareJid, id: String, reason: &str) -> Result<(), Closed> {
        let push = Push::Declined { id, reason: reason.to_owned() };
        self.send_to_page(ToPage::Push { agent: agent.to_string(), push }).await
    }

    async fn set_status(&mut self, index: usize, status: AgentStatus) -> Result<(), Closed> {
        let agent = &mut self.agents[index];
        agent.status = status;
        agent.listed &= status == AgentStatus::Online;
        let agent = agent.jid.to_bare().to_string();
        self.send_to_page(ToPage::Agent { agent, status }).await
    }

    /// Starts or renews each subscription that is due.
    async fn subscribe(&mut self) -> Result<(), Closed> {
        for index in 0..self.agents.len() {
            let agent = &mut self.agents[index];
            if !self.online || agent.next_request > Instant::now() {
                continue;
            }
            agent.next_request = Instant::now() + RESPONSE_TIMEOUT;
            if std::mem::replace(&mut agent.awaits_response, true) {
                self.set_status(index, AgentStatus::Offline).await?;
            }
            self.request(index, Request::Subscribe, SUBSCRIBE_PREFIX).await;
        }
        Ok(())
    }

    async fn on_link(&mut self, event: Event) -> Result<(), Closed> {
        match event {
            Event::Online | Event::Offline(_) => {
                self.online = matches!(event, Event::Online);
                for agent in &mut self.agents {
                    (agent.listed, agent.awaits_response, agent.next_request) =
                        (false, false, Instant::now());
                }
                self.send_to_page(ToPage::Link { online: self.online }).await?;
                self.subscribe().await
            }
            Event::Stanza(stanza, receipt) => {
                self.link.handled(receipt);
                self.on_stanza(&stanza).await
            }
            _ => Ok(()),
        }
    }

    async fn on_stanza(&mut self, stanza: &Element) -> Result<(), Closed> {
        if let Some(Incoming::Bounce { from: Address::Account(from), id, condition }) =
            incoming::read(stanza, &self.session.account.jid)
            && self.agents.iter().any(|agent| agent.jid.to_bare() == from)
        {
            tracing::warn!("an answer from a console to {from} bounced: {condition}");
            let reason =
                translatable("The server could not deliver this to the agent. Try again later.");
            return self.decline(&from, id, reason).await;
        }
        let from = stanza.attr("from").and_then(|from| from.parse::<Jid>().ok());
        let Some(index) = self.agents.iter().position(|agent| Some(&agent.jid) == from.as_ref())
        else {
            return Ok(());
        };
        let agent = self.agents[index].jid.to_bare().to_string();
        if let Some(push) = console_stanza::read_push(stanza) {
            return self.send_to_page(ToPage::Push { agent, push }).await;
        }
        let Some(Response { id, result, .. }) = Response::read(stanza) else { return Ok(()) };
        if id.starts_with(SUBSCRIBE_PREFIX) {
            self.on_subscribed(index, agent, result).await
        } else if let Some(id) = id.strip_prefix(PAGE_PREFIX).and_then(|id| id.parse().ok()) {
            let (error, result) =
                (result.clone().err(), result.ok().flatten().and_then(console_stanza::read_result));
            self.send_to_page(ToPage::Response { id, result, error }).await
        } else if let Some(page) = result.ok().flatten().and_then(console_stanza::read_result) {
            self.on_page_of_cards(index, agent, page).await
        } else {
            Ok(())
        }
    }

    async fn on_subscribed(
        &mut self,
        index: usize,
        name: String,
        result: Result<Option<&Element>, String>,
    ) -> Result<(), Closed> {
        let subscribed: Option<Subscribed> =
            result.clone().ok().flatten().and_then(console_stanza::read_result);
        let (status, pause) = match (&subscribed, result) {
            (Some(_), _) => (AgentStatus::Online, RENEW_EVERY),
            (_, Err(condition)) if condition == "forbidden" => (AgentStatus::Refused, RENEW_EVERY),
            _ => (AgentStatus::Offline, Duration::ZERO),
        };
        let agent = &mut self.agents[index];
        (agent.awaits_response, agent.next_request) = (false, Instant::now() + pause);
        if let Some(Subscribed { renewed, standing }) = subscribed {
            if !(renewed && agent.listed) {
                agent.listed = false;
                self.link.send(console_stanza::announce(&agent.jid), None).await;
                self.request(index, Request::List { after: None }, LIST_PREFIX).await;
                self.send_to_page(ToPage::Listing { agent: name.clone() }).await?;
            }
            self.send_to_page(ToPage::Standing { agent: name, standing }).await?;
        }
        if self.agents[index].status == status {
            Ok(())
        } else {
            self.set_status(index, status).await
        }
    }

    async fn on_page_of_cards(
        &mut self,
        index: usize,
        agent: String,
        page: Page,
    ) -> Result<(), Closed> {
        let is_last = page.next.is_none();
        if !is_last {
            self.request(index, Request::List { after: page.next }, LIST_PREFIX).await;
        }
        self.agents[index].listed = is_last;
        self.send_to_page(ToPage::Cards { agent: agent.clone(), cards: page.cards }).await?;
        if is_last { self.send_to_page(ToPage::Listed { agent }).await } else { Ok(()) }
    }

    /// A request with a value that cannot be read is refused alone.
    async fn on_frame(&mut self, json: &str) -> Result<(), Closed> {
        #[derive(serde::Deserialize)]
        struct AnyRequest {
            id: u32,
        }
        if let Ok(message) = serde_json::from_str(json) {
            return self.on_page(message).await;
        }
        let AnyRequest { id } = serde_json::from_str(json).map_err(|_| Closed)?;
        self.send_to_page(ToPage::Response {
            id,
            result: None,
            error: Some("bad-request".to_owned()),
        })
        .await
    }

    /// While the link is down nothing is queued: the page sends its answers again when it is back.
    async fn on_page(&mut self, FromPage { agent, action }: FromPage) -> Result<(), Closed> {
        let index = self.agents.iter().position(|known| known.jid.to_bare() == agent);
        match (index, action) {
            (_, Action::Answer(Answer { id, .. })) if id.len() > MAX_ID => return Err(Closed),
            (None, Action::Answer(Answer { id, .. })) => {
                self.decline(&agent, id, translatable("This console no longer serves that agent."))
                    .await?;
            }
            (_, Action::Answer(Answer { id, text, .. }))
                if text.len() > MAX_TEXT || text::escaped_size(&text) > MAX_STANZA_TEXT =>
            {
                self.decline(
                    &agent,
                    id,
                    translatable("This answer is over 64 KiB. Please shorten it."),
                )
                .await?;
            }
            (_, Action::Answer(_)) if !self.online => {}
            (Some(_), Action::Answer(answer)) => self.link.send(answer.to(&agent), None).await,
            (index, Action::Request { id, request }) => {
                let error = match index.filter(|_| self.online) {
                    _ if console::size(&request) > MAX_STANZA_TEXT => "policy-violation",
                    None => "service-unavailable",
                    Some(index) => {
                        let stanza = console_stanza::request(
                            &request,
                            &self.agents[index].jid,
                            &format!("{PAGE_PREFIX}{id}"),
                        );
                        self.link.send(stanza, None).await;
                        return Ok(());
                    }
                };
                self.send_to_page(ToPage::Response {
                    id,
                    result: None,
                    error: Some(error.to_owned()),
                })
                .await?;
            }
        }
        Ok(())
    }
}
