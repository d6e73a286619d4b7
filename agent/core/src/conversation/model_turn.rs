//! The model's turns. It is called when there is something new for it, and its reply is acted on.

use handraise_languages::Language;
use handraise_protocol::{BareJid, ConversationId, text::clip};
use jiff::SignedDuration;

use super::conversations::{ConversationRecords, Conversations};
use super::reports::{self, ModelPart};
use super::screening::{self, Unscreened};
use super::{
    Activity, Conversation, calls, cancelling, forwarding, images, reading, replying, reuse,
    summary,
};
use crate::model::context::ModelContext;
use crate::model::transcript::{Call, Ending, Entry, Turn};
use crate::model::{prompt, tools};
use crate::notice::{self, Text};
use crate::person::addressing::{self, Medium};
use crate::person::{Person, people::PersonRecords};
use crate::rules::Rules;
use crate::rules::screen::{self, Side};
use crate::text::{is_name, unmarked};

/// How long a result waits for the others of its turn, so that one reply can cover them all.
const COLLECTING_TIME: SignedDuration = SignedDuration::from_secs(2);
/// How often the model may call tools before the user writes again.
pub const MAX_ROUNDS: u32 = 8;
/// Calls past this many in one turn do not run.
const MAX_CALLS: usize = 32;
const BUDGET_PERIOD: SignedDuration = SignedDuration::from_hours(24);

/// All that the runtime needs to call the model for a conversation.
pub struct ModelRequest {
    pub generation: u64,
    pub context: ModelContext,
    pub unscreened: Unscreened,
    /// A turn that is made for the model, and that stands for its reply to this request.
    pub opening_turn: Option<Turn>,
    /// The person who waits for it, and may be shown that it takes time.
    pub awaited_by: Option<(BareJid, Language)>,
}

/// The call of the model that a conversation needs now, if it needs one. The model's context is
/// assembled here, from the summary and the newest entries.
pub fn model_request(
    rules: &Rules,
    records: &(impl ConversationRecords + PersonRecords),
    id: &ConversationId,
) -> Option<ModelRequest> {
    let conversation =
        records.conversation(id).filter(|own| own.model.activity == Activity::Thinking)?;
    if conversation.images.model_waits_until.is_some() {
        return None;
    }
    let opening_turn = reading::opening_turn(rules, &conversation);
    let (bytes, transcript) = (rules.window_bytes?, &conversation.transcript);
    let summary = transcript.summary.clone().map(|(_, text)| Entry::summary(text));
    let unscreened = screening::unscreened(rules, records, &conversation);
    let person = conversation.is_with_one_user(rules).then(|| {
        records.person(&conversation.user).unwrap_or_else(|| Person::new(conversation.user.clone()))
    });
    let notes = person.iter().flat_map(Person::notes).filter(|_| rules.remembers);
    let notes: String = notes.rev().map(|note| format!("- {}\n", note.text)).collect();
    let notes = (!notes.is_empty()).then(|| Entry::notes(clip(&notes, bytes / 8)));
    let recalled: Vec<_> = summary.into_iter().chain(notes).collect();
    let room = bytes.saturating_sub(recalled.iter().map(|entry| entry.size(bytes)).sum());
    let offers: Vec<_> =
        conversation.reuse.open_offers().map(|offer| offer.call.as_str()).collect();
    let entries =
        recalled.into_iter().chain(records.newest_entries(id, transcript.shown_from(), room));
    let context = ModelContext {
        entries: entries.map(|entry| entry.without_offer(&offers)).collect(),
        has_offers: !offers.is_empty(),
        words: conversation.turn.words,
        bytes,
        images: Vec::new(),
    };
    let context = images::add_to_context(context, rules, records, (id, &conversation.images));
    let awaited_by = person.and_then(|person| {
        Some((
            person.jid().account()?.clone(),
            addressing::language_of(&person, rules, Medium::Chat),
        ))
    });
    Some(ModelRequest {
        generation: conversation.model.generation,
        context,
        unscreened,
        opening_turn,
        awaited_by,
    })
}

