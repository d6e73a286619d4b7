//! What comes of a text that a screen has caught. The runtime tests a user's words before each call of
//! the model, and the model's after it, so a crash only has them tested again.

use handraise_protocol::card::Relay;
use handraise_protocol::{Address, MAX_TEXT, text::clip};

use super::conversations::{ConversationRecords, Conversations};
use super::{Activity, Conversation, asking, model_turn, reports, user_turn};
use crate::model::transcript::{ContentPart, Entry, MessageContent};
use crate::notice::{self, Text};
use crate::query::approval::ApprovalSubject;
use crate::query::{Query, kind::Question, lifecycle::NewQuery, waiter::Waiter};
use crate::rules::screen::{Action, Catch, Side};
use crate::rules::{Rules, guard::Guard};

/// What a user has written since the screens last passed their words.
#[derive(Clone, Debug)]
pub struct Unscreened {
    pub user: Address,
    /// Each message with its position in the transcript, the oldest first.
    pub texts: Vec<(u64, String)>,
    /// The position up to which they go.
    pub until: u64,
}

pub(super) fn unscreened(
    rules: &Rules,
    records: &(impl ConversationRecords + ?Sized),
    conversation: &Conversation,
) -> Unscreened {
    let until = conversation.transcript.end;
    let from = match rules.may_stop(Side::User) {
        true => conversation.screened_until.max(conversation.transcript.shown_from()),
        false => until,
    };
    let text_at =
        |at: u64| Some((at, users_text(&records.entries(&conversation.id, at..at + 1).pop()?)?));
    let texts = (from..until).filter_map(text_at).collect();
    Unscreened { user: conversation.user.clone(), texts, until }
}

fn users_text(entry: &Entry) -> Option<String> {
    match entry {
        Entry::User(content) if content.withheld().is_none() => Some(content.text().into_owned()),
        _ => None,
    }
}

/// Who is asked about the text, or else what the user is told of its block.
pub(super) fn verdict<'r>(rules: &'r Rules, catch: &Catch) -> Result<&'r Guard, Text> {
    let screen = rules.screens.iter().find(|screen| screen.name == catch.screen);
    let holds = screen.filter(|screen| catch.has_failed || screen.action == Action::Review);
    holds.and_then(|screen| screen.guard.as_ref()).ok_or_else(|| {
        let own = screen.and_then(|screen| screen.message.as_ref()).filter(|_| !catch.has_failed);
        own.map(|text| Text::Name(text.clone())).unwrap_or_else(match catch.side {
            Side::User => notice::message_blocked,
            Side::Reply => notice::reply_blocked,
        })
    })
}

/// The line that tells an approver why they are asked.
pub(super) fn reason(rules: &Rules, Catch { screen, has_failed, .. }: &Catch) -> String {
    rules.render(&if *has_failed {
        notice::screen_failed(screen)
    } else {
        notice::screen_caught(screen)
    })
}

/// Keeps the message at this position from the model for good. People can still read it. The
/// messages before it have passed, and those after it have yet to be tested.
pub(super) fn withhold(
    cx: &Conversations,
    conversation: &mut Conversation,
    catch: &Catch,
    at: u64,
) {
    let entry = cx.records.entries(&conversation.id, at..at + 1).pop();
    conversation.screened_until = at + 1;
    let Some(text) = entry.as_ref().and_then(users_text) else {
        return model_turn::think(cx, conversation);
    };
    let withheld = MessageContent(vec![ContentPart::Withheld(text.clone())]);
    cx.replace(conversation, at, Entry::User(withheld));
    let turn = &mut conversation.turn;
    let awaits_reply =
        at + 1 == conversation.transcript.end || turn.is_unanswered && turn.words.contains(&text);
    turn.words = turn.words.replace(&text, "").trim().to_owned();
    // Words for a person, or from before the screen was set up, have had their response.
    if awaits_reply {
        stop(cx, conversation, catch, &text);
    }
    if awaits_reply && unscreened(cx.rules, cx.records, conversation).texts.is_empty() {
        (conversation.model.activity, conversation.turn.is_unanswered) = (Activity::Idle, false);
    } else {
        model_turn::think(cx, conversation);
    }
}

/// Asks a team about the message, or tells the user that it is blocked.
fn stop(cx: &Conversations, conversation: &mut Conversation, catch: &Catch, text: &str) {
    reports::tell_without_model(cx, conversation, None);
    match verdict(cx.rules, catch) {
        Ok(guard) if asking::has_room(cx, conversation) => {
            let question = Question {
                draft: Some(clip(text, MAX_TEXT - 1024)),
                context: Some(reason(cx.rules, catch)),
                ..Question::new(cx.rules.render(&notice::pass_message()))
            };
            let (subject, waiter) = (ApprovalSubject::Draft, Waiter::Message);
            let review = asking::approval(cx, conversation, guard, question, subject, waiter);
            asking::ask(cx, conversation, NewQuery { relay: Relay::Quote, ..review });
        }
        Ok(_) => {}
        Err(told) => cx.tell_user(conversation, told),
    }
}

/// The model gets the user's words as they were approved, and no screen looks at them again.
pub(super) fn review_ended(cx: &Conversations, conversation: &mut Conversation, query: &Query) {
    let Some(text) = query.approved_draft() else { return };
    let is_all_screened = unscreened(cx.rules, cx.records, conversation).texts.is_empty();
    user_turn::add(cx, conversation, text.into());
    if is_all_screened {
        conversation.screened_until = conversation.transcript.end;
    }
    model_turn::think(cx, conversation);
}
