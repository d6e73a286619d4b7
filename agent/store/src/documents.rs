//! The passages that were read from a library's files, and their embeddings. A document is named by
//! the digest of its file, so any process may store it, and all others then spare themselves the work.

use std::{ops::Range, time::Instant};

use handraise_search::{Embedding, PAGE};

use crate::driver::{Result, Row, params};
use crate::{Location, OpenMode, Store, Transaction};

#[derive(Clone)]
pub struct StoredPassage {
    pub position: u32,
    pub heading: String,
    /// What follows `#` in a link to it.
    pub fragment: Option<String>,
    pub text: String,
    pub embedding: Option<Embedding>,
}

/// Some of a document's passages, and what identifies the model behind their embeddings.
#[derive(Default)]
pub struct StoredDocument {
    pub digest: Vec<u8>,
    pub probe: Option<Embedding>,
    pub passages: Vec<StoredPassage>,
}

/// One library's rows, on a connection of their own. Reading takes no lock, and each write holds it
/// for one page of passages, so no conversation waits.
pub struct Documents {
    store: Store,
    library: String,
}

impl Documents {
    pub fn open(location: &Location, library: &str) -> Result<Self> {
        Ok(Self { store: Store::open(location, OpenMode::Change)?, library: library.to_owned() })
    }

    /// The digests of all its documents, also of those whose storing was interrupted.
    pub fn digests(&self) -> Result<Vec<Vec<u8>>> {
        let sql = "SELECT digest FROM documents WHERE library = $1";
        self.store.driver.select(sql, params![self.library], |row| row.get(0).map(<[u8]>::to_vec))
    }

    /// A whole document, if all of it is stored.
    pub fn whole(&self, digest: &[u8]) -> Result<Option<StoredDocument>> {
        let sql = "SELECT passages FROM documents WHERE library = $1 AND digest = $2";
        let values = params![self.library, digest];
        let Some(count) = self.store.driver.select(sql, values, |row| row.get::<u32>(0))?.pop()
        else {
            return Ok(None);
        };
        Ok(Some(self.part(digest, 0..count)?).filter(|own| own.passages.len() == count as usize))
    }

    /// A passage whose row is damaged is left out, and so is read from its file again.
    pub fn part(&self, digest: &[u8], positions: Range<u32>) -> Result<StoredDocument> {
        let sql = "SELECT position, heading, fragment, text, embedding, probe
                   FROM passages JOIN documents USING (library, digest)
                   WHERE library = $1 AND digest = $2 AND position >= $3 AND position < $4 ORDER BY position";
        let mut probe = None;
        let values = params![self.library, digest, positions.start, positions.end];
        let passages = self.store.driver.select(sql, values, |row| {
            probe = probe.take().or_else(|| embedding(row, 5));
            Ok(passage(row).ok())
        })?;
        Ok(StoredDocument {
            digest: digest.to_vec(),
            probe,
            passages: passages.into_iter().flatten().collect(),
        })
    }

    pub fn add(&mut self, documents: &[&StoredDocument]) -> Result<()> {
        let library = self.library.clone();
        self.write_in_pages(documents, |store, StoredDocument { digest, probe, passages }| {
            let sql = "INSERT INTO documents VALUES ($1, $2, $3, $4) ON CONFLICT (library, digest)
                       DO UPDATE SET passages = excluded.passages, probe = excluded.probe";
            let (count, probe) = (passages.len() as u32, probe.as_ref().map(Embedding::bytes));
            store.execute(sql, params![library, digest, count, probe])
        })?;
        let rows = documents.iter().flat_map(|document| {
            document.passages.iter().map(|passage| (&document.digest, passage))
        });
        self.write_in_pages(rows, |store, (digest, passage)| {
            let sql = "INSERT INTO passages VALUES ($1, $2, $3, $4, $5, $6, $7)
                       ON CONFLICT (library, digest, position) DO UPDATE SET heading = excluded.heading,
                           fragment = excluded.fragment, text = excluded.text, embedding = excluded.embedding";
            let StoredPassage { position, heading, fragment, text, embedding } = passage;
            let embedding = embedding.as_ref().map(Embedding::bytes);
            store.execute(sql, params![library, digest, position, heading, fragment, text, embedding])
        })
    }

    pub fn remove(&mut self, digests: &[Vec<u8>]) -> Result<()> {
        let (library, mut rows) = (self.library.clone(), Vec::new());
        for digest in digests {
            let sql = "SELECT position FROM passages WHERE library = $1 AND digest = $2";
            let row = |row: &Row| Ok((digest, row.get::<i64>(0)?));
            rows.extend(self.store.driver.select(sql, params![library, digest], row)?);
        }
        self.write_in_pages(rows, |store, (digest, position)| {
            let sql = "DELETE FROM passages WHERE library = $1 AND digest = $2 AND position = $3";
            store.execute(sql, params![library, digest, position])
        })?;
        self.write_in_pages(digests, |store, digest| {
            let sql = "DELETE FROM documents WHERE library = $1 AND digest = $2";
            store.execute(sql, params![library, digest])
        })
    }

    /// Stores embeddings, each with its document and position. A document loses any that it has from
    /// another model.
    pub fn keep_embeddings<'e>(
        &mut self,
        probe: &Embedding,
        embeddings: impl IntoIterator<Item = (&'e [u8], u32, &'e Embedding)>,
    ) -> Result<()> {
        let library = self.library.clone();
        self.write_in_pages(embeddings, |store, (digest, position, new)| {
            let sql = "SELECT probe FROM documents WHERE library = $1 AND digest = $2";
            let stored = store.select(sql, params![library, digest], |row| Ok(embedding(row, 0)));
            if !stored.into_iter().flatten().any(|own| own.is_of_same_model_as(probe)) {
                let sql = "UPDATE passages SET embedding = NULL
                           WHERE library = $1 AND digest = $2 AND embedding IS NOT NULL";
                store.execute(sql, params![library, digest])?;
                let sql = "UPDATE documents SET probe = $1 WHERE library = $2 AND digest = $3";
                store.execute(sql, params![probe.bytes(), library, digest])?;
            }
            let sql = "UPDATE passages SET embedding = $1 WHERE library = $2 AND digest = $3 AND position = $4";
            store.execute(sql, params![new.bytes(), library, digest, position])
        })
    }

    fn write_in_pages<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        write: impl Fn(&Transaction, T) -> Result<()>,
    ) -> Result<()> {
        let mut items = items.into_iter().peekable();
        while items.peek().is_some() {
            let store = self.store.begin_for_teams()?;
            let began = Instant::now();
            items.by_ref().take(PAGE).try_for_each(|item| write(&store, item))?;
            store.commit()?;
            if items.peek().is_some() {
                // SQLite has no queue for its lock. This leaves it free at least half of the time.
                std::thread::sleep(began.elapsed());
            }
        }
        Ok(())
    }
}

fn passage(row: &Row) -> Result<StoredPassage> {
    Ok(StoredPassage {
        position: row.get(0)?,
        heading: row.get(1)?,
        fragment: row.get(2)?,
        text: row.get(3)?,
        embedding: embedding(row, 4),
    })
}

fn embedding(row: &Row, at: usize) -> Option<Embedding> {
    row.get(at).ok().map(Embedding::from_bytes)
}
