//! A message arrives. It acts once, and always gets a response or a reason.

use handraise_protocol::card::{self, NoteKind};
use handraise_protocol::console::Push;
use handraise_protocol::message::{FromAgent, Message, Reference, Verdict};
use handraise_protocol::text::clip;
use handraise_protocol::{Address, ConversationId, MAX_TEXT};

use super::{Desk, commands, finishing, held_text, receipts, records::ReceivedMessage, responses};
use crate::conversation::corrections::{self, Correction};
use crate::conversation::tally;
use crate::conversation::{delegation, image_links, user_turn};
use crate::intent::command::{self, Command};
use crate::intent::reader::Reader;
use crate::intent::{Intent, mention, rooms, shorthand};
use crate::model::transcript::MessageContent;
use crate::notice;
use crate::output::Outbound;
use crate::person::{addressing::Medium, held_text::ChatText};
use crate::query::response::{Response, ResponseKind};
use crate::query::{actions, request};
use crate::rules::screen::{self, Side};
use crate::text::unmarked;

/// How much of an agent's reason for having no answer is kept.
const UNABLE_LENGTH: usize = 500;

/// A user's text without what the screens redact, if they redact anything. It is applied before
/// anything is stored. An expert's words are left alone, since they may be an answer.
pub(super) fn redacted(desk: &Desk, sender: &Address, text: &str) -> Option<String> {
    screen::redacted(&desk.rules.screens, Side::User, text)
        .filter(|_| !desk.access.is_expert(sender))
}

pub(super) fn receive(desk: &Desk, message: &Message) {
    let body = redacted(desk, &Address::of(&message.from), &message.body);
    let redacted = body.map(|body| Message { body, ..message.clone() });
    let message = redacted.as_ref().unwrap_or(message);
    match (desk.rules.is_room(&Address::of(&message.from)), message.in_room) {
        (false, false) => take_once(desk, message),
        (true, true) => rooms::addressed_to(&desk.rules.name, message)
            .iter()
            .for_each(|own| take_once(desk, own)),
        // A reply to a whisper would go to the whole room.
        _ => {}
    }
}

fn take_once(desk: &Desk, message: &Message) {
    let (from, sender) = (&message.from, &Address::of(&message.from));
    // A message with no id is never a duplicate.
    let received = message.id.clone().map(|id| ReceivedMessage {
        sender: sender.clone(),
        id,
        body: message.body.clone(),
    });
    if !received.as_ref().is_some_and(|received| desk.records.has_received(received)) {
        desk.changes.borrow_mut().received = received;
        take(desk, sender, message);
    } else if let Some(id) = message
        .id
        .clone()
        .filter(|_| message.names.is_some() && desk.reader(sender).is_from_console(message))
    {
        desk.out.push(from, Push::Accepted { id });
    }
    let Some(id) = message.id.as_ref().filter(|_| message.agent.is_none()) else { return };
    if message.wants_receipt {
        // The receipt follows the first response, and says what is still to come.
        finishing::send_chats(desk);
        let pending = desk.conversations.get(&ConversationId::Chat(sender.clone())).pending();
        desk.out.send(Outbound::Receipt { to: from.clone(), id: id.clone(), pending });
    }
    if message.wants_marker && !message.encrypted && desk.access.is_known(sender) {
        desk.out.send(Outbound::ReadMarker { to: from.clone(), id: id.clone() });
    }
}

/// Acts on a message that has not been seen before.
pub(super) fn take(desk: &Desk, sender: &Address, message: &Message) {
    desk.people.update(sender, |person| person.begin_message(desk.now));
    match &message.agent {
        Some(said) => from_agent(desk, sender, message, said),
        None => from_person(desk, sender, message),
    }
    desk.people.update(sender, |person| person.end_message(message.delayed.unwrap_or(desk.now)));
}

