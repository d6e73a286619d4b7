//! Brings a library's index in line with its folder, a page of passages at a time. A file is parsed
//! only if the store lacks its passages, and is stored before it can be found.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use handraise_documents::{Contents, File, Listing, Unreadable};
use handraise_protocol::text::harmless;
use handraise_search::{DocumentId, Embeddings, PAGE, PassageIndex, PassageWords};
use handraise_store::documents::{Documents, StoredDocument, StoredPassage};
use ring::digest;

use super::LibraryError;
use super::embedding_queue::{EmbeddingQueue, Place};
use super::index::Index;

const PROGRESS_EVERY: Duration = Duration::from_secs(5);

pub(super) struct Indexer {
    index: Arc<Index>,
    folder: PathBuf,
    store: Option<Documents>,
    /// The files that need not be read again until they change.
    settled: HashMap<String, File>,
    indexed: HashMap<String, (Arc<DocumentId>, u32)>,
    /// Why each file is skipped, so that the log says it once.
    skipped: HashMap<String, String>,
    unread: Vec<File>,
    /// The stored documents that no file may have any more. Before the first scan, that is all of them.
    maybe_unused: Option<HashSet<Vec<u8>>>,
    has_changed: bool,
    embeddings: EmbeddingQueue,
    last_progress: Instant,
}

impl Indexer {
    pub fn new(index: Arc<Index>, folder: &Path) -> Self {
        Self {
            index,
            folder: folder.to_owned(),
            store: None,
            settled: HashMap::new(),
            indexed: HashMap::new(),
            skipped: HashMap::new(),
            unread: Vec::new(),
            maybe_unused: None,
            has_changed: true,
            embeddings: EmbeddingQueue::default(),
            last_progress: Instant::now(),
        }
    }

    /// Lists the folder, drops the files that are gone, and notes those that must be read.
    pub fn scan(&mut self) -> Result<(), LibraryError> {
        let Listing { mut files, skipped } = handraise_documents::list(&self.folder)
            .map_err(|error| LibraryError::Folder { folder: self.folder.clone(), error })?;
        if self.maybe_unused.is_none() {
            let stored = self.index.connect(&mut self.store)?.digests()?;
            self.maybe_unused = Some(stored.into_iter().collect());
        }
        let names: HashSet<_> = files
            .iter()
            .map(|file| &file.name)
            .chain(skipped.iter().map(|(name, _)| name))
            .collect();
        self.skipped.retain(|name, _| names.contains(name));
        self.settled.retain(|name, _| names.contains(name));
        let gone: Vec<_> =
            self.indexed.keys().filter(|name| !names.contains(name)).cloned().collect();
        gone.iter().for_each(|name| self.remove(name));
        for (name, why) in skipped {
            self.settled.remove(&name);
            self.skip(&name, why.to_string());
        }
        for name in self.index.take_lost() {
            self.settled.remove(&name);
        }
        files.retain(|file| self.settled.get(&file.name) != Some(file));
        self.unread = files.into_iter().rev().collect();
        Ok(())
    }

    /// Reads the next files, and returns whether more are waiting. If it fails, the next scan finds
    /// the same files again.
    pub fn read_page(&mut self) -> Result<bool, LibraryError> {
        let (mut page, mut rows) = (Vec::new(), 0);
        while rows < PAGE
            && let Some(file) = self.unread.pop()
        {
            match self.read(&file)? {
                Ok((document, is_stored)) => {
                    rows += 1 + document.passages.len();
                    page.push((file, document, is_stored));
                }
                Err(why) => self.skip(&file.name, why.to_string()),
            }
        }
        let new = page.iter().filter(|(.., is_stored)| !is_stored).map(|(_, document, _)| document);
        self.index.connect(&mut self.store)?.add(&new.collect::<Vec<_>>())?;
        page.into_iter().for_each(|(file, document, _)| self.put(file, document));
        match self.unread.len() {
            0 => self.finish().map(|()| false),
            left => {
                self.report(&format!(
                    "has read {} files, and has {left} to go",
                    self.indexed.len()
                ));
                Ok(true)
            }
        }
    }

    /// A file's passages, and whether the store has them already.
    fn read(
        &mut self,
        file: &File,
    ) -> Result<Result<(StoredDocument, bool), Unreadable>, LibraryError> {
        // A file that cannot be opened is tried at each scan, since the cause may be outside it.
        let contents = match file.load() {
            Ok(contents) => contents,
            Err(why) => return Ok(Err(why)),
        };
        let (store, digest) = (self.index.connect(&mut self.store)?, digest_of(file, &contents));
        if let Some(document) = store.whole(&digest)? {
            return Ok(Ok((document, true)));
        }
        let earlier = match self.indexed.get(&file.name) {
            Some((id, passages)) => store.part(&id.digest, 0..*passages)?,
            None => StoredDocument::default(),
        };
        let parsed =
            contents.passages().map(|passages| (revised(earlier, digest, passages), false));
        if parsed.is_err() {
            self.settled.insert(file.name.clone(), file.clone());
        }
        Ok(parsed)
    }

