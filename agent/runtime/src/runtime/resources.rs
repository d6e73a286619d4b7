//! All that an agent takes from the config, made ready for use. A reload replaces it whole.

use std::{collections::HashMap, sync::Arc};

use handraise_core::{model::tools, rules::Rules};
use handraise_store::Location;
use handraise_xmpp::Profile;

use crate::documents::Libraries;
use crate::metrics::Metrics;
use crate::model::{Embedder, Model, ModelError, Moderator, Providers};
use crate::toolbox::Toolbox;
use crate::turns::Turns;
use crate::uploads::Uploads;
use crate::{
    AgentSettings, EmbeddingsSettings, Error, MailServer, ModelSettings, Settings, WebhookEndpoint,
};

#[derive(Clone)]
pub(super) struct Resources {
    pub rules: Rules,
    pub profile: Profile,
    pub webhooks: Vec<WebhookEndpoint>,
    pub mail: Option<MailServer>,
    pub model: Option<Arc<Model>>,
    pub turns: Option<Arc<Turns>>,
    /// All agents of the process share these two.
    pub embedder: Option<Arc<Embedder>>,
    pub libraries: Arc<Libraries>,
    pub toolbox: Arc<Toolbox>,
    pub uploads: Option<Arc<Uploads>>,
}

/// If it fails or is dropped, the earlier libraries go on as they were.
pub(super) async fn load(
    Settings { agents, embeddings, libraries, mail, .. }: Settings,
    store: &Location,
    earlier: &Libraries,
    metrics: &Arc<Metrics>,
) -> Result<Vec<Resources>, Error> {
    let (mut all, mut providers) = (Vec::new(), Providers::new(metrics.clone()));
    let embedder = embedder(embeddings.as_ref())?;
    for AgentSettings {
        name,
        model,
        mut rules,
        moderators,
        runners,
        mcp_servers,
        profile,
        webhooks,
        uploads,
        ..
    } in agents
    {
        let opened =
            Toolbox::open(runners, mcp_servers, |name| tools::is_taken(&rules, name)).await;
        let (toolbox, served) =
            opened.map_err(|error| Error::Tools { agent: name.clone(), error })?;
        rules.tools.extend(served);
        let failed = |error| Error::Model { agent: name.clone(), error };
        let model = match model {
            Some(model) => Some(checked(&model, &rules, &mut providers).await.map_err(failed)?),
            None => None,
        };
        rules.window_bytes = model.as_ref().map(|model| model.window_bytes);
        let uploads =
            uploads.map(Uploads::new).transpose().map_err(|error| failed(error.into()))?;
        let resources = Resources {
            rules,
            profile,
            webhooks,
            mail: mail.clone(),
            model,
            turns: None,
            embedder: embedder.clone(),
            libraries: Arc::default(),
            toolbox: Arc::new(toolbox),
            uploads: uploads.map(Arc::new),
        };
        all.push((resources, self::moderators(&moderators).map_err(failed)?));
    }
    let libraries = Arc::new(Libraries::start(libraries, store, embedder.as_ref(), earlier));
    let finish = |(own, moderators): (Resources, _)| {
        let turns = own.model.clone().map(|model| {
            Turns::new(model, &own.rules, moderators, embedder.clone(), libraries.clone()).into()
        });
        Resources { libraries: libraries.clone(), turns, ..own }
    };
    Ok(all.into_iter().map(finish).collect())
}

pub(crate) fn embedder(
    settings: Option<&EmbeddingsSettings>,
) -> Result<Option<Arc<Embedder>>, Error> {
    Ok(settings.map(Embedder::new).transpose().map_err(Error::Embeddings)?.map(Arc::new))
}

pub(crate) fn moderators(
    settings: &HashMap<String, ModelSettings>,
) -> Result<HashMap<String, Moderator>, ModelError> {
    settings.iter().map(|(name, own)| Ok((name.clone(), Moderator::new(own)?))).collect()
}

pub(crate) async fn checked(
    settings: &ModelSettings,
    rules: &Rules,
    providers: &mut Providers,
) -> Result<Arc<Model>, ModelError> {
    Ok(Arc::new(Model::new(settings, rules, providers.checked(settings).await?)))
}
