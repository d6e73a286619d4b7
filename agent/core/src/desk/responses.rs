//! A person responds to a query. This hands each kind of response to the part that it is for.

use handraise_protocol::Address;
use handraise_protocol::card::{NoteKind, Taken};
use handraise_protocol::message::Message;

use super::Desk;
use crate::conversation::talking;
use crate::intent::Reaction;
use crate::notice;
use crate::person::held_text::ChatText;
use crate::query::actions::{self, Acted};
use crate::query::response::{Action, Response, ResponseKind, SaveRequest};
use crate::query::{Query, answers, approval, lifecycle, saving, user_contact};

pub(super) fn respond(desk: &Desk, query: Query, response: Response) {
    if query.is_erased() {
        return response.decline(desk.queries, notice::was_erased(query.code()));
    } else if let ResponseKind::Act(action) = &response.kind {
        return act_by_message(desk, query, action, &response);
    } else if let ResponseKind::UnusableCommand(reason) = &response.kind {
        return response.decline(desk.queries, reason.clone());
    }
    if !query.is_for_user() {
        desk.people.update(&response.by, |person| person.replied_to(query.code()));
    }
    match response.kind {
        ResponseKind::Talk => talking::expert_wrote(desk.conversations, query, &response),
        _ => answers::take_reply(desk.queries, query, response),
    }
}

/// Carries out an action, whether it came from a chat or from a console.
pub(super) fn act(
    desk: &Desk,
    query: Query,
    by: &Address,
    action: &Action,
    is_from_chat: bool,
) -> Acted {
    let Desk { queries, conversations, .. } = desk;
    let checked = |query| actions::check(queries, query, by, action);
    match action {
        Action::Claim => actions::claim(queries, checked(query)?, by),
        Action::Release => actions::release(queries, checked(query)?, by),
        Action::Pass { note } => actions::pass(queries, checked(query)?, by, NoteKind::Pass, note),
        Action::Transfer { to, note } => actions::transfer(queries, checked(query)?, by, to, note),
        Action::MoreTime(time) => actions::give_more_time(queries, checked(query)?, by, *time),
        Action::FollowUp(text) => talking::follow_up(conversations, checked(query)?, by, text),
        Action::TakeOver => talking::take_over(conversations, checked(query)?, by, is_from_chat),
        Action::HandBack => talking::hand_back(conversations, by),
        Action::Save(request) => saving::save(queries, query, by, request),
    }
}

fn act_by_message(desk: &Desk, query: Query, action: &Action, response: &Response) {
    let (queries, by, code) = (desk.queries, &response.by, query.code());
    let corrects_action = response.corrected(&query).is_none()
        && response
            .corrects
            .as_ref()
            .is_some_and(|id| queries.records.replied_to(by, id) == Some(code));
    let acted = match action {
        Action::Save(_) if response.private => Err(notice::private_is_not_saved()),
        Action::Save(request) => {
            act(desk, answer_first(desk, query.clone(), request, response), by, action, true)
        }
        Action::FollowUp(_) if response.private => Err(notice::follow_up_is_not_private()),
        Action::FollowUp(text) if corrects_action => {
            user_contact::correct_follow_up(queries, query.clone(), by, text)
        }
        _ if corrects_action => Err(notice::already_acted(code)),
        _ => act(
            desk,
            lifecycle::time_out_if_late(queries, query.clone(), response.delayed),
            by,
            action,
            true,
        ),
    };
    match acted {
        Ok(told) => {
            queries.note_message(response, code);
            if desk.people.is_within_limits(by) {
                queries.say_about(&query, by, told);
            }
        }
        Err(reason) => response.decline(queries, reason),
    }
}

/// A request to save may hold the answer itself, which the user then gets too.
fn answer_first(desk: &Desk, query: Query, request: &SaveRequest, response: &Response) -> Query {
    let Some(text) = saving::answer_in(&query, request, response) else { return query };
    let answer = Response { kind: ResponseKind::Answer, text, is_saved: true, ..response.clone() };
    respond(desk, query.clone(), answer);
    desk.queries.get(query.code()).unwrap_or(query)
}

/// A person has changed their reactions to a query (XEP-0444).
pub(super) fn react(
    desk: &Desk,
    by: &Address,
    query: Query,
    reactions: &[String],
    reaction: Reaction,
) {
    let query = answers::keep_reactions(desk.queries, query, by, reactions);
    match reaction {
        Reaction::Respond(response) => respond(desk, query, *response),
        Reaction::TakeVoteBack => _ = approval::take_vote_back(desk.queries, query, by),
        Reaction::Unclear => desk.people.hint(by, notice::reaction_unclear(query.code())),
        Reaction::Nothing => {}
    }
}

/// A person takes back the message with this id (XEP-0424). What has not been acted on is undone,
/// and a user who got an answer is told that it no longer stands.
pub(super) fn take_back(desk: &Desk, by: &Address, id: &str, retraction: &Message) {
    if desk
        .people
        .update(by, |person| person.drop_texts(|held| held.typed.id.as_deref() == Some(id)))
    {
        return desk.people.hint(by, notice::dropped_held());
    }
    let query =
        desk.queries.records.replied_to(by, id).and_then(|code| desk.queries.get_for(by, code));
    match query
        .as_ref()
        .and_then(|query| query.reply_named(by, id))
        .map(|reply| reply.taken)
        .zip(query)
    {
        Some((Taken::Approval, query)) if query.is_open() => {
            _ = approval::take_vote_back(desk.queries, query, by)
        }
        // It is an answer that is corrected to nothing.
        Some((Taken::Answer | Taken::Late | Taken::Addition | Taken::Correction, query)) => {
            let typed = ChatText { corrects: Some(id.to_owned()), ..ChatText::new(retraction, "") };
            respond(desk, query, Response::answer(by, typed));
        }
        _ => desk.people.hint(by, notice::cannot_take_back()),
    }
}
