use std::fs;

use handraise_search::{Embedding, Embeddings};
use handraise_store::documents::Documents;
use tempfile::TempDir;

use super::*;

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join("files").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn store(&self) -> Location {
        Location::Sqlite(self.0.path().join("store.db"))
    }

    async fn open(&self, store: &Location) -> Library {
        let settings = LibrarySettings {
            name: "handbook".to_owned(),
            folder: self.0.path().join("files"),
            url: Some("https://wiki.example.org/it".to_owned()),
            min_score: None,
        };
        Library::open(settings, store, None).await.unwrap()
    }
}

async fn best(library: &Library, question: &str) -> Option<Passage> {
    library
        .search(question, 1)
        .await
        .unwrap()
        .pop()
        .filter(|own| own.offered)
        .map(|own| own.passage)
}

/// Plays an embeddings model with this probe, and returns the texts that it was asked for.
async fn embed_with(library: &Library, probe: [f32; 2]) -> Vec<String> {
    let (mut all, mut wanted) = (Vec::new(), Some(Vec::new()));
    while let Some(passages) = wanted {
        let (places, texts): (_, Vec<String>) = passages.into_iter().unzip();
        all.extend(texts.clone());
        let texts = texts.into_iter().map(|text| (text, Embedding::new(&[1.0, 1.0]))).collect();
        let embedded = Some((places, Embeddings { probe: Embedding::new(&probe), texts }));
        wanted = library.step(|indexer| indexer.next_to_embed(embedded)).await.unwrap();
    }
    all.sort();
    all
}

#[tokio::test]
async fn the_index_and_the_store_follow_a_file_that_is_added_changed_renamed_and_removed() {
    let folder = Folder::with(&[("vpn.md", "# Access\nThe gateway is in Oslo.")]);
    let library = folder.open(&folder.store()).await;
    let stored = || Documents::open(&folder.store(), "handbook").unwrap().digests().unwrap().len();
    folder.write("hr/Spesen & Reisen.md", "# Zug für alle\nTrains are refunded.");
    folder.write("vpn.md", "# Access\nThe gateway is in Lisbon now.");
    library.read_changes().await.unwrap();
    assert_eq!(
        best(&library, "trains").await.unwrap().link.unwrap(),
        "https://wiki.example.org/it/hr/Spesen%20%26%20Reisen.md#zug-f%C3%BCr-alle"
    );
    assert!(best(&library, "Oslo").await.is_none() && best(&library, "Lisbon").await.is_some());
    assert_eq!(stored(), 2);

    let files = folder.0.path().join("files");
    fs::rename(files.join("vpn.md"), files.join("remote.md")).unwrap();
    fs::remove_dir_all(files.join("hr")).unwrap();
    library.read_changes().await.unwrap();
    assert_eq!(best(&library, "Lisbon").await.unwrap().file, "remote.md");
    assert!(best(&library, "trains").await.is_none());
    assert_eq!(stored(), 1);
}

#[tokio::test]
async fn a_file_that_becomes_unreadable_is_dropped_and_a_missing_folder_changes_nothing() {
    let folder = Folder::with(&[("a.txt", "Parking is free."), ("b.txt", "Lunch is at noon.")]);
    let library = folder.open(&folder.store()).await;
    folder.write("a.txt", "\0\0\0\u{1}");
    library.read_changes().await.unwrap();
    assert!(best(&library, "parking").await.is_none());

    fs::remove_dir_all(folder.0.path().join("files")).unwrap();
    assert!(
        library.read_changes().await.unwrap_err().to_string().contains("cannot read the folder")
    );
    assert!(best(&library, "lunch").await.is_some());
}

#[tokio::test]
async fn only_passages_that_are_new_to_the_model_are_embedded() {
    let folder = Folder::with(&[("a.md", "# One\nFirst.\n# Two\nSecond.")]);
    let library = folder.open(&folder.store()).await;
    assert_eq!(embed_with(&library, [1.0, 0.0]).await, ["One\nFirst.", "Two\nSecond."]);
    folder.write("a.md", "# New\nThird.\n# One\nFirst.\n# Two\nSecond.");
    library.read_changes().await.unwrap();
    assert_eq!(embed_with(&library, [1.0, 0.0]).await, ["New\nThird."]);

    let restarted = folder.open(&folder.store()).await;
    assert_eq!(embed_with(&restarted, [1.0, 0.0]).await, [""; 0]);
    let question = Embedding::new(&[1.0, 1.0]);
    assert_eq!(restarted.index.read().passages.search("", Some(&question), 5).len(), 3);
    assert_eq!(embed_with(&restarted, [0.0, 1.0]).await.len(), 3);
}

#[tokio::test]
async fn a_replica_whose_folder_is_behind_reads_again_what_another_has_removed() {
    let (old, new) =
        (Folder::with(&[("a.txt", "In Oslo.")]), Folder::with(&[("a.txt", "In Rome.")]));
    let behind = old.open(&old.store()).await;
    let ahead = new.open(&old.store()).await;
    assert!(best(&behind, "Oslo").await.is_none());
    behind.read_changes().await.unwrap();
    ahead.read_changes().await.unwrap();
    assert!(best(&behind, "Oslo").await.is_some() && best(&ahead, "Rome").await.is_some());
}
