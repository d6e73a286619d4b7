//! Saves the answer to a query for reuse, and finds the saved answers that may fit one.

use handraise_protocol::Address;
use handraise_protocol::card::Taken;
use handraise_protocol::saved::{Saved, Wording};

use super::actions::Acted;
use super::queries::Queries;
use super::response::{Response, SaveRequest};
use super::{Content, Query};
use crate::notice;

/// The saved answers of this person's team that are close to the query, the closest first.
pub(crate) fn suggestions(
    cx: &Queries,
    query: &Query,
    person: &Address,
    most: usize,
) -> Vec<Saved> {
    let Content { question, embedding, .. } = &query.content;
    match question.is_plain() {
        true => {
            cx.answers.close_to(query.team_of(person), &question.text, embedding.as_ref(), most)
        }
        false => Vec::new(),
    }
}

/// Whether this reply is one of the team's saved answers, which the question could be added to.
pub(super) fn is_new_phrasing(cx: &Queries, query: &Query, response: &Response) -> bool {
    let saved = cx.answers.saying(query.team_of(&response.by), &response.text);
    let question = query.question();
    question.is_plain()
        && !(response.private || response.is_saved)
        && saved.is_some_and(|saved| saved.question != question.text)
}

/// The answer in a request to save, if the user is to get it too: as the first, or as a correction.
pub(crate) fn answer_in(
    query: &Query,
    request: &SaveRequest,
    response: &Response,
) -> Option<String> {
    let answer = request.answer.as_ref().filter(|_| query.approval().is_none())?;
    let taken = query.would_take(
        &response.by,
        response.corrected(query).is_some_and(|reply| reply.text != *answer),
    );
    matches!(taken, Taken::Answer | Taken::Late | Taken::Correction).then(|| answer.clone())
}

/// What this person's team has saved from the query before.
fn saved_from(cx: &Queries, query: &Query, by: &Address) -> Option<Saved> {
    cx.answers.get(query.saved_as?).filter(|saved| saved.team == query.team_of(by))
}

pub(crate) fn save(cx: &Queries, query: Query, by: &Address, request: &SaveRequest) -> Acted {
    let own =
        || query.replies().iter().filter(|reply| reply.by == *by && reply.taken != Taken::Unused);
    let earlier = saved_from(cx, &query, by);
    let is_up_to_date = |saved: &&Saved| own().all(|reply| reply.at <= saved.saved_at);
    let answer = match (&request.answer, earlier.as_ref().filter(is_up_to_date)) {
        (Some(answer), _) => answer.clone(),
        (None, Some(saved)) => saved.answer.clone(),
        _ if own().any(|reply| reply.private) => return Err(notice::private_is_not_saved()),
        _ => query.answer_as_corrected(),
    };
    let (question, expires) = earlier.map_or_else(
        || (query.question().text.clone(), None),
        |saved| (saved.question, saved.expires),
    );
    let wording = Wording {
        question: request.question.clone().unwrap_or(question),
        answer,
        expires: request.expires_after.map(|time| cx.now + time).or(expires),
    };
    save_worded(cx, query, by, &wording)
}

/// Saves an answer to this query, in place of any that was saved from it before.
pub(crate) fn save_worded(
    cx: &Queries,
    mut query: Query,
    by: &Address,
    wording: &Wording,
) -> Acted {
    if query.is_erased {
        return Err(notice::was_erased(query.code));
    } else if !query.question().is_plain() || query.is_for_user() {
        return Err(notice::only_questions_are_saved());
    } else if query.answered_by() != Some(by) {
        return Err(notice::only_used_answers_are_saved(query.code));
    }
    let earlier = saved_from(cx, &query, by).map(|saved| saved.id);
    let (id, told) = cx.answers.save(by, query.team_of(by), earlier, wording)?;
    query.saved_as = Some(id);
    cx.save(query);
    Ok(told)
}
