//! Plays cases with an agent's real model, documents, saved answers and screens. It has no XMPP server,
//! asks no person, runs no tool, and works on a copy of what the store knows.

mod judging;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::{path::Path, sync::Arc};

use handraise_core::conversation::model_turn::{MAX_ROUNDS, ModelRequest};
use handraise_core::conversation::tool_runs::ToolResult;
use handraise_core::model::{tools, transcript::Ending, transcript::Turn};
use handraise_core::query::waiter::ToolRun;
use handraise_core::rules::{Limits, Rules, team::Team};
use handraise_protocol::quality::Case;
use handraise_protocol::{Address, BareJid};
use handraise_search::Embeddings;
use handraise_store::{Location, OpenMode, Store, StoreError};
use serde_json::Value;

pub use self::judging::Played;
use crate::documents::{Libraries, LibrarySettings};
use crate::model::Providers;
use crate::rehearsal::{Cast, Rehearsal};
use crate::runtime::resources;
use crate::toolbox::{McpServer, Toolbox};
use crate::turns::Turns;
use crate::{EmbeddingsSettings, Error, ModelSettings};

/// How many questions a case's experts answer for one message, in case the model never stops asking.
const MOST_ANSWERS: usize = 4;

pub struct EvalSettings {
    pub rules: Rules,
    pub model: ModelSettings,
    pub moderators: HashMap<String, ModelSettings>,
    /// They are started only to list their tools.
    pub mcp_servers: Vec<McpServer>,
    pub embeddings: Option<EmbeddingsSettings>,
    pub libraries: Vec<LibrarySettings>,
    pub store: Location,
}

/// An agent that is ready to play cases.
pub struct Eval {
    rules: Rules,
    turns: Arc<Turns>,
    copy: Location,
}

/// It plays one case after another, each as a new user.
pub struct Player {
    rehearsal: Rehearsal<RealModel>,
    played: usize,
}

struct RealModel {
    turns: Arc<Turns>,
    results: BTreeMap<String, Value>,
    called: BTreeSet<String>,
    /// How many turns it has taken since the user last wrote.
    rounds: u32,
    has_failed: bool,
}

impl Eval {
    /// The copy of the saved answers and of the libraries' index goes in this file.
    pub async fn prepare(settings: EvalSettings, scratch: &Path) -> Result<Self, Error> {
        let EvalSettings {
            mut rules,
            model,
            moderators,
            mcp_servers,
            embeddings,
            libraries,
            store,
        } = settings;
        let (agent, copy) = (rules.name.clone(), Location::Sqlite(scratch.to_owned()));
        let own = Store::open(&copy, OpenMode::Change)?;
        match Store::open(&store, OpenMode::Read) {
            Err(StoreError::Missing(_)) => {}
            opened => {
                let opened = opened?;
                own.copy_answers_from(&opened).and_then(|()| own.copy_documents_from(&opened))?;
            }
        }
        let opened =
            Toolbox::open(HashMap::new(), mcp_servers, |name| tools::is_taken(&rules, name)).await;
        rules.tools.extend(opened.map_err(|error| Error::Tools { agent: agent.clone(), error })?.1);
        let embedder = resources::embedder(embeddings.as_ref())?;
        let libraries = Libraries::open(libraries, &copy, embedder.as_ref()).await?.into();
        let mut providers = Providers::new(Arc::default());
        let failed = |error| Error::Model { agent: agent.clone(), error };
        let model = resources::checked(&model, &rules, &mut providers).await.map_err(failed)?;
        rules.window_bytes = Some(model.window_bytes);
        let moderators = resources::moderators(&moderators).map_err(failed)?;
        let turns = Turns::new(model, &rules, moderators, embedder, libraries).into();
        Ok(Self { rules: without_people(rules), turns, copy })
    }

    /// Says what a case names that this agent does not have.
    pub fn check(&self, case: &Case) -> Result<(), String> {
        judging::check(&self.rules, case)
    }