fn from_person(desk: &Desk, sender: &Address, message: &Message) {
    desk.people.ask_for_name(sender);
    message.language.iter().for_each(|tag| desk.people.speaks(sender, Medium::Chat, tag));
    message.nickname.iter().for_each(|name| desk.people.goes_by(sender, name));
    if message.body.len() > MAX_TEXT {
        return desk.people.hint(sender, notice::too_long());
    } else if message.encrypted {
        return desk.people.hint(sender, notice::encrypted());
    }
    let reader = desk.reader(sender);
    if message.delayed.is_none() && !reader.is_from_console(message) {
        desk.people.wrote_from_chat(sender);
        receipts::wrote_from_chat(desk, sender, message);
    }
    desk.people.request_presence_again(sender);
    if let Some(Reference::Retracts(id)) = &message.refers {
        return responses::take_back(desk, sender, id, message);
    }
    let unquoted =
        mention::unquote(&message.body, matches!(message.refers, Some(Reference::RepliesTo(_))));
    let intent = reader.read(message, &unquoted);
    if desk.records.has_met_unreadable_query() {
        // It may be the answer to the very query that could not be read.
        desk.changes.borrow_mut().is_blocked = true;
    } else if let Intent::Rate { entry, is_helpful } = intent {
        rate(desk, sender, entry, is_helpful);
    } else if !matches!(intent, Intent::Nothing) {
        let decision = match &intent {
            Intent::Respond(_, response) => response.decision(),
            _ => None,
        };
        let decision = decision.or_else(|| reader.words.leaning(&unquoted.text));
        desk.people
            .update(sender, |person| person.meant(decision, message.delayed.unwrap_or(desk.now)));
        if !correct_own_message(desk, sender, message, &intent) {
            carry_out(desk, &reader, message, intent);
        }
    }
}

pub(super) fn carry_out(desk: &Desk, reader: &Reader, message: &Message, intent: Intent) {
    let sender = reader.person.jid();
    match intent {
        Intent::Respond(query, response) => {
            held_text::drop_if_sent_again(desk, reader, &query, &response);
            let is_users_answer =
                query.is_for_user() && query.is_open() && query.question().is_plain();
            if let Some(link) = &message.attachment
                && is_users_answer
                && desk.rules.fetches_images
            {
                image_links::sent_as_answer(desk.conversations, query.conversation(), link);
            }
            responses::respond(desk, *query, *response);
        }
        Intent::React(query, reaction) => {
            responses::react(desk, sender, *query, &message.reactions, reaction)
        }
        Intent::ShowAgain(query) if desk.people.admit_known(sender) => {
            desk.out.say(sender, notice::shown_again(query.code()));
            request::send(desk.queries, &query, sender);
        }
        Intent::Unclear(typed, options) => held_text::hold(desk, sender, typed, options),
        Intent::Choose { choice, private } => held_text::settle(desk, reader, choice, private),
        Intent::Refused(reason) => {
            let console = (message.names.is_some() && reader.is_from_console(message))
                .then(|| message.from.clone());
            Response { console, ..Response::answer(sender, ChatText::new(message, "")) }
                .decline(desk.queries, reason);
        }
        Intent::Command(command) if message.in_room && !rooms::allows(&command) => {
            desk.people.hint(sender, notice::not_in_a_room())
        }
        Intent::Command(command) => commands::run(desk, sender, command, message.id.as_ref()),
        Intent::OwnMessage if message.in_room => {
            own_message(desk, sender, rooms::with_nickname(message).trim().into(), None)
        }
        Intent::OwnMessage => {
            own_message(desk, sender, MessageContent::of(message), message.id.as_ref());
            if message.attachment.is_some() && !desk.rules.fetches_images {
                desk.people.hint(sender, notice::attachment());
            }
        }
        Intent::Rate { .. } | Intent::ShowAgain(_) | Intent::Nothing => {}
    }
}

