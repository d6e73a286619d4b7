//! What a program that asks is shown: the teams that it may ask, and where its queries stand.

use handraise_protocol::card::{Outcome, Taken};
use handraise_protocol::ticket::{TeamTool, Ticket};
use handraise_protocol::{Code, ConversationId};

use super::Viewer;
use crate::model::{prompt, tools};
use crate::notice::{self, Text};
use crate::query::Query;

pub(crate) fn teams(cx: &Viewer) -> Result<Vec<TeamTool>, Text> {
    let tools = cx.rules.teams.iter().map(|team| tools::team_tool(team, cx.rules.decisions));
    cx.access.may_chat(cx.person).then(|| tools.collect()).ok_or_else(notice::not_allowed)
}

pub(crate) fn ticket(cx: &Viewer, code: Code) -> Result<Ticket, Text> {
    let id = ConversationId::Delegation { asker: cx.person.clone(), query: code };
    let is_theirs = |query: &Query| *query.conversation() == id && !query.is_erased();
    let query =
        cx.queries.get(code).filter(is_theirs).ok_or_else(|| notice::no_such_ticket(code))?;
    let replies: Vec<_> =
        query.replies().iter().filter(|reply| reply.taken != Taken::Unused).collect();
    let (text, report) = match (query.outcome(), query.approved_draft()) {
        (None, _) => (None, prompt::ticket_waits(code)),
        (Some(outcome), Some(action)) => {
            (Some(action.to_owned()), prompt::action_approved(cx.rules, outcome, action))
        }
        _ if query.approval().is_some() => {
            (query.deciding_reply().map(|reply| reply.text.clone()), prompt::not_approved(&query))
        }
        _ if replies.is_empty() => (None, prompt::unanswered(&query)),
        _ => {
            let reports: Vec<_> =
                replies.iter().map(|reply| prompt::reply(&query, reply)).collect();
            (Some(query.answer_as_corrected()), reports.join("\n\n"))
        }
    };
    let by = query.answered_by().map(std::slice::from_ref).or(query.outcome().map(Outcome::by));
    Ok(Ticket {
        ticket: code,
        status: query.outcome().map_or(Ticket::WAITING, Outcome::as_str).to_owned(),
        deadline: query.deadline(),
        by: by.unwrap_or_default().to_vec(),
        text,
        report,
    })
}
