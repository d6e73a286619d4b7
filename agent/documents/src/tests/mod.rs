//! Each test builds its own small files, and reads them as the agent does.

mod folder;
mod html;
mod pdf;
mod text;
mod word;

use crate::{Passage, Unreadable, list};

fn try_read(name: &str, bytes: impl AsRef<[u8]>) -> Result<Vec<Passage>, Unreadable> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    list(folder.path()).unwrap().files[0].load()?.passages()
}

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Vec<Passage> {
    try_read(name, bytes).unwrap()
}

/// Each passage as "[heading#fragment] text".
fn shown(name: &str, bytes: impl AsRef<[u8]>) -> Vec<String> {
    let show = |Passage { heading, text, fragment }| match fragment {
        Some(fragment) => format!("[{heading}#{fragment}] {text}"),
        None => format!("[{heading}] {text}"),
    };
    read(name, bytes).into_iter().map(show).collect()
}
