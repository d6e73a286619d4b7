//! One open chat. It passes what the visitor does to the agent, and keeps the page up to date with
//! the agent's lines. The page sends a thing again until it hears that it is done.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket};
use handraise_protocol::Address;
use handraise_protocol::console::{Acted, Request};
use handraise_protocol::gateway::News;
use handraise_protocol::image::ImagePiece;
use handraise_protocol::web_chat::{ChatUpdate, Visit};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::time::{Instant, interval_at, sleep, timeout};

use super::limits::{Seat, Use};
use super::{WebChat, identity};
use crate::line::{LineError, Topic};
use crate::public::Public;
use crate::texts::translatable;

/// How long a page has to say who it is, and to take a frame.
const PAGE_TIME: Duration = Duration::from_secs(15);
/// A page that has not answered one ping by the next is gone.
const PING_EVERY: Duration = Duration::from_secs(30);
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// A site's token is checked only when its page connects, so no connection lasts for ever.
const LONGEST_CONNECTION: Duration = Duration::from_hours(12);

/// A page's first frame. Each later one is a [`Visit`].
#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(crate) struct Hello {
    /// The secret by which an anonymous visitor is known.
    visitor: String,
    pass: Option<String>,
    /// The JWT of a site that vouches for its user.
    token: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum ToVisitor {
    /// All the chat's lines follow. `you` is the visitor's address.
    Welcome {
        you: Address,
        title: String,
        welcome: Option<String>,
        suggestions: Vec<String>,
    },
    Update {
        update: ChatUpdate,
    },
    /// What has this id is committed, or else is refused for this reason.
    Done {
        id: String,
        refusal: Option<String>,
    },
    Image {
        #[cfg_attr(test, ts(type = "number"))]
        image: u64,
        base64: String,
    },
    /// The agent cannot be reached, so the page is to send again later what is not done.
    Away,
    /// The page is not let in, for a reason that is meant for the site's developer.
    Refused {
        reason: String,
    },
}

struct Chat {
    public: Arc<Public>,
    settings: WebChat,
    visitor: Address,
    seat: Seat,
    socket: WebSocket,
    /// The position of the last line that the page has been sent.
    after: u64,
    /// Whether the agent may have lines that the page has not.
    is_behind: bool,
    is_new_visitor: bool,
}

/// The opening is boxed, so that an open chat holds none of the memory that it needed.
pub(super) fn serve(
    public: Arc<Public>,
    settings: WebChat,
    needs_pass: bool,
    seat: Seat,
    socket: WebSocket,
) -> impl Future<Output = ()> {
    let opening = Box::pin(open(public, settings, needs_pass, seat, socket));
    async move {
        let Some(mut chat) = opening.await else { return };
        let _ = timeout(LONGEST_CONNECTION, chat.run()).await;
    }
}

async fn open(
    public: Arc<Public>,
    settings: WebChat,
    needs_pass: bool,
    seat: Seat,
    mut socket: WebSocket,
) -> Option<Box<Chat>> {
    let Message::Text(hello) = timeout(PAGE_TIME, socket.recv()).await.ok()??.ok()? else {
        return None;
    };
    match identify(&public, &settings, needs_pass, &hello) {
        Ok(visitor) => Some(Box::new(Chat {
            public,
            settings,
            visitor,
            seat,
            socket,
            after: 0,
            is_behind: true,
            is_new_visitor: true,
        })),
        Err(reason) => {
            send(&mut socket, &ToVisitor::Refused { reason: reason.to_owned() }).await;
            None
        }
    }
}

fn identify(
    public: &Public,
    chat: &WebChat,
    needs_pass: bool,
    hello: &str,
) -> Result<Address, &'static str> {
    let Hello { visitor, pass, token } =
        serde_json::from_str(hello).map_err(|_| "the first frame must name the visitor")?;
    if needs_pass
        && !pass.is_some_and(|pass| identity::has_pass(&public.visitors.key, &visitor, &pass))
    {
        return Err("the page is out of date, or is in a sandboxed frame");
    }
    match token {
        Some(token) => identity::vouched_for(chat.secret.as_ref(), &token),
        None => identity::anonymous(&visitor)
            .ok_or("a visitor's secret needs from 32 to 128 letters and digits"),
    }
}

/// Gives `None` if the page is gone, or does not read.
async fn send(socket: &mut WebSocket, frame: &ToVisitor) -> Option<()> {
    write(socket, Message::text(serde_json::to_string(frame).ok()?)).await
}

async fn write(socket: &mut WebSocket, frame: Message) -> Option<()> {
    timeout(PAGE_TIME, socket.send(frame)).await.ok()?.ok()
}

