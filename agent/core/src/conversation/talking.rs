//! An expert gets in touch with the user: by a follow-up question, or by taking over the
//! conversation. In a take-over the model is silent, and afterwards it knows what was said.

use handraise_protocol::{Address, ConversationId, MAX_TEXT, card::Outcome, message::Human};
use jiff::SignedDuration;

use super::conversations::Conversations;
use super::reports::{self, ModelPart};
use super::{Activity, Conversation, asking, calls, model_turn, outcomes, user_turn};
use crate::model::prompt;
use crate::model::transcript::MessageContent;
use crate::notice::{self, Text};
use crate::output::Chat;
use crate::query::actions::Acted;
use crate::query::kind::Question;
use crate::query::response::Response;
use crate::query::waiter::Waiter;
use crate::query::{Origin, Query, lifecycle, user_contact};
use crate::rules::signed;
use crate::rules::team::Team;
use crate::takeover::Takeover;
use crate::text::{quote, unmarked};

/// How long after a query's end its conversation can still be taken over.
const TAKEOVER_AFTERWARDS: SignedDuration = SignedDuration::from_hours(1);

/// Puts the expert's question to the user, as a query like any other.
pub(crate) fn follow_up(cx: &Conversations, query: Query, by: &Address, text: &str) -> Acted {
    let (code, id) = (query.code(), query.conversation().clone());
    if text.is_empty() {
        return Err(notice::follow_up_missing());
    }
    check_follow_up(cx, &query)?;
    cx.update(&id, |conversation| {
        calls::add_experts_words(cx, conversation, by, text);
        let waiter = Waiter::FollowUp { query: code, by: by.clone() };
        let new = asking::question(
            cx,
            conversation,
            &Team::user(),
            Question::new(unmarked(text)),
            waiter,
        );
        let follow_up = cx.queries.new_code();
        user_contact::follow_up_asked(cx.queries, query, by, text, follow_up, new.deadline);
        asking::ask_with_code(cx, conversation, follow_up, new);
    });
    Ok(notice::you_followed_up(code))
}

pub(crate) fn check_follow_up(cx: &Conversations, query: &Query) -> Result<(), Text> {
    let Origin { conversation: id, user, via, .. } = query.origin();
    let is_in_reach = cx.access.may_write_to(user, via) && cx.takeovers.of(id).is_none();
    is_in_reach.then_some(()).ok_or_else(|| notice::user_out_of_reach(query.code()))
}

/// Passes on a message that comes straight after the user's reply to a follow-up, since people
/// often reply in several. Returns whether it did.
pub(super) fn add_to_reply(cx: &Conversations, conversation: &Conversation, words: &str) -> bool {
    let mut open = cx.open_queries(conversation).into_iter();
    let replied_to = open.find(|query| user_contact::was_just_replied_to(query, cx.now));
    replied_to.is_some_and(|query| user_contact::user_added(cx.queries, query, words))
}

fn idle_time(cx: &Conversations) -> SignedDuration {
    signed(cx.rules.takeover_idle)
}

pub(crate) fn check_take_over(cx: &Conversations, query: &Query, by: &Address) -> Result<(), Text> {
    let (code, Origin { conversation: id, user, via, .. }) = (query.code(), query.origin());
    let is_stale = query.end().is_some_and(|end| {
        cx.now.duration_since(end.at) > TAKEOVER_AFTERWARDS
            || matches!(end.outcome, Outcome::Withdrawn { .. })
    });
    Err(match cx.takeovers.of(id) {
        _ if is_stale => notice::has_ended(code),
        _ if !via.is_empty() => notice::not_their_chat(code),
        _ if user == by => notice::user_out_of_reach(code),
        Some(other) => notice::already_taken_over(other.expert()),
        None if cx.takeovers.by(by).is_some() => notice::hand_back_first(),
        None => return Ok(()),
    })
}

pub(crate) fn take_over(
    cx: &Conversations,
    query: Query,
    by: &Address,
    is_from_chat: bool,
) -> Acted {
    check_take_over(cx, &query, by)?;
    let (code, Origin { conversation: id, user, .. }) = (query.code(), query.origin().clone());
    let (until, joined) = (cx.now + idle_time(cx), notice::joined(by, query.team_of(by)));
    cx.update(&id, |conversation| {
        cx.takeovers.begin(Takeover::new(
            by,
            code,
            &id,
            conversation.transcript.end,
            until,
            is_from_chat,
        ));
        user_contact::taken_over(cx.queries, query, by, until);
        outcomes::take_news(cx, conversation);
        cx.set_activity(conversation, Activity::Idle);
        reports::tell_all(cx, conversation, Vec::new(), ModelPart::later_if_any(cx.rules));
        cx.out.say(&user, joined);
    });
    Ok(notice::you_took_over(&user, code, notice::span(idle_time(cx))))
}

