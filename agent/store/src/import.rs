//! Imports saved answers beside running agents.
//!
//! What to add and what to update is worked out with no lock. The rows are then written in short
//! transactions with pauses between them, so that a conversation never waits for more than one.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use handraise_protocol::Code;
use handraise_protocol::saved::{Saved, Wording};
use handraise_search::{PAGE, Revision};
use jiff::Timestamp;
use ring::digest;
use serde::Serialize;

use crate::{Store, StoreError, Transaction};

/// One answer to import. Its wording has been checked.
pub struct Import {
    pub wording: Wording,
    pub author: Option<String>,
    pub saved_at: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct Imported {
    pub added: usize,
    pub updated: usize,
    /// How many answers the team already has, or has since reworded or retired.
    pub known: usize,
}

type Origin = Vec<u8>;

/// What the store holds, as far as an import must know it.
struct Known<'t> {
    team: &'t str,
    /// The last change that has been read.
    change: u64,
    /// The ids in use by all teams, including those of retired answers.
    ids: HashSet<Code>,
    /// The origins of the rows that must not be imported again.
    origins: HashSet<Origin>,
}

impl Known<'_> {
    /// Reads the newer changes, and gives those of the team's answers that are not retired.
    fn catch_up(&mut self, store: &Transaction) -> Vec<Saved> {
        let mut answers = Vec::new();
        for Revision { change, id, team, saved, origin, .. } in store.all_saved_since(self.change) {
            self.change = change;
            self.ids.insert(id);
            if team == self.team {
                self.origins.extend(origin.into_iter().chain(saved.iter().flat_map(origins)));
                answers.extend(saved);
            }
        }
        answers
    }

    fn new_id(&mut self) -> Code {
        loop {
            let id = Code(fastrand::u32(..));
            if self.ids.insert(id) {
                return id;
            }
        }
    }
}

/// Imports rows. One that differs from the team's answer to its question replaces that answer, unless
/// another row matches it. After an interruption, importing the same rows adds the rest.
pub fn import(
    reader: &mut Store,
    writer: &mut Store,
    team: &str,
    rows: Vec<Import>,
) -> Result<Imported, StoreError> {
    let (now, count) = (Timestamp::now(), rows.len());
    let rows: Vec<_> = rows.into_iter().map(|row| (row.origin(), row)).collect();
    let mut known = Known { team, change: 0, ids: HashSet::new(), origins: HashSet::new() };
    let mut answers = reader.read_answers(|store| known.catch_up(store))?;

    let in_file: HashSet<_> = rows.iter().map(|(origin, _)| origin).collect();
    answers.retain(|saved| !origins(saved).iter().any(|own| in_file.contains(own)));
    // Of several answers to one question, the newest is replaced.
    answers.sort_by_key(|saved| saved.saved_at);
    let mut replaceable: HashMap<_, _> =
        answers.into_iter().map(|saved| (plain(&saved.question), saved.id)).collect();

    let new: Vec<_> =
        rows.into_iter().filter(|(origin, _)| !known.origins.contains(origin)).collect();
    let (mut new, mut added, mut updated) = (new.into_iter().peekable(), 0, 0);
    while new.peek().is_some() {
        reader.read_answers(|store| known.catch_up(store))?;
        let store = writer.begin_for_teams()?;
        let began = Instant::now();
        // Another import, or an expert, may have saved something just now.
        known.catch_up(&store);
        for (origin, Import { wording, author, saved_at }) in new.by_ref().take(PAGE) {
            if !known.origins.insert(origin.clone()) {
                continue;
            }
            let Wording { question, answer, expires } = wording;
            let earlier = replaceable.remove(&plain(&question));
            *(if earlier.is_some() { &mut updated } else { &mut added }) += 1;
            let id = earlier.unwrap_or_else(|| known.new_id());
            let (team, saved_at) = (team.to_owned(), saved_at.unwrap_or(now));
            let saved = Saved { id, team, question, answer, author, saved_at, expires };
            store.save_answer(&saved, Some(origin))?;
        }
        store.commit()?;
        if new.peek().is_some() {
            // SQLite has no queue for its lock. This leaves it free at least half of the time.
            std::thread::sleep(began.elapsed());
        }
    }
    Ok(Imported { added, updated, known: count - added - updated })
}

impl Import {
    fn origin(&self) -> Origin {
        origin(&self.wording.question, &self.wording.answer, self.wording.expires)
    }
}

/// The origins of the rows that would match this answer: one with its expiry, and one without.
fn origins(saved: &Saved) -> [Origin; 2] {
    [saved.expires, None].map(|end| origin(&saved.question, &saved.answer, end))
}

/// Identifies an imported row, so that a duplicate is recognised.
fn origin(question: &str, answer: &str, expires: Option<Timestamp>) -> Origin {
    let expires = expires.map_or(0, Timestamp::as_second);
    let text = format!("{}\n{}\n{expires}", plain(question), plain(answer));
    digest::digest(&digest::SHA256, text.as_bytes()).as_ref()[..16].to_vec()
}

fn plain(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