/// Has the model called, or does without it if there is none.
pub(super) fn think(cx: &Conversations, conversation: &mut Conversation) {
    if cx.is_taken_over(conversation) {
        return;
    }
    conversation.model.unseen_result = None;
    if conversation.delegation.as_ref().is_some_and(|delegation| delegation.is_withdrawn) {
        conversation.model.activity = Activity::Idle;
    } else if !cx.rules.has_model() {
        forwarding::do_without_model(cx, conversation, notice::no_model());
    } else if is_over_budget(cx, conversation) {
        cx.set_activity(conversation, Activity::Idle);
        forwarding::do_without_model(cx, conversation, notice::over_budget());
    } else {
        conversation.model.generation += 1;
        cx.set_activity(conversation, Activity::Thinking);
    }
}

/// Anyone can be a visitor, so only visitors lose the model when the day's tokens are used up.
fn is_over_budget(cx: &Conversations, conversation: &Conversation) -> bool {
    let chat = cx.rules.web_chat().filter(|_| conversation.id.peer().is_in_web_chat());
    chat.is_some_and(|chat| cx.records.tokens_since(cx.now - BUDGET_PERIOD) >= chat.tokens_per_day)
}

/// Has the model go on from new results, at once or when the rest of their turn is in.
pub(super) fn go_on_from_results(cx: &Conversations, conversation: &mut Conversation) {
    let Some(turn) = conversation.model.unseen_result.filter(|_| !cx.is_taken_over(conversation))
    else {
        return;
    };
    let has_siblings = conversation.model.pending_calls.iter().any(|(_, own)| *own == turn);
    // A tool ends soon, and a reply now would come between the user and what they are being asked.
    let should_wait = conversation.tool_runs.iter().any(|run| run.caller.turn() == Some(turn))
        || conversation.untold.tool_results.is_empty()
            && conversation.open.iter().any(|open| open.is_for_user);
    match conversation.model.activity {
        Activity::Idle | Activity::CollectingResults { .. }
            if has_siblings && should_wait && conversation.untold.reports.is_empty() => {}
        Activity::Idle if has_siblings => {
            conversation.model.activity =
                Activity::CollectingResults { until: cx.now + COLLECTING_TIME };
        }
        Activity::CollectingResults { .. } if has_siblings => {}
        _ => think(cx, conversation),
    }
}

/// A call of the model has ended. With no turn, it has failed for good.
pub(crate) fn model_replied(
    cx: &Conversations,
    id: &ConversationId,
    generation: u64,
    turn: Option<Turn>,
) {
    cx.update(id, |conversation| {
        if conversation.model.activity != Activity::Thinking
            || conversation.model.generation != generation
        {
            return;
        }
        conversation.active_at = Some(cx.now);
        if let Some(Turn { catch: Some(catch), screened_until, .. }) = &turn
            && catch.side == Side::User
        {
            return screening::withhold(cx, conversation, catch, *screened_until - 1);
        }
        match turn.ok_or_else(notice::model_failed).and_then(|turn| check(cx, conversation, turn)) {
            Ok(turn) => take_turn(cx, conversation, turn),
            Err(why) => forwarding::do_without_model(cx, conversation, why),
        }
    });
}

/// Fails with what to tell the user, if this turn cannot be taken.
fn check(cx: &Conversations, conversation: &Conversation, turn: Turn) -> Result<Turn, Text> {
    match turn.ending {
        Ending::Declined => Err(notice::model_declined()),
        Ending::Cut if turn.is_empty() => Err(notice::reply_cut()),
        _ if turn.is_empty() => Err(notice::model_failed()),
        _ if turn.calls.is_empty() || has_rounds_left(conversation) => Ok(turn),
        _ => {
            let tool = turn
                .calls
                .iter()
                .map(|call| call.name.as_str())
                .find(|name| is_name(name))
                .unwrap_or("unknown");
            tracing::warn!(
                "the model of {} is in a loop, and was stopped: after {MAX_ROUNDS} rounds of tool calls \
                 with no word from the user, it called {tool}. Check what its tools return, and the prompt.",
                cx.rules.jid
            );
            Err(notice::model_looped())
        }
    }
}

