//! The message that puts a query to someone in a chat. It leads with the question, the user's words
//! and the link, and explains how to answer only to someone who is new to that kind of query.

use handraise_protocol::Address;
use handraise_protocol::card::{Note, NoteKind, Relay};
use handraise_protocol::console::Field;
use handraise_protocol::text::clip;

use super::{Origin, Query, queries::Queries, saving, waiter::Waiter};
use crate::notice::{self, Text};
use crate::output::{About, Chat};
use crate::text::{excerpt, numbers, quote, unmarked};

/// How much of a saved answer is shown under the question.
const SUGGESTION_LENGTH: usize = 1024;

pub(crate) fn send(cx: &Queries, query: &Query, to: &Address) {
    let link = cx
        .rules
        .console_url
        .as_ref()
        .filter(|_| !query.is_for_user() || query.approval().is_some());
    let link = link.map(|url| notice::query_link(url, cx.rules.jid.as_str(), query.code));
    let parts = [
        what_is_asked(query),
        who_asks(query),
        Vec::from_iter(link),
        background(cx, query, to),
        vec![foot(cx, query, to)],
    ];
    let chat = cx.chat_about(query, to, Text::paragraphs(parts.into_iter().flatten()));
    cx.out.chat(Chat {
        about: Some(About::Request(query.code)),
        card: Some(cx.card(query, to)),
        ..chat
    });
}

/// The request as a mail or its link's page has it, with nothing on how to reply in a chat.
pub(crate) fn outside_a_chat(cx: &Queries, query: &Query, to: &Address) -> Vec<Text> {
    let (team, urgency) = (query.team_of(to), notice::urgency(query.question().urgency));
    let foot = match query.is_open() {
        true => notice::query_foot_for_console(team, urgency, cx.time_left(query)),
        false => notice::answer_is_late(),
    };
    [what_is_asked(query), who_asks(query), background(cx, query, to), vec![foot]].concat()
}

/// What the user will see of an answer.
pub(crate) fn audience(cx: &Queries, query: &Query) -> Text {
    let has_model = cx.rules.has_model();
    match (query.takes_private(has_model), query.relay) {
        (true, Relay::Summary) => notice::will_summarise(),
        (true, _) => notice::will_quote(),
        (false, Relay::Summary) if has_model => notice::will_name(),
        (false, _) => notice::will_forward(),
    }
}

fn what_is_asked(query: &Query) -> Vec<Text> {
    let question = query.question();
    let mut parts = vec![notice::query_head(
        query.code,
        query.stock_question().unwrap_or((&question.text).into()),
    )];
    parts.extend(query.guarded_call().map(|call| match call.in_chat() {
        Some(arguments) => notice::request_call(&call.tool, arguments),
        None => notice::request_too_long(&call.tool),
    }));
    parts.extend(
        query.approval().and_then(|approval| approval.editor.as_ref()).map(notice::request_edited),
    );
    parts.extend(query.edit().map(notice::changes));
    parts.extend(question.draft.as_deref().map(quote).map(notice::request_draft));
    let (options, are_numbered) = (question.options(), numbers::are_numbered(question.options()));
    let line = |(option, number): (&String, usize)| match are_numbered {
        true => format!("{number}. {option}"),
        false => format!("- {option}"),
    };
    parts.extend((!options.is_empty()).then(|| Text::lines(options.iter().zip(1..).map(line))));
    parts.extend(question.form().map(|form| Text::lines(form.fields().iter().map(field_line))));
    parts
}

fn field_line(Field { name, description, required, choices, .. }: &Field) -> Text {
    let choices: Vec<_> = choices.iter().map(|json| json.trim_matches('"')).collect();
    let value = if choices.is_empty() { "…".to_owned() } else { choices.join(" | ") };
    let remarks =
        [(!required).then(notice::optional), description.as_deref().map(|own| excerpt(own).into())];
    Text::sentences(
        [excerpt(&format!("{name}={value}")).into()]
            .into_iter()
            .chain(remarks.into_iter().flatten()),
    )
}

