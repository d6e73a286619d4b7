//! Closing the gap: each plain question that a person answered shows that the team's saved answers
//! and documents lack something, or that what they offered was overruled. A lead settles each.
//!
//! The store lists those queries and holds none of their words again, so erasing one leaves nothing.

mod missing;
mod overruled;

use handraise_protocol::card::{Reply, Taken};
use handraise_protocol::gaps::{Gaps, GivenAnswer, Settlement};
use handraise_protocol::saved::Rephrasing;
use handraise_protocol::text::clip;
use handraise_protocol::{Address, Code, console};
use handraise_search::AnswerIndex;
use jiff::Timestamp;
use serde::Serialize;

use crate::notice::{self, Text};
use crate::query::Query;
use crate::saved::{SavedAnswers, SavedRecords};

/// How many of the latest queries are looked through for gaps, and how many for reviews.
const FOR_GAPS: usize = 500;
const FOR_REVIEWS: usize = 200;
/// How many gaps are listed, and how many reviews, and how large each list may be.
const LISTED: usize = 10;
const LIST_BYTES: usize = 80 * 1024;
/// How many answers are shown for one of them, and how much of any text.
const ANSWERS_SHOWN: usize = 3;
const TEXT_SHOWN: usize = 600;

pub trait GapRecords: SavedRecords {
    /// The latest queries with this standing that a team has answered, for any agent in the store.
    fn answered(&self, team: &str, standing: Standing, since: Timestamp, most: usize)
    -> Vec<Query>;
    /// Whether the team has answered this query, and it is neither settled nor erased.
    fn is_unsettled(&self, team: &str, code: Code) -> bool;
    /// Whether a library still has a passage with this text.
    fn has_passage(&self, library: &str, text: &str) -> bool;
}

/// Where an answered question stands with its team's lead.
#[derive(Clone, Copy)]
pub enum Standing {
    /// Nothing was found for it.
    Gap,
    /// Something was offered for it, which its answer may overrule.
    Review,
    Settled,
}

/// The team that answered a query and its first standing, if it is a plain question that a person answered.
pub fn first_standing(query: &Query) -> Option<(&str, Standing)> {
    let team = query.team_of(&first_answer(query)?.by);
    let has_passages = query.content().searches.iter().any(|search| !search.passages.is_empty());
    // After a transfer, the saved answers that were offered are another team's.
    let has_saved = team == query.team() && !query.content().offered.is_empty();
    Some((team, if has_passages || has_saved { Standing::Review } else { Standing::Gap }))
}

fn first_answer(query: &Query) -> Option<&Reply> {
    let is_wanted = query.question().is_plain() && !query.is_for_user() && !query.is_erased();
    let is_answer = |reply: &&Reply| matches!(reply.taken, Taken::Answer | Taken::Late);
    let is_a_persons = |reply: &&Reply| reply.agent.as_ref().is_none_or(|agent| agent.relayed);
    query.replies().iter().find(is_answer).filter(is_a_persons).filter(|_| is_wanted)
}

/// A plain question, and what a person answered.
struct Answered {
    query: Query,
    by: Address,
    at: Timestamp,
    /// There is none if any of it was private.
    text: Option<String>,
}

impl Answered {
    /// There is none if the answer was another team's, or was taken back.
    fn new(query: Query, team: &str) -> Option<Self> {
        let Reply { by, at, .. } = first_answer(&query)?.clone();
        let text = query.answer_as_corrected();
        let is_private = query.replies().iter().any(|reply| reply.by == by && reply.private);
        (query.team_of(&by) == team && !text.is_empty()).then(|| Self {
            query,
            by,
            at,
            text: (!is_private).then_some(text),
        })
    }

    fn question(&self) -> &str {
        &self.query.question().text
    }
}

/// One team's saved answers and answered queries, at one time.
pub struct TeamKnowledge<'a> {
    pub team: &'a str,
    pub records: &'a dyn GapRecords,
    pub index: &'a AnswerIndex,
    pub now: Timestamp,
}

impl TeamKnowledge<'_> {
    /// The gaps are those of the period. A review stays until it is dealt with.
    pub fn report(&self, since: Timestamp) -> Gaps {
        let answered = |standing, since, most| -> Vec<_> {
            let queries = self.records.answered(self.team, standing, since, most);
            queries.into_iter().filter_map(|query| Answered::new(query, self.team)).collect()
        };
        let unfound = answered(Standing::Gap, since, FOR_GAPS);
        let offered = answered(Standing::Review, Timestamp::UNIX_EPOCH, FOR_REVIEWS);
        let (gaps, has_more_gaps) = listed(missing::gaps(self, &unfound));
        let (reviews, has_more_reviews) = listed(overruled::reviews(self, &offered));
        Gaps {
            team: self.team.to_owned(),
            gaps,
            reviews,
            is_cut: has_more_gaps || has_more_reviews,
        }
    }
}

/// As many as fit one result, and whether there are more.
fn listed<T: Serialize>(items: impl Iterator<Item = T>) -> (Vec<T>, bool) {
    let (mut listed, mut bytes) = (Vec::new(), 0);
    for item in items {
        bytes += console::size(&item);
        if listed.len() == LISTED || bytes > LIST_BYTES && !listed.is_empty() {
            return (listed, true);
        }
        listed.push(item);
    }
    (listed, false)
}

fn codes(group: &[&Answered]) -> Vec<Code> {
    group.iter().map(|answered| answered.query.code()).collect()
}

/// The first few of a group's answers that differ from each other.
fn given_answers(group: &[&Answered]) -> Vec<GivenAnswer> {
    let mut distinct = Vec::<&Answered>::new();
    for answered in group {
        if distinct.len() < ANSWERS_SHOWN && distinct.iter().all(|own| own.text != answered.text) {
            distinct.push(answered);
        }
    }
    let given = |answered: &Answered| GivenAnswer {
        query: answered.query.code(),
        question: clip(answered.question(), TEXT_SHOWN),
        by: answered.by.to_string(),
        at: answered.at,
        text: answered.text.as_deref().map(|text| clip(text, TEXT_SHOWN)),
    };
    distinct.into_iter().map(given).collect()
}

/// Carries out a lead's decision on some of their team's queries. Gives the queries' new standing,
/// and what to tell the lead.
pub(crate) fn settle(
    records: &dyn GapRecords,
    answers: &SavedAnswers,
    lead: &Address,
    team: &str,
    queries: &[Code],
    settlement: &Settlement,
) -> Result<(Standing, Text), Text> {
    // The lead's page may still show a user's words that have been erased since, or another lead
    // may have saved this draft already.
    if !(1..=FOR_GAPS).contains(&queries.len())
        || !queries.iter().all(|code| records.is_unsettled(team, *code))
    {
        return Err(notice::gap_has_changed());
    }
    Ok(match settlement {
        Settlement::Save { wording, others } => {
            let phrasings = Rephrasing { added: others.clone(), removed: Vec::new() };
            (Standing::Settled, answers.save_answer(lead, team, None, wording, &phrasings)?)
        }
        Settlement::Dismiss => (Standing::Settled, notice::dismissed()),
        Settlement::Unrelated => (Standing::Gap, notice::moved_to_gaps()),
    })
}