    pub async fn player(&self) -> Result<Player, Error> {
        let store = Store::temporary()?;
        store.copy_answers_from(&Store::open(&self.copy, OpenMode::Read)?)?;
        let (results, called, rounds) = Default::default();
        let cast =
            RealModel { turns: self.turns.clone(), results, called, rounds, has_failed: false };
        Ok(Player { rehearsal: Rehearsal::with(self.rules.clone(), store, cast).await?, played: 0 })
    }
}

fn account(rules: &Rules, name: &str) -> BareJid {
    BareJid::new(&format!("{name}@{}", rules.jid.domain())).unwrap_or_else(|_| rules.jid.clone())
}

/// Each team becomes one expert who is always there, and nothing waits for an approval.
fn without_people(mut rules: Rules) -> Rules {
    let expert = Address::from(account(&rules, "expert"));
    for team in &mut rules.teams {
        let Team { name, description, tool_name, tool_description, relay, offers_saved, .. } =
            team.clone();
        let always_there = Team::new(&name, vec![expert.clone()]);
        *team =
            Team { description, tool_name, tool_description, relay, offers_saved, ..always_there };
    }
    rules.tools.iter_mut().for_each(|tool| tool.guard = None);
    let Rules { allow, .. } = Rules::new(rules.jid.clone());
    let limits = Limits { messages_per_minute: u32::MAX, ..rules.limits };
    let (review, webhooks, traces, sends_mail, welcome) = Default::default();
    Rules { allow, limits, review, webhooks, traces, sends_mail, welcome, ..rules }
}

impl Player {
    pub async fn play(&mut self, case: &Case) -> Result<Played, Error> {
        let Self { rehearsal, played } = self;
        *played += 1;
        let user = account(rehearsal.rules(), &format!("user{played}"));
        let expert = account(rehearsal.rules(), "expert");
        (rehearsal.cast.results, rehearsal.cast.has_failed) = (case.tools.clone(), false);
        let mut asked = Vec::new();
        for text in &case.say {
            rehearsal.cast.rounds = 0;
            rehearsal.say(user.clone(), text).await?;
            for _ in 0..MOST_ANSWERS {
                for (code, team) in std::mem::take(&mut rehearsal.opened) {
                    if let Some(answer) = case.experts.get(&team) {
                        rehearsal.answer(expert.clone(), code, answer).await?;
                    }
                    asked.push(team);
                }
            }
        }
        asked.extend(rehearsal.opened.drain(..).map(|(_, team)| team));
        asked.retain(|team| team != Team::USER);
        let (called, has_failed) =
            (std::mem::take(&mut rehearsal.cast.called), rehearsal.cast.has_failed);
        let replies = std::mem::take(&mut rehearsal.replies);
        rehearsal.say(user, "!forget").await?;
        rehearsal.inboxes.clear();
        Ok(judging::judge(&case.expect, asked, called, replies, has_failed))
    }
}

/// Whether the agent acts on this turn. If not it goes on without the model, which proves nothing.
fn is_usable(turn: &Turn, round: u32) -> bool {
    match &turn.catch {
        Some(catch) => !catch.has_failed,
        None if turn.ending == Ending::Declined || turn.is_empty() => false,
        None => turn.calls.is_empty() || round <= MAX_ROUNDS,
    }
}

impl Cast for RealModel {
    async fn turn(&mut self, request: ModelRequest) -> Option<Turn> {
        let turn = self.turns.take(request).await;
        self.rounds += 1;
        self.has_failed |= !turn.as_ref().is_some_and(|turn| is_usable(turn, self.rounds));
        self.called.extend(turn.iter().flat_map(|turn| &turn.calls).map(|call| call.name.clone()));
        turn
    }

    async fn write(&mut self, prompt: String) -> Option<String> {
        self.turns.model.write(&prompt).await
    }

    async fn run(&mut self, run: &ToolRun) -> ToolResult {
        ToolResult::Done(match self.results.get(run.cleared.tool()) {
            Some(Value::String(text)) => text.clone(),
            Some(json) => json.to_string(),
            None => "Done.".to_owned(),
        })
    }

    async fn embed(&mut self, questions: Vec<String>) -> Option<Embeddings> {
        self.turns.embedder.as_ref()?.embed_stored(questions).await
    }
}
