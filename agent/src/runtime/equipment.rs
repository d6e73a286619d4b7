//! All that an agent takes from the config, made ready for use. A reload replaces it whole.

use std::sync::Arc;

use super::Error;
use crate::{
    AgentSettings, ModelSettings, Rules,
    metrics::Metrics,
    model::{Embedder, Model, ModelError, Providers},
    toolbox::Toolbox,
};

#[derive(Clone)]
pub(super) struct Equipment {
    pub rules: Rules,
    pub model: Option<Arc<Model>>,
    pub embedder: Option<Arc<Embedder>>,
    pub toolbox: Arc<Toolbox>,
}

impl Equipment {
    pub fn window_bytes(&self) -> Option<usize> {
        self.model.as_ref().map(|model| model.window_bytes)
    }
}

pub(super) async fn equip(
    agents: Vec<AgentSettings>,
    metrics: &Arc<Metrics>,
) -> Result<Vec<Equipment>, Error> {
    let (mut all, mut providers) = (Vec::new(), Providers::new(metrics.clone()));
    for AgentSettings { name, model, embeddings, mut rules, runners, mcp_servers, .. } in agents {
        let opened = Toolbox::open(runners, mcp_servers, |name| rules.has_tool_named(name)).await;
        let (toolbox, served) =
            opened.map_err(|error| Error::Tools { agent: name.clone(), error })?;
        rules.tools.extend(served);
        let failed = |error| Error::Model { agent: name.clone(), error };
        let model = checked(model, &rules, &mut providers).await.map_err(failed)?;
        let embedder = embeddings.as_ref().map(Embedder::new).transpose().map_err(failed)?;
        all.push(Equipment {
            rules,
            model,
            embedder: embedder.map(Arc::new),
            toolbox: Arc::new(toolbox),
        });
    }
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
