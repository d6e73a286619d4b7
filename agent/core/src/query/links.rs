//! The link in a mail. It opens one query for one member, for as long as they may answer it.

use handraise_protocol::{Address, card::Taken};
use jiff::SignedDuration;

use super::{Query, queries::Queries};

/// How long after its deadline a question still takes a late answer by link.
const LATE_FOR: SignedDuration = SignedDuration::from_hours(24);

/// A new mail address in the config makes the links to the old one worthless.
fn token(cx: &Queries, query: &Query, member: &Address) -> Option<String> {
    let team = cx.rules.team(query.team_of(member))?;
    let needs_sign_in = team.email_needs_sign_in.unwrap_or(query.approval().is_some());
    if needs_sign_in || query.needs_console() || cx.rules.gateway.is_none() {
        return None;
    }
    let (agent, code) = (cx.rules.jid.as_str(), &query.code.to_string());
    cx.rules.keys.token(&["link", agent, code, member.as_str(), cx.rules.email_of(member)?])
}

/// The link that needs no sign-in, if this member may have one. Otherwise it is the console's.
pub(crate) fn link(cx: &Queries, query: &Query, member: &Address) -> Option<String> {
    let (url, agent, code) = (cx.rules.console_url.as_ref()?, &cx.rules.jid, query.code);
    let agent: String = url::form_urlencoded::byte_serialize(agent.as_str().as_bytes()).collect();
    let own = token(cx, query, member).map(|token| format!("{url}answer/{agent}/{code}/{token}"));
    own.or_else(|| cx.rules.console_link(code))
}

/// The member whose token this is, if they are still on the team.
pub(crate) fn holder_of<'q>(cx: &Queries, query: &'q Query, given: &str) -> Option<&'q Address> {
    let is_theirs = |member: &&Address| {
        token(cx, query, member).is_some_and(|right| cx.rules.keys.are_same(&right, given))
    };
    let member = query.asked.iter().map(|asked| &asked.person).find(is_theirs)?;
    (cx.permit(member, query).is_ok() && !query.is_erased).then_some(member)
}

pub(crate) fn may_answer(cx: &Queries, query: &Query, member: &Address) -> bool {
    match query.end() {
        None => !query.has_voted(member),
        Some(end) => {
            let is_late =
                query.approval().is_none() && query.would_take(member, false) == Taken::Late;
            is_late && cx.now.duration_since(end.at) < LATE_FOR
        }
    }
}