impl Chat {
    /// Returns when the page is to connect again, or has gone.
    async fn run(&mut self) -> Option<()> {
        let mut news =
            self.public.line.watch(&self.settings.agent, Topic::Chat(self.visitor.clone()));
        let (mut reloads, closing) = (self.public.settings.clone(), self.public.closing.clone());
        let (mut pings, mut is_alive) =
            (interval_at(Instant::now() + PING_EVERY, PING_EVERY), true);
        Box::pin(self.welcome()).await?;
        loop {
            // Each step is boxed, so that an idle chat holds none of the memory that it needs.
            tokio::select! {
                frame = self.socket.recv() => {
                    is_alive = true;
                    if let Message::Text(visit) = frame?.ok()? {
                        Box::pin(self.pass_on(serde_json::from_str(&visit).ok()?)).await?;
                    }
                }
                news = news.next() => Box::pin(self.take(news)).await?,
                () = sleep(RETRY_AFTER), if self.is_behind => Box::pin(self.catch_up()).await?,
                _ = pings.tick() => {
                    std::mem::take(&mut is_alive).then_some(())?;
                    Box::pin(write(&mut self.socket, Message::Ping(Default::default()))).await?;
                }
                Ok(()) = reloads.changed() => {
                    let is_same = |chat: &WebChat| chat.name == self.settings.name && chat.admits_as(&self.settings);
                    self.public.settings().chats().any(is_same).then_some(())?;
                }
                () = closing.cancelled() => return None,
            }
        }
    }

    async fn welcome(&mut self) -> Option<()> {
        let WebChat { title, welcome, suggestions, .. } = self.settings.clone();
        send(
            &mut self.socket,
            &ToVisitor::Welcome { you: self.visitor.clone(), title, welcome, suggestions },
        )
        .await?;
        self.catch_up().await
    }

    fn request<T: DeserializeOwned>(
        &self,
        visit: Visit,
    ) -> impl Future<Output = Result<T, LineError>> {
        self.public.line.request(
            &self.settings.agent,
            Request::ForVisitor {
                visitor: self.visitor.clone(),
                visit,
                language: Some(self.settings.language.code().to_owned()),
            },
        )
    }

    async fn take(&mut self, news: Option<Arc<News>>) -> Option<()> {
        match news.as_deref() {
            Some(News::Chat { update, .. }) if update.after == self.after && !update.has_more => {
                self.show(update.clone()).await
            }
            _ => self.catch_up().await,
        }
    }

    async fn catch_up(&mut self) -> Option<()> {
        loop {
            let Ok(update) = self.request(Visit::Read { after: self.after }).await else {
                self.is_behind = true;
                return send(&mut self.socket, &ToVisitor::Away).await;
            };
            self.show(update).await?;
            if !self.is_behind {
                return Some(());
            }
        }
    }

    async fn show(&mut self, update: ChatUpdate) -> Option<()> {
        self.after = update.lines.last().map_or(self.after, |line| line.position);
        self.is_behind = update.has_more;
        self.is_new_visitor &= update.first.is_none();
        send(&mut self.socket, &ToVisitor::Update { update }).await
    }

    async fn pass_on(&mut self, visit: Visit) -> Option<()> {
        let frame = match (visit.id().map(str::to_owned), &visit) {
            (None, &Visit::Image { image }) if self.seat.allows(Use::Read, Instant::now()) => {
                let Ok(ImagePiece { base64 }) = self.request(visit).await else { return Some(()) };
                ToVisitor::Image { image, base64 }
            }
            (None, _) => return Some(()),
            // Until the chat has been read, it is not known whether this is a new visitor.
            (Some(_), _) if self.is_behind => ToVisitor::Away,
            (Some(id), _) if let Some(why) = self.limit_reached(&visit) => {
                ToVisitor::Done { id, refusal: Some(why.to_owned()) }
            }
            (Some(id), _) => match self.request(visit).await {
                Ok(Acted { done, told }) => {
                    ToVisitor::Done { id, refusal: (!done).then_some(told) }
                }
                Err(error @ (LineError::TooLarge | LineError::NotUnderstood(_))) => {
                    tracing::debug!("a visitor's frame was refused: {error}");
                    ToVisitor::Done {
                        id,
                        refusal: Some(
                            translatable("That could not be sent. It may be too long.").to_owned(),
                        ),
                    }
                }
                Err(_) => {
                    self.is_behind = true;
                    ToVisitor::Away
                }
            },
        };
        send(&mut self.socket, &frame).await
    }

    fn limit_reached(&mut self, visit: &Visit) -> Option<&'static str> {
        let (now, starts_a_chat) = (Instant::now(), !matches!(visit, Visit::Erase { .. }));
        if !self.seat.allows(Use::Message, now) {
            return Some(translatable(
                "That's a lot of messages at once. Please wait a minute, and send it again.",
            ));
        } else if self.is_new_visitor && starts_a_chat && !self.visitor.is_verified() {
            if !self.seat.allows(Use::NewVisitor, now) {
                return Some(translatable(
                    "Too many new chats have been started from your network. Please try again in an hour.",
                ));
            }
            self.is_new_visitor = false;
        }
        None
    }
}
