//! The libraries of a running process. All its agents share them, and their indexes outlive a reload.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use handraise_protocol::document::Search;
use handraise_store::Location;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::{Library, LibraryError, LibrarySettings};
use crate::model::Embedder;

/// The most passages that one search offers.
const MOST_OFFERED: usize = 5;
const SEARCH_TIME: Duration = Duration::from_secs(8);

/// Each library, with the task that keeps it up to date if there is one.
#[derive(Default)]
pub(crate) struct Libraries(BTreeMap<String, (Library, Option<AbortOnDropHandle<()>>)>);

impl Libraries {
    /// Starts to follow these libraries. One that has the same folder as before keeps its index.
    pub fn start(
        all: Vec<LibrarySettings>,
        store: &Location,
        embedder: Option<&Arc<Embedder>>,
        earlier: &Self,
    ) -> Self {
        earlier.0.values().flat_map(|(_, task)| task).for_each(AbortOnDropHandle::abort);
        let start = |settings: LibrarySettings| {
            let (name, embedder) = (settings.name.clone(), embedder.cloned());
            let library = match earlier.0.get(&name) {
                Some((same, _)) if same.settings.folder == settings.folder => {
                    Library { settings, embedder, ..same.clone() }
                }
                _ => Library::new(settings, store, embedder),
            };
            let task = AbortOnDropHandle::new(tokio::spawn(library.clone().follow()));
            (name, (library, Some(task)))
        };
        Self(all.into_iter().map(start).collect())
    }

    /// Indexes these libraries whole, once, and waits for the embeddings model.
    pub async fn open(
        all: Vec<LibrarySettings>,
        store: &Location,
        embedder: Option<&Arc<Embedder>>,
    ) -> Result<Self, LibraryError> {
        if let Some(embedder) = embedder {
            embedder.ready().await;
        }
        let mut opened = BTreeMap::new();
        for settings in all {
            let library = Library::new(settings, store, embedder.cloned()).up_to_date().await?;
            opened.insert(library.settings.name.clone(), (library, None));
        }
        Ok(Self(opened))
    }

    /// Gives each search its passages. One that fails finds none, so its question goes to people.
    pub async fn search(&self, mut searches: Vec<Search>) -> Vec<Search> {
        for Search { library: name, text, passages } in &mut searches {
            let Some((library, _)) = self.0.get(name) else { continue };
            match timeout(SEARCH_TIME, library.search(text, MOST_OFFERED)).await {
                Ok(Ok(found)) => passages
                    .extend(found.into_iter().filter(|own| own.offered).map(|own| own.passage)),
                Ok(Err(error)) => tracing::warn!("a search of library \"{name}\" failed: {error}"),
                Err(_) => tracing::warn!("a search of library \"{name}\" took too long"),
            }
        }
        searches
    }
}
