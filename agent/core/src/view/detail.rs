//! All of one query that is too much for its card: the conversation, the history, and what may help
//! to answer it.

use std::ops::Range;

use handraise_protocol::card::HistoryItem;
use handraise_protocol::console::{self, Detail, EarlierQuery, Line, Voice};
use handraise_protocol::document::Search;
use handraise_protocol::saved::Saved;
use handraise_protocol::text::clip;
use handraise_protocol::{Address, Code};
use handraise_search::SearchText;

use super::{Viewer, draft, prospects};
use crate::conversation::{Conversation, replying};
use crate::model::transcript::{Entry, ResultSource};
use crate::notice::{self, Text};
use crate::query::{Origin, Query, comments, saving};
use crate::rules::team::Team;
use crate::text::unmarked;

const LINES: u64 = 400;
const LINE_BYTES: usize = 4 * 1024;
const LINES_BYTES: usize = 80 * 1024;
const HISTORY: usize = 200;
const SEARCHES_BYTES: usize = 48 * 1024;
const EARLIER_ANSWER: usize = 400;
const SUGGESTIONS: usize = 3;
const SUGGESTIONS_BYTES: usize = 40 * 1024;
/// How many of a person's open queries are compared with the one on show.
const COMPARED: usize = 200;

pub(crate) fn detail(cx: &Viewer, query: &Query) -> Detail {
    let (lines, is_cut) = lines(cx, query).unzip();
    let mut history = cx.queries.records.history(query.code());
    history.drain(..history.len().saturating_sub(HISTORY));
    let call = query.guarded_call().filter(|_| query.is_open());
    let fields =
        call.and_then(|call| Some(cx.rules.tool(&call.tool)?.schema.fields(&call.arguments)));
    let suggestions = suggestions(cx, query);
    let offered = |was_given| {
        let offered = query.content().offered.iter().filter(|own| own.was_given == was_given);
        let unchanged = offered.filter(|own| suggestions.iter().any(|saved| own.was(saved)));
        unchanged.map(|own| own.id).collect()
    };
    let recipients = prospects::recipients(cx, query);
    Detail {
        lines,
        is_cut: is_cut.unwrap_or(false),
        history: history.into_iter().map(HistoryItem::from).collect(),
        refused: prospects::refused(cx, query, &recipients),
        recipients,
        consequences: prospects::consequences(cx, query),
        can_draft: draft::is_possible(cx, query),
        comments: comments::seen_by(query, cx.person).to_vec(),
        earlier: earlier(cx, query),
        user_notes: cx.people.read(query.user(), |user| {
            let notes = user
                .notes()
                .iter()
                .filter(|_| sees_all(cx, query) && query.origin().via.is_empty());
            notes.map(|note| note.text.clone()).collect()
        }),
        fields: fields.unwrap_or_default(),
        shown: offered(false),
        given: offered(true),
        suggestions,
        similar: similar(cx, query),
        searches: fitted(query.searches_seen_by(cx.person, cx.access).to_vec()),
        libraries: cx.access.libraries_of(query.team_of(cx.person)),
    }
}

/// Leaves out the furthest passages, until the searches fit in a stanza beside the rest.
pub(crate) fn fitted(mut searches: Vec<Search>) -> Vec<Search> {
    while console::size(&searches) > SEARCHES_BYTES
        && let Some(longest) = searches.iter_mut().max_by_key(|search| search.passages.len())
        && longest.passages.pop().is_some()
    {}
    searches
}

/// They are whole, since one may be sent as it is. So a long one leaves no room for others.
fn suggestions(cx: &Viewer, query: &Query) -> Vec<Saved> {
    if query.answered_by().is_some() {
        return Vec::new();
    }
    let offered = query.content().offered.iter().filter_map(|own| cx.answers.current(own.id));
    let mut answers: Vec<_> = offered.filter(|own| own.team == query.team_of(cx.person)).collect();
    let mut closest = saving::suggestions(cx.queries, query, cx.person, SUGGESTIONS);
    closest.retain(|saved| !answers.iter().any(|own| own.says(&saved.answer)));
    answers.extend(closest.into_iter().take(SUGGESTIONS.saturating_sub(answers.len())));
    let mut bytes = 0;
    answers.retain(|saved| {
        bytes += console::size(saved);
        bytes < SUGGESTIONS_BYTES
    });
    answers
}

/// The user's earlier queries to this person's teams, without anything that was answered in private.
fn earlier(cx: &Viewer, query: &Query) -> Vec<EarlierQuery> {
    let codes = cx.people.read(query.user(), |user| user.queries().to_vec());
    let others = codes
        .into_iter()
        .rev()
        .filter(|_| sees_all(cx, query))
        .filter_map(|code| cx.queries.get(code));
    let is_shown = |other: &Query| {
        other.opened() < query.opened()
            && !other.is_erased()
            && cx.access.is_member_of(cx.person, other.team())
    };
    let item = |other: Query| {
        let is_public = other.replies().iter().all(|reply| !reply.private);
        let is_theirs = |by: &&_| cx.access.is_member_of(cx.person, other.team_of(by)) && is_public;
        let result = match (other.answered_by().filter(is_theirs), other.outcome()) {
            (Some(by), _) => Text::join(
                ": ",
                [by.into(), Text::from(clip(&other.answer_as_corrected(), EARLIER_ANSWER))],
            ),
            (None, outcome) => outcome.map_or_else(notice::outcome_open, notice::outcome),
        };
        EarlierQuery {
            opened: other.opened(),
            question: cx.render(other.headline()),
            result: cx.render(result),
        }
    };
    others.filter(is_shown).map(item).collect()
}

