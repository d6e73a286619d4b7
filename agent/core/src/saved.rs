//! Saved answers: finding those that are close to a question, and saving, editing and retiring them.
//! They belong to teams, and so to no one agent. Only a person ever saves one.

use std::{cell::RefCell, cmp::Reverse};

use handraise_protocol::saved::{Frequent, Phrased, Rephrasing, Reuse, Saved, SavedPage, Wording};
use handraise_protocol::{Address, Code, console};
use handraise_search::{AnswerIndex, Embedding, Embeddings, SearchText, group_alike};
use jiff::{SignedDuration, Timestamp};

use crate::access::Access;
use crate::notice::{self, Text};
use crate::output::Output;
use crate::rules::Rules;
use crate::rules::team::Team;
use crate::text::{excerpt, quote};

/// How many are on one page of a team's list, and about how large that may be.
const PAGE_ANSWERS: usize = 50;
const PAGE_BYTES: usize = 80 * 1024;
/// About how much room the other phrasings of one answer may take there.
const PHRASINGS_BYTES: usize = 16 * 1024;
/// The most phrasings that one request may change, so that it holds up no conversation.
const MOST_CHANGED: usize = 1_000;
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

/// A saved answer that was offered for a question, which then went to people all the same.
#[derive(Clone, Debug)]
pub struct OfferedAnswer {
    pub id: Code,
    /// Stands for its text at the time. A copy of that would outlive its retirement.
    pub checksum: u32,
    /// Whether the user got it. If not, only the model was shown it.
    pub was_given: bool,
}

impl OfferedAnswer {
    pub fn new(saved: &Saved, was_given: bool) -> Self {
        Self { id: saved.id, checksum: crc32fast::hash(saved.answer.as_bytes()), was_given }
    }

    /// Whether this saved answer has the text that was offered.
    pub fn was(&self, saved: &Saved) -> bool {
        self.checksum == Self::new(saved, self.was_given).checksum
    }
}

/// A year, and the rest of its last day in any time zone.
const LONGEST_EXPIRY: SignedDuration = SignedDuration::from_hours(368 * 24);

#[derive(Default)]
pub struct SavedChanges {
    pub saved: Vec<Saved>,
    pub retired: Vec<Code>,
    pub uses: Vec<Use>,
}