    /// Puts a stored document in the index, in place of its file's earlier version.
    fn put(&mut self, file: File, StoredDocument { digest, passages, .. }: StoredDocument) {
        let name = file.name.clone();
        self.settled.insert(name.clone(), file);
        let earlier = self.indexed.get(&name).map_or(0, |(_, count)| *count as usize);
        if self.index.read().passages.passages() - earlier + passages.len() > PassageIndex::CAPACITY
        {
            let why = format!(
                "the library would have over {} passages. Divide it into several",
                PassageIndex::CAPACITY
            );
            return self.skip(&name, why);
        }
        // A file's name often says what it is about.
        let title = name.rsplit_once('.').map_or(&*name, |(title, _)| title);
        let mut pages = passages.chunks(PAGE).map(|page| {
            let words = |own: &StoredPassage| PassageWords::new(&[title, &own.heading, &own.text]);
            page.iter().map(words).collect::<Vec<_>>()
        });
        let first = pages.next();
        self.remove(&name);
        let id = Arc::new(DocumentId { file: name.clone(), digest });
        for page in first.into_iter().chain(pages) {
            let mut memory = self.index.write();
            page.iter().for_each(|words| memory.passages.add(&id, words));
        }
        self.embeddings.add(&id, passages.len() as u32);
        self.skipped.remove(&name);
        self.indexed.insert(name, (id, passages.len() as u32));
        self.has_changed = true;
    }

    fn remove(&mut self, name: &str) {
        if let Some((id, _)) = self.indexed.remove(name) {
            self.index.write().passages.remove(name);
            self.maybe_unused.get_or_insert_default().insert(id.digest.clone());
            self.has_changed = true;
        }
    }

    fn skip(&mut self, name: &str, why: String) {
        self.remove(name);
        if self.skipped.get(name) != Some(&why) {
            let (library, file) = (&self.index.name, harmless(name));
            tracing::warn!("in library \"{library}\", {file} is skipped: {why}.");
            self.skipped.insert(name.to_owned(), why);
        }
    }

    /// Deletes what no file has any more, and logs what the library now holds.
    fn finish(&mut self) -> Result<(), LibraryError> {
        if !self.has_changed {
            return Ok(());
        }
        let unused = self.maybe_unused.get_or_insert_default();
        self.indexed.values().for_each(|(id, _)| _ = unused.remove(&id.digest));
        self.index.connect(&mut self.store)?.remove(&Vec::from_iter(unused.iter().cloned()))?;
        (*unused, self.has_changed) = (HashSet::new(), false);
        tracing::info!(
            "library \"{}\" is indexed (files: {}, passages: {})",
            self.index.name,
            self.indexed.len(),
            self.index.read().passages.passages()
        );
        Ok(())
    }

    /// Stores what the embeddings model has given, and returns the next passages for it, if any.
    pub fn next_to_embed(
        &mut self,
        embedded: Option<(Vec<Place>, Embeddings)>,
    ) -> Result<Option<Vec<(Place, String)>>, LibraryError> {
        let store = self.index.connect(&mut self.store)?;
        let mut was_working = false;
        if let Some((places, embeddings)) = embedded {
            let each = places.iter().zip(&embeddings.texts);
            let rows = each.map(|((id, position), (_, own))| (&*id.digest, *position, own));
            store.keep_embeddings(&embeddings.probe, rows)?;
            was_working = !places.is_empty();
            if self.index.use_model(&embeddings.probe) {
                self.embeddings.start(embeddings.probe, self.indexed.values());
            }
        }
        let wanted = self.embeddings.next(store, &self.index)?;
        if !wanted.is_empty() {
            self.report(&format!("has {} passages left to embed", self.embeddings.passages_left()));
        } else if was_working {
            tracing::info!("library \"{}\" has its embeddings", self.index.name);
        }
        Ok(Some(wanted).filter(|wanted| !wanted.is_empty()))
    }

    fn report(&mut self, progress: &str) {
        if self.last_progress.elapsed() >= PROGRESS_EVERY {
            tracing::info!("library \"{}\" {progress}", self.index.name);
            self.last_progress = Instant::now();
        }
    }
}

/// It covers all that decides a file's passages: its bytes, its format and the reader's version.
fn digest_of(file: &File, contents: &Contents) -> Vec<u8> {
    let extension = file.name.rsplit('.').next().unwrap_or_default().to_lowercase();
    let mut digest = digest::Context::new(&digest::SHA256);
    digest.update(format!("{} {extension}\n", handraise_documents::VERSION).as_bytes());
    digest.update(contents.bytes());
    digest.finish().as_ref()[..16].to_vec()
}

/// A file's new passages. Those that its earlier version had too keep their embeddings.
fn revised(
    earlier: StoredDocument,
    digest: Vec<u8>,
    passages: Vec<handraise_documents::Passage>,
) -> StoredDocument {
    let embeddings: HashMap<_, _> = earlier
        .passages
        .iter()
        .filter_map(|own| Some(((&own.heading, &own.text), own.embedding.as_ref()?)))
        .collect();
    let stored = |(own, position): (handraise_documents::Passage, u32)| StoredPassage {
        embedding: embeddings.get(&(&own.heading, &own.text)).map(|&kept| kept.clone()),
        position,
        heading: own.heading,
        fragment: own.fragment,
        text: own.text,
    };
    let passages = passages.into_iter().zip(0..).map(stored).collect();
    StoredDocument { digest, probe: earlier.probe, passages }
}
