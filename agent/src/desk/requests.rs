//! The text that puts a query to someone in a chat.

use handraise_xmpp::{
    BareJid,
    card::{NoteKind, Relay},
    text,
};

use super::Desk;
use crate::{
    intent::mention,
    notice,
    query::{Query, Question, Waiter},
};

impl Desk<'_> {
    pub(super) fn request_text(&self, query: &Query, to: &BareJid) -> String {
        let Question { text, context, options, draft, recommendation, .. } = &query.question;
        let mut parts = vec![notice::query_head(query.code, text)];
        parts.extend(query.guarded_call().map(|call| match call.in_chat() {
            Some(arguments) => notice::request_call(&call.tool, arguments),
            None => notice::request_too_long(&call.tool),
        }));
        parts.extend(
            query
                .approval
                .as_ref()
                .and_then(|approval| approval.editor.as_ref())
                .map(notice::request_edited),
        );
        parts
            .extend(query.approval.as_ref().and_then(|own| own.edit.as_ref()).map(notice::changes));
        let reason = query.guarded_call().and_then(|call| call.reason.as_deref());
        parts.extend(reason.map(notice::quote).map(notice::request_reason));
        parts.extend(draft.as_deref().map(notice::quote).map(notice::request_draft));
        if !options.is_empty() {
            let label = |number: usize| match mention::are_numbered(options) {
                true => format!("{number}."),
                false => "-".to_owned(),
            };
            let lines = options
                .iter()
                .zip(1..)
                .map(|(option, number)| format!("{} {option}", label(number)));
            parts.push(lines.collect::<Vec<_>>().join("\n"));
        }
        parts.extend(recommendation.as_ref().map(|advice| match &advice.reason {
            Some(reason) => notice::request_advice_reason(&advice.text, reason),
            None => notice::request_advice(&advice.text),
        }));
        parts.extend(context.as_ref().map(notice::query_context));
        if let Waiter::FollowUp { by, .. } = &query.waiter {
            parts.push(notice::follow_up_from(by));
        } else if query.is_forwarded() && *text == notice::unmarked(&query.words) {
            parts.push(notice::query_is_words(&query.user));
        } else if !query.is_own() && !query.words.is_empty() {
            parts.push(notice::query_words(&query.user, notice::quote(&query.words)));
        }
        parts.extend(query.question.for_person.then(notice::query_for_person));
        let is_passed_on = query.via.iter().any(|agent| *agent != query.user);
        parts.extend(
            matches!(query.waiter, Waiter::Ticket).then(|| notice::query_from_program(&query.user)),
        );
        parts.extend(is_passed_on.then(|| notice::query_via(notice::names(&query.via))));
        parts.extend(query.notes.iter().map(|note| {
            let did = match note.kind {
                NoteKind::Pass | NoteKind::Unable => notice::note_pass,
                NoteKind::Transfer => notice::note_transfer,
                NoteKind::FollowUp => notice::note_follow_up,
                NoteKind::Reply => notice::note_reply,
            };
            format!("{}\n{}", did(&note.by), notice::quote(&note.text)).trim_end().to_owned()
        }));
        let saved =
            self.close_answers(query.team_of(to), &query.question, query.meaning.as_ref(), 1);
        parts.extend(saved.iter().map(|saved| {
            notice::query_saved(
                notice::provenance(saved),
                notice::quote(&text::clip(&saved.answer, 1024)),
            )
        }));
        parts.push(self.foot(query, to).join(" "));
        let console =
            self.rules.console_url.as_ref().filter(|_| !query.is_own() || query.approval.is_some());
        parts.extend(console.map(|url| notice::query_link(url, &self.rules.jid, query.code)));
        parts.join("\n\n")
    }

    fn foot(&self, query: &Query, to: &BareJid) -> Vec<String> {
        // A request that is too long for a chat has said already where it can be approved.
        let how = query.how_to_reply().filter(|_| !query.needs_console());
        let (mut sentences, time) = (Vec::from_iter(how), self.time_left(query));
        if query.is_own() {
            sentences.push(notice::own_foot(time));
            return sentences;
        }
        let quorum = query.approval.as_ref().map(|approval| approval.quorum);
        sentences.extend(quorum.filter(|&quorum| quorum > 1).map(notice::request_quorum));
        let (team, urgency) = (query.team_of(to), notice::urgency(query.question.urgency));
        if query.needs_console() {
            sentences.push(notice::query_foot_for_console(team, urgency, time));
            return sentences;
        }
        sentences.push(notice::query_foot(team, urgency, time, query.code));
        sentences.push(match (query.takes_private(self.has_model()), query.relay) {
            (true, Relay::Summary) => notice::will_summarise(),
            (true, _) => notice::will_quote(),
            (false, Relay::Summary) if self.has_model() => notice::will_name(),
            (false, _) => notice::will_forward(),
        });
        sentences
    }
}