/// The saved answers while one event is handled.
pub(crate) struct SavedAnswers<'a> {
    access: Access<'a>,
    now: Timestamp,
    out: &'a Output,
    pub index: &'a AnswerIndex,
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
        if self.index.size(team) == 0 {
            return Vec::new();
        }
        let ids = self.index.close(team, &SearchText::new(question, embedding), self.now, most);
        ids.into_iter().filter_map(|id| self.current(id)).collect()
    }

    /// Saves a new phrasing, or edits the one with this id. Gives its id and what to tell the person.
    pub fn save(
        &self,
        by: &Address,
        team: &str,
        id: Option<Code>,
        wording: &Wording,
    ) -> Result<(Code, Text), Text> {
        let saved = self.worded(by, team, id, wording)?;
        let result = (saved.id, confirmation(&saved));
        self.changes.borrow_mut().saved.push(saved);
        Ok(result)
    }

    /// Saves a new answer with its phrasings, or edits the answer that has the phrasing with this id.
    /// A new text or expiry then holds for all of its phrasings. If anything is wrong, nothing changes.
    pub fn save_answer(
        &self,
        by: &Address,
        team: &str,
        id: Option<Code>,
        wording: &Wording,
        Rephrasing { added, removed }: &Rephrasing,
    ) -> Result<Text, Text> {
        let first = self.worded(by, team, id, wording)?;
        let (told, mut changed, mut retired) = (confirmation(&first), Vec::new(), Vec::new());
        if added.len().max(removed.len()) > MOST_CHANGED {
            return Err(notice::too_many_phrasings(MOST_CHANGED));
        }
        if let Some(earlier) = id.and_then(|id| self.get(id)) {
            let is_other = |saved: &Saved| saved.id != earlier.id && is_same(saved, &earlier);
            let gone = removed.iter().filter_map(|id| self.get(*id)).filter(is_other);
            retired.extend(gone.map(|saved| saved.id));
            let has_new_expiry = first.expires != earlier.expires;
            if has_new_expiry || first.answer != earlier.answer {
                let mut others = self.all_phrasings(&earlier)?;
                others.retain(|saved| is_other(saved) && !retired.contains(&saved.id));
                changed.extend(others.into_iter().map(
                    |Saved { id, question, expires, .. }| {
                        let expires = if has_new_expiry { first.expires } else { expires };
                        Saved { id, question, expires, ..first.clone() }
                    },
                ));
            }
        }
        for question in added {
            let wording = Wording { question: question.clone(), ..wording.clone() };
            let question = wording.checked().map_err(notice::cannot_save)?.question;
            changed.push(Saved { id: self.new_id(), question, ..first.clone() });
        }
        let mut changes = self.changes.borrow_mut();
        changes.saved.extend([first].into_iter().chain(changed));
        changes.retired.extend(retired);
        Ok(told)
    }

    /// The phrasing as it would be saved, or why this person cannot save it.
    fn worded(
        &self,
        by: &Address,
        team: &str,
        id: Option<Code>,
        wording: &Wording,
    ) -> Result<Saved, Text> {
        if !self.access.keeps_answers_of(by, team) {
            return Err(notice::not_on_a_team());
        }
        let Wording { question, answer, expires } =
            wording.checked().map_err(notice::cannot_save)?;
        if id.is_some_and(|id| self.get(id).is_none_or(|saved| saved.team != team)) {
            return Err(notice::cannot_save("it has been retired meanwhile"));
        } else if expires.is_some_and(|expires| expires <= self.now) {
            return Err(notice::cannot_save("it would have expired already"));
        } else if expires > Some(self.now + LONGEST_EXPIRY)
            && expires != id.and_then(|id| self.get(id)?.expires)
        {
            return Err(notice::expiry_too_far());
        }
        // A new phrasing must not keep its answer in use for longer than that was meant to be.
        let inherited = || self.saying(team, &answer).filter(|_| id.is_none())?.expires;
        Ok(Saved {
            id: id.unwrap_or_else(|| self.new_id()),
            expires: expires.or_else(inherited),
            team: team.to_owned(),
            question,
            answer,
            author: Some(by.to_string()),
            saved_at: self.now,
        })
    }

    fn new_id(&self) -> Code {
        self.out.new_code(|id| self.records.has_saved(id))
    }

    /// The first phrasing of the team's answer with this text, unless it has expired.
    pub fn saying(&self, team: &str, answer: &str) -> Option<Saved> {
        let (first, _) = self.index.phrasings(team, answer, 1);
        self.current(first.first()?.id).filter(|saved| saved.says(answer))
    }

    fn all_phrasings(&self, answer: &Saved) -> Result<Vec<Saved>, Text> {
        let (phrasings, count) = self.index.phrasings(&answer.team, &answer.answer, MOST_CHANGED);
        if count > MOST_CHANGED {
            return Err(notice::too_many_phrasings(MOST_CHANGED));
        }
        let stored = phrasings.iter().filter_map(|phrasing| self.get(phrasing.id));
        Ok(stored.filter(|saved| is_same(saved, answer)).collect())
    }

    fn kept_by(&self, person: &Address, id: Code) -> Option<Saved> {
        self.get(id).filter(|saved| self.access.keeps_answers_of(person, &saved.team))
    }

    /// Why an edit must wait, if someone has saved the answer again since its editor read it.
    pub fn conflict(&self, editor: &Address, id: Code, read: Timestamp) -> Option<Text> {
        let saved = self.kept_by(editor, id).filter(|saved| saved.saved_at != read)?;
        Some(notice::edited_meanwhile(notice::provenance(&saved), quote(&saved.answer)))
    }

    /// Retires one phrasing. Returns false if they have no such answer.
    pub fn retire(&self, by: &Address, id: Code) -> bool {
        let is_theirs = self.kept_by(by, id).is_some();
        self.changes.borrow_mut().retired.extend(is_theirs.then_some(id));
        is_theirs
    }

    /// Retires an answer with all of its phrasings.
    pub fn retire_answer(&self, by: &Address, id: Code) -> Result<Text, Text> {
        let saved = self.kept_by(by, id).ok_or_else(notice::no_such_saved_answer)?;
        let others = self.all_phrasings(&saved)?.into_iter().map(|other| other.id);
        self.changes.borrow_mut().retired.extend(others.filter(|other| *other != id).chain([id]));
        Ok(notice::retired())
    }

    /// One answer with its phrasings, if this person may see it.
    pub fn phrased_for(&self, person: &Address, id: Code) -> Option<Phrased> {
        self.kept_by(person, id).map(|saved| phrased(self.index, saved))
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
            let phrased = phrased(self.index, saved);
            bytes += console::size(&phrased);
            answers.push(phrased);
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

fn is_same(one: &Saved, other: &Saved) -> bool {
    one.team == other.team && one.says(&other.answer)
}

fn confirmation(Saved { team, question, answer, expires, .. }: &Saved) -> Text {
    let until = expires.map_or_else(|| "".into(), |end| notice::saved_until(notice::day(end)));
    notice::you_saved(team, excerpt(question), quote(answer), until)
}

/// A saved answer with as many of its other phrasings as there is room for.
fn phrased(index: &AnswerIndex, saved: Saved) -> Phrased {
    let (mut others, count) = index.phrasings(&saved.team, &saved.answer, MOST_CHANGED);
    let mut bytes = 0;
    others.retain(|other| {
        bytes += if bytes < PHRASINGS_BYTES { console::size(other) } else { 0 };
        other.id != saved.id && bytes < PHRASINGS_BYTES
    });
    Phrased { more: count.saturating_sub(others.len() + 1) as u32, saved, others }
}

/// What saved answers have spared a team, and which questions it should save an answer for next.
pub fn measure_reuse(
    records: &dyn SavedRecords,
    index: &AnswerIndex,
    team: &str,
    since: Timestamp,
    now: Timestamp,
) -> Reuse {
    let questions = records.questions(team, since, QUESTIONS_LOOKED_AT);
    let texts: Vec<_> = questions.iter().map(|question| SearchText::new(question, None)).collect();
    let mut groups = group_alike(&texts);
    groups.sort_by_key(|group| Reverse(group.len()));
    let is_unsaved = |group: &Vec<usize>| {
        group.len() > 1 && index.close(team, &texts[group[0]], now, 1).is_empty()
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
            .map(|group| Frequent {
                question: excerpt(&questions[group[0]]),
                count: group.len() as u32,
            })
            .collect(),
    }
}
