//! Takes one turn of the model: the screens test the user's words, the model is called, the screens test
//! its words, and what its calls need is searched for and embedded.

use std::{collections::HashMap, sync::Arc};

use futures_util::future::join_all;
use handraise_core::conversation::model_turn::ModelRequest;
use handraise_core::model::{tools, transcript::Turn};
use handraise_core::rules::screen::{Action, Catch, Screen, Side, Test};
use handraise_core::rules::{Rules, library::Library};
use handraise_protocol::Address;

use crate::documents::Libraries;
use crate::model::{Embedder, Model, Moderator};
use crate::unless_it_panics;

/// All that an agent's turns need.
pub(crate) struct Turns {
    pub model: Arc<Model>,
    pub embedder: Option<Arc<Embedder>>,
    libraries: Arc<Libraries>,
    searchable: Vec<Library>,
    screens: Vec<Screen>,
    /// The moderation endpoints, by their screens' names.
    moderators: HashMap<String, Moderator>,
}

impl Turns {
    pub fn new(
        model: Arc<Model>,
        rules: &Rules,
        moderators: HashMap<String, Moderator>,
        embedder: Option<Arc<Embedder>>,
        libraries: Arc<Libraries>,
    ) -> Self {
        let (searchable, screens) = (rules.libraries.clone(), rules.screens.clone());
        Self { model, embedder, libraries, searchable, screens, moderators }
    }

    /// Gives nothing if the model has failed for good.
    pub async fn take(&self, request: ModelRequest) -> Option<Turn> {
        let ModelRequest { context, unscreened, opening_turn, .. } = request;
        for (at, text) in &unscreened.texts {
            if let catch @ Some(_) = self.screen(Side::User, text, &unscreened.user).await {
                return Some(Turn { catch, screened_until: at + 1, ..Turn::default() });
            }
        }
        let mut turn = match opening_turn {
            Some(turn) => turn,
            None => self.model.next_turn(&context).await?,
        };
        turn.catch =
            self.screen(Side::Reply, &tools::readable_by_user(&turn), &unscreened.user).await;
        turn.searches = self.libraries.search(tools::searches(&self.searchable, &turn)).await;
        if let Some(embedder) = &self.embedder {
            let embedding = embedder.embed_asked(tools::questions(&turn));
            turn.embeddings = unless_it_panics(embedding).await.flatten();
        }
        Some(Turn { screened_until: unscreened.until, ..turn })
    }

    /// All screens test the text at once. A block comes before a hold, and otherwise the first listed.
    async fn screen(&self, side: Side, text: &str, user: &Address) -> Option<Catch> {
        let screens: Vec<_> =
            self.screens.iter().filter(|own| own.stops(side) && !text.is_empty()).collect();
        let verdicts =
            join_all(screens.iter().map(|screen| self.catches(screen, text, user))).await;
        let caught =
            screens.into_iter().zip(verdicts).filter(|(_, verdict)| *verdict != Some(false));
        let (screen, verdict) = caught
            .min_by_key(|(screen, verdict)| verdict.is_none() || screen.action != Action::Block)?;
        match verdict {
            Some(_) => tracing::info!("screen \"{}\" has caught a text", screen.name),
            None => {
                tracing::warn!("screen \"{}\" could not test a text, and has held it", screen.name)
            }
        }
        Some(Catch { screen: screen.name.clone(), side, has_failed: verdict.is_none() })
    }

    async fn catches(&self, screen: &Screen, text: &str, user: &Address) -> Option<bool> {
        match &screen.test {
            Test::Moderation => self.moderators.get(&screen.name)?.flags(text).await,
            Test::Judgement(question) => self.model.judge(question, text).await,
            _ => screen.catches(text, user),
        }
    }
}