fn who_asks(query: &Query) -> Vec<Text> {
    let (Origin { user, via, .. }, words) = (&query.origin, &query.content.words);
    let mut parts = Vec::new();
    if let Some(expert) = query.waiter().follow_up_by() {
        parts.push(notice::follow_up_from(expert));
    } else if query.is_forwarded() && query.question().text == unmarked(words) {
        parts.push(notice::query_is_words(user));
    } else if !query.is_for_user() && !words.is_empty() {
        parts.push(notice::query_words(user, quote(words)));
    }
    parts.extend(query.question().for_person.then(notice::query_for_person));
    parts
        .extend(matches!(query.waiter(), Waiter::Ticket).then(|| notice::query_from_program(user)));
    parts.extend(
        via.iter().any(|agent| agent != user).then(|| notice::query_via(notice::names(via))),
    );
    parts
}

/// What the AI adds, what other experts have noted, what was searched, and a saved answer that may fit.
fn background(cx: &Queries, query: &Query, to: &Address) -> Vec<Text> {
    let question = query.question();
    let reason = query.guarded_call().and_then(|call| call.reason.as_deref());
    let mut parts = Vec::from_iter(reason.map(quote).map(notice::request_reason));
    parts.extend(question.recommendation.as_ref().map(|advice| match &advice.reason {
        Some(reason) => notice::request_advice_reason(&advice.text, reason),
        None => notice::request_advice(&advice.text),
    }));
    parts.extend(question.context.as_ref().map(notice::query_context));
    for Note { by, kind, text, .. } in &query.content.notes {
        let head = match kind {
            NoteKind::Pass | NoteKind::Unable => notice::note_pass(by),
            NoteKind::Transfer => notice::note_transfer(by),
            NoteKind::FollowUp => notice::note_follow_up(by),
            NoteKind::Reply => notice::note_reply(by),
        };
        parts.push(Text::lines(
            [head].into_iter().chain((!text.is_empty()).then(|| quote(text).into())),
        ));
    }
    let comments = super::comments::seen_by(query, to).iter();
    parts.extend(comments.map(|own| notice::comment(&own.by, query.code, quote(&own.text))));
    parts.extend(query.searches_seen_by(to, cx.access).iter().map(|search| {
        let (library, text) = (&search.library, excerpt(&search.text));
        let places = search.passages.iter().map(|own| format!("- {}", excerpt(&own.place())));
        match search.passages.is_empty() {
            true => notice::query_found_nothing(library, text),
            false => notice::query_found(library, text, Text::lines(places)),
        }
    }));
    for saved in saving::suggestions(cx, query, to, 1) {
        parts.push(notice::query_saved(
            notice::provenance(&saved),
            quote(&clip(&saved.answer, SUGGESTION_LENGTH)),
        ));
    }
    parts
}

fn foot(cx: &Queries, query: &Query, to: &Address) -> Text {
    let (kind, time) = (&query.question().kind, cx.time_left(query));
    // A request that is too long for a chat has said already where it can be approved.
    let explains = !query.needs_console()
        && (query.is_for_user() || cx.people.read(to, |person| person.is_new_to(kind.name())));
    let mut sentences = Vec::from_iter(kind.how_to_reply(query.code).filter(|_| explains));
    if query.is_for_user() {
        sentences.push(notice::own_foot(time));
        return Text::sentences(sentences);
    }
    sentences.extend((query.quorum() > 1).then(|| notice::request_quorum(query.quorum())));
    let (team, urgency) = (query.team_of(to), notice::urgency(query.question().urgency));
    sentences.push(match explains {
        true => notice::query_foot(team, urgency, time, query.code),
        false => notice::query_foot_for_console(team, urgency, time),
    });
    sentences.extend(explains.then(|| audience(cx, query)));
    Text::sentences(sentences)
}
