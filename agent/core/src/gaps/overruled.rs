//! Flags the saved answers and passages that were offered for a question which a person then
//! answered otherwise. A flag goes once any of what was offered has been changed or removed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use handraise_protocol::gaps::{Overruled, Review};
use handraise_protocol::text::one_line;
use handraise_protocol::{Code, saved::Saved, text::clip};

use super::{Answered, TEXT_SHOWN, TeamKnowledge, codes, given_answers};
use crate::saved::OfferedAnswer;

/// How many of the saved answers and passages that were offered for one question are flagged.
const SOURCES: usize = 4;
/// An answer that is part of a source counts as quoting it only from this many words on. "No" is not.
const SHORTEST_QUOTE: usize = 5;

/// The reviews that these queries call for, the most often overruled first. The queries come the
/// latest first, and those whose closest source is the same share a review.
pub(super) fn reviews<'a>(
    cx: &TeamKnowledge,
    queries: &'a [Answered],
) -> impl Iterator<Item = Review> + use<'a> {
    let mut groups = Vec::<(Vec<Overruled>, Vec<&Answered>)>::new();
    let mut today = Sources { cx, saved: BTreeMap::new(), passages: BTreeMap::new() };
    for answered in queries {
        let Some(sources) = overruled_by(&mut today, answered) else { continue };
        match groups.iter_mut().find(|(own, _)| text_of(&own[0]) == text_of(&sources[0])) {
            Some((_, group)) => group.push(answered),
            None => groups.push((sources, vec![answered])),
        }
    }
    groups.sort_by_key(|(_, group)| Reverse(group.len()));
    groups.into_iter().map(|(sources, group)| Review {
        queries: codes(&group),
        sources: sources.into_iter().map(shortened).collect(),
        answers: given_answers(&group),
    })
}

/// What was offered for this question, if all of it still stands and the answer repeats none of it.
fn overruled_by(today: &mut Sources, answered: &Answered) -> Option<Vec<Overruled>> {
    let content = answered.query.content();
    let is_own = answered.query.team() == today.cx.team;
    let saved = content.offered.iter().filter(|_| is_own);
    // The latest search is the one that led to the question.
    let passages = content.searches.iter().rev().flat_map(|search| {
        search.passages.iter().cloned().map(|passage| Overruled::Passage {
            library: search.library.clone(),
            file: passage.file,
            heading: passage.heading,
            text: passage.text,
            link: passage.link,
        })
    });
    let saved: Vec<_> = saved.map(|offered| today.unchanged(offered)).collect::<Option<_>>()?;
    let (answer, mut sources) = (answered.query.answer_as_corrected(), Vec::<Overruled>::new());
    for source in saved.into_iter().chain(passages) {
        if repeats(&answer, text_of(&source)) {
            return None;
        } else if sources.len() < SOURCES
            && sources.iter().all(|own| text_of(own) != text_of(&source))
        {
            sources.push(source);
        }
    }
    let stands = |source: &Overruled| match source {
        Overruled::Passage { library, text, .. } => today.has_passage(library, text),
        Overruled::Saved { .. } => true,
    };
    (!sources.is_empty() && sources.iter().all(stands)).then_some(sources)
}

/// The saved answers and passages as they are today. Each is looked up in the store only once.
struct Sources<'a> {
    cx: &'a TeamKnowledge<'a>,
    saved: BTreeMap<Code, Option<Saved>>,
    passages: BTreeMap<(String, String), bool>,
}

impl Sources<'_> {
    fn unchanged(&mut self, offered: &OfferedAnswer) -> Option<Overruled> {
        let &OfferedAnswer { id, was_given, .. } = offered;
        let saved = self.saved.entry(id).or_insert_with(|| self.cx.records.saved(id)).clone();
        let saved = saved.filter(|own| own.is_current(self.cx.now) && offered.was(own))?;
        Some(Overruled::Saved { id, question: saved.question, text: saved.answer, was_given })
    }

    fn has_passage(&mut self, library: &str, text: &str) -> bool {
        let known = self.passages.entry((library.to_owned(), text.to_owned()));
        *known.or_insert_with(|| self.cx.records.has_passage(library, text))
    }
}

/// Whether an answer holds a source word for word, or is a quote from it. Nothing looser will do,
/// since "within 14 days" is very like "within 30 days".
fn repeats(answer: &str, source: &str) -> bool {
    let spaced = |text: &str| format!(" {} ", one_line(text));
    let is_long = answer.split_whitespace().count() >= SHORTEST_QUOTE;
    let (answer, source) = (spaced(answer), spaced(source));
    answer.contains(&source) || is_long && source.contains(&answer)
}

fn text_of(source: &Overruled) -> &str {
    let (Overruled::Saved { text, .. } | Overruled::Passage { text, .. }) = source;
    text
}

fn shortened(mut source: Overruled) -> Overruled {
    let (Overruled::Saved { question: title, text, .. }
    | Overruled::Passage { heading: title, text, .. }) = &mut source;
    (*title, *text) = (clip(title, TEXT_SHOWN), clip(text, 2 * TEXT_SHOWN));
    source
}
