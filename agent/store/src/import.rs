//! Imports saved answers beside running agents.
//!
//! What to add and what to update is worked out with no lock. The rows are then written in short
//! transactions with pauses between them, so that a conversation never waits for more than one.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use handraise_protocol::Code;
use handraise_protocol::saved::{Saved, Wording};
use handraise_protocol::text::one_line;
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

/// Where the rows of an import come from.
#[derive(Clone, Copy)]
pub struct Source<'n> {
    pub name: &'n str,
    /// Whether to retire the answers that it brought before, and no longer has.
    pub retires_missing: bool,
}

#[derive(Serialize)]
pub struct Imported {
    pub added: usize,
    pub updated: usize,
    /// How many answers the team already has, or has since reworded or retired.
    pub known: usize,
    /// How many were retired, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retired: Option<usize>,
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

/// One of the team's answers that is not retired.
struct Held {
    saved: Saved,
    origin: Option<Origin>,
    source: Option<String>,
}

impl Known<'_> {
    /// Reads the newer changes, and gives the team's answers among them.
    fn catch_up(&mut self, store: &Transaction) -> HashMap<Code, Held> {
        let mut answers = HashMap::new();
        for Revision { change, id, team, saved, origin, source, .. } in
            store.all_saved_since(self.change)
        {
            self.change = change;
            self.ids.insert(id);
            if team == self.team {
                self.origins.extend(origin.iter().cloned().chain(saved.iter().flat_map(origins)));
                match saved {
                    Some(saved) => answers.insert(id, Held { saved, origin, source }),
                    None => answers.remove(&id),
                };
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
    source: Source,
    rows: Vec<Import>,
) -> Result<Imported, StoreError> {
    let (now, count) = (Timestamp::now(), rows.len());
    let rows: Vec<_> = rows.into_iter().map(|row| (row.origin(), row)).collect();
    let mut known = Known { team, change: 0, ids: HashSet::new(), origins: HashSet::new() };
    let answers = reader.read_answers(|store| known.catch_up(store))?;
    let Comparison { mut replaceable, mut missing, adopted } =
        compare(answers, &rows.iter().map(|(origin, _)| origin).collect(), source);

    let new: Vec<_> =
        rows.into_iter().filter(|(origin, _)| !known.origins.contains(origin)).collect();
    let (mut added, mut updated) = (0, 0);
    in_pages(new, |page| {
        reader.read_answers(|store| known.catch_up(store))?;
        write(writer, |store| {
            // Another import, or an expert, may have saved something just now.
            known.catch_up(store);
            for (origin, Import { wording, author, saved_at }) in page {
                if !known.origins.insert(origin.clone()) {
                    continue;
                }
                let Wording { question, answer, expires } = wording;
                let earlier = replaceable.remove(&one_line(&question));
                *(if earlier.is_some() { &mut updated } else { &mut added }) += 1;
                let id = earlier.unwrap_or_else(|| known.new_id());
                missing.remove(&id);
                let (team, saved_at) = (team.to_owned(), saved_at.unwrap_or(now));
                let saved = Saved { id, team, question, answer, author, saved_at, expires };
                store.save_answer(&saved, Some(origin))?;
                store.set_source(id, source.name)?;
            }
            Ok(())
        })
    })?;
    in_pages(adopted, |page| {
        write(writer, |store| page.into_iter().try_for_each(|id| store.set_source(id, source.name)))
    })?;
    let retired = source.retires_missing.then_some(missing.len());
    if source.retires_missing {
        in_pages(missing, |page| {
            write(writer, |store| page.into_iter().try_for_each(|id| store.retire_imported(id)))
        })?;
    }
    Ok(Imported { added, updated, known: count - added - updated, retired })
}

/// Retires answers beside running agents.
pub fn retire(writer: &mut Store, ids: Vec<Code>) -> Result<(), StoreError> {
    in_pages(ids, |page| {
        write(writer, |store| page.into_iter().try_for_each(|id| store.retire_answer(id)))
    })
}

/// How the team's answers stand to the rows of a file.
#[derive(Default)]
struct Comparison {
    /// The answers that match no row, by their questions.
    replaceable: HashMap<String, Code>,
    /// The answers that this source brought, and has no row for now.
    missing: HashSet<Code>,
    /// The imported answers that have a row, and count as this source's from now on.
    adopted: Vec<Code>,
}

fn compare(answers: HashMap<Code, Held>, rows: &HashSet<&Origin>, from: Source) -> Comparison {
    let (mut answers, mut comparison) =
        (Vec::from_iter(answers.into_values()), Comparison::default());
    // Of several answers to one question, the newest is replaced.
    answers.sort_by_key(|held| (held.saved.saved_at, held.saved.id));
    for Held { saved, origin, source } in answers {
        let matches_a_row = origins(&saved).iter().any(|own| rows.contains(own));
        if !matches_a_row {
            comparison.replaceable.insert(one_line(&saved.question), saved.id);
        }
        // What a person saved is no source's. What a person only reworded still has its row.
        let Some(origin) = origin else { continue };
        let has_a_row = matches_a_row || rows.contains(&origin);
        if source.as_deref() == Some(from.name) {
            comparison.missing.extend((!has_a_row).then_some(saved.id));
        } else if has_a_row && (source.is_none() || from.retires_missing) {
            comparison.adopted.push(saved.id);
        }
    }
    comparison
}

/// Gives `write` a page of items at a time. It returns how long it held the store's lock.
fn in_pages<T>(
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(Vec<T>) -> Result<Duration, StoreError>,
) -> Result<(), StoreError> {
    let (mut items, mut pause) = (items.into_iter().peekable(), Duration::ZERO);
    while items.peek().is_some() {
        // SQLite has no queue for its lock. This leaves it free at least half of the time.
        std::thread::sleep(pause);
        pause = write(items.by_ref().take(PAGE).collect())?;
    }
    Ok(())
}

/// Commits one transaction, and returns how long it held the lock.
fn write(
    writer: &mut Store,
    change: impl FnOnce(&Transaction) -> Result<(), StoreError>,
) -> Result<Duration, StoreError> {
    let store = writer.begin_for_teams()?;
    let began = Instant::now();
    change(&store)?;
    store.commit().map(|()| began.elapsed())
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
    let text = format!("{}\n{}\n{expires}", one_line(question), one_line(answer));
    digest::digest(&digest::SHA256, text.as_bytes()).as_ref()[..16].to_vec()
}
