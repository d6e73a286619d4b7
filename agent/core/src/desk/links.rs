//! Someone opens the link in a mail, or answers on its page. The token alone says who they are.

use handraise_protocol::card::Decision;
use handraise_protocol::link::{LinkForm, LinkPage, LinkStep};
use handraise_protocol::message::Message;
use handraise_protocol::{Address, Code, Jid, MAX_TEXT, text};

use super::{Desk, messages, parcels, responses};
use crate::intent::mention;
use crate::notice::{self, Text};
use crate::person::addressing::Medium;
use crate::query::response::Action;
use crate::query::{Query, actions, form::Form, links, request};
use crate::view::Served;

/// How much of a query's text fits in a stanza beside its form.
const PAGE_BYTES: usize = 144 * 1024;

/// A wrong token and one that has stopped working get the same error.
pub(super) fn serve(
    desk: &Desk,
    gateway: &Jid,
    code: Code,
    token: &str,
    step: &LinkStep,
) -> Served<LinkPage> {
    let query = desk.queries.get(code).ok_or("item-not-found")?;
    let member = &links::holder_of(desk.queries, &query, token).ok_or("item-not-found")?.clone();
    let render = |text| desk.people.render(member, Medium::Page, text);
    let is_repeated =
        matches!(step, LinkStep::Answer { id, .. } if query.reply_named(member, id).is_some());
    let result = match step {
        _ if is_repeated => Some(Ok(render(notice::link_answered()))),
        _ if !links::may_answer(desk.queries, &query, member) => return Err("item-not-found"),
        LinkStep::Read => None,
        LinkStep::Claim => Some(
            responses::act(desk, query.clone(), member, &Action::Claim, false)
                .map(render)
                .map_err(render),
        ),
        LinkStep::Answer { text, .. } if text.len() > MAX_TEXT => {
            Some(Err(render(notice::too_long())))
        }
        LinkStep::Answer { text, decision: None, .. } if text.trim().is_empty() => {
            Some(Err(render(notice::link_answer_missing())))
        }
        LinkStep::Answer { text, decision: Some(Decision::Approve), .. }
            if !text.trim().is_empty() =>
        {
            Some(Err(render(notice::approval_has_words())))
        }
        LinkStep::Answer { id, text, decision, private } => {
            let message = Message {
                names: Some(code),
                literal: true,
                decision: *decision,
                private: *private,
                ..Message::new(gateway.clone(), id.clone(), text::clean(text).into_owned())
            };
            let (reader, unquoted) = (desk.reader(member), mention::unquote("", false));
            messages::carry_out(desk, &reader, &message, reader.read(&message, &unquoted));
            Some(
                desk.out
                    .take_refusal(gateway)
                    .map_or_else(|| Ok(render(notice::link_answered())), Err),
            )
        }
    };
    let has_answered = matches!((step, &result), (LinkStep::Answer { .. }, Some(Ok(_))));
    let query = desk.queries.get(code).unwrap_or(query);
    let page = LinkPage {
        language: desk.people.language(member, Medium::Page).code().to_owned(),
        title: render(parcels::subject(member, std::slice::from_ref(&query))),
        is_refused: matches!(result, Some(Err(_))),
        told: result.map(|result| result.unwrap_or_else(|reason| reason)),
        ..LinkPage::default()
    };
    if has_answered {
        return Ok(page);
    }
    let texts = request::outside_a_chat(desk.queries, &query, member).into_iter();
    let texts: Vec<Text> = texts.chain([request::audience(desk.queries, &query)]).collect();
    let mut room = PAGE_BYTES;
    let fitted = |text| {
        let text = text::clip(&render(text), room);
        room = room.saturating_sub(text::escaped_size(&text));
        text
    };
    Ok(LinkPage {
        paragraphs: texts.into_iter().map(fitted).collect(),
        form: Some(form(desk, &query, member)),
        ..page
    })
}

fn form(desk: &Desk, query: &Query, member: &Address) -> LinkForm {
    let question = query.question();
    LinkForm {
        is_approval: query.approval().is_some(),
        options: question.options().to_vec(),
        fields: question.form().map(Form::fields).unwrap_or_default(),
        draft: question.draft_to_correct().cloned(),
        takes_private: query.takes_private(desk.rules.has_model()),
        may_claim: query.route().claim.is_none()
            && actions::check(desk.queries, query.clone(), member, &Action::Claim).is_ok(),
    }
}
