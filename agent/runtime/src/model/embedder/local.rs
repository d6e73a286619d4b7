//! An embeddings model in this process. It is downloaded and loaded in the background, and tried
//! again if that fails, so nothing waits for it to start.

use std::{path::PathBuf, sync::Arc, time::Duration};

use handraise_embed::{LocalModel, Urgency};
use handraise_search::{Embedding, Embeddings};
use tokio::{sync::watch, task::spawn_blocking, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use super::{PROBE, start_of};
use crate::LocalSource;
use crate::download::Progress;
use crate::hub::{Hub, HubError, ModelName};

const FIRST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_mins(10);

pub(super) struct Local {
    state: watch::Receiver<State>,
    _starting: AbortOnDropHandle<()>,
}

enum State {
    /// It is being read from disk, which is quick enough to wait for.
    Loading,
    Downloading,
    Ready(Arc<Loaded>),
    /// It will be tried again.
    Failed,
}

pub(super) struct Loaded {
    model: LocalModel,
    probe: Embedding,
}

impl Local {
    pub fn spawn(source: LocalSource) -> Self {
        let (sender, state) = watch::channel(State::Loading);
        Self { state, _starting: AbortOnDropHandle::new(tokio::spawn(keep_trying(source, sender))) }
    }

    /// Waits until the model has started or failed to, for a download too.
    pub async fn settled(&self) {
        let is_settled = |state: &State| matches!(state, State::Ready(_) | State::Failed);
        let _ = self.state.clone().wait_for(is_settled).await;
    }

    /// `None` while the model is being downloaded, or has failed to start.
    pub async fn loaded(&self) -> Option<Arc<Loaded>> {
        let mut state = self.state.clone();
        match &*state.wait_for(|state| !matches!(state, State::Loading)).await.ok()? {
            State::Ready(loaded) => Some(loaded.clone()),
            _ => None,
        }
    }
}

impl Loaded {
    /// A text that the model fails on gets an embedding that matches nothing, and is found by its
    /// words.
    pub async fn embed(&self, texts: Vec<String>, urgency: Urgency) -> Embeddings {
        let starts: Vec<_> = texts.iter().map(|text| start_of(text).to_owned()).collect();
        let embeddings = self.model.embed(starts, urgency).await.into_iter().map(|embedded| {
            let embedded = embedded
                .inspect_err(|why| tracing::warn!("the embeddings model failed on a text: {why}"));
            Embedding::new(&embedded.unwrap_or_default())
        });
        Embeddings { probe: self.probe.clone(), texts: texts.into_iter().zip(embeddings).collect() }
    }
}

async fn keep_trying(source: LocalSource, state: watch::Sender<State>) {
    let mut pause = FIRST_PAUSE;
    let loaded = loop {
        let why = match start(&source, || drop(state.send_replace(State::Downloading))).await {
            Ok(loaded) => break loaded,
            Err(why) => why,
        };
        tracing::warn!(
            "the embeddings model {source} cannot start, so search goes by words for now: {why}"
        );
        state.send_replace(State::Failed);
        sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    };
    state.send_replace(State::Ready(Arc::new(loaded)));
    tracing::info!("the embeddings model {source} is ready");
}

/// The error names the cause and the next step.
pub(super) async fn start(
    source: &LocalSource,
    on_download: impl FnOnce(),
) -> Result<Loaded, String> {
    let (folder, next_step) = match source {
        LocalSource::Folder(folder) => {
            (folder.clone(), "docs/guides/embeddings.md lists what the folder needs.".to_owned())
        }
        LocalSource::Hub(name) => {
            let folder = downloaded(name, on_download).await.map_err(|error| error.to_string())?;
            let next_step = format!("Delete {} to download it again.", folder.display());
            (folder, next_step)
        }
    };
    load(folder).await.map_err(|why| format!("{why}. {next_step}"))
}

async fn downloaded(name: &ModelName, on_download: impl FnOnce()) -> Result<PathBuf, HubError> {
    let hub = Hub::from_environment()?;
    if let Some(folder) = hub.cached(name) {
        return Ok(folder);
    }
    on_download();
    tracing::info!("downloading the embeddings model {name}, once");
    hub.fetch(name, Progress::Log).await
}

async fn load(folder: PathBuf) -> Result<Loaded, String> {
    let loaded = spawn_blocking(move || LocalModel::load(&folder)).await;
    let model = loaded.map_err(|_| "reading it crashed")?.map_err(|why| why.to_string())?;
    let probe = model.embed([PROBE.to_owned()], Urgency::Asked).await.remove(0);
    let probe = probe.map_err(|why| format!("it cannot embed a sentence ({why})"))?;
    if !super::is_usable(&probe) {
        return Err("what it gives for a sentence is no embedding".to_owned());
    }
    Ok(Loaded { model, probe: Embedding::new(&probe) })
}
