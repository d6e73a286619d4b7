//! Something could not be handled, and the runtime has set it aside. The people whom it concerns
//! are told, and told again if the operator drops it.

use handraise_protocol::card::Withdrawal;
use handraise_protocol::console::Push;
use handraise_protocol::message::Incoming;
use handraise_protocol::{Address, Code, ConversationId};

use super::{Desk, records::Outline};
use crate::conversation::{cancelling, talking};
use crate::notice::{self, Text};
use crate::output::Outbound;
use crate::person::addressing::Medium;
use crate::query::lifecycle;

/// What has been set aside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// A stanza, by its digest. It is kept whole, and can be handled later.
    Stanza(String),
    /// These two stay in their tables, with their timers stopped.
    Query(Code),
    Conversation(ConversationId),
    /// One entry of a conversation, which the model is then not shown.
    Entry(ConversationId, u64),
    /// What was known of a person. The agent goes on as if they were new to it.
    Person(Address),
    /// Anything else, such as a model's reply, under a name of its own. It is never tried again.
    Event(String),
}

/// In a chat, only a message that has just been kept is answered. That bounds an exchange with a bot.
pub(super) fn report_unhandled(desk: &Desk, incoming: &Incoming, is_kept: bool) {
    match incoming {
        Incoming::Request { from, id, .. } => {
            desk.out.send(Outbound::Response {
                to: from.clone(),
                id: id.clone(),
                result: Err("internal-server-error"),
            });
        }
        Incoming::Message(message)
            if let Some(id) = message.id.clone().filter(|_| message.literal) =>
        {
            desk.out.push(
                &message.from,
                Push::Declined {
                    id,
                    reason: desk.people.render(
                        &Address::of(&message.from),
                        Medium::Page,
                        notice::message_set_aside(),
                    ),
                },
            );
        }
        Incoming::Message(message)
            if is_kept
                && message.agent.is_none()
                && desk.access.is_known(&Address::of(&message.from)) =>
        {
            desk.out.say(&Address::of(&message.from), notice::message_set_aside());
        }
        _ => {}
    }
}

pub(super) fn report(desk: &Desk, subject: &Subject) {
    match subject {
        Subject::Query(code) if let Some(outline) = desk.records.outline(*code) => {
            tell_people_of(desk, &outline, &notice::query_set_aside(*code))
        }
        Subject::Conversation(ConversationId::Chat(user)) => {
            desk.out.say(user, notice::conversation_set_aside())
        }
        _ => {}
    }
}

/// Nobody waits for a query that has ended, so then nobody is told.
fn tell_people_of(desk: &Desk, query: &Outline, news: &Text) {
    let experts = query
        .asked
        .iter()
        .filter(|person| desk.access.is_expert(person) && query.user.as_ref() != Some(person));
    let user = query.user.iter().filter(|user| desk.access.may_chat(user));
    experts
        .chain(user)
        .filter(|_| query.is_open)
        .for_each(|person| desk.out.say(person, news.clone()));
}

pub(super) fn discard(desk: &Desk, subject: &Subject) {
    desk.changes.borrow_mut().discarded.push(subject.clone());
    match subject {
        Subject::Query(code) => discard_query(desk, *code),
        Subject::Conversation(id) => discard_conversation(desk, id),
        _ => {}
    }
}

fn discard_query(desk: &Desk, code: Code) {
    let Some(outline) = desk.records.outline(code) else { return };
    let user = &outline.user.clone().unwrap_or_else(|| desk.rules.address());
    tell_people_of(desk, &outline, &notice::query_dropped(code));
    lifecycle::replace_with_erased(
        desk.queries,
        code,
        user,
        &outline.team,
        outline.opened,
        outline.is_open,
    );
    for id in desk.records.conversations_of(user) {
        if desk.conversations.get(&id).open_queries().any(|open| open == code) {
            desk.conversations
                .update(&id, |conversation| cancelling::give_up_on(conversation, code));
        }
    }
}

/// Its open queries are withdrawn, since nothing is left to go on from their outcomes.
fn discard_conversation(desk: &Desk, id: &ConversationId) {
    let open = desk.records.open_queries().into_iter().filter_map(|code| desk.queries.get(code));
    for query in open.filter(|query| query.conversation() == id) {
        lifecycle::withdraw(desk.queries, query.code(), Withdrawal::Retracted);
        desk.out.say(query.user(), notice::query_dropped(query.code()));
    }
    while desk.queries.take_news(id).is_some() {}
    desk.conversations.update(id, |conversation| {
        desk.conversations.erase(conversation);
        talking::break_off(desk.conversations, conversation, notice::talk_has_ended());
    });
}
