//! An agent with real rules and real tools, and no server, model or disk. People are played by
//! method calls, the model by a script, and time passes only when it is told to.

use std::collections::{BTreeMap, HashMap, VecDeque};

use handraise_core::conversation::conversations::Task;
use handraise_core::conversation::model_turn::ModelRequest;
use handraise_core::desk::event::Event;
use handraise_core::model::tools;
use handraise_core::model::transcript::{Entry, Turn};
use handraise_core::rules::Rules;
use handraise_protocol::message::{Incoming, Message};
use handraise_protocol::{BareJid, ConversationId, Jid};
use handraise_store::Store;
use handraise_xmpp::{Element, unique_id, xml};
use jiff::{SignedDuration, Timestamp};

use crate::Error;
use crate::engine::{Batch, Engine, Input};
use crate::toolbox::{McpServer, Runner, Toolbox};

/// So much that no test's conversation is summarised.
const WINDOW_BYTES: usize = 16 << 20;
/// How long a person takes to write. The core doubts a decision that comes too fast to be meant.
const WRITING_TIME: SignedDuration = SignedDuration::from_secs(10);

pub struct Rehearsal {
    rules: Rules,
    engine: Engine,
    store: Store,
    toolbox: Toolbox,
    now: Timestamp,
    wake_at: Timestamp,
    /// The model's next turns. With none left, it repeats the last thing that it was told.
    pub script: VecDeque<Turn>,
    /// The results of calls, as the model was last shown them.
    pub results: Vec<String>,
    /// What each person has been sent.
    pub inboxes: BTreeMap<BareJid, Vec<String>>,
}

impl Rehearsal {
    pub async fn start(
        mut rules: Rules,
        runners: HashMap<String, Runner>,
        servers: Vec<McpServer>,
    ) -> Result<Self, Error> {
        let opened = Toolbox::open(runners, servers, |name| tools::is_taken(&rules, name)).await;
        let (toolbox, served) =
            opened.map_err(|error| Error::Tools { agent: rules.name.clone(), error })?;
        rules.tools.extend(served);
        rules.window_bytes = Some(WINDOW_BYTES);
        let (engine, now) = (Engine::new(rules.clone(), fastrand::Rng::new()), Timestamp::now());
        let (script, results, inboxes) = Default::default();
        let mut own = Self {
            rules,
            engine,
            store: Store::temporary()?,
            toolbox,
            now,
            wake_at: now,
            script,
            results,
            inboxes,
        };
        own.settle(vec![Event::Started.into()]).await.map(|()| own)
    }

    /// Forgets all that is not stored, as a crash would.
    pub async fn restart(&mut self) -> Result<(), Error> {
        self.engine = Engine::new(self.rules.clone(), fastrand::Rng::new());
        self.settle(vec![Event::Started.into()]).await
    }

    pub async fn say(&mut self, from: BareJid, text: &str) -> Result<(), Error> {
        self.wait(WRITING_TIME).await?;
        let message = Message::new(from.into(), unique_id(), text.to_owned());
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
                let (generation, turn) = (request.generation, Some(self.next_turn(request)));
                inputs.push(Event::ModelReplied { conversation, generation, turn }.into());
            }
            for (conversation, task) in effects.tasks {
                inputs.push(self.run(conversation, task).await.into());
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
        }
    }

    fn next_turn(&mut self, ModelRequest { context, .. }: ModelRequest) -> Turn {
        let results = context.entries.iter().filter_map(|entry| match entry {
            Entry::Result { text, .. } => Some(text.clone()),
            _ => None,
        });
        self.results = results.collect();
        let text = match context.entries.last() {
            Some(Entry::Result { text, .. }) => text.clone(),
            _ => context.words,
        };
        self.script.pop_front().unwrap_or(Turn { text, ..Turn::default() })
    }

    async fn run(&mut self, conversation: ConversationId, task: Task) -> Event {
        match task {
            Task::RunTool(run) => {
                Event::ToolEnded { conversation, result: self.toolbox.run(&run).await, run: run.id }
            }
            Task::Write { run, prompt } => {
                let text = self.script.pop_front().map_or(prompt, |turn| turn.text);
                Event::Written { conversation, run, text: Some(text) }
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