/// The expert writes to the user.
pub(crate) fn expert_wrote(cx: &Conversations, query: Query, line: &Response) {
    let (by, until) = (&line.by, cx.now + idle_time(cx));
    if cx.takeovers.expert_for(query.code()).as_ref() != Some(by) {
        return line.decline(cx.queries, notice::talk_has_ended());
    } else if line.private {
        return line.decline(cx.queries, notice::talk_is_not_private());
    } else if line.is_from_chat() && !cx.people.is_within_limits(by) {
        // Two bots could otherwise talk through the agent for ever.
        return;
    }
    cx.takeovers.expert_wrote(by, line.is_from_chat(), until);
    cx.update(query.conversation(), |conversation| {
        (conversation.turn.is_unanswered, conversation.active_at) = (false, Some(cx.now));
        calls::add_experts_words(cx, conversation, by, &line.text);
    });
    let humans = vec![Human { query: query.code(), by: by.clone(), late: false }];
    cx.out.chat(Chat {
        humans,
        ..Chat::new(query.user(), notice::expert_says(by, quote(&line.text)))
    });
    match line.is_from_chat() {
        true => cx.queries.say_about(&query, by, notice::sent_to(query.user())),
        false => line.accept(cx.queries),
    }
    user_contact::takeover_went_on(cx.queries, query, until);
}

/// The user writes to the expert.
pub(super) fn user_wrote(
    cx: &Conversations,
    conversation: &mut Conversation,
    takeover: &Takeover,
    content: MessageContent,
) {
    let (expert, words) = (takeover.expert(), quote(&content.text()));
    user_turn::add(cx, conversation, content);
    let Some(query) = cx.queries.get(takeover.query()) else { return };
    if takeover.is_in_chat() || !cx.people.read(expert, |expert| expert.has_console(cx.now)) {
        cx.queries.say_about(
            &query,
            expert,
            notice::user_says(&conversation.user, query.code(), words),
        );
    }
    user_contact::user_talked(cx.queries, query, expert, takeover.until());
}

pub(crate) fn hand_back(cx: &Conversations, expert: &Address) -> Acted {
    let takeover = cx.takeovers.by(expert).ok_or_else(notice::nothing_taken_over)?;
    cx.update(takeover.conversation(), |conversation| {
        end_takeover(cx, conversation, true);
        Ok(notice::you_handed_back(&conversation.user))
    })
}

/// Ends a take-over that its expert did not end, and tells them why.
pub(crate) fn break_off(cx: &Conversations, conversation: &mut Conversation, why: Text) {
    let Some(takeover) = cx.takeovers.of(&conversation.id) else { return };
    cx.people.update(takeover.expert(), |expert| expert.lose_takeover(takeover.query()));
    cx.out.say(takeover.expert(), why);
    end_takeover(cx, conversation, false);
}

/// Whether what was said in the take-over is the query's answer, once its expert hands back.
pub(crate) fn is_answered_by(query: &Query, takeover: &Takeover) -> bool {
    query.is_open() && takeover.has_spoken() && matches!(query.waiter(), Waiter::Call(_))
}

/// Only an expert who hands back has finished. After any other end, the query goes on.
fn end_takeover(cx: &Conversations, conversation: &mut Conversation, has_finished: bool) {
    let Some(takeover) = cx.takeovers.end(&conversation.id) else { return };
    let (expert, code) = (takeover.expert(), takeover.query());
    cx.out.say(&conversation.user, notice::left(expert));
    cx.people.free(expert);
    lifecycle::share_transcript(cx.queries, code, conversation.transcript.end);
    let Some(query) = cx.queries.get(code) else { return };
    match query.waiter().clone() {
        Waiter::Call(call) if has_finished && is_answered_by(&query, &takeover) => {
            user_contact::answered_in_takeover(cx.queries, query, expert);
            outcomes::close(cx, conversation, code);
            conversation.last_expert = Some(expert.clone());
            calls::add_result(
                cx,
                conversation,
                &call,
                cx.rules.without_hidden_names(prompt::talked(expert)),
            );
        }
        _ => {
            // With no model, what the user wrote meanwhile would otherwise become a second query.
            let has_words = query.is_open()
                && !cx.rules.has_model()
                && std::mem::take(&mut conversation.turn.is_unanswered);
            user_contact::handed_back(
                cx.queries,
                query,
                expert,
                has_words.then_some(&conversation.turn.words),
            );
            outcomes::take_news(cx, conversation);
        }
    }
    if conversation.turn.is_unanswered {
        model_turn::think(cx, conversation);
    }
}

/// A reviewer corrects what the model has said. The user is told, and the model knows it from then on.
pub(crate) fn correct(cx: &Conversations, user: &Address, by: &Address, text: &str) -> Acted {
    if text.is_empty() {
        return Err(notice::link_answer_missing());
    } else if text.len() > MAX_TEXT {
        return Err(notice::too_long());
    } else if !cx.access.may_chat(user) {
        return Err(notice::user_has_no_access());
    }
    cx.update(&ConversationId::Chat(user.clone()), |conversation| {
        calls::add_experts_words(cx, conversation, by, text)
    });
    cx.out.say(user, notice::reviewer_corrects(by, quote(text)));
    Ok(notice::done())
}