pub(super) fn has_rounds_left(conversation: &Conversation) -> bool {
    conversation.turn.rounds < MAX_ROUNDS
}

fn take_turn(cx: &Conversations, conversation: &mut Conversation, mut turn: Turn) {
    let (made, is_cut) = (turn.calls.len(), turn.ending == Ending::Cut);
    conversation.model.activity = Activity::Idle;
    if cx.rules.may_stop(Side::User) {
        conversation.screened_until = conversation.screened_until.max(turn.screened_until);
    }
    turn.text = screen::redacted(&cx.rules.screens, Side::Reply, &turn.text).unwrap_or(turn.text);
    let catch = turn.catch.take();
    // A search changes nothing, so the model can still reply as if it had not acted.
    let searches = std::mem::take(&mut turn.searches);
    let only_searches = made > 0 && searches.len() == made;
    if !only_searches && catch.is_none() {
        conversation.untold.tool_results.clear();
    }
    if conversation.turn.rounds == 0 {
        conversation.reading.start_turn();
    }
    summary::summarise_if_long(cx, conversation, turn.window_bytes);
    if made == 0 {
        reuse::disclose_offers(cx, conversation);
    } else {
        conversation.turn.rounds += 1;
        conversation.turn.recent.iter_mut().for_each(|message| message.has_acted |= !only_searches);
        if conversation.reuse.open_offers().next().is_some() {
            // It may draw on saved answers that the user is never told of.
            turn.text.clear();
        }
    }
    // The first call past the limit stays, so that its result can tell the model of the limit.
    turn.calls.truncate(MAX_CALLS + 1);
    let mut text = unmarked(&turn.text);
    if is_cut && made == 0 {
        text = format!("{text}\n\n{}", cx.render_for_user(conversation, notice::reply_cut()));
    }
    let register =
        |call: &mut Call| (call.arguments.clone(), calls::register(cx, conversation, call, true));
    let mut registered: Vec<_> = turn.calls.iter_mut().map(register).collect();
    let entry = conversation.transcript.end;
    cx.append(conversation, Entry::Model(turn));
    replying::reply(cx, conversation, &text, made == 0, Some(entry), catch.as_ref());
    for (_, call) in registered.split_off(made.min(MAX_CALLS)) {
        calls::add_result(cx, conversation, &call, prompt::too_many_calls(made, MAX_CALLS));
    }
    let (mut faults, mut repeats) = (0, 0);
    for (arguments, call) in registered {
        // Arguments that were cut short may still parse, and mean something else.
        let result = match is_cut {
            true => Err(prompt::CALL_CUT.to_owned()),
            false if catch.is_some() && call.tool == tools::REMEMBER => {
                Err(prompt::NOTE_SCREENED.to_owned())
            }
            false => calls::make(cx, conversation, &call, &arguments, &text, &searches),
        };
        if let Err(fault) = result {
            (faults, repeats) = (faults + 1, repeats + usize::from(fault == prompt::ALREADY_ASKED));
            calls::add_result(cx, conversation, &call, fault);
        }
    }
    if made > 0 && repeats == made && conversation.turn.rounds > 1 {
        // It only asks again for what is already waiting, and a small model would do so for ever.
        conversation.turn.is_unanswered = false;
        let status = Vec::from_iter(
            conversation.delegation.is_none().then(|| cancelling::status(cx, conversation)),
        );
        reports::tell_all(cx, conversation, status.concat(), ModelPart::Later);
    } else if faults > 0 {
        think(cx, conversation);
    } else if made == 0 && conversation.turn.wants_person {
        // The model's turn came between the menu of teams and the user's choice.
        forwarding::hand_to_people(cx, conversation);
    }
}
