//! What follows every event: conversations take up their news, messages go out, consoles,
//! gateways and webhooks are told what has changed, and routing looks at whoever has come or gone.

use handraise_protocol::console::Push;

use super::{
    Desk, Handled, event::Subtask, parcels, programs, quarantine::Subject, records::Changes,
    visitors,
};
use crate::history::HistoryStep;
use crate::output::{About, Outbound, WebhookEvent};
use crate::person::membership;
use crate::person::{Person, addressing::Medium};
use crate::query::queries::QueryChanges;
use crate::query::route::Asked;
use crate::query::{Query, dispatch};
use crate::rules::Webhook;

pub(super) fn finish(desk: Desk) -> Handled {
    send_chats(&desk);
    route_for_changed_people(&desk);
    visitors::tell_gateways(&desk);
    let queries = desk.queries.take_changes();
    push_cards(&desk, &queries);
    tell_webhooks(&desk, &queries);
    programs::tell_clients(&desk, &queries);
    parcels::alert_visitors(&desk, &queries);
    let (conversations, effects) = desk.conversations.take_changes();
    let (people, removed_people) = desk.people.take_changes();
    let (outbound, mut changes) = (desk.out.take_outbound(), desk.changes.take());
    // If a console misses a refusal and sends its answer again, that must be refused again.
    changes.received.take_if(|_| {
        outbound.iter().any(|own| matches!(own, Outbound::Push { push: Push::Declined { .. }, .. }))
    });
    changes.discarded.extend(conversations.erased.iter().cloned().map(Subject::Conversation));
    let (takeovers, answers) = (desk.takeovers.take_changes(), desk.answers.take_changes());
    let changes =
        Changes { people, removed_people, takeovers, answers, queries, conversations, ..changes };
    Handled { changes, outbound, effects, next: desk.next.take() }
}

/// Sends what has been said so far, once the conversations have added what they have to say.
pub(super) fn send_chats(desk: &Desk) {
    desk.conversations.take_all_news();
    for mut chat in desk.out.take_chats() {
        let about = chat.about.map(About::code);
        about.into_iter().for_each(|code| desk.takeovers.expert_heard_of(&chat.to, code));
        let approval = about.filter(|_| chat.is_about_approval);
        if desk.people.read(&chat.to, Person::last_about) != approval {
            desk.people.update(&chat.to, |person| person.talked_about(approval));
        }
        chat.pending = desk.conversations.pending_if_changed(&chat.to);
        for human in &mut chat.humans {
            if desk.people.hidden_from(&chat.to, &human.by).is_some() {
                human.by = desk.rules.address();
            }
        }
        chat.awaits_receipt = desk.people.read(&chat.to, Person::gives_receipts);
        chat.language = desk.people.language(&chat.to, Medium::Chat);
        chat.text = desk.people.fit(&chat.to, Medium::Chat, chat.text);
        desk.out.send(Outbound::Chat(chat.into()));
    }
}

fn route_for_changed_people(desk: &Desk) {
    for person in desk.people.take_unreachable() {
        desk.then(desk.queries.load(&person, dispatch::AT_ONCE), Subtask::Route);
    }
    let freed = desk.people.take_freed();
    if !freed.is_empty() {
        let teams = desk
            .rules
            .all_teams()
            .filter(|team| team.members.iter().any(|member| freed.contains(member)));
        desk.then(teams.map(|team| team.name.clone()), Subtask::ServeLine);
    }
}

/// Sends each changed query to the consoles of all who were asked, or says that it is theirs no longer.
fn push_cards(desk: &Desk, changes: &QueryChanges) {
    for query in changes.queries.values() {
        for Asked { person, .. } in query.asked() {
            for console in membership::consoles(desk.people, person) {
                let push = match desk.queries.permit(person, query) {
                    Ok(()) => Push::Card { card: desk.queries.card(query, person).into() },
                    Err(_) => Push::Gone { code: query.code() },
                };
                desk.out.push(&console, push);
            }
        }
    }
}

fn tell_webhooks(desk: &Desk, changes: &QueryChanges) {
    for webhook in &desk.rules.webhooks {
        for step in &changes.history {
            let Some(query) =
                changes.queries.get(&step.query).filter(|query| wants(webhook, step, query))
            else {
                continue;
            };
            let event = WebhookEvent {
                step: step.clone(),
                kind: query.question().kind.name(),
                urgency: query.question().urgency,
                team: step.team.as_deref().unwrap_or(query.team()).to_owned(),
                user: query.user().clone(),
                question: query.question().text.clone(),
                deadline: query.deadline(),
            };
            desk.out.send(Outbound::Webhook { name: webhook.name.clone(), event: event.into() });
        }
    }
}

/// A step that names no team, and every outcome, is about every team that has the query.
fn wants(webhook: &Webhook, step: &HistoryStep, query: &Query) -> bool {
    let stages = query
        .route()
        .stages
        .iter()
        .map(|stage| stage.team.as_str())
        .filter(|_| step.team.is_none() || step.kind.is_outcome());
    let mut about = stages.chain([step
        .team
        .as_deref()
        .filter(|_| !step.kind.is_outcome())
        .unwrap_or(query.team())]);
    webhook.events.as_ref().is_none_or(|events| events.contains(&step.kind))
        && webhook
            .teams
            .as_ref()
            .is_none_or(|teams| about.any(|team| teams.iter().any(|own| own == team)))
}
