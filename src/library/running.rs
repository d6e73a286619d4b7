//! The handle of an agent that runs in the background.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use handraise_expert_web::line::Line;
use handraise_expert_web::program::{Asking, Failure, Program};
use handraise_protocol::{Code, ticket};
use handraise_runtime::HistoryUpdate;
use handraise_xmpp::{Account, LoginError, Server};
use serde_json::{Map, Value};
use tokio::sync::broadcast::{self, error::RecvError};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{Ask, Error, MAIN, error};
use crate::config::Config;
use crate::service::serve::Service;

const RETRY_AFTER: Duration = Duration::from_secs(1);
const WAIT: Duration = Duration::from_hours(1);

/// An agent that is running. Dropping this stops it without waiting.
#[must_use]
pub struct Running {
    agents: Arc<handraise_runtime::Runtime>,
    stop: CancellationToken,
    served: JoinHandle<Result<()>>,
    login: (Server, Account),
    /// The program asks as the agent's own account, over a connection that is opened when it first
    /// does. It then reaches the agent on whichever replica runs it.
    program: OnceLock<(Program, AbortOnDropHandle<LoginError>)>,
}

/// Where a query stands when there is something for the program to act on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ticket {
    /// The query's code.
    pub code: String,
    /// How it has ended, or that an expert has a question first.
    pub status: Status,
    /// The addresses of those who answered or decided.
    pub by: Vec<String>,
    /// The answer, the reason for a rejection, the action as it was approved, or the expert's question.
    pub text: Option<String>,
    /// The answer to a form. It fits the form's schema.
    pub data: Option<Value>,
    follow_up: Option<Code>,
}

/// The outcome of a query, or [`FollowUp`](Self::FollowUp).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// A person has answered.
    Answered,
    /// The action is approved as it was.
    Approved,
    /// The action is approved only as the ticket's text has it.
    Modified,
    /// The action is rejected.
    Rejected,
    /// Nobody answered or decided in time.
    TimedOut,
    /// Nobody could be asked.
    Undeliverable,
    /// It was taken back, or its team has left the config.
    Withdrawn,
    /// An expert needs to know something first. Tell them with [`Running::reply`].
    FollowUp,
}

/// A step in the history of a query.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// The query's code.
    pub query: String,
    /// What happened, by the name that webhooks have for it, such as `opened` or `answered`.
    pub kind: &'static str,
    /// The team that it concerns.
    pub team: String,
    /// The address of whoever did it, or was asked.
    pub who: Option<String>,
    /// When it happened.
    pub at: SystemTime,
    /// How many events before this one were dropped, because over 4,096 were waiting to be read.
    pub missed: u64,
}

/// The events of an agent, in the order in which they were committed. A slow reader never holds up
/// the agent.
pub struct Events {
    updates: broadcast::Receiver<HistoryUpdate>,
    stop: CancellationToken,
    missed: u64,
}

impl Running {
    pub(super) async fn start(config: Config) -> Result<Self> {
        let settings = config.agents()?;
        let own = settings
            .agents
            .iter()
            .find(|agent| agent.name == MAIN)
            .context("the config has no agent")?;
        let login = (
            settings.server.clone(),
            Account { jid: own.rules.jid.clone(), password: own.password.clone() },
        );
        let (service, stop) = (Service::prepare(&config).await?, CancellationToken::new());
        let (agents, until) = (service.agents.clone(), stop.clone());
        let served = tokio::spawn(async move { service.serve(&until).await });
        let mut running = Self { agents, stop, served, login, program: OnceLock::new() };
        tokio::select! {
            () = running.agents.is_up() => Ok(running),
            served = &mut running.served => served?.and(Err(anyhow!("the agent stopped before it was online"))),
        }
    }

    /// Stops taking messages, lets the calls under way finish, and logs out. Open queries stay in
    /// the store for the next start. The error is why the agent had stopped by itself, if it had.
    pub async fn stop(mut self) -> Result<(), Error> {
        self.stop.cancel();
        (&mut self.served).await.map_err(error)?.map_err(Error)
    }

    /// Puts a question to a team, and waits until it has ended or an expert has a follow-up. If this
    /// is dropped the query stays open, and the same [`Ask::key`] finds it again.
    pub async fn ask(&self, ask: Ask) -> Result<Ticket, Error> {
        self.put(ask.fields, ask.key).await
    }

