//! The model's turns: it is called when there is news, and what it replies is acted on.

use jiff::SignedDuration;
use serde_json::{Map, Value};

use super::{Desk, Effect};
use crate::{
    conversation::{Activity, Conversation, Key, ModelCall},
    notice, prompt,
    team::Team,
    transcript::{Call, Ending, Entry, Source, Turn},
};

/// How long a result waits for the others of its turn, so that one reply can cover them all.
const GATHERING: SignedDuration = SignedDuration::from_secs(2);
/// How much of a call's arguments is kept to remind the model of it.
const REMINDER: usize = 512;
/// How often the model may call tools before the user writes again.
const MAX_ROUNDS: u32 = 8;
/// Calls past this many in one turn do not run.
const MAX_CALLS: usize = 32;

impl Desk<'_> {
    pub(super) fn user_wrote(&mut self, conversation: &mut Conversation, text: &str) {
        if let Some(takeover) = conversation.takeover.clone() {
            return self.talk_back(conversation, &takeover, text);
        }
        if conversation.activity == Activity::PickingTeam && self.pick_team(conversation, text) {
            return;
        }
        conversation.active_at = Some(self.now);
        conversation.add_words(text);
        self.append(conversation, Entry::User(text.to_owned()));
        self.think(conversation);
    }

    pub(super) fn think(&mut self, conversation: &mut Conversation) {
        if conversation.takeover.is_some() {
            return;
        }
        conversation.news = None;
        if conversation.errand.as_ref().is_some_and(|errand| errand.is_withdrawn) {
            conversation.activity = Activity::Idle;
            return;
        }
        if !self.has_model() {
            return self.do_without_model(conversation, notice::no_model());
        }
        conversation.activity = Activity::Thinking;
        conversation.generation += 1;
        self.effects.push(Effect::Rethink(conversation.key.clone()));
    }

    /// Has the model go on from new results, at once or when the rest of their turn is in.
    pub(super) fn carry_on(&mut self, conversation: &mut Conversation) {
        let Some(turn) = conversation.news.filter(|_| conversation.takeover.is_none()) else {
            return;
        };
        let has_siblings = conversation.calls.iter().any(|(_, own)| *own == turn);
        // A tool ends soon, and a reply now would come between the user and what they are asked.
        let is_near = conversation.jobs.iter().any(|job| job.caller.turn() == Some(turn))
            || conversation.ran.is_empty() && conversation.open.iter().any(|open| open.own);
        match conversation.activity {
            Activity::Idle | Activity::Gathering { .. }
                if has_siblings && is_near && conversation.reports.is_empty() => {}
            Activity::Idle if has_siblings => {
                conversation.activity = Activity::Gathering { until: self.now + GATHERING };
            }
            Activity::Gathering { .. } if has_siblings => {}
            _ => self.think(conversation),
        }
    }

    pub(super) fn thought(&mut self, key: &Key, generation: u64, turn: Option<Turn>) {
        self.with_conversation(key, |desk, conversation| {
            if conversation.activity != Activity::Thinking || conversation.generation != generation
            {
                return;
            }
            conversation.active_at = Some(desk.now);
            let Some(turn) = turn else {
                return desk.do_without_model(conversation, notice::model_failed());
            };
            match desk.why_unusable(conversation, &turn) {
                None => desk.take_turn(conversation, turn),
                Some(why) => desk.do_without_model(conversation, why),
            }
        });
    }

    /// What to tell the user, if this turn cannot be taken.
    fn why_unusable(&self, conversation: &Conversation, turn: &Turn) -> Option<String> {
        if turn.ending == Ending::Declined {
            return Some(notice::model_declined());
        }
        if turn.calls.is_empty() {
            let why =
                if turn.ending == Ending::Cut { notice::reply_cut } else { notice::model_failed };
            return notice::unmarked(&turn.text).is_empty().then(why);
        }
        (!self.has_rounds_left(conversation)).then(|| {
            let mut names = turn.calls.iter().map(|call| call.name.as_str());
            let tool = names.find(|name| Team::is_tool_name(name)).unwrap_or("unknown");
            tracing::warn!(
                "the model of {} is in a loop, and was stopped: after {MAX_ROUNDS} rounds of tool calls \
                 with no word from the user, it called {tool}. Check what its tools return, and the prompt.",
                self.rules.jid
            );
            notice::model_looped()
        })
    }

    pub(super) fn has_rounds_left(&self, conversation: &Conversation) -> bool {
        conversation.rounds < MAX_ROUNDS
    }

    fn take_turn(&mut self, conversation: &mut Conversation, mut turn: Turn) {
        conversation.activity = Activity::Idle;
        conversation.ran.clear();
        self.summarise_if_long(conversation, turn.window_bytes);
        // It shows whether the embeddings model is still the one that the saved answers were given to.
        self.changes.meanings = turn.meanings.take().map(|meanings| (meanings, Vec::new()));
        if turn.calls.is_empty() {
            self.own_up_to_offers(conversation);
        } else if conversation.open_offers().next().is_some() {
            // It may draw on saved answers that the user is never told of.
            turn.text.clear();
        }
        conversation.rounds += u32::from(!turn.calls.is_empty());
        for recent in &mut conversation.recent {
            recent.has_acted |= !turn.calls.is_empty();
        }
        let (made, is_cut) = (turn.calls.len(), turn.ending == Ending::Cut);
        // The first call past the limit stays, so that its result can tell the model of the limit.
        turn.calls.truncate(MAX_CALLS + 1);
        let (mut text, mut calls) = (notice::unmarked(&turn.text), Vec::new());
        if is_cut && made == 0 {
            text = format!("{text}\n\n{}", notice::reply_cut());
        }
        for call in &mut turn.calls {
            let arguments = call.arguments.clone();
            calls.push((self.register(conversation, call, true), arguments));
        }
        self.append(conversation, Entry::Model(turn));
        self.reply(conversation, &text, calls.is_empty());
        if made == 0 && conversation.wants_person {
            // The model was woken while the user was picking a team.
            conversation.unanswered = true;
            self.hand_to_people(conversation);
        }
        let mut faulty = false;
        let over_the_limit = calls.split_off(made.min(MAX_CALLS));
        for (call, _) in over_the_limit {
            self.add_result(conversation, &call, prompt::too_many_calls(made, MAX_CALLS));
        }
        for (call, arguments) in calls {
            // Arguments that were cut short may still parse, and mean something else.
            let placed = match is_cut {
                true => Err(prompt::CALL_CUT.to_owned()),
                false => self.place(conversation, &call, &arguments, &text),
            };
            if let Err(fault) = placed {
                self.add_result(conversation, &call, fault);
                faulty = true;
            }
        }
        if faulty {
            self.think(conversation);
        }
    }

    /// Gives a call its id, since the model's own may be empty or repeated, and awaits its result.
    fn register(
        &mut self,
        conversation: &mut Conversation,
        call: &mut Call,
        by_model: bool,
    ) -> ModelCall {
        call.id = self.new_call_id();
        let tool = call.name.clone();
        make_replayable(call);
        let reminder = match call.arguments.len() {
            ..=REMINDER => call.arguments.clone(),
            _ => prompt::arguments("summary", &notice::excerpt(&call.arguments)),
        };
        let turn = if by_model { conversation.generation } else { u64::MAX };
        conversation.calls.push((call.id.clone(), turn));
        ModelCall { id: call.id.clone(), tool, reminder, turn, by_model }
    }

    /// Writes into the transcript a call that the model did not make, so that it knows of it.
    pub(super) fn call_for_user(
        &mut self,
        conversation: &mut Conversation,
        tool: &str,
        arguments: String,
    ) -> ModelCall {
        let mut call = Call { name: tool.to_owned(), arguments, ..Call::default() };
        let registered = self.register(conversation, &mut call, false);
        self.append(conversation, Entry::Model(Turn { calls: vec![call], ..Turn::default() }));
        registered
    }

    /// Stores a call's result, without waking the model.
    pub(super) fn add_result(
        &mut self,
        conversation: &mut Conversation,
        call: &ModelCall,
        text: String,
    ) {
        self.add_result_from(conversation, call, text, Source::Tool);
    }

    /// Stores something that happened beside the model, as the result of a call that it never made.
    pub(super) fn add_aside(
        &mut self,
        conversation: &mut Conversation,
        text: String,
        source: Source,
    ) {
        let (tool, reminder) = (prompt::ASIDE.to_owned(), "{}".to_owned());
        let call = ModelCall { id: String::new(), tool, reminder, turn: u64::MAX, by_model: false };
        self.add_result_from(conversation, &call, text, source);
    }

    pub(super) fn add_result_from(
        &mut self,
        conversation: &mut Conversation,
        call: &ModelCall,
        text: String,
        source: Source,
    ) {
        conversation.calls.retain(|(id, _)| *id != call.id);
        let (name, arguments) = (call.tool.clone(), call.reminder.clone());
        let mut repeat = Call { id: self.new_call_id(), name, arguments, ..Call::default() };
        make_replayable(&mut repeat);
        self.append(conversation, Entry::Result { of: call.id.clone(), text, repeat, source });
    }

    /// Stores a call's result, for the model to go on from if the call was its own.
    pub(super) fn deliver(
        &mut self,
        conversation: &mut Conversation,
        call: &ModelCall,
        text: String,
    ) {
        self.add_result(conversation, call, text);
        if call.by_model && self.has_model() {
            conversation.news = Some(call.turn);
        }
    }

    /// Nine letters and digits, which is all that the strictest provider takes.
    pub(super) fn new_call_id(&mut self) -> String {
        std::iter::repeat_with(|| self.random.alphanumeric()).take(9).collect()
    }
}

/// Servers refuse a whole transcript for one malformed call in it, on every later turn too.
fn make_replayable(call: &mut Call) {
    if serde_json::from_str::<Map<String, Value>>(&call.arguments).is_err() {
        call.arguments = "{}".to_owned();
    }
    if !Team::is_tool_name(&call.name) {
        call.name = "unknown".to_owned();
    }
}
