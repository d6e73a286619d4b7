//! What comes of a text that a screen has caught. The runtime tests a user's words before each call of
//! the model, and the model's after it, so a crash only has them tested again.

use handraise_protocol::card::Relay;
use handraise_protocol::{Address, MAX_TEXT, text::clip};

use super::conversations::{ConversationRecords, Conversations};
use super::reports::{self, ModelPart};
use super::{Activity, Conversation, asking, model_turn, user_turn};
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
    pub text: String,
    /// The position in the transcript up to which it goes.
    pub until: u64,
}

pub(super) fn unscreened(
    rules: &Rules,
    records: &(impl ConversationRecords + ?Sized),
    conversation: &Conversation,
) -> Unscreened {
    let until = conversation.transcript.end;
    let entries = match rules.screens.iter().any(|screen| screen.stops(Side::User)) {
        true => records.entries(&conversation.id, first_unscreened(conversation)..until),
        false => Vec::new(),
    };
    let texts: Vec<_> = entries.iter().filter_map(users_text).collect();
    Unscreened { user: conversation.user.clone(), text: texts.join("\n"), until }
}

fn first_unscreened(conversation: &Conversation) -> u64 {
    conversation.screened_until.max(conversation.transcript.shown_from())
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

/// Keeps the user's words from the model for good. People can still read them.
pub(super) fn withhold(
    cx: &Conversations,
    conversation: &mut Conversation,
    catch: &Catch,
    until: u64,
) {
    let mut texts = Vec::new();
    for position in first_unscreened(conversation)..until {
        let entry = cx.records.entries(&conversation.id, position..position + 1).pop();
        let Some(text) = entry.as_ref().and_then(users_text) else { continue };
        let withheld = MessageContent(vec![ContentPart::Withheld(text.clone())]);
        cx.replace(conversation, position, Entry::User(withheld));
        texts.push(text);
    }
    (conversation.screened_until, conversation.model.activity) = (until, Activity::Idle);
    conversation.turn.is_unanswered = false;
    reports::tell_all(cx, conversation, Vec::new(), ModelPart::None);
    match verdict(cx.rules, catch) {
        Ok(guard) if asking::has_room(cx, conversation) => {
            let question = Question {
                draft: Some(clip(&texts.join("\n"), MAX_TEXT - 1024)),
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
    conversation.turn.words.clear();
}

/// The model gets the user's words as they were approved, and no screen looks at them again.
pub(super) fn review_ended(cx: &Conversations, conversation: &mut Conversation, query: &Query) {
    let Some(text) = query.approved_draft() else { return };
    let is_all_screened = unscreened(cx.rules, cx.records, conversation).text.is_empty();
    user_turn::add(cx, conversation, text.into());
    if is_all_screened {
        conversation.screened_until = conversation.transcript.end;
    }
    model_turn::think(cx, conversation);
}