    /// Has one member of the team approve, change or reject an action, and waits as [`Self::ask`]
    /// does. The action is exactly what the program would do.
    pub async fn request_approval(&self, mut ask: Ask, action: &str) -> Result<Ticket, Error> {
        ask.fields.insert("action".to_owned(), action.into());
        self.put(ask.fields, ask.key).await
    }

    /// Answers the follow-up on a ticket, and waits again.
    pub async fn reply(&self, ticket: &Ticket, text: &str) -> Result<Ticket, Error> {
        let follow_up = ticket.follow_up.zip(ticket.code.parse().ok());
        let (id, code) =
            follow_up.ok_or_else(|| error(anyhow!("query {} has no follow-up", ticket.code)))?;
        self.outcome(self.retrying(|| self.program().reply(code, id, text)).await?).await
    }

    /// The events from now on. With replicas, they are those of the time that this one runs the agent.
    pub fn events(&self) -> Events {
        Events { updates: self.agents.history(), stop: self.stop.clone(), missed: 0 }
    }

    fn program(&self) -> &Program {
        let open = || {
            let (server, account) = self.login.clone();
            let (agent, (line, carried)) = (account.jid.clone(), Line::open(server, account));
            (Program::new(line, agent), AbortOnDropHandle::new(tokio::spawn(carried)))
        };
        &self.program.get_or_init(open).0
    }

    async fn put(
        &self,
        arguments: Map<String, Value>,
        key: Option<String>,
    ) -> Result<Ticket, Error> {
        let team = arguments.get("team").and_then(Value::as_str).unwrap_or_default().to_owned();
        let asking = Asking::new(&team, arguments, key.as_deref()).map_err(error)?;
        self.outcome(self.retrying(|| self.program().ask(asking.clone())).await?).await
    }

    async fn outcome(&self, mut ticket: ticket::Ticket) -> Result<Ticket, Error> {
        let code = ticket.ticket;
        while ticket.is_pending() {
            ticket = *self.retrying(|| self.program().wait(code, Instant::now() + WAIT)).await?;
        }
        Ok(Ticket::new(ticket))
    }

    /// Makes a request until it is carried out or refused, or until the agent stops.
    async fn retrying<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        request: impl Fn() -> F,
    ) -> Result<T, Error> {
        let until_done = async {
            loop {
                match request().await {
                    Err(failure) if failure.is_passing() => sleep(RETRY_AFTER).await,
                    done => return done.map_err(error),
                }
            }
        };
        let done = self.stop.run_until_cancelled(until_done).await;
        done.unwrap_or_else(|| {
            Err(error(anyhow!("the agent has stopped. `Running::stop` says why")))
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

impl Ticket {
    fn new(
        ticket::Ticket { ticket, status, by, text, data, follow_up, .. }: ticket::Ticket,
    ) -> Self {
        let status = match status.as_str() {
            _ if follow_up.is_some() => Status::FollowUp,
            "answered" => Status::Answered,
            "approved" => Status::Approved,
            "modified" => Status::Modified,
            "rejected" => Status::Rejected,
            "timed_out" => Status::TimedOut,
            "undeliverable" => Status::Undeliverable,
            _ => Status::Withdrawn,
        };
        let (by, text, follow_up) = match follow_up {
            Some(asked) => (vec![asked.by], Some(asked.question), Some(asked.id)),
            None => (by, text, None),
        };
        let by = by.into_iter().map(String::from).collect();
        Self { code: ticket.to_string(), status, by, text, data: data.map(Value::from), follow_up }
    }
}

impl Events {
    /// The next event, or `None` once the agent has been stopped. It is safe to cancel.
    pub async fn next(&mut self) -> Option<Event> {
        loop {
            let update = tokio::select! {
                biased;
                update = self.updates.recv() => update,
                () = self.stop.cancelled() => return None,
            };
            match update {
                Ok(HistoryUpdate { step, team, .. }) => {
                    let (query, who) = (step.query.to_string(), step.who.map(String::from));
                    let (kind, missed) = (step.kind.as_str(), std::mem::take(&mut self.missed));
                    return Some(Event {
                        query,
                        kind,
                        team,
                        who,
                        at: SystemTime::UNIX_EPOCH + step.at.as_duration().unsigned_abs(),
                        missed,
                    });
                }
                Err(RecvError::Lagged(count)) => self.missed += count,
                Err(RecvError::Closed) => return None,
            }
        }
    }
}
