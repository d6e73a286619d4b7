//! Where a program's query stands, as that program is shown it.

use handraise_protocol::card::{Outcome, Taken};
use handraise_protocol::ticket::Ticket;
use handraise_protocol::{MAX_TEXT, text::clip};

use crate::model::prompt;
use crate::query::{Query, dispatch, user_contact};
use crate::rules::Rules;

pub(crate) fn ticket(rules: &Rules, query: &Query) -> Ticket {
    let (code, progress, follow_up) =
        (query.code(), dispatch::whereabouts(query), user_contact::open_follow_up(query));
    let replies: Vec<_> =
        query.replies().iter().filter(|reply| reply.taken != Taken::Unused).collect();
    let (text, report) = match (query.outcome(), query.approved_draft()) {
        _ if let Some(follow_up) = &follow_up => {
            (None, prompt::ticket_has_follow_up(code, follow_up))
        }
        (None, _) => {
            let delay = progress.as_ref().and_then(prompt::ticket_is_held_up);
            (None, Vec::from_iter(delay.into_iter().chain([prompt::ticket_waits(code)])).join(" "))
        }
        (Some(outcome), Some(action)) => {
            (Some(action.to_owned()), prompt::action_approved(rules, outcome, action))
        }
        _ if query.approval().is_some() => {
            (query.deciding_reply().map(|reply| reply.text.clone()), prompt::not_approved(query))
        }
        _ if replies.is_empty() => (None, prompt::unanswered(query)),
        _ => {
            let reports: Vec<_> = replies.iter().map(|reply| prompt::reply(query, reply)).collect();
            (Some(query.answer_as_corrected()), reports.join("\n\n"))
        }
    };
    let by = query.answered_by().map(std::slice::from_ref).or(query.outcome().map(Outcome::by));
    let answer_to_form = text.as_deref().filter(|_| query.question().form().is_some());
    Ticket {
        ticket: code,
        status: query.outcome().map_or(Ticket::WAITING, Outcome::as_str).to_owned(),
        opened: query.opened(),
        deadline: query.deadline(),
        by: by.unwrap_or_default().to_vec(),
        data: answer_to_form.and_then(|json| serde_json::from_str(json).ok()),
        text,
        progress,
        follow_up,
        report: clip(&report, MAX_TEXT),
    }
}
