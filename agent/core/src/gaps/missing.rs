//! Groups the questions for which nothing was found into gaps, and drafts a saved answer for each.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use handraise_protocol::gaps::Gap;
use handraise_protocol::saved::{Saved, Wording};
use handraise_protocol::text::{clip, one_line};
use handraise_search::{SearchText, group_alike};
use jiff::SignedDuration;

use super::{Answered, TeamKnowledge, codes, given_answers};

/// How many phrasings a draft has, and how long one may be. The lead reads them all.
const PHRASINGS: usize = 8;
const PHRASING_BYTES: usize = 500;
/// A search of the saved answers tells whether a gap has been closed since. Its time grows with their
/// phrasings, so one report makes at most so many searches, through about so many phrasings in all.
const SEARCHES: usize = 40;
const PHRASINGS_SEARCHED: usize = 400_000;

/// The gaps that these queries show, the most costly first. The queries come the latest first.
pub(super) fn gaps<'a>(
    cx: &'a TeamKnowledge,
    queries: &'a [Answered],
) -> impl Iterator<Item = Gap> + 'a {
    let is_unsaved = |own: &&Answered| own.query.saved_as().is_none();
    let queries: Vec<_> = queries.iter().filter(is_unsaved).collect();
    let texts: Vec<_> = queries.iter().map(|answered| search_text(answered)).collect();
    let members = |group: Vec<usize>| group.into_iter().map(|at| queries[at]).collect();
    let mut groups: Vec<Vec<_>> = group_alike(&texts).into_iter().map(members).collect();
    groups.sort_by_cached_key(|group| Reverse(cost(group)));
    let searches = (PHRASINGS_SEARCHED / cx.index.size(cx.team).max(1)).clamp(1, SEARCHES);
    (groups.into_iter().enumerate())
        .filter(move |(rank, group)| *rank >= searches || !has_answer_now(cx, group[0]))
        .map(|(_, group)| gap(&group))
}

fn search_text(answered: &Answered) -> SearchText<'_> {
    let embedding = answered.query.content().embedding.as_ref();
    SearchText::new(&clip(answered.question(), PHRASING_BYTES), embedding)
}

/// How many times a person was interrupted, and how long the users waited. The second breaks ties.
fn cost(group: &[&Answered]) -> (u32, SignedDuration) {
    let people = |own: &&Answered| {
        own.query.asked().iter().map(|asked| &asked.person).collect::<BTreeSet<_>>().len() as u32
    };
    let waited =
        |own: &&Answered| own.at.duration_since(own.query.opened()).max(SignedDuration::ZERO);
    (group.iter().map(people).sum(), group.iter().map(waited).sum())
}

/// Whether a saved answer would be offered for it today, other than one that a lead found unrelated.
fn has_answer_now(cx: &TeamKnowledge, answered: &Answered) -> bool {
    let offered = &answered.query.content().offered;
    let is_new = |saved: Saved| !offered.iter().any(|own| own.was(&saved));
    let close = cx.index.close(cx.team, &search_text(answered), cx.now, offered.len() + 1);
    close.into_iter().filter_map(|id| cx.records.saved(id)).any(is_new)
}

fn gap(group: &[&Answered]) -> Gap {
    let (interruptions, waited) = cost(group);
    let mut seen = BTreeSet::new();
    let questions = (group.iter())
        .map(|answered| one_line(answered.question()))
        .map(|question| clip(&question, PHRASING_BYTES))
        .filter(|question| seen.insert(question.to_lowercase()));
    Gap {
        queries: codes(group),
        interruptions,
        waited_seconds: waited.as_secs_f64(),
        answers: given_answers(group),
        questions: questions.take(PHRASINGS).collect(),
        draft: draft(group),
    }
}

/// The answer that was given most often, or of several the latest. It is never a private one.
fn draft(group: &[&Answered]) -> Option<String> {
    let texts = || {
        let public = group.iter().filter_map(|answered| answered.text.as_ref());
        public.filter(|text| text.len() <= Wording::MAX_ANSWER)
    };
    let mut counts = BTreeMap::<_, u32>::new();
    texts().for_each(|text| *counts.entry(text).or_default() += 1);
    texts().min_by_key(|text| Reverse(counts[text])).cloned()
}
