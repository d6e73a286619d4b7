//! Saved answers: finding those that are close to a question, and saving, editing and retiring them.
//! They belong to teams, and so to no one agent. Only a person ever saves one.

use std::{cell::RefCell, cmp::Reverse};

use handraise_protocol::saved::{Frequent, Reuse, Saved, SavedPage, Wording};
use handraise_protocol::{BareJid, Code, console};
use handraise_search::{AnswerIndex, Embedding, Embeddings, SearchText};
use jiff::Timestamp;

use crate::access::Access;
use crate::notice::{self, Text};
use crate::output::Output;
use crate::rules::Rules;
use crate::rules::team::Team;
use crate::text::{excerpt, quote};

/// How many are on one page of a team's list, and about how large that may be.
const PAGE_ANSWERS: usize = 50;
const PAGE_BYTES: usize = 96 * 1024;
/// How many of the latest questions are looked through for frequent ones, and how many are named.
const QUESTIONS_LOOKED_AT: usize = 500;
const FREQUENT_NAMED: usize = 10;

pub trait SavedRecords {
    fn saved(&self, id: Code) -> Option<Saved>;
    /// Whether the id is taken, also by an answer that is retired.
    fn has_saved(&self, id: Code) -> bool;
    /// How often, and for how many people in all.
    fn uses(&self, team: &str, kind: UseKind, since: Timestamp) -> (u32, u32);
    /// The latest plain questions that were put to a team.
    fn questions(&self, team: &str, since: Timestamp, limit: usize) -> Vec<String>;
}

/// A line of the record of reuse. It names nobody.
pub struct Use {
    pub team: String,
    pub kind: UseKind,
    /// How many people a query would have gone to.
    pub people: u32,
}

#[derive(Clone, Copy)]
pub enum UseKind {
    Offered,
    Used,
    AskedAfter,
}

#[derive(Default)]
pub struct SavedChanges {
    pub saved: Vec<Saved>,
    pub retired: Option<Code>,
    pub uses: Vec<Use>,
}

/// The saved answers while one event is handled.
pub(crate) struct SavedAnswers<'a> {
    access: Access<'a>,
    now: Timestamp,
    out: &'a Output,
    index: &'a AnswerIndex,
    /// Embeddings of the questions in this event's model reply, computed by the runtime.
    embeddings: Option<&'a Embeddings>,
    records: &'a dyn SavedRecords,
    changes: RefCell<SavedChanges>,
}

impl<'a> SavedAnswers<'a> {
    pub fn new(
        rules: &'a Rules,
        now: Timestamp,
        out: &'a Output,
        index: &'a AnswerIndex,
        embeddings: Option<&'a Embeddings>,
        records: &'a dyn SavedRecords,
    ) -> Self {
        Self {
            access: Access(rules),
            now,
            out,
            index,
            embeddings,
            records,
            changes: RefCell::default(),
        }
    }

    pub fn get(&self, id: Code) -> Option<Saved> {
        self.records.saved(id)
    }

    /// The answer, unless it has expired. The index may be an event behind the store.
    pub fn current(&self, id: Code) -> Option<Saved> {
        self.get(id).filter(|saved| saved.is_current(self.now))
    }