/// This person's other open queries that ask much the same.
fn similar(cx: &Viewer, query: &Query) -> Vec<Code> {
    fn text(query: &Query) -> SearchText<'_> {
        SearchText::new(&query.question().text, query.content().embedding.as_ref())
    }
    let is_plain = |query: &Query| {
        query.is_open()
            && query.question().is_plain()
            && !query.is_for_user()
            && cx.takeovers.expert_for(query.code()).is_none()
    };
    if !is_plain(query) {
        return Vec::new();
    }
    let (own, team) = (text(query), query.team_of(cx.person));
    let resembles = |other: &Query| {
        other.code() != query.code()
            && is_plain(other)
            && other.team_of(cx.person) == team
            && own.resembles(&text(other))
    };
    let others =
        cx.queries.load(cx.person, COMPARED).into_iter().filter_map(|code| cx.queries.get(code));
    others.filter(resembles).map(|other| other.code()).collect()
}

/// Whether they may read more of the conversation than what was said in their own take-over.
fn sees_all(cx: &Viewer, query: &Query) -> bool {
    !query.is_erased()
        && cx.access.sees_conversation(cx.person, query.team_of(cx.person), query.user())
}

/// The positions of the entries that they may see: the conversation for as long as they had the query.
pub(super) fn visible_entries(
    cx: &Viewer,
    query: &Query,
    conversation: &Conversation,
) -> Option<Range<u64>> {
    let Origin { entries, opened_at_entry, .. } = query.origin();
    let takeover = cx.takeovers.by(cx.person).filter(|takeover| takeover.query() == query.code());
    let from = if sees_all(cx, query) { entries.start } else { takeover.as_ref()?.first_entry() };
    let until = match query.is_holder(cx.person) {
        _ if takeover.is_some() => conversation.transcript().end,
        true if query.is_open() => conversation.transcript().end,
        true => entries.end,
        false => *opened_at_entry,
    };
    Some(from..until)
}

/// What they may see of the conversation, without what other teams were asked and said. It also
/// says whether the start is left out.
fn lines(cx: &Viewer, query: &Query) -> Option<(Vec<Line>, bool)> {
    let (id, person, sees_all) = (query.conversation(), cx.person, sees_all(cx, query));
    let conversation = cx.conversations.get(id);
    let Range { start: from, end: until } = visible_entries(cx, query, &conversation)?;
    let first = from.max(until.saturating_sub(LINES));
    let entries = cx.conversations.records.entries(id, first..until);
    let was_private = cx.render(notice::was_private());
    let with_image = |entry: &Entry| {
        let image = entry.image().and_then(|id| conversation.images().for_console(id));
        let lines = lines_of(entry, conversation.user(), &was_private).into_iter();
        lines.map(move |line| Line { image: image.clone(), ..line })
    };
    let mut lines: Vec<_> = entries.iter().flat_map(with_image).collect();
    let is_other_teams = |team: &Team| team.name != query.team() && !team.members.contains(person);
    lines.retain(|line| match line.voice {
        Voice::User => true,
        Voice::Model => sees_all,
        Voice::Expert => query.asked().iter().any(|asked| asked.person.as_str() == line.name),
        Voice::Call | Voice::Result => {
            sees_all
                && !cx
                    .rules
                    .teams
                    .iter()
                    .any(|team| team.tool_name == line.name && is_other_teams(team))
        }
    });
    let private = replying::private_words(cx.conversations, &conversation);
    for line in lines.iter_mut().filter(|line| matches!(line.voice, Voice::Model | Voice::Call)) {
        line.text = private.withhold(&line.text);
    }
    let is_cut = keep_latest(&mut lines, LINES_BYTES);
    Some((lines, first > from || is_cut))
}

/// Drops the earliest lines that do not fit in so many bytes. Returns whether there were any.
pub(super) fn keep_latest(lines: &mut Vec<impl serde::Serialize>, most_bytes: usize) -> bool {
    let mut bytes = 0;
    let left_out = lines.iter().rposition(|line| {
        bytes += console::size(line);
        bytes > most_bytes
    });
    lines.drain(..left_out.map_or(0, |last| last + 1));
    left_out.is_some()
}

/// `was_private` stands in for a private answer.
pub(super) fn lines_of(entry: &Entry, user: &Address, was_private: &str) -> Vec<Line> {
    let line = |voice, name: &str, text: &str| Line {
        voice,
        name: name.to_owned(),
        text: clip(text, LINE_BYTES),
        image: None,
    };
    match entry {
        Entry::User(content) => {
            vec![line(Voice::User, user.as_str(), &content.text_for_people())]
        }
        Entry::Model(turn) => {
            let said =
                (!turn.text.is_empty()).then(|| line(Voice::Model, "", &unmarked(&turn.text)));
            said.into_iter()
                .chain(turn.calls.iter().map(|call| line(Voice::Call, &call.name, &call.arguments)))
                .collect()
        }
        Entry::Result { text, repeat, source, .. } => vec![match source {
            ResultSource::Tool => line(Voice::Result, &repeat.name, text),
            ResultSource::Private | ResultSource::Offer => {
                line(Voice::Result, &repeat.name, was_private)
            }
            ResultSource::Person(by) => {
                line(Voice::Expert, by.as_str(), text.split_once('\n').unwrap_or_default().1)
            }
        }],
    }
}