/// A reaction or a button needs no reply, but a 👎 is offered a person.
pub(super) fn rate(desk: &Desk, user: &Address, entry: u64, is_helpful: Option<bool>) {
    if desk.people.admit(user)
        && let Ok(told) = tally::rate(desk.conversations, user, Some(entry), is_helpful, "")
        && is_helpful == Some(false)
    {
        desk.out.say(user, told);
    }
}

pub(super) fn own_message(
    desk: &Desk,
    user: &Address,
    content: MessageContent,
    id: Option<&String>,
) {
    if desk.people.admit(user) {
        desk.people.update(user, |person| person.talked_about(None));
        desk.conversations.update(&ConversationId::Chat(user.clone()), |conversation| {
            // Web chat shows the welcome by itself, before anything is written.
            let is_new =
                conversation.is_blank() && !user.is_in_web_chat() && !desk.rules.is_room(user);
            if let Some(welcome) = desk.rules.welcome.as_ref().filter(|_| is_new) {
                desk.out.say(user, welcome.into());
            }
            user_turn::user_wrote(desk.conversations, conversation, content, id);
        });
    }
}

/// Returns true if the message corrects one of the user's own that has been acted on. A correction
/// that makes it something else, such as an answer with a code, is a new message.
fn correct_own_message(desk: &Desk, user: &Address, message: &Message, intent: &Intent) -> bool {
    let (Some(Reference::Corrects(of)), id) = (&message.refers, ConversationId::Chat(user.clone()))
    else {
        return false;
    };
    let was_command = corrections::recent_message(&desk.conversations.get(&id), of)
        .map(|original| original.is_command);
    let (team, text) = match (was_command, intent) {
        (Some(_), Intent::OwnMessage | Intent::Unclear(..)) => (None, message.body.trim()),
        (Some(true), Intent::Command(Command::Human(typed))) => {
            let request = command::person_request(&desk.rules.teams, typed);
            (request.team, request.text)
        }
        (Some(true), Intent::Command(Command::Run(typed))) => (None, *typed),
        _ => return false,
    };
    if desk.people.admit(user) {
        let correction = Correction { of, id: message.id.as_ref(), text, team };
        desk.conversations.update(&id, |conversation| {
            corrections::correct(desk.conversations, conversation, correction)
        });
    }
    true
}

/// From another agent, only queries, answers and withdrawals count. It can never approve.
fn from_agent(desk: &Desk, agent: &Address, message: &Message, said: &FromAgent) {
    if let Some(asked) = &said.query {
        return delegation::accept(desk.conversations, agent, asked);
    } else if let Some(code) = said.withdraws {
        return delegation::withdraw(desk.conversations, agent, code);
    }
    let query = message.names.and_then(|code| desk.queries.get_for(agent, code));
    let Some((query, verdict)) = query
        .zip(said.verdict)
        .filter(|(query, _)| !query.is_for_user() && message.body.len() <= MAX_TEXT)
    else {
        return;
    };
    let typed = ChatText::new(message, &unmarked(&message.body));
    if verdict != Verdict::Unable && query.approval().is_none() {
        let relayed = verdict == Verdict::Relayed && !said.witnesses.is_empty();
        // A person's words have been read once already, by the agent that asked them.
        let read = (!relayed).then(|| {
            shorthand::from_chat(desk.rules, &desk.rules.words, agent, &typed, &query, false)
        });
        let response = read
            .filter(|read| !matches!(read.kind, ResponseKind::Act(_)))
            .unwrap_or_else(|| Response::answer(agent, typed));
        let agent = Some(card::Source { relayed, witnesses: said.witnesses.clone() });
        responses::respond(desk, query, Response { agent, ..response });
    } else if query.is_open() {
        // An agent that is refused needs no reason.
        let _ = actions::pass(
            desk.queries,
            query,
            agent,
            NoteKind::Unable,
            &clip(&typed.text, UNABLE_LENGTH),
        );
    }
}