    pub fn embedding_of(&self, question: &str) -> Option<&'a Embedding> {
        self.index.comparable(self.embeddings?, question)
    }

    /// A team's current answers that are close to a question, the closest first.
    pub fn close_to(
        &self,
        team: &str,
        question: &str,
        embedding: Option<&Embedding>,
        most: usize,
    ) -> Vec<Saved> {
        if self.index.is_empty(team) {
            return Vec::new();
        }
        let ids = self.index.close(team, &SearchText::new(question, embedding), self.now, most);
        ids.into_iter().filter_map(|id| self.current(id)).collect()
    }

    /// Saves a new answer, or edits the one with this id. Gives its id and what to tell the person.
    pub fn save(
        &self,
        by: &BareJid,
        team: &str,
        id: Option<Code>,
        wording: &Wording,
    ) -> Result<(Code, Text), Text> {
        if !self.access.is_member_of(by, team) {
            return Err(notice::not_on_a_team());
        }
        let Wording { question, answer, expires } =
            wording.checked().map_err(notice::cannot_save)?;
        if id.is_some_and(|id| self.get(id).is_none_or(|saved| saved.team != team)) {
            return Err(notice::cannot_save("it has been retired meanwhile"));
        } else if expires.is_some_and(|expires| expires <= self.now) {
            return Err(notice::cannot_save("it would have expired already"));
        }
        let id = id.unwrap_or_else(|| self.out.new_code(|id| self.records.has_saved(id)));
        let until =
            expires.map_or_else(|| "".into(), |expires| notice::saved_until(notice::day(expires)));
        let told = notice::you_saved(team, excerpt(&question), quote(&answer), until);
        let (team, author) = (team.to_owned(), Some(by.to_string()));
        self.changes.borrow_mut().saved.push(Saved {
            id,
            team,
            question,
            answer,
            author,
            saved_at: self.now,
            expires,
        });
        Ok((id, told))
    }

    /// Returns false if they have no such answer.
    pub fn retire(&self, by: &BareJid, id: Code) -> bool {
        let is_theirs = self.get(id).is_some_and(|saved| self.access.is_member_of(by, &saved.team));
        self.changes.borrow_mut().retired = is_theirs.then_some(id);
        is_theirs
    }

    /// A page of a team's answers, expired ones too: the newest first, or those most like the text.
    pub fn browse(&self, team: &str, text: &str, skip: usize) -> SavedPage {
        let ids = match text.trim() {
            "" => self.index.newest_first(team),
            text => {
                let hits =
                    self.index.search(team, &SearchText::new(text, None), None, PAGE_ANSWERS);
                hits.iter().map(|hit| hit.id).collect()
            }
        };
        let (mut answers, mut bytes) = (Vec::new(), 0);
        for saved in ids.iter().skip(skip).take(PAGE_ANSWERS).filter_map(|id| self.get(*id)) {
            bytes += console::size(&saved);
            answers.push(saved);
            if bytes > PAGE_BYTES {
                break;
            }
        }
        SavedPage { has_more: skip.saturating_add(answers.len()) < ids.len(), answers }
    }

    pub fn count_use(&self, team: &Team, kind: UseKind) {
        let people = if team.strategy.asks_all() { team.members.len() } else { 1 };
        self.changes.borrow_mut().uses.push(Use {
            team: team.name.clone(),
            kind,
            people: people as u32,
        });
    }

    pub fn reuse(&self, team: &str, since: Timestamp) -> Reuse {
        measure_reuse(self.records, self.index, team, since, self.now)
    }

    pub fn take_changes(&self) -> SavedChanges {
        self.changes.take()
    }
}

/// What saved answers have spared a team, and which questions it should save an answer for next.
pub fn measure_reuse(
    records: &dyn SavedRecords,
    index: &AnswerIndex,
    team: &str,
    since: Timestamp,
    now: Timestamp,
) -> Reuse {
    let mut groups = Vec::<(SearchText, Frequent)>::new();
    for question in records.questions(team, since, QUESTIONS_LOOKED_AT) {
        let text = SearchText::new(&question, None);
        match groups.iter_mut().find(|(first, _)| first.resembles(&text)) {
            Some((_, group)) => group.count += 1,
            None => groups.push((text, Frequent { question: excerpt(&question), count: 1 })),
        }
    }
    groups.sort_by_key(|(_, group)| Reverse(group.count));
    let is_unsaved = |(text, group): &(SearchText, Frequent)| {
        group.count > 1 && index.close(team, text, now, 1).is_empty()
    };
    let [(offered, _), (used, spared), (asked_after, not_spared)] =
        [UseKind::Offered, UseKind::Used, UseKind::AskedAfter]
            .map(|kind| records.uses(team, kind, since));
    Reuse {
        team: team.to_owned(),
        offered,
        used,
        asked_after,
        interruptions_avoided: spared.saturating_sub(not_spared),
        unsaved: groups
            .into_iter()
            .filter(is_unsaved)
            .take(FREQUENT_NAMED)
            .map(|(_, group)| group)
            .collect(),
    }
}
