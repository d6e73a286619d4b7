//! A visitor does something in web chat. From there on they are a user like any other, except that
//! what they are told is kept for their page to read.

use std::collections::BTreeSet;

use base64::{Engine, engine::general_purpose::STANDARD};
use handraise_protocol::card::Decision;
use handraise_protocol::message::Message;
use handraise_protocol::text::clean;
use handraise_protocol::web_chat::{MAX_ID, MAX_IMAGE, MAX_MESSAGE, Said, Visit};
use handraise_protocol::{Address, Code, ConversationId, Jid, console};

use super::records::ReceivedMessage;
use super::{Desk, commands, erasing, messages};
use crate::conversation::images;
use crate::image::Image;
use crate::intent::command::Command;
use crate::notice::{self, Text};
use crate::output::Outbound;
use crate::person::addressing::Medium;
use crate::person::channels;
use crate::person::membership;
use crate::view::{Served, web_chat};

pub(super) fn serve(
    desk: &Desk,
    gateway: &Jid,
    visitor: &Address,
    visit: &Visit,
    language: Option<&str>,
) -> Served<console::Response> {
    if !(visitor.is_in_web_chat() && desk.access.may_chat(visitor)) {
        return Err("forbidden");
    }
    let id = visit.id().unwrap_or_default();
    if let Some(tag) = language.filter(|_| !id.is_empty()) {
        desk.people.speaks(visitor, Medium::Page, tag);
    }
    let received =
        ReceivedMessage { sender: visitor.clone(), id: id.to_owned(), body: String::new() };
    let acted = match visit {
        Visit::Read { after } => return Ok(web_chat::update(&desk.viewer(visitor), *after).into()),
        Visit::Image { image } => return Ok(web_chat::image(&desk.viewer(visitor), *image)?.into()),
        _ if id.is_empty() || id.len() > MAX_ID => return Err("bad-request"),
        _ if desk.records.has_received(&received) => return Ok(acted(desk, visitor, Ok(()))),
        Visit::Say { text, answers, decision, .. } => say(
            desk,
            visitor,
            Message::new(gateway.clone(), id.to_owned(), text.clone()),
            *answers,
            *decision,
        ),
        Visit::SendImage { base64, .. } => send_image(desk, visitor, id, base64),
        Visit::AskForPerson { .. } => {
            echo(
                desk,
                visitor,
                id,
                desk.people.render(visitor, Medium::Chat, notice::wants_a_person()),
                None,
            );
            commands::run(desk, visitor, Command::Human(""), None);
            Ok(())
        }
        Visit::LeaveAddress { address, .. } => {
            channels::leave_address(desk.people, visitor, address.trim())
        }
        Visit::ConfirmAddress { code, .. } => channels::confirm_address(desk.people, visitor, code),
        Visit::Rate { reply, is_helpful, .. } => {
            messages::rate(desk, visitor, *reply, Some(*is_helpful));
            Ok(())
        }
        Visit::Erase { .. } => {
            erasing::forget(desk, visitor).then_some(()).ok_or_else(notice::cannot_forget_yet)
        }
    };
    desk.changes.borrow_mut().received = acted.is_ok().then_some(received);
    Ok(self::acted(desk, visitor, acted))
}

fn acted(desk: &Desk, visitor: &Address, result: Result<(), Text>) -> console::Response {
    let told = result.err().map(|reason| desk.people.render(visitor, Medium::Chat, reason));
    console::Acted { done: told.is_none(), told: told.unwrap_or_default() }.into()
}

fn echo(desk: &Desk, visitor: &Address, id: &str, text: String, image: Option<u64>) {
    let said = Said::Visitor { id: id.to_owned(), text, image };
    desk.out.send(Outbound::Echo { visitor: visitor.clone(), said });
}

fn say(
    desk: &Desk,
    visitor: &Address,
    message: Message,
    answers: Option<Code>,
    decision: Option<Decision>,
) -> Result<(), Text> {
    if message.body.len() > MAX_MESSAGE {
        return Err(notice::visitor_too_long());
    }
    let text = clean(message.body.trim()).into_owned();
    let text = messages::redacted(desk, visitor, &text).unwrap_or(text);
    if text.is_empty() {
        return Ok(());
    }
    echo(desk, visitor, message.id.as_deref().unwrap_or_default(), text.clone(), None);
    // A button's label is shown in the chat, and is no reason for its decision.
    let decision = decision.filter(|_| answers.is_some());
    let body = decision.map_or(text, |decision| decision.as_str().to_owned());
    messages::take(desk, visitor, &Message { body, names: answers, decision, ..message });
    Ok(())
}

fn send_image(desk: &Desk, visitor: &Address, id: &str, base64: &str) -> Result<(), Text> {
    let bytes = STANDARD.decode(base64).ok().filter(|bytes| bytes.len() <= MAX_IMAGE);
    let image = Image::read(bytes.unwrap_or_default());
    let image = image.map_err(|why| notice::visitor_image_refused(why.to_string()))?;
    if desk.people.admit(visitor) {
        let kept =
            desk.conversations.update(&ConversationId::Chat(visitor.clone()), |conversation| {
                images::user_sent(desk.conversations, conversation, image)
            });
        echo(desk, visitor, id, String::new(), Some(kept));
    }
    Ok(())
}

/// Tells the gateways of each chat that this event has changed.
pub(super) fn tell_gateways(desk: &Desk) {
    if desk.rules.web_chat().is_none() {
        return;
    }
    let changed = [desk.conversations.changed(), desk.queries.changed_conversations()].concat();
    let changed = changed.iter().map(ConversationId::peer).filter(|peer| peer.is_in_web_chat());
    for visitor in changed.cloned().chain(desk.out.visitors()).collect::<BTreeSet<_>>() {
        let (status, gateways) =
            (web_chat::status(&desk.viewer(&visitor)), membership::gateways(desk.people));
        desk.out.send(Outbound::ChatStatus { visitor, status, gateways });
    }
}
