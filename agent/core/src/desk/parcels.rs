//! Alerts leave the outbox, and become a mail or pushes. Those that no longer matter become nothing.

use handraise_protocol::card::Urgency;
use handraise_protocol::{Address, Code, text::clip};

use super::Desk;
use crate::conversation::reports;
use crate::history::StepKind;
use crate::notice::{self, Text};
use crate::output::{Channel, Outbound, Parcel};
use crate::person::addressing::Medium;
use crate::person::channels;
use crate::person::channels::Mailbox;
use crate::query::queries::QueryChanges;
use crate::query::{Query, links, request};

/// The most queries in one mail. Further ones go in the next.
pub const MOST_IN_A_MAIL: usize = 25;
/// How much of each query a mail has. Its link shows the rest.
const QUERY_BYTES: usize = 8 * 1024;

pub(super) fn pack(desk: &Desk, channel: Channel, to: &Address, codes: &[Code]) {
    let queries =
        codes.iter().filter_map(|code| desk.queries.get(*code)).filter(|own| !own.is_erased());
    let awaits_them = |query: &Query| {
        let is_theirs = query.asked_of(to).is_some_and(|asked| query.counts_toward_load(asked));
        let is_talking = desk.takeovers.expert_for(query.code()).as_ref() == Some(to);
        (is_theirs || is_talking) && desk.queries.permit(to, query).is_ok()
    };
    let parcels = match channel {
        Channel::Mail if to.is_in_web_chat() => Vec::from_iter(visitors_mail(desk, to, queries)),
        Channel::Mail => {
            Vec::from_iter(members_mail(desk, to, queries.filter(awaits_them).collect()))
        }
        Channel::Push => pushes(desk, to, queries.filter(awaits_them).collect()),
    };
    parcels.into_iter().for_each(|parcel| desk.out.send(Outbound::Parcel(parcel)));
}

fn is_urgent(queries: &[Query]) -> bool {
    queries.iter().any(|query| query.question().urgency == Urgency::High)
}

/// It names nothing but teams and numbers.
pub(super) fn subject(member: &Address, queries: &[Query]) -> Text {
    let subject = match queries {
        [only] if only.approval().is_some() => notice::subject_approval(only.team_of(member)),
        [only] => notice::subject_question(only.team_of(member)),
        several => notice::subject_several(several.len()),
    };
    if is_urgent(queries) { notice::subject_urgent(subject) } else { subject }
}

fn members_mail(desk: &Desk, member: &Address, mut queries: Vec<Query>) -> Option<Parcel> {
    let to = desk.rules.email_of(member).filter(|_| !queries.is_empty())?.clone();
    let render = |text| desk.people.render(member, Medium::Page, text);
    queries.sort_by_key(Query::precedence);
    let section = |query: &Query| {
        let request =
            render(Text::paragraphs(request::outside_a_chat(desk.queries, query, member)));
        let link = links::link(desk.queries, query, member).map(notice::mail_link);
        Text::paragraphs([clip(&request, QUERY_BYTES).into()].into_iter().chain(link))
    };
    let sections = queries.iter().map(section).chain([notice::mail_foot(&desk.rules.name)]);
    let body = render(Text::join("\n\n────────\n\n", sections));
    Some(Parcel::Mail { to, subject: render(subject(member, &queries)), body })
}

/// Until the address is confirmed, it is sent nothing but the code.
fn visitors_mail(
    desk: &Desk,
    visitor: &Address,
    queries: impl Iterator<Item = Query>,
) -> Option<Parcel> {
    let Mailbox { address, is_confirmed, .. } =
        desk.people.read(visitor, |own| own.mailbox().cloned())?;
    let (render, agent) =
        (|text| desk.people.render(visitor, Medium::Chat, text), &desk.rules.name);
    let (subject, body) = if is_confirmed {
        let news: Vec<_> = queries.flat_map(|query| reports::news_of(&query)).collect();
        let news = Some(news).filter(|news| !news.is_empty())?.into_iter();
        (
            notice::subject_answer(agent),
            Text::paragraphs(news.chain([notice::mail_foot_for_visitors()])),
        )
    } else {
        let code = channels::confirmation_code(desk.people, visitor, &address)?;
        (notice::subject_code(agent), notice::mail_code(code, agent))
    };
    Some(Parcel::Mail { to: address, subject: render(subject), body: render(body) })
}

/// A burst is one notification, which opens its most pressing query.
fn pushes(desk: &Desk, member: &Address, queries: Vec<Query>) -> Vec<Parcel> {
    let Some(first) = queries.iter().min_by_key(|query| query.precedence()) else {
        return Vec::new();
    };
    let title = match desk.takeovers.expert_for(first.code()) {
        Some(_) => notice::subject_talk(first.user()),
        None => subject(member, &queries),
    };
    let [title, body] =
        [title, first.headline()].map(|text| desk.people.render(member, Medium::Page, text));
    let push = |to| {
        let (title, body) = (title.clone(), body.clone());
        Parcel::Push { to, title, body, query: first.code(), is_urgent: is_urgent(&queries) }
    };
    channels::devices(desk.people, member).into_iter().map(push).collect()
}

/// Alerts each visitor with a confirmed address whose query has news.
pub(super) fn alert_visitors(desk: &Desk, changes: &QueryChanges) {
    use StepKind::*;
    let is_news = |kind: StepKind| {
        kind.is_response() || matches!(kind, TimedOut | LateAnswer | Addition | Correction)
    };
    let is_confirmed =
        |user| desk.people.read(user, |own| own.mailbox().is_some_and(|own| own.is_confirmed));
    for step in changes.history.iter().filter(|step| desk.rules.sends_mail && is_news(step.kind)) {
        if let Some(query) = changes.queries.get(&step.query).filter(|query| !query.is_for_user())
            && query.user().is_in_web_chat()
            && is_confirmed(query.user())
        {
            desk.out.alert(Channel::Mail, query.user(), Some(step.query));
        }
    }
}
