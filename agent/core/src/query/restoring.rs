//! After a restore, a tool that waited for people in the backup may have run since. People are told,
//! and are asked again under a new code, so that nothing which they sent earlier can run it twice.

use handraise_protocol::Code;
use handraise_protocol::card::{Outcome, Withdrawal};

use super::kind::QueryKind;
use super::lifecycle;
use super::queries::Queries;
use super::waiter::Waiter;
use crate::notice;

pub(crate) fn ask_afresh(cx: &Queries, code: Code) {
    let Some(mut query) = cx.get_open(code) else { return };
    match (query.waiter(), &query.question().kind) {
        (Waiter::Guarded(_) | Waiter::Gate { .. } | Waiter::Paused { .. }, _) => {}
        // Only the program knows whether it has acted, so it is left to ask again.
        (Waiter::Ticket, QueryKind::Approval(_)) => {
            return lifecycle::withdraw(cx, code, Withdrawal::Restored);
        }
        _ => return,
    }
    if cx.access.may_write_to(query.user(), &query.origin.via) {
        cx.out.say(query.user(), notice::restored(query.headline()));
    }
    lifecycle::end(cx, &mut query, Outcome::Withdrawn { cause: Withdrawal::Restored });
    let mut question = query.question().clone();
    question.text = cx.rules.render(&notice::may_have_run(&question.text));
    if let QueryKind::Approval(approval) = &mut question.kind {
        approval.votes.clear();
    }
    let deadline = cx.now + query.route.span;
    lifecycle::replace(cx, query, cx.new_code(), question, deadline);
}
