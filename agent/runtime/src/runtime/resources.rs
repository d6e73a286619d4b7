//! All that an agent takes from the config, made ready for use. A reload replaces it whole.

use std::sync::Arc;

use handraise_core::{model::tools, rules::Rules};
use handraise_store::Location;
use handraise_xmpp::Profile;

use crate::documents::Libraries;
use crate::metrics::Metrics;
use crate::model::{Embedder, Model, ModelError, Providers};
use crate::toolbox::Toolbox;
use crate::uploads::Uploads;
use crate::{AgentSettings, Error, MailServer, ModelSettings, Settings, WebhookEndpoint};

#[derive(Clone)]
pub(super) struct Resources {
    pub rules: Rules,
    pub profile: Profile,
    pub webhooks: Vec<WebhookEndpoint>,
    pub mail: Option<MailServer>,
    pub model: Option<Arc<Model>>,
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
    let embedder = embeddings.as_ref().map(Embedder::new).transpose();
    let embedder = embedder.map_err(Error::Embeddings)?.map(Arc::new);
    for AgentSettings {
        name,
        model,
        mut rules,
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
        let model = checked(model, &rules, &mut providers).await.map_err(failed)?;
        rules.window_bytes = model.as_ref().map(|model| model.window_bytes);
        let uploads =
            uploads.map(Uploads::new).transpose().map_err(|error| failed(error.into()))?;
        all.push(Resources {
            rules,
            profile,
            webhooks,
            mail: mail.clone(),
            model,
            embedder: embedder.clone(),
            libraries: Arc::default(),
            toolbox: Arc::new(toolbox),
            uploads: uploads.map(Arc::new),
        });
    }
    let libraries = Arc::new(Libraries::start(libraries, store, embedder.as_ref(), earlier));
    all.iter_mut().for_each(|resources| resources.libraries = libraries.clone());
    Ok(all)
}

async fn checked(
    settings: Option<ModelSettings>,
    rules: &Rules,
    providers: &mut Providers,
) -> Result<Option<Arc<Model>>, ModelError> {
    let Some(settings) = settings else { return Ok(None) };
    Ok(Some(Arc::new(Model::new(&settings, rules, providers.checked(&settings).await?))))
}
