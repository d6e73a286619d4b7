//! An agent with real rules, and no server or disk. People are played by method calls, the model and
//! the tools by a cast, and time passes only when it is told to.

mod scripted;

use std::collections::BTreeMap;

use handraise_core::conversation::conversations::Task;
use handraise_core::conversation::model_turn::ModelRequest;
use handraise_core::conversation::tool_runs::ToolResult;
use handraise_core::desk::event::Event;
use handraise_core::model::transcript::Turn;
use handraise_core::rules::Rules;
use handraise_core::{history::StepKind, output, query::waiter::ToolRun};
use handraise_protocol::message::{Incoming, Message};
use handraise_protocol::{BareJid, Code, ConversationId, Jid};
use handraise_search::Embeddings;
use handraise_store::Store;
use handraise_xmpp::{Element, unique_id, xml};
use jiff::{SignedDuration, Timestamp};

use crate::Error;
use crate::engine::{Batch, Engine, Input};

pub use self::scripted::Scripted;

/// How long a person takes to write. The core doubts a decision that comes too fast to be meant.
const WRITING_TIME: SignedDuration = SignedDuration::from_secs(10);

/// What plays the model and the tools.
pub trait Cast: Send {
    fn turn(&mut self, request: ModelRequest) -> impl Future<Output = Option<Turn>> + Send;
    /// Writes what a workflow's step needs.
    fn write(&mut self, prompt: String) -> impl Future<Output = Option<String>> + Send;
    fn run(&mut self, run: &ToolRun) -> impl Future<Output = ToolResult> + Send;
    fn embed(&mut self, questions: Vec<String>) -> impl Future<Output = Option<Embeddings>> + Send;
}

pub struct Rehearsal<C> {
    rules: Rules,
    engine: Engine,
    store: Store,
    now: Timestamp,
    wake_at: Timestamp,
    pub cast: C,
    /// What each person has been sent, and those of the messages that hold a reply of the model's.
    pub inboxes: BTreeMap<BareJid, Vec<String>>,
    pub(crate) replies: Vec<String>,
    /// The queries that have opened, each with its team.
    pub(crate) opened: Vec<(Code, String)>,
}

impl<C: Cast> Rehearsal<C> {
    pub(crate) async fn with(rules: Rules, store: Store, cast: C) -> Result<Self, Error> {
        let (engine, now) = (Engine::new(rules.clone(), fastrand::Rng::new()), Timestamp::now());
        let (inboxes, replies, opened) = Default::default();
        let mut own =
            Self { rules, engine, store, now, wake_at: now, cast, inboxes, replies, opened };
        own.settle(vec![Event::Started.into()]).await.map(|()| own)
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Forgets all that is not stored, as a crash would.
    pub async fn restart(&mut self) -> Result<(), Error> {
        self.engine = Engine::new(self.rules.clone(), fastrand::Rng::new());
        self.settle(vec![Event::Started.into()]).await
    }

    pub async fn say(&mut self, from: BareJid, text: &str) -> Result<(), Error> {
        self.receive(Message::new(from.into(), unique_id(), text.to_owned())).await
    }

    pub(crate) async fn answer(
        &mut self,
        from: BareJid,
        code: Code,
        text: &str,
    ) -> Result<(), Error> {
        let message = Message::new(from.into(), unique_id(), text.to_owned());
        self.receive(Message { names: Some(code), ..message }).await
    }

    async fn receive(&mut self, message: Message) -> Result<(), Error> {
        self.wait(WRITING_TIME).await?;
        self.settle(vec![Event::Received(Incoming::Message(message.into())).into()]).await
    }

    pub async fn wait(&mut self, time: SignedDuration) -> Result<(), Error> {
        let until = self.now.saturating_add(time).unwrap_or(self.now);
        while self.wake_at <= until {
            self.now = self.now.max(self.wake_at);
            self.settle(Vec::new()).await?;
        }
        self.now = until;
        Ok(())
    }

    /// Goes on until nothing more happens without a person or the clock.
    async fn settle(&mut self, mut inputs: Vec<Input>) -> Result<(), Error> {
        loop {
            let batch = Batch { inputs: std::mem::take(&mut inputs), caught_up_to: Some(self.now) };
            let effects = self.engine.step(&mut self.store, &batch, self.now)?;
            self.wake_at = effects.wake_at;
            inputs.extend(
                effects
                    .stanzas
                    .iter()
                    .filter_map(|(_, ticket)| *ticket)
                    .max()
                    .map(Input::Delivered),
            );
            effects
                .stanzas
                .iter()
                .flat_map(|(stanza, _)| xml::parse(stanza.as_str().as_bytes()))
                .for_each(|own| self.deliver(&own));
            inputs.extend(effects.posts.into_iter().map(|post| Input::Posted(post.id)));
            for (conversation, request) in effects.model_calls {
                let Some(request) = request else { continue };
                let (generation, turn) = (request.generation, self.cast.turn(request).await);
                inputs.push(Event::ModelReplied { conversation, generation, turn }.into());
            }
            for (conversation, task) in effects.tasks {
                inputs.push(self.run(conversation, task).await.into());
            }
            let opened =
                effects.history_updates.into_iter().filter(|own| own.step.kind == StepKind::Opened);
            self.opened.extend(opened.map(|own| (own.step.query, own.team)));
            let (ids, questions): (_, Vec<_>) = effects.unembedded.into_iter().unzip();
            if !questions.is_empty()
                && let Some(embeddings) = self.cast.embed(questions).await
            {
                inputs.push(Input::Embedded(ids, Some(embeddings)));
            }
            if inputs.is_empty() && !effects.has_more {
                return Ok(());
            }
        }
    }

    fn deliver(&mut self, stanza: &Element) {
        let to = stanza.attr("to").and_then(|to| Jid::new(to).ok());
        if let Some((to, body)) = to.zip(stanza.children().find(|child| child.name() == "body")) {
            self.inboxes.entry(to.into_bare()).or_default().push(body.text());
            self.replies.extend(stanza.attr("id").and_then(output::reply_in).map(|_| body.text()));
        }
    }

    async fn run(&mut self, conversation: ConversationId, task: Task) -> Event {
        match task {
            Task::RunTool(run) => {
                Event::ToolEnded { conversation, result: self.cast.run(&run).await, run: run.id }
            }
            Task::Write { run, prompt } => {
                Event::Written { conversation, run, text: self.cast.write(prompt).await }
            }
            Task::Summarise { since, .. } => Event::Summarised { conversation, since, text: None },
            Task::FetchImage { image, .. } => Event::ImageFetched {
                conversation,
                image,
                result: Err("a test fetches nothing".to_owned()),
            },
        }
    }
}
